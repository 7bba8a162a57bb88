"""`hgbench verify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hgbench.cli.options import Jobs, Methods, Splits


def verify(
    folder: Annotated[
        Path | None,
        Argument(metavar="[DIR]", help="A results directory. By default, the shipped results."),
    ] = None,
    datasets: Annotated[
        list[str] | None,
        Option("--dataset", help="Only this name or directory, built if necessary. Repeatable."),
    ] = None,
    rerun: Annotated[
        bool, Option("--rerun", help="Run again, and compare the predictions.")
    ] = False,
    methods: Methods = None,
    splits: Splits = None,
    tolerance: Annotated[
        float, Option(min=0, help="With --rerun, the maximum score difference in points.")
    ] = 0,
    jobs: Jobs = None,
    device: Annotated[
        str | None, Option(help="With --rerun, overrides the device stored in each result.")
    ] = None,
) -> None:
    """Recompute every score from its stored predictions, or by running again."""
    from hgbench.api.results import iter_verification_reports
    from hgbench.report.cells import escape_unprintable
    from hgbench.system.progress import format_count

    problem_count = 0
    for report in iter_verification_reports(
        folder, datasets or [], rerun, methods or [], splits or [], tolerance, jobs, device
    ):
        status = format_count(len(report.problems), "problem") if report.problems else "all agree"
        run_text = format_count(report.run_count, "run")
        summary = f"{report.dataset}: {run_text} checked by {report.basis}; {status}"
        print(*map(escape_unprintable, [summary, *report.problems]), sep="\n  ", flush=True)
        problem_count += len(report.problems)
    if problem_count:
        raise Exit(1)
