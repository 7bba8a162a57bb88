"""Conversion to and from PyTorch Geometric."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from hgbench.core.convert.instances import (
    check_item_types,
    check_no_signed_labels,
    collect_attribute_values,
    concatenate_edges,
    warn_ignored_attributes,
)
from hgbench.core.errors import HGBenchError
from hgbench.core.graph_arrays import GraphArrays
from hgbench.core.sparse import compute_offsets, concatenate_ranges, get_row_indices

if TYPE_CHECKING:
    from torch import Tensor
    from torch_geometric.data import Batch, Data

_MAX_DENSE_VALUES = 2**26
_ATTRIBUTES = ("edge_index", "x", "y", "node_tag", "edge_tag", "instance_features")


class InputFeatures(NamedTuple):
    """The values of `x` and `instance_features` for all instances of a graph."""

    nodes: np.ndarray | sparse.csr_array
    instances: np.ndarray


def to_data(graph: GraphArrays, inputs: InputFeatures, index: int) -> Data:
    from torch_geometric.data import Data

    start, stop = graph.offsets[index : index + 2]
    indptr = graph.adjacency.indptr[start : stop + 1]
    entries = slice(indptr[0], indptr[-1])
    targets = graph.adjacency.indices[entries] - start
    nodes = slice(start, stop)
    return Data(**_build_tensors(graph, inputs, [index], nodes, entries, np.diff(indptr), targets))


def to_batch(graph: GraphArrays, inputs: InputFeatures, indices: np.ndarray) -> Batch:
    """Collate the instances `indices` like `Batch.from_data_list`, but vectorised."""
    import torch
    from torch_geometric.data import Batch, Data

    indptr = graph.adjacency.indptr
    starts = graph.offsets[indices]
    stops = graph.offsets[indices + 1]
    sizes = stops - starts
    entry_counts = indptr[stops] - indptr[starts]
    offsets = compute_offsets(sizes)
    if len(indices) and (np.diff(indices) == 1).all():
        nodes: Any = slice(starts[0], stops[-1])
        entries: Any = slice(indptr[starts[0]], indptr[stops[-1]])
        targets = graph.adjacency.indices[entries] - starts[0]
    else:
        nodes = concatenate_ranges(starts, sizes)
        entries = concatenate_ranges(indptr[starts], entry_counts)
        targets = graph.adjacency.indices[entries] + np.repeat(offsets[:-1] - starts, entry_counts)
    degrees = indptr[1:][nodes] - indptr[:-1][nodes]
    tensors = _build_tensors(graph, inputs, indices, nodes, entries, degrees, targets)
    node_pointers = torch.from_numpy(offsets)
    instance_index = np.repeat(np.arange(len(indices)), sizes)
    batch = Batch(
        _base_cls=Data, batch=torch.from_numpy(instance_index), ptr=node_pointers, **tensors
    )
    # PyG needs these attributes to split a batch, and has no public API for setting them.
    edge_pointers = torch.from_numpy(compute_offsets(entry_counts))
    slices = dict.fromkeys(("edge_index", "edge_tag"), edge_pointers)
    slices["y"] = slices["instance_features"] = torch.arange(len(indices) + 1)
    batch._num_graphs = len(indices)
    batch._slice_dict = {key: slices.get(key, node_pointers) for key in tensors}
    batch._inc_dict = dict.fromkeys(tensors, torch.zeros(len(indices), dtype=torch.long))
    batch._inc_dict["edge_index"] = node_pointers[:-1]
    return batch


def to_link_index(graph: GraphArrays) -> Tensor:
    import torch

    return torch.from_numpy(
        np.stack([get_row_indices(graph.links), graph.links.indices], dtype=np.int64)
    )


def _build_tensors(
    graph: GraphArrays,
    inputs: InputFeatures,
    indices: Any,
    nodes: slice | np.ndarray,
    entries: slice | np.ndarray,
    degrees: np.ndarray,
    targets: np.ndarray,
) -> dict[str, Tensor]:
    """Build the PyG attributes. `targets` are the columns of `entries`, relative to `nodes`."""
    import torch

    sources = np.repeat(np.arange(len(degrees), dtype=np.int32), degrees)
    tensors = {
        "x": _to_feature_tensor(inputs.nodes[nodes]),
        "edge_index": torch.from_numpy(np.stack([sources, targets], dtype=np.int64)),
        "y": torch.tensor(graph.y[indices]),
    }
    if graph.node_tags is not None:
        tensors["node_tag"] = torch.tensor(graph.node_tags[nodes], dtype=torch.long)
    if graph.edge_tags is not None:
        tensors["edge_tag"] = torch.tensor(graph.edge_tags[entries], dtype=torch.long)
    if graph.instance_features is not None:
        tensors["instance_features"] = torch.tensor(inputs.instances[indices])
    return tensors


def _to_feature_tensor(x: np.ndarray | sparse.csr_array) -> Tensor:
    import torch

    if isinstance(x, np.ndarray):
        return torch.from_numpy(x if x.flags.owndata else x.copy())
    if x.shape[0] * x.shape[1] <= _MAX_DENSE_VALUES:
        return torch.from_numpy(x.toarray())
    coordinates = torch.tensor(np.stack([get_row_indices(x), x.indices]), dtype=torch.long)
    values = torch.tensor(x.data)
    return torch.sparse_coo_tensor(coordinates, values, x.shape, check_invariants=False).coalesce()


def read_instances(instances: Sequence[Data] | Batch, link_index: Tensor | None) -> dict[str, Any]:
    """Convert PyG instances to the arguments of `HierarchicalGraph.from_edges`.

    PyG's collation is not used, because it drops attributes that the first instance lacks.
    """
    from torch_geometric.data import Batch, Data

    is_batch = isinstance(instances, Batch)
    items: list[Any] = [instances] if is_batch else check_item_types(Data, instances, "instances")
    attribute_names = {name for item in items for name in item.keys()}  # noqa: SIM118
    attribute_names -= {"batch", "ptr", "num_nodes"}
    adjacency_names = attribute_names & {"adj", "adj_t"}
    if adjacency_names and "edge_index" not in attribute_names:
        raise HGBenchError(
            f"The instances store their edges in {min(adjacency_names)}, but only edge_index is "
            "read. Convert them before ToSparseTensor or ToDense."
        )
    if not is_batch and any(isinstance(item, Batch) for item in items):
        raise HGBenchError(
            "instances contains a Batch. Pass one Batch, or a list of single instances."
        )
    warn_ignored_attributes("instance", attribute_names, _ATTRIBUTES)
    node_counts = np.array([item.num_nodes or 0 for item in items], np.int64)
    sizes = np.diff(_to_array(items[0].ptr)) if is_batch else node_counts
    edge_lists = [
        np.zeros((0, 2), np.int64) if item.edge_index is None else _to_array(item.edge_index).T
        for item in items
    ]
    labels = [np.ravel(_to_array(-1 if item.y is None else item.y)) for item in items]
    if is_batch and items[0].y is None:
        labels = [np.full(len(sizes), -1)]
    if any(len(y) != (len(sizes) if is_batch else 1) for y in labels):
        raise HGBenchError("Each instance needs one class index as its y; -1 is unknown.")
    provided_labels = [
        y.tolist() for y, item in zip(labels, items, strict=True) if item.y is not None
    ]
    check_no_signed_labels(chain.from_iterable(provided_labels), "Number the classes from 0.")
    links = _to_array(() if link_index is None else link_index)
    if not sparse.issparse(links) and links.size and links.shape[:-1] != (2,):
        raise HGBenchError(f"link_index must have the shape [2, links], not {links.shape}.")
    return {
        "sizes": sizes,
        "edges": concatenate_edges(edge_lists, node_counts),
        "links": links.T,
        "y": np.concatenate(labels) if items else None,
        "features": _stack_attribute(items, "x", node_counts),
        "node_tags": _stack_attribute(items, "node_tag", node_counts),
        "edge_tags": _stack_attribute(items, "edge_tag", map(len, edge_lists)),
        "instance_features": _stack_attribute(items, "instance_features", map(len, labels)),
    }


def _to_array(values: Any) -> Any:
    """Convert a dense tensor to a NumPy array, and a sparse tensor to a SciPy array."""
    import torch

    if not isinstance(values, torch.Tensor):
        return np.asarray(values)
    values = values.detach().cpu()
    if values.layout == torch.strided:
        return values.numpy()
    entries = values.to_sparse_coo().coalesce()
    return sparse.coo_array((entries.values().numpy(), entries.indices().numpy()), entries.shape)


def _stack_attribute(items: Sequence[Data], name: str, row_counts: Iterable[int]) -> Any:
    """Stack the attribute `name` of all `items`. Items with a row count of 0 may lack it."""
    non_empty = [
        (item, row_count) for item, row_count in zip(items, row_counts, strict=True) if row_count
    ]
    values = collect_attribute_values(
        [getattr(item, name, None) for item, _ in non_empty], name, "instances"
    )
    if not values:
        return None
    arrays = [_to_array(value) for value in values]
    for array, (_, row_count) in zip(arrays, non_empty, strict=True):
        if array.shape != (expected_shape := (int(row_count), *arrays[0].shape[1:])):
            raise HGBenchError(
                f"An instance's {name} has the shape {array.shape}, not {expected_shape}."
            )
    return sparse.vstack(arrays) if any(map(sparse.issparse, arrays)) else np.concatenate(arrays)
