"""Data on which naive out-of-fold scores or probabilities would be overconfident."""

from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hgbench
from hgbench import HierarchicalGraph
from hgbench.data.loading import load

QUICK = {"settings": {"trees": 20}, "folds": 5, "debug": True}
QUICK_OPTIONS = ("--set", "trees=20", "--folds", 5, "--jobs", 1)


def build_flat_graph(features, y, labelled_count, **fields):
    graph = HierarchicalGraph.from_edges([1] * len(y), y=y, instance_features=features, **fields)
    return graph.with_labels(range(labelled_count))


def compute_accuracy(table, y):
    return np.mean(table["label"].astype(int) == y[table["id"].astype(int)])


def write_molecule_copies(molecule_count=40, copy_count=3):
    """Write molecules with random labels under several ids, and ten unlabelled molecules."""
    pytest.importorskip("rdkit")
    rng = np.random.default_rng(0)
    rows = []
    for index in range(molecule_count + 10):
        smiles = "FC" + "".join(rng.choice(["C", "N", "O", "S", "C(=O)"], 9))
        if index < molecule_count:
            rows += [(smiles, rng.choice(["a", "b"]))] * copy_count
        else:
            rows.append((smiles, ""))
    table = pd.DataFrame(rows, columns=["smiles", "label"]).rename_axis("id").reset_index()
    table.to_csv("molecules.csv", index=False)
    return table


def test_copies_of_a_molecule_stay_in_one_fold(cli):
    write_molecule_copies()
    cli("import", "molecules", "--molecules", "molecules.csv", "--out", "data")
    attributes = hgbench.predict("data", **QUICK).attrs
    assert attributes["accuracy"] < 70
    assert not any(attributes["accept"].values())


@pytest.mark.parametrize(("molecule_count", "copy_count"), [(40, 3), (8, 15)])
def test_copies_of_a_molecule_stay_in_one_part_of_a_split(cli, molecule_count, copy_count):
    smiles = write_molecule_copies(molecule_count, copy_count)["smiles"]
    cli("import", "molecules", "--molecules", "molecules.csv", "--out", "data")
    for split in hgbench.load("data").splits:
        assert sum(smiles[part].nunique() for part in split) == molecule_count


def test_copies_with_other_node_orders_links_and_attributes_stay_in_one_fold():
    rng = np.random.default_rng(0)
    graphs = [nx.gnp_random_graph(14, 0.3, seed=index // 3) for index in range(150)]
    graphs = [nx.from_edgelist(rng.permutation(list(graph.edges)).tolist()) for graph in graphs]
    y = np.repeat(rng.integers(2, size=50), 3)
    graph = HierarchicalGraph.from_networkx(graphs, rng.integers(150, size=(100, 2)), y)
    graph = replace(graph, instance_features=rng.random((150, 1), np.float32))
    assert (
        hgbench.predict(graph.with_labels(range(135)), "wl-svm", debug=True).attrs["accuracy"] < 70
    )


@pytest.mark.parametrize("has_tags", [False, True])
def test_small_graphs_that_are_equal_by_chance_get_folds(has_tags):
    y = np.arange(90) % 2
    pairs = np.random.default_rng(0).integers(90, size=(900, 2))
    graph = HierarchicalGraph.from_edges(
        [2] * 90,
        np.arange(180).reshape(-1, 2),
        pairs[y[pairs[:, 0]] == y[pairs[:, 1]]],
        y,
        node_tags=np.arange(180) % 3 if has_tags else None,
    )
    attributes = hgbench.predict(
        graph.with_labels(range(60)), "label-propagation", debug=True
    ).attrs
    assert attributes["folds"] == 10
    assert attributes["accuracy"] > 90


def build_graph_with_outcome(kind):
    """Build a graph in which only labelled instances have the class-revealing input `kind`."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    is_labelled = np.arange(200) < 120
    noise = rng.normal(size=(200, 2))
    outcome = np.where(is_labelled, 4 * y + rng.random(200), 2.5)
    categories = np.eye(3)[np.where(is_labelled, y, 2)]
    pairs = rng.integers(120, size=(900, 2))
    fields = {
        "number": {"instance_features": np.column_stack([noise, outcome])},
        "category": {"instance_features": np.column_stack([noise, categories])},
        "sparse": {"instance_features": sparse.csr_array(np.column_stack([noise, categories]))},
        "node feature": {"features": np.column_stack([noise, outcome]).repeat(2, axis=0)},
        "text": {"texts": [f"class{y[i]} row{i}" * int(is_labelled[i]) for i in range(200)]},
        "links": {"links": pairs[y[pairs[:, 0]] == y[pairs[:, 1]]]},
    }[kind]
    graph = HierarchicalGraph.from_edges([2] * 200, y=y, **{"instance_features": noise} | fields)
    return graph.with_labels(is_labelled)


@pytest.mark.parametrize("kind", ["number", "category", "sparse", "node feature", "text", "links"])
def test_input_that_unlabelled_instances_lack_is_not_used(kind):
    attributes = hgbench.predict(build_graph_with_outcome(kind), **QUICK).attrs
    assert attributes["accuracy"] < 70
    assert not any(attributes["accept"].values())


def test_unused_inputs_are_named(cli):
    graph = replace(build_graph_with_outcome("number"), instance_feature_names=("a", "b", "pic50"))
    directory = load(hgbench.Dataset("outcome", graph, ())).folder
    stdout = cli("predict", directory, "--out", "p.csv", *QUICK_OPTIONS)[1]
    assert "unlabelled instances lack them: pic50." in stdout


@pytest.mark.parametrize("unlabelled_count", [1, 2, 300])
def test_feature_that_is_merely_rare_among_unlabelled_instances_is_used(unlabelled_count):
    rng = np.random.default_rng(0)
    y = np.append(np.arange(80) % 2, rng.random(unlabelled_count) < 0.03)
    graph = build_flat_graph(np.column_stack([y, rng.normal(size=len(y))]), y, 80)
    assert hgbench.predict(graph, **QUICK).attrs["accuracy"] > 95


def draw_by_class(means, frequencies, counts):
    rng = np.random.default_rng(0)
    classes = np.arange(len(counts))
    y = np.append(np.repeat(classes, counts), rng.choice(classes, 2000, p=frequencies))
    return build_flat_graph(means[y] + rng.normal(size=(len(y), len(means[0]))), y, sum(counts)), y


def test_threshold_holds_for_labels_drawn_by_class():
    means = 7 * np.eye(8)
    means[1] = means[0] + 1.6 * np.eye(8)[1]
    graph, y = draw_by_class(means, [0.44, 0.44] + [0.02] * 6, [30] * 8)
    table = hgbench.predict(graph, **QUICK)
    for accuracy, threshold in table.attrs["accept"].items():
        if threshold:
            accepted = table[table["confidence"].round(4) >= threshold["confidence"]]
            assert 100 * compute_accuracy(accepted, y) >= accuracy
    assert table.attrs["weighted_accuracy"] == pytest.approx(
        100 * compute_accuracy(table, y), abs=9
    )


@pytest.mark.parametrize("counts", [[60, 60], [59, 61], [75, 45]])
def test_class_frequencies_are_corrected_for_unequal_label_counts(counts):
    graph, y = draw_by_class(2.2 * np.diag([0, 1, 0, 0])[:2], [0.95, 0.05], counts)
    assert compute_accuracy(hgbench.predict(graph, **QUICK), y) > 0.92


def test_shifted_population_gets_a_reason_and_no_threshold(cli):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=500)
    features = 4 * np.eye(4)[y] + rng.normal(size=(500, 4))
    features[300:400, 3] += 4
    directory = load(hgbench.Dataset("shifted", build_flat_graph(features, y, 300), ())).folder
    stdout = cli("predict", directory, "--out", "p.csv", *QUICK_OPTIONS)[1]
    assert "unlike the labelled ones" in stdout
    assert "you could accept" not in stdout


def draw_rare_class():
    rng = np.random.default_rng(0)
    y = (rng.random(1600) < 0.07).astype(int)
    return build_flat_graph(rng.normal(size=(1600, 3)) + 0.7 * y[:, None], y, 600)


@pytest.mark.parametrize("method", ["collective", "sgc"])
def test_probabilities_of_a_rare_class_are_calibrated_under_macro_f1(method):
    data = hgbench.Dataset("rare", draw_rare_class(), (), "macro_f1")
    table = hgbench.predict(data, method, folds=5, debug=True)
    assert table["p_1"].mean() == pytest.approx(0.07, abs=0.025)
    is_rare = table["label"] == "1"
    assert is_rare.sum() > (table["p_1"] > 0.5).sum()
    np.testing.assert_allclose(table["confidence"], np.where(is_rare, table["p_1"], table["p_0"]))


def write_tables(graph):
    ids = pd.Index(graph.ids, name="id")
    pd.DataFrame(graph.instance_features, ids, list("abc")).to_csv("attributes.csv")
    pd.DataFrame({"label": graph.y}, ids)[graph.y >= 0].to_csv("labels.csv")
    Path("links.csv").write_text("source,target\n0,1\n")
    return ["--links", "links.csv", "--labels", "labels.csv", "--attributes", "attributes.csv"]


def test_bare_graph_gets_the_predictions_of_its_import(cli):
    cli("import", "network", *write_tables(draw_rare_class()), "--out", "data")
    data = hgbench.load("data")
    expected = hgbench.predict(data, **QUICK)
    pd.testing.assert_frame_equal(hgbench.predict(data.graph, **QUICK), expected)


def test_score_on_imported_splits_is_reported(cli):
    # The feature's sign is reversed in the test rows, so only the user's split shows a failure.
    y = np.arange(140) % 2
    signs = np.where((np.arange(140) >= 100) & (np.arange(140) < 120), -1, 1)
    features = np.random.default_rng(0).normal(size=(140, 3)) + 4 * (signs * (2 * y - 1))[:, None]
    options = write_tables(build_flat_graph(features, y, 120))
    parts = ["train"] * 100 + ["test"] * 20
    pd.DataFrame({"id": range(120), "split": parts}).to_csv("splits.csv", index=False)
    cli("import", "network", *options, "--splits", "splits.csv", "--out", "data")
    stdout = cli("predict", "data", "--out", "p.csv", *QUICK_OPTIONS)[1]
    assert "On the test rows of your split: accuracy 0.0%" in stdout


def test_random_splits_of_an_import_are_not_scored(cli):
    cli("import", "network", *write_tables(draw_rare_class()), "--out", "data")
    assert hgbench.predict("data", "majority", debug=True).attrs["split_scores"] is None


def build_graph_with_binary_outcome(unlabelled_count):
    """Only the labelled instances and the last one have the outcome; elsewhere it is 0."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300 + unlabelled_count)
    outcome = np.append(y[:300], np.zeros(unlabelled_count))
    outcome[-1] = unlabelled_count > 3
    return build_flat_graph(np.column_stack([outcome, rng.normal(size=len(y))]), y, 300)


@pytest.mark.parametrize("unlabelled_count", [1, 3, 200])
def test_mostly_imputed_binary_outcome_gets_no_threshold(unlabelled_count):
    attributes = hgbench.predict(build_graph_with_binary_outcome(unlabelled_count), **QUICK).attrs
    assert not any(attributes["accept"].values())
    assert attributes["weighted_accuracy"] is None


def test_sparse_column_with_a_nonzero_fill_value_is_not_used():
    graph = build_graph_with_outcome("number")
    graph = replace(graph, instance_features=sparse.csr_array(graph.instance_features))
    assert hgbench.predict(graph, **QUICK).attrs["unused_inputs"] == ["instance_features[:, 2]"]
