"""Run methods on datasets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from hgbench.bench.methods.discovery import MethodSpec
from hgbench.bench.methods.selection import MethodSelection, Settings
from hgbench.bench.results import tables
from hgbench.bench.results.leaderboard import Leaderboard
from hgbench.bench.results.queries import load_leaderboard
from hgbench.bench.results.storage import Storage
from hgbench.bench.running.evaluation import Evaluation
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.dataset import Dataset
from hgbench.core.errors import UnavailableError
from hgbench.core.values import ensure_list
from hgbench.data import catalogue, loading
from hgbench.data.loading import DatasetSpec
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY

if TYPE_CHECKING:
    import pandas as pd


def run(
    datasets: DatasetSpec | Sequence[DatasetSpec],
    methods: MethodSpec | Sequence[MethodSpec] = (),
    *,
    splits: Sequence[int] = (),
    settings: Settings = None,
    overrides: Mapping[str, Any] | None = None,
    out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
    force: bool = False,
    debug: bool = False,
    jobs: int | None = None,
    threads: int = 1,
    device: str = "cpu",
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Evaluate methods, and rank them among the shipped results.

    A failed run does not raise: its error is in the row's `note`. If an earlier attempt at the row
    was complete, its score stays in the table.

    Args:
        datasets: Names, directories or `Dataset` objects.
        methods: Names, files, classes, or instances, whose settings are taken as they are. By
            default, all that apply.
        splits: By default, all.
        settings: Values for every method that has the setting, or a directory of settings files.
        overrides: Values that override those of the settings files.
        out: The results directory.
        force: Reuse no earlier result and no cached array.
        debug: Run in this process, so that `breakpoint()` stops and a failure is raised.
        jobs: Worker processes; by default, as many as the cores allow.
        threads: Threads per run. They can change a result's last digits.
        device: `"cpu"`, `"cuda"` or `"cuda:N"`.
        scheduler: The address of a Dask scheduler to run on.

    Returns:
        The leaderboards, with the columns of the CSV. `source` marks your rows as `yours`.

    Example:
        >>> table = hgbench.run("synthetic", "majority", splits=[0], jobs=1)
        >>> table.loc[table["source"] == "yours", "method"].tolist()
        ['majority']
    """
    return run_evaluation(
        datasets,
        Resources(jobs, threads, device, scheduler, debug),
        MethodSelection.from_arguments(methods, settings, overrides, out),
        splits=splits,
        output_directory=Path(out),
        force=force,
    ).to_frame()


class EvaluationReport(NamedTuple):
    """The result of `run_evaluation`."""

    leaderboards: list[Leaderboard]
    csv_paths: list[Path]
    """The file written for each leaderboard."""
    failure_count: int
    unavailable_datasets: dict[str, str]
    """The error message for each catalogue dataset that `all_datasets` could not load."""

    def to_frame(self) -> pd.DataFrame:
        return tables.to_frame(self.leaderboards)

    def pair_with_shipped(self) -> list[tuple[Leaderboard, Leaderboard | None]]:
        """Pair each leaderboard with that of the shipped results on the same splits, if any."""
        return [
            (leaderboard, load_leaderboard(leaderboard.id, None, leaderboard.splits))
            for leaderboard in self.leaderboards
        ]


def run_evaluation(
    datasets: DatasetSpec | Sequence[DatasetSpec],
    resources: Resources,
    selection: MethodSelection,
    *,
    splits: Sequence[int],
    output_directory: Path,
    force: bool,
    all_datasets: bool = False,
) -> EvaluationReport:
    """Load the datasets, run the methods and write the CSVs, for both `run` and the command.

    With `all_datasets`, every available catalogue dataset is added to `datasets`. The methods in
    `selection` are already resolved, so a misspelt name fails before any dataset is built.
    """
    loaded_datasets = loading.load_datasets(datasets)
    unavailable_datasets = _add_catalogue_datasets(loaded_datasets) if all_datasets else {}
    with WorkerPool(resources, ignore_cache=force) as workers:
        evaluation = Evaluation(Storage(output_directory), workers, ensure_list(splits))
        leaderboards = evaluation.run(loaded_datasets, selection)
    csv_paths = [tables.write_csv(leaderboard, output_directory) for leaderboard in leaderboards]
    return EvaluationReport(leaderboards, csv_paths, evaluation.failure_count, unavailable_datasets)


def _add_catalogue_datasets(loaded_datasets: list[Dataset]) -> dict[str, str]:
    """Append every available dataset to `loaded_datasets`, and return the others' errors."""
    errors = {}
    for name in catalogue.list_names():
        if not catalogue.get_entry(name).only_when_named and all(
            data.name != name for data in loaded_datasets
        ):
            try:
                loaded_datasets.append(loading.load(name))
            except UnavailableError as error:
                errors[name] = str(error)
    return errors
