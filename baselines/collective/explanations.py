"""The attributions and nearest neighbours that `collective` records for `predict`."""

import numpy as np

from hgbench import Task

from .base_models import apply_in_chunks, build_rbf_kernel
from .stacking import WeightedModels, add_weighted_scores
from .views import View

_MAX_VIEWS = 3
_MAX_SIMILAR = 3


def record_explanations(task: Task, weighted_models: WeightedModels, bandwidth: float) -> None:
    """Record each input kind's contribution to the logits, and the most similar instances."""
    kinds = {kind for weight, model in weighted_models if weight for kind in model.kind_fractions}
    for kind in kinds:
        kind_models = [
            (weight * model.kind_fractions.get(kind, 0), model) for weight, model in weighted_models
        ]
        logits = add_weighted_scores(
            np.zeros((len(task.graph), task.graph.num_classes)), kind_models
        )
        # Centre on the training instances, so that the class prior is not attributed to an input.
        task.record(f"evidence:{kind}", logits - logits[task.train].mean(0))
    _record_similar(task, weighted_models, bandwidth)


def _record_similar(task: Task, weighted_models: WeightedModels, bandwidth: float) -> None:
    """Record each instance's nearest training instances.

    The similarity is the weighted mean kernel of the instance views with the largest weights, or of
    the link views if there is no instance view.
    """
    weights: dict[View, float] = {}
    for weight, model in weighted_models:
        if model.view is not None:
            weights[model.view] = weights.get(model.view, 0) + weight + 1e-6
    views = [view for view in weights if view.kind != "links"] or list(weights)
    views = sorted(views, key=weights.__getitem__, reverse=True)[:_MAX_VIEWS]
    if not views:
        return
    view_fractions = [weights[view] / sum(map(weights.__getitem__, views)) for view in views]
    kernels = [build_rbf_kernel(view.get_rows, task.train, bandwidth) for view in views]

    def find_nearest(indices: np.ndarray) -> np.ndarray:
        similarity = np.zeros((len(indices), len(task.train)), np.float32)
        for fraction, compute_kernel in zip(view_fractions, kernels, strict=True):
            similarity += fraction * compute_kernel(indices)
        neighbours = []
        positions = np.arange(len(indices))
        for _ in range(min(_MAX_SIMILAR, len(task.train))):
            nearest = similarity.argmax(1)
            neighbours.append([task.train[nearest], similarity[positions, nearest]])
            similarity[positions, nearest] = -1
        return np.transpose(neighbours)

    all_neighbours = apply_in_chunks(find_nearest, np.arange(len(task.graph)))
    similar_indices, similarity = all_neighbours.swapaxes(0, 1)
    task.record("similar", similar_indices.astype(np.int32))
    task.record("likeness", similarity.astype(np.float32))
