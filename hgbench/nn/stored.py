"""The embedding cache: a step encodes a small batch, and reads all other embeddings from it."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from hgbench.core.errors import HGBenchError
from hgbench.core.task import Task
from hgbench.nn import backend
from hgbench.nn.batches import BatchLoader, InstanceFeatures, iterate_shuffled_batches
from hgbench.nn.dense import CachedEmbeddings


def get_primary_output(output: Any) -> Tensor:
    """Return a module's `output`, or its first item if it is a tuple."""
    return output[0] if isinstance(output, tuple) else output


class EncodedBatch(NamedTuple):
    """The inputs and outputs of the encoder in one training step."""

    indices: np.ndarray
    """The instances that were encoded with gradients."""
    batches: list[Any]
    outputs: list[Any]
    """The encoder's output for each of `batches`."""
    embeddings: Tensor
    """One row for each of `indices`."""


class EmbeddingStore:
    """Caches every instance's embedding: the encoder's output, then the instance features.

    Args:
        task: The task whose instances are encoded.
        encoder: A module from a batch of `loader` to [instances, channels].
        loader: The batch loader.
        batch_size: The number of labelled instances per step; as many unlabelled ones are added.
            None encodes all instances at every step.
        follow_drift: Shift all cached embeddings by the mean change of those that a step
            recomputes. Otherwise the network sees a common shift only at the next refresh.

    Example:
        >>> from hgbench.nn.batches import PygBatchLoader
        >>> from hgbench.nn.stored import EmbeddingStore
        >>> data = hgbench.load("synthetic")
        >>> task = hgbench.Task.of(data.graph, data.splits[0])
        >>> encoder = hgbench.nn.SealEncoder(task.graph.num_features)
        >>> store = EmbeddingStore(task, encoder, PygBatchLoader(task), 8, follow_drift=False)
        >>> embeddings = store.update_cache(store.encode_batch()).to_tensor()
        >>> len(embeddings) == len(task.graph), embeddings.requires_grad
        (True, True)
    """

    def __init__(
        self,
        task: Task,
        encoder: nn.Module,
        loader: BatchLoader,
        batch_size: int | None,
        follow_drift: bool,
    ) -> None:
        self.encoder = encoder
        self.loader = loader
        self.batch_size = batch_size
        self._follows_drift = follow_drift and batch_size is not None
        self._features = InstanceFeatures(task)
        self.all_indices = np.arange(len(task.graph))
        is_labelled = task.graph.y >= 0
        self._samplers = [
            iterate_shuffled_batches(self.all_indices[mask], batch_size or 1)
            for mask in (is_labelled, ~is_labelled)
        ]
        self.blocks = loader.load_blocks(self.all_indices)
        self.refresh_cache()

    @property
    def embeddings(self) -> Tensor:
        """The cached embeddings, corrected for drift."""
        return self._cache if self._drift is None else self._cache + self._drift

    def refresh_cache(self) -> Tensor:
        """Encode all instances in eval mode, then cache and return their embeddings."""
        was_training = self.encoder.training
        embeddings = encode_blocks(self.encoder.eval(), self.blocks)
        self._cache = self._append_features(embeddings, self.all_indices)
        self._drift: Tensor | None = None
        self.encoder.train(was_training)
        return self._cache

    def encode_batch(self) -> EncodedBatch:
        """Sample the next batch, and encode it with gradients."""
        indices = self.all_indices
        if self.batch_size is not None:
            indices = np.concatenate([next(sampler) for sampler in self._samplers])
        can_reuse_blocks = self.batch_size is None and isinstance(self.blocks, list)
        batches = list(
            self.blocks if can_reuse_blocks else self.loader.load_training_blocks(indices)
        )
        outputs = [self.encoder(batch) for batch in batches]
        embeddings = torch.cat([get_primary_output(output) for output in outputs])
        return EncodedBatch(indices, batches, outputs, self._append_features(embeddings, indices))

    def update_cache(self, encoded: EncodedBatch) -> CachedEmbeddings:
        """Write only the rows of `encoded` to the cache, and return all instances' embeddings."""
        indices = backend.to_tensor(encoded.indices, self._cache.device)
        recomputed = encoded.embeddings
        new_rows = recomputed.detach()
        drift = None
        if self._follows_drift:
            drift = (recomputed - self._cache.index_select(0, indices)).mean(0)
            self._drift = drift.detach()
            new_rows = new_rows - self._drift
        self._cache.index_copy_(0, indices, new_rows)
        return CachedEmbeddings(self._cache, drift, indices, recomputed)

    def _append_features(self, embeddings: Tensor, indices: np.ndarray) -> Tensor:
        _check_encoder_output(embeddings, len(indices))
        return self._features.append_to(embeddings, indices)


@torch.no_grad()
def encode_blocks(encoder: nn.Module, blocks: Iterable[Any]) -> Tensor:
    """Compute embeddings without gradients, holding only one block's activations at a time.

    Args:
        encoder: A module from a batch to [instances, channels], or to a tuple that starts so.
        blocks: The batches, such as the result of a loader's `load_blocks`.

    Example:
        >>> from hgbench.nn.stored import encode_blocks
        >>> graph = hgbench.load("synthetic").graph
        >>> blocks = [graph.pyg_batch([0, 1]), graph.pyg_batch([2])]
        >>> encode_blocks(hgbench.nn.SealEncoder(graph.num_features), blocks).shape
        torch.Size([3, 16])
    """
    return torch.cat([get_primary_output(encoder(block)) for block in blocks])


@torch.no_grad()
def record_details(
    task: Task, encoder: nn.Module, blocks: Iterable[Any], embeddings: Tensor
) -> None:
    """Record `embeddings` and each node's mean attention, if any, for plots if `task.detailed`."""
    if not task.detailed:
        return
    task.record("embeddings", backend.to_numpy(embeddings))
    block_attentions = (getattr(encoder(block), "attention", None) for block in blocks)
    mean_attentions = [
        backend.to_numpy(attention.mean(1))
        for attention in block_attentions
        if attention is not None
    ]
    if mean_attentions:
        task.record("attention", np.concatenate(mean_attentions))


def _check_encoder_output(embeddings: Tensor, instance_count: int) -> None:
    if embeddings.ndim != 2 or len(embeddings) != instance_count:
        raise HGBenchError(
            "The encoder must return one vector for each instance; got shape "
            f"{list(embeddings.shape)} for {instance_count} instances. Pool the nodes with "
            "size=batch.num_graphs, because an instance may have no nodes."
        )
