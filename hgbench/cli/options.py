"""Options that several commands share."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

DatasetName = Annotated[
    str, Argument(metavar="DATASET", help="A catalogue name, or an imported dataset's directory.")
]
DatasetNames = Annotated[
    list[str] | None,
    Argument(metavar="[DATASET]...", help="Catalogue names, or imported datasets' directories."),
]
Methods = Annotated[
    list[str] | None,
    Option("--method", metavar="NAME_OR_FILE", help="A method's name or .py file. Repeatable."),
]
Splits = Annotated[
    list[int] | None, Option("--split", metavar="K", min=0, help="Only this split. Repeatable.")
]
Overrides = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a method's setting. Repeatable."),
]
SettingsDirectory = Annotated[
    Path | None,
    Option("--settings", metavar="DIR", help="Settings files, as the command tune writes them."),
]
Debug = Annotated[
    bool, Option("--debug", help="Run in this process, so that breakpoint() and debuggers work.")
]
ResultsDirectory = Annotated[Path, Option(metavar="DIR", help="The results directory.")]
Jobs = Annotated[
    int | None, Option(min=1, help="Worker processes. By default, as many as the cores allow.")
]
Device = Annotated[str, Option(help="cpu, cuda or cuda:N.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]


def create_group(help: str) -> typer.Typer:
    """Create a command group with plain help, since importing Rich would dominate start-up time."""
    return typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def with_options_of(
    template: Callable[..., None],
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add the options in `template`'s signature to a command, which gets them first, as a dict."""
    shared_parameters = inspect.signature(template, eval_str=True).parameters

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(function)
        def run_command(**options: Any) -> None:
            function({name: options.pop(name) for name in shared_parameters}, **options)

        _, *command_parameters = inspect.signature(function, eval_str=True).parameters.values()
        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for parameter in (*command_parameters, *shared_parameters.values())
        ]
        vars(run_command)["__signature__"] = inspect.Signature(parameters)
        run_command.__annotations__ = {
            parameter.name: parameter.annotation for parameter in parameters
        }
        return run_command

    return decorate


@contextmanager
def debug_failures(debug: bool) -> Iterator[None]:
    """If `debug`, print a failing method's traceback, and open pdb if stdin is a terminal."""
    try:
        yield
    except Exception as error:
        import pdb
        from bdb import BdbQuit

        from hgbench.bench.methods.failures import format_method_traceback

        if debug and isinstance(error, BdbQuit):
            raise typer.Exit(1) from None
        if not (debug and (traceback_text := format_method_traceback(error))):
            raise
        print(traceback_text, file=sys.stderr)
        if sys.stdin.isatty():
            pdb.post_mortem(error.__traceback__)
        raise typer.Exit(1) from None
