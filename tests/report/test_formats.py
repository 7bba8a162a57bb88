import csv
import io
import json
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from typer.main import get_command

import hgbench
from hgbench.bench.results.queries import load_leaderboards
from hgbench.cli import app
from hgbench.core.strings import Strings
from hgbench.data import catalogue
from hgbench.data.loading import load
from hgbench.maintenance.command_reference import render_command_reference
from hgbench.maintenance.pages import render_generated_files
from hgbench.report import graph_drawing

SPECIAL_CHARACTERS = r"=<b>[red]a|b_c_$\d$&#"


@pytest.fixture
def render_leaderboard(toy, cli):
    for split in range(3):
        hgbench.record(toy, toy.graph.y, split, SPECIAL_CHARACTERS)
        hgbench.record(toy, np.where(np.arange(60) < 20 * split, 0, toy.graph.y), split, "[plain]")
    return lambda format, *extra_datasets: cli(
        "leaderboard", toy.folder, *extra_datasets, "--format", format
    )[1]


def test_user_text_is_escaped(render_leaderboard):
    assert f"  {SPECIAL_CHARACTERS}  " in render_leaderboard("table")
    assert (
        next(csv.DictReader(io.StringIO(render_leaderboard("csv"))))["method"]
        == f"'{SPECIAL_CHARACTERS}"
    )
    cells = [
        token
        for token in MarkdownIt().enable("table").parse(render_leaderboard("markdown"))
        if token.type == "inline"
    ]
    assert [("text", SPECIAL_CHARACTERS)] in [
        [(child.type, child.content) for child in cell.children] for cell in cells
    ]


def test_latex_compiles(render_leaderboard):
    table = render_leaderboard("latex", "synthetic-cora")
    assert r"\textbf{100.0} $\pm$ 0.0 & -- \\" in table
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex with booktabs")
    Path("t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{table}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], check=True, stdin=subprocess.DEVNULL)


@pytest.fixture
def page():
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    playwright = pytest.importorskip("playwright.sync_api")
    if not browser:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=browser).new_page(
            permissions=["clipboard-read", "clipboard-write"]
        )


def test_full_page_works_in_mobile_viewport(page):
    Path("page.html").write_text(hgbench.leaderboard(format="html"))
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(Path("page.html").absolute().as_uri())
    assert page.locator("h2:visible").first.text_content() == "Overall, on 7 datasets"
    page.get_by_role("link", name="Its card").first.click()
    assert "Licence" in page.locator("#card-2").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("[...document.links].every(link => document.querySelector(link.hash))")
    for level in ("both", "instances", "neither"):
        page.uncheck(f"input[value={level}]")
    names = page.locator("#board-1 td.method:visible").all_text_contents()
    assert sorted(names) == ["deepwalk", "label-propagation"]
    page.check("input[value=both]")
    page.select_option("#metric", "log_loss")
    best = hgbench.leaderboard("arxiv", metric="log_loss").iloc[0]
    cells = page.locator("#board-2 tbody tr:visible").first.locator("td").all_text_contents()
    assert (cells[1], cells[3]) == (best["method"], f"{best['mean']:.3f}")


def test_page_sorts_and_copies_without_network_requests(render_leaderboard, page):
    from playwright import sync_api as playwright

    Path("page.html").write_text(render_leaderboard("html", "synthetic-cora"))
    errors = []
    requests = []
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
    page.goto(Path("page.html").absolute().as_uri())
    assert page.locator("#board-1 tbody td").nth(1).text_content() == SPECIAL_CHARACTERS
    header = page.locator("#board-2 th:visible").all_text_contents()
    for name, descending in (("seconds", False), ("seconds", True), ("rank", False)):
        page.locator("#board-2").get_by_role("button", name=name).click()
        column = page.locator(
            f"#board-2 td:visible:nth-child({header.index(name) + 1})"
        ).all_text_contents()
        values = [float(cell.strip("= ")) for cell in column]
        assert len(values) > 10
        assert values == sorted(values, reverse=descending)
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [
        True,
        True,
    ]
    page.click("#copy")
    playwright.expect(page.locator("#copy")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()").startswith("@software{hgbench")
    assert not errors
    assert set(requests) <= {"file", "data"}


@pytest.mark.parametrize("index", [0, 59])
def test_drawing_renders_user_text_literally(toy, index):
    names = (SPECIAL_CHARACTERS, "_b", "c")
    graph = replace(
        toy.graph,
        class_names=names,
        node_texts=Strings.from_values([SPECIAL_CHARACTERS] * toy.graph.num_nodes),
    )
    graph_drawing.draw_instance(
        graph, index, Path("p.svg"), np.random.default_rng(0).random(graph.num_nodes)
    )
    svg_text = Path("p.svg").read_text()
    assert r"=&lt;b&gt;[red]a|b_c_$\d$&amp;#" in svg_text
    assert index or ">_b<" in svg_text


def test_missing_glyphs_print_one_message(toy, capsys, recwarn):
    graph = replace(toy.graph, class_names=("\U00013000", "\U00013001", "c"))
    for name, message_count in (("p.png", 1), ("p.svg", 0)):
        graph_drawing.draw_instance(graph, 0, Path(name), None)
        assert capsys.readouterr().err.count("as boxes") == message_count
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


def test_plot_draws_instance_without_nodes(toy, cli):
    empty_dataset = load(
        replace(toy, graph=hgbench.HierarchicalGraph.from_edges([0] * 60, y=toy.graph.y))
    )
    assert cli("plot", empty_dataset.folder, "--instance", 3, "--out", "empty.png")[0] == 0


def test_plot_shows_attention(toy, cli):
    options = ("--instance", 3, "--method", "sage", "--set", "epochs=2", "--out", "a.svg")
    assert cli("plot", toy.folder, *options)[0] == 0
    assert "size shows attention" in Path("a.svg").read_text()


def test_plot_draws_embeddings(toy, cli):
    assert cli("plot", toy.folder, "--embeddings", "--set", "steps=5", "--out", "e.svg")[0] == 0
    assert Path("e.svg").read_text().count("<use") >= 60


def test_plot_rejects_invalid_options(toy, cli):
    assert "no instance 'x'" in cli("plot", toy.folder, "--instance", "x")[2]
    assert "needs --method" in cli("plot", toy.folder, "--instance", 3, "--set", "a=1")[2]


def test_generated_files_are_current():
    """If not, run `hgbench maintain pages`."""
    expected = render_generated_files(
        {leaderboard.dataset: leaderboard for leaderboard in load_leaderboards((), None)},
        render_command_reference(get_command(app)),
    )
    assert [
        str(path) for path, text in expected.items() if path.read_text(encoding="utf-8") != text
    ] == []


@pytest.mark.parametrize("name", catalogue.list_names())
def test_croissant_metadata_is_valid(name):
    mlcroissant = pytest.importorskip("mlcroissant")
    path = catalogue.get_entry(name).directory / "croissant.json"
    metadata = mlcroissant.Dataset(path).metadata
    assert not metadata.ctx.issues.errors
    assert len(metadata.distribution) == len(json.loads(path.read_text())["distribution"])
    assert metadata.url.startswith("https://")
    assert metadata.creators[0].name
    assert all(getattr(terms, "url", terms).startswith("https://") for terms in metadata.license)
