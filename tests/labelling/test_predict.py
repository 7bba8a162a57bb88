import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hgbench
from hgbench import HierarchicalGraph
from hgbench.bench.methods.discovery import get_registry
from hgbench.bench.methods.synthetic_fixtures import build_toy_graph
from hgbench.bench.running.resources import Resources
from hgbench.data.copies import find_copy_groups
from hgbench.data.loading import load
from hgbench.labelling.explanation import explain_instance
from hgbench.labelling.folds import DEFAULT_FOLD_COUNT, make_label_folds
from hgbench.labelling.prediction import Labelling, has_evidence

QUICK = {"settings": {"trees": 20}, "debug": True}


def test_predict_succeeds_with_five_labels_per_class_and_no_links(cli):
    full_graph = build_toy_graph(last_size=0, links=False)
    graph = replace(full_graph.with_labels(range(15)), texts=None, class_names=("=a", "-1", "c"))
    exit_code, stdout, _ = cli(
        "predict", load(hgbench.Dataset("few", graph, ())).folder, "--out", "p.csv", "--jobs", 1
    )
    table = pd.read_csv("p.csv", dtype={"label": str}, na_filter=False)
    assert exit_code == 0
    assert "15 labels in 5 folds" in stdout
    assert table.columns.tolist() == [
        "id",
        "label",
        "confidence",
        "p_=a",
        "p_-1",
        "p_c",
        "flag",
        "reason",
        "similar",
    ]
    assert (table["label"] == np.array(["'=a", "-1", "c"])[full_graph.y[table["id"]]]).mean() > 0.85
    assert table.loc[table["flag"] != "", "id"].tolist() == [59]
    np.testing.assert_allclose(table["confidence"], table.iloc[:, 3:6].max(axis=1))


@pytest.mark.parametrize("label_count", [6, 9, 12])
def test_predict_accepts_fewer_than_five_labels_per_class(label_count):
    full_graph = build_toy_graph()
    table = hgbench.predict(
        full_graph.with_labels(range(label_count)), settings={"trees": 20}, jobs=1
    )
    assert (table["label"].astype(int) == full_graph.y[label_count:]).mean() > 0.85


def test_predict_rejects_output_file_without_predictions(toy, cli):
    Path("labels.csv").write_text("id,label,confidence,reviewer\n")
    assert "holds no predictions" in cli("predict", toy.folder, "--out", "labels.csv")[2]


def test_predict_rejects_fully_labelled_dataset(toy, cli):
    assert "Every instance" in cli("predict", toy.folder, "--out", "p.csv")[2]


def test_folds_score_every_label_once_and_keep_equal_texts_together():
    graph = build_toy_graph()
    folds = make_label_folds(graph, 5, find_copy_groups(graph))
    texts = np.array(list(graph.texts))
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(60))
    for fold in folds:
        assert sum(len(set(texts[part])) for part in fold) == len(set(texts))
        assert set(graph.y[fold.train]) == {0, 1, 2}


def test_has_evidence_depends_on_declared_level():
    graph = hgbench.HierarchicalGraph.from_edges(
        [2, 2, 1, 1], [(0, 1), (2, 3)], [(0, 2)], [0, -1, -1, -1]
    )
    masks = {
        uses: has_evidence(graph, uses)[1:].tolist() for uses in ("instances", "links", "both")
    }
    assert masks == {
        "instances": [True, False, False],
        "links": [False, True, False],
        "both": [True, True, False],
    }


def build_graph_with_signal(kind, count=90):
    """Build random instances in which only the input `kind` is correlated with the class."""
    rng = np.random.default_rng(0)
    y = np.arange(count) % 3
    classes_by_kind = {
        name: y if name == kind else rng.integers(3, size=count) for name in INPUT_KINDS
    }
    shapes = [[(0, 1)], [(0, 1), (1, 2), (2, 3)], [(0, 1), (0, 2), (0, 3), (1, 2)]]
    edges = np.concatenate(
        [
            np.add(shapes[shape_index], 4 * i)
            for i, shape_index in enumerate(classes_by_kind["structure"])
        ]
    )
    pairs = rng.integers(count, size=(15 * count, 2))
    return HierarchicalGraph.from_edges(
        [4] * count,
        edges,
        pairs[classes_by_kind["links"][pairs[:, 0]] == classes_by_kind["links"][pairs[:, 1]]],
        y,
        instance_features=np.eye(3)[classes_by_kind["features"]] + rng.normal(size=(count, 3)) / 10,
        texts=[f"word{word} number{i}" for i, word in enumerate(classes_by_kind["text"])],
        members=np.repeat(classes_by_kind["members"], 4) * 6 + rng.integers(6, size=4 * count),
    )


INPUT_KINDS = ("structure", "features", "text", "members", "links")


@pytest.mark.parametrize("kind", INPUT_KINDS)
def test_reason_names_the_informative_input(kind):
    graph = build_graph_with_signal(kind)
    table = hgbench.predict(graph.with_labels(range(45)), folds=4, **QUICK)
    assert (table["label"].astype(int) == graph.y[45:]).mean() > 0.9
    assert (table["reason"] == kind).mean() > 0.9
    similar = table["similar"].str.extractall(r"(\d+) \((\d)\)").astype(int)
    assert len(similar) == 3 * len(table)
    assert similar[0].max() < 45
    assert (graph.y[similar[0]] == similar[1]).all()
    if kind != "links":
        assert (similar[1].xs(0, level="match") == graph.y[45:]).mean() > 0.9


@pytest.mark.parametrize("instance", ["4", "61"])
def test_plot_shows_prediction_and_attributions(instance):
    dataset = hgbench.Dataset("told", build_graph_with_signal("text").with_labels(range(15)), ())
    path = hgbench.plot(
        dataset, instance=instance, method="collective", settings={"trees": 5}, out="a.svg"
    )
    assert all(text in path.read_text() for text in ("Predicted: 1 (", ">text<", "most like it"))


def test_labelled_instance_is_explained_by_its_calibrated_out_of_fold_prediction():
    dataset = load(
        hgbench.Dataset("some", build_graph_with_signal("features").with_labels(range(12)), ())
    )
    method = get_registry()["collective"](trees=5)
    resources = Resources(debug=True)
    cross_validation = Labelling.fit(
        dataset, method, DEFAULT_FOLD_COUNT, resources, np.zeros(0, int)
    ).assessment.cross_validation
    explanation = explain_instance(dataset, method, 7, resources)
    np.testing.assert_allclose(
        explanation.probabilities, cross_validation.out_of_fold.probabilities[7]
    )


def test_review_of_fully_labelled_dataset_ranks_flipped_labels_first(cli):
    graph = build_graph_with_signal("features")
    y = graph.y.copy()
    y[[5, 30, 61]] = (y[[5, 30, 61]] + 1) % 3
    directory = load(hgbench.Dataset("flipped", replace(graph, y=y), ())).folder
    options = "--set", "trees=20", "--folds", 4, "--jobs", 1
    exit_code, stdout, _ = cli("predict", directory, "--review", "r.csv", *options)
    table = pd.read_csv("r.csv")
    assert (exit_code, len(table), set(table["id"][:3])) == (0, 90, {5, 30, 61})
    assert (table["label"] == y[table["id"]]).all()
    assert (table["predicted"][:3] == graph.y[table["id"][:3]]).all()
    assert "95% intervals: accuracy" in stdout
    assert "holds no predictions" in cli("predict", directory, "--out", "r.csv")[2]
    # An additional column may contain a user's corrections.
    table.assign(checked="yes").to_csv("r.csv", index=False)
    assert "holds no review" in cli("predict", directory, "--review", "r.csv")[2]


def test_next_ranks_rows_and_overwrites_its_own_output(cli):
    directory = load(
        hgbench.Dataset("some", build_graph_with_signal("links").with_labels(range(60)), ())
    ).folder
    options = "--method", "label-propagation", "--folds", 3, "--jobs", 1, "--out", "p.csv"
    for count, expected_count in ((4, 4), (99, 30)):
        exit_code, stdout, _ = cli("predict", directory, "--next", count, *options)
        ranks = pd.read_csv("p.csv", dtype={"next": str})["next"].dropna()
        assert (exit_code, sorted(map(int, ranks))) == (0, list(range(1, expected_count + 1)))
    assert "understates" in stdout
    assert "At 90% accuracy, you could accept" in stdout
    assert "No confidence cut-off is sure to give 95%" in stdout


def test_study_active_starts_both_curves_from_the_same_labels(toy):
    table = hgbench.study("active", toy, "label-propagation", [9, 15], runs=2, debug=True)
    assert table[["method", "labels", "runs"]].to_numpy().tolist() == [
        [f"label-propagation, {strategy}", count, 2]
        for strategy in ("chosen", "random")
        for count in (9, 15)
    ]
    assert table["mean"][0] == table["mean"][2]


def test_study_active_rejects_label_count_above_pool_size(toy):
    with pytest.raises(hgbench.HGBenchError, match="between 1 and 36"):
        hgbench.study("active", toy, "majority", [9, 37])


def test_svm_memory_is_bounded_with_a_thousand_classes():
    y = np.arange(3100) % 1000
    centres = np.random.default_rng(0).normal(size=(1000, 8))
    graph = HierarchicalGraph.from_edges(
        [2] * 3100, np.arange(6200).reshape(-1, 2), y=y, instance_features=centres[y]
    )
    split = hgbench.Split(np.arange(1100), np.arange(1100, 1200), np.arange(2000, 2100))
    task = hgbench.Task.of(graph, split)
    for name in ("gk-svm", "wl-svm"):
        tracemalloc.start()
        get_registry()[name]().fit_predict(task)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak_bytes < 400e6  # a margin for each pair of classes would take 12 GB
