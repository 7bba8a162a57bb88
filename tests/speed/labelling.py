"""The reliability of `predict`, over repeated samples of labels from outside the test sets."""

from dataclasses import replace

import numpy as np

import hgbench
from hgbench.baselines.collective import Collective
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.metrics import compute_calibration_error
from hgbench.data.loading import load
from hgbench.data.splits import rank_in_class
from hgbench.labelling.active_learning import assess_labels, compute_learning_curve, get_query_pool
from hgbench.labelling.prediction import Labelling

DATASETS = "arxiv", "ciao", "drugs", "metabolites", "mizar", "rhea", "webkb"
LABELS_PER_CLASS = (5, 10, 30)
SEEDS = (2, 3)
HEADER = [
    "dataset",
    *(f"right at 0.9 or more, {count} a class" for count in LABELS_PER_CLASS),
    "calibration error, 30 a class",
    "right among those accepted at 90%",
    "flipped labels in the first 30",
    "200 chosen labels",
    "300 random labels",
]


def measure():
    rows = []
    with WorkerPool(Resources()) as workers:
        for data in map(hgbench.load, DATASETS):
            draws = [
                [
                    *measure_confidence(data, seed, workers),
                    *measure_review(data, seed, workers),
                    *measure_active_learning(data, seed, workers),
                ]
                for seed in SEEDS
            ]
            rows.append(np.sum(draws, axis=0))
            yield format_cells(data.name, rows[-1])
    yield format_cells("all", np.sum(rows, axis=0))


def format_cells(name, fractions):
    """Format (total, count) pairs, a form that can be summed over samples and datasets."""
    scales = [100] * 5 + [1] * 3
    scaled_fractions = zip(scales, fractions, strict=True)
    return [
        name,
        *(
            f"{scale * total / count:.1f}" if count else ""
            for scale, (total, count) in scaled_fractions
        ),
    ]


def shuffle_query_pool(data, seed):
    return np.random.default_rng(seed).permutation(get_query_pool(data))


def fit_labelling(data, labelled_indices, target_indices, workers):
    return Labelling(
        Collective(), assess_labels(data, Collective(), labelled_indices, target_indices, workers)
    )


def measure_confidence(data, seed, workers):
    order = shuffle_query_pool(data, seed)
    test = data.split(0).test
    for count in LABELS_PER_CLASS:
        labelled_indices = order[rank_in_class(data.graph.y[order]) < count]
        table = fit_labelling(data, labelled_indices, test, workers).tabulate_predictions()
        is_correct = (
            table["label"].to_numpy() == np.array(data.graph.class_names)[data.graph.y[test]]
        )
        confidences = table["confidence"].to_numpy()
        yield is_correct[confidences >= 0.9].sum(), (confidences >= 0.9).sum()
    yield compute_calibration_error(confidences, is_correct), 1
    accepted = confidences >= (table.attrs["accept"][90] or {"confidence": np.inf})["confidence"]
    yield is_correct[accepted].sum(), accepted.sum()


def measure_review(data, seed, workers):
    """Flip 30 of 300 labels at random, and count those among the first 30 rows for review."""
    labelled_indices = shuffle_query_pool(data, seed)[:300]
    graph = data.graph
    y = data.graph.y.copy()
    flipped = labelled_indices[:30]
    y[flipped] += np.random.default_rng(seed).integers(1, graph.num_classes, len(flipped))
    y[flipped] %= graph.num_classes
    table = fit_labelling(
        load(replace(data, graph=replace(graph, y=y))),
        labelled_indices,
        labelled_indices[:0],
        workers,
    ).tabulate_review()
    yield table["id"][:30].isin(graph.ids[flipped]).sum(), 1


def measure_active_learning(data, seed, workers):
    for counts, is_active in (((60, 95, 130, 165, 200), True), ((300,), False)):
        *_, score = compute_learning_curve(data, Collective(), counts, is_active, seed, workers)
        yield score, 1
