"""`hgbench plot`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hgbench.cli.options import DatasetName, Device, Overrides, SettingsDirectory
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY


def plot(
    dataset: DatasetName,
    instance: Annotated[
        str | None, Option(metavar="ID", help="Draw this instance and its neighbourhood.")
    ] = None,
    embeddings: Annotated[
        bool, Option("--embeddings", help="Draw a method's embeddings by class.")
    ] = False,
    curves: Annotated[
        bool, Option("--curves", help="Draw a method's training and validation curves.")
    ] = False,
    method: Annotated[
        str | None, Option(help="A method's name or .py file; for --curves, also a row of yours.")
    ] = None,
    overrides: Overrides = None,
    settings: SettingsDirectory = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="A .png, .svg or .pdf file.")] = None,
    results: Annotated[
        Path, Option(metavar="DIR", help="The folder of results.")
    ] = DEFAULT_OUTPUT_DIRECTORY,
    device: Device = "cpu",
) -> None:
    """Draw an instance, the embeddings of all, or training curves."""
    from hgbench.api import plotting
    from hgbench.core.values import parse_settings
    from hgbench.system.progress import log_message

    path = plotting.plot(
        dataset,
        instance=instance,
        embeddings=embeddings,
        curves=curves,
        method=method,
        settings=settings,
        overrides=parse_settings(overrides),
        out=out,
        results=results,
        device=device,
    )
    log_message(f"Wrote {path}")
