"""Dense layers for tall, narrow matrices, on which NumPy's BLAS is faster than torch's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hgbench.nn import backend
from hgbench.nn.kernels.layers import add_bias, compute_bias_gradients


@dataclass(frozen=True)
class CachedEmbeddings:
    """The matrix `cached + drift`, with the rows `indices` replaced by `recomputed`.

    `cached` needs no gradient, which halves the cost of a dense layer's backward pass.
    """

    cached: Tensor
    drift: Tensor | None
    indices: Tensor
    recomputed: Tensor

    def __len__(self) -> int:
        return len(self.cached)

    def to_tensor(self) -> Tensor:
        """Materialise the full matrix."""
        return self._add_drift(self.cached).index_copy(0, self.indices, self.recomputed)

    def concatenate_rows(self, cached_indices: np.ndarray) -> Tensor:
        """Return the recomputed rows, followed by the cached rows `cached_indices`."""
        cached_rows = backend.select_rows(self.cached, cached_indices)
        return torch.cat([self.recomputed, self._add_drift(cached_rows)])

    def apply_dense(self, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
        """Apply a dense layer without materialising the full matrix."""
        cached_bias = bias
        if self.drift is not None:
            cached_bias = self.drift @ weight if bias is None else self.drift @ weight + bias
        recomputed_output = apply_dense(self.recomputed, weight, bias, relu)
        cached_output = apply_dense(self.cached, weight, cached_bias, relu)
        return cached_output.index_copy(0, self.indices, recomputed_output)

    def _add_drift(self, cached_rows: Tensor) -> Tensor:
        return cached_rows if self.drift is None else cached_rows + self.drift


def apply_dense(
    x: Tensor | CachedEmbeddings, weight: Tensor, bias: Tensor | None = None, relu: bool = False
) -> Tensor:
    """Compute `x @ weight + bias`, followed by a ReLU if `relu`."""
    if isinstance(x, CachedEmbeddings):
        return x.apply_dense(weight, bias, relu)
    if backend.can_use_kernels(x) and x.ndim == 2 and not x.is_sparse:
        return _DenseFunction.apply(x, weight, bias, relu)
    output = x @ weight if bias is None else x @ weight + bias
    return output.relu() if relu else output


class Dense(nn.Linear):
    """`nn.Linear` with an optional fused ReLU, computed by `apply_dense`."""

    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, relu: bool = False
    ) -> None:
        super().__init__(in_features, out_features, bias)
        self.relu = relu

    def forward(self, input: Tensor | CachedEmbeddings) -> Tensor:
        return apply_dense(input, self.weight.T, self.bias, self.relu)


class ClassificationHead(nn.Module):
    """Maps pooled vectors to embeddings with `embed`, and embeddings to logits with `forward`.

    `embed` is a dense layer, or the identity if `embedding_channels` is None or 0.
    """

    def __init__(
        self, in_channels: int, embedding_channels: int | None, class_count: int, dropout: float
    ) -> None:
        super().__init__()
        self.embed = (
            Dense(in_channels, embedding_channels, relu=True)
            if embedding_channels
            else nn.Identity()
        )
        self.classify = Dense(embedding_channels or in_channels, class_count)
        self.dropout = dropout

    def forward(self, embeddings: Tensor) -> Tensor:
        return self.classify(backend.apply_dropout(embeddings, self.dropout, self.training))


class _DenseFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, relu: bool) -> Tensor:
        output = x.numpy(force=True) @ weight.numpy(force=True)
        ctx.output = output
        ctx.lower_bound = np.float32(0 if relu else -np.inf)
        ctx.has_bias_or_relu = relu or bias is not None
        if ctx.has_bias_or_relu:
            bias_array = (
                np.zeros(output.shape[1], np.float32) if bias is None else backend.to_numpy(bias)
            )
            add_bias(output, bias_array, ctx.lower_bound)
        ctx.save_for_backward(x, weight)
        return torch.from_numpy(output)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = (tensor.numpy(force=True) for tensor in ctx.saved_tensors)
        grad_product = backend.to_numpy(grad_output)
        grad_bias = None
        if ctx.has_bias_or_relu:
            grad_product, grad_bias = compute_bias_gradients(
                grad_product, ctx.output, ctx.lower_bound
            )
        gradients = (
            grad_product @ weight.T if ctx.needs_input_grad[0] else None,
            x.T @ grad_product if ctx.needs_input_grad[1] else None,
            grad_bias if ctx.needs_input_grad[2] else None,
        )
        return *(None if grad is None else torch.from_numpy(grad) for grad in gradients), None
