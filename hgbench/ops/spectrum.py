"""Descriptors of each instance's global shape, from random walks on all instances at once."""

import numpy as np

from hgbench.core.features import standardise
from hgbench.core.graph import HierarchicalGraph
from hgbench.ops.jit import as_readonly, as_unsigned, compile_kernel
from hgbench.ops.products import multiply_sparse_dense
from hgbench.ops.segments import compute_segment_quantiles, mean_pool
from hgbench.ops.wl import compute_structural_colours

_REPORTED_STEPS = (6, 12, 24)
_START_VECTOR_WL_ROUNDS = 3
_FIXED_POINT_BITS = 28
"""Leaves headroom in int64 for a sum over 2**31 adjacency entries."""


def compute_spectral_descriptors(graph: HierarchicalGraph) -> np.ndarray:
    """Compute standardised descriptors of mixing time, bipartiteness and degree assortativity.

    Power iteration bounds the two ends of each adjacency spectrum, which reveal communities and
    near-bipartiteness where local counts cannot. The start vectors are hashes of WL colours, so
    isomorphic instances get equal descriptors. Eigenvectors that differ between nodes of one
    colour are therefore not found.

    Args:
        graph: The graph.

    Example:
        >>> from hgbench.ops.spectrum import compute_spectral_descriptors
        >>> graph = hgbench.HierarchicalGraph.from_edges([2, 3], [(0, 1), (2, 3), (3, 4)])
        >>> compute_spectral_descriptors(graph).shape
        (2, 14)
    """
    degrees = graph.degrees.astype(np.float32)[:, None]
    neighbour_degrees = multiply_sparse_dense(graph.adjacency, degrees) / degrees.clip(1)
    moments = mean_pool(
        graph, np.hstack([degrees, degrees**2, degrees**3, degrees**2 * neighbour_degrees])
    )
    _, square, cube, joint = (moments / moments[:, :1].clip(1e-6)).T.astype(float)
    assortativity = (joint - square**2) / (cube - square**2).clip(1e-3)
    columns = [
        assortativity.clip(-1, 1),
        *np.log1p(compute_segment_quantiles(neighbour_degrees[:, 0], graph)).T,
    ]
    colours = compute_structural_colours(graph, _START_VECTOR_WL_ROUNDS)
    start_vectors = colours.view(np.int32).reshape(-1, 2) >> (31 - _FIXED_POINT_BITS)
    pattern = as_unsigned(graph.adjacency.indptr), as_unsigned(graph.adjacency.indices)
    return standardise(
        np.column_stack(
            [
                *columns,
                _compute_rayleigh_quotients(as_readonly(graph.offsets), *pattern, start_vectors),
            ]
        )
    )


@compile_kernel
def _compute_rayleigh_quotients(
    offsets: np.ndarray, indptr: np.ndarray, indices: np.ndarray, start_vectors: np.ndarray
) -> np.ndarray:
    """Estimate the top and bottom of each spectrum after each of `_REPORTED_STEPS` iterations.

    Each instance runs all iterations while it is in the CPU cache. The arithmetic is fixed-point,
    because the iteration would amplify rounding errors, which depend on the node order.
    """
    quotients = np.zeros((len(offsets) - 1, 2 * len(_REPORTED_STEPS)), np.float32)
    for instance in range(len(quotients)):
        start = offsets[instance]
        stop = offsets[instance + 1]
        targets = indices[indptr[start] : indptr[stop]] - np.uint32(start)
        if not len(targets):
            continue
        degrees = (indptr[start + 1 : stop + 1] - indptr[start:stop]).astype(np.int64)
        sources = np.repeat(np.arange(stop - start), degrees).astype(np.uint32)
        neighbour_sums = np.empty(stop - start, np.int64)
        for end in range(2):
            values = start_vectors[start:stop, end].astype(np.int64)
            report_index = 0
            # A lazy walk: the neighbours' mean has four times the weight of the node's value.
            neighbour_weight = -4 if end else 4
            for step in range(1, _REPORTED_STEPS[-1] + 1):
                _centre_and_rescale(values, degrees, len(targets))
                neighbour_sums[:] = 0
                for entry in range(len(targets)):
                    neighbour_sums[targets[entry]] += values[sources[entry]]
                if step == _REPORTED_STEPS[report_index]:
                    vector = values.astype(np.float64)
                    energy = max((degrees * vector * vector).sum(), 1.0)
                    quotients[instance, 2 * report_index + end] = (
                        vector * neighbour_sums
                    ).sum() / energy
                    report_index += 1
                for node in range(len(values)):
                    neighbour_mean = neighbour_sums[node] // max(degrees[node], 1)
                    values[node] = (values[node] + neighbour_weight * neighbour_mean) >> 3
    return quotients


@compile_kernel
def _centre_and_rescale(values: np.ndarray, degrees: np.ndarray, degree_sum: int) -> None:
    """Subtract the degree-weighted mean in place, and shift left to use all fixed-point bits."""
    total = 0
    for node in range(len(values)):
        total += degrees[node] * values[node]
    mean = total // degree_sum
    magnitude = 0
    for node in range(len(values)):
        values[node] = (values[node] - mean) * (degrees[node] > 0)
        magnitude |= abs(values[node])
    shift = 0
    while 0 < magnitude << shift < 1 << (_FIXED_POINT_BITS - 1):
        shift += 1
    for node in range(len(values)):
        values[node] <<= shift


def compute_return_probabilities(graph: HierarchicalGraph, steps: int) -> np.ndarray:
    """Compute the [nodes, steps] probabilities that a random walk returns to its start node.

    Args:
        graph: The graph. The walks follow the edges within each instance.
        steps: The maximum walk length. Column k is for walks of k + 1 steps.

    Example:
        >>> from hgbench.ops.spectrum import compute_return_probabilities
        >>> graph = hgbench.HierarchicalGraph.from_edges([3], [(0, 1), (1, 2)])
        >>> compute_return_probabilities(graph, 2).tolist()
        [[0.0, 0.5], [0.0, 1.0], [0.0, 0.5]]
    """
    pattern = as_unsigned(graph.adjacency.indptr), as_unsigned(graph.adjacency.indices)
    return _compute_return_probabilities(*pattern, steps, int(graph.sizes.max(initial=0)))


@compile_kernel
def _compute_return_probabilities(
    indptr: np.ndarray, indices: np.ndarray, steps: int, max_instance_size: int
) -> np.ndarray:
    """Propagate for only `steps` / 2 steps: by reversibility, a closed walk is two half walks."""
    node_count = len(indptr) - 1
    probabilities = np.zeros((node_count, steps), np.float32)
    previous = np.zeros(node_count)
    current = np.zeros(node_count)
    reached = np.zeros(max_instance_size + 1, np.int64)
    is_reached = np.zeros(node_count, np.bool_)
    for start in range(node_count):
        degree = indptr[start + 1] - indptr[start]
        reached_count = 1
        reached[0] = start
        is_reached[start] = True
        previous[start] = 1.0
        for step in range(0, steps if degree else 0, 2):
            for node in reached[:reached_count].copy():
                for neighbour in indices[indptr[node] : indptr[node + 1]]:
                    current[neighbour] += previous[node] / (indptr[node + 1] - indptr[node])
                    if not is_reached[neighbour]:
                        is_reached[neighbour] = True
                        reached[reached_count] = neighbour
                        reached_count += 1
            for node in reached[:reached_count]:
                reverse_probability = current[node] * degree / (indptr[node + 1] - indptr[node])
                probabilities[start, step] += previous[node] * reverse_probability
                if step + 1 < steps:
                    probabilities[start, step + 1] += current[node] * reverse_probability
                previous[node] = current[node]
                current[node] = 0.0
        for node in reached[:reached_count]:
            previous[node] = 0.0
            is_reached[node] = False
    return probabilities
