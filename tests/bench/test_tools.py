"""Contract checks, tuning and studies."""

import json
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes

import hgbench
from hgbench.baselines.convolutions import GCN
from hgbench.bench.experiments.rewiring import rewire_edges, rewire_links
from hgbench.bench.experiments.trial_selection import compute_soft_accuracy
from hgbench.bench.experiments.tuning import DEFAULT_TRIAL_COUNT
from hgbench.bench.methods.discovery import get_registry
from hgbench.bench.methods.row_names import RowName
from hgbench.bench.methods.selection import MethodSelection
from hgbench.bench.methods.settings import configure_method
from hgbench.bench.methods.synthetic_fixtures import build_toy_graph
from tests.bench.methods import read_calls, write_method

LABELS_FROM_STACK = (
    "import sys; y = next(f.f_locals['graph'].y for f in (sys._getframe(n) for n in "
    "range(9)) if 'graph' in f.f_locals); probabilities = np.eye(3)[y]"
)

LABELS_FROM_IDS = "probabilities = np.eye(3)[[int(name[0]) % 3 for name in task.graph.ids]]"
LABELS_FROM_ORDER = (
    "rows = np.arange(len(task.graph))[:, None]; "
    "probabilities = np.eye(3)[task.labels[abs(rows - task.train).argmin(1)]]"
)


@pytest.mark.parametrize(
    ("body", "check", "hint"),
    [
        (
            "probabilities = probabilities[task.train]",
            "returns probabilities",
            "a row for each instance",
        ),
        ("probabilities = np.log(probabilities)", "returns probabilities", "softmax"),
        (
            "probabilities = np.random.default_rng().permutation(probabilities)",
            "repeats itself",
            "task.seed",
        ),
        (LABELS_FROM_STACK, "ignores the test labels", "task.graph.y"),
        (LABELS_FROM_IDS, "ignores the test labels", "nothing from the ids"),
        (LABELS_FROM_ORDER, "ignores the order of the rows", "only their position"),
        ("1 / int(task.graph.sizes[-1])", "last instance is empty", "mine.py, line 19"),
        ("probabilities *= np.nan if not task.graph.num_links else 1", "without links", "NaN"),
        (
            "probabilities = probabilities[:, : len(set(task.labels))]",
            "class that training lacks",
            "present in training or not",
        ),
        (
            "from hgbench.core import features; task.cached(features.compute_node_inputs)[0] = 1",
            "returns",
            "read-only",
        ),
        ("task.graph.texts[0]", "needs", "TypeError"),
    ],
)
def test_check_reports_each_contract_violation(body, check, hint, cli):
    status, stdout, _ = cli("check", write_method(body))
    first_failure = next(line for line in stdout.splitlines() if line.startswith("FAILED"))
    assert status == 1
    assert check in first_failure
    assert hint in first_failure


def test_invalid_method_file_reports_cause(cli):
    Path("empty.py").write_text("x = 1")
    Path("broken.py").write_text("\nimport nothing_like_it")
    assert "defines no subclass" in cli("check", "empty.py")[2]
    assert "broken.py, line 2" in cli("check", "broken.py")[2]
    assert "'gcn' is taken" in cli("check", write_method(name="gcn"))[2]


def test_run_rejects_a_graph_as_dataset():
    with pytest.raises(hgbench.HGBenchError, match="not a HierarchicalGraph"):
        hgbench.run(build_toy_graph())


def test_tuning_starts_from_defaults_and_writes_settings_for_run(toy, cli):
    path = write_method(
        "assert len(task.targets) == len(task.valid) or self.a == 2; probabilities = "
        "np.eye(3)[(np.arange(60) + (self.b < 0.7)) % 3]"
    )
    assert cli("tune", toy.folder, "--method", path, "--trials", 10, "--jobs", 1)[0] == 0
    trials = json.loads(next(Path().rglob("tuning/*/mine.json")).read_text())["trials"]
    assert trials[0]["settings"] == {"b": 0.5}
    assert trials[0]["score"] == 0
    assert {trial["run"] for trial in trials} == {0, 1, 2}
    assert 10 < len(read_calls()) == len(trials) <= 18
    stored_settings = tomllib.loads(Path("hgbench-results/settings/mine.toml").read_text())["toy"]
    assert stored_settings["trials"] == 10
    assert stored_settings["b"] >= 0.7
    cli(
        "run",
        toy.folder,
        "--method",
        path,
        "--settings",
        "hgbench-results/settings",
        "--set",
        "a=2",
        "--jobs",
        1,
    )
    assert pd.read_csv("hgbench-results/toy.csv")[["mean", "tuning_trials"]].values.tolist() == [
        [100, 10]
    ]


def test_gain_on_split_0_only_keeps_initial_settings(toy):
    default_labels = "(np.arange(60) + ((self.b != 0.5) != (task.seed == 0))) % 3"
    body = (
        f"probabilities = np.eye(3)[{default_labels} if self.b == 0.5 "
        "else (np.arange(60) + (task.seed > 0)) % 3]"
    )
    (result,) = hgbench.tune(toy, write_method(body), trials=4, jobs=1).to_dict("records")
    assert result["settings"] == {"b": 0.5}
    assert len(read_calls()) == 4 + 8


def test_soft_accuracy_matches_hand_computed_values_at_any_temperature():
    probabilities = np.array([[0.8, 0.2], [0.8, 0.2], [0.5, 0.5]])
    y_true = np.array([0, 1, 1])
    expected = [1 / (1 + np.exp(-4)), 1 / (1 + np.exp(4)), 0.5]
    np.testing.assert_allclose(compute_soft_accuracy(probabilities, y_true, False), expected)
    np.testing.assert_allclose(
        compute_soft_accuracy(probabilities**3, y_true, True),
        np.multiply(expected, [1.5, 0.75, 0.75]),
    )


def test_run_uses_paper_settings_if_tuning_selected_them():
    data = hgbench.load("synthetic")
    paper_settings = configure_method(GCN, data.id, tuned=False).settings
    assert configure_method(GCN, data.id).settings != paper_settings
    hgbench.tune(data, "gcn", trials=1, settings="chosen", jobs=1)
    configured = MethodSelection.from_arguments("gcn", "chosen").configure_single(data)
    assert configured.settings == paper_settings
    assert configured.trials == 1
    assert str(configured.name) == "gcn(tuned)"


def test_tuning_preserves_manual_settings_and_stores_none(toy, cli):
    path = Path(
        write_method("probabilities = np.eye(3)[(np.arange(60) + (self.b or 0) + self.a) % 3]")
    )
    source = path.read_text().replace("b: float = 0.5", "b: int | None = 1")
    path.write_text(source.replace("Range(0.0, 1.0)", "Choice(1, None)"))
    Path("s").mkdir()
    Path("s/mine.toml").write_text("# my notes\n[toy]\na = 3\n")
    options = toy.folder, "--method", path, "--settings", "s", "--out", "o", "--jobs", 1
    assert "--method mine.py --settings s --out o" in cli("tune", *options)[2]
    assert Path("s/mine.toml").read_text() == (
        f'# my notes\n[toy]\na = 3\nfingerprint = "{toy.fingerprint}"\n'
        f'trials = {DEFAULT_TRIAL_COUNT}\nb = "None"\n'
    )
    assert "has a table" not in cli("run", *options)[2]
    assert pd.read_csv("o/toy.csv")["mean"].tolist() == [100]
    Path("s/mine.toml").write_text("[Toy]\na = 3\n")
    assert "has a table [toy]" in cli("run", *options)[2]


def test_tuning_retries_failed_trials(toy, cli):
    path = write_method(f"open({str(Path('weights').absolute())!r}).close()")
    options = "tune", toy.folder, "--method", path, "--trials", 2, "--jobs", 1
    status, stdout, stderr = cli(*options)
    assert status == 1
    assert stdout.split().count("failed") == 2
    assert "Use them" not in stderr
    Path("weights").touch()
    status, stdout, _ = cli(*options)
    assert status == 0
    assert "failed" not in stdout
    assert len(read_calls()) == 4


def test_study_stores_exact_values_and_plots_them_sorted(toy, cli, monkeypatch):
    plotted_lines = []
    monkeypatch.setattr(
        Axes,
        "errorbar",
        lambda axes, x, y, *_, label, **__: plotted_lines.append(axes.plot(x, y, label=label)),
    )
    options = "--method", write_method(), "--values", "0.9,0,0.000001", "--runs", 1, "--jobs", 1
    assert cli("study", "setting", toy.folder, "b", *options)[0] == 0
    assert pd.read_csv("hgbench-results/studies/b-toy.csv")["b"].tolist() == [0.9, 0, 1e-6]
    assert plotted_lines[0][0].get_xdata().tolist() == [0, 1e-6, 0.9]


def test_rewired_edges_stay_in_their_instances_and_nearly_keep_degrees():
    graph = hgbench.generate([30], (40, 50), links=10, homophily=1)
    graph = replace(
        graph, edge_tags=np.ones(graph.adjacency.nnz, np.int32), edge_tag_names=("a", "b")
    )
    rewired = rewire_edges(graph, 1)
    sources, targets = rewired.adjacency.nonzero()
    assert (rewire_edges(graph, 0).adjacency != graph.adjacency).nnz == 0
    assert (graph.instance_of_node[sources] == graph.instance_of_node[targets]).all()
    assert graph.adjacency[sources, targets].mean() < 0.15
    assert (rewired.degrees <= graph.degrees).all()
    assert rewired.num_edges > 0.9 * graph.num_edges
    assert set(rewired.edge_tags) == {1}


def test_rewiring_destroys_homophily_and_nearly_keeps_degrees():
    graph = hgbench.generate([100] * 3, (7, 8), links=900, homophily=1)
    rewired = rewire_links(graph, 1)
    assert (rewire_links(graph, 0).links != graph.links).nnz == 0
    assert np.equal(*graph.y[np.array(rewired.links.nonzero())]).mean() == pytest.approx(
        1 / 3, abs=0.06
    )
    assert np.corrcoef(np.diff(graph.links.indptr), np.diff(rewired.links.indptr))[0, 1] > 0.98


@pytest.mark.parametrize(
    ("study", "options", "column", "is_increasing"),
    [
        ("labels", ["--values", "1,21"], "mean", True),
        ("links", ["--values", "0,1"], "mean", False),
        ("edges", ["--values", "0,1", "--set", "max_depth=1"], "rewired", True),
        ("threshold", ["--values", "1,9"], "density", False),
        ("setting", ["steps", "--values", "0,20"], "mean", True),
        ("pseudo-labels", ["--set", "steps=20", "--set", "round_steps=5"], "pseudo_labels", True),
    ],
)
def test_each_study_writes_a_table_and_a_plot(toy, cli, study, options, column, is_increasing):
    method = [
        "--method",
        {"pseudo-labels": "seal-ci", "edges": "wl-svm"}.get(study, "label-propagation"),
    ]
    assert cli("study", study, toy.folder, *options, *method, "--runs", 2, "--jobs", 1)[0] == 0
    (path,) = Path("hgbench-results/studies").glob("*.csv")
    table = pd.read_csv(path, dtype={"fingerprint": str})
    assert np.sign(table[column].iloc[-1] - table[column].iloc[0]) == (1 if is_increasing else -1)
    assert set(table["fingerprint"]) == {toy.fingerprint}
    assert path.with_suffix(".png").stat().st_size > 5000


@pytest.mark.parametrize("query", ["seal(tunde)", "seal(alpha 0)", "seal (external)"])
def test_malformed_row_name_does_not_match_default_row(query):
    assert not RowName("seal").matches(query)


@pytest.mark.parametrize("query", ["seal(tuned, alpha=0)", "seal (alpha=0.0,tuned)"])
def test_row_name_accepts_tuned_first_or_last(query):
    assert RowName("seal", {"alpha": 0.0}, tuned=True).matches(query)


@pytest.mark.parametrize("row_name", ["net", "net (external)"])
def test_forget_distinguishes_external_and_local_rows_with_the_same_name(toy, row_name):
    class Net(get_registry()["majority"]):
        name = "net"

    hgbench.run(toy, Net, splits=[0], debug=True)
    hgbench.record(toy, np.full((60, 3), 1 / 3), name="net")
    assert hgbench.forget(toy, row_name) == 1
    assert hgbench.predictions(toy, "net")["confidence"].notna().all()


def test_log_range_rejects_zero_lower_bound():
    with pytest.raises(hgbench.HGBenchError, match="must start above 0"):
        hgbench.Range(0, 0.1, log=True)


def test_integer_range_for_fractional_setting_is_rejected(toy):
    class Fractional(get_registry()["counts-lp"]):
        name = "fractional"
        space = {"alpha": hgbench.Range(0, 1)}

    with pytest.raises(hgbench.HGBenchError, match=r"Write Range\(0.0, 1.0\)"):
        hgbench.tune(toy, Fractional, debug=True)


def test_rerun_skips_datasets_without_the_method(toy):
    hgbench.run(toy, "majority", splits=[0], debug=True)
    hgbench.run("synthetic", "label-propagation", splits=[0], jobs=1)
    assert hgbench.verify("hgbench-results", rerun=True, methods="label-propagation") == []


def test_label_study_scales_default_counts_and_archives_previous_table(toy):
    table = hgbench.study("labels", toy, "majority", runs=1, debug=True)
    assert table["labels"].tolist() == [5, 7, 10, 13, 15, 18, 21]
    hgbench.study("labels", toy, "majority", [9], runs=1, debug=True)
    (archived_path,) = Path("hgbench-results/studies/earlier").iterdir()
    assert len(archived_path.read_text().splitlines()) == 8
