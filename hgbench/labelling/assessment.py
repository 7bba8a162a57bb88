"""Accuracy estimates and thresholds for the unlabelled instances, from out-of-fold predictions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hgbench.core.graph import HierarchicalGraph
from hgbench.labelling import class_shift
from hgbench.labelling.exchangeability import find_covariate_shift
from hgbench.labelling.folds import CrossValidationResult, Predictions
from hgbench.labelling.missing_inputs import find_nearly_constant_input
from hgbench.labelling.thresholds import Sample, compute_effective_size, select_threshold

MIN_UNLABELLED_COUNT = 20
"""With fewer distinct unlabelled instances, the tests for a shift have too little power."""
_CONVERGED_STEPS = 30


@dataclass(frozen=True)
class Assessment:
    """Compares the labelled and the unlabelled instances of one cross-validation."""

    graph: HierarchicalGraph
    metric: str
    cross_validation: CrossValidationResult
    groups: np.ndarray

    @cached_property
    def predictions(self) -> Predictions:
        """The ensemble's predictions, corrected for the estimated class frequencies."""
        return self._correct(self.cross_validation.ensemble)

    @cached_property
    def covariate_shift(self) -> str | None:
        """How the unlabelled instances differ other than in class frequencies, if they do."""
        weights = self._converged_weights ** max(self._balance, self.prediction_shift)
        return find_covariate_shift(self.graph, self.cross_validation, self.groups, weights)

    @cached_property
    def shift(self) -> str | None:
        """Why the out-of-fold predictions may not describe the unlabelled instances, if so."""
        if name := find_nearly_constant_input(self.graph):
            return f"nearly all of them have one value of {name}, which may mark a missing value"
        return self.covariate_shift

    @cached_property
    def is_testable(self) -> bool:
        """Whether there are enough unlabelled instances to detect a shift."""
        return len(np.unique(self.groups[self.cross_validation.unlabelled])) >= MIN_UNLABELLED_COUNT

    @cached_property
    def prediction_shift(self) -> float:
        """The evidence, from 0 to 1, that the predicted class frequencies differ."""
        if not len(self.cross_validation.unlabelled):
            return 0.0
        return class_shift.score_prediction_shift(
            self.cross_validation.out_of_fold.probabilities,
            self.cross_validation.single_model.probabilities,
            compute_effective_size(self.groups[self.cross_validation.labelled]),
            compute_effective_size(self.groups[self.cross_validation.unlabelled]),
        )

    @property
    def decision_scores(self) -> np.ndarray:
        """Rows that sum to 1 and whose largest entry is the chosen class, for query selection."""
        if self.metric == "accuracy":
            return self.predictions.probabilities
        return class_shift.reweight_classes(
            self.cross_validation.ensemble.probabilities, self.cross_validation.decision_weights
        )

    def estimate_accuracy(self) -> float | None:
        """Return the out-of-fold accuracy in percent at the unlabelled class frequencies.

        It is None unless those differ from the labelled frequencies, and nothing else does.
        """
        if self.shift or not (self.is_testable and self.prediction_shift):
            return None
        weights = self._converged_weights[self._y_true] ** self._correction_strength
        is_correct = self._correct(self.cross_validation.out_of_fold).classes == self._y_true
        return 100 * float(np.average(is_correct, weights=weights))

    def select_threshold(self, accuracy: float) -> float | None:
        """Return the lowest confidence from which `predictions` reach `accuracy`, or None."""
        if self.shift or not self.is_testable:
            return None
        out_of_fold = self._correct(self.cross_validation.out_of_fold)
        # The correction weights underestimate the true ones; the converged may overestimate.
        weightings = [self._correction_weights[self._y_true] ** self._correction_strength]
        if self._correction_strength:
            weightings.append(self._converged_weights[self._y_true] ** self._correction_strength)
        return select_threshold(
            Sample(out_of_fold.confidence, self.groups[self.cross_validation.labelled]),
            out_of_fold.classes == self._y_true,
            weightings,
            Sample(self.predictions.confidence, self.groups[self.cross_validation.unlabelled]),
            accuracy,
        )

    def _correct(self, predictions: Predictions) -> Predictions:
        if not (len(self.cross_validation.unlabelled) and self._correction_strength):
            return predictions
        weights = self._correction_weights**self._correction_strength
        probabilities = class_shift.reweight_classes(predictions.probabilities, weights)
        # Under macro-F1, the method's choice favours the rare classes on purpose.
        classes = probabilities.argmax(1) if self.metric == "accuracy" else predictions.classes
        return Predictions(probabilities, classes)

    @cached_property
    def _correction_strength(self) -> float:
        # Labels chosen by their content, as by --next, have other class frequencies too. But they
        # leave each instance's probabilities correct, and a correction would bias those.
        if self.prediction_shift > self._balance and not self.covariate_shift:
            return self.prediction_shift
        return self._balance

    @cached_property
    def _balance(self) -> float:
        return class_shift.score_balance(self._class_counts)

    @cached_property
    def _correction_weights(self) -> np.ndarray:
        probabilities = self.cross_validation.ensemble.probabilities
        return class_shift.estimate_class_weights(probabilities, self._class_counts)

    @cached_property
    def _converged_weights(self) -> np.ndarray:
        probabilities = self.cross_validation.ensemble.probabilities
        return class_shift.estimate_class_weights(
            probabilities, self._class_counts, _CONVERGED_STEPS
        )

    @property
    def _y_true(self) -> np.ndarray:
        return self.graph.y[self.cross_validation.labelled]

    @property
    def _class_counts(self) -> np.ndarray:
        return np.bincount(self._y_true, minlength=self.graph.num_classes)
