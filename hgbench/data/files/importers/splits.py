"""Read an import's splits from `--splits`, or draw them."""

from pathlib import Path

import numpy as np

from hgbench.core.dataset import Split
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.copies import count_leaked_copies, find_copy_groups
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.tables.columns import sort_unique_naturally, to_string_array
from hgbench.data.splits import draw_grouped_splits, shuffle_stratified

_PART_INDICES = {
    **dict.fromkeys(("train", "training"), 0),
    **dict.fromkeys(("valid", "validation", "val", "dev"), 1),
    **dict.fromkeys(("test", "testing"), 2),
}


def draw_import_splits(job: ImportJob, graph: HierarchicalGraph) -> tuple[Split, ...]:
    groups = _group_labelled_instances(graph)
    if copy_count := np.count_nonzero(groups != np.arange(len(graph))):
        job.read_log.append(
            f"{copy_count:,} labelled instances that repeat another; each stays in that one's part"
        )
    return draw_grouped_splits(graph.y, groups)


def _group_labelled_instances(graph: HierarchicalGraph) -> np.ndarray:
    indices = np.arange(len(graph))
    is_labelled = graph.y >= 0
    return np.where(is_labelled, find_copy_groups(graph), indices) if is_labelled.any() else indices


def read_splits(
    job: ImportJob, path: Path, graph: HierarchicalGraph, labels: np.ndarray
) -> tuple[Split, ...]:
    ids = to_string_array(graph.ids)
    table = job.read_table("splits", path, ("id", "split"), ("part", "position"), ids)
    if not len(table):
        raise HGBenchError(f"{path} has no rows.")
    role = "part" if "part" in table else "split"
    table.check_not_empty("id", "split", role)
    value_parts = [_PART_INDICES.get(value.lower(), -1) for value in table[role].values.to_pylist()]
    part_indices = np.array(value_parts, dtype=int)[table[role].codes]
    instance_indices = table["id"].find_indices(ids)
    if (part_indices < 0).any():
        row = int(part_indices.argmin())
        raise HGBenchError(
            f"{table.format_location(row)}: {table[role].get_text(row)!r} "
            "is not train, valid or test."
        )
    is_kept = job.filter_known_rows(table, "instance", id=instance_indices)
    if (is_unlabelled := is_kept & (labels[instance_indices] == "")).any():
        row = int(is_unlabelled.argmax())
        raise HGBenchError(
            f"{table.format_location(row)}: {table['id'].get_text(row)!r} "
            "is in a split, but has no label."
        )
    is_kept &= graph.y[instance_indices] >= 0
    split_indices = np.zeros(len(table), int)
    if role == "part":
        split_indices = table["split"].find_indices(sort_unique_naturally(table["split"].values))
    positions = (
        table["position"].to_numbers(f"{path}, column position,") if "position" in table else None
    )
    groups = _group_labelled_instances(graph)
    splits = []
    for split_index in np.unique(split_indices):
        rows_by_part = [
            np.flatnonzero(is_kept & (split_indices == split_index) & (part_indices == i))
            for i in range(3)
        ]
        train, valid, test = (
            np.unique(instance_indices[rows]).astype(np.int64) for rows in rows_by_part
        )
        if positions is None:
            train = shuffle_stratified(train, graph.y, np.random.RandomState(0))
        else:
            train, valid, test = (
                instance_indices[rows[np.argsort(positions[rows])]].astype(np.int64)
                for rows in rows_by_part
            )
        if not len(valid):
            is_valid = np.isin(groups[train], groups[train[len(train) - len(train) // 5 :]])
            valid = train[is_valid]
            train = train[~is_valid]
            job.read_log.append(
                f"no validation rows in split {split_index}, "
                "so a fifth of its training rows validate"
            )
        if not (len(train) and len(valid) and len(test)):
            raise HGBenchError(f"{path}: split {split_index} needs train, valid and test rows.")
        all_indices = np.concatenate([train, valid, test])
        if (occurrence_counts := np.bincount(all_indices)).max() > 1:
            raise HGBenchError(
                f"{path}: {graph.ids[occurrence_counts.argmax()]!r} occurs twice "
                f"in split {split_index}."
            )
        if leak_count := count_leaked_copies(Split(train, valid, test), groups):
            job.read_log.append(
                f"{leak_count:,} test instances of split {split_index} that repeat a training or "
                "validation instance, which inflates its scores"
            )
        splits.append(Split(train, valid, test))
    return tuple(splits)
