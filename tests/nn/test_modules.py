"""The public modules in a user's training loop, and a user's modules in `TwoLevelMethod`."""

import io
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch_geometric import nn as pyg

import hgbench
from hgbench.baselines.seal import Seal
from hgbench.core.seeding import seed_global_rngs
from hgbench.nn import HierarchicalClassifier, HighOrderConv, MutualInformationLoss, SealEncoder
from tests.nn.test_layers import assert_close_with_gradients


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_high_order_conv_matches_pyg_on_mutated_directed_edges(dtype):
    layer = HighOrderConv(3, 2).to(dtype)
    reference = pyg.GCNConv(3, 2, bias=False).to(dtype)
    reference.lin.weight.data = layer.weight.data.T.clone()
    x = torch.randn(4, 3, dtype=dtype, requires_grad=True)
    edge_weight = torch.tensor([0.5, 2, 3, 1], dtype=dtype)
    edge_index = torch.tensor([[0, 1, 1, 3], [1, 0, 2, 2]])
    for _ in range(2):
        actual = layer(x, edge_index, edge_weight)
        assert_close_with_gradients(actual, reference(x, edge_index, edge_weight), [x])
        edge_index[0, 3] = 0


def test_modules_reproduce_seal_loss_from_pyg_inputs(toy):
    task = hgbench.Task.of(toy.graph, toy.splits[0])
    trainer = Seal(exact=True, dropout=0.0).trainer(task)
    network = trainer.network
    batch, links = task.graph.to_pyg()
    y_train = torch.tensor(task.labels)
    with seed_global_rngs(0):
        expected = trainer.compute_loss()
    with seed_global_rngs(0):
        encoding = trainer.encoder(batch.x, batch.edge_index, batch.batch)
        output = network(encoding.pooled, links)
        loss = sum(
            nn.functional.cross_entropy(logits[task.train], y_train)
            for logits in (output.logits, network.instance_logits(output.embeddings))
        )
        loss = loss + 0.1 * network.information(
            encoding.nodes, batch.batch, output.embeddings, output.logits, links
        )
    assert_close_with_gradients(loss, expected, list(trainer.parameters()))


def test_modules_trained_in_custom_loop_round_trip_through_state_dict(toy):
    batch, links = toy.graph.to_pyg()
    split = toy.splits[0]

    def build_model():
        return nn.ModuleDict(
            {
                "encoder": SealEncoder(7),
                "classifier": HierarchicalClassifier(16, 3, order=2),
                "information": MutualInformationLoss(4, 48, 3),
            }
        )

    def compute_logits(model):
        return model.classifier(model.encoder(batch), links)

    model = build_model()
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(60):
        optimiser.zero_grad()
        loss = nn.functional.cross_entropy(compute_logits(model)[split.train], batch.y[split.train])
        loss.backward()
        optimiser.step()
    buffer = io.BytesIO()
    torch.save(model.state_dict(), buffer)
    buffer.seek(0)
    restored_model = build_model()
    restored_model.load_state_dict(torch.load(buffer))
    logits = compute_logits(model.eval())
    assert_close(logits, compute_logits(restored_model.eval()))
    assert (logits.argmax(1) == batch.y)[split.test].float().mean() > 0.85


class LazyEncoder(nn.Module):
    def __init__(self, use_pooling=True):
        super().__init__()
        self.layer = nn.LazyLinear(8)
        self.use_pooling = use_pooling

    def forward(self, batch):
        nodes = self.layer(batch.x)
        if not self.use_pooling:
            return nodes
        return pyg.global_mean_pool(nodes, batch.batch, batch.num_graphs), nodes


@dataclass
class LazyMethod(hgbench.TwoLevelMethod):
    name = "lazy"
    steps: int = 40
    refresh: int = 10
    use_pooling: bool = True
    class_count: int = 3

    def encoder(self, task):
        return LazyEncoder(self.use_pooling)

    def network(self, task, width):
        return pyg.GCNConv(-1, self.class_count)

    def loss(self, step):
        _, nodes = step.encoded
        assert len(nodes) == step.batch.num_nodes
        assert step.batch.num_graphs == len(step.rows)
        assert step.batch.y.tolist() == step.y[step.rows].tolist()
        step.task.record("steps", step.task.records.get("steps", 0) + 1)
        return 1e-3 * nodes.square().mean()


def test_method_trains_lazy_modules_with_auxiliary_loss_and_logs_curves(toy):
    task = hgbench.Task.of(toy.graph, toy.splits[0])
    probabilities = LazyMethod().fit_predict(task)
    assert (probabilities.argmax(1) == toy.graph.y)[toy.splits[0].test].mean() > 0.85
    assert task.records == {"steps": 40, "parameters": 7 * 8 + 8 + 8 * 3 + 3}
    steps, scores = zip(*task.curves["validation_score"], strict=True)
    assert steps == (10, 20, 30, 40)
    assert task.validate(probabilities[task.valid]).score == max(scores)


def test_network_with_edge_weight_parameter_receives_link_weights(toy):
    def predict_with_link_scale(scale):
        graph = replace(toy.graph, links=toy.graph.links * scale)
        return LazyMethod(steps=1).fit_predict_many([hgbench.Task.of(graph, toy.splits[0])])[0]

    assert not np.allclose(predict_with_link_scale(1), predict_with_link_scale(9), atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"use_pooling": False}, "one vector for each instance"),
        ({"class_count": 5}, r"shape \[60, 3\], not \[60, 5\]"),
    ],
)
def test_wrong_output_shape_raises_error(toy, settings, message):
    with pytest.raises(hgbench.HGBenchError, match=message):
        LazyMethod(**settings).fit_predict(hgbench.Task.of(toy.graph, toy.splits[0]))
