"""An A/A test: how often the paired test finds a noisy method different from itself."""

from itertools import product

import numpy as np

import hgbench
from hgbench.bench.methods.discovery import get_registry
from hgbench.bench.methods.settings import configure_method
from hgbench.bench.results.records import Run
from hgbench.bench.results.statistics import (
    SIGNIFICANCE_LEVEL,
    RunSample,
    estimate_paired_difference,
)
from hgbench.bench.running.jobs import Job
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool

HEADER = ["splits", "seeds per split", "comparisons", "tested", "p < 0.05"]
DATASET = "drugs"
METHOD = "gin"
SPLIT_COUNT = 5
SEED_COUNT = 10
COMPARISON_COUNT = 2000
DESIGNS = ((1, 1), (1, 2), (1, 3), (1, 5), (2, 1), (3, 1), (5, 1), (2, 3))
"""The numbers of splits, and of seeds per split, that each of the two rows gets."""


def run_method(data):
    """Return `SEED_COUNT` real runs for each split."""
    method = configure_method(get_registry()[METHOD], data.id).method
    keys = list(product(range(SPLIT_COUNT), range(SEED_COUNT)))
    jobs = [
        Job.from_dataset(data, method, data.split(split), (split * SEED_COUNT + seed,))
        for split, seed in keys
    ]
    with WorkerPool(Resources(1)) as workers:
        outputs = workers.gather(jobs, METHOD)
    return {
        key: Run.from_predictions(data, *key, output.test_probabilities)
        for key, output in zip(keys, outputs, strict=True)
    }


def draw_samples(runs, metric, split_count, seed_count, rng):
    """Draw two rows with the same splits and disjoint seeds."""
    rows = [[], []]
    for split in sorted(rng.choice(SPLIT_COUNT, split_count, replace=False)):
        seeds = rng.choice(SEED_COUNT, (2, seed_count), replace=False)
        for row, row_seeds in zip(rows, seeds, strict=True):
            row.extend(runs[split, seed] for seed in row_seeds)
    return [RunSample(row, metric) for row in rows]


def measure():
    data = hgbench.load(DATASET)
    runs = run_method(data)
    rng = np.random.default_rng(0)
    for design in DESIGNS:
        estimates = [
            estimate_paired_difference(*draw_samples(runs, data.metric, *design, rng))
            for _ in range(COMPARISON_COUNT)
        ]
        rejections = [
            estimate.p_value < SIGNIFICANCE_LEVEL for estimate in estimates if estimate is not None
        ]
        rate = f"{np.mean(rejections):.1%}" if rejections else ""
        yield [*map(str, design), f"{COMPARISON_COUNT:,}", f"{len(rejections):,}", rate]
