"""The effect of shuffled links on the score of `collective`."""

from dataclasses import replace

import hgbench
from hgbench.baselines.collective import Collective
from hgbench.bench.experiments.rewiring import rewire_links
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.data.loading import load
from tests.speed import scores
from tests.speed.scores import compute_mean_test_score, format_comparison

HEADER = scores.HEADER


def measure():
    with WorkerPool(Resources()) as workers:
        for name in ("synthetic", "synthetic-cora", "synthetic-hard", "arxiv", "ciao", "drugs"):
            data = hgbench.load(name)
            shuffled = load(replace(data, graph=rewire_links(data.graph, 1)))
            mean_scores = (
                compute_mean_test_score(workers, name, shuffled, Collective, settings)
                for settings in ({}, {"links": False})
            )
            yield format_comparison(
                f"{name}: collective, shuffled links against none", *mean_scores, "within 0.3"
            )
