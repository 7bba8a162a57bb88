"""Batches of instances, sliced from the graph's arrays without a Python loop over instances."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hgbench.core.errors import HGBenchError
from hgbench.core.features import compute_instance_inputs, compute_node_inputs
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import compute_offsets
from hgbench.core.task import Task
from hgbench.nn import backend
from hgbench.nn.kernels.segments import gather_blocks
from hgbench.nn.segments import Segments
from hgbench.nn.sparse import SparseMatrix
from hgbench.ops.jit import as_readonly, as_unsigned
from hgbench.ops.products import compute_gcn_weights

_NODES_PER_BLOCK = 16_000
_NODES_PER_GPU_BLOCK = 1_000_000
_MAX_CACHED_BYTES = 2**28


def compute_smoothed_inputs(graph: HierarchicalGraph) -> np.ndarray:
    """Compute ÂX. A GCN's first propagation has no parameters, so it is run once per dataset."""
    return _smooth_inplace(graph, compute_node_inputs(graph))


def _smooth_inplace(graph: HierarchicalGraph, inputs: np.ndarray) -> np.ndarray:
    for indices in _split_into_blocks(graph, np.arange(len(graph)), _NODES_PER_BLOCK):
        node_slice = slice(graph.offsets[indices[0]], graph.offsets[indices[-1] + 1])
        adjacency = _build_adjacency(graph, indices, gcn=True)
        inputs[node_slice] = (adjacency @ torch.from_numpy(inputs[node_slice])).numpy()
    return inputs


@dataclass(eq=False)
class InstanceBatch:
    """A batch of instances in the format of the compiled kernels.

    Args:
        x: The node inputs: ÂX for a GCN, otherwise X.
        adjacency: Â for a GCN, otherwise A + I. `adjacency @ x` propagates along the edges.
        segments: The partition of the nodes into instances, with `sum`, `mean` and `max` pooling.

    Example:
        >>> from hgbench.nn.batches import InstanceBatchLoader
        >>> data = hgbench.load("synthetic")
        >>> loader = InstanceBatchLoader(hgbench.Task.of(data.graph, data.splits[0]), gcn=False)
        >>> batch = loader.load_batch(np.arange(3))
        >>> len(batch.segments.mean(batch.adjacency @ batch.x))
        3
    """

    x: Tensor
    adjacency: SparseMatrix
    segments: Segments


class BatchLoader(ABC):
    """Loads a task's instances in batches. A subclass defines only the format of a batch.

    Args:
        task: The task whose graph is loaded.
        feature_count: The number of columns of `x`, without the extra inputs.
        extra_inputs: [nodes, columns], prepended to the columns of `x`.

    Example:
        >>> from hgbench.nn.batches import create_batch_loader
        >>> data = hgbench.load("synthetic")
        >>> loader = create_batch_loader(hgbench.Task.of(data.graph, data.splits[0]), "pyg")
        >>> [batch.num_graphs for batch in loader.load_blocks(np.arange(3))]
        [3]
    """

    def __init__(self, task: Task, feature_count: int, extra_inputs: np.ndarray | None) -> None:
        self.graph = task.graph
        self.device = task.device
        self.feature_count = feature_count
        """The number of columns of a batch's `x`, including the extra inputs."""
        self._extra_inputs = None
        if extra_inputs is not None:
            self._extra_inputs = _validate_extra_inputs(extra_inputs, task.graph.num_nodes)
            self.feature_count += self._extra_inputs.shape[1]

    def load_batch(self, indices: np.ndarray) -> Any:
        """Load the instances `indices` as one batch."""
        batch = self._collate_instances(indices)
        if self._extra_inputs is not None:
            extra_inputs = self._extra_inputs[self.graph.nodes_of(indices)]
            batch.x = torch.cat([backend.to_tensor(extra_inputs, self.device), batch.x], dim=1)
        return batch

    def split_indices(self, indices: np.ndarray) -> list[np.ndarray]:
        """Split `indices`, in order, into blocks whose activations fit in the CPU cache."""
        nodes_per_block = _NODES_PER_BLOCK if self.device == "cpu" else _NODES_PER_GPU_BLOCK
        return _split_into_blocks(self.graph, indices, nodes_per_block)

    def load_blocks(self, indices: np.ndarray) -> Iterable[Any]:
        """Return one batch per block of `split_indices`. The result can be iterated repeatedly."""
        return _LazyBlocks(self, self.split_indices(indices))

    def load_training_blocks(self, indices: np.ndarray) -> Iterable[Any]:
        """Return a single batch, because an encoder may use batch normalisation."""
        return [self.load_batch(indices)]

    @abstractmethod
    def _collate_instances(self, indices: np.ndarray) -> Any:
        """Build the batch of the instances `indices` on the device, without the extra inputs."""


class PygBatchLoader(BatchLoader):
    """Loads a task's instances as PyG `Batch` objects on `task.device`.

    Args:
        task: The task whose graph is loaded.
        extra_inputs: [nodes, columns], prepended to the columns of `x`.

    Example:
        >>> from hgbench.nn.batches import PygBatchLoader
        >>> data = hgbench.load("synthetic")
        >>> loader = PygBatchLoader(hgbench.Task.of(data.graph, data.splits[0]))
        >>> loader.load_batch(np.arange(3)).num_graphs
        3
    """

    def __init__(self, task: Task, extra_inputs: np.ndarray | None = None) -> None:
        super().__init__(task, task.graph.num_features, extra_inputs)

    def _collate_instances(self, indices: np.ndarray) -> Any:
        return self.graph.pyg_batch(indices).to(self.device)


class InstanceBatchLoader(BatchLoader):
    """Loads a task's instances as `InstanceBatch` objects on `task.device`.

    Args:
        task: The task whose graph is loaded.
        gcn: If true, batches hold ÂX and Â; otherwise X and A + I.
        extra_inputs: [nodes, columns], prepended to the columns of X.

    Example:
        >>> from hgbench.nn.batches import InstanceBatchLoader
        >>> data = hgbench.load("synthetic")
        >>> loader = InstanceBatchLoader(hgbench.Task.of(data.graph, data.splits[0]), gcn=True)
        >>> hgbench.nn.SealEncoder(loader.feature_count)(loader.load_batch(np.arange(3))).shape
        torch.Size([3, 16])
    """

    def __init__(self, task: Task, gcn: bool, extra_inputs: np.ndarray | None = None) -> None:
        self.inputs = task.cached(compute_smoothed_inputs if gcn else compute_node_inputs)
        super().__init__(task, self.inputs.shape[1], extra_inputs)
        if gcn and self._extra_inputs is not None:
            self._extra_inputs = _smooth_inplace(task.graph, self._extra_inputs.copy())
        self._gcn = gcn
        self._node_counts = task.graph.sizes
        self._entry_counts = task.graph.degree_sums

    def _collate_instances(self, indices: np.ndarray) -> InstanceBatch:
        offsets = self.graph.offsets
        if len(indices) and (np.diff(indices) == 1).all():
            x = self.inputs[offsets[indices[0]] : offsets[indices[-1] + 1]]
        else:
            x = self.inputs.take(self.graph.nodes_of(indices), axis=0)
        adjacency = _build_adjacency(self.graph, indices, self._gcn)
        segments = Segments(self._node_counts[indices], self.device)
        return InstanceBatch(backend.to_shared_tensor(x, self.device), adjacency, segments)

    def load_blocks(self, indices: np.ndarray) -> Iterable[InstanceBatch]:
        """Return one batch per block: cached if they are small, else rebuilt on each iteration."""
        adjacency_bytes = 8 * int(self._entry_counts[indices].sum())
        input_bytes = 4 * self.feature_count * int(self._node_counts[indices].sum())
        blocks = super().load_blocks(indices)
        return list(blocks) if adjacency_bytes + input_bytes <= _MAX_CACHED_BYTES else blocks

    def load_training_blocks(self, indices: np.ndarray) -> Iterable[InstanceBatch]:
        """Return the same batches as `load_blocks`."""
        return self.load_blocks(indices)


def create_batch_loader(
    task: Task, batch_format: str, extra_inputs: np.ndarray | None = None
) -> BatchLoader:
    """Create the loader of a batch format.

    Args:
        task: The task whose graph is loaded.
        batch_format: `"pyg"` for a PyG `Batch`, `"sparse"` for an `InstanceBatch` of X and A + I,
            or `"gcn"` for one of ÂX and Â.
        extra_inputs: [nodes, columns], prepended to the columns of X.

    Example:
        >>> from hgbench.nn.batches import create_batch_loader
        >>> data = hgbench.load("synthetic")
        >>> task = hgbench.Task.of(data.graph, data.splits[0])
        >>> loader = create_batch_loader(task, "sparse", np.ones((data.graph.num_nodes, 2)))
        >>> loader.feature_count - data.graph.num_features
        2
    """
    if batch_format == "pyg":
        return PygBatchLoader(task, extra_inputs)
    if batch_format in ("sparse", "gcn"):
        return InstanceBatchLoader(task, batch_format == "gcn", extra_inputs)
    raise HGBenchError(f"batch_format must be 'pyg', 'sparse' or 'gcn'; got {batch_format!r}.")


class InstanceFeatures:
    """A task's standardised instance features, to be appended to an encoder's embeddings.

    Args:
        task: The task. If its graph has no instance features, `feature_count` is 0.

    Example:
        >>> from hgbench.nn.batches import InstanceFeatures
        >>> data = hgbench.load("synthetic")
        >>> features = InstanceFeatures(hgbench.Task.of(data.graph, data.splits[0]))
        >>> features.append_to(torch.ones(3, 16), np.arange(3)).shape[1] - features.feature_count
        16
    """

    def __init__(self, task: Task) -> None:
        if task.graph.instance_features is None:
            self._values = compute_instance_inputs(task.graph)
        else:
            self._values = task.cached(compute_instance_inputs)
        self.feature_count: int = self._values.shape[1]

    def append_to(self, embeddings: Tensor, indices: np.ndarray) -> Tensor:
        """Concatenate `embeddings` of the instances `indices` with their feature columns."""
        if not self.feature_count:
            return embeddings
        features = backend.to_tensor(self._values[indices], embeddings.device)
        return torch.cat([embeddings, features], dim=1)


@dataclass
class _LazyBlocks:
    loader: BatchLoader
    block_indices: list[np.ndarray]

    def __iter__(self) -> Iterator[Any]:
        return map(self.loader.load_batch, self.block_indices)


def iterate_shuffled_batches(indices: np.ndarray, batch_size: int) -> Iterator[np.ndarray]:
    """Yield batches of nearly equal size indefinitely, shuffling each epoch with torch's RNG.

    Args:
        indices: The instance indices that each epoch covers once.
        batch_size: The maximum number of indices in a batch.

    Example:
        >>> from hgbench.nn.batches import iterate_shuffled_batches
        >>> batches = iterate_shuffled_batches(np.arange(10), batch_size=4)
        >>> [len(next(batches)) for _ in range(4)]
        [4, 3, 3, 4]
    """
    batch_count = max(1, -(-len(indices) // batch_size))
    while True:
        shuffled_indices = indices[torch.randperm(len(indices)).numpy()]
        yield from np.array_split(shuffled_indices, batch_count)


def _validate_extra_inputs(extra_inputs: np.ndarray, node_count: int) -> np.ndarray:
    requirement = f"Extra node features must be a dense numeric array [{node_count}, columns]"
    try:
        values = np.asarray(extra_inputs, np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise HGBenchError(f"{requirement}; got {type(extra_inputs).__name__}.") from error
    if values.ndim != 2 or len(values) != node_count:
        raise HGBenchError(f"{requirement}; got shape {list(values.shape)}.")
    if not np.isfinite(values).all():
        raise HGBenchError("Extra node features must be finite; got NaN or infinity.")
    return values


def _split_into_blocks(
    graph: HierarchicalGraph, indices: np.ndarray, nodes_per_block: int
) -> list[np.ndarray]:
    node_counts = graph.offsets[indices + 1] - graph.offsets[indices]
    block_ids = (np.cumsum(node_counts) - 1).clip(0) // nodes_per_block
    return np.split(indices, np.flatnonzero(np.diff(block_ids)) + 1)


def _build_adjacency(graph: HierarchicalGraph, indices: np.ndarray, gcn: bool) -> SparseMatrix:
    starts = graph.offsets[indices]
    offsets = compute_offsets(graph.offsets[indices + 1] - starts)
    pattern = as_unsigned(graph.adjacency.indptr), as_unsigned(graph.adjacency.indices)
    indptr, columns = map(as_readonly, gather_blocks(*pattern, starts, offsets))
    implicit_ones = as_readonly(np.empty(0, np.float32))
    weights = compute_gcn_weights(indptr, columns, implicit_ones) if gcn else implicit_ones
    return SparseMatrix(indptr, columns, weights, int(offsets[-1]), symmetric=True)
