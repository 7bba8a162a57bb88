"""The SEAL paper's baselines on the mean of a document's title and abstract vectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hgbench import Task

from . import citations
from .convolutions import LinkConvolution

if TYPE_CHECKING:
    from hgbench import HierarchicalGraph


@dataclass
class BertHC(LinkConvolution):
    """A GCN on the links, over the mean of the title and abstract nodes."""

    name = "bert-hc"
    needs = ("semantic-graphs",)
    citation = citations.SEAL
    hidden: int = 64
    """The dimension of the hidden layer."""
    rate: float = 0.003
    """The learning rate of Adam."""

    def get_features(self, task: Task) -> np.ndarray:
        return task.cached(pool_title_and_abstract)


@dataclass
class BertMLP(BertHC):
    """A two-layer perceptron on the mean of the title and abstract nodes."""

    name = "bert-mlp"
    uses = "instances"


def pool_title_and_abstract(graph: HierarchicalGraph) -> np.ndarray:
    """Return the standardised mean features of each instance's title and abstract nodes."""
    from hgbench.core.features import standardise
    from hgbench.core.sparse import make_indicator_matrix
    from hgbench.ops.products import l1_normalise_rows, multiply_sparse_dense

    tag_indices = [graph.node_tag_names.index(name) for name in ("title", "abstract")]
    node_indices = np.flatnonzero(np.isin(np.asarray(graph.node_tags), tag_indices))
    pooling = make_indicator_matrix(
        graph.instance_of_node[node_indices], node_indices, (len(graph), graph.num_nodes)
    )
    return standardise(
        multiply_sparse_dense(l1_normalise_rows(pooling), np.asarray(graph.features))
    )
