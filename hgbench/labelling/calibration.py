"""Probability calibration from a small number of labels."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize, special

_MIN_PROBABILITY = 1e-6
"""Keeps one model's zero probability from forcing the geometric mean to zero."""
_INVERSE_TEMPERATURES = np.geomspace(0.05, 20, 121)
_LOG_TEMPERATURE_PRIOR_STD = 0.25
"""The prior is centred on temperature 1: without evidence, a method is assumed calibrated."""
_QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
_BIAS_PRIOR_STD = 3.0


def compute_geometric_mean(predictions: Sequence[np.ndarray]) -> np.ndarray:
    """Return the normalised geometric mean, which is about as confident as its inputs."""
    return special.softmax(
        sum(map(_compute_log_probabilities, predictions)) / len(predictions), axis=1
    )


class Calibration:
    """Temperature scaling (Guo et al., 2017), averaged over the posterior of the temperature.

    With few labels the posterior is wide, which prevents extreme probabilities. With `fit_biases`,
    a bias for each class also undoes a class-balanced loss (Alexandari et al., 2020). Without it,
    the ranking of a row's classes never changes.
    """

    def __init__(
        self, out_of_fold: np.ndarray, y_true: np.ndarray, fit_biases: bool = False
    ) -> None:
        log_probabilities = _compute_log_probabilities(out_of_fold)
        self.biases = (
            _fit_class_biases(log_probabilities, y_true)
            if fit_biases
            else np.zeros(log_probabilities.shape[1])
        )
        log_probabilities += self.biases
        log_probabilities -= log_probabilities.max(1, keepdims=True)
        # The only label of a class is unseen by its model, so it cannot measure calibration.
        evaluable = np.flatnonzero(np.bincount(y_true)[y_true] > 1)
        true_log_sum = log_probabilities[evaluable, y_true[evaluable]].sum()
        log_probabilities = log_probabilities[evaluable]
        log_likelihoods = [
            scale * true_log_sum - np.log(np.exp(scale * log_probabilities).sum(1)).sum()
            for scale in _INVERSE_TEMPERATURES
        ]
        log_prior = -(np.log(_INVERSE_TEMPERATURES) ** 2) / (2 * _LOG_TEMPERATURE_PRIOR_STD**2)
        posterior = special.softmax(log_likelihoods + log_prior)
        quantile_indices = np.searchsorted(posterior.cumsum(), _QUANTILES)
        self.inverse_temperatures = _INVERSE_TEMPERATURES[quantile_indices].tolist()

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        log_probabilities = _compute_log_probabilities(probabilities) + self.biases
        mean = np.zeros_like(log_probabilities)
        temperature_count = len(self.inverse_temperatures)
        for inverse_temperature in self.inverse_temperatures:
            mean += (
                special.softmax(inverse_temperature * log_probabilities, axis=1) / temperature_count
            )
        return mean


def _fit_class_biases(log_probabilities: np.ndarray, y_true: np.ndarray) -> np.ndarray:
    """Fit softmax(inverse_temperature * log_probabilities + biases).

    Returns the biases on the scale of `log_probabilities`.
    """
    class_counts = np.bincount(y_true, minlength=log_probabilities.shape[1])
    true_log_sum = log_probabilities[np.arange(len(log_probabilities)), y_true].sum()
    precisions = np.append(
        _LOG_TEMPERATURE_PRIOR_STD**-2, np.full(log_probabilities.shape[1], _BIAS_PRIOR_STD**-2)
    )

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        inverse_temperature = np.exp(parameters[0])
        biases = parameters[1:]
        logits = inverse_temperature * log_probabilities + biases
        normalisers = special.logsumexp(logits, axis=1, keepdims=True)
        probabilities = np.exp(logits - normalisers)
        loss = normalisers.sum() - inverse_temperature * true_log_sum - class_counts @ biases
        gradient = np.append(
            inverse_temperature * (np.vdot(probabilities, log_probabilities) - true_log_sum),
            probabilities.sum(0) - class_counts,
        )
        return loss + precisions @ parameters**2 / 2, gradient + precisions * parameters

    bounds = [np.log(_INVERSE_TEMPERATURES[[0, -1]]), *[(None, None)] * log_probabilities.shape[1]]
    start = np.zeros(len(precisions))
    solution = optimize.minimize(compute_loss_and_gradient, start, jac=True, bounds=bounds).x
    return solution[1:] / np.exp(solution[0])


def _compute_log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities.clip(_MIN_PROBABILITY), dtype=float)
