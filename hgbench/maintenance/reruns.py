"""Update the shipped results."""

from collections.abc import Sequence
from itertools import groupby

from hgbench.bench.methods.selection import MethodSelection
from hgbench.bench.results.shipped import OutdatedRow
from hgbench.bench.results.storage import Storage
from hgbench.bench.running.evaluation import Evaluation
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.data.loading import load


def rerun_rows(rows: Sequence[OutdatedRow], storage: Storage, resources: Resources) -> int:
    """Run the outdated `rows` into `storage`, and return the number of failed runs."""
    failure_count = 0
    with WorkerPool(resources) as pool:
        for dataset, dataset_rows in groupby(rows, lambda row: row.dataset):
            evaluation = Evaluation(storage, pool)
            evaluation.run([load(dataset)], MethodSelection([row.method for row in dataset_rows]))
            failure_count += evaluation.failure_count
    return failure_count
