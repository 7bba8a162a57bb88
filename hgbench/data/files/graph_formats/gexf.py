"""GEXF of any version, read by networkx from a normalised tree."""

from collections.abc import Callable
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement

from networkx.readwrite.gexf import GEXFReader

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
    "gexf": define_schema("version variant", "meta graph"),
    "meta": define_schema("lastmodifieddate", "creator"),
    "graph": define_schema("defaultedgetype mode idtype timeformat name", "attributes nodes edges"),
    "nodes": define_schema("count", "node"),
    "edges": define_schema("count", "edge"),
    "node": define_schema("id label", "attvalues attvalue nodes edges"),
    "edge": define_schema("id source target type", "attvalues attvalue"),
    "attvalues": define_schema("", "attvalue"),
    "attvalue": define_schema("for id value"),
}


class _Declaration(NamedTuple):
    title: str
    convert: Callable[[str], Any]
    default: str | None


def read_gexf(content: bytes) -> ParsedGraph:
    """Read the file's graph, with its hierarchy flattened and its defaults applied."""
    root, graph = parse_tree(content)
    parsed = ParsedGraph()
    nodes, edges = find_nodes_and_edges(root, parsed)
    prune_tree(root, _SCHEMAS, parsed)
    if graph.get("name"):
        parsed.drop_graph_attribute("name")
    default_type = graph.get("defaultedgetype")
    if "directed" in {edge.attrib.pop("type", default_type) for edge in edges}:
        parsed.drop_direction()

    # The values stay out of this tree: networkx rejects most of the types of GEXF 1.3, and
    # overwrites an attribute whose title is `label`.
    flat_graph = Element("graph", defaultedgetype="directed")
    reader = GEXFReader()
    for tag, elements in (("node", nodes), ("edge", edges)):
        qualified_tag = f"{{{reader.NS_GEXF}}}{tag}"
        container = SubElement(flat_graph, f"{qualified_tag}s")
        container.extend([Element(qualified_tag, element.attrib) for element in elements])
    reader.simple_graph = False
    multigraph = reader.make_graph(flat_graph)

    declarations = _read_declarations(graph, "node")
    titles = {declaration.title.lower() for declaration in declarations.values()}
    caption_name = DISPLAY_LABEL if "label" in titles else "label"
    for node_id, caption in multigraph.nodes(data="label"):
        parsed.nodes[node_id] = {caption_name: caption} if caption else {}
    for node in nodes:
        parsed.nodes[node.attrib["id"]] |= _read_values(node, declarations)
    declarations = {"weight": _Declaration("weight", str, None)} | _read_declarations(graph, "edge")
    parsed.edges = [
        (source, target, _read_values(edges[int(index)], declarations))
        for source, target, index in multigraph.edges(keys=True)
    ]
    for declaration in _read_declarations(graph, "graph").values():
        parsed.drop_graph_attribute(declaration.title)
    return parsed


def _read_declarations(graph: Element, domain: str) -> dict[str, _Declaration]:
    declarations: dict[str, _Declaration] = {}
    for attribute in graph.findall(f"attributes[@class='{domain}']/attribute"):
        key = attribute.get("id", "")
        title = attribute.get("title") or key
        if key in declarations and declarations[key].title != title:
            raise ValueError(f"the attribute id {key!r} is declared for two attributes.")
        convert = get_converter(attribute.get("type", "string"))
        declarations[key] = _Declaration(title, convert, attribute.findtext("default"))
    return declarations


def _read_values(element: Element, declarations: dict[str, _Declaration]) -> Attributes:
    """Return the attributes of a node or an edge. One that changes over time becomes a list."""
    texts = [
        (value.get("for") or value.get("id", ""), value.get("value", ""))  # GEXF 1.0 has `id`
        for container in (element, *element.findall("attvalues"))
        for value in container.findall("attvalue")
    ]
    check_declared((key for key, _ in texts), declarations)
    defaults = [(key, entry.default) for key, entry in declarations.items() if entry.default]
    values = {
        declarations[key].title: declarations[key].convert(text) for key, text in defaults + texts
    }
    return values | find_conflicts([(declarations[key].title, text) for key, text in texts])
