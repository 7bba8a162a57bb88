"""Digests of arrays, graphs and datasets."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import fields
from operator import attrgetter
from typing import Any

import numpy as np
from scipy import sparse

from hgbench.core.dataset import Dataset
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.strings import Strings
from hgbench.data.arrays import iterate_byte_chunks

# Stored digests cover these fields in this order, so neither tuple may change.
_FORMAT_1_FIELDS = (
    *("offsets", "adjacency", "links", "y", "class_names", "ids", "features", "feature_names"),
    *("node_tags", "node_tag_names", "edge_tags", "edge_tag_names", "members", "node_ids"),
    *("texts", "node_texts"),
)
_INSTANCE_FEATURE_FIELDS = ("instance_features", "instance_feature_names")


def compute_content_digest(graph: HierarchicalGraph) -> str:
    """Hash `graph` without its features and link weights, since floats vary with hardware."""
    replacements: dict[str, Any] = dict.fromkeys(("features", "instance_features"))
    replacements["links"] = graph.links.indptr, graph.links.indices
    return compute_digest(
        replacements.get(name, value) for name, value in _get_hashed_fields(graph).items()
    )


def compute_dataset_digest(dataset: Dataset) -> str:
    """Hash all stored fields of `dataset` except its name."""
    return compute_digest(
        [
            *_get_hashed_fields(dataset.graph).values(),
            *dataset.splits,
            dataset.metric,
            dataset.seeds,
        ]
    )


def _get_hashed_fields(graph: HierarchicalGraph) -> dict[str, Any]:
    """Return the hashed fields in order. A field added later is hashed only if it is set."""
    values = {name: getattr(graph, name) for name in _FORMAT_1_FIELDS}
    if graph.instance_features is not None:
        values |= {name: getattr(graph, name) for name in _INSTANCE_FEATURE_FIELDS}
    for field in sorted(fields(graph), key=attrgetter("name")):
        value = getattr(graph, field.name)
        is_set = value is not None and not (isinstance(value, tuple) and not value)
        if is_set and field.name not in _FORMAT_1_FIELDS + _INSTANCE_FEATURE_FIELDS:
            values[field.name] = (field.name, value)
    return values


def compute_digest(values: Iterable[Any]) -> str:
    digest = hashlib.sha256()

    def update_digest(value: Any) -> None:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, np.ndarray) and value.dtype.hasobject:
            value = Strings.from_values(value)
        if isinstance(value, Strings):
            value = value.to_buffers()
        elif sparse.issparse(value):
            value = value.tocsr()
            weights = None if (value.data == 1).all() else value.data
            value = value.indptr, value.indices, weights, int(value.shape[1])
        if isinstance(value, np.ndarray):
            digest.update(f"{value.dtype.str}{value.shape}".encode())
            for chunk in iterate_byte_chunks(value):
                digest.update(chunk)
        elif isinstance(value, tuple | list):
            digest.update(f"({len(value)}".encode())
            for element in value:
                update_digest(element)
        else:
            digest.update(json.dumps(value, sort_keys=True).encode())

    for value in values:
        update_digest(value)
    return digest.hexdigest()[:16]
