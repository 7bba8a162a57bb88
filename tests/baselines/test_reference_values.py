"""The shared inputs and the torch-free parts of baselines, compared with reference values."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import sparse
from torch_geometric.nn import CorrectAndSmooth

from hgbench import HierarchicalGraph, Task
from hgbench.baselines.propagation import correct_predictions, smooth_predictions
from hgbench.baselines.s2n import translate_links
from hgbench.bench.experiments.trial_selection import compute_soft_accuracy, is_significantly_better
from hgbench.core.strings import Strings
from hgbench.ops.propagation import compute_neighbour_extremes, normalise_symmetrically
from hgbench.ops.skipgram import fit_graph2vec
from hgbench.ops.spectrum import compute_return_probabilities
from hgbench.ops.summary import summarise_instances
from hgbench.ops.wl import count_wl_colours
from tests.baselines.golden_outputs import SPLIT, build_flat_graph, build_hierarchical_graph


def test_correct_and_smooth_equals_pyg():
    graph = build_hierarchical_graph(False)
    graph = replace(graph, links=(graph.links > 0).astype(np.float32))
    task = Task.of(graph, SPLIT, "accuracy")
    links = normalise_symmetrically(graph.links)
    base_probabilities = (
        np.random.default_rng(0).dirichlet(np.ones(3), len(graph)).astype(np.float32)
    )
    reference = CorrectAndSmooth(10, 0.9, 10, 0.5)
    label_arguments = (
        torch.tensor(task.labels).long(),
        torch.tensor(task.train).long(),
        graph.to_pyg()[1],
    )
    corrected = reference.correct(torch.tensor(base_probabilities), *label_arguments)
    assert_allclose(
        correct_predictions(task, links, base_probabilities, 0.9, 10), corrected, atol=1e-5
    )
    smoothed = reference.smooth(corrected, *label_arguments)
    expected = smoothed / smoothed.sum(1, keepdim=True)
    assert_allclose(
        smooth_predictions(task, links, corrected.numpy(), 0.5, 10), expected, atol=1e-4
    )


def test_return_probabilities_are_diagonals_of_transition_powers():
    graph = build_hierarchical_graph(False)
    adjacency = (graph.adjacency.toarray() > 0) * 1.0
    transition = adjacency / adjacency.sum(1, keepdims=True).clip(1)
    expected = [np.diag(np.linalg.matrix_power(transition, steps)) for steps in range(1, 6)]
    assert_allclose(compute_return_probabilities(graph, 5).T, expected, atol=1e-6)


def test_neighbour_extremes_match_known_values():
    links = sparse.csr_array(np.array([[0, 1, 1, 0], [1, 0, 0, 0], [1, 0, 0, 0], [0] * 4], "f"))
    maxima, minima = compute_neighbour_extremes(links, np.array([[5], [-2], [3], [9]]))
    assert_allclose(maxima[:, 0], [3, 5, 5, np.nan])
    assert_allclose(minima[:, 0], [-2, 5, 5, np.nan])


def test_s2n_counts_the_edges_between_two_groups_members():
    graph = build_hierarchical_graph(True)
    member_count = graph.members.max() + 1
    membership = np.zeros((len(graph), member_count))
    member_adjacency = np.eye(member_count)
    membership[np.repeat(np.arange(len(graph)), graph.sizes), graph.members] = 1
    member_adjacency[tuple(graph.members[endpoints] for endpoints in graph.adjacency.nonzero())] = 1
    counts = membership @ member_adjacency @ membership.T * (1 - np.eye(len(graph)))
    nonzero_counts = counts[counts > 0]
    expected = (((counts - nonzero_counts.mean()) / nonzero_counts.std() - 0.5) / 2).clip(0, 1)
    assert expected.any()
    assert_allclose(translate_links(graph, 0.5, 2).toarray(), expected, atol=1e-5)


def test_wl_colours_with_edge_tags_match_networkx_hashes():
    rng = np.random.default_rng(0)
    paths = [nx.path_graph(4) for _ in range(12)]
    for path in paths:
        nx.set_node_attributes(path, "C", "tag")
        nx.set_edge_attributes(path, {e: str(rng.integers(2)) for e in path.edges}, "tag")
    colours = count_wl_colours(HierarchicalGraph.from_networkx(paths, nx.empty_graph(12)), 2)[
        2
    ].toarray()
    hashes = np.array([nx.weisfeiler_lehman_graph_hash(p, "tag", "tag", 2) for p in paths])
    assert len(set(hashes)) > 3
    assert ((colours[:, None] == colours).all(2) == (hashes[:, None] == hashes)).all()


@pytest.mark.parametrize("field", ["features", "node_tags", "edge_tags", "members", "texts"])
def test_summary_depends_on_every_content_field(field):
    graph = build_hierarchical_graph(True)
    if field == "texts":
        replacement = Strings.from_values(list(graph.texts)[::-1])
    else:
        replacement = (
            np.zeros_like(graph.edge_tags)
            if field == "edge_tags"
            else getattr(graph, field)[::-1].copy()
        )
    before, after = (
        summarise_instances(Task.of(variant, SPLIT, "accuracy"))
        for variant in (graph, replace(graph, **{field: replacement}))
    )
    assert np.abs(before @ before.T - after @ after.T).max() > 1


def test_summary_of_flat_graph_is_row_normalised_features():
    features = build_flat_graph().features.toarray()
    actual = summarise_instances(Task.of(build_flat_graph(), SPLIT, "accuracy")).toarray()
    assert_allclose(actual, features / features.sum(1, keepdims=True), atol=1e-6)


def test_trial_score_is_invariant_to_temperature():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.ones(3) * 5, 50)
    y_true = rng.integers(3, size=50)
    sharpened = probabilities**2 / (probabilities**2).sum(1, keepdims=True)
    hits = compute_soft_accuracy(probabilities, y_true, False)
    assert_allclose(compute_soft_accuracy(sharpened, y_true, False), hits)
    assert ((hits > 0.5) == (probabilities.argmax(1) == y_true)).all()


def test_trial_must_improve_by_a_standard_error_without_lower_score():
    noise = np.tile([0.5, -0.5], 50)  # its standard error is 0.05
    assert is_significantly_better([noise + 0.06], [0.0])
    assert not is_significantly_better([noise + 0.04], [3.0])
    assert not is_significantly_better([noise + 0.06], [-0.1])


def test_graph2vec_learns_on_small_data_with_its_defaults():
    graphs = [nx.cycle_graph(8), nx.star_graph(7)] * 20
    embeddings = fit_graph2vec(HierarchicalGraph.from_networkx(graphs))
    embeddings = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    assert (embeddings[2::2] @ embeddings[0]).mean() > (
        embeddings[1::2] @ embeddings[0]
    ).mean() + 0.5
