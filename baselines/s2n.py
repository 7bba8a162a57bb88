"""Subgraph-to-node translation, for groups."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hgbench import Range, Task

from .convolutions import LinkConvolution

if TYPE_CHECKING:
    from scipy import sparse

    from hgbench import HierarchicalGraph

_ROWS_PER_CHUNK = 1024
_MEMBER_FEATURE_SCALE = 20
"""Scales a row of member weights to about the norm of the summary that it is joined with."""


@dataclass
class S2N(LinkConvolution):
    """A GCN on links that count the edges between two groups' members, on member embeddings.

    The first layer has an embedding for each member of several groups, and sums those of a group.
    Its input also includes the summary, as for every method on the links.
    """

    name = "s2n"
    revision = 2
    needs = ("members",)
    citation = (
        "Kim and Oh. Translating Subgraphs to Nodes Makes Simple GNNs Strong and Efficient. 2024"
    )
    space = LinkConvolution.space | {"floor": Range(0.5, 10.0), "span": Range(0.5, 8.0, log=True)}
    hidden: int = 32
    """The dimension of the hidden layer on the links."""
    weight_decay: float = 5e-3
    """The L2 penalty on the first layer."""
    floor: float = 5.0
    """The z-score of the edge count below which a link is dropped."""
    span: float = 4.0
    """The z-score interval above `floor` over which a link's weight rises from 0 to 1."""

    def get_features(self, task: Task) -> sparse.csr_array:
        from scipy import sparse

        from hgbench.core.sparse import as_csr
        from hgbench.ops.bags import compute_member_tfidf

        blocks = [
            _MEMBER_FEATURE_SCALE * task.cached(compute_member_tfidf),
            sparse.csr_array(super().get_features(task)),
        ]
        return as_csr(sparse.hstack(blocks, "csr"))

    def get_adjacency(self, task: Task) -> sparse.csr_array:
        from hgbench.ops.products import normalise_with_self_loops

        return normalise_with_self_loops(
            task.cached(translate_links, floor=self.floor, span=self.span)
        )


def translate_links(graph: HierarchicalGraph, floor: float, span: float) -> sparse.csr_array:
    """Return M A Mᵀ without its diagonal, standardised and clipped to [0, 1].

    M is the membership matrix, and A is the members' adjacency matrix with self-loops.
    """
    from scipy import sparse

    from hgbench.core.sparse import as_csr, get_row_indices, make_indicator_matrix
    from hgbench.ops.bags import build_membership_matrix

    membership = build_membership_matrix(graph)
    members = np.asarray(graph.members)
    sources = np.concatenate([members[get_row_indices(graph.adjacency)], members])
    targets = np.concatenate([members[graph.adjacency.indices], members])
    member_adjacency = make_indicator_matrix(sources, targets, (membership.shape[1],) * 2)
    membership_transposed = membership.T.tocsr()

    # The full product is nearly dense, so compute it in row chunks: once for its moments, and once
    # for the weights.
    def count_edges(start: int) -> sparse.csr_array:
        counts = (
            membership[start : start + _ROWS_PER_CHUNK] @ member_adjacency @ membership_transposed
        )
        counts.data[get_row_indices(counts) + start == counts.indices] = 0
        counts.eliminate_zeros()
        return counts

    starts = range(0, len(graph), _ROWS_PER_CHUNK)
    moments = np.zeros(3)
    for start in starts:
        values = count_edges(start).data.astype(float)
        moments += [len(values), values.sum(), values @ values]
    entry_count, total, sum_of_squares = moments
    mean = total / max(1, entry_count)
    std = np.sqrt(max(1e-12, sum_of_squares / max(1, entry_count) - mean**2))
    chunks = []
    for counts in map(count_edges, starts):
        counts.data = (((counts.data - mean) / std - floor) / span).clip(0, 1).astype(np.float32)
        counts.eliminate_zeros()
        chunks.append(counts.copy())
    return as_csr(sparse.vstack(chunks, "csr").sorted_indices())
