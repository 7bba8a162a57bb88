"""CPU kernels for dense layers and dropout."""

import numpy as np

from hgbench.ops.jit import compile_kernel, splitmix64


@compile_kernel
def generate_dropout_mask(size: int, rate: float, seed: np.uint64) -> np.ndarray:
    """Generate values that are 0 with probability `rate`, and 1 / (1 - rate) otherwise.

    Each 64-bit hash supplies four 16-bit samples.
    """
    hashes = np.empty(size // 4 + 1, np.uint64)
    for index in range(len(hashes)):
        hashes[index] = splitmix64(seed + np.uint64(index))
    samples = hashes.view(np.uint16)
    mask = np.empty(size, np.float32)
    threshold = np.uint16(rate * 65536)
    scale = np.float32(1 / (1 - rate))
    for index in range(size):
        mask[index] = scale if samples[index] >= threshold else np.float32(0)
    return mask


@compile_kernel
def add_bias(values: np.ndarray, bias: np.ndarray, lower_bound: float) -> None:
    """Set `values` to max(values + bias, lower_bound), in place."""
    flat_values = values.reshape(-1)
    tiled_bias = tile_row(bias)
    for start in range(0, len(flat_values), len(tiled_bias)):
        chunk = flat_values[start : start + len(tiled_bias)]
        for index in range(len(chunk)):
            value = chunk[index] + tiled_bias[index]
            chunk[index] = lower_bound if value < lower_bound else value


@compile_kernel
def compute_bias_gradients(
    grad_output: np.ndarray, output: np.ndarray, lower_bound: float
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the gradients of `add_bias` with respect to `values` and `bias`."""
    grad_values = np.empty_like(grad_output)
    flat_grad_output = grad_output.reshape(-1)
    flat_output = output.reshape(-1)
    flat_grad_values = grad_values.reshape(-1)
    tiled_sums = tile_row(np.zeros(output.shape[1], np.float32))
    for start in range(0, len(flat_grad_values), len(tiled_sums)):
        grad_values_chunk = flat_grad_values[start : start + len(tiled_sums)]
        grad_output_chunk = flat_grad_output[start:]
        output_chunk = flat_output[start:]
        for index in range(len(grad_values_chunk)):
            is_active = output_chunk[index] > lower_bound
            grad_values_chunk[index] = grad_output_chunk[index] if is_active else np.float32(0)
            tiled_sums[index] += grad_values_chunk[index]
    return grad_values, sum_tiles(tiled_sums, output.shape[1])


@compile_kernel
def tile_row(row: np.ndarray) -> np.ndarray:
    """Repeat `row` to at least 512 elements, so that loops vectorise however short it is."""
    tiles = np.empty((1 + 511 // len(row), len(row)), np.float32)
    for tile in range(len(tiles)):
        for column in range(len(row)):
            tiles[tile, column] = row[column]
    return tiles.reshape(-1)


@compile_kernel
def sum_tiles(tiles: np.ndarray, column_count: int) -> np.ndarray:
    """Reduce partial sums in the layout of `tile_row` to one sum per column."""
    sums = np.zeros(column_count, np.float32)
    for start in range(0, len(tiles), column_count):
        for column in range(column_count):
            sums[column] += tiles[start + column]
    return sums
