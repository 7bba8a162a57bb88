"""A standard two-level baseline, written against the same interface as a user's method."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from hgbench import Choice, Range, Task, TwoLevelMethod

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor, nn
    from torch.optim import Optimizer

    from hgbench.nn import Step


@dataclass
class GineSage(TwoLevelMethod):
    """`gine`'s encoder under a residual GraphSAGE on the links, trained together.

    An auxiliary head classifies each instance without its links, which speeds up the encoder's
    training. The prediction is that of either head or their mean, selected on the validation set.
    """

    name = "gine-sage"
    revision = 3
    citation = (
        "Hamilton, Ying and Leskovec. Inductive Representation Learning on Large Graphs. 2017"
    )
    space = {
        "rate": Range(0.002, 0.02, log=True),
        "weight_decay": Range(0.03, 0.6, log=True),
        "root_weight": Choice(False, True),
        "dropout": Range(0.0, 0.6),
        "layers": Range(2, 5),
        "link_layers": Choice(1, 2),
    }
    rate: float = 0.01
    """The initial learning rate of AdamW."""
    weight_decay: float = 0.15
    """The decoupled weight decay of AdamW."""
    refresh: int = 100
    """The number of steps between recomputations of the cached embeddings, each followed by a
    validation."""
    smoothing: float = 0.1
    """The label smoothing of the cross-entropy loss."""
    hidden: int = 64
    """The dimension of the GINE and GraphSAGE layers."""
    layers: int = 3
    """The number of GINE layers in the encoder."""
    layer_dropout: float = 0.0
    """The dropout probability on the output of each GINE layer."""
    link_layers: int = 2
    """The number of GraphSAGE layers on the links."""
    dropout: float = 0.3
    """The dropout probability before the classifier."""
    root_weight: bool = False
    """Whether each GraphSAGE layer adds a learned transformation of the instance's own vector."""

    def fit_predict(self, task: Task) -> np.ndarray:
        trainer: Any = self.trainer(task)
        trainer.fit(self.steps)
        link_probabilities = trainer.predict_proba()
        instance_probabilities = (
            trainer.network.classify_without_links(trainer.store.embeddings)
            .softmax(1)
            .detach()
            .cpu()
            .numpy()
        )
        return task.best(
            [
                link_probabilities,
                (link_probabilities + instance_probabilities) / 2,
                instance_probabilities,
            ]
        )

    def encoder(self, task: Task) -> nn.Module:
        from hgbench.nn import GINEEncoder

        feature_count = self.create_loader(task).feature_count
        edge_tag_count = len(task.graph.edge_tag_names)
        return GINEEncoder(
            feature_count,
            self.hidden,
            self.layers,
            edge_tag_count,
            self.layer_dropout,
            task.graph.num_tag_features,
        )

    def network(self, task: Task, width: int) -> nn.Module:
        from .network import ResidualSage

        return ResidualSage(
            width,
            self.hidden,
            self.link_layers,
            task.graph.num_classes,
            self.dropout,
            self.root_weight,
        )

    def hops(self) -> int:
        return self.link_layers

    def loss(self, step: Step) -> Tensor:
        network: Any = step.network
        labelled_indices = step.rows[step.y[step.rows] >= 0]
        return step.cross_entropy(
            network.classify_without_links(step.vectors[labelled_indices]), step.y[labelled_indices]
        )

    def optimiser(self, parameters: Iterable[nn.Parameter]) -> Optimizer:
        from hgbench.nn.training import create_adam

        return create_adam(parameters, self.rate, self.weight_decay, decoupled=True)
