"""Removal of the inputs that labelled instances have and unlabelled ones lack.

A model that relies on such an input, like the measurement behind the label, scores well out of
fold and fails on the instances to be predicted.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse, stats

from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import make_csr, mark_symmetric

_SIGNIFICANCE_LEVEL = 1e-3
_MIN_MISSING_FRACTION = 0.9
"""The fraction of unlabelled instances that must lack an input whose absence is explicit."""
_MIN_IMPUTED_FRACTION = 0.5
_MAX_TIE_FRACTION = 0.1
"""A continuous column was imputed if most unlabelled instances share a value that few labelled
ones have. In a discrete column that could be class imbalance, so all of them must share it."""
_MAX_SAMPLE_SIZE = 2000
_FEATURE_FIELDS = {"features": "feature_names", "instance_features": "instance_feature_names"}


def drop_missing_inputs(graph: HierarchicalGraph) -> tuple[HierarchicalGraph, list[str]]:
    """Return `graph` without the inputs that its unlabelled instances lack, and their names."""
    is_labelled = graph.y >= 0
    if is_labelled.all() or not is_labelled.any():
        return graph, []
    changes: dict[str, Any] = {}
    dropped_names = []
    for name, is_missing, replacement in _list_whole_inputs(graph):
        if _is_lacking(is_missing[~is_labelled], is_missing[is_labelled]):
            changes |= replacement
            dropped_names.append(name)
    for field, is_dropped, column_names in _iterate_imputed_columns(graph, 1):
        names = getattr(graph, _FEATURE_FIELDS[field])
        retained = np.flatnonzero(~is_dropped)
        changes[field] = getattr(graph, field)[:, retained] if len(retained) else None
        changes[_FEATURE_FIELDS[field]] = tuple(names[i] for i in retained) if names else ()
        dropped_names += column_names
    return (replace(graph, **changes) if changes else graph), dropped_names


def find_nearly_constant_input(graph: HierarchicalGraph) -> str | None:
    """Name a feature in which nine in ten unlabelled instances, unlike the labelled, are equal.

    That value may be imputed, or typical of a frequent class. The data cannot tell which.
    """
    matches = _iterate_imputed_columns(graph, _MIN_MISSING_FRACTION)
    return next((column_names[0] for _, _, column_names in matches), None)


def _iterate_imputed_columns(
    graph: HierarchicalGraph, min_discrete_fraction: float
) -> Iterator[tuple[str, np.ndarray, list[str]]]:
    """Yield each feature field that has imputed columns, with their mask and their names."""
    fields = [field for field in _FEATURE_FIELDS if getattr(graph, field) is not None]
    if not fields:
        return
    sample = graph.select(np.append(sample_indices(graph.y >= 0), sample_indices(graph.y < 0)))
    for field in fields:
        names = getattr(graph, _FEATURE_FIELDS[field])
        is_imputed = _find_imputed_columns(sample, field, names, min_discrete_fraction)
        if len(columns := np.flatnonzero(is_imputed)):
            yield field, is_imputed, [names[i] if names else f"{field}[:, {i}]" for i in columns]


def sample_indices(mask: np.ndarray) -> np.ndarray:
    """Return the indices of `mask` in a seeded random order, at most 2,000 of them."""
    return np.random.default_rng(0).permutation(np.flatnonzero(mask))[:_MAX_SAMPLE_SIZE]


def _list_whole_inputs(graph: HierarchicalGraph) -> list[tuple[str, np.ndarray, dict[str, Any]]]:
    """List each input's name, the instances without it, and the fields that remove it."""
    no_edges = {
        "adjacency": _create_empty_matrix(graph.num_nodes),
        "edge_tags": None,
        "edge_tag_names": (),
    }
    inputs: list[tuple[str, np.ndarray, dict[str, Any]]] = [
        ("links", np.diff(graph.links.indptr) == 0, {"links": _create_empty_matrix(len(graph))}),
        ("edges", graph.degree_sums == 0, no_edges),
    ]
    if graph.texts is not None:
        is_blank = np.array([not text.strip() for text in graph.texts])
        inputs.append(("texts", is_blank, {"texts": None}))
    if graph.node_tags is not None and "unknown" in graph.node_tag_names:
        is_known = graph.node_tags != graph.node_tag_names.index("unknown")
        is_untagged = np.bincount(graph.instance_of_node, is_known, len(graph)) == 0
        inputs.append(("node tags", is_untagged, {"node_tags": None, "node_tag_names": ()}))
    return inputs


def _is_lacking(unlabelled_missing: np.ndarray, labelled_missing: np.ndarray) -> bool:
    # An input that most labelled instances lack too still helps the few unlabelled ones with it.
    min_fraction = _MIN_MISSING_FRACTION if labelled_missing.mean() < 0.5 else 1
    p_value = _compute_p_values(
        unlabelled_missing.sum(),
        len(unlabelled_missing),
        labelled_missing.sum(),
        len(labelled_missing),
    )
    return bool(unlabelled_missing.mean() >= min_fraction and p_value < _SIGNIFICANCE_LEVEL)


def _create_empty_matrix(size: int) -> sparse.csr_array:
    indptr = np.zeros(size + 1, np.int32)
    return mark_symmetric(make_csr(indptr, indptr[:0], np.zeros(0, np.float32)))


def _find_imputed_columns(
    graph: HierarchicalGraph, field: str, names: tuple[str, ...], min_discrete_fraction: float
) -> np.ndarray:
    """Return the mask of columns in which the unlabelled instances hold only a fill value."""
    matrix = getattr(graph, field)
    instance_indices = graph.instance_of_node if field == "features" else np.arange(len(graph))
    is_labelled = graph.y >= 0
    unlabelled_rows = sample_indices(~is_labelled[instance_indices])
    if not len(unlabelled_rows):
        return np.zeros(matrix.shape[1], bool)
    has_value = _mask_non_median_values(matrix, unlabelled_rows)
    pooling = sparse.csr_array(
        (
            np.ones(len(instance_indices), bool),
            (instance_indices, np.arange(len(instance_indices))),
        ),
        (len(graph), len(instance_indices)),
    )
    has_value = pooling @ has_value
    labelled_count = int(is_labelled.sum())
    unlabelled_count = len(graph) - labelled_count
    labelled_fills = labelled_count - has_value[is_labelled].sum(0)
    unlabelled_fills = unlabelled_count - has_value[~is_labelled].sum(0)
    is_continuous = labelled_fills <= _MAX_TIE_FRACTION * labelled_count
    min_fractions = np.where(is_continuous, _MIN_IMPUTED_FRACTION, min_discrete_fraction)
    is_imputed = unlabelled_fills >= min_fractions * unlabelled_count
    # The fill value was read from one unlabelled instance, which therefore is no evidence.
    p_values = _compute_p_values(
        unlabelled_fills[is_imputed] - 1,
        unlabelled_count - 1,
        labelled_fills[is_imputed],
        labelled_count,
    )
    is_imputed[is_imputed] = p_values * matrix.shape[1] < _SIGNIFICANCE_LEVEL
    return _extend_to_categories(is_imputed, names, has_value[~is_labelled].sum(0) == 0)


def _mask_non_median_values(
    matrix: np.ndarray | sparse.csr_array, rows: np.ndarray
) -> np.ndarray | sparse.csr_array:
    """Compare `matrix` with the column medians of `rows`: a majority value is the median."""
    sample = matrix[rows]
    if isinstance(sample, np.ndarray):
        return matrix != np.quantile(sample, 0.5, axis=0, method="lower")
    medians = np.zeros(matrix.shape[1], np.float32)
    is_dense = 2 * np.bincount(sample.indices, minlength=len(medians)) > len(rows)
    medians[is_dense] = np.quantile(sample[:, is_dense].toarray(), 0.5, axis=0, method="lower")
    ones = sparse.csr_array(np.ones((matrix.shape[0], 1), np.float32))
    return matrix != ones @ sparse.csr_array(medians[None])


def _extend_to_categories(
    is_imputed: np.ndarray, names: tuple[str, ...], is_constant: np.ndarray
) -> np.ndarray:
    """Add the rare categories, named COLUMN=VALUE, of a column whose frequent ones are imputed."""
    if not names:
        return is_imputed
    source_columns = np.array([name.partition("=")[0] for name in names])
    return is_imputed | (is_constant & np.isin(source_columns, source_columns[is_imputed]))


def _compute_p_values(
    unlabelled_missing: np.ndarray,
    unlabelled_count: int,
    labelled_missing: np.ndarray,
    labelled_count: int,
) -> np.ndarray:
    """Apply Fisher's one-sided exact test: is the input missing more often without a label?"""
    return stats.hypergeom.sf(
        unlabelled_missing - 1,
        unlabelled_count + labelled_count,
        unlabelled_missing + labelled_missing,
        unlabelled_count,
    )
