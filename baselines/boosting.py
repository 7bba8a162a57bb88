"""Gradient-boosted trees on the features of an instance and its neighbourhood."""

from dataclasses import dataclass

import numpy as np

from hgbench import Choice, Method, Range, Task

_ROWS_PER_CHUNK = 8192


@dataclass
class BoostedNeighbourhoods(Method):
    """LightGBM on the summary, the number of links, and the neighbours' mean, maximum and minimum.

    The number of trees is selected on the validation set.
    """

    name = "gbdt-nfa"
    needs = ("content",)
    citation = "Bazhenov, Platonov and Prokhorenkova. GraphLand. 2025"
    max_seeds = 3
    space = {
        "rate": Range(0.03, 0.3, log=True),
        "leaves": Choice(4, 8, 16),
        "feature_fraction": Range(0.03, 0.5, log=True),
        "min_data_in_leaf": Range(2, 20, log=True),
        "extra_trees": Choice(True, False),
    }
    trees: int = 200
    """The maximum number of boosting iterations."""
    rate: float = 0.1
    """The learning rate, which scales the contribution of each tree."""
    leaves: int = 8
    """The maximum number of leaves in a tree (LightGBM's `num_leaves`)."""
    feature_fraction: float = 0.1
    """The fraction of the features sampled for each tree."""
    min_data_in_leaf: int = 4
    """The minimum number of training instances in a leaf."""
    extra_trees: bool = True
    """Whether a split tries one random threshold per feature."""

    def fit_predict(self, task: Task) -> np.ndarray:
        import lightgbm
        from scipy import special

        features = _build_neighbourhood_features(task)
        class_count = task.graph.num_classes
        parameters = {
            "objective": "multiclass",
            "num_class": max(2, class_count),
            "learning_rate": self.rate,
            "num_leaves": self.leaves,
            "feature_fraction": self.feature_fraction,
            "min_data_in_leaf": self.min_data_in_leaf,
            "extra_trees": self.extra_trees,
            "lambda_l2": 1.0,
            "max_bin": 31,
            "seed": task.seed,
            "deterministic": True,
            "force_col_wise": True,
            "verbosity": -1,
        }
        training_set = lightgbm.Dataset(
            features[task.train], task.labels, weight=task.class_weights[task.labels]
        )
        model = lightgbm.train(parameters, training_set, self.trees)

        def predict_probabilities(inputs: np.ndarray, tree_count: int) -> np.ndarray:
            logits = model.predict(inputs, num_iteration=tree_count, raw_score=True)
            return special.softmax(np.asarray(logits)[:, :class_count], axis=1)

        tree_counts = sorted({max(1, self.trees * eighths // 8) for eighths in (1, 2, 3, 4, 6, 8)})
        tree_count = max(
            tree_counts,
            key=lambda count: (
                task.validate(predict_probabilities(features[task.valid], count)).sort_key
            ),
        )
        task.record("trees", tree_count)
        probabilities = np.full((len(features), class_count), 1 / class_count)
        for indices in np.array_split(task.targets, len(task.targets) // _ROWS_PER_CHUNK + 1):
            probabilities[indices] = predict_probabilities(features[indices], tree_count)
        return probabilities


def _build_neighbourhood_features(task: Task) -> np.ndarray:
    """Concatenate the summary, the degree, and the neighbours' mean, maximum and minimum."""
    from hgbench.core.features import densify
    from hgbench.ops.products import l1_normalise_rows, multiply_sparse_dense
    from hgbench.ops.propagation import compute_neighbour_extremes
    from hgbench.ops.summary import summarise_instances

    links = task.graph.links
    features = densify(summarise_instances(task))
    degrees = np.diff(links.indptr).astype(np.float32)[:, None]
    neighbour_means = np.where(
        degrees > 0, multiply_sparse_dense(l1_normalise_rows(links), features), np.float32(np.nan)
    )
    # Round, so that trees cannot split on values that differ only by floating-point error.
    return np.hstack(
        [features, degrees, neighbour_means, *compute_neighbour_extremes(links, features)]
    ).round(3)
