"""Compare two leaderboard rows: the paired score difference, and its breakdown by instance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hgbench.bench.results.leaderboard import Leaderboard, LeaderboardEntry
from hgbench.bench.results.queries import load_leaderboard, match_row_names
from hgbench.bench.results.records import unpack
from hgbench.bench.results.statistics import (
    RunSample,
    average_estimates,
    estimate_paired_difference,
)
from hgbench.bench.results.storage import Storage
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import get_row_indices

BREAKDOWN_KEYS = ("class", "size", "links", "agreement")
_AGREEMENT_BINS = (
    "no labelled neighbour",
    "under a third",
    "a third to two thirds",
    "over two thirds",
)
_QUARTILES = (0.25, 0.5, 0.75)


class RowPair(NamedTuple):
    """Two rows of `leaderboard`, both complete on its splits."""

    leaderboard: Leaderboard
    first: LeaderboardEntry
    second: LeaderboardEntry


def find_row_pairs(
    leaderboards: Sequence[Leaderboard], first: str, second: str, storage: Storage
) -> list[RowPair]:
    """Pair `first` and `second` on each dataset that has both rows, over their common splits."""
    names = [row.name for leaderboard in leaderboards for row in leaderboard.rows if row.runs]
    matched_names = [match_row_names(names, [query]) for query in (first, second)]
    if any(len(set(map(str, matches))) > 1 for matches in matched_names):
        raise HGBenchError("A file with several methods names no single row. Give the row's name.")

    def select_rows(leaderboard: Leaderboard) -> list[LeaderboardEntry]:
        rows = [row for row in leaderboard.rows if row.runs]
        return [row for matches in matched_names for row in rows if row.name in matches]

    pairs = []
    for leaderboard in leaderboards:
        if len(rows := select_rows(leaderboard)) != 2:
            continue
        common_splits = set.intersection(*({run.split for run in row.runs} for row in rows))
        if not common_splits:
            continue
        restricted = (
            leaderboard
            if common_splits == set(leaderboard.splits)
            else load_leaderboard(leaderboard.id, storage, sorted(common_splits))
        )
        if not restricted:
            continue
        ranked_rows = [row for row in select_rows(restricted) if row.rank]
        if len(ranked_rows) == 2:
            restricted.dataset = leaderboard.dataset
            pairs.append(RowPair(restricted, *ranked_rows))
    if not pairs:
        raise HGBenchError(f"No dataset has complete runs of both {first} and {second} on a split.")
    return pairs


def compute_differences(pairs: Sequence[RowPair]) -> pd.DataFrame:
    """Return a row for each dataset and, if there are several, a last row `all` with their mean.

    The interval and p are NaN where a method has a single run, and then also for `all`.
    """
    estimates = []
    records = []
    for leaderboard, first, second in pairs:
        metric = leaderboard.metric
        estimates.append(
            estimate_paired_difference(
                RunSample(first.runs, metric), RunSample(second.runs, metric)
            )
        )
        split_count = len(leaderboard.splits)
        records.append((leaderboard.dataset, metric, split_count, first.mean, second.mean))
    frame = pd.DataFrame(records, columns=["dataset", "metric", "splits", "first", "second"])
    if len(pairs) > 1:
        available = [estimate for estimate in estimates if estimate is not None]
        estimates.append(average_estimates(available) if len(available) == len(estimates) else None)
        frame.loc[len(frame)] = ["all", "", None, frame["first"].mean(), frame["second"].mean()]
    frame["difference"] = frame["first"] - frame["second"]
    frame[["ci_low", "ci_high", "p"]] = [
        (np.nan,) * 3 if estimate is None else (*estimate.interval, estimate.p_value)
        for estimate in estimates
    ]
    return frame.astype({"splits": "Int64"})


def build_prediction_table(data: Dataset, row: LeaderboardEntry, storage: Storage) -> pd.DataFrame:
    """Return one record for each test instance and run of `row`."""
    graph = data.graph
    class_names = np.array(graph.class_names, object)
    instance_statistics = _compute_instance_statistics(graph)
    frames = []
    for run in row.runs:
        test_indices = data.split(run.split).test
        predictions = unpack(run.predictions)
        columns = {
            "dataset": data.name,
            "method": row.method,
            "split": run.split,
            "seed": run.seed,
            "row": test_indices,
            "id": graph.ids[test_indices],
            "label": class_names[graph.y[test_indices]],
            "predicted": class_names[predictions],
            "correct": predictions == graph.y[test_indices],
            **{name: values[test_indices] for name, values in instance_statistics.items()},
        }
        if (probabilities := storage.load_probabilities(run)) is not None:
            columns["confidence"] = probabilities.max(1)
            for class_name, column in zip(class_names, probabilities.T, strict=True):
                columns[f"p_{class_name}"] = column
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)


def compute_breakdown(data: Dataset, pair: RowPair, storage: Storage) -> pd.DataFrame:
    """Return both rows' accuracy on the test instances, grouped by each of `BREAKDOWN_KEYS`."""
    first = build_prediction_table(data, pair.first, storage)
    second = build_prediction_table(data, pair.second, storage)
    instances = first.drop_duplicates("row").set_index("row")
    instances = instances.assign(
        first=100 * first.groupby("row")["correct"].mean(),
        second=100 * second.groupby("row")["correct"].mean(),
    )
    agreement_codes = np.digitize(instances["agreement"], [1 / 3, 2 / 3 + 1e-9]) + 1
    groupings = {
        "class": pd.Categorical(instances["label"], data.graph.class_names),
        "size": _bin_by_quartile(instances["size"].to_numpy()),
        "links": _bin_by_quartile(instances["links"].to_numpy(), separate_zero=True),
        "agreement": pd.Categorical.from_codes(
            np.where(instances["agreement"].isna(), 0, agreement_codes), pd.Index(_AGREEMENT_BINS)
        ),
    }
    frames = [
        instances.assign(group=grouping)
        .groupby("group", observed=True, as_index=False)
        .agg(instances=("first", "size"), first=("first", "mean"), second=("second", "mean"))
        .astype({"group": str})
        .assign(dataset=pair.leaderboard.dataset, by=key)
        for key, grouping in groupings.items()
    ]
    table = pd.concat(frames, ignore_index=True)
    table["difference"] = table["first"] - table["second"]
    return table[["dataset", "by", "group", "instances", "first", "second", "difference"]]


def _compute_instance_statistics(graph: HierarchicalGraph) -> dict[str, np.ndarray]:
    """Return `size`, `links` and `agreement`: the fraction of labelled neighbours in its class."""
    sources = get_row_indices(graph.links)
    neighbour_labels = graph.y[graph.links.indices]
    labelled_counts = np.bincount(sources, neighbour_labels >= 0, len(graph))
    same_class_counts = np.bincount(sources, neighbour_labels == graph.y[sources], len(graph))
    agreement = same_class_counts / np.where(labelled_counts > 0, labelled_counts, np.nan)
    return {"size": graph.sizes, "links": np.diff(graph.links.indptr), "agreement": agreement}


def _bin_by_quartile(counts: np.ndarray, separate_zero: bool = False) -> pd.Categorical:
    """Bin `counts` by quartile, and label each bin with its range, as in "3 to 7"."""
    sample = counts[counts > 0] if separate_zero and counts.any() else counts
    bin_edges = np.quantile(sample, _QUARTILES, method="lower")
    if separate_zero:
        bin_edges = np.append(0, bin_edges)
    _, codes = np.unique(np.digitize(counts, bin_edges, right=True), return_inverse=True)
    labels = []
    for code in range(codes.max() + 1):
        low = counts[codes == code].min()
        high = counts[codes == code].max()
        labels.append(str(low) if low == high else f"{low} to {high}")
    return pd.Categorical(np.array(labels, object)[codes], categories=labels)
