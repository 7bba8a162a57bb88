"""Cora, CiteSeer and PubMed with their public split (Yang, Cohen and Salakhutdinov, 2016)."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from scipy import sparse

from hgbench.core.dataset import Split
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.build_result import BuildResult
from hgbench.data.builders.unpickle import read_pickle
from hgbench.data.catalogue import Entry
from hgbench.data.downloads import fetch_source
from hgbench.data.splits import interleave_classes

_VALIDATION_SIZE = 500


def build(entry: Entry, corpus: str) -> BuildResult:
    files = {
        source.path.removeprefix(f"planetoid/ind.{corpus}."): fetch_source(source)
        for source in entry.sources
    }
    allx, tx, ally, ty, y, neighbours = (
        read_pickle(files[suffix]) for suffix in ("allx", "tx", "ally", "ty", "y", "graph")
    )
    # Test rows are stored out of order, and CiteSeer's skip 15 nodes without features or label.
    test = np.loadtxt(files["test.index"], dtype=np.int64)
    node_indices = np.append(np.arange(len(ally)), test)
    node_count = test.max() + 1
    stacked = sparse.vstack([allx, tx], format="coo")
    features = sparse.csr_array(
        (stacked.data, (node_indices[stacked.row], stacked.col)), shape=(node_count, allx.shape[1])
    )
    labels = np.full(node_count, -1)
    labels[node_indices] = np.vstack([ally, ty]).argmax(1)
    graph = HierarchicalGraph.from_edges(
        np.ones(node_count, int),
        links=flatten_adjacency_lists(neighbours),
        y=labels,
        features=features,
    )
    train = interleave_classes(np.arange(len(y)), labels)
    split = Split(train, len(y) + np.arange(_VALIDATION_SIZE), np.sort(test))
    return BuildResult(graph, (split,))


def flatten_adjacency_lists(neighbours: Mapping[int, Sequence[int]]) -> np.ndarray:
    """Convert a mapping of adjacency lists to an array of index pairs, of shape [m, 2]."""
    sources = np.repeat(
        np.fromiter(neighbours, np.int64), [len(targets) for targets in neighbours.values()]
    )
    return np.column_stack(
        [sources, np.fromiter(chain.from_iterable(neighbours.values()), np.int64)]
    )
