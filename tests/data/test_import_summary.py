"""A table's content is read, listed in the summary as dropped, or the cause of an error."""

from pathlib import Path

import pytest

LINKS = "source,target\na,b\nb,a\n"
EDGES = "graph,source,target\ng,a,b\ng,b,a\n"


def write_files(directory, **contents):
    Path(directory).mkdir()
    for name, content in contents.items():
        Path(directory, ".".join(name.rsplit("_", 1))).write_text(content)


def test_clean_import_drops_nothing(run_import):
    run_import("tables", edges="graph,source,target\n", nodes="graph,node,mass\ng,a,1\n")
    assert "Dropped\n  nothing" in run_import.stdout


@pytest.mark.parametrize(
    "member_lists",
    [
        "team0\t11\t12\t13\nteam1 14\t15\t16\n",
        "team0\t11\t12\t13\nteam1\t17   18\t19\n",
        "team0\t11 12\t13\nteam1\t14 15\t16\n",
        "red\tann\tbob\nblue cy di\n",
        "red\tann\tbob\nblue\tann bob\tcy\n",
        "red\tu1,u2\tu3\nblue\tu4\tu5\n",
    ],
)
def test_mixed_separators_in_member_lists_are_rejected(run_import, member_lists):
    assert "mixes separators" in run_import("groups", "--named", **{"member-lists": member_lists})


def test_names_with_spaces_in_member_lists_are_not_split(run_import):
    member_lists = "Team 1\tAnn Lee\tBob\nTeam 2\tAnn Lee\tCy Roe\n"
    graph = run_import("groups", "--named", **{"member-lists": member_lists})
    assert graph.ids.tolist() == ["Team 1", "Team 2"]
    assert list(graph.node_ids) == ["Ann Lee", "Bob", "Ann Lee", "Cy Roe"]


def test_trailing_tab_does_not_change_member_list_delimiter(run_import):
    graph = run_import("groups", **{"member-lists": "red 1 2\t\nblue 3 4\n"})
    assert graph.ids.tolist() == ["blue", "red"]
    assert graph.sizes.tolist() == [2, 2]


def test_unclosed_quote_in_member_lists_is_rejected(run_import):
    message = run_import("groups", "--named", **{"member-lists": 'red,1,"2\nblue,3,4\n'})
    assert "row 1: a quote is not closed" in message


@pytest.mark.parametrize("marker", ["\\N", "NULL", "#REF!"])
def test_null_marker_as_id_is_rejected(run_import, marker):
    message = run_import("tables", edges=f"{EDGES}{marker},x,y\n")
    assert f"row 4: the graph is {marker}, which marks a missing value" in message


def test_sql_null_as_label_is_rejected(run_import):
    assert "--unlabelled '\\N'" in run_import(
        "network", links=LINKS, labels="id,label\na,x\nb,\\N\n"
    )


def test_sql_null_among_numbers_is_a_missing_value(run_import):
    graph = run_import("network", links=LINKS, attributes="id,age\na,3\nb,\\N\nc,5\n")
    assert graph.instance_features[:, 0].tolist() == [3, 4, 5]


def test_na_as_id_is_reported(run_import):
    run_import("network", links="source,target\na,NA\n")
    assert "'NA' in links.csv as an id" in run_import.stdout


@pytest.mark.parametrize("node_count", [10, 30])
def test_names_as_labels_are_rejected_with_the_class_column(run_import, node_count):
    tables = {
        "links": "Source,Target\n" + "".join(f"0,{i}\n" for i in range(node_count)),
        "labels": "Id,Label,class\n"
        + "".join(f"{i},Page {i},{'xy'[i % 2]}\n" for i in range(node_count)),
    }
    assert "--columns labels:label=class" in run_import("network", **tables)
    assert run_import("network", "--columns", "labels:label=class", **tables).num_classes == 2


def test_one_label_per_class_among_unlabelled_instances_is_accepted(run_import):
    links = "source,target\n" + "".join(f"0,{i}\n" for i in range(50))
    labels = "id,label\n" + "".join(f"{i},class {i}\n" for i in range(10))
    assert run_import("network", links=links, labels=labels).num_classes == 10


@pytest.mark.parametrize(
    "options",
    [
        ["--columns", "labels:label=p,label=q"],
        ["--columns", "labels:label=p", "--columns", "labels:Label=q"],
    ],
)
def test_repeated_role_in_columns_option_is_rejected(run_import, options):
    message = run_import("network", *options, links=LINKS, labels="id,p,q\na,x,y\n")
    assert "label is given twice, as 'p' and 'q'" in message


def test_repeated_file_option_is_rejected(run_import):
    Path("more.csv").write_text(LINKS)
    assert "--links takes one file" in run_import("network", "--links", "more.csv", links=LINKS)


@pytest.mark.parametrize(
    ("kind", "tables", "expected"),
    [
        ("network", {"links": "source,target\nAnn,b\nann,c\n"}, "'Ann' and 'ann' as instance"),
        ("tables", {"edges": EDGES + "g,\xe9,e\u0301\n"}, r"'\xe9' and 'e\u0301' as node"),
        (
            "groups",
            {"members": "group,member\ng,a\ng,b\n", "friendships": "source,target\na,B\n"},
            "'b' and 'B' as node",
        ),
    ],
)
def test_id_spelling_variants_are_reported(run_import, kind, tables, expected):
    run_import(kind, **tables)
    assert expected in run_import.stdout


@pytest.mark.parametrize(
    ("kind", "tables", "expected"),
    [
        ("tables", {"edges": EDGES + "g,c,a\n"}, "edges: 1 of 2"),
        ("network", {"links": "source,target\na,b\nc,a\n"}, "links: 2 of 2"),
        (
            "groups",
            {"members": "group,member\ng,a\ng,b\n", "friendships": "source,target\nb,a\nb,a\n"},
            "friendships: 1 of 1",
        ),
    ],
)
def test_dropped_direction_is_reported(run_import, kind, tables, expected):
    run_import(kind, **tables)
    assert f"the direction, if any, of the {expected}" in run_import.stdout


@pytest.mark.parametrize("links", [LINKS, "Source,Target,Type\na,b,Undirected\n"])
def test_undirected_links_report_no_direction(run_import, links):
    run_import("network", links=links)
    assert "the direction" not in run_import.stdout


@pytest.mark.parametrize(
    ("header", "options"),
    [("smiles\n", []), ("Canonical SMILES \n", []), ("", ["--no-header", "molecules"])],
)
def test_single_column_of_cxsmiles_is_not_split(run_import, header, options):
    smiles = ["CCN", "C[C@H](N)O |&1:1|", "C[C@H](N)[C@H](C)O |&1:1,3|"]
    graph = run_import("molecules", *options, molecules=header + "\n".join(smiles))
    assert graph.ids.tolist() == smiles


def test_unnamed_column_with_values_is_reported(run_import):
    run_import("network", links=LINKS, attributes="id,,age,\na,1,2,\nb,3,4,\n")
    assert "the columns 2 (unnamed) of attributes.csv" in run_import.stdout


def test_unused_column_of_file_in_two_roles_is_reported(run_import):
    edges = "graph,source,target,label,year\ng,a,b,x,2020\n"
    run_import("tables", "--labels", "edges.csv", edges=edges)
    assert "the columns year of edges.csv" in run_import.stdout


def test_tag_in_row_without_node_is_rejected(run_import):
    message = run_import("tables", edges=EDGES, nodes="graph,node,tag\ng,a,C\ng,b,C\ng,,N\n")
    assert "row 4: the node is empty" in message


def test_unread_json_content_is_reported(run_import):
    content = '{"edges": [], "features": [["C", "C", "N"]], "label": "x", "labels": "y"}'
    write_files("in", a_json=content, b_jsonl=content, links_csv="source,target\n")
    run_import("json", "in", "--links", "in/links.csv")
    for line in ("the keys labels", "the files b.jsonl of in", "1 tokens that repeat"):
        assert line in run_import.stdout


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"edges": [], "features": {"0": [1], "0": [2]}}', "the key '0' is repeated"),
        ('{"edges": [[0, null]]}', "not a number or a string"),
    ],
)
def test_lossy_json_is_rejected(run_import, content, expected):
    write_files("in", a_json=content)
    assert expected in run_import("json", "in")


def test_unread_tu_files_are_reported(run_import):
    write_files("T", T_A_txt="1, 2", T_graph_indicator_txt="1\n1", T_node_labels_csv="1\n2")
    run_import("tu", "T")
    assert "the files T_node_labels.csv of T" in run_import.stdout


def test_tu_files_of_different_datasets_are_rejected(run_import):
    write_files("T", T_A_txt="1, 2", T_graph_indicator_txt="1\n1", U_graph_labels_txt="1")
    assert "several datasets" in run_import("tu", "T")
