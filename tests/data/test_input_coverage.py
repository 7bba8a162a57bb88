"""Inputs that the labelled instances have and the unlabelled ones lack."""

import json
from pathlib import Path

import numpy as np
import pytest

LABELLED_COUNT = 40
VALUE_FORMATS = {"number": "{}.5", "date": "19{:02}-03-01", "category": "batch {}"}


def format_table(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [[header], *rows])


def create_tables(instance_count, labelled_count=LABELLED_COUNT):
    return {
        "edges": format_table("graph,source,target", ([i, 0, 1] for i in range(instance_count))),
        "labels": format_table("graph,label", ([i, "ab"[i % 2]] for i in range(labelled_count))),
    }


def create_attributes(assay_values):
    """A value of None omits the instance's row."""
    rows = ([i, i, value] for i, value in enumerate(assay_values) if value is not None)
    return format_table("id,size,assay", rows)


@pytest.mark.parametrize(
    ("value_type", "marker", "unlabelled_count"),
    [
        ("number", "", 1),
        ("number", "NA", 20),
        ("number", "not tested", 20),
        ("date", "", 20),
        ("date", "\\N", 1),
        ("category", "", 20),
        ("category", "n/a", 1),
    ],
)
def test_attribute_absent_from_unlabelled_is_dropped(
    run_import, value_type, marker, unlabelled_count
):
    values = [VALUE_FORMATS[value_type].format(i % 5) for i in range(LABELLED_COUNT)]
    values += [marker] * unlabelled_count
    graph = run_import("tables", **create_tables(len(values)), attributes=create_attributes(values))
    assert graph.instance_feature_names == ("size",)
    assert "assay of attributes.csv as an input: it is filled for 100%" in run_import.stdout


def test_attributes_without_rows_for_unlabelled_are_dropped(run_import):
    attributes = create_attributes([*range(LABELLED_COUNT), None, None])
    assert (
        run_import("tables", **create_tables(42), attributes=attributes).instance_features is None
    )


def test_attribute_mostly_absent_from_unlabelled_is_dropped(run_import):
    attributes = create_attributes([*range(35), *[""] * 5, *range(4), *[""] * 16])
    graph = run_import("tables", **create_tables(60), attributes=attributes)
    assert graph.instance_feature_names == ("size",)


def test_keep_column_keeps_attribute_absent_from_unlabelled(run_import):
    attributes = create_attributes([*range(LABELLED_COUNT), ""])
    graph = run_import(
        "tables", "--keep-column", "assay", **create_tables(41), attributes=attributes
    )
    assert graph.instance_feature_names == ("assay", "size")


@pytest.mark.parametrize(("missing_rate", "unlabelled_count"), [(0.3, 1), (0.5, 4), (0.8, 40)])
def test_attribute_missing_at_random_is_kept(run_import, missing_rate, unlabelled_count):
    instance_count = LABELLED_COUNT + unlabelled_count
    is_missing = np.random.default_rng(0).random(instance_count) < missing_rate
    is_missing[-1] = True
    attributes = create_attributes(["" if is_missing[i] else i for i in range(instance_count)])
    graph = run_import("tables", **create_tables(instance_count), attributes=attributes)
    assert graph.instance_feature_names == ("assay", "size")


def test_node_column_absent_from_unlabelled_is_dropped(run_import):
    rows = (
        [i, node, i, i if i < LABELLED_COUNT and node == 0 else ""]
        for i in range(41)
        for node in range(2)
    )
    nodes = format_table("graph,node,size,assay", rows)
    assert run_import("tables", **create_tables(41), nodes=nodes).feature_names == ("size",)


def test_edge_tag_absent_from_unlabelled_is_dropped(run_import):
    rows = ([i, 0, 1, f"t{i % 3}" if i < LABELLED_COUNT else ""] for i in range(45))
    tables = create_tables(45) | {"edges": format_table("graph,source,target,tag", rows)}
    assert run_import("tables", **tables).edge_tags is None


def test_member_column_is_dropped_although_groups_share_a_member(run_import):
    memberships = (
        [i, member] for i in range(50) for member in ("all", f"p{i}", f"q{i}", f"r{i}", f"s{i}")
    )
    members = ["all", *(f"{prefix}{i}" for i in range(LABELLED_COUNT) for prefix in "pqrs")]
    graph = run_import(
        "groups",
        members=format_table("group,member", memberships),
        labels=create_tables(50)["labels"].replace("graph", "group"),
        features=format_table("member,score", ([name, i] for i, name in enumerate(members))),
    )
    assert graph.features is None


@pytest.mark.parametrize(
    ("labelled_features", "unlabelled_features", "expected"),
    [([1, 2], [1, None], [[1]] * 5), (["a", "b"], [], None)],
)
def test_json_feature_absent_from_unlabelled_is_dropped(
    run_import, labelled_features, unlabelled_features, expected
):
    Path("in").mkdir()
    for index, label in enumerate(["a", "b", "a", "b", None]):
        features = [labelled_features if label else unlabelled_features]
        content = {"edges": [], "features": features, "label": label}
        Path(f"in/{index}.json").write_text(json.dumps(content))
    features = run_import("json", "in").features
    assert (features if features is None else features.tolist()) == expected
