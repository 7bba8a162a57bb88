"""Construction of the CSR matrices that store edges and links."""

import copy
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hgbench.core.errors import HGBenchError

MAX_ENTRIES = 2**31 - 1
"""Nodes and stored entries are indexed with 32 bits, which halves the memory traffic."""


def mark_symmetric(matrix: sparse.csr_array) -> sparse.csr_array:
    """Mark `matrix` as symmetric, sorted and free of self-loops, so that later checks skip it."""
    matrix.is_known_symmetric = True
    return matrix


def is_known_symmetric(matrix: object) -> bool:
    return hasattr(matrix, "is_known_symmetric")


def as_readonly(array: np.ndarray | sparse.sparray) -> np.ndarray | sparse.sparray:
    """Return a read-only view of a dense or sparse `array`, which itself stays writable."""
    if isinstance(array, np.ndarray):
        view = array.view()
        view.flags.writeable = False
        return view
    views = {
        name: as_readonly(value)
        for name, value in vars(array).items()
        if isinstance(value, np.ndarray) and value.flags.writeable
    }
    if not views:
        return array
    matrix = copy.copy(array)
    vars(matrix).update(views)
    return matrix


def compute_offsets(sizes: ArrayLike) -> np.ndarray:
    """Compute the start offset of each segment of `sizes`, followed by the total size."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def concatenate_ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Concatenate `arange(start, start + size)` for each pair of `starts` and `sizes`."""
    offsets = compute_offsets(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def make_csr(
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray | None,
    column_count: int | None = None,
) -> sparse.csr_array:
    """Wrap CSR arrays without copying. If `data` is None, the values are a broadcast 1."""
    if len(indices) > MAX_ENTRIES:
        raise HGBenchError(f"{len(indices):,} entries exceed the limit of {MAX_ENTRIES:,}.")
    values = np.broadcast_to(np.float32(1), len(indices)) if data is None else data
    row_count = len(indptr) - 1
    return sparse.csr_array(
        (values, indices.astype(np.int32, copy=False), indptr.astype(np.int32, copy=False)),
        shape=(row_count, row_count if column_count is None else column_count),
    )


def as_csr(matrix: sparse.sparray) -> sparse.csr_array:
    """Convert a sparse `matrix` to CSR with 32-bit indices and values."""
    csr = sparse.csr_array(matrix)
    return make_csr(csr.indptr, csr.indices, csr.data.astype(np.float32, copy=False), csr.shape[1])


def make_indicator_matrix(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """Build a binary matrix with a 1 at each (row, column), ignoring duplicates."""
    pattern = sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape=shape)
    return make_csr(pattern.indptr, pattern.indices, None, shape[1])


def to_undirected(
    pairs: ArrayLike | sparse.sparray, size: int, values: ArrayLike | None = None
) -> sparse.csr_array:
    """Build the symmetric matrix of [m, 2] `pairs`, without self-loops.

    Duplicate pairs keep the maximum of their `values`.
    """
    if sparse.issparse(pairs):
        if values is not None:
            raise HGBenchError("Weights and tags require pairs; a matrix has its own values.")
        entries = sparse.coo_array(pairs, copy=True)
        if entries.shape != (size, size):
            raise HGBenchError(f"A matrix has the shape {entries.shape}, not {(size, size)}.")
        entries.eliminate_zeros()
        return to_undirected(np.column_stack(entries.coords), size, entries.data)
    endpoints = np.asarray(pairs)
    if endpoints.size == 0:
        endpoints = np.zeros((0, 2), np.int32)
    if endpoints.ndim != 2 or endpoints.shape[1] != 2 or endpoints.dtype.kind not in "iu":
        raise HGBenchError(
            f"Pairs must be integers of shape [m, 2], not {endpoints.dtype}{endpoints.shape}."
        )
    if endpoints.size and not 0 <= endpoints.min() <= endpoints.max() < size:
        invalid_index = endpoints.min() if endpoints.min() < 0 else endpoints.max()
        raise HGBenchError(f"A pair contains index {invalid_index}, outside the range [0, {size}).")
    if values is not None and np.shape(values) != (len(endpoints),):
        raise HGBenchError(
            f"{len(endpoints):,} pairs need one weight or tag each; got shape {np.shape(values)}."
        )
    is_not_loop = endpoints[:, 0] != endpoints[:, 1]
    source, target = (
        endpoints[:, side][is_not_loop].astype(np.int32, copy=False) for side in (0, 1)
    )
    rows = np.concatenate([source, target])
    columns = np.concatenate([target, source])
    if values is None:
        return make_indicator_matrix(rows, columns, (size, size))
    data = np.tile(np.asarray(values)[is_not_loop], 2)
    keys = rows.astype(np.int64) * size + columns
    order = np.lexsort((data, keys))
    order = order[np.diff(keys[order], append=-1) != 0]
    return make_csr(
        compute_offsets(np.bincount(rows[order], minlength=size)), columns[order], data[order]
    )


def make_column_selector(mask: np.ndarray) -> Callable[[sparse.csr_array], sparse.csr_array]:
    """Return a function that computes `matrix[:, mask]` in time independent of the width."""
    new_indices = np.cumsum(mask, dtype=np.int32) - 1
    column_count = max(1, int(mask.sum()))

    def select_columns(matrix: sparse.csr_array) -> sparse.csr_array:
        kept_entries = np.flatnonzero(mask[matrix.indices])
        indptr = np.searchsorted(kept_entries, matrix.indptr)
        return make_csr(
            indptr,
            new_indices[matrix.indices[kept_entries]],
            matrix.data[kept_entries],
            column_count,
        )

    return select_columns


def find_nonzero_columns(matrix: sparse.csr_array, min_count: int = 1) -> np.ndarray:
    """Return the mask of the columns that have at least `min_count` stored entries."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1]) >= min_count


def is_identity(matrix: np.ndarray | sparse.csr_array) -> bool:
    """Return whether `matrix` has the sparsity pattern of the identity, as Text GCN features do."""
    if isinstance(matrix, np.ndarray) or matrix.shape != (matrix.nnz, matrix.nnz):
        return False
    diagonal = np.arange(matrix.nnz)
    return np.array_equal(matrix.indices, diagonal) and np.array_equal(matrix.indptr[:-1], diagonal)


def get_row_indices(matrix: sparse.csr_array) -> np.ndarray:
    """Return the row index of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def get_upper_pairs(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return the strict upper triangle's (row, column) pairs, and their mask over the entries."""
    rows = get_row_indices(matrix)
    upper_mask = rows < matrix.indices
    return np.column_stack([rows[upper_mask], matrix.indices[upper_mask]]), upper_mask
