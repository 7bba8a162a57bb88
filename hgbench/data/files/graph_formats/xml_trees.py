"""Normalisation that GraphML and GEXF trees both need before networkx reads them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, fromstring

from hgbench.data.files.graph_formats.parsed_graph import (
    ParsedGraph,
    check_graph_count,
    check_node_ids,
)

_NUMERIC_TYPES = {"byte", "short", "int", "integer", "long", "float", "double", "bigdecimal"}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class ElementSchema(NamedTuple):
    """The XML attributes and the child elements that a reader uses of an element."""

    attributes: frozenset[str]
    children: frozenset[str]


def define_schema(attributes: str, children: str = "") -> ElementSchema:
    return ElementSchema(frozenset(attributes.split()), frozenset(children.split()))


def parse_tree(content: bytes) -> tuple[Element, Element]:
    """Return the root and its only <graph>, with the namespaces stripped from all tags.

    Programs spell the namespace of a format in many ways, of which networkx accepts few.
    """
    root = fromstring(content)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    graphs = root.findall("graph")
    check_graph_count(len(graphs))
    return root, graphs[0]


def prune_tree(element: Element, schemas: Mapping[str, ElementSchema], parsed: ParsedGraph) -> None:
    """Remove the content of `element` that is not in `schemas`, listing it in `parsed.dropped`."""
    schema = schemas[element.tag]
    if not schema.attributes.issuperset(element.attrib):
        for name in element.attrib.keys() - schema.attributes:
            del element.attrib[name]
            if not name.startswith(("{http://www.w3.org/", "parse.")):  # hints for XML parsers
                parsed.dropped.add(f"the XML attribute {name} of <{element.tag}>")
    for child in list(element):
        if child.tag not in schema.children:
            element.remove(child)
            parsed.dropped.add(f"<{child.tag}> in <{element.tag}>")
        elif child.tag in schemas:
            prune_tree(child, schemas, parsed)


def find_nodes_and_edges(root: Element, parsed: ParsedGraph) -> tuple[list[Element], list[Element]]:
    """Return the validated <node> and <edge> elements at every depth."""
    nodes = list(root.iter("node"))
    edges = list(root.iter("edge"))
    check_node_ids([node.get("id", "") for node in nodes])
    if any(len(list(node.iter("node"))) > 1 for node in nodes):
        parsed.dropped.add("the nesting of nodes (the nested nodes are read)")
    for index, edge in enumerate(edges):
        if not (edge.get("source") and edge.get("target")):
            raise ValueError(f"edge {index + 1} has no source or no target.")
        # networkx overwrites a parallel edge that has the same id.
        edge.set("id", str(index))
    return nodes, edges


def get_converter(type_name: str) -> Callable[[str], Any]:
    """Return the function from text to a value of the declared attribute type `type_name`."""
    if type_name.startswith(("list", "vector")):
        return lambda text: [text]
    if type_name == "boolean":
        return lambda text: _BOOLEANS.get(text.strip().lower(), text)
    return _parse_number if type_name in _NUMERIC_TYPES else str


def _parse_number(text: str) -> int | float | str:
    """Parse a number, including graph-tool's hexadecimal floats.

    Other text is returned unchanged, for the type inference of table columns.
    """
    with suppress(ValueError):
        if "0x" in text:
            return float.fromhex(text)
        return int(text) if text.isdigit() else float(text)
    return text


def find_conflicts(values: Collection[tuple[str, Any]]) -> dict[str, list[Any]]:
    """Return the values of each name with conflicting values, of which networkx keeps the last."""
    if len(values) < 2:
        return {}
    values_by_name = defaultdict(list)
    for name, value in dict.fromkeys(values):
        values_by_name[name].append(value)
    return {name: distinct for name, distinct in values_by_name.items() if len(distinct) > 1}


def check_declared(keys: Iterable[str | None], declared: Collection[str]) -> None:
    for key in keys:
        if key not in declared:
            raise ValueError(f"a value refers to the attribute {key!r}, which is not declared.")
