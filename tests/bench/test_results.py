import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import hgbench
from hgbench.bench.methods.row_names import RowName
from hgbench.bench.results.queries import filter_rows, load_leaderboard, load_leaderboards
from hgbench.bench.results.records import Result, Run, pack, unpack
from hgbench.bench.results.statistics import (
    Estimate,
    RunSample,
    VarianceComponent,
    average_estimates,
    estimate_paired_difference,
    find_ties_with_best,
)
from hgbench.bench.results.storage import Storage
from hgbench.core.metrics import compute_confusion_matrix, compute_confusion_scores

RESULTS_DIRECTORY = Path("hgbench-results")


def test_unpack_inverts_pack():
    assert unpack(pack(np.array([0, 300, 70_000]))).tolist() == [0, 300, 70_000]


def test_evaluate_accepts_indices_names_and_probabilities(toy):
    y = toy.graph.y
    test_indices = toy.splits[0].test
    for predictions in (
        y,
        y[test_indices],
        y.astype(str),
        np.eye(3)[y],
        torch.eye(3)[y[test_indices].tolist()],
    ):
        assert hgbench.evaluate(toy, predictions) == {"accuracy": 100, "macro_f1": 100}
    assert hgbench.evaluate(toy, np.zeros(60)) == pytest.approx(
        {"accuracy": 100 / 3, "macro_f1": 50 / 3}
    )


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (np.zeros(59), "shape"),
        (np.full((60, 2), 0.5), "shape"),
        (np.full((60, 3), np.nan), "NaN"),
        (np.full(60, np.nan), "nan"),
        (np.full(60, 3), "no class"),
        (np.full(60, -1), "no class"),
        (np.full(60, 0.5), "no class"),
        (["cat"] * 60, "'cat'"),
        (np.ones((60, 3)), "softmax"),
    ],
)
def test_evaluate_rejects_invalid_predictions(toy, predictions, message):
    with pytest.raises(hgbench.HGBenchError, match=message):
        hgbench.evaluate(toy, predictions)


def test_evaluate_aligns_pandas_by_label(toy):
    data = replace(toy, graph=replace(toy.graph, class_names=("1", "2", "3")))
    y = toy.graph.y
    reversed_ids = toy.graph.ids[::-1]
    frame = pd.DataFrame(np.eye(3)[y][::-1, ::-1], reversed_ids, [3, 2, 1])
    for predictions in (frame, pd.Series(y[::-1], reversed_ids), y + 1, y.astype(object)):
        assert hgbench.evaluate(data, predictions)["accuracy"] == 100


def test_evaluate_rejects_ambiguous_or_incomplete_predictions(toy):
    data = replace(toy, graph=replace(toy.graph, class_names=("1", "2", "3")))
    y = toy.graph.y
    frame = pd.DataFrame(np.eye(3)[y][::-1, ::-1], toy.graph.ids[::-1], [3, 2, 1])
    for predictions, message in (
        (y.clip(1), "names or indices"),
        (frame[:5], "id once"),
        ([[1], []], "read"),
    ):
        with pytest.raises(hgbench.HGBenchError, match=message):
            hgbench.evaluate(data, predictions)


def test_external_and_executed_rows_can_share_name(toy):
    hgbench.record(toy, toy.graph.y)
    Storage(RESULTS_DIRECTORY).save(
        Result.from_dataset(
            toy, RowName("mine"), runs=[Run.from_predictions(toy, 0, 0, np.zeros(24, int))]
        )
    )
    assert [row.method for row in load_leaderboard(toy.id, Storage(RESULTS_DIRECTORY)).rows] == [
        "mine (external)",
        "mine",
    ]


def test_partial_row_is_marked_and_unranked(toy):
    for split in range(3):
        hgbench.record(toy, np.zeros(60), split, "whole")
    hgbench.record(toy, toy.graph.y, 0, "partial")
    rows = load_leaderboard(toy.id, Storage(RESULTS_DIRECTORY)).rows
    assert [(row.rank, row.method, row.source, row.note) for row in rows] == [
        (1, "whole", "external", ""),
        (None, "partial", "external", "only 1 of 3 splits"),
    ]
    assert [row.rank for row in load_leaderboard(toy.id, Storage(RESULTS_DIRECTORY), [0]).rows] == [
        1,
        2,
    ]


def test_latest_duplicate_run_takes_precedence(toy):
    hgbench.record(toy, np.zeros(60))
    (path,) = RESULTS_DIRECTORY.rglob("mine.external.json")
    shutil.copy(path, path.with_name("z-older-copy.json"))
    hgbench.record(toy, toy.graph.y)
    path.with_name("corrupt.json").write_text('{"format": 1, "runs": [')
    assert [
        (len(row.runs), row.mean)
        for row in load_leaderboard(toy.id, Storage(RESULTS_DIRECTORY), [0]).rows
    ] == [(1, 100)]


def test_user_rows_are_ranked_among_shipped_rows():
    data = hgbench.load("synthetic")
    hgbench.record(data, data.graph.y, name="oracle")
    table = load_leaderboard(data.id, Storage(RESULTS_DIRECTORY), [0])
    assert [(row.rank, row.source) for row in table.rows[:2]] == [(1, "external"), (2, "shipped")]


def test_leaderboard_includes_scores_published_on_sibling_dataset():
    (table,) = load_leaderboards(["synthetic"], None, [0])
    assert table.published_on == "synthetic-cora"
    assert next(row.published for row in table.rows if row.method == "seal-ci") == 91.2


def test_verify_detects_modified_results(toy, cli):
    hgbench.run(toy, ["gcn", "majority"], splits=[0], jobs=1)
    assert (
        "confusion matrices, as the data is absent; all agree"
        in cli("verify", RESULTS_DIRECTORY)[1]
    )
    assert (
        "2 runs checked by running again; all agree"
        in cli("verify", RESULTS_DIRECTORY, "--dataset", toy.folder, "--rerun", "--jobs", 1)[1]
    )
    table = RESULTS_DIRECTORY / "toy.csv"
    original_table = pd.read_csv(table, dtype=str).set_index("method")
    for column in ("mean", "std", "runs", "auroc", "rank", "ci_high", "tied_with_best"):
        modified_table = original_table.copy()
        modified_table.loc["majority", column] = "99"
        modified_table.to_csv(table)
        assert f"gives majority 99 as {column}" in cli("verify", RESULTS_DIRECTORY)[1]
    original_table.drop("gcn").to_csv(table)
    assert "toy.csv lacks gcn" in cli("verify", RESULTS_DIRECTORY)[1]
    for options_without_result in (("--method", "seal"), ("--split", 7)):
        assert (
            "no result"
            in cli(
                "verify",
                RESULTS_DIRECTORY,
                "--dataset",
                toy.folder,
                "--rerun",
                *options_without_result,
            )[2]
        )
    (path,) = RESULTS_DIRECTORY.rglob("majority.json")
    original_text = path.read_text()
    perfect_run = Run.from_predictions(toy, 0, 0, toy.graph.y[toy.splits[0].test])

    def verify_with(*options, **changes):
        content = json.loads(original_text)
        content["runs"][0] |= changes
        path.write_text(json.dumps(content))
        status, stdout, _ = cli("verify", RESULTS_DIRECTORY, *options)
        assert status == 1
        return stdout

    assert "accuracy is 33.33, not 99" in verify_with(scores={"accuracy": 99})
    assert "predictions do not give" in verify_with(predictions=perfect_run.predictions)
    assert "labels do not give" in verify_with(
        "--dataset",
        toy.folder,
        **vars(perfect_run) | {"predictions": pack(unpack(perfect_run.predictions)[::-1])},
    )
    assert "predictions differ" in verify_with(
        "--dataset", toy.folder, "--rerun", "--method", "majority", **vars(perfect_run)
    )
    scores = json.loads(original_text)["runs"][0]["scores"] | {"auroc": 99}
    assert "its probabilities give auroc 50" in verify_with("--dataset", toy.folder, scores=scores)


def test_result_in_newer_format_is_not_overwritten(toy):
    hgbench.record(toy, np.zeros(60))
    (path,) = RESULTS_DIRECTORY.rglob("mine.external.json")
    path.write_text('{"format": 99}')
    with pytest.raises(hgbench.HGBenchError, match="newer"):
        Storage(RESULTS_DIRECTORY).save(Result.from_dataset(toy, RowName("mine"), external=True))
    assert path.read_text() == '{"format": 99}'


def build_sample(y_true, run_predictions, metric):
    runs = []
    for split, predicted in enumerate(run_predictions):
        confusion = compute_confusion_matrix(y_true, predicted, 3)
        packed = {
            "confusion": pack(confusion),
            "predictions": pack(predicted),
            "correct": pack(predicted == y_true),
        }
        runs.append(Run(split, split, scores=compute_confusion_scores(confusion), **packed))
    return RunSample(runs, metric)


def simulate_samples(rng, metric, abilities, test_size=400, run_count=5):
    """Simulate methods with shared instance difficulty, plus noise per method and per run."""
    y_true = rng.choice(3, test_size, p=[0.6, 0.3, 0.1])
    difficulty = rng.normal(size=test_size)
    samples = []
    for ability in abilities:
        margin = (
            ability
            - difficulty
            + 0.7 * rng.normal(size=test_size)
            + 0.3 * rng.normal(size=(run_count, test_size))
        )
        is_correct = margin + 0.08 * rng.normal(size=(run_count, 1)) > 0
        samples.append(
            build_sample(
                y_true,
                np.where(is_correct, y_true, (y_true + rng.integers(1, 3, test_size)) % 3),
                metric,
            )
        )
    return samples


def test_identical_runs_give_binomial_interval_and_mcnemars_test():
    y_true = np.zeros(400, int)
    indices = np.arange(400)
    first, second = (
        build_sample(y_true, [is_incorrect.astype(int)] * 2, "accuracy")
        for is_incorrect in (indices < 80, (indices >= 60) & (indices < 120))
    )
    wilson = stats.binomtest(320, 400).proportion_ci(method="wilson")
    assert first.compute_interval() == pytest.approx((100 * wilson.low, 80 + 1.96 * 2), abs=0.01)
    # 60 instances are correct only in the second, and 40 only in the first.
    assert estimate_paired_difference(first, second).p_value == pytest.approx(
        2 * stats.norm.sf(20 / 10), rel=1e-3
    )


def test_difference_on_two_test_instances_is_not_significant():
    y_true = np.array([0, 1])
    correct_sample, incorrect_sample = (
        build_sample(y_true, [y_pred] * 5, "accuracy") for y_pred in (y_true, 1 - y_true)
    )
    assert correct_sample.compute_interval() == pytest.approx((34.24, 100), abs=0.01)
    assert incorrect_sample.compute_interval() == pytest.approx((0, 65.76), abs=0.01)
    assert find_ties_with_best([correct_sample, incorrect_sample]) == [True, True]


def test_filtered_row_keeps_its_rank():
    (full,) = load_leaderboards(["cora"], None)
    (filtered,) = filter_rows([full], ["gcn"])
    assert filtered.rows == [row for row in full.rows if row.method == "gcn"]
    assert (filtered.rows[0].rank > 1, filtered.rows[0].is_tied_with_best) == (True, False)


def test_average_of_estimates_matches_welchs_test():
    first = np.array([1.0, 4, 2, 6, 3])
    second = np.array([-3.0, 1, 0, 0.5, 2, -1])
    estimates = [
        Estimate(x.mean(), [VarianceComponent(x.var(ddof=1) / len(x), len(x) - 1)])
        for x in (first, -second)
    ]
    expected = stats.ttest_ind(first, second, equal_var=False)
    assert average_estimates(estimates).p_value == pytest.approx(expected.pvalue)
    assert 2 * np.array(average_estimates(estimates).interval) == pytest.approx(
        expected.confidence_interval()
    )


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1"])
def test_false_positive_rate_power_and_coverage(metric):
    rng = np.random.default_rng(0)
    trial_count = 300
    simulations = [simulate_samples(rng, metric, [1.0] * 4) for _ in range(trial_count)]
    assert (
        0.005
        < np.mean(
            [estimate_paired_difference(*samples[:2]).p_value < 0.05 for samples in simulations]
        )
        <= 0.06
    )
    ranked = [sorted(samples, key=lambda sample: -sample.scores.mean()) for samples in simulations]
    assert np.mean([not all(find_ties_with_best(samples)) for samples in ranked]) <= 0.08
    true_score = np.mean([sample.scores.mean() for samples in simulations for sample in samples])
    assert (
        0.93
        <= np.mean(
            [
                low <= true_score <= high
                for low, high in (sample[0].compute_interval() for sample in simulations)
            ]
        )
        < 1
    )
    assert (
        np.mean(
            [
                not find_ties_with_best(simulate_samples(rng, metric, [1.0, 0.5]))[1]
                for _ in range(30)
            ]
        )
        > 0.9
    )


def test_large_integers_match_class_names_exactly(toy):
    codes = np.array([1234567, 1234568, 1234569])
    graph = replace(toy.graph, class_names=tuple(map(str, codes)))
    data = hgbench.Dataset("codes", graph, toy.splits)
    for predictions in (codes[graph.y], codes[graph.y].astype(float)):
        assert hgbench.evaluate(data, predictions)["accuracy"] == 100


def test_integer_pandas_axis_is_read_as_labels_or_rejected(toy):
    ids = np.arange(60)[::-1]
    y = toy.graph.y
    graph = hgbench.HierarchicalGraph.from_edges([1] * 60, y=y, ids=ids, class_names=[2, 0, 1])
    data = hgbench.Dataset("numbers", graph, toy.splits)
    probabilities = np.eye(3)[y]
    by_id = pd.DataFrame(probabilities[::-1], pd.RangeIndex(60, name="id"), graph.class_names)
    for predictions in (
        by_id,
        by_id.add_prefix("p_").iloc[:, ::-1],
        torch.tensor(probabilities).bfloat16(),
    ):
        assert hgbench.evaluate(data, predictions)["accuracy"] == 100
    assert hgbench.evaluate(toy, pd.Series(y).iloc[::-1])["accuracy"] == 100
    for predictions, message in (
        (by_id.rename_axis(None), "positions or ids"),
        (pd.DataFrame(probabilities, graph.ids), "positions or class names"),
        (by_id.add_prefix("class "), "columns must be the class names"),
    ):
        with pytest.raises(hgbench.HGBenchError, match=message):
            hgbench.evaluate(data, predictions)


def test_record_reports_replaced_run(toy, capsys):
    for seed, is_replacement in ((0, False), (1, False), (0, True)):
        hgbench.record(toy, toy.graph.y, seed=seed)
        assert ("This replaces" in capsys.readouterr().err) == is_replacement
