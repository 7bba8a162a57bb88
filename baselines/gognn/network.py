"""The encoder and the link network of `gognn`."""

import numpy as np
import torch
from torch import Tensor, nn

from hgbench import HGBenchError
from hgbench.nn import HighOrderConv, backend
from hgbench.nn.batches import InstanceBatch
from hgbench.nn.dense import Dense, apply_dense
from hgbench.nn.kernels.segments import extract_induced_pattern, select_top_k
from hgbench.nn.layers import create_glorot_parameter
from hgbench.nn.propagation import ReceptiveField
from hgbench.nn.segments import Segments
from hgbench.nn.sparse import SparseMatrix

_BLOCK_COUNT = 3


class PoolingBlock(nn.Module):
    """A GCN layer and a ReLU, then SAGPool: the top-scoring nodes, scaled by their scores."""

    def __init__(self, in_channels: int, hidden_channels: int, ratio: float) -> None:
        super().__init__()
        if not 0 < ratio <= 1:
            raise HGBenchError(f"ratio must be greater than 0 and at most 1; got {ratio}.")
        self.weight = create_glorot_parameter(in_channels, hidden_channels)
        self.bias = nn.Parameter(torch.zeros(hidden_channels))
        self.score = Dense(hidden_channels, 2)
        self.ratio = ratio

    def forward(self, batch: InstanceBatch) -> InstanceBatch:
        """Convolve and pool `batch`, whose `adjacency` must be A + I."""
        adjacency = batch.adjacency
        scale = backend.to_tensor(np.diff(adjacency.indptr)[:, None] ** -0.5, batch.x.device)
        x = (scale * (adjacency @ (scale * apply_dense(batch.x, self.weight))) + self.bias).relu_()
        # A node's score is its root score plus the sum of `neighbour_scores` over its neighbours.
        root_scores, neighbour_scores = self.score(x).chunk(2, dim=1)
        scores = (root_scores + adjacency @ neighbour_scores - neighbour_scores).tanh()
        selected_nodes, segments = self._select_top_nodes(
            backend.to_numpy(scores)[:, 0], batch.segments
        )
        indptr, indices = extract_induced_pattern(
            adjacency.indptr, adjacency.indices, selected_nodes
        )
        pooled_adjacency = SparseMatrix(
            indptr, indices, adjacency.data, len(selected_nodes), symmetric=True
        )
        return InstanceBatch(
            backend.select_rows(x * scores, selected_nodes), pooled_adjacency, segments
        )

    def _select_top_nodes(
        self, scores: np.ndarray, segments: Segments
    ) -> tuple[np.ndarray, Segments]:
        sizes = np.ceil(np.float32(self.ratio) * segments.sizes.astype(np.float32)).astype(np.int64)
        # Round, so that equivalent nodes tie on every CPU. Replace NaN, since a diverged run still
        # needs a total order.
        rounded_scores = np.nan_to_num(scores).round(5)
        selected_nodes = select_top_k(segments.offsets, rounded_scores, sizes)
        return selected_nodes, Segments(sizes, segments.device)


class PoolingEncoder(nn.Module):
    """Concatenates each block's maximum and mean over the retained nodes."""

    def __init__(self, in_channels: int, hidden_channels: int, ratio: float) -> None:
        super().__init__()
        input_sizes = [in_channels] + [hidden_channels] * (_BLOCK_COUNT - 1)
        self.blocks = nn.ModuleList(
            PoolingBlock(size, hidden_channels, ratio) for size in input_sizes
        )

    def forward(self, batch: InstanceBatch) -> Tensor:
        readouts = []
        for block in self.blocks:
            batch = block(batch)
            readouts += [batch.segments.max(batch.x), batch.segments.mean(batch.x)]
        return torch.cat(readouts, dim=1)


class LinkClassifier(nn.Module):
    """One GCN layer on the links, then a linear classifier."""

    def __init__(
        self, in_channels: int, hidden_channels: int, class_count: int, dropout: float
    ) -> None:
        super().__init__()
        self.convolve = HighOrderConv(in_channels, hidden_channels)
        self.bias = nn.Parameter(torch.zeros(hidden_channels))
        self.classify = Dense(hidden_channels, class_count)
        self.dropout = dropout

    def forward(self, x: Tensor, links: ReceptiveField) -> Tensor:
        hidden = (self.convolve(x, links) + self.bias).relu()
        return self.classify(backend.apply_dropout(hidden, self.dropout, self.training))
