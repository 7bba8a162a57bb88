"""Check that the shipped results match the current datasets and methods."""

from typing import NamedTuple

from hgbench.bench.methods.discovery import get_built_in_methods
from hgbench.bench.methods.settings import configure_method
from hgbench.bench.results.records import Result, list_expected_runs
from hgbench.bench.results.storage import Storage
from hgbench.core.method import Method
from hgbench.data import catalogue


class OutdatedRow(NamedTuple):
    dataset: str
    method: str
    reason: str


def find_outdated_rows(storage: Storage) -> list[OutdatedRow]:
    """Find the outdated or missing rows on each dataset that has a leaderboard.

    A row's validity depends on its dataset's fingerprint, its method's revision and its settings,
    and not on source code, library versions or the hgbench version.
    """
    outdated_rows = []
    for entry in map(catalogue.get_entry, catalogue.list_names()):
        results = {
            result.method: result
            for result in storage.read_latest_attempts(storage.get_dataset_directory(entry.id))
        }
        if not (results and entry.statistics):
            continue
        splits = list(range(len(entry.statistics["splits"])))
        for name, method_class in get_built_in_methods().items():
            if set(method_class.needs) <= set(entry.statistics["traits"]):
                reason = (
                    _get_rerun_reason(results[name], method_class, entry, splits)
                    if name in results
                    else "missing"
                )
                outdated_rows += [OutdatedRow(entry.name, name, reason)] if reason else []
    return outdated_rows


def _get_rerun_reason(
    result: Result, method_class: type[Method], entry: catalogue.Entry, splits: list[int]
) -> str:
    """Return why `result` is outdated, or "" if it is current."""
    if result.fingerprint != entry.id.fingerprint:
        return "the dataset has changed"
    if result.revision != method_class.revision:
        return f"it is of revision {result.revision}, not {method_class.revision}"
    configured = configure_method(method_class, entry.id)
    # A newly added setting does not change predictions, or the revision would differ.
    stored_settings = configure_method(method_class).settings | result.settings
    if (
        any(stored_settings[key] != value for key, value in configured.settings.items())
        or configured.trials != result.trials
    ):
        return "its settings have changed"
    expected_keys = list_expected_runs(splits, entry.protocol.seeds, method_class.max_seeds)
    return (
        "it lacks runs" if set(expected_keys) - {run.key for run in result.successful_runs} else ""
    )
