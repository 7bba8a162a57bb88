"""Files that 0.2.0 wrote with the old setting names migrate, and an old name is an error."""

import json
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

import pytest

import hgbench
from hgbench.baselines.propagation import CountsLP
from hgbench.bench.experiments import tuning
from hgbench.bench.methods.selection import MethodSelection
from hgbench.bench.results import files
from hgbench.bench.results.storage import Storage
from hgbench.bench.running import reuse
from hgbench.bench.running.jobs import SerialisedMethod

RELEASE_DIRECTORY = Path(__file__).with_name("0.2.0")
OUTPUT_DIRECTORY = Path("hgbench-results")
RESULTS_DIRECTORY = OUTPUT_DIRECTORY / "results/groups-ecebfda0"
RESULT_PATH = RESULTS_DIRECTORY / "counts-lp-cost-2-0-onward-0-5-e08e0b00.json"
SETTINGS_PATH = OUTPUT_DIRECTORY / "settings/counts-lp.toml"
LOG_PATH = OUTPUT_DIRECTORY / "tuning/groups-ecebfda0/counts-lp.json"
ROW_NAME = "counts-lp(C=2.0, alpha=0.5)"


@dataclass
class Subclass(CountsLP):
    name = "subclass"


@dataclass
class Unrelated(hgbench.Method):
    name = "unrelated"
    cost: float = 1.0


@pytest.fixture(autouse=True)
def copy_release_files(isolated_working_directory):
    shutil.copytree(RELEASE_DIRECTORY / "groups", "groups")
    shutil.copytree(RELEASE_DIRECTORY / "renamed-settings", OUTPUT_DIRECTORY)


def update_json(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values, indent=1))


def configure_settings(method, overrides=None):
    selection = MethodSelection.from_arguments(method, overrides)
    return selection.configure_single(hgbench.load("groups")).settings


def create_search():
    return tuning.HyperparameterSearch(
        hgbench.load("groups"), CountsLP, {}, OUTPUT_DIRECTORY, "current digest"
    )


def write_local_log_digest():
    """Replace the log's digest by that of 0.2.0 with the library versions installed here."""
    method = CountsLP()
    fingerprint, _, settings = json.loads(LOG_PATH.read_text())["key"]
    digest = reuse.compute_run_digest(
        method, SerialisedMethod(method), hgbench.load("groups"), tuning._LIBRARY_DIGEST_0_2_0
    )
    update_json(LOG_PATH, key=[fingerprint, digest, settings])


def test_results_have_new_row_names_and_settings():
    results = map(files.read, RESULTS_DIRECTORY.glob("*.json"))
    assert {result.method: result.settings for result in results} == {
        ROW_NAME: {"C": 2.0, "alpha": 0.5, "hops": 20},
        "descriptors(max_features=0.5, trees=8)": {
            "max_features": 0.5,
            "min_samples_leaf": 1,
            "trees": 8,
        },
        "gbdt-nfa(feature_fraction=0.5, trees=8)": {
            "extra_trees": True,
            "feature_fraction": 0.5,
            "leaves": 8,
            "min_data_in_leaf": 4,
            "rate": 0.1,
            "trees": 8,
        },
    }


def test_format_1_result_migrates():
    path = Path("format-1.json")
    shutil.copy(
        RELEASE_DIRECTORY.with_name("0.1.0") / "hgbench-results/results/mr/majority.json", path
    )
    update_json(path, method="descriptors(leaf=2)", settings={"leaf": 2})
    assert files.read(path).method == "descriptors(min_samples_leaf=2)"


@pytest.mark.parametrize("fields", [{"external": True}, {"row": {"method": "mine"}}])
def test_result_of_user_method_keeps_its_settings(fields):
    update_json(RESULT_PATH, **fields)
    assert files.read(RESULT_PATH).settings == {"cost": 2.0, "hops": 20, "onward": 0.5}


@pytest.mark.parametrize("fields", [{}, {"note": "mine"}, {"method": "edited"}])
def test_only_unedited_result_is_unchanged(fields):
    update_json(RESULT_PATH, **fields)
    assert files.is_unchanged(RESULT_PATH) == (not fields)


def test_csv_with_old_row_names_verifies():
    assert hgbench.verify(OUTPUT_DIRECTORY, "groups") == []


def test_rerun_archives_the_file_with_the_old_name():
    old_bytes = RESULT_PATH.read_bytes()
    hgbench.run("groups", "counts-lp", settings={"C": 2, "alpha": 0.5})
    latest_attempts = Storage(OUTPUT_DIRECTORY).read_latest_attempts(RESULTS_DIRECTORY)
    assert [result.method for result in latest_attempts].count(ROW_NAME) == 1
    assert [path.read_bytes() for path in RESULTS_DIRECTORY.glob("earlier/*")] == [old_bytes]


def test_saving_the_same_attempt_writes_one_file_in_format_3():
    Storage(OUTPUT_DIRECTORY).save(files.read(RESULT_PATH))
    (path,) = RESULTS_DIRECTORY.rglob("counts-lp*")
    assert json.loads(path.read_text())["format"] == 3


def test_forget_removes_the_run_directory_with_the_old_name():
    assert hgbench.forget("groups", ROW_NAME) == 2
    assert list(OUTPUT_DIRECTORY.glob("r*/*/counts-lp*")) == []


@pytest.mark.parametrize("method", [CountsLP, Subclass])
def test_settings_file_migrates(method):
    SETTINGS_PATH.rename(SETTINGS_PATH.with_stem(method.name))
    assert configure_settings(method) == {"C": 18.0, "alpha": 0.77, "hops": 20}


def test_settings_file_with_old_and_new_name_is_an_error():
    SETTINGS_PATH.write_text("[groups]\ncost = 1\nC = 2\n")
    with pytest.raises(hgbench.HGBenchError, match="both C and its old name cost"):
        configure_settings(CountsLP)


def test_user_method_keeps_a_setting_with_an_old_name():
    SETTINGS_PATH.with_stem("unrelated").write_text("[groups]\ncost = 3\n")
    assert configure_settings(Unrelated) == {"cost": 3}
    assert configure_settings(Unrelated, {"cost": 4}) == {"cost": 4}


@pytest.mark.parametrize("attributes", [{"cost": 3.0}, {"space": {"cost": hgbench.Choice(1, 2)}}])
def test_subclass_that_overrides_an_old_name_is_an_error(attributes):
    with pytest.raises(hgbench.HGBenchError, match="renamed that setting to 'C'"):
        configure_settings(type("Outdated", (CountsLP,), {"name": "outdated"} | attributes))


@pytest.mark.parametrize(
    "command",
    [
        "run groups --method descriptors --method gbdt-nfa --set share=0.5",
        "study setting groups share --values 0.1,0.2 --method descriptors",
    ],
)
def test_old_name_in_a_command_gives_the_new_name(cli, command):
    exit_code, _, stderr = cli(*command.split())
    assert exit_code != 0
    assert "'share' was renamed to" in stderr
    assert "'max_features' in descriptors" in stderr


def test_old_name_in_settings_argument_gives_the_new_name():
    with pytest.raises(hgbench.HGBenchError, match="renamed to 'alpha' in counts-lp"):
        hgbench.run("groups", "counts-lp", settings={"onward": 0.5})


@pytest.mark.parametrize("finished", [True, False])
def test_tuning_log_is_reused(finished):
    write_local_log_digest()
    update_json(LOG_PATH, finished=finished)
    assert create_search().get_trial({"C": 18.0, "alpha": 0.77}, 0).hits == [0.982] * 6


def test_tuning_log_of_another_revision_is_not_reused(monkeypatch):
    write_local_log_digest()
    monkeypatch.setattr(CountsLP, "revision", 2)
    assert not create_search().has_trial({"C": 18.0, "alpha": 0.77}, 0)


def test_tuning_replaces_old_names_in_the_settings_file():
    hgbench.tune("groups", "counts-lp", trials=1)
    table = tomllib.loads(SETTINGS_PATH.read_text())["groups"]
    assert table == {"fingerprint": "ecebfda0d231263f", "trials": 1, "C": 30.0, "alpha": 0.8}
