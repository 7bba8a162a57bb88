"""The gain from tuning, on validation sets that the search did not use. No test label is read."""

import tempfile
from pathlib import Path

import numpy as np

import hgbench
from hgbench.bench.methods.discovery import get_registry
from hgbench.bench.methods.settings import configure_method
from hgbench.bench.running.jobs import Job
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool

HEADER = ["mean validation score on splits 3 and 4", "defaults", "tuned", "gain"]
DATASETS = ("ciao", "drugs", "metabolites", "webkb")
METHODS = ("gcn", "hlhg-2", "linkx", "counts-lp", "gbdt-nfa", "label-propagation")
HELD_OUT_SPLITS = (3, 4)


def compute_held_out_score(workers, data, name, settings):
    method = configure_method(get_registry()[name], data.id, settings, tuned=False).method
    splits = {
        split_index: data.splits[split_index]._replace(test=np.zeros(0, int))
        for split_index in HELD_OUT_SPLITS
    }
    outputs = workers.gather(
        [
            Job.from_dataset(data, method, split, (split_index,))
            for split_index, split in splits.items()
        ],
        name,
    )
    return np.mean([output.validation.score for output in outputs])


def measure():
    gains = []
    with tempfile.TemporaryDirectory() as output_directory, WorkerPool(Resources(1)) as workers:
        for data in map(hgbench.load, DATASETS):
            for result in hgbench.tune(
                data, METHODS, out=Path(output_directory), jobs=1
            ).itertuples():
                default_score, tuned_score = (
                    compute_held_out_score(workers, data, result.method, settings)
                    for settings in ({}, result.settings)
                )
                gains.append(tuned_score - default_score)
                yield [
                    f"{data.name}, {result.method}",
                    f"{default_score:.1f}",
                    f"{tuned_score:.1f}",
                    f"{gains[-1]:+.1f}",
                ]
    yield ["mean", "", "", f"{np.mean(gains):+.2f}"]
    yield ["over a point worse", "", "", f"{sum(gain < -1 for gain in gains)} of {len(gains)}"]
