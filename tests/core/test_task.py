import numpy as np
import pytest
from sklearn import metrics

from hgbench import Dataset, HGBenchError, HierarchicalGraph, Split, Task
from hgbench.core.metrics import compute_confusion_matrix, compute_confusion_scores

GRAPH = HierarchicalGraph.from_edges([1] * 8, y=[0, 0, 0, 1, 0, 1, 1, 0], class_names=list("abc"))
SPLIT = Split(np.arange(4), np.array([5, 4]), np.array([6, 7]))


def test_only_training_labels_are_visible():
    task = Task.of(GRAPH, SPLIT)
    assert task.graph.y.tolist() == [0, 0, 0, 1, -1, -1, -1, -1]
    assert (task.cached(lambda graph: graph.y) == -1).all()
    assert task.valid.tolist() == [4, 5]


def test_validate_returns_score_and_log_loss():
    score, loss = Task.of(GRAPH, SPLIT).validate([[0.5, 0.25, 0.25], [0.6, 0.4, 0]])
    assert (score, loss) == (50, pytest.approx(-np.log(0.5 * 0.4) / 2))


def test_balanced_weights_average_one():
    assert Task.of(GRAPH, SPLIT, "macro_f1").class_weights[:2].tolist() == [2 / 3, 2]
    assert Task.of(GRAPH, SPLIT).class_weights.tolist() == [1, 1, 1]


@pytest.mark.parametrize("seed", range(5))
def test_scores_agree_with_scikit_learn(seed):
    y_true, y_pred = np.random.default_rng(seed).integers(0, 6, (2, 12))
    assert compute_confusion_scores(compute_confusion_matrix(y_true, y_pred, 7)) == pytest.approx(
        {
            "accuracy": 100 * metrics.accuracy_score(y_true, y_pred),
            "macro_f1": 100 * metrics.f1_score(y_true, y_pred, average="macro"),
        }
    )


@pytest.mark.parametrize(
    ("test_indices", "message"), [([3], "twice"), ([9], "does not exist"), ([], "needs")]
)
def test_invalid_splits_are_rejected(test_indices, message):
    with pytest.raises(HGBenchError, match=message):
        Dataset("d", GRAPH, (SPLIT._replace(test=np.array(test_indices, int)),))


def test_dataset_accepts_single_split():
    split = Split([0, 1], [2, 3], [4, 5])
    assert Dataset("one", GRAPH, split).split(0).valid.tolist() == [2, 3]
    with pytest.raises(HGBenchError, match="tuple of Split"):
        Dataset("one", GRAPH, tuple(split))
