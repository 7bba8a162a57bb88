"""The loss terms that SEAL and MIRACLE add to the hierarchical classifier's cross-entropy."""

from typing import Any

import numpy as np
from torch import Tensor

from hgbench.nn import Step
from hgbench.nn.backend import select_rows
from hgbench.nn.information import compute_kl_divergence


def compute_seal_loss(
    step: Step, node_weight: float, link_weight: float, kl_weight: float, penalty_weight: float
) -> Tensor:
    """Return IC's loss, minus the mutual information terms, plus the attention penalty."""
    network: Any = step.network
    embeddings = step.output.embeddings
    indices = step.rows
    loss = _compute_instance_loss(step, kl_weight)
    if node_weight:
        node_information = network.information.node_information(step.encodings, embeddings, indices)
        loss = loss - node_weight * node_information
    if link_weight:
        link_information = network.information.link_information(
            embeddings, step.logits, step.link_index, indices
        )
        loss = loss - link_weight * link_information
    if penalty_weight:
        penalty = sum(encoding.compute_penalty() for encoding in step.encodings)
        loss = loss + penalty_weight / len(indices) * penalty
    return loss


def compute_miracle_loss(step: Step, kl_weight: float, contrast_weight: float) -> Tensor:
    """Return IC's loss minus the contrastive estimate of the two views' mutual information."""
    network: Any = step.network
    loss = _compute_instance_loss(step, kl_weight)
    hidden = select_rows(step.output.hidden, step.rows)
    return loss - contrast_weight * network.contrast(
        step.output.embeddings, hidden, step.link_index, step.rows
    )


def _compute_instance_loss(step: Step, kl_weight: float) -> Tensor:
    """Return IC's cross-entropy on the labelled instances, plus KL(IC ‖ HC) on the others."""
    network: Any = step.network
    logits = network.instance_logits(select_rows(step.output.embeddings, step.rows))
    y = step.y[step.rows]
    labelled = np.flatnonzero(y >= 0)
    unlabelled = np.flatnonzero(y < 0)
    loss = step.cross_entropy(select_rows(logits, labelled), y[labelled])
    if kl_weight:
        loss = loss + kl_weight * compute_kl_divergence(
            select_rows(logits, unlabelled), select_rows(step.logits, step.rows[unlabelled])
        )
    return loss
