"""Seeded, stratified splits that share one test set.

They use `RandomState`, the only NumPy generator whose stream is guaranteed to be stable.
"""

import json
from collections.abc import Sequence

import numpy as np

from hgbench.core.dataset import Split
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import concatenate_ranges

EQUALITY_WL_ROUNDS = 6
_MIN_LABELS_FOR_SPLITS = 5


def shuffle_stratified(
    indices: np.ndarray, y: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """Shuffle `indices` so that every prefix has the overall class proportions."""
    return interleave_classes(rng.permutation(indices), y)


def interleave_classes(indices: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Interleave `indices` by class so that every prefix has the overall class proportions."""
    labels = y[indices]
    quantiles = (rank_in_class(labels) + 0.5) / np.bincount(labels)[labels]
    return indices[np.argsort(quantiles, kind="stable")]


def rank_in_class(labels: np.ndarray) -> np.ndarray:
    """Return, for each element of `labels`, the number of earlier elements of its class."""
    class_sizes = np.bincount(labels)
    ranks = np.empty(len(labels), int)
    ranks[np.argsort(labels, kind="stable")] = concatenate_ranges(
        np.zeros_like(class_sizes), class_sizes
    )
    return ranks


def draw_splits(
    y: np.ndarray,
    train_size: int,
    valid_size: int,
    test: int | np.ndarray,
    count: int = 5,
    first_train: np.ndarray | None = None,
) -> tuple[Split, ...]:
    """Draw `count` stratified splits with a common test set.

    `test` is the test set's size or its indices. `first_train` fixes the training set of split 0.
    """
    rng = np.random.RandomState(0)
    labelled_indices = np.flatnonzero(y >= 0)
    first_train_indices = np.zeros(0, np.int64) if first_train is None else first_train
    if not isinstance(test, np.ndarray):
        candidates = np.setdiff1d(labelled_indices, first_train_indices)
        test = shuffle_stratified(candidates, y, rng)[:test]
    splits = []
    for split_index in range(count):
        fixed_train = shuffle_stratified(
            first_train_indices if split_index == 0 else first_train_indices[:0], y, rng
        )
        candidates = np.setdiff1d(labelled_indices, np.append(test, fixed_train))
        order = np.append(fixed_train, shuffle_stratified(candidates, y, rng))
        train_end = len(fixed_train) or train_size
        valid = order[train_end : train_end + valid_size]
        splits.append(Split(order[:train_end], np.sort(valid), np.sort(test)))
    return tuple(splits)


def add_copies_to_split(split: Split, representatives: np.ndarray, y: np.ndarray) -> Split:
    """Add each labelled copy to the subset of `split` that contains its representative."""
    copies = np.flatnonzero((representatives != np.arange(len(y))) & (y >= 0))
    return Split(
        *(np.append(subset, copies[np.isin(representatives[copies], subset)]) for subset in split)
    )


def serialise_splits(splits: Sequence[Split]) -> str:
    records = [
        {name: subset.tolist() for name, subset in split._asdict().items()} for split in splits
    ]
    lines = [json.dumps(record, separators=(",", ":")) for record in records]
    return "[\n" + ",\n".join(lines) + "\n]\n"


def parse_splits(text: str) -> tuple[Split, ...]:
    return tuple(
        Split(*(np.array(record[name]) for name in Split._fields)) for record in json.loads(text)
    )


def normalise_text(text: str) -> str:
    """Fold case and collapse whitespace, so that copies of a text compare equal."""
    return " ".join(text.casefold().split())


def draw_grouped_splits(y: np.ndarray, groups: np.ndarray) -> tuple[Split, ...]:
    """Draw an import's five 60/20/20 splits, keeping each of `groups` in one subset.

    Returns no splits for fewer than five labelled groups, or for a single class.
    """
    group_labels = np.where(groups == np.arange(len(y)), y, -1)
    known_labels = group_labels[group_labels >= 0]
    if len(known_labels) < _MIN_LABELS_FOR_SPLITS or len(np.unique(known_labels)) < 2:
        return ()
    holdout_size = round(len(known_labels) / 5)
    splits = draw_splits(
        group_labels, len(known_labels) - 2 * holdout_size, holdout_size, holdout_size
    )
    return tuple(add_copies_to_split(split, groups, y) for split in splits)


def find_text_representatives(graph: HierarchicalGraph) -> np.ndarray:
    """Map each labelled instance to the first labelled instance with the same normalised text."""
    representatives = np.arange(len(graph))
    first_index_by_text = dict[str, int]()
    for index, text in enumerate(graph.texts or ()):
        if graph.y[index] >= 0 and (normalised := normalise_text(text)):
            representatives[index] = first_index_by_text.setdefault(normalised, index)
    return representatives


def find_representatives(graph: HierarchicalGraph) -> np.ndarray:
    """Map each labelled instance to the first labelled one with the same text or WL hash."""
    from hgbench.ops.wl import compute_wl_hashes

    if graph.texts is not None:
        return find_text_representatives(graph)
    representatives = np.arange(len(graph))
    labelled_indices = np.flatnonzero(graph.y >= 0)
    hashes = compute_wl_hashes(graph, EQUALITY_WL_ROUNDS)[labelled_indices]
    _, first_indices, groups = np.unique(hashes, return_index=True, return_inverse=True)
    representatives[labelled_indices] = labelled_indices[first_indices[groups]]
    return representatives


def mask_copy_labels(graph: HierarchicalGraph) -> np.ndarray:
    """Return `graph.y` with -1 for each duplicate of an earlier instance."""
    return np.where(find_representatives(graph) == np.arange(len(graph)), graph.y, -1)


def draw_distinct_splits(
    graph: HierarchicalGraph, train_size: int, valid_size: int, test_size: int, split_count: int
) -> tuple[Split, ...]:
    """Draw splits like `draw_splits`, but keep duplicate instances out of different subsets.

    Only the first instance of each duplicate group is used. If that leaves too few instances, all
    duplicates go into the test set instead.
    """
    y = mask_copy_labels(graph)
    if np.count_nonzero(y >= 0) >= train_size + valid_size + test_size:
        return draw_splits(y, train_size, valid_size, test_size, split_count)
    representatives = find_representatives(graph)
    is_repeated = np.bincount(representatives)[representatives] > 1
    order = shuffle_stratified(np.flatnonzero(graph.y >= 0), graph.y, np.random.RandomState(0))
    unique_test_indices = order[~is_repeated[order]][: test_size - np.count_nonzero(is_repeated)]
    test_indices = np.append(np.flatnonzero(is_repeated), unique_test_indices)
    return draw_splits(graph.y, train_size, valid_size, test_indices, split_count)
