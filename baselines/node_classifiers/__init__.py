"""Recent networks for node classification, on the links and the shared summary."""

from dataclasses import dataclass

import numpy as np

from hgbench import Choice, Method, Range, Task


@dataclass
class ClassicGNN(Method):
    """Layers of H ← dropout(ReLU(norm(conv(H) + H W))), with a GCN or GraphSAGE as conv."""

    name = "classic-gnn"
    needs = ("content",)
    citation = (
        "Luo, Shi and Wu. Classic GNNs are Strong Baselines: "
        "Reassessing GNNs for Node Classification. 2024"
    )
    max_seeds = 3
    space = {
        "conv": Choice("gcn", "sage"),
        "residual": Choice(True, False),
        "norm": Choice("none", "layer", "batch"),
        "layers": Range(1, 4),
        "hidden": Choice(64, 128, 256),
        "dropout": Range(0.2, 0.7),
        "rate": Range(0.001, 0.03, log=True),
        "weight_decay": Range(1e-4, 1e-1, log=True),
    }
    conv: str = "gcn"
    """The convolution: `gcn` or `sage` (GraphSAGE)."""
    residual: bool = True
    """Whether each layer adds a linear residual connection, H W."""
    norm: str = "layer"
    """The normalisation in each layer: `none`, `layer` or `batch`."""
    layers: int = 2
    """The number of convolution layers."""
    hidden: int = 64
    """The output dimension of each convolution layer."""
    dropout: float = 0.6
    """The dropout probability after each convolution layer."""
    rate: float = 0.01
    """The learning rate of Adam."""
    weight_decay: float = 5e-3
    """The coefficient of Adam's L2 penalty."""
    epochs: int = 100
    """The number of full-batch training epochs."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.nn.sparse import as_operand
        from hgbench.nn.training import Schedule, create_adam, fit_full_batch
        from hgbench.ops.summary import summarise_instances

        from .classic import ClassicNetwork

        features = summarise_instances(task)
        layer_sizes = [features.shape[1]] + [self.hidden] * self.layers
        model = ClassicNetwork(
            task, layer_sizes, self.conv, self.residual, self.norm, self.dropout
        ).to(task.device)
        x = as_operand(features, task.device)
        optimiser = create_adam(model.parameters(), self.rate, self.weight_decay)
        return fit_full_batch(task, model, lambda: model(x), optimiser, Schedule(self.epochs, 2))


@dataclass
class LinkX(Method):
    """MLP(ReLU(W [a ‖ x] + a + x)), with a from an instance's row of links and x from its summary.

    It never averages over neighbours, and therefore suits heterophilous links.
    """

    name = "linkx"
    revision = 2
    needs = ("content",)
    citation = "Lim et al. Large Scale Learning on Non-Homophilous Graphs. 2021"
    max_seeds = 3
    space = {
        "hidden": Choice(32, 64, 128, 256),
        "dropout": Range(0.0, 0.7),
        "rate": Range(0.001, 0.03, log=True),
        "weight_decay": Range(1e-4, 1e-1, log=True),
    }
    hidden: int = 64
    """The dimension of the embeddings a and x, and of the MLP's hidden layer."""
    dropout: float = 0.5
    """The dropout probability on both inputs and before the classifier."""
    rate: float = 0.01
    """The learning rate of Adam."""
    weight_decay: float = 5e-3
    """The coefficient of Adam's L2 penalty."""
    epochs: int = 200
    """The number of full-batch training epochs."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from .linkx import fit_linkx

        return fit_linkx(task, self.hidden, self.dropout, self.rate, self.weight_decay, self.epochs)


@dataclass
class Grand(Method):
    """A perceptron on the mean of ÂᵏX with DropNode, and a consistency loss between the samples."""

    name = "grand"
    revision = 2
    needs = ("content",)
    citation = (
        "Feng et al. Graph Random Neural Networks for Semi-Supervised Learning on Graphs. 2020"
    )
    max_seeds = 3
    space = {
        "hops": Range(1, 8),
        "hidden": Choice(32, 64, 128),
        "rate": Range(0.003, 0.05, log=True),
        "consistency": Range(0.1, 2.0, log=True),
        "temperature": Range(0.2, 1.0),
        "dropout": Range(0.0, 0.7),
        "weight_decay": Range(1e-4, 1e-1, log=True),
    }
    hops: int = 2
    """The highest power k in the mean of ÂᵏX."""
    draws: int = 2
    """The number of random augmentations in each training step."""
    temperature: float = 0.5
    """The temperature that sharpens the target of the consistency loss."""
    consistency: float = 1.0
    """The weight of the consistency loss."""
    row_dropout: float = 0.5
    """The probability of dropping all features of an instance before propagation (DropNode)."""
    input_dropout: float = 0.0
    """The dropout probability on the propagated features, approximated by Gaussian noise."""
    dropout: float = 0.5
    """The dropout probability on the hidden layer."""
    batch_norm: bool = False
    """Whether to apply batch normalisation before each layer of the perceptron."""
    hidden: int = 32
    """The dimension of the perceptron's hidden layer."""
    rate: float = 0.01
    """The learning rate of Adam."""
    weight_decay: float = 5e-4
    """The coefficient of Adam's L2 penalty."""
    epochs: int = 300
    """The maximum number of full-batch training epochs."""
    patience: int = 100
    """The number of epochs without a better validation score or loss after which training stops."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.nn.training import Schedule, create_adam

        from .grand import DropoutRates, GrandNetwork, fit_grand

        dropout_rates = DropoutRates(self.row_dropout, self.input_dropout, self.dropout)
        model = GrandNetwork(task, self.hidden, self.hops, dropout_rates, self.batch_norm).to(
            task.device
        )
        optimiser = create_adam(model.parameters(), self.rate, self.weight_decay)
        schedule = Schedule(
            self.epochs,
            2,
            select_by_loss=task.graph.is_flat,
            max_steps_without_improvement=self.patience,
        )
        return fit_grand(
            task, model, optimiser, schedule, self.draws, self.temperature, self.consistency
        )
