"""CPU kernels for one head of graph attention."""

import numpy as np

from hgbench.ops.jit import compile_kernel
from hgbench.ops.simd import add_scaled_row, compute_row_dot

NEGATIVE_SLOPE = 0.2
_MIN_EXPONENT = -700
"""Exponents are clipped to this, so that `exp` does not underflow to 0 in float64."""


def compute_attention_weights(
    indptr: np.ndarray, indices: np.ndarray, source_scores: np.ndarray, target_scores: np.ndarray
) -> np.ndarray:
    """Compute the softmax of LeakyReLU(source_scores[j] + target_scores[i]) over each row i.

    exp(LeakyReLU(s + t)) is the maximum of exp(s) exp(t) and the same product at the negative
    slope, so exponentials are computed per node, not per edge. All are shifted to be at most 1.
    """
    max_source_score = source_scores.max(initial=0)
    slopes = np.array([[1], [NEGATIVE_SLOPE]])
    source_exponents = slopes * (source_scores - max_source_score)
    target_exponents = slopes * (target_scores + max_source_score)
    target_exponents = target_exponents - target_exponents.max(0)
    source_factors = np.exp(source_exponents.clip(_MIN_EXPONENT))
    target_factors = np.exp(target_exponents.clip(_MIN_EXPONENT))
    return _compute_row_softmax(indptr, indices, source_factors, target_factors)


@compile_kernel
def _compute_row_softmax(
    indptr: np.ndarray, indices: np.ndarray, source_factors: np.ndarray, target_factors: np.ndarray
) -> np.ndarray:
    weights = np.empty(len(indices), np.float32)
    row = np.empty(len(indptr))
    for node in range(len(indptr) - 1):
        start = np.uint64(indptr[node])
        stop = np.uint64(indptr[node + 1])
        total = 0.0
        positive_factor = target_factors[0, node]
        negative_factor = target_factors[1, node]
        for entry in range(start, stop):
            neighbour = indices[entry]
            row[entry - start] = max(
                positive_factor * source_factors[0, neighbour],
                negative_factor * source_factors[1, neighbour],
            )
            total += row[entry - start]
        for entry in range(start, stop):
            weights[entry] = row[entry - start] / total
    return weights


@compile_kernel
def accumulate_attention_gradients(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    source_scores: np.ndarray,
    target_scores: np.ndarray,
    values: np.ndarray,
    output: np.ndarray,
    grad_output: np.ndarray,
    grad_values: np.ndarray,
    grad_source_scores: np.ndarray,
    grad_target_scores: np.ndarray,
) -> None:
    """Add the gradients of `output = weights @ values` to the last three arguments.

    All matrices must have the layout of `pad_rows`.
    """
    for node in range(len(indptr) - 1):
        mean_grad_weight = compute_row_dot(grad_output, node, output, node)
        target_score = target_scores[node]
        grad_target_score = np.float32(0)
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            neighbour = indices[entry]
            weight = weights[entry]
            is_positive = source_scores[neighbour] + target_score > 0
            slope = np.float32(1) if is_positive else np.float32(NEGATIVE_SLOPE)
            grad_weight = compute_row_dot(grad_output, node, values, neighbour)
            grad_score = weight * slope * (grad_weight - mean_grad_weight)
            add_scaled_row(grad_values, neighbour, weight, grad_output, node)
            grad_source_scores[neighbour] += grad_score
            grad_target_score += grad_score
        grad_target_scores[node] += grad_target_score
