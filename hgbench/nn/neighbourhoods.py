"""Extraction of the subgraph of a large link graph that one training step reads."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from torch import Tensor

from hgbench.core.sparse import get_row_indices, make_csr
from hgbench.nn import backend
from hgbench.nn.propagation import ReceptiveField

MIN_EXCLUDED_INSTANCES = 100_000
"""If a subgraph excludes fewer instances, extracting it costs more time than it saves."""


class LinkSubgraph(NamedTuple):
    """A subset of the instances, and their links in the network's input format."""

    instances: np.ndarray
    links: Tensor | ReceptiveField
    weights: Tensor | None


class NeighbourhoodExtractor:
    """Extracts the instances within `hop_count` links of a batch, with the batch listed first.

    A network whose receptive field is no larger gives the batch the same outputs on this subgraph
    as on `full_graph`.
    """

    def __init__(self, links: sparse.csr_array, full_graph: LinkSubgraph, hop_count: int) -> None:
        self._matrix = (
            full_graph.links.matrix if isinstance(full_graph.links, ReceptiveField) else links
        )
        self._full_graph = full_graph
        self._hop_count = hop_count
        self._local_index = np.full(links.shape[0], -1, np.int32)

    def is_faster_than_full_graph(self, batch_indices: np.ndarray) -> bool:
        """Estimate whether the subgraph of `batch_indices` is small enough to save time."""
        included_count = sum(map(len, self._find_frontiers(batch_indices)))
        excluded_count = len(self._local_index) - included_count
        return excluded_count >= max(MIN_EXCLUDED_INSTANCES, included_count)

    def extract_subgraph(self, batch_indices: np.ndarray) -> LinkSubgraph:
        """Extract the neighbourhood of the instances `batch_indices`."""
        frontiers = self._find_frontiers(batch_indices)
        instances = np.concatenate(frontiers)
        if isinstance(self._full_graph.links, ReceptiveField):
            # The weights are already normalised, so the last frontier needs no links.
            interior = instances[: len(instances) - len(frontiers[-1])]
            rows, columns = self._slice_links(interior, instances)
            indptr = np.pad(rows.indptr, (0, len(frontiers[-1])), "edge")
            field = ReceptiveField(make_csr(indptr, columns, rows.data), symmetric=False)
            return LinkSubgraph(instances, field, None)
        rows, columns = self._slice_links(instances, instances)
        # A layer may normalise by degree, so links from outside the subgraph are kept, with
        # instance 0 as their source. Their messages are too many hops away to reach the batch.
        device = self._full_graph.links.device
        link_index = backend.to_tensor(np.stack([columns.clip(0), get_row_indices(rows)]), device)
        weights = None if self._full_graph.weights is None else backend.to_tensor(rows.data, device)
        return LinkSubgraph(instances, link_index, weights)

    def _find_frontiers(self, batch_indices: np.ndarray) -> list[np.ndarray]:
        """Return the breadth-first frontiers: the batch, then the new instances at each hop."""
        frontiers = [batch_indices]
        for _ in range(self._hop_count):
            self._local_index[frontiers[-1]] = 0
            neighbours = self._matrix[frontiers[-1]].indices
            frontiers.append(np.unique(neighbours[self._local_index[neighbours] < 0]))
        self._local_index[np.concatenate(frontiers)] = -1
        return frontiers

    def _slice_links(
        self, row_indices: np.ndarray, instances: np.ndarray
    ) -> tuple[sparse.csr_array, np.ndarray]:
        """Return the rows `row_indices`, and each entry's column index in `instances`, or -1."""
        rows = self._matrix[row_indices]
        self._local_index[instances] = np.arange(len(instances))
        columns = self._local_index[rows.indices]
        self._local_index[instances] = -1
        return rows, columns
