import numpy as np
import pytest
from scipy import stats

import hgbench
from hgbench.labelling.thresholds import RISK, Sample, select_threshold
from tests.labelling import simulation

TRIAL_COUNT = 200


def select_for_constant_confidence(labelled_count, error_count, unlabelled_count, accuracy):
    return select_threshold(
        Sample(np.ones(labelled_count), np.arange(labelled_count)),
        np.arange(labelled_count) >= error_count,
        [np.ones(labelled_count)],
        Sample(np.ones(unlabelled_count), np.arange(unlabelled_count)),
        accuracy,
    )


@pytest.mark.parametrize(("accuracy", "min_count"), [(90, 29), (95, 59), (99, 299)])
def test_many_unlabelled_rows_need_the_clopper_pearson_sample_size(accuracy, min_count):
    assert select_for_constant_confidence(min_count - 1, 0, 500_000, accuracy) is None
    assert select_for_constant_confidence(min_count + 1, 0, 500_000, accuracy) == 1


@pytest.mark.parametrize("unlabelled_count", [8, 30, 200, 2000])
@pytest.mark.parametrize("error_count", [0, 2, 6, 10, 14, 18, 24])
def test_threshold_agrees_with_fishers_exact_test(unlabelled_count, error_count):
    violating_count = unlabelled_count // 10 + 1
    table = [
        [error_count, 300 - error_count],
        [violating_count, unlabelled_count - violating_count],
    ]
    is_significant = stats.fisher_exact(table, alternative="less").pvalue <= RISK
    threshold = select_for_constant_confidence(300, error_count, unlabelled_count, 90)
    assert (threshold is not None) == is_significant


def test_copies_count_as_one_label():
    labelled = Sample(np.ones(100), np.arange(100) // 5)
    unlabelled = Sample(np.ones(1000), np.arange(1000))
    assert select_threshold(labelled, np.ones(100, bool), [np.ones(100)], unlabelled, 90) is None


def test_uninformative_confidence_just_under_the_target_rarely_gives_a_threshold():
    rng = np.random.default_rng(0)
    labelled = Sample(rng.uniform(0.8, 1, 1000), np.arange(1000))
    unlabelled = Sample(rng.uniform(0.8, 1, 20_000), np.arange(20_000))
    thresholds = [
        select_threshold(labelled, rng.random(1000) < 0.895, [np.ones(1000)], unlabelled, 90)
        for _ in range(TRIAL_COUNT)
    ]
    assert TRIAL_COUNT - thresholds.count(None) <= stats.binom.ppf(0.975, TRIAL_COUNT, RISK)


@pytest.mark.parametrize(
    ("scenario", "min_accepted_fraction"),
    [
        ("random labels", 0.7),
        ("labels drawn by class", 0.3),
        ("copies", 0.4),
        ("a rare class", 0.7),
        ("a shifted population", 0),
    ],
)
def test_offered_thresholds_hold_in_simulation(scenario, min_accepted_fraction):
    results = np.array([simulation.run_trial(scenario, seed) for seed in range(TRIAL_COUNT)])
    accepted_fractions, violations = results.transpose(2, 0, 1)
    assert violations.sum(0).max() <= stats.binom.ppf(0.975, TRIAL_COUNT, RISK)
    assert accepted_fractions[:, 0].mean() >= min_accepted_fraction


def test_simulation_computes_what_predict_does():
    graph = simulation.build_graph(*simulation.draw_rare_class(np.random.default_rng(0)))
    table = hgbench.predict(graph, simulation.Discriminant, debug=True)
    assessment = simulation.assess_graph(graph)
    np.testing.assert_allclose(table["confidence"], assessment.predictions.confidence, atol=1e-4)
    assert table.attrs["accept"][90]["confidence"] == pytest.approx(
        assessment.select_threshold(90), abs=2e-4
    )
