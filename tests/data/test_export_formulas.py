"""Exported text is not a formula under any delimiter, and is imported unchanged."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hgbench
from hgbench.data import store

TEXTS = ["x;=1+2", "x\t@a", "x\n+a", "x;'=1", "x;''-1", 'x;"=1"', "=a;=b;=c", "a;;=b", "a;b"]


@pytest.fixture
def dataset(toy):
    ids = np.array([*TEXTS, *toy.graph.ids[len(TEXTS) :]], object)
    graph = replace(toy.graph, ids=ids, class_names=tuple(TEXTS[: toy.graph.num_classes]))
    store.save_dataset(store.as_user_dataset(replace(toy, graph=graph)), Path("source"))
    return hgbench.load("./source")


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_export_has_no_formula(dataset, cli, delimiter):
    assert cli("export", dataset.folder, "--out", "tables")[0] == 0
    with Path("tables/labels.csv").open(newline="") as stream:
        cells = [cell for row in csv.reader(stream, delimiter=delimiter) for cell in row]
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == []


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_round_trip_is_exact(dataset, cli, format):
    stderr = cli("export", dataset.folder, "--out", "tables", "--format", format)[2]
    assert cli(*stderr.splitlines()[-1].split()[1:])[0] == 0
    graph = hgbench.load("./DIR").graph
    assert graph.ids.tolist() == dataset.graph.ids.tolist()
    assert graph.class_names == dataset.graph.class_names
