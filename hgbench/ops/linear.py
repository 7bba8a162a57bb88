"""Linear classifiers on fixed features. Predictions have a column for every class."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from hgbench.core.sparse import find_nonzero_columns, make_column_selector
from hgbench.core.task import Task
from hgbench.ops.products import (
    Matrix,
    make_linear_kernel,
)

_MAX_KERNEL_SVM_TRAIN_SIZE = 5000
_MAX_KERNEL_SVM_CLASSES = 60
"""A kernel SVM fits a model for each pair of classes."""
_ROWS_PER_CHUNK = 4096


def predict_class_prior(task: Task) -> np.ndarray:
    """Predict the training set's class frequencies for every instance."""
    counts = np.bincount(task.labels, minlength=task.graph.num_classes)
    return np.tile(counts / counts.sum(), (len(task.graph), 1))


def fit_classifier(task: Task, model: Any, features: Matrix) -> Any:
    """Fit a scikit-learn classifier to the rows of `task.train`, with the class weights."""
    from sklearn.exceptions import ConvergenceWarning

    weights = task.class_weights[task.labels]
    with warnings.catch_warnings():
        # A model that stops at its iteration limit is still compared by validation score.
        warnings.simplefilter("ignore", ConvergenceWarning)
        # A high ratio of classes to samples is normal with few labels.
        warnings.filterwarnings("ignore", "The number of unique classes")
        return model.fit(features, task.labels, sample_weight=weights)


def expand_to_all_classes(task: Task, probabilities: np.ndarray) -> np.ndarray:
    """Insert zero columns for the classes that are absent from the training set."""
    expanded = np.zeros((len(probabilities), task.graph.num_classes))
    expanded[:, np.unique(task.labels)] = probabilities
    return expanded


def fit_predict_proba(task: Task, model: Any, features: Matrix) -> np.ndarray:
    """Fit a classifier on `task.train` with class weights, and predict all instances.

    Args:
        task: The task. With one training class, or no features, the class prior is returned.
        model: A scikit-learn classifier with `predict_proba`, whose `fit` takes `sample_weight`.
        features: A dense or CSR matrix with one row per instance.

    Example:
        >>> from hgbench.ops.linear import build_logistic_regression, fit_predict_proba
        >>> graph = hgbench.HierarchicalGraph.from_edges([1, 1], y=[0, 1])
        >>> task = hgbench.Task.of(graph, hgbench.Split(*[np.arange(2)] * 3))
        >>> fit_predict_proba(task, build_logistic_regression(1.0), np.eye(2)).argmax(1).tolist()
        [0, 1]
    """
    if len(np.unique(task.labels)) == 1 or features.shape[1] == 0:
        return predict_class_prior(task)
    return expand_to_all_classes(
        task, fit_classifier(task, model, features[task.train]).predict_proba(features)
    )


def build_logistic_regression(inverse_penalty: float, **parameters: Any) -> Any:
    """Build scikit-learn's `LogisticRegression`, on any supported release.

    Args:
        inverse_penalty: The parameter C, which scikit-learn 1.10 replaces by `alpha = 1 / C`.
        **parameters: Its other parameters.

    Example:
        >>> from hgbench.ops.linear import build_logistic_regression
        >>> build_logistic_regression(10.0, max_iter=200).max_iter
        200
    """
    from sklearn.linear_model import LogisticRegression

    return _set_penalty(LogisticRegression(**parameters), inverse_penalty)


def _set_penalty(model: Any, inverse_penalty: float) -> Any:
    return model.set_params(
        **({"alpha": 1 / inverse_penalty} if hasattr(model, "alpha") else {"C": inverse_penalty})
    )


def fit_logistic_path(
    task: Task, features: Matrix, inverse_penalties: Sequence[float]
) -> Iterator[np.ndarray]:
    """Fit a warm-started logistic regression for each C, and yield its class probabilities.

    Args:
        task: The task.
        features: A dense or CSR matrix with one row per instance.
        inverse_penalties: The values of C.

    Example:
        >>> from hgbench.ops.linear import fit_logistic_path
        >>> graph = hgbench.HierarchicalGraph.from_edges([1, 1], y=[0, 1])
        >>> task = hgbench.Task.of(graph, hgbench.Split(*[np.arange(2)] * 3))
        >>> task.best(fit_logistic_path(task, np.eye(2), [0.1, 1, 10])).argmax(1).tolist()
        [0, 1]
    """
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(max_iter=200, warm_start=True)
    features = _select_training_columns(task, features)
    for inverse_penalty in inverse_penalties:
        yield fit_predict_proba(task, _set_penalty(model, inverse_penalty), features)


def _select_training_columns(task: Task, features: Matrix) -> Matrix:
    """Drop the sparse columns that are zero in all training rows.

    Their coefficients would be zero, but would still use memory in the dense coefficient matrix.
    """
    if isinstance(features, np.ndarray):
        return features
    return make_column_selector(find_nonzero_columns(features[task.train]))(features)


def fit_svm_path(
    task: Task, features: Matrix, inverse_penalties: Sequence[float]
) -> Iterator[np.ndarray]:
    """Fit a linear SVM for each C, and yield the softmax of its margins as class probabilities.

    Args:
        task: The task.
        features: A dense or CSR matrix with one row per instance.
        inverse_penalties: The values of C.

    Example:
        >>> from hgbench.ops.linear import fit_svm_path
        >>> graph = hgbench.HierarchicalGraph.from_edges([1, 1], y=[0, 1])
        >>> task = hgbench.Task.of(graph, hgbench.Split(*[np.arange(2)] * 3))
        >>> task.best(fit_svm_path(task, np.eye(2), [0.1, 1, 10])).argmax(1).tolist()
        [0, 1]
    """
    from sklearn.svm import LinearSVC

    train_features = features[task.train]
    class_count = len(np.unique(task.labels))
    if class_count > _MAX_KERNEL_SVM_CLASSES or (
        len(task.train) > _MAX_KERNEL_SVM_TRAIN_SIZE and class_count > 1
    ):
        features = _select_training_columns(task, features)
        train_features = features[task.train]
        for inverse_penalty in inverse_penalties:
            model = fit_classifier(
                task, LinearSVC(C=inverse_penalty, random_state=task.seed), train_features
            )
            yield _convert_margins_to_probabilities(task, model.decision_function(features))
        return
    kernel = make_linear_kernel(train_features)
    starts = range(0, features.shape[0], _ROWS_PER_CHUNK)
    chunks = (kernel(features[start : start + _ROWS_PER_CHUNK]) for start in starts)
    yield from fit_kernel_svm_path(task, kernel(train_features), chunks, inverse_penalties)


def fit_kernel_svm_path(
    task: Task, gram: np.ndarray, chunks: Iterable[np.ndarray], inverse_penalties: Sequence[float]
) -> list[np.ndarray]:
    """Fit an SVM on the training Gram matrix `gram` for each C, and predict all instances.

    `chunks` yields consecutive row blocks of the [instances, training instances] kernel matrix.
    """
    from sklearn.svm import SVC

    if len(np.unique(task.labels)) == 1:
        return [predict_class_prior(task)]
    models = [
        fit_classifier(task, SVC(C=inverse_penalty, kernel="precomputed", max_iter=10**5), gram)
        for inverse_penalty in inverse_penalties
    ]
    margins = [[model.decision_function(chunk) for model in models] for chunk in chunks]
    return [
        _convert_margins_to_probabilities(task, np.concatenate(model_margins))
        for model_margins in zip(*margins, strict=True)
    ]


def _convert_margins_to_probabilities(task: Task, margins: np.ndarray) -> np.ndarray:
    scores = np.column_stack([-margins, margins]) if margins.ndim == 1 else margins
    return expand_to_all_classes(task, special.softmax(scores, axis=1))
