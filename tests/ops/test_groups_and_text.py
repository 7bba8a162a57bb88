import tracemalloc
from math import log

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import hgbench
from hgbench.data.builders.text_gcn import build_text_graph, tokenise_corpus
from tests import oracles


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_groups_match_networkx(seed, min_shared):
    rng = np.random.default_rng(seed)
    hub = np.column_stack([np.zeros(400, int), rng.integers(600, size=400)])
    friendships = np.vstack([rng.integers(30, size=(120, 2)), hub])
    memberships = rng.integers([8, 30], size=(60, 2))
    graph = hgbench.build_groups(
        friendships, memberships, np.arange(30.0)[:, None], [0] * 9, min_shared
    )
    expected = oracles.build_reference_groups(friendships, memberships)
    oracles.assert_same_groups(graph, expected)
    shared_counts = np.array(
        [
            [len(set(expected.get(a, ())) & set(expected.get(b, ()))) for a in range(9)]
            for b in range(9)
        ]
    )
    np.testing.assert_array_equal(
        graph.links.toarray(), (shared_counts >= min_shared) & ~np.eye(9, dtype=bool)
    )
    np.testing.assert_array_equal(graph.features[:, 0], graph.members)
    assert graph.adjacency.has_sorted_indices


def test_member_of_thousands_of_groups_uses_little_memory():
    groups = np.arange(6000)
    memberships = np.column_stack([np.tile(groups, 2), np.append(groups + 1, 0 * groups)])
    hgbench.build_groups([(0, 1)], memberships[:3])  # Compile the kernels before tracing.
    tracemalloc.start()
    graph = hgbench.build_groups([(0, 1)], memberships)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (graph.num_links, graph.num_edges) == (0, 1)
    assert peak_bytes < 10e6  # all 36 million overlaps would take 288 MB


def test_text_weights_match_hand_computed_values():
    # Windows of 2: ab, ba | ac | d. So W = 4; a is in 3, b in 2, c in 1; ab pairs twice, ac once.
    graph = build_text_graph([["a", "b", "a"], ["a", "c"], ["d"]], window=2)
    assert graph.ids.tolist() == ["0", "1", "2", "word:a", "word:b", "word:c", "word:d"]
    expected = np.zeros((7, 7))
    expected[3, 4] = log(2 * 4 / (3 * 2))
    expected[3, 5] = log(1 * 4 / (3 * 1))
    expected[0, 3] = 2 * log(3 / 2)
    expected[0, 4] = log(3)
    expected[1, 3] = log(3 / 2)
    expected[1, 5] = expected[2, 6] = log(3)
    np.testing.assert_allclose(graph.links.toarray(), expected + expected.T, rtol=1e-6)
    assert graph.features.nnz == 7


@pytest.mark.parametrize("window", [2, 5, 20])
def test_text_weights_match_loop_implementation(window):
    rng = np.random.default_rng(window)
    documents = [
        [f"w{word}" for word in rng.zipf(1.5, size) % 40]
        for size in [0, 1, *rng.integers(45, size=20)]
    ]
    weights = oracles.compute_reference_text_weights(documents, window)
    oracles.assert_same_text_weights(build_text_graph(documents, window), weights, len(documents))


def test_cleaning_splits_clitics_and_drops_stop_words():
    assert tokenise_corpus(["The cat's GONE, isn't it?"] * 5 + ["rare"]) == [
        ["cat", "'s", "gone", ",", "n't", "?"]
    ] * 5 + [[]]


@pytest.mark.parametrize("container", [list, pd.DataFrame, sparse.coo_matrix])
def test_member_features_accept_list_dataframe_and_sparse(container):
    graph = hgbench.build_groups([], [(0, 0), (0, 1), (1, 1)], container([[1.0], [2.0]]))
    assert sparse.csr_array(graph.features).toarray().tolist() == [[1], [2], [2]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"friendships": [("ann", "bob")]}, "friendships must be"),
        ({"link_weights": [9]}, "its own values"),
    ],
)
def test_invalid_group_argument_is_named_in_error(arguments, message):
    with pytest.raises(hgbench.HGBenchError, match=message):
        hgbench.build_groups(**{"friendships": [], "memberships": [(0, 0), (1, 0)]} | arguments)
