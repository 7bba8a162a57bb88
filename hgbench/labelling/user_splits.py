"""The score of a method on the splits that a user supplied."""

from typing import Any

import numpy as np

from hgbench.bench.running.jobs import Job
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.dataset import Dataset
from hgbench.core.method import Method
from hgbench.data.copies import count_leaked_copies
from hgbench.data.splits import draw_grouped_splits, find_text_representatives
from hgbench.labelling.scoring import average_scores, compute_scores


def has_user_splits(dataset: Dataset, groups: np.ndarray) -> bool:
    """Return whether `data` has splits other than the catalogue's or an import's random ones."""
    if dataset.id.in_catalogue or not dataset.splits:
        return False
    # A stored dataset does not record where its splits came from. Up to 0.2.0, an import grouped
    # only equal texts.
    for grouping in (groups, find_text_representatives(dataset.graph)):
        random_splits = draw_grouped_splits(dataset.graph.y, grouping)
        if random_splits and all(map(np.array_equal, random_splits[0], dataset.splits[0])):
            return False
    return True


def score_user_splits(
    dataset: Dataset, method: Method, groups: np.ndarray, workers: WorkerPool
) -> dict[str, Any]:
    """Fit once on each split, and return the mean test scores.

    `copies` is the largest number of a split's test instances with a copy in its other parts.
    """
    graph = dataset.graph
    jobs = [
        Job.from_dataset(dataset, method, split, (seed,))
        for seed, split in enumerate(dataset.splits)
    ]
    outputs = workers.gather(jobs, f"Scoring {method.name} on the splits")
    scores = [
        compute_scores(
            graph.y[split.test],
            output.test_probabilities.argmax(1),
            groups[split.test],
            graph.num_classes,
        )
        for split, output in zip(dataset.splits, outputs, strict=True)
    ]
    copy_count = max(count_leaked_copies(split, groups) for split in dataset.splits)
    return {**average_scores(scores), "splits": len(scores), "copies": copy_count}
