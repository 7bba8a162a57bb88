"""Render leaderboards as one LaTeX table."""

from collections.abc import Sequence

from hgbench.bench.results.leaderboard import Leaderboard
from hgbench.bench.results.overall import OverallLeaderboard
from hgbench.report.cells import escape_unprintable, format_number
from hgbench.report.text import METRIC_NAMES, TextTable, format_dataset_label, format_score

_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "\\": r"\textbackslash{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
}


def render_leaderboards(leaderboards: Sequence[Leaderboard]) -> str:
    """Render a booktabs table of methods by datasets, with each column's winner in bold."""

    def format_cell(leaderboard: Leaderboard, method: str) -> str:
        row = next((row for row in leaderboard.rows if row.method == method and row.rank), None)
        if row is None:
            return "--"
        best_rank = min(other.rank for other in leaderboard.rows if other.rank)
        mean = _format_bold_if(
            row.rank == best_rank and leaderboard.has_winner,
            format_score(row.mean, leaderboard.metric),
        )
        return (
            mean
            if row.std is None
            else f"{mean} $\\pm$ {format_score(row.std, leaderboard.metric)}"
        )

    methods = dict.fromkeys(
        row.method for leaderboard in leaderboards for row in leaderboard.rows if row.rank
    )
    header_rows = [
        ["Method", *(_escape(format_dataset_label(leaderboard)) for leaderboard in leaderboards)],
        ["", *(METRIC_NAMES[leaderboard.metric] for leaderboard in leaderboards)],
    ]
    body_rows = [
        [_escape(method), *(format_cell(leaderboard, method) for leaderboard in leaderboards)]
        for method in methods
    ]
    unit = "nats" if leaderboards[0].metric == "log_loss" else "percent"
    has_std = any(
        row.rank and row.std is not None for leaderboard in leaderboards for row in leaderboard.rows
    )
    comments = [
        rf"Mean $\pm$ standard deviation, in {unit}." if has_std else f"Scores in {unit}.",
        "Bold marks the best mean shown in a column, and is no test of significance.",
        *(
            f"{leaderboard.dataset}: no bold, since a leading row has 1 run."
            for leaderboard in leaderboards
            if not leaderboard.has_winner
        ),
        *(
            f"{leaderboard.dataset}, {row.method}: {row.note}"
            for leaderboard in leaderboards
            for row in leaderboard.rows
            if row.note
        ),
    ]
    return _render_tabular(comments, header_rows, body_rows)


def render_overall(overall: OverallLeaderboard) -> str:
    metric = overall.leaderboards[0].metric
    best_rank = min((row.rank for row in overall.rows if row.rank), default=0)
    has_winner = all(leaderboard.has_winner for leaderboard in overall.leaderboards)
    body_rows = [
        [
            _escape(str(row.name)),
            _format_bold_if(row.rank == best_rank and has_winner, format_number(row.mean_rank))
            or "--",
            format_score(row.mean_distance, metric),
            format_number(row.wins, 0) or "--",
            *(
                format_score(row.scores.get(leaderboard.dataset), leaderboard.metric) or "--"
                for leaderboard in overall.leaderboards
            ),
        ]
        for row in overall.rows
    ]
    dataset_labels = [
        _escape(format_dataset_label(leaderboard)) for leaderboard in overall.leaderboards
    ]
    header_rows = [["Method", "Mean rank", "Behind the best", "Wins", *dataset_labels]]
    return _render_tabular(TextTable.from_overall(overall).notes, header_rows, body_rows)


def _escape(text: str) -> str:
    return "".join(_ESCAPES.get(character, character) for character in escape_unprintable(text))


def _format_bold_if(condition: bool, text: str) -> str:
    return f"\\textbf{{{text}}}" if condition else text


def _render_tabular(
    comments: list[str], header_rows: list[list[str]], body_rows: list[list[str]]
) -> str:
    header_lines, body_lines = (
        [" & ".join(row) + r" \\" for row in rows] for rows in (header_rows, body_rows)
    )
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            *(f"% {escape_unprintable(comment)}" for comment in comments),
            f"\\begin{{tabular}}{{l{'c' * (len(header_rows[0]) - 1)}}}",
            *(
                r"\toprule",
                *header_lines,
                r"\midrule",
                *body_lines,
                r"\bottomrule",
                r"\end{tabular}",
            ),
        ]
    )
