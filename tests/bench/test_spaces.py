"""Proposals of `tune`."""

import pytest

from hgbench import Range
from hgbench.bench.experiments.spaces import suggest_settings
from hgbench.bench.methods.discovery import get_registry

pytest.importorskip("optuna", reason="needs the tune extra")


def collect_proposals(domain, trial_count):
    trials = []
    for _ in range(trial_count):
        trials.append((suggest_settings({"x": domain}, trials), 0.0))
    return [settings["x"] for settings, _ in trials]


@pytest.mark.parametrize(
    "domain", [Range(0.99, 0.999), Range(0.99, 0.999, log=True), Range(-101.0, -100.0)]
)
def test_proposals_cover_a_narrow_range(domain):
    proposals = collect_proposals(domain, 15)
    assert len(set(proposals)) >= 10
    assert domain.low <= min(proposals) <= max(proposals) <= domain.high


def test_shipped_ranges_keep_two_significant_digits():
    """Tuning logs are matched by their settings, so other digits would outdate them."""
    ranges = {
        (domain.low, domain.high, domain.log)
        for method in get_registry().values()
        for domain in method.space.values()
        if isinstance(domain, Range) and isinstance(domain.high, float)
    }
    for low, high, log in ranges:
        for proposal in collect_proposals(Range(low, high, log=log), 4):
            assert proposal == float(f"{proposal:.2g}"), (low, high)
