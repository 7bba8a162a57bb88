"""GoGNN, adapted to classification."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from hgbench import Choice, Range, Task, TwoLevelMethod

if TYPE_CHECKING:
    from torch import nn


@dataclass
class GoGNN(TwoLevelMethod):
    """Three blocks of GCN and SAGPool inside the instances, then one GCN on the links.

    This is the variant in Luo et al.'s graphs of cryptocurrency graphs, trained with cached
    embeddings.
    """

    name = "gognn"
    citation = (
        "Wang et al. GoGNN: Graph of Graphs Neural Network for Predicting Structured Entity "
        "Interactions. 2020"
    )
    batch_format = "sparse"
    link_format = "gcn"
    space = {
        "rate": Range(0.001, 0.03, log=True),
        "dropout": Range(0.0, 0.6),
        "hidden": Choice(32, 64),
        "ratio": Range(0.5, 1.0),
        "follow_drift": Choice(False, True),
    }
    weight_decay: float = 5e-5
    """The coefficient of Adam's L2 penalty."""
    hidden: int = 32
    """The dimension of the GCN layers, both inside the instances and on the links."""
    ratio: float = 0.6
    """The fraction of an instance's nodes that each SAGPool block retains."""
    dropout: float = 0.2
    """The dropout probability before the classifier."""

    def encoder(self, task: Task) -> nn.Module:
        from .network import PoolingEncoder

        return PoolingEncoder(self.create_loader(task).feature_count, self.hidden, self.ratio)

    def network(self, task: Task, width: int) -> nn.Module:
        from .network import LinkClassifier

        return LinkClassifier(width, self.hidden, task.graph.num_classes, self.dropout)

    def hops(self) -> int:
        return 1
