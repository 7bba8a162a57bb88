"""Layers and readouts, compared with PyG, torch and their formulas."""

import networkx as nx
import numpy as np
import pytest
import torch
from scipy import sparse
from torch.testing import assert_close
from torch_geometric import nn as pyg

from hgbench import HierarchicalGraph
from hgbench.baselines.graph_classifiers.networks import GINEncoder
from hgbench.bench.methods.synthetic_fixtures import build_toy_graph
from hgbench.core.features import compute_node_inputs
from hgbench.core.sparse import as_csr, to_undirected
from hgbench.nn import SealEncoder
from hgbench.nn.attention import GraphAttention
from hgbench.nn.backend import apply_dropout
from hgbench.nn.batches import InstanceBatchLoader
from hgbench.nn.dense import apply_dense
from hgbench.nn.layers import HighOrderConv, LinkNetwork, MixHopConv, count_parameters
from hgbench.nn.pooling import AttentionPool
from hgbench.nn.propagation import ReceptiveField
from hgbench.nn.segments import Segments
from hgbench.nn.sparse import SparseMatrix
from hgbench.ops.products import normalise_with_self_loops
from tests.helpers import make_single_class_task

GRAPH = build_toy_graph(last_size=0)
BATCH_INDICES = np.array([5, 59, 2, 17])
PATH_MATRIX = normalise_with_self_loops(to_undirected([(0, 1), (1, 2), (2, 3)], 4))


def assert_close_with_gradients(actual, expected, inputs):
    assert_close(actual, expected, atol=1e-5, rtol=1e-4)
    grad_output = torch.randn_like(actual)
    actual_gradients = torch.autograd.grad(actual, inputs, grad_output)
    expected_gradients = torch.autograd.grad(expected, inputs, grad_output)
    assert_close(actual_gradients, expected_gradients, atol=1e-3, rtol=1e-3)


def load_batch_in_both_formats():
    """Return an `InstanceBatch`, its node inputs, and the equivalent PyG `Batch`."""
    node_ranges = [np.arange(*GRAPH.offsets[index : index + 2]) for index in BATCH_INDICES]
    x = torch.tensor(compute_node_inputs(GRAPH))[np.concatenate(node_ranges)]
    batch = InstanceBatchLoader(make_single_class_task(GRAPH), gcn=False).load_batch(BATCH_INDICES)
    return batch, x, GRAPH.select(BATCH_INDICES).to_pyg()[0]


def test_gcn_output_and_gradients_match_closed_form():
    layer = HighOrderConv(1, 1)
    layer.weight.data.fill_(2)
    x = torch.tensor([[1.0], [0], [0], [0]], requires_grad=True)
    output = layer(x, ReceptiveField(PATH_MATRIX))
    assert output.ravel().tolist() == pytest.approx([1, 2 / 6**0.5, 0, 0])
    output.sum().backward()
    assert layer.weight.grad.item() == pytest.approx(1 / 2 + 1 / 6**0.5)
    assert x.grad[1].item() == pytest.approx(2 * (1 / 6**0.5 + 2 / 3))


def test_first_order_conv_matches_pyg_gcn_with_link_weights():
    links = as_csr(to_undirected([(0, 1), (1, 2), (0, 2)], 4, [0.5, 2.0, 3.0]))
    layer = HighOrderConv(3, 2)
    reference = pyg.GCNConv(3, 2, bias=False)
    reference.lin.weight.data = layer.weight.data.T.clone()
    x = torch.randn(4, 3, requires_grad=True)
    edge_index = torch.tensor(np.stack(links.nonzero())).long()
    expected = reference(x, edge_index, torch.tensor(links.data))
    actual = layer(x, ReceptiveField(normalise_with_self_loops(links)))
    assert_close_with_gradients(actual, expected, [x])


@pytest.mark.parametrize("order", [2, 3])
def test_higher_orders_match_dense_powers(order):
    model = LinkNetwork.build_high_order(3, 5, 2, order, 0, 0)
    x = torch.randn(4, 3, requires_grad=True)
    dense_matrix = torch.tensor(PATH_MATRIX.toarray())
    powers = torch.stack([dense_matrix.matrix_power(power) for power in range(1, order + 1)])
    hidden = (powers @ x @ model.first.weight).amax(0).relu()
    expected = (powers @ hidden @ model.second.weight).amax(0)
    actual = model(x, ReceptiveField(PATH_MATRIX))
    assert_close_with_gradients(actual, expected, [x, *model.parameters()])


@pytest.mark.parametrize("order", [2, 3])
def test_parameter_count_is_independent_of_order(order):
    assert count_parameters(LinkNetwork.build_high_order(3, 5, 2, order, 0, 0)) == 3 * 5 + 5 * 2


def test_mixhop_matches_pyg():
    layer = MixHopConv(3, 2)
    reference = pyg.MixHopConv(3, 2, bias=False)
    for weight, linear in zip(layer.weights, reference.lins, strict=True):
        linear.weight.data = weight.data.T.clone()
    x = torch.randn(4, 3, requires_grad=True)
    edge_index = torch.tensor([[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]])
    actual = layer(x, ReceptiveField(PATH_MATRIX))
    assert_close_with_gradients(actual, reference(x, edge_index), [x])


@pytest.mark.parametrize("node_count", [12, 200])
@pytest.mark.parametrize("layer_class", [HighOrderConv, MixHopConv])
def test_receptive_field_output_matches_full_graph(layer_class, node_count):
    cycle = to_undirected(list(nx.cycle_graph(node_count).edges), node_count)
    links = normalise_with_self_loops(cycle)
    output_indices = np.array([7, 3])
    first = layer_class(3, 4, 2)
    model = LinkNetwork(first, layer_class(first.out_channels, 2, 2), 0, 0)
    x = torch.randn(node_count, 3)
    field = ReceptiveField(links, output_indices)
    input_indices = field.get_indices(model.depth)
    assert (input_indices is None) if node_count == 12 else (len(input_indices) == 13)
    actual = model(x if input_indices is None else x[input_indices], field)
    expected = model(x, ReceptiveField(links))[output_indices]
    assert_close_with_gradients(actual, expected, list(model.parameters()))


def test_sparse_dropout_uses_same_mask_in_forward_and_backward():
    matrix = SparseMatrix.from_scipy(as_csr(sparse.csr_array(np.ones((30, 20)))))
    weights = torch.eye(20, requires_grad=True)
    output = matrix.apply_dropout(0.5, training=True) @ weights
    assert set(output.unique().tolist()) == {0, 2}
    assert_close_with_gradients(output, output.detach() @ weights, [weights])


def sample_mask(seed):
    torch.manual_seed(seed)
    return apply_dropout(torch.ones(100_000), 0.3, training=True)


def test_dropout_zeroes_fraction_rate_and_preserves_mean():
    mask = sample_mask(1)
    assert (mask == 0).float().mean() == pytest.approx(0.3, abs=0.01)
    assert mask.mean() == pytest.approx(1, abs=0.01)


def test_dropout_masks_are_equal_for_equal_seeds():
    assert torch.equal(sample_mask(1), sample_mask(1))


def test_dropout_masks_are_independent_for_different_seeds():
    is_dropped_in_both = (sample_mask(1) == 0) & (sample_mask(2) == 0)
    assert is_dropped_in_both.float().mean() == pytest.approx(0.09, abs=0.01)


@pytest.mark.parametrize("out_features", [1, 7, 1500])
def test_dense_matches_torch(out_features):
    x = torch.randn(301, 3, requires_grad=True)
    weight = torch.randn(3, out_features, requires_grad=True)
    bias = torch.randn(out_features, requires_grad=True)
    actual = apply_dense(x, weight, bias, relu=True)
    assert_close_with_gradients(actual, (x @ weight + bias).relu(), [x, weight, bias])


def test_attention_pooling_matches_equation_16():
    pool = AttentionPool(3)
    nodes = torch.randn(7, 3, requires_grad=True)
    sizes = [4, 0, 3]
    encoding = pool(nodes, Segments(np.array(sizes), "cpu"))
    pooled = []
    penalty = 0
    for instance_nodes in nodes.split(sizes):
        attention = (pool.second.T @ torch.tanh(pool.first.T @ instance_nodes.T)).softmax(1)
        pooled.append((attention @ instance_nodes).flatten())
        penalty = penalty + (attention @ attention.T - torch.eye(4)).square().sum()
    actual = encoding.pooled + encoding.compute_penalty()
    assert_close_with_gradients(actual, torch.stack(pooled) + penalty, [nodes, *pool.parameters()])


def test_gat_matches_pyg():
    batch, x, pyg_batch = load_batch_in_both_formats()
    layer = GraphAttention(x.shape[1], 4, 2)
    reference = pyg.GATConv(x.shape[1], 4, 2)
    reference.lin.weight.data = layer.weight.data.T.clone()
    reference.att_src.data = layer.source.data[None].clone()
    reference.att_dst.data = layer.target.data[None].clone()
    x.requires_grad_()
    actual = layer(x, batch)
    expected = reference(x, pyg_batch.edge_index)
    actual_gradients = torch.autograd.grad(
        actual.square().sum(), [layer.source, layer.target], retain_graph=True
    )
    expected_gradients = torch.autograd.grad(
        expected.square().sum(), [reference.att_src, reference.att_dst], retain_graph=True
    )
    assert_close(torch.stack(actual_gradients), torch.cat(expected_gradients), atol=1e-3, rtol=1e-3)
    assert_close_with_gradients(actual, expected, [x])


def test_gin_matches_pyg():
    batch, x, pyg_batch = load_batch_in_both_formats()
    encoder = GINEncoder(x.shape[1], 8, 2, mean_size=1)
    layer_sums = []
    for first, norm, second in zip(encoder.first, encoder.norms, encoder.second, strict=True):
        aggregated = pyg.GINConv(torch.nn.Identity())(x, pyg_batch.edge_index)
        hidden = torch.nn.functional.batch_norm(
            aggregated @ first.weight.T, None, None, norm.weight, norm.bias, training=True
        )
        x = (hidden.relu() @ second.weight.T + second.bias).relu()
        layer_sums.append(pyg.global_add_pool(x, pyg_batch.batch, len(BATCH_INDICES)))
    expected = torch.cat(layer_sums, 1)
    assert_close_with_gradients(encoder(batch).pooled, expected, list(encoder.parameters()))


@pytest.mark.parametrize("pooling", ["attention", "mean", "gated"])
def test_seal_encoder_is_permutation_invariant(pooling):
    original = nx.gnp_random_graph(15, 0.3, seed=0)
    permuted = nx.Graph()
    permuted.add_nodes_from(np.random.default_rng(0).permutation(15).tolist())
    permuted.add_edges_from(original.edges)
    graph = HierarchicalGraph.from_networkx([original, permuted, nx.path_graph(15)])
    loader = InstanceBatchLoader(make_single_class_task(graph), gcn=True)
    pooled = SealEncoder(3, 32, 4, pooling, 15)(loader.load_batch(np.arange(3)))
    assert_close(pooled[0], pooled[1])
    assert not torch.allclose(pooled[0], pooled[2], atol=1e-3)
