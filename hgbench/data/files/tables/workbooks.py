"""Convert a workbook's sheet to CSV, so that the rules for text tables apply to it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from hgbench.core.errors import HGBenchError
from hgbench.data.files.tables.cells import to_csv_bytes
from hgbench.data.files.tables.columns import SPREADSHEET_ERROR
from hgbench.data.files.tables.layout import normalise_name
from hgbench.data.files.tables.workbook_xml import count_ods_merged_ranges, inspect_xlsx_sheet

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
UNCALCULATED = "#UNCALCULATED!"
"""Replaces a formula without a stored result, which is an error only in a column that is used."""


class Sheet(NamedTuple):
    """The metadata of the sheet that a table was read from."""

    name: str
    other_names: list[str]
    """The workbook's other worksheets, except those known to be empty."""
    unfilled_range_count: int
    """Merged ranges whose value is read in their first cell only."""


def has_sheet(path: Path, option: str) -> bool:
    """Return whether `path` is a workbook with a sheet named like `option`."""
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    with _open_workbook(path) as workbook:
        return normalise_name(option) in map(normalise_name, workbook.sheet_names)


def read_sheet(path: Path, option: str) -> tuple[Sheet, bytes]:
    """Read the sheet named like `option`, or else the only non-empty visible one, as CSV."""
    with _open_workbook(path) as workbook:
        sheets = [s for s in workbook.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in sheets]
        visible_names = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]
        candidates = [
            name for name in names if normalise_name(name) == normalise_name(option)
        ] or visible_names
        rows_by_name = {name: _read_rows(workbook, path, name) for name in candidates}
        filled_names = [name for name, rows in rows_by_name.items() if rows]
        if not filled_names:
            raise HGBenchError(f"{path} is empty in the sheets {', '.join(candidates)}.")
        if len(filled_names) > 1:
            raise HGBenchError(
                f"{path} has the sheets {', '.join(filled_names)}. Rename the one to read to "
                f"{option}."
            )
        (name,) = filled_names
        range_count = count_ods_merged_ranges(path, name) if _is_ods(path) else 0
    sheet = Sheet(name, [other for other in names if other not in candidates], range_count)
    return sheet, to_csv_bytes(map(_format_cell, row) for row in rows_by_name[name])


@contextmanager
def _open_workbook(path: Path) -> Iterator[CalamineWorkbook]:
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            yield workbook
    except HGBenchError:
        raise
    except (CalamineError, BadZipFile, ParseError, LookupError, ValueError, OSError) as error:
        raise HGBenchError(f"{path} is not a readable workbook: {error}") from error


def _is_ods(path: Path) -> bool:
    return path.suffix.lower() == ".ods"


def _read_rows(workbook: CalamineWorkbook, path: Path, name: str) -> list[list[Any]]:
    is_xlsx = path.suffix.lower() in (".xlsx", ".xlsm")
    uncalculated_cells = inspect_xlsx_sheet(path, name) if is_xlsx else []
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=not _is_ods(path))
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row, column in uncalculated_cells:
        rows.extend([] for _ in range(row + 1 - len(rows)))
        rows[row].extend([""] * (column + 1 - len(rows[row])))
        rows[row][column] = UNCALCULATED
    if not _is_ods(path):
        _fill_merged_ranges(rows, sheet.merged_cell_ranges)
    return rows


def _fill_merged_ranges(
    rows: list[list[Any]], ranges: list[tuple[tuple[int, int], tuple[int, int]]]
) -> None:
    """Copy each range's value to its other cells, but not across a title or a header."""

    def has_several_values(row: list[Any]) -> bool:
        return len(row) - row.count("") > 1

    header_index = next((i for i, row in enumerate(rows) if has_several_values(row)), 0)
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[top]):
            continue
        is_data = top > header_index and has_several_values(rows[top])
        for row in rows[top : bottom + 1]:
            for column in range(left, min(right + 1 if is_data else left + 1, len(row))):
                row[column] = rows[top][left]


def _format_cell(cell: object) -> str:
    """Format a cell as a CSV export does. A workbook stores every number as a float, ids too."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        return str(int(cell) if cell.is_integer() else cell)
    if isinstance(cell, CellError):
        # LibreOffice localises its error texts, and not all of them start with #.
        return cell.value if re.match(SPREADSHEET_ERROR, cell.value.lower()) else "#VALUE!"
    return cell.isoformat() if isinstance(cell, date) else str(cell)
