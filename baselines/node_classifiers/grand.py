"""The network and the loss of `grand`."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from hgbench import Task
from hgbench.nn import backend
from hgbench.nn.backend import apply_dropout, select_rows
from hgbench.nn.dense import Dense
from hgbench.nn.layers import apply_weight
from hgbench.nn.norms import NodeNorm
from hgbench.nn.propagation import normalise_links
from hgbench.nn.sparse import SparseMatrix, as_operand
from hgbench.nn.training import Schedule, create_cross_entropy, to_probabilities, train_model
from hgbench.ops.summary import summarise_instances

_VARIANCE_EPSILON = 1e-5
"""The default `eps` of torch's batch normalisation."""


class DropoutRates(NamedTuple):
    """The dropout probabilities of whole instances, propagated features and hidden units."""

    rows: float
    inputs: float
    hidden: float


class GrandNetwork(nn.Module):
    """GRAND, with the first linear layer applied before the propagation.

    The propagation then has `hidden_channels` columns, and no step materialises the propagated
    inputs. Their dropout is replaced by Gaussian noise of equal variance on the first layer's
    output (Wang and Manning, 2013), and their batch normalisation uses fixed statistics.
    """

    def __init__(
        self,
        task: Task,
        hidden_channels: int,
        hops: int,
        dropout_rates: DropoutRates,
        batch_norm: bool,
    ) -> None:
        super().__init__()
        features = summarise_instances(task)
        self.x = as_operand(features, task.device)
        feature_count = features.shape[1]
        self.links = SparseMatrix.from_scipy(task.cached(normalise_links), symmetric=True)
        self.first = nn.Linear(feature_count, hidden_channels)
        self.second = Dense(hidden_channels, task.graph.num_classes)
        self.norm = NodeNorm(hidden_channels) if batch_norm else None
        self.hops = hops
        self.dropout_rates = dropout_rates
        if batch_norm or dropout_rates.inputs:
            dense_features = features if isinstance(features, np.ndarray) else features.toarray()
            sample = self._propagate(backend.to_tensor(dense_features, task.device), 1, True)
            if batch_norm:
                self.mean = sample.mean(0)
                self.std = (sample.var(0) + _VARIANCE_EPSILON).sqrt()
                self.gain = nn.Parameter(torch.ones(feature_count))
                self.shift = nn.Parameter(torch.zeros(feature_count))
                sample = (sample - self.mean) / self.std
            self.squared_inputs = sample.square()

    def forward(self, sample_count: int = 1) -> Tensor:
        """Return [instances, samples, classes] logits. One product with Â serves all samples."""
        weight = self.first.weight.T
        bias: Tensor = self.first.bias
        scaled_weight = weight if self.norm is None else weight * self.gain[:, None]
        folded_weight = scaled_weight
        if self.norm is not None:
            folded_weight = scaled_weight / self.std[:, None]
            bias = bias + self.shift @ weight - self.mean @ folded_weight
        activations = self._propagate(
            apply_weight(self.x, folded_weight), sample_count, self.training
        )
        activations = activations.unflatten(1, (sample_count, -1)) + bias
        if self.training and self.dropout_rates.inputs:
            variance = apply_weight(self.squared_inputs, scaled_weight.square())
            if self.norm is not None:
                variance = variance + self.shift.square() @ weight.square()
            input_dropout = self.dropout_rates.inputs
            noise_std = (input_dropout / (1 - input_dropout) * variance + 1e-12).sqrt()
            activations = activations + noise_std[:, None] * torch.randn_like(activations)
        hidden = activations.flatten(0, 1).relu()
        hidden = hidden if self.norm is None else self.norm(hidden)
        logits = self.second(apply_dropout(hidden, self.dropout_rates.hidden, self.training))
        return logits.unflatten(0, (-1, sample_count))

    def _propagate(self, values: Tensor, sample_count: int, drop_rows: bool) -> Tensor:
        """Return the mean of Âᵏ `values` over k, with the samples concatenated column-wise."""
        # As in the paper, training does not rescale the retained rows; evaluation scales all rows
        # down.
        row_mask = apply_dropout(
            values.new_ones(len(values), sample_count, 1), self.dropout_rates.rows, drop_rows
        )
        row_scales = row_mask * (1 - self.dropout_rates.rows) / (self.hops + 1)
        total = power = (values[:, None] * row_scales).flatten(1)
        for _ in range(self.hops):
            power = self.links @ power
            total = total + power
        return total


def compute_consistency_loss(logits: Tensor, temperature: float) -> Tensor:
    """Return the mean of ‖p - q‖² over instances and samples, where q is the sharpened mean."""
    sample_probabilities = logits.softmax(2)
    mean = sample_probabilities.detach().mean(1, keepdim=True)
    sharpened = (mean.clamp(min=1e-30).log() / temperature).softmax(2)
    return (sample_probabilities - sharpened).square().sum(2).mean()


def fit_grand(
    task: Task,
    model: GrandNetwork,
    optimiser: Optimizer,
    schedule: Schedule,
    sample_count: int,
    temperature: float,
    consistency_weight: float,
) -> np.ndarray:
    """Train on the cross-entropy plus the consistency loss, and return the probabilities."""
    cross_entropy = create_cross_entropy(task)
    labels = np.repeat(task.labels, sample_count)

    def compute_loss() -> Tensor:
        logits = model(sample_count)
        supervised_loss = cross_entropy(select_rows(logits, task.train).flatten(0, 1), labels)
        return supervised_loss + consistency_weight * compute_consistency_loss(logits, temperature)

    train_model(
        task,
        model,
        optimiser,
        compute_loss,
        lambda: select_rows(model()[:, 0], task.valid),
        schedule,
    )
    with torch.no_grad():
        return to_probabilities(model()[:, 0])
