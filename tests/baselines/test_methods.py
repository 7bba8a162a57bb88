import importlib.util
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import cosine_similarity

import hgbench
from hgbench import HierarchicalGraph, Split, Task
from hgbench.baselines.collective import Collective, base_models, views
from hgbench.baselines.controls import LabelPropagation
from hgbench.baselines.convolutions import GCN
from hgbench.baselines.ica import ICA
from hgbench.baselines.kernels import count_shortest_paths
from hgbench.baselines.seal import Seal, SealCI, self_training
from hgbench.baselines.sgc import regression as sgc
from hgbench.bench.experiments.rewiring import rewire_links
from hgbench.bench.methods.discovery import get_registry
from hgbench.bench.methods.settings import configure_method
from hgbench.bench.methods.settings_files import (
    PAPER_SETTINGS_DIRECTORY,
    TUNED_SETTINGS_DIRECTORY,
    read_settings_tables,
)
from hgbench.bench.methods.synthetic_fixtures import build_toy_graph
from hgbench.core.sparse import to_undirected
from hgbench.data import catalogue
from hgbench.data.builders.text_gcn import build_text_graph
from hgbench.data.splits import draw_splits
from hgbench.ops.products import normalise_with_self_loops
from tests.helpers import get_fast_settings


@pytest.fixture(params=get_registry())
def method(request):
    method_class = get_registry()[request.param]
    if method_class.requires and not importlib.util.find_spec(method_class.requires[0]):
        pytest.skip(f"needs the {method_class.requires[1]} extra")
    return method_class


def compute_accuracy(method, graph, split, **options):
    (probabilities,) = method.fit_predict_many([Task.of(graph, split, **options)])
    return (probabilities[split.test].argmax(1) == graph.y[split.test]).mean()


def test_method_passes_contract_checks(method):
    findings = hgbench.check(method, get_fast_settings(method))
    assert len(findings) == (12 if method.uses == "instances" else 11)
    assert [finding for finding in findings if finding.problem] == []


def test_method_learns_easy_task(method, toy):
    settings = {"steps": 100, "round_steps": 10} if hasattr(method, "steps") else {}
    score = compute_accuracy(
        configure_method(method, None, settings).method, toy.graph, toy.splits[0]
    )
    assert score == pytest.approx(1 / 3) if method.name == "majority" else score > 0.5


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_single_class_training_set_gives_normalised_probabilities(method, metric):
    split = Split(np.array([0, 3]), np.array([1, 2]), np.array([4]))
    (probabilities,) = method(**get_fast_settings(method)).fit_predict_many(
        [Task.of(build_toy_graph(), split, metric)]
    )
    np.testing.assert_allclose(probabilities.sum(1), 1, rtol=1e-5)


def test_method_uses_only_its_declared_level(method, toy):
    perturbed_graphs = {
        "instances": rewire_links(toy.graph, 1),
        "both": None,
        "neither": rewire_links(toy.graph, 1),
    }
    perturbed_graphs["links"] = HierarchicalGraph.from_edges(
        [0] * 60, (), toy.graph.links, toy.graph.y
    )
    if (perturbed := perturbed_graphs[method.uses]) is None:
        perturbed = replace(
            toy.graph,
            members=np.arange(toy.graph.num_nodes),
            links=rewire_links(toy.graph, 1).links,
        )
    original_probabilities, perturbed_probabilities = (
        method(**get_fast_settings(method)).fit_predict_many([Task.of(graph, toy.splits[0])])[0]
        for graph in (toy.graph, perturbed)
    )
    assert np.allclose(original_probabilities, perturbed_probabilities) == (method.uses != "both")


@pytest.mark.parametrize("directory", [PAPER_SETTINGS_DIRECTORY, TUNED_SETTINGS_DIRECTORY])
def test_settings_files_name_existing_datasets_and_settings(directory):
    for path in directory.glob("*.toml"):
        for dataset, table in read_settings_tables(directory, path.stem).items():
            assert dataset in catalogue.list_names()
            assert (
                table.settings.keys() <= configure_method(get_registry()[path.stem]).settings.keys()
            )
    assert any(directory.glob("*.toml"))


@pytest.mark.parametrize(
    ("extra_toml", "dataset", "tuned", "expected"),
    [
        ("", "synthetic", True, (7, 16)),
        ("[synthetic]\ntrials = 2\nsteps = 3", "synthetic", True, (3, 2)),
        ("", "synthetic", False, (LabelPropagation.steps, 0)),
        ("", "synthetic-hard", True, (LabelPropagation.steps, 0)),
    ],
)
def test_dataset_inherits_settings_of_its_tuning_dataset(
    extra_toml, dataset, tuned, expected, tmp_path, monkeypatch
):
    text = f"[synthetic-cora]\ntrials = 16\nsteps = 7\n{extra_toml}"
    (tmp_path / "label-propagation.toml").write_text(text)
    monkeypatch.setattr("hgbench.bench.methods.settings.TUNED_SETTINGS_DIRECTORY", tmp_path)
    row = configure_method(LabelPropagation, catalogue.get_entry(dataset).id, tuned=tuned)
    assert (row.settings["steps"], row.trials) == expected


def test_pseudo_labels_require_confidence_of_both_heads():
    instance_probabilities = np.array([[0.99, 0.01], [0.7, 0.3], [0.1, 0.9], [1, 0]])
    link_probabilities = np.array([[0.01, 0.99], [0.95, 0.05], [0.2, 0.8], [1, 0]])
    indices, classes = self_training.select_most_confident(
        instance_probabilities, link_probabilities, np.arange(3), 2
    )
    assert (indices.tolist(), classes.tolist()) == ([2, 1], [1, 0])


def test_pseudo_labels_are_reselected_each_round_without_test_labels(toy):
    split = toy.splits[0]
    selections = []
    for labels in (toy.graph.y, np.where(np.isin(np.arange(60), split.test), 0, toy.graph.y)):
        task = Task.of(replace(toy.graph, y=labels), split)
        SealCI(steps=5, rounds=5, per_round=4, round_steps=20).fit_predict_many([task])
        selections.append(task.records["picks"])
    np.testing.assert_array_equal(*selections)
    rounds = [
        set(selections[0][selections[0][:, 0] == round_index, 1]) for round_index in range(1, 6)
    ]
    assert [len(indices) for indices in rounds] == [4, 8, 12, 16, 20]
    assert any(earlier - later for earlier, later in zip(rounds, rounds[1:], strict=False))  # noqa: RUF007
    assert not set(split.train) & set().union(*rounds)


@pytest.mark.parametrize(
    "setting", [{"order": 2}, {"kl": 0.5}, {"node_information": False}, {"link_information": False}]
)
def test_each_seal_setting_changes_predictions(toy, setting):
    predictions = [
        Seal(steps=5, **settings).fit_predict_many([Task.of(toy.graph, toy.splits[0])])[0]
        for settings in ({}, setting)
    ]
    assert not np.allclose(*predictions)


def test_seeds_of_a_block_are_independent(toy):
    def build_tasks(seeds):
        return [Task.of(toy.graph, toy.splits[0], seed=seed) for seed in seeds]

    block_predictions = GCN().fit_predict_many(build_tasks([0, 1, 2]))
    single_predictions = GCN().fit_predict_many(build_tasks([2]))
    np.testing.assert_array_equal(block_predictions[2], single_predictions[0])
    assert not np.allclose(block_predictions[0], block_predictions[1])


def test_label_propagation_matches_harmonic_solution():
    # The harmonic solution on a path of four is 2/3 and 1/3. The isolated instance gets the prior.
    graph = HierarchicalGraph.from_edges([1] * 5, links=[(0, 1), (1, 2), (2, 3)], y=[0, 0, 1, 1, 1])
    probabilities = LabelPropagation().fit_predict(
        Task.of(graph, Split(*map(np.array, ([0, 3], [1], [2, 4]))))
    )
    np.testing.assert_allclose(probabilities[:, 0], [1, 2 / 3, 1 / 3, 0, 1 / 2], atol=1e-5)


def test_shortest_path_kernel_matches_known_values():
    pytest.importorskip("grakel", reason="GraKeL needs Python below 3.13")
    counts = count_shortest_paths(
        HierarchicalGraph.from_networkx([nx.path_graph(3), nx.empty_graph(2), nx.cycle_graph(3)])
    )
    assert (counts @ counts.T).toarray().tolist() == [[20, 0, 24], [0, 0, 0], [24, 0, 36]]


def test_text_sgc_scales_the_training_documents_to_the_unit_interval():
    graph = build_text_graph(
        [list("abc"), list("bcd"), list("dea"), list("ee")], 2, np.array([0, 1, 0, 1])
    )
    task = Task.of(graph, Split(*map(np.array, ([0, 1, 2], [3], [3]))))
    links = normalise_with_self_loops(graph.links)
    scale, offset = sgc._fit_min_max_scaling(task, links, 2)
    features = (links @ links @ scale).toarray()[:3] - offset
    np.testing.assert_allclose([features.min(0), features.max(0)], [[0] * 9, [1] * 9], atol=1e-5)


def test_ica_reads_the_words_of_a_text_graph():
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    documents = [[f"w{word}" for word in 10 * label + rng.integers(12, size=8)] for label in y]
    split = Split(np.arange(30), np.arange(30, 60), np.arange(60, 90))
    assert compute_accuracy(ICA(), build_text_graph(documents, 3, y), split) > 0.9


def test_dot_product_of_component_prefixes_is_mean_cosine():
    components = np.random.default_rng(0).normal(size=(6, 40))
    expected = np.mean([cosine_similarity(components[:, :count]) for count in (16, 32, 40)], axis=0)
    indices = views.concatenate_component_prefixes(components)
    np.testing.assert_allclose(indices @ indices.T, expected, atol=1e-6)


def test_held_out_ridge_scores_equal_leave_one_out_refit(toy, monkeypatch):
    monkeypatch.setattr(base_models, "_RIDGE_PENALTIES", [0.3])
    split = toy.splits[0]
    features = np.random.default_rng(0).normal(size=(60, 5))
    view = views.View("features", features.astype(np.float32).__getitem__)
    held_out = base_models.fit_kernel_ridge(Task.of(toy.graph, split), view, 0.2, 1500).scores[
        split.train[0]
    ]
    refitted_scores = base_models.fit_kernel_ridge(
        Task.of(toy.graph, split._replace(train=split.train[1:])), view, 0.2, 1500
    ).scores
    np.testing.assert_allclose(held_out, refitted_scores[split.train[0]], atol=1e-4)


def test_held_out_scores_on_noise_do_not_leak_rare_class():
    y = (np.arange(600) % 20 == 0).astype(int)
    graph = HierarchicalGraph.from_edges([1] * 600, y=y)
    task = Task.of(graph, Split(*np.split(np.arange(600), [500, 550])), "macro_f1")
    noise = np.random.default_rng(0).normal(size=(600, 5)).__getitem__
    table = views.TabularView(np.repeat("features", 5), noise)
    view = views.View("features", noise)
    for model in (
        base_models.fit_forest(task, table, 50),
        base_models.fit_kernel_ridge(task, view, 0.1, 1500),
    ):
        log_odds = model.held_out_scores[:, 1] - model.held_out_scores[:, 0]
        assert roc_auc_score(task.labels, log_odds) == pytest.approx(0.5, abs=0.15)


def test_collective_uses_heterophilous_links_and_ignores_rewired_links():
    rng = np.random.default_rng(0)
    y = np.arange(900) % 3
    pairs = rng.integers(900, size=(9000, 2))
    heterophilous_links = to_undirected(pairs[(y[pairs].sum(1) == 1) | (y[pairs].sum(1) == 4)], 900)
    graph = HierarchicalGraph.from_edges(
        [1] * 900, (), heterophilous_links, y, features=rng.normal(size=(900, 3)) + np.eye(3)[y]
    )
    (split,) = draw_splits(y, 150, 150, 600, count=1)
    accuracy_without_links = compute_accuracy(Collective(links=False), graph, split)
    assert compute_accuracy(Collective(), graph, split) > accuracy_without_links + 0.2
    assert compute_accuracy(Collective(), rewire_links(graph, 1), split) == pytest.approx(
        accuracy_without_links, abs=0.01
    )


@pytest.mark.parametrize("level", ["instances", "links"])
def test_collective_learns_from_one_label_per_class(level):
    full_graph = build_toy_graph()
    links = HierarchicalGraph.from_edges([0] * 60, links=full_graph.links, y=full_graph.y)
    graph = build_toy_graph(links=False) if level == "instances" else links
    assert compute_accuracy(Collective(), graph, Split(*np.split(np.arange(60), [3, 6]))) > 0.7


TORCH_METHODS = [
    "sage",
    "gin",
    "gat",
    "bert-ic",
    "bert-mlp",
    "gcn",
    "hlhg-3",
    "mixhop",
    "sgc",
    "graph2vec-gcn",
    "miracle",
    "seal",
    "seal-ci",
    "gognn",
    "classic-gnn",
    "linkx",
    "grand",
    "s2n",
]


@pytest.mark.parametrize("name", TORCH_METHODS)
def test_no_tensor_is_left_on_the_cpu(name, toy, monkeypatch):
    """Torch's `meta` device has shapes but no values, and cannot be mixed with CPU tensors."""
    from torch.utils._python_dispatch import TorchDispatchMode
    from torch.utils._pytree import tree_leaves

    from hgbench.nn import backend
    from hgbench.nn.sparse import SparseMatrix

    class SingleDeviceMode(TorchDispatchMode):
        calls = 0

        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            tensors = [
                leaf
                for leaf in tree_leaves((arguments, keywords))
                if isinstance(leaf, torch.Tensor)
            ]
            devices = {tensor.device.type for tensor in tensors if tensor.ndim}
            assert len(devices) < 2 or "compatible" in str(function), function
            self.calls += "meta" in devices
            return (
                1.0
                if "local_scalar" in str(function) and tensors[0].is_meta
                else function(*arguments, **keywords or {})
            )

    def as_dense(matrix, device):
        return torch.empty(len(matrix.indptr) - 1, matrix.column_count, device=device)

    monkeypatch.setattr(SparseMatrix, "to_torch", as_dense)
    monkeypatch.setattr(backend, "to_numpy", lambda tensor: np.zeros(tensor.shape, np.float32))
    # Fused Adam has no meta kernel.
    for optimiser in ("Adam", "AdamW"):
        monkeypatch.setattr(
            torch.optim, optimiser, lambda groups, rate, **_: torch.optim.SGD(groups, rate)
        )
    method = get_registry()[name]
    with SingleDeviceMode() as mode:
        (probabilities,) = method(**get_fast_settings(method)).fit_predict_many(
            [Task.of(toy.graph, toy.splits[0], "macro_f1", device="meta")]
        )
    assert probabilities.shape == (60, 3)
    assert mode.calls > 50
