"""The return type of builders, and the shuffle that removes the source's instance order."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hgbench.core.dataset import Split
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import is_identity
from hgbench.data.catalogue import Protocol
from hgbench.data.splits import draw_distinct_splits


class BuildResult(NamedTuple):
    """The return value of a builder's `build(entry, **recipe)`."""

    graph: HierarchicalGraph
    splits: tuple[Split, ...] | None = None
    """Set only if the source defines the splits."""
    postprocess: Callable[[HierarchicalGraph], HierarchicalGraph] | None = None
    """Adds the neural encoder's output, after the content digest of `graph` has been checked."""


class ShuffleResult(NamedTuple):
    graph: HierarchicalGraph
    splits: tuple[Split, ...]
    source_ids: Sequence[str]


def shuffle_instances(graph: HierarchicalGraph, splits: Sequence[Split]) -> ShuffleResult:
    """Permute the instances with a fixed seed, and replace their ids with their new indices.

    Sources sort their records by class or date, and name them after their directories, so both the
    order and the ids would leak test labels. Each instance stays in its subset of each split.
    """
    is_text_graph = graph.features is not None and is_identity(graph.features)
    # The words of a text graph have no label to leak, so they keep their ids and indices.
    permuted_indices = np.flatnonzero(graph.y >= 0) if is_text_graph else np.arange(len(graph))
    permutation = np.arange(len(graph))
    # The splits use seed 0; the same seed here would repeat their permutation.
    permutation[permuted_indices] = np.random.RandomState(1).permutation(permuted_indices)
    permuted = graph.select(permutation)
    new_index = np.argsort(permutation)
    ids = permuted.ids.copy()
    ids[permuted_indices] = [str(index) for index in permuted_indices]
    features = graph.features if is_text_graph else permuted.features
    return ShuffleResult(
        replace(permuted, ids=ids, features=features),
        tuple(
            Split(
                new_index[split.train],
                np.sort(new_index[split.valid]),
                np.sort(new_index[split.test]),
            )
            for split in splits
        ),
        permuted.ids.tolist(),
    )


def attach_distinct_splits(graph: HierarchicalGraph, protocol: Protocol) -> BuildResult:
    """Return `graph` with splits of the protocol's sizes in which no duplicates span subsets."""
    sizes = protocol.train, protocol.valid, protocol.test
    return BuildResult(graph, draw_distinct_splits(graph, *sizes, protocol.splits))
