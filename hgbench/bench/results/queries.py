"""Load leaderboards by dataset and row name, merging shipped and user results."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hgbench.bench.methods import discovery
from hgbench.bench.methods.row_names import RowName
from hgbench.bench.results.leaderboard import Leaderboard, build_leaderboard
from hgbench.bench.results.storage import SHIPPED_RESULTS, Storage
from hgbench.core.dataset import Dataset, DatasetId
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.metrics import METRICS, PROBABILITY_METRICS
from hgbench.data import catalogue


def load_leaderboard(
    dataset: DatasetId,
    storage: Storage | None,
    splits: Sequence[int] | None = None,
    metric: str | None = None,
) -> Leaderboard | None:
    """Rank the shipped results on `dataset` together with those in `storage`."""
    user_attempts = [] if storage is None or storage.is_shipped else storage.read_attempts(dataset)
    return build_leaderboard(
        Storage(SHIPPED_RESULTS).read_attempts(dataset), user_attempts, splits, metric
    )


def load_leaderboards(
    datasets: Sequence[str | Path | Dataset],
    storage: Storage | None,
    splits: Sequence[int] | None = None,
    metric: str | None = None,
) -> list[Leaderboard]:
    """Load the leaderboards of `datasets`, given by name or directory, without building any.

    If `datasets` is empty, load all that have results, with the flat datasets last.
    """
    if metric not in (None, *METRICS, *PROBABILITY_METRICS):
        raise make_unknown_name_error("metric", str(metric), [*METRICS, *PROBABILITY_METRICS])
    known_ids = list_dataset_ids(storage)
    leaderboards = (
        []
        if datasets
        else [load_leaderboard(dataset_id, storage, splits, metric) for dataset_id in known_ids]
    )
    for spec in datasets:
        versions = [
            load_leaderboard(dataset_id, storage, splits, metric)
            for dataset_id in resolve_dataset_ids(spec, known_ids)
        ]
        if not any(versions):
            location = f"in {storage.output_directory} or " if storage else ""
            raise HGBenchError(
                f"{getattr(spec, 'name', spec)} has no results {location}among the "
                "shipped ones. Create them with `hgbench run`."
            )
        leaderboards += versions
    non_empty = [
        leaderboard
        for leaderboard in leaderboards
        if leaderboard and any(row.runs or row.notes for row in leaderboard.rows)
    ]
    if not non_empty:
        raise HGBenchError("There are no results for these splits. Create them with `hgbench run`.")
    _disambiguate_names(non_empty)
    return non_empty


def resolve_dataset_ids(
    spec: str | Path | Dataset, known_ids: Sequence[DatasetId]
) -> list[DatasetId]:
    """Return the id of the dataset `spec`, followed by its other versions in `known_ids`.

    An imported dataset may be given by name if no directory has that name.
    """
    same_name_ids = [dataset_id for dataset_id in known_ids if dataset_id.name == spec]
    if same_name_ids and (spec in catalogue.list_names() or not Path(str(spec)).exists()):
        return same_name_ids
    from hgbench.data.loading import resolve_dataset_id

    dataset_id = resolve_dataset_id(spec)
    versions = [
        other for other in known_ids if dataset_id.in_catalogue and other.name == dataset_id.name
    ]
    return [dataset_id, *(other for other in versions if other != dataset_id)]


def filter_rows(leaderboards: Sequence[Leaderboard], patterns: Sequence[str]) -> list[Leaderboard]:
    """Keep the rows that match `patterns`. Their ranks are not recomputed."""
    selected_names = match_row_names(
        [row.name for leaderboard in leaderboards for row in leaderboard.rows], patterns
    )
    filtered = [
        replace(leaderboard, rows=[row for row in leaderboard.rows if row.name in selected_names])
        for leaderboard in leaderboards
    ]
    return [leaderboard for leaderboard in filtered if leaderboard.rows]


def match_row_names(names: Sequence[RowName], patterns: Sequence[str]) -> list[RowName]:
    """Return the `names` that match `patterns`. A file or a class matches its methods' names."""
    matched_names = []
    for pattern in patterns:
        is_name = isinstance(pattern, str) and not (
            discovery.is_method_file(pattern) and Path(pattern).is_file()
        )
        for query in (
            [pattern] if is_name else [method.name for method in discovery.resolve_methods(pattern)]
        ):
            if not (matches := [name for name in names if name.matches(query)]):
                raise make_unknown_name_error("row", query, {str(name) for name in names})
            matched_names += matches
    return matched_names


def list_dataset_ids(storage: Storage | None) -> list[DatasetId]:
    """List the catalogue's datasets and those with results in `storage`, the flat ones last."""
    entries = [catalogue.get_entry(name) for name in catalogue.list_names()]
    dataset_ids = {entry.id.fingerprint + entry.name: entry.id for entry in entries}
    if storage and not storage.is_shipped:
        for result in (
            result
            for directory in storage.list_dataset_directories()
            for result in storage.read_latest_attempts(directory)
        ):
            dataset_ids.setdefault(result.fingerprint + result.dataset, result.dataset_id)
    flat_names = {entry.name for entry in entries if entry.kind == "flat"}
    return sorted(
        dataset_ids.values(),
        key=lambda dataset_id: (dataset_id.base in flat_names, dataset_id.name),
    )


def _disambiguate_names(leaderboards: list[Leaderboard]) -> None:
    """Append a version or fingerprint to dataset names that are shared, in place."""
    name_counts = Counter(leaderboard.dataset for leaderboard in leaderboards)
    for leaderboard in leaderboards:
        if leaderboard.is_superseded:
            leaderboard.dataset += f" (version {leaderboard.version})"
        elif name_counts[leaderboard.dataset] > 1 and not leaderboard.id.is_standard:
            leaderboard.dataset += f" ({leaderboard.fingerprint[:8]})"
