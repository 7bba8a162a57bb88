"""The files that each release stored load without loss."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hgbench
from hgbench.bench import results
from hgbench.bench.methods.selection import MethodSelection
from hgbench.bench.results.storage import Storage
from hgbench.data.digests import compute_dataset_digest
from tests.helpers import assert_same_graph
from tests.released import make_0_1_0, make_0_2_0

RELEASES_DIRECTORY = Path(__file__).parent
RELEASES = ["0.1.0", "0.2.0"]
RESULT_FILES = sorted(
    path.relative_to(RELEASES_DIRECTORY)
    for path in RELEASES_DIRECTORY.glob("*/hgbench-results/results/**/*.json")
)


@pytest.fixture(autouse=True)
def release_files(release, isolated_working_directory):
    shutil.copytree(RELEASES_DIRECTORY / release, ".", dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("release", "generator_module", "fingerprint"),
    [("0.1.0", make_0_1_0, "ade663fca9941b99"), ("0.2.0", make_0_2_0, "ecebfda0d231263f")],
    ids=RELEASES,
)
def test_imported_dataset_loads_completely(generator_module, fingerprint):
    dataset = hgbench.load("groups")
    source = generator_module.simulate_dataset()
    graph = dataset.graph.select(np.argsort(dataset.graph.ids.astype(str)))
    expected_graph = source.graph.select(np.argsort(source.graph.ids.astype(str)))
    assert_same_graph(graph, expected_graph)
    np.testing.assert_equal(dataset.splits, source.splits)
    assert dataset.fingerprint == compute_dataset_digest(dataset) == fingerprint


@pytest.mark.parametrize(
    ("release", "path"), [(path.parts[0], path) for path in RESULT_FILES], ids=str
)
def test_result_loads_every_field_of_every_run(path):
    stored = json.loads((RELEASES_DIRECTORY / path).read_text())
    result = results.read(str(RELEASES_DIRECTORY / path))
    for name in stored.keys() - {"format", "runs", "fingerprint", "protocol", "dataset_id", "row"}:
        assert getattr(result, name) == stored[name], name
    assert [
        {key: vars(run)[key] for key in stored_run}
        for run, stored_run in zip(result.runs, stored["runs"], strict=True)
    ] == stored["runs"]


@pytest.mark.parametrize(
    ("release", "dataset", "file"),
    [
        ("0.1.0", "groups", "groups.csv"),
        ("0.1.0", "synthetic", "synthetic.csv"),
        ("0.2.0", "groups", "groups.csv"),
        ("0.2.0", "groups:labels_per_class=2", "groups-labels_per_class-2-0b386c34.csv"),
    ],
)
def test_stored_results_are_ranked_with_their_scores(dataset, file):
    stored = pd.read_csv(f"hgbench-results/{file}").query("source != 'shipped'")
    stored = stored.set_index("method")
    table = hgbench.leaderboard(dataset).set_index("method").loc[stored.index]
    assert table["rank"].notna().all()
    assert table["source"].tolist() == stored["source"].tolist()
    np.testing.assert_allclose(
        table[["mean", "runs"]].astype(float), stored[["mean", "runs"]], atol=0.005
    )


@pytest.mark.parametrize("release", ["0.1.0"])
def test_results_of_changed_dataset_get_separate_table():
    user_rows = hgbench.leaderboard("mr").query("source == 'yours'")
    assert user_rows[["dataset", "method", "mean"]].values.tolist() == [
        ["mr (version 1)", "majority", 50]
    ]


@pytest.mark.parametrize("release", RELEASES)
def test_stored_results_pass_verification():
    assert hgbench.verify("hgbench-results") == hgbench.verify("hgbench-results", "groups") == []


@pytest.mark.parametrize("release", RELEASES)
def test_stored_results_accept_additional_runs():
    hgbench.record("groups", np.zeros(30), 0, "by (hand)", seed=7)
    assert hgbench.leaderboard("groups", "by (hand)")["runs"].tolist() == [3]
    assert hgbench.leaderboard("groups", "label-propagation( steps = 2 )")["runs"].tolist() == [2]


@pytest.mark.parametrize(("release", "trials"), [("0.1.0", 8), ("0.2.0", 16)])
def test_tuned_settings_apply(trials):
    row = MethodSelection.from_arguments("mine.py", "hgbench-results/settings").configure_single(
        hgbench.load("groups")
    )
    assert row.settings == {"shift": 0}
    assert row.trials == trials


@pytest.mark.parametrize("release", ["0.2.0"])
def test_each_attempt_keeps_its_probabilities_and_curves():
    dataset = hgbench.load("groups")
    storage = Storage("hgbench-results")
    attempts = [result for result in storage.read_attempts(dataset.id) if result.method == "mine"]
    assert [attempt.settings["shift"] for attempt in attempts] == [0, 1]
    y_true = dataset.graph.y[dataset.split(0).test]
    for attempt in attempts:
        run = attempt.runs[0]
        predictions = (y_true + attempt.settings["shift"]) % 3
        np.testing.assert_array_equal(storage.load_probabilities(run), np.eye(3)[predictions])
        assert storage.load_curves(run) == {"loss": [[0, 2.0], [1, 0.5]]}
