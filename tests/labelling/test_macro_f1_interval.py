"""The macro-F1 interval of held-out predictions."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from hgbench.labelling.scoring import compute_scores


def test_macro_f1_interval_matches_simulated_standard_error():
    # With a class of 10%, the delta-method interval is wider than Wilson's.
    confusion = np.array([[870, 30], [40, 60]])
    y_true, y_pred = np.divmod(np.repeat(np.arange(4), confusion.ravel()), 2)
    samples = np.random.default_rng(0).integers(1000, size=(500, 1000))
    standard_error = 100 * np.std(
        [f1_score(y_true[indices], y_pred[indices], average="macro") for indices in samples]
    )
    low, high = compute_scores(y_true, y_pred, np.arange(1000), 2)["macro_f1_interval"]
    assert (high - low) / 2 == pytest.approx(1.96 * standard_error, rel=0.1)
