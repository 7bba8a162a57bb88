"""The simulated graph for measuring how time and memory scale with the number of instances."""

import numpy as np

import hgbench

NODE_COUNT = 16
EDGES_PER_INSTANCE = 24
TAG_COUNT = 10
LINKS_PER_INSTANCE = 5
_INFORMATIVE_TAG_FRACTION = 0.12
_HOMOPHILOUS_LINK_FRACTION = 0.25
"""These fractions of class-dependent tags and links keep scores far from 10 and 100."""


def simulate_dataset(instance_count, class_count=10, train_size=1000):
    """Simulate a dataset with 1,000 validation and 5,000 test instances."""
    rng = np.random.default_rng(0)
    y = rng.integers(class_count, size=instance_count)
    starts = np.repeat(np.arange(instance_count, dtype=np.int32) * NODE_COUNT, EDGES_PER_INSTANCE)
    edges = starts[:, None] + rng.integers(NODE_COUNT, size=(len(starts), 2), dtype=np.int32)
    tags = rng.integers(TAG_COUNT, size=instance_count * NODE_COUNT)
    tags = np.where(
        rng.random(len(tags)) < _INFORMATIVE_TAG_FRACTION,
        np.repeat(y % TAG_COUNT, NODE_COUNT),
        tags,
    )
    sources = np.repeat(np.arange(instance_count), LINKS_PER_INSTANCE)
    by_class = np.argsort(y)
    class_sizes = np.bincount(y)
    same_class_targets = by_class[
        (np.cumsum(class_sizes) - class_sizes)[y[sources]] + rng.integers(class_sizes[y[sources]])
    ]
    random_targets = rng.integers(instance_count, size=len(sources))
    targets = np.where(
        rng.random(len(sources)) < _HOMOPHILOUS_LINK_FRACTION, same_class_targets, random_targets
    )
    graph = hgbench.HierarchicalGraph.from_edges(
        np.full(instance_count, NODE_COUNT),
        edges,
        np.column_stack([sources, targets]),
        y,
        node_tags=tags,
    )
    split_indices = np.split(
        rng.permutation(instance_count)[: train_size + 6000], [train_size, train_size + 1000]
    )
    return hgbench.Dataset(f"growth-{instance_count}", graph, [hgbench.Split(*split_indices)])
