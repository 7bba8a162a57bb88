"""Display, inspect, verify and delete stored results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hgbench.bench.results import queries, tables
from hgbench.bench.results.leaderboard import Leaderboard, get_row_names
from hgbench.bench.results.overall import (
    OverallLeaderboard,
    build_overall_leaderboard,
    list_overall_datasets,
)
from hgbench.bench.results.storage import SHIPPED_RESULTS, Storage
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.values import ensure_list
from hgbench.report import formats
from hgbench.report.text import METRIC_NAMES
from hgbench.system.outputs import delete_output
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY

if TYPE_CHECKING:
    import pandas as pd

    from hgbench.bench.methods.discovery import MethodSpec
    from hgbench.bench.results.verification import VerificationReport
    from hgbench.data.loading import DatasetSpec


def leaderboard(
    datasets: DatasetSpec | Sequence[DatasetSpec] = (),
    methods: str | Sequence[str] = (),
    *,
    splits: Sequence[int] = (),
    metric: str | None = None,
    overall: bool = False,
    format: str | None = None,
    plot: str | Path | None = None,
    out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
) -> Any:
    """Return the shipped results merged with yours, without running or building anything.

    Args:
        datasets: By default, all that have results.
        methods: Only these rows, which keep their ranks among all.
        splits: Rank on these splits only.
        metric: Instead of each dataset's own: `"accuracy"`, `"macro_f1"`, `"auroc"`,
            `"log_loss"` or `"calibration_error"`.
        overall: One table over the datasets; by default, over the real hierarchical ones.
        format: `"table"`, `"csv"`, `"markdown"`, `"latex"` or `"html"`.
        plot: A .png, .svg or .pdf file to draw into: one dataset's scores and times, or the
            overall table's critical differences.
        out: The results directory.

    Returns:
        A DataFrame, or with `format` the text.

    Example:
        >>> hgbench.leaderboard("cora", "majority")[["dataset", "method", "source"]].values.tolist()
        [['cora', 'majority', 'shipped']]
    """
    if format not in (None, *formats.TEXT_FORMATS, "html"):
        raise make_unknown_name_error("format", str(format), [*formats.TEXT_FORMATS, "html"])
    dataset_specs = ensure_list(datasets)
    row_patterns = ensure_list(methods)
    requested = dataset_specs or (list_overall_datasets() if overall else [])
    leaderboards = queries.load_leaderboards(requested, Storage(out), ensure_list(splits), metric)
    selected = (
        _build_overall(leaderboards, row_patterns)
        if overall
        else _filter_leaderboards(leaderboards, row_patterns)
    )
    if plot is not None:
        formats.plot_tables(selected, Path(plot))
    if format == "html":
        return _render_html(
            leaderboards,
            row_patterns,
            metric,
            has_overall=overall or not dataset_specs,
            has_per_dataset=not overall,
        )
    return formats.to_frame(selected) if format is None else formats.to_text(selected, format)


def _filter_leaderboards(leaderboards: list[Leaderboard], methods: list[Any]) -> list[Leaderboard]:
    return queries.filter_rows(leaderboards, methods) if methods else leaderboards


def _build_overall(leaderboards: list[Leaderboard], methods: list[Any]) -> OverallLeaderboard:
    overall = build_overall_leaderboard(
        [leaderboard for leaderboard in leaderboards if not leaderboard.is_superseded]
    )
    if methods:
        selected_names = queries.match_row_names([row.name for row in overall.rows], methods)
        overall.rows = [row for row in overall.rows if row.name in selected_names]
    return overall


def _render_html(
    leaderboards: list[Leaderboard],
    methods: list[Any],
    initial_metric: str | None,
    has_overall: bool,
    has_per_dataset: bool,
) -> str:
    """Render the tables under every metric. `leaderboards` are ranked by `initial_metric`."""
    from hgbench.report import html

    overall_datasets = list_overall_datasets()
    tables_by_metric: dict[str | None, list[Leaderboard | OverallLeaderboard]] = {}
    for metric in dict.fromkeys([initial_metric, None, *METRIC_NAMES]):
        ranked = (
            leaderboards
            if metric == initial_metric
            else [leaderboard.rerank(metric) for leaderboard in leaderboards]
        )
        tables_by_metric[metric] = []
        if has_overall:
            included = [
                leaderboard
                for leaderboard in ranked
                if leaderboard.dataset in overall_datasets or not has_per_dataset
            ]
            # The requested rows may be absent from the overall table.
            with suppress(HGBenchError):
                tables_by_metric[metric].append(_build_overall(included, methods))
        if has_per_dataset:
            tables_by_metric[metric] += _filter_leaderboards(ranked, methods)
    return html.render_page(tables_by_metric) + "\n"


def predictions(
    dataset: DatasetSpec,
    methods: str | Sequence[str],
    *,
    out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
) -> pd.DataFrame:
    """Return the test predictions of leaderboard rows, yours or shipped ones.

    Args:
        dataset: It is built if necessary.
        methods: The names of one or more rows.
        out: The results directory.

    Returns:
        A row for each test instance and run: its `label`, `predicted` and `correct`, its `size`,
        its number of `links`, and the `agreement` of its labelled neighbours with its class. Your
        own runs also have `confidence` and a column `p_CLASS` for each class.

    Example:
        >>> len(hgbench.predictions("synthetic", "seal"))
        5000
    """
    import pandas as pd

    from hgbench.bench.experiments import comparisons
    from hgbench.data.loading import load

    data = load(dataset)
    storage = Storage(out)
    (leaderboard,) = queries.filter_rows(
        queries.load_leaderboards([data], storage)[:1], ensure_list(methods)
    )
    if methods_without_runs := [row.method for row in leaderboard.rows if not row.runs]:
        raise HGBenchError(f"{methods_without_runs[0]} has no finished run on {data.name}.")
    frames = [comparisons.build_prediction_table(data, row, storage) for row in leaderboard.rows]
    return pd.concat(frames, ignore_index=True)


def forget(
    dataset: DatasetSpec,
    methods: str | Sequence[str],
    *,
    out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
) -> int:
    """Delete your rows, with all their attempts and run directories.

    A file that was edited or added since its run is moved into `earlier` in `out` instead.

    Args:
        dataset: Its name or directory.
        methods: The names of one or more rows.
        out: The results directory.

    Returns:
        The number of runs that were deleted.

    Example:
        >>> _ = hgbench.record("synthetic", np.zeros(2708), name="a mistake")
        >>> hgbench.forget("synthetic", "a mistake")
        1
    """
    storage = Storage(out)
    dataset_ids = queries.resolve_dataset_ids(dataset, queries.list_dataset_ids(storage))
    if (
        len({storage.get_dataset_directory(dataset_id) for dataset_id in dataset_ids}) > 1
        and not dataset_ids[0].in_catalogue
    ):
        raise HGBenchError(
            f"Several datasets are named {dataset_ids[0].name}. Pass the directory of one."
        )
    # The versions of a dataset share a directory, so deduplicate the files by path.
    results_by_path = {
        path: result
        for dataset_id in dataset_ids
        for path, result in storage.read_result_files(dataset_id)
    }
    result_files = list(results_by_path.items())
    if not result_files:
        raise HGBenchError(
            f"{storage.output_directory} contains no results on {dataset_ids[0].name}."
        )
    names = get_row_names([result for _, result in result_files])
    selected_names = queries.match_row_names(names, ensure_list(methods))
    selected_files = [
        pair for pair, name in zip(result_files, names, strict=True) if name in selected_names
    ]
    storage.delete_results(selected_files)
    for dataset_id in dataset_ids:
        path = tables.get_csv_path(storage.output_directory, dataset_id)
        if any(row.get("fingerprint") == dataset_id.fingerprint for row in tables.read_csv(path)):
            if leaderboard := queries.load_leaderboard(dataset_id, storage):
                tables.write_csv(leaderboard, storage.output_directory)
            else:
                delete_output(path)
    return sum(len(result.runs) for _, result in selected_files)


def verify(
    folder: str | Path | None = None,
    datasets: DatasetSpec | Sequence[DatasetSpec] = (),
    *,
    rerun: bool = False,
    methods: MethodSpec | Sequence[MethodSpec] = (),
    splits: Sequence[int] = (),
    tolerance: float = 0.0,
    jobs: int | None = None,
    device: str | None = None,
) -> list[str]:
    """Recompute every score from its stored predictions, or by running again.

    Args:
        folder: The results directory; by default, the shipped results.
        datasets: Only these, which are built if necessary.
        rerun: Run again, reusing nothing, and compare the predictions.
        methods: With `rerun`, only these. A method of your own must be given here.
        splits: With `rerun`, only these.
        tolerance: With `rerun`, the maximum score difference. At 0, predictions must be equal.
        jobs: Worker processes.
        device: With `rerun`, overrides the device stored in each result.

    Returns:
        The problems that were found.

    Example:
        >>> hgbench.verify(datasets="synthetic")
        []
    """
    reports = iter_verification_reports(
        folder,
        ensure_list(datasets),
        rerun,
        ensure_list(methods),
        ensure_list(splits),
        tolerance,
        jobs,
        device,
    )
    return [f"{report.dataset}: {problem}" for report in reports for problem in report.problems]


def iter_verification_reports(
    results_directory: str | Path | None,
    datasets: list[Any],
    rerun: bool,
    methods: list[Any],
    splits: list[int],
    tolerance: float,
    jobs: int | None,
    device: str | None,
) -> Iterator[VerificationReport]:
    """Yield a report for each dataset. The parameters are those of `verify`."""
    from hgbench.bench.results.verification import verify_stored_results
    from hgbench.bench.running.rerun_verification import RerunVerifier
    from hgbench.data.loading import load_datasets

    if (methods or splits) and not rerun:
        raise HGBenchError("--method and --split select the runs to repeat, so they need --rerun.")
    storage = Storage(results_directory or SHIPPED_RESULTS)
    verifier = RerunVerifier(methods, splits, tolerance, jobs, device)
    if not (reports := list(verify_stored_results(storage, load_datasets(datasets)))):
        raise HGBenchError(f"{storage.output_directory} contains no such results to verify.")
    verifier.check_results_exist([result for report in reports for result in report.results])
    for report in reports:
        if rerun and verifier.matches_any(report.results):
            verifier.verify_results(report)
        elif rerun and not report.problems:
            continue
        yield report
