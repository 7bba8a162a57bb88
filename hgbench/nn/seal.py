"""The modules of SEAL (Li et al., 2022), used by the baselines and usable in any training loop."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor, nn

from hgbench.nn.backend import select_rows
from hgbench.nn.batches import InstanceBatch
from hgbench.nn.dense import CachedEmbeddings, ClassificationHead, Dense, apply_dense
from hgbench.nn.information import LinkInformation, NodeInformation, sample_negative_indices
from hgbench.nn.layers import LinkNetwork
from hgbench.nn.pooling import Encoding, create_readout
from hgbench.nn.propagation import ReceptiveField, ReceptiveFieldCache
from hgbench.nn.segments import Segments

_MAX_NARROW_IN_CHANNELS = 16


class SealEncoder(nn.Module):
    """The instance encoder: H = Â ReLU(ÂX W₁ + b₁) W₂ + b₂, then self-attentive pooling (Eq. 16).

    Args:
        in_channels: The number of columns of `x`.
        hidden_channels: The number of channels of the first layer. None selects the paper's 32, or
            64 if `in_channels` exceeds 16, where the paper's sizes are a bottleneck.
        node_channels: The number of columns of H. None selects the paper's 4, or 32 if
            `in_channels` exceeds 16.
        pooling: `"attention"` (four views), `"mean"`, or MIRACLE's `"gated"` sum.
        mean_size: The divisor of the gated sum.
        details: Return an `Encoding`, with H and the attention weights, instead of a tensor.

    Shapes:
        `x` [nodes, in_channels], `edge_index` [2, edges], `batch` [nodes], or a single PyG `Batch`,
        to [instances, `out_channels`].

    Example:
        >>> batch = hgbench.load("synthetic").graph.pyg_batch([0, 1, 2])
        >>> encoder = hgbench.nn.SealEncoder(batch.num_features)
        >>> encoder(batch.x, batch.edge_index, batch.batch).shape
        torch.Size([3, 16])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int | None = None,
        node_channels: int | None = None,
        pooling: str = "attention",
        mean_size: float = 1.0,
        details: bool = False,
    ) -> None:
        super().__init__()
        is_narrow = in_channels <= _MAX_NARROW_IN_CHANNELS
        hidden_channels = hidden_channels or (32 if is_narrow else 64)
        self.node_channels = node_channels or (4 if is_narrow else 32)
        self.pool = create_readout(pooling, self.node_channels, mean_size)
        self.first = Dense(in_channels, hidden_channels, relu=True)
        self.second = nn.Linear(hidden_channels, self.node_channels)
        self.out_channels = self.pool.out_channels
        self.details = details
        self._field_cache = ReceptiveFieldCache()

    def forward(
        self,
        x: Any,
        edge_index: Tensor | None = None,
        batch: Tensor | None = None,
        batch_size: int | None = None,
    ) -> Any:
        """Encode a batch. `batch_size` is required only if the last instances may have no nodes."""
        if not isinstance(x, InstanceBatch):
            if edge_index is None:
                batch_size = getattr(x, "num_graphs", None)
                edge_index = x.edge_index
                batch = x.batch
                x = x.x
            adjacency = self._field_cache(edge_index, None, len(x)).full_matrix
            segments = Segments.from_batch_vector(batch, x, batch_size)
            x = InstanceBatch(adjacency @ x, adjacency, segments)
        projected = apply_dense(self.first(x.x), self.second.weight.T)
        encoding = self.pool(x.adjacency @ projected + self.second.bias, x.segments)
        return encoding if self.details else encoding.pooled


class Classification(NamedTuple):
    """The detailed output of `HierarchicalClassifier`. Each tensor has one row per instance."""

    logits: Tensor
    embeddings: Tensor
    """E, the output of the dense layer."""
    hidden: Tensor
    """The activations of the first layer on the link graph."""


class HierarchicalClassifier(nn.Module):
    """A dense layer that computes embeddings E, then two layers on the links: Â ReLU(ÂE W₀) W₁.

    `instance_logits` classifies E without the links, as the paper's instance classifier does.

    Args:
        in_channels: The number of columns of the encoder's output.
        classes: The number of classes.
        embedding_channels: The number of columns of E.
        hidden_channels: The number of channels between the two link layers.
        order: 1 selects GCN layers; a higher value selects HLHG layers of that order.
        dropout: The dropout rate before each output layer.
        details: Return a `Classification` instead of only the logits.

    Shapes:
        `x` [instances, in_channels], `edge_index` [2, links], `edge_weight` [links], to
        [instances, classes].

    Example:
        >>> network = hgbench.nn.HierarchicalClassifier(16, classes=7)
        >>> network(torch.ones(4, 16), torch.tensor([[0, 1], [1, 0]])).shape
        torch.Size([4, 7])
    """

    def __init__(
        self,
        in_channels: int,
        classes: int,
        embedding_channels: int = 48,
        hidden_channels: int = 32,
        order: int = 1,
        dropout: float = 0.3,
        details: bool = False,
    ) -> None:
        super().__init__()
        self.head = ClassificationHead(in_channels, embedding_channels, classes, dropout)
        self.linked = LinkNetwork.build_high_order(
            embedding_channels, hidden_channels, classes, order, dropout, input_dropout=0
        )
        self.details = details
        self._field_cache = ReceptiveFieldCache()

    def forward(
        self,
        x: Tensor | CachedEmbeddings,
        edge_index: Tensor | ReceptiveField,
        edge_weight: Tensor | None = None,
    ) -> Any:
        field = self._field_cache(edge_index, edge_weight, len(x))
        embeddings = self.head.embed(x)
        hidden = self.linked.compute_hidden(embeddings, field)
        logits = self.linked.compute_logits(hidden, field)
        return Classification(logits, embeddings, hidden) if self.details else logits

    def instance_logits(self, embeddings: Tensor) -> Tensor:
        """Compute the logits of the instance classifier from the embeddings E."""
        return self.head(embeddings)


class MutualInformationLoss(nn.Module):
    """The loss -(I(G;E) + I(E;Γ)): the negative hierarchical mutual information of Eq. 18 and 20.

    Each term is a Jensen-Shannon estimate. The weights of the two bilinear critics are the
    parameters of this module.

    Args:
        node_channels: The number of columns of the node embeddings H.
        embedding_channels: The number of columns of the instance embeddings E.
        classes: The number of columns of the hierarchical classifier's output Γ.

    Shapes:
        `nodes` [nodes, node_channels], `batch` [nodes], `embeddings` [instances,
        embedding_channels], `logits` [instances, classes], `edge_index` [2, links], to a scalar.

    Example:
        >>> loss = hgbench.nn.MutualInformationLoss(4, 48, classes=7)
        >>> batch = torch.tensor([0, 0, 0, 1, 1])
        >>> links = torch.tensor([[0, 1], [1, 0]])
        >>> loss(torch.ones(5, 4), batch, torch.ones(2, 48), torch.ones(2, 7), links).shape
        torch.Size([])
    """

    def __init__(self, node_channels: int, embedding_channels: int, classes: int) -> None:
        super().__init__()
        self.nodes = NodeInformation(node_channels, embedding_channels)
        self.links = LinkInformation(embedding_channels, classes)
        self._field_cache = ReceptiveFieldCache()

    def forward(
        self, nodes: Tensor, batch: Tensor, embeddings: Tensor, logits: Tensor, edge_index: Tensor
    ) -> Tensor:
        indices = np.arange(len(embeddings))
        segments = Segments.from_batch_vector(batch, nodes, len(indices))
        encoding = Encoding(embeddings, nodes, segments)
        node_information = self.node_information([encoding], embeddings, indices)
        return -node_information - self.link_information(embeddings, logits, edge_index, indices)

    def node_information(
        self, encodings: Sequence[Encoding], embeddings: Tensor, rows: np.ndarray
    ) -> Tensor:
        """Estimate I(G;E) for the instance indices `rows`, whose nodes are in `encodings`."""
        indices = np.concatenate([rows, sample_negative_indices(rows, len(embeddings))])
        positive_embeddings, negative_embeddings = select_rows(embeddings, indices).chunk(2)
        return self.nodes(encodings, positive_embeddings, negative_embeddings)

    def link_information(
        self,
        embeddings: Tensor,
        logits: Tensor,
        edge_index: Tensor | ReceptiveField,
        rows: np.ndarray,
    ) -> Tensor:
        """Estimate I(E;Γ) for the instance indices `rows`."""
        field = self._field_cache(edge_index, None, len(embeddings))
        return self.links(embeddings, select_rows(logits, rows).softmax(1), field, rows)
