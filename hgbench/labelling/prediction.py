"""Predictions for the unlabelled instances of a dataset, and a review of the known labels."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csgraph

from hgbench.bench.methods.discovery import get_skip_reason
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.method import Method
from hgbench.data.capabilities import get_capabilities
from hgbench.data.copies import find_copy_groups
from hgbench.data.loading import load
from hgbench.labelling.assessment import Assessment
from hgbench.labelling.attributions import compute_attributions
from hgbench.labelling.folds import fit_folds, make_label_folds, select_covering_folds
from hgbench.labelling.missing_inputs import drop_missing_inputs
from hgbench.labelling.query_strategy import select_queries
from hgbench.labelling.scoring import compute_scores
from hgbench.labelling.thresholds import ACCURACIES, DECIMALS
from hgbench.labelling.user_splits import has_user_splits, score_user_splits
from hgbench.ops.bags import build_shared_membership_matrix

NO_EVIDENCE = "nothing to go on"


@dataclass(frozen=True)
class Labelling:
    """One cross-validation of a method, and the tables derived from it."""

    method: Method
    assessment: Assessment
    unused_inputs: list[str] = field(default_factory=list)
    split_scores: dict[str, Any] | None = None

    @classmethod
    def fit(
        cls,
        dataset: Dataset,
        method: Method,
        fold_count: int,
        resources: Resources,
        unlabelled: np.ndarray,
        score_splits: bool = True,
    ) -> Labelling:
        """Cross-validate `method`, and predict the instances `unlabelled`."""
        groups = find_copy_groups(dataset.graph)
        score_splits = score_splits and has_user_splits(dataset, groups)
        dataset, groups, unused_inputs = prepare_dataset(dataset, method, groups)
        splits = make_label_folds(dataset.graph, fold_count, groups)
        detailed_folds = (
            select_covering_folds(len(splits)) if method.explains and len(unlabelled) else ()
        )
        with WorkerPool(resources) as workers:
            cross_validation = fit_folds(
                dataset, method, splits, unlabelled, workers, detailed_folds
            )
            scores = score_user_splits(dataset, method, groups, workers) if score_splits else None
        assessment = Assessment(dataset.graph, dataset.metric, cross_validation, groups)
        return cls(method, assessment, unused_inputs, scores)

    @property
    def graph(self) -> HierarchicalGraph:
        return self.assessment.graph

    @cached_property
    def scores(self) -> dict[str, Any]:
        """The out-of-fold scores with their intervals, and the label and fold counts."""
        cross_validation = self.assessment.cross_validation
        y_true = self.graph.y[cross_validation.labelled]
        groups = self.assessment.groups[cross_validation.labelled]
        return {
            **compute_scores(
                y_true, cross_validation.out_of_fold.classes, groups, self.graph.num_classes
            ),
            "labels": len(y_true),
            "folds": len(cross_validation.splits),
            "unused_inputs": self.unused_inputs,
            "split_scores": self.split_scores,
        }

    def tabulate_predictions(self, query_count: int = 0) -> pd.DataFrame:
        """Return one row per unlabelled instance, ranking the `query_count` best to label next."""
        graph = self.graph
        assessment = self.assessment
        indices = assessment.cross_validation.unlabelled
        probabilities, classes = assessment.predictions
        has_input = has_evidence(graph, self.method.uses)[indices]
        columns = {
            "id": graph.ids[indices],
            "label": self._get_class_names(classes),
            "confidence": assessment.predictions.confidence,
            **{
                f"p_{name}": column
                for name, column in zip(graph.class_names, probabilities.T, strict=True)
            },
            "flag": np.array([NO_EVIDENCE, ""], object)[has_input.astype(int)],
        }
        attributions = compute_attributions(assessment.cross_validation.records, indices, classes)
        if attributions is not None:
            columns["reason"] = np.where(has_input, attributions.get_top_kinds(), "")
            columns["similar"] = np.where(
                has_input, np.array(attributions.format_similar(graph), object), ""
            )
        if query_count:
            ranks = pd.array([pd.NA] * len(indices), "Int64")
            queries = select_queries(
                graph, indices, assessment.decision_scores, query_count, has_input
            )
            ranks[queries] = np.arange(1, len(queries) + 1)
            columns["next"] = ranks
        frame = pd.DataFrame(columns)
        frame.attrs.update(
            self.scores,
            accept={accuracy: self._find_acceptable_rows(accuracy) for accuracy in ACCURACIES},
            shift=assessment.shift,
            is_testable=assessment.is_testable,
            weighted_accuracy=assessment.estimate_accuracy(),
        )
        return frame

    def tabulate_review(self) -> pd.DataFrame:
        """Return each known label with the prediction of the two models not trained on it."""
        indices = self.assessment.cross_validation.labelled
        predictions = self.assessment.cross_validation.held_out_mean
        y_true = self.graph.y[indices]
        frame = pd.DataFrame(
            {
                "id": self.graph.ids[indices],
                "label": self._get_class_names(y_true),
                "predicted": self._get_class_names(predictions.classes),
                "confidence": predictions.confidence,
                "p_label": predictions.probabilities[np.arange(len(indices)), y_true],
            }
        ).sort_values("p_label", kind="stable", ignore_index=True)
        frame.attrs.update(self.scores)
        return frame

    def _find_acceptable_rows(self, accuracy: int) -> dict[str, Any] | None:
        if (threshold := self.assessment.select_threshold(accuracy)) is None:
            return None
        confidence = self.assessment.predictions.confidence.round(DECIMALS)
        return {"confidence": threshold, "rows": int((confidence >= threshold).sum())}

    def _get_class_names(self, classes: np.ndarray) -> np.ndarray:
        return np.array(self.graph.class_names, object)[classes]


def prepare_dataset(
    dataset: Dataset, method: Method, groups: np.ndarray
) -> tuple[Dataset, np.ndarray, list[str]]:
    """Drop the inputs that the unlabelled instances lack.

    Returns the stored dataset, its groups of copies, and the names of the dropped inputs.
    """
    graph, unused_inputs = drop_missing_inputs(dataset.graph)
    if not unused_inputs:
        return dataset, groups, unused_inputs
    if reason := get_skip_reason(method, get_capabilities(graph)):
        raise HGBenchError(
            f"The unlabelled instances of {dataset.name} lack {', '.join(unused_inputs[:5])}. "
            f"Without that input, {method.name} cannot run: {reason}."
        )
    return load(replace(dataset, graph=graph)), find_copy_groups(graph), unused_inputs


def has_evidence(graph: HierarchicalGraph, uses: str) -> np.ndarray:
    """Return whether each instance has content, or a path to some, at the levels in `uses`."""
    has_content = graph.degree_sums > 0
    if graph.texts is not None:
        has_content |= np.array([bool(text.strip()) for text in graph.texts])
    elif any(node_data is not None for node_data in (graph.features, graph.node_tags)):
        has_content |= graph.sizes > 0
    has_content |= graph.instance_features is not None
    if graph.members is not None:
        has_content |= np.diff(build_shared_membership_matrix(graph).indptr) > 0
    _, component = csgraph.connected_components(graph.links, directed=False)
    is_source = (graph.y >= 0) | (has_content & (uses == "both"))
    reaches_source = np.isin(component, component[is_source])
    return (has_content & (uses in ("instances", "both"))) | (
        reaches_source & (uses in ("links", "both"))
    )
