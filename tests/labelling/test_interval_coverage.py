import numpy as np
import pytest

from hgbench.core.metrics import compute_confusion_scores
from hgbench.labelling.scoring import compute_scores


@pytest.mark.parametrize(
    ("label_count", "frequencies", "recalls"),
    [
        (200, [0.97, 0.03], [0.99, 0.3]),
        (200, [0.6, 0.37, 0.03], [0.9, 0.9, 0.4]),
        (60, [0.95, 0.05], [0.97, 0.5]),
        (300, [0.5, 0.5], [0.8, 0.8]),
    ],
)
def test_macro_f1_interval_covers_the_population_score(label_count, frequencies, recalls):
    class_count = len(frequencies)
    error_rates = (1 - np.array(recalls)[:, None]) / (class_count - 1)
    rates = np.where(np.eye(class_count), np.diag(recalls), error_rates)
    population = np.array(frequencies)[:, None] * rates
    expected = compute_confusion_scores(population)["macro_f1"]
    rng = np.random.default_rng(0)
    covered_count = 0
    for _ in range(400):
        cells = rng.choice(class_count**2, label_count, p=population.ravel())
        scores = compute_scores(*divmod(cells, class_count), np.arange(label_count), class_count)
        low, high = scores["macro_f1_interval"]
        covered_count += low <= expected <= high
    assert covered_count >= 0.92 * 400
