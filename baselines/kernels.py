"""Graph kernels with an SVM, whose C is selected on the validation set."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hgbench import Choice, Method, Task

if TYPE_CHECKING:
    from scipy import sparse

    from hgbench import HierarchicalGraph

C_VALUES = (0.1, 1, 10, 100, 1000)


@dataclass
class GraphletSVM(Method):
    """An SVM on the exact relative frequencies of all 3- and 4-node graphlets.

    The frequencies span many orders of magnitude, so the features are their standardised
    logarithms.
    """

    name = "gk-svm"
    uses = "instances"
    needs = ("edges",)
    citation = "Shervashidze et al. Efficient Graphlet Kernels for Large Graph Comparison. 2009"
    max_seeds = 1
    space = {"logarithms": Choice(True, False)}
    logarithms: bool = True
    """Whether to take the logarithms of the graphlet frequencies before standardising."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.core.features import standardise
        from hgbench.ops.graphlets import (
            compute_graphlet_frequencies,
            compute_log_graphlet_frequencies,
            count_graphlets,
        )
        from hgbench.ops.linear import fit_svm_path

        counts, _ = task.cached(count_graphlets)
        features = standardise(
            (compute_log_graphlet_frequencies if self.logarithms else compute_graphlet_frequencies)(
                counts
            )
        )
        return task.best(fit_svm_path(task, features / np.sqrt(features.shape[1]), C_VALUES))


@dataclass
class WLSVM(Method):
    """An SVM on the normalised Weisfeiler-Lehman subtree kernel, with the depth on validation.

    The initial colours are the node tags, or the degrees if there are no tags.
    """

    name = "wl-svm"
    revision = 2
    uses = "instances"
    needs = ("edges",)
    citation = "Shervashidze et al. Weisfeiler-Lehman Graph Kernels. 2011"
    max_seeds = 1
    space = {"max_depth": Choice(1, 2, 3, 4, 5)}
    max_depth: int = 3
    """The maximum number of Weisfeiler-Lehman iterations."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from scipy import sparse

        from hgbench.ops.bags import l2_normalise_rows
        from hgbench.ops.linear import fit_svm_path
        from hgbench.ops.wl import count_wl_colours

        counts_by_round = task.cached(count_wl_colours, rounds=self.max_depth)
        features_by_depth = (
            l2_normalise_rows(sparse.hstack(counts_by_round[: depth + 1], "csr"))
            for depth in range(len(counts_by_round))
        )
        return task.best(
            predictions
            for features in features_by_depth
            for predictions in fit_svm_path(task, features, C_VALUES)
        )


@dataclass
class ShortestPathSVM(Method):
    """An SVM on GraKeL's normalised shortest-path kernel; an example of wrapping a library."""

    name = "sp-svm"
    uses = "instances"
    needs = ("edges", "small-instances")
    requires = ("grakel", "kernels")
    citation = "Borgwardt and Kriegel. Shortest-Path Kernels on Graphs. 2005"
    max_seeds = 1

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.ops.bags import l2_normalise_rows
        from hgbench.ops.linear import fit_svm_path

        return task.best(
            fit_svm_path(task, l2_normalise_rows(task.cached(count_shortest_paths)), C_VALUES)
        )


def count_shortest_paths(graph: HierarchicalGraph) -> sparse.csr_array:
    """Count each (tag, tag, distance) triple in each instance, using GraKeL."""
    from grakel import Graph, ShortestPath
    from sklearn.feature_extraction import DictVectorizer

    from hgbench.core.sparse import as_csr

    # GraKeL raises on a graph without edges; such an instance keeps its zero vector.
    indices_with_edges = np.flatnonzero(graph.degree_sums)
    tags = np.zeros(graph.num_nodes, int) if graph.node_tags is None else graph.node_tags
    graphs = (
        Graph(
            graph.adjacency[start:stop, start:stop].toarray(),
            dict(enumerate(tags[start:stop].tolist())),
        )
        for start, stop in zip(
            graph.offsets[indices_with_edges], graph.offsets[indices_with_edges + 1], strict=True
        )
    )
    counts = ShortestPath().fit(graphs).X
    counts_by_index = dict(zip(indices_with_edges.tolist(), counts.values(), strict=True))
    return as_csr(
        DictVectorizer().fit_transform(
            counts_by_index.get(index, {}) for index in range(len(graph))
        )
    )
