"""Conversion to and from networkx."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from hgbench.core.arguments import to_python_values
from hgbench.core.convert.instances import (
    check_item_types,
    check_no_signed_labels,
    collect_attribute_values,
    concatenate_edges,
    warn_ignored_attributes,
)
from hgbench.core.errors import HGBenchError
from hgbench.core.graph_arrays import GraphArrays
from hgbench.core.sparse import get_upper_pairs

if TYPE_CHECKING:
    import networkx as nx


def to_graph(graph: GraphArrays, index: int) -> nx.Graph:
    import networkx as nx

    instance = graph.select([index])
    label = instance.class_names[instance.y[0]] if instance.y[0] >= 0 else None
    result = nx.Graph(id=instance.ids[0], label=label)
    if (instance_features := instance.instance_features) is not None:
        result.graph["x"] = (
            instance_features
            if isinstance(instance_features, np.ndarray)
            else instance_features.toarray()
        )[0]
    result.add_nodes_from(range(instance.num_nodes))
    pairs, upper_mask = get_upper_pairs(instance.adjacency)
    edges = [(source, target) for source, target in pairs.tolist()]
    result.add_edges_from(edges)
    if instance.edge_tags is not None:
        tags = [instance.edge_tag_names[tag] for tag in instance.edge_tags[upper_mask]]
        nx.set_edge_attributes(result, dict(zip(edges, tags, strict=True)), "tag")
    x = instance.features
    node_tags = instance.node_tags
    attributes = {
        "x": x if x is None or isinstance(x, np.ndarray) else x.toarray(),
        "tag": None if node_tags is None else [instance.node_tag_names[tag] for tag in node_tags],
        "member": instance.members,
        "id": instance.node_ids,
        "text": instance.node_texts,
    }
    for name, values in attributes.items():
        if values is not None:
            nx.set_node_attributes(result, dict(enumerate(values)), name)
    return result


def get_edge_pairs(graph: nx.Graph) -> np.ndarray:
    """Return the edges of `graph` as [m, 2] indices into its node order."""
    node_indices = {node: index for index, node in enumerate(graph)}
    degrees = [len(neighbours) for _, neighbours in graph.adjacency()]
    targets = chain.from_iterable(neighbours for _, neighbours in graph.adjacency())
    pairs = np.empty((sum(degrees), 2), np.int64)
    pairs[:, 0] = np.repeat(np.arange(len(degrees)), degrees)
    pairs[:, 1] = np.fromiter(map(node_indices.__getitem__, targets), np.int64, len(pairs))
    return pairs if graph.is_directed() else pairs[pairs[:, 0] < pairs[:, 1]]


def read_graphs(
    graphs: Sequence[nx.Graph], links: Any, labels: Sequence[Any] | None
) -> dict[str, Any]:
    """Convert networkx graphs to the arguments of `HierarchicalGraph.from_edges`."""
    import networkx as nx

    graphs = check_item_types(nx.Graph, graphs, "graphs")
    sizes = np.array([len(graph) for graph in graphs], np.int64)
    weights = None
    if isinstance(links, nx.Graph):
        if links.is_directed():
            warnings.warn("Links have no direction in hgbench, so it is ignored.", stacklevel=3)
        warn_ignored_attributes(
            "link",
            chain.from_iterable(attributes for *_, attributes in links.edges(data=True)),
            ("weight",),
        )
        weights = [weight for *_, weight in links.edges(data="weight", default=1.0)]
        links = list(links.edges())
    node_attributes = (
        attributes for graph in graphs for _, attributes in islice(graph.nodes(data=True), 1)
    )
    edge_attributes = (
        attributes for graph in graphs for *_, attributes in islice(graph.edges(data=True), 1)
    )
    warn_ignored_attributes("node", chain.from_iterable(node_attributes), ("x", "tag"))
    warn_ignored_attributes("edge", chain.from_iterable(edge_attributes), ("tag",))
    y, class_names = (None, None) if labels is None else _encode_labels(labels)
    edge_lists = [get_edge_pairs(graph) for graph in graphs]
    x = _collect_node_attribute(graphs, "x")
    instance_features = collect_attribute_values(
        [graph.graph.get("x") for graph in graphs], "x", "graphs"
    )
    return {
        "sizes": sizes,
        "edges": concatenate_edges(edge_lists, sizes),
        "links": links,
        "y": y,
        "class_names": class_names,
        "link_weights": weights,
        "features": np.reshape(x, (len(x), -1)) if x else None,
        "instance_features": np.reshape(instance_features, (len(instance_features), -1))
        if instance_features
        else None,
        **_encode_tags("node", _collect_node_attribute(graphs, "tag")),
        **_encode_tags("edge", _collect_edge_tags(graphs, edge_lists)),
    }


def _collect_edge_tags(graphs: Sequence[nx.Graph], edge_lists: Sequence[np.ndarray]) -> list[Any]:
    """Collect tags in the order of `edge_lists`, or none if no graph's first edge has one."""
    first_edges = (edge for graph in graphs for edge in islice(graph.edges(data="tag"), 1))
    if all(tag is None for *_, tag in first_edges):
        return []
    tags = [
        _get_edge_tag(graph, nodes[source], nodes[target])
        for graph, nodes, edges in zip(graphs, map(list, graphs), edge_lists, strict=True)
        for source, target in edges.tolist()
    ]
    return collect_attribute_values(tags, "tag", "edges")


def _get_edge_tag(graph: nx.Graph, source: Any, target: Any) -> Any:
    """Return the tag of an edge. For parallel edges, return the maximum tag."""
    edge_data = graph[source][target]
    tags = (
        [edge.get("tag") for edge in edge_data.values()]
        if graph.is_multigraph()
        else [edge_data.get("tag")]
    )
    return None if None in tags else max(tags)


def _encode_tags(level: str, tags: list[Any]) -> dict[str, Any]:
    names, codes = np.unique(tags, return_inverse=True)
    return {f"{level}_tags": codes, f"{level}_tag_names": names} if tags else {}


def _encode_labels(labels: Any) -> tuple[list[int], list[Any]]:
    """Return the class index of each label, and the sorted class names."""
    from pandas import Series

    values = to_python_values(labels, "labels")
    series_index = []
    if isinstance(labels, Series):
        series_index = list(labels.index)
    if set(series_index) == set(range(len(values))) and series_index != sorted(series_index):
        raise HGBenchError(
            "labels is a Series whose index orders the graphs differently from its rows. "
            "Pass labels.sort_index() to read it by its index, or labels.tolist() by its rows."
        )
    try:
        check_no_signed_labels(values, "Pass the classes as strings.")
        class_names = sorted(set(values) - {None, -1, ""})
    except TypeError as error:
        raise HGBenchError("labels must be all strings or all numbers.") from error
    class_indices = {label: i for i, label in enumerate(class_names)}
    return [class_indices.get(label, -1) for label in values], class_names


def _collect_node_attribute(graphs: Sequence[nx.Graph], name: str) -> list[Any]:
    values = [value for graph in graphs for _, value in graph.nodes(data=name)]
    return collect_attribute_values(values, name, "nodes")
