"""Cross-validation on the known labels, with one model per fold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hgbench.bench.running.jobs import Job, RunOutput
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.dataset import Dataset, Split
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.method import Method
from hgbench.data.copies import MIN_GROUP_COUNT
from hgbench.data.splits import add_copies_to_split, shuffle_stratified
from hgbench.labelling.calibration import Calibration, compute_geometric_mean

DEFAULT_FOLD_COUNT = 10
_MIN_FOLD_COUNT = 3


class Predictions(NamedTuple):
    """Calibrated probabilities, and the class chosen for each row.

    Under macro-F1 the chosen class favours rare classes, so it need not be the most probable one.
    """

    probabilities: np.ndarray
    classes: np.ndarray

    @property
    def confidence(self) -> np.ndarray:
        """The probability of each chosen class."""
        return self.probabilities[np.arange(len(self.classes)), self.classes]


@dataclass(frozen=True)
class CrossValidationResult:
    """The calibrated predictions of all folds' models."""

    labelled: np.ndarray
    out_of_fold: Predictions
    """For each of `labelled`, the prediction of the model that had it in its test fold."""
    held_out_mean: Predictions
    """`out_of_fold` averaged with the model that only validated on the label, which reduces
    variance."""
    unlabelled: np.ndarray
    ensemble: Predictions
    """For each of `unlabelled`, the geometric mean of all models."""
    single_model: Predictions
    """For each of `unlabelled`, one model's prediction, which is comparable with `out_of_fold`."""
    decision_weights: np.ndarray
    """For each class, the factor by which the method's choice favours it over its probability."""
    splits: list[Split]
    records: list[dict[str, Any]]
    """Each model's records. Arrays are included only for the folds in `detailed_folds`."""


def fit_folds(
    dataset: Dataset,
    method: Method,
    splits: list[Split],
    unlabelled: np.ndarray,
    workers: WorkerPool,
    detailed_folds: Sequence[int] = (),
) -> CrossValidationResult:
    """Fit a model on each of `splits`, from `make_label_folds`. Other labels are not read.

    The models of `detailed_folds` also record their attributions, which takes extra time.
    """
    jobs = []
    for fold, split in enumerate(splits):
        indices = np.append(split.valid, unlabelled)
        detailed = fold in detailed_folds
        jobs.append(
            Job.from_dataset(
                dataset, method, split, (fold,), extra_indices=indices, detailed=detailed
            )
        )
    outputs = workers.gather(jobs, f"Fitting {method.name}")
    return combine_folds(dataset.graph.y, dataset.metric, splits, unlabelled, outputs)


def combine_folds(
    y: np.ndarray,
    metric: str,
    splits: list[Split],
    unlabelled: np.ndarray,
    outputs: Sequence[RunOutput],
) -> CrossValidationResult:
    """Calibrate `outputs`, each of which predicts its validation rows and then `unlabelled`."""
    validation_blocks = []
    unlabelled_blocks = []
    for output, split in zip(outputs, splits, strict=True):
        validation_block, unlabelled_block = np.split(
            output.extra_probabilities, [len(split.valid)]
        )
        validation_blocks.append(validation_block)
        unlabelled_blocks.append(unlabelled_block)
    labelled, out_of_fold = _concatenate_by_index(
        [split.test for split in splits], [output.test_probabilities for output in outputs]
    )
    _, validation_probabilities = _concatenate_by_index(
        [split.valid for split in splits], validation_blocks
    )
    calibration = Calibration(out_of_fold, y[labelled], metric == "macro_f1")
    single_model = np.empty_like(unlabelled_blocks[0])
    model_indices = np.random.default_rng(0).integers(len(splits), size=len(unlabelled))
    for fold, probabilities in enumerate(unlabelled_blocks):
        single_model[model_indices == fold] = probabilities[model_indices == fold]

    def calibrate(probabilities: np.ndarray) -> Predictions:
        return Predictions(calibration(probabilities), probabilities.argmax(1))

    return CrossValidationResult(
        labelled=labelled,
        out_of_fold=calibrate(out_of_fold),
        held_out_mean=calibrate((out_of_fold + validation_probabilities) / 2),
        unlabelled=unlabelled,
        ensemble=calibrate(compute_geometric_mean(unlabelled_blocks)),
        single_model=calibrate(single_model),
        decision_weights=np.exp(-calibration.biases * np.median(calibration.inverse_temperatures)),
        splits=splits,
        records=[output.records for output in outputs],
    )


def select_covering_folds(fold_count: int) -> Sequence[int]:
    """Return the smallest set of folds whose models together train on every label."""
    return (0, 2) if fold_count > _MIN_FOLD_COUNT else range(fold_count)


def _concatenate_by_index(
    indices: Sequence[np.ndarray], values: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate `indices` and `values`, and sort both by index."""
    all_indices = np.concatenate(indices)
    order = np.argsort(all_indices)
    return all_indices[order], np.concatenate(values)[order]


def make_label_folds(graph: HierarchicalGraph, fold_count: int, groups: np.ndarray) -> list[Split]:
    """Build stratified splits that keep each of `groups` in one fold.

    Split k tests on fold k and validates on fold k + 1.
    """
    indices = np.flatnonzero((graph.y >= 0) & (groups == np.arange(len(graph))))
    class_count = len(np.unique(graph.y[indices]))
    if fold_count < _MIN_FOLD_COUNT:
        raise HGBenchError(f"folds must be at least {_MIN_FOLD_COUNT}; got {fold_count}.")
    if class_count < 2 or len(indices) < MIN_GROUP_COUNT:
        raise HGBenchError(
            f"Predicting needs at least {MIN_GROUP_COUNT} distinct labelled instances in at "
            f"least 2 classes; there are {len(indices)} in {class_count}. Five labels per class "
            "are enough."
        )
    fold_count = max(_MIN_FOLD_COUNT, min(fold_count, len(indices) // class_count))
    indices = shuffle_stratified(indices, graph.y, np.random.RandomState(0))
    fold_indices = np.empty(len(indices), int)
    fold_indices[np.argsort(graph.y[indices], kind="stable")] = np.arange(len(indices)) % fold_count
    splits = []
    for test_fold in range(fold_count):
        offsets = (fold_indices - test_fold) % fold_count
        split = Split(indices[offsets > 1], indices[offsets == 1], indices[offsets == 0])
        splits.append(add_copies_to_split(split, groups, graph.y))
    return splits
