"""Inspect a workbook's XML for content that calamine omits or cannot load in bounded memory."""

import re
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile

from hgbench.core.errors import HGBenchError

_MAX_UNCHECKED_CELL_COUNT = 2**20
_MAX_AREA_RATIO = 16
"""The sheet's bounding box, divided by the area of its non-empty rows and columns."""
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


class _Cell(NamedTuple):
    reference: str
    has_formula: bool
    value: str | None


def inspect_xlsx_sheet(path: Path, sheet_name: str) -> list[tuple[int, int]]:
    """Reject an outlying cell, and return the (row, column) of each formula without a result."""
    with ZipFile(path) as archive:
        workbook_xml = archive.read("xl/workbook.xml")
        sheet_xml = archive.read(_find_sheet_member(archive, workbook_xml, sheet_name))
    # Parsing in Python is slower than calamine, so byte searches rule most sheets out first.
    dimension = re.search(rb'dimension ref="\w+:(\w+)"', sheet_xml[:4096])
    if not dimension or _compute_area(*_parse_reference(dimension[1].decode())) > len(sheet_xml):
        _check_sheet_extent(path, sheet_name, sheet_xml)
    if not (b"</f>" in sheet_xml or b":f>" in sheet_xml):
        return []
    formulas = [cell for cell in _iterate_cells(sheet_xml) if cell.has_formula]
    # XlsxWriter stores 0 as every result, and asks the spreadsheet program to recalculate.
    has_placeholders = re.search(rb'fullCalcOnLoad="(1|true)"', workbook_xml) and all(
        cell.value in ("0", None) for cell in formulas
    )
    return [
        _parse_reference(cell.reference)
        for cell in formulas
        if has_placeholders or cell.value is None
    ]


def count_ods_merged_ranges(path: Path, sheet_name: str) -> int:
    """Count the ranges merged within a row, and reject those merged across rows."""
    with ZipFile(path) as archive:
        content = archive.read("content.xml")
    if b"-spanned=" not in content:
        return 0
    spans = [
        [int(cell.get(f"{_ODS_TABLE}number-{axis}-spanned", 1)) for axis in ("rows", "columns")]
        for sheet in ElementTree.fromstring(content).iter(f"{_ODS_TABLE}table")
        if sheet.get(f"{_ODS_TABLE}name") == sheet_name
        for cell in sheet.iter(f"{_ODS_TABLE}table-cell")
        if len(cell)
    ]
    if any(row_count > 1 for row_count, _ in spans):
        raise HGBenchError(
            f"{path}, sheet {sheet_name}, has cells merged across rows, which cannot be read from "
            "ODS. Save it as .xlsx, or unmerge and fill the cells."
        )
    return sum(column_count > 1 for _, column_count in spans)


def _find_sheet_member(archive: ZipFile, workbook_xml: bytes, sheet_name: str) -> str:
    sheets = ElementTree.fromstring(workbook_xml).iterfind(".//{*}sheet")
    attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[sheet_name]
    relationship_ids = [value for name, value in attributes.items() if name.endswith("}id")]
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {entry.get("Id"): entry.attrib["Target"] for entry in relationships}[
        relationship_ids[0]
    ]
    member = target[1:] if target.startswith("/") else f"xl/{target.removeprefix('xl/')}"
    return {name.lower(): name for name in archive.namelist()}[member.lower()]


def _iterate_cells(sheet_xml: bytes) -> Iterator[_Cell]:
    """Yield the cells that have a reference, and a value or a formula."""
    for _, element in ElementTree.iterparse(BytesIO(sheet_xml)):
        if not element.tag.endswith("}row"):
            continue
        namespace = element.tag.removesuffix("row")
        for cell in element:
            if len(cell) and (reference := cell.get("r")):
                value = cell.findtext(f"{namespace}v")
                # Only a result of type str may be empty.
                if not value and cell.get("t") != "str":
                    value = None
                yield _Cell(reference, cell.find(f"{namespace}f") is not None, value)
        element.clear()


def _check_sheet_extent(path: Path, sheet_name: str, sheet_xml: bytes) -> None:
    """Reject a sheet whose bounding box, which calamine allocates in full, is almost empty."""
    rows: dict[int, str] = {}
    columns: dict[int, str] = {}
    for cell in _iterate_cells(sheet_xml):
        row, column = _parse_reference(cell.reference)
        rows[row] = columns[column] = cell.reference
    area = _compute_area(max(rows, default=0), max(columns, default=0))
    if area > max(_MAX_UNCHECKED_CELL_COUNT, _MAX_AREA_RATIO * len(rows) * len(columns)):
        sparser_axis = max(rows, columns, key=lambda indices: max(indices) / len(indices))
        raise HGBenchError(
            f"{path}, sheet {sheet_name}, has a value in cell {sparser_axis[max(sparser_axis)]}, "
            "far outside the table. Delete that cell."
        )


def _parse_reference(reference: str) -> tuple[int, int]:
    """Convert a reference such as `B7` to a zero-based (row, column)."""
    letters = reference.rstrip("0123456789")
    column_number = 0
    for letter in letters.upper():
        column_number = 26 * column_number + ord(letter) - ord("A") + 1
    return int(reference[len(letters) :]) - 1, column_number - 1


def _compute_area(last_row: int, last_column: int) -> int:
    return (last_row + 1) * (last_column + 1)
