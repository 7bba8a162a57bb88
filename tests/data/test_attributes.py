"""Instance features, from import to the methods, and the parsing of numbers and dates."""

import json
from dataclasses import replace
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import hgbench
from hgbench import HierarchicalGraph, Split, Task
from hgbench.bench.methods.discovery import get_registry
from hgbench.core.features import compute_node_inputs
from hgbench.data.files.importers import attributes

EDGES = "graph,source,target\n1,a,b\n2,a,b\n3,a,b\n"
ATTRIBUTES = "id,Mass,site\n3,30,north\n1,10,south\n"
EXPECTED_FEATURES = [[10, 0, 1, 0], [20, 0, 0, 1], [30, 1, 0, 0]]


def write_files():
    Path("in").mkdir()
    for name in "123":
        Path(f"in/{name}.json").write_text(json.dumps({"edges": [[0, 1]]}))
        nx.write_graphml(nx.path_graph(2), f"in/{name}.graphml")
    Path("in/T_A.txt").write_text("1, 2\n")
    Path("in/T_graph_indicator.txt").write_text("1\n1\n2\n3\n")
    Path("graphs").mkdir()
    for path in Path("in").glob("*.graphml"):
        path.rename(f"graphs/{path.name}")


@pytest.mark.parametrize(
    ("arguments", "tables"),
    [
        (["tables"], {"edges": EDGES}),
        (["groups"], {"members": "group,member\n1,a\n1,b\n2,b\n3,c\n"}),
        (["network"], {"links": "source,target\n1,2\n"}),
        (["molecules"], {"molecules": "id,smiles\n1,CC\n2,CO\n3,CN\n"}),
        (["graphs", "graphs"], {}),
        (["json", "in"], {}),
        (["tu", "in"], {}),
    ],
)
def test_every_importer_accepts_attributes(run_import, arguments, tables):
    write_files()
    graph = run_import(*arguments, attributes=ATTRIBUTES, **tables)
    assert graph.instance_feature_names == ("mass", "site=north", "site=south", "site=unknown")
    assert graph.instance_features.tolist() == EXPECTED_FEATURES
    assert "4 instance features: mass, site=north" in run_import.stdout


@pytest.mark.xdist_group("bert")
def test_document_table_can_provide_attributes(run_import, parser):
    documents = "id,text,year,label\n1,Dogs bark.,1950,a\n2,Cats purr.,2003,\n"
    graph = run_import("documents", "--attributes", "documents.csv", documents=documents)
    assert graph.instance_feature_names == ("year",)
    assert graph.instance_features.tolist() == [[1950], [2003]]


def test_one_file_provides_molecules_labels_and_attributes(run_import):
    table = "smiles,label,logp,note\nCC,a,1.5,x\nnonsense,b,9,y\nCO,,-0.5,z\n"
    options = "--attributes", "molecules.csv", "--drop-invalid", "--skip-column", "note"
    graph = run_import("molecules", *options, molecules=table)
    assert graph.instance_feature_names == ("logp",)
    assert graph.instance_features.tolist() == [[1.5], [-0.5]]


def test_attribute_restating_labels_is_dropped_even_with_export_metadata(run_import, cli):
    edges = "graph,source,target\n" + "".join(f"{n},a,b\n" for n in range(10))
    labels = "graph,label\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(10))
    Path("attributes.csv").write_text(
        "id,size,code\n" + "".join(f"{n},{n},{n % 2}\n" for n in range(10))
    )
    graph = run_import("tables", "--attributes", "attributes.csv", edges=edges, labels=labels)
    assert graph.instance_feature_names == ("size",)
    assert cli("export", "mine", "--out", "out")[0] == 0
    options = [
        argument for name in ("edges", "labels") for argument in (f"--{name}", f"out/{name}.csv")
    ]
    assert run_import(
        "tables", *options, "--attributes", "attributes.csv"
    ).instance_feature_names == ("size",)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("id,x\n1,5\n9,6\n", (), "row 3: there is no instance '9'"),
        ("id,x\n1,5\n1,6\n", (), "listed twice, with another x"),
        ("id,x\n1,5\n", ("--skip-column", "y"), "column 'y'"),
        ("id,x\n1,5\n2,6\n3,7\nTotal,18\n", (), "looks like a summary"),
        ("id,x\n1,01/02/2021\n2,03/04/2021\n", (), "the day or the month may come first"),
        ("id,x\n1,13/02/2021\n2,02/13/2021\n", (), "the day or the month may come first"),
        ("id,x\n1,31.02.2021\n2,01.03.2021\n", (), "'31.02.2021', which is not a valid date"),
        ('id,x\n1,"1,200"\n2,"3,400"\n', (), "decimals or thousands"),
    ],
)
def test_invalid_attributes_are_rejected(run_import, table, options, message):
    assert message in run_import("tables", *options, edges=EDGES, attributes=table)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,200.5", "3,400", "5"], [1200.5, 3400, 5]),
        (["1.200,5", "3.400", "0,5"], [1200.5, 3400, 0.5]),
        (["1,000,000", "2,500", "NA"], [1e6, 2500, 501_250]),
        (["1 200,5", "3'400", "5"], [1200.5, 3400, 5]),
        (["01.03.2021", "02.03.2021", "01.04.2021"], [0, 1, 31]),
        (["01/03/2021", "13/03/2021", "01/04/2021"], [0, 12, 31]),
        (["3/1/21", "3/13/21 12:00", "4/1/21"], [0, 12.5, 31]),
        (["1 Mar 2021", "March 3, 2021", "01-Apr-21"], [0, 2, 31]),
        (["2021/03/01", "NA", "2021/03/05"], [0, 2, 4]),
    ],
)
@pytest.mark.parametrize("delimiter", [",", ";"])
def test_localised_numbers_and_dates_are_parsed(run_import, cells, expected, delimiter):
    rows = "".join(f'{n}{delimiter}"{cell}"\n' for n, cell in enumerate(cells, 1))
    graph = run_import("tables", edges=EDGES, attributes=f"id{delimiter}x\n{rows}")
    assert graph.instance_features.ravel().tolist() == expected


@pytest.mark.parametrize("variant", ["NORTH", "north.", "\uff4eorth"])
def test_category_spelling_variants_are_reported(run_import, variant):
    run_import("tables", edges=EDGES, attributes=f"id,site\n1,north\n2,{variant}\n")
    assert "in site; kept distinct" in run_import.stdout


def test_summary_row_in_member_lists_is_rejected_unless_as_typed(run_import):
    lists = {"member-lists": "c0,1,2\nc1,2,3\nTotal,4\n"}
    assert "'Total'" in run_import("groups", **lists)
    assert len(run_import("groups", "--as-typed", **lists)) == 3


def test_dropped_link_type_is_reported(run_import):
    run_import("network", links="source,target,Type\n1,2,Directed\n")
    assert "links have no type or direction" in run_import.stdout


def test_directed_networkx_links_warn():
    with pytest.warns(UserWarning, match="no direction"):
        HierarchicalGraph.from_networkx([nx.path_graph(2)] * 2, nx.DiGraph([(0, 1)]))


def test_sparse_one_hot_features_equal_dense_ones(run_import, monkeypatch):
    rows = "".join(f"1,{n},{n / 7},c{n % 3},d{n % 5}\n" for n in range(30))
    tables = {"edges": "graph,source,target\n1,0,1\n", "nodes": f"graph,node,x,a,b\n{rows}"}
    expected = compute_node_inputs(run_import("tables", **tables))
    monkeypatch.setattr(attributes, "_MAX_DENSE_ONE_HOT_SIZE", 100)
    graph = run_import("tables", **tables)
    assert sparse.issparse(graph.features)
    assert graph.features.shape == (30, 9)
    np.testing.assert_allclose(compute_node_inputs(graph), expected, atol=1e-6)


@pytest.fixture(scope="module")
def attribute_labelled_graph():
    rng = np.random.default_rng(0)
    y = np.random.default_rng(1).permutation(400) % 2
    # With few labels, a wide network memorises the random graphs, and its score is noise.
    graph = hgbench.generate([200, 200], nodes=(7, 8), links=20)
    values = 1000 + 50 * y[:, None] + rng.normal(size=(400, 2))
    return replace(graph, y=y, class_names=("a", "b"), instance_features=values.astype("f"))


@pytest.mark.parametrize(
    "name",
    ["collective", "gcn", "gbdt-nfa", "descriptors", "gin", "gine", "seal", "gognn", "gine-sage"],
)
def test_methods_read_instance_features(attribute_labelled_graph, name):
    method_class = get_registry()[name]
    split = Split(*np.split(np.arange(400), [200, 266]))
    settings = {key: 100 for key in ("steps",) if hasattr(method_class, key)}
    (probabilities,) = method_class(**settings).fit_predict_many(
        [Task.of(attribute_labelled_graph, split)]
    )
    assert (probabilities.argmax(1) == attribute_labelled_graph.y)[split.test].mean() > 0.9


def test_instance_features_round_trip_through_pyg(attribute_labelled_graph):
    graph = attribute_labelled_graph
    raw = graph.instance_features
    standardised = (raw - raw.mean(0, dtype=float)) / raw.std(0, dtype=float)
    batch = graph.select([7, 3, 5]).pyg_batch([0, 1])
    np.testing.assert_allclose(batch.instance_features, standardised[[7, 3]], atol=1e-5)
    assert batch[1].instance_features.equal(graph[3].instance_features)
    for instances in (batch, batch.to_data_list()):
        restored = HierarchicalGraph.from_pyg(instances)
        np.testing.assert_array_equal(restored.instance_features, batch.instance_features)


def test_instance_features_round_trip_through_networkx(attribute_labelled_graph):
    graph = attribute_labelled_graph
    restored = HierarchicalGraph.from_networkx([graph.to_networkx(row) for row in (7, 3)])
    np.testing.assert_array_equal(restored.instance_features, graph.instance_features[[7, 3]])


def test_methods_learn_from_edge_tags_or_links_alone():
    y = np.arange(40) % 2
    split = Split(*np.split(np.arange(40), [10, 20]))
    edge_tag_graph = HierarchicalGraph.from_edges(
        [2] * 40, np.arange(80).reshape(-1, 2), y=y, edge_tags=y
    )
    pairs = [(a, b) for a in range(40) for b in range(a % 2, a, 2)]
    link_graph = HierarchicalGraph.from_edges([1] * 40, (), pairs, y)
    for graph, names in (
        (edge_tag_graph, ["collective", "wl-svm"]),
        (link_graph, ["gcn", "hlhg-2", "sgc"]),
    ):
        for name in names:
            (probabilities,) = get_registry()[name]().fit_predict_many([Task.of(graph, split)])
            assert (probabilities.argmax(1) == y)[split.test].all(), name
