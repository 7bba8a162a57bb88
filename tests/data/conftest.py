from pathlib import Path

import pytest

import hgbench


@pytest.fixture
def run_import(cli):
    """Return a function that writes and imports tables, and returns the graph or the error."""

    def import_tables(kind, *options, **tables):
        for name, text in tables.items():
            Path(f"{name}.csv").write_text(text)
        file_options = [argument for name in tables for argument in (f"--{name}", f"{name}.csv")]
        exit_code, import_tables.stdout, stderr = cli(
            "import", kind, *file_options, *options, "--out", "mine"
        )
        return stderr if exit_code else hgbench.load("mine").graph

    return import_tables
