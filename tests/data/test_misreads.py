"""Validation of files and objects that could be misinterpreted."""

from pathlib import Path

import networkx as nx
import pandas as pd
import pytest
import torch
from torch_geometric import transforms
from torch_geometric.data import Batch, Data

import hgbench
from hgbench import HGBenchError, HierarchicalGraph
from hgbench.data import catalogue

EDGES = "graph,source,target\n" + "".join(f"g{n},0,1\n" for n in range(30))


def format_labels(values):
    return "graph,label\n" + "".join(f'g{n},"{value}"\n' for n, value in enumerate(values))


def format_nodes(**columns):
    """Format a node table. Each of `columns` maps an instance and a node index to a cell."""
    rows = [
        {"graph": f"g{n}", "node": node}
        | {name: compute_cell(n, node) for name, compute_cell in columns.items()}
        for n in range(30)
        for node in range(2)
    ]
    return pd.DataFrame(rows).to_csv(index=False)


@pytest.mark.parametrize("name", ["fraud", "tag"])
@pytest.mark.parametrize("spelling", [("no", "yes"), (0, 1), ("clean", "dirty")])
def test_column_restating_labels_is_dropped(run_import, name, spelling):
    table = format_nodes(age=lambda n, node: n + node, **{name: lambda n, _: spelling[n % 2]})
    files = {"edges": EDGES, "labels": format_labels(["no", "yes"] * 10), "nodes": table}
    graph = run_import("tables", **files)
    assert graph.feature_names == ("age",)
    assert graph.node_tags is None
    assert f"column {name} of nodes.csv as an input: it restates" in run_import.stdout
    graph = run_import("tables", "--keep-column", name, **files)
    assert name in graph.feature_names or graph.node_tags is not None


def test_one_file_provides_nodes_and_labels(run_import):
    table = format_nodes(age=lambda n, _: n, fraud=lambda n, _: n % 2 if n < 4 else "")
    options = "--labels", "nodes.csv", "--columns", "labels:label=fraud"
    assert run_import("tables", *options, edges=EDGES, nodes=table).feature_names == ("age",)
    assert "the columns" not in run_import.stdout


def test_column_correlated_with_labels_is_kept_unless_skipped(run_import):
    files = {
        "edges": EDGES,
        "labels": format_labels("ab" * 15),
        "nodes": format_nodes(x=lambda n, _: n % 2 * (n > 1)),
    }
    assert run_import("tables", **files).feature_names == ("x",)
    assert run_import("tables", "--skip-column", "X", **files).features is None
    assert "'y'" in run_import("tables", "--skip-column", "y", **files)


def test_member_column_restating_labels_is_dropped(run_import):
    files = {
        "friendships": "source,target\n",
        "members": "group,member\n" + "".join(f"g{n // 2},p{n}\n" for n in range(20)),
        "labels": format_labels("ab" * 5).replace("graph", "group"),
        "features": "member,age,club\n" + "".join(f"p{n},{n},{n // 2 % 2}\n" for n in range(20)),
    }
    assert run_import("groups", **files).feature_names == ("age",)
    assert "10 instances without edges, such as 'g0'" in run_import.stdout


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        (["big", "small", "NA"], "--unlabelled 'NA'"),
        ([0.61, 2.17, 3.5, 1], "numeric targets"),
        (range(100, 130), "numeric targets"),
        (["red", "red;blue", "blue;red"], "several classes"),
        (["['a', 'b']", "['a']", "['b']"], "several classes"),
    ],
)
def test_non_class_labels_are_rejected_unless_as_typed(run_import, values, expected_message):
    files = {"edges": EDGES, "labels": format_labels(values)}
    assert expected_message in run_import("tables", **files)
    assert run_import("tables", "--as-typed", **files).num_classes == len(values)


@pytest.mark.parametrize("values", [[0.5, 1.5] * 3, [1, 2, 3], ["Law, civil", "Law, penal", "Law"]])
def test_valid_numeric_and_comma_class_names_are_accepted(run_import, values):
    assert run_import("tables", edges=EDGES, labels=format_labels(values)).num_classes == len(
        set(values)
    )


def test_unlabelled_option_masks_label(run_import):
    graph = run_import(
        "tables", "--unlabelled", "NA", edges=EDGES, labels=format_labels(["a", "NA", "b"])
    )
    assert graph.class_names == ("a", "b")
    assert graph.y[:2].tolist() == [0, -1]


def test_id_as_both_integer_and_float_is_rejected(run_import):
    assert "both '2' and '2.0'" in run_import(
        "tables", edges="graph,source,target\na,1,2.0\na,2,3.0"
    )
    assert run_import("tables", edges="graph,source,target\na,1.0,2.0\na,2.0,3.0").num_nodes == 3


def test_member_lists_passed_as_members_are_rejected(run_import):
    files = {"friendships": "1 2\n", "members": "c0\t1\t2\t3\nc1\t4\nc2\t3\t4\t5\n"}
    assert "every group one member" in run_import("groups", "--no-header", "all", **files)


def test_dates_and_timestamps_preserve_differences(run_import):
    table = format_nodes(
        day=lambda n, node: f"2021-03-{n + 1:02}", time=lambda n, node: 1700000000 + node
    )
    graph = run_import("tables", edges=EDGES, nodes=table)
    assert graph.features[:4].tolist() == [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert "'2021-02-30', which is not a valid date" in run_import(
        "tables", edges=EDGES, nodes=table.replace("03-30", "02-30")
    )


def import_tu(cli, *options, **overrides):
    Path("T").mkdir(exist_ok=True)
    contents = {
        "A": "1, 2\n3, 4",
        "graph_indicator": "1\n1\n2\n2",
        "graph_labels": "5\n6",
    } | overrides
    for name, text in contents.items():
        Path(f"T/T_{name}.txt").write_text(text)
    return cli("import", "tu", "T", "--out", "mine", *options)[2]


def test_tu_label_count_mismatch_is_rejected(cli):
    assert "3 graph labels, but its nodes end at graph 2" in import_tu(cli, graph_labels="0\n5\n6")


def test_zero_based_tu_edges_are_detected(cli):
    import_tu(cli, "--drop-unknown", A="0, 1\n2, 3")
    assert hgbench.load("mine").graph.adjacency.indices.tolist() == [1, 0, 3, 2]


def test_ragged_tu_node_labels_are_rejected(cli):
    for rows in ("0, 0\n0, 0, 1\n1, 1\n1, 1", "0, 0, 1\n0, 0\n1, 1\n1, 1"):
        assert "not in the TU format" in import_tu(cli, node_labels=rows)


def create_pyg_graph(**overrides):
    return Data(**{"x": torch.ones(2, 1), "edge_index": torch.tensor([[0, 1], [1, 0]])} | overrides)


@pytest.mark.parametrize(
    ("instances", "expected_message"),
    [
        ([create_pyg_graph(y=torch.tensor([sign])) for sign in (-1, 1)], "-1 means unknown"),
        ([transforms.ToDense(2)(create_pyg_graph())], "edges in adj"),
        ([Batch.from_data_list([create_pyg_graph(), create_pyg_graph()])], "contains a Batch"),
    ],
)
def test_lossy_pyg_conversion_is_rejected(instances, expected_message):
    with pytest.raises(HGBenchError, match=expected_message):
        HierarchicalGraph.from_pyg(instances)


@pytest.mark.parametrize("empty_index", [[], [[], []]])
def test_empty_edge_index_of_any_shape_is_accepted(empty_index):
    assert (
        HierarchicalGraph.from_pyg(
            [create_pyg_graph(), create_pyg_graph(edge_index=torch.tensor(empty_index))]
        ).num_edges
        == 1
    )


@pytest.mark.parametrize(
    ("labels", "expected_message"),
    [([-1, 1], "-1 means unknown"), (pd.Series({1: "a", 0: "b"}), "sort_index")],
)
def test_ambiguous_networkx_labels_are_rejected(labels, expected_message):
    with pytest.raises(HGBenchError, match=expected_message):
        HierarchicalGraph.from_networkx([nx.path_graph(2)] * 2, labels=labels)


def test_converters_warn_about_dropped_attributes():
    with pytest.warns(UserWarning, match="attributes edge_attr, pos are ignored"):
        HierarchicalGraph.from_pyg(
            [create_pyg_graph(pos=torch.ones(2, 3), edge_attr=torch.ones(2))]
        )
    point = nx.Graph()
    point.add_node("p", x=1.0, y=7.0)
    with pytest.warns(UserWarning, match="node attributes y are ignored"):
        HierarchicalGraph.from_networkx([point])


def test_repeated_predict_flags_only_group_without_shared_members(run_import, cli):
    rows = "".join(f"g{n},own{n}\ng{n},{'ab'[n % 2]}\n" for n in range(12)) + "lone,hermit\n"
    label_table = format_labels(["two\nlines", "b"] * 5).replace("graph", "group")
    run_import(
        "groups", friendships="source,target\n", members=f"group,member\n{rows}", labels=label_table
    )
    for _ in range(2):
        assert (
            cli("predict", "mine", "--out", "p.csv", "--method", "members-lr", "--jobs", 1)[0] == 0
        )
    flags = pd.read_csv("p.csv", index_col="id")["flag"]
    assert flags.dropna().to_dict() == {"lone": "nothing to go on"}


@pytest.mark.parametrize(
    "rows", ["name,state\nann,CA\nbob,ID\ncy,NY\n", "name,age\nann,3\nid,4\ncy,5\n"]
)
def test_value_equal_to_column_name_is_not_a_header(run_import, rows):
    message = run_import("network", links="source,target\nann,bob\n", attributes=rows)
    assert "has no column 'id'" in message


def test_title_with_comma_above_two_columns_is_skipped(run_import):
    rows = "Weights, 2021\nid,weight\nann,3\nbob,4\n"
    graph = run_import("network", links="source,target\nann,bob\n", attributes=rows)
    assert graph.instance_features.tolist() == [[3], [4]]


@pytest.mark.parametrize("delimiter", [" ", "\t", "   "])
@pytest.mark.parametrize("comment", ["# second", "# the second part", "#"])
def test_comment_within_edge_list_is_dropped(run_import, delimiter, comment):
    links = f"1{delimiter}2\n2{delimiter}3\n{comment}\n3{delimiter}4\n"
    graph = run_import("network", "--no-header", "links", links=links)
    assert graph.ids.tolist() == ["1", "2", "3", "4"]
    assert graph.num_links == 3
    assert "1 comments" in run_import.stdout


def test_hash_in_tab_delimited_row_is_a_value(run_import):
    graph = run_import("network", links="source\ttarget\na\tb\n#\tb\n")
    assert graph.ids.tolist() == ["#", "a", "b"]


def test_group_name_may_start_with_hash(run_import):
    lists = "# exported today\n#python ann bob\n#go cy di\n"
    graph = run_import("groups", "--named", **{"member-lists": lists})
    assert graph.ids.tolist() == ["#go", "#python"]


def test_networkx_edge_lists_and_unknown_headers_are_read(run_import):
    Path("graphs").mkdir()
    path = nx.path_graph(3)
    nx.write_edgelist(path, "graphs/bare.edgelist")
    nx.set_edge_attributes(path, {edge: {"weight": 1, "colour": "r"} for edge in path.edges})
    nx.write_edgelist(path, "graphs/rich.edgelist")
    Path("graphs/headed.csv").write_text("node1,node2\n0,1\n1,2\n")
    graph = run_import("graphs", "graphs")
    assert graph.sizes.tolist() == [3] * 3
    assert graph.degree_sums.tolist() == [4] * 3


def test_attributes_differing_only_in_case_are_rejected(run_import):
    Path("graphs").mkdir()
    graph = nx.Graph()
    graph.add_node(0, R=1.0, r=2.0)
    nx.write_graphml(graph, "graphs/a.graphml")
    assert "'R' and 'r'" in run_import("graphs", "graphs")


def test_tables_may_refer_to_dropped_but_not_unknown_molecules(run_import):
    molecules = "id,smiles\na,CC\nb,no molecule\nc,CO\n"
    tables = {"molecules": molecules, "labels": "id,label\na,x\nb,y\nc,y\n"}
    graph = run_import("molecules", "--drop-invalid", **tables, links="source,target\na,b\na,c\n")
    assert graph.y.tolist() == [0, 1]
    assert graph.num_links == 1
    message = run_import("molecules", "--drop-invalid", **tables, links="source,target\nb,d\n")
    assert "there is no instance 'd'" in message


def test_parallel_edges_keep_last_tag_in_sort_order():
    graph = nx.MultiGraph([(0, 1, {"tag": "b"}), (0, 1, {"tag": "a"}), (1, 2, {"tag": "a"})])
    converted = HierarchicalGraph.from_networkx([graph], [])
    assert [converted.edge_tag_names[tag] for tag in converted.edge_tags] == ["b", "b", "a", "a"]


def test_masking_labels_of_selection_preserves_inputs(toy):
    selected = toy.graph.select([3, 4])
    assert torch.equal(selected.with_labels()[0].x, toy.graph[3].x)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("qq-sim:scale=10%", "scale must be a number, not '10%'"),
        ("synthetic:homophily=0,5", "homophily must be a number"),
        ("synthetic:nodes=20", "nodes must be a list of numbers"),
        ("synthetic:skeleton=generate", "generated"),
    ],
)
def test_invalid_recipe_value_is_rejected(name, message):
    with pytest.raises(HGBenchError, match=message):
        hgbench.load(name)


def test_fingerprint_ignores_file_named_like_recipe_value():
    entry = catalogue.get_entry("synthetic")
    before = entry.derive_id({"skeleton": "cora"})
    Path("cora").write_text("a file of the same name")
    assert entry.derive_id({"skeleton": "cora"}) == before
