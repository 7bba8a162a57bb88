"""Further baselines against their plain PyG implementations, for the same number of steps."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric import utils

import hgbench
from hgbench.baselines.gine_sage import GineSage
from hgbench.baselines.gognn import GoGNN
from hgbench.baselines.node_classifiers import ClassicGNN, Grand, LinkX
from hgbench.baselines.s2n import S2N
from hgbench.bench.methods.settings import configure_method
from hgbench.core.convert.pyg import to_link_index
from hgbench.ops.summary import summarise_instances
from tests.speed.harness import Measurement, make_task, time_call, time_matrix_products
from tests.speed.two_level import time_to_same_score

EPOCHS = 60


def measure():
    for method_class, peer, names, target in (
        (ClassicGNN, PygClassic, ("cora", "ciao"), "3x"),
        (LinkX, PygLinkX, ("cora", "ciao"), "3x"),
        (S2N, PygS2N, ("ciao",), "3x"),
        (Grand, PygGrand, ("cora", "ciao"), "5x"),
    ):
        for data in map(hgbench.load, names):
            method = configure_method(method_class, data.id, {"epochs": EPOCHS}).method
            task = make_task(data, cache=True)
            hgbench_seconds, _ = time_call(lambda m=method, t=task: m.fit_predict_many([t]), 3)
            product_seconds = time_matrix_products(lambda m=method, t=task: m.fit_predict_many([t]))
            peer_seconds, _ = time_call(
                lambda m=method, t=task, p=peer: train_full_batch(p(t, m), t, m)
            )
            job = f"{method_class.name} on {data.name}, {EPOCHS} epochs"
            note = f"{product_seconds:.2f} s in matrix products"
            yield Measurement(job, hgbench_seconds, "PyG", peer_seconds, target, note)
    data = hgbench.load("metabolites")
    for method, modules in ((GineSage(), build_pyg_gine_sage), (GoGNN(), build_pyg_gognn)):
        yield time_to_same_score(data, method, modules(data.graph, method), "3x")


def train_full_batch(model, task, method):
    """Train full-batch and validate every second epoch, as hgbench does."""
    optimiser = torch.optim.Adam(model.parameters(), method.rate, weight_decay=method.weight_decay)
    for epoch in range(1, method.epochs + 1):
        optimiser.zero_grad()
        model.train().compute_loss(task.train, torch.tensor(task.labels)).backward()
        optimiser.step()
        if epoch % 2 == 0:
            with torch.no_grad():
                task.validate(model.eval()()[task.valid].softmax(1))


class PygNodeClassifier(nn.Module):
    """A base class that follows PyG's examples: dense features and an `edge_index`."""

    def __init__(self, task, method, features=None):
        super().__init__()
        features = summarise_instances(task) if features is None else features
        self.x = torch.tensor(features.toarray() if hasattr(features, "toarray") else features)
        self.links = to_link_index(task.graph)
        self.method = method
        self.class_count = task.graph.num_classes

    def compute_loss(self, indices, labels):
        return functional.cross_entropy(self()[indices], labels)

    def apply_dropout(self, x, rate=None):
        return functional.dropout(x, self.method.dropout if rate is None else rate, self.training)


class PygClassic(PygNodeClassifier):
    def __init__(self, task, method):
        super().__init__(task, method)
        channel_counts = list(pairwise([self.x.shape[1]] + [method.hidden] * method.layers))
        self.convs = nn.ModuleList(pyg.GCNConv(*pair) for pair in channel_counts)
        self.residuals = nn.ModuleList(nn.Linear(*pair) for pair in channel_counts)
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _, channels in channel_counts)
        self.classifier = nn.Linear(method.hidden, self.class_count)

    def forward(self):
        x = self.x
        for conv, residual, norm in zip(self.convs, self.residuals, self.norms, strict=True):
            x = self.apply_dropout(norm(conv(x, self.links) + residual(x)).relu())
        return self.classifier(x)


class PygLinkX(PygNodeClassifier):
    def __init__(self, task, method):
        super().__init__(task, method)
        self.model = pyg.LINKX(
            *self.x.shape, method.hidden, self.class_count, 2, dropout=method.dropout
        )

    def forward(self):
        return self.model(self.x, self.links)


class PygS2N(PygNodeClassifier):
    def __init__(self, task, method):
        super().__init__(task, method, method.get_features(task))
        self.links, self.weights = utils.from_scipy_sparse_matrix(method.get_adjacency(task))
        self.first_layer = pyg.GCNConv(self.x.shape[1], method.hidden, normalize=False)
        self.second_layer = pyg.GCNConv(method.hidden, self.class_count, normalize=False)

    def forward(self):
        hidden = self.first_layer(self.apply_dropout(self.x), self.links, self.weights).relu()
        return self.second_layer(self.apply_dropout(hidden), self.links, self.weights)


class PygGrand(PygNodeClassifier):
    def __init__(self, task, method):
        super().__init__(task, method)
        index, weights = pyg.conv.gcn_conv.gcn_norm(self.links, num_nodes=len(self.x))
        self.matrix = utils.to_torch_csr_tensor(index, weights)
        self.first_layer = nn.Linear(self.x.shape[1], method.hidden)
        self.second_layer = nn.Linear(method.hidden, self.class_count)

    def forward(self):
        row_mask = self.apply_dropout(torch.ones(len(self.x), 1), self.method.row_dropout)
        total = power = self.x * row_mask * (1 - self.method.row_dropout)
        for _ in range(self.method.hops):
            power = utils.spmm(self.matrix, power)
            total = total + power
        x = self.apply_dropout(total / (self.method.hops + 1), self.method.input_dropout)
        return self.second_layer(self.apply_dropout(self.first_layer(x).relu()))

    def compute_loss(self, indices, labels):
        logits = torch.stack([self() for _ in range(self.method.draws)])
        probabilities = logits.softmax(2)
        sharpened = (probabilities.detach().mean(0).log() / self.method.temperature).softmax(1)
        supervised = sum(
            functional.cross_entropy(sample_logits[indices], labels) for sample_logits in logits
        ) / len(logits)
        return (
            supervised
            + self.method.consistency * (probabilities - sharpened).square().sum(2).mean()
        )


class PygGine(nn.Module):
    def __init__(self, graph, method):
        super().__init__()
        channels = method.hidden
        layers = range(method.layers)
        self.embed = nn.Linear(graph.num_features, channels)
        self.pooled_norm = nn.BatchNorm1d(2 * channels)
        self.edges = nn.ModuleList(
            nn.Embedding(max(1, len(graph.edge_tag_names)), channels) for _ in layers
        )
        self.convs = nn.ModuleList(pyg.GINEConv(pyg.MLP([channels] * 3, norm=None)) for _ in layers)
        self.norms = nn.ModuleList(nn.BatchNorm1d(channels) for _ in layers)

    def forward(self, batch):
        x = self.embed(batch.x)
        tags = batch.get("edge_tag", 0 * batch.edge_index[0])
        for edges, conv, norm in zip(self.edges, self.convs, self.norms, strict=True):
            x = x + norm(conv(x, batch.edge_index, edges(tags))).relu()
        return self.pooled_norm(pool_mean_and_max(x, batch.batch, batch.num_graphs))


def pool_mean_and_max(x, instance_index, size):
    return torch.cat(
        [pool(x, instance_index, size) for pool in (pyg.global_mean_pool, pyg.global_max_pool)], 1
    )


def build_pyg_gine_sage(graph, method):
    channel_counts = 2 * method.hidden, method.hidden, method.link_layers, graph.num_classes
    return PygGine(graph, method), pyg.GraphSAGE(*channel_counts, dropout=method.dropout)


class PygPooling(nn.Module):
    def __init__(self, graph, method):
        super().__init__()
        channel_counts = graph.num_features, method.hidden, method.hidden
        self.convs = nn.ModuleList(
            pyg.GCNConv(channels, method.hidden) for channels in channel_counts
        )
        self.pools = nn.ModuleList(
            pyg.SAGPooling(method.hidden, method.ratio) for _ in channel_counts
        )

    def forward(self, batch):
        x = batch.x
        edges = batch.edge_index
        instance_index = batch.batch
        readouts = []
        for conv, pool in zip(self.convs, self.pools, strict=True):
            x, edges, _, instance_index, *_ = pool(
                conv(x, edges).relu(), edges, batch=instance_index
            )
            readouts.append(pool_mean_and_max(x, instance_index, batch.num_graphs))
        return torch.cat(readouts, 1)


def build_pyg_gognn(graph, method):
    layers = [
        (pyg.GCNConv(6 * method.hidden, method.hidden), "x, links -> x"),
        nn.ReLU(),
        nn.Dropout(method.dropout),
        nn.Linear(method.hidden, graph.num_classes),
    ]
    return PygPooling(graph, method), pyg.Sequential("x, links", layers)
