"""The small simulated graphs on which methods are checked."""

from dataclasses import replace

import numpy as np

from hgbench.core.dataset import Split
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import compute_offsets, get_upper_pairs

_INSTANCE_COUNT = 60
_CLASS_COUNT = 3
TOY_SPLIT = Split(np.arange(24), np.arange(24, 36), np.arange(36, _INSTANCE_COUNT))


def build_toy_graph(
    last_size: int = 8, last_edges: bool = True, links: bool = True
) -> HierarchicalGraph:
    """Build a graph with every capability, in which every input correlates with the class.

    Args:
        last_size: The node count of the last instance.
        last_edges: Whether the last instance has edges.
        links: Whether the graph has links. The last instance never has any.
    """
    rng = np.random.default_rng(0)
    y = np.arange(_INSTANCE_COUNT) % _CLASS_COUNT
    sizes = np.append(rng.integers(6, 12, _INSTANCE_COUNT - 1), last_size)
    offsets = compute_offsets(sizes)
    instance_index = np.repeat(np.arange(_INSTANCE_COUNT), sizes)
    node_count = len(instance_index)
    node_labels = y[instance_index]
    local_index = np.arange(node_count) - offsets[instance_index]
    sources = np.repeat(np.arange(node_count), 1 + 2 * node_labels)
    sources = sources if last_edges else sources[sources < offsets[-2]]
    targets = offsets[instance_index[sources]] + rng.integers(0, sizes[instance_index[sources]])
    candidate_links = rng.integers(0, _INSTANCE_COUNT - 1, (1500, 2))
    is_same_class = y[candidate_links[:, 0]] == y[candidate_links[:, 1]]
    homophilous_links = candidate_links[is_same_class | (rng.random(len(candidate_links)) < 0.03)]
    return HierarchicalGraph.from_edges(
        sizes,
        np.column_stack([sources, targets]),
        homophilous_links[:200] if links else (),
        y,
        features=rng.normal(size=(node_count, 4)) + np.eye(4)[node_labels],
        node_tags=np.minimum(local_index, 2),
        node_tag_names=("title", "abstract", "V"),
        members=(node_labels * 20 + (instance_index + local_index) % 20),
        texts=[f"topic{label} word{index % 7}" for index, label in enumerate(y)],
    )


def encode_labels_in_ids(graph: HierarchicalGraph, y: np.ndarray) -> HierarchicalGraph:
    """Return `graph` with the labels `y`, and ids that leak them, as source file paths may."""
    class_names = ("alpha", "beta", "gamma")
    ids = [f"{label}/{class_names[label]}/{index:03}" for index, label in enumerate(y)]
    return replace(graph, y=y, class_names=class_names, ids=np.array(ids, object))


def build_class_sorted_graph() -> tuple[HierarchicalGraph, Split]:
    """Build a graph in which an instance's class depends on its index, not its content or links."""
    indices = np.arange(2 * _INSTANCE_COUNT)
    # Each instance occurs twice, in two different classes.
    graph = build_toy_graph().select(indices % _INSTANCE_COUNT)
    y = indices * _CLASS_COUNT // len(indices)
    links = np.random.default_rng(0).integers(len(indices), size=(400, 2))
    random_graph = HierarchicalGraph.from_edges(np.zeros(len(indices), int), links=links)
    subsets = (np.flatnonzero(np.isin(indices % 5, residues)) for residues in ([0, 3], [1], [2, 4]))
    return replace(graph, y=y, ids=random_graph.ids, links=random_graph.links), Split(*subsets)


def build_graph_with_copies() -> tuple[HierarchicalGraph, Split]:
    """Append a copy of each test instance, with the same links and a permuted node order.

    The returned test set holds the originals, then their copies in the same order.
    """
    toy = build_toy_graph()
    graph = toy.select(np.append(np.arange(len(toy)), TOY_SPLIT.test))
    is_copy = graph.instance_of_node >= len(toy)
    sort_keys = is_copy * np.random.default_rng(0).random(graph.num_nodes)
    node_order = np.lexsort((sort_keys, graph.instance_of_node))
    permuted = HierarchicalGraph.from_edges(
        graph.sizes,
        np.argsort(node_order)[get_upper_pairs(graph.adjacency)[0]],
        graph.links,
        graph.y,
        texts=graph.texts,
        node_tag_names=graph.node_tag_names,
        **{name: getattr(graph, name)[node_order] for name in ("features", "node_tags", "members")},
    )
    return permuted, TOY_SPLIT._replace(test=np.arange(TOY_SPLIT.test[0], len(graph)))
