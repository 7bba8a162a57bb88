"""Measure the score as one variable changes: the papers' figures, and ablations."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hgbench.bench.experiments.rewiring import rewire_edges, rewire_links
from hgbench.bench.methods.selection import MethodSelection, check_overrides
from hgbench.bench.results.records import Run
from hgbench.bench.running.jobs import Job, RunOutput
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import as_csr
from hgbench.data.loading import load
from hgbench.data.splits import interleave_classes


@dataclass(frozen=True)
class StudyPoint:
    """One value of a study's independent variable, with the inputs that it implies."""

    value: Any
    data: Dataset
    settings: Mapping[str, Any] = field(default_factory=dict)
    label_count: int | None = None


class StudyRun(NamedTuple):
    point_index: int
    row_name: str
    split: int
    output: RunOutput


@dataclass(frozen=True)
class Study:
    data: Dataset
    selection: MethodSelection
    run_count: int = 5
    """Each point uses the first `run_count` runs of the dataset's protocol."""
    resources: Resources = field(default_factory=Resources)

    def vary_label_count(self, label_counts: Sequence[int]) -> pd.DataFrame:
        train_size = len(self.data.split(0).train)
        if not all(0 < count <= train_size for count in label_counts):
            raise HGBenchError(
                f"--values must be between 1 and {train_size}, the training set size of "
                f"{self.data.name!r}; got {list(label_counts)}."
            )
        points = [StudyPoint(count, self.data, label_count=count) for count in label_counts]
        return self._score_points("labels", points)

    def vary_setting(self, name: str, values: Sequence[Any]) -> pd.DataFrame:
        points = [StudyPoint(value, self.data, {name: value}) for value in values]
        return self._score_points(name, points)

    def vary_link_rewiring(self, fractions: Sequence[float]) -> pd.DataFrame:
        return self._vary_rewiring(rewire_links, fractions)

    def vary_edge_rewiring(self, fractions: Sequence[float]) -> pd.DataFrame:
        if not self.data.graph.num_edges:
            raise HGBenchError(f"The instances of {self.data.name} have no edges to rewire.")
        return self._vary_rewiring(rewire_edges, fractions)

    def vary_threshold(self, thresholds: Sequence[int]) -> pd.DataFrame:
        from hgbench.ops.bags import build_membership_matrix
        from hgbench.ops.groups import build_overlap_links

        graph = self.data.graph
        if graph.members is None:
            raise HGBenchError(f"{self.data.name} has no members, so its links have no threshold.")
        membership_matrix = build_membership_matrix(graph)
        points = []
        densities = {}
        for threshold in dict.fromkeys(thresholds):
            links = as_csr(build_overlap_links(membership_matrix, threshold))
            points.append(StudyPoint(threshold, self._replace_graph(replace(graph, links=links))))
            densities[threshold] = 100 * links.nnz / (len(graph) * (len(graph) - 1))
        table = self._score_points("threshold", points)
        return table.assign(density=table["threshold"].map(densities))

    def measure_pseudo_labels(self) -> pd.DataFrame:
        """Return each round's pseudo-label count, their error rate in %, and the resulting risk."""
        y_true = self.data.graph.y
        rows = []
        for _, row_name, _, output in self._run_points([StudyPoint(0, self.data)], detailed=True):
            if "picks" not in output.records:
                raise HGBenchError(f"{row_name} records no pseudo-labels; seal-ci does.")
            selections = output.records["picks"]
            for round_index, risk in enumerate(output.records["risks"]):
                _, indices, pseudo_labels = selections[selections[:, 0] == round_index].T
                is_wrong = (pseudo_labels != y_true[indices])[y_true[indices] >= 0]
                error_rate = 100 * is_wrong.mean() if len(is_wrong) else np.nan
                rows.append((row_name, round_index, len(indices), error_rate, risk))
        table = pd.DataFrame(rows, columns=["method", "round", "pseudo_labels", "wrong", "risk"])
        return table.groupby(["method", "round"], as_index=False).mean()

    def execute_first_run(self) -> RunOutput:
        """Run the only selected method on split 0, keeping all of its records and curves."""
        method = self.selection.configure_single(self.data).method
        job = Job.from_dataset(self.data, method, self.data.split(0), (0,), detailed=True)
        with WorkerPool(self.resources) as pool:
            return pool.gather([job], f"Fitting {method.name}")[0]

    def _vary_rewiring(
        self,
        rewire: Callable[[HierarchicalGraph, float], HierarchicalGraph],
        fractions: Sequence[float],
    ) -> pd.DataFrame:
        points = []
        for fraction in fractions:
            data = self._replace_graph(rewire(self.data.graph, fraction)) if fraction else self.data
            points.append(StudyPoint(fraction, data))
        return self._score_points("rewired", points)

    def _replace_graph(self, graph: HierarchicalGraph) -> Dataset:
        return load(replace(self.data, graph=graph))

    def _score_points(self, variable: str, points: list[StudyPoint]) -> pd.DataFrame:
        metric = self.data.metric
        grouped_scores: dict[tuple[str, int], list[float]] = {}
        for point_index, row_name, split, output in self._run_points(points):
            run = Run.from_predictions(self.data, split, 0, output.test_probabilities)
            grouped_scores.setdefault((row_name, point_index), []).append(run.scores[metric])
        rows = []
        for (row_name, point_index), scores in grouped_scores.items():
            summary = np.mean(scores), pd.Series(scores).std(), len(scores)
            rows.append((row_name, points[point_index].value, *summary, metric))
        return pd.DataFrame(rows, columns=["method", variable, "mean", "std", "runs", "metric"])

    def _run_points(self, points: list[StudyPoint], detailed: bool = False) -> list[StudyRun]:
        self.data.split(0)  # Raises if the dataset has no splits.
        keys = []
        jobs = []
        for method in self.selection.select_methods([self.data])[0]:
            row_name = str(self.selection.configure_and_log(method, self.data).name)
            for point_index, point in enumerate(points):
                check_overrides([method], point.settings)
                # Configure for the original dataset, so that a modified graph keeps its settings.
                configured = self.selection.configure(method, self.data, point.settings).method
                for split_index, seed in self.data.runs[: self.run_count]:
                    split = self.data.split(split_index)
                    if point.label_count is not None and point.label_count < len(split.train):
                        train = interleave_classes(split.train, self.data.graph.y)
                        split = split._replace(train=train[: point.label_count])
                    keys.append((point_index, row_name, split_index))
                    jobs.append(
                        Job.from_dataset(point.data, configured, split, (seed,), detailed=detailed)
                    )
        with WorkerPool(self.resources) as pool:
            outputs = pool.gather(jobs, "Studying")
        return [StudyRun(*key, output) for key, output in zip(keys, outputs, strict=True)]
