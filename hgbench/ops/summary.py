"""A label-free feature vector per instance, the input of the methods that use the links."""

import numpy as np
from scipy import sparse

from hgbench.core.features import compute_instance_inputs, compute_truncated_svd, has_only_links
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import as_csr, find_nonzero_columns
from hgbench.core.task import Task
from hgbench.ops.bags import (
    compute_bag_tfidf,
    compute_word_tfidf,
    l2_normalise_rows,
    list_bag_kinds,
)
from hgbench.ops.descriptors import descriptors
from hgbench.ops.products import l1_normalise_rows

_COMPONENT_COUNTS = {"colours": 192, "words": 192, "members": 128}
_TOTAL_COMPONENT_VARIANCE = 300.0
"""The total variance of each bag's SVD components. Each descriptor has variance 1."""


def summarise_instances(task: Task) -> np.ndarray | sparse.csr_array:
    """Compute a feature vector for each instance.

    It holds the `descriptors`, then the leading SVD components of whichever of words, members and
    WL colours the graph has. A flat graph keeps the papers' inputs: its sparse features,
    row-normalised, or the identity matrix if it has no features.

    Args:
        task: The task, whose cache stores the components. No label is read.

    Example:
        >>> from hgbench.ops.summary import summarise_instances
        >>> graph = hgbench.HierarchicalGraph.from_edges([2, 3], [(0, 1)], y=[0, 1])
        >>> task = hgbench.Task.of(graph, hgbench.Split(*[np.arange(2)] * 3))
        >>> summarise_instances(task).shape
        (2, 37)
    """
    graph = task.graph
    if graph.is_flat and isinstance(graph.features, sparse.csr_array):
        features = l1_normalise_rows(graph.features)
        if graph.instance_features is None:
            return features
        return as_csr(sparse.hstack([features, l2_normalise_rows(compute_instance_inputs(graph))]))
    if has_only_links(graph):
        return sparse.eye_array(len(graph), dtype=np.float32, format="csr")
    components = [task.cached(_compute_svd_components, kind=kind) for kind in list_bag_kinds(graph)]
    return np.hstack([descriptors(task), *components]) if components else descriptors(task)


def _compute_svd_components(graph: HierarchicalGraph, kind: str) -> np.ndarray:
    tfidf = (
        compute_word_tfidf(graph, True, "english")
        if kind == "words"
        else compute_bag_tfidf(graph, kind)
    )
    # A term that occurs in one instance contributes no similarity to any other.
    shared_terms = tfidf[:, find_nonzero_columns(tfidf, 2)]
    components = l2_normalise_rows(compute_truncated_svd(shared_terms, _COMPONENT_COUNTS[kind]))
    components -= components.mean(0)
    return components * np.float32(
        np.sqrt(_TOTAL_COMPONENT_VARIANCE / max(1e-6, components.var(0).sum()))
    )
