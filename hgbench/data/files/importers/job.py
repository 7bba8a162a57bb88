"""The state that all importers share: options, id matching, labels and the summary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.sparse import make_indicator_matrix
from hgbench.data.files.importers.id_variants import IdIndex
from hgbench.data.files.importers.input_validation import (
    check_float_formatted_ids,
    check_no_summary_row,
    check_null_ids,
    find_ambiguous_null_id,
)
from hgbench.data.files.importers.unread_content import UnreadContent
from hgbench.data.files.tables.cells import TableFile
from hgbench.data.files.tables.columns import find_indices, sort_unique_naturally, to_string_array
from hgbench.data.files.tables.layout import normalise_name
from hgbench.data.files.tables.table import Table, read_table


@dataclass
class ImportJob:
    """The options of one import, and the lines of its summary."""

    out: Path
    splits: Path | None = None
    metric: str | None = None
    min_class_size: int = 1
    drop_unknown: bool = False
    columns: Sequence[str] | Mapping[str, Mapping[str, str]] = ()
    """Each as `FILE:role=name,role=name`, where FILE is an option's name such as `links`.

    Or a mapping from FILE to a mapping from role to name.
    """
    no_header: Sequence[str] = ()
    encoding: str = "utf-8"
    as_typed: bool = False
    """Accept ids and labels verbatim, even if they look like input errors."""
    unlabelled: Sequence[str] = ()
    """Labels that mark an unlabelled instance."""
    skip_column: Sequence[str] = ()
    keep_column: Sequence[str] = ()
    """Columns that become inputs although they restate the labels or unlabelled rows lack them."""
    attributes: Path | None = None
    frames: Mapping[Path, pd.DataFrame] = field(default_factory=dict)
    """The tables that were passed as DataFrames, by their placeholder paths."""
    shared_tables: list[Table] = field(default_factory=list)
    """The attribute table, and the tables whose file is passed to several options."""
    input_names: list[str] = field(default_factory=list)
    """The columns that `skip_column` and `keep_column` may name."""
    excluded_ids: list[str] = field(default_factory=list)
    """The ids of instances that an option excludes. Other tables may still refer to them."""
    table_paths: list[Path] = field(default_factory=list)
    """The path of each table. A file that is passed to two options occurs twice."""
    read_log: list[str] = field(default_factory=list)
    drop_log: list[str] = field(default_factory=list)
    export_metadata: Mapping[str, Any] = field(default_factory=dict)
    """The contents of an export's metadata file, such as the order of ids and the metric."""
    unread: UnreadContent = field(default_factory=UnreadContent)
    id_index: IdIndex = field(default_factory=IdIndex)
    label_table: Table | None = None
    """The source of the labels, for error messages."""

    def register_files(self, **files: Path | None) -> None:
        """Record the table paths, and reject a `--columns` or `--no-header` that names no table."""
        files["attributes"] = self.attributes
        table_names = [name for name, path in (files | {"splits": self.splits}).items() if path]
        self.table_paths = [path.resolve() for path in files.values() if path]
        referenced_names = {*self.no_header} - {"all"} | {
            text.partition(":")[0] for text in self.columns
        }
        if unknown_names := referenced_names - {*table_names}:
            raise HGBenchError(
                f"{make_unknown_name_error('table', min(unknown_names), table_names)} "
                "Write --no-header links, or --columns links:source=NAME."
            )

    def get_column_mapping(self, option: str) -> dict[str, str]:
        """Return the mapping from role to column name that `--columns` gives for table `option`."""
        if isinstance(self.columns, Mapping):
            pairs = list(self.columns.get(option, {}).items())
        else:
            prefix = f"{option}:"
            specifications = [
                text.removeprefix(prefix) for text in self.columns if text.startswith(prefix)
            ]
            pairs = [
                pair.partition("=")[::2] for text in specifications for pair in text.split(",")
            ]
        column_mapping: dict[str, str] = {}
        for role, name in pairs:
            if not name.strip():
                raise HGBenchError(f"--columns {option}: expected ROLE=NAME; got {role!r}.")
            if column_mapping.setdefault(normalise_name(role), name.strip()) != name.strip():
                raise HGBenchError(
                    f"--columns {option}: the role {normalise_name(role)} is given twice, as "
                    f"{column_mapping[normalise_name(role)]!r} and {name.strip()!r}. "
                    "A role takes one column."
                )
        return column_mapping

    def is_headerless(self, option: str) -> bool:
        return option in self.no_header or "all" in self.no_header

    def read_table(
        self,
        option: str,
        path: Path,
        required: Sequence[str],
        optional: Sequence[str] = (),
        known_ids: pa.Array | None = None,
        uses_others: bool = False,
        content: bytes | None = None,
    ) -> Table:
        """Read and validate a table, and add it to the summary.

        `content` replaces the file's bytes if the file was converted to CSV with a header.
        """
        column_mapping = self.get_column_mapping(option)
        headerless = self.is_headerless(option)
        file = TableFile(
            path, option, column_mapping, headerless, self.encoding, frame=self.frames.get(path)
        )
        if content is not None:
            file = TableFile(path, option, column_mapping, content=content)
            headerless = False
        table = read_table(file, required, optional, known_ids)
        if not (self.as_typed or self.export_metadata):
            check_float_formatted_ids(table)
            check_no_summary_row(table, known_ids)
            check_null_ids(table)
        roles = ", ".join(
            role if normalise_name(table.names[i]) == role else f"{role} from {table.names[i]!r}"
            for role, i in table.roles.items()
        )
        self.read_log.append(f"{path}: {len(table):,} rows ({roles})")
        if table.layout and (
            preamble_line_count := table.layout.skipped_line_count - (not headerless)
        ):
            self.report_dropped(preamble_line_count, f"lines above the table in {path}")
        self.report_dropped(table.comment_count, f"comments among the rows of {path}")
        self.report_dropped(table.repeated_header_count, f"repetitions of the header in {path}")
        if table.sheet:
            self.report_dropped(
                table.sheet.unfilled_range_count,
                f"merges of cells across columns in {path}; each value is in its first column only",
            )
        if not self.export_metadata:
            self.id_index.add_table(table, known_ids)
            if null_id := find_ambiguous_null_id(table):
                self.read_log.append(f"{null_id!r} in {path} as an id, not as a missing value")
        if table.is_header_guessed:
            self.read_log.append(
                f"the first row of {path} as a header; if that is data, add --no-header {option}"
            )
        if self.table_paths.count(path.resolve()) > 1 or option == "attributes":
            self.shared_tables.append(table)
        self.unread.add_table(table, uses_others)
        return table

    def report_dropped(self, count: int | np.integer, description: str) -> None:
        if count:
            self.drop_log.append(f"{count:,} {description}")

    def filter_known_rows(
        self, table: Table, entity_type: str, **indices_by_role: np.ndarray
    ) -> np.ndarray:
        """Return the mask of rows that have no -1 in `indices_by_role`.

        Any other row is an error, unless its id is in `excluded_ids` or `drop_unknown` is set.
        """
        is_known = np.logical_and.reduce([indices >= 0 for indices in indices_by_role.values()])
        if is_known.all():
            return is_known
        excluded_ids = to_string_array(self.excluded_ids)
        unknown_masks = {
            role: (indices < 0) & (table[role].find_indices(excluded_ids) < 0)
            for role, indices in indices_by_role.items()
        }
        is_unknown = np.logical_or.reduce(list(unknown_masks.values()))
        unknown_count = np.count_nonzero(is_unknown)
        self.report_dropped(
            (~is_known).sum() - unknown_count, f"rows of {table.file.path} for excluded instances"
        )
        if unknown_count:
            row = int(is_unknown.argmax())
            role = next(role for role, mask in unknown_masks.items() if mask[row])
            name = table[role].get_text(row)
            if not self.drop_unknown:
                hint = ""
                if variant := self.id_index.find_variant(table, role, name):
                    hint = (
                        f" {name!a} and {variant!a} are different ids: case, Unicode form and "
                        "leading zeros count, and a workbook's number format does not."
                    )
                raise HGBenchError(
                    f"{table.format_location(row)}: there is no {entity_type} {name!r}.{hint} "
                    f"Rows with an unknown {entity_type}: {unknown_count:,}. "
                    "Fix them, or leave them out with --drop-unknown."
                )
            self.report_dropped(
                unknown_count,
                f"rows of {table.file.path} with an unknown {entity_type}, such as {name!r}",
            )
        return is_known

    def order_values(self, metadata_key: str, *values: pa.Array) -> pa.Array:
        """Return the distinct values in exported order, or in natural order if any is new."""
        natural_order = sort_unique_naturally(*values)
        exported_order = to_string_array(self.export_metadata.get(metadata_key, []))
        if (find_indices(natural_order, exported_order) < 0).any():
            return natural_order
        if metadata_key == "ids":
            return exported_order.filter(find_indices(exported_order, natural_order) >= 0)
        return exported_order

    def report_merged_pairs(self, pairs: np.ndarray, kept_count: int, description: str) -> None:
        loop_count = np.count_nonzero(pairs[:, 0] == pairs[:, 1])
        self.report_dropped(loop_count, f"{description} that are loops")
        self.report_dropped(
            len(pairs) - loop_count - kept_count,
            f"{description} that repeat another, in either direction",
        )

    def report_direction(self, pairs: np.ndarray, undirected_count: int, description: str) -> None:
        """Report the `pairs` whose reverse is absent. They merge into `undirected_count` pairs."""
        if self.export_metadata:
            return
        is_loop = pairs[:, 0] == pairs[:, 1]
        directed_count = len(pairs) - np.count_nonzero(is_loop)
        if directed_count > undirected_count:
            size = int(pairs.max()) + 1
            matrix = make_indicator_matrix(pairs[:, 0], pairs[:, 1], (size, size))
            directed_count = matrix.nnz - np.count_nonzero(matrix.diagonal())
        if one_way_count := 2 * undirected_count - directed_count:
            self.drop_log.append(
                f"the direction, if any, of the {description}: {one_way_count:,} of "
                f"{undirected_count:,} are listed one way only"
            )

    def select_input(self, name: str, source: object, drop_reason: str | None) -> bool:
        """Apply --skip-column and --keep-column to an input, and return whether it is used."""
        self.input_names.append(name)
        if normalise_name(name) in map(normalise_name, self.skip_column):
            drop_reason = "you skipped it"
        elif drop_reason is None or normalise_name(name) in map(normalise_name, self.keep_column):
            return True
        else:
            drop_reason += f"; --keep-column '{name}' makes it an input"
        self.drop_log.append(f"the column {name} of {source} as an input: {drop_reason}")
        return False

    def read_labels(self, path: Path | None, ids: pa.Array, role: str = "id") -> np.ndarray:
        """Read each instance's label from the table at `path`. A missing label is empty."""
        if path is None:
            return np.full(len(ids), "", dtype=object)
        table = self.read_table("labels", path, (role, "label"), known_ids=ids)
        return self.get_instance_values(table, role, "label", ids)

    def get_instance_values(
        self, table: Table, id_role: str, value_role: str, ids: pa.Array
    ) -> np.ndarray:
        """Return each instance's cell in the column `value_role`, or an empty string."""
        table.check_not_empty(id_role)
        instance_indices = table[id_role].find_indices(ids)
        entity_type = "instance" if id_role == "id" else id_role
        is_known = self.filter_known_rows(table, entity_type, **{id_role: instance_indices})
        filled_rows = np.flatnonzero(is_known & ~table[value_role].empty_mask)
        cells = table[value_role].to_strings().to_numpy(zero_copy_only=False)
        texts = np.full(len(ids), "", dtype=object)
        texts[instance_indices[filled_rows]] = cells[filled_rows]
        conflicting_rows = filled_rows[texts[instance_indices[filled_rows]] != cells[filled_rows]]
        if len(conflicting_rows):
            row = conflicting_rows[0]
            raise HGBenchError(
                f"{table.format_location(row)}: {table[id_role].get_text(row)!r} has two "
                f"different {value_role}s, {cells[row][:60]!r} and "
                f"{texts[instance_indices[row]][:60]!r}. An instance takes one."
            )
        if value_role != "label":
            return texts
        self.label_table = table
        return self.mask_unlabelled(texts)

    def mask_unlabelled(self, labels: np.ndarray) -> np.ndarray:
        """Replace the labels that `--unlabelled` names with empty strings."""
        return np.where(np.isin(labels, list(self.unlabelled)), "", labels)
