"""Molecules, reactions, formulas and web pages as instances."""

import hashlib
import io
import tarfile
from collections import Counter
from dataclasses import replace
from pathlib import Path

import networkx as nx
import pytest

from hgbench.core.errors import UnavailableError
from hgbench.data.builders.mizar import get_series
from hgbench.data.builders.webkb import normalise_url
from hgbench.data.catalogue import Source
from hgbench.data.downloads import fetch_source, iterate_directory_members
from hgbench.data.instances.formulas import FormulaReader
from hgbench.data.instances.pages import parse_page
from hgbench.data.instances.tagged_graphs import build_hierarchical_graph


@pytest.fixture
def reader():
    pytest.importorskip("rdkit", reason="needs the molecules extra")
    from hgbench.data.instances.molecules import MoleculeReader

    return MoleculeReader()


def count_tags(graph, index=0):
    return Counter(dict(graph.to_networkx(index).nodes(data="tag")).values())


@pytest.mark.parametrize("smiles", ["CC(=O)Oc1ccccc1C(=O)O", "N#CC[C@H](Cl)[*]", "[Na+].[Cl-]"])
def test_molecule_matches_rdkit_atoms_and_bonds(reader, smiles):
    from rdkit import Chem

    molecule = Chem.MolFromSmiles(smiles)
    graph = reader.build_molecule_graph([reader.try_parse_compound(smiles).graph]).to_networkx(0)
    assert [tag for _, tag in graph.nodes(data="tag")] == [
        atom.GetSymbol() for atom in molecule.GetAtoms()
    ]
    expected_bonds = {
        (*sorted((bond.GetBeginAtomIdx(), bond.GetEndAtomIdx())), str(bond.GetBondType()).lower())
        for bond in molecule.GetBonds()
    }
    assert set(graph.edges(data="tag")) == expected_bonds


def test_reaction_contains_its_molecules_tagged_by_side(reader):
    reaction = reader.parse_reaction("CCO.O=O>>CC=O.OO")
    graph = reader.build_reaction_graph([reaction])
    assert count_tags(graph) == {"reactant C": 2, "reactant O": 3, "product C": 2, "product O": 3}
    assert nx.number_connected_components(graph.to_networkx(0)) == 4


def test_reaction_key_ignores_direction(reader):
    assert (
        reader.parse_reaction("CCO.O=O>>CC=O.OO").key
        == reader.parse_reaction("OO.O=CC>>O=O.OCC").key
        != reader.parse_reaction("CCO>>CC=O").key
    )


def test_invalid_smiles_parses_to_none(reader):
    assert reader.try_parse_compound("C1CC") is None


def test_skeleton_key_ignores_charges_and_stereochemistry(reader):
    assert reader.compute_skeleton_key("C[C@H]([NH3+])C(=O)[O-]") == reader.compute_skeleton_key(
        "NC(C)C(O)=O"
    )


def test_formula_merges_equal_subterms_and_discards_names():
    reader = FormulaReader()
    template = (
        "! [A, B] : ((v1_ring(k2_ring(A, 1)) & ~ (k2_ring(A, 1) = B)) => v1_{}(k2_ring(A, 1)))"
    )
    graph = build_hierarchical_graph(
        [reader.read(template.format(name)) for name in ("ring", "field")], reader.tags
    )
    common_tags = {"!": 1, "var": 2, "number": 1, "k/2": 1, "=": 1, "~": 1, "&": 1, "=>": 1}
    assert count_tags(graph, 0) == common_tags | {"v/1": 1}
    assert count_tags(graph, 1) == common_tags | {"v/1": 2}
    assert graph.to_networkx(0).number_of_edges() == 13


def test_series_is_extracted_from_theorem_name():
    theorems = ["t12_waybel_3", "t4_waybel27", "d1_jordan1a", "t3_fin_topo"]
    assert list(map(get_series, theorems)) == ["waybel", "waybel", "jordan", "fin_topo"]


def test_malformed_html_parses_to_standard_tree():
    page = parse_page(
        "<title>A b</title><!-- c --><ul><li><a href=' x.html'>one<li>two</ul> <script>f()</script>"
    )
    assert page.tags[:6] == ["html", "head", "title", "#text", "body", "ul"]
    assert page.text == "A b one two"
    assert page.hrefs[0] == "x.html"
    assert page.tags.count("li") == 2
    assert nx.is_tree(nx.Graph(page.edges))


def test_equivalent_urls_normalise_equally():
    assert normalise_url("http://A.edu:80/~b/index.html#top") == normalise_url("http_//a.edu_80/~b")


FILES = {"top/data/a.txt": b"one", "top/data/sub/b.txt": b"two"}
LISTING = "".join(
    f"{hashlib.sha256(content).hexdigest()}  {name[9:]}\n" for name, content in FILES.items()
)


@pytest.fixture
def fetch_archive(home, monkeypatch):
    monkeypatch.delenv("HGBENCH_MIRROR", raising=False)
    source = Source(
        "x/repository.tar", "upstream", hashlib.sha256(LISTING.encode()).hexdigest(), "data"
    )

    def write_and_fetch(files, mode="w:gz"):
        with tarfile.open("upstream", mode) as archive:
            for name, content in files.items():
                (info := tarfile.TarInfo(name)).size = len(content)
                archive.addfile(info, io.BytesIO(content))
        return fetch_source(replace(source, url=str(Path("upstream").absolute())))

    return write_and_fetch


def test_archive_checksum_covers_only_the_source_directory(fetch_archive):
    renamed = {name.replace("top", "other"): content for name, content in reversed(FILES.items())}
    path = fetch_archive(renamed | {"other/README": b"x", "other/code/data/c.txt": b"y"}, "w:bz2")
    assert {str(name): content for name, content in iterate_directory_members(path, "data")} == {
        "a.txt": b"one",
        "sub/b.txt": b"two",
    }


@pytest.mark.parametrize(
    "files",
    [
        FILES | {"top/data/a.txt": b"One"},
        FILES | {"top/data/c.txt": b""},
        {"top/data/a.txt": b"one"},
        {"top/data/a.txt": b"one", "top/data/b.txt": b"two"},
    ],
)
def test_archive_with_changed_member_is_rejected(fetch_archive, files, home):
    with pytest.raises(UnavailableError, match="SHA-256 differs"):
        fetch_archive(files)
    assert not list(home.rglob("*.tar"))
