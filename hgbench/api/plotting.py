"""Plot instances, embeddings and training curves."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hgbench.bench.experiments.studies import Study
from hgbench.bench.methods import discovery
from hgbench.bench.methods.discovery import MethodSpec
from hgbench.bench.methods.selection import MethodSelection, Settings
from hgbench.bench.results.storage import Curves, Storage
from hgbench.bench.running.evaluation import Attempt
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.data.loading import DatasetSpec, load
from hgbench.labelling.explanation import explain_instance
from hgbench.report import figures, graph_drawing, plots
from hgbench.system.files import to_safe_file_name
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY


def plot(
    dataset: DatasetSpec,
    *,
    instance: str | None = None,
    embeddings: bool = False,
    curves: bool = False,
    method: MethodSpec | None = None,
    settings: Settings = None,
    overrides: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    results: str | Path = DEFAULT_OUTPUT_DIRECTORY,
    device: str = "cpu",
) -> Path:
    """Draw an instance, a method's embeddings of all instances, or its training curves.

    Args:
        dataset: A name, a directory or a `Dataset`.
        instance: The id of the instance to draw beside its neighbourhood.
        embeddings: Draw a t-SNE map of the method's embeddings, by class.
        curves: Draw what the method logged in your stored runs, or else in a new run of split 0.
        method: For an instance, its attention is shown, or else its prediction and the reasons.
            For `curves`, it may be a row's name.
        settings: As for `hgbench.run`, as are `overrides` and `device`.
        out: A .png, .svg or .pdf file; by default, a PNG in `results`.
        results: The results directory.

    Returns:
        The path of the image file.

    Example:
        >>> hgbench.plot("synthetic", instance="7", out="instance.svg").name
        'instance.svg'
    """
    if (instance is not None) + embeddings + curves != 1:
        raise HGBenchError("Pass exactly one of --instance ID, --embeddings and --curves.")
    if method is None and (curves or ((settings or overrides) and not embeddings)):
        raise HGBenchError("Each of --curves, --set and --settings needs --method.")
    data = load(dataset)
    storage = Storage(results)
    if embeddings and method is None:
        method = "seal" if data.graph.num_edges else "gcn"
    method_name = (
        Path(method).stem if isinstance(method, Path) else str(getattr(method, "name", method))
    )
    file_suffix = (
        f"{method_name.removesuffix('.py')}-curves" if curves else str(instance or "embeddings")
    )
    output_path = Path(
        out
        or storage.output_directory
        / f"{to_safe_file_name(data.name)}-{to_safe_file_name(file_suffix)}.png"
    )
    figures.check_plot_output(output_path)

    @cache
    def get_study() -> Study:
        selection = MethodSelection.from_arguments(
            method, settings, overrides, storage.output_directory
        )
        return Study(data, selection, resources=Resources(device=device))

    if curves:
        is_row_name = isinstance(method, str) and not (
            discovery.is_method_file(method) or settings or overrides
        )
        run_curves = _load_row_curves(data, method_name, storage) if is_row_name else []
        run_curves = run_curves or _collect_method_curves(get_study(), storage)
        plots.plot_curves(run_curves, f"{data.name}: {method_name}", output_path)
    elif embeddings:
        heading = f"{data.name}: embeddings of {method_name}"
        graph_drawing.draw_embeddings(
            data.graph,
            _get_recorded_array(get_study(), method_name, "embeddings"),
            heading,
            output_path,
        )
    else:
        instance_index = _find_instance_index(data, str(instance))
        attention = explanation = None
        if method and (model := get_study().selection.configure_single(data).method).explains:
            explanation = explain_instance(data, model, instance_index, get_study().resources)
        elif method:
            attention = _get_recorded_array(get_study(), method_name, "attention")
        graph_drawing.draw_instance(data.graph, instance_index, output_path, attention, explanation)
    return output_path


def _find_instance_index(data: Dataset, instance: str) -> int:
    ids = data.graph.ids.tolist()
    for candidate_ids in (ids, list(data.source_ids or ())):
        if instance in candidate_ids:
            return candidate_ids.index(instance)
    raise HGBenchError(
        f"{data.name} has no instance {instance!r}. Its first ids are {', '.join(ids[:3])}."
    )


def _get_recorded_array(study: Study, method: str, name: str) -> np.ndarray:
    records = study.execute_first_run().records
    if name not in records:
        raise HGBenchError(f"{method} records no {name}. seal does, with --set pooling=attention.")
    return np.asarray(records[name])


def _load_row_curves(data: Dataset, name: str, storage: Storage) -> list[Curves]:
    """Load the curves of the latest attempt at the row `name`, including its failed runs."""
    latest_attempt = next(
        (result for result in storage.read_attempts(data.id) if result.row.matches(name)), None
    )
    run_curves = [
        curves
        for run in (latest_attempt.runs if latest_attempt else ())
        if (curves := storage.load_curves(run))
    ]
    if latest_attempt and not run_curves and name not in discovery.get_registry():
        raise _make_no_curves_error(name)
    return run_curves


def _collect_method_curves(study: Study, storage: Storage) -> list[Curves]:
    """Load the curves of stored runs with the same code and settings, or else execute a run."""
    configured = study.selection.configure_single(study.data)
    attempt_key = Attempt.from_dataset(
        study.data, configured, WorkerPool(study.resources)
    ).result.attempt_key
    stored_attempts = [
        result
        for result in storage.read_attempts(study.data.id)
        if result.attempt_key == attempt_key
    ]
    run_curves = (
        [storage.load_curves(run) for run in stored_attempts[0].runs]
        if stored_attempts
        else [study.execute_first_run().curves]
    )
    if not any(run_curves):
        raise _make_no_curves_error(str(configured.name))
    return run_curves


def _make_no_curves_error(method: str) -> HGBenchError:
    return HGBenchError(f"{method} logs no curves. A method logs with task.log(step, loss=…).")
