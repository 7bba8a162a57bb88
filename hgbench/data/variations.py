"""Protocol variations that apply to any dataset. Each preserves the metric and the test set."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from hgbench.core.dataset import Dataset, DatasetId, Split
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import get_upper_pairs, to_undirected
from hgbench.data import store
from hgbench.data.digests import compute_digest
from hgbench.data.splits import interleave_classes, rank_in_class


def derive_variation_id(parent: DatasetId, variation: dict[str, Any]) -> DatasetId:
    validated = _validate_variation(variation)
    if not validated:
        return parent
    fingerprint = compute_digest([parent.fingerprint, validated])
    return replace(
        parent, fingerprint=fingerprint, variation=validated, parent_fingerprint=parent.fingerprint
    )


def apply_variation(dataset: Dataset, variation: dict[str, Any]) -> Dataset:
    """Apply `variation` to a stored dataset.

    The result shares the parent's directory, so the variation is applied again on each load.
    """
    if variation and dataset.id.variation:
        raise HGBenchError(
            f"{dataset.name} is already a variation. Pass all options to its parent at once."
        )
    dataset_id = derive_variation_id(dataset.id, variation)
    if dataset_id == dataset.id:
        return dataset
    graph = dataset.graph
    splits = dataset.splits
    build_digest = dataset.build
    if drop_fraction := dataset_id.variation.get("drop_links"):
        graph = _drop_links(graph, drop_fraction)
        build_digest = compute_digest([build_digest, drop_fraction])
    if labels_per_class := dataset_id.variation.get("labels_per_class"):
        splits = tuple(_limit_training_labels(dataset, split, labels_per_class) for split in splits)
    modified = replace(dataset, graph=graph, splits=splits)
    return store.with_identity(
        modified,
        dataset_id,
        build=build_digest,
        folder=dataset.folder,
        source_ids=dataset.source_ids,
    )


def _validate_variation(variation: dict[str, Any]) -> dict[str, Any]:
    validated: dict[str, Any] = {}
    if (labels_per_class := variation.get("labels_per_class")) is not None:
        if (
            isinstance(labels_per_class, bool)
            or not isinstance(labels_per_class, Integral)
            or labels_per_class < 1
        ):
            raise HGBenchError(
                f"labels_per_class must be a positive integer, not {labels_per_class!r}."
            )
        validated["labels_per_class"] = int(labels_per_class)
    if drop_fraction := variation.get("drop_links"):
        if not isinstance(drop_fraction, Real) or not 0 <= float(drop_fraction) <= 1:
            raise HGBenchError(f"drop_links must be between 0 and 1, not {drop_fraction!r}.")
        validated["drop_links"] = float(drop_fraction)
    return validated


def _drop_links(graph: HierarchicalGraph, drop_fraction: float) -> HierarchicalGraph:
    """Remove random links. A larger `drop_fraction` removes a superset of the same links."""
    pairs, is_upper = get_upper_pairs(graph.links)
    drop_count = round(drop_fraction * len(pairs))
    kept_indices = np.random.RandomState(0).permutation(len(pairs))[drop_count:]
    weights = graph.links.data[is_upper][kept_indices]
    return replace(graph, links=to_undirected(pairs[kept_indices], len(graph), weights))


def _limit_training_labels(dataset: Dataset, split: Split, labels_per_class: int) -> Split:
    """Keep at most the first `labels_per_class` training instances of each class."""
    y = dataset.graph.y
    if labels_per_class > (max_class_size := np.bincount(y[split.train]).max()):
        raise HGBenchError(
            f"{dataset.name} has at most {max_class_size} training labels in a class, so "
            f"labels_per_class cannot be {labels_per_class}."
        )
    train_indices = split.train[rank_in_class(y[split.train]) < labels_per_class]
    return split._replace(train=interleave_classes(train_indices, y))
