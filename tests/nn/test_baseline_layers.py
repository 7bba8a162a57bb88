"""The layers of GINE, GraphSAGE and GoGNN, compared with PyG and torch."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch_geometric import nn as pyg

from hgbench import Task
from hgbench.baselines.gognn.network import PoolingBlock
from hgbench.nn import SageConv
from hgbench.nn.attention import elu
from hgbench.nn.backend import apply_dropout
from hgbench.nn.batches import InstanceBatchLoader
from hgbench.nn.dense import CachedEmbeddings, Dense
from hgbench.nn.gine import GINELayer
from hgbench.nn.kernels.segments import select_top_k
from hgbench.nn.norms import NormReLU
from hgbench.nn.segments import Segments
from tests.nn.test_layers import assert_close_with_gradients

EDGE_INDEX = torch.tensor([[0, 1, 1, 3, 2, 0], [1, 0, 2, 2, 3, 2]])


@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_gine_matches_pyg(dropout):
    layer = GINELayer(6, 3, dropout)
    x = torch.randn(5, 6, requires_grad=True)
    edge_tag = torch.tensor([0, 0, 2, 1, 1, 2])
    torch.nn.init.normal_(layer.norm.weight)
    reference_norm = torch.nn.BatchNorm1d(6)
    reference_norm.weight = layer.norm.weight
    reference_norm.bias = layer.norm.bias
    reference_conv = pyg.GINEConv(lambda aggregated: layer.second(layer.first(aggregated)))

    def compute_actual_and_expected():
        update = reference_norm(reference_conv(x, EDGE_INDEX, layer.edge_vectors[edge_tag])).relu()
        torch.manual_seed(1)
        expected = x + apply_dropout(update, dropout, layer.training)
        torch.manual_seed(1)
        return layer(x, EDGE_INDEX, edge_tag), expected

    assert_close_with_gradients(*compute_actual_and_expected(), [x, *layer.parameters()])
    layer.eval()
    reference_norm.eval()
    assert_close_with_gradients(*compute_actual_and_expected(), [x, *layer.parameters()])
    with torch.no_grad():
        assert_close(*compute_actual_and_expected())


def test_gine_rejects_out_of_range_edge_tag():
    with pytest.raises(IndexError):
        GINELayer(2, 1)(torch.ones(4, 2), EDGE_INDEX, torch.ones(6, dtype=torch.long))


def build_embeddings_and_full_matrix(has_drift):
    recomputed = torch.randn(2, 4, requires_grad=True)
    drift = recomputed.mean(0) if has_drift else None
    cached = torch.randn(6, 4)
    indices = torch.tensor([4, 1])
    full_matrix = cached + drift if has_drift else cached.clone()
    full_matrix[indices] = recomputed
    return CachedEmbeddings(cached, drift, indices, recomputed), full_matrix


@pytest.mark.parametrize("has_drift", [False, True])
def test_dense_on_cached_embeddings_matches_full_matrix(has_drift):
    layer = Dense(4, 3, relu=True)
    embeddings, full_matrix = build_embeddings_and_full_matrix(has_drift)
    inputs = [embeddings.recomputed, *layer.parameters()]
    assert_close_with_gradients(layer(embeddings), layer(full_matrix), inputs)


@pytest.mark.parametrize("has_drift", [False, True])
def test_cached_embeddings_materialise_rows_of_full_matrix(has_drift):
    embeddings, full_matrix = build_embeddings_and_full_matrix(has_drift)
    assert_close(embeddings.to_tensor(), full_matrix)
    assert_close(embeddings.concatenate_rows(np.array([5, 0])), full_matrix[[4, 1, 5, 0]])


def test_top_k_breaks_ties_by_lowest_index():
    scores = np.array([1, 3, 1, 1, 2, 7], np.float32)
    indices = select_top_k(np.array([0, 5, 5, 6]), scores, np.array([4, 0, 1]))
    assert indices.tolist() == [0, 1, 2, 4, 5]


def test_sage_conv_matches_pyg():
    layer = SageConv(3, 2)
    reference = pyg.SAGEConv(3, 2)
    layer.own.data = reference.lin_r.weight.data.T
    layer.neighbours.data = reference.lin_l.weight.data.T
    layer.bias.data = reference.lin_l.bias.data
    x = torch.randn(5, 3, requires_grad=True)
    assert_close_with_gradients(layer(x, EDGE_INDEX), reference(x, EDGE_INDEX), [x])


def test_max_pooling_matches_pyg():
    x = torch.randn(7, 4, requires_grad=True)
    batch = torch.tensor([0, 0, 0, 1, 3, 3, 3])
    actual = Segments.from_batch_vector(batch, x, 4).max(x)
    assert_close_with_gradients(actual, pyg.global_max_pool(x, batch, 4), [x])


def test_gognn_block_matches_pyg_gcn_and_sag_pooling(toy):
    task = Task.of(toy.graph, toy.splits[0], "accuracy")
    indices = np.arange(8)
    batch = toy.graph.pyg_batch(indices)
    block = PoolingBlock(toy.graph.num_features, 16, 0.6)
    conv = pyg.GCNConv(toy.graph.num_features, 16)
    pool = pyg.SAGPooling(16, 0.6)
    conv.lin.weight.data = block.weight.data.T
    bias = block.score(torch.zeros(1, 16)).detach()
    root_weight, neighbour_weight = (block.score(torch.eye(16)).detach() - bias).T
    pool.gnn.lin_root.weight.data = root_weight[None]
    pool.gnn.lin_rel.weight.data = neighbour_weight[None]
    pool.select.weight.data.fill_(1)
    with torch.no_grad():
        block.score.bias[1] = 0
    pool.gnn.lin_rel.bias.data = bias[0, :1]
    x = conv(batch.x, batch.edge_index).relu()
    expected_x, expected_edges, _, expected_batch, *_ = pool(x, batch.edge_index, batch=batch.batch)
    loader = InstanceBatchLoader(task, gcn=False)
    pooled = block(loader.load_batch(indices))
    expected_means = pyg.global_mean_pool(expected_x, expected_batch)
    assert_close(pooled.segments.mean(pooled.x), expected_means, atol=1e-4, rtol=0)
    assert len(pooled.adjacency.indices) == expected_edges.shape[1] + len(expected_x)


@pytest.mark.parametrize("shape", [(2, 1), (700, 32), (45, 600)])
def test_fused_norm_matches_torch(shape):
    x = (5 + torch.randn(shape, generator=torch.manual_seed(0))).requires_grad_()
    layer = NormReLU(shape[1])
    reference = torch.nn.BatchNorm1d(shape[1])
    grad_output = torch.randn(shape)
    layer.weight.data = reference.weight.data = torch.randn(shape[1])

    def collect_tensors(norm, output):
        gradients = torch.autograd.grad(output, (x, *norm.parameters()), grad_output)
        return output, *gradients, norm.running_mean, norm.running_var

    actual = collect_tensors(layer, layer(x))
    expected = collect_tensors(reference, reference(x).relu())
    assert_close(actual, expected, atol=1e-3, rtol=1e-3)


def test_elu_matches_torch():
    x = torch.linspace(-9, 9, 50, requires_grad=True)
    actual = elu(x)
    expected = torch.nn.ELU()(x)
    assert_close(actual, expected)
    assert_close(
        torch.autograd.grad(actual.square().sum(), x),
        torch.autograd.grad(expected.square().sum(), x),
    )
