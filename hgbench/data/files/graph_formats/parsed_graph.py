"""The content of one graph file, independent of its format."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Attributes = dict[str, Any]

DISPLAY_LABEL = "display label"
"""The attribute for a node's caption, in a file that declares its own attribute `label`."""


@dataclass
class ParsedGraph:
    """Nodes by id and edges, loops and repeats included, each with its attributes."""

    nodes: dict[str, Attributes] = field(default_factory=dict)
    edges: list[tuple[str, str, Attributes]] = field(default_factory=list)
    dropped: set[str] = field(default_factory=set)
    """A description of each kind of content that is in neither `nodes` nor `edges`."""

    def add_edge(self, source: str, target: str, attributes: Attributes) -> None:
        """Append an edge, and create the endpoints that are not in `nodes`."""
        self.nodes.setdefault(source, {})
        self.nodes.setdefault(target, {})
        self.edges.append((source, target, attributes))

    def drop_direction(self) -> None:
        self.dropped.add("the direction of the edges")

    def drop_graph_attribute(self, name: str) -> None:
        self.dropped.add(f"the graph attribute {name}")


def check_graph_count(graph_count: int) -> None:
    """Raise ValueError unless the file holds exactly one graph."""
    if graph_count != 1:
        raise ValueError(f"it holds {graph_count} graphs; save one graph in each file.")


def check_node_ids(node_ids: Sequence[str]) -> None:
    """Raise ValueError for an empty or repeated id, which would merge nodes."""
    if "" in node_ids:
        raise ValueError(f"node {node_ids.index('') + 1} has no id.")
    if len(set(node_ids)) < len(node_ids):
        node_id, node_count = Counter(node_ids).most_common(1)[0]
        raise ValueError(f"{node_count} nodes have the id {node_id!r}.")
