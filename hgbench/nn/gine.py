"""GINE (Hu et al., 2020) in the residual form of GNN+ (Luo et al., 2025)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hgbench.nn import backend
from hgbench.nn.backend import to_numpy
from hgbench.nn.dense import Dense
from hgbench.nn.kernels.layers import add_bias, compute_bias_gradients
from hgbench.nn.kernels.messages import compute_message_gradients, sum_messages
from hgbench.nn.norms import NodeNorm, NormReLU
from hgbench.nn.segments import Segments

_EDGE_INIT_STD = 0.5
"""Initialises the edge embeddings at about the scale of the node embeddings."""
_RELU_LOWER_BOUND = np.float32(0)


class GINELayer(nn.Module):
    """One residual layer: h_i + dropout(ReLU(norm(MLP(h_i + Σ_j ReLU(h_j + e_ij))))).

    ε is 0, and e_ij is a learned embedding of the edge's tag.
    """

    def __init__(self, channels: int, edge_tag_count: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.edge_vectors = nn.Parameter(torch.randn(edge_tag_count, channels) * _EDGE_INIT_STD)
        self.first = Dense(channels, channels, relu=True)
        self.second = Dense(channels, channels, bias=False)
        self.norm = NormReLU(channels)
        self.dropout = dropout

    def forward(self, x: Tensor, edge_index: Tensor, edge_tag: Tensor) -> Tensor:
        if self.norm.can_use_kernels(x):
            mlp_parameters = self.first.weight, self.first.bias, self.second.weight
            parameters = self.edge_vectors, *mlp_parameters, self.norm.weight, self.norm.bias
            return _GINELayerFunction.apply(
                self, to_numpy(edge_index), to_numpy(edge_tag), x, *parameters
            )
        messages = (x[edge_index[0]] + self.edge_vectors[edge_tag]).relu()
        aggregated = x.index_add(0, edge_index[1], messages)
        update = self.norm(self.second(self.first(aggregated)))
        return x + backend.apply_dropout(update, self.dropout, self.training)


class GINEEncoder(nn.Module):
    """Layers of h ← h + dropout(ReLU(norm(GINE(h)))), followed by mean and max pooling.

    The pooled vectors are batch-normalised too: the maxima have a large mean and a low variance,
    which slows the convergence of a classification head.

    Args:
        in_channels: The number of columns of `x`. A linear input layer embeds its one-hot tags.
        hidden_channels: The number of channels of every layer.
        layers: The number of GINE layers.
        edge_tags: The number of distinct `edge_tag` values, or 0 if the batches have none.
        dropout: The dropout rate on each layer's output.
        node_tags: The number of trailing columns of `x` that are one-hot tags. Their weights are
            initialised as in `nn.Embedding`; otherwise the layers' outputs dominate them.

    Shapes:
        A PyG `Batch`, to [instances, 2 * hidden_channels].

    Example:
        >>> batch = hgbench.load("synthetic").graph.pyg_batch([0, 1, 2])
        >>> hgbench.nn.GINEEncoder(batch.num_features, 8)(batch).shape
        torch.Size([3, 16])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int = 64,
        layers: int = 3,
        edge_tags: int = 0,
        dropout: float = 0.0,
        node_tags: int = 0,
    ) -> None:
        super().__init__()
        self.embed = Dense(in_channels, hidden_channels)
        if node_tags:
            nn.init.normal_(self.embed.weight[:, -node_tags:])
        self.layers = nn.ModuleList(
            GINELayer(hidden_channels, max(1, edge_tags), dropout) for _ in range(layers)
        )
        self.has_edge_tags = edge_tags > 0
        self.out_channels = 2 * hidden_channels
        self.pooled_norm = NodeNorm(self.out_channels)

    def forward(self, batch: Any) -> Tensor:
        x = self.embed(batch.x)
        edge_index = batch.edge_index
        edge_count = edge_index.shape[1]
        edge_tag = batch.edge_tag if self.has_edge_tags else edge_index.new_zeros(edge_count)
        for layer in self.layers:
            x = layer(x, edge_index, edge_tag)
        segments = Segments.from_batch_vector(batch.batch, x, batch.num_graphs)
        return self.pooled_norm(torch.cat([segments.mean(x), segments.max(x)], dim=1))


class _GINELayerFunction(torch.autograd.Function):
    """`GINELayer` fused into one autograd node, which avoids many copies of the node matrix."""

    @staticmethod
    def forward(
        ctx: Any, layer: GINELayer, edge_index: np.ndarray, edge_tag: np.ndarray, *tensors: Tensor
    ) -> Tensor:
        x, edge_vectors, first_weight, first_bias, second_weight = map(to_numpy, tensors[:5])
        # The kernels do no bounds checking.
        _check_bounds("edge_index", edge_index, len(x))
        _check_bounds("edge_tag", edge_tag, len(edge_vectors))
        aggregated = sum_messages(x, edge_vectors, edge_index, edge_tag)
        hidden = aggregated @ first_weight.T
        add_bias(hidden, first_bias, _RELU_LOWER_BOUND)
        mlp_output = hidden @ second_weight.T
        ctx.normalisation = layer.norm.compute_normalisation(mlp_output)
        ctx.dropout_mask = None
        output = ctx.normalisation.apply_with_relu(mlp_output)
        if layer.training and layer.dropout:
            flat_mask = backend.sample_dropout_mask(output.size, layer.dropout)
            ctx.dropout_mask = flat_mask.reshape(output.shape)
            output *= ctx.dropout_mask
        output += x
        ctx.save_for_backward(*tensors)
        ctx.arrays = edge_index, edge_tag, aggregated, hidden, mlp_output
        return torch.from_numpy(output)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        x, edge_vectors, first_weight, _, second_weight = map(to_numpy, ctx.saved_tensors[:5])
        edge_index, edge_tag, aggregated, hidden, mlp_output = ctx.arrays
        grad_array = to_numpy(grad_output)
        grad_update = grad_array if ctx.dropout_mask is None else grad_array * ctx.dropout_mask
        grad_mlp_output, *grad_norm = ctx.normalisation.compute_gradients(mlp_output, grad_update)
        grad_second_weight = grad_mlp_output.T @ hidden
        grad_hidden, grad_first_bias = compute_bias_gradients(
            grad_mlp_output @ second_weight, hidden, _RELU_LOWER_BOUND
        )
        grad_first_weight = grad_hidden.T @ aggregated
        grad_x, grad_edge_vectors = compute_message_gradients(
            x, edge_vectors, edge_index, edge_tag, grad_hidden @ first_weight, grad_array
        )
        grad_mlp = grad_first_weight, grad_first_bias, grad_second_weight
        gradients = grad_x, grad_edge_vectors, *grad_mlp, *grad_norm
        return None, None, None, *map(torch.from_numpy, gradients)


def _check_bounds(name: str, indices: np.ndarray, size: int) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < size:
        raise IndexError(
            f"{name} must be in the range 0 to {size - 1}; got values from {indices.min()} to "
            f"{indices.max()}."
        )
