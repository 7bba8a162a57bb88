"""Encoders that map each instance to one vector."""

import torch
from torch import nn

from hgbench.nn.attention import GraphAttention, elu
from hgbench.nn.batches import InstanceBatch
from hgbench.nn.dense import Dense
from hgbench.nn.norms import NormReLU
from hgbench.nn.pooling import Encoding


class GINEncoder(nn.Module):
    """GIN. Its sum readout is divided by the dataset's mean instance size to bound the logits."""

    def __init__(
        self, in_channels: int, hidden_channels: int, layer_count: int, mean_size: float
    ) -> None:
        super().__init__()
        self.first = nn.ModuleList(
            Dense(size, hidden_channels, bias=False)
            for size in [in_channels] + [hidden_channels] * (layer_count - 1)
        )
        self.norms = nn.ModuleList(NormReLU(hidden_channels) for _ in range(layer_count))
        self.second = nn.ModuleList(
            Dense(hidden_channels, hidden_channels, relu=True) for _ in range(layer_count)
        )
        self.hidden_channels = hidden_channels
        self.out_channels = hidden_channels * layer_count
        self.mean_size = max(1.0, mean_size)

    def forward(self, batch: InstanceBatch) -> Encoding:
        x = batch.x
        readouts = []
        for first, norm, second in zip(self.first, self.norms, self.second, strict=True):
            is_input_narrower = x.shape[1] < self.hidden_channels
            aggregated = (
                first(batch.adjacency @ x) if is_input_narrower else batch.adjacency @ first(x)
            )
            x = second(norm(aggregated))
            readouts.append(batch.segments.sum(x))
        return Encoding(torch.cat(readouts, dim=1) / self.mean_size, x, batch.segments)


class GATEncoder(nn.Module):
    """Two graph attention layers with a mean readout."""

    def __init__(self, in_channels: int, hidden_channels: int, head_count: int) -> None:
        super().__init__()
        self.out_channels = hidden_channels // head_count * head_count
        self.first = GraphAttention(in_channels, hidden_channels // head_count, head_count)
        self.second = GraphAttention(self.out_channels, hidden_channels // head_count, head_count)

    def forward(self, batch: InstanceBatch) -> Encoding:
        node_embeddings = elu(self.second(elu(self.first(batch.x, batch)), batch))
        return Encoding(batch.segments.mean(node_embeddings), node_embeddings, batch.segments)
