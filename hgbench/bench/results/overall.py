"""Aggregate the leaderboards of several datasets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hgbench.bench.methods.row_names import RowName
from hgbench.bench.results.leaderboard import Leaderboard
from hgbench.bench.results.statistics import SIGNIFICANCE_LEVEL
from hgbench.bench.results.storage import SHIPPED_RESULTS, Storage
from hgbench.data import catalogue


@dataclass
class OverallEntry:
    name: RowName
    uses: str
    source: str
    scores: dict[str, float] = field(default_factory=dict)
    """The mean score on each dataset on which the row is ranked."""
    distances: list[float] = field(default_factory=list)
    """The distance from the best score on each of those datasets."""
    wins: int | None = None
    """Counted on the datasets that have a winner; None if none of its datasets has one."""
    mean_rank: float | None = None
    """Computed among the methods ranked on every dataset; None for any other method."""
    rank: int | None = None

    @property
    def mean_distance(self) -> float:
        return float(np.mean(self.distances))


@dataclass
class OverallLeaderboard:
    leaderboards: list[Leaderboard]
    rows: list[OverallEntry]
    ranked_method_count: int

    @property
    def critical_difference(self) -> float:
        """Nemenyi's minimum significant difference between mean ranks (Demšar, 2006)."""
        from scipy.stats import studentized_range

        method_count = self.ranked_method_count
        quantile = studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, method_count, np.inf) / np.sqrt(2)
        return float(
            quantile * np.sqrt(method_count * (method_count + 1) / (6 * len(self.leaderboards)))
        )


def list_overall_datasets() -> list[str]:
    """List the real hierarchical datasets that have a shipped leaderboard."""
    entries = map(catalogue.get_entry, catalogue.list_names())
    shipped_storage = Storage(SHIPPED_RESULTS)
    return [
        entry.name
        for entry in entries
        if entry.kind == "real hierarchical"
        and shipped_storage.get_dataset_directory(entry.id).is_dir()
    ]


def build_overall_leaderboard(leaderboards: Sequence[Leaderboard]) -> OverallLeaderboard:
    from scipy.stats import rankdata

    entries: dict[str, OverallEntry] = {}
    for leaderboard in leaderboards:
        ranked_rows = [
            (row, row.mean) for row in leaderboard.rows if row.rank and row.mean is not None
        ]
        has_winner = leaderboard.has_winner
        for row, mean in ranked_rows:
            entry = entries.setdefault(row.method, OverallEntry(row.name, row.uses, row.source))
            entry.source = entry.source if row.source == "shipped" else row.source
            entry.scores[leaderboard.dataset] = mean
            entry.distances.append(abs(mean - ranked_rows[0][1]))
            if has_winner:
                entry.wins = (entry.wins or 0) + (row.rank == 1)
    complete_entries = {
        name: row for name, row in entries.items() if len(row.scores) == len(leaderboards)
    }
    ranks = np.array(
        [
            [_get_rank(name, leaderboard) for name in complete_entries]
            for leaderboard in leaderboards
        ]
    )
    mean_ranks = rankdata(ranks, axis=1).mean(0)  # equal scores share the mean of their ranks
    for entry, mean_rank in zip(complete_entries.values(), mean_ranks, strict=True):
        entry.mean_rank = float(mean_rank)
        entry.rank = 1 + int((mean_ranks < mean_rank).sum())
    sorted_entries = sorted(
        entries.values(), key=lambda row: (row.rank or len(entries) + 1, row.mean_distance)
    )
    return OverallLeaderboard(list(leaderboards), sorted_entries, len(complete_entries))


def to_records(overall: OverallLeaderboard) -> list[dict[str, Any]]:
    return [
        {
            "rank": row.rank,
            "method": str(row.name),
            "uses": row.uses,
            "mean_rank": row.mean_rank,
            "mean_distance": row.mean_distance,
            "wins": row.wins,
            "datasets": len(row.scores),
            "source": row.source,
            **{
                leaderboard.dataset: row.scores.get(leaderboard.dataset)
                for leaderboard in overall.leaderboards
            },
        }
        for row in overall.rows
    ]


def _get_rank(method: str, leaderboard: Leaderboard) -> int | None:
    return next(row.rank for row in leaderboard.rows if row.method == method)
