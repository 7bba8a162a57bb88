"""Each built-in method's probabilities on small fixed graphs, after a few steps.

A test compares the methods with the files in `golden/`. After incrementing a method's `revision`,
or adding a method, write its file with `python -m tests.baselines.golden_outputs`.
"""

import json
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

from hgbench import HierarchicalGraph, Split, Task
from hgbench.bench.methods.discovery import get_registry, get_skip_reason
from hgbench.core.sparse import compute_offsets
from hgbench.data.builders.text_gcn import build_text_graph
from hgbench.data.capabilities import get_capabilities

GOLDEN_DIRECTORY = Path(__file__).with_name("golden")
TOLERANCE = 2e-3
"""Bounds the effect of another CPU's summation order after a few training steps."""
REDUCED_LEARNING_RATES = {"gine": 1e-4, "gine-sage": 1e-4}
"""Where a normalisation cancels a gradient, Adam scales rounding errors up to its learning rate."""
FAST_SETTINGS = {
    "steps": 10,
    "refresh": 5,
    "epochs": 3,
    "round_steps": 5,
    "trees": 20,
    "iterations": 1,
    "walks": 2,
}
SPLIT = Split(np.arange(24), np.arange(24, 36), np.arange(36, 48))
LABELS = np.array([0, 1, 2, 0] * 12)


def build_hierarchical_graph(has_content):
    """Build instances with edges only, or with every type of content if `has_content`."""
    rng = np.random.RandomState(0)
    sizes = rng.randint(5, 14, len(LABELS))
    offsets = compute_offsets(sizes)
    instance_indices = np.repeat(np.arange(len(LABELS)), sizes)
    sources = np.repeat(
        np.arange(len(instance_indices)),
        1 + (LABELS[instance_indices] > rng.randint(3, size=len(instance_indices))),
    )
    edges = np.column_stack(
        [
            sources,
            offsets[instance_indices[sources]] + rng.randint(sizes[instance_indices[sources]]),
        ]
    )
    endpoints = rng.randint(len(LABELS), size=(300, 2))
    links = endpoints[
        (LABELS[endpoints[:, 0]] == LABELS[endpoints[:, 1]]) | (rng.random_sample(300) < 0.15)
    ]
    links = np.vstack([links, [(index, (index + 4) % len(LABELS)) for index in range(len(LABELS))]])
    content = {
        "features": rng.normal(size=(len(instance_indices), 4))
        + 0.3 * np.eye(4)[LABELS[instance_indices]],
        "node_tags": np.minimum(
            np.arange(len(instance_indices)) - offsets[instance_indices],
            2 + LABELS[instance_indices] % 2,
        ),
        "node_tag_names": ("title", "abstract", "V", "ARG0"),
        "edge_tags": rng.randint(2, size=len(edges)),
        "members": LABELS[instance_indices] * 8 + rng.randint(40, size=len(instance_indices)),
        "texts": [" ".join(words) for words in generate_documents()],
    }
    # Equal weights would give equal singular values, whose vectors depend on the processor.
    weights = rng.uniform(0.5, 1.5, len(links))
    return HierarchicalGraph.from_edges(
        sizes, edges, links, LABELS, link_weights=weights, **(content if has_content else {})
    )


def generate_documents():
    rng = np.random.RandomState(1)
    return [[f"w{word}" for word in 4 * label + rng.randint(16, size=8)] for label in LABELS]


def build_flat_graph():
    """Build a citation-like graph: one node per instance, with a sparse bag of words."""
    bags = [[f"w{word}" in words for word in range(24)] for words in generate_documents()]
    links = build_hierarchical_graph(False).links
    features = sparse.csr_array(np.array(bags, np.float32))
    return HierarchicalGraph.from_edges([1] * len(LABELS), (), links, LABELS, features=features)


def compute_outputs(method_class):
    """Return the test rows' probabilities on each graph that `method_class` supports."""
    cases = {
        "rich": (build_hierarchical_graph(True), "macro_f1"),
        "plain": (build_hierarchical_graph(False), "accuracy"),
        "flat": (build_flat_graph(), "accuracy"),
        "text": (build_text_graph(generate_documents(), 3, LABELS), "accuracy"),
    }
    settings = {name: value for name, value in FAST_SETTINGS.items() if hasattr(method_class, name)}
    if method_class.name in REDUCED_LEARNING_RATES:
        settings["rate"] = REDUCED_LEARNING_RATES[method_class.name]
    outputs = {}
    for name, (graph, metric) in cases.items():
        if not get_skip_reason(method_class, get_capabilities(graph)):
            (probabilities,) = method_class(**settings).fit_predict_many(
                [Task.of(graph, SPLIT, metric)]
            )
            outputs[name] = np.asarray(probabilities, float)[SPLIT.test].round(5).tolist()
    return outputs


def compute_max_difference(actual, expected):
    if actual.keys() != expected.keys():
        return np.inf
    return max(np.abs(np.subtract(actual[name], expected[name])).max() for name in actual)


def write_missing_files():
    for name, method_class in get_registry().items():
        path = GOLDEN_DIRECTORY / f"{name}.json"
        revision = method_class.revision
        stored = json.loads(path.read_text()) if path.exists() else {"revision": 0}
        if stored["revision"] < revision:
            path.write_text(
                json.dumps({"revision": revision, "outputs": compute_outputs(method_class)}) + "\n"
            )
            print(f"Wrote {path.name}, at revision {revision}.")
        elif (
            difference := compute_max_difference(compute_outputs(method_class), stored["outputs"])
        ) > TOLERANCE:
            print(f"{name} differs by {difference:.2g}: increment its revision.", file=sys.stderr)


if __name__ == "__main__":
    write_missing_files()
