"""Cache invalidation, and preservation of stored results."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hgbench
from hgbench.bench import results
from hgbench.bench.caching import array_cache
from hgbench.bench.methods.discovery import get_built_in_methods
from hgbench.bench.results.shipped import find_outdated_rows
from hgbench.bench.results.storage import SHIPPED_RESULTS, Storage
from hgbench.data import catalogue, store
from hgbench.data.splits import draw_splits
from hgbench.ops.wl import count_wl_colours
from hgbench.system.files import make_workspace_name
from tests.bench.methods import write_method

SMALL_DATASET = "synthetic:class_sizes=[20,20,20],nodes=[8,12],links=80"
SHIFTED_PREDICTIONS = "probabilities = np.eye(3)[(np.arange(60) + {}) % 3]"
"""On the toy dataset, a shift of 0 scores 100, and any other 0."""


def get_local_means(table):
    return table.query("source != 'shipped'")["mean"].round().tolist()


def count_stored_runs():
    return sum(
        len(results.read(path).successful_runs)
        for path in Path("hgbench-results/results").rglob("*.json")
    )


def replace_in_file(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


@pytest.mark.parametrize("change", ["version", "recipe", "protocol"])
def test_changed_dataset_is_rerun_and_old_results_are_preserved(change, home, monkeypatch, cli):
    entry = catalogue.get_entry("synthetic")
    recipe = {"class_sizes": [20, 20, 20], "nodes": [8, 12], "links": 80}
    entry = replace(entry, content="", recipe=entry.recipe | recipe | {"unread": 0})
    changed = {
        "version": replace(entry, version=2),
        "recipe": replace(entry, recipe=entry.recipe | {"unread": 1}),
        "protocol": replace(entry, protocol=replace(entry.protocol, train=600)),
    }[change]
    graph = hgbench.generate(recipe["class_sizes"], (8, 12), 80)
    monkeypatch.setattr("hgbench.data.builders.synthetic.generate", lambda **_: graph)
    messages = []
    for active_entry in (entry, entry, changed):
        monkeypatch.setattr(
            catalogue, "get_entry", lambda _, active_entry=active_entry: active_entry
        )
        messages.append(cli("run", "--method", "majority", "--jobs", 1)[2])
    assert ["1 run to do" in text for text in messages] == [True, False, True]
    assert "Reusing 1 run" in messages[1]
    assert count_stored_runs() == 2


def test_fingerprint_covers_splits_tagger_and_recipe_files(monkeypatch):
    shutil.copytree(catalogue.DATASETS_DIRECTORY / "arxiv", "arxiv")
    entry = catalogue.get_entry("arxiv")
    fingerprints = []
    monkeypatch.setattr(catalogue, "DATASETS_DIRECTORY", Path.cwd())
    monkeypatch.setattr(catalogue, "TAGGER_WEIGHTS_PATH", Path("tagger"))
    for file in ("arxiv/splits.json", "tagger", "roles.jsonl", "roles.jsonl"):
        fingerprints.append(entry.derive_id({"allennlp": "roles.jsonl"}).fingerprint)
        Path(file).write_text(str(len(fingerprints)))
    assert len({*fingerprints, entry.derive_id({"allennlp": "roles.jsonl"}).fingerprint}) == 5


def test_workers_execute_the_source_snapshot(toy):
    Path("helper.py").write_text("SHIFT = 0\n")
    edit_sources = "Path('helper.py').write_text('SHIFT = 1'); Path(__file__).write_text('1 / 0')"
    # The first run kills its worker too, so that a new one must import the code.
    exit_once = "Path('died').exists() or (Path('died').touch(), os._exit(3))"
    path = write_method(
        f"{edit_sources}; {exit_once}; import helper; {SHIFTED_PREDICTIONS.format('helper.SHIFT')}"
    )
    table = hgbench.run(toy, path, jobs=1)
    assert table["runs"][0] == 2
    assert table["mean"][0] == 100


def test_dynamic_import_of_edited_module_is_rejected(toy):
    Path("helper.py").write_text("SHIFT = 0\n")
    path = write_method(
        "time.sleep(0.05); Path('helper.py').write_text('SHIFT = 1'); __import__('hel' + 'per')"
    )
    assert (
        "was edited after the command began" in hgbench.run(toy, path, splits=0, jobs=1)["note"][0]
    )


@pytest.mark.parametrize("source", ["package", "data file", "cached work"])
def test_user_method_inputs_are_not_cached_between_commands(source, toy, monkeypatch):
    Path("elsewhere/mylib").mkdir(parents=True)
    monkeypatch.syspath_prepend(Path("elsewhere").absolute())
    file = Path("elsewhere/mylib/model.py").absolute()
    read_expression = f"int(Path({str(file)!r}).read_text()[-1])"
    body = {
        "package": f"from mylib.model import SHIFT; {SHIFTED_PREDICTIONS.format('SHIFT')}",
        "data file": SHIFTED_PREDICTIONS.format(read_expression),
        "cached work": SHIFTED_PREDICTIONS.format("task.cached(shift)[0]"),
    }[source]
    path = Path(write_method(body))
    path.write_text(
        f"{path.read_text()}\ndef shift(graph):\n    return np.array([{read_expression}])\n"
    )
    for shift, score in ((0, 100), (1, 0)):
        file.write_text(f"SHIFT = {shift}")
        assert get_local_means(hgbench.run(toy, path, splits=0, jobs=1)) == [score]


def test_changed_attribute_or_fitted_object_invalidates_result(toy):
    from sklearn.dummy import DummyRegressor

    from hgbench.bench.methods.discovery import resolve_methods

    (method_class,) = resolve_methods(
        write_method(SHIFTED_PREDICTIONS.format("self.extra + int(self.b.constant_.item())"))
    )
    for extra, fitted, score in ((0, 0, 100), (1, 0, 0), (1, 2, 100)):
        method = method_class(b=DummyRegressor().fit([[0]], [fitted]))
        method.extra = extra
        table = hgbench.run(toy, method, splits=0, jobs=1, out=f"out{fitted}")
        assert get_local_means(table) == [score]


def test_runs_with_different_hidden_inputs_are_not_merged(toy):
    path = write_method(SHIFTED_PREDICTIONS.format("int(Path('shift').read_text())"))
    Path("shift").write_text("0")
    hgbench.run(toy, path, jobs=1)
    Path("shift").write_text("1")
    hgbench.run(toy, path, splits=0, jobs=1)
    (row,) = hgbench.leaderboard(toy).to_dict("records")
    assert row["mean"] == 100
    assert row["runs"] == 3
    assert count_stored_runs() == 4
    assert row["note"] == "an earlier attempt; the latest has only 1 of 3 runs"


def test_force_bypasses_array_cache(toy, home):
    assert get_local_means(hgbench.run(toy, "descriptors", splits=0, jobs=1))[0] > 80
    for path in home.glob("derived/*/*/_compute_descriptors-*/value.npy"):
        np.save(path, np.zeros_like(np.load(path)))
    assert hgbench.verify("hgbench-results", toy, rerun=True, jobs=1) == []
    assert get_local_means(hgbench.run(toy, "descriptors", splits=0, jobs=1, force=True))[0] > 80
    assert get_local_means(hgbench.run(toy, "descriptors", splits=0, jobs=1, out="other")) == [33]


def test_array_cache_keeps_entries_of_two_environments(toy, home, monkeypatch):
    for digest in ("first", "second"):
        monkeypatch.setattr(array_cache, "compute_library_digest", lambda digest=digest: digest)
        array_cache.ArrayCache(toy, home / "scratch")(count_wl_colours, rounds=1)
    assert len(list(home.glob("derived/*/*/count_wl_colours-*/hgbench.json"))) == 2


KERNEL_SCRIPT = """
import numpy as np
from hgbench.ops.jit import splitmix64
from hgbench.nn.kernels.layers import generate_dropout_mask
print(int(generate_dropout_mask(64, 0.5, np.uint64(0)).sum()))
"""


def test_kernels_are_recompiled_after_cache_corruption_or_helper_edit(tmp_path):
    shutil.copytree(
        Path(hgbench.__file__).parent,
        "hgbench",
        ignore=shutil.ignore_patterns("*.safetensors", "__pycache__"),
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "kernels")}

    def count_kept_units():
        return int(subprocess.check_output([sys.executable, "-c", KERNEL_SCRIPT], env=environment))

    expected_count = count_kept_units()
    for suffix in ("nbc", "nbi"):
        for path in Path("kernels").rglob(f"*.{suffix}"):
            os.truncate(path, 40)
        assert count_kept_units() == expected_count > 0
    replace_in_file(
        "hgbench/ops/jit.py", "return value ^ (value >> np.uint64(31))", "return np.uint64(0)"
    )
    assert count_kept_units() == 0


def test_failed_run_preserves_previous_result_until_forget(toy, cli):
    path = write_method(SHIFTED_PREDICTIONS.format(0))
    hgbench.run(toy, path, jobs=1)
    replace_in_file(path, "np.eye", "np.eey")
    assert cli("run", toy.folder, "--method", path, "--split", 0, "--jobs", 1)[0] == 1
    (row,) = hgbench.leaderboard(toy).to_dict("records")
    assert row["rank"] == 1
    assert row["mean"] == 100
    assert row["runs"] == 3
    assert "the latest failed: AttributeError" in row["note"]
    replace_in_file(path, "np.eey", "np.eye")
    hgbench.run(toy, path, splits=0, jobs=1)
    assert hgbench.leaderboard(toy)[["runs", "note"]].values.tolist() == [[3, ""]]
    hgbench.record(toy, toy.graph.y, name="other")
    assert "Did you mean 'mine'" in cli("forget", toy.folder, "--method", "mien")[2]
    assert cli("forget", toy.folder, "--method", "mine")[1] == "Deleted 4 runs.\n"
    assert pd.read_csv("hgbench-results/toy.csv")["method"].tolist() == ["other"]
    assert count_stored_runs() == 1
    assert list(Path().rglob("probabilities.npy")) == []


def test_changed_thread_count_preserves_earlier_runs_for_reuse(toy, cli):
    options = "run", toy.folder, "--method", "majority", "--jobs", 1
    cli(*options)
    assert "1 run to do" in cli(*options, "--threads", 2, "--split", 0)[2]
    assert hgbench.leaderboard(toy)["runs"][0] == 3
    assert count_stored_runs() == 4
    assert "Reusing 3 runs; there is nothing else to do" in cli(*options)[2]
    assert hgbench.leaderboard(toy)["note"][0] == ""


def test_killed_worker_preserves_shipped_row_and_its_highlight(cli, monkeypatch):
    from hgbench.bench.running import workers
    from hgbench.bench.running.jobs import RunOutput

    def fail_all_jobs(self, jobs):
        return (
            (job, [RunOutput(seed, "Its worker was killed.") for seed in job.seeds]) for job in jobs
        )

    before = cli("leaderboard", "synthetic", "--format", "latex")[1]
    monkeypatch.setattr(workers.WorkerPool, "run", fail_all_jobs)
    assert cli("run", "--method", "collective")[0] == 1
    after = cli("leaderboard", "synthetic", "--format", "latex")[1].splitlines()
    assert [line for line in after if line not in before] == [
        "% synthetic, collective: your attempt failed: Its worker was killed."
    ]
    assert next(line for line in after if "textbf" in line).startswith("collective")


def test_same_named_datasets_have_separate_tables_and_settings(toy, cli):
    path = Path(write_method("probabilities = np.eye(3)[(np.arange(60) + self.a) % 3]"))
    replace_in_file(path, '{"b": hgbench.Range(0.0, 1.0)}', '{"a": hgbench.Choice(0, 1)}')
    for month, shift in (("jan", 0), ("feb", 1)):
        graph = replace(toy.graph, y=(toy.graph.y + shift) % 3)
        store.save_dataset(
            store.as_user_dataset(replace(toy, name="data", graph=graph)), Path(month, "data")
        )
    hgbench.tune("jan/data", path, trials=6, jobs=1)
    stderr = cli("run", "jan/data", "feb/data", "--method", path, "--split", 0, "--jobs", 1)[2]
    assert "tuned on another dataset called data" in stderr
    assert "held another dataset" in stderr
    hgbench.tune("feb/data", path, trials=6, jobs=1)
    assert get_local_means(hgbench.run(["jan/data", "feb/data"], path, splits=0, jobs=1)) == [
        100,
        100,
    ]
    fingerprints = [
        pd.read_csv(csv_path, dtype=str)["fingerprint"][0]
        for csv_path in Path("hgbench-results").glob("*.csv")
    ]
    assert sorted(fingerprints) == sorted(
        hgbench.load(f"{month}/data").fingerprint for month in ("jan", "feb")
    )


def test_directory_shadowed_by_catalogue_name_is_reported(toy, cli):
    store.save_dataset(toy, Path("synthetic"))
    assert (
        "write ./synthetic"
        in cli("leaderboard", "synthetic")[2] + cli("verify", "--dataset", "synthetic")[2]
    )
    assert len(hgbench.load("./synthetic").graph) == 60


def test_label_study_stratifies_a_class_sorted_training_set(toy):
    (split,) = draw_splits(toy.graph.y, 21, 15, 24, count=1)
    sorted_split = split._replace(train=split.train[np.argsort(toy.graph.y[split.train])])
    path = write_method("assert np.bincount(task.labels).tolist() == [2, 2, 2]")
    assert len(hgbench.study("labels", replace(toy, splits=sorted_split), path, [6], jobs=1)) == 1


def test_clock_excludes_compilation_time():
    from numba.core import event

    from hgbench.system.clock import CLOCK

    with event.trigger_event("numba:compiler_lock"):
        assert CLOCK.get_time() == CLOCK.get_time()
    assert CLOCK.get_time() < CLOCK.get_time()


def test_corrupt_result_never_yields_a_wrong_score(toy, cli):
    hgbench.run(toy, ["majority", "label-propagation"], splits=0, jobs=1)
    path = next(Path().rglob("majority.json"))
    original = path.read_text()
    rng = np.random.default_rng(0)
    for index in rng.choice(
        [index for index, character in enumerate(original) if not character.isspace()], 150
    ):
        path.write_text(original[:index] + rng.choice(list("7xA")) + original[index + 1 :])
        status, stdout, _ = cli("leaderboard", toy.folder)
        assert status or "label-propagation" in stdout
        assert all(
            "33.3" in line
            for line in stdout.splitlines()
            if "majority" in line and "failed" not in line
        )
    path.write_text(original.replace('"predictions": "', '"predictions": "x'))
    assert "corrupt" in cli("run", toy.folder, "--method", "majority", "--split", 0, "--jobs", 1)[2]
    assert hgbench.verify("hgbench-results", toy) == []


def test_truncated_tuning_log_restarts_search(toy, cli):
    options = "tune", toy.folder, "--method", "label-propagation", "--trials", 2, "--jobs", 1
    cli(*options)
    assert "trial" not in cli(*options)[2]
    os.truncate(next(Path().rglob("tuning/*/*.json")), 50)
    status, _, stderr = cli(*options)
    assert status == 0
    assert "is corrupt" in stderr
    assert "trial 1/" in stderr


@pytest.fixture
def import_tables(cli):
    Path("edges.csv").write_text(
        "graph,source,target\n" + "".join(f"g{index},a,b\n" for index in range(9))
    )
    return lambda: cli("import", "tables", "--edges", "edges.csv", "--out", "mine")[0]


def test_reimport_repairs_truncated_manifest(import_tables, cli):
    import_tables()
    os.truncate("mine/hgbench.json", 50)
    assert "import the dataset again" in cli("info", "./mine")[2]
    assert import_tables() == 0
    assert len(hgbench.load("mine").graph) == 9


def test_in_place_array_edit_is_detected(toy, home):
    store.save_dataset(toy, Path("mine"))
    for path in Path("mine").iterdir():
        os.utime(path, (0, 0))
    cached = hgbench.load(SMALL_DATASET)
    labels = cached.graph.y.copy()
    for directory in (hgbench.load("mine").folder, cached.folder):
        array = np.load(directory / "y.npy", mmap_mode="r+")
        array[:] = array[::-1].copy()
        array.flush()
    with pytest.raises(hgbench.HGBenchError, match=r"changed after it was written\. Restore it"):
        hgbench.load("mine")
    np.testing.assert_array_equal(hgbench.load(SMALL_DATASET).graph.y, labels)


def test_import_removes_only_abandoned_workspaces(import_tables):
    code = (
        "import os, pathlib, hgbench.system.files as f\n"
        "with f.create_workspace(pathlib.Path('mine')): os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    Path(".mine.0123abcd.partial").mkdir()
    Path(active_workspace := make_workspace_name(Path("other"))).mkdir()
    assert len(list(Path().glob(".*.partial"))) == 3
    import_tables()
    assert [path.name for path in Path().glob(".*.partial")] == [active_workspace]


def test_method_name_cannot_escape_output_directory(toy, tmp_path):
    replace_in_file(path := write_method(), '"mine"', '"../../x"')
    hgbench.tune(toy, path, trials=1, out="a/b/out", jobs=1)
    assert hgbench.run(toy, path, splits=0, out="a/b/out", jobs=1)["tuning_trials"][0] == 1
    assert {file.parts[:3] for file in Path("a").rglob("*.*")} == {("a", "b", "out")}


def test_asymmetric_links_are_rejected(toy):
    from scipy import sparse

    with pytest.raises(hgbench.HGBenchError, match="links must be symmetric"):
        replace(toy.graph, links=sparse.triu(toy.graph.links, format="csr"))


def test_no_shipped_row_is_outdated():
    """If one is, run `hgbench maintain rerun`."""
    assert find_outdated_rows(Storage(SHIPPED_RESULTS)) == []
    pinned = [entry for entry in map(catalogue.get_entry, catalogue.list_names()) if entry.content]
    assert [
        entry.name for entry in pinned if not Storage(SHIPPED_RESULTS).read_attempts(entry.id)
    ] == ["ecreact"]


def test_only_revision_settings_or_missing_runs_outdate_a_row(monkeypatch):
    from hgbench.bench.running.resources import Resources
    from hgbench.maintenance.reruns import rerun_rows

    shutil.copytree(SHIPPED_RESULTS / "results/synthetic", "copy/results/synthetic")
    storage = Storage("copy")
    path = Path("copy/results/synthetic/label-propagation.json")
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content | {"digest": "of other source", "threads": 4}))
    assert find_outdated_rows(storage) == []
    path.write_text(json.dumps(content | {"runs": content["runs"][:1]}))
    assert [row.reason for row in find_outdated_rows(storage)] == ["it lacks runs"]
    path.write_text(json.dumps(content | {"settings": {"steps": 7}}))
    monkeypatch.setattr(get_built_in_methods()["majority"], "revision", 9)
    rows = find_outdated_rows(storage)
    assert [(row.method, row.reason) for row in rows] == [
        ("label-propagation", "its settings have changed"),
        ("majority", "it is of revision 1, not 9"),
    ]
    before = {file: file.read_bytes() for file in path.parent.glob("*.json")}
    assert rerun_rows(rows, storage, Resources(1)) == 0
    assert find_outdated_rows(storage) == []
    changed = [file.stem for file, content in before.items() if file.read_bytes() != content]
    assert sorted(changed) == ["label-propagation", "majority"]


@pytest.mark.parametrize("library", ["numpy", "torch-geometric", "lightgbm"])
def test_library_version_changes_run_digest(library, toy, monkeypatch):
    from types import SimpleNamespace

    from hgbench.bench.running import reuse
    from hgbench.bench.running.jobs import SerialisedMethod

    def compute_digest(upgraded):
        def list_distributions(name):
            return [SimpleNamespace(version="2" if name == upgraded else "1")]

        monkeypatch.setattr(reuse, "distributions", list_distributions)
        return reuse.compute_run_digest(method, SerialisedMethod(method), toy, "source")

    method = get_built_in_methods()["gbdt-nfa"]()
    monkeypatch.setattr(reuse, "_get_library_versions", reuse._get_library_versions.__wrapped__)
    assert compute_digest(None) == compute_digest(None) != compute_digest(library)
