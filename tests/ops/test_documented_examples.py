"""The examples of the building blocks in the API reference."""

import doctest
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import hgbench


def list_building_blocks():
    text = (Path(__file__).parents[2] / "docs/api.md").read_text()
    return [
        f"{section.split()[0]}:{name}"
        for section in text.split(".. currentmodule:: ")[1:]
        for name in re.findall(r"\.\. auto\w+:: (\w+)$", section, re.MULTILINE)
    ]


@pytest.mark.parametrize("name", list_building_blocks())
def test_docstring_example_passes(name):
    names = {"hgbench": hgbench, "np": np, "torch": torch}
    docstring = pkgutil.resolve_name(name).__doc__
    example = doctest.DocTestParser().get_doctest(docstring, names, name, None, 0)
    result = doctest.DocTestRunner().run(example)
    assert result.attempted > 0
    assert result.failed == 0
