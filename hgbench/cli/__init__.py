"""The `hgbench` command. Each command imports what it needs only when it runs."""

import errno
import io
import os
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from hgbench.cli import (
    check,
    compare,
    export,
    forget,
    importing,
    info,
    leaderboard,
    listing,
    maintain,
    new_baseline,
    plot,
    predict,
    run,
    srl,
    study,
    tune,
    verify,
)
from hgbench.cli.options import create_group
from hgbench.core.errors import HGBenchError
from hgbench.version import __version__

app = create_group("Datasets, baselines and leaderboards for hierarchical graph classification.")
_COMMANDS: dict[str, Callable[..., None]] = {
    "list": listing.list_catalogue,
    "info": info.show_info,
    "run": run.run,
    "leaderboard": leaderboard.show_leaderboard,
    "compare": compare.compare,
    "verify": verify.verify,
    "forget": forget.forget,
    "tune": tune.tune,
    "plot": plot.plot,
    "export": export.export,
    "predict": predict.predict,
    "new-baseline": new_baseline.create_baseline,
    "check": check.check,
}
for name, command in _COMMANDS.items():
    app.command(name)(command)
for name, module in (("import", importing), ("study", study), ("srl", srl), ("maintain", maintain)):
    app.add_typer(module.app, name=name)


@app.callback(invoke_without_command=True)
def _handle_global_options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"hgbench {__version__}")
        raise typer.Exit


def main() -> None:
    """Run the application. An expected failure exits with one message and a non-zero status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="hgbench")
    except HGBenchError as error:
        sys.exit(f"Error: {error}")
    except MemoryError:
        sys.exit("Error: There is not enough memory for this input.")
    except OSError as error:
        hints = {
            errno.ENOSPC: "Free some space",
            **dict.fromkeys((errno.EACCES, errno.EROFS, errno.EPERM), "Check the permissions"),
        }
        path_suffix = f": {error.filename}" if error.filename else ""
        hint = (
            f" {hints[error.errno]}, or move the cache with HGBENCH_HOME or the output with --out."
            if error.errno in hints
            else ""
        )
        sys.exit(f"Error: {os.strerror(error.errno) if error.errno else error}{path_suffix}.{hint}")
