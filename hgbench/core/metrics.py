"""Classification metrics, computed from a confusion matrix or from class probabilities."""

import numpy as np

from hgbench.core.errors import HGBenchError

METRICS = ("accuracy", "macro_f1")
"""The ranking metrics. Both are in percent."""
PROBABILITY_METRICS = ("auroc", "log_loss", "calibration_error")
"""The log loss is in nats, and the others are in percent."""
LOWER_IS_BETTER = ("log_loss", "calibration_error")
MIN_PROBABILITY = 1e-12
"""Probabilities are clipped to this value, so that the log loss is finite."""
_CALIBRATION_BINS = 15
_MAX_IMBALANCE_RATIO = 4
"""Largest class count divided by the median class count, above which macro-F1 is the default."""
_MAX_MAJORITY_FRACTION = 0.8


def choose_default_metric(y: np.ndarray) -> str:
    """Return "macro_f1" if one class dominates the known labels in `y`, else "accuracy"."""
    class_counts = np.bincount(y[y >= 0], minlength=1)
    max_count = min(
        _MAX_IMBALANCE_RATIO * np.median(class_counts), _MAX_MAJORITY_FRACTION * class_counts.sum()
    )
    return "macro_f1" if class_counts.max() > max_count else "accuracy"


def compute_confusion_matrix(
    y_true: np.ndarray, y_pred: np.ndarray, class_count: int
) -> np.ndarray:
    """Compute the confusion matrix, with true classes as rows and predictions as columns."""
    counts = np.bincount(y_true * class_count + y_pred, minlength=class_count**2)
    return counts.reshape(class_count, class_count)


def compute_class_f1(confusion: np.ndarray) -> np.ndarray:
    """Compute each class's F1 in percent, or NaN if it is neither present nor predicted."""
    denominator = confusion.sum(-1) + confusion.sum(-2)
    return 200 * confusion.diagonal(0, -2, -1) / np.where(denominator > 0, denominator, np.nan)


def compute_confusion_scores(confusion: np.ndarray) -> dict[str, float]:
    return {
        "accuracy": float(100 * confusion.trace() / confusion.sum()),
        "macro_f1": float(np.nanmean(compute_class_f1(confusion))),
    }


def compute_log_losses(y_true: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Compute the negative log-likelihood of each row."""
    return -np.log(probabilities[np.arange(len(y_true)), y_true].clip(MIN_PROBABILITY))


def compute_calibration_error(confidence: np.ndarray, correct: np.ndarray) -> float:
    """Compute the expected calibration error over equal-width bins, as a fraction."""
    bins = (np.ceil(confidence * _CALIBRATION_BINS).astype(int) - 1).clip(0, _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - correct)).sum() / len(correct))


def compute_probability_scores(y_true: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """Compute the log loss, the calibration error and the AUROC.

    AUROC is the one-vs-rest mean over the classes in `y_true`, and is omitted for a single class.
    """
    correct = probabilities.argmax(1) == y_true
    scores = {
        "log_loss": float(compute_log_losses(y_true, probabilities).mean()),
        "calibration_error": 100 * compute_calibration_error(probabilities.max(1), correct),
    }
    if len(present_classes := np.unique(y_true)) > 1:
        class_aurocs = [
            _compute_auroc(probabilities[:, label], y_true == label) for label in present_classes
        ]
        scores["auroc"] = 100 * float(np.mean(class_aurocs))
    return scores


def _compute_auroc(scores: np.ndarray, is_positive: np.ndarray) -> float:
    """Compute the probability that a positive scores above a negative. Ties count as 0.5."""
    negatives = np.sort(scores[~is_positive])
    lower_counts = np.searchsorted(negatives, scores[is_positive], "left")
    lower_or_equal_counts = np.searchsorted(negatives, scores[is_positive], "right")
    return float((lower_counts + lower_or_equal_counts).mean() / (2 * len(negatives)))


def validate_probabilities(values: object, shape: tuple[int, int]) -> np.ndarray:
    """Convert `values` to float64, and raise unless they are class probabilities of `shape`."""
    if values is None:
        raise HGBenchError(f"Expected class probabilities of shape {shape}; got None.")
    if hasattr(values, "detach"):
        values = values.detach().cpu().float()
    probabilities = np.asarray(values)
    if probabilities.shape != shape or probabilities.dtype.kind not in "biuf":
        raise HGBenchError(
            f"Probabilities must be numbers of shape {shape}, a row for each instance and a column "
            f"for each class, present in training or not. Got {probabilities.dtype} of shape "
            f"{probabilities.shape}."
        )
    probabilities = probabilities.astype(np.float64)
    if non_finite_count := np.count_nonzero(~np.isfinite(probabilities).all(1)):
        raise HGBenchError(f"{non_finite_count} rows of the probabilities contain NaN or infinity.")
    if (probabilities < 0).any() or (np.abs(probabilities.sum(1) - 1) > 1e-2).any():
        raise HGBenchError(
            "Each row of probabilities must be non-negative and sum to 1. Apply a "
            "softmax to logits."
        )
    return probabilities
