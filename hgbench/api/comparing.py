"""Compare two leaderboard rows."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hgbench.bench.experiments import comparisons
from hgbench.bench.results.queries import load_leaderboards
from hgbench.bench.results.storage import Storage
from hgbench.bench.results.verification import is_current
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.values import ensure_list
from hgbench.data.loading import DatasetSpec, is_built, load, load_by_id, resolve_dataset_id
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY


def compare(
    first: str,
    second: str,
    datasets: DatasetSpec | Sequence[DatasetSpec] = (),
    *,
    by: str | Sequence[str] = (),
    out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
) -> pd.DataFrame:
    """Run a paired test between two rows, or break their accuracy down by instance group.

    Args:
        first: A row's name. Differences are its score minus that of `second`.
        second: Another row's name.
        datasets: By default, all that have both rows.
        by: Instead of the test, give both rows' accuracy on groups of test instances: by
            `"class"`, `"size"`, number of `"links"`, or `"agreement"` of the neighbours.
        out: The results directory.

    Returns:
        For each dataset and over `all`: the `difference`, its 95% interval and its `p`. The
        last two are NaN unless both rows have at least 2 runs.

    Example:
        >>> test = hgbench.compare("seal", "majority", "synthetic")
        >>> bool(test.loc[0, "ci_low"] > 0)
        True
    """
    return compare_rows(first, second, datasets, out, by).to_frame()


class RowComparison(NamedTuple):
    """The result of `compare_rows`. Its tables are computed on demand."""

    pairs: list[comparisons.RowPair]
    datasets: list[DatasetSpec]
    """The datasets that the caller named."""
    breakdown_keys: list[str]
    storage: Storage

    def to_frame(self) -> pd.DataFrame:
        """Return the breakdown by `breakdown_keys`, or without any the paired test."""
        if not self.breakdown_keys:
            return comparisons.compute_differences(self.pairs)
        breakdowns = [table for _, table in self.iter_breakdowns() if table is not None]
        if not breakdowns:
            raise HGBenchError("by= needs the dataset itself. Pass its directory in datasets.")
        table = pd.concat(breakdowns)
        return table[table["by"].isin(self.breakdown_keys)].reset_index(drop=True)

    def iter_breakdowns(
        self, build_unnamed: bool = True
    ) -> Iterator[tuple[str, pd.DataFrame | None]]:
        """Yield each dataset's name and its breakdown by all keys, or None if it is unavailable.

        Without `build_unnamed`, a dataset that the caller did not name must already be built.
        """
        for pair in self.pairs:
            dataset_id = pair.leaderboard.id
            should_load = (
                build_unnamed or self.datasets or (dataset_id.in_catalogue and is_built(dataset_id))
            )
            data = _load_pair_dataset(pair, self.datasets) if should_load else None
            breakdown = comparisons.compute_breakdown(data, pair, self.storage) if data else None
            yield pair.leaderboard.dataset, breakdown


def compare_rows(
    first: str,
    second: str,
    datasets: DatasetSpec | Sequence[DatasetSpec],
    output_directory: str | Path,
    by: str | Sequence[str] = (),
) -> RowComparison:
    """Pair two rows on each current dataset that has both, for both `compare` and the command."""
    breakdown_keys = ensure_list(by)
    if unknown_keys := set(breakdown_keys) - set(comparisons.BREAKDOWN_KEYS):
        raise make_unknown_name_error("aspect", min(unknown_keys), comparisons.BREAKDOWN_KEYS)
    storage = Storage(output_directory)
    dataset_specs = ensure_list(datasets)
    current_leaderboards = [
        leaderboard
        for leaderboard in load_leaderboards(dataset_specs, storage)
        if not leaderboard.is_superseded
    ]
    pairs = comparisons.find_row_pairs(current_leaderboards, first, second, storage)
    return RowComparison(pairs, dataset_specs, breakdown_keys, storage)


def _load_pair_dataset(pair: comparisons.RowPair, datasets: list[DatasetSpec]) -> Dataset | None:
    """Load the pair's dataset. Return None if it is outdated, or imported and not in `datasets`."""
    dataset_id = pair.leaderboard.id
    if dataset_id.in_catalogue:
        return load_by_id(dataset_id) if is_current(dataset_id) else None
    local_specs = [
        spec
        for spec in datasets
        if isinstance(spec, Dataset) or Path(str(spec).partition(":")[0]).is_dir()
    ]
    return next(
        (load(spec) for spec in local_specs if resolve_dataset_id(spec) == dataset_id), None
    )
