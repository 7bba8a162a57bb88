"""Each LLVM intrinsic of `hgbench.ops.simd` in its real kernel, against plain Numba.

An intrinsic is worth its code only if the ratio reaches 1.2 in one of its kernels. The two forms
alternate, and are timed in CPU seconds, so that other processes affect both alike.
"""

import time
from functools import cache
from types import FunctionType

import numba
import numpy as np
from scipy import sparse

from hgbench.nn.kernels.attention import accumulate_attention_gradients
from hgbench.ops import products, skipgram
from hgbench.ops.jit import as_readonly, as_unsigned
from hgbench.ops.simd import pad_rows
from tests.speed.harness import Measurement

REPEAT_COUNT = 15
NODE_COUNT = 16_000
"""The number of nodes in one of a batch loader's blocks."""

# Not `compile_kernel`: its cache would confuse a recompiled kernel with the original.
compile_uncached = numba.njit(
    fastmath=products.compute_gcn_weights.targetoptions["fastmath"], error_model="numpy"
)


@compile_uncached
def compute_row_dot(left, i, right, j):
    total = np.float32(0)
    for column in range(left.shape[1]):
        total += left[np.uint64(i), column] * right[np.uint64(j), column]
    return total


@compile_uncached
def add_scaled_row(target, i, factor, source, j):
    for column in range(target.shape[1]):
        target[np.uint64(i), column] += factor * source[np.uint64(j), column]


@compile_uncached
def multiply_into(indptr, indices, data, dense, output, _first_column):
    for row in range(len(indptr) - 1):
        output[row] = 0
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            neighbour = indices[entry]
            weight = data[entry]
            for column in range(dense.shape[1]):
                output[row, column] += weight * dense[neighbour, column]


@cache
def replace_intrinsic(kernel, plain_function):
    """Recompile `kernel` with `plain_function` instead of the intrinsic of the same name."""
    namespace = kernel.py_func.__globals__ | {plain_function.__name__: plain_function}
    return compile_uncached(FunctionType(kernel.py_func.__code__, namespace))


def compare_kernels(job, kernel, plain_kernel, run_kernel):
    """Check that `run_kernel` returns the same for both kernels, then time them alternately."""
    np.testing.assert_allclose(run_kernel(kernel), run_kernel(plain_kernel), rtol=1e-3, atol=1e-3)
    seconds = np.empty((REPEAT_COUNT, 2))
    for repeat, side in np.ndindex(seconds.shape):
        start_time = time.process_time()
        run_kernel((kernel, plain_kernel)[side])
        seconds[repeat, side] = time.process_time() - start_time
    intrinsic_seconds, plain_seconds = seconds.min(0)
    note = f"median ratio {np.median(seconds[:, 1] / seconds[:, 0]):.2f}"
    return Measurement(job, intrinsic_seconds, "plain Numba", plain_seconds, "1.2x", note)


def build_adjacency(rng, instance_size, degree):
    """Build a symmetric block-diagonal matrix, like that of a batch of instances."""
    sources = np.arange(NODE_COUNT).repeat(degree // 2)
    targets = sources - sources % instance_size + rng.integers(instance_size, size=len(sources))
    weights = rng.random(len(sources), np.float32)
    matrix = sparse.csr_array((weights, (sources, targets)), shape=(NODE_COUNT, NODE_COUNT))
    return sparse.csr_array(matrix + matrix.T)


def sample_rows(rng, row_count, column_count):
    return pad_rows(rng.random((row_count, column_count), np.float32) / column_count)


def measure_row_sum(rng):
    matrix = build_adjacency(rng, instance_size=100, degree=12)
    arrays = as_unsigned(matrix.indptr), as_unsigned(matrix.indices), as_readonly(matrix.data)
    for column_count in (4, 32, 64):
        dense = as_readonly(sample_rows(rng, NODE_COUNT, column_count)[:, :column_count])
        output = np.empty_like(dense)

        def run_kernel(kernel, dense=dense, output=output):
            for _ in range(20):
                kernel(*arrays, dense, output, 0)
            return output[:100].copy()

        job = f"make_row_sum: sparse product, {column_count} columns"
        yield compare_kernels(job, products._multiply_into, multiply_into, run_kernel)


def measure_row_arithmetic(job, kernel, run_kernel):
    for function in (compute_row_dot, add_scaled_row):
        plain_kernel = replace_intrinsic(kernel, function)
        yield compare_kernels(f"{function.__name__}: {job}", kernel, plain_kernel, run_kernel)


def measure_attention(rng, column_count):
    matrix = build_adjacency(rng, instance_size=100, degree=12)
    arrays = as_unsigned(matrix.indptr), as_unsigned(matrix.indices), matrix.data
    scores = rng.standard_normal((2, NODE_COUNT), np.float32)
    matrices = [sample_rows(rng, NODE_COUNT, column_count) for _ in range(3)]

    def run_kernel(kernel):
        grad_values = pad_rows(np.zeros_like(matrices[0]))
        grad_scores = np.zeros_like(scores)
        for _ in range(10):
            kernel(*arrays, *scores, *matrices, grad_values, *grad_scores)
        return np.append(grad_values[:100], grad_scores[:, :100])

    job = f"attention gradients, {column_count} columns"
    yield from measure_row_arithmetic(job, accumulate_attention_gradients, run_kernel)


def measure_skipgram(rng, column_count):
    item_count = 3000
    vectors = sample_rows(rng, item_count, column_count)
    pairs = rng.integers(item_count, size=(2, 100_000), dtype=np.int32)
    noise_table = rng.integers(item_count, size=2**skipgram._NOISE_BITS, dtype=np.int32)

    def run_kernel(kernel):
        trained = pad_rows(vectors)
        kernel(trained, pad_rows(vectors), *pairs, noise_table, 0.025, 0.02, np.uint64(0))
        return trained

    job = f"skip-gram, {column_count} columns"
    yield from measure_row_arithmetic(job, skipgram._run_sgd, run_kernel)


def measure():
    rng = np.random.default_rng(0)
    yield from measure_row_sum(rng)
    for column_count in (16, 32):
        yield from measure_attention(rng, column_count)
    for column_count in (64, 128):
        yield from measure_skipgram(rng, column_count)
