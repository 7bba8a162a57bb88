"""Joint training of an instance encoder and a link network, with cached embeddings."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.task import Task
from hgbench.nn import backend
from hgbench.nn.batches import BatchLoader
from hgbench.nn.dense import CachedEmbeddings
from hgbench.nn.links import build_link_graph
from hgbench.nn.neighbourhoods import LinkSubgraph, NeighbourhoodExtractor
from hgbench.nn.propagation import ReceptiveField
from hgbench.nn.stored import EmbeddingStore, get_primary_output, record_details
from hgbench.nn.training import Schedule, create_cross_entropy, to_probabilities, train_model

_BATCH_FRACTION = 1 / 150
_MIN_NODE_BUDGET = 8000
_MAX_PSEUDO_LABEL_WEIGHT = 0.5
_EXTRA_LABEL_RATIO = 3
"""The number of extra labels in the loss of a step on a subgraph, per label of its batch."""


def choose_batch_size(graph: HierarchicalGraph) -> int:
    """Choose a batch size that grows with the dataset, as the cost of the network does.

    A node budget reduces it for large instances, to a minimum of 2.
    """
    max_batch_size = np.clip(len(graph) * _BATCH_FRACTION, 32, 256)
    node_budget = max(_MIN_NODE_BUDGET, graph.num_nodes * _BATCH_FRACTION)
    return int(np.clip(node_budget / max(1, graph.sizes.mean()), 2, max_batch_size))


@dataclass(frozen=True)
class Step:
    """The forward pass of one training step, which is passed to `TwoLevelMethod.loss`.

    On a graph of over 100,000 instances, a step holds only the neighbourhood of its batch. `rows`,
    `vectors`, `y` and `link_index` always use indices local to the step, and `instances` maps those
    to indices in `task.graph`.

    Example:
        >>> def loss(self, step):  # an L2 penalty on the batch's embeddings
        ...     return 0.01 * step.vectors[step.rows].square().mean()
    """

    task: Task
    encoder: nn.Module
    network: nn.Module
    rows: np.ndarray
    """The indices of the instances encoded with gradients: labelled first, then unlabelled."""
    _vectors: Tensor | CachedEmbeddings
    output: Any
    """The network's complete return value."""
    y: np.ndarray
    """The class index of every instance, or -1 if it is unknown in training."""
    link_index: Any
    cross_entropy: Callable[[Tensor, np.ndarray], Tensor]
    """Computes the cross-entropy of logits and class indices, with the task's class weights."""
    batches: list[Any]
    encodings: list[Any]
    instances: np.ndarray
    """The index in `task.graph` of each instance of the step."""

    @cached_property
    def vectors(self) -> Tensor:
        """The embedding of every instance: recomputed for `rows`, and cached for the rest."""
        return self._vectors if isinstance(self._vectors, Tensor) else self._vectors.to_tensor()

    @property
    def batch(self) -> Any:
        """The encoder's input, which holds the instances `rows`."""
        return self.batches[0]

    @property
    def encoded(self) -> Any:
        """The encoder's complete return value for `batch`."""
        return self.encodings[0]

    @property
    def logits(self) -> Tensor:
        """The network's logits for every instance."""
        return get_primary_output(self.output)


class TwoLevelComponents(NamedTuple):
    """The components and options that a method passes to `TwoLevelTrainer`."""

    encoder: nn.Module
    make_network: Callable[[int], nn.Module]
    """Builds the network from the number of embedding columns."""
    auxiliary_loss: Callable[[Step], Tensor | float]
    make_optimiser: Callable[[Iterable[nn.Parameter]], Optimizer]
    loader: BatchLoader
    """Loads the encoder's batches."""
    link_format: str
    """The format of the network's arguments, as in `TwoLevelMethod.link_format`."""
    smoothing: float = 0.0
    follow_drift: bool = False
    hop_count: int | None = None
    """The radius of the network's receptive field. None means unbounded."""


class TwoLevelTrainer(nn.Module):
    """Minimises the network's cross-entropy on the training labels, plus the auxiliary loss.

    `TwoLevelMethod.trainer` builds one.

    Args:
        task: The task to train on.
        components: The modules, the auxiliary loss and the inputs.
        batch_size: The number of labelled instances per step; as many unlabelled ones are added.
            None encodes all instances at every step.
        refresh_interval: The number of steps between cache refreshes. Each is followed by a
            validation.

    Example:
        >>> class MyMethod(hgbench.TwoLevelMethod):
        ...     def encoder(self, task):
        ...         return hgbench.nn.SealEncoder(task.graph.num_features)
        ...     def network(self, task, width):
        ...         return hgbench.nn.SageConv(width, task.graph.num_classes)
        >>> data = hgbench.load("synthetic")
        >>> trainer = MyMethod().trainer(hgbench.Task.of(data.graph, data.splits[0]))
        >>> trainer.fit(2)
        >>> len(trainer.predict_proba()) == len(data.graph)
        True
    """

    def __init__(
        self,
        task: Task,
        components: TwoLevelComponents,
        batch_size: int | None,
        refresh_interval: int,
    ) -> None:
        super().__init__()
        if refresh_interval < 1 or (batch_size is not None and batch_size < 1):
            raise HGBenchError(
                "batch and refresh must be at least 1; "
                f"got batch={batch_size} and refresh={refresh_interval}."
            )
        self.task = task
        self.refresh_interval = refresh_interval
        self.completed_steps = 0
        self.auxiliary_loss = components.auxiliary_loss
        self.cross_entropy = create_cross_entropy(task, components.smoothing)
        self.encoder = components.encoder.to(task.device)
        self.store = EmbeddingStore(
            task, self.encoder, components.loader, batch_size, components.follow_drift
        )
        self.network = components.make_network(self.store.embeddings.shape[1]).to(task.device)
        self._full_graph = build_link_graph(task, components.link_format, self.network)
        # The layers that take a `ReceptiveField` also accept `CachedEmbeddings`.
        self._pass_cached_embeddings = (
            isinstance(self._full_graph.links, ReceptiveField) and batch_size is not None
        )
        self._extractor = self._create_extractor(batch_size, components.hop_count)
        self._check_network()
        self.optimiser = components.make_optimiser(self.parameters())
        self.set_pseudo_labels(task.train[:0], task.train[:0])

    def set_pseudo_labels(self, indices: np.ndarray, labels: np.ndarray) -> None:
        """Train on `labels` for the instances `indices` too, replacing earlier pseudo-labels."""
        self._pseudo_indices = indices
        self.y = self.task.graph.y.copy()
        self.y[indices] = labels

    def compute_risk(self, logits: Tensor, indices: np.ndarray | None = None) -> Tensor:
        """Compute the cross-entropy on all labels, or only on those of the instances `indices`.

        With `indices`, their logits must be the first rows of `logits`. The total weight of the
        pseudo-labels never exceeds that of the training labels.
        """
        train_indices = self.task.train
        pseudo_indices = self._pseudo_indices
        y = self.y
        pseudo_fraction = len(pseudo_indices) / (len(pseudo_indices) + len(train_indices))
        pseudo_weight = min(_MAX_PSEUDO_LABEL_WEIGHT, pseudo_fraction)
        if indices is not None:
            y = y[indices]
            is_train = self.task.graph.y[indices] >= 0
            train_indices = np.flatnonzero(is_train)
            pseudo_indices = np.flatnonzero((y >= 0) & ~is_train)
        risk = self.cross_entropy(backend.select_rows(logits, train_indices), y[train_indices])
        if not len(pseudo_indices):
            return risk
        pseudo_logits = backend.select_rows(logits, pseudo_indices)
        pseudo_risk = self.cross_entropy(pseudo_logits, y[pseudo_indices])
        return (1 - pseudo_weight) * risk + pseudo_weight * pseudo_risk

    def fit(self, steps: int) -> None:
        """Train for `steps` steps, and restore the weights with the best validation score."""
        schedule = Schedule(steps, self.refresh_interval, cosine=True)
        self._run_schedule(schedule, self.compute_validation_logits)

    def continue_training(self, steps: int, rate_scale: float) -> None:
        """Resume from the current weights and optimiser state, and keep the last weights."""
        schedule = Schedule(
            steps,
            self.refresh_interval,
            cosine=True,
            rate_scale=rate_scale,
            step_offset=self.completed_steps,
        )
        self._run_schedule(schedule, None)

    def compute_loss(self) -> Tensor:
        """Run the forward pass on the next batch, and return the total training loss."""
        encoded = self.store.encode_batch()
        cached = self.store.update_cache(encoded)
        embeddings: Tensor | CachedEmbeddings
        if self._extractor is None:
            loss_indices = None
            subgraph = self._full_graph
            batch_indices = encoded.indices
            y = self.y
            embeddings = cached if self._pass_cached_embeddings else cached.to_tensor()
        else:
            loss_indices = self._append_extra_labelled(encoded.indices)
            subgraph = self._extractor.extract_subgraph(loss_indices)
            batch_indices = np.arange(len(encoded.indices))
            y = self.y[subgraph.instances]
            embeddings = cached.concatenate_rows(subgraph.instances[len(batch_indices) :])
        step = Step(
            task=self.task,
            encoder=self.encoder,
            network=self.network,
            rows=batch_indices,
            _vectors=embeddings,
            output=self._apply_network(embeddings, subgraph),
            y=y,
            link_index=subgraph.links,
            cross_entropy=self.cross_entropy,
            batches=encoded.batches,
            encodings=encoded.outputs,
            instances=subgraph.instances,
        )
        return self.compute_risk(step.logits, loss_indices) + self.auxiliary_loss(step)

    @torch.no_grad()
    def compute_output(self, refresh: bool = True) -> Any:
        """Apply the network to the cached embeddings, which are first recomputed if `refresh`."""
        embeddings = self.store.refresh_cache() if refresh else self.store.embeddings
        return self._apply_network(embeddings, self._full_graph)

    def compute_validation_logits(self) -> Tensor:
        """Refresh the cache, and return the logits of the instances `task.valid`."""
        return backend.select_rows(get_primary_output(self.compute_output()), self.task.valid)

    def predict_proba(self) -> np.ndarray:
        """Predict the class probabilities of all instances, [instances, classes]."""
        output = self.compute_output()
        embeddings = getattr(output, "embeddings", self.store.embeddings)
        record_details(self.task, self.encoder, self.store.blocks, embeddings)
        return to_probabilities(get_primary_output(output))

    def _create_extractor(
        self, batch_size: int | None, hop_count: int | None
    ) -> NeighbourhoodExtractor | None:
        """Create a subgraph extractor, or return None if steps should use the full graph."""
        if batch_size is None or hop_count is None:
            return None
        extractor = NeighbourhoodExtractor(self.task.graph.links, self._full_graph, hop_count)
        sample_size = (2 + _EXTRA_LABEL_RATIO) * batch_size
        sample = np.random.default_rng(0).permutation(len(self.task.graph))[:sample_size]
        return extractor if extractor.is_faster_than_full_graph(sample) else None

    def _append_extra_labelled(self, batch_indices: np.ndarray) -> np.ndarray:
        """Append a random sample of other training instances to `batch_indices`.

        They are cheap because their embeddings are cached, and accuracy is lower without them.
        """
        candidates = np.setdiff1d(self.task.train, batch_indices)
        extra_count = _EXTRA_LABEL_RATIO * len(batch_indices) // 2
        sample = torch.randperm(len(candidates))[:extra_count].numpy()
        return np.append(batch_indices, candidates[sample])

    def _run_schedule(
        self, schedule: Schedule, compute_validation_logits: Callable[[], Tensor] | None
    ) -> None:
        self.completed_steps += train_model(
            self.task, self, self.optimiser, self.compute_loss, compute_validation_logits, schedule
        )

    def _apply_network(self, embeddings: Tensor | CachedEmbeddings, subgraph: LinkSubgraph) -> Any:
        keywords = {} if subgraph.weights is None else {"edge_weight": subgraph.weights}
        return self.network(embeddings, subgraph.links, **keywords)

    def _check_network(self) -> None:
        """Check the shape of the logits. This first forward pass also initialises lazy layers."""
        self.network.eval()
        shape = list(get_primary_output(self.compute_output(refresh=False)).shape)
        self.network.train()
        expected_shape = [len(self.task.graph), self.task.graph.num_classes]
        if shape != expected_shape:
            raise HGBenchError(
                f"The network must return logits of shape {expected_shape}, not {shape}."
            )
