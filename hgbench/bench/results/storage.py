"""A results directory. Only `Storage.delete_results` deletes from it.

`results/DATASET/ROW.json` contains the latest attempt at a row, and `earlier/` beside it the
previous ones. `runs/DATASET/ROW/` has a directory for each run's larger files.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from hgbench.bench.methods.renamed_settings import get_legacy_row_name
from hgbench.bench.results import files
from hgbench.bench.results.records import Result, Run
from hgbench.core.dataset import DatasetId
from hgbench.core.errors import CorruptFileError, HGBenchError
from hgbench.system.files import archive_file, to_safe_file_name, write_atomically, write_text
from hgbench.system.outputs import archive_output, delete_directories, register_directory
from hgbench.system.paths import PACKAGE_DIRECTORY, RESOURCE_DIRECTORY
from hgbench.system.progress import log_message

SHIPPED_RESULTS = RESOURCE_DIRECTORY / "leaderboards"
_PROBABILITIES_FILE = "probabilities.npy"
_CURVES_FILE = "curves.json"

Curves = dict[str, list[tuple[int, float]]]


def get_directory_name(dataset: DatasetId) -> str:
    """Return the dataset's name, plus its fingerprint unless it is a standard catalogue dataset."""
    if dataset.is_standard:
        return dataset.name
    return f"{to_safe_file_name(dataset.name)}-{dataset.fingerprint[:8]}"


class Storage:
    def __init__(self, output_directory: str | Path) -> None:
        self.output_directory = Path(output_directory)
        self.is_shipped = self.output_directory.resolve() == SHIPPED_RESULTS
        self._archive_directory = self.output_directory / "earlier"
        self._reported_paths: set[Path] = set()

    def require_writable(self) -> None:
        if self.output_directory.resolve().is_relative_to(PACKAGE_DIRECTORY):
            raise HGBenchError(
                f"{self.output_directory} is inside the installed package. Change --out."
            )

    def get_dataset_directory(self, dataset: DatasetId) -> Path:
        return self.output_directory / "results" / get_directory_name(dataset)

    def list_dataset_directories(self) -> list[Path]:
        return sorted(
            path for path in (self.output_directory / "results").glob("[!.]*") if path.is_dir()
        )

    def read_latest_attempts(self, directory: Path) -> list[Result]:
        """Read the latest attempts in a dataset's `directory`, for all dataset versions."""
        return [result for _, result in self._read_files(directory, "*.json")]

    def read_attempts(self, dataset: DatasetId) -> list[Result]:
        """Read all attempts on `dataset`, the latest first for each row."""
        stored = self.read_latest_attempts(self.get_dataset_directory(dataset))
        if not self.is_shipped:
            stored += self.read_latest_attempts(self.get_dataset_directory(dataset) / "earlier")
        merged: list[Result] = []
        for result in (result for result in stored if result.fingerprint == dataset.fingerprint):
            same_attempt = next(
                (other for other in merged if other.attempt_key == result.attempt_key), None
            )
            if same_attempt is None or (
                not result.external and _has_conflicting_runs(same_attempt.runs, result.runs)
            ):
                merged.append(result)
            else:  # for example, after merging the results directories of several machines
                same_attempt.add_runs(result.runs)
        return merged

    def save(self, result: Result, since: str = "") -> None:
        """Merge `result` into its stored attempt, and make that the row's latest.

        If a new run differs from a stored one with the same split and seed, something outside
        `attempt_key` has changed. The runs finished before `since` then become a separate attempt.
        """
        stem = _get_file_stem(result)
        path = self.get_dataset_directory(result.dataset_id) / f"{stem}.json"
        with self.lock():
            _rename_legacy_file(result, path)
            stored = [
                *self._read_files(path.parent, path.name),
                *self._read_files(path.parent / "earlier", f"{stem}.*"),
            ]
            matches = (pair for pair in stored if pair[1].attempt_key == result.attempt_key)
            attempt_path, same_attempt = next(matches, (None, None))
            merged = replace(result, runs=[] if same_attempt is None else same_attempt.runs)
            if not result.external and _has_conflicting_runs(merged.runs, result.runs):
                merged.runs = [run for run in merged.runs if since and run.finished >= since]
                attempt_path = None
            merged.add_runs(result.runs)
            files.write(path, merged, lambda _: self._preserve_previous(path, attempt_path))

    def _preserve_previous(self, path: Path, attempt_path: Path | None) -> None:
        """Prepare to replace `path` by an update of the attempt stored at `attempt_path`."""
        if attempt_path != path and path.exists():
            archive_file(path)
        if attempt_path is None:
            return
        if not files.is_unchanged(attempt_path):
            archive_output(attempt_path, self._archive_directory)
        elif attempt_path != path:
            attempt_path.rename(path)

    def name_run_directory(self, result: Result, start_time: str, split: int, seed: int) -> str:
        """Return a unique relative path for a run of the command that began at `start_time`."""
        digits = "".join(filter(str.isdigit, start_time.partition("+")[0]))
        name = f"{digits[:8]}-{digits[8:14]}-{digits[14:]}-split{split}-seed{seed}"
        return (
            self._get_runs_directory(result).relative_to(self.output_directory) / name
        ).as_posix()

    def save_details(self, run: Run, probabilities: np.ndarray | None, curves: Curves) -> None:
        run_directory = self.output_directory / run.folder
        if probabilities is not None:
            with write_atomically(run_directory / _PROBABILITIES_FILE) as temporary_path:
                np.save(temporary_path, probabilities)
        if curves:
            write_text(run_directory / _CURVES_FILE, json.dumps(curves))
        register_directory(run_directory)

    def load_probabilities(self, run: Run) -> np.ndarray | None:
        """Load the probabilities of the run's test instances, or None if they are not stored."""
        path = self.output_directory / run.folder / _PROBABILITIES_FILE
        try:
            return np.load(path) if run.folder and path.is_file() else None
        except (ValueError, EOFError) as error:
            raise CorruptFileError(
                f"{path} is corrupt. Delete it, or run again with --force."
            ) from error

    def load_curves(self, run: Run) -> Curves:
        path = self.output_directory / run.folder / _CURVES_FILE
        try:
            return dict(json.loads(path.read_bytes())) if run.folder and path.is_file() else {}
        except ValueError as error:
            raise CorruptFileError(
                f"{path} is corrupt. Delete it, or run again with --force."
            ) from error

    def read_result_files(self, dataset: DatasetId) -> list[tuple[Path, Result]]:
        """Read every result file in the dataset's directory, for all dataset versions."""
        directory = self.get_dataset_directory(dataset)
        return [
            *self._read_files(directory, "*.json"),
            *self._read_files(directory / "earlier", "*.json"),
        ]

    def delete_results(self, result_files: list[tuple[Path, Result]]) -> None:
        """Delete `result_files` and their run directories. Edited files are archived instead."""
        with self.lock():
            for path, result in result_files:
                if files.is_unchanged(path):
                    path.unlink()
                elif path.exists():
                    archive_output(path, self._archive_directory)
                for named_result in (result, _with_legacy_row_name(result)):
                    runs_directory = self._get_runs_directory(named_result)
                    delete_directories(runs_directory, self._archive_directory)

    def _get_runs_directory(self, result: Result) -> Path:
        return (
            self.output_directory
            / "runs"
            / to_safe_file_name(get_directory_name(result.dataset_id))
            / _get_file_stem(result)
        )

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Lock the results directory against other writing processes."""
        from filelock import FileLock

        self.require_writable()
        (self.output_directory / "results").mkdir(parents=True, exist_ok=True)
        with FileLock(self.output_directory / "results" / ".lock"):
            yield

    def _read_files(self, directory: Path, pattern: str) -> list[tuple[Path, Result]]:
        """Read the files that match `pattern`, the latest first, skipping corrupt ones."""
        result_files = []
        for path in sorted(directory.glob(pattern)):
            try:
                result_files.append((path, files.read(path)))
            except CorruptFileError as error:
                if path not in self._reported_paths and path.parent.name != "earlier":
                    log_message(
                        f"{error} It is skipped. Run or record the row again to replace it."
                    )
                self._reported_paths.add(path)
        return sorted(result_files, key=lambda pair: pair[1].finished, reverse=True)


def _get_file_stem(result: Result) -> str:
    """Return the file stem, with a suffix for an external row, whose name may not be unique."""
    return to_safe_file_name(result.method) + (".external" if result.external else "")


def _with_legacy_row_name(result: Result) -> Result:
    return replace(result, row=get_legacy_row_name(result.row))


def _rename_legacy_file(result: Result, path: Path) -> None:
    """Move the row's file from its name in 0.2.0 to `path`, or to `earlier/` if `path` exists."""
    legacy_path = path.with_stem(_get_file_stem(_with_legacy_row_name(result)))
    if legacy_path == path or not legacy_path.exists():
        return
    if path.exists():
        archive_file(legacy_path)
    else:
        legacy_path.rename(path)


def _has_conflicting_runs(runs: list[Run], other_runs: list[Run]) -> bool:
    """Return whether any split and seed has different predictions or scores in the two lists."""
    outputs = {run.key: (run.predictions, run.scores) for run in runs if not run.error}
    repeated_runs = (run for run in other_runs if not run.error and run.key in outputs)
    return any((run.predictions, run.scores) != outputs[run.key] for run in repeated_runs)
