from collections import Counter
from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgbench import HierarchicalGraph
from hgbench.ops.descriptors import STRUCTURAL_DESCRIPTOR_COUNT, descriptors
from hgbench.ops.graphlets import GRAPHLETS, compute_graphlet_frequencies, count_graphlets
from hgbench.ops.segments import compute_segment_quantiles
from hgbench.ops.skipgram import fit_deepwalk, fit_graph2vec
from hgbench.ops.spectrum import compute_spectral_descriptors
from hgbench.ops.wl import count_wl_colours, wl_gram
from tests.helpers import generate_random_graphs, make_single_class_task
from tests.oracles import to_grakel_graphs

# The degree sequence determines a graph of up to four nodes.
GRAPHLET_BY_DEGREES = dict(
    zip(
        [
            "000",
            "011",
            "112",
            "222",
            "0000",
            "0011",
            "1111",
            "0112",
            "0222",
            "1122",
            "1113",
            "2222",
            "1223",
            "2233",
            "3333",
        ],
        GRAPHLETS,
        strict=True,
    )
)


@given(st.integers(0, 10**6))
def test_graphlet_counts_equal_brute_force(seed):
    graphs = generate_random_graphs(seed, graph_count=3, max_nodes=9)
    counts, triangles = count_graphlets(HierarchicalGraph.from_networkx(graphs))
    for row, graph in zip(counts, graphs, strict=True):
        subsets = (graph.subgraph(nodes) for size in (3, 4) for nodes in combinations(graph, size))
        expected = Counter(
            GRAPHLET_BY_DEGREES["".join(sorted(str(degree) for _, degree in subgraph.degree))]
            for subgraph in subsets
        )
        assert row.tolist() == [expected[name] for name in GRAPHLETS]
    assert triangles.tolist() == [
        count for graph in graphs for count in nx.triangles(graph).values()
    ]


def test_graphlet_counts_of_clique_wider_than_one_bitset_word():
    counts, _ = count_graphlets(HierarchicalGraph.from_networkx([nx.complete_graph(130)]))
    assert counts[0].tolist() == [0, 0, 0, 357_760, *[0] * 10, 11_358_880]


def test_graphlet_counts_of_large_star_are_exact():
    counts, _ = count_graphlets(HierarchicalGraph.from_networkx([nx.star_graph(49_999)]))
    assert counts[0, GRAPHLETS.index("star")] == 49_999 * 49_998 * 49_997 // 6
    assert counts[0, GRAPHLETS.index("edge-4")] == 0


def test_instance_smaller_than_graphlet_has_zero_frequencies():
    frequencies = compute_graphlet_frequencies(
        count_graphlets(HierarchicalGraph.from_edges([2, 0, 3], [(0, 1)]))[0]
    )
    assert frequencies.sum(1).tolist() == [0, 0, 1]


def test_wl_gram_matches_hand_computed_values():
    # Degrees {1: 2, 2: 1} and {2: 3}. After a round they share no colour.
    graph = HierarchicalGraph.from_networkx([nx.path_graph(3), nx.cycle_graph(3)])
    assert wl_gram(count_wl_colours(graph, 0)).tolist() == [[5, 3], [3, 9]]
    assert wl_gram(count_wl_colours(graph, 1)).tolist() == [[10, 3], [3, 18]]


@pytest.mark.parametrize("tagged", [False, True])
def test_wl_gram_matches_grakel(tagged):
    grakel = pytest.importorskip("grakel", reason="GraKeL needs Python below 3.13")
    graphs = [nx.connected_watts_strogatz_graph(5 + n, 3, 0.5, seed=n) for n in range(15)]
    for graph in graphs if tagged else ():
        nx.set_node_attributes(graph, {node: node % 3 for node in graph}, "tag")
    graph = HierarchicalGraph.from_networkx(graphs)
    expected = grakel.WeisfeilerLehman(n_iter=3).fit_transform(to_grakel_graphs(graph))
    np.testing.assert_array_equal(wl_gram(count_wl_colours(graph, 3)), expected)


def test_quantiles_agree_with_numpy():
    graph = HierarchicalGraph.from_edges([9, 0, 4])
    values = np.random.default_rng(0).random(13, "f")
    levels = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]
    first, last = (
        np.quantile(segment, levels, method="nearest") for segment in np.split(values, [9])
    )
    np.testing.assert_array_equal(
        compute_segment_quantiles(values, graph), [first, np.zeros(7), last]
    )


@pytest.mark.parametrize("feature_count", [3, 65])
def test_constant_features_standardise_to_zero(feature_count):
    sizes = np.random.default_rng(0).integers(50, 600, 20)
    graph = HierarchicalGraph.from_edges(sizes, features=np.full((sizes.sum(), feature_count), 0.3))
    pooled = descriptors(make_single_class_task(graph))[:, STRUCTURAL_DESCRIPTOR_COUNT:]
    assert pooled.shape[1] == (2 * feature_count if feature_count == 3 else feature_count)
    assert not pooled.any()


def test_spectrum_identifies_communities_and_bipartite_graphs():
    graphs = [
        nx.random_partition_graph([10, 10], 0.9, 0.02, seed=0),
        nx.complete_bipartite_graph(9, 11),
        nx.gnp_random_graph(20, 0.8, seed=0),
    ]
    graphs = [nx.Graph(graph.edges) for graph in graphs]
    top_eigenvalues, bottom_eigenvalues = compute_spectral_descriptors(
        HierarchicalGraph.from_networkx(graphs)
    )[:, -2:].T
    assert (top_eigenvalues.argmax(), bottom_eigenvalues.argmin()) == (0, 1)


@pytest.mark.parametrize(
    "embed",
    [
        lambda graph: fit_graph2vec(graph, 8, epochs=40, sample=1),
        lambda graph: fit_deepwalk(graph, 8),
    ],
)
def test_embeddings_cluster_similar_instances_deterministically(embed):
    graphs = [nx.cycle_graph(20)] * 10 + [nx.wheel_graph(20)] * 10
    graph = HierarchicalGraph.from_networkx(graphs, nx.disjoint_union(*[nx.complete_graph(10)] * 2))
    vectors = embed(graph)
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2)
    assert max(distances[:10, :10].max(), distances[10:, 10:].max()) < distances[:10, 10:].min()
    np.testing.assert_array_equal(vectors, embed(graph))
