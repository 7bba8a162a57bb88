"""The base models that map `collective`'s views to class scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hgbench import Task
from hgbench.core.sparse import find_nonzero_columns, make_column_selector
from hgbench.ops.bags import compute_squared_row_norms
from hgbench.ops.forest import CompactExtraTrees
from hgbench.ops.products import Matrix, make_linear_kernel

from .views import RowFunction, TabularView, View

_ROWS_PER_CHUNK = 2048
_RIDGE_PENALTIES = 10.0 ** np.arange(-2, 2.1, 0.5)
_MIN_TREES = 30
_TREE_BUDGET = 2 * 10**8
"""The bound on trees times labels times classes, to which a forest's cost is proportional."""
SCORES_TO_LOGITS = 5
"""Scales regression scores, whose range is about 1, to that of log probabilities, so that one
penalty suits the weights of all views."""


@dataclass(eq=False)
class BaseModel:
    """The class scores of one fitted model. A training instance's scores exclude its own label."""

    kind_fractions: dict[str, float]
    """The fraction of the scores that an explanation attributes to each kind of input."""
    held_out_scores: np.ndarray
    """The scores of the training instances, on which the stacking weight is fitted."""
    compute_scores: Callable[[], np.ndarray]
    view: View | None = None

    @classmethod
    def from_scores(
        cls, kind_fractions: dict[str, float], scores: np.ndarray, held_out_indices: np.ndarray
    ) -> "BaseModel":
        """Wrap precomputed `scores`, whose weight is fitted on the rows `held_out_indices`."""
        return cls(kind_fractions, scores[held_out_indices], lambda: scores)

    @cached_property
    def scores(self) -> np.ndarray:
        """The scores of all instances. They are lazy, as they dominate the cost on large graphs."""
        return self.compute_scores()


def get_evaluable_mask(task: Task) -> np.ndarray:
    """Return the mask of training instances whose class has another label.

    A model that holds out the only label of a class cannot predict that class.
    """
    return np.bincount(task.labels)[task.labels] > 1


def apply_in_chunks(
    function: Callable[[np.ndarray], np.ndarray], indices: np.ndarray
) -> np.ndarray:
    """Compute `function(indices)` in chunks, to bound the size of its temporary arrays."""
    chunks = np.array_split(indices, len(indices) // _ROWS_PER_CHUNK + 1)
    return np.concatenate([function(chunk) for chunk in chunks])


def build_rbf_kernel(get_rows: RowFunction, basis: np.ndarray, bandwidth: float) -> RowFunction:
    """Return a function from indices to exp(-bandwidth * squared distance) to each of `basis`."""
    basis_rows = get_rows(basis)
    basis_squared_norms = compute_squared_row_norms(basis_rows).astype(np.float32)
    select_columns: Callable[[Matrix], Matrix] = np.asarray
    if not isinstance(basis_rows, np.ndarray):
        select_columns = make_column_selector(find_nonzero_columns(basis_rows))
    compute_products = make_linear_kernel(select_columns(basis_rows) * np.float32(2 * bandwidth))

    def compute_kernel(indices: np.ndarray) -> np.ndarray:
        query_rows = get_rows(indices)
        values = compute_products(select_columns(query_rows))
        values -= bandwidth * compute_squared_row_norms(query_rows).astype(np.float32)[:, None]
        values -= bandwidth * basis_squared_norms
        return np.exp(values, out=values)

    return compute_kernel


def fit_forest(task: Task, view: TabularView, tree_count: int) -> BaseModel:
    """Fit extra trees. The scores are log probabilities, out-of-bag for the training instances."""
    class_count = task.graph.num_classes
    tree_count = min(tree_count, max(_MIN_TREES, _TREE_BUDGET // (len(task.train) * class_count)))
    # Class weights would put a rare class in every bootstrap sample, so that its out-of-bag scores
    # would leak the label.
    forest = CompactExtraTrees(
        view.get_rows(task.train), task.labels, class_count, tree_count, task.seed
    )
    kind_fractions = {
        str(kind): float(forest.feature_importances[view.column_kinds == kind].sum())
        for kind in set(view.column_kinds)
    }

    def to_logits(probabilities: np.ndarray) -> np.ndarray:
        return np.log(probabilities + 0.01)

    return _build_base_model(
        task,
        kind_fractions,
        to_logits(forest.out_of_bag_probabilities),
        lambda indices: to_logits(forest.predict_proba(view.get_rows(indices))),
    )


def fit_kernel_ridge(task: Task, view: View, bandwidth: float, max_landmarks: int) -> BaseModel:
    """Fit RBF kernel ridge regression on one-hot labels, selecting the penalty by leave-one-out.

    With more than `max_landmarks` labels, the kernel is a Nyström approximation of that rank.
    """
    landmarks = np.random.default_rng(task.seed).permutation(len(task.train))[:max_landmarks]
    compute_kernel = build_rbf_kernel(view.get_rows, task.train[landmarks], bandwidth)
    similarities = apply_in_chunks(compute_kernel, task.train).astype(float)
    eigenvalues, eigenvectors = np.linalg.eigh(similarities[landmarks])
    whitening = eigenvectors[:, eigenvalues > 1e-5] / np.sqrt(eigenvalues[eigenvalues > 1e-5])
    design = similarities @ whitening
    design_mean = design.mean(0)
    spectrum, axes = np.linalg.eigh((design - design_mean).T @ (design - design_mean))
    design = (design - design_mean) @ axes
    targets = np.eye(task.graph.num_classes)[task.labels]
    prior = targets.mean(0)
    projected = design.T @ targets
    squared_design = design**2
    is_evaluable = get_evaluable_mask(task)

    def solve_ridge(penalty: float) -> tuple[np.ndarray, np.ndarray]:
        weights = projected / (spectrum + penalty)[:, None]
        leverage = (squared_design @ (1 / (spectrum + penalty)))[:, None] + 1 / len(targets)
        residual = (targets - prior - design @ weights) / (1 - leverage).clip(1e-9)
        # Subtract the leave-one-out prior, which would otherwise leak the held-out label.
        return weights, (targets - prior) * (1 + 1 / max(1, len(targets) - 1)) - residual

    weights, held_out_scores = min(
        map(solve_ridge, _RIDGE_PENALTIES),
        key=lambda fit: np.square(fit[1] + prior - targets)[is_evaluable].sum(),
    )
    weights = SCORES_TO_LOGITS * axes @ weights
    # The kernel is centred on its mean over the training rows, which keeps float32 sums accurate.
    kernel_means = similarities.mean(0).astype(np.float32)
    dual_weights = (whitening @ weights).astype(np.float32)

    def predict_scores(indices: np.ndarray) -> np.ndarray:
        kernel = compute_kernel(indices)
        kernel -= kernel_means
        return kernel @ dual_weights

    return _build_base_model(
        task, {view.kind: 1.0}, SCORES_TO_LOGITS * held_out_scores, predict_scores, view
    )


def _build_base_model(
    task: Task,
    kind_fractions: dict[str, float],
    held_out_scores: np.ndarray,
    predict_scores: RowFunction,
    view: View | None = None,
) -> BaseModel:
    held_out_scores = held_out_scores.astype(np.float32)

    def compute_scores() -> np.ndarray:
        scores = apply_in_chunks(predict_scores, np.arange(len(task.graph)))
        scores[task.train] = held_out_scores
        return scores

    return BaseModel(kind_fractions, held_out_scores, compute_scores, view)
