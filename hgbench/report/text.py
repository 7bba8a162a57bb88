"""Format leaderboards for the terminal and Markdown."""

from collections.abc import Sequence
from typing import NamedTuple

from hgbench.bench.results.leaderboard import Leaderboard, LeaderboardEntry
from hgbench.bench.results.overall import OverallLeaderboard
from hgbench.bench.results.statistics import MIN_RUNS
from hgbench.core.metrics import LOWER_IS_BETTER, METRICS
from hgbench.report.cells import (
    escape_markdown,
    escape_unprintable,
    format_markdown_table,
    format_number,
    format_plain_table,
)
from hgbench.system.progress import format_count

METRIC_NAMES = {
    "accuracy": "accuracy",
    "macro_f1": "macro-F1",
    "auroc": "AUROC",
    "log_loss": "log loss",
    "calibration_error": "calibration error",
}
_MAX_CLASS_COLUMNS = 8
_TEXT_COLUMNS = ("method", "uses", "source", "note")


def format_score(value: float | None, metric: str) -> str:
    return format_number(value, 3 if metric == "log_loss" else 1)


def format_dataset_label(leaderboard: Leaderboard) -> str:
    return f"{leaderboard.dataset} (simulated)" if leaderboard.simulated else leaderboard.dataset


def format_title(leaderboard: Leaderboard) -> str:
    unit = "nats" if leaderboard.metric == "log_loss" else "%"
    split_noun = "splits" if len(leaderboard.splits) > 1 else "split"
    splits = ", ".join(map(str, leaderboard.splits))
    metric_name = METRIC_NAMES[leaderboard.metric]
    return f"{format_dataset_label(leaderboard)}: {metric_name} in {unit}, {split_noun} {splits}"


def format_published_score(leaderboard: Leaderboard, row: LeaderboardEntry) -> str:
    text = "" if row.published is None else str(row.published)
    return f"({text})" if text and leaderboard.published_on != leaderboard.dataset else text


def _build_grid(leaderboard: Leaderboard) -> tuple[list[list[str]], list[bool]]:
    """Return the header and rows without empty columns, and which columns are left-aligned."""
    # Beside tested rows, a row without a marker would read as significantly worse.
    markers = {
        True: "=",
        False: " ",
        None: "?" if any(row.is_tied_with_best for row in leaderboard.rows) else " ",
    }
    records = [
        {
            "rank": "" if row.rank is None else f"{row.rank}{markers[row.is_tied_with_best]}",
            "method": row.method,
            "uses": row.uses,
            "mean": format_score(row.mean, leaderboard.metric),
            "std": format_score(row.std, leaderboard.metric),
            "95% interval": ""
            if row.ci_low is None
            else f"{format_number(row.ci_low)} to {format_number(row.ci_high)}",
            "runs": str(len(row.runs) or ""),
            "published": format_published_score(leaderboard, row),
            "seconds": format_number(row.seconds),
            "trials": str(row.trial_count or ""),
            **{
                f"F1 {name}": format_number(f1)
                for name, f1 in list(row.class_scores.items())[:_MAX_CLASS_COLUMNS]
            },
            "rounds": row.rounds,
            "source": "" if row.source == "shipped" else row.source,
            "note": row.note,
        }
        for row in leaderboard.rows
    ]
    return _drop_empty_columns(records)


def _drop_empty_columns(records: list[dict[str, str]]) -> tuple[list[list[str]], list[bool]]:
    widest_record = max(records, key=len, default={})
    columns = [name for name in widest_record if any(row.get(name) for row in records)]
    body = [[row.get(name, "") for name in columns] for row in records]
    return [columns, *body], [name in _TEXT_COLUMNS for name in columns]


def _build_notes(leaderboard: Leaderboard) -> list[str]:
    lines = []
    if any(row.is_tied_with_best for row in leaderboard.rows):
        lines.append("= marks the best row and those that a paired test cannot tell from it.")
    if leaderboard.metric in METRICS and any(
        row.rank and len(row.runs) < MIN_RUNS for row in leaderboard.rows
    ):
        lines.append(
            "? marks a row with 1 run, which has no interval and is not tested."
            if any(row.is_tied_with_best for row in leaderboard.rows)
            else "No row is tested, so the order may be chance: an interval needs 2 runs, and a "
            "test needs them of both the row and the best."
        )
    if any(row.trial_count for row in leaderboard.rows):
        lines.append("Trials are the tuning budget.")
    if any(row.rounds for row in leaderboard.rows):
        lines.append("Rounds are those of pseudo-labels that validation chose in each run.")
    if {"shipped", "yours"} <= {row.source for row in leaderboard.rows}:
        lines.append("Rows without a source came with hgbench.")
    if leaderboard.metric in LOWER_IS_BETTER:
        lines.append("Lower is better.")
    if leaderboard.protocol_differences and any(row.published for row in leaderboard.rows):
        lines.append(
            f"Figures in brackets were published on {leaderboard.published_on}. "
            f"{leaderboard.protocol_differences}"
        )
    if any(len(row.class_scores) > _MAX_CLASS_COLUMNS for row in leaderboard.rows):
        lines.append("The CSV has the F1 of every class.")
    return lines


class TextTable(NamedTuple):
    """A table of formatted cells, independent of the output format."""

    title: str
    rows: list[list[str]]
    """The header row, followed by the body rows."""
    is_left_aligned: list[bool]
    """True for each column that contains text."""
    notes: list[str]

    @classmethod
    def from_leaderboard(cls, leaderboard: Leaderboard) -> "TextTable":
        return cls(format_title(leaderboard), *_build_grid(leaderboard), _build_notes(leaderboard))

    @classmethod
    def from_overall(cls, overall: OverallLeaderboard) -> "TextTable":
        metric = overall.leaderboards[0].metric
        dataset_count = len(overall.leaderboards)
        records = [
            {
                "rank": str(row.rank or ""),
                "method": str(row.name),
                "uses": row.uses,
                "mean rank": format_number(row.mean_rank),
                "behind the best": format_score(row.mean_distance, metric),
                "wins": format_number(row.wins, 0),
                **{
                    leaderboard.dataset: format_score(
                        row.scores.get(leaderboard.dataset), leaderboard.metric
                    )
                    for leaderboard in overall.leaderboards
                },
                "source": "" if row.source == "shipped" else row.source,
            }
            for row in overall.rows
        ]
        return cls(
            f"Overall, on {format_count(dataset_count, 'dataset')}",
            *_drop_empty_columns(records),
            _build_overall_notes(overall),
        )

    def to_terminal(self) -> str:
        return "\n".join(
            [
                escape_unprintable(self.title),
                format_plain_table(self.rows, self.is_left_aligned),
                *self.notes,
            ]
        )

    def to_markdown(self) -> str:
        heading = f"## {escape_markdown(self.title)}"
        notes = " ".join(self.notes)
        return "\n\n".join(
            [
                heading,
                format_markdown_table(self.rows, self.is_left_aligned),
                escape_markdown(notes),
            ]
        ).rstrip()


def _build_overall_notes(overall: OverallLeaderboard) -> list[str]:
    datasets_by_metric: dict[str, list[str]] = {}
    for leaderboard in overall.leaderboards:
        datasets_by_metric.setdefault(METRIC_NAMES[leaderboard.metric], []).append(
            escape_unprintable(leaderboard.dataset)
        )
    metrics = "; ".join(
        f"{metric} on {', '.join(names)}" for metric, names in datasets_by_metric.items()
    )
    return [
        f"Scores are {metrics}.",
        f"Ranks are among the {overall.ranked_method_count} methods that have every dataset.",
        "A method that lacks one is unranked; its distance and wins count only those that it has.",
        "The best and the wins are among all rows of a dataset.",
        *(
            (
                f"{escape_unprintable(leaderboard.dataset)} counts as no win, since a leading "
                "row has 1 run."
            )
            for leaderboard in overall.leaderboards
            if not leaderboard.has_winner
        ),
    ]


def format_shipped_comparison(pairs: Sequence[tuple[Leaderboard, Leaderboard | None]]) -> str:
    """Tabulate the new, shipped and published scores of (new, shipped) leaderboard `pairs`."""
    rows = [["dataset", "method", "this run", "shipped", "published"]]
    # A run into the shipped directory produces rows with the source `shipped`.
    has_user_rows = any(
        row.source == "yours" for leaderboard, _ in pairs for row in leaderboard.rows
    )
    source = "yours" if has_user_rows else "shipped"
    for leaderboard, shipped in pairs:
        shipped_means = {row.method: row.mean for row in shipped.rows} if shipped else {}
        executed_rows = [row for row in leaderboard.rows if row.source == source]
        rows += [
            [
                leaderboard.dataset,
                row.method,
                format_number(row.mean) or "failed",
                format_number(shipped_means.get(row.method)),
                format_published_score(leaderboard, row),
            ]
            for row in executed_rows
        ]
    return format_plain_table(rows, [True, True, False, False, False])


def format_overview(overall: OverallLeaderboard) -> str:
    """Format each row's mean rank and scores as a Markdown table."""
    header = ["method", "mean rank", *(leaderboard.dataset for leaderboard in overall.leaderboards)]
    rows = [
        [
            str(row.name),
            format_number(row.mean_rank),
            *(format_number(row.scores[name]) for name in header[2:]),
        ]
        for row in overall.rows
    ]
    return format_markdown_table([header, *rows], [True] + [False] * (len(header) - 1))
