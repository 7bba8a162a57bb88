"""Weisfeiler-Lehman colours, hashed for all instances at once."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
from scipy import sparse

from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import make_csr
from hgbench.ops.jit import as_readonly, as_unsigned, compile_kernel, splitmix64
from hgbench.ops.products import find_frequent_columns

_DENSE_COLUMN_FRACTION = 0.2


def count_wl_colours(graph: HierarchicalGraph, rounds: int) -> tuple[sparse.csr_array, ...]:
    """Count each instance's nodes of each WL colour, in one CSR matrix per round.

    Round 0 colours a node by its tag, or by its degree in a graph without tags. Later rounds hash
    each neighbour's colour together with the tag of the edge to it. The subtree kernel of depth h
    is the sum of `counts @ counts.T` over rounds 0 to h. Colours are 64-bit hashes: among 13
    million distinct ones, the probability of any collision is 5 in a million.

    Args:
        graph: The graph.
        rounds: The number of refinements. The result has `rounds + 1` matrices.

    Example:
        >>> from hgbench.ops.wl import count_wl_colours
        >>> graph = hgbench.HierarchicalGraph.from_edges([3, 2], [(0, 1), (1, 2), (3, 4)])
        >>> count_wl_colours(graph, 1)[0].toarray().tolist()
        [[2.0, 1.0], [2.0, 0.0]]
    """
    counts = []
    for colours in islice(_iter_colours(graph), rounds + 1):
        indptr, columns, values, colour_count = _count_colours(as_readonly(graph.offsets), colours)
        counts.append(make_csr(indptr, columns.copy(), values.copy(), max(1, colour_count)))
    return tuple(counts)


def compute_wl_hashes(
    graph: HierarchicalGraph, rounds: int, initial_colours: np.ndarray | None = None
) -> np.ndarray:
    """Hash each instance so that hashes are equal where `rounds` WL rounds find no difference.

    `initial_colours` replaces the node tags or degrees as the colours of round 0.
    """
    colours = next(islice(_iter_colours(graph, initial_colours), rounds, None))
    # Colours are sums of hashes, so they are mixed once more before they are summed in turn.
    return sum_hashes(mix_hashes(colours), graph.offsets)


def compute_structural_colours(graph: HierarchicalGraph, rounds: int) -> np.ndarray:
    """Return a uniform 64-bit hash of each node's WL colour, ignoring node and edge tags."""
    colours = _iter_colours(graph, graph.degrees, use_edge_tags=False)
    return mix_hashes(next(islice(colours, rounds, None)))


@compile_kernel
def mix_hashes(values: np.ndarray) -> np.ndarray:
    """Apply SplitMix64 to each element of the uint64 vector `values`."""
    hashes = np.empty_like(values)
    for index in range(len(values)):
        hashes[index] = splitmix64(values[index])
    return hashes


def sum_hashes(hashes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Sum each segment of `hashes` modulo 2**64, which gives a hash of the multiset."""
    return np.diff(np.append(np.uint64(0), np.cumsum(hashes))[offsets])


def _iter_colours(
    graph: HierarchicalGraph, initial_colours: np.ndarray | None = None, use_edge_tags: bool = True
) -> Iterator[np.ndarray]:
    """Yield the colours of all nodes for each round, indefinitely."""
    indptr = as_unsigned(graph.adjacency.indptr)
    indices = as_unsigned(graph.adjacency.indices)
    edge_tags = graph.edge_tags if use_edge_tags else None
    edge_tags = as_unsigned(np.zeros(0) if edge_tags is None else edge_tags)
    if initial_colours is None:
        initial_colours = graph.degrees if graph.node_tags is None else graph.node_tags
    colours = initial_colours.astype(np.uint64)
    while True:
        yield colours
        colours = _refine_colours(indptr, indices, edge_tags, colours)


@compile_kernel
def _refine_colours(
    indptr: np.ndarray, indices: np.ndarray, edge_tags: np.ndarray, colours: np.ndarray
) -> np.ndarray:
    hashed = np.empty_like(colours)
    refined = np.empty_like(colours)
    for node in range(len(colours)):
        hashed[node] = splitmix64(colours[node])
    for node in range(len(colours)):
        total = splitmix64(hashed[node])
        for entry in range(indptr[node], indptr[node + 1]):
            message = hashed[indices[entry]]
            total += (
                splitmix64(message + edge_tags[entry] + np.uint64(1)) if len(edge_tags) else message
            )
        refined[node] = total
    return refined


@compile_kernel
def _count_colours(
    offsets: np.ndarray, colours: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Index colours by first appearance with an open-addressing table, and count them as CSR."""
    capacity = 2
    while capacity < 1.5 * len(colours):
        capacity *= 2
    table = np.zeros(capacity, np.int32)
    distinct_colours = np.empty_like(colours)
    latest_entry = np.empty(len(colours), np.int32)
    indptr = np.zeros(len(offsets), np.int32)
    columns = np.empty(len(colours), np.int32)
    counts = np.empty(len(colours), np.float32)
    colour_count = entry_count = 0
    for instance in range(len(offsets) - 1):
        for node in range(offsets[instance], offsets[instance + 1]):
            slot = np.int64(splitmix64(colours[node]) >> np.uint64(1)) & (capacity - 1)
            while table[slot] and distinct_colours[table[slot] - 1] != colours[node]:
                slot = (slot + 1) & (capacity - 1)
            if not table[slot]:
                distinct_colours[colour_count] = colours[node]
                latest_entry[colour_count] = -1
                colour_count += 1
                table[slot] = colour_count
            column = table[slot] - 1
            if latest_entry[column] < indptr[instance]:
                latest_entry[column] = entry_count
                columns[entry_count] = column
                counts[entry_count] = 0
                entry_count += 1
            counts[latest_entry[column]] += 1
        indptr[instance + 1] = entry_count
    return indptr, columns[:entry_count], counts[:entry_count], colour_count


def wl_gram(counts: Sequence[sparse.csr_array]) -> np.ndarray:
    """Compute the [instances, instances] Gram matrix of the WL subtree kernel.

    `wl-svm` never materialises this matrix.

    Args:
        counts: The colour counts of each round, from `count_wl_colours`.

    Example:
        >>> from hgbench.ops.wl import count_wl_colours, wl_gram
        >>> graph = hgbench.HierarchicalGraph.from_edges([3, 2], [(0, 1), (1, 2), (3, 4)])
        >>> wl_gram(count_wl_colours(graph, 0)).tolist()
        [[5.0, 4.0], [4.0, 4.0]]
    """
    gram = np.zeros((counts[0].shape[0],) * 2)
    for round_counts in counts:
        is_frequent = find_frequent_columns(round_counts, _DENSE_COLUMN_FRACTION)
        dense = round_counts[:, is_frequent].toarray()
        rare = round_counts[:, ~is_frequent]
        # float32 sums of integers are exact up to 2**24.
        if np.square(dense, dtype=float).sum(1).max(initial=0) >= 2**24:
            dense = dense.astype(float)
        if is_frequent.any():
            gram += dense @ dense.T
        rare_csc = rare.tocsc()
        _add_sparse_gram(
            gram,
            as_unsigned(rare.indptr),
            as_unsigned(rare.indices),
            rare.data,
            as_unsigned(rare_csc.indptr),
            as_unsigned(rare_csc.indices),
            rare_csc.data,
        )
    return gram


@compile_kernel
def _add_sparse_gram(
    gram: np.ndarray,
    indptr: np.ndarray,
    colours: np.ndarray,
    counts: np.ndarray,
    csc_indptr: np.ndarray,
    csc_rows: np.ndarray,
    csc_counts: np.ndarray,
) -> None:
    """Add `X @ X.T` to `gram`, given the count matrix X in both CSR and CSC form."""
    for row in range(len(gram)):
        for entry in range(indptr[row], indptr[row + 1]):
            count = np.float64(counts[entry])
            colour = colours[entry]
            for csc_entry in range(csc_indptr[colour], csc_indptr[colour + 1]):
                gram[row, csc_rows[csc_entry]] += count * csc_counts[csc_entry]
