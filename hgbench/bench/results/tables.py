"""Convert leaderboards to records, CSV files and DataFrames."""

from __future__ import annotations

import csv
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgbench.bench.results.leaderboard import Leaderboard, LeaderboardEntry
from hgbench.bench.results.storage import SHIPPED_RESULTS, Storage
from hgbench.core.dataset import DatasetId
from hgbench.core.metrics import PROBABILITY_METRICS
from hgbench.data.files.tables.writing import format_rows_as_csv
from hgbench.system.files import to_safe_file_name
from hgbench.system.outputs import check_output, delete_output, write_output, write_text_output
from hgbench.system.progress import log_message

if TYPE_CHECKING:
    import pandas as pd

_MAX_HEADER_BYTES = 100_000


def to_records(leaderboard: Leaderboard) -> list[dict[str, Any]]:
    return [
        {
            "rank": row.rank,
            "method": row.method,
            "uses": row.uses,
            "metric": leaderboard.metric,
            "mean": row.mean,
            "std": row.std,
            "runs": len(row.runs),
            "published": row.published,
            "published_on": "" if row.published is None else leaderboard.published_on,
            "seconds": row.seconds,
            "ci_low": row.ci_low,
            "ci_high": row.ci_high,
            "tied_with_best": row.is_tied_with_best,
            "valid": row.valid_score,
            "parameters": row.parameter_count,
            "tuning_trials": row.trial_count,
            "source": row.source,
            "note": row.note,
            "dataset": leaderboard.dataset,
            "splits": " ".join(map(str, leaderboard.splits)),
            "simulated": leaderboard.simulated,
            "dataset_version": leaderboard.version,
            "fingerprint": leaderboard.fingerprint,
            "hgbench_version": _format_hgbench_versions(row),
            "revision": row.revision,
            "rounds": row.rounds,
            **{name: row.means.get(name) for name in PROBABILITY_METRICS},
            **{f"f1_{name}": score for name, score in row.class_scores.items()},
        }
        for row in leaderboard.rows
    ]


def _format_hgbench_versions(row: LeaderboardEntry) -> str:
    """Join the hgbench versions of the row's runs, so that a new release changes no table."""
    return " ".join(sorted({run.machine.get("hgbench", "") for run in row.runs})).strip()


def to_csv(leaderboards: Iterable[Leaderboard]) -> str:
    return format_rows_as_csv(
        [record for leaderboard in leaderboards for record in to_records(leaderboard)]
    )


def is_results_csv(path: Path) -> bool:
    """Return whether the header is a leaderboard's or a study's, with any separator."""
    with path.open("rb") as stream:
        columns = set(re.findall(rb"\w+", stream.readline(_MAX_HEADER_BYTES)))
    return {b"method", b"dataset_version", b"fingerprint", b"hgbench_version"} <= columns


def check_csv(output_directory: Path, dataset: DatasetId) -> None:
    """Raise if an unrelated file occupies the path of the dataset's leaderboard CSV."""
    check_output(_get_default_path(output_directory, dataset), "leaderboard", is_results_csv)


def read_csv(path: Path) -> list[dict[str, str]]:
    """Read a leaderboard or study CSV. Any other file has no rows."""
    if not (path.is_file() and is_results_csv(path)):
        return []
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        return list(csv.DictReader(stream))


def get_csv_path(output_directory: Path, dataset: DatasetId) -> Path:
    """Return the current path of the dataset's leaderboard CSV."""
    default_path = _get_default_path(output_directory, dataset)
    fingerprinted_path = _get_fingerprinted_path(default_path, dataset.fingerprint)
    return fingerprinted_path if fingerprinted_path.exists() else default_path


def write_csv(leaderboard: Leaderboard, output_directory: Path) -> Path:
    path = _get_default_path(output_directory, leaderboard.id)
    # Without the lock, a parallel command could see this file before its checksum.
    with Storage(output_directory).lock():
        preserve_other_dataset_csv(path, leaderboard.id)
        write_text_output(path, to_csv([leaderboard]))
        if read_csv(previous_path := _get_fingerprinted_path(path, leaderboard.fingerprint)):
            delete_output(previous_path)
    return path


def preserve_other_dataset_csv(path: Path, dataset: DatasetId) -> bool:
    """Copy a CSV that is about to be replaced, if it holds another dataset of the same name.

    Returns:
        Whether it was copied.
    """
    stored_fingerprint = next((row.get("fingerprint") for row in read_csv(path)), None)
    if (
        not stored_fingerprint
        or stored_fingerprint == dataset.fingerprint
        or path.resolve().is_relative_to(SHIPPED_RESULTS)
    ):
        return False
    copy_path = _get_fingerprinted_path(path, stored_fingerprint)
    with write_output(copy_path) as temporary_path:
        shutil.copy(path, temporary_path)
    log_message(
        f"{path} held another dataset or version named {dataset.name}. It was copied to "
        f"{copy_path}."
    )
    return True


def _get_default_path(output_directory: Path, dataset: DatasetId) -> Path:
    return output_directory / f"{to_safe_file_name(dataset.name)}.csv"


def _get_fingerprinted_path(path: Path, fingerprint: str) -> Path:
    return path.with_stem(f"{path.stem}-{to_safe_file_name(fingerprint[:8])}")


def to_frame(leaderboards: Iterable[Leaderboard]) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(
        [record for leaderboard in leaderboards for record in to_records(leaderboard)]
    )
    integer_dtypes = dict.fromkeys(("rank", "parameters", "revision"), "Int64")
    return frame.astype(integer_dtypes) if len(frame) else frame
