"""Segment reductions: statistics of node values over each instance."""

import numpy as np
from scipy import sparse

from hgbench.core.features import densify
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import as_csr, make_csr
from hgbench.ops.jit import as_readonly, compile_kernel

_QUANTILES = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1])


def compute_segment_quantiles(values: np.ndarray, graph: HierarchicalGraph) -> np.ndarray:
    """Compute each instance's nearest-value quantiles of `values`; 0 for an empty instance.

    `values` holds one non-negative number per node.
    """
    # Non-negative floats sort like their bit patterns, so one integer sort orders all segments.
    keys = graph.instance_of_node.astype(np.int64) << 32 | values.astype(np.float32).view(np.int32)
    keys.sort()
    sorted_values = np.append(keys.astype(np.int32).view(np.float32), np.float32(0))
    sizes = graph.sizes[:, None]
    indices = graph.offsets[:-1, None] + np.rint(_QUANTILES * (sizes - 1)).astype(np.int64)
    return sorted_values[np.where(sizes > 0, indices, -1)]


def mean_pool(graph: HierarchicalGraph, values: np.ndarray | sparse.csr_array) -> np.ndarray:
    """Average the node rows of `values` over each instance; 0 for an empty instance."""
    if isinstance(values, np.ndarray):
        return _compute_segment_means(as_readonly(graph.offsets), as_readonly(values, np.float32))
    sums = make_csr(graph.offsets, np.arange(graph.num_nodes), None, graph.num_nodes) @ values
    return densify(as_csr(sparse.diags_array(1 / graph.sizes.clip(1)) @ sums))


@compile_kernel
def _compute_segment_means(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Accumulate in float64, so that a constant column stays constant and standardises to 0."""
    means = np.empty((len(offsets) - 1, values.shape[1]), np.float32)
    totals = np.zeros(values.shape[1])
    for segment in range(len(means)):
        for node in range(np.uint64(offsets[segment]), np.uint64(offsets[segment + 1])):
            for column in range(len(totals)):
                totals[column] += values[node, column]
        size = max(1, offsets[segment + 1] - offsets[segment])
        for column in range(len(totals)):
            means[segment, column] = totals[column] / size
            totals[column] = 0
    return means


def compute_segment_mean_and_std(graph: HierarchicalGraph, values: np.ndarray) -> list[np.ndarray]:
    """Compute each instance's mean and standard deviation of the node rows of `values`."""
    mean = mean_pool(graph, values)
    deviations = np.repeat(mean, graph.sizes, axis=0)
    deviations -= values
    return [mean, np.sqrt(mean_pool(graph, np.square(deviations, out=deviations)))]
