"""Control baselines that use no input, only the instances, or only the links."""

from dataclasses import dataclass

import numpy as np

from hgbench import Choice, Method, Range, Task


@dataclass
class Majority(Method):
    """The training set's class frequencies."""

    name = "majority"
    uses = "neither"
    max_seeds = 1

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.ops.linear import predict_class_prior

        return predict_class_prior(task)


@dataclass
class NodeBag(Method):
    """Extra trees or logistic regression, by validation, on an instance's nodes without its edges.

    The features are the node count, the counts and fractions of the node tags, and the mean node
    features.
    """

    name = "node-bag"
    uses = "instances"
    needs = ("edges",)
    max_seeds = 1
    trees: int = 200
    """The number of extra trees."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.ops.descriptors import compute_bag_of_nodes

        return _fit_forest_or_regression(
            task, task.cached(compute_bag_of_nodes), self.trees, 1, 0.2
        )


@dataclass
class Descriptors(Method):
    """Extra trees or logistic regression, by validation, on a summary of each instance."""

    name = "descriptors"
    uses = "instances"
    needs = ("edges",)
    space = {"min_samples_leaf": Range(1, 8, log=True), "max_features": Range(0.05, 0.6, log=True)}
    trees: int = 200
    """The number of extra trees."""
    min_samples_leaf: int = 1
    """The minimum number of training instances in a leaf."""
    max_features: float = 0.2
    """The fraction of the descriptors tried at each split."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.ops.descriptors import descriptors

        return _fit_forest_or_regression(
            task, descriptors(task), self.trees, self.min_samples_leaf, self.max_features
        )


def _fit_forest_or_regression(
    task: Task, features: np.ndarray, tree_count: int, min_samples_leaf: int, max_features: float
) -> np.ndarray:
    """Fit extra trees and logistic regressions, and return the best prediction on validation."""
    from sklearn.ensemble import ExtraTreesClassifier

    from hgbench.ops.linear import fit_logistic_path, fit_predict_proba

    forest = ExtraTreesClassifier(
        tree_count,
        min_samples_leaf=min_samples_leaf,
        max_features=max_features,
        random_state=task.seed,
    )
    linear_predictions = fit_logistic_path(task, features, (0.001, 0.01, 0.1, 1, 10))
    return task.best([fit_predict_proba(task, forest, features), *linear_predictions])


@dataclass
class LabelPropagation(Method):
    """Label propagation on the links with clamped labels, then class mass normalisation.

    The class masses are scaled to the training set's class frequencies, or to equal values if the
    task is balanced. Instances that no label reaches get the training set's class frequencies.
    """

    name = "label-propagation"
    uses = "links"
    citation = (
        "Zhu and Ghahramani. Learning from Labeled and Unlabeled Data with Label Propagation. 2002"
    )
    max_seeds = 1
    space = {"steps": Choice(1, 2, 3, 5, 10, 20, 50, 100)}
    steps: int = 50
    """The number of propagation steps."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.ops.linear import predict_class_prior
        from hgbench.ops.products import l1_normalise_rows, multiply_sparse_dense

        transition = l1_normalise_rows(task.graph.links)
        prior = predict_class_prior(task)
        one_hot_labels = np.eye(task.graph.num_classes)[task.labels]
        scores = np.zeros(prior.shape, np.float32)
        for _ in range(self.steps):
            scores[task.train] = one_hot_labels
            scores = multiply_sparse_dense(transition, scores)
        scores[task.train] = 0
        scores = scores * (prior[0] * task.class_weights / scores.sum(0, dtype=float).clip(1e-30))
        scores[task.train] = one_hot_labels
        row_sums = scores.sum(1, keepdims=True)
        return np.where(row_sums > 0, scores / row_sums.clip(1e-300), prior)
