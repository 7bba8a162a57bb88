"""Plot leaderboards, studies and training curves."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hgbench.bench.results.leaderboard import Leaderboard, LeaderboardEntry
from hgbench.bench.results.overall import OverallLeaderboard
from hgbench.bench.results.storage import Curves
from hgbench.core.metrics import LOWER_IS_BETTER
from hgbench.report.cells import escape_unprintable
from hgbench.report.figures import GREY, PlotOutput, add_colour_legend, create_panels
from hgbench.report.text import METRIC_NAMES, format_score, format_title
from hgbench.system.progress import format_count, log_message

if TYPE_CHECKING:
    import pandas as pd


_LEVEL_COLOURS = {
    "both": "#0072b2",
    "instances": "#e69f00",
    "links": "#009e73",
    "neither": "#999999",
}
_MAX_CURVES = 6
_MIN_SECONDS = 0.01
_LINE_INCHES = 0.16
_MARKER_AREA = 20


def plot_leaderboard(leaderboard: Leaderboard, output: PlotOutput) -> None:
    """Plot scores with their confidence intervals, beside score against runtime."""
    ranked_rows = [row for row in leaderboard.rows if row.rank]
    # A control that uses no input would compress the scale for the other rows.
    rows = [row for row in ranked_rows if row.uses != "neither"] or ranked_rows
    control_labels = [
        f"; {row.method} {format_score(row.mean, leaderboard.metric)}"
        for row in ranked_rows
        if row not in rows
    ]
    height = 1.7 + 0.2 * max(6, len(rows))
    with create_panels(output, 9, height, panel_count=2) as (score_axes, runtime_axes):
        score_axes.figure.suptitle(
            escape_unprintable(format_title(leaderboard) + "".join(control_labels[:1]))
        )
        _plot_intervals(score_axes, leaderboard, rows[::-1])
        timed_rows = [row for row in rows if row.seconds is not None]
        sign = -1 if leaderboard.metric in LOWER_IS_BETTER else 1
        _plot_runtimes(runtime_axes, timed_rows, _LINE_INCHES / (height - 1), sign)
        runtime_axes.set_ylabel(METRIC_NAMES[leaderboard.metric])
        legend = {
            f"uses {level}": colour
            for level, colour in _LEVEL_COLOURS.items()
            if any(row.uses == level for row in rows)
        }
        add_colour_legend(
            score_axes.figure, legend, loc="outside lower center", ncols=len(_LEVEL_COLOURS)
        )


def _plot_intervals(axes: Axes, leaderboard: Leaderboard, rows: list[LeaderboardEntry]) -> None:
    has_published = leaderboard.published_on == leaderboard.dataset and any(
        row.published for row in rows
    )
    positions = range(len(rows))
    colours = [_LEVEL_COLOURS.get(row.uses, GREY) for row in rows]
    means, lows, highs, published = (
        np.array([getattr(row, name) for row in rows], float)
        for name in ("mean", "ci_low", "ci_high", "published")
    )
    axes.hlines(positions, lows, highs, colours, linewidth=1.5)
    axes.scatter(means, positions, _MARKER_AREA, colours, zorder=3)
    if has_published:
        axes.plot(published, positions, "x", color="black", markersize=4, zorder=4)
    axes.set_yticks(positions, [escape_unprintable(row.method)[:32] for row in rows])
    label_parts = [METRIC_NAMES[leaderboard.metric]]
    label_parts += ["95% interval"] if np.isfinite(lows).any() else []
    axes.set_xlabel(", ".join([*label_parts, "x published"] if has_published else label_parts))
    axes.grid(color="#eeeeee")
    axes.set_axisbelow(True)


def _plot_runtimes(axes: Axes, rows: list[LeaderboardEntry], line_height: float, sign: int) -> None:
    """Plot score against runtime, and label the Pareto front.

    `line_height` is a label's height as a fraction of the panel's. `sign` is -1 if lower is better.
    """
    points = [(max(row.seconds or 0, _MIN_SECONDS), sign * (row.mean or 0), row) for row in rows]
    axes.yaxis.set_major_formatter(lambda value, _: f"{sign * value + 0:g}")
    points.sort(key=lambda point: (point[0], -point[1]))
    colours = [_LEVEL_COLOURS.get(row.uses, GREY) for _, _, row in points]
    axes.scatter(
        [point[0] for point in points], [point[1] for point in points], _MARKER_AREA, colours
    )
    pareto_front: list[tuple[float, float, str]] = []
    for seconds, mean, row in points:
        if not pareto_front or mean > pareto_front[-1][1]:
            pareto_front.append((seconds, mean, row.method))
    axes.set(xscale="log", xlabel="seconds a run; the best for their time are named")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    left, right = axes.get_xlim()
    axes.set_xlim(left / 1.5 * (left / right) ** 0.45)
    low, high = axes.get_ylim()
    # No point lies above and to the left of the Pareto front, so the labels go there.
    label_y = -np.inf
    for seconds, mean, name in pareto_front:
        label_y = max(mean, label_y + line_height * (high - low))
        arrow_style = {"arrowstyle": "-", "color": "#999999", "linewidth": 0.5, "relpos": (1, 0.5)}
        axes.annotate(
            escape_unprintable(name)[:20],
            (seconds, mean),
            (seconds / 1.5, label_y),
            arrowprops=arrow_style,
            ha="right",
            va="center",
            size=8,
        )
    axes.set_ylim(top=max(high, label_y + line_height * (high - low)))


def has_ranks_to_compare(overall: OverallLeaderboard) -> bool:
    return sum(row.rank is not None for row in overall.rows) > 1


def plot_critical_difference(overall: OverallLeaderboard, output: PlotOutput) -> None:
    """Plot methods by mean rank. A bar joins those that do not differ by Nemenyi's test."""
    rows = [row for row in overall.rows if row.mean_rank is not None]
    ranks = np.array([row.mean_rank for row in rows])
    difference = overall.critical_difference
    last_tied_indices = np.searchsorted(ranks, ranks + difference) - 1
    bars = [
        (i, j)
        for i, j in enumerate(last_tied_indices)
        if j > i and (i == 0 or j > last_tied_indices[i - 1])
    ]
    left_count = (len(rows) + 1) // 2
    label_offset = 1 + 0.5 * len(bars)
    with create_panels(output, 8, 1.1 + 0.22 * (label_offset + left_count)) as (axes,):
        for index, (row, rank) in enumerate(zip(rows, ranks, strict=True)):
            is_left = index < left_count
            label_x = 0.5 if is_left else overall.ranked_method_count + 0.5
            label_y = label_offset + (index if is_left else len(rows) - 1 - index)
            colour = _LEVEL_COLOURS.get(row.uses, GREY)
            axes.plot([rank, rank, label_x], [0, label_y, label_y], color=colour, linewidth=1)
            label = f" {escape_unprintable(str(row.name))[:32]} ({rank:.1f}) "
            axes.text(label_x, label_y, label, ha="right" if is_left else "left", va="center")
        for bar_index, (first, last) in enumerate(bars):
            axes.plot(
                ranks[[first, last]], [0.5 + 0.5 * bar_index] * 2, color="black", linewidth=2.5
            )
        axes.set(
            xlim=(0.5, overall.ranked_method_count + 0.5),
            ylim=(label_offset + left_count, 0),
            yticks=[],
        )
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.spines["top"].set_visible(True)
        axes.xaxis.tick_top()
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_title(
            f"Mean rank on {len(overall.leaderboards)} datasets; "
            f"the critical difference at 5% is {difference:.1f}"
        )
        legend = {
            f"uses {level}": colour
            for level, colour in _LEVEL_COLOURS.items()
            if any(row.uses == level for row in rows)
        }
        add_colour_legend(
            axes.figure, legend, loc="outside lower center", ncols=len(_LEVEL_COLOURS)
        )


def plot_curves(runs: Sequence[Curves], heading: str, output: Path) -> None:
    """Plot one panel per logged name, with one line per run."""
    names = list(dict.fromkeys(name for run in runs for name in run))
    if omitted_names := names[_MAX_CURVES:]:
        log_message(
            f"The plot is limited to {_MAX_CURVES} curves, and omits {', '.join(omitted_names)}."
        )
    names = names[:_MAX_CURVES]
    with create_panels(output, 0.6 + 3.3 * len(names), 3.2, len(names)) as panels:
        panels[0].figure.suptitle(
            escape_unprintable(f"{heading}, {format_count(len(runs), 'run')}")
        )
        for axes, name in zip(panels, names, strict=True):
            for run_index, run in enumerate(runs):
                steps, values = np.reshape(run.get(name, []), (-1, 2)).T
                marker = "." if len(steps) < 30 else ""
                axes.plot(steps, values, marker=marker, color=f"C{run_index}", linewidth=1)
            axes.set(xlabel="step", ylabel=escape_unprintable(name.replace("_", " ")))


def plot_study(
    table: pd.DataFrame, heading: str, output: Path, panels: Sequence[tuple[str, str, str]]
) -> None:
    """Plot one panel per (x column, y column, y label) in `panels`, with one line per method."""
    with create_panels(output, 1.4 + 3.8 * len(panels), 3.4, len(panels)) as panel_axes:
        panel_axes[0].figure.suptitle(escape_unprintable(heading))
        for axes, (x, y, label) in zip(panel_axes, panels, strict=True):
            is_numeric = table[x].dtype.kind in "if"
            for method, rows in table.groupby("method", sort=False):
                sorted_rows = rows.sort_values(x) if is_numeric else rows
                positions = sorted_rows[x] if is_numeric else sorted_rows[x].astype(str)
                std = (
                    sorted_rows["std"] if y == "mean" and sorted_rows["std"].notna().any() else None
                )
                line_style = {"color": "black"} if y == "density" else {}
                axes.errorbar(
                    positions,
                    sorted_rows[y],
                    std,
                    marker="o",
                    markersize=3,
                    capsize=2,
                    label=escape_unprintable(str(method)),
                    **line_style,
                )
            axes.set(xlabel=x.replace("_", " "), ylabel=label)
            if table[x].dtype.kind == "i" and table[x].nunique() <= 10:
                axes.set_xticks(table[x].unique())
        panel_axes[0].legend()
