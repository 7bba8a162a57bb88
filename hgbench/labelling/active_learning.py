"""`study active`: the score by label count, with `predict --next`'s or random queries."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from hgbench.bench.experiments.studies import Study
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.method import Method
from hgbench.core.metrics import compute_confusion_matrix, compute_confusion_scores
from hgbench.data.copies import find_copy_groups
from hgbench.labelling.assessment import Assessment
from hgbench.labelling.folds import DEFAULT_FOLD_COUNT, fit_folds, make_label_folds
from hgbench.labelling.prediction import has_evidence
from hgbench.labelling.query_strategy import select_queries


def run_active_study(study: Study, counts: Sequence[int]) -> pd.DataFrame:
    """Tabulate the learning curves. Both curves of a run start from `counts[0]` random labels."""
    dataset = study.data
    records = []
    pool_size = len(get_query_pool(dataset))
    if not all(low < high for low, high in pairwise([0, *counts, pool_size + 1])):
        raise HGBenchError(
            f"The label counts must be strictly increasing and between 1 and {pool_size:,}, the "
            f"number of labels outside the test set of {dataset.name}; got {list(counts)}."
        )
    with WorkerPool(study.resources) as workers:
        for row in study.selection.configure_all([dataset])[0]:
            for strategy in ("chosen", "random"):
                for seed in range(study.run_count):
                    scores = compute_learning_curve(
                        dataset, row.method, counts, strategy == "chosen", seed, workers
                    )
                    records += [
                        (f"{row.name}, {strategy}", *point)
                        for point in zip(counts, scores, strict=True)
                    ]
    points = pd.DataFrame(records, columns=["method", "labels", "score"])
    groups = points.groupby(["method", "labels"], sort=False)["score"]
    return (
        groups.agg(mean="mean", std="std", runs="count").reset_index().assign(metric=dataset.metric)
    )


def get_query_pool(dataset: Dataset) -> np.ndarray:
    """Return the indices of the instances whose labels a run may query."""
    return np.setdiff1d(np.flatnonzero(dataset.graph.y >= 0), dataset.split(0).test)


def assess_labels(
    dataset: Dataset,
    method: Method,
    labelled: np.ndarray,
    unlabelled: np.ndarray,
    workers: WorkerPool,
) -> Assessment:
    """Fit as `predict` would if only the labels of `labelled` were known."""
    graph = dataset.graph.with_labels(labelled)
    groups = find_copy_groups(graph)
    cross_validation = fit_folds(
        dataset, method, make_label_folds(graph, DEFAULT_FOLD_COUNT, groups), unlabelled, workers
    )
    return Assessment(graph, dataset.metric, cross_validation, groups)


def compute_learning_curve(
    dataset: Dataset,
    method: Method,
    counts: Sequence[int],
    use_query_strategy: bool,
    seed: int,
    workers: WorkerPool,
) -> Iterator[float]:
    """Yield the test score of `predict` at each label count in `counts`."""
    graph = dataset.graph
    test = dataset.split(0).test
    order = np.random.default_rng(seed).permutation(get_query_pool(dataset))
    labelled = order[: counts[0]]
    has_input = has_evidence(graph, method.uses)
    for count, next_count in pairwise([*counts, counts[-1]]):
        candidates = order[~np.isin(order, labelled)]
        assessment = assess_labels(dataset, method, labelled, np.append(test, candidates), workers)
        y_pred = assessment.predictions.classes[: len(test)]
        decision_scores = assessment.decision_scores[len(test) :]
        confusion = compute_confusion_matrix(graph.y[test], y_pred, graph.num_classes)
        yield compute_confusion_scores(confusion)[dataset.metric]
        queries = np.arange(next_count - count)
        if use_query_strategy and len(queries):
            queries = select_queries(
                graph, candidates, decision_scores, len(queries), has_input[candidates]
            )
        labelled = np.append(labelled, candidates[queries])
