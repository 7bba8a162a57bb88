"""Correction for class frequencies that differ between labelled and unlabelled instances.

Users often label a similar number of instances of each class, however rare, and a model then learns
those frequencies as its prior.
"""

import numpy as np
from scipy import stats

CORRECTION_STEPS = 3
"""The number of expectation-maximisation steps. Convergence amplifies a weak model's errors."""
_PRIOR_ROWS_PER_CLASS = 10
"""The pseudo-count of the labelled frequencies, which limits the effect of few unlabelled rows."""
_BALANCE_RAMP = (0.8, 0.95)
_LOG_P_RAMP = (1.5, 3.0)
_VARIANCE_FLOOR = 1e-6


def estimate_class_weights(
    probabilities: np.ndarray, class_counts: np.ndarray, steps: int = CORRECTION_STEPS
) -> np.ndarray:
    """Estimate each class's unlabelled frequency divided by its labelled frequency.

    This is the expectation-maximisation of Saerens et al. (2002) on the unlabelled rows'
    `probabilities`. A class with no label gets the weight 1.
    """
    frequencies = class_counts / class_counts.sum()
    prior_row_count = _PRIOR_ROWS_PER_CLASS * len(frequencies)
    weights = np.ones(len(frequencies))
    for _ in range(steps):
        expected_counts = weights * ((1 / (probabilities @ weights)) @ probabilities)
        estimates = (expected_counts + prior_row_count * frequencies) / (
            len(probabilities) + prior_row_count
        )
        weights = np.divide(estimates, frequencies, np.ones_like(weights), where=class_counts > 0)
    return weights


def reweight_classes(probabilities: np.ndarray, class_weights: np.ndarray) -> np.ndarray:
    """Multiply each column by its class weight, and normalise the rows."""
    weighted = probabilities * class_weights
    weighted /= weighted.sum(1, keepdims=True)
    return weighted


def score_balance(class_counts: np.ndarray) -> float:
    """Rate from 0 to 1 how nearly most classes have as many labels as the largest one."""
    counts = np.sort(class_counts[class_counts > 0])
    return float(np.interp(counts[(len(counts) - 1) // 2] / counts[-1], _BALANCE_RAMP, (0, 1)))


def score_prediction_shift(
    labelled: np.ndarray, unlabelled: np.ndarray, labelled_size: float, unlabelled_size: float
) -> float:
    """Rate from 0 to 1 the evidence that two samples of probabilities differ in their means.

    It is a ramp over the p-value of a chi-squared test, so that one more label changes little.
    The sizes are effective sample sizes.
    """
    difference = labelled.mean(0) - unlabelled.mean(0)
    covariance = (np.cov(labelled.T, bias=True) + np.cov(unlabelled.T, bias=True)) / 2
    covariance += _VARIANCE_FLOOR * np.eye(len(difference))
    statistic = difference @ np.linalg.solve(covariance, difference)
    statistic /= 1 / labelled_size + 1 / unlabelled_size
    log_p_value = stats.chi2.logsf(statistic, len(difference) - 1) / np.log(10)
    return float(np.interp(-log_p_value, _LOG_P_RAMP, (0, 1)))
