"""The messages that `collective` passes along links and members."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from hgbench import Task
from hgbench.core.sparse import get_row_indices, make_csr
from hgbench.ops.bags import build_shared_membership_matrix
from hgbench.ops.products import multiply_sparse_dense
from hgbench.ops.propagation import normalise_symmetrically, propagate

from .base_models import BaseModel
from .stacking import (
    StackedPrediction,
    Stacker,
    WeightedModels,
    add_weighted_scores,
    clamp_labels,
    compute_class_marginals,
)

_FOLD_COUNT = 5
_UNMASKED_REPLICA = _FOLD_COUNT
"""Each fold has a replica of the probabilities with its labels masked. This last replica has all
labels."""
_DAMPING = 0.8
_PROPAGATION_STEPS = 12


class Channel(NamedTuple):
    """A source of messages."""

    kind: str
    send: Callable[[np.ndarray, np.ndarray], list[np.ndarray]]
    """Maps all probabilities, and the indices with known labels, to the received messages."""


def select_best_round(
    task: Task,
    models: list[BaseModel],
    channels: Sequence[Channel],
    rounds: int,
    shrinkage: float,
) -> StackedPrediction:
    """Return the round with the lowest validation loss, which is less noisy than the score."""
    candidates = pass_messages(task, models, channels, rounds, shrinkage)
    return min(
        candidates, key=lambda prediction: task.validate(prediction.probabilities[task.valid]).loss
    )


def pass_messages(
    task: Task,
    models: list[BaseModel],
    channels: Sequence[Channel],
    rounds: int,
    shrinkage: float,
) -> Iterator[StackedPrediction]:
    """Yield the prediction before message passing, and after each round.

    A known label would propagate back to its own instance and inflate the message weights. These
    are therefore cross-fitted on five more replicas, each with one fold of the labels masked. A
    training instance's prediction comes from the replica that masks its label.
    """
    train = task.train
    shape = (len(task.graph), task.graph.num_classes)
    fold_indices = np.random.default_rng(task.seed).permutation(len(train)) % _FOLD_COUNT

    def fit_stacker(
        held_out_messages: Sequence[np.ndarray],
    ) -> tuple[np.ndarray, WeightedModels, list[float]]:
        """Return the logits without messages, the weighted base models, and the message weights."""
        stacker = Stacker(
            task, [*(model.held_out_scores for model in models), *held_out_messages], shrinkage
        )
        weighted_models = list(zip(stacker.weights, models, strict=False))
        return (
            add_weighted_scores(np.broadcast_to(stacker.bias, shape), weighted_models),
            weighted_models,
            stacker.weights[len(weighted_models) :],
        )

    def aggregate_messages(probabilities: np.ndarray, masked_fold: int) -> list[BaseModel]:
        known_indices = train[fold_indices != masked_fold]
        clamped = clamp_labels(task, probabilities, known_indices)
        return [
            BaseModel.from_scores({channel.kind: 1.0}, message, train[fold_indices == masked_fold])
            for channel in channels
            for message in channel.send(clamped, known_indices)
        ]

    logits, weighted_models, _ = fit_stacker([])
    replicas = [special.softmax(logits, axis=1)] * (_FOLD_COUNT + 1)
    yield StackedPrediction(replicas[_UNMASKED_REPLICA], weighted_models)
    for _ in range(rounds if channels else 0):
        messages = [
            aggregate_messages(probabilities, masked_fold)
            for masked_fold, probabilities in enumerate(replicas)
        ]
        logits, weighted_models, weights = fit_stacker(
            _gather_held_out_messages(messages, fold_indices)
        )
        weighted_models += zip(weights, messages[_UNMASKED_REPLICA], strict=True)
        for masked_fold in range(_FOLD_COUNT + 1):
            # To bound memory, free each replica's messages before the next one is updated.
            weighted_messages = list(zip(weights, messages.pop(0), strict=True))
            replicas[masked_fold] = special.softmax(
                add_weighted_scores(logits, weighted_messages), axis=1
            )
        combined = replicas[_UNMASKED_REPLICA].copy()
        for masked_fold in range(_FOLD_COUNT):
            held_out_indices = train[fold_indices == masked_fold]
            combined[held_out_indices] = replicas[masked_fold][held_out_indices]
        yield StackedPrediction(combined, weighted_models)


def _gather_held_out_messages(
    messages: list[list[BaseModel]], fold_indices: np.ndarray
) -> list[np.ndarray]:
    """Return, per message type, each training instance's message in the replica that masks it."""
    # The replicas' rows are ordered by fold; this permutation restores the training order.
    inverse_order = np.argsort(np.argsort(fold_indices, kind="stable"))
    messages_by_type = zip(*messages, strict=True)
    return [
        np.vstack([replica.held_out_scores for replica in replicas])[inverse_order]
        for replicas in messages_by_type
    ]


def build_link_channel(task: Task) -> Channel:
    """Send the neighbours' vote, and log-likelihoods from a learned class compatibility matrix."""
    links = task.graph.links
    degrees = multiply_sparse_dense(links, np.ones((len(task.graph), 1)))

    def send_messages(probabilities: np.ndarray, _: np.ndarray) -> list[np.ndarray]:
        received = multiply_sparse_dense(links, probabilities)
        marginals = (degrees.T @ probabilities / degrees.sum())[0].clip(1e-6)
        vote = np.log((received + 0.5 * marginals) / (degrees + 0.5) / marginals + 0.1)
        class_pair_counts = probabilities.T @ received + marginals
        compatibility = class_pair_counts / class_pair_counts.sum(1, keepdims=True) / marginals
        log_likelihoods = multiply_sparse_dense(
            links, np.log(probabilities @ compatibility.T + 1e-3)
        )
        # Neighbour log-likelihoods are correlated, so divide their sum by sqrt(degree) or degree.
        return [vote, log_likelihoods / np.sqrt(degrees.clip(1)), log_likelihoods / degrees.clip(1)]

    return Channel("links", send_messages)


def build_multi_hop_channel(task: Task) -> Channel:
    """Send the known labels, propagated over several hops. They are equal in every round."""
    links = normalise_symmetrically(task.graph.links)
    message_cache = dict[bytes, np.ndarray]()

    def send_messages(probabilities: np.ndarray, known_indices: np.ndarray) -> list[np.ndarray]:
        if known_indices.tobytes() not in message_cache:
            labels = np.zeros_like(probabilities)
            marginals = compute_class_marginals(probabilities)
            labels[known_indices] = probabilities[known_indices]
            mass = multiply_sparse_dense(
                links, propagate(links, labels, _DAMPING, _PROPAGATION_STEPS)
            )
            distribution = (mass + 1e-6 * marginals) / (mass.sum(1, keepdims=True) + 1e-6)
            message_cache[known_indices.tobytes()] = np.log(distribution / marginals + 0.2)
        return [message_cache[known_indices.tobytes()]]

    return Channel("links", send_messages)


def build_member_channel(task: Task) -> Channel:
    """Send each member's class distribution over the other instances that contain it."""
    membership = task.cached(build_shared_membership_matrix)
    pooling = make_csr(membership.indptr, np.arange(membership.nnz), None, membership.nnz)
    member_counts = np.diff(membership.indptr)[:, None].clip(1).astype(np.float32)

    def send_messages(probabilities: np.ndarray, _: np.ndarray) -> list[np.ndarray]:
        member_sums = membership.T @ probabilities
        leave_one_out_sums = (
            member_sums[membership.indices] - probabilities[get_row_indices(membership)]
        ).clip(0)
        other_instance_counts = leave_one_out_sums.sum(1, keepdims=True)
        marginals = compute_class_marginals(probabilities)
        lift = (leave_one_out_sums / marginals + 0.5) / (other_instance_counts + 0.5)
        log_likelihoods = multiply_sparse_dense(pooling, np.log(lift))
        mean_lift = multiply_sparse_dense(pooling, lift) / member_counts
        return [
            log_likelihoods / np.sqrt(member_counts),
            log_likelihoods / member_counts,
            np.log(mean_lift + 1e-3),
        ]

    return Channel("members", send_messages)
