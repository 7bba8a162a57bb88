"""A command and its public function behave alike."""

from pathlib import Path

import pytest

import hgbench
from hgbench.data import loading


def test_misspelt_method_fails_before_any_dataset_loads(cli, monkeypatch):
    monkeypatch.setattr(loading, "load", lambda name: pytest.fail(f"{name} was loaded"))
    assert "Did you mean 'seal'" in cli("run", "synthetic", "--method", "sael")[2]
    with pytest.raises(hgbench.HGBenchError, match="Did you mean 'seal'"):
        hgbench.run("synthetic", "sael")


def test_run_command_and_function_write_the_same_csv(cli, toy):
    assert cli("run", toy.folder, "--method", "majority", "--jobs", 1, "--out", "results")[0] == 0
    (csv_path,) = Path("results").glob("*.csv")
    expected = csv_path.read_text()
    csv_path.unlink()
    hgbench.run(toy, "majority", jobs=1, out="results")
    assert csv_path.read_text() == expected


def test_compare_command_builds_no_unnamed_dataset(cli, monkeypatch):
    monkeypatch.setattr("hgbench.api.comparing.is_built", lambda _: False)
    monkeypatch.setattr("hgbench.api.comparing.load_by_id", lambda _: pytest.fail("loaded"))
    status, stdout, stderr = cli("compare", "seal", "majority")
    assert status == 0
    assert "groups of test instances" not in stdout
    assert "For a breakdown on " in stderr
