"""The names that a release's user docs show still exist."""

import json
from pathlib import Path

import pytest

from hgbench.bench import results
from hgbench.bench.methods.renamed_settings import RENAMED_SETTINGS
from tests.released import public_interface

RELEASED = json.loads((Path(__file__).with_name("0.2.0") / "interface.json").read_text())
RESULTS = Path(__file__).with_name("0.1.0") / "hgbench-results/results"


def find_missing(released, current):
    """List each released key, or key and value, that `current` lacks."""
    return [key for key in released if key not in current] + [
        (key, value)
        for key, values in released.items()
        for value in values
        if value not in current.get(key, values)
    ]


def test_names_and_keywords_exist():
    assert find_missing(RELEASED["names"], public_interface.describe_names()) == []


def test_positional_parameters_keep_their_order():
    current = public_interface.describe_names()
    for name, parameters in RELEASED["names"].items():
        positional = [parameter for parameter in parameters if not parameter.startswith("*")]
        assert current[name][: len(positional)] == positional, name


def test_state_dict_keys_are_unchanged():
    assert public_interface.describe_state_dicts() == RELEASED["state_dicts"]


@pytest.mark.parametrize("section", ["commands", "recipes"])
def test_commands_and_recipe_keys_exist(section):
    current = getattr(public_interface, f"describe_{section}")()
    assert find_missing(RELEASED[section], current) == []


def test_settings_exist_or_have_a_migration():
    expected = {
        method: [RENAMED_SETTINGS.get(method, {}).get(key, key) for key in keys]
        for method, keys in RELEASED["settings"].items()
    }
    assert find_missing(expected, public_interface.describe_settings()) == []


def test_stored_keys_exist():
    current = public_interface.describe_stored_keys()
    assert find_missing(dict(enumerate(RELEASED["stored_keys"])), dict(enumerate(current))) == []


def test_released_result_file_predictions_are_readable():
    result = results.read(RESULTS / "groups-ade663fc/majority.json")
    assert results.unpack(result.runs[0].predictions).shape == (12,)
