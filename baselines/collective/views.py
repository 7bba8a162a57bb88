"""The label-free views of an instance that `collective` learns from. Row norms are about 1.

A view computes its rows on demand, so no wide matrix is materialised for all instances.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer

from hgbench import HierarchicalGraph, Task
from hgbench.core.features import (
    compute_instance_inputs,
    compute_truncated_svd,
    sample_row_indices,
    standardise,
)
from hgbench.core.sparse import as_csr, is_identity, make_column_selector
from hgbench.ops.bags import (
    compute_idf,
    compute_log_colour_counts,
    compute_member_tfidf,
    compute_word_tfidf,
    count_colours,
    l2_normalise_rows,
    list_bag_kinds,
    weight_and_normalise_rows,
)
from hgbench.ops.descriptors import STRUCTURAL_DESCRIPTOR_COUNT, descriptors, pool_node_attributes
from hgbench.ops.products import (
    Matrix,
    l1_normalise_rows,
    multiply_sparse_dense,
    normalise_with_self_loops,
)
from hgbench.ops.spectrum import compute_spectral_descriptors

LARGE_GRAPH_SIZE = 100_000
"""Above this instance count, fewer SVD components are used and base models are pruned."""

_COMPONENT_COUNTS = (16, 32, 64, 128)
_DAMPING_FACTORS = (0.5, 0.8)
_WALK_STEPS = 8
_ZERO_TOLERANCE = 1e-5
_FREQUENT_COLOUR_COUNT = 400
_VARIANCE_EPSILON = 0.02

RowFunction = Callable[[np.ndarray], Matrix]
"""Maps instance indices to one feature row each."""


class View(NamedTuple):
    """Features for a kernel model."""

    kind: str
    """The input kind in explanations: structure, features, text, members or links."""
    get_rows: RowFunction


class TabularView(NamedTuple):
    """Dense features for a tree model."""

    column_kinds: np.ndarray
    """The input kind of each column."""
    get_rows: RowFunction


class Modality(NamedTuple):
    """One type of instance content, such as text or node features."""

    kind: str
    get_rows: RowFunction | None
    """The unreduced features, or None if only the SVD components are used."""
    components: np.ndarray
    """The truncated SVD of the features, in descending order of singular value."""


class ViewBuilder:
    """Builds the views of one task's graph."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._graph = task.graph
        self._has_colours = "colours" in list_bag_kinds(task.graph)

    def iter_instance_views(self) -> Iterator[View]:
        """Yield the kernel views that do not depend on the links."""
        if self._graph.num_edges:
            scale = np.float32(self._structure_descriptors.shape[1] ** -0.5)
            yield View("structure", lambda indices: scale * self._structure_descriptors[indices])
        if self._has_colours:
            weights = self._task.cached(_compute_colour_idf, bags=self._colour_counts)
            yield View(
                "structure",
                lambda indices: weight_and_normalise_rows(self._colour_counts[indices], weights),
            )
            yield View("structure", self._build_whitened_colour_rows())
        for kind, get_rows, components in self.modalities:
            if get_rows is not None:
                yield View(kind, get_rows)
            yield _build_svd_view(kind, components)

    def iter_tabular_views(self) -> Iterator[TabularView]:
        """Yield the views for the forests."""
        blocks = []
        column_kinds = []
        if self._graph.num_edges:
            blocks = [self._structure_descriptors]
            column_kinds = ["structure"] * self._structure_descriptors.shape[1]
        if self._graph.num_edges or self._graph.instance_features is not None:
            content_features = descriptors(self._task)[:, STRUCTURAL_DESCRIPTOR_COUNT:]
            # Hundreds of pooled features would dominate the feature sample of every split.
            if content_features.shape[1] > 3 * STRUCTURAL_DESCRIPTOR_COUNT:
                content_features = self._task.cached(compute_instance_inputs)
            blocks = [*blocks, content_features]
            column_kinds = column_kinds + ["features"] * content_features.shape[1]
            yield TabularView(
                np.array(column_kinds),
                lambda indices: np.hstack([block[indices] for block in blocks]),
            )
        if self._has_colours:
            counts = self._frequent_colour_counts
            yield TabularView(
                np.repeat("structure", counts.shape[1]), lambda indices: counts[indices].toarray()
            )

    def iter_link_views(self) -> Iterator[View]:
        """Yield the views of each instance's adjacency row and of its neighbours' content."""
        profiles = self._task.cached(_compute_link_profiles)
        yield View("links", profiles.__getitem__)
        # The SVD of a large matrix is fitted on sampled rows, which have too few links in common.
        if len(self._graph) <= LARGE_GRAPH_SIZE:
            yield _build_svd_view("links", self._task.cached(_compute_components, matrix=profiles))
        for modality in self.modalities:
            for components in self._task.cached(
                _compute_smoothed_components, components=modality.components
            ):
                yield _build_svd_view("links", components)

    @cached_property
    def _structure_descriptors(self) -> np.ndarray:
        """Standardised descriptors of each instance's edges."""
        count_descriptors = descriptors(self._task)[:, :STRUCTURAL_DESCRIPTOR_COUNT]
        return np.hstack([count_descriptors, self._task.cached(compute_spectral_descriptors)])

    @cached_property
    def _colour_counts(self) -> sparse.csr_array:
        return self._task.cached(compute_log_colour_counts)

    @cached_property
    def _frequent_colour_counts(self) -> sparse.csr_array:
        return self._task.cached(_count_frequent_colours)

    @cached_property
    def modalities(self) -> list[Modality]:
        task = self._task
        graph = self._graph
        modalities = []

        def build_modality(kind: str, matrix: Matrix) -> Modality:
            return Modality(
                kind, matrix.__getitem__, task.cached(_compute_components, matrix=matrix)
            )

        if graph.is_flat and isinstance(graph.features, sparse.csr_array):
            if not is_identity(graph.features):
                modalities.append(build_modality("features", task.cached(_compute_feature_tfidf)))
        elif graph.features is not None or graph.node_tags is not None:
            modalities.append(build_modality("features", task.cached(_compute_node_content)))
        if graph.instance_features is not None:
            modalities.append(
                build_modality(
                    "features", _scale_to_unit_norm(task.cached(compute_instance_inputs))
                )
            )
        if self._has_colours:
            components = task.cached(_compute_normalised_components, matrix=self._colour_counts)
            modalities.append(
                Modality(
                    "structure",
                    lambda indices: l2_normalise_rows(self._colour_counts[indices]),
                    components,
                )
            )
        if graph.texts is not None:
            text_modality = build_modality(
                "text", task.cached(compute_word_tfidf, sublinear=True, stop_words="english")
            )
            full_tfidf = task.cached(compute_word_tfidf, sublinear=True)
            modalities.append(text_modality._replace(get_rows=full_tfidf.__getitem__))
        if graph.members is not None:
            modalities.append(Modality("members", None, task.cached(_compute_member_components)))
        return modalities

    def _build_whitened_colour_rows(self) -> RowFunction:
        """Whiten the colour counts, which amplifies small differences between correlated counts."""
        counts = self._frequent_colour_counts
        mean, whitening = self._task.cached(_fit_whitening, counts=counts)
        return lambda indices: l2_normalise_rows(
            multiply_sparse_dense(as_csr(counts[indices]), whitening) - mean @ whitening
        )


def concatenate_component_prefixes(components: np.ndarray) -> np.ndarray:
    """Return rows whose dot product is the mean cosine over several numbers of components.

    The best number of components grows with the number of labels, so no single number suits.
    """
    counts = sorted({min(count, components.shape[1]) for count in _COMPONENT_COUNTS})
    return l2_normalise_rows(
        np.hstack([l2_normalise_rows(components[:, :count]) for count in counts])
    )


def _build_svd_view(kind: str, components: np.ndarray) -> View:
    return View(kind, lambda indices: concatenate_component_prefixes(components[indices]))


def _scale_to_unit_norm(features: np.ndarray) -> np.ndarray:
    return standardise(features) / np.float32(np.sqrt(max(1, features.shape[1])))


def _compute_node_content(graph: HierarchicalGraph) -> np.ndarray:
    return _scale_to_unit_norm(pool_node_attributes(graph))


def _compute_components(graph: HierarchicalGraph, matrix: Matrix) -> np.ndarray:
    component_count = _COMPONENT_COUNTS[-2 if len(graph) > LARGE_GRAPH_SIZE else -1]
    components = compute_truncated_svd(matrix, component_count)
    # A row that is orthogonal to the leading components has only rounding errors in them.
    magnitudes = np.abs(components)
    components[magnitudes <= _ZERO_TOLERANCE * magnitudes.max(initial=0)] = 0
    return components


def _compute_normalised_components(graph: HierarchicalGraph, matrix: Matrix) -> np.ndarray:
    return _compute_components(graph, l2_normalise_rows(matrix))


def _compute_member_components(graph: HierarchicalGraph) -> np.ndarray:
    return _compute_components(graph, compute_member_tfidf(graph))


def _compute_smoothed_components(
    graph: HierarchicalGraph, components: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return, for each damping factor, the SVD of the content averaged by personalised PageRank."""
    transition = l1_normalise_rows(normalise_with_self_loops(graph.links))
    propagated = l2_normalise_rows(components)
    mixtures = [(1 - damping) * propagated for damping in _DAMPING_FACTORS]
    for step in range(1, _WALK_STEPS + 1):
        propagated = multiply_sparse_dense(transition, propagated)
        for damping, mixture in zip(_DAMPING_FACTORS, mixtures, strict=True):
            mixture += damping**step * (1 if step == _WALK_STEPS else 1 - damping) * propagated
    return tuple(_compute_normalised_components(graph, mixture) for mixture in mixtures)


def _compute_feature_tfidf(graph: HierarchicalGraph) -> sparse.csr_array:
    return as_csr(TfidfTransformer().fit_transform(graph.features))


def _compute_link_profiles(graph: HierarchicalGraph) -> sparse.csr_array:
    return l2_normalise_rows(normalise_with_self_loops(graph.links))


def _compute_colour_idf(_: HierarchicalGraph, bags: sparse.csr_array) -> np.ndarray:
    return compute_idf(bags)


def _count_frequent_colours(graph: HierarchicalGraph) -> sparse.csr_array:
    """Count the WL colours of rounds 0 and 1 that occur in the most instances."""
    counts = count_colours(graph, 1)
    is_frequent = np.zeros(counts.shape[1], bool)
    ranking = np.argsort(-np.bincount(counts.indices), kind="stable")
    is_frequent[ranking[:_FREQUENT_COLOUR_COUNT]] = True
    return make_column_selector(is_frequent)(counts)


def _fit_whitening(
    graph: HierarchicalGraph, counts: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean to subtract from `counts`, and the whitening matrix."""
    sample = counts[sample_row_indices(len(graph))].astype(float)
    mean = sample.mean(0)
    covariance = (sample.T @ sample).toarray() / sample.shape[0] - np.outer(mean, mean)
    variances, axes = np.linalg.eigh(covariance)
    whitening = axes / np.sqrt(variances.clip(0) + _VARIANCE_EPSILON)
    return mean.astype(np.float32), whitening.astype(np.float32)
