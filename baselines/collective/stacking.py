"""Stacking and calibration of `collective`'s base models."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from hgbench import Task
from hgbench.core.metrics import MIN_PROBABILITY, compute_log_losses

from .base_models import BaseModel, get_evaluable_mask

_MAX_SCORE_COUNT = 2_000_000
"""The bound on training rows times classes. A sample suffices to fit the few weights."""
_MIN_VIEW_LOSS_REDUCTION = 1
"""The log loss, in nats, that a view must remove on a large graph, where it takes seconds."""
_LINK_MODEL_FRACTIONS = (1, 0.75, 0.5)
_INVERSE_TEMPERATURES = (1, 0.8, 0.9, 1.15, 1.3, 1.5, 1.75)

WeightedModels = list[tuple[float, BaseModel]]


class StackedPrediction(NamedTuple):
    """The class probabilities of a stack."""

    probabilities: np.ndarray
    weighted_models: WeightedModels
    """The base models and messages that the probabilities were computed from."""


class Stacker:
    """softmax(bias + Σ weight * scores), with non-negative weights fitted on the training rows.

    The weights shrink towards 0, or towards uniform weights in proportion to the fraction of rows
    that are not evaluable.
    """

    def __init__(self, task: Task, held_out_scores: Sequence[np.ndarray], shrinkage: float) -> None:
        model_count = len(held_out_scores)
        class_count = task.graph.num_classes
        is_evaluable = get_evaluable_mask(task)
        sample_weights = task.class_weights[task.labels]
        log_prior = np.log(np.bincount(task.labels, sample_weights, class_count) + 0.1)
        prior_parameters = np.repeat(
            [(1 - is_evaluable.mean()) / max(1, model_count), 0], [model_count, class_count]
        )
        indices = np.random.default_rng(0).permutation(np.flatnonzero(is_evaluable))
        indices = indices[: _MAX_SCORE_COUNT // class_count]
        stacked = np.array([scores[indices] for scores in held_out_scores], float).reshape(
            model_count, len(indices), class_count
        )
        one_hot_labels = np.eye(class_count)[task.labels[indices]]
        sample_weights = sample_weights[indices, None]

        def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            weights = parameters[:model_count]
            bias = parameters[model_count:]
            logits = np.tensordot(weights, stacked, 1) + bias + log_prior
            log_probabilities = special.log_softmax(logits, axis=1)
            errors = sample_weights * (np.exp(log_probabilities) - one_hot_labels)
            gradient = np.append(np.tensordot(stacked, errors, 2), errors.sum(0))
            deviation = parameters - prior_parameters
            log_likelihood = (sample_weights * one_hot_labels * log_probabilities).sum()
            loss = shrinkage * deviation @ deviation - log_likelihood
            return loss, gradient + 2 * shrinkage * deviation

        bounds = [(0, None)] * model_count + [(None, None)] * class_count
        solution = optimize.minimize(
            compute_loss_and_gradient, prior_parameters, jac=True, bounds=bounds
        )
        self.weights = solution.x[:model_count].tolist()
        self.loss = float(solution.fun)
        self.bias = (solution.x[model_count:] + log_prior).astype(np.float32)


def add_weighted_scores(initial_logits: np.ndarray, weighted_models: WeightedModels) -> np.ndarray:
    """Return `initial_logits` + Σ weight * scores, without evaluating models of weight 0."""
    logits = np.array(initial_logits, np.float32)
    for weight, model in weighted_models:
        if weight:
            logits += weight * model.scores
    return logits


def clamp_labels(task: Task, probabilities: np.ndarray, known_indices: np.ndarray) -> np.ndarray:
    """Return a copy of `probabilities` with one-hot labels in the rows `known_indices`."""
    clamped = probabilities.copy()
    clamped[known_indices] = 0
    clamped[known_indices, task.graph.y[known_indices]] = 1
    return clamped


def compute_class_marginals(probabilities: np.ndarray) -> np.ndarray:
    """Return the mean probability of each class, bounded away from 0."""
    return probabilities.mean(0, dtype=float).clip(1e-6).astype(np.float32)


def prune_base_models(task: Task, models: list[BaseModel], shrinkage: float) -> list[BaseModel]:
    """Drop the models that barely reduce the loss, trying them in ascending order of weight."""
    stacker = Stacker(task, [model.held_out_scores for model in models], shrinkage)
    for _, candidate in sorted(zip(stacker.weights, models, strict=True), key=lambda pair: pair[0]):
        remaining = [model for model in models if model is not candidate]
        reduced_stacker = Stacker(task, [model.held_out_scores for model in remaining], shrinkage)
        loss_reduction = reduced_stacker.loss - stacker.loss
        if loss_reduction < _MIN_VIEW_LOSS_REDUCTION * get_evaluable_mask(task).mean():
            models = remaining
            stacker = reduced_stacker
    return models


def compute_total_log_loss(
    task: Task, train_probabilities: np.ndarray, valid_probabilities: np.ndarray
) -> float:
    """Sum the log loss over the evaluable training instances and the validation instances."""
    sample_weights = task.class_weights[task.labels] * get_evaluable_mask(task)
    training_loss = compute_log_losses(task.labels, train_probabilities) @ sample_weights
    return float(training_loss + len(task.valid) * task.validate(valid_probabilities).loss)


def blend_and_calibrate(
    task: Task, with_links: StackedPrediction, without_links: StackedPrediction
) -> StackedPrediction:
    """Return the tempered geometric blend of two predictions with the lowest total log loss.

    The penalty on the weights makes predictions underconfident, and messages can make them
    overconfident.
    """

    def blend(exponents: tuple[float, float], indices: np.ndarray | slice) -> np.ndarray:
        logits = sum(
            exponent * np.log(prediction.probabilities[indices].clip(MIN_PROBABILITY))
            for exponent, prediction in zip(exponents, (with_links, without_links), strict=True)
        )
        return special.softmax(logits, axis=1)

    def compute_loss(exponents: tuple[float, float]) -> float:
        return compute_total_log_loss(
            task, blend(exponents, task.train), blend(exponents, task.valid)
        )

    candidates = [
        (inverse_temperature * fraction, inverse_temperature * (1 - fraction))
        for fraction in _LINK_MODEL_FRACTIONS
        for inverse_temperature in _INVERSE_TEMPERATURES
    ]
    exponents = min(candidates, key=compute_loss)
    weighted_models = [
        (exponent * weight, model)
        for exponent, prediction in zip(exponents, (with_links, without_links), strict=True)
        for weight, model in prediction.weighted_models
    ]
    return StackedPrediction(blend(exponents, slice(None)), weighted_models)
