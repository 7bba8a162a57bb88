"""A field that is added to the graph later does not invalidate stored datasets."""

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np
import pytest

import hgbench
from hgbench.data.digests import compute_dataset_digest


@dataclass(frozen=True, eq=False, repr=False)
class ExtendedGraph(hgbench.HierarchicalGraph):
    new_values: np.ndarray | None = None
    new_names: tuple[str, ...] = ()


def extend_dataset(dataset, **new_fields):
    values = {field.name: getattr(dataset.graph, field.name) for field in fields(dataset.graph)}
    return replace(dataset, graph=ExtendedGraph(**values, **new_fields))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_unset_new_field_leaves_the_digest_unchanged(release):
    dataset = hgbench.load(Path(__file__).with_name(release) / "groups")
    assert compute_dataset_digest(extend_dataset(dataset)) == dataset.fingerprint


def test_set_new_field_changes_the_digest():
    dataset = hgbench.load(Path(__file__).with_name("0.2.0") / "groups")
    assert (
        compute_dataset_digest(extend_dataset(dataset, new_values=np.arange(3)))
        != dataset.fingerprint
    )
