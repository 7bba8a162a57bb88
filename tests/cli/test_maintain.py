"""`hgbench maintain`."""

import shutil
from pathlib import Path

import pytest
from PIL import Image

from hgbench.bench.results.queries import load_leaderboards
from hgbench.maintenance import pages
from hgbench.system import paths


@pytest.mark.parametrize("arguments", [["rerun"], ["pages"], ["pin", "x"], ["describe", "x"]])
def test_only_help_works_outside_clone(arguments, cli, monkeypatch):
    monkeypatch.setattr(paths, "PACKAGE_DIRECTORY", paths.RESOURCE_DIRECTORY)
    assert cli("maintain", arguments[0], "--help")[0] == 0
    assert "write into a clone" in cli("maintain", *arguments)[2]


def test_pages_replaces_only_images_with_changed_pixels(monkeypatch):
    leaderboards = load_leaderboards(["webkb"], None)
    monkeypatch.setattr(pages, "SHIPPED_RESULTS", Path())
    monkeypatch.setattr(pages, "load_leaderboards", lambda *arguments: leaderboards)
    monkeypatch.setattr(pages, "render_generated_files", lambda *arguments: {})
    monkeypatch.setattr(pages.overall, "list_overall_datasets", lambda: ["webkb"])
    pages.write_pages("")
    current_path, outdated_path = sorted(Path("plots").glob("*.png"))
    expected = outdated_path.read_bytes()
    # The same pixels, as another release of Matplotlib encodes them.
    with Image.open(current_path) as image:
        image.copy().save(current_path, compress_level=1)
    reencoded = current_path.read_bytes()
    shutil.copy(current_path, outdated_path)
    pages.write_pages("")
    assert (current_path.read_bytes(), outdated_path.read_bytes()) == (reencoded, expected)
