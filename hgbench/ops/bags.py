"""Sparse bag-of-words representations of instances: words, members and WL colours."""

import numpy as np
from scipy import sparse

from hgbench.core.features import compute_truncated_svd
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import (
    as_csr,
    find_nonzero_columns,
    get_row_indices,
    make_csr,
    make_indicator_matrix,
)
from hgbench.ops.wl import count_wl_colours


def l2_normalise_rows(matrix: np.ndarray | sparse.csr_array) -> np.ndarray | sparse.csr_array:
    """Scale each row to unit Euclidean norm, in float32. Zero rows stay zero.

    Args:
        matrix: A dense or CSR matrix. The result has the same format.

    Example:
        >>> from hgbench.ops.bags import l2_normalise_rows
        >>> l2_normalise_rows(np.array([[0.0, 5.0], [0.0, 0.0]])).tolist()
        [[0.0, 1.0], [0.0, 0.0]]
    """
    norms = np.sqrt(compute_squared_row_norms(matrix)).clip(1e-12)
    if isinstance(matrix, np.ndarray):
        return np.divide(matrix, norms[:, None], out=np.empty(matrix.shape, np.float32))
    data = matrix.data / np.repeat(norms, np.diff(matrix.indptr))
    return make_csr(matrix.indptr, matrix.indices, data.astype(np.float32), matrix.shape[1])


def compute_squared_row_norms(matrix: np.ndarray | sparse.csr_array) -> np.ndarray:
    """Return the squared Euclidean norm of each row, in float64."""
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->i", matrix, matrix, dtype=float)
    return np.bincount(
        get_row_indices(matrix), np.square(matrix.data, dtype=float), matrix.shape[0]
    )


def compute_word_tfidf(
    graph: HierarchicalGraph, sublinear: bool = False, stop_words: str | None = None
) -> sparse.csr_array:
    """Compute the L2-normalised TF-IDF matrix of `graph.texts`.

    Args:
        graph: The graph. Without any word in its texts, the result is one column of zeros.
        sublinear: Whether to replace each term frequency by 1 + log(frequency).
        stop_words: "english" to remove English stop words.

    Example:
        >>> from hgbench.ops.bags import compute_word_tfidf
        >>> graph = hgbench.HierarchicalGraph.from_edges([1, 1], texts=["red fox", "red hen"])
        >>> compute_word_tfidf(graph).shape
        (2, 3)
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    vectoriser = TfidfVectorizer(sublinear_tf=sublinear, stop_words=stop_words, dtype=np.float32)
    texts = graph.texts or ()
    if not any(map(vectoriser.build_analyzer(), texts)):
        return sparse.csr_array((len(graph), 1), dtype=np.float32)
    return as_csr(vectoriser.fit_transform(texts))


def count_colours(graph: HierarchicalGraph, rounds: int = 2) -> sparse.csr_array:
    """Count each instance's WL colours of rounds 0 to `rounds`, in one matrix."""
    return as_csr(sparse.hstack(count_wl_colours(graph, rounds), "csr"))


def compute_log_colour_counts(graph: HierarchicalGraph) -> sparse.csr_array:
    """Compute log(1 + count) of the WL colours of rounds 0 to 2.

    For molecules, this is a circular fingerprint.
    """
    counts = count_colours(graph)
    return make_csr(counts.indptr, counts.indices, np.log1p(counts.data), counts.shape[1])


def compute_normalised_colour_counts(graph: HierarchicalGraph) -> sparse.csr_array:
    """Compute the log colour counts with L2-normalised rows."""
    return l2_normalise_rows(compute_log_colour_counts(graph))


def compute_colour_tfidf(graph: HierarchicalGraph) -> sparse.csr_array:
    """Compute the L2-normalised TF-IDF matrix of the log colour counts."""
    return _apply_tfidf(compute_log_colour_counts(graph))


def build_membership_matrix(graph: HierarchicalGraph) -> sparse.csr_array:
    """Build the binary [instances, members] incidence matrix."""
    member_ids = np.zeros(0, np.int32) if graph.members is None else graph.members
    instance_index = graph.instance_of_node[: len(member_ids)]
    return make_indicator_matrix(
        instance_index, member_ids, (len(graph), member_ids.max(initial=0) + 1)
    )


def build_shared_membership_matrix(graph: HierarchicalGraph) -> sparse.csr_array:
    """Build the incidence matrix of the members that belong to at least two instances.

    A member of a single instance carries no information about any other instance.
    """
    memberships = build_membership_matrix(graph)
    return as_csr(memberships[:, find_nonzero_columns(memberships, 2)])


def compute_member_tfidf(graph: HierarchicalGraph) -> sparse.csr_array:
    """Compute the L2-normalised TF-IDF matrix of the shared members."""
    return _apply_tfidf(build_shared_membership_matrix(graph))


def compute_member_svd(graph: HierarchicalGraph, component_count: int) -> np.ndarray:
    """Project the member TF-IDF on `component_count` SVD components and L2-normalise the rows."""
    return l2_normalise_rows(compute_truncated_svd(compute_member_tfidf(graph), component_count))


def _apply_tfidf(counts: sparse.csr_array) -> sparse.csr_array:
    return weight_and_normalise_rows(counts, compute_idf(counts))


def compute_idf(counts: sparse.csr_array) -> np.ndarray:
    """Compute the smoothed inverse document frequency of each column."""
    return np.log((1 + counts.shape[0]) / (1 + np.bincount(counts.indices)), dtype=np.float32) + 1


def weight_and_normalise_rows(
    counts: sparse.csr_array, column_weights: np.ndarray
) -> sparse.csr_array:
    """Multiply the columns by `column_weights` and L2-normalise the rows."""
    data = counts.data * column_weights[counts.indices]
    return l2_normalise_rows(make_csr(counts.indptr, counts.indices, data, counts.shape[1]))


def list_bag_kinds(graph: HierarchicalGraph) -> list[str]:
    """List which of "words", "members" and "colours" the instances have.

    WL colours count only if the graph has both tags and edges.
    """
    has_tags = graph.node_tags is not None or graph.edge_tags is not None
    availability = {
        "words": graph.texts is not None,
        "members": graph.members is not None,
        "colours": has_tags and graph.num_edges > 0,
    }
    return [kind for kind, is_available in availability.items() if is_available]


def compute_bag_tfidf(graph: HierarchicalGraph, kind: str) -> sparse.csr_array:
    """Compute the L2-normalised TF-IDF matrix of the log counts of one `kind` of term.

    Args:
        graph: The graph.
        kind: "words", "members" or "colours" (WL colours of rounds 0 to 2).

    Example:
        >>> from hgbench.ops.bags import compute_bag_tfidf
        >>> graph = hgbench.HierarchicalGraph.from_edges([2, 1], [(0, 1)])
        >>> compute_bag_tfidf(graph, "colours").shape
        (2, 6)
    """
    if kind == "words":
        return compute_word_tfidf(graph, sublinear=True)
    return compute_member_tfidf(graph) if kind == "members" else compute_colour_tfidf(graph)
