"""Measure for a dataset card how well size, origin or near-duplicates alone predict the class."""

import importlib
import json
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier

from hgbench.bench.results.records import Run
from hgbench.core.dataset import Dataset
from hgbench.data import catalogue
from hgbench.data.loading import load
from hgbench.ops.bags import (
    compute_member_tfidf,
    compute_normalised_colour_counts,
    compute_word_tfidf,
)
from hgbench.ops.products import make_linear_kernel
from hgbench.system.files import write_text

MIN_NEAR_DUPLICATE_SIMILARITY = 0.95
"""A cosine similarity of two instances' words, members, or else WL colours of rounds 0 to 2."""


def write_leakage_report(name: str) -> dict[str, Any]:
    """Run the checks on split 0, and write `shortcuts.json` into the dataset's directory."""
    entry = catalogue.get_entry(name)
    data = load(name)
    report = {"fingerprint": data.fingerprint, "size": _score_size_classifier(data)}
    report |= _measure_near_duplicates(data)
    builder = importlib.import_module(f"hgbench.data.builders.{entry.builder}")
    get_origin = getattr(builder, "get_origin", None)
    if get_origin and data.source_ids:
        origins = [get_origin(source_id) for source_id in data.source_ids]
        if len(set(origins)) > 1:
            report |= _measure_origin_leakage(data, np.array(origins))
    write_text(entry.directory / "shortcuts.json", json.dumps(report, indent=1) + "\n")
    return report


def _score_predictions(data: Dataset, predictions: np.ndarray) -> float:
    return round(Run.from_predictions(data, 0, 0, predictions).scores[data.metric], 1)


def _score_size_classifier(data: Dataset) -> float:
    graph = data.graph
    train, _, test = data.splits[0]
    sizes = np.column_stack([graph.sizes, graph.degree_sums])
    forest = ExtraTreesClassifier(200, min_samples_leaf=3, random_state=0)
    return _score_predictions(data, forest.fit(sizes[train], graph.y[train]).predict(sizes[test]))


def _measure_near_duplicates(data: Dataset) -> dict[str, float | None]:
    """Return the % of test instances with a training near-duplicate, and of those in its class."""
    graph = data.graph
    train, _, test = data.splits[0]
    if graph.texts is not None:
        vectors = compute_word_tfidf(graph, sublinear=True)
    elif graph.members is not None:
        vectors = compute_member_tfidf(graph)
    else:
        vectors = compute_normalised_colour_counts(graph)
    similarities = make_linear_kernel(vectors[train])(vectors[test])
    has_duplicate = similarities.max(1) >= MIN_NEAR_DUPLICATE_SIMILARITY
    same_class = (graph.y[train[similarities.argmax(1)]] == graph.y[test])[has_duplicate]
    return {
        "near_copies": round(100 * float(has_duplicate.mean()), 1),
        "near_copies_alike": round(100 * float(same_class.mean()), 1) if len(same_class) else None,
    }


def _measure_origin_leakage(data: Dataset, origins: np.ndarray) -> dict[str, Any]:
    graph = data.graph
    train, _, test = data.splits[0]
    majority_classes = pd.crosstab(origins[train], graph.y[train]).idxmax(axis=1)
    predictions = majority_classes.reindex(origins[test], fill_value=0).to_numpy()
    counts = pd.crosstab(origins[graph.y >= 0], graph.y[graph.y >= 0])
    return {
        "origin": _score_predictions(data, predictions),
        "origins": {
            str(origin): [
                int(class_counts.sum()),
                graph.class_names[counts.columns.to_numpy()[class_counts.argmax()]],
                round(float(100 * class_counts.max() / class_counts.sum()), 1),
            ]
            for origin, class_counts in counts.iterrows()
        },
    }
