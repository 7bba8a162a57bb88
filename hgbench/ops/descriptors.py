"""Label-free descriptors of whole instances."""

import numpy as np

from hgbench.core.features import compute_instance_inputs, encode_node_tags, standardise
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.task import Task
from hgbench.ops.graphlets import (
    compute_log_graphlet_frequencies,
    count_graphlets,
)
from hgbench.ops.segments import compute_segment_mean_and_std, compute_segment_quantiles, mean_pool

STRUCTURAL_DESCRIPTOR_COUNT = 37
"""The number of leading descriptor columns that depend only on the edges."""

_MAX_FEATURES_FOR_STD = 64


def compute_structural_descriptors(
    graph: HierarchicalGraph, graphlet_counts: np.ndarray, node_triangles: np.ndarray
) -> np.ndarray:
    """Compute size, density, graphlet frequencies, and statistics of degree and clustering."""
    degrees = graph.degrees.astype(np.float32)
    sizes = graph.sizes.clip(1)
    clustering = 2 * node_triangles / (degrees * (degrees - 1)).clip(1)
    mean, std = (moment[:, 0] for moment in compute_segment_mean_and_std(graph, degrees[:, None]))
    node_means = mean_pool(graph, np.column_stack([clustering, degrees == 0, degrees == 1])).T
    return np.column_stack(
        [
            np.log1p([graph.sizes, mean, std]).T,
            mean / (sizes - 1).clip(1),
            std / mean.clip(1e-6),
            *node_means,
            np.log1p(compute_segment_quantiles(degrees, graph)),
            compute_segment_quantiles(clustering, graph),
            compute_log_graphlet_frequencies(graphlet_counts),
        ]
    )


def compute_content_descriptors(graph: HierarchicalGraph) -> np.ndarray:
    """Concatenate the pooled node attributes and the instance features."""
    return np.hstack([pool_node_attributes(graph), compute_instance_inputs(graph)])


def pool_node_attributes(graph: HierarchicalGraph) -> np.ndarray:
    """Compute each instance's tag frequencies and node feature means.

    Standard deviations are added for at most `_MAX_FEATURES_FOR_STD` dense features.
    """
    blocks = [mean_pool(graph, encode_node_tags(graph))] if graph.node_tags is not None else []
    if isinstance(graph.features, np.ndarray) and graph.features.shape[1] <= _MAX_FEATURES_FOR_STD:
        blocks += compute_segment_mean_and_std(graph, standardise(graph.features))
    elif graph.features is not None:
        blocks.append(mean_pool(graph, graph.features))
    return np.hstack(blocks) if blocks else np.zeros((len(graph), 0), np.float32)


def compute_bag_of_nodes(graph: HierarchicalGraph) -> np.ndarray:
    """Compute a standardised row per instance from its nodes, ignoring the edges."""
    blocks = [np.log1p(graph.sizes)[:, None], compute_content_descriptors(graph)]
    if graph.node_tags is not None:
        counts = mean_pool(graph, encode_node_tags(graph)) * graph.sizes[:, None]
        blocks.append(np.sign(counts) * np.log1p(np.abs(counts)))
    return standardise(np.hstack(blocks))


def descriptors(task: Task) -> np.ndarray:
    """Compute a standardised row per instance: its structure, then its pooled tags and features.

    Args:
        task: The task, whose cache stores the result. No label is read.

    Example:
        >>> from hgbench.ops.descriptors import descriptors
        >>> graph = hgbench.HierarchicalGraph.from_edges([2, 3], [(0, 1)], y=[0, 1])
        >>> task = hgbench.Task.of(graph, hgbench.Split(*[np.arange(2)] * 3))
        >>> descriptors(task).shape
        (2, 37)
    """
    graphlets = task.cached(count_graphlets)
    return task.cached(_compute_descriptors, graphlets=graphlets)


def _compute_descriptors(
    graph: HierarchicalGraph, graphlets: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    return standardise(
        np.hstack(
            [compute_structural_descriptors(graph, *graphlets), compute_content_descriptors(graph)]
        )
    )
