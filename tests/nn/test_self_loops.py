"""The public layers handle self-loops and duplicate edges as PyG does."""

import pytest
import torch
from torch_geometric import nn as pyg

from hgbench.nn import HighOrderConv, SageConv

EDGE_INDEX = torch.tensor([[0, 0, 1, 1, 1, 2, 2, 3], [0, 1, 0, 2, 2, 2, 2, 3]])
X = torch.arange(15.0).reshape(5, 3).sin()


def test_sage_conv_matches_pyg_with_self_loops():
    layer = SageConv(3, 2)
    reference = pyg.SAGEConv(3, 2)
    layer.own.data = reference.lin_r.weight.data.T
    layer.neighbours.data = reference.lin_l.weight.data.T
    layer.bias.data = reference.lin_l.bias.data
    torch.testing.assert_close(layer(X, EDGE_INDEX), reference(X, EDGE_INDEX))


@pytest.mark.parametrize("edge_weight", [None, torch.arange(1.0, 9.0) / 4])
def test_first_order_conv_matches_gcn_conv_with_self_loops(edge_weight):
    layer = HighOrderConv(3, 2)
    reference = pyg.GCNConv(3, 2, bias=False)
    layer.weight.data = reference.lin.weight.data.T
    expected = reference(X, EDGE_INDEX, edge_weight)
    torch.testing.assert_close(layer(X, EDGE_INDEX, edge_weight), expected)
