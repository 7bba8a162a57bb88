"""Simulated instances from seven graph generators (the SEAL paper, section V-A1)."""

import random as python_random
from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np

from hgbench.core.convert.networkx import get_edge_pairs
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.build_result import BuildResult
from hgbench.data.builders import planetoid
from hgbench.data.catalogue import Entry

CLASSES = (
    "watts-strogatz",
    "tree",
    "erdos-renyi",
    "barbell",
    "bipartite",
    "barabasi-albert",
    "path",
)
CORA_CLASS_SIZES = (351, 217, 418, 818, 426, 298, 180)
_MIN_NODE_COUNT = 7


def build(
    entry: Entry, skeleton: str, noise: float | None, seed: int, **generator_options: Any
) -> BuildResult:
    # TOML has no None, so a recipe says `noise = false`.
    noise = None if noise is False else noise
    if skeleton == "generated":
        return BuildResult(generate(noise=noise, seed=seed, **generator_options))
    if skeleton != "cora":
        raise make_unknown_name_error("skeleton", skeleton, ("generated", "cora"))
    if generator_options:
        raise HGBenchError("The Cora skeleton defines the classes and links. Use synthetic-cora.")
    cora = planetoid.build(entry, "cora").graph
    rng = np.random.RandomState(seed)
    sizes, edges = _generate_instances(cora.y, (100, 200), noise, rng)
    return BuildResult(
        HierarchicalGraph.from_edges(sizes, edges, cora.links, cora.y, class_names=CLASSES)
    )


def generate(
    class_sizes: Sequence[int] = CORA_CLASS_SIZES,
    nodes: tuple[int, int] = (100, 200),
    links: int = 5278,
    homophily: float = 0.81,
    noise: float | None = None,
    seed: int = 0,
) -> HierarchicalGraph:
    """Generate a hierarchical graph with `class_sizes[c]` instances from generator `CLASSES[c]`.

    Args:
        class_sizes: The instance count of each of up to seven classes.
        nodes: The minimum and maximum node count of an instance.
        links: The number of links.
        homophily: The fraction of links between instances of the same class.
        noise: If given, each instance is adjusted to twice as many edges as nodes, and this
            fraction of them is replaced by random pairs.
        seed: The random seed.

    Example:
        >>> hgbench.generate([20, 20], nodes=(8, 9), links=40).num_links
        40
    """
    if not 1 <= len(class_sizes) <= len(CLASSES) or min(class_sizes) < 0 or not sum(class_sizes):
        raise HGBenchError(f"class_sizes needs 1 to {len(CLASSES)} counts, not {class_sizes}.")
    if np.shape(nodes) != (2,) or not _MIN_NODE_COUNT <= nodes[0] <= nodes[1]:
        raise HGBenchError(f"nodes must be a range from at least {_MIN_NODE_COUNT}, not {nodes}.")
    if not (0 <= homophily <= 1 and 0 <= (noise or 0) <= 1):
        raise HGBenchError(
            f"homophily and noise must be between 0 and 1, not {homophily} and {noise}."
        )
    rng = np.random.RandomState(seed)
    y = rng.permutation(np.repeat(np.arange(len(class_sizes)), class_sizes))
    pairs = _sample_block_model(y, links, homophily, rng)
    sizes, edges = _generate_instances(y, nodes, noise, rng)
    return HierarchicalGraph.from_edges(
        sizes, edges, pairs, y, class_names=CLASSES[: len(class_sizes)]
    )


def _generate_instances(
    y: np.ndarray, node_range: tuple[int, int], noise: float | None, rng: np.random.RandomState
) -> tuple[np.ndarray, np.ndarray]:
    sizes = rng.randint(node_range[0], node_range[1] + 1, len(y))
    edge_arrays = []
    offset = 0
    for label, node_count in zip(y.tolist(), sizes.tolist(), strict=True):
        edges = get_edge_pairs(_generate_graph(CLASSES[label], node_count, rng))
        # Sorted, so that the result does not depend on the order in which networkx lists edges.
        edge_keys = rng.permutation(np.sort(edges[:, 0] * node_count + edges[:, 1]))
        edge_keys = edge_keys[round(len(edge_keys) * rng.uniform(0.01, 0.2)) :]
        if noise is not None:
            edge_keys = _add_random_edges(edge_keys[: 2 * node_count], node_count, rng)
            edge_keys = _add_random_edges(
                rng.permutation(edge_keys)[round(2 * node_count * noise) :], node_count, rng
            )
        # A generator's node order would leak the class.
        node_permutation = (offset + rng.permutation(node_count)).astype(np.int32)
        edge_arrays.append(node_permutation[np.column_stack(np.divmod(edge_keys, node_count))])
        offset += node_count
    return sizes, np.concatenate(edge_arrays)


def _generate_graph(class_name: str, node_count: int, rng: np.random.RandomState) -> nx.Graph:
    probability = rng.uniform(0.1, 0.5)
    branching = int(rng.randint(1, 4))
    python_rng = python_random.Random(int(rng.randint(2**31 - 1)))
    clique_size = round(0.3 * node_count)
    generators = {
        "watts-strogatz": lambda: nx.watts_strogatz_graph(node_count, 4, probability, python_rng),
        "tree": lambda: nx.full_rary_tree(branching, node_count),
        "erdos-renyi": lambda: nx.gnp_random_graph(node_count, probability, python_rng),
        "barbell": lambda: nx.barbell_graph(clique_size, node_count - 2 * clique_size),
        "bipartite": lambda: nx.bipartite.random_graph(
            node_count // 2, node_count - node_count // 2, probability, python_rng
        ),
        "barabasi-albert": lambda: nx.barabasi_albert_graph(
            node_count, round(10 * probability), python_rng
        ),
        "path": lambda: nx.path_graph(node_count),
    }
    return generators[class_name]()


def _add_random_edges(
    edge_keys: np.ndarray, node_count: int, rng: np.random.RandomState
) -> np.ndarray:
    """Add random edges, encoded as `low * node_count + high`, up to `2 * node_count` in all."""
    while len(edge_keys) < 2 * node_count:
        low, high = np.sort(
            rng.randint(node_count, size=(2, 2 * node_count - len(edge_keys))), axis=0
        )
        edge_keys = np.union1d(edge_keys, (low * node_count + high)[low < high])
    return edge_keys


def _sample_block_model(
    y: np.ndarray, link_count: int, homophily: float, rng: np.random.RandomState
) -> np.ndarray:
    """Sample links from a degree-corrected stochastic block model with heavy-tailed degrees.

    No instance is isolated if `link_count` is large enough.
    """
    instance_count = len(y)
    class_sizes = np.bincount(y)
    intra_class_pair_count = int((class_sizes * (class_sizes - 1) // 2).sum())
    capacity = {
        True: intra_class_pair_count,
        False: instance_count * (instance_count - 1) // 2 - intra_class_pair_count,
    }
    quota = {True: round(link_count * homophily), False: link_count - round(link_count * homophily)}
    if any(
        not 0 <= quota[is_intra_class] <= capacity[is_intra_class] / 2
        for is_intra_class in capacity
    ):
        raise HGBenchError(
            f"{instance_count} instances have too few pairs for links={link_count} "
            f"at homophily={homophily}."
        )
    order = np.argsort(y, kind="stable")
    weights = 1 / np.sqrt(1 - rng.random_sample(instance_count))  # Pareto with exponent 2
    cumulative_weights = np.concatenate([[0], np.cumsum(weights[order])])
    class_bounds = cumulative_weights[np.concatenate([[0], np.cumsum(class_sizes)])]

    def select_by_weight(positions: np.ndarray) -> np.ndarray:
        ranks = np.searchsorted(cumulative_weights, positions, "right") - 1
        return order[ranks.clip(0, instance_count - 1)]

    link_keys = np.zeros(0, np.int64)
    while any(quota.values()):
        isolated = np.setdiff1d(np.arange(instance_count), np.divmod(link_keys, instance_count))
        draw_count = sum(quota.values()) + 100
        sources = np.append(
            rng.permutation(isolated),
            select_by_weight(rng.random_sample(draw_count) * cumulative_weights[-1]),
        )
        # Link isolated instances first, so that the quota is not exhausted before they have a link.
        if len(isolated) and all(quota.values()):
            sources = sources[: len(isolated)]
        class_start = class_bounds[y[sources]]
        class_weight = np.diff(class_bounds)[y[sources]]
        targets_same_class = rng.random_sample(len(sources)) * (draw_count - 100) < quota[True]
        positions = rng.random_sample(len(sources)) * np.where(
            targets_same_class, class_weight, cumulative_weights[-1] - class_weight
        )
        targets = select_by_weight(
            np.where(
                targets_same_class,
                class_start + positions,
                positions + class_weight * (positions >= class_start),
            )
        )
        candidates = np.minimum(sources, targets) * instance_count + np.maximum(sources, targets)
        candidates = candidates[np.sort(np.unique(candidates, return_index=True)[1])]
        low, high = np.divmod(candidates, instance_count)
        is_new_link = (low != high) & ~np.isin(candidates, link_keys)
        is_same_class = y[low] == y[high]
        for is_intra_class in quota:
            eligible = candidates[is_new_link & (is_same_class == is_intra_class)]
            accepted = eligible[: quota[is_intra_class]]
            link_keys = np.append(link_keys, accepted)
            quota[is_intra_class] -= len(accepted)
    return np.column_stack(np.divmod(link_keys, instance_count))
