"""The large-input variants of algorithms, compared with their reference implementations."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier

from hgbench import Task
from hgbench.baselines.collective import Collective, base_models, views
from hgbench.core import features
from hgbench.core.sparse import as_csr, make_column_selector, make_indicator_matrix
from hgbench.ops import groups
from hgbench.ops.forest import CompactExtraTrees


def test_forest_matches_scikit_learn():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(700, 6)).round().astype("f")
    labels = 2 * (samples[:, 0] + rng.normal(size=700) / 2 > 0) + (samples[:, 1] > 0)
    labels[labels == 1] = 0
    forest = CompactExtraTrees(samples[:400], labels[:400], 5, 400, seed=0)
    reference = ExtraTreesClassifier(
        400, max_features=0.3, bootstrap=True, oob_score=True, random_state=0
    )
    reference.fit(samples[:400], labels[:400])
    probabilities = forest.predict_proba(samples[400:])
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-4)
    assert (
        np.abs(probabilities[:, [0, 2, 3]] - reference.predict_proba(samples[400:])).mean() < 0.025
    )
    assert (
        np.abs(
            forest.out_of_bag_probabilities[:, [0, 2, 3]] - reference.oob_decision_function_
        ).mean()
        < 0.04
    )


def test_forest_with_1000_classes_uses_little_memory():
    samples = np.random.default_rng(0).normal(size=(2000, 3))
    labels = np.arange(2000) % 1000
    tracemalloc.start()
    forest = CompactExtraTrees(samples, labels, 1000, 30, seed=0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (forest.predict_proba(samples).argmax(1) == labels).mean() > 0.95
    assert sum(array.nbytes for array in forest._arrays) < 5e6  # scikit-learn's: 600 MB
    assert peak_bytes < 150e6


@pytest.mark.parametrize("convert", [np.asarray, as_csr])
def test_truncated_svd_of_row_sample_preserves_inner_products(monkeypatch, convert):
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(900, 3)) @ rng.normal(size=(3, 20))).astype("f")
    monkeypatch.setattr(features, "_MAX_SVD_ROWS", 100)
    monkeypatch.setattr(features, "_SVD_SAMPLE_SIZE", 50)
    projections = features.compute_truncated_svd(convert(matrix), 3)
    np.testing.assert_allclose(projections @ projections.T, matrix @ matrix.T, atol=1e-2)


def test_column_selection_matches_dense_indexing():
    matrix = as_csr(sparse.random_array((9, 12), density=0.3, rng=0))
    mask = np.arange(12) % 3 > 0
    np.testing.assert_array_equal(
        make_column_selector(mask)(matrix).toarray(), matrix.toarray()[:, mask]
    )


@pytest.mark.parametrize("min_shared", [1, 2, 3])
def test_overlap_links_with_hub_members_match_dense_product(min_shared):
    rng = np.random.default_rng(0)
    is_member = rng.random((1500, 300)) < 0.01
    is_member[:, [5, 170]] = rng.random((1500, 2)) < 0.8
    links = groups.build_overlap_links(
        make_indicator_matrix(*is_member.nonzero(), is_member.shape), min_shared
    )
    expected = is_member.astype("f") @ is_member.T.astype("f") >= min_shared
    np.testing.assert_array_equal(links.toarray() > 0, expected & ~np.eye(1500, dtype=bool))


def test_collective_prunes_base_models_on_large_graph(toy, monkeypatch):
    is_full_pass = []
    apply_in_chunks = base_models.apply_in_chunks

    def record_call(function, indices):
        is_full_pass.append(len(indices) == len(toy.graph))
        return apply_in_chunks(function, indices)

    def run_collective():
        is_full_pass.clear()
        probabilities = Collective(trees=20).fit_predict(Task.of(toy.graph, toy.splits[0]))
        return sum(is_full_pass), (probabilities.argmax(1) == toy.graph.y).mean()

    monkeypatch.setattr(base_models, "apply_in_chunks", record_call)
    unpruned_count, accuracy = run_collective()
    monkeypatch.setattr(views, "LARGE_GRAPH_SIZE", 10)
    pruned_count, pruned_accuracy = run_collective()
    assert 0 < pruned_count < unpruned_count / 2
    assert pruned_accuracy > accuracy - 0.05
