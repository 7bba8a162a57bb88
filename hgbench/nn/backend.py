"""Dispatch between compiled CPU kernels and torch operations that run on any device."""

import warnings

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hgbench.nn.kernels.layers import generate_dropout_mask


def can_use_kernels(tensor: Tensor) -> bool:
    """Return whether the Numba kernels support `tensor`. If not, callers fall back to torch."""
    return tensor.is_cpu and tensor.dtype == torch.float32


def to_numpy(tensor: Tensor) -> np.ndarray:
    """Convert `tensor` to a contiguous, detached array."""
    return tensor.contiguous().numpy(force=True)


def to_tensor(values: np.ndarray, device: str | torch.device) -> Tensor:
    """Copy `values` to `device`, as float32 if they are floats and as int64 otherwise."""
    dtype = np.float32 if values.dtype.kind == "f" else np.int64
    return torch.from_numpy(values.astype(dtype)).to(device)


def select_rows(values: Tensor, indices: np.ndarray) -> Tensor:
    """Return `values[indices]`, with a faster backward pass than indexing has."""
    return values.index_select(0, to_tensor(indices, values.device))


def to_shared_tensor(values: np.ndarray, device: str | torch.device) -> Tensor:
    """Convert `values` to a tensor that, on the CPU, shares their memory.

    `values` may be read-only, so the result must not be modified.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(values).to(device)


def sample_dropout_mask(size: int, rate: float) -> np.ndarray:
    """Sample a scaled dropout mask, seeded from torch's RNG but much faster than torch."""
    if not 0 <= rate < 1:
        raise ValueError(f"A dropout rate must be at least 0 and below 1; got {rate}.")
    seed = np.uint64(torch.randint(2**62, ()).item())
    return generate_dropout_mask(size, float(rate), seed)


def apply_dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    """Zero each element with probability `rate` and rescale the rest, if `training`."""
    if not (training and rate):
        return values
    if not can_use_kernels(values):
        return functional.dropout(values, rate)
    mask = torch.from_numpy(sample_dropout_mask(values.numel(), rate).reshape(values.shape))
    # Constant inputs are often the largest matrix of a step, so reuse the mask's buffer for them.
    return values * mask if values.requires_grad else mask.mul_(values)
