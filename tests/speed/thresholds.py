"""How often `predict` offers a threshold, and how often the accepted rows violate it."""

import numpy as np

from tests.labelling.simulation import SCENARIOS, run_trial

TRIAL_COUNT = 500
HEADER = [
    "scenario",
    *(f"{column} at {accuracy}%" for accuracy in (90, 95) for column in ("offered", "violated")),
]


def measure():
    for scenario in SCENARIOS:
        # The tests use the seeds below 1,000.
        results = np.array([run_trial(scenario, 10_000 + seed) for seed in range(TRIAL_COUNT)])
        percentages = 100 * (results[:, :2] > 0).mean(0)
        yield [scenario, *(f"{percentage:.1f}" for percentage in percentages.ravel())]
