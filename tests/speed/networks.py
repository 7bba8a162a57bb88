"""The graph classifiers and GCN against PyG."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric import utils
from torch_geometric.loader import DataLoader

import hgbench
from hgbench.baselines.convolutions import GCN
from hgbench.baselines.graph_classifiers import GAT, GIN, GINE, Sage
from hgbench.core.features import compute_node_inputs
from hgbench.nn.batches import iterate_shuffled_batches
from hgbench.ops.products import l1_normalise_rows
from tests.speed.harness import Measurement, make_task, time_call, time_matrix_products
from tests.speed.rivals import PygGine

PEER_SEED_COUNT = 3


def measure():
    dense_data = hgbench.load("synthetic-cora")
    molecules = hgbench.load("metabolites")
    for method, data, target in (
        (Sage(), dense_data, "6x"),
        (GIN(), dense_data, "6x"),
        (GAT(), dense_data, "6x"),
        (GINE(), molecules, "3x"),
        (GINE(epochs=10), dense_data, "3x"),
    ):
        type(method)(epochs=1).fit_predict_many([make_task(data)])  # loads the compiled kernels
        task = make_task(data)
        hgbench_seconds, (probabilities,) = time_call(
            lambda m=method, t=task: m.fit_predict_many([t]), 2
        )
        product_seconds = time_matrix_products(lambda m=method, t=task: m.fit_predict_many([t]))
        peer_seconds, score = time_call(lambda m=method, t=task: classify_with_pyg(m, t))
        note = f"validation {task.validate(probabilities[task.valid]).score:.1f} and {score:.1f}"
        note += f"; {product_seconds:.2f} s in matrix products"
        job = f"{method.name} on {data.name}, {method.epochs} epochs"
        yield Measurement(job, hgbench_seconds, "PyG, DataLoader", peer_seconds, target, note)
    yield measure_cora_seeds()


class PygClassifier(nn.Module):
    def __init__(self, method, feature_count, class_count):
        super().__init__()
        self.name = method.name
        self.penalty = 0
        if method.name == "sage":
            self.convs = nn.ModuleList([pyg.GCNConv(feature_count, 32), pyg.GCNConv(32, 4)])
            self.attend = nn.Sequential(
                nn.Linear(4, 8, bias=False), nn.Tanh(), nn.Linear(8, 4, bias=False)
            )
        elif method.name == "gin":
            self.convs = nn.ModuleList(
                pyg.GINConv(pyg.MLP([in_channels, 32, 32]))
                for in_channels in (feature_count, 32, 32)
            )
        else:
            self.convs = nn.ModuleList(
                pyg.GATConv(in_channels, 32 // method.heads, method.heads)
                for in_channels in (feature_count, 32)
            )
        pooled_size, hidden_size = {"sage": (16, 48), "gin": (96, 32), "gat": (32, 32)}[method.name]
        self.head = nn.Sequential(
            nn.Linear(pooled_size, hidden_size),
            nn.ReLU(),
            nn.Dropout(method.dropout),
            nn.Linear(hidden_size, class_count),
        )

    def forward(self, batch):
        x = batch.x
        edges = batch.edge_index
        instance_index = batch.batch
        layers = []
        if self.name == "sage":
            x = self.convs[1](self.convs[0](x, edges).relu(), edges)
            attention = utils.softmax(self.attend(x), instance_index)
            pooled, overlap = (
                pyg.global_add_pool((attention[:, :, None] * v[:, None]).flatten(1), instance_index)
                for v in (x, attention)
            )
            self.penalty = 0.19 * (overlap - torch.eye(4).flatten()).square().sum(1).mean()
            return self.head(pooled)
        for conv in self.convs:
            x = (functional.relu if self.name == "gin" else functional.elu)(conv(x, edges))
            layers.append(x)
        if self.name == "gat":
            return self.head(pyg.global_mean_pool(x, instance_index))
        return self.head(pyg.global_add_pool(torch.cat(layers, 1), instance_index) / 150)


def classify_with_pyg(method, task):
    """Train with the same network, batches and schedule; return the best validation score."""
    torch.manual_seed(0)
    graph = task.graph
    x = torch.from_numpy(compute_node_inputs(task.graph))
    instances = {
        index: graph[index] for index in np.concatenate([task.train, task.targets]).tolist()
    }
    for index, instance in instances.items():
        instance.x = x[graph.offsets[index] : graph.offsets[index + 1]]
    schedule = method.get_training_config().build_schedule(len(task.train))
    if method.name == "gine":
        head = nn.Dropout(method.dropout), nn.Linear(2 * method.hidden, graph.num_classes)
        model = nn.Sequential(PygGine(graph, method), *head)
        optimiser_class = torch.optim.AdamW
        model.penalty = 0
    else:
        model = PygClassifier(method, x.shape[1], graph.num_classes)
        optimiser_class = torch.optim.Adam
    optimiser = optimiser_class(model.parameters(), method.rate, weight_decay=method.weight_decay)
    lr_scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, schedule.steps)
    sampler = iterate_shuffled_batches(task.train, method.batch)

    @torch.no_grad()
    def predict(indices):
        loader = DataLoader([instances[index] for index in indices], method.batch)
        return torch.cat([model.eval()(batch) for batch in loader]).softmax(1)

    scores = []
    for step, batch in enumerate(
        DataLoader(
            instances, batch_sampler=[next(sampler).tolist() for _ in range(schedule.steps)]
        ),
        1,
    ):
        optimiser.zero_grad()
        (functional.cross_entropy(model.train()(batch), batch.y) + model.penalty).backward()
        optimiser.step()
        lr_scheduler.step()
        if step % schedule.validate_every == 0:
            scores.append(task.validate(predict(task.valid)).score)
    predict(task.targets)
    return max(scores)


def measure_cora_seeds():
    data = hgbench.load("cora")
    tasks = [make_task(data, seed=seed) for seed in range(100)]
    blocks = [tasks[start : start + GCN.block] for start in range(0, 100, GCN.block)]
    hgbench_seconds, predictions = time_call(
        lambda: [
            probabilities for block in blocks for probabilities in GCN().fit_predict_many(block)
        ]
    )
    peer_seconds, scores = time_call(
        lambda: [train_pyg_gcn(task) for task in tasks[:PEER_SEED_COUNT]]
    )
    score = np.mean(
        [
            task.validate(probabilities[task.valid]).score
            for task, probabilities in zip(tasks, predictions, strict=True)
        ]
    )
    note = f"peer: {PEER_SEED_COUNT} runs, scaled to 100"
    note += f"; validation {score:.1f} and {np.mean(scores):.1f}"
    return Measurement(
        "gcn on cora, 100 seeds",
        hgbench_seconds,
        "PyG's usual example",
        peer_seconds * 100 / PEER_SEED_COUNT,
        "10x",
        note,
    )


def train_pyg_gcn(task):
    """Train as in PyG's examples: dense normalised features, 200 epochs, each one evaluated."""
    torch.manual_seed(task.seed)
    x = torch.tensor(l1_normalise_rows(task.graph.features).toarray())
    links = task.graph.to_pyg()[1]
    first_conv = pyg.GCNConv(x.shape[1], 16)
    second_conv = pyg.GCNConv(16, task.graph.num_classes)
    parameter_groups = [
        {"params": first_conv.parameters(), "weight_decay": 5e-4},
        {"params": second_conv.parameters()},
    ]
    optimiser = torch.optim.Adam(parameter_groups, 0.01)
    labels = torch.tensor(task.labels)
    validations = []

    def forward(training):
        hidden = first_conv(functional.dropout(x, 0.5, training), links).relu()
        return second_conv(functional.dropout(hidden, 0.5, training), links)

    for _ in range(200):
        optimiser.zero_grad()
        functional.cross_entropy(forward(True)[task.train], labels).backward()
        optimiser.step()
        with torch.no_grad():
            validations.append(task.validate(forward(False)[task.valid].softmax(1)))
    return min(validations, key=lambda validation: validation.loss).score
