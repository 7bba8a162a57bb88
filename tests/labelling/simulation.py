"""Simulated populations with known classes, on which offered thresholds are checked."""

from dataclasses import dataclass

import numpy as np
from scipy import special

import hgbench
from hgbench import HierarchicalGraph, Task
from hgbench.bench.running.jobs import RunOutput
from hgbench.core.metrics import choose_default_metric
from hgbench.data.copies import find_copy_groups
from hgbench.labelling.assessment import Assessment
from hgbench.labelling.folds import DEFAULT_FOLD_COUNT, combine_folds, make_label_folds
from hgbench.labelling.thresholds import ACCURACIES, DECIMALS

UNLABELLED_COUNT = 600


@dataclass
class Discriminant(hgbench.Method):
    """Linear discriminant analysis with unit covariance, plus a vote of exact copies."""

    name = "discriminant"
    uses = "instances"

    def fit_predict(self, task):
        features = task.graph.instance_features
        one_hot = np.eye(task.graph.num_classes)[task.labels]
        counts = one_hot.sum(0)
        means = one_hot.T @ features[task.train] / counts.clip(1)[:, None]
        priors = (counts + 0.01) * task.class_weights
        logits = features @ means.T - np.square(means).sum(1) / 2 + np.log(priors)
        codes = np.unique(features[:, 0], return_inverse=True)[1]
        votes = np.zeros_like(logits)
        votes[codes[task.train], task.labels] = 10
        return special.softmax(logits + votes[codes], axis=1)


def draw_features(rng, y, means):
    return means[y] + rng.normal(size=(len(y), means.shape[1]))


def draw_random_labels(rng):
    labelled_count = rng.choice([100, 300, 600])
    y = rng.choice(3, labelled_count + UNLABELLED_COUNT, p=[0.5, 0.3, 0.2])
    return draw_features(rng, y, rng.uniform(1.6, 2.8) * np.eye(3, 5)), y


def draw_labels_by_class(rng):
    """Two frequent classes overlap, and the rare ones are easy. Label counts are near equal."""
    means = 6 * np.eye(5)
    means[1] = means[0] + rng.uniform(1.4, 3.2) * np.eye(5)[1]
    counts = rng.choice([30, 60]) + rng.integers(-3, 4, 5) * rng.choice([0, 1, 4])
    unlabelled = rng.choice(5, UNLABELLED_COUNT, p=[0.44, 0.44, 0.04, 0.04, 0.04])
    y = np.append(np.repeat(np.arange(5), counts), unlabelled)
    return draw_features(rng, y, means), y


def draw_copies(rng):
    """Each labelled instance occurs one to six times, and no unlabelled one repeats it."""
    y = rng.integers(2, size=120 + UNLABELLED_COUNT)
    features = draw_features(rng, y, rng.uniform(1.0, 2.6) * np.eye(2, 5))
    repeats = np.append(rng.integers(1, 7, 120), np.ones(UNLABELLED_COUNT, int))
    return np.repeat(features, repeats, axis=0), np.repeat(y, repeats)


def draw_rare_class(rng):
    """7% of the instances are of one class. In half of the trials, the labels over-represent it."""
    fractions = np.repeat([rng.choice([0.07, 0.07, 0.15, 0.4]), 0.07], [300, UNLABELLED_COUNT])
    y = (rng.random(len(fractions)) < fractions).astype(int)
    return draw_features(rng, y, rng.uniform(0.7, 2.2) * np.eye(2, 5)), y


def draw_shifted_population(rng):
    """Part of the unlabelled instances come from a new region, with uninformative features."""
    y = rng.integers(2, size=300 + UNLABELLED_COUNT)
    is_new = (np.arange(len(y)) >= 300) & (rng.random(len(y)) < rng.uniform(0.1, 0.6))
    apparent_classes = np.where(is_new, rng.integers(2, size=len(y)), y)
    features = draw_features(rng, apparent_classes, 2.4 * np.eye(2, 5))
    features[is_new, 2:] += rng.uniform(1.5, 3)
    return features, y


SCENARIOS = {
    "random labels": draw_random_labels,
    "labels drawn by class": draw_labels_by_class,
    "copies": draw_copies,
    "a rare class": draw_rare_class,
    "a shifted population": draw_shifted_population,
}


def build_graph(features, y):
    """Return a flat graph whose last `UNLABELLED_COUNT` labels are hidden."""
    graph = HierarchicalGraph.from_edges([1] * len(y), y=y, instance_features=features)
    return graph.with_labels(slice(-UNLABELLED_COUNT))


def assess_graph(graph):
    """Reproduce `predict` without its workers and stored dataset, which take seconds."""
    metric = choose_default_metric(graph.y)
    groups = find_copy_groups(graph)
    unlabelled = np.flatnonzero(graph.y < 0)
    splits = make_label_folds(graph, DEFAULT_FOLD_COUNT, groups)
    outputs = []
    for split in splits:
        probabilities = Discriminant().fit_predict(Task.of(graph, split, metric))
        other_rows = probabilities[np.append(split.valid, unlabelled)]
        outputs.append(
            RunOutput(
                0, test_probabilities=probabilities[split.test], extra_probabilities=other_rows
            )
        )
    cross_validation = combine_folds(graph.y, metric, splits, unlabelled, outputs)
    return Assessment(graph, metric, cross_validation, groups)


def run_trial(scenario, seed):
    """Return, for each accuracy, the accepted fraction and whether the threshold was violated."""
    features, y = SCENARIOS[scenario](np.random.default_rng(seed))
    assessment = assess_graph(build_graph(features, y))
    is_correct = assessment.predictions.classes == y[-UNLABELLED_COUNT:]
    confidence = assessment.predictions.confidence.round(DECIMALS)
    results = []
    for accuracy in ACCURACIES:
        is_accepted = confidence >= (assessment.select_threshold(accuracy) or np.inf)
        is_violated = 100 * is_correct[is_accepted].sum() < accuracy * is_accepted.sum()
        results.append((is_accepted.mean(), is_violated))
    return results
