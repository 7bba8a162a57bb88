"""Generate the method reference from the built-in method classes."""

from typing import Any

from hgbench.bench.methods.discovery import get_built_in_methods
from hgbench.bench.methods.setting_docstrings import read_setting_docstrings
from hgbench.bench.methods.settings import configure_method
from hgbench.core.method import Method
from hgbench.report.cards import describe_method
from hgbench.report.cells import escape_markdown


def render_method_reference() -> str:
    """Render a table of all methods, followed by a section for each."""
    method_classes = get_built_in_methods()
    lines = ["| method | uses | needs | revision |", "| --- | --- | --- | --: |"]
    for name, method_class in method_classes.items():
        needs = ", ".join(method_class.needs)
        cells = (f"[{name}](#{name})", method_class.uses, needs, str(method_class.revision))
        lines.append(f"| {' | '.join(cells)} |")
    blocks = ["\n".join(lines)]
    for name, method_class in method_classes.items():
        blocks += [
            f"## {name}",
            *(_escape_outside_code(paragraph) for paragraph in describe_method(method_class)),
        ]
        if settings := configure_method(method_class).settings:
            blocks.append(_render_settings_table(method_class, settings))
    return "\n\n".join(blocks)


def _render_settings_table(method_class: type[Method], settings: dict[str, Any]) -> str:
    """Render the table directly, since `format_markdown_table` would escape code spans."""
    docstrings = read_setting_docstrings(method_class)
    lines = ["| setting | default | tuned | description |", "| --- | --- | --- | --- |"]
    for key, value in settings.items():
        cells = (key, str(value), "yes" if key in method_class.space else "", docstrings[key])
        lines.append(f"| {' | '.join(map(_escape_outside_code, cells))} |")
    return "\n".join(lines)


def _escape_outside_code(text: str) -> str:
    """Escape Markdown characters outside backtick code spans."""
    segments = text.split("`")
    return "`".join(
        segment if index % 2 else escape_markdown(segment) for index, segment in enumerate(segments)
    )
