"""Draw instances and their embeddings."""

from __future__ import annotations

import textwrap
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.sparse import csgraph

from hgbench.report.cells import escape_unprintable
from hgbench.report.figures import GREY, add_colour_legend, create_panels
from hgbench.system.progress import format_count

if TYPE_CHECKING:
    from hgbench.core.graph import HierarchicalGraph
    from hgbench.labelling.explanation import Explanation

_MAX_NEIGHBOURS = 80
_MAX_NODES = 400
_MAX_TEXTS = 14
_MAX_POINTS = 5000
_PREFERRED_NODE_COUNT = 40
_PREFERRED_LINK_COUNT = 6
_SPARSE_EDGES_PER_NODE = 2
"""Below this many edges per node, the layout follows shortest-path distances."""
_TAG_COLOURS = (
    *matplotlib.colormaps["Dark2"](range(7)).tolist(),
    *matplotlib.colormaps["Paired"](range(0, 10, 2)).tolist(),
)
"""Distinct from the class colours, with the most distinguishable first."""


def _get_class_colours(
    graph: HierarchicalGraph, indices: np.ndarray
) -> tuple[list[Any], dict[str, Any]]:
    palette = matplotlib.colormaps["tab10" if graph.num_classes <= 10 else "tab20"]
    colours = [palette(label % palette.N) if label >= 0 else GREY for label in graph.y[indices]]
    class_names = [*graph.class_names, "unlabelled"]
    legend_entries = sorted(dict(zip(graph.y[indices].tolist(), colours, strict=True)).items())[:20]
    return colours, {class_names[label]: colour for label, colour in legend_entries}


def _get_tag_colours(
    instance: HierarchicalGraph, node_indices: np.ndarray, default_colour: Any
) -> tuple[list[Any], dict[str, Any]]:
    """Return node colours and a legend for the most frequent tags, unless the nodes have texts."""
    if instance.node_tags is None or instance.node_texts is not None:
        return [default_colour] * len(node_indices), {}
    tags = instance.node_tags[node_indices].tolist()
    tags_by_frequency = [tag for tag, _ in Counter(tags).most_common()]
    colours = dict(zip(tags_by_frequency, _TAG_COLOURS, strict=False))
    return [colours.get(tag, GREY) for tag in tags], {
        instance.node_tag_names[tag]: colour for tag, colour in colours.items()
    }


def _draw_graph(
    axes: Axes, adjacency: Any, colours: Any, sizes: Any, is_inner: bool = False
) -> np.ndarray:
    """Draw a graph and return its node positions.

    If `is_inner`, nodes are squares, and a sparse graph is laid out by shortest-path distances.
    """
    import networkx as nx

    network = nx.from_scipy_sparse_array(adjacency)
    layout: Any = {0: (0, 0)}
    if len(network) > 1:
        layout = nx.forceatlas2_layout(
            network, seed=0, max_iter=200, strong_gravity=True, scaling_ratio=20
        )
    if is_inner and 0 < network.number_of_edges() < _SPARSE_EDGES_PER_NODE * len(network):
        distances = csgraph.shortest_path(adjacency, unweighted=True)
        # Set the distance between connected components to the largest diameter plus 1.
        distances[np.isinf(distances)] = distances[np.isfinite(distances)].max() + 1
        layout = nx.kamada_kawai_layout(
            network, dist={i: dict(enumerate(row)) for i, row in enumerate(distances)}
        )
    positions = np.array([layout[node] for node in network], float).reshape(-1, 2)
    axes.add_collection(
        LineCollection(
            [positions[list(edge)] for edge in network.edges],
            colors="#999999" if is_inner else "#cccccc",
            linewidths=0.6 if is_inner else 0.3,
            zorder=1,
        )
    )
    axes.scatter(
        positions[:, 0],
        positions[:, 1],
        sizes,
        colours,
        marker="s" if is_inner else "o",
        edgecolors="white",
        linewidths=0.4,
        zorder=2,
    )
    axes.set_axis_off()
    return positions


def find_typical_instance(graph: HierarchicalGraph) -> int:
    """Return the index of a labelled instance with few links, of median or legible size."""
    link_counts = np.diff(graph.links.indptr)
    preferred_size = min(np.median(graph.sizes), _PREFERRED_NODE_COUNT)
    deviation = abs(graph.sizes - preferred_size) + abs(link_counts - _PREFERRED_LINK_COUNT)
    edge_deficit = (graph.sizes - graph.degree_sums).clip(0)
    return int(np.where(graph.y >= 0, deviation + edge_deficit, np.inf).argmin())


def draw_instance(
    graph: HierarchicalGraph,
    index: int,
    output_path: Path,
    attention: np.ndarray | None = None,
    explanation: Explanation | None = None,
) -> None:
    """Draw an instance's neighbourhood by class, and its inner graph. `attention` is per node."""
    neighbours = graph.links[[index]].indices
    two_hop_neighbours = np.setdiff1d(graph.links[neighbours].indices, np.append(neighbours, index))
    indices = np.concatenate([[index], neighbours, two_hop_neighbours]).astype(int)
    indices = indices[:_MAX_NEIGHBOURS]
    instance = graph.select([index])
    node_weights = (
        np.ones(instance.num_nodes)
        if attention is None
        else attention[graph.offsets[index] : graph.offsets[index + 1]]
    )
    node_indices = np.lexsort((-instance.degrees, -node_weights))[:_MAX_NODES]
    label = graph.class_names[graph.y[index]] if graph.y[index] >= 0 else "unlabelled"
    panel_count = 2 if explanation is None else 3
    width = 5 * panel_count + (1 if instance.node_texts else 0)
    with create_panels(output_path, width, 5, panel_count) as panels:
        link_axes, instance_axes, *extra_axes = panels
        if explanation is not None:
            _draw_explanation(extra_axes[0], graph, explanation)
        colours, legend = _get_class_colours(graph, indices)
        positions = _draw_graph(
            link_axes,
            graph.links[indices][:, indices],
            colours,
            np.where(indices == index, 200, 45),
        )
        link_axes.scatter(*positions[0], s=330, facecolors="none", edgecolors="black", zorder=3)
        incident_links = [
            (positions[0], position) for position in positions[1 : len(neighbours) + 1]
        ]
        link_axes.add_collection(
            LineCollection(incident_links, colors="black", linewidths=0.8, zorder=1)
        )
        link_axes.set_title(
            f"{escape_unprintable(graph.ids[index])[:40]} "
            f"({escape_unprintable(label)[:30]}): "
            f"{format_count(len(neighbours), 'link')}, and "
            f"{format_count(len(indices) - 1, 'instance')} near it"
        )
        _add_legend_below(link_axes, legend, "class")
        sizes = (
            35
            if attention is None
            else 8 + 220 * node_weights[node_indices] / node_weights.max(initial=1e-12)
        )
        node_colours, tag_legend = _get_tag_colours(instance, node_indices, colours[0])
        positions = _draw_graph(
            instance_axes,
            instance.adjacency[node_indices][:, node_indices],
            node_colours,
            sizes,
            is_inner=True,
        )
        if tag_legend:
            _add_legend_below(instance_axes, tag_legend, "tag")
        truncation_note = (
            f"; {len(node_indices)} shown" if len(node_indices) < instance.num_nodes else ""
        )
        attention_note = "" if attention is None else "; size shows attention"
        node_text = format_count(instance.num_nodes, "node")
        size_text = f"{node_text}, {format_count(instance.num_edges, 'edge')}"
        instance_axes.set_title(f"Inside it: {size_text}{truncation_note}{attention_note}")
        _annotate_nodes(instance_axes, instance, node_indices, positions)


def _add_legend_below(axes: Axes, colours: dict[str, Any], title: str) -> None:
    add_colour_legend(
        axes, colours, title=title, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4
    )


def _draw_explanation(axes: Axes, graph: HierarchicalGraph, explanation: Explanation) -> None:
    probabilities, predicted_class, attributions = explanation
    ranking = np.argsort(-probabilities, kind="stable")
    first_label, second_label = (
        f"{escape_unprintable(graph.class_names[label])[:30]} ({probabilities[label]:.0%})"
        for label in (predicted_class, ranking[ranking != predicted_class][0])
    )
    axes.set_title(f"Predicted: {first_label}, then {second_label}")
    order = np.argsort(weights := attributions.weights[0])
    colours = np.where(weights[order] > 0, "tab:blue", "tab:red")
    axes.barh(
        [escape_unprintable(attributions.kinds[i]) for i in order],
        weights[order],
        0.5,
        color=colours,
    )
    axes.axvline(0, color="black", linewidth=0.6)
    similar_labels = [
        (
            f"{escape_unprintable(graph.ids[index])[:40]} "
            f"({escape_unprintable(graph.class_names[graph.y[index]])[:30]})"
        )
        for index in attributions.similar[0]
        if index >= 0
    ]
    lines = ["how strongly each kind of input speaks for that class, in log odds"]
    axes.set_xlabel(
        "\n".join(
            [*lines, "", "The labelled instances most like it:", *similar_labels]
            if similar_labels
            else lines
        )
    )


def _annotate_nodes(
    axes: Axes, instance: HierarchicalGraph, node_indices: np.ndarray, positions: np.ndarray
) -> None:
    """Number the first nodes, and list their texts."""
    if instance.node_texts is None:
        return
    lines = []
    for rank, node in enumerate(node_indices[:_MAX_TEXTS]):
        text = textwrap.shorten(escape_unprintable(instance.node_texts[node]), 62, placeholder="…")
        tag = (
            ""
            if instance.node_tags is None
            else f"{escape_unprintable(instance.node_tag_names[instance.node_tags[node]])[:12]}: "
        )
        lines.append(textwrap.fill(f"{rank + 1}. {tag}{text}", 42, subsequent_indent="    "))
        axes.annotate(str(rank + 1), positions[rank], (4, 4), textcoords="offset points", size=8)
    axes.text(1.02, 0.5, "\n".join(lines), transform=axes.transAxes, va="center", size=8)


def draw_embeddings(
    graph: HierarchicalGraph, embeddings: np.ndarray, heading: str, output_path: Path
) -> None:
    """Draw a t-SNE projection by class, of a seeded sample of at most `_MAX_POINTS` instances."""
    from sklearn.manifold import TSNE

    indices = np.random.default_rng(0).permutation(len(graph))[:_MAX_POINTS]
    with create_panels(output_path, 7, 5) as (axes,):
        positions = TSNE(
            perplexity=min(30, (len(indices) - 1) / 3), init="random", max_iter=500, random_state=0
        ).fit_transform(embeddings[indices])
        colours, legend = _get_class_colours(graph, indices)
        axes.scatter(
            positions[:, 0],
            positions[:, 1],
            s=7 if len(indices) > 300 else 25,
            c=colours,
            linewidths=0,
        )
        axes.set_title(escape_unprintable(heading))
        axes.set_axis_off()
        add_colour_legend(axes, legend, loc="center left", bbox_to_anchor=(1, 0.5))
