"""Graph attention (Veličković et al., 2018)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from hgbench.nn import backend
from hgbench.nn.batches import InstanceBatch
from hgbench.nn.dense import apply_dense
from hgbench.nn.kernels.attention import (
    NEGATIVE_SLOPE,
    accumulate_attention_gradients,
    compute_attention_weights,
)
from hgbench.nn.layers import create_glorot_parameter
from hgbench.nn.segments import scatter_softmax
from hgbench.nn.sparse import SparseMatrix
from hgbench.ops.jit import as_readonly
from hgbench.ops.products import multiply_csr_arrays
from hgbench.ops.simd import allocate_aligned, pad_rows


class GraphAttention(nn.Module):
    """The GAT layer: h_i = Σ_j softmax_j(LeakyReLU(a · W x_j + b · W x_i)) W x_j.

    The sum is over node i and its neighbours. The outputs of the heads are concatenated.

    Args:
        in_channels: The number of columns of `x`.
        head_channels: The number of output columns per head.
        head_count: The number of attention heads.

    Shapes:
        `x` [nodes, in_channels] and an `InstanceBatch`, to [nodes, head_count * head_channels].

    Example:
        >>> from hgbench.nn.attention import GraphAttention
        >>> from hgbench.nn.batches import InstanceBatchLoader
        >>> data = hgbench.load("synthetic")
        >>> loader = InstanceBatchLoader(hgbench.Task.of(data.graph, data.splits[0]), gcn=False)
        >>> batch = loader.load_batch(np.arange(3))
        >>> GraphAttention(loader.feature_count, 4, head_count=2)(batch.x, batch).shape[1]
        8
    """

    def __init__(self, in_channels: int, head_channels: int, head_count: int) -> None:
        super().__init__()
        self.weight = create_glorot_parameter(in_channels, head_count * head_channels)
        self.source = create_glorot_parameter(head_count, head_channels)
        self.target = create_glorot_parameter(head_count, head_channels)
        self.bias = nn.Parameter(torch.zeros(head_count * head_channels))

    def forward(self, x: Tensor, batch: InstanceBatch) -> Tensor:
        values = apply_dense(x, self.weight).unflatten(1, self.source.shape)
        # Compute the scores from `x`, not `values`: in the first layer, `x` has few columns.
        head_weights = self.weight.unflatten(1, self.source.shape)
        score_weights = [(head_weights * vector).sum(2) for vector in (self.source, self.target)]
        node_scores = apply_dense(x, torch.cat(score_weights, dim=1))
        adjacency = batch.adjacency
        if backend.can_use_kernels(x):
            return _AttentionFunction.apply(values, node_scores, adjacency).flatten(1) + self.bias
        source_scores, target_scores = node_scores.chunk(2, dim=1)
        degrees = np.diff(adjacency.indptr)
        targets = backend.to_tensor(np.repeat(np.arange(len(x)), degrees), x.device)
        sources = backend.to_tensor(adjacency.indices, x.device)
        edge_scores = functional.leaky_relu(
            source_scores[sources] + target_scores[targets], NEGATIVE_SLOPE
        )
        messages = scatter_softmax(edge_scores, targets, len(x))[:, :, None] * values[sources]
        return torch.zeros_like(values).index_add(0, targets, messages).flatten(1) + self.bias


def elu(x: Tensor) -> Tensor:
    """Apply ELU. On the CPU it uses `np.exp`, which is several times faster than torch's."""
    return _EluFunction.apply(x) if backend.can_use_kernels(x) else functional.elu(x)


class _EluFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        slopes = x.clamp(max=0).numpy()
        ctx.slopes = torch.from_numpy(np.exp(slopes, out=slopes))
        return torch.maximum(x, ctx.slopes - 1)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> Tensor:
        return grad_output * ctx.slopes


class _AttentionFunction(torch.autograd.Function):
    """Attention that stores one scalar per edge in both passes, and never the messages.

    `node_scores` is [nodes, 2 * heads]: the source scores of all heads, then the target scores.
    """

    @staticmethod
    def forward(ctx: Any, values: Tensor, node_scores: Tensor, adjacency: SparseMatrix) -> Tensor:
        value_array = backend.to_numpy(values)
        source_scores, target_scores = np.split(backend.to_numpy(node_scores.T), 2)
        output = np.empty_like(value_array)
        ctx.pattern = adjacency.indptr, adjacency.indices
        ctx.head_arrays = []
        for head in range(len(source_scores)):
            head_scores = source_scores[head], target_scores[head]
            weights = compute_attention_weights(adjacency.indptr, adjacency.indices, *head_scores)
            head_values = pad_rows(value_array[:, head])
            head_output = multiply_csr_arrays(
                adjacency.indptr, adjacency.indices, as_readonly(weights), head_values
            )
            output[:, head] = head_output[:, : output.shape[2]]
            ctx.head_arrays.append((weights, *head_scores, head_values, head_output))
        return torch.from_numpy(output)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, Tensor, None]:
        grad_array = backend.to_numpy(grad_output)
        node_count, head_count, head_channels = grad_array.shape
        grad_values = np.empty_like(grad_array)
        grad_scores = np.zeros((2 * head_count, node_count), np.float32)
        for head, saved_arrays in enumerate(ctx.head_arrays):
            grad_head_output = pad_rows(grad_array[:, head])
            grad_head_values = allocate_aligned(grad_head_output.shape)
            grad_head_values.fill(0)
            grad_head_scores = grad_scores[head], grad_scores[head_count + head]
            accumulate_attention_gradients(
                *ctx.pattern, *saved_arrays, grad_head_output, grad_head_values, *grad_head_scores
            )
            grad_values[:, head] = grad_head_values[:, :head_channels]
        return torch.from_numpy(grad_values), torch.from_numpy(grad_scores).T, None
