"""Training steps on a large graph, which read only the neighbourhood of their batch."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg

import hgbench
from hgbench.baselines.gine_sage import GineSage
from hgbench.baselines.gognn import GoGNN
from hgbench.baselines.seal import Miracle, Seal, SealCI
from hgbench.core.seeding import seed_global_rngs
from hgbench.nn import neighbourhoods
from hgbench.nn.stored import get_primary_output

Y_TRUE = np.arange(3000) % 3


@dataclass
class PygGCN(hgbench.TwoLevelMethod):
    def encoder(self, task):
        return hgbench.nn.SealEncoder(task.graph.num_features)

    def network(self, task, width):
        return pyg.GCN(width, 8, num_layers=2, out_channels=task.graph.num_classes)


@pytest.fixture
def task(monkeypatch):
    monkeypatch.setattr(neighbourhoods, "MIN_EXCLUDED_INSTANCES", 100)
    rng = np.random.default_rng(0)
    pairs = rng.integers(3000, size=(9000, 2))
    pairs = pairs[Y_TRUE[pairs[:, 0]] == Y_TRUE[pairs[:, 1]]]
    graph = hgbench.HierarchicalGraph.from_edges(
        [2] * 3000,
        np.arange(6000).reshape(-1, 2),
        pairs,
        Y_TRUE,
        link_weights=rng.uniform(0.5, 2, len(pairs)),
        features=np.repeat(np.eye(3)[Y_TRUE], 2, axis=0) + rng.normal(size=(6000, 3)) / 2,
    )
    return hgbench.Task.of(graph, hgbench.Split(*np.split(np.arange(3000), [90, 180])))


@pytest.mark.parametrize("method", [Seal(), Seal(order=2), GoGNN(), GineSage(), PygGCN()], ids=str)
def test_batch_logits_on_subgraph_match_full_graph(task, method):
    method.batch = 4
    with seed_global_rngs(0):
        trainer = method.trainer(task).eval()
    batch_indices = np.array([7, 2999, 1200, 8])
    subgraph = trainer._extractor.extract_subgraph(batch_indices)
    assert len(batch_indices) < len(subgraph.instances) < 300
    embeddings = trainer.store.embeddings[subgraph.instances]
    subgraph_logits = get_primary_output(trainer._apply_network(embeddings, subgraph))
    full_logits = get_primary_output(trainer.compute_output())
    torch.testing.assert_close(subgraph_logits[:4], full_logits[batch_indices])


@pytest.mark.parametrize("method_class", [Seal, SealCI, Miracle, GineSage, PygGCN])
def test_training_on_subgraphs_reaches_high_accuracy(task, method_class):
    subgraph_sizes = []

    @dataclass
    class InstrumentedMethod(method_class):
        def loss(self, step):
            subgraph_sizes.append(len(step.vectors))
            assert (task.graph.y[step.instances[:8]] == step.y[step.rows[:8]]).all()
            return super().loss(step)

    settings = {"rounds": 2, "round_steps": 10} if method_class is SealCI else {}
    (probabilities,) = InstrumentedMethod(steps=80, batch=9, **settings).fit_predict_many([task])
    assert max(subgraph_sizes) < 1000
    assert (probabilities.argmax(1) == Y_TRUE).mean() > 0.85
