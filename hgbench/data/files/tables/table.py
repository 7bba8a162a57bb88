"""Read a user's table: delimited text in any common dialect, Parquet, a workbook or a DataFrame."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.data.files.tables import workbooks
from hgbench.data.files.tables.cells import TableFile, check_quotes_closed, read_cells
from hgbench.data.files.tables.columns import Column, find_indices
from hgbench.data.files.tables.frames import check_id_precision, convert_column, flatten_frame
from hgbench.data.files.tables.layout import (
    COMMENT_TOKEN,
    Layout,
    detect_layout,
    find_columns,
    is_whitespace_delimited,
    iterate_rows,
    normalise_name,
    open_text,
    read_head,
)
from hgbench.system.archives import MAX_INPUT_BYTES

_PANDAS_INDEX = r"Unnamed: \d+|__index_level_\d+__"
_UNSUPPORTED_FORMAT_HINTS = {
    ".numbers": "Export it as a workbook or CSV.",
    **dict.fromkeys(
        (".graphml", ".gml", ".gexf"), "`hgbench import graphs` reads a directory of them."
    ),
}


@dataclass
class Table:
    file: TableFile
    layout: Layout | None
    names: list[str]
    columns: list[Column]
    roles: dict[str, int]
    is_header_guessed: bool = False
    """Whether the first row was read as a header although it lacks the expected names."""
    comment_count: int = 0
    """The number of comment lines that were dropped between the rows."""
    repeated_header_count: int = 0
    sheet: workbooks.Sheet | None = None
    frame_positions: np.ndarray | None = None
    """Each row's position in `file.frame`, if the table was read from a DataFrame."""

    def __len__(self) -> int:
        return len(self.columns[0])

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    def __getitem__(self, role: str) -> Column:
        return self.columns[self.roles[role]]

    @property
    def unassigned_columns(self) -> dict[str, Column]:
        """The named columns that have no role."""
        indices = [i for i, name in enumerate(self.names) if name and i not in self.roles.values()]
        return {self.names[i]: self.columns[i] for i in indices}

    def keep_rows(self, mask: np.ndarray) -> None:
        self.columns = [
            Column(column.cells.filter(mask), column.delimiter) for column in self.columns
        ]
        if self.frame_positions is not None:
            self.frame_positions = self.frame_positions[mask]

    def format_location(self, row: int) -> str:
        """Return the path and the first line that has the cells of `row`, for error messages."""
        if self.file.frame is not None and self.frame_positions is not None:
            position = int(self.frame_positions[row])
            (label,) = self.file.frame.index[[position]].tolist()
            suffix = "" if str(label) == str(position) else f" (index {label!r})"
            return f"{self.file.path}, row {position}{suffix}"
        if self.layout is not None:
            expected_cells = {i: self.columns[i].get_text(row) for i in self.roles.values()}
            with open_text(self.file.source, self.file.encoding) as stream:
                for line_number, cells in iterate_rows(stream, self.layout.delimiter):
                    cells += [""] * len(self.names)
                    if line_number > self.layout.skipped_line_count and all(
                        cells[i] in (text, f"'{text}") for i, text in expected_cells.items()
                    ):
                        return f"{self.file.path}, row {line_number}"
        return f"{self.file.path}, row {row + 1}"

    def check_has_header(self, known_ids: Any) -> None:
        """Reject a header that looks like data. `known_ids` are the ids in other files, or None."""
        if self.layout and not self.file.headerless and _is_first_row_data(self, known_ids):
            raise HGBenchError(
                f"{self.file.path} seems to have no header: it begins with "
                f"{', '.join(self.names)[:80]}. If so, add --no-header {self.file.option}."
            )

    def check_calculated(self, column_index: int) -> None:
        """Reject a workbook's column that has a formula without a stored result."""
        name = self.names[column_index]
        if self.sheet and (
            name == workbooks.UNCALCULATED
            or self.columns[column_index].equals(workbooks.UNCALCULATED).any()
        ):
            raise HGBenchError(
                f"{self.file.path}, column {column_index + 1} ({name}), has formulas without "
                "stored results. Open it in a spreadsheet program, recalculate it and save it."
            )

    def check_not_empty(self, *roles: str) -> None:
        """Reject empty cells in the columns of `roles`."""
        for role in roles:
            if len(empty_rows := np.flatnonzero(self[role].empty_mask)):
                raise HGBenchError(
                    f"{self.format_location(empty_rows[0])}: the {role} is empty "
                    f"({len(empty_rows):,} such rows)."
                )


def read_table(
    file: TableFile, required: Sequence[str], optional: Sequence[str] = (), known_ids: Any = None
) -> Table:
    """Read `file`, and assign its columns to the `required` and `optional` roles.

    `known_ids`, the ids in other files, help to distinguish a header from a row of data.
    """
    path = file.path
    roles = [*required, *optional]
    if unknown_roles := file.column_mapping.keys() - set(roles):
        raise make_unknown_name_error(
            f"column of --{file.option} called", min(unknown_roles), roles
        )
    if file.frame is not None:
        return _read_frame(file, file.frame, required, roles)
    if file.content is None:
        _check_readable(path)
    sheet = None
    if path.suffix.lower() in workbooks.SUFFIXES:
        sheet, content = workbooks.read_sheet(path, file.option)
        file = replace(file, content=content, encoding="utf-8")
    has_whitespace_runs = False
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            from pyarrow import parquet

            layout = None
            cells = parquet.read_table(path)
            names = cells.column_names
        else:
            head = read_head(file.source, file.encoding)
            if has_whitespace_runs := is_whitespace_delimited(head):
                file = _convert_whitespace_to_tabs(file)
                head = read_head(file.source, file.encoding)
            layout = detect_layout(path, head, required, file.column_mapping, file.headerless)
            names = layout.header
            cells = read_cells(file, layout)
    except (UnicodeError, LookupError) as error:
        raise HGBenchError(
            f"{path} cannot be read as {file.encoding} text ({error}). Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from error
    except (pa.ArrowInvalid, csv.Error, OSError) as error:
        raise HGBenchError(f"{path} is not a readable table: {str(error)[:300]}") from error
    names = ["" if re.fullmatch(_PANDAS_INDEX, name) else name for name in names]
    delimiter = layout.delimiter if layout else ""
    table = Table(file, layout, names, [Column(column, delimiter) for column in cells.columns], {})
    table.sheet = sheet
    if delimiter in (" ", "\t"):
        _drop_comments(table, is_whitespace_split=has_whitespace_runs or delimiter == " ")
    table.roles = _assign_roles(table, required, roles, known_ids)
    for column_index in table.roles.values():
        table.check_calculated(column_index)
    if layout is not None and any(column.has_line_breaks for column in table.columns):
        check_quotes_closed(file, layout)
    _drop_empty_and_header_rows(table, not file.headerless)
    return table


def _read_frame(
    file: TableFile, frame: pd.DataFrame, required: Sequence[str], roles: Sequence[str]
) -> Table:
    flat_frame = flatten_frame(frame, file.path)
    names = ["" if re.fullmatch(_PANDAS_INDEX, name) else name for name in flat_frame.columns]
    if file.headerless:
        names = [f"column {index + 1}" for index in range(len(names))]
    try:
        columns = [Column(convert_column(column)) for _, column in flat_frame.items()]
    except UnicodeError as error:
        raise HGBenchError(f"{file.path} contains invalid Unicode: {error}") from error
    table = Table(file, None, names, columns, {}, frame_positions=np.arange(len(frame)))
    table.roles = _assign_roles(table, required, roles, None)
    for role, index in table.roles.items():
        column = flat_frame.iloc[:, index]
        check_id_precision(column, role, file.path)
        table.columns[index] = Column(convert_column(column, role))
    # Under pandas' default column names, the row (0, 1) is data and not a repeated header.
    has_header = not (file.headerless or pd.api.types.is_integer_dtype(frame.columns))
    _drop_empty_and_header_rows(table, has_header)
    return table


def _check_readable(path: Path) -> None:
    if not path.is_file():
        raise HGBenchError(f"{path} does not exist, or is not a file.")
    if path.stat().st_size > MAX_INPUT_BYTES:
        raise HGBenchError(f"{path} is larger than the limit of {MAX_INPUT_BYTES // 2**30} GiB.")
    if hint := _UNSUPPORTED_FORMAT_HINTS.get(path.suffix.lower()):
        raise HGBenchError(f"{path} is not in a supported table format. {hint}")


def _convert_whitespace_to_tabs(file: TableFile) -> TableFile:
    with open_text(file.source, file.encoding) as stream:
        text = "".join("\t".join(line.split()) + "\n" for line in stream)
    return replace(file, content=text.encode(), encoding="utf-8")


def _assign_roles(
    table: Table, required: Sequence[str], roles: Sequence[str], known_ids: Any
) -> dict[str, int]:
    file = table.file
    names = table.names
    if file.headerless and not file.column_mapping:
        if len(names) < len(required):
            raise HGBenchError(f"{file.path} needs the columns {', '.join(required)}.")
        return {role: index for index, role in enumerate(required)}
    column_mapping = {
        role: f"column {name}" if file.headerless and name.isdigit() else name
        for role, name in file.column_mapping.items()
    }
    role_indices = find_columns(names, roles, column_mapping)
    keys = [normalise_name(name) for name in names]
    duplicate_names = [names[i] for i, key in enumerate(keys) if key and keys.index(key) < i]
    if duplicate_names and (
        len(role_indices) >= len(required)
        or file.frame is not None
        or not _is_first_row_data(table, known_ids)
    ):
        raise HGBenchError(
            f"{file.path} has two columns called {duplicate_names[0]!r}. Rename one."
        )
    missing_roles = [role for role in [*required, *column_mapping] if role not in role_indices]
    if not missing_roles:
        _check_ids_are_not_row_numbers(table, role_indices)
        return role_indices
    table.check_has_header(known_ids)
    table.is_header_guessed = table.layout is not None
    named_indices = [i for i, name in enumerate(names) if name]
    if (
        len(required) == len(named_indices) == 2
        and not column_mapping.keys() & set(missing_roles)
        and role_indices.keys() <= set(required)
    ):
        return role_indices | dict(
            zip(
                missing_roles,
                (i for i in named_indices if i not in role_indices.values()),
                strict=False,
            )
        )
    missing_role = missing_roles[0]
    hint = "if that row is data."
    if file.frame is not None:
        hint = "to assign columns by position. An index counts as a column only if it is named."
    raise HGBenchError(
        f"{file.path} has no column {column_mapping.get(missing_role, missing_role)!r}; it has "
        f"{', '.join(filter(None, names))[:200]}. Name it with --columns "
        f"{file.option}:{missing_role}=NAME, or add --no-header {file.option} {hint}"
    )


def _check_ids_are_not_row_numbers(table: Table, role_indices: dict[str, int]) -> None:
    """Reject a column `id` of row numbers if another column could have the instance ids."""
    unassigned_names = [
        name for i, name in enumerate(table.names) if name and i not in role_indices.values()
    ]
    for role in {"graph", "group"} & role_indices.keys() - table.file.column_mapping.keys():
        if (
            unassigned_names
            and len(table) > 1
            and normalise_name(table.names[role_indices[role]]) == "id"
        ):
            cells = table.columns[role_indices[role]].to_strings()
            if any(
                cells.equals(pc.cast(np.arange(len(table)) + start, cells.type)) for start in (0, 1)
            ):
                raise HGBenchError(
                    f"{table.file.path}: the {role} may be id, which counts the rows, or "
                    f"{unassigned_names[0]}. Select one with "
                    f"--columns {table.file.option}:{role}=NAME."
                )


def _is_first_row_data(table: Table, known_ids: Any) -> bool:
    """Return whether a header cell is a number, an id, or has the pattern of the cells below it."""
    cells = pa.array([name for name in table.names if name], pa.large_string())
    value_sets = [column.values for column in table.columns]
    if known_ids is not None:
        value_sets.append(known_ids)
    if any((find_indices(value_set, cells) >= 0).any() for value_set in value_sets):
        return True
    patterns = {
        re.sub(r"\d+", "0", value)
        for value_set in value_sets
        for value in value_set[:200].to_pylist()
    }
    return any(
        re.fullmatch(r"[-+\d.]+", cell)
        or (re.search(r"\d", cell) and re.sub(r"\d+", "0", cell) in patterns)
        for cell in cells.to_pylist()
    )


def _drop_comments(table: Table, is_whitespace_split: bool) -> None:
    """Drop comment rows. In a tab-delimited table, `#` is a value unless the row has no other."""
    is_comment = table.columns[0].equals(COMMENT_TOKEN)
    if is_comment.any() and not is_whitespace_split:
        is_comment &= np.logical_and.reduce([column.empty_mask for column in table.columns[1:]])
    if is_comment.any():
        table.comment_count = int(is_comment.sum())
        table.keep_rows(~is_comment)


def _drop_empty_and_header_rows(table: Table, has_header: bool) -> None:
    """Drop empty rows, and the repeated headers of concatenated files."""
    is_empty = np.ones(len(table), bool)
    is_header = np.full(len(table), has_header)
    for index in sorted(range(len(table.names)), key=lambda i: i not in table.roles.values()):
        if is_empty.any() or is_header.any():
            is_empty &= table.columns[index].empty_mask
            is_header &= table.columns[index].equals(table.names[index])
    if (is_dropped := is_empty | is_header).any():
        table.repeated_header_count = int(np.count_nonzero(is_header & ~is_empty))
        table.keep_rows(~is_dropped)
