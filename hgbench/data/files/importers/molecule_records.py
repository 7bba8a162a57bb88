"""Convert the records of an SDF or a SMILES file to the `--molecules` table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np

from hgbench.core.errors import HGBenchError
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.tables.cells import to_csv_bytes
from hgbench.data.files.tables.layout import open_text
from hgbench.data.files.tables.table import Table


@dataclass
class RecordTable(Table):
    """A table whose messages name positions in the original file, not in its CSV conversion."""

    locations: list[str] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)
    """Maps the index of each invalid record to its error message."""

    def format_location(self, row: int) -> str:
        return self.locations[row]

    def keep_rows(self, mask: np.ndarray) -> None:
        super().keep_rows(mask)
        self.locations = list(compress(self.locations, mask))


def create_record_table(
    job: ImportJob,
    path: Path,
    header: Sequence[str],
    rows: Iterable[list[str]],
    locations: list[str],
) -> RecordTable:
    """Read `rows` as the table of `--molecules`. `locations` describes each row's origin."""
    content = to_csv_bytes([header, *rows])
    table = job.read_table("molecules", path, ("smiles",), ("id", "label"), content=content)
    if len(table) != len(locations):
        raise HGBenchError(f"{path} has {len(locations):,} records, but {len(table):,} were read.")
    record_table = RecordTable(**vars(table), locations=locations)
    job.shared_tables = [record_table if other is table else other for other in job.shared_tables]
    return record_table


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield the lines of `path`, without line endings and byte order marks."""
    try:
        with open_text(path, encoding) as stream:
            for line in stream:
                if "\0" in line:
                    raise UnicodeError("it contains NUL bytes")
                yield line.rstrip("\r\n").removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        raise HGBenchError(
            f"{path} cannot be read as {encoding} text ({error}). Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from error
    except OSError as error:
        raise HGBenchError(f"{path} cannot be read: {error}") from error


def are_usable_ids(names: Sequence[str]) -> bool:
    """Return whether `names` are all non-empty and distinct."""
    return all(names) and len(set(names)) == len(names)
