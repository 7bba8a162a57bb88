"""GraphML, read by networkx from a normalised tree."""

from typing import Any
from xml.etree.ElementTree import Element

from networkx.readwrite.graphml import GraphMLReader

from hgbench.data.files.graph_formats.parsed_graph import DISPLAY_LABEL, Attributes, ParsedGraph
from hgbench.data.files.graph_formats.xml_trees import (
    check_declared,
    define_schema,
    find_conflicts,
    find_nodes_and_edges,
    get_converter,
    parse_tree,
    prune_tree,
)

_SCHEMAS = {
    "graphml": define_schema("", "key graph data"),
    "graph": define_schema("id edgedefault", "key node edge data"),
    "node": define_schema("id", "data graph"),
    "edge": define_schema("id source target directed", "data graph"),
}
_CAPTION_KEY = "<caption>"
"""The key for the text that yEd draws on a node. No valid key id has angle brackets."""

Keys = dict[str, dict[str, Any]]
"""The `name` and `type` of each key id, as networkx takes them."""


def read_graphml(content: bytes) -> ParsedGraph:
    """Read the file's graph, with its nested graphs flattened and its defaults applied."""
    root, _ = parse_tree(content)
    parsed = ParsedGraph()
    for tag in ("hyperedge", "locator"):
        if next(root.iter(tag), None) is not None:
            raise ValueError(f"<{tag}> is not supported.")
    keys = _read_keys(root)
    check_declared((data.get("key") for data in root.iter("data")), keys)
    _remove_nested_xml(root, keys, parsed)
    nodes, edges = find_nodes_and_edges(root, parsed)
    prune_tree(root, _SCHEMAS, parsed)
    for graph in (root, *root.iter("graph")):
        _drop_graph_properties(graph, keys, parsed)
    for edge in edges:
        edge.attrib.pop("directed", None)
    conflicts = {element: _find_conflicts(element, keys) for element in nodes + edges}

    reader = GraphMLReader(force_multigraph=True)
    flat_graph = Element("graph", edgedefault="directed")
    flat_graph.extend(nodes + edges)
    for element in (*nodes, *edges, *root.iter("data")):
        element.tag = f"{{{reader.NS_GRAPHML}}}{element.tag}"
    multigraph = reader.make_graph(flat_graph, keys, {})

    defaults = _read_defaults(root, keys, "node")
    for node, (node_id, data) in zip(nodes, multigraph.nodes(data=True), strict=False):
        parsed.nodes[node_id] = defaults | data | conflicts[node]
    for node_id in multigraph:  # edges may name nodes that have no element
        parsed.nodes.setdefault(node_id, dict(defaults))
    defaults = _read_defaults(root, keys, "edge")
    parsed.edges = [
        (source, target, defaults | data | conflicts[edges[index]])
        for source, target, index, data in multigraph.edges(keys=True, data=True)
    ]
    for name in _read_defaults(root, keys, "graph"):
        parsed.drop_graph_attribute(name)
    return parsed


def _read_keys(root: Element) -> Keys:
    keys: Keys = {}
    node_attribute_names = set()
    for key in root.iter("key"):
        key_id = key.get("id", "")
        name = key.get("attr.name") or key.get("yfiles.type") or key_id
        type_name = "list" if key.get("attr.list") else key.get("attr.type", "string")
        # Cytoscape declares the same id for nodes, edges and the graph.
        if (
            keys.setdefault(key_id, {"name": name, "type": get_converter(type_name)})["name"]
            != name
        ):
            raise ValueError(f"the key id {key_id!r} is declared for two attributes.")
        if key.get("for", "all") in ("node", "all"):
            node_attribute_names.add(name.lower())
    caption_name = DISPLAY_LABEL if "label" in node_attribute_names else "label"
    return keys | {_CAPTION_KEY: {"name": caption_name, "type": str}}


def _read_defaults(root: Element, keys: Keys, domain: str) -> Attributes:
    """Return the defaults for `domain`. networkx omits those declared for all domains."""
    return {
        keys[key.get("id", "")]["name"]: keys[key.get("id", "")]["type"](text)
        for key in root.iter("key")
        if key.get("for", "all") in (domain, "all")
        and (text := key.findtext("default", "").strip())
    }


def _remove_nested_xml(root: Element, keys: Keys, parsed: ParsedGraph) -> None:
    """Remove each <data> that holds XML, such as yEd's drawing, but keep a node's caption."""
    if not any(map(len, root.iter("data"))):
        return
    for parent in root.findall(".//data/*/../.."):
        for data in parent.findall("data/*/.."):
            parsed.dropped.add(f"the XML in the attribute {keys[data.attrib['key']]['name']}")
            captions = ((label.text or "").strip() for label in data.iter("NodeLabel"))
            if caption := " ".join(dict.fromkeys(filter(None, captions))):
                data.clear()
                data.set("key", _CAPTION_KEY)
                data.text = caption
            else:
                parent.remove(data)


def _drop_graph_properties(graph: Element, keys: Keys, parsed: ParsedGraph) -> None:
    for data in graph.findall("data"):
        parsed.drop_graph_attribute(keys[data.attrib["key"]]["name"])
    default = "true" if graph.get("edgedefault") == "directed" else "false"
    if any(edge.get("directed", default) in ("true", "1") for edge in graph.findall("edge")):
        parsed.drop_direction()


def _find_conflicts(element: Element, keys: Keys) -> Attributes:
    if len(element) < 2:
        return {}
    return find_conflicts(
        [(keys[data.attrib["key"]]["name"], data.text) for data in element.findall("data")]
    )
