"""`hgbench export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hgbench.cli.options import DatasetName


def export(
    dataset: DatasetName,
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty directory.")],
    format: Annotated[str, Option(help="csv or parquet.")] = "csv",
) -> None:
    """Write a dataset and its splits as tables."""
    import shlex

    from hgbench.api.importing import export_dataset
    from hgbench.system.progress import log_message

    paths = export_dataset(dataset, out, format)
    options = [
        f"--{path.stem} {shlex.quote(str(path))}" for path in paths if path.stem != "features"
    ]
    log_message(f"Wrote {', '.join(path.name for path in paths)} to {out}. To import them:")
    log_message(f"hgbench import tables {' '.join(options)} --out DIR")
