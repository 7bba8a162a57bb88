"""Sparse matrix products and normalisations, the inner loop of every propagation."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse

from hgbench.core.sparse import as_csr, find_nonzero_columns, get_row_indices, make_csr
from hgbench.ops.jit import as_readonly, as_unsigned, compile_kernel
from hgbench.ops.simd import allocate_aligned, make_row_sum

Matrix: TypeAlias = np.ndarray | sparse.csr_array

_PANEL_WIDTH = 64
_DENSE_COLUMN_FRACTION = 0.02


def normalise_with_self_loops(matrix: sparse.csr_array) -> sparse.csr_array:
    """Compute the GCN propagation matrix D^-1/2 (A + I) D^-1/2.

    Args:
        matrix: The symmetric adjacency matrix A, such as `graph.links`.

    Example:
        >>> from hgbench.ops.products import normalise_with_self_loops
        >>> graph = hgbench.HierarchicalGraph.from_edges([1, 1], links=[(0, 1)])
        >>> normalise_with_self_loops(graph.links).toarray().round(2).tolist()
        [[0.5, 0.5], [0.5, 0.5]]
    """
    with_loops = matrix + sparse.eye_array(matrix.shape[0], dtype=np.float32, format="csr")
    indptr = as_unsigned(with_loops.indptr)
    indices = as_unsigned(with_loops.indices)
    weights = compute_gcn_weights(indptr, indices, as_readonly(with_loops.data, np.float32))
    return make_csr(with_loops.indptr, with_loops.indices, weights)


@compile_kernel
def compute_gcn_weights(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Compute the entries of D^-1/2 M D^-1/2 for a CSR matrix M with row sums D.

    Empty `data` means that all entries of M are 1.
    """
    scale = np.empty(len(indptr) - 1, np.float32)
    weights = np.empty(len(indices), np.float32)
    for row in range(len(scale)):
        total = 0.0 if len(data) else np.float64(indptr[row + 1] - indptr[row])
        if len(data):
            for entry in range(indptr[row], indptr[row + 1]):
                total += data[entry]
        scale[row] = 1 / np.sqrt(total)
    for row in range(len(scale)):
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            weights[entry] = scale[row] * scale[indices[entry]]
    for entry in range(len(data)):
        weights[entry] *= data[entry]
    return weights


def l1_normalise_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale each row so that its absolute values sum to 1. Empty rows stay empty.

    Args:
        matrix: A CSR matrix.

    Example:
        >>> from hgbench.ops.products import l1_normalise_rows
        >>> graph = hgbench.HierarchicalGraph.from_edges([1, 1, 1], links=[(0, 1), (0, 2)])
        >>> l1_normalise_rows(graph.links).toarray()[0].tolist()
        [0.0, 0.5, 0.5]
    """
    totals = np.bincount(get_row_indices(matrix), np.abs(matrix.data), matrix.shape[0])
    data = matrix.data / np.where(totals > 0, totals, 1)[get_row_indices(matrix)]
    return make_csr(matrix.indptr, matrix.indices, data.astype(np.float32), matrix.shape[1])


def find_frequent_columns(matrix: sparse.csr_array, fraction: float) -> np.ndarray:
    """Return a mask of the columns that are non-zero in more than `fraction` of the rows.

    Those columns are cheaper to multiply in dense form.
    """
    return find_nonzero_columns(matrix, int(fraction * matrix.shape[0]) + 1)


def multiply_sparse_dense(matrix: sparse.csr_array, dense: np.ndarray) -> np.ndarray:
    """Compute `matrix @ dense` in float32 with a compiled kernel.

    Args:
        matrix: A CSR matrix.
        dense: A two-dimensional array with one row per column of `matrix`.

    Example:
        >>> from hgbench.ops.products import multiply_sparse_dense
        >>> graph = hgbench.HierarchicalGraph.from_edges([1, 1], links=[(0, 1)])
        >>> multiply_sparse_dense(graph.links, np.array([[1.0], [2.0]])).tolist()
        [[2.0], [1.0]]
    """
    # An unweighted matrix stores its ones as a zero-stride array.
    data = matrix.data[:0] if matrix.data.strides == (0,) else matrix.data
    return multiply_csr_arrays(
        as_unsigned(matrix.indptr),
        as_unsigned(matrix.indices),
        as_readonly(data, np.float32),
        dense,
    )


def multiply_csr_arrays(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, dense: np.ndarray
) -> np.ndarray:
    """Multiply a CSR matrix, given as arrays, by `dense`. Empty `data` means all ones."""
    column_count = dense.shape[1]
    output = np.empty((len(indptr) - 1, column_count), np.float32)
    is_panel = (
        column_count <= _PANEL_WIDTH and dense.flags.c_contiguous and not dense.ctypes.data % 64
    )
    if is_panel or column_count < 16 or len(indices) < 8 * len(dense):
        _multiply_into(indptr, indices, data, as_readonly(dense, np.float32), output, 0)
        return output
    # Each row is read many times, so copying narrow panels that fit the CPU cache is faster.
    for start in range(0, column_count, _PANEL_WIDTH):
        columns = dense[:, start : start + _PANEL_WIDTH]
        panel = allocate_aligned(columns.shape)
        panel[:] = columns
        _multiply_into(indptr, indices, data, as_readonly(panel), output, start)
    return output


_sum_2 = make_row_sum(1)
_sum_4 = make_row_sum(2)
_sum_8 = make_row_sum(4)
_sum_16 = make_row_sum(8)
_sum_32 = make_row_sum(16)
_sum_64 = make_row_sum(32)


@compile_kernel
def _multiply_into(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    dense: np.ndarray,
    output: np.ndarray,
    first_column: int,
) -> None:
    """Write the product into the columns of `output` from `first_column` onwards."""
    column_count = dense.shape[1]
    for column in range(0, column_count, _PANEL_WIDTH):
        width = min(_PANEL_WIDTH, column_count - column)
        for row in range(len(indptr) - 1):
            start = indptr[row]
            stop = indptr[row + 1]
            target = row * output.shape[1] + first_column + column
            if width > 32:
                _sum_64(indices, data, dense, output, start, stop, column, target, width)
            elif width > 16:
                _sum_32(indices, data, dense, output, start, stop, column, target, width)
            elif width > 8:
                _sum_16(indices, data, dense, output, start, stop, column, target, width)
            elif width > 4:
                _sum_8(indices, data, dense, output, start, stop, column, target, width)
            elif width > 2:
                _sum_4(indices, data, dense, output, start, stop, column, target, width)
            else:
                _sum_2(indices, data, dense, output, start, stop, column, target, width)


def make_linear_kernel(basis: Matrix) -> Callable[[Matrix], np.ndarray]:
    """Return a function that maps `rows` to `rows @ basis.T`."""
    if isinstance(basis, np.ndarray):
        return lambda rows: rows @ basis.T
    is_frequent = find_frequent_columns(basis, _DENSE_COLUMN_FRACTION)
    frequent_block = basis[:, is_frequent].T.toarray(order="C")
    rare_block = basis[:, ~is_frequent].T.tocsr()
    return lambda rows: (
        multiply_sparse_dense(as_csr(rows[:, is_frequent]), frequent_block)
        + rows[:, ~is_frequent] @ rare_block
    )
