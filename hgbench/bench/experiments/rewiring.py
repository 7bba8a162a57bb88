"""Random rewiring of links or edges that approximately preserves degrees."""

from dataclasses import replace

import numpy as np

from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import get_upper_pairs, make_csr, mark_symmetric, to_undirected


def rewire_links(graph: HierarchicalGraph, fraction: float, seed: int = 0) -> HierarchicalGraph:
    """Shuffle the endpoints of a random `fraction` of the links."""
    pairs, upper = get_upper_pairs(graph.links)
    pairs = _shuffle_endpoints(pairs, fraction, np.zeros(len(graph), int), seed)
    return replace(graph, links=to_undirected(pairs, len(graph), graph.links.data[upper]))


def rewire_edges(graph: HierarchicalGraph, fraction: float, seed: int = 0) -> HierarchicalGraph:
    """Shuffle the endpoints of a random `fraction` of the edges within instances, keeping tags."""
    pairs, upper = get_upper_pairs(graph.adjacency)
    pairs = _shuffle_endpoints(pairs, fraction, graph.instance_of_node, seed)
    tags = None if graph.edge_tags is None else graph.edge_tags[upper]
    edges = to_undirected(pairs, graph.num_nodes, tags)
    adjacency = mark_symmetric(make_csr(edges.indptr, edges.indices, None))
    return replace(graph, adjacency=adjacency, edge_tags=None if tags is None else edges.data)


def _shuffle_endpoints(
    pairs: np.ndarray, fraction: float, group_index: np.ndarray, seed: int
) -> np.ndarray:
    """Permute endpoints within each group. `to_undirected` merges self-loops and duplicates."""
    if not 0 <= fraction <= 1:
        raise HGBenchError(f"The fraction to rewire must be between 0 and 1; got {fraction}.")
    rng = np.random.default_rng(seed)
    selected = np.sort(rng.permutation(len(pairs))[: round(fraction * len(pairs))])
    # `pairs` is sorted, so each group's endpoints are contiguous.
    endpoints = pairs[selected].ravel()
    permutation = np.lexsort((rng.random(len(endpoints)), group_index[endpoints]))
    pairs[selected] = endpoints[permutation].reshape(-1, 2)
    return pairs
