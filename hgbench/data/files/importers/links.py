"""Read `--links`, the table of links between instances."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from hgbench.core.errors import HGBenchError
from hgbench.core.sparse import to_undirected
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.tables.columns import match_regex
from hgbench.data.files.tables.layout import normalise_name
from hgbench.data.files.tables.table import Table

_LINK_TYPE_COLUMNS = (
    "type",
    "edgetype",
    "linktype",
    "kind",
    "relation",
    "tag",
    "direction",
    "directed",
)


def read_links(job: ImportJob, path: Path | None, ids: pa.Array) -> sparse.csr_array:
    if path is None:
        return to_undirected((), len(ids))
    return build_link_matrix(job, read_link_table(job, path, ids), ids)


def read_link_table(job: ImportJob, path: Path, known_ids: pa.Array | None = None) -> Table:
    table = job.read_table("links", path, ("source", "target"), ("weight",), known_ids)
    table.check_not_empty("source", "target")
    if type_columns := [
        name for name in table.unassigned_columns if normalise_name(name) in _LINK_TYPE_COLUMNS
    ]:
        job.drop_log.append(
            f"what the column {type_columns[0]} says: links have no type or direction in hgbench"
        )
    return table


def build_link_matrix(job: ImportJob, table: Table, ids: pa.Array) -> sparse.csr_array:
    endpoints = {role: table[role].find_indices(ids) for role in ("source", "target")}
    is_known = job.filter_known_rows(table, "instance", **endpoints)
    weights = None
    if "weight" in table:
        weights = table["weight"].to_numbers(f"{table.file.path}, column weight,")
        weights = np.full(len(table), np.nan) if weights is None else weights
        if len(invalid_rows := np.flatnonzero(~((weights > 1e-30) & (weights < 1e30)))):
            raise HGBenchError(
                f"{table.format_location(invalid_rows[0])}: "
                "a link's weight must be a positive number."
            )
    pairs = np.column_stack(list(endpoints.values()))[is_known]
    links = to_undirected(pairs, len(ids), None if weights is None else weights[is_known])
    job.report_merged_pairs(pairs, links.nnz // 2, "links")
    if not _is_declared_undirected(table):
        job.report_direction(pairs, links.nnz // 2, "links")
    job.read_log.append(f"{links.nnz // 2:,} links, without direction")
    return links


def _is_declared_undirected(table: Table) -> bool:
    """Return whether a column, such as Gephi's Type, marks every link as undirected."""
    return any(
        normalise_name(name) in _LINK_TYPE_COLUMNS
        and match_regex(column.values, "^undirected$").all()
        for name, column in table.unassigned_columns.items()
    )
