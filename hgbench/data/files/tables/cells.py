"""Read the cells of a text table with a known layout."""

import csv
import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from hgbench.core.errors import HGBenchError
from hgbench.data.files.tables.layout import COMMENT_TOKEN, Layout, iterate_rows, open_text


@dataclass(frozen=True)
class TableFile:
    """A table's path and the user's options for reading it."""

    path: Path
    option: str = "table"
    """The table's name in `--columns` and `--no-header`."""
    column_mapping: Mapping[str, str] = field(default_factory=dict)
    """Maps a role, such as `source`, to its column name in this file."""
    headerless: bool = False
    encoding: str = "utf-8"
    content: bytes | None = None
    """The bytes to read instead of `path`: an archive member, or the file converted to text."""
    frame: pd.DataFrame | None = field(default=None, compare=False)
    """The table to read instead of `path`, which is then a placeholder for messages."""

    @property
    def source(self) -> Path | pa.Buffer:
        return self.path if self.content is None else pa.py_buffer(self.content)


def to_csv_bytes(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def read_cells(file: TableFile, layout: Layout) -> pa.Table:
    """Read all cells as strings, padding short rows and rejecting long ones."""
    names = [str(i) for i in range(len(layout.header))]
    ragged_lines = []

    def collect_ragged_row(row: Any) -> str:
        ragged_lines.append(row.text)
        return "skip"

    with open_text(file.source, file.encoding) as stream:
        if not any(
            line.strip()
            for number, line in enumerate(stream)
            if number >= layout.skipped_line_count
        ):
            return pa.table({name: pa.array([], pa.large_string()) for name in names})
    try:
        cells = arrow_csv.read_csv(
            pa.input_stream(file.source),
            arrow_csv.ReadOptions(
                column_names=names,
                skip_rows=layout.skipped_line_count,
                encoding=file.encoding,
                block_size=2**24,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.delimiter,
                newlines_in_values=True,
                invalid_row_handler=collect_ragged_row,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise UnicodeError("it contains invalid bytes") from error
        raise
    rows = [row for text in ragged_lines for _, row in iterate_rows(iter([text]), layout.delimiter)]
    if layout.delimiter in " \t":
        rows = [
            [COMMENT_TOKEN] if row[0].partition(" ")[0] == COMMENT_TOKEN else row for row in rows
        ]
    if long_row := next((row for row in rows if any(row[len(names) :])), None):
        with open_text(file.source, file.encoding) as stream:
            line_numbers = (
                line_number
                for line_number, row in iterate_rows(stream, layout.delimiter)
                if row == long_row
            )
            raise HGBenchError(
                f"{file.path}, row {next(line_numbers, '?')}, has {len(long_row)} cells, "
                f"but the table has {len(names)} columns. "
                f"Put quotes around a cell that holds {layout.delimiter!r}."
            )
    # Short rows omit trailing empty cells. Row order is irrelevant, so pad and append them.
    padded_columns = {
        name: [row[i] if i < len(row) else "" for row in rows] for i, name in enumerate(names)
    }
    return pa.concat_tables([cells, pa.table(padded_columns, cells.schema)])


def check_quotes_closed(file: TableFile, layout: Layout) -> None:
    """Reject an unclosed quote, which would merge all following rows into one cell."""
    line_number = 0
    with open_text(file.source, file.encoding) as stream:
        try:
            for line_number, _ in iterate_rows(stream, layout.delimiter, strict=True):  # noqa: B007
                pass
        except csv.Error as error:
            raise HGBenchError(
                f"{file.path}, row {line_number + 1}: a quote is not closed. "
                'Write " as "" inside quotes.'
            ) from error
