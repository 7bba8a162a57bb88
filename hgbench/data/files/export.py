"""Export a dataset as tables from which `hgbench import tables` rebuilds it exactly."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv, parquet

from hgbench.core.dataset import Dataset, Split
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import get_row_indices, get_upper_pairs
from hgbench.core.strings import Strings
from hgbench.data.files.tables.columns import to_string_array
from hgbench.data.files.tables.layout import COLUMN_ALIASES, normalise_name
from hgbench.data.files.tables.writing import (
    ESCAPED_FORMULA,
    ESCAPED_INNER_FORMULA,
    FORMULA,
    INNER_FORMULA,
    SIGNED_NUMBER,
    escape_formulas,
)
from hgbench.system.files import create_workspace, remove_abandoned_workspaces
from hgbench.system.outputs import write_output

METADATA_FILENAME = "hgbench-export.json"
_RESERVED_COLUMN_NAMES = {*COLUMN_ALIASES["id"], *COLUMN_ALIASES["node"], "tag", "member", "text"}
"""Column names to which the node and attribute readers assign a role other than feature."""


def check_export_options(output_directory: Path, format: str) -> None:
    """Raise unless `format` is supported and `output_directory` is new or empty."""
    if format not in ("csv", "parquet"):
        raise make_unknown_name_error("format", str(format), ("csv", "parquet"))
    remove_abandoned_workspaces(output_directory)
    if output_directory.exists() and (
        not output_directory.is_dir() or any(output_directory.iterdir())
    ):
        raise HGBenchError(f"{output_directory} is not an empty directory. Choose another --out.")


def export_dataset(dataset: Dataset, output_directory: Path, format: str = "csv") -> list[Path]:
    """Write the tables to `output_directory`, which must be new or empty. Return their paths."""
    check_export_options(output_directory, format)
    graph = dataset.graph
    tables = _build_tables(dataset, format)
    metadata = {
        "metric": dataset.metric,
        "seeds": dataset.seeds,
        "ids": graph.ids.tolist(),
        **{
            name: getattr(graph, name)
            for name in (
                "class_names",
                "node_tag_names",
                "edge_tag_names",
                "feature_names",
                "instance_feature_names",
            )
        },
        "feature_columns": [name.lower() for name in _get_feature_columns(graph)],
        "attribute_columns": [name.lower() for name in _get_attribute_columns(graph)],
        "feature_width": 0 if graph.features is None else int(graph.features.shape[1]),
        "sparse_features": f"features.{format}" if "features" in tables else None,
        "node_columns": [
            name for name in ("member", "text") if name in tables["nodes"].column_names
        ],
        "label_columns": [] if graph.texts is None else ["text"],
    }
    write_table = csv.write_csv if format == "csv" else parquet.write_table
    with create_workspace(output_directory / METADATA_FILENAME) as staging_directory:
        for name, table in tables.items():
            write_table(table, staging_directory / f"{name}.{format}")
        (staging_directory / METADATA_FILENAME).write_text(json.dumps(metadata), encoding="utf-8")
        for path in list(staging_directory.iterdir()):
            with write_output(output_directory / path.name, replaceable=False) as temporary_path:
                path.replace(temporary_path)
    return [output_directory / f"{name}.{format}" for name in tables]


def _build_tables(dataset: Dataset, format: str) -> dict[str, pa.Table]:
    graph = dataset.graph
    instance_indices = graph.instance_of_node

    def escape(values: Any) -> pa.Array:
        """Escape formulas in CSV, and in both formats the apostrophes that the reader removes."""
        array = values.arrow if isinstance(values, Strings) else to_string_array(values)
        if format == "csv":
            array = pc.replace_substring_regex(array, INNER_FORMULA, r"\1'\2")
        else:
            array = pc.replace_substring_regex(array, ESCAPED_INNER_FORMULA, r"\1''\2")
        needs_escape = pc.match_substring_regex(
            array, FORMULA if format == "csv" else ESCAPED_FORMULA
        )
        needs_escape = pc.and_not(needs_escape, pc.match_substring_regex(array, SIGNED_NUMBER))
        return pc.if_else(
            needs_escape, pc.replace_substring_regex(array, "^", "'", max_replacements=1), array
        )

    def escape_free_text(values: Strings) -> pa.Array:
        """Also enclose a text in guillemets if the reader would trim its outer whitespace."""
        return escape(
            [
                f"\u00ab{text}\u00bb" if text != text.strip() or text.startswith("\u00ab") else text
                for text in values
            ]
        )

    ids = escape(graph.ids)
    local_indices = np.arange(graph.num_nodes) - graph.offsets[instance_indices]
    node_ids = pa.array(local_indices) if graph.node_ids is None else escape(graph.node_ids)
    edges, upper_edges = get_upper_pairs(graph.adjacency)
    links, upper_links = get_upper_pairs(graph.links)
    columns: dict[str, dict[str, Any]] = {
        "edges": {
            "graph": ids.take(instance_indices[edges[:, 0]]),
            "source": node_ids.take(edges[:, 0]),
            "target": node_ids.take(edges[:, 1]),
        },
        "nodes": {"graph": ids.take(instance_indices), "node": node_ids},
        "links": {"source": ids.take(links[:, 0]), "target": ids.take(links[:, 1])},
        "labels": {"graph": ids, "label": escape(["", *graph.class_names]).take(graph.y + 1)},
    }
    if graph.edge_tags is not None:
        columns["edges"]["tag"] = escape(graph.edge_tag_names).take(graph.edge_tags[upper_edges])
    if (graph.links.data != 1).any():
        columns["links"]["weight"] = graph.links.data[upper_links]
    if graph.texts is not None:
        columns["labels"]["text"] = escape_free_text(graph.texts)
    if graph.node_tags is not None:
        columns["nodes"]["tag"] = escape(graph.node_tag_names).take(graph.node_tags)
    if graph.members is not None:
        columns["nodes"]["member"] = graph.members
    if graph.node_texts is not None:
        columns["nodes"]["text"] = escape_free_text(graph.node_texts)
    if isinstance(graph.features, np.ndarray):
        columns["nodes"] |= dict(zip(_get_feature_columns(graph), graph.features.T, strict=True))
    elif graph.features is not None:
        indices = get_row_indices(graph.features)
        columns["features"] = {
            "graph": ids.take(instance_indices[indices]),
            "node": node_ids.take(indices),
        }
        columns["features"] |= {
            "feature": graph.features.indices,
            "value": np.ascontiguousarray(graph.features.data),
        }
    if (values := graph.instance_features) is not None:
        dense = values if isinstance(values, np.ndarray) else values.toarray()
        columns["attributes"] = {"graph": ids}
        columns["attributes"] |= dict(zip(_get_attribute_columns(graph), dense.T, strict=True))
    tables = {name: pa.table(table) for name, table in columns.items()}
    empty_instances = pa.table({"graph": ids.filter(graph.sizes == 0)})
    tables["nodes"] = pa.concat_tables(
        [tables["nodes"], empty_instances], promote_options="default"
    )
    split_tables = [
        pa.table(
            {
                "graph": ids.take(indices),
                "split": [split_index] * len(indices),
                "part": [part] * len(indices),
                "position": np.arange(len(indices)),
            }
        )
        for split_index, split in enumerate(dataset.splits)
        for part, indices in zip(Split._fields, split, strict=True)
    ]
    return tables | ({"splits": pa.concat_tables(split_tables)} if split_tables else {})


def _get_feature_columns(graph: HierarchicalGraph) -> list[str]:
    if not isinstance(graph.features, np.ndarray):
        return []
    return _choose_column_names(graph.feature_names, graph.features.shape[1])


def _get_attribute_columns(graph: HierarchicalGraph) -> list[str]:
    if graph.instance_features is None:
        return []
    return _choose_column_names(graph.instance_feature_names, graph.instance_features.shape[1])


def _choose_column_names(names: tuple[str, ...], feature_count: int) -> list[str]:
    """Return `names`, or x0, x1, ... if the reader would alter or confuse any of them."""
    keys = [normalise_name(name) for name in names]
    are_distinct = (
        len({*keys, *_RESERVED_COLUMN_NAMES, ""}) == len(keys) + len(_RESERVED_COLUMN_NAMES) + 1
    )
    if keys and are_distinct and all(name == escape_formulas(name).strip() for name in names):
        return list(names)
    return [f"x{column}" for column in range(feature_count)]
