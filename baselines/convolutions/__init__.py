"""Two-layer networks on the links, over fixed features of the instances."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hgbench import Choice, Method, Range, Task

from .. import citations

if TYPE_CHECKING:
    from scipy import sparse

    from hgbench import HierarchicalGraph
    from hgbench.nn.layers import LinkNetwork


@dataclass
class LinkConvolution(Method):
    """Base class: trains on the shared summary, and restores the best epoch on validation."""

    revision = 2
    block = 10
    space = {
        "hidden": Choice(16, 32, 64),
        "rate": Range(0.003, 0.05, log=True),
        "dropout": Range(0.0, 0.7),
        "weight_decay": Range(1e-5, 1e-1, log=True),
    }
    order: int = 1
    """The highest power of the normalised adjacency matrix Â in a layer."""
    hidden: int = 16
    """The dimension of the hidden layer on the links."""
    dropout: float = 0.5
    """The dropout probability before each layer."""
    weight_decay: float = 5e-4
    """The L2 penalty, applied to the first layer only as in Kipf and Welling's code."""
    rate: float = 0.01
    """The learning rate of Adam."""
    epochs: int = 200
    """The maximum number of full-batch training epochs."""
    patience: int | None = None
    """The early-stopping window: training stops when the validation loss exceeds the mean of this
    many previous losses. The papers use 10; None disables early stopping."""

    def get_features(self, task: Task) -> np.ndarray | sparse.csr_array:
        """Return the input features, with one row per instance."""
        from hgbench.ops.summary import summarise_instances

        return summarise_instances(task)

    def get_adjacency(self, task: Task) -> sparse.csr_array:
        """Return the normalised adjacency matrix that the layers multiply by."""
        from scipy import sparse

        from hgbench.nn.propagation import normalise_links

        if self.uses == "instances":
            return sparse.eye_array(len(task.graph), dtype=np.float32, format="csr")
        return task.cached(normalise_links)

    def build_link_network(
        self, feature_count: int, class_count: int, input_dropout: float
    ) -> LinkNetwork:
        """Build the untrained network."""
        from hgbench.nn.layers import LinkNetwork

        sizes = feature_count, self.hidden, class_count, self.order
        return LinkNetwork.build_high_order(*sizes, self.dropout, input_dropout)

    def fit_predict(self, task: Task) -> np.ndarray:
        return self.fit_predict_many([task])[0]

    def fit_predict_many(self, tasks: Sequence[Task]) -> list[np.ndarray]:
        from hgbench.nn.training import Schedule

        from .training import LinkTrainer

        first_task = tasks[0]
        trainer = LinkTrainer(
            first_task,
            self.get_features(first_task),
            self.get_adjacency(first_task),
            2 * self.order,
            self.dropout,
        )
        # The papers select the epoch of lowest loss. On hierarchical graphs, that epoch is much
        # earlier than the one with the best score.
        schedule = Schedule(
            self.epochs, loss_window=self.patience, select_by_loss=first_task.graph.is_flat
        )
        fit_arguments = self.build_link_network, schedule, self.rate, self.weight_decay
        return [trainer.fit_predict(task, *fit_arguments) for task in tasks]

    def memory(self, graph: HierarchicalGraph) -> int:
        return super().memory(graph) + 40 * len(graph) * self.hidden * (self.order + 1)


@dataclass
class GCN(LinkConvolution):
    """softmax(Â ReLU(Â X W₁) W₂); on the text graphs, Text GCN."""

    name = "gcn"
    citation = (
        "Kipf and Welling. Semi-Supervised Classification with Graph Convolutional Networks. 2017"
    )


@dataclass
class HLHG2(LinkConvolution):
    """softmax(P(ReLU(P(X; W₁)); W₂)) with P(H; W) = max(ÂHW, Â²HW), from the paper's Eq. 4."""

    name = "hlhg-2"
    citation = citations.HLHG
    order: int = 2
    """The highest power of the normalised adjacency matrix Â in a layer."""
    epochs: int = 300
    """The maximum number of full-batch training epochs."""


@dataclass
class HLHG3(HLHG2):
    """HLHG with orders 1 to 3. Its widths are the paper's; its other settings are HLHG-2's."""

    name = "hlhg-3"
    space = HLHG2.space | {"hidden": Choice(10, 32, 64)}
    order: int = 3
    """The highest power of the normalised adjacency matrix Â in a layer."""
    hidden: int = 10
    """The dimension of the hidden layer on the links."""


@dataclass
class MixHop(LinkConvolution):
    """Two layers of [XW₀, ÂXW₁, Â²XW₂], each block `hidden` wide, then a linear classifier."""

    name = "mixhop"
    citation = "Abu-El-Haija et al. MixHop: Higher-Order Graph Convolutional Architectures. 2019"
    space = LinkConvolution.space | {"hidden": Choice(10, 20, 40)}
    order: int = 2
    """The highest power of the normalised adjacency matrix Â in a layer."""
    hidden: int = 20
    """The output dimension for each power of Â in a layer."""

    def build_link_network(
        self, feature_count: int, class_count: int, input_dropout: float
    ) -> LinkNetwork:
        from torch import nn

        from hgbench.nn.layers import LinkNetwork, MixHopConv

        first_layer = MixHopConv(feature_count, self.hidden, self.order)
        second_layer = MixHopConv(first_layer.out_channels, self.hidden, self.order)
        classifier = nn.Linear(second_layer.out_channels, class_count)
        return LinkNetwork(first_layer, second_layer, self.dropout, input_dropout, classifier)


@dataclass
class Graph2VecGCN(LinkConvolution):
    """graph2vec (PV-DBOW on WL colours) embeds the instances, then a GCN runs on the links.

    The paper's schedule is `embedding_epochs=1000` and `embedding_rate=0.3`.
    """

    name = "graph2vec-gcn"
    needs = ("edges",)
    citation = "Narayanan et al. graph2vec: Learning Distributed Representations of Graphs. 2017"
    block = 1
    space = LinkConvolution.space | {"width": Choice(64, 128), "rounds": Choice(1, 2, 3)}
    hidden: int = 32
    """The dimension of the hidden layer on the links."""
    width: int = 128
    """The dimension of the graph2vec embeddings."""
    rounds: int = 2
    """The number of Weisfeiler-Lehman iterations."""
    min_count: int = 5
    """The minimum number of occurrences for a WL colour to enter the vocabulary."""
    embedding_epochs: int | None = None
    """The number of graph2vec epochs. None selects 10, or on small datasets enough for 2 million
    updates."""
    embedding_rate: float = 0.025
    """The initial learning rate of graph2vec."""

    def get_features(self, task: Task) -> np.ndarray:
        from hgbench.core.features import standardise
        from hgbench.ops.skipgram import fit_graph2vec

        training_options = {
            "epochs": self.embedding_epochs,
            "learning_rate": self.embedding_rate,
            "seed": task.seed,
        }
        model_options = {
            "embedding_size": self.width,
            "rounds": self.rounds,
            "min_count": self.min_count,
        }
        return standardise(task.cached(fit_graph2vec, **model_options, **training_options))
