import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import hgbench
from hgbench.core.errors import UnavailableError
from hgbench.data import loading
from hgbench.system.paths import RESOURCE_DIRECTORY


def find_heavy_imports(code):
    probe = (
        f"import sys\ntry:\n {code}\nexcept SystemExit as stop:\n assert not "
        "stop.code\nprint('\\n', *sys.modules)"
    )
    stdout = subprocess.run(
        [sys.executable, "-c", probe], capture_output=True, text=True, check=True
    ).stdout
    return {"torch", "numba", "sklearn", "pandas", "scipy"} & set(stdout.splitlines()[-1].split())


@pytest.mark.parametrize(
    "arguments", [["--help"], ["list"], ["info", "arxiv"], ["info", "seal"], ["leaderboard"]]
)
def test_light_commands_import_nothing_heavy(arguments):
    code = f"sys.argv[1:] = {arguments}; import hgbench.cli; hgbench.cli.main()"
    assert find_heavy_imports(code) <= ({"scipy"} if arguments == ["leaderboard"] else set())


def test_loading_imports_no_torch(toy, monkeypatch):
    # A first load checks the content, for which pyarrow imports pandas.
    monkeypatch.setattr("hgbench.data.store._MTIME_RESOLUTION_SECONDS", -1)
    hgbench.load(toy.folder)
    assert find_heavy_imports(f"import hgbench; hgbench.load({str(toy.folder)!r})") == {"scipy"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run synthetik", "Did you mean 'synthetic'"),
        ("run --method sael", "Did you mean 'seal'"),
        ("run --method seal --set alpah=1", "Did you mean 'alpha'"),
        ("run --set alpha", "key=value"),
        ("run --split 7", "splits 0 to 4"),
        ("run --method tfidf-lr", "needs texts"),
        ("run --method nowhere.py", "does not exist"),
        ("run --device cuda:99", "finds no cuda:99"),
        ("run ./nowhere", "not a dataset directory"),
        ("info coraa", "Did you mean 'cora'"),
        ("leaderboard --format tex", "Did you mean 'latex'"),
        ("leaderboard cora --method gcnn", "Did you mean 'gcn'"),
        ("leaderboard qq", "no results"),
        ("verify nowhere", "no such results"),
        ("new-baseline seal", "exists"),
    ],
)
def test_invalid_arguments_print_one_error(cli, arguments, message):
    status, stdout, stderr = cli(*arguments.split())
    assert (status, stdout) == (1, "")
    assert message in stderr


def test_run_all_skips_unavailable_datasets(cli, monkeypatch):
    load = loading.load

    def load_offline(name):
        if name != "synthetic":
            raise UnavailableError("Here is the remedy.")
        return load(name)

    monkeypatch.setattr(loading, "load", load_offline)
    status, stdout, stderr = cli("run", "--all", "--method", "majority", "--jobs", 1)
    assert status == 0
    assert re.search(r"this run +shipped +published\nsynthetic +majority +30.2 +30.2\n$", stdout)
    assert "qq was not run. Here is the remedy." in stderr
    assert "qq-sim" not in stderr


TUTORIALS = sorted((RESOURCE_DIRECTORY / "docs/tutorials").glob("*.md"))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(path, marks=[pytest.mark.xdist_group("bert")] * ("documents" in path.name))
        for path in TUTORIALS
    ],
    ids=lambda page: page.stem,
)
def test_tutorial_runs_as_written(page, cli, request):
    if "documents" in page.name:
        request.getfixturevalue("parser")
    if "two-level" in page.name:
        request.getfixturevalue("mirror")
    all_stdout = ""
    blocks = re.findall(r"(?s)```(\w+)\n(.*?)```", page.read_text())
    for language, code in blocks:
        if language == "python" and (file_name_match := re.match(r"# (\w+\.py)\n", code)):
            Path(file_name_match[1]).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), {"__name__": "__main__"})
        elif language == "text":
            assert [line for line in code.splitlines() if line not in all_stdout] == []
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            status, stdout, stderr = cli(*arguments)
            assert (program, status) == ("hgbench", 0), stderr
            all_stdout += stdout
    assert all_stdout


def test_public_names_exist():
    assert all(getattr(hgbench, name) for name in hgbench.__all__)


def test_citation_has_current_version():
    assert f"version: {hgbench.__version__}\n" in (RESOURCE_DIRECTORY / "CITATION.cff").read_text()


def test_list_groups_datasets_by_kind(cli):
    lines = [line.split("  ")[0] or line.split()[0] for line in cli("list")[1].splitlines() if line]
    headings = [f"{kind} datasets" for kind in ("real hierarchical", "simulated", "flat")]
    expected_order = [headings[0], "rhea", headings[1], "qq-sim", headings[2], "cora"]
    assert [line for line in lines if line in expected_order] == expected_order


def test_list_shows_prediction_target(cli):
    assert "The EC class of the enzyme" in cli("list")[1]


PUBLIC_OBJECTS = [
    getattr(module, name)
    for module in (hgbench, hgbench.nn)
    for name in module.__all__
    if name not in ("nn", "__version__")
]


@pytest.mark.parametrize(
    "public_object", PUBLIC_OBJECTS, ids=lambda public_object: public_object.__name__
)
def test_public_docstring_example_passes(public_object):
    names = {"hgbench": hgbench, "np": np, "torch": torch, "__name__": "__main__"}
    example = doctest.DocTestParser().get_doctest(
        public_object.__doc__, names, public_object.__name__, None, 0
    )
    doctest_result = doctest.DocTestRunner().run(example)
    assert doctest_result.attempted > 0 == doctest_result.failed


def test_api_reference_lists_every_public_name():
    documented_names = re.findall(
        r"auto\w+:: hgbench\.(?:nn\.)?(\w+)", (RESOURCE_DIRECTORY / "docs/api.md").read_text()
    )
    assert sorted(documented_names) == sorted(
        public_object.__name__ for public_object in PUBLIC_OBJECTS
    )
