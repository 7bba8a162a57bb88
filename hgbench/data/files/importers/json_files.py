"""`hgbench import json`: one `<id>.json` for each instance."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from pyarrow import compute as pc

from hgbench.core.convert.instances import concatenate_edges
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import make_indicator_matrix
from hgbench.data.files.importers.attributes import select_feature_columns
from hgbench.data.files.importers.finalisation import finalise_import
from hgbench.data.files.importers.input_coverage import InputCoverage
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.links import read_links
from hgbench.data.files.importers.output_directory import check_output_directory
from hgbench.data.files.importers.unread_content import format_names
from hgbench.data.files.json_instances import JsonInstance, format_json_scalar, read_json_instance
from hgbench.data.files.tables.columns import find_indices, sort_unique_naturally, to_string_array


def import_json(
    job: ImportJob, path: Path, links: Path | None = None, tokens: bool = False
) -> Dataset:
    check_output_directory(job.out)
    job.register_files(links=links)
    instances_by_id: dict[str, JsonInstance] = {}
    for name, data in job.unread.read_members(path, lambda name: name.suffix.lower() == ".json"):
        if name.stem in instances_by_id:
            raise HGBenchError(f"{path} contains two files called {name.name}.")
        instances_by_id[name.stem] = read_json_instance(f"{path}/{name}", data, job.drop_unknown)
    if not instances_by_id:
        raise HGBenchError(f"{path} contains no .json file.")
    ids = sort_unique_naturally(to_string_array(list(instances_by_id)))
    instances = [instances_by_id[name] for name in ids.to_pylist()]
    job.read_log.append(f"{path}: {len(instances):,} files")
    job.report_dropped(
        sum(len(instance.unknown_nodes) for instance in instances),
        "edges that name an unknown node",
    )
    if ignored_keys := sorted({key for instance in instances for key in instance.ignored_keys}):
        job.drop_log.append(f"the keys {format_names(ignored_keys)} of the files")
    sizes = np.array([len(instance.nodes) for instance in instances])
    edges = concatenate_edges([instance.edges for instance in instances], sizes)
    labels = np.array([instance.label or "" for instance in instances], object)
    graph = HierarchicalGraph.from_edges(
        sizes,
        edges,
        read_links(job, links, ids),
        ids=ids.to_pylist(),
        node_ids=chain.from_iterable(instance.nodes for instance in instances),
        **_build_node_fields(job, path, instances, labels, tokens),
    )
    job.report_merged_pairs(edges, graph.num_edges, "edges")
    job.report_direction(edges, graph.num_edges, "edges")
    return finalise_import(job, graph, labels)


def _build_node_fields(
    job: ImportJob, path: Path, instances: list[JsonInstance], labels: np.ndarray, tokens: bool
) -> dict[str, Any]:
    """Return the graph fields for the node features.

    Numeric rows of equal length become dense features. One token per node becomes a tag, and
    several become a bag of tokens.
    """
    feature_blocks = [instance.features for instance in instances if instance.features is not None]
    if not feature_blocks:
        return {}
    sizes = np.array([len(instance.nodes) for instance in instances])
    feature_counts = {
        rows.shape[1] if isinstance(rows, np.ndarray) else 0 for rows in feature_blocks
    }
    if not tokens and len(feature_counts) == 1 and (feature_count := max(feature_counts)):
        job.read_log.append(
            f"{feature_count} numbers for each node, as features; --tokens reads them as tokens"
        )
        blocks = [
            np.full((len(instance.nodes), feature_count), np.nan)
            if instance.features is None
            else instance.features
            for instance in instances
        ]
        return select_feature_columns(job, path, np.concatenate(blocks), labels, sizes)
    bags = [
        bag
        for instance in instances
        for bag in ([[]] * len(instance.nodes) if instance.features is None else instance.features)
    ]
    flat_tokens = list(chain.from_iterable(bags))
    token_strings = to_string_array(
        [
            "" if token is None or token != token else format_json_scalar(token)
            for token in flat_tokens
        ]
    )
    if not tokens and len(
        decimals := token_strings.filter(pc.match_substring_regex(token_strings, r"^-?\d*\.\d+$"))
    ):
        raise HGBenchError(
            f"{path}: features such as {decimals[0].as_py()} must be JSON numbers, equally many "
            "for every node. If they are tokens, add --tokens."
        )
    names = sort_unique_naturally(token_strings)
    bag_sizes = [len(bag) for bag in bags]
    codes = find_indices(token_strings, names)
    node_indices = np.repeat(np.arange(len(bags)), bag_sizes)[codes >= 0]
    coverage = InputCoverage(job.mask_unlabelled(labels), np.repeat(np.arange(len(sizes)), sizes))
    drop_reason = coverage.get_drop_reason(np.bincount(node_indices, minlength=len(bags)) > 0)
    if not job.select_input("features", path, drop_reason):
        return {}
    job.read_log.append(f"{len(names):,} different tokens on the nodes")
    if set(bag_sizes) == {1} and (codes >= 0).all():
        return {"node_tags": codes, "node_tag_names": names.to_pylist()}
    features = make_indicator_matrix(node_indices, codes[codes >= 0], (len(bags), len(names)))
    job.report_dropped(
        len(node_indices) - features.nnz, "tokens that repeat another on the same node"
    )
    return {"features": features, "feature_names": names.to_pylist()} if len(names) else {}
