"""The final steps of every import: assign classes, choose the metric and splits, and store."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from pyarrow import compute as pc

from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.metrics import choose_default_metric
from hgbench.data import store
from hgbench.data.files.importers.input_validation import (
    check_class_names,
    check_labels_repeat,
    check_numeric_labels,
    find_spelling_variants,
)
from hgbench.data.files.importers.instance_features import add_instance_features
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.output_directory import check_output_directory
from hgbench.data.files.importers.splits import draw_import_splits, read_splits
from hgbench.data.files.tables.columns import find_indices, to_string_array
from hgbench.data.files.tables.layout import normalise_name
from hgbench.system.progress import format_count

MAX_CLASS_COUNT = 1000


def finalise_import(
    job: ImportJob,
    graph: HierarchicalGraph,
    labels: np.ndarray,
    postprocess: Callable[[HierarchicalGraph], HierarchicalGraph] | None = None,
) -> Dataset:
    """Label, split and store `graph`. `postprocess` is a slow step that runs after validation."""
    if not len(graph):
        raise HGBenchError("The files contain no instances.")
    graph = add_instance_features(
        job, _assign_labels(job, graph, labels), job.mask_unlabelled(labels)
    )
    for name in (*job.skip_column, *job.keep_column):
        if normalise_name(name) not in map(normalise_name, job.input_names):
            raise make_unknown_name_error("column", name, job.input_names)
    metric = job.metric or _choose_metric(job, graph)
    splits = (
        draw_import_splits(job, graph)
        if job.splits is None
        else read_splits(job, job.splits, graph, labels)
    )
    job.read_log += job.id_index.describe_variants()
    job.drop_log += job.unread.describe()
    output_directory = job.out.resolve()
    dataset = Dataset(
        output_directory.name, graph, splits, metric, job.export_metadata.get("seeds", 1)
    )
    graph = postprocess(graph) if postprocess else graph
    _report_empty_instances(job, graph)
    if graph.node_ids is not None and _has_sequential_node_ids(graph):
        graph = replace(graph, node_ids=None)
    check_output_directory(output_directory)
    store.save_dataset(store.as_user_dataset(replace(dataset, graph=graph)), output_directory)
    return store.open_dataset(output_directory)


def _choose_metric(job: ImportJob, graph: HierarchicalGraph) -> str:
    if list(graph.class_names) == job.export_metadata.get("class_names"):
        return str(job.export_metadata["metric"])
    return choose_default_metric(graph.y)


def _report_empty_instances(job: ImportJob, graph: HierarchicalGraph) -> None:
    has_nodes = graph.sizes > 0
    has_edges = graph.degree_sums > 0
    for is_empty, element_type in ((~has_nodes, "nodes"), (has_nodes & ~has_edges, "edges")):
        if is_empty.any() and not graph.is_flat:
            instance_count = format_count(int(is_empty.sum()), "instance")
            first_id = str(graph.ids[is_empty.argmax()])
            job.read_log.append(f"{instance_count} without {element_type}, such as {first_id!r}")


def _has_sequential_node_ids(graph: HierarchicalGraph) -> bool:
    """Return whether each instance's node ids are 0, 1, 2, ..., which need not be stored."""
    local_indices = np.arange(graph.num_nodes) - np.repeat(graph.offsets[:-1], graph.sizes)
    return graph.node_ids is None or graph.node_ids.arrow.equals(
        pc.cast(local_indices, "large_string")
    )


def _assign_labels(
    job: ImportJob, graph: HierarchicalGraph, labels: np.ndarray
) -> HierarchicalGraph:
    texts = to_string_array(job.mask_unlabelled(labels))
    names = job.order_values("class_names", texts)
    y = find_indices(texts, names)
    class_sizes = np.bincount(y[y >= 0], minlength=len(names))
    if not (job.as_typed or job.export_metadata):
        labelled_count = int(class_sizes.sum())
        check_numeric_labels(names.to_pylist(), labelled_count, job.label_table)
        if job.min_class_size == 1:
            check_labels_repeat(names.to_pylist(), labelled_count, len(graph), job.label_table)
        check_class_names(names.to_pylist())
    if job.min_class_size > 1 and (is_small := class_sizes < job.min_class_size).any():
        small_class_names = ", ".join(map(repr, names.filter(is_small)[:10].to_pylist()))
        job.report_dropped(
            int(class_sizes[is_small].sum()),
            f"labels of {is_small.sum():,} classes below --min-class-size ({small_class_names})",
        )
        names = names.filter(~is_small)
        y = find_indices(texts, names)
    if len(names) > MAX_CLASS_COUNT:
        raise HGBenchError(
            f"There are {len(names):,} classes; the limit is {MAX_CLASS_COUNT:,}. Check the label "
            "column, or leave rare classes out with --min-class-size."
        )
    class_names = tuple(names.to_pylist())
    if variants := find_spelling_variants(class_names):
        job.read_log.append(f"both {variants[0]!r} and {variants[1]!r} as classes; kept distinct")
    return replace(graph, y=y.astype(np.int64), class_names=class_names)
