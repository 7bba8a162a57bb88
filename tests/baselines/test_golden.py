import importlib.util
import json

import pytest

from hgbench.bench.methods.discovery import get_registry
from tests.baselines.golden_outputs import (
    GOLDEN_DIRECTORY,
    TOLERANCE,
    compute_max_difference,
    compute_outputs,
)


@pytest.mark.parametrize("name", get_registry())
def test_outputs_match_golden_file_of_revision(name):
    """If the outputs changed, increment the method's `revision` as CONTRIBUTING.md describes."""
    method_class = get_registry()[name]
    if method_class.requires and not importlib.util.find_spec(method_class.requires[0]):
        pytest.skip(f"needs the {method_class.requires[1]} extra")
    stored = json.loads((GOLDEN_DIRECTORY / f"{name}.json").read_text())
    assert stored["revision"] == method_class.revision
    assert compute_max_difference(compute_outputs(method_class), stored["outputs"]) <= TOLERANCE
