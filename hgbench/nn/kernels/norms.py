"""CPU kernels for batch normalisation fused with a ReLU: two passes over the rows each way."""

import numpy as np

from hgbench.nn.kernels.layers import sum_tiles, tile_row
from hgbench.ops.jit import compile_kernel


@compile_kernel
def compute_moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute each column's mean and variance, relative to the first row to avoid cancellation."""
    flat_x = x.reshape(-1)
    origin = tile_row(x[0])
    sums = np.zeros_like(origin)
    square_sums = np.zeros_like(origin)
    for start in range(0, len(flat_x), len(origin)):
        x_chunk = flat_x[start : start + len(origin)]
        for index in range(len(x_chunk)):
            deviation = x_chunk[index] - origin[index]
            sums[index] += deviation
            square_sums[index] += deviation * deviation
    shift = sum_tiles(sums, x.shape[1]) / np.float32(len(x))
    variance = sum_tiles(square_sums, x.shape[1]) / np.float32(len(x)) - shift * shift
    return x[0] + shift, np.maximum(variance, np.float32(0))


@compile_kernel
def apply_affine_relu(x: np.ndarray, scale: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Compute max(x * scale + shift, 0)."""
    output = np.empty_like(x)
    scales = tile_row(scale)
    shifts = tile_row(shift)
    flat_x = x.reshape(-1)
    flat_output = output.reshape(-1)
    for start in range(0, len(flat_x), len(scales)):
        x_chunk = flat_x[start : start + len(scales)]
        output_chunk = flat_output[start:]
        for index in range(len(x_chunk)):
            output_chunk[index] = max(x_chunk[index] * scales[index] + shifts[index], np.float32(0))
    return output


@compile_kernel
def compute_norm_gradients(
    x: np.ndarray,
    grad_output: np.ndarray,
    mean: np.ndarray,
    inverse_std: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Differentiate ReLU((x - mean) * inverse_std * weight + bias) by x, weight and bias.

    `scale` and `shift` express the same function as arguments of `apply_affine_relu`.
    """
    grad_x = np.empty_like(x)
    means = tile_row(mean)
    scales = tile_row(scale)
    shifts = tile_row(shift)
    flat_x = x.reshape(-1)
    flat_grad_output = grad_output.reshape(-1)
    flat_grad_x = grad_x.reshape(-1)
    sums = np.zeros_like(means)
    product_sums = np.zeros_like(means)
    for start in range(0, len(flat_x), len(means)):
        x_chunk = flat_x[start : start + len(means)]
        grad_output_chunk = flat_grad_output[start:]
        grad_x_chunk = flat_grad_x[start:]
        for index in range(len(x_chunk)):
            is_active = x_chunk[index] * scales[index] + shifts[index] > 0
            grad_affine = grad_output_chunk[index] if is_active else np.float32(0)
            grad_x_chunk[index] = grad_affine
            sums[index] += grad_affine
            product_sums[index] += grad_affine * (x_chunk[index] - means[index])
    grad_bias = sum_tiles(sums, len(mean))
    grad_weight = sum_tiles(product_sums, len(mean)) * inverse_std
    row_count = np.float32(len(x))
    intercepts = tile_row(grad_bias / row_count)
    slopes = tile_row(grad_weight * inverse_std / row_count)
    for start in range(0, len(flat_x), len(means)):
        x_chunk = flat_x[start : start + len(means)]
        grad_x_chunk = flat_grad_x[start:]
        for index in range(len(x_chunk)):
            projection = intercepts[index] + slopes[index] * (x_chunk[index] - means[index])
            grad_x_chunk[index] = scales[index] * (grad_x_chunk[index] - projection)
    return grad_x, grad_weight, grad_bias
