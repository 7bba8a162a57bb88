"""Generate the command reference from the commands' help texts."""

from collections.abc import Iterator
from typing import Any

from hgbench.report.cells import escape_markdown, format_markdown_table


def render_command_reference(root_command: Any) -> str:
    """Render the reference. `root_command` is the Click command of the Typer application."""
    return "\n\n".join(_iter_sections(root_command, "hgbench"))


def _iter_sections(command: Any, name: str) -> Iterator[str]:
    for subcommand_name, subcommand in getattr(command, "commands", {}).items():
        if hasattr(subcommand, "commands"):
            yield from _iter_sections(subcommand, f"{name} {subcommand_name}")
            continue
        yield f"## {name} {subcommand_name}"
        yield escape_markdown(" ".join(subcommand.help.split()))
        rows = [
            (
                _format_usage(parameter),
                getattr(parameter, "help", "") or "",
                _format_default(parameter),
            )
            for parameter in subcommand.params
        ]
        if rows:
            yield format_markdown_table([("argument or option", "meaning", "default"), *rows])


def _format_usage(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return str(parameter.metavar or parameter.name.upper())
    value = "" if parameter.is_flag else parameter.metavar or "VALUE"
    return f"{' / '.join(parameter.opts + parameter.secondary_opts)} {value}".rstrip()


def _format_default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    return "" if parameter.default is None or parameter.default is False else str(parameter.default)
