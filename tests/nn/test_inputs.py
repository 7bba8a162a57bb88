"""The input formats and extra node features that a `TwoLevelMethod` declares."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from torch.testing import assert_close

import hgbench
from hgbench.baselines.gine_sage import GineSage
from hgbench.baselines.gognn import GoGNN
from hgbench.baselines.seal import Seal
from hgbench.core.seeding import seed_global_rngs
from hgbench.nn import HighOrderConv, SealEncoder


class DegreeFeatures:
    def compute_node_features(self, graph):
        return np.sqrt(graph.degrees)[:, None]


class UserMethod(DegreeFeatures, hgbench.TwoLevelMethod):
    def encoder(self, task):
        return SealEncoder(self.create_loader(task).feature_count)

    def network(self, task, width):
        return HighOrderConv(width, task.graph.num_classes)


def create_method(**attributes):
    return type("CustomMethod", (UserMethod,), attributes)(steps=3)


@pytest.fixture
def task(toy):
    weighted_graph = replace(toy.graph, links=toy.graph.links * 3)
    return hgbench.Task.of(weighted_graph, toy.splits[0])


@pytest.mark.parametrize("batch_format", ["pyg", "sparse"])
def test_extra_features_precede_node_inputs(task, batch_format):
    indices = np.array([5, 2])
    loader = create_method(batch_format=batch_format).create_loader(task)
    degrees = torch.tensor(task.graph.degrees[task.graph.nodes_of(indices)])
    expected = torch.column_stack([degrees.sqrt(), task.graph.pyg_batch(indices).x])
    assert_close(loader.load_batch(indices).x, expected)
    assert loader.feature_count == expected.shape[1]


@pytest.mark.parametrize(
    ("batch_format", "link_format"), [("gcn", "pyg"), ("pyg", "gcn"), ("gcn", "gcn")]
)
def test_gcn_formats_predict_like_pyg_formats(task, batch_format, link_format):
    def predict_with_formats(**formats):
        with seed_global_rngs(0):
            return create_method(**formats).fit_predict(task)

    actual = predict_with_formats(batch_format=batch_format, link_format=link_format)
    np.testing.assert_allclose(actual, predict_with_formats(), atol=1e-4)


@pytest.mark.parametrize("baseline", [Seal, GoGNN, GineSage])
def test_baseline_subclass_trains_on_extra_features(task, baseline):
    trainer = type("CustomMethod", (DegreeFeatures, baseline), {})().trainer(task)
    trainer.fit(1)
    assert trainer.store.encode_batch().batches[0].x.shape[1] == task.graph.num_features + 1


@pytest.mark.parametrize("attribute", ["batch_format", "link_format"])
def test_unknown_format_raises_error(task, attribute):
    with pytest.raises(hgbench.HGBenchError, match=f"{attribute} must be .*; got 'dense'"):
        create_method(**{attribute: "dense"}).trainer(task)


@pytest.mark.parametrize(
    ("compute_features", "message"),
    [
        (lambda _, graph: np.ones((len(graph), 2)), r"got shape \[60, 2\]"),
        (lambda _, graph: graph.degrees, "got shape"),
        (lambda _, graph: sparse.csr_array((graph.num_nodes, 2)), "got csr_array"),
        (lambda _, graph: np.full((graph.num_nodes, 1), np.nan), "must be finite"),
    ],
)
def test_invalid_extra_features_raise_error(task, compute_features, message):
    with pytest.raises(hgbench.HGBenchError, match=message):
        create_method(compute_node_features=compute_features).trainer(task)
