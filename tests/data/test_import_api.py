import datetime
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from scipy import sparse

import hgbench
from hgbench import HGBenchError
from hgbench.cli import app

GRAPH_COUNT = 12
IDS = np.arange(GRAPH_COUNT)


@pytest.fixture
def edges():
    return pd.DataFrame(
        {"graph": IDS.repeat(2), "source": [0, 1] * GRAPH_COUNT, "target": [1, 2] * GRAPH_COUNT}
    )


@pytest.fixture
def labels():
    return pd.DataFrame({"graph": IDS, "label": ["a", "b"] * 6})


def import_tables(out="mine", **options):
    return hgbench.import_dataset("tables", out=out, **options)


def assert_matches_csv(kind, **frames):
    """Import `frames` directly and through `to_csv`, compare the two, and return the graph."""
    paths = {name: f"{id(frame)}.csv" for name, frame in frames.items()}
    for name, frame in frames.items():
        frame.to_csv(paths[name], index=any(frame.index.names))
    expected = hgbench.import_dataset(kind, out="expected", **paths)
    actual = hgbench.import_dataset(kind, out="actual", **frames)
    assert actual.fingerprint == expected.fingerprint
    for name in ("features", "instance_features"):
        np.testing.assert_equal(getattr(actual.graph, name), getattr(expected.graph, name))
    np.testing.assert_equal(actual.graph.links.data, expected.graph.links.data)
    return actual.graph


def test_function_matches_command(cli, edges, labels):
    edges.to_csv("edges.csv", index=False)
    labels.to_csv("labels.csv", index=False)
    _, stdout, _ = cli(
        "import", "tables", "--edges=edges.csv", "--labels=labels.csv", "--out=other"
    )
    summaries = []
    data = import_tables(edges="edges.csv", labels=Path("labels.csv"), on_summary=summaries.append)
    assert data.fingerprint == hgbench.load("other").fingerprint
    assert stdout.startswith(f"{summaries[0]}\n\n")


def test_summary_is_written_to_stderr(capsys, edges):
    import_tables(edges=edges.assign(note="x"))
    stderr = capsys.readouterr().err
    assert "<DataFrame edges>: 24 rows" in stderr
    assert "the columns note of <DataFrame edges>" in stderr


def test_every_command_option_is_a_documented_keyword():
    commands = typer.main.get_command(app).commands["import"].commands
    for kind, command in commands.items():
        names = [parameter.name for parameter in command.params]
        with pytest.raises(HGBenchError, match="requires the argument"):
            hgbench.import_dataset(kind, **dict.fromkeys(names))
        assert all(f"`{name}`" in hgbench.import_dataset.__doc__ for name in names)


COLUMNS = {
    "strings": pd.Series(["x", " y ", None, "x,\n'z"] * 3),
    "nullable_strings": pd.Series(["x", "y", None] * 4, dtype="string"),
    "integers": pd.Series([1, 2, 3] * 4),
    "nullable_integers": pd.Series([1, 2, None] * 4, dtype="Int64"),
    "arrow_integers": pd.Series([1, 2, None] * 4, dtype="int64[pyarrow]"),
    "integral_floats": pd.Series([1, 2, np.nan] * 4),
    "float32": pd.Series([0.1, 2, np.nan] * 4, dtype="float32"),
    "nullable_floats": pd.Series([0.5, 2, None] * 4, dtype="Float64"),
    "sparse": pd.Series([0, 1, 0] * 4, dtype="Sparse[int]"),
    "booleans": pd.Series([True, False, True] * 4),
    "nullable_booleans": pd.Series([True, False, None] * 4, dtype="boolean"),
    "mixed_objects": pd.Series([True, "x", 2.0, None] * 3),
    "categories": pd.Series(pd.Categorical(["x", "y", None] * 4, ["y", "unused", "x"])),
    "integer_categories": pd.Series(pd.Categorical([3, 1, None] * 4)),
    "intervals": pd.Series(pd.cut([1, 5, 9] * 4, 2)),
    "timestamps": pd.Series(pd.to_datetime(["2020-01-01", "2021-03-04", None] * 4)),
    "zoned_timestamps": pd.Series(pd.to_datetime(["2020-01-01 10:30Z", "2021-03-04 01:00Z"] * 6)),
    "dates": pd.Series([datetime.date(2020, 1, 1), datetime.date(2020, 2, 1), None] * 4),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_feature_column_matches_csv(edges, name):
    attributes = pd.DataFrame({"id": IDS, "value": COLUMNS[name]})
    graph = assert_matches_csv("tables", edges=edges, attributes=attributes)
    assert graph.instance_features is not None


@pytest.mark.parametrize("name", [name for name in COLUMNS if "float" not in name])
def test_label_column_matches_csv(edges, labels, name):
    graph = assert_matches_csv("tables", edges=edges, labels=labels.assign(label=COLUMNS[name]))
    assert (graph.y < 0).tolist() == COLUMNS[name].isna().tolist()


def test_float_labels_match_csv(edges, labels):
    labels["label"] = COLUMNS["integral_floats"]
    assert assert_matches_csv("tables", edges=edges, labels=labels).class_names == ("1.0", "2.0")


def test_link_weights_match_csv():
    links = pd.DataFrame({"source": IDS, "target": IDS + 1, "weight": (IDS + 1) / 7})
    assert_matches_csv("network", links=links)


def test_named_index_is_a_column(edges, labels):
    graph = assert_matches_csv(
        "tables", edges=edges.set_index(["graph", "source"]), labels=labels.set_index("graph")
    )
    assert graph.y.tolist() == [0, 1] * 6


@pytest.mark.parametrize(
    "transform",
    [
        lambda frame: frame.sample(frac=1, random_state=0),
        lambda frame: frame.set_index("graph", drop=False),
        lambda frame: frame.set_index("graph")["label"],
    ],
    ids=["shuffled", "index_and_column", "series"],
)
def test_index_does_not_change_labels(edges, labels, transform):
    assert import_tables(edges=edges, labels=transform(labels)).graph.y.tolist() == [0, 1] * 6


@pytest.mark.parametrize("dtype", ["float64", "Float64", "object", "category"])
def test_float_ids_match_integer_ids(dtype):
    node_id = 10**15 + 1
    edges = pd.DataFrame({"graph": [1], "source": [7], "target": [node_id]})
    nodes = pd.DataFrame({"graph": [1.0, 1.0, 2.0], "node": [7, node_id, np.nan]}).astype(dtype)
    graph = import_tables(edges=edges, nodes=nodes).graph
    assert graph.sizes.tolist() == [2, 0]
    assert list(graph.node_ids) == ["7", str(node_id)]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_float_ids_beyond_integer_precision_are_rejected(dtype):
    links = pd.DataFrame({"source": [2**60, 2**60 + 1], "target": [1, 2]}).astype(dtype)
    with pytest.raises(HGBenchError, match=r"<DataFrame links>, column source.*Int64"):
        hgbench.import_dataset("network", links=links, out="mine")


def test_default_column_names_keep_the_row_that_equals_them():
    links = pd.DataFrame([(0, 1), (1, 2)])
    assert hgbench.import_dataset("network", links=links, out="mine").graph.links.nnz == 4


def test_no_header_assigns_columns_by_position(edges):
    data = import_tables(edges=pd.DataFrame(edges.to_numpy()), no_header="edges")
    assert data.fingerprint == import_tables("other", edges=edges).fingerprint


def test_one_frame_in_two_roles(edges, labels):
    table = labels.assign(size=IDS % 5)
    graph = assert_matches_csv("tables", edges=edges, labels=table, attributes=table)
    assert graph.instance_feature_names == ("size",)


def test_groups_match_csv():
    members = pd.DataFrame({"group": list("aabbb"), "member": [1, 2, 1, 2, 3]})
    features = pd.DataFrame({"member": [1, 2, 3], "age": [20, None, 40]})
    assert assert_matches_csv("groups", members=members, features=features).num_nodes == 5


def test_molecules_match_csv():
    pytest.importorskip("rdkit")
    table = pd.DataFrame({"smiles": ["CCO", "CC"], "label": ["a", None], "mass": [46.1, 30.1]})
    assert assert_matches_csv("molecules", molecules=table, attributes=table).num_nodes == 5


def test_frame_is_not_modified(edges):
    edges = edges.set_index("graph")
    original = edges.copy()
    import_tables(edges=edges)
    pd.testing.assert_frame_equal(edges, original)


def test_frame_ignores_export_metadata_in_working_directory(edges):
    Path("hgbench-export.json").write_text("corrupt")
    assert len(import_tables(edges=edges).graph) == GRAPH_COUNT


@pytest.mark.parametrize(("index", "location"), [(None, "row 2:"), ([7, 8, 9], "row 2 (index 9):")])
def test_error_names_argument_and_row(edges, index, location):
    links = pd.DataFrame({"source": [0, None, 99], "target": [1, None, 2]}, index)
    message = f"<DataFrame links>, {location} there is no instance '99'"
    with pytest.raises(HGBenchError, match=re.escape(message)):
        import_tables(edges=edges, links=links)


@pytest.mark.parametrize(
    "columns",
    [
        {"edges": {"graph": "name", "source": "x"}},
        "edges:graph=name,source=x",
        ["edges:graph=name", "edges:source=x"],
    ],
)
def test_columns_option_forms(edges, columns):
    renamed = edges.rename(columns={"graph": "name", "source": "x"})
    assert import_tables(edges=renamed, columns=columns).graph.num_edges == 24


def test_column_mapping_accepts_commas_in_names(edges):
    renamed = edges.rename(columns={"graph": "a,b=c"})
    assert len(import_tables(edges=renamed, columns={"edges": {"graph": "a,b=c"}}).graph) == 12


@pytest.mark.parametrize(
    ("values", "unlabelled"),
    [(["a", "b", "todo"], "todo"), ([0, 1, -1], [-1]), ([0.0, 1.0, -1.0], -1)],
)
def test_unlabelled_option_forms(edges, labels, values, unlabelled):
    data = import_tables(edges=edges, labels=labels.assign(label=values * 4), unlabelled=unlabelled)
    assert data.graph.y.tolist() == [0, 1, -1] * 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "table"}, "no import kind 'table'. Did you mean 'tables'?"),
        ({"kind": []}, "kind must be one of tables, groups"),
        ({"lables": "x.csv"}, "option 'lables'. Did you mean 'labels'?"),
        ({"read_log": []}, "no 'tables' import option 'read_log'"),
        ({"edges": None}, "requires the argument edges"),
        ({"out": None}, "requires the argument out"),
        ({"edges": [(0, 0, 1)]}, "edges must be a path or a DataFrame; got list"),
        ({"out": pd.DataFrame()}, "out must be a path; got DataFrame"),
        ({"drop_unknown": "no"}, "drop_unknown must be True or False; got 'no'"),
        ({"min_class_size": 0}, "min_class_size must be an integer of at least 1; got 0"),
        ({"metric": len}, "metric must be a string"),
        ({"no_header": True}, "no_header must be a string or a list of strings; got True"),
        ({"columns": {"source": "x"}}, "columns['source'] must be a mapping"),
        ({"columns": {"edge": {"source": "x"}}}, "no table 'edge'"),
        ({"on_summary": False}, "on_summary must be a function"),
        ({"labels": pd.DataFrame()}, "<DataFrame labels> has no columns"),
        ({"labels": pd.DataFrame({"label": ["a"]})}, "column only if it is named"),
        ({"labels": pd.DataFrame({("a", "b"): [1]})}, "2 levels of column names"),
        ({"labels": pd.DataFrame([[1, 1, 1]], columns=list("aab"))}, "two columns called 'a'"),
    ],
)
def test_invalid_argument_is_rejected(edges, options, message):
    with pytest.raises(HGBenchError, match=re.escape(message)):
        hgbench.import_dataset(**{"kind": "tables", "edges": edges, "out": "mine", **options})
    assert not Path("mine").exists()


@pytest.mark.parametrize("format", ["csv", "parquet"])
@pytest.mark.parametrize(
    "to_spec", [lambda data: data, lambda data: "mine"], ids=["object", "path"]
)
def test_export_round_trip(edges, labels, format, to_spec):
    data = import_tables(edges=edges, labels=labels)
    paths = hgbench.export_dataset(to_spec(data), "tables", format)
    restored = import_tables("restored", **{path.stem: path for path in paths})
    assert restored.fingerprint == data.fingerprint


def test_exported_sparse_features_are_found_when_nodes_is_a_frame():
    features = sparse.csr_array(np.eye(2))
    graph = hgbench.HierarchicalGraph.from_edges([2], [(0, 1)], (), features=features)
    hgbench.export_dataset(hgbench.Dataset("small", graph, ()), "tables")
    data = import_tables(edges="tables/edges.csv", nodes=pd.read_csv("tables/nodes.csv"))
    np.testing.assert_equal(data.graph.features.toarray(), np.eye(2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((3, "tables"), "int"),
        (("missing", 3), "out must be a path"),
        (("missing", "tables", "xlsx"), "no format 'xlsx'"),
    ],
)
def test_invalid_export_argument_is_rejected(arguments, message):
    with pytest.raises(HGBenchError, match=message):
        hgbench.export_dataset(*arguments)
