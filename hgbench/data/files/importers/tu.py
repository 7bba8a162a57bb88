"""`hgbench import tu`: the text format of the TUDataset collection."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.files.importers.attributes import select_feature_columns
from hgbench.data.files.importers.finalisation import finalise_import
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.links import read_links
from hgbench.data.files.importers.output_directory import check_output_directory
from hgbench.data.files.tables.columns import find_indices, sort_unique_naturally, to_string_array
from hgbench.data.files.tables.layout import rank_delimiters

_DELIMITERS = (";", "\t", ",")
"""The format uses commas, but a spreadsheet saves its own delimiter, and pads rows with it."""
_FILE_TYPES = (
    "A",
    "graph_indicator",
    "graph_labels",
    "node_labels",
    "node_attributes",
    "edge_labels",
)


def import_tu(job: ImportJob, path: Path, links: Path | None = None) -> Dataset:
    check_output_directory(job.out)
    job.register_files(links=links)
    arrays = _read_arrays(job, path)
    instance_indices = arrays["graph_indicator"][:, 0] - 1
    pairs = arrays["A"].reshape(-1, 2) - 1
    instance_count = (
        len(arrays["graph_labels"])
        if "graph_labels" in arrays
        else len(np.unique(instance_indices))
    )
    invalid_nodes = np.flatnonzero((instance_indices < 0) | (instance_indices >= instance_count))
    if len(invalid_nodes):
        raise HGBenchError(
            f"{path}: line {invalid_nodes[0] + 1} of the graph indicator names graph "
            f"{instance_indices[invalid_nodes[0]] + 1}, but the graphs are 1 to {instance_count}."
        )
    last_graph_id = instance_indices.max(initial=-1) + 1
    if instance_count > last_graph_id and not job.as_typed:
        raise HGBenchError(
            f"{path} has {instance_count:,} graph labels, but its nodes end at graph "
            f"{last_graph_id:,}. A header would shift every label, so remove it. "
            "If the last graphs are empty, add --as-typed."
        )
    if pairs.min(initial=0) == -1 and _compute_valid_edge_mask(pairs + 1, instance_indices).all():
        job.read_log.append("the edges' nodes as counted from 0")
        pairs = pairs + 1
    for name, rows in (
        ("node_labels", instance_indices),
        ("node_attributes", instance_indices),
        ("edge_labels", pairs),
    ):
        if name in arrays and len(arrays[name]) != len(rows):
            raise HGBenchError(
                f"{path}: {name} has {len(arrays[name]):,} lines, not {len(rows):,}."
            )
    is_valid = _compute_valid_edge_mask(pairs, instance_indices)
    if not (is_valid.all() or job.drop_unknown):
        raise HGBenchError(
            f"{path}: row {is_valid.argmin() + 1} of the edges, "
            f"{(pairs[is_valid.argmin()] + 1).tolist()}, names "
            f"an unknown node or joins two graphs ({(~is_valid).sum():,} such rows). "
            "--drop-unknown leaves them out."
        )
    job.report_dropped(
        np.count_nonzero(~is_valid), "edges that name an unknown node or join two graphs"
    )
    order = np.argsort(instance_indices, kind="stable")
    fields: dict[str, Any] = {}
    for element_type, rows in (("node", order), ("edge", is_valid)):
        if f"{element_type}_labels" in arrays:
            tags = to_string_array(_join_columns(arrays[f"{element_type}_labels"][rows]))
            names = sort_unique_naturally(tags)
            fields |= {
                f"{element_type}_tags": find_indices(tags, names),
                f"{element_type}_tag_names": names.to_pylist(),
            }
    labels = (
        _join_columns(arrays["graph_labels"])
        if "graph_labels" in arrays
        else np.full(instance_count, "", object)
    )
    sizes = np.bincount(instance_indices, minlength=instance_count)
    if "node_attributes" in arrays:
        fields |= select_feature_columns(job, path, arrays["node_attributes"][order], labels, sizes)
    ids = [str(number) for number in range(1, instance_count + 1)]
    edges = np.argsort(order)[pairs[is_valid]]
    graph = HierarchicalGraph.from_edges(
        sizes,
        edges,
        read_links(job, links, to_string_array(ids)),
        ids=ids,
        **fields,
    )
    job.report_merged_pairs(edges, graph.num_edges, "edges")
    job.report_direction(edges, graph.num_edges, "edges")
    return finalise_import(job, graph, labels)


def _compute_valid_edge_mask(pairs: np.ndarray, instance_indices: np.ndarray) -> np.ndarray:
    """Return the mask of `pairs` whose endpoints exist and are in the same instance."""
    is_valid = np.asarray(((pairs >= 0) & (pairs < len(instance_indices))).all(1))
    is_valid[is_valid] = (
        instance_indices[pairs[is_valid, 0]] == instance_indices[pairs[is_valid, 1]]
    )
    return is_valid


def _join_columns(cells: np.ndarray) -> np.ndarray:
    return (
        cells[:, 0] if cells.shape[1] == 1 else np.array([",".join(row) for row in cells], object)
    )


def _read_arrays(job: ImportJob, path: Path) -> dict[str, np.ndarray]:
    arrays = {}
    suffixes = tuple(f"_{file_type}.txt" for file_type in _FILE_TYPES)
    prefixes = set()
    for name, data in job.unread.read_members(path, lambda name: name.name.endswith(suffixes)):
        file_type = next(
            file_type for file_type in _FILE_TYPES if name.stem.endswith(f"_{file_type}")
        )
        prefixes.add(name.stem.removesuffix(file_type).casefold())
        if file_type in arrays or len(prefixes) > 1:
            raise HGBenchError(f"{path} contains several datasets. Pass the directory of one.")
        try:
            arrays[file_type] = _parse_array(file_type, data.decode(job.encoding))
        except (ValueError, LookupError) as error:
            cause = " ".join(str(error).split())
            raise HGBenchError(f"{path}: {name.name} is not in the TU format ({cause}).") from error
        job.read_log.append(f"{name.name}: {len(arrays[file_type]):,} rows")
    for file_type in _FILE_TYPES[:2]:
        if file_type not in arrays:
            raise HGBenchError(
                f"{path} has no file NAME_{file_type}.txt, so it is not a TU dataset."
            )
    return arrays


def _parse_array(file_type: str, text: str) -> np.ndarray:
    """Parse one TU file: strings for labels, floats for attributes, and otherwise integers."""
    delimiter = rank_delimiters([text], _DELIMITERS, is_rectangular=False)[0]
    table = pd.read_csv(
        io.StringIO(text.rstrip(f"{delimiter} \r\n")),
        sep=delimiter,
        header=None,
        dtype=str if "labels" in file_type else float,
        skipinitialspace=True,
        keep_default_na="labels" not in file_type,
        na_values=[""],
    ).dropna(axis=1, how="all")
    if "labels" in file_type:
        if (cell_counts := table.count(axis=1))[cell_counts > 0].nunique() > 1:
            raise ValueError("its rows differ in length")
        return table.fillna("").apply(lambda column: column.str.strip()).to_numpy(copy=True)
    if "attributes" in file_type:
        return table.to_numpy(copy=True)
    table = table.dropna(how="all")
    if table.shape[1] != (2 if file_type == "A" else 1):
        raise ValueError(f"it has {table.shape[1]} columns")
    if not (is_integer := (table.round() == table.clip(-(2**31), 2**31)).all(axis=1)).all():
        raise ValueError(f"row {table.index[~is_integer][0] + 1} lacks an integer")
    return table.to_numpy(np.int64)
