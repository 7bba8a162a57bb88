"""`collective`'s last step, which learns from the unlabelled instances.

The stacking weights are fitted on the training instances. The target instances may be further from
any label, or differently distributed, so three corrections are weighted on the validation set.
"""

import numpy as np
from scipy import optimize, special

from hgbench import Task
from hgbench.core.metrics import MIN_PROBABILITY
from hgbench.ops.bags import l2_normalise_rows
from hgbench.ops.propagation import normalise_symmetrically, propagate

from .base_models import SCORES_TO_LOGITS, BaseModel
from .stacking import StackedPrediction, add_weighted_scores, clamp_labels, compute_class_marginals
from .views import Modality

_DAMPING = 0.9
_PROPAGATION_STEPS = 12
_RIDGE_PENALTY = 3.0
_SHRINKAGE = 3.0
"""The L2 penalty on the weights, in nats, which limits the effect of a small validation set."""


def correct_shift(
    task: Task, prediction: StackedPrediction, modalities: list[Modality], use_links: bool
) -> StackedPrediction:
    """Add weighted prior, self-training and link-smoothing corrections to the log probabilities."""
    clamped = clamp_labels(task, prediction.probabilities, task.train)
    corrections: list[tuple[dict[str, float], np.ndarray]] = [
        ({}, _compute_prior_correction(task, clamped))
    ]
    corrections += [
        ({modality.kind: 1.0}, _compute_self_training_scores(clamped, modality.components))
        for modality in modalities
    ]
    if use_links:
        corrections.append(({"links": 1.0}, _compute_smoothed_scores(task, clamped)))
    log_probabilities = np.log(prediction.probabilities.clip(MIN_PROBABILITY))
    exponent, *weights = _fit_weights(
        task, [log_probabilities, *(scores for _, scores in corrections)]
    )
    correction_models = [
        (weight, BaseModel.from_scores(kind_fractions, scores, task.train))
        for weight, (kind_fractions, scores) in zip(weights, corrections, strict=True)
    ]
    rescaled_models = [(exponent * weight, model) for weight, model in prediction.weighted_models]
    logits = add_weighted_scores(exponent * log_probabilities, correction_models)
    return StackedPrediction(special.softmax(logits, axis=1), rescaled_models + correction_models)


def _fit_weights(task: Task, score_matrices: list[np.ndarray]) -> list[float]:
    """Fit non-negative weights on the validation set, shrunk towards (1, 0, …, 0)."""
    stacked = np.array([scores[task.valid] for scores in score_matrices], float)
    prior_weights = np.eye(len(score_matrices))[0]

    def compute_loss(weights: np.ndarray) -> float:
        loss = task.validate(special.softmax(np.tensordot(weights, stacked, 1), axis=1)).loss
        return len(task.valid) * loss + _SHRINKAGE * np.square(weights - prior_weights).sum()

    bounds = [(0, None)] * len(score_matrices)
    return list(optimize.minimize(compute_loss, prior_weights, bounds=bounds).x.tolist())


def _compute_prior_correction(task: Task, probabilities: np.ndarray) -> np.ndarray:
    """Return logits that move the predicted class frequencies towards those of the labels."""
    label_counts = np.bincount(task.labels, minlength=probabilities.shape[1])
    label_frequencies = (label_counts + 0.1) / len(task.labels)
    indices = np.union1d(task.train, task.targets)
    predicted_frequencies = compute_class_marginals(probabilities[indices])
    logits = 2 * np.log(label_frequencies / predicted_frequencies).astype(np.float32)
    return np.broadcast_to(logits, probabilities.shape)


def _compute_self_training_scores(probabilities: np.ndarray, components: np.ndarray) -> np.ndarray:
    """Return leave-one-out ridge predictions of `probabilities` from the SVD `components`."""
    design = l2_normalise_rows(components)
    design -= design.mean(0, dtype=float)
    targets = probabilities - compute_class_marginals(probabilities)
    gram = (design.T @ design).astype(float) + _RIDGE_PENALTY * np.eye(design.shape[1])
    solved = design @ np.linalg.inv(gram).astype(np.float32)
    leverage = np.einsum("ij,ij->i", solved, design)[:, None]
    return SCORES_TO_LOGITS * (solved @ (design.T @ targets) - leverage * targets) / (1 - leverage)


def _compute_smoothed_scores(task: Task, probabilities: np.ndarray) -> np.ndarray:
    """Return the log ratio of the multi-hop propagated `probabilities` to the class marginals."""
    mass = propagate(
        normalise_symmetrically(task.graph.links), probabilities, _DAMPING, _PROPAGATION_STEPS
    )
    marginals = compute_class_marginals(probabilities)
    return np.log(mass / mass.sum(1, keepdims=True) / marginals + 0.05)
