import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

import hgbench
from hgbench.data import catalogue
from hgbench.data.build_result import shuffle_instances
from hgbench.data.builders.ciao import read_reviews
from hgbench.data.building import build_dataset
from hgbench.data.digests import compute_content_digest
from hgbench.data.loading import load_unencoded_graph
from hgbench.data.splits import draw_splits, parse_splits
from hgbench.data.statistics import compute_statistics
from tests import oracles

PINNED_NAMES = [name for name in catalogue.list_names() if catalogue.get_entry(name).content]


def get_source_order(dataset):
    return np.argsort(np.array(dataset.source_ids, int))


@pytest.mark.parametrize("name", catalogue.list_names())
def test_entry_is_either_pinned_or_documents_its_testing(name):
    entry = catalogue.get_entry(name)
    assert bool(entry.content) != bool(entry.tested)


@pytest.mark.parametrize("name", catalogue.list_names())
def test_summary_discloses_simulated_data(name):
    entry = catalogue.get_entry(name)
    assert entry.simulated == entry.summary.startswith("Simulated")


@pytest.mark.parametrize("name", catalogue.list_names())
def test_sources_have_https_url_and_sha256(name):
    entry = catalogue.get_entry(name)
    assert all(
        source.url.startswith("https://") and len(source.sha256) == 64 for source in entry.sources
    )


@pytest.mark.parametrize("name", PINNED_NAMES)
def test_committed_splits_do_not_leak(name):
    entry = catalogue.get_entry(name)
    splits = parse_splits((entry.directory / "splits.json").read_text())
    assert len(splits) == entry.protocol.splits
    for split in splits:
        assert len(np.unique(np.concatenate(split))) == sum(map(len, split))
        np.testing.assert_array_equal(split.test, splits[0].test)
        if entry.protocol.train:
            assert list(map(len, split)) == [
                entry.protocol.train,
                entry.protocol.valid,
                entry.protocol.test,
            ]


@given(st.lists(st.integers(5, 60), min_size=2, max_size=5))
def test_every_prefix_of_a_training_set_is_stratified(class_sizes):
    y = np.repeat(np.arange(len(class_sizes)), class_sizes)
    for split in draw_splits(y, len(y) // 2, len(y) // 5, len(y) // 5, count=2):
        prefix_counts = np.eye(len(class_sizes))[y[split.train]].cumsum(0)
        prefix_lengths = np.arange(1, len(prefix_counts) + 1)[:, None]
        expected_counts = prefix_lengths * np.array(class_sizes) / len(y)
        assert np.abs(prefix_counts - expected_counts).max() < 2.5


def test_synthetic_matches_its_recipe():
    graph = hgbench.load("synthetic").graph
    statistics = compute_statistics(hgbench.load("synthetic"))
    assert statistics["links"] == 5278
    assert statistics["isolated"] == 0
    assert statistics["homophily"] == 0.81
    assert graph.sizes.min() == 100
    assert graph.sizes.max() == 200
    assert np.diff(graph.links.indptr).max() > 40
    path_graphs = graph.select(graph.y == 6)
    assert path_graphs.degrees.max() == 2
    assert (
        np.mean(np.abs(np.subtract(*path_graphs.adjacency.nonzero())) == 1) < 0.05
    )  # Nodes are shuffled.


def test_generate_applies_noise_and_homophily():
    graph = hgbench.generate([10] * 7, nodes=(20, 30), links=100, homophily=0.2, noise=0.3)
    assert (np.diff(graph.adjacency.indptr[graph.offsets]) == 4 * graph.sizes).all()
    assert np.equal(*graph.y[np.array(graph.links.nonzero())]).mean() == 0.2


def test_generate_rejects_too_many_links():
    with pytest.raises(hgbench.HGBenchError, match="too few pairs"):
        hgbench.generate([5, 5])


def test_qq_simulation_matches_published_statistics():
    graph = hgbench.load("qq-sim", scale=0.04).graph
    edge_counts = np.diff(graph.adjacency.indptr[graph.offsets]) / 2
    for label, mean_size, mean_edge_count in ((0, 365, 1586), (1, 147, 395)):
        assert graph.sizes[graph.y == label].mean() == pytest.approx(mean_size, rel=0.01)
        assert edge_counts[graph.y == label].mean() == pytest.approx(mean_edge_count, rel=0.06)
    assert graph.y[graph.links[graph.y == 1].indices].mean() > 0.5


def test_full_qq_simulation_matches_published_link_density():
    statistics = catalogue.get_entry("qq-sim").statistics
    assert statistics["links"] / (37_836 * 37_835 / 2) == pytest.approx(0.0027, rel=0.02)


@pytest.mark.parametrize(
    "name", ["ciao", "drugs", "r8", "mr", "mizar", "metabolites", "rhea", "webkb"]
)
def test_real_builds_match_their_committed_statistics(name, mirror):
    assert compute_statistics(hgbench.load(name)) == catalogue.get_entry(name).statistics


def test_arxiv_is_pinned_before_bert_is_needed(mirror):
    graph = load_unencoded_graph("arxiv")
    assert (
        compute_content_digest(shuffle_instances(graph, ()).graph)
        == catalogue.get_entry("arxiv").content
    )
    assert np.bincount(graph.y).tolist() == [204, 1594, 83, 1044, 639]
    assert graph.num_links == 19_136
    assert len({text.partition("\n")[0].lower() for text in graph.texts}) == 3564


def test_ciao_equals_networkx(mirror):
    entry = catalogue.get_entry("ciao")
    trust, memberships, _ = read_reviews(entry, entry.recipe["categories"], 10)
    expected = oracles.build_reference_groups(trust, memberships[memberships[:, 0] % 10 == 0])
    dataset = hgbench.load("ciao")
    oracles.assert_same_groups(dataset.graph.select(get_source_order(dataset)), expected)


def test_ciao_features_are_independent_of_thread_count(mirror):
    features = []
    for thread_count in (1, 2):
        with threadpool_limits(thread_count):
            features.append(build_dataset(catalogue.get_entry("ciao"), {})[0].graph.features)
    np.testing.assert_array_equal(*features)


@pytest.mark.parametrize("name", ["cora", "citeseer", "pubmed"])
def test_citation_graph_equals_pyg_planetoid(name, mirror):
    from torch_geometric.datasets import Planetoid

    shutil.copytree(mirror / "planetoid", f"{name}/raw", copy_function=shutil.copyfile)
    expected = Planetoid(".", name)[0]
    dataset = hgbench.load(name)
    graph = dataset.graph.select(get_source_order(dataset))
    is_labelled = graph.y >= 0
    source_indices = np.array(dataset.source_ids, int)
    np.testing.assert_array_equal(graph.features.toarray(), expected.x)
    np.testing.assert_array_equal(graph.y[is_labelled], expected.y[is_labelled])
    assert (~is_labelled).sum() == (15 if name == "citeseer" else 0)
    assert set(zip(*graph.to_pyg()[1].tolist(), strict=True)) == set(
        zip(*expected.edge_index.tolist(), strict=True)
    )
    for indices, mask in zip(
        dataset.splits[0], (expected.train_mask, expected.val_mask, expected.test_mask), strict=True
    ):
        np.testing.assert_array_equal(np.sort(source_indices[indices]), np.flatnonzero(mask))
