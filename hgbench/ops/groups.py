"""Induced subgraphs and overlaps of groups, in memory proportional to the output."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from hgbench.core.errors import HGBenchError
from hgbench.core.sparse import MAX_ENTRIES, compute_offsets, make_csr, make_indicator_matrix
from hgbench.ops.jit import as_unsigned, compile_kernel

_HUB_GROUP_COUNT = 1000
"""The number of groups per member above which a binary search is cheaper than scanning them."""


def build_induced_subgraphs(
    friendships: sparse.csr_array, memberships: sparse.csr_array
) -> sparse.csr_array:
    """Build the block-diagonal adjacency matrix with one node per entry of `memberships`.

    `memberships` is the [groups, members] incidence matrix.
    """
    return _build_csr_in_two_passes(
        _find_induced_edges, friendships, memberships, memberships.nnz, 0, "edges"
    )


def build_overlap_links(memberships: sparse.csr_array, min_shared: int) -> sparse.csr_array:
    """Link groups that have at least `min_shared` members in common."""
    if min_shared < 1:
        raise HGBenchError(f"min_shared must be at least 1; got {min_shared}.")
    group_count, member_count = memberships.shape
    group_index = np.repeat(np.arange(group_count, dtype=np.int32), np.diff(memberships.indptr))
    member_groups = make_indicator_matrix(
        memberships.indices, group_index, (member_count, group_count)
    )
    links = _build_csr_in_two_passes(
        _find_overlapping_groups, member_groups, memberships, group_count, min_shared, "links"
    )
    return make_csr(links.indptr, links.indices, np.ones(links.nnz, np.float32)).sorted_indices()


def _build_csr_in_two_passes(
    kernel: Callable[..., np.ndarray],
    member_matrix: sparse.csr_array,
    memberships: sparse.csr_array,
    row_count: int,
    threshold: int,
    entry_name: str,
) -> sparse.csr_array:
    """Count each row's entries, then fill an array of exactly that size."""
    arrays = [
        as_unsigned(array)
        for matrix in (member_matrix, memberships)
        for array in (matrix.indptr, matrix.indices)
    ]
    row_sizes = np.zeros(row_count, np.int32)
    kernel(*arrays, threshold, row_sizes, np.empty(0, np.int32))
    indptr = compute_offsets(row_sizes)
    if indptr[-1] > MAX_ENTRIES:
        raise HGBenchError(
            f"The groups have {indptr[-1] // 2:,} {entry_name}; the limit is {MAX_ENTRIES // 2:,}."
        )
    indices = np.empty(indptr[-1], np.int32)
    kernel(*arrays, threshold, row_sizes, indices)
    return make_csr(indptr, indices, None)


@compile_kernel
def _find_induced_edges(
    friend_indptr: np.ndarray,
    friends: np.ndarray,
    group_indptr: np.ndarray,
    members: np.ndarray,
    _: int,
    row_sizes: np.ndarray,
    output_indices: np.ndarray,
) -> None:
    node_by_member = np.full(len(friend_indptr) - 1, -1, np.int32)
    entry_count = 0
    for group in range(len(group_indptr) - 1):
        start = np.int64(group_indptr[group])
        stop = np.int64(group_indptr[group + 1])
        for node in range(start, stop):
            node_by_member[members[node]] = node
        for node in range(start, stop):
            low = np.int64(friend_indptr[members[node]])
            high = np.int64(friend_indptr[members[node] + 1])
            row_start = entry_count
            if high - low <= 32 * (stop - start):
                for entry in range(low, high):
                    if node_by_member[friends[entry]] >= start:
                        if len(output_indices):
                            output_indices[entry_count] = node_by_member[friends[entry]]
                        entry_count += 1
            else:  # A hub in a small group: binary-search its friends for each member.
                for other_node in range(start, stop):
                    left = low
                    right = high - 1
                    while left < right:
                        middle = (left + right) // 2
                        if friends[middle] < members[other_node]:
                            left = middle + 1
                        else:
                            right = middle
                    if friends[left] == members[other_node]:
                        if len(output_indices):
                            output_indices[entry_count] = other_node
                        entry_count += 1
            row_sizes[node] = entry_count - row_start


@compile_kernel
def _find_overlapping_groups(
    member_indptr: np.ndarray,
    member_groups: np.ndarray,
    group_indptr: np.ndarray,
    members: np.ndarray,
    min_shared: int,
    row_sizes: np.ndarray,
    output_indices: np.ndarray,
) -> None:
    """Find the groups that share at least `min_shared` members with each group.

    Any `min_shared` members include one outside the `min_shared - 1` with the most groups. So those
    hubs generate no candidates, and are only searched for in the other members' candidates.
    """
    shared_counts = np.zeros(len(row_sizes), np.int32)
    candidates = np.empty(len(row_sizes), np.uint32)
    entry_count = 0
    for group in range(len(row_sizes)):
        group_members = members[group_indptr[group] : group_indptr[group + 1]]
        row_start = entry_count
        candidate_count = 0
        group_counts = member_indptr[group_members + 1] - member_indptr[group_members]
        hub_count = min(min_shared - 1, (group_counts > _HUB_GROUP_COUNT).sum())
        if hub_count:
            group_members = group_members[np.argsort(group_counts)]
        for member in group_members[: len(group_members) - hub_count]:
            for other_group in member_groups[member_indptr[member] : member_indptr[member + 1]]:
                if not shared_counts[other_group]:
                    candidates[candidate_count] = other_group
                    candidate_count += 1
                shared_counts[other_group] += 1
        for other_group in candidates[:candidate_count]:
            other_members = members[group_indptr[other_group] : group_indptr[other_group + 1]]
            for member in group_members[len(group_members) - hub_count :]:
                index = np.searchsorted(other_members, member)
                shared_counts[other_group] += (
                    index < len(other_members) and other_members[index] == member
                )
            if shared_counts[other_group] >= min_shared and other_group != group:
                if len(output_indices):
                    output_indices[entry_count] = other_group
                entry_count += 1
            shared_counts[other_group] = 0
        row_sizes[group] = entry_count - row_start
