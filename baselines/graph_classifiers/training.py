"""Training of an encoder and a head on the labelled instances only."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hgbench import Task
from hgbench.nn.batches import BatchLoader, InstanceFeatures, iterate_shuffled_batches
from hgbench.nn.dense import ClassificationHead
from hgbench.nn.stored import encode_blocks, get_primary_output, record_details
from hgbench.nn.training import (
    Schedule,
    create_adam,
    create_cross_entropy,
    to_probabilities,
    train_model,
)

_MAX_STEPS = 2000
_VALIDATION_COUNT = 15
_WARM_UP_FRACTION = 0.2


class TrainingConfig(NamedTuple):
    """The hyperparameters of mini-batch training."""

    epochs: int
    batch_size: int
    learning_rate: float
    dropout: float
    weight_decay: float
    label_smoothing: float = 0.0
    decoupled: bool = False
    """Whether to use AdamW with a one-cycle schedule instead of Adam with cosine decay."""

    def build_schedule(self, label_count: int) -> Schedule:
        steps_per_epoch = -(-label_count // self.batch_size)
        step_count = min(_MAX_STEPS, self.epochs * steps_per_epoch)
        return Schedule(
            step_count,
            max(1, step_count // _VALIDATION_COUNT),
            cosine=True,
            warmup_fraction=_WARM_UP_FRACTION if self.decoupled else 0,
        )


def fit_encoder(
    task: Task,
    loader: BatchLoader,
    encoder: Any,
    config: TrainingConfig,
    embedding_size: int | None,
    penalty: float = 0.0,
) -> np.ndarray:
    """Train `encoder` with a classification head, and return the class probabilities.

    Instances outside `task.targets` are not encoded, and get uniform probabilities.
    """
    class_count = task.graph.num_classes
    instance_features = InstanceFeatures(task)
    head = ClassificationHead(
        encoder.out_channels + instance_features.feature_count,
        embedding_size,
        class_count,
        config.dropout,
    )
    model = nn.ModuleList([encoder, head]).to(task.device)
    batches = iterate_shuffled_batches(task.train, config.batch_size)
    cross_entropy = create_cross_entropy(task, config.label_smoothing)
    validation_blocks = loader.load_blocks(task.valid)

    def compute_loss() -> Tensor:
        indices = next(batches)
        encoding = encoder(loader.load_batch(indices))
        vectors = instance_features.append_to(get_primary_output(encoding), indices)
        loss = cross_entropy(head(head.embed(vectors)), task.graph.y[indices])
        return loss + penalty / len(indices) * encoding.compute_penalty() if penalty else loss

    def compute_validation_logits() -> Tensor:
        return head(
            head.embed(
                instance_features.append_to(encode_blocks(encoder, validation_blocks), task.valid)
            )
        )

    optimiser = create_adam(
        model.parameters(), config.learning_rate, config.weight_decay, config.decoupled
    )
    train_model(
        task,
        model,
        optimiser,
        compute_loss,
        compute_validation_logits,
        config.build_schedule(len(task.train)),
    )
    indices = np.arange(len(task.graph)) if task.detailed else task.targets
    predictions = np.full((len(task.graph), class_count), 1 / class_count)
    with torch.no_grad():
        blocks = loader.load_blocks(indices)
        embeddings = head.embed(
            instance_features.append_to(encode_blocks(encoder, blocks), indices)
        )
        predictions[indices] = to_probabilities(head(embeddings))
    record_details(task, encoder, blocks, embeddings)
    return predictions
