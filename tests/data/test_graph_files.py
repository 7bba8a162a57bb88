"""Every part of a graph file or an archive is read, listed as dropped, or rejected."""

import io
import tarfile
import zipfile
from pathlib import Path

import networkx as nx
import pytest

PATH_EDGES = '<edge source="a" target="b"/><edge source="b" target="c"/>'
BARE_NODES = '<node id="a"/><node id="b"/><node id="c"/>'


def build_graphml(nodes=BARE_NODES, edges=PATH_EDGES, keys="", after=""):
    return (
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns" '
        f'xmlns:y="http://www.yworks.com/xml/graphml">{keys}'
        f'<graph edgedefault="undirected">{nodes}{edges}</graph>{after}</graphml>'
    )


def build_gexf(nodes=BARE_NODES, edges=PATH_EDGES, attributes="", namespace="gexf.net/1.3"):
    return (
        f'<gexf xmlns="http://{namespace}"><graph><attributes class="node">{attributes}'
        f"</attributes><nodes>{nodes}</nodes><edges>{edges}</edges></graph></gexf>"
    )


def build_gml(*node_attributes, edges=((0, 1), (1, 2)), after=""):
    nodes = [f"node [ id {index} {text} ]" for index, text in enumerate(node_attributes)]
    pairs = [f"edge [ source {source} target {target} ]" for source, target in edges]
    return "\n".join(["graph [", *nodes, *pairs, "]", after])


def build_nodes(template, values):
    return "".join(
        f'<node id="{node_id}">{template.format(value)}</node>'
        for node_id, value in zip("abc", values, strict=True)
    )


def get_tags(graph):
    return [graph.node_tag_names[tag] for tag in graph.node_tags]


def get_dropped(run_import):
    return " ".join(run_import.stdout.partition("Dropped")[2].split())


@pytest.fixture
def import_file(run_import):
    def write_and_import(suffix, text, *options):
        Path("in").mkdir(exist_ok=True)
        Path(f"in/one.{suffix}").write_text(text)
        return run_import("graphs", "in", *options)

    return write_and_import


@pytest.mark.parametrize("domain", ['for="node"', 'for="all"', ""])
def test_graphml_defaults_fill_missing_values(import_file, domain):
    keys = f'<key id="q" {domain} attr.name="charge" attr.type="int"><default>0</default></key>'
    nodes = build_nodes("{}", ['<data key="q">5</data>', "", ""])
    graph = import_file("graphml", build_graphml(nodes, keys=keys))
    assert graph.features.ravel().tolist() == [5, 0, 0]


def test_graphml_default_fills_missing_edge_tags(import_file):
    keys = '<key id="t" for="edge" attr.name="tag" attr.type="string"><default>s</default></key>'
    edges = '<edge source="a" target="b"><data key="t">d</data></edge><edge source="b" target="c"/>'
    assert import_file("graphml", build_graphml(edges=edges, keys=keys)).edge_tag_names == (
        "d",
        "s",
    )


def test_gexf_defaults_fill_missing_values(import_file):
    attributes = '<attribute id="0" title="q" type="short"><default>0</default></attribute>'
    nodes = build_nodes("{}", ['<attvalues><attvalue for="0" value="5"/></attvalues>', "", ""])
    graph = import_file("gexf", build_gexf(nodes, attributes=attributes))
    assert graph.features.ravel().tolist() == [5, 0, 0]


def test_nested_graphml_is_flattened(import_file):
    nested_graph = '<graph><node id="d"/><node id="e"/><edge source="d" target="e"/></graph>'
    graph = import_file("graphml", build_graphml(build_nodes("{}", ["", nested_graph, ""])))
    assert graph.num_nodes == 5
    assert graph.num_edges == 3


def test_graph_tool_hexadecimal_floats_are_read(import_file, run_import):
    keys = (
        '<key id="m" for="node" attr.name="mass" attr.type="float"/>'
        '<key id="p" for="node" attr.name="pos" attr.type="vector_float"/>'
    )
    template = '<data key="m">{}</data><data key="p">0x1p+0, 0x1p+1</data>'
    nodes = build_nodes(template, ["0x1.8p+1", "-0x1p-1", "2"])
    graph = import_file("graphml", build_graphml(nodes, keys=keys))
    assert graph.features.ravel().tolist() == [3, -0.5, 2]
    assert "attributes pos" in get_dropped(run_import)


def test_gml_exponents_are_read_outside_strings(import_file):
    nodes = 'mass 1e-05 tag "1e5"', 'mass -2E+3 tag "1e5"', 'mass 1.5e2 tag "# x"'
    graph = import_file("gml", build_gml(*nodes))
    assert graph.feature_names == ("mass",)
    assert graph.features.ravel() == pytest.approx([1e-5, -2000, 150])
    assert get_tags(graph) == ["1e5", "1e5", "# x"]


def test_gml_nan_is_a_missing_value(import_file):
    graph = import_file("gml", build_gml("mass 2", "mass NaN", "mass 4"))
    assert graph.features.ravel().tolist() == [2, 3, 4]


def test_gml_node_names_become_node_ids(import_file):
    graph = import_file("gml", build_gml('label "1"', 'label "2"', 'label "3"'))
    assert graph.features is None
    assert graph.node_ids.arrow.to_pylist() == ["1", "2", "3"]


def test_labels_are_tags_if_any_file_repeats_one(import_file):
    import_file("gml", build_gml('label "C"', 'label "N"', 'label "O"'))
    Path("in/one.gml").rename("in/first.gml")
    graph = import_file("gml", build_gml('label "C"', 'label "C"', 'label "O"'))
    assert get_tags(graph) == list("CNOCCO")


def test_numeric_label_equal_to_its_node_id_is_kept(import_file):
    graph = import_file("gml", build_gml('label "0"', 'label "7"', 'label "7"'))
    assert graph.features.ravel().tolist() == [0, 7, 7]


def test_keep_column_makes_distinct_labels_tags(import_file):
    text = build_gml('label "C"', 'label "N"', 'label "O"')
    assert get_tags(import_file("gml", text, "--keep-column", "label")) == list("CNO")


def test_gexf_attribute_titled_label_is_read(import_file):
    nodes = build_nodes('<attvalues><attvalue for="0" value="{}"/></attvalues>', "CNC")
    attributes = '<attribute id="0" title="label" type="string"/>'
    assert get_tags(import_file("gexf", build_gexf(nodes, attributes=attributes))) == list("CNC")


def test_yed_captions_are_tags_and_its_drawing_is_dropped(import_file, run_import):
    template = (
        '<data key="d"><y:ShapeNode><y:Geometry x="1" y="2"/><y:NodeLabel>{}</y:NodeLabel>'
        '<y:Shape type="ellipse"/></y:ShapeNode></data>'
    )
    keys = '<key for="node" id="d" yfiles.type="nodegraphics"/>'
    graph = import_file("graphml", build_graphml(build_nodes(template, "CNC"), keys=keys))
    assert get_tags(graph) == list("CNC")
    assert graph.features is None
    assert "nodegraphics" in get_dropped(run_import)


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        ("r g b size x y mass", (), ("mass",)),
        ("r g b size x y mass", ("--keep-column", "x"), ("mass", "x")),
        ("r g b size x y mass", ("--skip-column", "x"), ("mass",)),
        ("SUID selected mass", (), ("mass",)),
        ("root_index mass", (), ("mass",)),
        ("x y", (), ("x", "y")),
    ],
)
def test_editor_attributes_are_not_features(import_file, names, options, expected):
    graph = nx.path_graph(3)
    for name in names.split():
        nx.set_node_attributes(graph, {0: 1, 1: 2, 2: 4}, name)
    text = "\n".join(nx.generate_graphml(graph))
    assert import_file("graphml", text, *options).feature_names == expected


READABLE_PATHS = {
    "gephi-namespace": ("gexf", build_gexf(namespace="www.gexf.net/1.3"), "nothing"),
    "gexf-mixed-directions": (
        "gexf",
        build_gexf(edges=PATH_EDGES.replace("/>", ' type="directed"/>', 1)),
        "direction",
    ),
    "graphml-mixed-directions": (
        "graphml",
        build_graphml(edges=PATH_EDGES.replace("/>", ' directed="true"/>', 1)),
        "direction",
    ),
    "gexf-open-spell": (
        "gexf",
        build_gexf(build_nodes("{}", ['<spells><spell start="1"/></spells>', "", ""])),
        "spells",
    ),
    "gexf-list": (
        "gexf",
        build_gexf(
            build_nodes('<attvalues><attvalue for="0" value="[{}, 2]"/></attvalues>', "123"),
            attributes='<attribute id="0" title="charge" type="listfloat"/>',
        ),
        "charge",
    ),
    "graphml-two-values": (
        "graphml",
        build_graphml(
            build_nodes('<data key="q">{}</data><data key="q">9</data>', "123"),
            keys='<key id="q" for="node" attr.name="charge" attr.type="int"/>',
        ),
        "charge",
    ),
    "graphml-graph-attribute": (
        "graphml",
        build_graphml(
            BARE_NODES + '<data key="y">2001</data>',
            keys='<key id="y" for="graph" attr.name="year" attr.type="int"/>',
        ),
        "year",
    ),
    "graphml-port": ("graphml", build_graphml(build_nodes('<port name="{}"/>', "xyz")), "port"),
    "graphml-repeated-edge-id": (
        "graphml",
        build_graphml(edges=PATH_EDGES + '<edge id="e" source="a" target="b"/>' * 2),
        "2 edges that repeat",
    ),
    "gml-repeated-edge": (
        "gml",
        build_gml("", "", "", edges=[(0, 1), (1, 2), (0, 1)]),
        "repeat",
    ),
    "gml-drawing": ("gml", build_gml(*["graphics [ x 1 ]"] * 3), "graphics"),
    "gml-list": ("gml", build_gml(*["shift 1 shift 2"] * 3), "shift"),
    "gml-trailing-key": ("gml", build_gml("", "", "", after="year 2001"), "year"),
    "commas": ("csv", "0,1,{}\n1,2,{'a': 1, 'b': 2}\n", "attributes a, b"),
    "tabs": ("tsv", "New York\tb\t{}\nb\tc\t{}\n", "direction"),
    "numpy": ("edgelist", "a b {'w': np.float64(0.5)}\nb c {'w': nan}\n", "attributes w"),
    "hash": ("edgelist", "C# b {'colour': '#fff'}\nb c {}\n# end\n", "comments"),
}


@pytest.mark.parametrize("case", READABLE_PATHS)
def test_path_graph_is_read_and_dropped_content_is_listed(import_file, run_import, case):
    suffix, text, expected = READABLE_PATHS[case]
    graph = import_file(suffix, text)
    assert graph.num_nodes == 3
    assert graph.num_edges == 2
    assert graph.features is None and graph.node_tags is None
    assert expected in get_dropped(run_import)


def test_numpy_string_is_an_edge_tag(import_file):
    graph = import_file("edgelist", "a b {'tag': np.str_('d')}\nb c {'tag': 's'}\n")
    assert graph.edge_tag_names == ("d", "s")


REJECTED_FILES = {
    "second-graph": ("graphml", build_graphml(after="<graph/>"), "2 graphs"),
    "graphml-repeated-node": ("graphml", build_graphml(BARE_NODES * 2), "2 nodes have the id 'a'"),
    "gexf-repeated-node": ("gexf", build_gexf(BARE_NODES * 2), "2 nodes have the id 'a'"),
    "no-target": ("gexf", build_gexf(edges='<edge source="a"/>'), "edge 1 has no"),
    "gml-node-outside": ("gml", build_gml("", "", "", after="node [ id 3 ]"), "outside graph"),
    "gml-nested": ("gml", build_gml("", "", "graph [ node [ id 3 ] ]"), "graph inside a node"),
    "space-in-id": ("edgelist", "a b {}\nNew York b {}\n", "line 2 must have 2 node ids"),
    "single-id": ("edgelist", "a b {}\nc\nb d {}\n", "line 2 must have 2 node ids"),
}


@pytest.mark.parametrize("case", REJECTED_FILES)
def test_file_that_would_lose_nodes_or_edges_is_rejected(import_file, case):
    suffix, text, expected = REJECTED_FILES[case]
    assert expected in import_file(suffix, text)


def write_zip(name=b"cafXX", flags=0, compression=0):
    """Patch the headers of a one-member zip, since `zipfile` writes none of these variants."""
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.writestr("X" * len(name) + ".csv", "source,target\na,b\n")
    content = bytearray(Path("in.zip").read_bytes().replace(b"X" * len(name), name))
    for offset in (6, content.index(b"PK\x01\x02") + 8):
        content[offset] = flags
        content[offset + 2] = compression
    Path("in.zip").write_bytes(content)


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_zip_name_without_utf8_flag_is_decoded(run_import, encoding):
    write_zip("café".encode(encoding))
    assert run_import("graphs", "in.zip").ids.tolist() == ["café"]


@pytest.mark.parametrize(
    ("header", "expected"), [({"flags": 1}, "is encrypted"), ({"compression": 9}, "compression")]
)
def test_unreadable_zip_member_is_named(run_import, header, expected):
    write_zip(**header)
    assert expected in run_import("graphs", "in.zip")


@pytest.mark.parametrize("link_type", [tarfile.LNKTYPE, tarfile.SYMTYPE])
def test_tar_link_is_an_instance(run_import, link_type):
    content = b"source,target\na,b\n"
    file = tarfile.TarInfo("a.csv")
    file.size = len(content)
    link = tarfile.TarInfo("b.csv")
    link.type = link_type
    link.linkname = file.name
    with tarfile.open("in.tar", "w") as archive:
        archive.addfile(file, io.BytesIO(content))
        archive.addfile(link)
    assert run_import("graphs", "in.tar").sizes.tolist() == [2, 2]


def test_dangling_link_in_directory_is_rejected(import_file):
    Path("in").mkdir()
    Path("in/two.csv").symlink_to("missing.csv")
    assert "two.csv is a link" in import_file("csv", "source,target\na,b\n")
