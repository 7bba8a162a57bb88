"""Tools for method authors: debugging, curves, variations and comparisons."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import hgbench
from hgbench.bench import results
from hgbench.core.metrics import compute_calibration_error, compute_probability_scores
from tests.bench.methods import write_method

SHIFTED_PREDICTIONS = "probabilities = np.eye(3)[(np.arange(60) + (self.b < 0.7) + self.a - 1) % 3]"


def run_cli_subprocess(*arguments, stdin=""):
    command = [sys.executable, "-m", "hgbench", *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


def test_breakpoint_stops_with_debug_and_is_skipped_in_workers(toy):
    options = "run", toy.folder, "--method", write_method("breakpoint()"), "--split", 0
    debug_process = run_cli_subprocess(
        *options, "--debug", stdin="p 'seen', probabilities.shape\nc\n"
    )
    assert debug_process.returncode == 0
    assert "('seen', (60, 3))" in debug_process.stdout
    worker_process = run_cli_subprocess(*options)
    assert worker_process.returncode == 0
    assert "run with --debug" in worker_process.stderr


def test_debug_stops_at_a_breakpoint_in_a_jupyter_kernel(toy):
    manager = pytest.importorskip("jupyter_client.manager")
    kernel, client = manager.start_new_kernel(extra_arguments=["--HistoryManager.enabled=False"])
    replies = iter(["p 'seen', SCALE * len(task.graph)", "c"])
    output_chunks = []
    cell = f"""
import hgbench, numpy as np
SCALE = 2
class Mine(hgbench.Method):
    name = "mine"
    def fit_predict(self, task):
        breakpoint()
        return np.eye(3)[np.arange(60) % 3]
print("mean", hgbench.run({str(toy.folder)!r}, Mine, splits=[0], debug=True)["mean"][0])
"""
    try:
        reply = client.execute_interactive(
            cell,
            timeout=120,
            stdin_hook=lambda _: client.input(next(replies)),
            output_hook=lambda message: output_chunks.append(message["content"].get("text", "")),
        )
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok"
    assert "('seen', 120)" in "".join(output_chunks)
    assert "mean 100.0" in "".join(output_chunks)


@pytest.mark.real_workers
def test_failure_prints_user_traceback_once(toy, cli):
    Path("helper.py").write_text("def inner():\n    return open('nowhere')\n")
    options = (
        "run",
        toy.folder,
        "--method",
        write_method("import helper; helper.inner()"),
        "--jobs",
        1,
    )
    for extra_options in ((), ("--debug",)):
        status, _, stderr = cli(*options, *extra_options)
        assert status == 1
        assert stderr.count("Traceback") == 1
        assert "evaluation.py" not in stderr
        assert stderr.index('mine.py", line 19') < stderr.index("return open('nowhere')")
    with pytest.raises(FileNotFoundError):
        hgbench.run(toy, "mine.py", debug=True)


@pytest.mark.real_workers
def test_worker_crash_reports_signal_name(toy):
    path = write_method("import ctypes; ctypes.string_at(0)")
    assert "SIGSEGV" in hgbench.run(toy, path, splits=0, jobs=1)["note"][0]


def test_sys_exit_on_import_reports_location(cli):
    Path("quits.py").write_text("import sys\nsys.exit(0)")
    status, _, stderr = cli("run", "--method", "quits.py")
    assert status == 1
    assert "sys.exit(0) (quits.py, line 2)" in stderr


def test_method_can_start_child_processes_without_polluting_stdout(toy):
    loader = (
        "from torch_geometric.loader import DataLoader as L; "
        "assert len(list(L(task.graph, 20, num_workers=1))) == 3"
    )
    process = run_cli_subprocess(
        "run",
        toy.folder,
        "--method",
        write_method(f"{loader}; os.system('echo noise')"),
        "--split",
        0,
    )
    assert process.returncode == 0
    assert "noise" not in process.stdout
    assert "noise" in process.stderr


def test_run_stores_its_files_records_and_curves(toy, cli):
    body = (
        "assert not list(task.folder.iterdir()); (task.folder / 'weights').touch(); "
        "task.record('sizes', [1, np.int64(2)]); "
        "task.log(1, my_loss=np.float32(3)); task.log(5, my_loss=2)"
    )
    for _ in range(2):
        hgbench.run(toy, write_method(body), splits=[0, 1], jobs=1)
    assert len(list(Path("hgbench-results/runs").rglob("weights"))) == 4
    run = results.read(next(Path().rglob("mine.json"))).runs[0]
    assert run.extras == {"sizes": [1, 2]}
    assert Path("hgbench-results", run.folder, "weights").exists()
    for method, expected_texts in (
        ("mine", ["my loss", "2 runs"]),
        ("mine.py", ["2 runs"]),
        ("gcn", ["validation score", "training loss"]),
    ):
        assert cli("plot", toy.folder, "--curves", "--method", method, "--out", "c.svg")[0] == 0
        assert all(text in Path("c.svg").read_text() for text in expected_texts)
    assert "logs no curves" in cli("plot", toy.folder, "--curves", "--method", "majority")[2]


def test_tuned_settings_apply_to_runs_studies_and_variations(toy, cli):
    path = write_method(SHIFTED_PREDICTIONS)
    other_dataset = hgbench.load(replace(toy, name="other"))
    stderr = cli(
        "tune", toy.folder, other_dataset.folder, "--method", path, "--trials", 10, "--jobs", 1
    )[2]
    assert "other, mine, trial 1/10: validation 0.0" in stderr
    table = hgbench.run([toy, other_dataset], path, settings="hgbench-results/settings", jobs=1)
    assert table[["method", "mean"]].values.tolist() == [["mine", 100]] * 2
    assert hgbench.leaderboard([toy, other_dataset], format="latex").count("\nmine") == 1
    assert hgbench.study("labels", toy, path, [21], runs=1, format="pdf", jobs=1)["mean"][0] == 100
    assert Path("hgbench-results/studies/labels-toy.pdf").read_bytes().startswith(b"%PDF")
    assert hgbench.run(f"{toy.folder}:drop_links=0.5", path, splits=0, jobs=1)["mean"][0] == 100
    hgbench.run(toy, path, overrides={"a": 2}, jobs=1)
    assert hgbench.leaderboard(toy, "mine(a = 2)")[["method", "mean"]].values.tolist() == [
        ["mine(a=2)", 0]
    ]


def test_predict_uses_tuned_settings(toy):
    path = write_method(SHIFTED_PREDICTIONS)
    data = replace(
        toy,
        graph=toy.graph.with_labels(range(57)),
        splits=[hgbench.Split(*np.split(np.arange(57), [20, 40]))],
    )
    hgbench.tune(data, path, trials=10, jobs=1)
    assert hgbench.predict(data, path, folds=3, jobs=1)["label"].tolist() == ["0", "1", "2"]


def test_row_lookup_ignores_setting_formatting(toy, cli):
    cli(
        "run",
        toy.folder,
        "--method",
        "gk-svm",
        "--set",
        "logarithms=false",
        "--split",
        0,
        "--jobs",
        1,
    )
    assert (
        "gk-svm(logarithms=False)"
        in cli("leaderboard", toy.folder, "--method", "gk-svm(logarithms=false)")[1]
    )


def test_variation_preserves_test_set_and_settings():
    from hgbench.bench.methods.selection import MethodSelection

    parent = hgbench.load("synthetic")
    variation = hgbench.load("synthetic:drop_links=0.25, labels_per_class=3")
    assert variation.name == "synthetic:labels_per_class=3,drop_links=0.25"
    assert variation.graph.num_links == 5278 - 1320
    assert (variation.graph.links > parent.graph.links).nnz == 0
    for split, parent_split in zip(variation.splits, parent.splits, strict=True):
        assert np.bincount(variation.graph.y[split.train]).tolist() == [3] * 7
        assert set(split.train) < set(parent_split.train)
        np.testing.assert_equal(split[1:], parent_split[1:])
    assert MethodSelection(["gcn"]).configure_single(variation) == MethodSelection(
        ["gcn"]
    ).configure_single(parent)


def test_variation_preserves_metric(toy):
    variation = hgbench.load(replace(toy, metric="macro_f1"), drop_links=1)
    table = hgbench.run(variation, "label-propagation", jobs=1)
    assert table[["dataset", "metric", "mean"]].values.tolist() == [
        ["toy:drop_links=1.0", "macro_f1", pytest.approx(50 / 3)]
    ]


def test_invalid_variation_is_rejected(toy):
    for options, message in (
        ({"labels_per_class": 8}, "at most 7"),
        ({"drop_links": 2}, "between 0 and 1"),
        ({"seed": 1}, "no recipe"),
    ):
        with pytest.raises(hgbench.HGBenchError, match=message):
            hgbench.load(toy.folder, **options)


def test_probability_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    y_true = rng.integers(3, size=200)
    probabilities = rng.dirichlet([1] * 3, 20)[rng.integers(20, size=200)]
    scores = compute_probability_scores(y_true, probabilities)
    assert scores["auroc"] == pytest.approx(
        100 * metrics.roc_auc_score(y_true, probabilities, multi_class="ovr")
    )
    assert scores["log_loss"] == pytest.approx(metrics.log_loss(y_true, probabilities))


def test_calibration_error_matches_hand_computed_value():
    # The gap is 0.4 for the two predictions at 0.9 (one correct), and 0.5 for the one at 0.5.
    assert compute_calibration_error(
        np.array([0.9, 0.9, 0.5]), np.array([1, 0, 1])
    ) == pytest.approx((0.8 + 0.5) / 3)


@pytest.fixture
def recorded_datasets(toy):
    """Record `good` (all correct) and `fair` (wrong on class 0) on two datasets, `half` on one."""
    datasets = [toy, hgbench.load(replace(toy, name="other"))]
    y = toy.graph.y
    for data in datasets:
        for split in range(3):
            hgbench.record(data, 0.1 + 0.7 * np.eye(3)[y], split, "good")
            hgbench.record(data, 0.1 + 0.7 * np.eye(3)[y.clip(1)], split, "fair")
    for split in range(3):
        hgbench.record(toy, y, split, "half")
    return datasets


def test_compare_reports_paired_differences(recorded_datasets):
    differences = hgbench.compare("good", "fair", recorded_datasets)
    assert differences["dataset"].tolist() == ["toy", "other", "all"]
    assert differences["difference"].tolist() == pytest.approx([100 / 3] * 3)
    assert 0 < differences["p"][2] < differences["p"][0] < 0.05


def test_compare_breaks_down_accuracy_by_group(recorded_datasets, cli):
    breakdown = hgbench.compare(
        "good", "fair", recorded_datasets[0], by=["class", "size", "links", "agreement"]
    )
    assert breakdown.query("by == 'class'")[
        ["group", "instances", "difference"]
    ].values.tolist() == [
        ["0", 8, 100],
        ["1", 8, 0],
        ["2", 8, 0],
    ]
    assert breakdown.groupby("by")["instances"].sum().tolist() == [24] * 4
    assert "agreement" in cli("compare", "good", "fair", recorded_datasets[0].folder)[1]


def test_compare_selects_rows_by_name(recorded_datasets, cli):
    assert hgbench.compare("good", "half")["dataset"].tolist() == ["toy"]
    assert "Did you mean 'fair'" in cli("compare", "good", "fiar")[2]


def test_predictions_have_one_row_per_test_instance_and_run(recorded_datasets):
    graph = recorded_datasets[0].graph
    table = hgbench.predictions(recorded_datasets[0], ["fair", "half"])
    fair = table.query("method == 'fair'")
    assert len(table) == 144
    assert fair["correct"].mean() == pytest.approx(2 / 3)
    assert set(fair["confidence"].round(6)) == {0.8}
    for record in fair.head(24).itertuples():
        neighbours = graph.y[graph.links[[record.row]].indices]
        assert record.size == graph.sizes[record.row]
        assert record.links == len(neighbours)
        assert record.agreement == pytest.approx(
            pd.Series(neighbours == graph.y[record.row]).mean(), nan_ok=True
        )


def test_overall_leaderboard_ranks_only_methods_with_every_dataset(recorded_datasets):
    table = hgbench.leaderboard(recorded_datasets, overall=True, plot="ranks.svg").fillna(0)
    assert table[["method", "rank", "mean_rank", "wins", "datasets"]].values.tolist() == [
        ["good", 1, 1, 2, 2],
        ["fair", 2, 2, 0, 2],
        ["half", 0, 0, 1, 1],
    ]
    assert table["mean_distance"].tolist() == pytest.approx([0, 100 / 3, 0])
    # For two methods it is 1.96 / √2.
    assert "critical difference at 5% is 1.4" in Path("ranks.svg").read_text()
    for format in ("table", "markdown", "latex", "html"):
        assert "A method that lacks one is unranked" in hgbench.leaderboard(
            recorded_datasets, overall=True, format=format
        )


def test_leaderboard_sorts_by_metric_direction(recorded_datasets):
    table = hgbench.leaderboard(recorded_datasets[0], metric="log_loss", plot="loss.png").fillna(0)
    assert table[["method", "rank", "note"]].values.tolist() == [
        ["good", 1, ""],
        ["fair", 2, ""],
        ["half", 0, "it has no probabilities"],
    ]
    assert table["mean"][0] == pytest.approx(-np.log(0.8))
    assert hgbench.leaderboard("drugs", metric="auroc")["mean"].between(50, 100).all()


def test_two_level_scaffold_passes_checks_and_learns(mirror):
    pytest.importorskip("rdkit", reason="needs the molecules extra")
    path = hgbench.new_baseline("mine", "two-level")
    assert len(path.read_text().splitlines()) < 60
    assert [finding for finding in hgbench.check(path, {"steps": 5}) if finding.problem] == []
    assert hgbench.run("drugs", path, splits=0, jobs=1).set_index("method")["mean"]["mine"] > 42
