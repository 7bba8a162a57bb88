"""Small graphs and comparisons that several test files use."""

from dataclasses import fields, replace

import networkx as nx
import numpy as np
from scipy import sparse

from hgbench import HierarchicalGraph, Split, Task
from hgbench.core.strings import Strings

FAST_SETTINGS = {
    "steps": 10,
    "epochs": 3,
    "round_steps": 3,
    "trees": 20,
    "iterations": 5,
    "walks": 2,
}


def generate_random_graphs(seed, graph_count=8, max_nodes=12):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(0, max_nodes + 1, graph_count)
    densities = rng.random(graph_count)
    return [
        nx.gnp_random_graph(int(size), density, seed=seed + i)
        for i, (size, density) in enumerate(zip(sizes, densities, strict=True))
    ]


def make_single_class_task(graph, **options):
    all_indices = np.arange(len(graph))
    graph = replace(graph, y=0 * all_indices, class_names=("only",))
    return Task.of(graph, Split(all_indices, all_indices, all_indices), **options)


def assert_same_graph(actual, expected):
    for field in fields(HierarchicalGraph):
        actual_value = _to_comparable(getattr(actual, field.name))
        expected_value = _to_comparable(getattr(expected, field.name))
        assert (actual_value is None) == (expected_value is None), field.name
        np.testing.assert_array_equal(actual_value, expected_value, err_msg=field.name)


def _to_comparable(value):
    if sparse.issparse(value):
        return value.toarray()
    return list(value) if isinstance(value, Strings) else value


def get_fast_settings(method):
    """Return the settings that minimise the running time of `method`."""
    return {name: value for name, value in FAST_SETTINGS.items() if hasattr(method, name)}
