"""Confidence intervals and paired tests over two sources of variance: runs and test sampling.

The variance between runs cannot be estimated from one run, so every statistic is then None.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from statistics import NormalDist, fmean
from typing import NamedTuple

import numpy as np

from hgbench.bench.results.records import Run, unpack
from hgbench.core.metrics import compute_class_f1, compute_confusion_scores

SIGNIFICANCE_LEVEL = 0.05
MIN_RUNS = 2
"""The minimum run count for estimating the variance between runs."""
_Z_CRITICAL = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)
_MAX_DEGREES_OF_FREEDOM = 1e6
"""Approximates infinite degrees of freedom."""
_MIN_P_VALUE = 1e-30
_MIN_POOLED_DEGREES_OF_FREEDOM = 4
"""Below this, Satterthwaite's approximation gives far too many false positives."""


class VarianceComponent(NamedTuple):
    """An estimate of one independent term of a variance."""

    variance: float
    degrees_of_freedom: float


class Estimate(NamedTuple):
    """A mean or a difference of means, with the components of its variance.

    Each component gets its own t quantile. That bound holds for any ratio of the true variances
    (Banerjee, 1961), and for one component it is the t interval.
    """

    value: float
    components: list[VarianceComponent]

    @property
    def interval(self) -> tuple[float, float]:
        half_width = self._compute_half_width(SIGNIFICANCE_LEVEL)
        return self.value - half_width, self.value + half_width

    @property
    def p_value(self) -> float:
        """The two-sided level at which the interval reaches 0."""
        from scipy import special  # slow to import, and `hgbench list` reads this module

        if not self.value:
            return 1.0
        variances, degrees_of_freedom = np.transpose(self.components)
        bounds = 2 * special.stdtr(degrees_of_freedom, -abs(self.value) / variances.sum() ** 0.5)
        low, high = np.log(np.clip([bounds.min(), bounds.max()], _MIN_P_VALUE, 1))
        # Bisection, since importing scipy.optimize would take longer than printing a table.
        while high - low > 1e-9:
            middle = (low + high) / 2
            if self._compute_half_width(math.exp(middle)) > abs(self.value):
                low = middle
            else:
                high = middle
        return math.exp(high)

    def _compute_half_width(self, level: float) -> float:
        from scipy import special

        variances, degrees_of_freedom = np.transpose(self.components)
        return math.sqrt(variances @ special.stdtrit(degrees_of_freedom, level / 2) ** 2)


class RunSample:
    """One row's runs on a shared test set."""

    def __init__(self, runs: Sequence[Run], metric: str) -> None:
        self.runs = runs
        self.metric = metric
        self.keys = [run.key for run in runs]
        self.scores = np.array([run.scores[metric] for run in runs])
        self.confusions = np.array([run.confusion_matrix for run in runs])

    def compute_interval(self) -> tuple[float, float] | None:
        """Return the 95% interval of the mean score on other test instances of the same source."""
        if len(self.runs) < MIN_RUNS:
            return None
        estimate = _build_estimate(
            float(self.scores.mean()),
            _compute_sampling_variance(self.confusions, self.metric),
            self.compute_residuals(),
        )
        return _widen_to_wilson_interval(estimate, self.confusions.mean(0), self.metric)

    def compute_residuals(self) -> dict[tuple[int, ...], float]:
        """Return each independent unit's contribution to the error of the mean score.

        Seeds of one split share its training labels, so the units are the splits. Only on a
        single split are they the seeds, and the statistics then hold for that split alone.
        """
        has_several_splits = len({split for split, _ in self.keys}) > 1
        residuals: dict[tuple[int, ...], float] = defaultdict(float)
        for key, residual in zip(self.keys, self.scores - self.scores.mean(), strict=True):
            residuals[key[:1] if has_several_splits else key] += residual / len(self.keys)
        return residuals

    @cached_property
    def influences(self) -> list[np.ndarray]:
        """Each test instance's first-order contribution to the score, for each run.

        Macro-F1 also has a term for the instance's true class. It is nearly equal for two methods
        and cancels in their difference, so results need not store the labels.
        """
        return [
            correct_gain[predicted := unpack(run.predictions)] * unpack(run.correct)
            - class_penalty[predicted]
            for run, correct_gain, class_penalty in zip(
                self.runs, *_compute_score_gradients(self.confusions, self.metric), strict=True
            )
        ]


def compute_sampling_interval(
    confusion: np.ndarray, metric: str, sample_size: float
) -> tuple[float, float]:
    """Compute the 95% interval of `metric` on one confusion matrix, from test sampling alone.

    `sample_size` is the effective number of independent instances in `confusion`.
    """
    effective_confusion = confusion / confusion.sum() * sample_size
    estimate = _build_estimate(
        compute_confusion_scores(confusion)[metric],
        _compute_sampling_variance(effective_confusion[None], metric),
    )
    return _widen_to_wilson_interval(estimate, effective_confusion, metric)


def estimate_paired_difference(first: RunSample, second: RunSample) -> Estimate | None:
    """Estimate the difference of the mean scores, pairing instances, and splits or seeds."""
    if min(len(first.runs), len(second.runs)) < MIN_RUNS:
        return None
    difference = float(first.scores.mean() - second.scores.mean())
    if len({len(influence) for sample in (first, second) for influence in sample.influences}) == 1:
        influence_differences = np.mean(first.influences, axis=0) - np.mean(
            second.influences, axis=0
        )
        sampling_variance = float(influence_differences.var() * len(influence_differences))
    else:  # a user's splits with test sets of different sizes
        sampling_variance = math.fsum(
            float(np.mean([influence.var() * len(influence) for influence in sample.influences]))
            for sample in (first, second)
        )
    # Use the variance about zero, as in McNemar's test, or two instances could be significant.
    sampling_variance += difference**2 / len(first.influences[0])
    first_residuals = first.compute_residuals()
    second_residuals = second.compute_residuals()
    if first_residuals.keys() != second_residuals.keys():
        return _build_estimate(difference, sampling_variance, first_residuals, second_residuals)
    residuals = {unit: value - second_residuals[unit] for unit, value in first_residuals.items()}
    return _build_estimate(difference, sampling_variance, residuals)


def average_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """Average independent estimates, such as those of several datasets."""
    components = [
        component._replace(variance=component.variance / len(estimates) ** 2)
        for estimate in estimates
        for component in estimate.components
    ]
    return Estimate(fmean(estimate.value for estimate in estimates), _pool_components(components))


def find_ties_with_best(samples: Sequence[RunSample]) -> list[bool | None]:
    """Test each sample against the first, which is the best, with Holm's correction.

    Returns:
        For each sample, whether it is tied with the best, or None if it cannot be tested. The best
        is tied with itself only if some other sample was tested.
    """
    estimates = {
        i: estimate_paired_difference(samples[0], samples[i]) for i in range(1, len(samples))
    }
    p_values = {i: estimate.p_value for i, estimate in estimates.items() if estimate is not None}
    ties = dict.fromkeys([0, *p_values] if p_values else [], True)
    for rejected_count, index in enumerate(sorted(p_values, key=p_values.__getitem__)):
        if p_values[index] > SIGNIFICANCE_LEVEL / (len(p_values) - rejected_count):
            break
        ties[index] = False
    return [ties.get(index) for index in range(len(samples))]


def compute_wilson_interval(score: float, sample_size: float) -> tuple[float, float]:
    """Compute Wilson's 95% interval for a `score` in percent on `sample_size` instances."""
    proportion = score / 100
    shrinkage = _Z_CRITICAL**2 / sample_size
    half_width = math.sqrt(shrinkage * max(0.0, proportion * (1 - proportion)) + shrinkage**2 / 4)
    scale = 100 / (1 + shrinkage)
    return scale * (proportion + shrinkage / 2 - half_width), scale * (
        proportion + shrinkage / 2 + half_width
    )


def _widen_to_wilson_interval(
    estimate: Estimate, confusion: np.ndarray, metric: str
) -> tuple[float, float]:
    """Widen the interval to Wilson's, overall and, under macro-F1, for each class.

    Near 0 or 100, and on few instances, the observed variance underestimates the true one.
    """
    intervals = [estimate.interval, compute_wilson_interval(estimate.value, float(confusion.sum()))]
    if metric == "macro_f1":
        lower_margin, upper_margin = _compute_classwise_margins(confusion)
        intervals.append((estimate.value - lower_margin, estimate.value + upper_margin))
    bounds = np.clip(intervals, 0, 100)
    return float(bounds.min()), float(bounds.max())


def _compute_classwise_margins(confusion: np.ndarray) -> list[float]:
    """Combine a Wilson interval of each class's F1 into margins of their mean in quadrature.

    F1 is 2J / (1 + J), where the Jaccard index J is a binomial proportion.
    """
    union_sizes = confusion.sum(0) + confusion.sum(1) - confusion.diagonal()
    margins = []
    for true_positives, union_size in zip(confusion.diagonal(), union_sizes, strict=True):
        if union_size:
            percentage = 100 * true_positives / union_size
            jaccard = np.array([percentage, *compute_wilson_interval(percentage, union_size)])
            f1 = 200 * jaccard / (100 + jaccard)
            margins.append(f1[1:] - f1[0])
    return (np.linalg.norm(margins, axis=0) / len(margins)).tolist()


def _compute_sampling_variance(confusions: np.ndarray, metric: str) -> float:
    """Compute the delta-method variance of `metric`, averaged over [runs, classes, classes]."""
    correct_gain, class_penalty = _compute_score_gradients(confusions, metric)
    cell_influences = (
        correct_gain[:, :, None] * np.eye(correct_gain.shape[1])
        - class_penalty[:, :, None]
        - class_penalty[:, None, :]
    )
    first_moment, second_moment = (
        (confusions * cell_influences**power).sum((1, 2)) for power in (1, 2)
    )
    return float(np.mean(second_moment - first_moment**2 / confusions.sum((1, 2))))


def _compute_score_gradients(confusions: np.ndarray, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the gain per correct prediction and the loss per class occurrence: [runs, classes]."""
    class_totals = confusions.sum(1) + confusions.sum(2)
    if metric == "accuracy":
        correct_gain = np.ones_like(class_totals) * 200 / class_totals.sum(1, keepdims=True)
        return correct_gain, np.zeros_like(correct_gain)
    # Effective counts may lie between 0 and 1, so only zeros are replaced.
    nonzero_totals = np.where(class_totals > 0, class_totals, 1)
    scale = 1 / (nonzero_totals * np.count_nonzero(class_totals, axis=1)[:, None])
    return 200 * scale, np.nan_to_num(compute_class_f1(confusions)) * scale


def _build_estimate(
    value: float, sampling_variance: float, *residuals: Mapping[tuple[int, ...], float]
) -> Estimate:
    """Combine `sampling_variance` with the variance of each mean, given by its `residuals`."""
    components = [VarianceComponent(max(0.0, sampling_variance), _MAX_DEGREES_OF_FREEDOM)]
    for unit_residuals in residuals:
        unit_count = len(unit_residuals)
        sum_of_squares = math.fsum(residual**2 for residual in unit_residuals.values())
        variance = sum_of_squares * unit_count / (unit_count - 1)
        components.append(VarianceComponent(variance, unit_count - 1))
    return Estimate(value, _pool_components(components))


def _pool_components(components: list[VarianceComponent]) -> list[VarianceComponent]:
    """Merge the components that have enough degrees of freedom, by Satterthwaite's formula."""
    separate = [
        component
        for component in components
        if component.degrees_of_freedom < _MIN_POOLED_DEGREES_OF_FREEDOM
    ]
    pooled = [component for component in components if component not in separate]
    variance = math.fsum(component.variance for component in pooled)
    denominator = math.fsum(
        component.variance**2 / component.degrees_of_freedom for component in pooled
    )
    degrees_of_freedom = variance**2 / denominator if denominator else _MAX_DEGREES_OF_FREEDOM
    return [
        *separate,
        VarianceComponent(variance, min(_MAX_DEGREES_OF_FREEDOM, degrees_of_freedom)),
    ]
