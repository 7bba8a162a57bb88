"""The ids and the order of instances leak no labels."""

import numpy as np
import pytest
from scipy import stats

import hgbench
from hgbench.data import catalogue
from hgbench.data.build_result import shuffle_instances
from hgbench.data.building import run_builder
from hgbench.data.files.tables.columns import get_natural_sort_key
from hgbench.data.splits import find_representatives, parse_splits

ENTRIES = [catalogue.get_entry(name) for name in catalogue.list_names()]
PINNED_NAMES = [
    pytest.param(entry.name, marks=pytest.mark.slow if entry.name == "ecreact" else ())
    for entry in ENTRIES
    if entry.content
]


def load_graph_and_splits(name, request):
    entry = catalogue.get_entry(name)
    if entry.sources:
        request.getfixturevalue("mirror")
    if name == "arxiv":  # Its labels, ids and order do not depend on BERT.
        splits = parse_splits((entry.directory / "splits.json").read_text())
        return shuffle_instances(run_builder(entry, {}).graph, ()).graph, splits
    dataset = hgbench.load(name, **({"scale": 0.05} if name == "qq-sim" else {}))
    return dataset.graph, dataset.splits


def compute_autocorrelation_p_value(labels):
    match_probability = np.sum((np.bincount(labels) / len(labels)) ** 2)
    return stats.binom.sf(np.sum(labels[1:] == labels[:-1]) - 1, len(labels) - 1, match_probability)


def assert_order_leaks_no_labels(graph, splits):
    test = np.sort(splits[0].test)
    ids = graph.ids
    for order in (
        test,
        sorted(test, key=lambda index: get_natural_sort_key(ids[index])),
        test[np.argsort(ids[test])],
    ):
        assert compute_autocorrelation_p_value(graph.y[order]) > 1e-3
    assert all(instance_id.removeprefix("DB").isdigit() for instance_id in ids[test])


def assert_prefixes_are_stratified(graph, splits):
    for split in splits:
        prefix_counts = np.eye(graph.num_classes)[graph.y[split.train]].cumsum(0)
        expected = (
            np.arange(1, len(prefix_counts) + 1)[:, None] * prefix_counts[-1] / len(prefix_counts)
        )
        # Each class can be off by half an instance, which adds up to several for a large class.
        assert (
            np.abs(prefix_counts - expected)
            <= 1 + prefix_counts[-1] / len(prefix_counts) * graph.num_classes / 2
        ).all()


def assert_no_duplicates_span_subsets(graph, splits):
    representatives = find_representatives(graph)
    for split in splits:
        distinct_count = len(set(representatives[np.concatenate(split)]))
        assert sum(len(set(representatives[subset])) for subset in split) == distinct_count


@pytest.mark.parametrize("name", PINNED_NAMES)
def test_pinned_splits_are_stratified_and_leak_no_labels(name, request):
    graph, splits = load_graph_and_splits(name, request)
    assert_order_leaks_no_labels(graph, splits)
    assert_prefixes_are_stratified(graph, splits)
    if name in ("mizar", "metabolites", "rhea", "webkb", "ecreact"):
        assert_no_duplicates_span_subsets(graph, splits)


def test_unpinned_datasets_are_shuffled():
    assert not any(entry.keeps_order for entry in ENTRIES if not entry.content)


def test_shuffle_removes_order_leak_and_preserves_subsets():
    y = np.repeat([0, 1, 2], 100)
    graph = hgbench.HierarchicalGraph.from_edges(
        1 + y, y=y, ids=[f"class{label}/{index}" for index, label in enumerate(y)]
    )
    split = hgbench.Split(np.arange(0, 300, 3)[::-1], np.arange(1, 300, 3), np.arange(2, 300, 3))
    shuffled_graph, (shuffled_split,), source_ids = shuffle_instances(graph, [split])
    assert (
        compute_autocorrelation_p_value(graph.y)
        < 1e-3
        < compute_autocorrelation_p_value(shuffled_graph.y)
    )
    assert shuffled_graph.ids.tolist() == list(map(str, range(300)))
    assert (shuffled_graph.sizes - 1).tolist() == shuffled_graph.y.tolist()
    assert np.array(source_ids)[shuffled_split.train].tolist() == graph.ids[split.train].tolist()
    assert set(np.array(source_ids)[shuffled_split.test]) == set(graph.ids[split.test])


def test_mizar_exposes_no_symbol_names(mirror):
    graph = hgbench.load("mizar").graph
    assert graph.texts is None
    assert graph.node_texts is None
    assert graph.node_ids is None
    assert max(map(len, graph.node_tag_names)) == len("number")


def test_mizar_splits_are_chronological(mirror):
    dataset = hgbench.load("mizar")
    graph = dataset.graph
    library_order = (mirror / "mizar/seq_tl").read_text().split()
    index_by_name = {name: index for index, name in enumerate(library_order)}
    times = np.array([index_by_name[name] for name in dataset.source_ids])
    for split in dataset.splits:
        for label in range(graph.num_classes):
            train, valid, test = (times[subset[graph.y[subset] == label]] for subset in split)
            assert train.max() < valid.min() <= valid.max() < test.min()


def test_webkb_texts_have_no_server_header(mirror):
    texts = hgbench.load("webkb").graph.texts
    assert not [
        text for text in texts if text.lower().startswith(("date:", "mime-version:", "server:"))
    ]


@pytest.mark.parametrize(
    "entry",
    [entry for entry in ENTRIES if entry.content and entry.kind != "flat"],
    ids=lambda entry: entry.name,
)
def test_hierarchical_card_has_figure_and_four_scores(entry):
    card = (entry.directory / "README.md").read_text()
    levels = ("the bag of node content", "instances with their edges", "links alone", "both levels")
    has_leaderboard = entry.name != "ecreact"
    assert [f"| {level}" in card for level in levels] == [has_leaderboard] * len(levels)
    assert (entry.directory / "instance.png").stat().st_size > 5000
    assert entry.simulated or entry.shortcuts["fingerprint"] == entry.id.fingerprint
