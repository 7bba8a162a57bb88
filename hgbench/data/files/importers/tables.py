"""`hgbench import tables`: edge lists, with optional nodes, links and labels."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from scipy import sparse

from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import as_csr
from hgbench.core.strings import Strings
from hgbench.data.files.export import METADATA_FILENAME
from hgbench.data.files.importers.attributes import (
    map_entities_to_rows,
    read_edge_tags,
    read_node_attributes,
    select_input_columns,
)
from hgbench.data.files.importers.finalisation import finalise_import
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.links import read_links
from hgbench.data.files.importers.output_directory import check_output_directory
from hgbench.data.files.tables.columns import Column, find_indices, sort_unique_naturally
from hgbench.data.files.tables.table import Table


class NodeIndex:
    """The distinct (graph, node) pairs, ordered by instance and then by name."""

    def __init__(self, ids: pa.Array, table: Table, roles: tuple[str, ...]) -> None:
        self.ids = ids
        self.names = sort_unique_naturally(*(table[role].values for role in roles))
        encoded_keys = pc.dictionary_encode(
            np.concatenate([self._compute_keys(table, role) for role in roles])
        )
        unique_keys = encoded_keys.dictionary.to_numpy()
        self.keys = np.sort(unique_keys[unique_keys >= 0])
        node_index_by_code = find_indices(encoded_keys.dictionary, pa.array(self.keys))
        node_indices = node_index_by_code[encoded_keys.indices.to_numpy()]
        self._table = table
        self._indices_by_role = dict(zip(roles, np.split(node_indices, len(roles)), strict=True))

    def find_nodes(self, table: Table, role: str) -> np.ndarray:
        """Return the index of the node in the column `role` of each row, or -1."""
        if table is self._table:
            return self._indices_by_role[role]
        return find_indices(pa.array(self._compute_keys(table, role)), pa.array(self.keys))

    def _compute_keys(self, table: Table, role: str) -> np.ndarray:
        """Pack each row's instance index and name index into 64 bits, negative if either is -1."""
        instance_indices = table["graph"].find_indices(self.ids).astype(np.int64)
        return instance_indices << 32 | table[role].find_indices(self.names)


def import_tables(
    job: ImportJob,
    edges: Path,
    links: Path | None = None,
    labels: Path | None = None,
    nodes: Path | None = None,
) -> Dataset:
    check_output_directory(job.out)
    job.register_files(edges=edges, links=links, labels=labels, nodes=nodes)
    if edges not in job.frames:
        job.export_metadata = _read_export_metadata(job, edges.with_name(METADATA_FILENAME))
    edge_table = job.read_table("edges", edges, ("graph", "source", "target"), ("tag",))
    edge_table.check_not_empty("graph", "source", "target")
    fields: dict[str, Any] = {}
    if nodes is None:
        node_index = NodeIndex(
            job.order_values("ids", edge_table["graph"].values), edge_table, ("source", "target")
        )
    else:
        optional_roles = ("tag", *job.export_metadata.get("node_columns", ()))
        node_table = job.read_table(
            "nodes", nodes, ("graph", "node"), optional_roles, uses_others=True
        )
        node_table.check_not_empty("graph")
        node_index = NodeIndex(
            job.order_values("ids", node_table["graph"].values), node_table, ("node",)
        )
        node_rows = _map_nodes_to_rows(job, node_table, node_index)
    is_known = job.filter_known_rows(
        edge_table, "graph", graph=edge_table["graph"].find_indices(node_index.ids)
    )
    endpoints = {role: node_index.find_nodes(edge_table, role) for role in ("source", "target")}
    if not is_known.all():
        endpoints = {role: np.where(is_known, indices, 0) for role, indices in endpoints.items()}
    is_known &= job.filter_known_rows(edge_table, "node", **endpoints)
    pairs = np.column_stack([indices[is_known] for indices in endpoints.values()])
    instance_labels = np.full(len(node_index.ids), "", dtype=object)
    if labels is not None:
        label_table = job.read_table(
            "labels",
            labels,
            ("graph", "label"),
            job.export_metadata.get("label_columns", ()),
            node_index.ids,
        )
        instance_labels = job.get_instance_values(label_table, "graph", "label", node_index.ids)
        if "text" in label_table:
            fields["texts"] = [
                _strip_guillemets(text)
                for text in job.get_instance_values(label_table, "graph", "text", node_index.ids)
            ]
    if "tag" in edge_table:
        instance_indices = node_index.keys[pairs[:, 0]] >> 32
        fields |= read_edge_tags(
            job, edge_table, np.flatnonzero(is_known), instance_labels, instance_indices
        )
    if nodes is not None:
        export_directory = (edges if nodes in job.frames else nodes).parent
        fields |= _read_node_fields(
            job, node_table, node_index, node_rows, instance_labels, export_directory
        )
    graph = HierarchicalGraph.from_edges(
        np.bincount(node_index.keys >> 32, minlength=len(node_index.ids)),
        pairs,
        read_links(job, links, node_index.ids),
        ids=node_index.ids.to_pylist(),
        node_ids=Strings(node_index.names.take(node_index.keys & 0xFFFFFFFF)),
        **fields,
    )
    job.report_merged_pairs(pairs, graph.num_edges, "edges")
    job.report_direction(pairs, graph.num_edges, "edges")
    return finalise_import(job, graph, instance_labels)


def _map_nodes_to_rows(job: ImportJob, table: Table, node_index: NodeIndex) -> np.ndarray:
    """Return each node's row. A row with an empty node cell only declares its instance."""
    node_indices = node_index.find_nodes(table, "node")
    node_rows = np.flatnonzero(node_indices >= 0)
    nodeless_rows = np.flatnonzero(node_indices < 0)
    tag_columns = [table["tag"]] if "tag" in table else []
    for column in [*table.unassigned_columns.values(), *tag_columns] if len(nodeless_rows) else ():
        if len(rows := nodeless_rows[~Column(column.cells.take(nodeless_rows)).empty_mask]):
            raise HGBenchError(
                f"{table.format_location(rows[0])}: the node is empty, but other cells are not."
            )
    rows = map_entities_to_rows(
        table, node_rows, node_indices[node_rows], len(node_index.keys), "node"
    )
    job.report_dropped(len(node_rows) - len(rows), f"repeated rows of {table.file.path}")
    return rows


def _read_node_fields(
    job: ImportJob,
    table: Table,
    node_index: NodeIndex,
    rows: np.ndarray,
    labels: np.ndarray,
    export_directory: Path,
) -> dict[str, Any]:
    fields = read_node_attributes(
        job, select_input_columns(job, table, rows, labels, node_index.keys >> 32), rows
    )
    if "member" in table:
        fields["members"] = table["member"].to_strings().take(rows).cast(pa.int32()).to_numpy()
    if "text" in table:
        fields["node_texts"] = [
            _strip_guillemets(text) for text in table["text"].to_strings().take(rows).to_pylist()
        ]
    if sparse_file := job.export_metadata.get("sparse_features"):
        if "features" in fields:
            raise HGBenchError(
                f"{table.file.path} has feature columns, but this export keeps its features in "
                f"{sparse_file}. Add them there, or "
                f"delete {METADATA_FILENAME} to use the columns alone."
            )
        fields["features"] = _read_sparse_features(job, export_directory / sparse_file, node_index)
    if (
        fields.get("feature_names", []) == job.export_metadata.get("feature_columns")
        and "features" in fields
    ):
        fields["feature_names"] = job.export_metadata["feature_names"]
    return fields


def _read_sparse_features(job: ImportJob, path: Path, node_index: NodeIndex) -> sparse.csr_array:
    table = job.read_table("features", path, ("graph", "node", "feature", "value"))
    node_indices = node_index.find_nodes(table, "node")
    is_known = job.filter_known_rows(table, "node", node=node_indices)
    columns, values = (
        table[role].to_strings().cast(pa.float64()).to_numpy()[is_known]
        for role in ("feature", "value")
    )
    shape = len(node_index.keys), job.export_metadata["feature_width"]
    return as_csr(
        sparse.csr_array((values, (node_indices[is_known], columns.astype(int))), shape=shape)
    )


def _strip_guillemets(text: str) -> str:
    """Remove the guillemets with which an export preserves a text's outer whitespace."""
    return text[1:-1] if text.startswith("\u00ab") and text.endswith("\u00bb") else text


def _read_export_metadata(job: ImportJob, path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    job.read_log.append(
        f"{path}: the exported order of instances, classes and tags, and the metric"
    )
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise HGBenchError(f"{path} is corrupt. Export again, or delete it.") from error
