"""No interval, test or winner without the variance between runs, and valid tests with few runs."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

import hgbench
from hgbench.bench.results.records import Run, pack
from hgbench.bench.results.statistics import RunSample, estimate_paired_difference
from hgbench.bench.results.storage import SHIPPED_RESULTS
from hgbench.core.metrics import compute_confusion_matrix, compute_confusion_scores

STATISTICS = ["ci_low", "ci_high", "tied_with_best"]


def record_rows(data, **run_counts):
    """Record runs on split 0. The row `oracle` is always correct; the others predict one class."""
    for name, run_count in run_counts.items():
        for seed in range(run_count):
            hgbench.record(
                data, data.graph.y if name == "oracle" else np.zeros(60), 0, name, seed=seed
            )


@pytest.mark.parametrize("run_counts", [(1, 1), (1, 3), (3, 1)])
def test_compare_needs_two_runs_of_both_rows(toy, cli, run_counts):
    record_rows(toy, oracle=run_counts[0], constant=run_counts[1])
    (row,) = hgbench.compare("oracle", "constant", toy).to_dict("records")
    assert row["difference"] == pytest.approx(200 / 3)
    assert np.isnan([row["ci_low"], row["ci_high"], row["p"]]).all()
    stdout = cli("compare", "oracle", "constant", toy.folder)[1]
    assert ("better" in stdout, "Not tested: toy." in stdout) == (False, True)


def test_mean_over_datasets_is_untested_if_one_dataset_is(cli):
    for name, splits in (("synthetic", [0]), ("synthetic:drop_links=0.5", [0, 1])):
        data = hgbench.load(name)
        for split in splits:
            hgbench.record(data, data.graph.y, split, "oracle")
            hgbench.record(data, np.zeros(len(data.graph)), split, "constant")
    assert hgbench.compare("oracle", "constant")["p"].isna().tolist() == [True, False, True]
    assert "Not tested: synthetic, all." in cli("compare", "oracle", "constant")[1]


def test_recorded_csv_has_statistics_only_for_several_runs(toy):
    record_rows(toy, oracle=2, constant=2, single=1)
    table = pd.read_csv("hgbench-results/toy.csv", index_col="method")[STATISTICS]
    assert table.notna().sum(axis=1).to_dict() == {"oracle": 3, "constant": 3, "single": 0}
    assert "2?  single" in hgbench.leaderboard(toy, format="table")


def test_no_row_is_tested_against_best_row_with_one_run(toy):
    record_rows(toy, oracle=1, constant=3)
    assert hgbench.leaderboard(toy)["tied_with_best"].isna().all()


@pytest.mark.parametrize(
    ("format", "claim"),
    [("table", "1="), ("markdown", "95% interval"), ("html", "1=<"), ("latex", r"\textbf")],
)
def test_formats_make_claims_only_with_several_runs(toy, format, claim):
    for run_count in (1, 2):
        record_rows(toy, oracle=run_count, constant=run_count)
        assert (claim in hgbench.leaderboard(toy, format=format)) == (run_count == 2)


def test_overall_table_counts_no_wins_on_one_run():
    text = hgbench.leaderboard(["ciao", "drugs"], splits=[0], overall=True, format="csv")
    assert pd.read_csv(io.StringIO(text))["wins"].isna().all()


def test_study_with_one_run_claims_no_standard_deviation(toy, tmp_path):
    hgbench.study("labels", toy, "majority", [6], runs=1, format="svg", jobs=1)
    assert "standard deviation" not in next(tmp_path.rglob("*.svg")).read_text()


def simulate_sample(rng, splits, seeds, accuracy=0.7):
    """Simulate a method whose accuracy varies far more between runs than the test set explains."""
    y_true = np.zeros(1000, int)
    runs = []
    for split in splits:
        split_effect = rng.normal(0, 0.08) if len(splits) > 1 else 0
        for seed in seeds:
            seed_effect = rng.normal(0, 0.02 if len(splits) > 1 else 0.08)
            predicted = (rng.random(len(y_true)) > accuracy + split_effect + seed_effect) * 1
            confusion = compute_confusion_matrix(y_true, predicted, 2)
            arrays = {"confusion": confusion, "predictions": predicted, "correct": predicted == 0}
            packed = {name: pack(array) for name, array in arrays.items()}
            runs.append(Run(split, seed, scores=compute_confusion_scores(confusion), **packed))
    return RunSample(runs, "accuracy")


@pytest.mark.parametrize(
    ("splits", "first_seeds", "second_seeds"),
    [
        ([0, 1], [0], [0]),
        ([0, 1, 2], [0], [1]),
        ([0], [0, 1], [0, 1]),
        ([0], [0, 1], [2, 3, 4]),
        ([0, 1], [0, 1, 2], [0, 1, 2]),
    ],
    ids=["2 splits", "3 splits", "2 seeds", "other seeds", "seeds within splits"],
)
def test_false_positive_rate_with_few_runs(splits, first_seeds, second_seeds):
    rng = np.random.default_rng(0)
    p_values = [
        estimate_paired_difference(
            simulate_sample(rng, splits, first_seeds), simulate_sample(rng, splits, second_seeds)
        ).p_value
        for _ in range(400)
    ]
    assert np.mean(np.less(p_values, 0.05)) <= 0.06


def test_interval_touches_zero_when_p_is_five_percent():
    rng = np.random.default_rng(0)
    estimate = estimate_paired_difference(*(simulate_sample(rng, [0, 1, 2], [0]) for _ in range(2)))
    shifted = estimate._replace(value=estimate.value - estimate.interval[0])
    assert shifted.p_value == pytest.approx(0.05)


def test_copy_of_shipped_leaderboards_verifies(cli, tmp_path):
    """After a non-editable install, a clone's `leaderboards` is such a copy."""
    shutil.copytree(SHIPPED_RESULTS / "results/webkb", "leaderboards/results/webkb")
    text = (SHIPPED_RESULTS / "webkb.csv").read_text()
    (tmp_path / "leaderboards/webkb.csv").write_text(text)
    assert hgbench.verify("leaderboards") == []
    lines = [line for line in text.splitlines(keepends=True) if ",majority," not in line]
    (tmp_path / "leaderboards/webkb.csv").write_text("".join(lines))
    assert hgbench.verify("leaderboards") == ["webkb: webkb.csv lacks majority"]
