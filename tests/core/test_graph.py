import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

from hgbench import HGBenchError, HierarchicalGraph
from hgbench.bench.methods.synthetic_fixtures import build_toy_graph
from hgbench.core.features import compute_node_inputs, standardise
from hgbench.core.strings import Strings
from tests.helpers import assert_same_graph

build_graph = HierarchicalGraph.from_edges


def test_duplicates_direction_and_self_loops_are_ignored():
    expected = build_graph([3, 2], [(0, 1), (3, 4)], [(0, 1)])
    assert_same_graph(
        build_graph([3, 2], [(1, 0), (0, 1), (0, 1), (2, 2), (4, 3)], [(1, 0), (0, 1), (1, 1)]),
        expected,
    )
    assert (expected.num_edges, expected.num_links) == (2, 1)


def test_counts_include_isolated_nodes_and_empty_instances():
    graph = build_graph([2, 3, 0], [(0, 1)])
    assert (len(graph), graph.num_nodes, graph.links.shape) == (3, 5, (3, 3))
    assert [instance.num_nodes for instance in graph] == [2, 3, 0]
    assert graph.to_pyg()[0].num_graphs == 3
    assert len(graph.to_networkx(-2)) == 3


def test_directed_link_matrix_is_symmetrised():
    links = build_graph(
        [1, 1, 1], links=sparse.csr_array([[1.0, 2, 0], [5, 0, 0], [0, 3, 0]])
    ).links
    assert links.toarray().tolist() == [[0, 5, 0], [5, 0, 3], [0, 3, 0]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": [(1, 2)]}, "different instances"),
        ({"edges": [(0, 9)]}, "index 9"),
        ({"edges": sparse.eye_array(3)}, "shape"),
        ({"links": [(0, -1)]}, "index -1"),
        ({"links": [(0, 1)], "link_weights": [-1]}, "positive"),
        ({"y": [0]}, "y has 1 rows"),
        ({"y": [0, 2], "class_names": ["a", "b"]}, "y must be between -1 and 1"),
        ({"y": [0, 20240101]}, "got 20240101"),
        ({"y": [0.2, 1]}, "y must contain integers, not 0.2"),
        ({"y": [0, np.inf]}, "not inf"),
        ({"y": ["10", "20"]}, "not '10'"),
        ({"y": np.eye(2)}, "y must be a vector"),
        ({"y": {0: 1, 1: 0}}, "not a dict"),
        ({"ids": [1, "1"]}, "ids contains '1' more than once"),
        ({"ids": ["a", None]}, "missing value at index 1"),
        ({"class_names": ["a", "a"]}, "more than once"),
        ({"feature": np.ones((4, 1))}, "Did you mean 'features'"),
        ({"features": [["a"]] * 4}, "rows of numbers"),
        ({"texts": "ab"}, "not a str"),
        ({"links": [(0, 1)], "link_weights": [1, 2]}, "one weight or tag each"),
        ({"links": sparse.eye_array(2), "link_weights": [1]}, "its own values"),
        ({"members": [0.1, 0.2, 0.1, 0.3]}, "members must contain integers"),
        ({"node_tags": [0, 0, 0, 1.5]}, "node_tags must contain integers"),
        ({"edges": [(0, 1)], "edge_tags": [2**32]}, "edge_tags must be between"),
        ({"features": np.ones((4, 2)), "feature_names": ["a"]}, "1 feature_names for 2"),
        ({"features": np.ones((3, 1))}, "features has 3 rows"),
        ({"features": np.full((4, 1), np.nan)}, "4 feature values"),
        ({"node_tags": [0, 0, 0, -1]}, "node_tags must be between"),
    ],
)
def test_from_edges_rejects_invalid_arguments(arguments, message):
    with pytest.raises(HGBenchError, match=message):
        build_graph([2, 2], **arguments)


@pytest.mark.parametrize(("sizes", "message"), [([2, -1], "-1 nodes"), ([1.5, 2], "not 1.5")])
def test_negative_or_fractional_sizes_are_rejected(sizes, message):
    with pytest.raises(HGBenchError, match=message):
        build_graph(sizes)


@pytest.mark.parametrize(
    "y",
    [
        [1, None, 0],
        [[1], [-1], [0]],
        np.array([1, np.nan, 0]),
        pd.Series([1, pd.NA, 0], dtype="Int64"),
        torch.tensor([1, -1, 0]),
        list(torch.tensor([1.0, -1, 0])),
    ],
)
def test_labels_are_independent_of_container_type(y):
    graph = build_graph([1, 1, 1], y=y)
    assert (graph.y.tolist(), graph.class_names) == ([1, -1, 0], ("0", "1"))


def test_ids_texts_and_members_are_read_by_value():
    graph = build_graph(
        [2, 1], ids=torch.tensor([5, 6]), texts=["nan", np.nan], members=pd.Series(["b", "a", "b"])
    )
    assert graph.ids.tolist() == ["5", "6"]
    assert list(graph.texts) == ["nan", ""]
    assert graph.members.tolist() == [1, 0, 1]


def test_labels_are_readonly():
    with pytest.raises(ValueError, match="read-only"):
        build_toy_graph().y[0] = 1


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, torch.from_numpy])
def test_writable_input_arrays_are_copied(convert):
    x = convert(np.ones((2, 1), np.float32))
    tags = np.zeros(2, np.int32)
    graph = build_graph([2], features=x, node_tags=tags, members=tags)
    x *= 7
    tags += 1
    assert (graph.features.sum(), graph.node_tags.sum(), graph.members.sum()) == (2, 0, 0)


def test_memory_mapped_features_are_validated():
    np.save("x.npy", np.ones((2, 1)))
    assert build_graph([2], features=np.load("x.npy", mmap_mode="r")).features.dtype == np.float32
    np.save("y.npy", np.full((2, 1), np.nan, np.float32))
    with pytest.raises(HGBenchError, match="2 feature values"):
        build_graph([2], features=np.load("y.npy", mmap_mode="r"))


def test_integers_slices_and_tensors_select_instances():
    graph = build_toy_graph()
    for selector in (3, slice(3, 4), torch.tensor([3])):
        assert graph.select(selector).ids.tolist() == ["3"]
    assert [instance.num_nodes for instance in graph[torch.tensor([3])]] == [graph.sizes[3]]


def test_select_rejects_ids():
    with pytest.raises(HGBenchError, match="not by '3'"):
        build_toy_graph().select(["3"])


def test_masks_and_negative_indices_match_plain_indices():
    graph = build_toy_graph()
    assert_same_graph(graph.select([-2]), graph.select([58]))
    assert_same_graph(graph.select(graph.y == 1), graph.select(range(1, 60, 3)))
    assert np.flatnonzero(graph.with_labels(np.arange(60) == 7).y >= 0).tolist() == [7]


def test_unsorted_sparse_features_are_not_mutated():
    features = sparse.csr_array(([1.0, 9, 2, 8], np.int32([2, 0, 1, 0]), np.int32([0, 2, 4])))
    graph = build_graph([1, 1], features=features)
    assert graph.features.has_canonical_format
    assert (
        graph.features.toarray().tolist() == features.toarray().tolist() == [[9, 0, 1], [8, 2, 0]]
    )


def test_constant_and_huge_features_are_standardised():
    assert standardise(np.float32([[0.1, 1e30], [0.1, 3e30]])).tolist() == [[0, -1], [0, 1]]


def test_node_inputs_have_feature_and_tag_columns():
    assert compute_node_inputs(build_toy_graph()).shape[1] == 4 + 3


def test_strings_index_like_a_list():
    words = ["é", "", "007"]
    strings = Strings.from_values(words)
    assert list(strings) == words
    assert strings[-1] == "007"
    assert strings[1:] == words[1:]
    assert strings[np.array([2, 0])] == ["007", "é"]


def test_sliced_strings_survive_buffer_round_trip():
    words = ["é", "", "007"]
    strings = Strings.from_values(words)
    assert list(Strings.from_buffers(*Strings(strings.arrow[1:]).to_buffers())) == words[1:]
