"""Tune methods' settings."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hgbench.bench.experiments import tuning
from hgbench.bench.methods.discovery import MethodSpec
from hgbench.bench.methods.selection import MethodSelection
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.errors import HGBenchError
from hgbench.core.values import ensure_list
from hgbench.data.loading import DatasetSpec, load_datasets
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY


def tune(
    datasets: DatasetSpec | Sequence[DatasetSpec],
    methods: MethodSpec | Sequence[MethodSpec] = (),
    *,
    trials: int = tuning.DEFAULT_TRIAL_COUNT,
    settings: str | Path | None = None,
    out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
    debug: bool = False,
    jobs: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Search each method's `space` on validation scores, and write the selected settings.

    Args:
        datasets: Each dataset is tuned on separately.
        methods: By default, all that apply and have a `space`.
        trials: For each method and dataset, on split 0. A final round on splits 1 and 2 follows.
        settings: The directory to write into; by default, `settings` in `out`.
        out: As for `hgbench.run`, as are `debug`, `jobs`, `device` and `scheduler`.

    Returns:
        A row for each dataset and method, with the validation scores `start` and `best`. Its
        `attrs` contain the `settings_directory`.

    Example:
        >>> table = hgbench.tune("synthetic", "label-propagation", trials=3, jobs=1)
        >>> list(table.loc[0, "settings"])
        ['steps']
    """
    selection = MethodSelection(ensure_list(methods))
    out = Path(out)
    settings_directory = Path(settings or out / "settings")
    with WorkerPool(Resources(jobs, 1, device, scheduler, debug)) as workers:
        rows = [
            row
            for data in load_datasets(datasets)
            for row in tuning.tune_methods(
                data, selection, trials, out, settings_directory, workers
            )
        ]
    if not rows:
        raise HGBenchError("None of these methods declares a `space` to search.")
    table = pd.DataFrame(rows)
    table.attrs["settings_directory"] = str(settings_directory)
    return table
