"""Convert the unassigned columns of a table to features and tags."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hgbench.core.errors import HGBenchError
from hgbench.core.sparse import as_csr, make_indicator_matrix
from hgbench.data.files.importers.input_coverage import InputCoverage, compute_presence_mask
from hgbench.data.files.importers.input_validation import NodeLabels, find_spelling_variants
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.imputation import impute_features
from hgbench.data.files.tables.columns import Column, to_string_array
from hgbench.data.files.tables.dates import parse_dates
from hgbench.data.files.tables.layout import normalise_name
from hgbench.data.files.tables.table import Table
from hgbench.system.progress import format_count

MAX_CATEGORY_COUNT = 1000
MAX_FEATURE_VALUE_COUNT = 2**32
_MAX_UNCHECKED_CATEGORY_COUNT = 20
_MAX_DENSE_ONE_HOT_SIZE = 2**25
_EXPORTED_COLUMN_KEYS = ("feature_columns", "attribute_columns")
_MIN_RELATIVE_RANGE = 1e-3
"""Features are stored in 32 bits, which leave about 10,000 steps for a range this narrow."""

CategoricalColumns = dict[str, tuple[np.ndarray, list[str]]]
"""For each column: a code for each row, and the names of the codes."""


def map_entities_to_rows(
    table: Table, rows: np.ndarray, entity_indices: np.ndarray, entity_count: int, entity_type: str
) -> np.ndarray:
    """Return each entity's row, or -1. `rows[i]` describes the entity `entity_indices[i]`.

    An entity may have several rows only if their cells are equal.
    """
    entity_rows = np.full(entity_count, -1)
    entity_rows[entity_indices] = rows
    duplicates = np.flatnonzero(entity_rows[entity_indices] != rows)
    for name, column in zip(table.names, table.columns, strict=True) if len(duplicates) else ():
        first, second = (
            column.values.take(column.codes[indices])
            for indices in (rows[duplicates], entity_rows[entity_indices[duplicates]])
        )
        if name and not first.equals(second):
            row = rows[duplicates][(np.asarray(first) != np.asarray(second)).argmax()]
            raise HGBenchError(
                f"{table.format_location(row)}: this {entity_type} is listed twice, "
                f"with another {name}."
            )
    return entity_rows


def encode_tags(
    job: ImportJob, metadata_key: str, column: Column, rows: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Return the tag codes of `rows`, and the tag names. Empty cells and row -1 are `unknown`."""
    names = job.order_values(
        metadata_key, column.values.take(np.unique(column.codes[rows[rows >= 0]]))
    ).to_pylist()
    codes = np.append(column.find_indices(to_string_array(names)), -1)[rows]
    if (codes < 0).any():
        if "unknown" not in names:
            names.append("unknown")
        codes[codes < 0] = names.index("unknown")
    return codes.astype(np.int32), names


def select_input_columns(
    job: ImportJob, table: Table, rows: np.ndarray, labels: np.ndarray, instance_indices: np.ndarray
) -> Table:
    """Remove columns that are skipped, restate the labels, or are absent in unlabelled instances.

    `rows` and `instance_indices` have an entry for each node, and `labels` for each instance.
    """
    unassigned_columns = table.unassigned_columns
    tag_index = table.roles.get("tag")
    names = list(table.names)
    input_indices = [
        i for i, name in enumerate(names) if name in unassigned_columns or i == tag_index
    ]
    exported_names = [
        name
        for metadata_key in _EXPORTED_COLUMN_KEYS
        for name in job.export_metadata.get(metadata_key, ())
    ]
    exempt_keys = {
        *map(
            normalise_name,
            [*job.keep_column, *exported_names, *(["tag"] if job.export_metadata else [])],
        )
    }
    exempt_keys.update(map(normalise_name, job.skip_column))
    labels = job.mask_unlabelled(labels)
    node_labels = NodeLabels(rows, labels, instance_indices)
    coverage = InputCoverage(labels, instance_indices)
    for index in input_indices:
        column = table.columns[index]
        drop_reason = None
        if normalise_name(names[index]) not in exempt_keys:
            if node_labels.is_restated_by(column):
                drop_reason = "it restates the labels"
            elif coverage.has_both_groups:
                drop_reason = coverage.get_drop_reason(compute_presence_mask(column, rows))
        if job.select_input(names[index], table.file.path, drop_reason):
            table.check_calculated(index)
        else:
            names[index] = ""
    roles = {role: i for role, i in table.roles.items() if role != "tag" or names[i]}
    return replace(table, names=names, roles=roles)


def read_edge_tags(
    job: ImportJob, table: Table, rows: np.ndarray, labels: np.ndarray, instance_indices: np.ndarray
) -> dict[str, Any]:
    """Return the graph fields for the column `tag`, unless the unlabelled instances lack it.

    `rows` and `instance_indices` have an entry for each edge, and `labels` for each instance.
    """
    coverage = InputCoverage(job.mask_unlabelled(labels), instance_indices)
    if coverage.has_both_groups and not job.export_metadata:
        drop_reason = coverage.get_drop_reason(compute_presence_mask(table["tag"], rows))
        name = table.names[table.roles["tag"]]
        if drop_reason and not job.select_input(name, table.file.path, drop_reason):
            return {}
    tags, names = encode_tags(job, "edge_tag_names", table["tag"], rows)
    return {"edge_tags": tags, "edge_tag_names": names}


def select_feature_columns(
    job: ImportJob, source: Path, values: np.ndarray, labels: np.ndarray, sizes: np.ndarray
) -> dict[str, np.ndarray]:
    """Return the graph field for unnamed node features, without those unlabelled instances lack.

    `values` has a row for each node, and `labels` and `sizes` an entry for each instance.
    """
    coverage = InputCoverage(job.mask_unlabelled(labels), np.repeat(np.arange(len(sizes)), sizes))
    is_present = ~np.isnan(values)
    has_gaps = ~is_present.all(axis=0)
    is_used = [
        job.select_input(
            f"feature {index + 1}",
            source,
            coverage.get_drop_reason(is_present[:, index]) if has_gaps[index] else None,
        )
        for index in range(values.shape[1])
    ]
    if not any(is_used):
        return {}
    return {"features": impute_features(values if all(is_used) else values[:, is_used], source)}


def read_node_attributes(job: ImportJob, table: Table, rows: np.ndarray) -> dict[str, Any]:
    """Return the graph fields for the nodes at `rows` of `table`, where -1 is a missing row.

    Numeric columns become features. The column `tag`, or else the only categorical column, gives
    the tags. Other categorical columns become one-hot features.
    """
    numeric_columns, categorical_columns = read_columns(job, table, rows, "feature_columns")
    fields: dict[str, Any] = {}
    tag_column = "tag"
    tags = None
    if "tag" in table:
        tags = encode_tags(job, "node_tag_names", table["tag"], rows)
    elif len(categorical_columns) == 1:
        tag_column, tags = categorical_columns.popitem()
    if tags is not None:
        fields["node_tags"], fields["node_tag_names"] = tags
        job.read_log.append(f"{len(tags[1]):,} different node tags, from the column {tag_column}")
    if numeric_columns or categorical_columns:
        fields["features"], fields["feature_names"] = build_features(
            job, table, "node", numeric_columns, categorical_columns
        )
    return fields


def read_columns(
    job: ImportJob, table: Table, rows: np.ndarray, metadata_key: str
) -> tuple[dict[str, np.ndarray], CategoricalColumns]:
    """Return the numeric and the categorical unassigned columns at `rows`, by lower-case name."""
    columns = {name.lower(): column for name, column in table.unassigned_columns.items()}
    numeric_columns: dict[str, np.ndarray] = {}
    categorical_columns: CategoricalColumns = {}
    path = table.file.path
    if len(rows) * len(columns) > MAX_FEATURE_VALUE_COUNT:
        raise HGBenchError(
            f"{len(rows):,} rows with {len(columns):,} features exceed the limit of "
            f"{MAX_FEATURE_VALUE_COUNT:,} values."
        )
    for name in job.order_values(metadata_key, to_string_array(list(columns))).to_pylist():
        if name not in columns:
            continue
        if (values := _parse_numeric_column(job, columns[name], f"{path}, column {name},")) is None:
            codes, names = encode_tags(job, "", columns[name], rows)
            if len(names) > MAX_CATEGORY_COUNT or len(names) > max(
                _MAX_UNCHECKED_CATEGORY_COUNT, len(table) / 2
            ):
                job.drop_log.append(
                    f"the column {name} of {path}: it has {len(names):,} different texts"
                )
            else:
                categorical_columns[name] = codes, names
                if variants := find_spelling_variants(names):
                    job.read_log.append(
                        f"both {variants[0]!r} and {variants[1]!r} in {name}; kept distinct"
                    )
        elif np.isnan(values).all():
            job.drop_log.append(f"the column {name} of {path}: it is empty")
        else:
            numeric_columns[name] = np.append(values, np.nan)[rows]
    return numeric_columns, categorical_columns


def build_features(
    job: ImportJob,
    table: Table,
    entity_type: str,
    numeric_columns: dict[str, np.ndarray],
    categorical_columns: CategoricalColumns,
) -> tuple[np.ndarray | sparse.csr_array, list[str]]:
    """Stack the numeric and the one-hot columns, as a sparse matrix if the latter are large."""
    names = [
        *numeric_columns,
        *(
            f"{name}={value}"
            for name, (_, values) in categorical_columns.items()
            for value in values
        ),
    ]
    job.read_log.append(
        f"{format_count(len(names), f'{entity_type} feature')}: {', '.join(names[:12])}"
    )
    blocks = [
        make_indicator_matrix(np.arange(len(codes)), codes, (len(codes), len(values)))
        for codes, values in categorical_columns.values()
    ]
    is_sparse = sum(np.prod(block.shape, dtype=float) for block in blocks) > _MAX_DENSE_ONE_HOT_SIZE
    if numeric_columns:
        numbers = impute_features(np.column_stack(list(numeric_columns.values())), table.file.path)
        blocks.insert(0, numbers.astype(np.float32))
    if is_sparse:
        return as_csr(sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")), names
    features = np.hstack(
        [block if isinstance(block, np.ndarray) else block.toarray() for block in blocks]
    )
    features.flags.writeable = False  # so that the graph takes it without a copy
    return features, names


def _parse_numeric_column(job: ImportJob, column: Column, name: str) -> np.ndarray | None:
    """Return the numbers in `column`, or None if it is categorical.

    Dates, and values such as timestamps, are shifted to start at 0, so that float32 preserves their
    differences.
    """
    if (dates := parse_dates(column, name)) is not None:
        job.read_log.append(f"{name} as days since {dates.min():%Y-%m-%d}")
        return ((dates - dates.min()) / pd.Timedelta(days=1)).to_numpy()[column.codes]
    values = column.to_numbers(name)
    if (
        values is None
        or job.export_metadata
        or not len(finite_values := values[np.isfinite(values)])
    ):
        return values
    if 0 < np.ptp(finite_values) < abs(finite_values.min()) * _MIN_RELATIVE_RANGE:
        job.read_log.append(f"{name} minus its minimum of {finite_values.min():.15g}")
        return values - finite_values.min()
    return values
