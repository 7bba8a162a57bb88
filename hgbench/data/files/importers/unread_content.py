"""Track the columns, sheets and files that an import does not read."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from hgbench.data.files.tables.table import Table
from hgbench.system.archives import iterate_members

_MAX_LISTED_NAMES = 12
_Source = tuple[Path, str | None]
"""A file, and the name of the sheet if it is a workbook."""


def format_names(names: Sequence[str]) -> str:
    """Join the first names with commas, and count the rest."""
    omitted_count = len(names) - _MAX_LISTED_NAMES
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return ", ".join(names[:_MAX_LISTED_NAMES]) + suffix


class UnreadContent:
    """Every column and sheet counts as unread until some table of the import uses it.

    One file may serve as several tables, so the result is known only when all have been read.
    """

    def __init__(self) -> None:
        self._columns: dict[_Source, dict[int, str]] = defaultdict(dict)
        self._used_columns: dict[_Source, set[int]] = defaultdict(set)
        self._sheets: dict[Path, list[str]] = {}
        self._used_sheets: dict[Path, set[str]] = defaultdict(set)
        self._paths: dict[Path, Path] = {}
        self._files: dict[Path, list[PurePosixPath]] = defaultdict(list)

    def add_table(self, table: Table, uses_others: bool) -> None:
        """Mark the columns with a role as used, and with `uses_others` all named columns."""
        path = self._paths.setdefault(table.file.path.resolve(), table.file.path)
        source = (path, table.sheet.name if table.sheet else None)
        if (sheet := table.sheet) is not None:
            self._sheets.setdefault(path, sheet.other_names)
            self._used_sheets[path].add(sheet.name)
        for index, name in enumerate(table.names):
            if index in table.roles.values() or (name and uses_others):
                self._used_columns[source].add(index)
            elif name:
                self._columns[source][index] = name
            elif not table.columns[index].is_blank:
                self._columns[source][index] = f"{index + 1} (unnamed)"

    def read_members(
        self, path: Path, is_selected: Callable[[PurePosixPath], bool]
    ) -> Iterator[tuple[PurePosixPath, bytes]]:
        """Yield the selected files of a directory or an archive, and record the others."""

        def select_or_record(name: PurePosixPath) -> bool:
            if not (selected := is_selected(name)):
                self._files[path].append(name)
            return selected

        return iterate_members(path, select_or_record)

    def describe(self) -> list[str]:
        """Return a summary line for each source with unread content."""
        unread: dict[tuple[str, object], Collection[str]] = {}
        for (path, sheet_name), columns in self._columns.items():
            used_indices = self._used_columns[path, sheet_name]
            source = f"{path}, sheet {sheet_name}" if self._sheets.get(path) else path
            unread["columns", source] = [
                name for i, name in columns.items() if i not in used_indices
            ]
        for path, sheets in self._sheets.items():
            unread["sheets", path] = [
                name for name in sheets if name not in self._used_sheets[path]
            ]
        for path, files in self._files.items():
            unread["files", path] = [
                str(name) for name in files if (path / name).resolve() not in self._paths
            ]
        return [
            f"the {content_type} {format_names(list(names))} of {source}"
            for (content_type, source), names in unread.items()
            if names
        ]
