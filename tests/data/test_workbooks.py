"""Workbook features that a CSV does not have."""

import zipfile
from pathlib import Path

import openpyxl
import pytest

LINKS = "source,target\na,b\nc,d\n"
HEADER = ["id", "label"]


def create_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    return workbook


def get_labels(graph):
    return [graph.class_names[index] if index >= 0 else None for index in graph.y]


def replace_in_sheet_xml(old, new):
    with zipfile.ZipFile("book.xlsx") as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    assert old in contents["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile("book.xlsx", "w") as archive:
        for name, content in contents.items():
            archive.writestr(name, content.replace(old, new))


@pytest.fixture
def import_workbook(run_import):
    """Import a network with book.xlsx as `option`. A `workbook` of None keeps the existing file."""

    def import_workbook_file(workbook, *options, option="--labels", links=LINKS):
        if workbook is not None:
            workbook.save("book.xlsx")
        return run_import("network", option, "book.xlsx", *options, links=links)

    return import_workbook_file


def test_vertically_merged_label_applies_to_every_row(import_workbook):
    workbook = create_workbook([["Title"], HEADER, ["a", "x"], ["b"], ["c", "y"], ["d"]])
    for cell_range in ("A1:B1", "B3:B4", "B5:B6"):
        workbook.active.merge_cells(cell_range)
    assert get_labels(import_workbook(workbook)) == ["x", "x", "y", "y"]


def test_horizontally_merged_value_applies_to_every_column(import_workbook):
    workbook = create_workbook([["id", "p", "q"], ["a", 1, 2], ["b", 7], ["c", 3, 4], ["d", 5, 6]])
    workbook.active.merge_cells("B3:C3")
    graph = import_workbook(workbook, option="--attributes")
    assert graph.instance_features[1].tolist() == [7, 7]


def test_error_labels_are_rejected_with_the_option_that_accepts_them(import_workbook):
    workbook = create_workbook([HEADER, ["a", "x"], ["b", "#N/A"], ["c", "#REF!"], ["d", "y"]])
    assert "--unlabelled '#N/A' --unlabelled '#REF!'" in import_workbook(workbook)
    graph = import_workbook(workbook, "--unlabelled", "#N/A", "--unlabelled", "#REF!")
    assert get_labels(graph) == ["x", None, None, "y"]


def test_error_among_numbers_is_a_missing_value(import_workbook):
    workbook = create_workbook([["id", "p"], ["a", 1], ["b", "#DIV/0!"], ["c", 3], ["d", 5]])
    graph = import_workbook(workbook, option="--attributes")
    assert graph.instance_features[:, 0].tolist() == [1, 3, 3, 5]


@pytest.mark.parametrize("option", ["--labels", "--attributes"])
def test_uncalculated_formula_is_rejected(import_workbook, option):
    workbook = create_workbook([HEADER, ["a", "x"], ["b", "=B2"]])
    assert "(label), has formulas without stored" in import_workbook(workbook, option=option)


def test_placeholder_result_of_xlsxwriter_is_rejected(import_workbook):
    create_workbook([HEADER, ["a", "x"], ["b", "=B2"]]).save("book.xlsx")
    replace_in_sheet_xml(b"</f>", b"</f><v>0</v>")
    assert "formulas without stored results" in import_workbook(None)


@pytest.mark.parametrize(("result", "expected"), [(b"y", "y"), (b"", None)])
def test_stored_formula_result_is_read(import_workbook, result, expected):
    create_workbook([HEADER, ["a", "x"], ["b", "=C1"]]).save("book.xlsx")
    replace_in_sheet_xml(b'"B3"><f>C1</f>', b'"B3" t="str"><f>C1</f><v>%s</v>' % result)
    replace_in_sheet_xml(b"</v><v />" if not openpyxl.LXML else b"</v><v></v>", b"</v>")
    assert get_labels(import_workbook(None))[:2] == ["x", expected]


def test_uncalculated_formula_in_unused_column_is_accepted(import_workbook):
    workbook = create_workbook([[*HEADER, "note"], ["a", "x", "=B2"]])
    assert get_labels(import_workbook(workbook))[0] == "x"


def test_hidden_sheet_is_reported_and_visible_sheet_is_read(import_workbook, run_import):
    workbook = create_workbook([HEADER, ["a", "x"]])
    workbook.create_sheet("lists").append(["x", "y"])
    workbook["lists"].sheet_state = "hidden"
    assert get_labels(import_workbook(workbook))[0] == "x"
    assert "the sheets lists of book.xlsx" in run_import.stdout


def test_unread_sheets_and_columns_of_shared_workbook_are_reported(run_import):
    workbook = create_workbook([["source", "target", "year"], ["a", "b", 2020]])
    workbook.active.title = "links"
    for name in ("labels", "notes"):
        workbook.create_sheet(name).append(HEADER)
    workbook.save("book.xlsx")
    run_import("network", "--links", "book.xlsx", "--labels", "book.xlsx")
    assert "the columns year of book.xlsx, sheet links" in run_import.stdout
    assert "the sheets notes of book.xlsx" in run_import.stdout


@pytest.mark.parametrize("reference", ["B1048576", "C600000"])
def test_outlying_cell_is_rejected_by_reference(import_workbook, reference):
    workbook = create_workbook([HEADER, ["a", "x"]])
    workbook.active[reference] = "outlier"
    expected = f"Error: book.xlsx, sheet Sheet, has a value in cell {reference}, far outside"
    assert expected in import_workbook(workbook)


def test_distant_formatted_cell_without_value_is_ignored(import_workbook):
    workbook = create_workbook([HEADER, ["a", "x"]])
    workbook.active["Z1048576"].number_format = "0.00"
    assert get_labels(import_workbook(workbook))[0] == "x"


def test_unknown_zero_padded_id_points_to_the_stored_number(import_workbook):
    workbook = create_workbook([HEADER, [1, "x"]])
    workbook.active["A2"].number_format = "000"
    message = import_workbook(workbook, links="source,target\n001,002\n")
    assert "'1' and '001' are different ids" in message


def test_ods_cells_merged_across_rows_are_rejected(run_import):
    def format_cell(text, attributes=""):
        return (
            f'<table:table-cell office:value-type="string" {attributes}>'
            f"<text:p>{text}</text:p></table:table-cell>"
        )

    rows = [
        format_cell("id") + format_cell("label"),
        format_cell("a") + format_cell("x", 'table:number-rows-spanned="2"'),
        format_cell("b") + "<table:covered-table-cell/>",
    ]
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(Path("book.ods"), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="S">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert "merged across rows" in run_import("network", "--labels", "book.ods", links=LINKS)
