import numba
import numpy as np
import pytest
from scipy import sparse

from hgbench.core.sparse import as_csr, make_csr, to_undirected
from hgbench.ops.products import (
    make_linear_kernel,
    multiply_sparse_dense,
    normalise_with_self_loops,
)
from hgbench.ops.simd import add_scaled_row, compute_row_dot, pad_rows


@pytest.mark.parametrize("density", [0.05, 0.9])
def test_product_matches_scipy_for_every_column_count(density):
    rng = np.random.default_rng(0)
    weighted = as_csr(sparse.random_array((30, 20), density=density, rng=rng))
    for matrix in (weighted, make_csr(weighted.indptr, weighted.indices, None, 20)):
        for column_count in [*range(1, 70), 128, 129, 200]:
            dense = rng.random((20, column_count), np.float32)
            np.testing.assert_allclose(
                multiply_sparse_dense(matrix, dense), matrix @ dense, rtol=1e-5
            )


def test_normalisation_handles_weighted_link_and_isolated_row():
    expected = [[1 / 4, 3 / 4, 0], [3 / 4, 1 / 4, 0], [0, 0, 1]]
    np.testing.assert_allclose(
        normalise_with_self_loops(to_undirected([(0, 1)], 3, [3.0])).toarray(), expected
    )


@pytest.mark.parametrize("column_count", [1, 16, 23, 48])
def test_row_intrinsics_match_numpy_on_padded_matrices(column_count):
    @numba.njit
    def compute_dot_and_add(target, source):
        dot = compute_row_dot(target, 2, source, 1)
        add_scaled_row(target, 0, np.float32(-3), source, 2)
        return dot

    target_values, source_values = np.random.default_rng(column_count).normal(
        size=(2, 3, column_count)
    )
    target = pad_rows(target_values)
    assert compute_dot_and_add(target, pad_rows(source_values)) == pytest.approx(
        target_values[2] @ source_values[1], abs=1e-5
    )
    target_values[0] -= 3 * source_values[2]
    np.testing.assert_allclose(target, pad_rows(target_values), atol=1e-5)


@pytest.mark.parametrize("column_count", [1, 16, 23, 48])
def test_padded_matrix_is_aligned_with_whole_vectors(column_count):
    padded = pad_rows(np.ones((3, column_count)))
    assert padded.ctypes.data % 64 == 0
    assert padded.shape[1] % 16 == 0


@pytest.mark.parametrize("dense", [False, True])
def test_linear_kernel_matches_numpy_with_frequent_and_rare_columns(dense):
    rng = np.random.default_rng(0)
    values = rng.random((300, 40)) * (rng.random((300, 40)) < np.geomspace(0.002, 1, 40))
    matrix = values if dense else as_csr(sparse.csr_array(values))
    products = make_linear_kernel(matrix[:200])(matrix[150:])
    np.testing.assert_allclose(products, values[150:] @ values[:200].T, atol=1e-5)
