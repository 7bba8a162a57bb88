"""Read `--attributes`, the instance-level features that every importer accepts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.files.importers.attributes import (
    build_features,
    map_entities_to_rows,
    read_columns,
    select_input_columns,
)
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.tables import workbooks
from hgbench.data.files.tables.columns import to_string_array
from hgbench.data.files.tables.table import Table

_ID_ROLES = ("id", "graph", "group")


def read_attribute_table(job: ImportJob, path: Path, known_ids: pa.Array) -> Table:
    """Read the attribute table, without columns that have a role in another table of the file."""
    shared_tables = [
        table for table in job.shared_tables if table.file.path.resolve() == path.resolve()
    ]
    if workbooks.has_sheet(path, "attributes"):
        shared_tables = [table for table in shared_tables if table.file.option == "attributes"]
    id_columns = [(table, role) for table in shared_tables for role in _ID_ROLES if role in table]
    if id_columns and (
        not job.get_column_mapping("attributes") or id_columns[0][0].file.option == "attributes"
    ):
        table, role = id_columns[0]
        table = replace(table, roles={"id": table.roles[role]})
        job.unread.add_table(table, uses_others=True)
    else:
        table = job.read_table("attributes", path, ("id",), known_ids=known_ids, uses_others=True)
    table.check_not_empty("id")
    assigned_names = {other.names[i] for other in shared_tables for i in other.roles.values()}
    names = [
        name if name not in assigned_names or i == table.roles["id"] else ""
        for i, name in enumerate(table.names)
    ]
    return replace(table, names=names)


def add_instance_features(
    job: ImportJob, graph: HierarchicalGraph, labels: np.ndarray
) -> HierarchicalGraph:
    if job.attributes is None:
        return graph
    ids = to_string_array(graph.ids)
    table = read_attribute_table(job, job.attributes, ids)
    instance_indices = table["id"].find_indices(ids)
    known_rows = np.flatnonzero(job.filter_known_rows(table, "instance", id=instance_indices))
    if not len(known_rows):
        raise HGBenchError(f"{job.attributes} names none of the instances.")
    rows = map_entities_to_rows(
        table, known_rows, instance_indices[known_rows], len(graph), "instance"
    )
    if missing_count := np.count_nonzero(rows < 0):
        job.read_log.append(f"{missing_count:,} instances without a row in {job.attributes}")
    table = select_input_columns(job, table, rows, labels, np.arange(len(graph)))
    numeric_columns, categorical_columns = read_columns(job, table, rows, "attribute_columns")
    if not (numeric_columns or categorical_columns):
        job.read_log.append(
            f"no instance features, since {job.attributes} has no column left for them"
        )
        return graph
    features, names = build_features(job, table, "instance", numeric_columns, categorical_columns)
    if names == job.export_metadata.get("attribute_columns"):
        names = job.export_metadata["instance_feature_names"]
    return replace(graph, instance_features=features, instance_feature_names=tuple(names))
