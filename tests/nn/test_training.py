"""The training loop, and the terms of SEAL's loss."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from hgbench import Task
from hgbench.baselines.seal import Seal
from hgbench.core.features import compute_node_inputs
from hgbench.core.seeding import seed_global_rngs
from hgbench.nn.information import NodeInformation, compute_kl_divergence
from hgbench.nn.pooling import Encoding
from hgbench.nn.segments import Segments
from hgbench.nn.training import Schedule, create_adam, train_model
from tests.oracles import PygSeal


@pytest.fixture
def task(toy):
    return Task.of(toy.graph, toy.splits[0])


def test_exact_seal_matches_pyg_loss_and_gradients(task, monkeypatch):
    monkeypatch.setattr("hgbench.nn.batches._NODES_PER_BLOCK", 100)
    method = Seal(exact=True, dropout=0.0, penalty=0.19)
    trainer = method.trainer(task)
    reference = PygSeal(trainer, method, torch.tensor(compute_node_inputs(task.graph)))
    losses = []
    for model in (trainer, reference):
        with seed_global_rngs(1):
            losses.append(model.compute_loss())
            losses[-1].backward()
    assert len(trainer.store.blocks) > 3
    assert_close(*losses)
    network = trainer.network
    assert_close(trainer.encoder.first.weight.grad, reference.convs[0].lin.weight.grad)
    assert_close(network.linked.second.weight.grad.T, reference.convs[3].lin.weight.grad)
    assert_close(network.information.nodes.weight.grad, reference.w["node_critic"].grad)


def test_batch_of_all_instances_gives_exact_gradient(task):
    gradients = []
    for settings in ({"exact": True}, {"batch": 100}):
        with seed_global_rngs(0):
            trainer = Seal(dropout=0.0, alpha=0.0, **settings).trainer(task)
            trainer.compute_loss().backward()
        gradients.append(trainer.encoder.first.weight.grad)
    assert_close(*gradients)


def test_node_information_matches_closed_form():
    critic = NodeInformation(1, 1)
    critic.weight.data.fill_(1)
    nodes = torch.tensor([[1.0], [3.0], [-1.0]])
    embeddings = torch.tensor([[2.0], [0.5]])
    encoding = Encoding(embeddings, nodes, Segments(np.array([2, 1]), "cpu"))

    def compute_node_loss(positive_score, negative_score):
        return np.logaddexp(0, -positive_score) + np.logaddexp(0, negative_score)

    first_instance_loss = (compute_node_loss(2, 0.5) + compute_node_loss(6, 1.5)) / 2
    expected = -(first_instance_loss + compute_node_loss(-0.5, -2)) / 2
    assert critic([encoding], embeddings, embeddings.flip(0)).item() == pytest.approx(expected)


def test_kl_divergence_matches_closed_form():
    instance_logits = torch.tensor([[0.5, 0.5]]).log()
    link_logits = torch.tensor([[0.25, 0.75]]).log()
    expected = 0.5 * np.log(2) + 0.5 * np.log(2 / 3)
    assert compute_kl_divergence(instance_logits, link_logits).item() == pytest.approx(expected)


def test_training_increases_both_information_terms(task):
    trainer = Seal(alpha=0.5).trainer(task)
    indices = np.arange(len(task.graph))

    def estimate_information():
        output = trainer.eval().compute_output()
        critics = trainer.network.information
        encodings = [trainer.encoder(block) for block in trainer.store.blocks]
        node_information = critics.node_information(encodings, output.embeddings, indices)
        link_information = critics.link_information(
            output.embeddings, output.logits, trainer._full_graph.links, indices
        )
        return np.array([node_information.item(), link_information.item()])

    initial_estimates = estimate_information()
    trainer.continue_training(150, 1.0)
    # An uninformative critic scores at most -2 ln 2.
    assert (estimate_information() > np.maximum(initial_estimates, -2 * np.log(2)) + 0.1).all()


def test_learning_rate_follows_cosine_decay(task):
    model = torch.nn.Linear(1, 1)
    initial_bias = model.bias.item()
    optimiser = torch.optim.SGD(model.parameters(), 0.1)
    schedule = Schedule(2, cosine=True, rate_scale=0.5)
    train_model(task, model, optimiser, model.bias.sum, None, schedule)
    assert initial_bias - model.bias.item() == pytest.approx(0.05 + 0.025)


def test_early_stopping_restores_best_weights(toy, task):
    model = torch.nn.Linear(1, 1)
    one_hot_labels = torch.eye(3)[toy.graph.y[task.valid].tolist()]
    logit_scales = iter([1, 2, 5, 4, 3, 2, 9])
    bias_history = []

    def compute_logits():
        bias_history.append(model.bias.item())
        return next(logit_scales) * one_hot_labels

    schedule = Schedule(7, loss_window=2, select_by_loss=True)
    optimiser = create_adam(model.parameters(), 0.1)
    assert train_model(task, model, optimiser, model.bias.sum, compute_logits, schedule) == 5
    assert [step for step, _ in task.curves["validation_loss"]] == [1, 2, 3, 4, 5]
    assert model.bias.item() == bias_history[2] != bias_history[-1]
