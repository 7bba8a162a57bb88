"""Exact counts of all induced subgraphs on 3 and 4 nodes."""

import numpy as np
from scipy.special import comb

from hgbench.core.graph import HierarchicalGraph
from hgbench.ops.jit import as_readonly, as_unsigned, compile_kernel

GRAPHLETS = (
    *("empty-3", "edge-3", "path-3", "triangle"),
    *("empty-4", "edge-4", "two-edges", "path-3-and-node", "triangle-and-node"),
    *("path-4", "star", "cycle", "paw", "diamond", "clique"),
)


def count_graphlets(graph: HierarchicalGraph) -> tuple[np.ndarray, np.ndarray]:
    """Count the induced subgraphs on 3 and 4 nodes of each instance.

    Counts are float64, so exact below 2**53; only `empty-4` exceeds that, from 21,000 nodes.

    Args:
        graph: The graph.

    Returns:
        The [instances, 15] counts in the order of `GRAPHLETS`, and each node's triangle count.

    Example:
        >>> from hgbench.ops.graphlets import GRAPHLETS, count_graphlets
        >>> graph = hgbench.HierarchicalGraph.from_edges([3], [(0, 1), (1, 2), (0, 2)])
        >>> counts, node_triangles = count_graphlets(graph)
        >>> int(counts[0, GRAPHLETS.index("triangle")]), node_triangles.tolist()
        (1, [1.0, 1.0, 1.0])
    """
    adjacency = graph.adjacency
    order = np.argsort(graph.instance_of_node * np.int64(2**32) + graph.degrees, kind="stable")
    subgraph_counts, node_triangles = _count_subgraphs(
        as_readonly(graph.offsets),
        as_unsigned(adjacency.indptr),
        as_unsigned(adjacency.indices),
        order,
    )
    wedges, stars, paths, triangles, cycles, paws, diamonds, cliques = subgraph_counts.T
    n = graph.sizes.astype(np.float64)
    m = graph.degree_sums / 2
    # Convert to induced counts: subtract the copies inside denser graphlets, densest first.
    diamond = diamonds - 6 * cliques
    paw = paws - 4 * diamond - 12 * cliques
    cycle = cycles - diamond - 3 * cliques
    star = stars - paw - 2 * diamond - 4 * cliques
    path = paths - 3 * triangles - 4 * cycle - 2 * paw - 6 * diamond - 12 * cliques
    triangle_and_node = triangles * (n - 3) - paw - 2 * diamond - 4 * cliques
    wedge_and_node = wedges * (n - 3) - (
        3 * triangle_and_node
        + 2 * path
        + 3 * star
        + 4 * cycle
        + 5 * paw
        + 8 * diamond
        + 12 * cliques
    )
    two_edges = m * (m - 1) / 2 - wedges - (path + 2 * cycle + paw + 2 * diamond + 3 * cliques)
    four_node_counts = [
        two_edges,
        wedge_and_node,
        triangle_and_node,
        path,
        star,
        cycle,
        paw,
        diamond,
        cliques,
    ]
    four_node_counts.insert(
        0, m * (n - 2) * (n - 3) / 2 - np.dot([2, 2, 3, 3, 3, 4, 4, 5, 6], four_node_counts)
    )
    wedge = wedges - 3 * triangles
    three_node_counts = [m * (n - 2) - 2 * wedge - 3 * triangles, wedge, triangles]
    counts = [
        comb(n, 3).round() - sum(three_node_counts),
        *three_node_counts,
        comb(n, 4).round() - sum(four_node_counts),
        *four_node_counts,
    ]
    return np.column_stack(counts).clip(0), node_triangles


def compute_graphlet_frequencies(counts: np.ndarray) -> np.ndarray:
    """Normalise `counts` to sum to 1 per graphlet size; 0 for an instance with too few nodes."""
    blocks = np.split(counts, [4], axis=1)
    return np.hstack([block / block.sum(1, keepdims=True).clip(1) for block in blocks])


@compile_kernel
def _count_subgraphs(
    offsets: np.ndarray, indptr: np.ndarray, indices: np.ndarray, order: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Count subgraphs, induced or not. Ranking nodes by degree bounds the work by m * sqrt(m)."""
    subgraph_counts = np.zeros((len(offsets) - 1, 8))
    node_triangles = np.zeros(len(order), np.float32)
    for instance in range(len(offsets) - 1):
        start = offsets[instance]
        stop = offsets[instance + 1]
        if indptr[start] == indptr[stop]:
            continue
        ranked_indptr, higher_start, neighbours = _relabel_by_rank(
            indptr, indices, order, start, stop
        )
        edge_triangles, cliques = _count_triangles_and_cliques(
            ranked_indptr, higher_start, neighbours
        )
        counts = subgraph_counts[instance]
        counts[4] = _count_four_cycles(ranked_indptr, higher_start, neighbours)
        counts[7] = cliques
        for u in range(stop - start):
            degree = float(ranked_indptr[u + 1] - ranked_indptr[u])
            counts[0] += degree * (degree - 1) * 0.5
            counts[1] += np.rint(degree * (degree - 1) * (degree - 2) / 6)
            for entry in range(higher_start[u], ranked_indptr[u + 1]):
                v = neighbours[entry]
                triangles = float(edge_triangles[entry])
                neighbour_degree = float(ranked_indptr[v + 1] - ranked_indptr[v])
                counts[2] += (degree - 1) * (neighbour_degree - 1)
                counts[3] += triangles
                counts[5] += triangles * (degree + neighbour_degree - 4) * 0.5
                counts[6] += triangles * (triangles - 1) * 0.5
                node_triangles[order[start + u]] += triangles * 0.5
                node_triangles[order[start + v]] += triangles * 0.5
        counts[3] = np.rint(counts[3] / 3)
    return subgraph_counts, node_triangles


@compile_kernel
def _relabel_by_rank(
    indptr: np.ndarray, indices: np.ndarray, order: np.ndarray, start: int, stop: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Relabel the nodes `start:stop` of one instance by degree rank.

    Return the CSR index pointer, the offset of each row's first higher-ranked neighbour, and the
    sorted neighbour indices.
    """
    size = stop - start
    rank = np.zeros(size, np.uint32)
    ranked_indptr = np.zeros(size + 1, np.uint32)
    higher_start = np.zeros(size, np.uint32)
    next_entry = np.zeros(size, np.uint32)
    for u in range(size):
        node = order[start + u]
        rank[node - start] = u
        next_entry[u] = ranked_indptr[u]
        ranked_indptr[u + 1] = ranked_indptr[u] + indptr[node + 1] - indptr[node]
    neighbours = np.zeros(np.int64(ranked_indptr[size]), np.uint32)
    for u in range(size):
        node = order[start + u]
        higher_start[u] = next_entry[u]
        for entry in range(indptr[node], indptr[node + 1]):
            v = rank[indices[entry] - start]
            neighbours[next_entry[v]] = u
            next_entry[v] += 1
    return ranked_indptr, higher_start, neighbours


@compile_kernel
def _count_four_cycles(
    ranked_indptr: np.ndarray, higher_start: np.ndarray, neighbours: np.ndarray
) -> np.int64:
    """Count 4-cycles as pairs of wedges from the highest-ranked node to the opposite node."""
    wedge_counts = np.zeros(len(higher_start), np.uint32)
    last_source = np.zeros(len(higher_start), np.uint32)
    cycles = np.int64(0)
    for u in range(len(higher_start)):
        for entry in range(ranked_indptr[u], higher_start[u]):
            v = neighbours[entry]
            for second_entry in range(ranked_indptr[v], ranked_indptr[v + 1]):
                w = neighbours[second_entry]
                if w >= u:
                    break
                previous_count = wedge_counts[w] * (last_source[w] == u)
                cycles += np.int64(previous_count)
                wedge_counts[w] = previous_count + 1
                last_source[w] = u
    return cycles


@compile_kernel
def _count_triangles_and_cliques(
    ranked_indptr: np.ndarray, higher_start: np.ndarray, neighbours: np.ndarray
) -> tuple[np.ndarray, int]:
    """Count the triangles on each edge to a higher rank, and 4-cliques by bitset intersection."""
    edge_triangles = np.zeros(len(neighbours), np.uint32)
    local_index = np.zeros(len(higher_start), np.uint32)
    max_out_degree = np.int64(0)
    for u in range(len(higher_start)):
        max_out_degree = np.maximum(
            max_out_degree, np.int64(ranked_indptr[u + 1]) - np.int64(higher_start[u])
        )
    bitsets = np.zeros((max_out_degree, max_out_degree // 64 + 1), np.uint64)
    common_neighbours = np.zeros(max_out_degree, np.uint32)
    cliques = 0
    for u in range(len(higher_start)):
        base = np.int64(higher_start[u])
        out_degree = np.int64(ranked_indptr[u + 1]) - base
        word_count = out_degree // 64 + 1
        for i in range(out_degree):
            local_index[neighbours[base + i]] = i + 1
        for i in range(out_degree - 1, -1, -1):
            v = neighbours[base + i]
            common_count = 0
            for word in range(word_count):
                bitsets[i, word] = 0
            for entry in range(higher_start[v], ranked_indptr[v + 1]):
                match = local_index[neighbours[entry]]
                common_neighbours[common_count] = match - 1
                edge_triangles[entry] += match > 0
                common_count += match > 0
            edge_triangles[base + i] += common_count
            for k in range(common_count):
                j = common_neighbours[k]
                edge_triangles[base + j] += 1
                bitsets[i, j >> 6] |= np.uint64(1) << np.uint64(j & 63)
            for word in range(i >> 6, word_count):
                for k in range(common_count):
                    cliques += _count_set_bits(
                        bitsets[i, word] & bitsets[common_neighbours[k], word]
                    )
        for i in range(out_degree):
            local_index[neighbours[base + i]] = 0
    return edge_triangles, cliques


@compile_kernel
def _count_set_bits(word: np.uint64) -> np.int64:
    """Compute the population count of `word` by summing bit fields of doubling width."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    pair_mask = np.uint64(0x3333333333333333)
    word = (word & pair_mask) + ((word >> np.uint64(2)) & pair_mask)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


def compute_log_graphlet_frequencies(counts: np.ndarray) -> np.ndarray:
    """Compute the log of the graphlet frequencies, which span many orders of magnitude."""
    return np.log(compute_graphlet_frequencies(counts) + 1e-7)
