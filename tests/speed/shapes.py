"""Every method on simulated graphs whose shapes were not used for tuning."""

import numpy as np

import hgbench
from hgbench.bench.methods.discovery import get_registry, get_skip_reason
from hgbench.data.capabilities import get_capabilities
from hgbench.data.loading import load
from hgbench.data.splits import draw_splits
from tests.speed.harness import make_task, time_call

# Instances, nodes in each, edges for each node, links, features.
SHAPES = {
    "small": (100, 20, 2, 200, 0),
    "few huge": (40, 10_000, 4, 60, 0),
    "many tiny": (60_000, 5, 1, 150_000, 0),
    "dense links": (2_000, 20, 2, 800_000, 0),
    "wide features": (1_000, 30, 2, 3_000, 2_000),
}
HEADER = ["method, seconds for one run", *SHAPES]


def simulate_dataset(instance_count, nodes_per_instance, edges_per_node, link_count, feature_count):
    rng = np.random.default_rng(0)
    y = np.arange(instance_count) % 4
    instance_index = np.repeat(np.arange(instance_count), nodes_per_instance * edges_per_node)
    # The class sets how skewed the degrees are.
    relative_endpoints = rng.random((len(instance_index), 2)) ** (1 + y[instance_index, None] / 4)
    pairs = rng.integers(instance_count, size=(link_count, 2))
    pairs[::2, 1] += y[pairs[::2, 0]] - y[pairs[::2, 1]]
    graph = hgbench.HierarchicalGraph.from_edges(
        [nodes_per_instance] * instance_count,
        instance_index[:, None] * nodes_per_instance
        + (relative_endpoints * nodes_per_instance).astype(int),
        pairs,
        y,
        features=rng.standard_normal((instance_count * nodes_per_instance, feature_count), "f")
        if feature_count
        else None,
    )
    split_size = min(300, instance_count // 4)
    return load(
        hgbench.Dataset("shape", graph, draw_splits(y, split_size, split_size, split_size, count=1))
    )


def is_applicable(method_class, data):
    return not get_skip_reason(method_class, get_capabilities(data.graph))


def time_method(method_class, data):
    """Return the seconds of one run, including all its label-free preprocessing."""
    seconds, _ = time_call(lambda: method_class().fit_predict_many([make_task(data)]))
    return seconds


def measure():
    datasets = [simulate_dataset(*shape) for shape in SHAPES.values()]
    for name, method_class in get_registry().items():
        if not is_applicable(method_class, datasets[0]):
            continue
        if not hasattr(method_class, "steps"):
            time_method(method_class, datasets[0])  # Warm up the imports and compiled kernels.
        cells = [
            f"{time_method(method_class, data):.2f}" if is_applicable(method_class, data) else ""
            for data in datasets
        ]
        yield [name, *cells]
