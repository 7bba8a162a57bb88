"""A second `predict` preserves the user's edits to its earlier output."""

import stat
from pathlib import Path

import pandas as pd
import pytest

import hgbench
from hgbench.bench.methods.synthetic_fixtures import build_toy_graph


def predict(option):
    graph = build_toy_graph().with_labels(range(30))
    hgbench.predict(graph, "majority", folds=3, debug=True, **{option: "table.csv"})
    return Path("table.csv")


@pytest.mark.parametrize("option", ["out", "review"])
def test_corrections_are_preserved(option):
    path = predict(option)
    pd.read_csv(path).assign(label="corrected").to_csv(path, index=False)
    edited_text = path.read_text()
    predict(option)
    assert [file.read_text() for file in Path("earlier").glob("*.csv")] == [edited_text]


def test_added_column_that_resembles_a_probability_is_preserved():
    path = predict("out")
    pd.read_csv(path).assign(p_value=0.01).to_csv(path, index=False)
    predict("out")
    (archived_path,) = Path("earlier").glob("*.csv")
    assert "p_value" in pd.read_csv(archived_path)


@pytest.mark.parametrize("option", ["out", "review"])
def test_unedited_output_is_replaced_and_keeps_its_mode(option):
    predict(option).chmod(0o600)
    assert stat.S_IMODE(predict(option).stat().st_mode) == 0o600
    assert not Path("earlier").exists()
