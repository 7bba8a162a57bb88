"""The network of `linkx`. Its rows are independent, so training reads only the labelled rows."""

import numpy as np
import torch
from torch import Tensor, nn

from hgbench import Task
from hgbench.nn.backend import apply_dropout
from hgbench.nn.dense import Dense
from hgbench.nn.layers import apply_weight, create_glorot_parameter
from hgbench.nn.sparse import SparseMatrix, as_operand, drop_entries
from hgbench.nn.training import (
    Schedule,
    create_adam,
    create_cross_entropy,
    to_probabilities,
    train_model,
)
from hgbench.ops.bags import l2_normalise_rows
from hgbench.ops.summary import summarise_instances

Operand = Tensor | SparseMatrix


class LinkXNetwork(nn.Module):
    """Embeds the adjacency row and the features separately, and classifies their combination."""

    def __init__(
        self,
        instance_count: int,
        in_channels: int,
        hidden_channels: int,
        class_count: int,
        dropout_rate: float,
    ) -> None:
        super().__init__()
        self.link_weight = create_glorot_parameter(instance_count, hidden_channels)
        self.feature_weight = create_glorot_parameter(in_channels, hidden_channels)
        self.mix = Dense(2 * hidden_channels, hidden_channels)
        self.dropout_rate = dropout_rate
        self.first = Dense(hidden_channels, hidden_channels, relu=True)
        self.second = Dense(hidden_channels, class_count)

    def forward(self, links: Operand, inputs: Operand) -> Tensor:
        link_embeddings = apply_weight(
            drop_entries(links, self.dropout_rate, self.training), self.link_weight
        )
        feature_embeddings = apply_weight(
            drop_entries(inputs, self.dropout_rate, self.training), self.feature_weight
        )
        concatenated = torch.cat([link_embeddings, feature_embeddings], dim=1)
        mixed = (self.mix(concatenated) + link_embeddings + feature_embeddings).relu()
        return self.second(apply_dropout(self.first(mixed), self.dropout_rate, self.training))


def fit_linkx(
    task: Task,
    hidden_channels: int,
    dropout_rate: float,
    learning_rate: float,
    weight_decay: float,
    epochs: int,
) -> np.ndarray:
    """Train a `LinkXNetwork`, and return the probabilities of all instances."""
    graph = task.graph
    features = summarise_instances(task)
    links = l2_normalise_rows(graph.links)
    model = LinkXNetwork(
        len(graph), features.shape[1], hidden_channels, graph.num_classes, dropout_rate
    ).to(task.device)
    training_inputs, validation_inputs, full_inputs = (
        [as_operand(matrix[indices], task.device) for matrix in (links, features)]
        for indices in (task.train, task.valid, np.arange(len(graph)))
    )
    cross_entropy = create_cross_entropy(task)
    labels = task.labels
    optimiser = create_adam(model.parameters(), learning_rate, weight_decay)
    schedule = Schedule(epochs, 2)
    train_model(
        task,
        model,
        optimiser,
        lambda: cross_entropy(model(*training_inputs), labels),
        lambda: model(*validation_inputs),
        schedule,
    )
    with torch.no_grad():
        return to_probabilities(model(*full_inputs))
