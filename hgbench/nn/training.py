"""The training loop shared by all neural methods."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import special
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LambdaLR

from hgbench.core.errors import HGBenchError
from hgbench.core.task import Task, ValidationResult
from hgbench.nn import backend
from hgbench.nn.layers import count_parameters
from hgbench.system.clock import CLOCK


@dataclass(frozen=True)
class Schedule:
    """The learning rate schedule, validation interval and stopping rule of `train_model`.

    Args:
        steps: The maximum number of optimiser steps.
        validate_every: The number of steps between validations. The last step is always validated.
        cosine: Decay the learning rate to 0 along half a cosine period.
        rate_scale: A constant factor on the optimiser's learning rate.
        loss_window: Stop when the validation loss exceeds the mean of this many preceding
            validation losses (Kipf and Welling).
        select_by_loss: Restore the weights with the lowest validation loss, not the best score.
        warmup_fraction: The fraction of `steps` over which the learning rate rises from 0.
        max_steps_without_improvement: Stop when neither the validation score nor the validation
            loss has improved for this many steps. It overrides `loss_window`.
        step_offset: Added to the logged step numbers, to continue the curves of earlier training.

    Example:
        >>> from hgbench.nn.training import Schedule
        >>> Schedule(100, validate_every=10, cosine=True).compute_rate_factor(50)
        0.5
    """

    steps: int
    validate_every: int = 1
    cosine: bool = False
    rate_scale: float = 1.0
    loss_window: int | None = None
    select_by_loss: bool = False
    warmup_fraction: float = 0.0
    max_steps_without_improvement: int | None = None
    step_offset: int = 0

    def compute_rate_factor(self, step: int) -> float:
        """Compute the factor on the optimiser's learning rate at the zero-based `step`."""
        decay = (1 + math.cos(math.pi * step / self.steps)) / 2 if self.cosine else 1
        warmup = min(1, (step + 1) / max(1, self.warmup_fraction * self.steps))
        return self.rate_scale * decay * warmup

    def should_stop(self, validations: list[ValidationResult]) -> bool:
        """Return whether to stop early, given all `validations` so far."""
        if self.max_steps_without_improvement:
            best_score_index = np.argmax([validation.score for validation in validations])
            best_loss_index = np.argmin([validation.loss for validation in validations])
            validations_since_best = len(validations) - 1 - max(best_score_index, best_loss_index)
            steps_since_best = validations_since_best * self.validate_every
            return bool(steps_since_best >= self.max_steps_without_improvement)
        if not self.loss_window or len(validations) <= self.loss_window:
            return False
        *previous_losses, latest_loss = (
            validation.loss for validation in validations[-self.loss_window - 1 :]
        )
        return latest_loss > sum(previous_losses) / len(previous_losses)


def create_adam(
    parameters: Iterable[Any], rate: float, weight_decay: float = 0.0, decoupled: bool = False
) -> Optimizer:
    """Create a fused Adam optimiser.

    Args:
        parameters: The parameters, or parameter groups, to optimise.
        rate: The learning rate.
        weight_decay: The L2 penalty.
        decoupled: Use decoupled weight decay, which is AdamW.

    Example:
        >>> from hgbench.nn.training import create_adam
        >>> type(create_adam(torch.nn.Linear(2, 2).parameters(), 0.01, decoupled=True)).__name__
        'AdamW'
    """
    # The first optimiser of a process imports torch's compiler, which must not be timed.
    with CLOCK.suspend():
        optimiser_class = torch.optim.AdamW if decoupled else torch.optim.Adam
        return optimiser_class(parameters, rate, weight_decay=weight_decay, fused=True)


def to_probabilities(logits: Tensor) -> np.ndarray:
    """Convert logits to an array of class probabilities.

    Args:
        logits: [instances, classes], on any device.

    Example:
        >>> from hgbench.nn.training import to_probabilities
        >>> to_probabilities(torch.zeros(1, 2)).tolist()
        [[0.5, 0.5]]
    """
    return special.softmax(backend.to_numpy(logits), axis=1)


def create_cross_entropy(
    task: Task, smoothing: float = 0.0
) -> Callable[[Tensor, np.ndarray], Tensor]:
    """Create a function that computes the mean cross-entropy of logits and class indices.

    Args:
        task: Supplies the device, and the class weights if `task.balanced`.
        smoothing: The label smoothing.

    Example:
        >>> from hgbench.nn.training import create_cross_entropy
        >>> data = hgbench.load("synthetic")
        >>> task = hgbench.Task.of(data.graph, data.splits[0])
        >>> logits = torch.zeros(len(task.train), task.graph.num_classes)
        >>> create_cross_entropy(task)(logits, task.labels).shape
        torch.Size([])
    """
    class_weights = backend.to_tensor(task.class_weights, task.device) if task.balanced else None

    def compute_cross_entropy(logits: Tensor, labels: np.ndarray) -> Tensor:
        y_true = backend.to_tensor(labels, task.device)
        if not smoothing:
            total = functional.cross_entropy(logits, y_true, class_weights, reduction="sum")
            return total / len(labels)
        # torch would also weight the smoothing term, which biases every row towards rare classes.
        losses = functional.cross_entropy(
            logits, y_true, reduction="none", label_smoothing=smoothing
        )
        return (losses if class_weights is None else losses * class_weights[y_true]).mean()

    return compute_cross_entropy


@contextmanager
def _flush_denormals() -> Iterator[None]:
    """Flush denormals to 0. Weight decay produces them, and they slow a CPU down many times."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@_flush_denormals()
def train_model(
    task: Task,
    model: nn.Module,
    optimiser: Optimizer,
    compute_loss: Callable[[], Tensor],
    compute_validation_logits: Callable[[], Tensor] | None,
    schedule: Schedule,
) -> int:
    """Train `model`, log the learning curves, and leave it in eval mode with its best weights.

    Args:
        task: Scores the validations, and receives the curves and the parameter count.
        model: The module to train.
        optimiser: An optimiser of the parameters of `model`.
        compute_loss: Returns the training loss of one step.
        compute_validation_logits: Returns the logits of the instances `task.valid`. If None, there
            is no validation and `model` keeps its last weights.
        schedule: The number of steps, the learning rate schedule and the stopping rule.

    Returns:
        The number of completed steps.

    Example:
        >>> from hgbench.nn.training import Schedule, create_adam, train_model
        >>> data = hgbench.load("synthetic")
        >>> task = hgbench.Task.of(data.graph, data.splits[0])
        >>> model = torch.nn.Linear(1, 1)
        >>> optimiser = create_adam(model.parameters(), 0.1)
        >>> train_model(task, model, optimiser, lambda: model.bias.abs().sum(), None, Schedule(5))
        5
    """
    if schedule.steps < 1:
        raise HGBenchError(
            f"The number of steps or epochs must be at least 1; got {schedule.steps}."
        )
    scheduler = LambdaLR(optimiser, schedule.compute_rate_factor)
    weights = list(model.state_dict().values())
    best_weights = [weight.clone() for weight in weights]
    best_key = None
    losses = []
    validations = []
    model.train()
    for step in range(1, schedule.steps + 1):
        optimiser.zero_grad()
        loss = compute_loss()
        loss.backward()
        optimiser.step()
        scheduler.step()
        losses.append(loss.detach())
        if step % schedule.validate_every and step < schedule.steps:
            continue
        logged_step = schedule.step_offset + step
        task.log(logged_step, training_loss=sum(losses) / len(losses))
        losses.clear()
        if compute_validation_logits is None:
            continue
        model.eval()
        with torch.no_grad():
            validation = validate_logits(task, compute_validation_logits(), logged_step)
        validations.append(validation)
        model.train()
        sort_key = (-validation.loss, 0.0) if schedule.select_by_loss else validation.sort_key
        if best_key is None or sort_key > best_key:
            best_key = sort_key
            _copy_tensors(best_weights, weights)
        if schedule.should_stop(validations):
            break
    if best_key is not None:
        _copy_tensors(weights, best_weights)
    model.eval()
    task.record("parameters", count_parameters(model))
    return step


def validate_logits(task: Task, logits: Tensor, step: int) -> ValidationResult:
    """Score the `logits` of the instances `task.valid`, and log the result at `step`."""
    validation = task.validate(to_probabilities(logits))
    task.log(step, validation_loss=validation.loss, validation_score=validation.score)
    return validation


def _copy_tensors(targets: list[Tensor], sources: list[Tensor]) -> None:
    for target, source in zip(targets, sources, strict=True):
        target.copy_(source)


def fit_full_batch(
    task: Task,
    model: nn.Module,
    compute_logits: Callable[[], Tensor],
    optimiser: Optimizer,
    schedule: Schedule,
) -> np.ndarray:
    """Train `model` with full-batch cross-entropy, and return all instances' probabilities.

    Args:
        task: Supplies the training labels and the validation.
        model: The module to train.
        compute_logits: Returns the logits of all instances, [instances, classes].
        optimiser: An optimiser of the parameters of `model`.
        schedule: The number of steps, the learning rate schedule and the stopping rule.

    Example:
        >>> from hgbench.nn.training import Schedule, create_adam, fit_full_batch
        >>> data = hgbench.load("synthetic")
        >>> task = hgbench.Task.of(data.graph, data.splits[0])
        >>> x = torch.randn(len(task.graph), 8)
        >>> model = torch.nn.Linear(8, task.graph.num_classes)
        >>> optimiser = create_adam(model.parameters(), 0.01)
        >>> probabilities = fit_full_batch(task, model, lambda: model(x), optimiser, Schedule(5))
        >>> probabilities.shape == (len(task.graph), task.graph.num_classes)
        True
    """
    cross_entropy = create_cross_entropy(task)
    labels = task.labels

    def compute_loss() -> Tensor:
        return cross_entropy(backend.select_rows(compute_logits(), task.train), labels)

    def compute_validation_logits() -> Tensor:
        return backend.select_rows(compute_logits(), task.valid)

    train_model(task, model, optimiser, compute_loss, compute_validation_logits, schedule)
    with torch.no_grad():
        return to_probabilities(compute_logits())
