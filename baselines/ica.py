"""Iterative classification."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hgbench import Method, Range, Task

if TYPE_CHECKING:
    from scipy import sparse


@dataclass
class ICA(Method):
    """Logistic regression on an instance's features and its neighbours' label fractions, iterated.

    A bootstrap model without neighbours labels every instance. A second model is trained with those
    labels, and relabels all instances synchronously in each round. C and the round are selected on
    the validation set. A text graph has no features, so a document's word weights are used.
    """

    name = "ica"
    revision = 2
    citation = "Lu and Getoor. Link-based Classification. 2003"
    max_seeds = 1
    space = {"rounds": Range(1, 20, log=True), "emphasis": Range(0.1, 10.0, log=True)}
    rounds: int = 10
    """The maximum number of relabelling rounds."""
    emphasis: float = 1.0
    """The scale of the neighbours' label fractions, relative to features of unit L2 norm."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.core.sparse import is_identity
        from hgbench.ops.bags import l2_normalise_rows
        from hgbench.ops.summary import summarise_instances

        inputs = summarise_instances(task)
        features = l2_normalise_rows(task.graph.links if is_identity(inputs) else inputs)
        paths = (self._iter_round_predictions(task, features, c_value) for c_value in (1, 10, 100))
        return task.best(predictions for path in paths for predictions in path)

    def _iter_round_predictions(
        self, task: Task, features: np.ndarray | sparse.csr_array, c_value: float
    ) -> Iterator[np.ndarray]:
        """Yield the probabilities of the bootstrap model, then those after each round."""
        from scipy import sparse

        from hgbench.ops.linear import (
            build_logistic_regression,
            expand_to_all_classes,
            fit_classifier,
            fit_predict_proba,
        )
        from hgbench.ops.products import l1_normalise_rows, multiply_sparse_dense

        transition = l1_normalise_rows(task.graph.links)
        one_hot = np.eye(task.graph.num_classes)

        def append_neighbour_labels(probabilities: np.ndarray) -> np.ndarray | sparse.csr_array:
            labels = np.where(task.graph.y >= 0, task.graph.y, probabilities.argmax(1))
            blocks = [features, self.emphasis * multiply_sparse_dense(transition, one_hot[labels])]
            if isinstance(features, np.ndarray):
                return np.hstack(blocks)
            return sparse.hstack(blocks, "csr")

        model = build_logistic_regression(c_value, max_iter=200)
        predictions = fit_predict_proba(task, model, features)
        yield predictions
        if len(set(task.labels)) > 1:
            fit_classifier(task, model, append_neighbour_labels(predictions)[task.train])
            for _ in range(self.rounds):
                probabilities = model.predict_proba(append_neighbour_labels(predictions))
                predictions = expand_to_all_classes(task, probabilities)
                yield predictions
