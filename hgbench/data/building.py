"""Build the dataset of a catalogue entry."""

import importlib
from pathlib import Path
from typing import Any

import numpy as np

from hgbench.core.dataset import Dataset, Split
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.data import store
from hgbench.data.arrays import FORMAT_VERSION
from hgbench.data.build_result import BuildResult, shuffle_instances
from hgbench.data.catalogue import Entry, Protocol
from hgbench.data.digests import compute_content_digest, compute_dataset_digest
from hgbench.data.splits import draw_splits, parse_splits
from hgbench.system.paths import get_cache_directory
from hgbench.system.progress import log_message


def get_dataset_directory(entry: Entry, overrides: dict[str, Any]) -> Path:
    """Return the cache directory, keyed by all build inputs so that stale data is never reused."""
    fingerprint = entry.derive_id(overrides).fingerprint
    return get_cache_directory() / "datasets" / f"{entry.name}-{FORMAT_VERSION}-{fingerprint}"


def run_builder(entry: Entry, overrides: dict[str, Any]) -> BuildResult:
    builder = importlib.import_module(f"hgbench.data.builders.{entry.builder}")
    result: BuildResult = builder.build(entry, **entry.recipe | overrides)
    return result


def build_dataset(entry: Entry, overrides: dict[str, Any]) -> tuple[Dataset, str]:
    """Build the dataset, check it against the pinned digest, and return it with its digest."""
    dataset_id = entry.derive_id(overrides)
    log_message(f"Building {dataset_id.name}; later loads come from the cache.")
    graph, builder_splits, postprocess = run_builder(entry, overrides)
    splits = builder_splits or _draw_protocol_splits(graph, entry.protocol)
    source_ids = None
    if not entry.keeps_order:
        graph, splits, source_ids = shuffle_instances(graph, splits)
    content_digest = compute_content_digest(graph)
    if entry.content and not overrides and content_digest != entry.content:
        raise HGBenchError(
            f"This build of {dataset_id.name} has the content digest {content_digest}, "
            f"not {entry.content}, so scores on it would not be comparable. A library that the "
            "builder uses may have changed its output: please report this with the output of "
            "`pip freeze`."
        )
    if content_digest == entry.content:
        splits = parse_splits((entry.directory / "splits.json").read_text(encoding="utf-8"))
    graph = postprocess(graph) if postprocess else graph
    protocol = entry.protocol
    dataset = Dataset(
        dataset_id.name, graph, splits, protocol.metric, protocol.seeds, entry.version
    )
    build_digest = compute_dataset_digest(dataset)
    dataset = store.with_identity(dataset, dataset_id, build=build_digest, source_ids=source_ids)
    return dataset, content_digest


def _draw_protocol_splits(graph: HierarchicalGraph, protocol: Protocol) -> tuple[Split, ...]:
    scale = np.count_nonzero(graph.y >= 0) / protocol.instances
    sizes = protocol.train, protocol.valid, protocol.test
    train_size, valid_size, test_size = (max(1, round(size * scale)) for size in sizes)
    return draw_splits(graph.y, train_size, valid_size, test_size, protocol.splits)
