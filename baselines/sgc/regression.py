"""Logistic regression on ÂᵏX. A sparse X is never multiplied by Â, which would densify it."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from scipy import optimize, sparse
from torch import Tensor

from hgbench import Task
from hgbench.core.sparse import as_csr, is_identity
from hgbench.nn import backend
from hgbench.nn.dense import apply_dense
from hgbench.nn.propagation import ReceptiveField, normalise_links
from hgbench.nn.sparse import as_operand
from hgbench.nn.training import create_cross_entropy, to_probabilities
from hgbench.ops.products import multiply_sparse_dense
from hgbench.ops.summary import summarise_instances

_WEIGHT_DECAYS = 10.0 ** np.arange(0, -7.5, -0.5)
_TEXT_WEIGHT_DECAYS = 10.0 ** np.arange(-1.5, -5, -0.5)
_ROWS_PER_CHUNK = 256


def fit_weight_decay_path(task: Task, hops: int, iterations: int) -> Iterator[np.ndarray]:
    """Yield the probabilities for each weight decay, in descending order with warm starts."""
    links = task.cached(normalise_links)
    features = summarise_instances(task)
    weight_decays = _WEIGHT_DECAYS
    offset = np.zeros(features.shape[1], np.float32)
    if is_identity(features):
        features, offset = _fit_min_max_scaling(task, links, hops)
        weight_decays = _TEXT_WEIGHT_DECAYS
    training_operator, full_operator = (
        _build_propagation_operator(features, links, hops, indices, task.device)
        for indices in (task.train, None)
    )
    shift = backend.to_tensor(offset, task.device)
    cross_entropy = create_cross_entropy(task)
    shape = (features.shape[1] + 1, task.graph.num_classes)

    def compute_logits(weights: Tensor, operator: Callable[[Tensor], Tensor]) -> Tensor:
        return operator(weights[1:]) - shift @ weights[1:] + weights[0]

    def compute_loss_and_gradient(
        parameters: np.ndarray, weight_decay: float
    ) -> tuple[float, np.ndarray]:
        weights = backend.to_tensor(parameters.reshape(shape), task.device).requires_grad_()
        loss = cross_entropy(compute_logits(weights, training_operator), task.labels)
        loss = loss + weight_decay / 2 * weights[1:].square().sum()
        (gradient,) = torch.autograd.grad(loss, weights)
        return loss.item(), backend.to_numpy(gradient).ravel().astype(float)

    parameters = np.zeros(np.prod(shape))
    options = {"maxiter": iterations}
    task.record("parameters", len(parameters))
    for weight_decay in weight_decays:
        parameters = optimize.minimize(
            compute_loss_and_gradient,
            parameters,
            weight_decay,
            "L-BFGS-B",
            jac=True,
            options=options,
        ).x
        yield to_probabilities(
            compute_logits(backend.to_tensor(parameters.reshape(shape), task.device), full_operator)
        )


def _build_propagation_operator(
    features: np.ndarray | sparse.csr_array,
    links: sparse.csr_array,
    hops: int,
    indices: np.ndarray | None,
    device: str,
) -> Callable[[Tensor], Tensor]:
    """Return the function W ↦ ÂᵏXW, restricted to the rows `indices` unless that is None."""
    field = ReceptiveField(links, indices)
    input_indices = field.get_indices(hops)
    x = as_operand(features if input_indices is None else features[input_indices], device)
    if isinstance(x, Tensor):
        return partial(apply_dense, field.apply_powers(x, hops, 0)[-1])
    return lambda weights: field.apply_powers(x @ weights, hops, 0)[-1]


def _fit_min_max_scaling(
    task: Task, links: sparse.csr_array, hops: int
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the diagonal X and the offset that min-max scale ÂᵏX on the training rows."""
    minima = np.full(links.shape[0], np.inf, np.float32)
    maxima = np.zeros(links.shape[0], np.float32)
    for start in range(0, len(task.train), _ROWS_PER_CHUNK):
        # Â is symmetric, so these columns are the training documents' rows.
        columns = links[task.train[start : start + _ROWS_PER_CHUNK]].T.toarray(order="C")
        for _ in range(hops - 1):
            columns = multiply_sparse_dense(links, columns)
        minima = np.minimum(minima, columns.min(1))
        maxima = np.maximum(maxima, columns.max(1))
    scale = np.divide(1, maxima - minima, out=np.zeros_like(minima), where=maxima > minima)
    return as_csr(sparse.diags_array(scale)), minima * scale
