"""Verify stored results against the labels, and leaderboard CSVs against the results."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hgbench.bench.methods.renamed_settings import get_legacy_row_name
from hgbench.bench.results import files, tables
from hgbench.bench.results.leaderboard import build_leaderboard
from hgbench.bench.results.queries import load_leaderboard
from hgbench.bench.results.records import Result, Run, unpack
from hgbench.bench.results.storage import Storage
from hgbench.core.dataset import Dataset, DatasetId
from hgbench.core.errors import CorruptFileError, HGBenchError
from hgbench.data import catalogue
from hgbench.data.loading import is_built, load_by_id
from hgbench.system.outputs import has_checksum

_RELATIVE_COLUMNS = ("rank", "tied_with_best")


@dataclass
class VerificationReport:
    """The problems found in the results of one dataset."""

    dataset: str
    basis: str = "confusion matrices, as the data is absent"
    run_count: int = 0
    problems: list[str] = field(default_factory=list)
    results: list[Result] = field(default_factory=list, repr=False)
    data: Dataset | None = field(default=None, repr=False)


def verify_stored_results(
    storage: Storage, datasets: Sequence[Dataset]
) -> Iterator[VerificationReport]:
    """Verify the results on `datasets`, or all if it is empty, without building any dataset."""
    directories = [storage.get_dataset_directory(data.id) for data in datasets]
    for directory in directories or storage.list_dataset_directories():
        reports: dict[str, VerificationReport] = {}
        corrupt_files_report = VerificationReport(directory.name, "their files")
        for path in sorted(directory.glob("*.json")):
            try:
                result = files.read(path)
            except CorruptFileError as error:
                corrupt_files_report.problems.append(f"{error} Run or record the row again.")
            else:
                report = reports.setdefault(result.fingerprint, VerificationReport(result.dataset))
                report.results.append(result)
        if corrupt_files_report.problems:
            yield corrupt_files_report
        elif datasets and not reports:
            raise HGBenchError(f"There are no results in {directory}.")
        for report in reports.values():
            _verify_runs(report, storage, datasets)
            if not (report.problems or corrupt_files_report.problems):
                report.problems += _find_csv_problems(storage, report.results[0].dataset_id)
            yield report


def is_current(dataset_id: DatasetId) -> bool:
    """Return whether the catalogue still builds exactly this dataset."""
    entry = catalogue.find_entry(dataset_id)
    return entry is not None and entry.derive_id(dataset_id.recipe) == dataset_id.parent


def _verify_runs(report: VerificationReport, storage: Storage, datasets: Sequence[Dataset]) -> None:
    """Check each run of `report.results` against the labels, if the dataset is available."""
    first_result = report.results[0]
    dataset_id = first_result.dataset_id
    report.data = next(
        (data for data in datasets if data.fingerprint == dataset_id.fingerprint), None
    )
    if report.data is None and is_current(dataset_id) and is_built(dataset_id):
        report.data = load_by_id(dataset_id)
    if report.data:
        report.basis = "predictions"
    elif dataset_id.in_catalogue and not is_current(dataset_id):
        report.basis = (
            f"confusion matrices, as they are of the earlier version {first_result.version}"
        )
        if storage.is_shipped:
            report.problems.append("these shipped results are outdated")
    for result in report.results:
        for run in result.successful_runs:
            report.run_count += 1
            if report.data and (problem := _find_run_problem(run, report.data, storage)):
                report.problems.append(
                    f"{result.method}, split {run.split}, seed {run.seed}: {problem}"
                )


def _find_run_problem(run: Run, data: Dataset, storage: Storage) -> str:
    """Compare `run` with the labels. `files.read` has already checked its scores."""
    predicted = unpack(run.predictions)
    if not (
        0 <= run.split < len(data.splits) and len(predicted) == len(data.splits[run.split].test)
    ):
        return "its predictions do not match the split's test set"
    rescored = Run.from_predictions(data, run.split, run.seed, predicted)
    is_correct_equal = np.array_equal(unpack(rescored.correct), unpack(run.correct))
    if not (is_correct_equal and np.array_equal(rescored.confusion_matrix, run.confusion_matrix)):
        return "its predictions and the labels do not give its confusion matrix"
    if (probabilities := storage.load_probabilities(run)) is not None:
        for metric, score in Run.from_predictions(
            data, run.split, run.seed, probabilities
        ).scores.items():
            if not abs(score - run.scores.get(metric, -1)) < 1e-6:
                return f"its probabilities give {metric} {score:.4f}, not {run.scores.get(metric)}"
    return ""


def _find_csv_problems(storage: Storage, dataset: DatasetId) -> list[str]:
    """List the differences between the dataset's CSV and its result files."""
    path = tables.get_csv_path(storage.output_directory, dataset)
    actual_rows = {row.get("method"): row for row in tables.read_csv(path)}
    first_row = next(iter(actual_rows.values()), {})
    if first_row.get("fingerprint") != dataset.fingerprint:
        return []
    splits = [int(token) for token in first_row.get("splits", "").split() if token.isdigit()]
    stored_results = [
        result
        for result in storage.read_latest_attempts(storage.get_dataset_directory(dataset))
        if result.fingerprint == dataset.fingerprint
    ]
    for result in stored_results:  # The CSV may use the setting names of 0.2.0.
        legacy_name = str(get_legacy_row_name(result.row))
        if legacy_name in actual_rows and result.method not in actual_rows:
            actual_rows[result.method] = actual_rows.pop(legacy_name) | {"method": result.method}
    is_shipped = storage.is_shipped or _is_copy_of_shipped(actual_rows, stored_results)
    leaderboard = (
        build_leaderboard(stored_results, [], splits)
        if is_shipped
        else load_leaderboard(dataset, storage, splits)
    )
    reader = csv.DictReader(
        tables.to_csv([leaderboard] if leaderboard else []).splitlines(keepends=True)
    )
    expected_rows = {row["method"]: row for row in reader}
    skipped_columns = {"source", "note"}
    if not is_shipped and _get_shipped_row_keys(actual_rows) != _get_shipped_row_keys(
        expected_rows
    ):
        # Another release wrote the CSV, and ranked against other shipped rows.
        skipped_columns.update(_RELATIVE_COLUMNS)
        actual_rows = _select_user_rows(actual_rows)
        expected_rows = _select_user_rows(expected_rows)
    if "revision" not in first_row:  # 0.1.0 wrote its own version, and less exact intervals
        skipped_columns.update(("hgbench_version", "ci_low", "ci_high", *_RELATIVE_COLUMNS))
    if not (is_shipped or has_checksum(path)):  # 0.2.0 had other statistics for few runs
        skipped_columns.update(("ci_low", "ci_high", "tied_with_best"))
    return [*_iter_differences(path, actual_rows, expected_rows, skipped_columns)]


def _is_copy_of_shipped(rows: dict, stored_results: list[Result]) -> bool:
    """Return whether a CSV lists the results beside it as shipped, as in a clone's leaderboards.

    A user's failed or partial attempt also leaves the shipped row displayed, but with a note.
    """
    methods = {result.method for result in stored_results}
    match_count = sum(method in methods and not row.get("note") for method, row in rows.items())
    # A majority suffices, so that a missing result file is reported as such.
    return not _select_user_rows(rows) and match_count > len(_get_shipped_row_keys(rows)) / 2


def _get_shipped_row_keys(rows: dict) -> set[tuple[str, ...]]:
    shipped_rows = (row for row in rows.values() if row.get("source") == "shipped")
    return {
        (row["method"], row.get("revision"), row.get("hgbench_version")) for row in shipped_rows
    }


def _select_user_rows(rows: dict) -> dict:
    return {name: row for name, row in rows.items() if row.get("source") in ("yours", "external")}


def _iter_differences(
    path: Path, actual_rows: dict, expected_rows: dict, skipped_columns: set[str]
) -> Iterator[str]:
    yield from (
        f"{path.name} lacks {method}" for method in expected_rows.keys() - actual_rows.keys()
    )
    for method, row in actual_rows.items():
        if method not in expected_rows:
            yield f"{path.name} has {method}, which has no results"
            continue
        for column, value in expected_rows[method].items():
            if column in row and column not in skipped_columns and row[column] != value:
                yield (
                    f"{path.name} gives {method} {row[column]} as {column}, "
                    f"but its results give {value}"
                )
