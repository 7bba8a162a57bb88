"""`hgbench compare`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from hgbench.cli.options import DatasetNames, ResultsDirectory
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY

if TYPE_CHECKING:
    import pandas as pd

_MIN_PRINTED_P_VALUE = 0.0001
_COLUMN_NAMES = {"first": "A", "second": "B", "ci_low": "95% from", "ci_high": "to"}


def compare(
    first: Annotated[str, Argument(metavar="A", help="A row, yours or a shipped one.")],
    second: Annotated[str, Argument(metavar="B", help="Another row.")],
    datasets: DatasetNames = None,
    out: ResultsDirectory = DEFAULT_OUTPUT_DIRECTORY,
) -> None:
    """Test whether A and B differ, and show where each one wins."""
    from hgbench.api.comparing import compare_rows
    from hgbench.report.cells import escape_unprintable

    comparison = compare_rows(first, second, datasets or (), out)
    pair = comparison.pairs[0]
    print(escape_unprintable(f"A is {pair.first.method}, and B is {pair.second.method}."))
    _print_differences(comparison.to_frame())
    _print_breakdowns(comparison.iter_breakdowns(build_unnamed=False))


def _print_differences(differences: pd.DataFrame) -> None:
    from hgbench.bench.results.statistics import SIGNIFICANCE_LEVEL
    from hgbench.report.cells import escape_unprintable, format_frame

    is_tested = differences["p"].notna()
    if is_tested.any():
        print("The difference is A - B in points, with its 95% interval and the paired test's p.\n")
        differences.loc[is_tested, "better"] = [
            "neither" if p_value >= SIGNIFICANCE_LEVEL else "A" if difference > 0 else "B"
            for p_value, difference in differences.loc[is_tested, ["p", "difference"]].to_numpy()
        ]
        differences["p"] = differences["p"].map(_format_p_value, na_action="ignore")
    else:
        print("The difference is A - B in points.\n")
    print(
        format_frame(differences.dropna(axis="columns", how="all").rename(columns=_COLUMN_NAMES)),
        flush=True,
    )
    if not is_tested.all():
        untested_names = escape_unprintable(", ".join(differences.loc[~is_tested, "dataset"]))
        print(
            f"\nNot tested: {untested_names}. With 1 run the variance between runs is unknown, "
            "so any difference may be chance. Give both rows at least 2 runs, on more splits or "
            "with more seeds."
        )


def _print_breakdowns(breakdowns: Iterable[tuple[str, pd.DataFrame | None]]) -> None:
    from hgbench.report.cells import escape_unprintable, format_frame
    from hgbench.system.progress import log_message

    skipped_datasets = []
    has_breakdown = False
    for dataset_name, breakdown in breakdowns:
        if breakdown is None:
            skipped_datasets.append(dataset_name)
            continue
        has_breakdown = True
        print(f"\n{escape_unprintable(dataset_name)}: accuracy in % on groups of test instances")
        print(format_frame(breakdown.drop(columns="dataset").rename(columns=_COLUMN_NAMES)))
    if has_breakdown:
        print("\nAn instance's agreement is the share of its labelled neighbours in its class.")
    if skipped_datasets:
        log_message(
            f"For a breakdown on {', '.join(skipped_datasets)}, pass that dataset's name "
            "or directory."
        )


def _format_p_value(p_value: float) -> str:
    return f"{p_value:.4f}" if p_value >= _MIN_PRINTED_P_VALUE else f"<{_MIN_PRINTED_P_VALUE}"
