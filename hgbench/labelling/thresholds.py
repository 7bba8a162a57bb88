"""Confidence thresholds above which the unlabelled rows reach a given accuracy.

Thresholds are tested in a fixed order, from high to low, and a failure ends the search (Learn then
Test; Angelopoulos et al., 2021). Taking the lowest of all that pass would multiply the risk.

A single first test often fails by chance, so failures near the start are skipped. Those tests share
most of their rows, and are conservative because counts are discrete. The resulting risk is
measured by simulation, not proved.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from hgbench.data.splits import rank_in_class

ACCURACIES = (90, 95, 99)
RISK = 0.05
"""The probability that the accepted rows are less accurate than stated."""
DECIMALS = 4
"""The number of decimals of a confidence in a CSV, and therefore of a threshold."""
_CANDIDATE_COUNT = 100
_START_RADIUS = 15
"""A failure within this many candidates of the starting candidate does not end the search."""
_EXPECTED_ERROR_FACTOR = 0.6
"""With few labels, a threshold passes only if errors are fewer than expected. So the search starts
where it would then be most significant."""
_QUADRATURE_POINTS = (np.arange(64) + 0.5) / 64


@dataclass(frozen=True)
class Sample:
    """The confidence of some rows, and the group of copies that each belongs to."""

    confidence: np.ndarray
    groups: np.ndarray


def compute_effective_size(groups: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Return Kish's effective sample size, with each group as one weighted observation."""
    totals = np.bincount(groups, weights).astype(float)
    return float(totals.sum() ** 2 / (totals @ totals)) if totals.any() else 0.0


def select_threshold(
    labelled: Sample,
    is_correct: np.ndarray,
    weightings: Sequence[np.ndarray],
    unlabelled: Sample,
    accuracy: float,
) -> float | None:
    """Return the lowest threshold that the labels support, or None.

    Args:
        labelled: The out-of-fold predictions.
        is_correct: Whether each of them is correct.
        weightings: Plausible importance weights of the labelled rows. A threshold must pass
            under all of them.
        unlabelled: The predictions that the threshold will be applied to.
        accuracy: In percent.
    """
    confidence = labelled.confidence.round(DECIMALS)
    quantiles = np.linspace(0, 1, _CANDIDATE_COUNT, endpoint=False)
    candidates = np.unique(np.quantile(confidence, quantiles, method="lower"))[::-1]
    is_accepted = confidence >= candidates[:, None]
    unlabelled_sizes = _compute_accepted_sizes(unlabelled, candidates)
    critical_rates = _compute_critical_rates(unlabelled_sizes.clip(1), 1 - accuracy / 100)

    def compute_p_values(errors: np.ndarray) -> np.ndarray:
        p_values = [
            _compute_p_values(labelled.groups, weights, is_accepted, errors, critical_rates)
            for weights in weightings
        ]
        return np.where(unlabelled_sizes > 0, np.max(p_values, axis=0), 1)

    # The order is fixed by the errors that the confidence predicts, not by the observed ones.
    start = int(compute_p_values(_EXPECTED_ERROR_FACTOR * (1 - labelled.confidence)).argmin())
    p_values = compute_p_values(1.0 - is_correct)
    threshold = None
    for index in range(max(0, start - _START_RADIUS), len(candidates)):
        if p_values[index] <= RISK:
            threshold = float(candidates[index])
        elif index >= start + _START_RADIUS:
            break
    return threshold


def _compute_accepted_sizes(sample: Sample, thresholds: np.ndarray) -> np.ndarray:
    """Return the effective size of the rows of `sample` that each of `thresholds` accepts."""
    negated_confidence = -sample.confidence.round(DECIMALS)
    order = np.argsort(negated_confidence, kind="stable")
    row_counts = np.searchsorted(negated_confidence[order], -thresholds, side="right")
    # The k-th row of a group adds 2k - 1 to the sum of the squared group sizes.
    squared_sizes = np.append(1, np.cumsum(2 * rank_in_class(sample.groups[order]) + 1))
    return row_counts**2 / squared_sizes[row_counts]


def _compute_critical_rates(sizes: np.ndarray, max_error_rate: float) -> np.ndarray:
    """Return quantiles of the true error rate above which `sizes` rows hold too many errors."""
    # The tolerance keeps 0.1 * 30 from rounding down to 2 errors.
    error_counts = np.floor(max_error_rate * sizes + 1e-9)[:, None] + 1
    return special.betaincinv(error_counts, sizes[:, None] - error_counts + 1, _QUADRATURE_POINTS)


def _compute_p_values(
    groups: np.ndarray,
    weights: np.ndarray,
    is_accepted: np.ndarray,
    errors: np.ndarray,
    critical_rates: np.ndarray,
) -> np.ndarray:
    """Test, for each row of `is_accepted`, that the accepted unlabelled rows hold too many errors.

    With equal weights and no copies, this is Fisher's exact test against the smallest such number
    of errors. It tends to the Clopper-Pearson test as the unlabelled rows grow in number. Otherwise
    the weighted counts of errors and of correct rows are each matched to a gamma distribution, with
    one more error of the greatest class weight (Fay and Feuer, 1997).
    """
    group_weights = np.bincount(groups, weights)[groups]

    def sum_accepted(values: np.ndarray) -> np.ndarray:
        return np.array([values[mask].sum() for mask in is_accepted]).clip(1e-12)[:, None]

    extra_error = weights.max() * len(groups) / compute_effective_size(groups)
    error_totals = sum_accepted(weights * errors) + extra_error
    error_scales = (sum_accepted(weights * errors * group_weights) + extra_error**2) / error_totals
    correct_totals = sum_accepted(weights * (1 - errors))
    correct_scales = sum_accepted(weights * (1 - errors) * group_weights) / correct_totals
    rates = critical_rates * correct_scales
    rates /= rates + (1 - critical_rates) * error_scales
    shapes = error_totals / error_scales, correct_totals / correct_scales
    return 1 - special.betainc(*shapes, rates).mean(1)
