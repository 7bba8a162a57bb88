"""Reference implementations, built on other libraries or written as plain loops.

Tests compare values with these, and the speed benchmarks compare times.
"""

import itertools
import math
import warnings
from collections import Counter

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric import utils
from torch_geometric.nn.conv.gcn_conv import gcn_norm


def to_normalised_csr(edge_index, size):
    """Return Â as a pre-normalised CSR tensor, the fastest input for PyG's GCNConv on a CPU."""
    index, weight = gcn_norm(edge_index, num_nodes=size)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return utils.to_torch_csr_tensor(index, weight, size)


class PygSeal(nn.Module):
    """SEAL, full-batch, from PyG's layers. It starts from the weights of an hgbench trainer."""

    def __init__(self, trainer, settings, x):
        super().__init__()
        self.settings = settings
        self.task = trainer.task
        self.x = x
        batch, link_index = self.task.graph.to_pyg()
        self.instance_index = batch.batch
        self.ptr = batch.ptr
        self.edges = to_normalised_csr(batch.edge_index, len(x))
        self.links = to_normalised_csr(link_index, batch.num_graphs)
        encoder = trainer.encoder
        network = trainer.network
        linked = trainer.network.linked
        self.convs = nn.ModuleList(
            [
                self._make_conv(encoder.first.weight, encoder.first.bias),
                self._make_conv(encoder.second.weight, encoder.second.bias),
                self._make_conv(linked.first.weight.T, None),
                self._make_conv(linked.second.weight.T, None),
            ]
        )
        shared = {
            "attend": encoder.pool.first,
            "views": encoder.pool.second,
            "dense": network.head.embed.weight,
            "dense_bias": network.head.embed.bias,
            "classify": network.head.classify.weight,
            "classify_bias": network.head.classify.bias,
            "node_critic": network.information.nodes.weight,
            "link_critic": network.information.links.weight,
        }
        self.w = nn.ParameterDict({name: w.detach().clone() for name, w in shared.items()})

    @staticmethod
    def _make_conv(weight, bias):
        conv = pyg.GCNConv(*weight.T.shape, normalize=False, bias=bias is not None)
        conv.load_state_dict({"lin.weight": weight} | ({} if bias is None else {"bias": bias}))
        return conv

    def pool(self, values):
        return pyg.global_add_pool(values, self.instance_index, len(self.ptr) - 1)

    def forward(self):
        weights = self.w
        dropout_rate = self.settings.dropout
        nodes = self.convs[1](self.convs[0](self.x, self.edges).relu(), self.edges)
        attention = utils.softmax(
            torch.tanh(nodes @ weights["attend"]) @ weights["views"], self.instance_index
        )
        pooled = self.pool((attention[:, :, None] * nodes[:, None]).flatten(1))
        embeddings = functional.linear(pooled, weights["dense"], weights["dense_bias"]).relu()
        dropped = functional.dropout(embeddings, dropout_rate, self.training)
        instance_logits = functional.linear(dropped, weights["classify"], weights["classify_bias"])
        hidden = functional.dropout(
            self.convs[2](embeddings, self.links).relu(), dropout_rate, self.training
        )
        return nodes, attention, embeddings, instance_logits, self.convs[3](hidden, self.links)

    def compute_loss(self):
        """Compute the loss. Negatives are sampled as in hgbench, so it is equal without dropout."""
        nodes, attention, embeddings, instance_logits, link_logits = self()
        instance_count = len(embeddings)
        view_count = attention.shape[1]
        train = self.task.train
        labels = torch.tensor(self.task.labels)
        penalty = 0
        if self.settings.penalty:
            overlap = self.pool((attention[:, :, None] * attention[:, None]).flatten(1))
            penalty = (overlap - torch.eye(view_count).flatten()).square().sum() / instance_count
        keys = embeddings @ self.w["node_critic"]
        negative_indices = (
            torch.arange(instance_count) + torch.randint(1, instance_count, (instance_count,))
        ) % instance_count
        positive, negative = (
            (nodes * key_matrix[self.instance_index]).sum(1)
            for key_matrix in (keys, keys[negative_indices])
        )
        node_losses = functional.softplus(-positive) + functional.softplus(negative)
        information = -pyg.global_mean_pool(
            node_losses[:, None], self.instance_index, instance_count
        ).mean()
        draws = torch.rand(2, instance_count, 4, dtype=torch.float64)
        starts = self.links.crow_indices()
        neighbours = self.links.col_indices()[
            starts[:-1, None] + (draws[0] * starts.diff()[:, None]).long()
        ]
        query = (link_logits.softmax(1) @ self.w["link_critic"])[:, None]
        positive, negative = (
            (embeddings[indices] * query).sum(2)
            for indices in (neighbours, (draws[1] * instance_count).long())
        )
        information = (
            information
            - functional.softplus(-positive).mean()
            - functional.softplus(negative).mean()
        )
        risk = sum(
            functional.cross_entropy(logits[train], labels)
            for logits in (instance_logits, link_logits)
        )
        return risk + self.settings.penalty * penalty - self.settings.alpha * information


def to_grakel_graphs(graph):
    """Convert each instance to GraKeL's format, coloured by node tags or else by degrees."""
    colours = (graph.degrees if graph.node_tags is None else graph.node_tags).tolist()
    indptr = graph.adjacency.indptr.tolist()
    indices = graph.adjacency.indices.tolist()
    return [
        [
            {node: indices[indptr[node] : indptr[node + 1]] for node in range(start, stop)},
            {node: colours[node] for node in range(start, stop)},
        ]
        for start, stop in itertools.pairwise(graph.offsets.tolist())
    ]


def compute_reference_text_weights(documents, window_size=20):
    """Compute Text GCN's weights with plain loops, as {(word or document, word): weight}."""
    windows = [
        document[i : i + window_size]
        for document in documents
        for i in range(max(1, len(document) - window_size + 1))
    ]
    window_counts = Counter()
    pair_counts = Counter()
    for window in windows:
        window_counts.update(set(window))
        for later in range(len(window)):
            for earlier in range(later):
                if window[later] != window[earlier]:
                    pair_counts[window[later], window[earlier]] += 1
                    pair_counts[window[earlier], window[later]] += 1
    weights = {
        (a, b): math.log(count * len(windows) / (window_counts[a] * window_counts[b]))
        for (a, b), count in pair_counts.items()
    }
    document_frequency = Counter(word for document in documents for word in set(document))
    for document_index, document in enumerate(documents):
        for word, count in Counter(document).items():
            weights[document_index, word] = count * math.log(
                len(documents) / document_frequency[word]
            )
    return {pair: weight for pair, weight in weights.items() if weight > 0}


def assert_same_text_weights(graph, weights, document_count):
    node_indices = {
        name.removeprefix("word:"): i for i, name in enumerate(graph.ids) if i >= document_count
    }
    node_indices |= {index: index for index in range(document_count)}
    endpoints = np.array([(node_indices[a], node_indices[b]) for a, b in weights])
    np.testing.assert_allclose(
        graph.links[endpoints[:, 0], endpoints[:, 1]], list(weights.values()), 1e-5
    )
    assert graph.links.nnz == len(weights) + sum(isinstance(a, int) for a, _ in weights)


def build_reference_groups(friendships, memberships):
    """Return the networkx subgraph that the members of each group induce."""
    import networkx as nx

    friendship_graph = nx.Graph()
    members = {}
    friendship_graph.add_edges_from((a, b) for a, b in friendships.tolist() if a != b)
    for group, member in memberships.tolist():
        members.setdefault(group, set()).add(member)
        friendship_graph.add_node(member)
    return {
        group: friendship_graph.subgraph(group_members).copy()
        for group, group_members in members.items()
    }


def assert_same_groups(graph, subgraphs):
    for group, expected in subgraphs.items():
        instance = graph.select([group])
        edges = zip(
            *(instance.members[side].tolist() for side in instance.adjacency.nonzero()), strict=True
        )
        assert sorted(expected) == instance.members.tolist()
        assert set(map(frozenset, edges)) == set(map(frozenset, expected.edges))
