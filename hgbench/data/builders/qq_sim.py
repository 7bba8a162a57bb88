"""A simulation with the statistics of the SEAL paper's QQ groups, for testing at that scale.

Each group has a primary and a secondary community. A few of its members are drawn from the shared
users of these communities, and their overlap creates the links. All other members are in one group.
"""

import numpy as np

from hgbench.core.errors import HGBenchError
from hgbench.core.sparse import compute_offsets
from hgbench.data.build_result import BuildResult
from hgbench.data.builders.qq import CLASSES
from hgbench.data.catalogue import Entry
from hgbench.data.instances.groups import build_groups

# Table V of the paper, for other groups and game groups.
GROUP_COUNTS = np.array([36_063, 1_773])
MEAN_MEMBER_COUNTS = np.array([365, 147])
MEAN_EDGE_COUNTS = np.array([1_586, 395])
FEATURE_NAMES = (
    "account-days",
    "area",
    "friends",
    "active-days",
    "logins",
    "messages",
    "group-messages",
)

_GAME_SHIFT = np.array([1.2, 0, 0.7, 0.4, 0.3, 0.5, 0.2])
"""The negative shift of game groups' feature means, in standard deviations."""
_GROUPS_PER_COMMUNITY = 200
_SHARED_USERS_PER_COMMUNITY = 260
_SHARED_USERS_PER_GROUP = 25
_SECONDARY_COMMUNITY_PROBABILITY = 0.25
_GAME_COMMUNITY_PROBABILITY = np.array([0.008, 0.85])
_DRAWS_PER_EDGE = np.array([1.02, 1.0])
"""Corrects for duplicate draws, and for friendships that shared users have from other groups."""
_GROUPS_PER_CHUNK = 1000


def build(entry: Entry, scale: float, seed: int) -> BuildResult:
    if not 0.002 <= scale <= 10:
        raise HGBenchError(f"scale must be between 0.002 and 10, not {scale}.")
    rng = np.random.RandomState(seed)
    y = rng.permutation(np.repeat([0, 1], np.rint(GROUP_COUNTS * scale).astype(int)))
    sizes = _rescale_to_class_means(
        rng.lognormal(0, 0.9, len(y)).clip(0.05, 12), y, MEAN_MEMBER_COUNTS
    )
    edge_counts = _rescale_to_class_means(
        sizes * rng.lognormal(0, 0.5, len(y)), y, MEAN_EDGE_COUNTS * _DRAWS_PER_EDGE
    )
    group_index = np.repeat(np.arange(len(y), dtype=np.int32), sizes)
    user_ids = _sample_members(y, sizes, group_index, rng)
    friendships = _sample_friendships(user_ids, sizes, edge_counts, rng)
    group_means = 0.7 * rng.standard_normal((len(y), 1)) * (_GAME_SHIFT > 0)
    group_means = (
        group_means
        + 0.7 * rng.standard_normal((len(y), len(FEATURE_NAMES)))
        - y[:, None] * _GAME_SHIFT
    )
    features = np.zeros((user_ids.max() + 1, len(FEATURE_NAMES)), np.float32)
    group_by_user = np.zeros(len(features), np.int32)
    np.maximum.at(group_by_user, user_ids, group_index)
    for column in range(len(FEATURE_NAMES)):
        noise = 2 * rng.standard_normal(len(features))
        features[:, column] = group_means[group_by_user, column] + noise
    memberships = np.column_stack([group_index, user_ids])
    return BuildResult(
        build_groups(
            friendships, memberships, features, y, class_names=CLASSES, feature_names=FEATURE_NAMES
        )
    )


def _rescale_to_class_means(values: np.ndarray, y: np.ndarray, means: np.ndarray) -> np.ndarray:
    return np.rint(values * (means * np.bincount(y) / np.bincount(y, values))[y]).astype(np.int64)


def _sample_members(
    y: np.ndarray, sizes: np.ndarray, group_index: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """Return the user id of each member of each group, in the order of `group_index`."""
    community_counts = np.maximum(1, np.rint(np.bincount(y) / _GROUPS_PER_COMMUNITY)).astype(int)
    community_type = (rng.random_sample((2, len(y))) < _GAME_COMMUNITY_PROBABILITY[y]).astype(int)
    index_in_type = (rng.random_sample((2, len(y))) * community_counts[community_type]).astype(int)
    primary, secondary = community_type * community_counts[0] + index_in_type
    shared_user_count = community_counts.sum() * _SHARED_USERS_PER_COMMUNITY
    user_ids = (shared_user_count + np.arange(len(group_index))).astype(np.int32)
    shared_slots = np.flatnonzero(
        rng.random_sample(len(group_index)) * sizes[group_index] < _SHARED_USERS_PER_GROUP
    )
    uses_secondary = rng.random_sample(len(shared_slots)) < _SECONDARY_COMMUNITY_PROBABILITY
    slot_groups = group_index[shared_slots]
    community = np.where(uses_secondary, secondary[slot_groups], primary[slot_groups])
    index_in_community = rng.randint(_SHARED_USERS_PER_COMMUNITY, size=len(shared_slots))
    shared_user_ids = community * _SHARED_USERS_PER_COMMUNITY + index_in_community
    # A user drawn twice for one group fills only the first slot; the other keeps its unique id.
    membership_keys = slot_groups.astype(np.int64) << 32 | shared_user_ids
    first_draws = np.unique(membership_keys, return_index=True)[1]
    user_ids[shared_slots[first_draws]] = shared_user_ids[first_draws]
    return user_ids


def _sample_friendships(
    user_ids: np.ndarray, sizes: np.ndarray, edge_counts: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    """Sample pairs within each group, biasing one endpoint to low indices to skew the degrees."""
    member_offsets = compute_offsets(sizes)
    edge_offsets = compute_offsets(edge_counts)
    pairs = np.empty((edge_offsets[-1], 2), np.int32)
    for start in range(0, len(sizes), _GROUPS_PER_CHUNK):
        stop = min(start + _GROUPS_PER_CHUNK, len(sizes))
        edge_groups = np.repeat(np.arange(start, stop), edge_counts[start:stop])
        quantiles = rng.random_sample((len(edge_groups), 2))
        quantiles[:, 0] *= quantiles[:, 0]
        local_indices = (quantiles * sizes[edge_groups, None]).astype(np.int64)
        member_indices = member_offsets[edge_groups, None] + local_indices
        pairs[edge_offsets[start] : edge_offsets[stop]] = user_ids[member_indices]
    return pairs
