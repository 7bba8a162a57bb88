"""The effect of cached embeddings on the test score."""

import numpy as np

import hgbench
from hgbench.baselines.seal import Seal
from hgbench.bench.methods.settings import configure_method
from hgbench.bench.running.jobs import Job
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.data import catalogue

HEADER = ["mean test score over 5 splits", "first", "second", "difference", "target"]
EXACT_SETTINGS = {"exact": True, "steps": 300, "refresh": 25}
# An epoch of the 300 labels is ten batches, so this runs as many epochs as EXACT_SETTINGS.
SAME_EPOCHS_SETTINGS = {"steps": 3000}


def compute_mean_test_score(workers, name, data, method, settings):
    """Return the mean test score, with the shipped settings of dataset `name`."""
    model = configure_method(method, catalogue.get_entry(name).id, settings).method
    outputs = workers.gather(
        [Job.from_dataset(data, model, data.splits[split], (seed,)) for split, seed in data.runs],
        name,
    )
    scores = [
        hgbench.evaluate(data, output.test_probabilities, split)[data.metric]
        for split, output in enumerate(outputs)
    ]
    return np.mean(scores)


def format_comparison(label, score, reference_score, target):
    return [
        label,
        f"{score:.2f}",
        f"{reference_score:.2f}",
        f"{score - reference_score:+.2f}",
        target,
    ]


def measure():
    with WorkerPool(Resources()) as workers:
        for name in ("synthetic-cora", "ciao"):
            data = hgbench.load(name)
            exact_score = compute_mean_test_score(workers, name, data, Seal, EXACT_SETTINGS)
            for label, settings in (
                ("stored embeddings", {}),
                ("3,000 stored steps", SAME_EPOCHS_SETTINGS),
            ):
                cached_score = compute_mean_test_score(workers, name, data, Seal, settings)
                yield format_comparison(
                    f"{name}: seal, {label} against 300 exact passes",
                    cached_score,
                    exact_score,
                    "over -0.5",
                )
