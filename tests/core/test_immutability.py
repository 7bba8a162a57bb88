"""The arrays of a graph are read-only, and the caller's arrays stay writable."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from hgbench import HierarchicalGraph

DERIVATIONS = {
    "built": lambda graph: graph,
    "selected": lambda graph: graph.select([1, 0]),
    "unlabelled": lambda graph: graph.with_labels(),
    "copied": copy.deepcopy,
    "unpickled": lambda graph: pickle.loads(pickle.dumps(graph, protocol=4)),
}


@pytest.fixture
def graph():
    return HierarchicalGraph.from_edges(
        [2, 1],
        [(0, 1)],
        [(0, 1)],
        link_weights=[2.0],
        features=sparse.csr_array(np.eye(3)),
        instance_features=sparse.csr_array(np.eye(2)),
    )


@pytest.mark.parametrize("derivation", DERIVATIONS)
def test_sparse_matrices_are_readonly(graph, derivation):
    derived = DERIVATIONS[derivation](graph)
    for matrix in (derived.adjacency, derived.links, derived.features, derived.instance_features):
        for array in (matrix.data, matrix.indices, matrix.indptr):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 0


def test_callers_matrix_is_neither_frozen_nor_copied(graph):
    links = graph.links.copy()
    stored = replace(graph, links=links).links
    for name in ("data", "indices", "indptr"):
        assert getattr(links, name).flags.writeable
        assert np.shares_memory(getattr(links, name), getattr(stored, name))
