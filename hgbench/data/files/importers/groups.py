"""`hgbench import groups`: build an instance for each group from memberships and friendships."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import get_row_indices, make_indicator_matrix, to_undirected
from hgbench.core.strings import Strings
from hgbench.data.files.importers.attributes import (
    map_entities_to_rows,
    read_node_attributes,
    select_input_columns,
)
from hgbench.data.files.importers.finalisation import finalise_import
from hgbench.data.files.importers.input_validation import AS_TYPED_HINT
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.member_lists import convert_member_lists_to_csv
from hgbench.data.files.importers.output_directory import check_output_directory
from hgbench.data.files.tables.columns import sort_unique_naturally
from hgbench.data.files.tables.table import Table
from hgbench.data.instances.groups import build_groups


def import_groups(
    job: ImportJob,
    friendships: Path | None = None,
    members: Path | None = None,
    labels: Path | None = None,
    features: Path | None = None,
    min_shared: int = 2,
    min_members: int = 1,
    member_lists: Path | None = None,
    named: bool | None = None,
) -> Dataset:
    check_output_directory(job.out)
    if (members is None) == (member_lists is None):
        raise HGBenchError("Give either --members or --member-lists.")
    content = (
        None if member_lists is None else convert_member_lists_to_csv(job, member_lists, named)
    )
    members = members or member_lists
    assert members is not None
    job.register_files(friendships=friendships, members=members, labels=labels, features=features)
    table = job.read_table("members", members, ("group", "member"), content=content)
    table.check_not_empty("group", "member")
    ids, member_ids = (sort_unique_naturally(table[role].values) for role in ("group", "member"))
    memberships = make_indicator_matrix(
        table["group"].find_indices(ids),
        table["member"].find_indices(member_ids),
        (len(ids), len(member_ids)),
    )
    if len(ids) > 1 and memberships.nnz == len(ids) and not job.as_typed:
        raise HGBenchError(
            f"{members} gives every group one member, as {table['member'].get_text(0)!r} for "
            f"{table['group'].get_text(0)!r}. If it has a line for each group, use --member-lists. "
            "If its columns were read the wrong way round, name them with --columns "
            f"members:group=NAME,member=NAME. {AS_TYPED_HINT}"
        )
    job.report_dropped(len(table) - memberships.nnz, "memberships that repeat another")
    group_labels = job.read_labels(labels, ids, "group")
    is_large = np.diff(memberships.indptr) >= min_members
    job.report_dropped(np.count_nonzero(~is_large), f"groups with fewer than {min_members} members")
    memberships = memberships[is_large]
    job.excluded_ids = ids.filter(~is_large).to_pylist()
    pairs = (
        np.zeros((0, 2), int)
        if friendships is None
        else _read_friendships(job, friendships, table, member_ids)
    )
    graph = build_groups(
        pairs,
        np.column_stack([get_row_indices(memberships), memberships.indices]),
        min_shared=min_shared,
        ids=ids.filter(is_large).to_pylist(),
        node_ids=Strings(member_ids.take(memberships.indices)),
    )
    if features is not None:
        graph = _add_member_features(job, features, member_ids, graph, group_labels[is_large])
    return finalise_import(job, graph, group_labels[is_large])


def _read_friendships(
    job: ImportJob, friendships: Path, member_table: Table, member_ids: pa.Array
) -> np.ndarray:
    table = job.read_table("friendships", friendships, ("source", "target"), known_ids=member_ids)
    table.check_not_empty("source", "target")
    if member_table.is_header_guessed:
        member_table.check_has_header(
            pa.concat_arrays([table["source"].values, table["target"].values])
        )
    pairs = np.column_stack([table[role].find_indices(member_ids) for role in ("source", "target")])
    _check_any_member_matches(table, "source", pairs, member_ids)
    # Friendship lists normally include non-members, so these rows are not an error.
    pairs = pairs[(pairs >= 0).all(1)]
    job.report_dropped(len(table) - len(pairs), "friendships of ids in no group")
    friendship_count = to_undirected(pairs, len(member_ids)).nnz // 2
    job.report_merged_pairs(pairs, friendship_count, "friendships")
    job.report_direction(pairs, friendship_count, "friendships")
    return pairs


def _check_any_member_matches(
    table: Table, role: str, member_indices: np.ndarray, member_ids: pa.Array
) -> None:
    if len(table) and len(member_ids) and (member_indices < 0).all():
        raise HGBenchError(
            f"{table.file.path} has ids such as {table[role].get_text(0)!r}, but none is a "
            f"member; member ids look like {member_ids[0].as_py()!r}. "
            "If the members' columns were read the wrong way round, name them with "
            "--columns members:group=NAME,member=NAME."
        )


def _add_member_features(
    job: ImportJob, path: Path, member_ids: pa.Array, graph: HierarchicalGraph, labels: np.ndarray
) -> HierarchicalGraph:
    table = job.read_table("features", path, ("member",), ("tag",), member_ids, uses_others=True)
    table.check_not_empty("member")
    member_indices = table["member"].find_indices(member_ids)
    _check_any_member_matches(table, "member", member_indices, member_ids)
    member_rows = np.flatnonzero(member_indices >= 0)
    job.report_dropped(len(table) - len(member_rows), f"rows of {path} for ids in no group")
    rows = map_entities_to_rows(
        table, member_rows, member_indices[member_rows], len(member_ids), "member"
    )
    table = select_input_columns(job, table, rows[graph.members], labels, graph.instance_of_node)
    fields = read_node_attributes(job, table, rows)
    node_fields: dict[str, Any] = {
        name: tuple(value) if name.endswith("_names") else value[graph.members]
        for name, value in fields.items()
    }
    return replace(graph, **node_fields)
