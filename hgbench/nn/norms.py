"""Batch normalisation over the nodes of a batch."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hgbench.nn import backend
from hgbench.nn.backend import to_numpy
from hgbench.nn.kernels.norms import apply_affine_relu, compute_moments, compute_norm_gradients

_MOMENTUM = 0.1
"""The momentum of the running statistics, equal to torch's default."""


class Normalisation(NamedTuple):
    """The map (x - mean) * inverse_std * weight + bias, which equals x * scale + shift."""

    mean: np.ndarray
    inverse_std: np.ndarray
    scale: np.ndarray
    shift: np.ndarray

    def apply_with_relu(self, x: np.ndarray) -> np.ndarray:
        """Normalise `x` and apply a ReLU."""
        return apply_affine_relu(x, self.scale, self.shift)

    def compute_gradients(self, x: np.ndarray, grad_output: np.ndarray) -> tuple[np.ndarray, ...]:
        """Differentiate `apply_with_relu` by x, weight and bias, given the statistics of `x`."""
        return compute_norm_gradients(x, grad_output, *self)


class NodeNorm(nn.BatchNorm1d):
    """Batch normalisation that also accepts a batch of zero nodes or one."""

    def forward(self, input: Tensor) -> Tensor:
        statistics = self.running_mean, self.running_var
        use_batch_statistics = self.training and len(input) > 1
        return functional.batch_norm(
            input, *statistics, self.weight, self.bias, use_batch_statistics
        )


class NormReLU(NodeNorm):
    """`NodeNorm` fused with a ReLU, which halves the number of passes over the rows."""

    def forward(self, input: Tensor) -> Tensor:
        if not self.can_use_kernels(input):
            return super().forward(input).relu_()
        normalisation = self.compute_normalisation(to_numpy(input))
        return _NormReLUFunction.apply(input, self.weight, self.bias, normalisation)

    def can_use_kernels(self, x: Tensor) -> bool:
        """Return whether the kernels apply. They have no gradient for running statistics."""
        is_supported_mode = self.training or not torch.is_grad_enabled()
        return is_supported_mode and len(x) > 1 and backend.can_use_kernels(x)

    def compute_normalisation(self, x: np.ndarray) -> Normalisation:
        """Compute the map. In training, use the statistics of `x` and update the running ones."""
        mean, variance, _ = (buffer.numpy() for buffer in self.buffers())
        if self.training:
            running_statistics = mean, variance
            mean, variance = compute_moments(x)
            batch_statistics = mean, variance * len(x) / (len(x) - 1)
            for running_value, batch_value in zip(
                running_statistics, batch_statistics, strict=True
            ):
                running_value += _MOMENTUM * (batch_value - running_value)
        inverse_std = (variance + self.eps) ** -0.5
        scale = inverse_std * to_numpy(self.weight)
        return Normalisation(mean, inverse_std, scale, to_numpy(self.bias) - mean * scale)


class _NormReLUFunction(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, normalisation: Normalisation
    ) -> Tensor:
        ctx.normalisation = normalisation
        ctx.save_for_backward(x)
        return torch.from_numpy(normalisation.apply_with_relu(to_numpy(x)))

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        (x,) = ctx.saved_tensors
        gradients = ctx.normalisation.compute_gradients(to_numpy(x), to_numpy(grad_output))
        return *map(torch.from_numpy, gradients), None
