"""Propagation of values along the links."""

import numpy as np
from scipy import sparse

from hgbench.core.sparse import make_csr
from hgbench.ops.jit import as_readonly, as_unsigned, compile_kernel
from hgbench.ops.products import compute_gcn_weights, multiply_sparse_dense


def normalise_symmetrically(links: sparse.csr_array) -> sparse.csr_array:
    """Compute D^-1/2 A D^-1/2, without adding self-loops.

    Args:
        links: The symmetric adjacency matrix A.

    Example:
        >>> from hgbench.ops.propagation import normalise_symmetrically
        >>> graph = hgbench.HierarchicalGraph.from_edges([1, 1], links=[(0, 1)])
        >>> normalise_symmetrically(graph.links).toarray().tolist()
        [[0.0, 1.0], [1.0, 0.0]]
    """
    pattern = as_unsigned(links.indptr), as_unsigned(links.indices)
    return make_csr(
        links.indptr,
        links.indices,
        compute_gcn_weights(*pattern, as_readonly(links.data, np.float32)),
    )


def propagate(
    matrix: sparse.csr_array,
    values: np.ndarray,
    alpha: float,
    steps: int,
    bounds: tuple[float, float] | None = None,
) -> np.ndarray:
    """Iterate Z ← alpha * matrix @ Z + (1 - alpha) * values, starting from Z = values.

    Args:
        matrix: A normalised adjacency matrix.
        values: The [instances, columns] initial values.
        alpha: The weight of the neighbours' values, between 0 and 1.
        steps: The number of iterations.
        bounds: The minimum and maximum to which Z is clipped after each iteration.

    Example:
        >>> from hgbench.ops.propagation import propagate
        >>> graph = hgbench.HierarchicalGraph.from_edges([1, 1], links=[(0, 1)])
        >>> propagate(graph.links, np.array([[1.0], [0.0]]), alpha=0.25, steps=1).tolist()
        [[0.75], [0.25]]
    """
    restart = (1 - alpha) * values.astype(np.float32)
    for _ in range(steps):
        values = alpha * multiply_sparse_dense(matrix, values) + restart
        if bounds:
            values = values.clip(*bounds)
    return values


def compute_neighbour_extremes(
    links: sparse.csr_array, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compute each column's maximum and minimum over an instance's neighbours; NaN without any."""
    return _compute_extremes(
        as_unsigned(links.indptr), as_unsigned(links.indices), as_readonly(values, np.float32)
    )


@compile_kernel
def _compute_extremes(
    indptr: np.ndarray, indices: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    maxima = np.empty(values.shape, np.float32)
    minima = np.empty(values.shape, np.float32)
    for row in range(len(values)):
        row_max = maxima[row]
        row_min = minima[row]
        is_linked = indptr[row + 1] > indptr[row]
        row_max[:] = -np.inf if is_linked else np.nan
        row_min[:] = np.inf if is_linked else np.nan
        for neighbour in indices[indptr[row] : indptr[row + 1]]:
            neighbour_values = values[neighbour]
            for column in range(len(row_max)):
                row_max[column] = max(row_max[column], neighbour_values[column])
                row_min[column] = min(row_min[column], neighbour_values[column])
    return maxima, minima
