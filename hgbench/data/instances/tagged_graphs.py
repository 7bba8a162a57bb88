"""Graphs with tagged nodes, built individually and then combined into a hierarchical graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import compute_offsets


class Vocabulary(dict[str, int]):
    """A mapping that assigns consecutive codes to tags on first lookup."""

    def __missing__(self, tag: str) -> int:
        self[tag] = len(self)
        return self[tag]

    def to_graph_fields(self, prefix: str, codes: np.ndarray) -> dict[str, Any]:
        """Return the `{prefix}_tags` and `{prefix}_tag_names` fields of a graph.

        Only the tags that occur in `codes` are kept, renumbered in alphabetical order.
        """
        names = np.array(list(self), object)
        used_codes = np.flatnonzero(np.bincount(codes, minlength=len(names)))
        used_codes = used_codes[np.argsort(names[used_codes])]
        new_codes = np.zeros(len(names), np.int32)
        new_codes[used_codes] = np.arange(len(used_codes))
        return {
            f"{prefix}_tags": new_codes[codes],
            f"{prefix}_tag_names": names[used_codes].tolist(),
        }


class TaggedGraph(NamedTuple):
    """An instance, or a component of one. Its tags are codes from a `Vocabulary`."""

    node_tags: np.ndarray
    edges: np.ndarray
    """Pairs of node indices, of shape [m, 2]."""
    edge_tags: np.ndarray = np.zeros(0, np.int32)

    @classmethod
    def from_sequences(
        cls, node_tags: Sequence[int], edges: Any, edge_tags: Sequence[int] = ()
    ) -> "TaggedGraph":
        pairs = np.asarray(edges, np.int32).reshape(-1, 2)
        return cls(np.asarray(node_tags, np.int32), pairs, np.asarray(edge_tags, np.int32))


def compute_disjoint_union(graphs: Sequence[TaggedGraph]) -> TaggedGraph:
    """Return the disjoint union of `graphs`."""
    graphs = graphs or [TaggedGraph.from_sequences([], [])]
    node_offsets = compute_offsets([len(graph.node_tags) for graph in graphs])[:-1].astype(np.int32)
    edges = np.concatenate([graph.edges for graph in graphs])
    edges += np.repeat(node_offsets, [len(graph.edges) for graph in graphs])[:, None]
    node_tags = np.concatenate([graph.node_tags for graph in graphs])
    return TaggedGraph(node_tags, edges, np.concatenate([graph.edge_tags for graph in graphs]))


def build_hierarchical_graph(
    instances: Sequence[TaggedGraph],
    node_vocabulary: Vocabulary,
    edge_vocabulary: Vocabulary | None = None,
    **fields: Any,
) -> HierarchicalGraph:
    """Combine `instances` into one graph, passing `fields` to `HierarchicalGraph.from_edges`."""
    union = compute_disjoint_union(instances)
    fields |= node_vocabulary.to_graph_fields("node", union.node_tags)
    if edge_vocabulary is not None:
        fields |= edge_vocabulary.to_graph_fields("edge", union.edge_tags)
    return HierarchicalGraph.from_edges(
        [len(instance.node_tags) for instance in instances], union.edges, **fields
    )
