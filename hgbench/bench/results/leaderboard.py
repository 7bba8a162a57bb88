"""Build a ranked leaderboard as a pure function of results."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from statistics import fmean

import numpy as np

from hgbench.bench.methods.discovery import get_built_in_methods
from hgbench.bench.methods.row_names import RowName
from hgbench.bench.results.records import Result, Run, list_expected_runs
from hgbench.bench.results.statistics import MIN_RUNS, RunSample, find_ties_with_best
from hgbench.core.dataset import DatasetId
from hgbench.core.metrics import LOWER_IS_BETTER, METRICS, PROBABILITY_METRICS, compute_class_f1
from hgbench.data import catalogue

_SCORE_RESOLUTION = 1e-9


class Status(StrEnum):
    COMPLETE = "complete"
    PARTIAL = "partial"
    FAILED = "failed"
    QUOTED = "quoted"


@dataclass
class LeaderboardEntry:
    """One row of a leaderboard: a method's scores and their statistics."""

    name: RowName
    source: str
    """`shipped`, `yours`, `external` or `quoted`."""
    status: Status
    uses: str = ""
    rank: int | None = None
    mean: float | None = None
    std: float | None = None
    published: float | None = None
    seconds: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    is_tied_with_best: bool | None = None
    """Whether its difference from the best row is not significant; None if it was not tested."""
    valid_score: float | None = None
    parameter_count: int | None = None
    trial_count: int | None = None
    revision: int | None = None
    is_outdated: bool = False
    """Whether the built-in method now has another revision."""
    notes: list[str] = field(default_factory=list)
    means: dict[str, float] = field(default_factory=dict)
    """The mean of each metric that all its runs have."""
    class_scores: dict[str, float] = field(default_factory=dict)
    runs: list[Run] = field(default_factory=list, repr=False)
    """The successful runs on the leaderboard's splits."""

    @property
    def method(self) -> str:
        return str(self.name)

    @property
    def rounds(self) -> str:
        """The training round selected in each run, for a method that trains in rounds."""
        return " ".join(str(run.extras["round"]) for run in self.runs if "round" in run.extras)

    @property
    def note(self) -> str:
        return "; ".join(self.notes)


@dataclass
class Leaderboard:
    """The ranked rows of one dataset, under one metric."""

    id: DatasetId
    dataset: str
    """The display name."""
    metric: str
    version: int
    splits: list[int]
    rows: list[LeaderboardEntry]
    simulated: bool = False
    published_on: str = ""
    """The dataset on which the published scores were measured."""
    protocol_differences: str = ""
    attempts: tuple[Sequence[Result], Sequence[Result]] = field(default=((), ()), repr=False)
    """The shipped attempts and the user's attempts from which it was built."""

    @property
    def fingerprint(self) -> str:
        return self.id.fingerprint

    @property
    def is_superseded(self) -> bool:
        """Whether the catalogue now has another version of the dataset."""
        entry = catalogue.find_entry(self.id)
        return entry is not None and self.id.is_standard and self.id != entry.id

    @property
    def has_winner(self) -> bool:
        """Whether the rows of the two best ranks all have enough runs to estimate a variance."""
        best_ranks = sorted({row.rank for row in self.rows if row.rank})[:2]
        return all(len(row.runs) >= MIN_RUNS for row in self.rows if row.rank in best_ranks)

    def rerank(self, metric: str | None) -> "Leaderboard":
        """Rank the same attempts by `metric`. None selects the dataset's default metric."""
        reranked = build_leaderboard(*self.attempts, self.splits, metric)
        return self if reranked is None else replace(reranked, dataset=self.dataset)


def build_leaderboard(
    shipped_attempts: Sequence[Result],
    user_attempts: Sequence[Result],
    splits: Sequence[int] | None = None,
    metric: str | None = None,
) -> Leaderboard | None:
    """Build one dataset's leaderboard, or return None if there are no attempts.

    Each row shows the user's latest complete attempt, or else the shipped one.

    Args:
        shipped_attempts: The results that ship with hgbench.
        user_attempts: The user's results, the latest first for each row.
        splits: By default, all that any attempt has.
        metric: By default, the dataset's.
    """
    results = [*user_attempts, *shipped_attempts]
    if not results:
        return None
    first_result = results[0]
    stored_splits = {run.split for result in results for run in result.runs}
    selected_splits = sorted(set(splits or stored_splits))
    metric = metric or first_result.metric
    attempts_by_method: dict[str, list[LeaderboardEntry]] = {}
    sources = ["external" if result.external else "yours" for result in user_attempts]
    sources += ["shipped"] * len(shipped_attempts)
    for result, source, name in zip(results, sources, get_row_names(results), strict=True):
        row = _build_entry(result, name, selected_splits, metric, source)
        if row.runs or row.status == Status.FAILED:
            attempts_by_method.setdefault(row.method, []).append(row)
    rows = _rank_entries(
        [_select_attempt(attempts) for _, attempts in sorted(attempts_by_method.items())], metric
    )
    leaderboard = Leaderboard(
        first_result.dataset_id,
        first_result.dataset,
        metric,
        first_result.version,
        selected_splits,
        rows,
    )
    leaderboard.attempts = shipped_attempts, user_attempts
    if catalogue_entry := catalogue.find_entry(leaderboard.id):
        leaderboard.simulated = catalogue_entry.simulated
        if leaderboard.id.is_standard and metric == first_result.metric:
            _add_published_scores(leaderboard, catalogue_entry)
    return leaderboard


def get_row_names(results: Sequence[Result]) -> list[RowName]:
    """Return each result's row name, suffixed if it is external and an executed row shares it."""
    executed_methods = {result.method for result in results if not result.external}
    return [
        RowName(f"{result.method} (external)")
        if result.external and result.method in executed_methods
        else result.row
        for result in results
    ]


def _build_entry(
    result: Result, name: RowName, splits: list[int], metric: str, source: str
) -> LeaderboardEntry:
    if result.external:  # the user chooses its seeds
        runs = [run for run in result.runs if run.split in splits]
        expected_count = len(splits)
        actual_count = len({run.split for run in runs})
        unit = "splits"
    else:
        expected_keys = set(list_expected_runs(splits, result.protocol[1], result.max_seeds))
        runs = [run for run in result.runs if run.key in expected_keys]
        expected_count = len(expected_keys)
        actual_count = sum(not run.error for run in runs)
        unit = "runs"
    row = LeaderboardEntry(name, source, Status.COMPLETE, result.uses)
    row.runs = [run for run in runs if not run.error]
    error = next((run.error for run in runs if run.error), "")
    if actual_count < expected_count:
        row.status = Status.FAILED if error else Status.PARTIAL
        row.notes.append(
            f"failed: {error}" if error else f"only {actual_count} of {expected_count} {unit}"
        )
    elif error:
        row.notes.append(f"a later attempt failed: {error}")
    if not result.external:
        row.revision = result.revision
        row.trial_count = result.trials
        method_class = get_built_in_methods().get(result.row.method)
        if method_class and method_class.revision != result.revision:
            row.is_outdated = True
            row.notes.append(
                f"revision {result.revision}; the method is now at {method_class.revision}"
            )
    if row.runs:
        _summarise_runs(row, result.classes, metric)
    return row


def _summarise_runs(row: LeaderboardEntry, class_names: list[str], metric: str) -> None:
    """Set the means, the interval and the per-class scores of `row` from its runs."""
    for metric_name in (*METRICS, *PROBABILITY_METRICS):
        if all(metric_name in run.scores for run in row.runs):
            row.means[metric_name] = float(np.mean([run.scores[metric_name] for run in row.runs]))
    row.seconds = _compute_mean([run.seconds for run in row.runs])
    row.valid_score = _compute_mean([run.valid for run in row.runs])
    parameter_count = row.runs[0].extras.get("parameters")
    row.parameter_count = parameter_count if isinstance(parameter_count, int) else None
    if metric not in row.means:
        row.notes.append("it has no probabilities")
        return
    scores = [run.scores[metric] for run in row.runs]
    row.mean = row.means[metric]
    row.std = float(np.std(scores, ddof=1)) if scores[1:] else None
    if metric in METRICS:
        sample = RunSample(row.runs, metric)
        row.ci_low, row.ci_high = sample.compute_interval() or (None, None)
        if metric == "macro_f1":
            class_f1_means = np.nan_to_num(compute_class_f1(sample.confusions)).mean(0)
            row.class_scores = dict(zip(class_names, class_f1_means.tolist(), strict=True))


def _compute_mean(values: list[float | None]) -> float | None:
    present_values = [value for value in values if value is not None]
    # Unlike sum(), fmean rounds identically on every Python version.
    return fmean(present_values) if present_values else None


def _select_attempt(attempts: list[LeaderboardEntry]) -> LeaderboardEntry:
    """Select the attempt to display, and note on it if the latest attempt is incomplete."""
    latest = attempts[0]
    complete_attempts = [row for row in attempts if row.status == Status.COMPLETE]
    selected = min(
        complete_attempts, key=lambda row: (row.is_outdated, row.mean is None), default=latest
    )
    if selected is not latest and latest.status != Status.COMPLETE:
        verb = "" if latest.status == Status.FAILED else "has "
        subject = (
            "your attempt" if selected.source == "shipped" else "an earlier attempt; the latest"
        )
        selected.notes.append(f"{subject} {verb}{latest.note}")
    return selected


def _rank_entries(rows: list[LeaderboardEntry], metric: str) -> list[LeaderboardEntry]:
    """Sort `rows` by score, and set the ranks and ties of the complete ones."""
    sign = 1 if metric in LOWER_IS_BETTER else -1

    def get_sort_key(row: LeaderboardEntry) -> float:
        """Return the rounded score, signed so that lower is better."""
        return np.inf if row.mean is None else round(sign * row.mean / _SCORE_RESOLUTION)

    rows = sorted(rows, key=get_sort_key)
    ranked_rows = [row for row in rows if row.status == Status.COMPLETE and row.mean is not None]
    for row in ranked_rows:
        row.rank = 1 + sum(get_sort_key(other) < get_sort_key(row) for other in ranked_rows)
    if metric in METRICS:
        ties = find_ties_with_best([RunSample(row.runs, metric) for row in ranked_rows])
        for row, is_tied in zip(ranked_rows, ties, strict=True):
            row.is_tied_with_best = is_tied
    return ranked_rows + [row for row in rows if row.rank is None]


def _add_published_scores(leaderboard: Leaderboard, entry: catalogue.Entry) -> None:
    source_entry = catalogue.get_entry(entry.sibling) if entry.sibling else entry
    leaderboard.published_on = source_entry.name
    leaderboard.protocol_differences = " ".join(entry.differs.split())
    for row in leaderboard.rows:
        row.published = source_entry.published.get(row.method)
    leaderboard.rows += [
        LeaderboardEntry(RowName(name), "quoted", Status.QUOTED, published=score)
        for name, score in entry.quoted.items()
    ]
