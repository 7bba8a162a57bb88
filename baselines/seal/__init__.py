"""Networks that train an instance classifier (IC) and a hierarchical one (HC) end to end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hgbench import Choice, Range, Task, TwoLevelMethod

from .. import citations

if TYPE_CHECKING:
    from torch import Tensor

    from hgbench.nn import HierarchicalClassifier, SealEncoder, Step


@dataclass
class TwoClassifiers(TwoLevelMethod):
    """Base class of the methods with an IC and an HC.

    `hidden` and `node_width` default to the paper's 32 and 4, or to 64 and 32 for more than 16
    input features.
    """

    revision = 2
    batch_format = "gcn"
    link_format = "gcn"
    space = {
        "hidden": Choice(None, 64, 128),
        "node_width": Choice(None, 16, 32, 64),
        "pooling": Choice("attention", "mean", "gated"),
        "steps": Choice(200, 600, 1200),
        "batch": Choice(None, 16, 64),
        "rate": Range(0.001, 0.03, log=True),
        "dropout": Range(0.1, 0.6),
        "weight_decay": Range(1e-5, 1e-2, log=True),
    }
    hidden: int | None = None
    """The output dimension of the first GCN layer in an instance; None selects the default."""
    node_width: int | None = None
    """The dimension of the node embeddings that are pooled; None selects the default."""
    pooling: str = "attention"
    """The readout over an instance's nodes: `attention`, `mean` or `gated`."""
    dense: int = 48
    """The dimension of the instance embedding, which a dense layer computes from the readout."""
    link_hidden: int = 32
    """The dimension of the hidden layer on the links."""
    order: int = 1
    """The order of HC's layers: 1 selects GCN layers, and a higher value HLHG layers."""
    dropout: float = 0.3
    """The dropout probability before each classifying layer."""
    follow_drift: bool = True
    """Whether to shift all cached embeddings by the mean change of the recomputed ones in each
    step."""

    def encoder(self, task: Task) -> SealEncoder:
        from hgbench.nn import SealEncoder

        channel_counts = self.create_loader(task).feature_count, self.hidden, self.node_width
        return SealEncoder(*channel_counts, self.pooling, task.graph.sizes.mean(), details=True)

    def network(self, task: Task, width: int) -> HierarchicalClassifier:
        from hgbench.nn import HierarchicalClassifier

        sizes = width, task.graph.num_classes, self.dense, self.link_hidden
        return HierarchicalClassifier(*sizes, self.order, self.dropout, details=True)

    def hops(self) -> int:
        return 2 * self.order


@dataclass
class Seal(TwoClassifiers):
    """CE(IC) + CE(HC) - α (I(G;E) + I(E;Γ)); HC is a GCN on IC's embeddings and predicts.

    The paper only bounds α to [0, ½], and its Eq. 20 defines no negative samples. Here, an output's
    positives are the embeddings in its closed neighbourhood, and its negatives are random ones.
    """

    name = "seal"
    citation = citations.SEAL
    space = TwoClassifiers.space | {"alpha": Range(0.0, 0.5)}
    alpha: float = 0.1
    """The weight α of the two mutual information terms."""
    node_information: bool = True
    """Whether to maximise I(G;E), the mutual information of node and instance embeddings."""
    link_information: bool = True
    """Whether to maximise I(E;Γ), the mutual information of instance embeddings and HC's
    outputs."""
    kl: float = 0.0
    """The weight of KL(IC ‖ HC), which the authors' scripts use instead of mutual information."""
    penalty: float = 0.0
    """The weight of `sage`'s attention penalty ‖S Sᵀ - I‖², which SEAL's objective omits."""

    def network(self, task: Task, width: int) -> HierarchicalClassifier:
        from hgbench.nn import MutualInformationLoss
        from hgbench.nn.batches import InstanceFeatures
        from hgbench.nn.pooling import infer_node_channels

        network = super().network(task, width)
        readout_size = width - InstanceFeatures(task).feature_count
        channel_counts = (
            infer_node_channels(self.pooling, readout_size),
            self.dense,
            task.graph.num_classes,
        )
        network.information = MutualInformationLoss(*channel_counts)
        return network

    def loss(self, step: Step) -> Tensor:
        from .losses import compute_seal_loss

        node_weight = self.alpha if self.node_information else 0
        link_weight = self.alpha if self.link_information else 0
        return compute_seal_loss(step, node_weight, link_weight, self.kl, self.penalty)


@dataclass
class SealCI(Seal):
    """SEAL, then rounds on the labels plus the tλ instances most confident in both IC and HC.

    The confidence in a class is the minimum of the two heads' probabilities. The pseudo-labels are
    selected again in each round, and the weights of the best round on the validation set predict.
    """

    name = "seal-ci"
    # The paper's λ depends on its number of rounds, so a trial that changes `rounds` derives λ.
    space = Seal.space | {
        "rounds": Choice(3, 6, 10),
        "per_round": Choice(None),
        "round_steps": Choice(40, 75, 150),
    }
    rounds: int = 6
    """The number of self-training rounds."""
    per_round: int | None = None
    """λ, the increase in the number of pseudo-labels per round. None selects the value at which the
    last round uses 70% of the unlabelled instances."""
    round_steps: int = 75
    """The number of training steps in each round."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from .self_training import run_self_training

        trainer = self.trainer(task)
        trainer.fit(self.steps)
        run_self_training(trainer, self.rounds, self.per_round, self.round_steps)
        return trainer.predict_proba()


@dataclass
class Miracle(TwoClassifiers):
    """MIRACLE adapted from link prediction: CE on both views, their KL and a contrastive loss.

    The readout is a gated sum. Positives are an instance and its neighbours; negatives are sampled.
    """

    name = "miracle"
    citation = (
        "Wang et al. Multi-view Graph Contrastive Representation Learning for Drug-Drug "
        "Interaction Prediction. 2021"
    )
    space = TwoClassifiers.space | {
        "contrast": Range(0.1, 1.0, log=True),
        "node_width": Choice(16, 32, 64),
    }
    node_width: int | None = 16
    """The dimension of the node embeddings that are pooled; None selects the default."""
    pooling: str = "gated"
    """The readout over an instance's nodes: `attention`, `mean` or `gated`."""
    kl: float = 0.8
    """The weight of KL(IC ‖ HC) on the unlabelled instances."""
    contrast: float = 0.3
    """The weight of the contrastive loss between the instance view and the link view."""

    def network(self, task: Task, width: int) -> HierarchicalClassifier:
        from hgbench.nn.information import LinkInformation

        network = super().network(task, width)
        network.contrast = LinkInformation(self.dense, self.link_hidden)
        return network

    def loss(self, step: Step) -> Tensor:
        from .losses import compute_miracle_loss

        return compute_miracle_loss(step, self.kl, self.contrast)
