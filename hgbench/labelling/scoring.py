"""Scores of held-out predictions, with their confidence intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hgbench.bench.results.statistics import compute_sampling_interval, compute_wilson_interval
from hgbench.core.metrics import METRICS, compute_confusion_matrix, compute_confusion_scores
from hgbench.labelling.thresholds import compute_effective_size


def compute_scores(
    y_true: np.ndarray, y_pred: np.ndarray, groups: np.ndarray, class_count: int
) -> dict[str, Any]:
    """Return accuracy and macro-F1 in percent, each with its 95% `METRIC_interval`.

    The interval is Wilson's for accuracy, and the leaderboards' sampling interval for macro-F1.
    Both use the effective sample size, in which each of `groups` is one weighted observation.
    """
    confusion = compute_confusion_matrix(y_true, y_pred, class_count)
    scores = compute_confusion_scores(confusion)
    sample_size = compute_effective_size(groups)
    accuracy_interval = np.clip(compute_wilson_interval(scores["accuracy"], sample_size), 0, 100)
    return {
        **scores,
        "accuracy_interval": tuple(accuracy_interval.tolist()),
        "macro_f1_interval": compute_sampling_interval(confusion, "macro_f1", sample_size),
    }


def average_scores(scores: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Average results of `compute_scores`. Splits overlap, so intervals are not narrowed."""
    means: dict[str, Any] = {}
    for metric in METRICS:
        means[metric] = float(np.mean([score[metric] for score in scores]))
        key = f"{metric}_interval"
        means[key] = tuple(np.mean([score[key] for score in scores], axis=0).tolist())
    return means
