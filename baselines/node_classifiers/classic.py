"""The network of `classic-gnn`."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from hgbench import Task
from hgbench.core.errors import make_unknown_name_error
from hgbench.nn import HighOrderConv, SageConv
from hgbench.nn.backend import apply_dropout
from hgbench.nn.dense import Dense
from hgbench.nn.layers import apply_weight, create_glorot_parameter
from hgbench.nn.norms import NodeNorm
from hgbench.nn.propagation import ReceptiveField, normalise_links
from hgbench.nn.sparse import SparseMatrix
from hgbench.ops.products import l1_normalise_rows

_CONVOLUTIONS = {"gcn": HighOrderConv, "sage": SageConv}
_NORMS = {"none": nn.Identity, "layer": nn.LayerNorm, "batch": NodeNorm}


class ClassicNetwork(nn.Module):
    """Convolutions with optional residual connections and normalisation, then a classifier."""

    def __init__(
        self,
        task: Task,
        layer_sizes: list[int],
        conv: str,
        residual: bool,
        norm: str,
        dropout_rate: float,
    ) -> None:
        super().__init__()
        for setting, name, choices in (("conv", conv, _CONVOLUTIONS), ("norm", norm, _NORMS)):
            if name not in choices:
                raise make_unknown_name_error(setting, name, choices)
        if conv == "gcn":
            self.links = ReceptiveField(task.cached(normalise_links))
        else:
            self.links = ReceptiveField(l1_normalise_rows(task.graph.links), symmetric=False)
        self.layers = nn.ModuleList(_CONVOLUTIONS[conv](*sizes) for sizes in pairwise(layer_sizes))
        self.residuals = nn.ParameterList(
            create_glorot_parameter(*sizes) for sizes in pairwise(layer_sizes) if residual
        )
        self.biases = nn.ParameterList(torch.zeros(size) for size in layer_sizes[1:])
        self.norms = nn.ModuleList(_NORMS[norm](size) for size in layer_sizes[1:])
        self.classify = Dense(layer_sizes[-1], task.graph.num_classes)
        self.dropout_rate = dropout_rate

    def forward(self, x: Tensor | SparseMatrix) -> Tensor:
        for index, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            hidden = layer(x, self.links) + self.biases[index]
            if self.residuals:
                hidden = hidden + apply_weight(x, self.residuals[index])
            x = apply_dropout(norm(hidden).relu(), self.dropout_rate, self.training)
        return self.classify(x)
