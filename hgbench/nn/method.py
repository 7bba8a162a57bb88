"""The base class of methods that train two torch modules jointly. It imports torch lazily."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from hgbench.core.method import Method

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor, nn
    from torch.optim import Optimizer

    from hgbench.core.graph import HierarchicalGraph
    from hgbench.core.task import Task
    from hgbench.nn.batches import BatchLoader
    from hgbench.nn.two_level import Step, TwoLevelTrainer


@dataclass
class TwoLevelMethod(Method):
    """A method that consists of an instance encoder and a network on the link graph.

    Subclass it as a dataclass, and implement `encoder` and `network`. Each step encodes a small
    batch of instances and reads all other embeddings from a cache, so steps stay cheap on large
    datasets. Predictions use the weights with the best validation score. SEAL uses the same loop.

    Example:
        >>> from torch_geometric.nn import GCN
        >>> class MyMethod(hgbench.TwoLevelMethod):
        ...     name = "my-method"
        ...     def encoder(self, task):
        ...         return hgbench.nn.SealEncoder(task.graph.num_features)
        ...     def network(self, task, width):
        ...         return GCN(width, 32, num_layers=2, out_channels=task.graph.num_classes)
        >>> [finding for finding in hgbench.check(MyMethod, {"steps": 2}) if finding.problem]
        []
    """

    needs = ("edges",)
    batch_format: ClassVar[str] = "pyg"
    """The encoder's input: `"pyg"` for a PyG `Batch`, `"sparse"` for an `InstanceBatch` of X and
    A + I, or `"gcn"` for one of ÂX and Â. The last two are faster, and split a large batch into
    blocks, which `step.batches` lists."""
    link_format: ClassVar[str] = "pyg"
    """The network's input: `"pyg"` for a tensor and a `link_index`, or `"gcn"` for a
    `ReceptiveField` of the weighted links' Â. With `"gcn"`, the vectors may be `CachedEmbeddings`,
    so the first layer must be a `HighOrderConv` or a `HierarchicalClassifier`."""

    steps: int = 600
    """The number of training steps, over which the learning rate follows a cosine decay to 0."""
    rate: float = 0.01
    """The initial learning rate of Adam."""
    weight_decay: float = 1e-4
    """The L2 penalty of Adam."""
    batch: int | None = None
    """The number of labelled instances per step; as many unlabelled ones are added. None selects 2
    to 256, depending on the dataset."""
    refresh: int = 50
    """The number of steps between cache refreshes. Each is followed by a validation."""
    exact: bool = False
    """Encode every instance at every step, and use no cached embedding."""
    smoothing: float = 0.0
    """The label smoothing of the cross-entropy."""
    follow_drift: bool = False
    """Shift all cached embeddings by the mean change of those that a step recomputes. This
    stabilises training where instances have many links."""

    def encoder(self, task: Task) -> nn.Module:
        """Build a new module that maps a PyG `Batch` to embeddings, [instances, width].

        The module may return a tuple that starts with the embeddings; `loss` receives all of it.
        """
        raise NotImplementedError(f"{type(self).__name__} must define encoder(self, task).")

    def network(self, task: Task, width: int) -> nn.Module:
        """Build a new module that maps (vectors, link_index) to logits, [instances, classes].

        The vectors have `width` columns: the embeddings, then the graph's instance features, if
        any. The module may return a tuple that starts with the logits. If the links are weighted
        and its `forward` has an `edge_weight` parameter, it receives the weights.
        """
        raise NotImplementedError(f"{type(self).__name__} must define network(self, task, width).")

    def compute_node_features(self, graph: HierarchicalGraph) -> np.ndarray | None:
        """Compute extra node inputs, [nodes, columns], such as positional encodings.

        They precede the columns of `x` in every batch format, and are not standardised.

        Args:
            graph: The task's graph.

        Example:
            >>> def compute_node_features(self, graph):
            ...     return np.sqrt(graph.degrees)[:, None]
        """
        return None

    def create_loader(self, task: Task) -> BatchLoader:
        """Create the loader of the encoder's batches. Its `feature_count` is the width of `x`.

        Args:
            task: The task whose graph is loaded.

        Example:
            >>> def encoder(self, task):
            ...     return hgbench.nn.SealEncoder(self.create_loader(task).feature_count)
        """
        from hgbench.nn.batches import create_batch_loader

        return create_batch_loader(task, self.batch_format, self.compute_node_features(task.graph))

    def hops(self) -> int | None:
        """Return the radius of the network's receptive field, usually its number of layers.

        On a graph of over 100,000 instances, a step reads only the instances within this many
        links of its batch. Return None for a network that needs all instances in every step.
        """
        return 2

    def loss(self, step: Step) -> Tensor | float:
        """Compute an auxiliary loss, which is added to the cross-entropy on the training labels."""
        return 0.0

    def optimiser(self, parameters: Iterable[nn.Parameter]) -> Optimizer:
        """Create a new optimiser for the `parameters` of both modules."""
        from hgbench.nn.training import create_adam

        return create_adam(parameters, self.rate, self.weight_decay)

    def trainer(self, task: Task) -> TwoLevelTrainer:
        """Build a trainer whose `encoder` and `network` attributes are the untrained modules.

        Call its `fit(steps)` to train them, and its `predict_proba()` for the probabilities.
        """
        from hgbench.nn.two_level import TwoLevelComponents, TwoLevelTrainer, choose_batch_size

        encoder = self.encoder(task)
        components = TwoLevelComponents(
            encoder=encoder,
            make_network=partial(self.network, task),
            auxiliary_loss=self.loss,
            make_optimiser=self.optimiser,
            loader=self.create_loader(task),
            link_format=self.link_format,
            smoothing=self.smoothing,
            follow_drift=self.follow_drift,
            hop_count=self.hops(),
        )
        batch_size = choose_batch_size(task.graph) if self.batch is None else self.batch
        return TwoLevelTrainer(task, components, None if self.exact else batch_size, self.refresh)

    def fit_predict(self, task: Task) -> np.ndarray:
        trainer = self.trainer(task)
        trainer.fit(self.steps)
        return trainer.predict_proba()
