"""hgbench's own method, and the default of `hgbench predict`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hgbench import Choice, Method, Range, Task

if TYPE_CHECKING:
    from hgbench import HierarchicalGraph

    from .base_models import BaseModel
    from .stacking import StackedPrediction

_MAX_LANDMARKS = 1500
"""The maximum number of training instances that a kernel is evaluated against."""
_PRUNING_SCORE_COUNT = 5_000_000
"""Above this value of instances times classes, base models are pruned as on a large graph."""
_MIN_LINK_LOSS_REDUCTION = 5
"""The log loss, in nats, that using the links must remove. Weights fitted to noise also reduce it
slightly."""


@dataclass
class Collective(Method):
    """A calibrated stack of models on all inputs of an instance, then message passing on links.

    Each view (structure, features, tags, text, members, neighbourhood) gets a base model that also
    gives a held-out prediction for every training instance. A weight for each view, and in each
    round for each message, is fitted on those predictions. The round and the corrections from the
    unlabelled instances are selected on the validation set.
    """

    name = "collective"
    revision = 4
    max_seeds = 2
    explains = True
    space = {
        "rounds": Range(1, 5),
        "shrinkage": Range(0.3, 10.0, log=True),
        "bandwidth": Choice(0.25, 0.5, 1.0),
    }
    rounds: int = 3
    """The maximum number of message-passing rounds."""
    links: bool = True
    """Whether to use the links. Messages through shared members are used in either case."""
    trees: int = 200
    """The maximum number of extra trees in each forest."""
    bandwidth: float = 0.5
    """γ of the RBF kernels, for features whose mean squared norm is 1."""
    shrinkage: float = 1.0
    """The L2 penalty on the stacking weights of the views and messages."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from .explanations import record_explanations

        probabilities, weighted_models = self._fit_stack(task)
        if task.detailed:
            record_explanations(task, weighted_models, self.bandwidth)
        if not task.balanced:
            return probabilities
        # A class-balanced loss removes the prior; macro-F1 often improves if part is restored.
        reweighted = (probabilities / task.class_weights**power for power in (0, 0.5, 1))
        return task.best(values / values.sum(1, keepdims=True) for values in reweighted)

    def memory(self, graph: HierarchicalGraph) -> int:
        # About 40 arrays of scores, plus each view's kernel on the labelled instances.
        label_count = int((graph.y >= 0).sum())
        score_count = len(graph) * graph.num_classes
        kernel_bytes = 60 * label_count * (min(label_count, _MAX_LANDMARKS) + graph.num_classes)
        return super().memory(graph) + 160 * score_count + kernel_bytes

    def _fit_stack(self, task: Task) -> StackedPrediction:
        """Fit the stack without and with the links, blend both, and correct for shift."""
        from . import messages, stacking
        from .base_models import fit_forest, fit_kernel_ridge, get_evaluable_mask
        from .shift_correction import correct_shift
        from .views import LARGE_GRAPH_SIZE, ViewBuilder

        def fit_rounds(
            models: list[BaseModel], channels: list[messages.Channel]
        ) -> StackedPrediction:
            instance_count = len(task.graph)
            score_count = instance_count * task.graph.num_classes
            if instance_count > LARGE_GRAPH_SIZE or score_count > _PRUNING_SCORE_COUNT:
                models = stacking.prune_base_models(task, models, self.shrinkage)
            return messages.select_best_round(task, models, channels, self.rounds, self.shrinkage)

        def compute_loss(prediction: StackedPrediction) -> float:
            probabilities = (
                prediction.probabilities[indices] for indices in (task.train, task.valid)
            )
            return stacking.compute_total_log_loss(task, *probabilities)

        views = ViewBuilder(task)
        models = [
            fit_kernel_ridge(task, view, self.bandwidth, _MAX_LANDMARKS)
            for view in views.iter_instance_views()
        ]
        models += [fit_forest(task, view, self.trees) for view in views.iter_tabular_views()]
        channels = [] if task.graph.members is None else [messages.build_member_channel(task)]
        without_links = with_links = fit_rounds(models, channels)
        if self.links and task.graph.num_links:
            models += [
                fit_kernel_ridge(task, view, self.bandwidth, _MAX_LANDMARKS)
                for view in views.iter_link_views()
            ]
            channels += [messages.build_link_channel(task), messages.build_multi_hop_channel(task)]
            with_links = fit_rounds(models, channels)
            loss_reduction = compute_loss(without_links) - compute_loss(with_links)
            if not loss_reduction > _MIN_LINK_LOSS_REDUCTION * get_evaluable_mask(task).mean():
                with_links = without_links
        blend = stacking.blend_and_calibrate(task, with_links, without_links)
        use_links = with_links is not without_links
        return correct_shift(task, blend, views.modalities, use_links)
