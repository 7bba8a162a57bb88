import errno
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import hgbench
from hgbench.bench.caching.array_cache import ArrayCache
from hgbench.data import arrays, catalogue, store
from hgbench.data.digests import compute_content_digest, compute_dataset_digest
from hgbench.ops.wl import count_wl_colours
from tests.helpers import assert_same_graph

SMALL_SPEC = "synthetic:class_sizes=[20,20,20],nodes=[8,12],links=80"


def test_saved_dataset_round_trips_without_pickles(toy):
    store.save_dataset(toy, Path("copy"))
    reloaded = hgbench.load("./copy")
    assert_same_graph(reloaded.graph, toy.graph)
    assert compute_dataset_digest(reloaded) == toy.fingerprint
    assert {path.suffix for path in Path("copy").iterdir()} == {".npy", ".json"}


for_each_file = pytest.mark.parametrize("name", ["adjacency.1.npy", "hgbench.json"])
for_each_corruption = pytest.mark.parametrize(
    "corrupt_file", [os.remove, lambda path: os.truncate(path, 130)]
)


@for_each_file
@for_each_corruption
def test_corrupt_cache_is_rebuilt(home, name, corrupt_file):
    dataset = hgbench.load(SMALL_SPEC)
    fingerprint = compute_dataset_digest(dataset)
    corrupt_file(dataset.folder / name)
    assert compute_dataset_digest(hgbench.load(SMALL_SPEC)) == fingerprint


@for_each_file
@for_each_corruption
def test_corrupt_import_is_reported_and_preserved(toy, name, corrupt_file):
    store.save_dataset(toy, Path("mine"))
    corrupt_file(Path("mine", name))
    with pytest.raises(hgbench.HGBenchError, match=f"{name} is missing or corrupt"):
        hgbench.load("mine")
    assert Path("mine/y.npy").exists()


def test_concurrent_loads_build_once_and_get_equal_arrays(home):
    code = (
        "from hgbench.data.digests import compute_dataset_digest; import hgbench; "
        f"print(compute_dataset_digest(hgbench.load({SMALL_SPEC!r})))"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    children = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(2)]
    outputs, messages = zip(*(child.communicate() for child in children), strict=True)
    assert "".join(messages).count("Building") == 1
    assert outputs[0] == outputs[1] == compute_dataset_digest(hgbench.load(SMALL_SPEC)) + "\n"


def test_changed_recipe_gives_new_dataset(home):
    first = hgbench.load(SMALL_SPEC)
    second = hgbench.load(SMALL_SPEC, seed=1)
    assert len({first.folder, second.folder}) == len({first.fingerprint, second.fingerprint}) == 2
    assert hgbench.load(second.name).folder == second.folder


def test_misspelt_recipe_key_gets_suggestion():
    with pytest.raises(hgbench.HGBenchError, match="Did you mean 'homophily'"):
        hgbench.load(SMALL_SPEC, homophilly=0.5)


def test_build_with_unexpected_digest_is_rejected(home, monkeypatch):
    entry = catalogue.get_entry("synthetic")
    recipe = entry.recipe | {"class_sizes": [20, 20], "nodes": [8, 9], "links": 40}
    monkeypatch.setattr(catalogue, "get_entry", lambda _: replace(entry, recipe=recipe))
    with pytest.raises(hgbench.HGBenchError, match=f"not {entry.content}"):
        hgbench.load("synthetic")
    assert not list(home.rglob("*.npy"))


def test_content_digest_ignores_only_floats(toy):
    graph = toy.graph
    fingerprint = compute_content_digest(toy.graph)
    assert (
        compute_content_digest(replace(graph, features=graph.features + 1, links=graph.links * 2))
        == fingerprint
    )
    for change in (
        {"y": graph.y[::-1]},
        {"ids": graph.ids[::-1]},
        {"texts": None},
        {"links": graph.links[::-1][:, ::-1]},
        {"node_tags": graph.node_tags[::-1]},
        {"members": graph.members[::-1]},
    ):
        assert compute_content_digest(replace(graph, **change)) != fingerprint


def test_dataset_digest_covers_features(toy):
    graph = toy.graph
    assert (
        compute_dataset_digest(replace(toy, graph=replace(graph, features=graph.features + 1)))
        != toy.fingerprint
    )


def test_newer_format_is_rejected(toy):
    store.save_dataset(toy, Path("mine"))
    manifest = Path("mine/hgbench.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(hgbench.HGBenchError, match="newer hgbench"):
        hgbench.load("mine")


def make_failing_function(error_number):
    def raise_os_error(*_, **__):
        raise OSError(error_number, os.strerror(error_number), "somewhere")

    return raise_os_error


def test_full_disk_preserves_previous_directory(toy, home, monkeypatch):
    store.save_dataset(toy, Path("mine"))
    monkeypatch.setattr(arrays, "_save_array", make_failing_function(errno.ENOSPC))
    with pytest.raises(OSError, match="No space"):
        store.save_dataset(toy, Path("mine"))
    assert_same_graph(hgbench.load("mine").graph, toy.graph)
    assert not list(Path().rglob("*.partial"))


def test_full_disk_is_reported_without_partial_files(home, monkeypatch, cli):
    monkeypatch.setattr(arrays, "_save_array", make_failing_function(errno.ENOSPC))
    status, _, message = cli("run", SMALL_SPEC)
    assert status == 1
    assert "No space left on device: somewhere. Free some space" in message
    assert not list(Path().rglob("*.partial"))


def test_read_only_cache_loads_built_datasets_and_rejects_new_ones(home, monkeypatch, cli):
    expected = count_wl_colours(hgbench.load(SMALL_SPEC).graph, 1)[1]
    # Permissions would not stop a test that runs as root.
    monkeypatch.setattr(os, "mkdir", make_failing_function(errno.EROFS))
    monkeypatch.setattr("filelock.FileLock.acquire", make_failing_function(errno.EROFS))
    assert (
        ArrayCache(hgbench.load(SMALL_SPEC), home / "scratch")(count_wl_colours, rounds=1)[1]
        != expected
    ).nnz == 0
    assert "HGBENCH_HOME" in cli("run", f"{SMALL_SPEC},seed=5")[2]


CALLS = []


def record_call(graph, factor, offset):
    CALLS.append(factor)
    return graph.y * factor + offset


def test_array_cache_computes_once_per_arguments_without_labels(toy, home):
    assert ArrayCache(toy, home)(record_call, factor=2, offset=0).tolist() == [-2] * 60
    assert not ArrayCache(toy, home)(record_call, offset=0, factor=2).flags.writeable
    ArrayCache(toy, home)(record_call, factor=3, offset=0)
    assert CALLS == [2, 3]


def test_array_cache_does_not_confuse_lambdas(toy, home):
    assert [ArrayCache(toy, home)(lambda _, n=n: np.array([n]))[0] for n in (1, 2)] == [1, 2]


def slice_links(graph, class_name, row_count):
    return getattr(sparse, class_name)(graph.links[:row_count])


@pytest.mark.parametrize("class_name", ["csr_array", "csr_matrix", "csc_matrix", "coo_array"])
def test_cached_sparse_matrix_keeps_its_class(toy, home, class_name):
    matrix = ArrayCache(toy, home)(slice_links, class_name=class_name, row_count=np.int64(7))
    assert type(matrix).__name__ == class_name
    np.testing.assert_array_equal(matrix.toarray(), toy.graph.links[:7].toarray())
