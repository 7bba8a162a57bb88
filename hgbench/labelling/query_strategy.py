"""Selection of the instances to label next, by margin sampling with diversity."""

import numpy as np

from hgbench.core.dataset import Split
from hgbench.core.features import densify
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.task import Task
from hgbench.ops.bags import l2_normalise_rows
from hgbench.ops.summary import summarise_instances

_CANDIDATES_PER_QUERY = 6
_MAX_DIVERSE_QUERIES = 1000
"""Further queries are ranked by their margins only."""
_MIN_LINKED_SIMILARITY = 0.5


def select_queries(
    graph: HierarchicalGraph,
    indices: np.ndarray,
    probabilities: np.ndarray,
    count: int,
    has_input: np.ndarray,
) -> np.ndarray:
    """Return `count` positions in `indices`, ranked by uncertainty and diversity.

    The uncertainty is 1 minus the margin between the two most probable classes. An instance without
    `has_input` has a small margin too, but its label is uninformative, so it is ranked last.
    """
    second_largest, largest = np.partition(probabilities, -2, axis=1)[:, -2:].T
    uncertainty = np.where(has_input, 1 - (largest - second_largest), 0)
    ranking = np.argsort(-uncertainty, kind="stable")
    diverse_count = min(count, _MAX_DIVERSE_QUERIES, len(indices))
    if not diverse_count:
        return ranking[:0]
    shortlist = ranking[: _CANDIDATES_PER_QUERY * diverse_count]
    selected = shortlist[
        _select_diverse(
            graph.select(indices[shortlist]),
            probabilities[shortlist],
            uncertainty[shortlist],
            diverse_count,
        )
    ]
    return np.append(selected, ranking[~np.isin(ranking, selected)])[:count]


def _select_diverse(
    candidates: HierarchicalGraph, probabilities: np.ndarray, uncertainty: np.ndarray, count: int
) -> list[int]:
    """Select greedily. Each selection lowers the utility of similar or linked candidates."""
    no_indices = np.zeros(0, int)
    features = l2_normalise_rows(
        densify(summarise_instances(Task.of(candidates, Split(no_indices, no_indices, no_indices))))
    )
    sqrt_probabilities = np.sqrt(probabilities)
    utility = uncertainty.copy()
    selected = []
    for _ in range(count):
        index = int(utility.argmax())
        selected.append(index)
        similarity = (features @ features[index]).clip(0)
        neighbours = candidates.links[[index]].indices
        similarity[neighbours] = similarity[neighbours].clip(_MIN_LINKED_SIMILARITY)
        class_overlap = sqrt_probabilities @ sqrt_probabilities[index]
        utility *= np.sqrt((1 - similarity * class_overlap).clip(1e-3))
        utility[index] = -np.inf
    return selected
