"""Format text and tables for the terminal and Markdown, escaping user text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import tabulate


def escape_unprintable(text: str) -> str:
    """Escape control characters, which could break a line or act as terminal commands."""
    return (
        text
        if text.isprintable()
        else "".join(
            character if character.isprintable() else ascii(character)[1:-1] for character in text
        )
    )


def format_plain_table(rows: Sequence[Sequence[str]], is_left_aligned: Sequence[bool] = ()) -> str:
    """Pad each column to one width. By default, all columns are left-aligned."""
    cells = [[escape_unprintable(cell) for cell in row] for row in rows]
    alignments = ["left" if is_left else "right" for is_left in is_left_aligned] or None
    text = tabulate(
        cells,
        tablefmt="plain",
        disable_numparse=True,
        colalign=alignments,
        preserve_whitespace=True,
    )
    return "\n".join(line.rstrip() for line in text.splitlines())


def format_frame(frame: Any, decimals: Mapping[str, int] | None = None) -> str:
    """Format a DataFrame for the terminal. Floats have one decimal, or as set in `decimals`."""
    numeric_columns = [dtype.kind in "iuf" for dtype in frame.dtypes]

    def format_cell(column: str, value: Any) -> str:
        return (
            format_number(value, (decimals or {}).get(column, 1))
            if isinstance(value, float)
            else str(value)
        )

    records = frame.astype(object).where(frame.notna(), "").to_dict("records")
    rows = [[format_cell(*item) for item in row.items()] for row in records]
    return format_plain_table(
        [list(frame.columns), *rows], [not is_numeric for is_numeric in numeric_columns]
    )


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_|\[\]<>$&~#])", r"\\\1", escape_unprintable(text))


def format_markdown_table(
    rows: Sequence[Sequence[str]], is_left_aligned: Sequence[bool] = ()
) -> str:
    lines = [[escape_markdown(cell) for cell in row] for row in rows]
    lines.insert(
        1,
        [
            "---" if not is_left_aligned or is_left_aligned[i] else "--:"
            for i in range(len(rows[0]))
        ],
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def format_number(value: float | None, decimals: int = 1) -> str:
    return "" if value is None else f"{value:,.{decimals}f}"
