import gzip
import json
import shutil
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import hgbench
from hgbench.bench.methods.synthetic_fixtures import build_toy_graph
from hgbench.data import store
from hgbench.data.files.export import export_dataset
from hgbench.data.files.importers.documents import read_documents
from hgbench.data.files.importers.finalisation import finalise_import
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.tables import import_tables
from hgbench.data.splits import draw_splits
from tests.helpers import assert_same_graph

FILES = {
    "edges": "graph,source,target\n007,1,2\n007,2,3\n7,a,b\nNA,1,2\n"
    "1910.0600,1,2\nnull,1,2\né,1,2\n",
    "links": "source,target\n007,7\nNA,null\n",
    "labels": "graph,label\n007,-1\n7,0\nNA,NA\n1910.0600,0\nnull,-1\né,\n",
}


@pytest.fixture
def import_files(cli):
    """Return a function that imports FILES with overrides, and returns the dataset or error."""

    def run_command(*options, **overrides):
        files = FILES | overrides
        for name, content in files.items():
            Path(f"{name}.csv").write_bytes(
                content.encode() if isinstance(content, str) else content
            )
        file_options = [argument for name in files for argument in (f"--{name}", f"{name}.csv")]
        exit_code, run_command.stdout, stderr = cli(
            "import", "tables", *file_options, "--out", "mine", "--as-typed", *options
        )
        run_command.stderr = stderr
        return stderr if exit_code else hgbench.load("mine")

    return run_command


def test_ids_and_classes_are_read_verbatim(import_files):
    graph = import_files().graph
    assert graph.ids.tolist() == ["007", "7", "1910.0600", "NA", "null", "é"]
    assert [graph.class_names[y] if y >= 0 else None for y in graph.y] == [
        "-1",
        "0",
        "0",
        "NA",
        "-1",
        None,
    ]
    assert graph.sizes.tolist() == [3, 2, 2, 2, 2, 2]
    assert graph.node_ids[3] == "a"
    assert graph.links[3, 4] == 1


def transform_lines(transform):
    return lambda text: "".join(transform(line) + "\n" for line in text.splitlines())


def transform_header(transform):
    return lambda text: transform(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


VARIANTS = {
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old Mac line ends": lambda text: text.replace("\n", "\r"),
    "header case and spaces": transform_header(
        lambda header: " " + header.upper().replace(",", " , ")
    ),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,\n  \n"),
    "title": lambda text: "Exported, on Monday\n\n" + text,
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "extra column": transform_lines(lambda line: f"note,{line}"),
    "trailing delimiters": transform_lines(lambda line: line + ",,"),
    "trailing cells left off": transform_lines(lambda line: line.rstrip(",")),
    "quoted and padded": transform_lines(
        lambda line: ",".join(f'" {cell} "' for cell in line.split(","))
    ),
    "spaces before quotes": transform_lines(
        lambda line: ", ".join(f'"{c}"' for c in line.split(","))
    ),
    "reversed columns": transform_lines(lambda line: ",".join(line.split(",")[::-1])),
    "joined twice": lambda text: text + text,
    "no last line end": str.rstrip,
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_file_variant_gives_same_dataset(import_files, variant):
    expected = import_files().fingerprint
    assert (
        import_files(**{name: VARIANTS[variant](text) for name, text in FILES.items()}).fingerprint
        == expected
    )


def test_two_columns_with_unknown_names_are_read_by_position(import_files):
    expected = import_files().fingerprint
    assert import_files(links="citing,cited\n7,007\nnull,NA\n7,7\n").fingerprint == expected
    assert "1 links that are loops" in import_files.stdout


def test_no_header_option_reads_first_row_as_data(import_files):
    expected = import_files().fingerprint
    assert import_files("--no-header", "links", links="007,7\nNA,null\n").fingerprint == expected


def test_columns_option_maps_roles_to_names(import_files):
    expected = import_files().fingerprint
    renamed = FILES["edges"].replace("graph,source,target", "mol,u,v")
    assert "--columns edges:graph=NAME" in import_files(edges=renamed)
    assert (
        import_files("--columns", "edges:graph=mol,source=u,target=v", edges=renamed).fingerprint
        == expected
    )


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encoding_requires_encoding_option(import_files, encoding):
    expected = import_files().fingerprint
    encoded = {name: text.encode(encoding) for name, text in FILES.items()}
    assert "--encoding" in import_files(**encoded)
    assert import_files("--encoding", encoding, **encoded).fingerprint == expected


def test_parquet_and_gzip_give_same_dataset(import_files):
    expected = import_files()
    pd.read_csv("edges.csv", dtype=str, na_filter=False).to_parquet("edges.parquet")
    Path("links.csv.gz").write_bytes(gzip.compress(FILES["links"].encode()))
    paths = map(Path, ("edges.parquet", "links.csv.gz", "labels.csv"))
    assert (
        import_tables(ImportJob(Path("other"), as_typed=True), *paths).fingerprint
        == expected.fingerprint
    )


@pytest.mark.parametrize(
    ("files", "fragments"),
    [
        ({"links": "007,7\nNA,null\n"}, ["--no-header links"]),
        ({"links": "NA,null\n"}, ["--no-header links"]),
        ({"edges": "g,1,2\ng,2,3\n"}, ["--no-header edges"]),
        (
            {"links": "source,target\n7,NA\n\n7,x\nx,7\n"},
            ["links.csv, row 4", "'x'", ": 2.", "--drop-unknown"],
        ),
        ({"labels": "graph,label\nzz,a\n"}, ["labels.csv, row 2", "'zz'", "--drop-unknown"]),
        ({"labels": "graph,label\n7,a\n7,b\n"}, ["'7' has two different labels", "'a'", "'b'"]),
        ({"labels": 'graph,label\n7,"a\nNA,b\n'}, ["row 2", "quote"]),
        ({"labels": "graph,label\n7,a\nNA,b\n007,a,b\n"}, ["row 4", "3 cells"]),
        ({"labels": "graph,label,Label\n7,a,b\n"}, ["two columns"]),
        ({"labels": "id,drug,label\n1,7,a\n2,NA,b\n"}, ["counts the rows", "labels:graph=NAME"]),
        ({"labels": ""}, ["empty"]),
        ({"edges": "graph,source,target\n7,1,\n"}, ["row 2", "target is empty"]),
        ({"links": "source,target,weight\n7,NA,-2\n"}, ["row 2", "positive"]),
        ({"nodes": "graph,node\n007,1\n"}, ["edges.csv, row 4", "'7'", "--drop-unknown"]),
        ({"nodes": "graph,node,mass\n7,a,1\nTotal,,1\n"}, ["row 3", "node is empty"]),
        ({"splits": "id,split\n7,trian\n"}, ["'trian' is not train"]),
        ({"splits": "id,split\né,train\n"}, ["no label"]),
        ({"splits": "id,split\n7,train\n7,test\nNA,valid\n"}, ["twice"]),
    ],
)
def test_invalid_file_is_rejected_and_previous_import_is_preserved(import_files, files, fragments):
    expected = import_files().fingerprint
    message = import_files(**files)
    assert [fragment for fragment in fragments if fragment not in message] == []
    assert hgbench.load("mine").fingerprint == expected


def test_dropped_rows_and_classes_are_reported(import_files):
    data = import_files(
        "--drop-unknown", "--min-class-size", 2, links="source,target\n7,x\n7,NA\nNA,7\n"
    )
    assert data.graph.num_links == 1
    assert data.graph.class_names == ("-1", "0")
    for line in (
        "1 rows of links.csv with an unknown instance",
        "1 links that repeat",
        "--min-class-size ('NA')",
    ):
        assert line in import_files.stdout


def import_nodes(import_files, header, *cells):
    rows = "".join(f"g;{node};{cell}\n" for node, cell in enumerate(cells))
    return import_files(
        edges="graph,source,target\n",
        links="a,b\n",
        labels="graph,label\n",
        nodes=f"graph;node;{header}\n{rows}",
    )


def test_node_columns_become_features_and_tags(import_files):
    graph = import_nodes(import_files, "B;a;c;kind", "1,5;7;1e300;x", ";7;0;y", "2,5;7;NA;x").graph
    assert graph.feature_names == ("a", "b", "c")
    assert graph.features.tolist() == [[7, 1.5, 1], [7, 2, 0], [7, 2.5, 0.5]]
    assert graph.node_tags.tolist() == [0, 1, 0]
    assert graph.node_tag_names == ("x", "y")
    assert "2 missing feature values" in import_files.stderr


def test_several_categorical_columns_become_one_hot_features(import_files):
    assert import_nodes(import_files, "p;q", "a;c", "b;c").graph.feature_names == (
        "p=a",
        "p=b",
        "q=c",
    )


@pytest.mark.parametrize("cell", ["1,234", "1.200"])
def test_ambiguous_decimal_separator_is_rejected(import_files, cell):
    assert "decimals or thousands" in import_nodes(import_files, "size", cell, "5")


def test_pandas_index_is_ignored_and_unambiguous_points_are_accepted(import_files):
    assert import_nodes(import_files, "Unnamed: 0;a", "0;1.25", "1;1.200").graph.feature_names == (
        "a",
    )


def test_text_in_numeric_column_is_rejected(import_files):
    assert "also 'five'" in import_nodes(import_files, "size", "1", "2", "five")


def test_output_directory_with_foreign_file_is_preserved(import_files):
    import_files()
    Path("mine/notes.txt").write_text("mine")
    assert "notes.txt" in import_files()
    assert Path("mine/notes.txt").read_text() == "mine"


def test_oversized_file_is_rejected_before_reading(import_files, monkeypatch):
    monkeypatch.setattr("hgbench.data.files.tables.table.MAX_INPUT_BYTES", 10)
    assert "larger than the limit" in import_files(edges=b"\xff" * 11)


def test_user_splits_are_read(import_files):
    (split,) = import_files(splits="id,split\n007,Train\n7,train\nNA,val\nnull,TEST\n").splits
    assert sorted(split.train) == [0, 1]
    assert split.valid.tolist() == [3]
    assert split.test.tolist() == [4]


def prepare_reimport(dataset, directory, format):
    """Export `dataset`, and return the table paths and a function that imports them."""
    paths = {path.stem: path for path in export_dataset(dataset, directory / "export", format)}
    paths.pop("features", None)
    return paths, lambda: import_tables(
        ImportJob(directory / "back", paths.get("splits"), attributes=paths.get("attributes")),
        **{
            option: path for option, path in paths.items() if option not in ("splits", "attributes")
        },
    )


NAMES = st.lists(
    st.one_of(
        st.sampled_from(["007", "7", "NA", "-1", "=1+1", "'=x", "@a", "a,b", 'q"q', "1.50"]),
        st.text("abé<|$_", min_size=1, max_size=3),
    ),
    min_size=9,
    max_size=9,
    unique=True,
)


@given(NAMES, st.integers(0, 10**6), st.sampled_from(["csv", "parquet"]))
def test_export_round_trips_in_any_row_order(names, seed, format):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(0, 5, 9) + np.eye(9, dtype=int)[0]
    y = np.array([0, 1, 0, 1, 0, 1, 0, 1, -1])
    instance_indices = np.repeat(np.arange(9), sizes)
    node_count = sizes.sum()
    edges = rng.integers(node_count, size=(60, 2))
    links = rng.integers(9, size=(8, 2))
    edges = edges[instance_indices[edges[:, 0]] == instance_indices[edges[:, 1]]]
    dense = rng.normal(size=(node_count, 2)) * 1e5
    optional_fields = {
        "features": dense if seed % 2 else sparse.csr_array(dense.clip(0)),
        "node_tags": rng.integers(3, size=node_count),
        "edge_tags": rng.integers(2, size=len(edges)),
        "link_weights": rng.random(8) + 0.1,
        "members": rng.integers(50, size=node_count),
        "texts": [f" {name}\n\n" for name in names],
        "node_texts": [names[node % 9] for node in range(node_count)],
        "instance_features": rng.normal(size=(9, 12)),
    }
    selected_fields = {name: value for name, value in optional_fields.items() if rng.random() < 0.6}
    graph = hgbench.HierarchicalGraph.from_edges(
        sizes, edges, links, y, ids=names, class_names=names[:3], **selected_fields
    )
    data = hgbench.Dataset("d", graph, draw_splits(y, 4, 2, 2, count=2), "macro_f1")
    with tempfile.TemporaryDirectory() as directory:
        paths, reimport = prepare_reimport(data, Path(directory), format)
        assert_same_graph(reimport().graph, graph)
        expected_fingerprint = reimport().fingerprint
        for path in paths.values() if format == "csv" else ():
            table = pd.read_csv(path, dtype=str, na_filter=False)
            assert (
                not table.astype(str).map(lambda cell: cell.startswith(("=", "@"))).any(axis=None)
            )
            table.sample(frac=1, random_state=seed).to_csv(path, index=False)
        assert reimport().fingerprint == expected_fingerprint


def test_edited_export_overrides_its_metadata(toy):
    graph = replace(toy.graph, feature_names=("Age", "b", "c", "d"))
    paths, reimport = prepare_reimport(replace(toy, graph=graph, metric="macro_f1"), Path(), "csv")
    pd.read_csv(paths["nodes"]).rename(columns={"Age": "years"}).to_csv(paths["nodes"], index=False)
    pd.read_csv(paths["labels"]).assign(label=["x", "y"] * 30).to_csv(paths["labels"], index=False)
    data = reimport()
    assert data.graph.feature_names == ("b", "c", "d", "years")
    assert data.graph.class_names == ("x", "y")
    np.testing.assert_array_equal(data.graph.features[:, 3], graph.features[:, 0])
    assert data.metric == "accuracy"


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ("student,club\nann,x\nbob,x\n", "wrong way"),
        ("solo,zed\nx,ann\nx,bob\n", "--no-header members"),
    ],
)
def test_ambiguous_memberships_are_rejected(cli, members, message):
    Path("f.csv").write_text("source,target\nann,bob\nann,zed\n")
    Path("m.csv").write_text(members)
    options = "--friendships", "f.csv", "--members", "m.csv", "--out", "mine"
    assert message in cli("import", "groups", *options)[2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"edges": [{"source": 0, "target": 1}]}, "not a list of two nodes"),
        ({"labels": {"0": "C"}}, "several labels"),
        ({"features": {"0": {"age": 3}}}, "numbers or tokens"),
        ({"features": {"0": ["0.5", "1.2"]}}, "--tokens"),
    ],
)
def test_json_with_unsupported_structure_is_rejected(cli, content, message):
    Path("in").mkdir()
    Path("in/a.json").write_text(json.dumps({"edges": []} | content))
    assert message in cli("import", "json", "in", "--out", "mine")[2]


def test_export_rejects_non_empty_directory(toy, cli):
    assert cli("export", toy.folder, "--out", "tables")[0] == 0
    assert "not an empty directory" in cli("export", toy.folder, "--out", "tables")[2]


def test_group_import_gives_expected_graph_and_round_trips(cli):
    Path("f.csv").write_text("a,b\nann,bob\nbob,cy\nbob,ann\ncy,outsider\n")
    Path("m.csv").write_text("Member,Group\nann,x\nbob,x\ncy,x\nbob,y\ncy,y\nann,z\n")
    Path("l.csv").write_text("group,label\nx,game\nz,work\n")
    Path("p.csv").write_text("member,age\nann,20\nbob,30\noutsider,99\n")
    files = (
        "--friendships",
        "f.csv",
        "--members",
        "m.csv",
        "--labels",
        "l.csv",
        "--features",
        "p.csv",
    )
    exit_code, stdout, _ = cli("import", "groups", *files, "--min-members", 2, "--out", "mine")
    graph = hgbench.load("mine").graph
    assert exit_code == 0
    assert graph.ids.tolist() == ["x", "y"]
    assert graph.y.tolist() == [0, -1]
    assert graph.num_links == 1
    assert graph.num_edges == 3
    assert list(graph.node_ids) == ["ann", "bob", "cy", "bob", "cy"]
    assert graph.features[:, 0].tolist() == [20, 30, 25, 30, 25]
    assert "1 groups with fewer than 2 members" in stdout
    dataset = hgbench.load("mine")
    _, reimport = prepare_reimport(dataset, Path(), "csv")
    assert reimport().fingerprint == dataset.fingerprint


def test_duplicate_texts_share_a_split_part():
    rows = "".join(
        f'{n},"{"Same  TEXT" if n % 2 else "same text"} {n // 3}",{n // 3 % 2}\n' for n in range(60)
    )
    Path("d.csv").write_text(f"id,text,label\n{rows}")
    job = ImportJob(Path("mine"))
    data = finalise_import(job, *read_documents(job, Path("d.csv")))
    assert len(data.splits) == 5
    for split in data.splits:
        assert (
            [len(part) for part in split]
            == [3 * len(set(part // 3)) for part in split]
            == [36, 12, 12]
        )


def test_oversized_document_is_rejected_before_encoding(cli):
    Path("d.csv").write_text(f"id,text\nlong,{'word ' * 11_000}\n")
    assert (
        "'long' has 54,999 characters"
        in cli("import", "documents", "--documents", "d.csv", "--out", "mine")[2]
    )


def test_zipped_json_nodes_are_sorted_naturally(cli):
    with zipfile.ZipFile("graphs.zip", "w") as archive:
        archive.writestr(
            "in//10.json",
            json.dumps(
                {
                    "edges": [[0, 10]],
                    "features": {"10": ["C"], "2": ["A", "B"], "0": ["A"]},
                    "label": 0,
                }
            ),
        )
        archive.writestr(
            "in//9.json", json.dumps({"edges": [], "features": {"0": ["B"]}, "labels": [1]})
        )
        archive.writestr("__MACOSX/in/._9.json", "junk")
    Path("links.csv").write_text("node_1,node_2\n9,10\n")
    assert cli("import", "json", "graphs.zip", "--links", "links.csv", "--out", "mine")[0] == 0
    graph = hgbench.load("mine").graph
    assert graph.ids.tolist() == ["9", "10"]
    assert graph.y.tolist() == [1, 0]
    assert graph.num_links == 1
    assert graph.features[graph.offsets[1] :].toarray().tolist() == [
        [1, 0, 0],
        [1, 1, 0],
        [0, 0, 1],
    ]
    assert graph[1].edge_index.tolist() == [[0, 2], [2, 0]]


def test_json_unknown_node_requires_drop_unknown(cli):
    Path("in").mkdir()
    Path("in/a.json").write_text(
        '{"edges": [[0.0, 1], [0, 5]], "features": {"0": [1, null], "1": [3, 0.5]}}'
    )
    assert "--drop-unknown" in cli("import", "json", "in", "--out", "mine")[2]
    cli("import", "json", "in", "--out", "mine", "--drop-unknown")
    assert hgbench.load("mine").graph.features.tolist() == [[1, 0.5], [3, 0.5]]


@pytest.mark.parametrize(
    ("delimiter", "line_end", "file_end"),
    [(",", "", ""), (";", "", "\n;\n"), ("\t", "", "\n\n"), (",", ",", ",\n")],
)
def test_tu_dialects_are_parsed_and_validated(cli, delimiter, line_end, file_end):
    Path("T").mkdir()
    for name, text in {
        "A": "1, 3\r\n3, 1\r\n",
        "graph_indicator": "1\n2\n1\n",
        "graph_labels": "-1\n1\n1\n",
        "node_attributes": "1, 2\n3, 4\n5, 6",
    }.items():
        lines = f"{line_end}\r\n".join(text.replace(",", delimiter).splitlines())
        Path(f"T/T_{name}.txt").write_text(f"\ufeff{lines}{file_end}", "utf-8")
    cli("import", "tu", "T", "--out", "mine", "--as-typed")
    graph = hgbench.load("mine").graph
    assert graph.sizes.tolist() == [2, 1, 0]
    assert graph.class_names == ("-1", "1")
    assert graph.features[:2].tolist() == [[1, 2], [5, 6]]
    assert graph.num_edges == 1
    errors_by_content = {
        "1, 2": "--drop-unknown",
        "1, 3\n3,": "row 2 lacks",
        "1.5, 3": "lacks an integer",
        "": "T_A",
    }
    for edges, message in errors_by_content.items():
        Path("T/T_A.txt").write_text(edges)
        assert message in cli("import", "tu", "T", "--out", "mine", "--as-typed")[2]


def test_mutag_matches_pyg_reader(samples, cli):
    from torch_geometric.io import read_tu_data

    cli("import", "tu", samples / "MUTAG.zip", "--out", "mine")
    shutil.unpack_archive(samples / "MUTAG.zip")
    graph = hgbench.load("mine").graph
    pyg_data, slices, _ = read_tu_data("MUTAG", "MUTAG")
    assert graph.ids[0] == "1"
    assert len(graph) == 188
    assert graph.num_edges == 3721
    for actual, expected in (
        (graph.y, pyg_data.y),
        (graph.offsets, slices["x"]),
        (graph.node_tags, pyg_data.x.argmax(1)),
        (graph.edge_tags, pyg_data.edge_attr.argmax(1)),
    ):
        np.testing.assert_array_equal(actual, expected)


def test_user_dataset_cannot_take_catalogue_name(toy):
    assert (
        store.as_user_dataset(hgbench.Dataset("cora", build_toy_graph(), toy.splits)).name
        == "own-cora"
    )
