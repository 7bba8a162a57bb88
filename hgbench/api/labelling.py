"""Predict missing labels, and review known ones."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hgbench.bench.methods.discovery import MethodSpec
from hgbench.bench.methods.selection import MethodSelection, Settings
from hgbench.bench.running.resources import Resources
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.metrics import choose_default_metric
from hgbench.data.files.tables.writing import format_frame_as_csv
from hgbench.data.loading import DatasetSpec, load
from hgbench.labelling.folds import DEFAULT_FOLD_COUNT
from hgbench.labelling.prediction import Labelling
from hgbench.system.outputs import check_output, is_same_output, write_text_output

_MAX_HEADER_LENGTH = 100_000
_PREDICTION_COLUMNS = ["id", "label", "confidence", "flag"]
_OPTIONAL_COLUMNS = ("reason", "similar", "next")
_REVIEW_COLUMNS = ["id", "label", "predicted", "confidence", "p_label"]


def predict(
    data: DatasetSpec | HierarchicalGraph,
    method: MethodSpec = "collective",
    *,
    next: int = 0,
    out: str | Path | None = None,
    review: str | Path | None = None,
    folds: int = DEFAULT_FOLD_COUNT,
    settings: Settings = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    debug: bool = False,
) -> pd.DataFrame:
    """Label the unlabelled instances, with a model for each fold of the known labels.

    Each model validates on one fold and is scored on another, which it never sees.

    Args:
        data: A dataset, its name or directory, or a graph whose unknown labels are -1.
        method: A name, a file, a class or an instance.
        next: Number this many rows in a column `next`, as the most informative ones to label.
        out: A CSV file to write the result into. It must be new, or contain earlier predictions.
            If those were edited, they are moved into `earlier/`.
        review: Likewise, for the table of `hgbench.review`. With it, all labels may be known.
        folds: At most this many models are averaged.
        settings: As for `hgbench.run`, as are `overrides`, `jobs`, `device` and `debug`.

    Returns:
        A row for each unlabelled instance: `id`, `label`, `confidence`, a `p_CLASS` for each class,
        `flag`, and for `collective` also `reason` and `similar`. Its `attrs` contain the
        out-of-fold `accuracy` and `macro_f1`, `accuracy_interval` and `macro_f1_interval`, the
        counts of `labels` and `folds`, and `accept`. That maps the accuracies 90, 95 and 99 to the
        minimum `confidence` that achieves them and the number of `rows` that reach it, or to None
        if the labels support no threshold. `shift` describes any distribution shift between
        labelled and unlabelled instances; with one, nothing is accepted, nor if `is_testable` is
        False, as with fewer than 20 distinct unlabelled instances. If only the class
        frequencies differ, `weighted_accuracy` estimates the accuracy on the unlabelled instances.
        `unused_inputs` names the inputs that they lack. `split_scores` has the scores and
        intervals on the dataset's splits, if those are user-defined.

    Example:
        >>> graph = hgbench.generate([20, 20], nodes=(8, 9), links=40).with_labels(range(30))
        >>> table = hgbench.predict(graph, "label-propagation", next=2, folds=3, jobs=1)
        >>> len(table), int(table["next"].count())
        (10, 2)
    """
    if next < 0:
        raise HGBenchError(f"next must be at least 0; got {next}.")
    if out and review and is_same_output(Path(out), Path(review)):
        raise HGBenchError(f"--out and --review must be different files; got {out} for both.")
    if out:
        check_output(Path(out), "predictions", _has_predictions_header)
    _check_review_file(review)
    dataset = _load_dataset(data)
    model = (
        MethodSelection.from_arguments(method, settings, overrides).configure_single(dataset).method
    )
    unlabelled_indices = np.flatnonzero(dataset.graph.y < 0)
    if not (len(unlabelled_indices) or review):
        raise HGBenchError(
            f"Every instance of {dataset.name} has a label. Leave the labels to predict "
            "empty, or check the known labels with --review FILE."
        )
    resources = Resources(jobs, device=device, debug=debug)
    labelling = Labelling.fit(dataset, model, folds, resources, unlabelled_indices)
    frame = labelling.tabulate_predictions(next)
    if out:
        write_text_output(Path(out), format_frame_as_csv(frame))
    if review:
        write_text_output(Path(review), format_frame_as_csv(labelling.tabulate_review()))
    return frame


def review(
    data: DatasetSpec | HierarchicalGraph,
    method: MethodSpec = "collective",
    *,
    out: str | Path | None = None,
    folds: int = DEFAULT_FOLD_COUNT,
    settings: Settings = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    device: str = "cpu",
    debug: bool = False,
) -> pd.DataFrame:
    """Find wrong labels by comparing each with the predictions of models not trained on it.

    Args:
        data: As for `hgbench.predict`, as are the arguments not listed here.
        out: A CSV file to write the result into. It must be new, or contain an earlier review.

    Returns:
        A row for each labelled instance, by increasing `p_label`: `id`, `label`, the `predicted`
        class with its `confidence`, and `p_label`, the probability of the given label.

    Example:
        >>> graph = hgbench.generate([20, 20], nodes=(8, 9), links=40)
        >>> table = hgbench.review(graph, "label-propagation", folds=3, jobs=1)
        >>> len(table), table["p_label"].is_monotonic_increasing
        (40, True)
    """
    _check_review_file(out)
    dataset = _load_dataset(data)
    model = (
        MethodSelection.from_arguments(method, settings, overrides).configure_single(dataset).method
    )
    resources = Resources(jobs, device=device, debug=debug)
    frame = Labelling.fit(dataset, model, folds, resources, np.zeros(0, int)).tabulate_review()
    if out:
        write_text_output(Path(out), format_frame_as_csv(frame))
    return frame


def _check_review_file(path: str | Path | None) -> None:
    if path:
        check_output(
            Path(path), "review", lambda file: _read_header(file) == _REVIEW_COLUMNS, "--review"
        )


def _load_dataset(data: DatasetSpec | HierarchicalGraph) -> Dataset:
    if isinstance(data, HierarchicalGraph):
        return load(Dataset("graph", data, (), choose_default_metric(data.y)))
    return load(data)


def _read_header(path: Path) -> list[str]:
    """Parse the first CSV record, in which a class name may contain even line breaks."""
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
        return next(csv.reader(io.StringIO(stream.read(_MAX_HEADER_LENGTH))), [])


def _has_predictions_header(path: Path) -> bool:
    header = _read_header(path)
    other_names = [name for name in header if not name.startswith("p_")]
    required_names = [name for name in other_names if name not in _OPTIONAL_COLUMNS]
    return len(other_names) < len(header) and required_names == _PREDICTION_COLUMNS
