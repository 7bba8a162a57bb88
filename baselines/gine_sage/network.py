"""The network on the links of `gine-sage`."""

from torch import Tensor, nn

from hgbench.nn import SageConv
from hgbench.nn.backend import apply_dropout
from hgbench.nn.dense import Dense

_ROOT_DROPOUT = 0.5
"""The probability that training drops an instance's own vector from the residual sum."""


class ResidualSage(nn.Module):
    """GraphSAGE that classifies the sum of an instance's own vector and every layer's output.

    The encoder soon fits the training labels by itself, which leaves the link layers without a
    gradient. They are therefore initialised to plain smoothing, and the own vector has dropout.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        layer_count: int,
        class_count: int,
        dropout_rate: float,
        root_weight: bool,
    ) -> None:
        super().__init__()
        self.embed = Dense(in_channels, hidden_channels, relu=True)
        self.classify = Dense(hidden_channels, class_count)
        convolutions = [
            SageConv(hidden_channels, hidden_channels, root_weight) for _ in range(layer_count)
        ]
        self.layers = nn.ModuleList(convolutions)
        self.dropout_rate = dropout_rate
        for layer in convolutions:
            nn.init.eye_(layer.neighbours)
            if layer.own is not None:
                nn.init.zeros_(layer.own)

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        x = self.embed(x)
        residual_sum = x * apply_dropout(x.new_ones(len(x), 1), _ROOT_DROPOUT, self.training)
        for layer in self.layers:
            x = layer(x, edge_index, edge_weight).relu_()
            residual_sum = residual_sum + x
        return self.classify(apply_dropout(residual_sum, self.dropout_rate, self.training))

    def classify_without_links(self, x: Tensor) -> Tensor:
        """Return the logits without applying the layers on the links."""
        return self.classify(apply_dropout(self.embed(x), self.dropout_rate, self.training))
