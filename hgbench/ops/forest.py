"""Extra trees with sparse leaves, for many classes and fast prediction of many samples."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hgbench.core.sparse import compute_offsets, make_csr
from hgbench.ops.jit import as_readonly, as_unsigned, compile_kernel

_MAX_FEATURE_FRACTION = 0.3
_ROWS_PER_BLOCK = 256


class _Tree(NamedTuple):
    split_features: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    """[nodes, 2]; -1 at a leaf."""
    probabilities: sparse.csr_array
    """[nodes, classes], filled at the leaves."""


class CompactExtraTrees:
    """Extremely randomised trees on bootstrap samples (Geurts et al., 2006).

    scikit-learn fits each tree. Its own forest stores a value for every node and class, which takes
    gigabytes with 1,000 classes; this one stores only the non-zero probabilities of each leaf.

    Attributes:
        out_of_bag_probabilities: Each training sample's class probabilities, from the trees whose
            bootstrap sample excludes it.
        feature_importances: Each feature's impurity-based importance.
    """

    def __init__(
        self, features: np.ndarray, labels: np.ndarray, class_count: int, tree_count: int, seed: int
    ) -> None:
        import sklearn
        from sklearn.tree import ExtraTreeClassifier

        features = np.array(features, np.float32, order="C")
        rng = np.random.RandomState(seed)
        present_classes, encoded_labels = np.unique(labels, return_inverse=True)
        self.class_count = class_count
        self.feature_importances = np.zeros(features.shape[1])
        votes = np.zeros((len(labels), class_count))
        trees = []
        for _ in range(tree_count):
            sample_counts = np.bincount(
                rng.randint(len(labels), size=len(labels)), minlength=len(labels)
            )
            model = ExtraTreeClassifier(max_features=_MAX_FEATURE_FRACTION, random_state=rng)
            with sklearn.config_context(skip_parameter_validation=True), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The number of unique classes")
                model.fit(features, encoded_labels, sample_counts.astype(float), check_input=False)
            trees.append(_compact_tree(model.tree_, present_classes, class_count))
            out_of_bag_indices = np.flatnonzero(sample_counts == 0)
            votes[out_of_bag_indices[:, None], present_classes] += model.tree_.predict(
                features[out_of_bag_indices]
            )
            self.feature_importances += model.feature_importances_ / tree_count
        self.out_of_bag_probabilities = votes / votes.sum(1, keepdims=True).clip(1)
        roots = compute_offsets([len(tree.split_features) for tree in trees])[:-1]
        children = [
            np.where(tree.children < 0, 0, tree.children + root)
            for tree, root in zip(trees, roots, strict=True)
        ]
        probabilities = sparse.vstack([tree.probabilities for tree in trees], "csr")
        self._arrays = (
            as_unsigned(roots),
            as_unsigned(np.concatenate([tree.split_features for tree in trees])),
            as_readonly(np.concatenate([tree.thresholds for tree in trees])),
            as_unsigned(np.concatenate(children)),
            as_unsigned(probabilities.indptr),
            as_unsigned(probabilities.indices),
            as_readonly(probabilities.data / tree_count, np.float32),
        )

    def predict_proba(self, features: np.ndarray) -> np.ndarray:
        """Return the [samples, classes] mean over the trees of each sample's leaf probabilities."""
        votes = np.zeros((len(features), self.class_count), np.float32)
        _add_votes(as_readonly(features, np.float32), votes, *self._arrays)
        return votes


def _compact_tree(tree: Any, present_classes: np.ndarray, class_count: int) -> _Tree:
    leaves = np.flatnonzero(tree.children_left < 0)
    values = tree.value[leaves, 0]
    rows, columns = values.nonzero()
    indptr = compute_offsets(np.bincount(leaves[rows], minlength=tree.node_count))
    probabilities = make_csr(indptr, present_classes[columns], values[rows, columns], class_count)
    children = np.column_stack([tree.children_left, tree.children_right])
    return _Tree(tree.feature.clip(0), tree.threshold.copy(), children, probabilities)


@compile_kernel
def _add_votes(
    features: np.ndarray,
    votes: np.ndarray,
    roots: np.ndarray,
    split_features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    indptr: np.ndarray,
    class_indices: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Add each row's leaf probabilities in all trees to `votes`.

    A block of rows descends one level at a time, so no branch instruction depends on a row's path.
    A leaf's children are 0, which is a root and therefore never a child.
    """
    nodes = np.empty(_ROWS_PER_BLOCK, np.uint32)
    active_rows = np.empty(_ROWS_PER_BLOCK, np.uint32)
    for start in range(0, len(features), _ROWS_PER_BLOCK):
        block = features[start : start + _ROWS_PER_BLOCK]
        block_votes = votes[start:]
        for root in roots:
            for row in range(len(block)):
                nodes[row] = root
                active_rows[row] = row
            active_count = np.uint64(len(block) if children[root, 0] else 0)
            while active_count:
                remaining_count = np.uint64(0)
                for index in range(active_count):
                    row = active_rows[index]
                    node = nodes[row]
                    branch = np.uint32(block[row, split_features[node]] > thresholds[node])
                    node = children[node, branch]
                    nodes[row] = node
                    active_rows[remaining_count] = row
                    remaining_count += np.uint64(children[node, 0] > 0)
                active_count = remaining_count
            for row in range(len(block)):
                for entry in range(indptr[nodes[row]], indptr[nodes[row] + 1]):
                    block_votes[row, class_indices[entry]] += probabilities[entry]
