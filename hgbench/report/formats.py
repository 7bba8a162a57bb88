"""Convert per-dataset or overall leaderboards to the requested output format."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from hgbench.bench.results import overall, tables
from hgbench.bench.results.leaderboard import Leaderboard
from hgbench.bench.results.overall import OverallLeaderboard
from hgbench.core.errors import HGBenchError
from hgbench.data.files.tables.writing import format_rows_as_csv
from hgbench.report import latex
from hgbench.report.text import TextTable

if TYPE_CHECKING:
    import pandas as pd

TEXT_FORMATS = ("table", "csv", "markdown", "latex")

LeaderboardTables = list[Leaderboard] | OverallLeaderboard


def to_text(content: LeaderboardTables, format: str) -> str:
    """Render `content` in one of `TEXT_FORMATS`, with a trailing newline."""
    if format == "csv":
        return (
            format_rows_as_csv(overall.to_records(content))
            if isinstance(content, OverallLeaderboard)
            else tables.to_csv(content)
        )
    if format == "latex":
        text = (
            latex.render_overall(content)
            if isinstance(content, OverallLeaderboard)
            else latex.render_leaderboards(content)
        )
    else:
        text_tables = (
            [TextTable.from_overall(content)]
            if isinstance(content, OverallLeaderboard)
            else map(TextTable.from_leaderboard, content)
        )
        text = "\n\n".join(
            text_table.to_markdown() if format == "markdown" else text_table.to_terminal()
            for text_table in text_tables
        )
    return text + "\n"


def to_frame(content: LeaderboardTables) -> pd.DataFrame:
    import pandas as pd

    if isinstance(content, OverallLeaderboard):
        return pd.DataFrame(overall.to_records(content)).astype({"rank": "Int64", "wins": "Int64"})
    return tables.to_frame(content)


def plot_tables(content: LeaderboardTables, output_path: Path) -> None:
    from hgbench.report import figures, plots

    figures.check_plot_output(output_path)
    if isinstance(content, OverallLeaderboard):
        if not plots.has_ranks_to_compare(content):
            raise HGBenchError(
                "--plot with --overall needs at least two methods that are ranked on every dataset."
            )
        plots.plot_critical_difference(content, output_path)
    elif len(content) == 1:
        plots.plot_leaderboard(content[0], output_path)
    else:
        raise HGBenchError(
            f"--plot needs exactly one dataset, or --overall; got {len(content)} datasets."
        )
