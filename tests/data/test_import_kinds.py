"""Molecules, networks, graph files, member lists and workbooks."""

import gzip
import shutil
from datetime import date
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

import hgbench
from tests.helpers import assert_same_graph


def get_labels(graph):
    return [graph.class_names[y] if y >= 0 else None for y in graph.y]


@pytest.fixture
def chem():
    return pytest.importorskip("rdkit.Chem", reason="needs the molecules extra")


def test_smiles_table_gives_expected_graph(run_import, chem):
    table = "name,active,smiles\nm1,1,CC=O\nm2,0,c1ccccc1\nm3,,O\n"
    graph = run_import("molecules", "--columns", "molecules:id=name,label=active", molecules=table)
    assert graph.ids.tolist() == ["m1", "m2", "m3"]
    assert get_labels(graph) == ["1", "0", None]
    assert graph.sizes.tolist() == [3, 6, 1]
    assert graph.num_edges == 8
    assert graph.node_tag_names == ("C", "O")
    assert graph.edge_tag_names == ("aromatic", "double", "single")


def test_invalid_smiles_error_names_the_row(run_import, chem):
    table = "smiles,label\nCCO,a\nC1CC,b\n,b\nCC,b\n"
    assert "row 3: RDKit cannot read 'C1CC'. Such rows: 2" in run_import(
        "molecules", molecules=table
    )
    assert run_import("molecules", "--drop-invalid", molecules=table).ids.tolist() == ["CC", "CCO"]


def test_reaction_tags_distinguish_reactants_and_products(run_import, chem):
    graph = run_import("molecules", molecules="rxn\nCC.O>>CCO\n")
    assert graph.node_tag_names == ("product C", "product O", "reactant C", "reactant O")


def test_sdf_equals_smiles_table(run_import, chem):
    with chem.SDWriter("m.sdf") as writer:
        for name, smiles, label in (("m1", "CC=O", "é, x"), ("m2", "c1ccccc1", "b")):
            molecule = chem.MolFromSmiles(smiles)
            molecule.SetProp("_Name", name)
            molecule.SetProp("label", label)
            writer.write(molecule)
    Path("m.sdf.gz").write_bytes(gzip.compress(Path("m.sdf").read_bytes()))
    expected = run_import("molecules", molecules='id,smiles,label\nm1,CC=O,"é, x"\nm2,c1ccccc1,b\n')
    for name in ("m.sdf", "m.sdf.gz"):
        assert_same_graph(run_import("molecules", "--molecules", name), expected)
    Path("m.sdf").write_bytes(Path("m.sdf").read_bytes().replace(b" O ", b" Qq"))
    assert "(record 1)" in run_import("molecules", "--molecules", "m.sdf")


def test_network_labels_are_read_from_attribute_table(run_import):
    attributes = "id,age,party\n0,30,x\n1,41,x\n2,25,y\n3,60,\n9,18,y\n"
    options = "--labels", "attributes.csv", "--columns", "labels:label=party"
    graph = run_import(
        "network", *options, links="node_1,node_2\n0,1\n1,2\n2,3\n", attributes=attributes
    )
    assert graph.is_flat
    assert graph.num_links == 3
    assert get_labels(graph) == ["x", "x", "y", None, "y"]
    assert graph.instance_features.ravel().tolist() == [30, 41, 25, 60, 18]


@pytest.mark.parametrize(
    "links",
    ["% sym\n% 3 4 4\n1 2\n2 3\n3 4\n", "# From\tTo\n1\t2\n2 3\n3  \t4\n", " 1  2\n 2  3\n 3  4"],
)
def test_edge_list_accepts_comments_and_mixed_whitespace(run_import, links):
    graph = run_import("network", "--no-header", "links", links=links)
    assert graph.ids.tolist() == ["1", "2", "3", "4"]
    assert graph.num_links == 3


def test_all_graph_formats_are_read_from_directory_and_zip(run_import):
    path = nx.path_graph(3)
    nx.set_node_attributes(path, {0: 1.5, 1: 2.5, 2: 3.5}, "mass")
    nx.set_edge_attributes(path, {(0, 1): "s", (1, 2): "d"}, "tag")
    Path("in").mkdir()
    nx.write_graphml(path, "in/a.graphml")
    nx.write_gml(path, "in/b.gml")
    nx.write_gexf(path, "in/c.gexf")
    Path("in/d.txt").write_text("ann bob\nbob cy\n")
    Path("in/e.csv").write_text("source,target,tag\nx,y,s\ny,z,d\nz,y,d\n")
    Path("in/labels.csv").write_text("id,label\na,red\ne,blue\n")
    graph = run_import("graphs", "in", "--labels", "in/labels.csv")
    assert get_labels(graph) == ["red", None, None, None, "blue"]
    assert graph.sizes.tolist() == [3] * 5
    assert graph.num_edges == 10
    assert graph.features[:9].ravel().tolist() == [1.5, 2.5, 3.5] * 3
    tags = [nx.get_edge_attributes(graph.to_networkx(row), "tag") for row in (0, 1, 2, 4)]
    assert tags == [{(0, 1): "s", (1, 2): "d"}] * 4
    shutil.move("in/labels.csv", "labels.csv")
    shutil.make_archive("in", "zip", "in")
    assert_same_graph(run_import("graphs", "in.zip", "--labels", "labels.csv"), graph)


def test_malformed_graphml_is_rejected(run_import):
    Path("in").mkdir()
    nx.write_graphml(nx.path_graph(3), "in/a.graphml")
    Path("in/f.graphml").write_text("<graphml")
    assert "f.graphml is not readable as GRAPHML" in run_import("graphs", "in")


@pytest.mark.parametrize(
    ("lines", "options", "ids"),
    [
        ("c0\t1\t2\t3\nc1\t4\nc2\t3\t4\t5\n", (), ["c0", "c1", "c2"]),
        ("# circles\n1 2 3\n\n1\n3 4 5", (), ["1", "2", "3"]),
        ("1,2,3\r\n4,,\r\n3,4,5\r\n", ("--unnamed",), ["1", "2", "3"]),
        ("chess;ann;bo;cy\ngo;di\nski;cy;di;ed\n", ("--named",), ["chess", "go", "ski"]),
    ],
)
def test_member_lists_give_one_group_per_line(run_import, lines, options, ids):
    graph = run_import("groups", *options, **{"member-lists": lines})
    assert graph.ids.tolist() == ids
    assert graph.sizes.tolist() == [3, 1, 3]
    if options:
        assert "--named or --unnamed" in run_import("groups", **{"member-lists": lines})


def test_workbook_is_accepted_for_every_table(run_import):
    pytest.importorskip("openpyxl")
    sheets = {
        "links": pd.DataFrame({"source": [1, 2], "target": [2, 3]}),
        "Labels": pd.DataFrame({"id": [1, 3], "label": ["é", "b, c"]}),
        "people": pd.DataFrame(
            {"id": [1, 2, 3], "joined": [date(2021, 3, day) for day in (1, 2, 9)]}
        ),
    }
    with pd.ExcelWriter("book.xlsx") as writer:
        for name, sheet in sheets.items():
            sheet.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    sheets["people"].to_excel("people.xlsx", index=False)
    options = "--links", "book.xlsx", "--labels", "book.xlsx", "--attributes"
    graph = run_import("network", *options, "people.xlsx")
    assert graph.ids.tolist() == ["1", "2", "3"]
    assert get_labels(graph) == ["é", None, "b, c"]
    assert graph.instance_features.ravel().tolist() == [0, 1, 8]
    assert "Rename the one to read to attributes" in run_import("network", *options, "book.xlsx")
    Path("book.xlsx").write_text("no workbook")
    assert "not a readable workbook" in run_import("network", *options, "people.xlsx")
    assert len(hgbench.load("mine").graph) == 3


def test_spaces_do_not_split_tab_delimited_table(run_import):
    graph = run_import("network", links="first name\tother\nann lee\tbo\ncy fox\tdi\n")
    assert graph.ids.tolist() == ["ann lee", "bo", "cy fox", "di"]
