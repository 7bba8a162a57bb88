"""`hgbench import network`: a flat graph, whose instances are single nodes."""

from pathlib import Path

import numpy as np

from hgbench.core.dataset import Dataset
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.files.importers.finalisation import finalise_import
from hgbench.data.files.importers.instance_features import read_attribute_table
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.links import build_link_matrix, read_link_table
from hgbench.data.files.importers.output_directory import check_output_directory
from hgbench.data.files.tables.columns import sort_unique_naturally


def import_network(job: ImportJob, links: Path, labels: Path | None = None) -> Dataset:
    """Import a flat graph with an instance for each id in the links or the attributes."""
    check_output_directory(job.out)
    job.register_files(links=links, labels=labels)
    link_table = read_link_table(job, links)
    ids = sort_unique_naturally(link_table["source"].values, link_table["target"].values)
    if job.attributes is not None:
        attribute_table = read_attribute_table(job, job.attributes, ids)
        linked_count = len(ids)
        ids = sort_unique_naturally(ids, attribute_table["id"].values)
        if len(ids) > linked_count:
            job.read_log.append(
                f"{len(ids) - linked_count:,} instances of {job.attributes} that have no link"
            )
    graph = HierarchicalGraph.from_edges(
        np.ones(len(ids), int), (), build_link_matrix(job, link_table, ids), ids=ids.to_pylist()
    )
    return finalise_import(job, graph, job.read_labels(labels, ids))
