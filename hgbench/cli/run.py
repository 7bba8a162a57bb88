"""`hgbench run`."""

from typing import Annotated

from typer import Exit, Option

from hgbench.cli.options import (
    DatasetNames,
    Debug,
    Device,
    Jobs,
    Methods,
    Overrides,
    ResultsDirectory,
    Scheduler,
    SettingsDirectory,
    Splits,
    debug_failures,
)
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY

_SLOW_METHODS = ("gine", "gine-sage", "gognn")
"""Slow on instances with many edges, as in synthetic, so the default `run` excludes them."""


def run(
    datasets: DatasetNames = None,
    methods: Methods = None,
    splits: Splits = None,
    overrides: Overrides = None,
    all_datasets: Annotated[
        bool, Option("--all", help="Every available catalogue dataset.")
    ] = False,
    out: ResultsDirectory = DEFAULT_OUTPUT_DIRECTORY,
    settings: SettingsDirectory = None,
    force: Annotated[
        bool, Option("--force", help="Reuse no earlier result or cached array.")
    ] = False,
    debug: Debug = False,
    jobs: Jobs = None,
    threads: Annotated[
        int, Option(min=1, help="Threads for each run. They can change a result.")
    ] = 1,
    device: Device = "cpu",
    scheduler: Scheduler = None,
) -> None:
    """Evaluate methods and print the leaderboard.

    A named dataset gets all its runs. Without one, it is split 0 of synthetic,
    without three slow methods.
    """
    from hgbench.api.running import run_evaluation
    from hgbench.bench.methods.selection import MethodSelection
    from hgbench.bench.running.resources import Resources
    from hgbench.core.values import parse_settings
    from hgbench.report.text import TextTable, format_shipped_comparison
    from hgbench.system.progress import format_count, log_message

    excluded_methods: tuple[str, ...] = ()
    if not (datasets or all_datasets):
        datasets = ["synthetic"]
        splits = splits or [0]
        excluded_methods = _SLOW_METHODS
    resources = Resources(jobs, threads, device, scheduler, debug)
    selection = MethodSelection(
        methods or (), parse_settings(overrides), settings, out, excluded_methods
    )
    with debug_failures(debug):
        report = run_evaluation(
            datasets or (),
            resources,
            selection,
            splits=splits or (),
            output_directory=out,
            force=force,
            all_datasets=all_datasets,
        )
    for leaderboard, csv_path in zip(report.leaderboards, report.csv_paths, strict=True):
        print(TextTable.from_leaderboard(leaderboard).to_terminal(), end="\n\n", flush=True)
        log_message(f"Wrote {csv_path}")
    if all_datasets:
        print(format_shipped_comparison(report.pair_with_shipped()), flush=True)
    for name, error_message in report.unavailable_datasets.items():
        log_message(f"{name} was not run. {error_message}")
    if report.failure_count:
        log_message(
            f"{format_count(report.failure_count, 'run')} failed. Repeat the command to retry."
        )
        raise Exit(1)
