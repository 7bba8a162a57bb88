"""Attribution of predictions to kinds of input, from the arrays that a method records.

A method calls `task.record("evidence:KIND", logits)` for each kind of input. It may also record
`similar` and `likeness`: the indices and similarities of each instance's nearest training
instances.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hgbench.core.graph import HierarchicalGraph

_EVIDENCE_PREFIX = "evidence:"
_MAX_SIMILAR = 3


class Attributions(NamedTuple):
    """The contribution of each input kind to some predictions, and their nearest neighbours."""

    kinds: list[str]
    weights: np.ndarray
    """[rows, kinds]: each kind's logit for the predicted class, minus its mean over classes."""
    similar: np.ndarray
    """[rows, up to 3]: indices of labelled instances by descending similarity, padded with -1."""

    def get_top_kinds(self) -> np.ndarray:
        """Return each row's kind of largest weight, or "" if no weight is positive."""
        padded = np.column_stack([np.zeros(len(self.weights)), self.weights])
        return np.array(["", *self.kinds], object)[padded.argmax(1)]

    def format_similar(self, graph: HierarchicalGraph) -> list[str]:
        """Format each row's similar instances as `g3 (ring); g8 (ring)`."""
        names = {
            index: f"{graph.ids[index]} ({graph.class_names[graph.y[index]]})"
            for index in np.unique(self.similar[self.similar >= 0]).tolist()
        }
        return [
            "; ".join(names[index] for index in indices if index >= 0)
            for indices in self.similar.tolist()
        ]


def compute_attributions(
    records: Sequence[dict[str, Any]], indices: np.ndarray, predicted_classes: np.ndarray
) -> Attributions | None:
    """Average the attributions of the models that recorded any, or return None if none did."""
    records = [
        record for record in records if "similar" in record or any(map(_is_evidence_record, record))
    ]
    if not records:
        return None
    names = sorted({name for record in records for name in record if _is_evidence_record(name)})
    weights = np.zeros((len(indices), len(names)))
    for record in records:
        for column, name in enumerate(names):
            if name in record:
                logits = np.asarray(record[name])[indices]
                margins = logits[np.arange(len(indices)), predicted_classes] - logits.mean(1)
                weights[:, column] += margins / len(records)
    kinds = [name.removeprefix(_EVIDENCE_PREFIX) for name in names]
    neighbour_records = [record for record in records if "similar" in record]
    return Attributions(kinds, weights, _find_most_similar(neighbour_records, indices))


def _is_evidence_record(name: str) -> bool:
    return name.startswith(_EVIDENCE_PREFIX)


def _find_most_similar(records: Sequence[dict[str, Any]], indices: np.ndarray) -> np.ndarray:
    if not records:
        return np.zeros((len(indices), 0), int)
    candidates, similarity = (
        np.hstack([np.asarray(record[name])[indices] for record in records])
        for name in ("similar", "likeness")
    )
    neighbours = []
    for _ in range(_MAX_SIMILAR):
        nearest = candidates[np.arange(len(indices)), similarity.argmax(1)]
        neighbours.append(np.where(similarity.max(1) > -np.inf, nearest, -1))
        similarity[candidates == nearest[:, None]] = -np.inf
    return np.column_stack(neighbours)
