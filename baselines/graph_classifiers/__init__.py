"""Networks that classify each instance independently, trained on the labelled instances only."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from hgbench import Choice, Method, Range, Task

from .. import citations

if TYPE_CHECKING:
    from .training import TrainingConfig


@dataclass
class GraphClassifier(Method):
    """Base class: mini-batch training of an encoder and a classification head."""

    uses = "instances"
    needs = ("edges",)
    space: ClassVar[dict[str, Range | Choice]] = {
        "rate": Range(0.001, 0.03, log=True),
        "dropout": Range(0.0, 0.6),
        "weight_decay": Range(1e-5, 1e-2, log=True),
        "epochs": Choice(20, 50, 100),
    }
    epochs: int = 50
    """The number of passes over the training instances, capped at 2,000 steps in total."""
    batch: int = 32
    """The number of instances in a mini-batch."""
    rate: float = 0.01
    """The peak learning rate, which decays to 0 on a cosine schedule."""
    dropout: float = 0.3
    """The dropout probability in the classification head."""
    weight_decay: float = 1e-4
    """The coefficient of Adam's L2 penalty."""

    def get_training_config(self) -> TrainingConfig:
        from .training import TrainingConfig

        return TrainingConfig(self.epochs, self.batch, self.rate, self.dropout, self.weight_decay)


@dataclass
class Sage(GraphClassifier):
    """SEAL's instance classifier alone: two GCN layers and self-attentive pooling. Not GraphSAGE.

    `hidden` and `node_width` default to the paper's 32 and 4, or to 64 and 32 for more than 16
    input features.
    """

    name = "sage"
    citation = (
        "Li et al. Semi-Supervised Graph Classification: A Hierarchical Graph Perspective. 2019"
    )
    space = GraphClassifier.space | {
        "hidden": Choice(None, 64, 128),
        "node_width": Choice(None, 16, 32, 64),
        "pooling": Choice("attention", "mean", "gated"),
    }
    hidden: int | None = None
    """The output dimension of the first GCN layer in an instance; None selects the default."""
    node_width: int | None = None
    """The dimension of the node embeddings that are pooled; None selects the default."""
    dense: int = 48
    """The dimension of the instance embedding, which a dense layer computes from the readout."""
    pooling: str = "attention"
    """The readout over an instance's nodes: `attention`, `mean` or `gated`."""
    penalty: float = 0.19
    """The weight of the attention penalty ‖S Sᵀ - I‖², which decorrelates the attention heads."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.nn import SealEncoder
        from hgbench.nn.batches import InstanceBatchLoader

        from .training import fit_encoder

        loader = InstanceBatchLoader(task, gcn=True)
        channel_counts = loader.feature_count, self.hidden, self.node_width
        encoder = SealEncoder(*channel_counts, self.pooling, task.graph.sizes.mean(), details=True)
        return fit_encoder(
            task, loader, encoder, self.get_training_config(), self.dense, self.penalty
        )


@dataclass
class BertIC(Sage):
    """The instance classifier with mean pooling, on semantic graphs."""

    name = "bert-ic"
    needs = ("semantic-graphs",)
    citation = citations.SEAL
    space = {name: values for name, values in Sage.space.items() if name != "pooling"}
    pooling: str = "mean"
    """The readout over an instance's nodes: `attention`, `mean` or `gated`."""
    rate: float = 0.003
    """The peak learning rate, which decays to 0 on a cosine schedule."""
    epochs: int = 20
    """The number of passes over the training instances, capped at 2,000 steps in total."""


@dataclass
class GIN(GraphClassifier):
    """Layers of MLP((A + I) H) with batch normalisation, and the sums of all layers as readout."""

    name = "gin"
    citation = "Xu, Hu, Leskovec and Jegelka. How Powerful Are Graph Neural Networks? 2019"
    space = GraphClassifier.space | {"hidden": Choice(32, 64), "layers": Range(2, 5)}
    hidden: int = 32
    """The dimension of each GIN layer and of the classification head."""
    layers: int = 3
    """The number of GIN layers."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.nn.batches import InstanceBatchLoader

        from .networks import GINEncoder
        from .training import fit_encoder

        loader = InstanceBatchLoader(task, gcn=False)
        encoder = GINEncoder(
            loader.feature_count, self.hidden, self.layers, task.graph.sizes.mean()
        )
        return fit_encoder(task, loader, encoder, self.get_training_config(), self.hidden)


@dataclass
class GAT(GraphClassifier):
    """Two graph attention layers, with mean pooling."""

    name = "gat"
    citation = "Veličković et al. Graph Attention Networks. 2018"
    space = GraphClassifier.space | {"hidden": Choice(32, 64), "heads": Choice(1, 2, 4)}
    hidden: int = 32
    """The total output dimension of all attention heads in a layer."""
    heads: int = 2
    """The number of attention heads in each layer."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.nn.batches import InstanceBatchLoader

        from .networks import GATEncoder
        from .training import fit_encoder

        loader = InstanceBatchLoader(task, gcn=False)
        encoder = GATEncoder(loader.feature_count, self.hidden, self.heads)
        return fit_encoder(task, loader, encoder, self.get_training_config(), self.hidden)


@dataclass
class GINE(GraphClassifier):
    """Residual GINE layers with batch normalisation, as in GNN+, with mean and max pooling.

    It trains with AdamW, a one-cycle learning rate schedule and label smoothing.
    """

    name = "gine"
    revision = 3
    citation = "Luo, Shi and Wu. Can Classic GNNs Be Strong Baselines for Graph-level Tasks? 2025"
    space = {
        "rate": Range(0.002, 0.02, log=True),
        "weight_decay": Range(0.03, 0.6, log=True),
        "hidden": Choice(64, 96, 128),
        "layer_dropout": Range(0.0, 0.4),
        "layers": Range(2, 5),
        "walk_steps": Choice(0, 8),
    }
    epochs: int = 60
    """The number of passes over the training instances, capped at 2,000 steps in total."""
    rate: float = 0.01
    """The peak learning rate of the one-cycle schedule."""
    dropout: float = 0.5
    """The dropout probability in the classification head."""
    weight_decay: float = 0.3
    """The decoupled weight decay of AdamW."""
    hidden: int = 96
    """The dimension of each GINE layer."""
    layers: int = 3
    """The number of GINE layers."""
    layer_dropout: float = 0.0
    """The dropout probability on the output of each GINE layer."""
    smoothing: float = 0.1
    """The label smoothing of the cross-entropy loss."""
    walk_steps: int = 0
    """The length of the random-walk structural encoding: each node's return probabilities after 1
    to this many steps are appended to its features."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.nn import GINEEncoder
        from hgbench.nn.batches import PygBatchLoader
        from hgbench.ops.spectrum import compute_return_probabilities

        from .training import fit_encoder

        walk_encoding = (
            task.cached(compute_return_probabilities, steps=self.walk_steps)
            if self.walk_steps
            else None
        )
        loader = PygBatchLoader(task, walk_encoding)
        edge_tag_count = len(task.graph.edge_tag_names)
        encoder = GINEEncoder(
            loader.feature_count,
            self.hidden,
            self.layers,
            edge_tag_count,
            self.layer_dropout,
            task.graph.num_tag_features,
        )
        config = self.get_training_config()._replace(label_smoothing=self.smoothing, decoupled=True)
        return fit_encoder(task, loader, encoder, config, None)
