"""The input of a method for one run."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from hgbench.core.metrics import (
    compute_confusion_matrix,
    compute_confusion_scores,
    compute_log_losses,
    validate_probabilities,
)

if TYPE_CHECKING:
    from hgbench.core.dataset import Split
    from hgbench.core.graph import HierarchicalGraph

T = TypeVar("T")


class ValidationResult(NamedTuple):
    score: float
    """The dataset's metric, in percent."""
    loss: float
    """The log loss, which is class-weighted if the task is balanced."""

    @property
    def sort_key(self) -> tuple[float, float]:
        """Larger is better: the score, with the loss to break ties."""
        return self.score, -self.loss


@dataclass(frozen=True, eq=False)
class Task:
    """One run on one split, as passed to `Method.fit_predict`. `graph.y` is -1 outside `train`.

    Example:
        >>> data = hgbench.load("synthetic")
        >>> task = hgbench.Task.of(data.graph, data.splits[0])
        >>> int((task.graph.y >= 0).sum())
        300
    """

    graph: HierarchicalGraph
    train: np.ndarray
    valid: np.ndarray
    targets: np.ndarray
    """The indices of the instances whose predictions are used."""
    seed: int
    device: str
    balanced: bool
    """Whether classes count equally in the metric, and so should in the loss."""
    _validate: Callable[[np.ndarray], ValidationResult]
    _cached: Callable[..., Any]
    detailed: bool = False
    """Whether a plot or study reads the arrays passed to `record`. If not, they can be skipped."""
    _directory: Path | None = None
    records: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    """The (step, value) pairs passed to `log`, by curve name."""

    @classmethod
    def of(
        cls,
        graph: HierarchicalGraph,
        split: Split,
        metric: str = "accuracy",
        seed: int = 0,
        device: str = "cpu",
        cached: Callable[..., Any] | None = None,
        detailed: bool = False,
        also_wanted: np.ndarray | None = None,
        folder: Path | None = None,
    ) -> Task:
        """Create a task with only the training labels. If `cached` is None, nothing is cached."""
        # Sort, as for `targets`, because the order of a stratified split leaks its labels.
        valid = np.sort(split.valid)
        y_true = graph.y[valid]
        class_count = graph.num_classes
        balanced = metric == "macro_f1"
        weights = compute_class_weights(y_true, class_count, balanced)[y_true]
        unlabelled = graph.with_labels()
        target_subsets = [split.valid, split.test] + ([] if also_wanted is None else [also_wanted])

        def validate(probabilities: np.ndarray) -> ValidationResult:
            confusion = compute_confusion_matrix(y_true, probabilities.argmax(1), class_count)
            loss = np.dot(compute_log_losses(y_true, probabilities), weights) / len(y_true)
            return ValidationResult(compute_confusion_scores(confusion)[metric], float(loss))

        return cls(
            graph.with_labels(split.train),
            np.array(split.train),
            valid,
            np.unique(np.concatenate(target_subsets)),
            seed,
            device,
            balanced,
            validate,
            cached or (lambda function, **settings: function(unlabelled, **settings)),
            detailed,
            folder,
        )

    @cached_property
    def folder(self) -> Path:
        """An empty directory that is private to this run, for checkpoints or logs."""
        directory = self._directory or Path(tempfile.mkdtemp(prefix="hgbench-run-"))
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    @property
    def labels(self) -> np.ndarray:
        """The class indices of `train`."""
        return self.graph.y[self.train]

    @property
    def class_weights(self) -> np.ndarray:
        """Each class's weight in a loss. They average 1 over the training set."""
        return compute_class_weights(self.labels, self.graph.num_classes, self.balanced)

    def validate(self, probabilities: Any) -> ValidationResult:
        """Score probabilities for `valid`. This is the only access to the validation labels."""
        shape = (len(self.valid), self.graph.num_classes)
        return self._validate(validate_probabilities(probabilities, shape))

    def best(self, candidates: Iterable[np.ndarray]) -> np.ndarray:
        """Select the candidate with the best validation score. Each has a row per instance."""
        return max(candidates, key=lambda candidate: self.validate(candidate[self.valid]).sort_key)

    def cached(self, function: Callable[..., T], **settings: Any) -> T:
        """Compute `function(graph, **settings)` on the unlabelled graph, once per dataset.

        `function` may return an array, a sparse matrix or a tuple of those. Results are read-only.
        """
        result: T = self._cached(function, **settings)
        return result

    def record(self, name: str, value: Any) -> None:
        """Record an extra. JSON values go into the result, and arrays to plots and studies."""
        self.records[name] = value

    def log(self, step: int, **values: Any) -> None:
        """Add a point to each named curve, as in `task.log(epoch, loss=loss)`."""
        for name, value in values.items():
            number = value.item() if hasattr(value, "item") else value
            self.curves.setdefault(name, []).append((int(step), float(number)))


def compute_class_weights(labels: np.ndarray, class_count: int, balanced: bool) -> np.ndarray:
    """Compute inverse-frequency class weights if `balanced`, and otherwise ones."""
    if not balanced:
        return np.ones(class_count)
    class_sizes = np.bincount(labels, minlength=class_count)
    return len(labels) / np.count_nonzero(class_sizes) / np.maximum(class_sizes, 1)
