"""Powers of the normalised link matrix, applied right to left and only to the required rows."""

import numpy as np
from scipy import sparse
from torch import Tensor

from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import as_csr, make_csr
from hgbench.nn import backend
from hgbench.nn.sparse import SparseMatrix
from hgbench.ops.products import l1_normalise_rows, normalise_with_self_loops

_MAX_SLICED_FRACTION = 0.6
"""A level whose rows hold a larger fraction of the matrix's entries uses the full matrix."""


def normalise_links(graph: HierarchicalGraph) -> sparse.csr_array:
    """Compute Â = D^-1/2 (A + I) D^-1/2, where A is the weighted link matrix.

    Args:
        graph: The graph whose links are normalised.

    Example:
        >>> from hgbench.nn.propagation import normalise_links
        >>> graph = hgbench.load("synthetic").graph
        >>> normalise_links(graph).shape == (len(graph), len(graph))
        True
    """
    return normalise_with_self_loops(graph.links)


class ReceptiveField:
    """The receptive field of a set of output rows: level d holds the rows within d links of them.

    Once a level covers most of the matrix, it and all deeper levels are the full graph and share
    `full_matrix`.

    Args:
        matrix: The propagation matrix, such as the result of `normalise_links`.
        output_indices: The rows to compute, in the order of the result. None computes all rows.
        symmetric: Whether `matrix` is symmetric, so that the backward pass needs no transpose.

    Example:
        >>> from hgbench.nn.propagation import ReceptiveField, normalise_links
        >>> graph = hgbench.load("synthetic").graph
        >>> field = ReceptiveField(normalise_links(graph), np.array([7, 3]))
        >>> x = torch.ones(len(graph), 8)[field.get_indices(1)]
        >>> hgbench.nn.HighOrderConv(8, 3)(x, field).shape
        torch.Size([2, 3])
    """

    def __init__(
        self,
        matrix: sparse.csr_array,
        output_indices: np.ndarray | None = None,
        symmetric: bool = True,
    ) -> None:
        self.matrix = matrix
        self.full_matrix = SparseMatrix.from_scipy(matrix, symmetric)
        self._levels = [output_indices]
        self._hop_matrices: list[SparseMatrix] = []
        self._selectors: dict[tuple[int, int], SparseMatrix] = {}

    def get_indices(self, depth: int) -> np.ndarray | None:
        """Return the row indices of level `depth`, or None for all rows."""
        while len(self._levels) <= depth:
            self._add_level()
        return self._levels[depth]

    def apply_powers(self, values: Tensor, order: int, depth: int) -> list[Tensor]:
        """Multiply `values` on level `depth + order` by Â¹ to Â^order, each on level `depth`."""
        self.get_indices(depth + order)
        products = []
        for level in reversed(range(depth, depth + order)):
            values = self._hop_matrices[level] @ values
            products.append(self.restrict_rows(values, level, depth))
        return products

    def restrict_rows(self, values: Tensor, source_depth: int, target_depth: int) -> Tensor:
        """Restrict `values` on level `source_depth` to the shallower level `target_depth`."""
        target_indices = self.get_indices(target_depth)
        source_indices = self.get_indices(source_depth)
        if target_indices is None or source_depth == target_depth:
            return values
        key = source_depth, target_depth
        if key not in self._selectors:
            columns = (
                target_indices
                if source_indices is None
                else np.searchsorted(source_indices, target_indices)
            )
            selector = make_csr(np.arange(len(target_indices) + 1), columns, None, len(values))
            self._selectors[key] = SparseMatrix.from_scipy(selector)
        return self._selectors[key] @ values

    def _add_level(self) -> None:
        indices = self._levels[-1]
        if indices is None:
            self._levels.append(None)
            self._hop_matrices.append(self.full_matrix)
            return
        hop_matrix = self.matrix[indices]
        neighbours = np.flatnonzero(np.bincount(hop_matrix.indices))
        entry_count = np.diff(self.matrix.indptr)[neighbours].sum()
        if entry_count > _MAX_SLICED_FRACTION * self.matrix.nnz:
            self._levels.append(None)
        else:
            self._levels.append(neighbours)
            columns = np.searchsorted(neighbours, hop_matrix.indices)
            hop_matrix = make_csr(hop_matrix.indptr, columns, hop_matrix.data, len(neighbours))
        self._hop_matrices.append(SparseMatrix.from_scipy(hop_matrix))


class ReceptiveFieldCache:
    """Converts an `edge_index` to a `ReceptiveField`, which is cached until the edges change.

    The matrix is normalised as in PyG's `GCNConv`, or as in its `SAGEConv` if `mean` is true.
    """

    def __init__(self, mean: bool = False) -> None:
        self._mean = mean
        self._key: tuple[np.ndarray, ...] = ()
        self._field: ReceptiveField | None = None

    def __call__(
        self, edge_index: Tensor | ReceptiveField, edge_weight: Tensor | None, node_count: int
    ) -> ReceptiveField:
        if isinstance(edge_index, ReceptiveField):
            return edge_index
        if edge_index.ndim != 2 or len(edge_index) != 2 or edge_index.is_floating_point():
            raise HGBenchError(
                f"edge_index must be integers of shape [2, edges]; got {edge_index.dtype} of "
                f"shape {list(edge_index.shape)}."
            )
        if edge_weight is not None and edge_weight.requires_grad:
            raise HGBenchError(
                "This layer is not differentiable with respect to edge_weight. "
                "Pass edge_weight.detach()."
            )
        endpoints = backend.to_numpy(edge_index)
        weights = (
            np.ones(endpoints.shape[1], np.float32)
            if edge_weight is None
            else backend.to_numpy(edge_weight)
        )
        key = np.array(node_count), endpoints, weights
        if self._field is None or not all(map(np.array_equal, key, self._key)):
            self._key = tuple(array.copy() for array in key)
            matrix = self._build_matrix(endpoints, weights, node_count)
            self._field = ReceptiveField(matrix, symmetric=False)
        return self._field

    def _build_matrix(
        self, edge_index: np.ndarray, weights: np.ndarray, node_count: int
    ) -> sparse.csr_array:
        # As in PyG, messages flow from the first row to the second.
        sources, targets = edge_index
        if not self._mean:
            # A node's last self-loop replaces the one of weight 1 that the normalisation adds.
            loops = np.flatnonzero(sources == targets)[::-1]
            last_loops = loops[np.unique(sources[loops], return_index=True)[1]]
            loop_weights = weights[last_loops] - 1
            weights = np.where(sources == targets, 0, weights)
            weights[last_loops] = loop_weights
        shape = node_count, node_count
        matrix = as_csr(sparse.csr_array((weights, (targets, sources)), shape=shape))
        return l1_normalise_rows(matrix) if self._mean else normalise_with_self_loops(matrix)
