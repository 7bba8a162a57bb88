"""`hgbench forget`."""

from typing import Annotated

from typer import Option

from hgbench.cli.options import DatasetName, ResultsDirectory
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY


def forget(
    dataset: DatasetName,
    methods: Annotated[
        list[str], Option("--method", metavar="NAME", help="A row of yours. Repeatable.")
    ],
    out: ResultsDirectory = DEFAULT_OUTPUT_DIRECTORY,
) -> None:
    """Delete your rows, with all their attempts and run directories."""
    from hgbench.api import results
    from hgbench.system.progress import format_count

    print(f"Deleted {format_count(results.forget(dataset, methods, out=out), 'run')}.")
