"""The method reference and `hgbench info` describe each setting."""

from dataclasses import dataclass

import pytest

import hgbench
from hgbench.bench.methods.discovery import get_built_in_methods
from hgbench.bench.methods.setting_docstrings import read_setting_docstrings
from hgbench.bench.methods.settings import get_settings
from hgbench.maintenance.method_reference import render_method_reference


@dataclass
class Base(hgbench.Method):
    depth: int = 1
    """The number
    of layers."""
    rate: float = 0.1
    """The base description."""


@dataclass
class Derived(Base):
    depth: int = 2
    rate: float = 0.2
    """The derived description."""


@pytest.mark.parametrize("name", get_built_in_methods())
def test_every_built_in_setting_has_a_docstring(name):
    method_class = get_built_in_methods()[name]
    assert get_settings(method_class).keys() - read_setting_docstrings(method_class).keys() == set()


def test_docstring_comes_from_the_nearest_class_that_has_one():
    docstrings = read_setting_docstrings(Derived)
    assert docstrings["depth"] == "The number of layers."
    assert docstrings["rate"] == "The derived description."


def test_class_without_source_inherits_docstrings():
    assert read_setting_docstrings(type("Dynamic", (Base,), {})) == read_setting_docstrings(Base)


def test_info_describes_settings(cli):
    assert "steps=50\n      The number of propagation steps." in cli("info", "label-propagation")[1]


def test_method_reference_describes_settings():
    assert "| steps | 50 | yes | The number of propagation steps. |" in render_method_reference()
