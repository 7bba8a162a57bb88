"""Node-level and instance-level input features, shared by all neural methods."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from hgbench.core.graph_arrays import GraphArrays
from hgbench.core.sparse import (
    as_csr,
    find_nonzero_columns,
    make_column_selector,
    make_indicator_matrix,
)

_MAX_DENSE_COLUMNS = 512
_VALUES_PER_CHUNK = 2**22
_MAX_SVD_ROWS = 100_000
_SVD_SAMPLE_SIZE = 50_000


def compute_structural_features(degrees: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Compute log(1 + degree), 1 / (1 + degree) and degree / instance size for each node."""
    degree = degrees.astype(np.float32)
    relative_degree = degree / np.repeat(sizes.astype(np.float32), sizes)
    return np.column_stack([np.log1p(degree), 1 / (1 + degree), relative_degree])


def encode_node_tags(graph: GraphArrays) -> sparse.csr_array:
    """One-hot encode the node tags as [nodes, tags], with no columns if there are no tags."""
    shape = (graph.num_nodes, len(graph.node_tag_names))
    if graph.node_tags is None:
        return sparse.csr_array(shape, dtype=np.float32)
    return make_indicator_matrix(np.arange(graph.num_nodes), graph.node_tags, shape)


def densify(
    matrix: np.ndarray | sparse.csr_array, max_columns: int = _MAX_DENSE_COLUMNS
) -> np.ndarray:
    """Convert `matrix` to an ndarray. A sparse one wider than `max_columns` is reduced by SVD."""
    if isinstance(matrix, np.ndarray):
        return matrix
    if matrix.shape[1] <= max_columns:
        return matrix.toarray()
    return compute_truncated_svd(matrix, max_columns // 2)


def get_dense_column_count(column_count: int) -> int:
    """Return the maximum width of `densify`'s result for a sparse matrix of `column_count`."""
    return column_count if column_count <= _MAX_DENSE_COLUMNS else _MAX_DENSE_COLUMNS // 2


def compute_truncated_svd(
    matrix: np.ndarray | sparse.csr_array, component_count: int
) -> np.ndarray:
    """Project the rows of `matrix` onto at most `component_count` leading singular vectors.

    With more than 100,000 rows, the basis is estimated from a sample.
    """
    from sklearn.utils.extmath import randomized_svd

    if not matrix.size:
        return np.zeros((matrix.shape[0], 1), np.float32)
    if matrix.shape[0] <= _MAX_SVD_ROWS:
        left_vectors, singular_values, _ = randomized_svd(
            matrix, min(component_count, *matrix.shape), n_iter=4, random_state=0
        )
        return (left_vectors * singular_values).astype(np.float32)
    sample_indices = sample_row_indices(matrix.shape[0])
    if not isinstance(matrix, np.ndarray):
        matrix = make_column_selector(find_nonzero_columns(matrix[sample_indices], 2))(matrix)
    basis = matrix[sample_indices].T @ compute_truncated_svd(
        matrix[sample_indices], component_count
    )
    return (matrix @ (basis / np.linalg.norm(basis, axis=0).clip(1e-12))).astype(np.float32)


def sample_row_indices(row_count: int) -> np.ndarray:
    """Return all row indices, or a seeded sample if `row_count` exceeds 100,000."""
    if row_count <= _MAX_SVD_ROWS:
        return np.arange(row_count)
    return np.sort(np.random.default_rng(0).choice(row_count, _SVD_SAMPLE_SIZE, replace=False))


def standardise(matrix: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Scale columns to mean 0 and variance 1, in float32. Constant columns become 0."""
    row_count = max(1, len(matrix))
    mean = matrix.sum(0, dtype=np.float64) / row_count
    variance = (
        sum(np.square(matrix[chunk] - mean).sum(0) for chunk in iterate_row_chunks(matrix))
        / row_count
    )
    std = np.sqrt(variance)
    std = np.where(std > 1e-6 * np.abs(mean), std, np.inf)
    result = np.empty(matrix.shape, np.float32) if out is None else out
    for chunk in iterate_row_chunks(matrix):
        result[chunk] = (matrix[chunk] - mean) / std
    return result


def compute_node_inputs(graph: GraphArrays) -> np.ndarray:
    """Concatenate standardised node features (structural ones by default) and one-hot tags."""
    if graph.features is None:
        values = compute_structural_features(graph.degrees, graph.sizes)
    else:
        values = _densify_features(graph.features)
    tags = densify(encode_node_tags(graph))
    inputs = np.empty((graph.num_nodes, values.shape[1] + tags.shape[1]), np.float32)
    standardise(values, out=inputs[:, : values.shape[1]])
    inputs[:, values.shape[1] :] = tags
    return inputs


def compute_instance_inputs(graph: GraphArrays) -> np.ndarray:
    """Standardise the instance features. The result has no columns if there are none."""
    if graph.instance_features is None:
        return np.zeros((len(graph), 0), np.float32)
    return standardise(_densify_features(graph.instance_features))


def _densify_features(features: np.ndarray | sparse.csr_array) -> np.ndarray:
    """Densify `features`, rescaling columns before an SVD so that large ones do not dominate."""
    if isinstance(features, np.ndarray) or features.shape[1] <= _MAX_DENSE_COLUMNS:
        return densify(features)
    column_maxima = abs(features).max(0).toarray()
    return densify(as_csr(features / np.where(column_maxima > 0, column_maxima, 1)))


def iterate_row_chunks(matrix: np.ndarray) -> Iterator[slice]:
    """Yield row slices that are small enough for temporary copies."""
    step = max(1, _VALUES_PER_CHUNK // max(1, matrix.shape[1]))
    return (slice(start, start + step) for start in range(0, len(matrix), step))


def has_only_links(graph: GraphArrays) -> bool:
    """Return whether `graph` is flat and has no features, tags, texts or members."""
    contents = graph.features, graph.node_tags, graph.texts, graph.members, graph.instance_features
    return graph.is_flat and all(content is None for content in contents)
