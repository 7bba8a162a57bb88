"""SEAL-CI's self-training ("cautious iteration", Algorithm 1 of the SEAL paper)."""

import copy
from typing import Any

import numpy as np
import torch

from hgbench.nn.backend import select_rows
from hgbench.nn.training import to_probabilities, validate_logits
from hgbench.nn.two_level import TwoLevelTrainer

_FINAL_PSEUDO_LABEL_FRACTION = 0.7
_ROUND_RATE_FACTOR = 0.5
"""Rounds continue from trained weights, so they start at this fraction of the learning rate."""


def select_most_confident(
    instance_probabilities: np.ndarray,
    link_probabilities: np.ndarray,
    candidates: np.ndarray,
    count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` most confident candidates, in descending order, and their classes.

    The confidence is the minimum over the two heads (Eq. 22).
    """
    confidence = np.minimum(instance_probabilities, link_probabilities)[candidates]
    order = np.argsort(-confidence.max(1), kind="stable")[:count]
    return candidates[order], confidence[order].argmax(1)


def run_self_training(
    trainer: TwoLevelTrainer, rounds: int, per_round: int | None, round_steps: int
) -> None:
    """Continue training on pseudo-labels, then restore the best round's weights on validation."""
    task = trainer.task
    unlabelled = np.flatnonzero(task.graph.y < 0)
    per_round = per_round or max(
        1, int(_FINAL_PSEUDO_LABEL_FRACTION * len(unlabelled) / max(1, rounds))
    )
    best_sort_key = None
    selections = [np.zeros((0, 3), int)]
    risks = []
    steps_since_refresh = 0
    for round_index in range(rounds + 1):
        # Short rounds select pseudo-labels from cached embeddings. Only a round with recomputed
        # embeddings is validated and can be restored.
        is_refreshed = round_index in (0, rounds) or steps_since_refresh >= trainer.refresh_interval
        instance_logits, link_logits = _compute_head_logits(trainer, is_refreshed)
        risks.append(
            (trainer.compute_risk(instance_logits) + trainer.compute_risk(link_logits)).item()
        )
        if is_refreshed:
            steps_since_refresh = 0
            validation = validate_logits(
                task, select_rows(link_logits, task.valid), trainer.completed_steps
            )
            if best_sort_key is None or validation.sort_key > best_sort_key:
                best_sort_key = validation.sort_key
                best_weights = copy.deepcopy(trainer.state_dict())
                task.record("round", round_index)
        if round_index == rounds:
            break
        pseudo_label_count = (round_index + 1) * per_round
        indices, classes = select_most_confident(
            to_probabilities(instance_logits),
            to_probabilities(link_logits),
            unlabelled,
            pseudo_label_count,
        )
        selections.append(
            np.column_stack([np.full(len(indices), round_index + 1), indices, classes])
        )
        trainer.set_pseudo_labels(indices, classes)
        trainer.continue_training(round_steps, _ROUND_RATE_FACTOR)
        steps_since_refresh += round_steps
    task.record("picks", np.concatenate(selections))
    task.record("risks", np.array(risks))
    trainer.load_state_dict(best_weights)


@torch.no_grad()
def _compute_head_logits(
    trainer: TwoLevelTrainer, refresh: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the logits of IC and of HC."""
    network: Any = trainer.network
    output = trainer.compute_output(refresh)
    return network.instance_logits(output.embeddings), output.logits
