"""Readouts, which pool each instance's nodes into one vector."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hgbench.core.errors import make_unknown_name_error
from hgbench.nn.dense import Dense, apply_dense
from hgbench.nn.layers import create_glorot_parameter
from hgbench.nn.segments import Segments

_VIEW_COUNT = 4


class Encoding(NamedTuple):
    """The output of a readout, or of an encoder, for one batch.

    Args:
        pooled: The instance embeddings, [instances, out_channels].
        nodes: The node embeddings, [nodes, in_channels].
        segments: The partition of the nodes into instances.
        attention: The attention weights, [nodes, views], or None if the readout has none.

    Example:
        >>> batch = hgbench.load("synthetic").graph.pyg_batch([0, 1, 2])
        >>> encoding = hgbench.nn.SealEncoder(batch.num_features, details=True)(batch)
        >>> encoding.pooled.shape, encoding.attention.shape[1]
        (torch.Size([3, 16]), 4)
    """

    pooled: Tensor
    nodes: Tensor
    segments: Segments
    attention: Tensor | None = None

    def compute_penalty(self) -> Tensor:
        """Compute ‖S Sᵀ - I‖², summed over instances, which penalises overlapping views."""
        if self.attention is None:
            return self.pooled.new_zeros(())
        gram = self.segments.sum_outer_products(self.attention, self.attention)
        return (gram - torch.eye(gram.shape[1], device=gram.device)).square().sum()


class AttentionPool(nn.Module):
    """Self-attentive pooling (SEAL, Eq. 16): S = softmax(W₂ tanh(W₁ Hᵀ)) and e = flatten(S H).

    Args:
        in_channels: The number of columns of the node embeddings H.
        hidden_channels: The number of rows of W₁.
        view_count: The number of attention distributions over each instance's nodes.

    Example:
        >>> from hgbench.nn.pooling import AttentionPool
        >>> from hgbench.nn.segments import Segments
        >>> AttentionPool(3)(torch.ones(5, 3), Segments(np.array([2, 3]), "cpu")).pooled.shape
        torch.Size([2, 12])
    """

    def __init__(
        self, in_channels: int, hidden_channels: int = 8, view_count: int = _VIEW_COUNT
    ) -> None:
        super().__init__()
        self.first = create_glorot_parameter(in_channels, hidden_channels)
        self.second = create_glorot_parameter(hidden_channels, view_count)
        self.out_channels = in_channels * view_count

    def forward(self, nodes: Tensor, segments: Segments) -> Encoding:
        # tanh(z) = 2 sigmoid(2z) - 1. The softmax is shift-invariant, and sigmoid is much faster.
        hidden = apply_dense(nodes, 2 * self.first).sigmoid()
        attention = segments.softmax(apply_dense(hidden, 2 * self.second))
        pooled = segments.sum_outer_products(attention, nodes).flatten(1)
        return Encoding(pooled, nodes, segments, attention)


class MeanPool(nn.Module):
    """Mean pooling. An instance without nodes gets a zero vector.

    Args:
        in_channels: The number of columns of the node embeddings.

    Example:
        >>> from hgbench.nn.pooling import MeanPool
        >>> from hgbench.nn.segments import Segments
        >>> MeanPool(3)(torch.ones(5, 3), Segments(np.array([2, 3]), "cpu")).pooled.shape
        torch.Size([2, 3])
    """

    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.out_channels = in_channels

    def forward(self, nodes: Tensor, segments: Segments) -> Encoding:
        return Encoding(segments.mean(nodes), nodes, segments)


class GatedPool(nn.Module):
    """The gated readout of MIRACLE, Σ sigmoid(W h + b) ⊙ h, divided by a constant.

    Args:
        in_channels: The number of columns of the node embeddings.
        mean_size: The divisor: the dataset's mean number of nodes per instance.

    Example:
        >>> from hgbench.nn.pooling import GatedPool
        >>> from hgbench.nn.segments import Segments
        >>> GatedPool(3, 2.5)(torch.ones(5, 3), Segments(np.array([2, 3]), "cpu")).pooled.shape
        torch.Size([2, 3])
    """

    def __init__(self, in_channels: int, mean_size: float) -> None:
        super().__init__()
        self.gate = Dense(in_channels, in_channels)
        self.out_channels = in_channels
        self.mean_size = max(1, mean_size)

    def forward(self, nodes: Tensor, segments: Segments) -> Encoding:
        pooled = segments.sum(self.gate(nodes).sigmoid() * nodes) / self.mean_size
        return Encoding(pooled, nodes, segments)


def create_readout(
    pooling: str, in_channels: int, mean_size: float
) -> AttentionPool | MeanPool | GatedPool:
    """Create the readout named by `pooling`. Only the gated one uses `mean_size`."""
    if pooling == "gated":
        return GatedPool(in_channels, mean_size)
    if pooling not in ("attention", "mean"):
        raise make_unknown_name_error("pooling", pooling, ("attention", "gated", "mean"))
    return AttentionPool(in_channels) if pooling == "attention" else MeanPool(in_channels)


def infer_node_channels(pooling: str, out_channels: int) -> int:
    """Infer the `in_channels` of the readout named by `pooling` from its `out_channels`."""
    return out_channels // _VIEW_COUNT if pooling == "attention" else out_channels
