"""Training of a `LinkNetwork` on fixed features."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.optim import Optimizer

from hgbench import Task
from hgbench.core.seeding import seed_global_rngs
from hgbench.core.sparse import is_identity
from hgbench.nn import backend
from hgbench.nn.layers import LinkNetwork
from hgbench.nn.propagation import ReceptiveField
from hgbench.nn.sparse import SparseMatrix, as_operand
from hgbench.nn.training import (
    Schedule,
    create_adam,
    create_cross_entropy,
    to_probabilities,
    train_model,
)


class NetworkInputs(NamedTuple):
    """The features and the receptive field that are needed to compute a subset of the outputs."""

    x: Tensor | SparseMatrix
    field: ReceptiveField


class LinkTrainer:
    """Trains several seeds of one split, reusing the features and the receptive fields."""

    def __init__(
        self,
        task: Task,
        features: np.ndarray | sparse.csr_array,
        links: sparse.csr_array,
        depth: int,
        dropout: float,
    ) -> None:
        """Prepare the inputs of a network that propagates `depth` hops over normalised `links`."""
        self.features = features
        self.links = links
        self.depth = depth
        self.device = task.device
        # Text GCN applies no dropout to identity features. Without input dropout, training and
        # validation can reuse one forward pass of the first layer.
        self.reuses_first_layer = is_identity(features) or not dropout
        self.input_dropout = 0 if self.reuses_first_layer else dropout
        labelled_indices = np.concatenate([task.train, task.valid])
        self.training_inputs = self._select_inputs(
            labelled_indices if self.reuses_first_layer else task.train
        )
        self.validation_inputs = (
            self.training_inputs if self.reuses_first_layer else self._select_inputs(task.valid)
        )
        self.full_inputs = self._select_inputs(None)

    def _select_inputs(self, output_indices: np.ndarray | None) -> NetworkInputs:
        field = ReceptiveField(self.links, output_indices)
        input_indices = field.get_indices(self.depth)
        x = self.features if input_indices is None else self.features[input_indices]
        return NetworkInputs(as_operand(x, self.device), field)

    def fit_predict(
        self,
        task: Task,
        build_network: Callable[[int, int, float], LinkNetwork],
        schedule: Schedule,
        learning_rate: float,
        weight_decay: float,
    ) -> np.ndarray:
        """Train `build_network(feature_count, class_count, input_dropout)`, and predict."""
        with seed_global_rngs(task.seed, task.device):
            model = build_network(
                self.features.shape[1], task.graph.num_classes, self.input_dropout
            )
            model.to(task.device)
            first_layer_parameters = list(model.first.parameters())
            first_layer_ids = {id(parameter) for parameter in first_layer_parameters}
            other_parameters = [p for p in model.parameters() if id(p) not in first_layer_ids]
            parameter_groups = [
                {"params": first_layer_parameters, "weight_decay": weight_decay},
                {"params": other_parameters},
            ]
            return self._fit_predict(
                task, model, create_adam(parameter_groups, learning_rate), schedule
            )

    def _fit_predict(
        self, task: Task, model: LinkNetwork, optimiser: Optimizer, schedule: Schedule
    ) -> np.ndarray:
        labels = task.labels
        cross_entropy = create_cross_entropy(task)
        next_hidden: list[Tensor] = []

        def compute_loss() -> Tensor:
            hidden = (
                next_hidden.pop() if next_hidden else model.compute_hidden(*self.training_inputs)
            )
            return cross_entropy(
                model.compute_logits(hidden, self.training_inputs.field)[: len(labels)], labels
            )

        def compute_validation_logits() -> Tensor:
            if not self.reuses_first_layer:
                return model(*self.validation_inputs)
            with torch.enable_grad():
                next_hidden.append(model.compute_hidden(*self.training_inputs))
            return model.compute_logits(next_hidden[0], self.training_inputs.field)[len(labels) :]

        epoch_count = train_model(
            task, model, optimiser, compute_loss, compute_validation_logits, schedule
        )
        task.record("epochs", epoch_count)
        next_hidden.clear()
        with torch.no_grad():
            hidden = model.compute_hidden(*self.full_inputs)
            if task.detailed:
                task.record("embeddings", backend.to_numpy(hidden))
            return to_probabilities(model.compute_logits(hidden, self.full_inputs.field))
