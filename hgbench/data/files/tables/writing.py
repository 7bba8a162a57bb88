"""Write CSV in which no text cell is evaluated as a formula.

A spreadsheet runs a cell that starts with `=`, `+`, `-` or `@` as a formula, so such a cell gets a
leading apostrophe, unless it is a plain number. A spreadsheet that splits at semicolons or tabs
ignores the quotes of a comma-separated file, so a formula after one of those characters, or after
a line break, gets an apostrophe too. hgbench's own reader removes the apostrophes.
"""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

_FORMULA = r"'*[=+\-@\t\r]"
FORMULA = f"^{_FORMULA}"
ESCAPED_FORMULA = f"^'({_FORMULA})"
SIGNED_NUMBER = r"^[+\-]\d+(\.\d+)?$"
INNER_FORMULA = r"""([;\t\r\n])(['"]*[=+\-@])"""
ESCAPED_INNER_FORMULA = r"""([;\t\r\n])'(['"]*[=+\-@])"""
_SPECIAL_CHARACTER = re.compile(r'[,;"\t\r\n]')
_FORMULA_START = re.compile(FORMULA)
_ROWS_PER_CHUNK = 10_000


def escape_formulas(cell: str) -> str:
    """Insert an apostrophe wherever a spreadsheet could see the start of a formula."""
    if _SPECIAL_CHARACTER.search(cell):
        cell = re.sub(INNER_FORMULA, r"\1'\2", cell)
    return (
        f"'{cell}" if _FORMULA_START.match(cell) and not re.fullmatch(SIGNED_NUMBER, cell) else cell
    )


def format_rows_as_csv(rows: Sequence[Mapping[str, Any]], decimals: int = 2) -> str:
    """Format `rows` as CSV, with a column for each key in order of first appearance."""

    def format_cell(value: Any) -> str:
        return f"{value:.{decimals}f}" if isinstance(value, float) else _format_cell(value)

    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines: list[list[Any]] = [columns, *([row.get(key) for key in columns] for row in rows)]
    return _join_rows(map(format_cell, line) for line in lines)


def format_frame_as_csv(frame: Any, exact: Container[str] = ()) -> str:
    """Format `frame` as CSV, with NaN as empty and four decimals except in the columns `exact`."""
    from pandas import NA

    def format_cell(value: Any, is_exact: bool) -> str:
        if value is NA or value != value:
            return ""
        if isinstance(value, float):
            return str(Decimal(repr(value))) if is_exact else f"{value:.4f}"
        return _format_cell(value)

    chunks = [_join_rows([map(_format_cell, frame.columns)])]
    for start in range(0, len(frame), _ROWS_PER_CHUNK):
        columns = [
            [format_cell(value, name in exact) for value in column.tolist()]
            for name, column in frame.iloc[start : start + _ROWS_PER_CHUNK].items()
        ]
        chunks.append(_join_rows(zip(*columns, strict=True)))
    return "".join(chunks)


def _format_cell(value: Any) -> str:
    """Escape and quote a value. `csv.writer` cannot be made to quote semicolons and tabs."""
    if value is None or isinstance(value, int):
        return "" if value is None else str(value)
    text = escape_formulas(str(value))
    return '"{}"'.format(text.replace('"', '""')) if _SPECIAL_CHARACTER.search(text) else text


def _join_rows(rows: Iterable[Iterable[str]]) -> str:
    return "".join(f"{','.join(row)}\n" for row in rows)
