"""Calibration, class shift correction, confidence intervals and query selection."""

import numpy as np
import pytest
from scipy import special

from hgbench import HierarchicalGraph
from hgbench.core.metrics import compute_calibration_error
from hgbench.labelling.calibration import Calibration, compute_geometric_mean
from hgbench.labelling.class_shift import estimate_class_weights, reweight_classes, score_balance
from hgbench.labelling.query_strategy import select_queries
from hgbench.labelling.scoring import compute_scores


def draw_predictions(count, inverse_temperature):
    """Return probabilities whose logits are scaled by `inverse_temperature`, and the labels."""
    rng = np.random.default_rng(count)
    logits = 2 * rng.normal(size=(count, 4))
    y_true = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    return special.softmax(inverse_temperature * logits, axis=1), y_true


@pytest.mark.parametrize("inverse_temperature", [0.4, 1, 2.5])
def test_calibration_corrects_underconfidence_and_overconfidence(inverse_temperature):
    probabilities, y_true = draw_predictions(20_000, inverse_temperature)
    calibrated = Calibration(*draw_predictions(600, inverse_temperature))(probabilities)
    assert (calibrated.argmax(1) == probabilities.argmax(1)).all()
    assert compute_calibration_error(calibrated.max(1), calibrated.argmax(1) == y_true) < 0.035


def test_few_correct_predictions_do_not_make_weak_model_confident():
    y_true = np.arange(10) % 2
    probabilities = np.array([[0.6, 0.4], [0.4, 0.6]])[y_true]
    assert Calibration(probabilities, y_true)(probabilities).max() < 0.7


@pytest.mark.parametrize("frequency", [0.5, 0.85])
def test_class_frequencies_are_estimated_from_unlabelled_rows(frequency):
    rng = np.random.default_rng(0)
    y_true = rng.random(20_000) < frequency
    first_class_probabilities = special.expit(
        2 * (rng.normal(size=len(y_true)) + np.where(y_true, 1, -1))
    )
    probabilities = np.column_stack([first_class_probabilities, 1 - first_class_probabilities])
    weights = estimate_class_weights(probabilities, np.array([10, 10]))
    adjusted = reweight_classes(probabilities, weights)
    assert adjusted[:, 0].mean() == pytest.approx(frequency, abs=0.03)


@pytest.mark.parametrize(
    ("counts", "expected"),
    [([5, 5], 1), ([30, 30, 12, 0], 1), ([59, 61], 1), ([7, 8], 0.5), ([9, 5, 5], 0)],
)
def test_balance_score_detects_labels_drawn_by_class(counts, expected):
    assert score_balance(np.array(counts)) == pytest.approx(expected)


def test_geometric_mean_matches_known_value():
    mean = compute_geometric_mean([np.array([[0.5, 0.5]]), np.array([[0.9, 0.1]])])
    np.testing.assert_allclose(mean, [[0.75, 0.25]])


def test_intervals_match_wilson_formula():
    y_true = np.arange(20) % 2
    perfect_scores = compute_scores(y_true, y_true, np.arange(20), 2)
    assert (
        perfect_scores["accuracy_interval"]
        == perfect_scores["macro_f1_interval"]
        == pytest.approx((100 * 20 / 23.8415, 100), abs=0.01)
    )
    chance_scores = compute_scores(y_true, np.arange(20) // 10, np.arange(20), 2)
    assert chance_scores["accuracy_interval"] == pytest.approx((29.93, 70.07), abs=0.01)


def test_copies_do_not_narrow_an_interval():
    y_true = np.arange(20) % 2
    y_pred = np.arange(20) // 10
    repeated = np.repeat(np.arange(20), 5)
    expected = compute_scores(y_true, y_pred, np.arange(20), 2)
    assert compute_scores(y_true[repeated], y_pred[repeated], repeated, 2) == expected


def test_queries_are_uncertain_diverse_and_have_input():
    features = np.eye(4)[[0, 0, 0, 1, 2, 3]]
    graph = HierarchicalGraph.from_edges([1] * 6, instance_features=features)
    first_class_probabilities = np.array([0.5, 0.51, 0.52, 0.6, 0.99, 0.5])
    probabilities = np.column_stack([first_class_probabilities, 1 - first_class_probabilities])
    has_input = np.arange(6) < 5
    queries = select_queries(graph, np.arange(6), probabilities, 6, has_input).tolist()
    assert (queries[:2], queries[-1], sorted(queries)) == ([0, 3], 5, list(range(6)))
