"""SMILES, reaction SMILES, SMILES files and SDF are read completely, or the cause is named."""

import gzip
import tracemalloc
from pathlib import Path

import pytest

from tests.helpers import assert_same_graph

Chem = pytest.importorskip("rdkit.Chem", reason="needs the molecules extra")


def format_table(*smiles):
    return "id,smiles\n" + "".join(f'm{index},"{text}"\n' for index, text in enumerate(smiles))


def format_record(title, smiles, fields="", v3000=False):
    molecule = Chem.MolFromSmiles(smiles, sanitize=False)
    molecule.UpdatePropertyCache(strict=False)
    molecule.SetProp("_Name", title)
    return f"{Chem.MolToMolBlock(molecule, forceV3000=v3000)}{fields}$$$$\n"


def format_sdf(fields="> <label>\ny\n\n", smiles="CCN", v3000=False):
    """Return three records, of which the second has `fields` and `smiles`."""
    return (
        format_record("a", "CC", "> <label>\nx\n\n")
        + format_record("b", smiles, fields, v3000)
        + format_record("c", "CCCO", "> <label>\nx\n\n")
    )


def get_labels(graph):
    return dict(zip(graph.ids.tolist(), (graph.class_names[y] for y in graph.y), strict=True))


@pytest.fixture
def import_file(run_import):
    def write_and_import(name, content, *options):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return run_import("molecules", "--molecules", name, *options)

    return write_and_import


def test_dative_bonds_are_kept_in_any_atom_order(run_import):
    table = format_table("CN(C)(C)[Pt]", "[Pt]N(C)(C)C", "[NH3][Pt]([NH3])(Cl)Cl", "CCCN->[Cu]")
    graph = run_import("molecules", molecules=table)
    assert [graph.to_networkx(index).number_of_edges() for index in range(4)] == [4] * 4
    assert graph.edge_tag_names == ("single",)


def test_memory_is_linear_in_atom_count(run_import):
    run_import("molecules", molecules=format_table("CC"))  # Excludes module imports from the peak.
    tracemalloc.start()
    try:
        graph = run_import("molecules", molecules=format_table("C" * 2500))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert graph.num_edges == 2499
    assert peak_bytes < 8 * 2500**2 / 2


def test_chain_at_atom_limit_is_read(run_import):
    assert run_import("molecules", molecules=format_table("C" * 20_000)).num_edges == 19_999


def test_sdf_macromolecule_is_read(import_file):
    molecule = Chem.MolFromSmiles("C" * 2001, sanitize=False)
    Chem.SanitizeMol(molecule)
    molecule.AddConformer(Chem.Conformer(2001))
    assert import_file("m.sdf", Chem.MolToMolBlock(molecule, includeStereo=False)).num_edges == 2000


def test_atom_count_above_limit_is_rejected(run_import):
    message = run_import("molecules", molecules=format_table("C" * 20_001))
    assert "20,001 atoms; the limit is 20,000" in message


def test_summary_names_what_the_graph_omits(run_import):
    run_import("molecules", molecules=format_table("C[C@H]([NH3+])O"))
    assert "charges, stereochemistry" in run_import.stdout


@pytest.mark.parametrize(
    "smiles",
    ["CC(=O)O c1ccccc1", "NO DATA", "CC\nO", "CC\tO", "CC\xa0O", "CCé", "CC |$a;$| O", "C>>CO CC"],
)
def test_text_after_smiles_is_rejected(run_import, smiles):
    valid = "C>>O" if ">" in smiles else "CO"
    message = run_import("molecules", molecules=format_table(valid, smiles))
    assert f"cannot read {smiles!r}" in message
    assert "whitespace or non-ASCII" in message


@pytest.mark.parametrize(
    ("smiles", "node_count", "edge_count"),
    [
        ("CCBr.[Na+].[OH-]>>CCO |f:1.2|", 8, 4),
        ("CCBr.[Na+].[OH-]>[K+].[I-]>CCO |f:1.2,3.4|", 10, 4),
        ("N.[Pt]>>N->[Pt]", 4, 1),
        ("(CC.O)>>CCO", 6, 3),
        ("CC . [H]O[H] >> CCO", 6, 3),
    ],
)
def test_reaction_has_all_atoms_and_bonds(run_import, smiles, node_count, edge_count):
    graph = run_import("molecules", molecules=format_table(smiles))
    assert graph.num_nodes == node_count
    assert graph.num_edges == edge_count


def test_invalid_valence_in_reaction_is_named(run_import):
    assert "valence" in run_import("molecules", molecules=format_table("C(C)(C)(C)(C)C>>C"))


@pytest.mark.parametrize(
    ("header", "separator", "options"),
    [
        ("", " ", ["--no-header", "molecules", "--columns", "molecules:smiles=1,id=2"]),
        ("", " ", []),
        ("# A comment\n", "\t", []),
        ("smiles zinc_id\n", " ", ["--columns", "molecules:id=zinc_id"]),
    ],
)
def test_smiles_file_name_is_rest_of_line(import_file, header, separator, options):
    rows = {"CC(=O)O": "acetic acid", "C[C@H](N)O |&1:1|": 'b "1,2"', "CCO": "ethanol"}
    text = header + "".join(f"{smiles}{separator}{name}\n" for smiles, name in rows.items())
    graph = import_file("m.smi", text, *options)
    assert graph.ids.tolist() == list(rows.values())
    assert graph.sizes.tolist() == [4, 4, 3]


def test_invalid_first_line_of_smiles_file_is_not_a_header(import_file):
    graph = import_file("m.smi", "C(C)(C)(C)(C)C a\nCO b\n", "--drop-invalid")
    assert graph.ids.tolist() == ["b"]


def test_smiles_file_with_label_column_is_a_table(import_file):
    options = "--no-header", "molecules", "--columns", "molecules:smiles=1,id=2,label=3"
    assert get_labels(import_file("m.smi", "CC a x\nCO b y\n", *options)) == {"a": "x", "b": "y"}


@pytest.mark.parametrize(
    "fields",
    [
        "> <note>\nfirst\n\nsecond\n\n> <label>\ny\n\n",
        "> <label>\ny\n",
        "> <note>\nfirst\n> <label>\ny\n\n",
        "> <note>\n>100\n \n>  <label>  (2) \ny\n\n\n",
        "> <note>\n\n> 25 <label>\ny\n\n",
    ],
)
def test_sdf_keeps_all_records_and_fields(import_file, fields):
    assert get_labels(import_file("m.sdf", format_sdf(fields))) == {"a": "x", "b": "y", "c": "x"}


SDF_VARIANTS = {
    "trailing blank line": lambda text: (text + "\n").encode(),
    "no final delimiter": lambda text: text.removesuffix("\n$$$$\n").encode(),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "V3000": lambda text: format_sdf(v3000=True),
}


@pytest.mark.parametrize("variant", SDF_VARIANTS)
def test_sdf_variant_equals_clean_file(import_file, variant):
    expected = import_file("m.sdf", format_sdf())
    assert_same_graph(import_file("m.sdf", SDF_VARIANTS[variant](format_sdf())), expected)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_sdf_is_decoded_with_encoding_option(import_file, encoding):
    content = gzip.compress(format_sdf("> <label>\nµ\n\n").encode(encoding))
    assert get_labels(import_file("m.sdf.gz", content, "--encoding", encoding))["b"] == "µ"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"smiles": "C(C)(C)(C)(C)C"}, "valence"),
        ({"smiles": ""}, "no atoms"),
        ({"fields": "> <label>\nx\n\n> <label>\ny\n\n"}, "'label' occurs 2 times"),
        ({"fields": "stray\n\n> <label>\ny\n\n"}, "lines after 'M  END'"),
        ({"fields": "> <label>\ny\n\n> DT7\n1\n\n"}, "has no <name>"),
        ({"fields": "> <label>\ny\n\nd\n\n\n  0  0\nM  END\n"}, "expected one 'M  END'"),
    ],
)
def test_invalid_sdf_record_is_named_with_cause(import_file, options, cause):
    message = import_file("m.sdf", format_sdf(**options))
    assert "m.sdf (record 2), 'b'" in message
    assert cause in message


@pytest.mark.parametrize("id_is_title", [True, False])
def test_drop_invalid_omits_labels_of_invalid_record(import_file, id_is_title):
    text = "".join(
        format_record(name, smiles)
        if id_is_title
        else format_record("", smiles, f"> <ID>\n{name}\n\n")
        for name, smiles in {"a": "CC", "b": "C(C)(C)(C)(C)C", "c": "CO"}.items()
    )
    Path("labels.csv").write_text("id,label\na,x\nb,y\nc,y\n")
    graph = import_file("m.sdf", text, "--labels", "labels.csv", "--drop-invalid")
    assert get_labels(graph) == {"a": "x", "c": "y"}


def test_unused_sdf_titles_and_smiles_field_are_reported(import_file, run_import):
    import_file("m.sdf", format_record("a", "CC", "> <SMILES>\nCC\n\n") + format_record("a", "CO"))
    assert "the titles of m.sdf" in run_import.stdout
    assert "the field SMILES of m.sdf" in run_import.stdout


def test_sdf_fields_serve_as_attributes(import_file):
    text = "".join(
        format_record(name, smiles, f"> <weight>\n{weight}\n\n")
        for name, smiles, weight in [("a", "CC", 30), ("b", "", 0), ("c", "CO", 32)]
    )
    graph = import_file("m.sdf", text, "--attributes", "m.sdf", "--drop-invalid")
    assert graph.instance_features.tolist() == [[30], [32]]
