import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader

from hgbench import HGBenchError, HierarchicalGraph
from hgbench.bench.methods.synthetic_fixtures import build_toy_graph
from hgbench.core.features import compute_node_inputs, compute_structural_features
from tests.helpers import assert_same_graph, generate_random_graphs

build_graph = HierarchicalGraph.from_edges


def test_networkx_round_trip_preserves_edges_and_labels():
    graphs = generate_random_graphs(0)
    graph = HierarchicalGraph.from_networkx(
        graphs, nx.path_graph(8), ["b", "a", None, -1, "a", "b", "a", "a"]
    )
    assert graph.class_names == ("a", "b")
    assert graph.y.tolist() == [1, 0, -1, -1, 0, 1, 0, 0]
    assert graph.num_links == 7
    for index, expected in enumerate(graphs):
        assert nx.utils.edges_equal(graph.to_networkx(index).edges, expected.edges)
        assert len(graph.to_networkx(index)) == len(expected)


def test_to_pyg_matches_pyg_collation():
    graph = build_toy_graph(last_size=0)
    (batch, _) = graph.to_pyg()
    expected = Batch.from_data_list(list(graph))
    for key in ("x", "edge_index", "y", "batch", "ptr", "node_tag"):
        assert torch.equal(batch[key], expected[key])
    assert torch.equal(batch[5].edge_index, graph[5].edge_index)


def test_graph_works_with_pyg_data_loader():
    loader = DataLoader(build_toy_graph(last_size=0), batch_size=40)
    assert [batch.num_graphs for batch in loader] == [40, 20]


def test_pyg_round_trip_preserves_edges_links_and_inputs():
    graph = build_toy_graph(last_size=0)
    _, link_index = graph.to_pyg()
    restored = HierarchicalGraph.from_pyg(list(graph), link_index)
    for name in ("adjacency", "links"):
        assert (getattr(restored, name) != getattr(graph, name)).nnz == 0
    np.testing.assert_array_equal(restored.features, compute_node_inputs(graph))


def test_non_contiguous_batch_matches_pyg_collation():
    graph = build_toy_graph(last_size=0)
    indices = [7, 59, 2, 30]
    actual = graph.pyg_batch(indices)
    expected = Batch.from_data_list(graph[indices])
    for key in ("x", "edge_index", "y", "batch", "ptr", "node_tag"):
        assert torch.equal(actual[key], expected[key])


def test_pyg_views_contain_standardised_inputs():
    graph = build_graph([2, 1], [(0, 1)], features=[[1], [1], [4]], node_tags=[0, 1, 1])
    low = -(0.5**0.5)
    high = 2**0.5
    np.testing.assert_allclose(graph.to_pyg()[0].x, [[low, 1, 0], [low, 0, 1], [high, 0, 1]], 1e-6)
    # A selection keeps the parent's standardisation, so that a trained model applies to it.
    np.testing.assert_array_equal(graph.select([1])[0].x, graph[1].x)
    assert graph.num_features == 3


def test_featureless_nodes_get_structural_features():
    graph = build_graph([4], [(0, 1), (0, 2)])
    x = compute_structural_features(graph.degrees, graph.sizes)
    np.testing.assert_allclose(graph[0].x, (x - x.mean(0)) / x.std(0), atol=1e-6)
    np.testing.assert_allclose(x[[0, 3]], [[np.log(3), 1 / 3, 0.5], [0, 1, 0]], rtol=1e-6)


@pytest.mark.parametrize(
    "labels",
    [
        torch.tensor([7, -1, 3]),
        np.array([7, -1, 3]),
        ["7", "", "3"],
        pd.Series(["7", pd.NA, "3"], dtype="string"),
    ],
)
def test_networkx_labels_are_read_by_value(labels):
    graph = HierarchicalGraph.from_networkx(generate_random_graphs(0, graph_count=3), labels=labels)
    assert (graph.y.tolist(), graph.class_names) == ([1, -1, 0], ("3", "7"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"labels": {0: "a", 1: "b"}}, "not a dict"),
        ({"labels": ["a", 1]}, "all strings or all numbers"),
        ({"graphs": nx.path_graph(2)}, "Graph objects, not of int"),
    ],
)
def test_from_networkx_rejects_invalid_arguments(arguments, message):
    with pytest.raises(HGBenchError, match=message):
        HierarchicalGraph.from_networkx(
            **{"graphs": generate_random_graphs(0, graph_count=2)} | arguments
        )


def make_single_edge_instance(**attributes):
    return Data(**{"edge_index": torch.tensor([[0], [1]]), "num_nodes": 2} | attributes)


def test_from_pyg_keeps_attributes_missing_from_first_instance():
    instances = [
        Data(num_nodes=0),
        make_single_edge_instance(y=1, x=torch.ones(2, 1), edge_tag=torch.tensor([3])),
    ]
    graph = HierarchicalGraph.from_pyg(instances)
    assert graph.y.tolist() == [-1, 1]
    assert graph.adjacency.toarray().tolist() == [[0, 1], [1, 0]]
    assert graph.features.tolist() == [[1], [1]]
    assert graph.edge_tags.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("instances", "link_index", "message"),
    [
        (
            [make_single_edge_instance(), make_single_edge_instance(x=torch.ones(2, 1))],
            None,
            "Only 1 of 2 instances",
        ),
        (
            [
                make_single_edge_instance(x=torch.ones(1, 1)),
                make_single_edge_instance(x=torch.ones(3, 1)),
            ],
            None,
            "x has the shape",
        ),
        ([make_single_edge_instance(y=torch.tensor([0.7]))], None, "not 0.7"),
        ([make_single_edge_instance(y=torch.tensor([0, 1]))], None, "one class index"),
        (
            [
                make_single_edge_instance(edge_index=torch.tensor([[2], [3]])),
                make_single_edge_instance(),
            ],
            None,
            "edges of instance 0",
        ),
        (
            [make_single_edge_instance(), make_single_edge_instance()],
            torch.tensor([[0, 1]]),
            "link_index must have the shape",
        ),
        (make_single_edge_instance(), None, "list of Data objects"),
    ],
)
def test_from_pyg_rejects_invalid_instances(instances, link_index, message):
    with pytest.raises(HGBenchError, match=message):
        HierarchicalGraph.from_pyg(instances, link_index)


@pytest.mark.parametrize("is_labelled", [True, False])
def test_from_pyg_treats_batch_and_list_equally(is_labelled):
    instances = list(build_toy_graph(last_size=0))
    for instance in [] if is_labelled else instances:
        del instance.y
    batch = Batch.from_data_list(instances)
    assert_same_graph(HierarchicalGraph.from_pyg(batch), HierarchicalGraph.from_pyg(instances))


def test_pyg_round_trip_keeps_wide_features_sparse():
    graph = build_graph([1] * 9000, features=sparse.eye_array(9000))
    restored = HierarchicalGraph.from_pyg(*graph.to_pyg())
    assert sparse.issparse(restored.features)
    assert (restored.features != graph.features).nnz == 0


def test_networkx_round_trip_preserves_edge_tags():
    graph = build_graph(
        [3, 1], [(2, 0), (0, 1)], edge_tags=[0, 1], edge_tag_names=["double", "single"]
    )
    views = [graph.to_networkx(index) for index in range(2)]
    assert_same_graph(HierarchicalGraph.from_networkx(views), graph)
