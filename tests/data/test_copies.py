import numpy as np
import pytest

from hgbench import HierarchicalGraph, Split
from hgbench.data.copies import count_leaked_copies, find_copy_groups


@pytest.mark.parametrize("distinct_count", [5, 8, 12])
def test_frequent_copies_of_a_large_tagged_graph_form_one_group(distinct_count):
    rng = np.random.default_rng(0)
    originals = np.arange(10 * distinct_count) % distinct_count
    nodes = np.arange(12 * len(originals)).reshape(-1, 12)
    graph = HierarchicalGraph.from_edges(
        [12] * len(originals),
        np.column_stack([nodes[:, :-1].ravel(), nodes[:, 1:].ravel()]),
        y=originals % 2,
        node_tags=rng.integers(4, size=(distinct_count, 12))[originals].ravel(),
        instance_features=rng.random((len(originals), 1)),
    )
    np.testing.assert_array_equal(find_copy_groups(graph), originals)


def test_placeholder_text_does_not_make_copies():
    texts = ["n/a"] * 60 + [f"text {index // 2}" for index in range(40)]
    features = np.random.default_rng(0).random((100, 2))
    graph = HierarchicalGraph.from_edges(
        [1] * 100, y=np.arange(100) % 2, texts=texts, instance_features=features
    )
    assert len(np.unique(find_copy_groups(graph))) == 60 + 20


def test_test_instances_with_a_training_or_validation_copy_are_counted():
    split = Split(np.array([0]), np.array([1]), np.array([2, 3, 4, 5]))
    assert count_leaked_copies(split, np.array([0, 1, 0, 1, 4, 4])) == 2
