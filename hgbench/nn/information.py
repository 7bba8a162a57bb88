"""Jensen-Shannon estimates of mutual information: E[-sp(-T(positive))] - E[sp(T(negative))].

The critic T is bilinear. SEAL's Eq. 19 and 21 apply a sigmoid to it, which is omitted here because
it flattens the gradient.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from hgbench.nn import backend
from hgbench.nn.layers import create_glorot_parameter
from hgbench.nn.pooling import Encoding
from hgbench.nn.propagation import ReceptiveField

_SAMPLES_PER_ANCHOR = 4


class NodeInformation(nn.Module):
    """Estimates I(G; E), Eq. 18 of SEAL.

    A positive pair is a node and its instance; a negative pair is the node and another instance.
    """

    def __init__(self, node_channels: int, embedding_channels: int) -> None:
        super().__init__()
        self.weight = create_glorot_parameter(embedding_channels, node_channels)

    def forward(
        self, encodings: Sequence[Encoding], embeddings: Tensor, negative_embeddings: Tensor
    ) -> Tensor:
        """Compute the estimate. Both tensors have one row per instance of `encodings`."""
        keys = torch.stack([-embeddings @ self.weight, negative_embeddings @ self.weight], dim=2)
        keys_per_batch = keys.split([len(encoding.segments) for encoding in encodings])
        losses = []
        for encoding, batch_keys in zip(encodings, keys_per_batch, strict=True):
            node_weights = encoding.segments.inverse_sizes.to(keys.dtype)
            node_losses = softplus(encoding.segments.multiply(encoding.nodes, batch_keys))
            losses.append((node_weights @ node_losses).sum())
        return -torch.stack(losses).sum() / len(embeddings)


class LinkInformation(nn.Module):
    """Estimates I(E; Γ), Eq. 20 of SEAL.

    A positive pair is (γ_i, e_j) with j sampled from the closed neighbourhood of i; a negative
    pair has j sampled uniformly from all instances.
    """

    def __init__(self, embedding_channels: int, output_channels: int) -> None:
        super().__init__()
        self.weight = create_glorot_parameter(output_channels, embedding_channels)

    def forward(
        self, embeddings: Tensor, outputs: Tensor, field: ReceptiveField, anchors: np.ndarray
    ) -> Tensor:
        """Compute the estimate. `embeddings` has one row per instance, `outputs` one per anchor."""
        links = field.matrix
        uniform = torch.rand(2, len(anchors), _SAMPLES_PER_ANCHOR, dtype=torch.float64).numpy()
        starts = links.indptr[anchors, None]
        degrees = links.indptr[anchors + 1, None] - starts
        positive_indices = links.indices[starts + (uniform[0] * degrees).astype(np.int64)]
        negative_indices = (uniform[1] * len(embeddings)).astype(np.int64)
        sampled_indices = np.hstack([positive_indices, negative_indices]).ravel()
        keys = backend.select_rows(embeddings, sampled_indices)
        keys = keys.view(len(anchors), -1, embeddings.shape[1])
        scores = (keys * (outputs @ self.weight)[:, None]).sum(2)
        positive_scores, negative_scores = scores.chunk(2, dim=1)
        return -softplus(-positive_scores).mean() - softplus(negative_scores).mean()


def sample_negative_indices(indices: np.ndarray, instance_count: int) -> np.ndarray:
    """Sample, for each of `indices`, a different index below `instance_count`."""
    shifts = torch.randint(1, max(2, instance_count), (len(indices),)).numpy()
    return (indices + shifts) % instance_count


def compute_kl_divergence(instance_logits: Tensor, link_logits: Tensor) -> Tensor:
    """Compute the mean KL(IC ‖ HC) between the instance and the hierarchical classifier.

    Args:
        instance_logits: [instances, classes], from the instance classifier.
        link_logits: [instances, classes], from the hierarchical classifier.

    Example:
        >>> from hgbench.nn.information import compute_kl_divergence
        >>> compute_kl_divergence(torch.zeros(2, 3), torch.zeros(2, 3)).item()
        0.0
    """
    log_p = instance_logits.log_softmax(1)
    log_q = link_logits.log_softmax(1)
    return (log_p.exp() * (log_p - log_q)).sum() / max(1, len(log_p))
