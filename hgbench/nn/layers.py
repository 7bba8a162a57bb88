"""Convolution layers on the link graph, and a two-layer network of them."""

from collections.abc import Callable
from functools import reduce

import torch
from torch import Tensor, nn

from hgbench.core.errors import HGBenchError
from hgbench.nn.backend import apply_dropout
from hgbench.nn.dense import apply_dense
from hgbench.nn.propagation import ReceptiveField, ReceptiveFieldCache
from hgbench.nn.sparse import SparseMatrix, drop_entries


def create_glorot_parameter(row_count: int, column_count: int) -> nn.Parameter:
    """Create a weight matrix with Glorot uniform initialisation."""
    return nn.Parameter(nn.init.xavier_uniform_(torch.empty(row_count, column_count)))


def count_parameters(model: nn.Module) -> int:
    """Count the scalar parameters of `model`."""
    return sum(parameter.numel() for parameter in model.parameters())


def apply_weight(x: Tensor | SparseMatrix, weight: Tensor) -> Tensor:
    """Compute `x @ weight` with the fastest implementation for the type of `x`."""
    return x @ weight if isinstance(x, SparseMatrix) else apply_dense(x, weight)


class HighOrderConv(nn.Module):
    """The HLHG layer (Lei et al., 2020, Eq. 4): the element-wise max(ÂXW, Â²XW, …, ÂᵖXW).

    All orders share one W. Order 1 is the GCN layer of Kipf and Welling.

    Args:
        in_channels: The number of columns of `x`.
        out_channels: The number of output columns.
        order: p, the highest power of Â.

    Shapes:
        `x` [nodes, in_channels], `edge_index` [2, edges], `edge_weight` [edges], to
        [nodes, out_channels].

    Example:
        >>> layer = hgbench.nn.HighOrderConv(8, 3, order=2)
        >>> layer(torch.ones(4, 8), torch.tensor([[0, 1], [1, 0]])).shape
        torch.Size([4, 3])
    """

    def __init__(self, in_channels: int, out_channels: int, order: int = 1) -> None:
        super().__init__()
        if order < 1:
            raise HGBenchError(f"order must be at least 1; got {order}.")
        self.weight = create_glorot_parameter(in_channels, out_channels)
        self.order = order
        self.out_channels = out_channels
        self.propagated_columns = out_channels * order
        self._field_cache = ReceptiveFieldCache()

    def forward(
        self,
        x: Tensor | SparseMatrix,
        edge_index: Tensor | ReceptiveField,
        edge_weight: Tensor | None = None,
        *,
        depth: int = 0,
    ) -> Tensor:
        """Apply the layer.

        If `edge_index` is a `ReceptiveField`, `x` holds the rows `get_indices(depth + order)` and
        the output holds the rows `get_indices(depth)`.
        """
        values = apply_weight(x, self.weight)
        field = self._field_cache(edge_index, edge_weight, len(values))
        powers = field.apply_powers(values, self.order, depth)
        # max(a, b) as a + ReLU(b - a): the backward pass of torch.maximum is several times slower.
        return reduce(lambda maximum, power: maximum + (power - maximum).relu_(), powers)


class SageConv(nn.Module):
    """The GraphSAGE layer (Hamilton et al., 2017): x_i W₁ + mean_j(x_j) W₂ + b, over neighbours j.

    It is equivalent to PyG's `SAGEConv`, and faster when `edge_index` is the same in every call, as
    it is for the link graph.

    Args:
        in_channels: The number of columns of `x`.
        out_channels: The number of output columns.
        root_weight: If false, omit the term x_i W₁.

    Example:
        >>> hgbench.nn.SageConv(8, 3)(torch.ones(4, 8), torch.tensor([[0, 1], [1, 0]])).shape
        torch.Size([4, 3])
    """

    def __init__(self, in_channels: int, out_channels: int, root_weight: bool = True) -> None:
        super().__init__()
        self.own = create_glorot_parameter(in_channels, out_channels) if root_weight else None
        self.neighbours = create_glorot_parameter(in_channels, out_channels)
        self.bias = nn.Parameter(torch.zeros(out_channels))
        self._field_cache = ReceptiveFieldCache(mean=True)

    def forward(
        self,
        x: Tensor | SparseMatrix,
        edge_index: Tensor | ReceptiveField,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        root_term: Tensor | int
        if self.own is None:
            root_term = 0
            messages = apply_weight(x, self.neighbours)
        else:
            weight = torch.cat([self.own, self.neighbours], dim=1)
            root_term, messages = apply_weight(x, weight).chunk(2, 1)
        field = self._field_cache(edge_index, edge_weight, len(messages))
        return root_term + field.full_matrix @ messages + self.bias


class MixHopConv(nn.Module):
    """The MixHop layer (Abu-El-Haija et al., 2019): the concatenation [XW₀, ÂXW₁, …, ÂᵖXWₚ].

    Args:
        in_channels: The number of columns of `x`.
        channels_per_power: The number of output columns for each power of Â.
        order: p, the highest power of Â.

    Shapes:
        `x` [nodes, in_channels] and a `ReceptiveField`, to
        [nodes, (order + 1) * channels_per_power].

    Example:
        >>> from hgbench.nn.layers import MixHopConv
        >>> from hgbench.nn.propagation import ReceptiveField, normalise_links
        >>> graph = hgbench.load("synthetic").graph
        >>> field = ReceptiveField(normalise_links(graph))
        >>> MixHopConv(8, 4, order=2)(torch.ones(len(graph), 8), field).shape[1]
        12
    """

    def __init__(self, in_channels: int, channels_per_power: int, order: int = 2) -> None:
        super().__init__()
        self.weights = nn.ParameterList(
            create_glorot_parameter(in_channels, channels_per_power) for _ in range(order + 1)
        )
        self.order = order
        self.out_channels = channels_per_power * (order + 1)
        self.propagated_columns = channels_per_power * order * (order + 1) // 2

    def forward(self, x: Tensor | SparseMatrix, field: ReceptiveField, *, depth: int = 0) -> Tensor:
        weight = torch.cat(list(self.weights), dim=1)
        projections = apply_weight(x, weight).chunk(self.order + 1, dim=1)
        outputs = []
        for power, projection in enumerate(projections):
            values = field.restrict_rows(projection, depth + self.order, depth + power)
            outputs.append(field.apply_powers(values, power, depth)[-1] if power else values)
        return torch.cat(outputs, dim=1)


class LinkNetwork(nn.Module):
    """Computes the logits second(ReLU(first(X))) on the link graph, with dropout before each layer.

    Args:
        first: The first layer.
        second: The second layer.
        dropout: The dropout rate on hidden activations.
        input_dropout: The dropout rate on `x`.
        output: An optional output layer, applied after a further ReLU and dropout.

    Example:
        >>> from hgbench.nn.layers import HighOrderConv, LinkNetwork
        >>> from hgbench.nn.propagation import ReceptiveField, normalise_links
        >>> graph = hgbench.load("synthetic").graph
        >>> network = LinkNetwork(HighOrderConv(8, 16), HighOrderConv(16, 3), 0.5, 0.0)
        >>> network(torch.ones(len(graph), 8), ReceptiveField(normalise_links(graph))).shape[1]
        3
    """

    def __init__(
        self,
        first: HighOrderConv | MixHopConv,
        second: HighOrderConv | MixHopConv,
        dropout: float,
        input_dropout: float,
        output: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        super().__init__()
        self.first = first
        self.second = second
        self.output = output
        self.dropout = dropout
        self.input_dropout = input_dropout
        self.depth = first.order + second.order

    @classmethod
    def build_high_order(
        cls,
        in_channels: int,
        hidden_channels: int,
        class_count: int,
        order: int,
        dropout: float,
        input_dropout: float,
    ) -> "LinkNetwork":
        """Build an HLHG network, which at order 1 is the two-layer GCN."""
        first = HighOrderConv(in_channels, hidden_channels, order)
        second = HighOrderConv(hidden_channels, class_count, order)
        return cls(first, second, dropout, input_dropout)

    def forward(self, x: Tensor | SparseMatrix, field: ReceptiveField) -> Tensor:
        """Compute the logits. `x` holds the rows `field.get_indices(self.depth)`."""
        return self.compute_logits(self.compute_hidden(x, field), field)

    def compute_hidden(self, x: Tensor | SparseMatrix, field: ReceptiveField) -> Tensor:
        """Compute the activations of the first layer."""
        x = drop_entries(x, self.input_dropout, self.training)
        return self.first(x, field, depth=self.second.order).relu()

    def compute_logits(self, hidden: Tensor, field: ReceptiveField) -> Tensor:
        """Compute the logits from the result of `compute_hidden`."""
        values = self.second(apply_dropout(hidden, self.dropout, self.training), field)
        if self.output is None:
            return values
        return self.output(apply_dropout(values.relu(), self.dropout, self.training))
