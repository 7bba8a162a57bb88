"""`hgbench leaderboard`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hgbench.cli.options import DatasetNames, ResultsDirectory, Splits
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY


def show_leaderboard(
    datasets: DatasetNames = None,
    format: Annotated[str, Option(help="table, csv, markdown, latex or html.")] = "table",
    methods: Annotated[
        list[str] | None,
        Option("--method", help="Only this row, at its rank among all. Repeatable."),
    ] = None,
    splits: Splits = None,
    metric: Annotated[
        str | None,
        Option(metavar="NAME", help="accuracy, macro_f1, auroc, log_loss or calibration_error."),
    ] = None,
    overall: Annotated[
        bool,
        Option("--overall", help="One table over the real hierarchical datasets, or those named."),
    ] = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Also draw it, into a .png, .svg or .pdf file.")
    ] = None,
    out: ResultsDirectory = DEFAULT_OUTPUT_DIRECTORY,
) -> None:
    """Print the shipped results merged with yours, which are marked."""
    from hgbench.api import results

    text = results.leaderboard(
        datasets or (),
        methods or (),
        splits=splits or (),
        metric=metric,
        overall=overall,
        format=format,
        plot=plot,
        out=out,
    )
    print(text, end="")
