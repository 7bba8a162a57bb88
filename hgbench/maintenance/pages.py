"""Generate the repository's pages and plots, preserving the prose around generated blocks."""

import json
import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.image import imread

from hgbench.bench.results import overall, tables
from hgbench.bench.results.leaderboard import Leaderboard
from hgbench.bench.results.queries import load_leaderboards
from hgbench.bench.results.storage import SHIPPED_RESULTS
from hgbench.data import catalogue
from hgbench.maintenance import croissant, method_reference
from hgbench.maintenance.parameter_counts import build_parameter_table
from hgbench.report import cards, formats, plots, text
from hgbench.report.cells import escape_markdown, format_markdown_table, format_number
from hgbench.system.files import write_atomically, write_text
from hgbench.system.paths import RESOURCE_DIRECTORY

_README_ROW_COUNT = 6
_README_METHODS = ("hlhg-2", "seal-ci")
"""The papers' methods appear in the README regardless of their rank."""


def render_generated_files(
    leaderboards: dict[str, Leaderboard], command_reference: str
) -> dict[Path, str]:
    """Map each generated text file to its expected content."""
    files = {
        SHIPPED_RESULTS / f"{name}.csv": tables.to_csv([leaderboard])
        for name, leaderboard in leaderboards.items()
    }
    for entry in map(catalogue.get_entry, catalogue.list_names()):
        files[entry.directory / "README.md"] = cards.render_card(
            entry, leaderboards.get(entry.name)
        )
        files[entry.directory / "croissant.json"] = (
            json.dumps(croissant.build_metadata(entry), indent=1) + "\n"
        )
    overall_leaderboard = _build_overall(leaderboards)
    files[SHIPPED_RESULTS / "overall.csv"] = formats.to_text(overall_leaderboard, "csv")
    for name, leaderboard in leaderboards.items():
        files[SHIPPED_RESULTS / f"{name}.md"] = _render_leaderboard_page(leaderboard)
    ranked_rows = [row for row in overall_leaderboard.rows if row.rank]
    readme_rows = [
        row
        for index, row in enumerate(ranked_rows)
        if index < _README_ROW_COUNT or row.name.method in _README_METHODS
    ]
    blocks = {
        SHIPPED_RESULTS / "README.md": [
            text.TextTable.from_overall(overall_leaderboard).to_markdown(),
            _render_index(leaderboards),
        ],
        RESOURCE_DIRECTORY / "README.md": [
            text.format_overview(replace(overall_leaderboard, rows=readme_rows))
        ],
        RESOURCE_DIRECTORY / "docs/methods.md": [
            format_markdown_table(build_parameter_table(), [True, True] + [False] * 4)
        ],
        RESOURCE_DIRECTORY / "docs/method-reference.md": [
            method_reference.render_method_reference()
        ],
        RESOURCE_DIRECTORY / "docs/commands.md": [command_reference],
    }
    return files | {
        path: _replace_generated_blocks(path, file_blocks) for path, file_blocks in blocks.items()
    }


def write_pages(command_reference: str) -> None:
    leaderboards = {leaderboard.dataset: leaderboard for leaderboard in load_leaderboards((), None)}
    for path, content in render_generated_files(leaderboards, command_reference).items():
        if not path.is_file() or path.read_bytes() != content.encode():
            write_text(path, content)
    directory = SHIPPED_RESULTS / "plots"
    for name, leaderboard in leaderboards.items():
        update_image(directory / f"{name}.png", partial(plots.plot_leaderboard, leaderboard))
    update_image(
        directory / "overall.png",
        partial(plots.plot_critical_difference, _build_overall(leaderboards)),
    )


def update_image(path: Path, draw: Callable[[Path], None]) -> None:
    """Replace a generated PNG only if its pixels change.

    The bytes also depend on the versions of Matplotlib and zlib.
    """
    with tempfile.TemporaryDirectory() as directory:
        draw(new_path := Path(directory, path.name))
        if not (path.is_file() and np.array_equal(imread(path), imread(new_path))):
            with write_atomically(path) as temporary_path:
                temporary_path.write_bytes(new_path.read_bytes())


def _build_overall(leaderboards: dict[str, Leaderboard]) -> overall.OverallLeaderboard:
    return overall.build_overall_leaderboard(
        [leaderboards[name] for name in overall.list_overall_datasets()]
    )


def _render_leaderboard_page(leaderboard: Leaderboard) -> str:
    name = leaderboard.dataset
    table = text.TextTable.from_leaderboard(leaderboard).to_markdown()
    links = (
        f"See [its card](../datasets/{name}/README.md), [the CSV]({name}.csv), "
        "[the methods](../docs/method-reference.md) and "
        "[what the columns mean](../docs/running.md#reading-a-table)."
    )
    image = f"![Scores and times on {name}](plots/{name}.png)"
    task = cards.describe_task(catalogue.get_entry(name))
    return f"# {name}\n\n{task} {links}\n\n{table}\n\n{image}\n"


def _render_index(leaderboards: dict[str, Leaderboard]) -> str:
    lines = ["| dataset | kind | predicted | first | score |", "| --- | --- | --- | --- | --: |"]
    for entry in sorted(
        map(catalogue.get_entry, leaderboards),
        key=lambda entry: catalogue.DATASET_KINDS.index(entry.kind),
    ):
        best_row = leaderboards[entry.name].rows[0]
        cells = (
            entry.kind,
            escape_markdown(entry.predicts),
            best_row.method,
            format_number(best_row.mean),
        )
        lines.append(f"| [{entry.name}]({entry.name}.md) | {' | '.join(cells)} |")
    return "\n".join(lines)


def _replace_generated_blocks(path: Path, blocks: list[str]) -> str:
    block_pattern = r"(?s)(<!-- generated -->\n).*?(<!-- end -->)"
    remaining_blocks = iter(blocks)
    return re.sub(
        block_pattern,
        lambda match: f"{match[1]}{next(remaining_blocks)}\n\n{match[2]}",
        path.read_text("utf-8"),
    )
