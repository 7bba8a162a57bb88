"""Detect the delimiter and the header of a text table from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from hgbench.core.errors import HGBenchError

_DELIMITERS = (",", "\t", ";", "|", " ")
_HEAD_LINE_COUNT = 60
COMMENT_PREFIXES = ("#", "%")
"""The prefixes of comment lines above a table."""
COMMENT_TOKEN = "#"
"""As a separate token, it starts a comment line within a whitespace-delimited table."""
_CXSMILES_EXTENSION = re.compile(r"(?<=[^\s|]) \|[^\s|][^|]*\|(?=[\s\",;]|$)")
_INSTANCE_ALIASES = ("graph", "graphid", "instance", "id")
COLUMN_ALIASES = {
    "graph": _INSTANCE_ALIASES,
    "id": ("id", "docid", "documentid", "paperid", *_INSTANCE_ALIASES, "group"),
    "group": ("group", "groupid", "id"),
    "member": ("member", "memberid", "user", "userid", "person"),
    "node": ("node", "nodeid"),
    "source": ("source", "src", "from"),
    "target": ("target", "dst", "to"),
    "smiles": ("smiles", "canonicalsmiles", "mol", "reactionsmiles", "rxnsmiles", "rxn"),
    "label": ("label", "labels", "class"),
}

csv.field_size_limit(2**31 - 1)


class Layout(NamedTuple):
    delimiter: str
    skipped_line_count: int
    """Lines before the first row of data."""
    header: list[str]


def normalise_name(name: str) -> str:
    """Case-fold a column name, and remove its whitespace, separators and leading `#`."""
    return re.sub(r"[\s_\-.\ufeff]+", "", name).casefold().removeprefix("#")


def find_columns(
    header: Sequence[str], roles: Sequence[str], column_mapping: Mapping[str, str]
) -> dict[str, int]:
    """Return the column index of each role that `header` has, by its name or an alias."""
    keys = [normalise_name(name) for name in header]
    role_indices: dict[str, int] = {}
    for role in sorted(roles, key=lambda role: role not in column_mapping):
        names = (
            [normalise_name(column_mapping[role])]
            if role in column_mapping
            else COLUMN_ALIASES.get(role, (role,))
        )
        unassigned_indices = [
            keys.index(name)
            for name in names
            if name in keys and keys.index(name) not in role_indices.values()
        ]
        if unassigned_indices:
            role_indices[role] = unassigned_indices[0]
    return role_indices


def open_text(source: Path | pa.Buffer, encoding: str) -> io.TextIOWrapper:
    """Open `source` as text, decompressing `.gz`, `.bz2` and `.zst` files."""
    return io.TextIOWrapper(pa.input_stream(source), encoding, newline="")


def iterate_rows(
    lines: Iterator[str], delimiter: str, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yield the last line number and the stripped cells of each non-empty row."""
    reader = csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)
    for row in reader:
        if any(cells := [cell.strip().lstrip("\ufeff") for cell in row]):
            yield reader.line_num, cells


def read_head(source: Path | pa.Buffer, encoding: str) -> list[str]:
    with open_text(source, encoding) as stream:
        head = list(islice(stream, _HEAD_LINE_COUNT))
    if any("\0" in line for line in head):
        raise UnicodeError("it contains NUL bytes")
    return head


def is_whitespace_delimited(head: list[str]) -> bool:
    """Return whether whitespace runs split all rows equally, though no single delimiter does."""
    rows = [
        line.rstrip("\r\n")
        for line in head
        if line.strip() and not line.startswith(COMMENT_PREFIXES)
    ]
    if not rows or any(delimiter in row for row in rows for delimiter in ',;|"'):
        return False
    whitespace_widths, tab_widths, space_widths = (
        {len(row.split(delimiter)) for row in rows} for delimiter in (None, "\t", " ")
    )
    is_tab_separated = len(tab_widths) == 1 and tab_widths != {1}
    return (
        len(whitespace_widths) == 1 and space_widths != whitespace_widths and not is_tab_separated
    )


def rank_delimiters(
    lines: Sequence[str], candidates: Sequence[str], is_rectangular: bool = True
) -> list[str]:
    """Sort `candidates` from the most to the least likely delimiter of `lines`.

    With `is_rectangular`, a candidate scores the number of rows that it splits into equally many
    cells. Otherwise only its occurrence counts. Ties keep the order of `candidates`. Cells often
    contain spaces, so a space that scores ranks below every other candidate that does.
    """

    def compute_sort_key(delimiter: str) -> tuple[bool, bool, int]:
        if is_rectangular:
            _, score = _find_modal_width(iterate_rows(iter(lines), delimiter))
        else:
            score = any(delimiter in line for line in lines)
        return score == 0, score > 0 and delimiter == " ", -score

    return sorted(candidates, key=compute_sort_key)


def _find_modal_width(numbered_rows: Iterable[tuple[int, list[str]]]) -> tuple[int, int]:
    """Return the most frequent cell count above 1 and its frequency, or (1, 0) if none occurs."""
    frequencies = Counter(len(row) for _, row in numbered_rows if len(row) > 1)
    return frequencies.most_common(1)[0] if frequencies else (1, 0)


def detect_layout(
    path: Path,
    head: list[str],
    required: Sequence[str],
    column_mapping: Mapping[str, str],
    headerless: bool,
) -> Layout:
    if "smiles" not in required:
        return _detect_generic_layout(path, head, required, column_mapping, headerless)
    # A CXSMILES extension contains spaces, bars, commas and semicolons that delimit no cells.
    head = [_CXSMILES_EXTENSION.sub("", line) for line in head]
    line_number, row = next(iterate_rows(iter(head), "\t"), (0, []))
    if not headerless and len(row) == 1 and find_columns(row, required, column_mapping):
        return Layout("\t", line_number, row)
    layout = _detect_generic_layout(path, head, required, column_mapping, headerless)
    return layout._replace(delimiter="\t") if len(layout.header) == 1 else layout


def _detect_generic_layout(
    path: Path,
    head: list[str],
    required: Sequence[str],
    column_mapping: Mapping[str, str],
    headerless: bool,
) -> Layout:
    ranking = rank_delimiters(head, _DELIMITERS)
    if not any(iterate_rows(iter(head), ",")):
        raise HGBenchError(f"{path} is empty.")
    # Try spaces only if no other delimiter splits the rows, since titles contain spaces.
    for delimiter in ranking:
        if headerless or (delimiter == " " and ranking[0] != " "):
            continue
        numbered_rows = list(iterate_rows(iter(head), delimiter))
        rows = [row for _, row in numbered_rows]
        for row_index, (line_number, row) in enumerate(numbered_rows):
            role_indices = find_columns(row, required, column_mapping)
            if len(role_indices) == len(required) and not _is_data_row(
                row, role_indices, rows[:row_index]
            ):
                return Layout(delimiter, line_number, row)
    delimiter = ranking[0]
    numbered_rows = list(iterate_rows(iter(head), delimiter))
    table_rows = [
        (line_number, row)
        for line_number, row in numbered_rows
        if not (row[0].startswith(COMMENT_PREFIXES) and delimiter in " \t")
    ]
    column_count, _ = _find_modal_width(table_rows)
    if headerless:
        first_line_number = next((line_number for line_number, _ in table_rows), 1)
        return Layout(
            delimiter,
            first_line_number - 1,
            [f"column {i + 1}" for i in range(max(column_count, len(required)))],
        )
    header_candidates = (
        (line_number, row)
        for line_number, row in table_rows
        if len(row) == column_count and sum(map(bool, row)) > 1
    )
    return Layout(delimiter, *next(header_candidates, numbered_rows[0]))


def _is_data_row(
    row: list[str], role_indices: Mapping[str, int], preceding_rows: list[list[str]]
) -> bool:
    """Return whether the only role name in `row` is a value, such as the state `ID`.

    That is the case if `preceding_rows` show that the table starts earlier.
    """
    if len(role_indices) > 1 or len(row) < 2:
        return False
    similar_row_count = sum(
        len(other) == len(row) and all(other) and not other[0].startswith(COMMENT_PREFIXES)
        for other in preceding_rows
    )
    # A title with a comma in it may look like one row of the table.
    return similar_row_count > (1 if 0 in role_indices.values() else 0)
