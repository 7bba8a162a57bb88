"""Instance classifiers whose predictions are post-processed by propagation on the links."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hgbench import Choice, Method, Range, Task

from .convolutions import LinkConvolution

if TYPE_CHECKING:
    from scipy import sparse

_PROBABILITY_OFFSET = 0.02
"""Added to the propagated probabilities, so that the links cannot set a class to zero."""


@dataclass
class CountsLP(Method):
    """A control: logistic regression on words, members or WL colours, times label propagation.

    The prediction is that product or the regression alone, selected on the validation set.
    """

    name = "counts-lp"
    max_seeds = 1
    space = {"C": Range(1.0, 1000.0, log=True), "alpha": Range(0.3, 0.95)}
    C: float = 30.0
    """The inverse regularisation strength of the logistic regression."""
    alpha: float = 0.8
    """The damping factor: the fraction of an instance's value that comes from its neighbours in
    each step."""
    hops: int = 20
    """The number of propagation steps."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.ops.linear import fit_logistic_path, predict_class_prior
        from hgbench.ops.propagation import normalise_symmetrically, propagate

        (base_probabilities,) = fit_logistic_path(task, self._get_features(task), [self.C])
        prior = predict_class_prior(task)
        one_hot_labels = np.zeros_like(prior)
        one_hot_labels[task.train, task.labels] = 1
        mass = propagate(
            normalise_symmetrically(task.graph.links), one_hot_labels, self.alpha, self.hops
        )
        row_sums = mass.sum(1, keepdims=True)
        propagated = np.where(row_sums > 0, mass / row_sums.clip(1e-30), prior)
        product = (
            base_probabilities * (propagated + _PROBABILITY_OFFSET) / np.sqrt(prior.clip(1e-6))
        )
        return task.best([base_probabilities, product / product.sum(1, keepdims=True)])

    def _get_features(self, task: Task) -> np.ndarray | sparse.csr_array:
        from hgbench.ops.bags import compute_bag_tfidf, l2_normalise_rows, list_bag_kinds
        from hgbench.ops.summary import summarise_instances

        if kinds := list_bag_kinds(task.graph):
            return task.cached(compute_bag_tfidf, kind=kinds[0])
        return (
            task.cached(compute_bag_tfidf, kind="colours")
            if task.graph.num_edges
            else l2_normalise_rows(summarise_instances(task))
        )


@dataclass
class _Perceptron(LinkConvolution):
    uses = "instances"


@dataclass
class CorrectAndSmooth(Method):
    """A model of the summary; its training residuals are propagated, and then its predictions.

    The regression's C and the damping factors of both propagations are selected on the validation
    set.
    """

    name = "correct-smooth"
    needs = ("content",)
    citation = (
        "Huang et al. Combining Label Propagation and Simple Models Out-performs Graph Neural "
        "Networks. 2021"
    )
    max_seeds = 1
    space = {"hidden": Choice(0, 64, 256), "hops": Choice(5, 20, 50)}
    hidden: int = 0
    """The hidden dimension of a perceptron as the base model; 0 selects logistic regression."""
    hops: int = 50
    """The number of propagation steps in each of the two stages."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.ops.bags import l2_normalise_rows
        from hgbench.ops.linear import fit_logistic_path
        from hgbench.ops.propagation import normalise_symmetrically
        from hgbench.ops.summary import summarise_instances

        if self.hidden:
            base_probabilities = _Perceptron(hidden=self.hidden).fit_predict(task)
        else:
            base_probabilities = task.best(
                fit_logistic_path(
                    task, l2_normalise_rows(summarise_instances(task)), (1, 3, 10, 30, 100)
                )
            )
        links = normalise_symmetrically(task.graph.links)
        corrected = [
            base_probabilities,
            *(
                correct_predictions(task, links, base_probabilities, damping, self.hops)
                for damping in (0.5, 0.9)
            ),
        ]
        return task.best(
            smooth_predictions(task, links, scores, damping, self.hops)
            for scores in corrected
            for damping in (0.1, 0.5, 0.8)
        )


def correct_predictions(
    task: Task, links: sparse.csr_array, base_probabilities: np.ndarray, damping: float, hops: int
) -> np.ndarray:
    """Add the propagated residuals, each row scaled to the training residuals' mean L1 norm."""
    from hgbench.ops.propagation import propagate

    errors = np.zeros(base_probabilities.shape, np.float32)
    errors[task.train] = (
        np.eye(base_probabilities.shape[1])[task.labels] - base_probabilities[task.train]
    )
    mean_error_norm = np.abs(errors[task.train]).sum(1).mean()
    errors = propagate(links, errors, damping, hops, (-1, 1))
    scale = mean_error_norm / np.abs(errors).sum(1, keepdims=True).clip(1e-30)
    # As in the authors' code, a row with a near-zero propagated residual is not rescaled.
    return base_probabilities + np.where(scale > 1000, 1, scale) * errors


def smooth_predictions(
    task: Task, links: sparse.csr_array, scores: np.ndarray, damping: float, hops: int
) -> np.ndarray:
    """Clamp the training rows to their labels, propagate, and normalise the rows."""
    from hgbench.ops.propagation import propagate

    scores = scores.copy()
    scores[task.train] = np.eye(scores.shape[1])[task.labels]
    smoothed = propagate(links, scores, damping, hops, (0, 1)) + 1e-6
    return smoothed / smoothed.sum(1, keepdims=True)
