"""Builders whose real source files are unavailable, on small files in the documented layouts."""

import gzip
import io
import json
import pickle
import shutil
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

import hgbench
from hgbench.data import catalogue
from hgbench.data.builders import arxiv_official, arxiv_ogb, qq


def prepare_entry(name, **protocol_overrides):
    entry = catalogue.get_entry(name)
    entry.manual_directory.mkdir(parents=True)
    return replace(entry, protocol=replace(entry.protocol, **protocol_overrides))


def write_qq(directory, pickle_protocol, labels, spelling="without_zero"):
    sizes = [3, 0, *[2] * (len(labels) - 2)]
    empty_adjacency = {size: sparse.csr_matrix((size, size)) for size in (0, 2)}
    files = {
        f"group_feature_{spelling}": [
            np.full((size, 10), index, float) for index, size in enumerate(sizes)
        ],
        "group_tuopu_without_zero": [
            sparse.csr_matrix([[1, 1, 0], [1, 0, 0], [0, 1, 0]]),
            *(empty_adjacency[size] for size in sizes[1:]),
        ],
        "ind.group.graph": {0: [1, 2], 2: [0], 3: []},
        "ind.group.ally": np.eye(2)[labels],
    }
    for name, content in files.items():
        (directory / name).write_bytes(pickle.dumps(content, pickle_protocol))


@pytest.mark.parametrize(("protocol", "spelling"), [(2, "without_zero"), (4, "withoutzero")])
def test_qq_reads_documented_layout(home, protocol, spelling):
    entry = prepare_entry("qq", instances=20, train=6, valid=4, test=5)
    labels = np.arange(20) % 4 // 3
    write_qq(entry.manual_directory, protocol, labels, spelling)
    graph, splits, _ = qq.build(entry, games=5, width=10)
    assert graph.num_edges == 2
    assert graph.num_links == 2
    assert graph.sizes[:3].tolist() == [3, 0, 2]
    assert graph.features[3, 0] == 2
    assert all(split.test.tolist() == [15, 16, 17, 18, 19] for split in splits)


@pytest.mark.parametrize("pickle_protocol", [2, 4])
def test_qq_joins_separate_label_files(home, pickle_protocol):
    entry = prepare_entry("qq", instances=20, train=6, valid=4, test=5)
    labels = np.arange(20) % 4 // 3
    write_qq(entry.manual_directory, pickle_protocol, labels)
    for name, subset_labels in (("ally", labels[:15]), ("ty", labels[15:])):
        (entry.manual_directory / f"ind.group.{name}").write_bytes(
            pickle.dumps(np.eye(2)[subset_labels], pickle_protocol)
        )
    np.testing.assert_array_equal(qq.build(entry, games=5, width=10).graph.y, labels)


def test_qq_rejects_unexpected_label_counts(home):
    entry = prepare_entry("qq", instances=20, train=6, valid=4, test=5)
    write_qq(entry.manual_directory, 4, np.arange(20) % 4 // 3)
    with pytest.raises(hgbench.HGBenchError, match="games: 5, published 1773"):
        qq.build(entry, games=1773, width=10)


def test_qq_real_labels_match_published_counts(home, samples):
    directory = prepare_entry("qq").manual_directory
    write_qq(directory, 4, np.zeros(37_836, int))
    shutil.copyfile(samples / "qq-labels.pk", directory / "ind.group.ally")
    dataset = hgbench.load("qq")
    assert dataset.metric == "macro_f1"
    assert dataset.graph.y.sum() == 1773
    assert dataset.graph.y[dataset.splits[4].test].sum() == 828


@pytest.mark.parametrize("name", ["qq", "arxiv-official"])
def test_manual_dataset_names_download_url_and_directory(home, name, cli):
    for _, stdout, stderr in (cli("info", name), cli("run", name)):
        assert "drive.google.com" in stdout + stderr
        assert str(home / "manual" / name) in stdout + stderr


def test_arxiv_official_reads_documented_layout_and_checks_counts(home):
    entry = prepare_entry("arxiv-official", train=4, valid=3, test=5)
    class_sizes = [1, 2, 3, 4, 5]
    labels = np.repeat([4, 3, 2, 1, 0], class_sizes).tolist()
    indices_file = io.BytesIO()
    savemat(indices_file, {"labeled_indices": [[0, 5, 9, 14]], "unlabeled_indices": [[1, 2]]})
    with zipfile.ZipFile(entry.manual_directory / "arxiv.zip", "w") as archive:
        for index, label in enumerate(labels):
            features = {"10": [10.0, 0], "0": [0.0, index], "2": [2.0, 0]}
            archive.writestr(
                f"data/graphs//{index}.json",
                json.dumps({"edges": [[0, 10]], "features": features, "labels": label}),
            )
        archive.writestr(
            "data/hyper_graph/macro_graph_edges.csv", "\tfrom\tto\n0\t3\t14\n1\t0\t1\n"
        )
        archive.writestr("data/hyper_graph/indices.mat", indices_file.getvalue())
    graph, splits, _ = arxiv_official.build(entry, class_sizes, width=2)
    assert np.bincount(graph.y).tolist() == class_sizes
    assert graph.select([11]).features.tolist() == [[0, 11], [2, 0], [10, 0]]
    assert graph[11].edge_index.tolist() == [[0, 2], [2, 0]]
    assert graph.links[3, 14] == 1
    assert sorted(splits[0].train) == [0, 5, 9, 14]
    assert not {0, 5, 9, 14} & set(splits[1].test)
    with pytest.raises(hgbench.HGBenchError, match="graphs: 15, published 4666"):
        arxiv_official.build(entry, **entry.recipe)


def write_ogb(monkeypatch, labels, ids, edges, abstracts):
    with zipfile.ZipFile("arxiv.zip", "w") as archive:
        archive.writestr("arxiv/raw/node-label.csv.gz", labels)
        archive.writestr("arxiv/mapping/nodeidx2paperid.csv.gz", ids)
        archive.writestr(
            "arxiv/raw/edge.csv.gz",
            gzip.compress(
                "".join(
                    f"{source_index},{target_index}\n" for source_index, target_index in edges
                ).encode()
            ),
        )
    Path("titleabs.tsv").write_text(abstracts)
    with tarfile.open("titleabs.tsv.gz", "w:gz") as tar:
        tar.add("titleabs.tsv")
    monkeypatch.setattr(arxiv_ogb, "fetch_source", lambda source: Path(Path(source.path).name))


def test_arxiv_ogb_reads_documented_layout_and_checks_counts(monkeypatch):
    labels = gzip.compress(b"10\n30\n28\n24\n16\n3\n")
    ids = gzip.compress(
        b"node idx,paper id\n" + b"".join(b"%d,%d\n" % (index, 90 + index) for index in range(6))
    )
    abstracts = "".join(f'{90 + index}\t"Title {index}\tWith a\ttab\n' for index in range(9))
    write_ogb(monkeypatch, labels, ids, [(0, 1), (1, 5), (4, 2)], abstracts)
    entry = catalogue.get_entry("arxiv-ogb")
    graph = arxiv_ogb.build(
        entry, **entry.recipe | {"class_sizes": [1] * 5, "papers": 6, "citations": 3}
    ).graph
    assert graph.y.tolist() == [0, 1, 2, 3, 4]
    assert graph.num_links == 2
    assert graph.ids[4] == "94"
    assert graph.texts[1] == '"Title 1\n\nWith a\ttab'
    with pytest.raises(hgbench.HGBenchError, match="papers: 6, published 169343"):
        arxiv_ogb.build(entry, **entry.recipe)


def test_arxiv_ogb_sample_of_real_labels_matches_published_counts(samples, monkeypatch):
    labels, ids = (
        (samples / "ogbn-arxiv" / filename).read_bytes()
        for filename in ("raw/node-label.csv.gz", "mapping/nodeidx2paperid.csv.gz")
    )
    papers = [line.split(",")[1] for line in gzip.decompress(ids).decode().splitlines()[1:]]
    entry = catalogue.get_entry("arxiv-ogb")
    assert (
        int(gzip.decompress((samples / "ogbn-arxiv/raw/num-edge-list.csv.gz").read_bytes()))
        == entry.recipe["citations"]
    )
    edges = np.random.default_rng(0).integers(len(papers), size=(600_000, 2)).tolist()
    write_ogb(monkeypatch, labels, ids, edges, "".join(f"{paper}\tT\tA\n" for paper in papers))
    graph = arxiv_ogb.build(entry, **entry.recipe | {"citations": len(edges)}).graph
    assert np.bincount(graph.y).tolist() == [232, 648, 909, 1157, 1720]
    assert np.mean(np.diff(graph.links.indptr) > 0) > 0.95
