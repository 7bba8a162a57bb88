"""Social groups as instances: friendships are edges, and shared members define links."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hgbench.core.arguments import to_feature_matrix
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import make_indicator_matrix, mark_symmetric, to_undirected
from hgbench.ops.groups import build_induced_subgraphs, build_overlap_links


def build_groups(
    friendships: ArrayLike,
    memberships: ArrayLike,
    features: np.ndarray | sparse.csr_array | None = None,
    y: Sequence[int] | np.ndarray | None = None,
    min_shared: int = 2,
    **fields: Any,
) -> HierarchicalGraph:
    """Build one instance per group: the subgraph of `friendships` that its members induce.

    Args:
        friendships: (person, person) pairs of zero-based indices.
        memberships: (group, person) pairs of zero-based indices.
        features: A row for each person.
        y: A class index for each group.
        min_shared: Groups with at least this many members in common are linked.
        **fields: Passed to `HierarchicalGraph.from_edges`.

    Example:
        >>> graph = hgbench.build_groups([(0, 1)], [(0, 0), (0, 1), (1, 0), (1, 1), (1, 2)])
        >>> graph.sizes.tolist(), graph.num_edges, graph.num_links
        ([2, 3], 2, 1)
    """
    friendship_pairs = _validate_pairs(friendships, "friendships must be (person, person)")
    membership_pairs = _validate_pairs(memberships, "memberships must be (group, person)")
    features = None if features is None else to_feature_matrix(features)
    group_count, person_count = (int(column.max(initial=-1)) + 1 for column in membership_pairs.T)
    if y is not None and len(y) < group_count:
        raise HGBenchError(f"y has {len(y)} labels, but memberships name group {group_count - 1}.")
    if features is not None and features.shape[0] < person_count:
        raise HGBenchError(
            f"features has {features.shape[0]} rows, but person {person_count - 1} is a member."
        )
    person_count = max(person_count, int(friendship_pairs.max(initial=-1)) + 1)
    incidence = make_indicator_matrix(
        membership_pairs[:, 0],
        membership_pairs[:, 1],
        (group_count if y is None else len(y), person_count),
    )
    edges = mark_symmetric(
        build_induced_subgraphs(to_undirected(friendship_pairs, person_count), incidence)
    )
    links = mark_symmetric(build_overlap_links(incidence, min_shared))
    node_features = None if features is None else features[incidence.indices]
    if isinstance(node_features, np.ndarray):
        node_features.flags.writeable = False  # The graph copies only writeable arrays.
    return HierarchicalGraph.from_edges(
        np.diff(incidence.indptr),
        edges,
        links,
        y,
        features=node_features,
        members=incidence.indices,
        **fields,
    )


def _validate_pairs(values: ArrayLike, requirement: str) -> np.ndarray:
    pairs = np.asarray(values)
    if not pairs.size:
        return np.zeros((0, 2), np.int32)
    if pairs.shape[1:] != (2,) or pairs.dtype.kind not in "iu" or pairs.min() < 0:
        raise HGBenchError(f"{requirement} pairs of non-negative integers.")
    return pairs
