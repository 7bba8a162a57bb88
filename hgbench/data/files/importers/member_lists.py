"""Convert a file with one group per line to a membership table."""

import csv
import re
from pathlib import Path

from hgbench.core.errors import HGBenchError
from hgbench.data.files.importers.input_validation import AS_TYPED_HINT
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.tables.cells import to_csv_bytes
from hgbench.data.files.tables.layout import iterate_rows, open_text, rank_delimiters

_COMMENT = re.compile(r"[#%]+(\s|$)")
"""Without the whitespace, it is a name such as `#python`."""
_DELIMITERS = (" ", "\t", ";", ",")
"""The space is first so that it is the default."""
_SEPARATORS = re.compile(r"[\s,;|]+")


def convert_member_lists_to_csv(job: ImportJob, path: Path, named: bool | None) -> bytes:
    """Return the CSV. `named` is whether lines start with a name; if not, groups count from 1."""
    try:
        with open_text(path, job.encoding) as stream:
            raw_lines = [line.lstrip("\ufeff") for line in stream]
    except (OSError, UnicodeError, LookupError) as error:
        raise HGBenchError(f"{path} cannot be read as {job.encoding} text: {error}") from error
    job.report_dropped(sum(bool(_COMMENT.match(line)) for line in raw_lines), f"comments in {path}")
    lines = ["" if _COMMENT.match(line) else line.strip() for line in raw_lines]
    delimiter = rank_delimiters(lines, _DELIMITERS, is_rectangular=False)[0]
    rows_by_line = _parse_lines(path, lines, delimiter)
    if not job.as_typed:
        _check_mixed_separators(job, path, rows_by_line, delimiter)
    rows = list(rows_by_line.values())
    if named is None:
        named = _are_first_cells_names(path, rows)
    job.read_log.append(f"{path}: each line's first cell as {'its name' if named else 'a member'}")
    if named:
        groups = [(row[0], row[1:]) for row in rows]
    else:
        groups = [(str(number), row) for number, row in enumerate(rows, 1)]
    job.report_dropped(sum(not members for _, members in groups), "groups without members")
    pairs = ((group, member) for group, members in groups for member in members)
    return to_csv_bytes([("group", "member"), *pairs])


def _parse_lines(path: Path, lines: list[str], delimiter: str) -> dict[int, list[str]]:
    """Return the non-empty cells of each non-empty line, by line number."""
    rows = {}
    for line_number, line in enumerate(lines, 1):
        # Parse each line separately, so that an unclosed quote cannot span several groups.
        if line.count('"') % 2 and re.search(f'(^|{delimiter}) *"', line):
            raise HGBenchError(f"{path}, row {line_number}: a quote is not closed.")
        try:
            for _, cells in iterate_rows(iter([line]), delimiter):
                rows[line_number] = list(filter(None, cells))
        except csv.Error as error:
            raise HGBenchError(f"{path}, row {line_number}, is not readable: {error}") from error
    return rows


def _check_mixed_separators(
    job: ImportJob, path: Path, rows_by_line: dict[int, list[str]], delimiter: str
) -> None:
    """Reject a cell that looks like several cells joined by a separator other than `delimiter`."""
    rows = rows_by_line.values()
    first_cells = {row[0] for row in rows}
    members = {cell for row in rows for cell in row[1:]}
    compound_cells = set(filter(_SEPARATORS.search, first_cells | members))
    if not compound_cells:
        return
    first_patterns = set(map(_to_pattern, first_cells - compound_cells))
    member_patterns = set(map(_to_pattern, members - compound_cells))
    has_compound_names = any(len(row) > 1 and row[0] in compound_cells for row in rows)

    def is_joined(row: list[str], index: int) -> bool:
        head, *tail = parts = _SEPARATORS.split(row[index])
        if (len(row) == 1 and not has_compound_names) or all(map(str.isdigit, parts)):
            return True
        if _to_pattern(head) not in (member_patterns if index else first_patterns):
            return bool(index) and _has_digit(head) and len(set(map(_to_pattern, parts))) == 1
        if set(parts if index else tail) <= members:
            return True
        return _has_digit(row[index]) and set(map(_to_pattern, tail)) <= member_patterns

    examples = []
    for line_number, row in rows_by_line.items():
        for index in (index for index, cell in enumerate(row) if cell in compound_cells):
            if is_joined(row, index):
                raise HGBenchError(
                    f"{path}, row {line_number}, mixes separators: the file is split at "
                    f"{delimiter!r}, but {row[index][:60]!r} looks like several cells. Use one "
                    f"separator throughout, such as tabs or spaces. {AS_TYPED_HINT}"
                )
            examples.append(row[index])
    job.read_log.append(f"{examples[0]!r} in {path} as one name, since cells end at {delimiter!r}")


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _are_first_cells_names(path: Path, rows: list[list[str]]) -> bool:
    """Return whether the first cells are group names: unique, and unlike any member in pattern.

    Raise if they are unique but share a pattern with the members, which is ambiguous.
    """
    first_cells = [row[0] for row in rows]
    if len(set(first_cells)) < len(first_cells):
        return False
    member_patterns = set(map(_to_pattern, {cell for row in rows for cell in row[1:]}))
    if not member_patterns & set(map(_to_pattern, first_cells)):
        return True
    raise HGBenchError(
        f"{path}: {first_cells[0]!r} may be a group's name or a member. Add --named or --unnamed."
    )


def _to_pattern(text: str) -> str:
    """Collapse runs of letters to `a` and runs of digits to `0`: `circle12` gives `a0`."""
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", text))
