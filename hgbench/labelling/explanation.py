"""The prediction and attributions of one instance, for plotting."""

from typing import NamedTuple

import numpy as np

from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.dataset import Dataset
from hgbench.core.method import Method
from hgbench.data.copies import find_copy_groups
from hgbench.labelling.attributions import Attributions, compute_attributions
from hgbench.labelling.folds import DEFAULT_FOLD_COUNT, fit_folds, make_label_folds
from hgbench.labelling.prediction import Labelling, prepare_dataset


class Explanation(NamedTuple):
    probabilities: np.ndarray
    predicted_class: int
    reasons: Attributions
    """The attributions, with a single row."""


def explain_instance(
    dataset: Dataset, method: Method, index: int, resources: Resources
) -> Explanation | None:
    """Explain the prediction for the instance `index`, or return None if `method` records nothing.

    An unlabelled instance gets the prediction of `predict`, and a labelled one its out-of-fold
    prediction.
    """
    indices = np.array([index])
    if dataset.graph.y[index] < 0:
        unlabelled = np.flatnonzero(dataset.graph.y < 0)
        labelling = Labelling.fit(
            dataset, method, DEFAULT_FOLD_COUNT, resources, unlabelled, score_splits=False
        )
        probabilities, classes = labelling.assessment.predictions
        position = np.searchsorted(unlabelled, index)
        records = labelling.assessment.cross_validation.records
    else:
        dataset, groups, _ = prepare_dataset(dataset, method, find_copy_groups(dataset.graph))
        splits = make_label_folds(dataset.graph, DEFAULT_FOLD_COUNT, groups)
        (fold,) = (fold_index for fold_index, split in enumerate(splits) if index in split.test)
        # The other folds are fitted too, because they calibrate that fold's model.
        with WorkerPool(resources) as workers:
            cross_validation = fit_folds(dataset, method, splits, indices[:0], workers, [fold])
        probabilities, classes = cross_validation.out_of_fold
        position = np.searchsorted(cross_validation.labelled, index)
        records = [cross_validation.records[fold]]
    attributions = compute_attributions(records, indices, classes[[position]])
    if attributions is None:
        return None
    return Explanation(probabilities[position], int(classes[position]), attributions)
