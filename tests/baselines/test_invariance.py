"""Predictions do not depend on an instance's index or node order."""

import networkx as nx
import numpy as np

import hgbench
from hgbench import HierarchicalGraph, Split, Task
from hgbench.baselines.collective import Collective
from hgbench.ops.spectrum import compute_spectral_descriptors
from tests.helpers import generate_random_graphs


def permute_nodes(graph, seed):
    order = np.random.default_rng(seed).permutation(len(graph))
    return nx.from_numpy_array(nx.to_numpy_array(graph)[order][:, order], edge_attr=None)


def test_spectral_descriptors_are_equal_for_isomorphic_instances():
    symmetric = [nx.barbell_graph(6, 3), nx.petersen_graph(), nx.star_graph(7), nx.path_graph(40)]
    graphs = [*generate_random_graphs(0, graph_count=30, max_nodes=40), *symmetric]
    copies = [permute_nodes(graph, seed) for seed, graph in enumerate(graphs)]
    descriptors = compute_spectral_descriptors(HierarchicalGraph.from_networkx(graphs + copies))
    np.testing.assert_allclose(*np.split(descriptors, 2), atol=1e-5)


def test_collective_predicts_the_same_for_isomorphic_instances():
    y = np.arange(60) % 2
    graphs = [nx.gnp_random_graph(15, 0.2 + 0.1 * label, seed=i) for i, label in enumerate(y)]
    graphs += [permute_nodes(graph, seed) for seed, graph in enumerate(graphs[40:])]
    graph = HierarchicalGraph.from_networkx(graphs, labels=[*y, *y[40:]])
    task = Task.of(graph, Split(np.arange(30), np.arange(30, 40), np.arange(40, 80)))
    probabilities = Collective(trees=20).fit_predict(task)
    np.testing.assert_allclose(probabilities[40:60], probabilities[60:], atol=1e-4)


class FirstNodeDegree(hgbench.Method):
    name = "first-node-degree"
    uses = "instances"

    def fit_predict(self, task):
        degrees = np.append(task.graph.degrees, 0)[task.graph.offsets[:-1]]
        return np.eye(task.graph.num_classes)[degrees % task.graph.num_classes]


def test_check_fails_a_method_that_depends_on_node_order():
    failed = [finding.check for finding in hgbench.check(FirstNodeDegree) if finding.problem]
    assert failed == ["predicts the same for isomorphic instances"]
