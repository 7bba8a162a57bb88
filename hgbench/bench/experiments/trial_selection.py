"""Select tuning trials without overfitting the validation set.

With a few hundred validation labels the score moves in discrete steps, and the maximum over many
trials is mostly noise. So trials are ranked by a smoothed accuracy, and the best one must then beat
the initial settings again: on other splits' validation sets or, with one split, with other seeds.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from hgbench.core.metrics import MIN_PROBABILITY
from hgbench.core.task import compute_class_weights

_RELATIVE_TEMPERATURE = 0.25
"""The temperature of the sigmoid, as a fraction of the median absolute margin."""
_MIN_Z_SCORE = 1.0
"""The number of standard errors by which a candidate must beat the initial settings."""


def compute_soft_accuracy(
    probabilities: np.ndarray, y_true: np.ndarray, balanced: bool
) -> np.ndarray:
    """Return, per instance, the sigmoid of the true class's log margin over the best other class.

    Margins are scaled by their median magnitude, so sharpening all probabilities has no effect.
    If `balanced`, the values are weighted so that each class contributes equally to their mean.
    """
    log_probabilities = np.log(probabilities.clip(MIN_PROBABILITY))
    indices = np.arange(len(y_true))
    true_log_probabilities = log_probabilities[indices, y_true]
    log_probabilities[indices, y_true] = np.log(MIN_PROBABILITY)
    margins = true_log_probabilities - log_probabilities.max(1)
    temperature = max(1e-9, _RELATIVE_TEMPERATURE * np.median(np.abs(margins)))
    class_weights = compute_class_weights(y_true, probabilities.shape[1], balanced)
    return special.expit(margins / temperature) * class_weights[y_true]


def is_significantly_better(
    instance_gains: Sequence[np.ndarray], score_gains: Sequence[float]
) -> bool:
    """Return whether a candidate should replace the initial settings.

    Args:
        instance_gains: For each final-round run, each validation instance's gain in soft accuracy.
        score_gains: For each final-round run, the gain in the dataset's metric.
    """
    pooled_gains = np.concatenate(instance_gains)
    standard_error = pooled_gains.std() / np.sqrt(len(pooled_gains))
    return bool(pooled_gains.mean() > _MIN_Z_SCORE * standard_error and np.mean(score_gains) >= 0)
