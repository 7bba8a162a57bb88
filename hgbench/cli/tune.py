"""`hgbench tune`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hgbench.cli.options import (
    Debug,
    Device,
    Jobs,
    Methods,
    ResultsDirectory,
    Scheduler,
    debug_failures,
)
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY


def tune(
    datasets: Annotated[
        list[str],
        Argument(metavar="DATASET...", help="Catalogue names, or imported datasets' directories."),
    ],
    methods: Methods = None,
    trials: Annotated[
        int | None,
        Option(min=1, help="Trials per method, on split 0; by default 16."),
    ] = None,
    out: ResultsDirectory = DEFAULT_OUTPUT_DIRECTORY,
    settings: Annotated[
        Path | None,
        Option(metavar="DIR", help="The output directory for settings; by default OUT/settings."),
    ] = None,
    debug: Debug = False,
    jobs: Jobs = None,
    device: Device = "cpu",
    scheduler: Scheduler = None,
) -> None:
    """Search each method's space on validation scores, with one budget for all."""
    from hgbench.api import tuning
    from hgbench.bench.experiments.tuning import DEFAULT_TRIAL_COUNT
    from hgbench.report.cells import format_number, format_plain_table
    from hgbench.system.progress import log_message

    with debug_failures(debug):
        table = tuning.tune(
            datasets,
            methods or (),
            trials=trials or DEFAULT_TRIAL_COUNT,
            settings=settings,
            out=out,
            debug=debug,
            jobs=jobs,
            device=device,
            scheduler=scheduler,
        )
    rows = [["dataset", "method", "valid at start", "valid tuned", "settings"]]
    for row in table.astype(object).where(table.notna(), None).to_dict("records"):
        settings_text = " ".join(f"{key}={value}" for key, value in row["settings"].items())
        if not row["changed"]:
            settings_text = f"unchanged: {settings_text}"
        scores = [format_number(row[key]) or "failed" for key in ("start", "best")]
        rows.append([row["dataset"], row["method"], *scores, row["error"] or settings_text])
    print(format_plain_table(rows, [True, True, False, False, True]))
    is_failed = table["error"] != ""
    if not is_failed.all():
        command = ["hgbench", "run", *datasets]
        for method in methods or ():
            command += ["--method", method]
        command += ["--settings", table.attrs["settings_directory"]]
        if out != DEFAULT_OUTPUT_DIRECTORY:
            command += ["--out", str(out)]
        log_message(f"Use them with: {shlex.join(command)}")
    if is_failed.any():
        raise Exit(1)
