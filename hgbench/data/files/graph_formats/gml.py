"""GML, parsed by networkx."""

import re
from typing import Any

import networkx as nx

from hgbench.data.files.graph_formats.parsed_graph import (
    Attributes,
    ParsedGraph,
    check_graph_count,
    check_node_ids,
)

_MISREAD_TOKENS = re.compile(
    r'(?P<string>"[^"]*")|(?P<comment>#.*)|(?<![\w.])(?P<mantissa>\d+)(?=e[+-]?\d)'
    r"|(?<=[\s+-])(?P<constant>nan|inf)\b(?!\s+[-+\d\"\[])",
    re.IGNORECASE,
)
_FILE_HEADER_KEYS = {"creator", "version"}


def read_gml(text: str) -> ParsedGraph:
    """Read the file's graph. Nested and repeated attributes become dicts and lists."""
    # As an attribute of an empty graph, the file is returned in full. As a graph, networkx would
    # reject repeated edges and skip all that lies outside `graph [ ]`.
    wrapper = nx.parse_gml(f"graph [ file [ {_MISREAD_TOKENS.sub(_normalise_token, text)}\n] ]")
    document = wrapper.graph.pop("file")
    if wrapper.graph or len(wrapper) or not isinstance(document, dict):
        raise ValueError("its brackets are unbalanced.")
    graphs = _pop_records(document, "graph")
    check_graph_count(len(graphs))
    graph = graphs[0]
    if document.keys() & {"node", "edge"}:
        raise ValueError("it has nodes or edges outside graph [ ].")

    nodes = _pop_records(graph, "node")
    node_ids = [str(node.pop("id", "")) for node in nodes]
    check_node_ids(node_ids)
    if any(map(_has_subgraph, nodes)):
        raise ValueError("it has a graph inside a node; save it without the nesting.")
    parsed = ParsedGraph(dict(zip(node_ids, nodes, strict=True)))
    for edge_number, edge in enumerate(_pop_records(graph, "edge"), 1):
        source, target = (str(edge.pop(role, "")) for role in ("source", "target"))
        for node_id in (source, target):
            if node_id not in parsed.nodes:
                raise ValueError(
                    f"edge {edge_number} has the endpoint {node_id!r}, which is no node."
                )
        parsed.edges.append((source, target, edge))
    if graph.pop("directed", 0) and parsed.edges:
        parsed.drop_direction()
    graph.pop("multigraph", None)
    for name in (*graph, *(name for name in document if name.lower() not in _FILE_HEADER_KEYS)):
        parsed.drop_graph_attribute(name)
    return parsed


def _normalise_token(match: re.Match[str]) -> str:
    """Rewrite a token that networkx misreads: to it, `1e-05` is 1 and an attribute `e` of -5."""
    if match["string"]:
        return " ".join(match["string"].splitlines())
    if match["mantissa"]:
        return f"{match['mantissa']}.0"
    return (match["constant"] or "").upper()


def _pop_records(parent: Attributes, key: str) -> list[Attributes]:
    value: Any = parent.pop(key, [])
    records = value if isinstance(value, list) else [value]
    if not all(isinstance(record, dict) for record in records):
        raise ValueError(f"{key} must be followed by [ ].")
    return records


def _has_subgraph(node: Attributes) -> bool:
    return any(isinstance(node.get(key), dict | list) for key in ("graph", "node", "edge"))
