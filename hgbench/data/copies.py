"""Groups of duplicate instances, which must stay in one fold and in one subset of a split."""

import numpy as np
import pandas as pd
from scipy import sparse

from hgbench.core.dataset import Split
from hgbench.core.features import iterate_row_chunks
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.splits import EQUALITY_WL_ROUNDS, normalise_text

MIN_GROUP_COUNT = 6
"""The minimum number of distinct labelled instances for three folds."""
_MIN_DISTINCTIVE_SIZE = 10
"""Graphs with fewer nodes, and without node content, are often isomorphic by chance."""
_MAX_GROUP_FRACTION = 0.1
_MIN_COMMON_COUNT = 4
_MAX_PLACEHOLDER_LENGTH = 12
"""A common text of at most this many characters, such as "n/a", identifies no instance."""


def find_copy_groups(graph: HierarchicalGraph) -> np.ndarray:
    """Return each instance's group, as the index of its first member, preferring labelled ones.

    Copies have equal texts or, without a text, equal edges, tags, node features and members.
    Small graphs without node content, or with very common content, are probably equal by chance.
    They are copies only if their instance features and links are equal too.
    """
    is_labelled = graph.y >= 0
    text_codes = _encode_texts(graph)
    has_text = text_codes > 0
    keys = text_codes if has_text.all() else np.where(has_text, text_codes, _hash_content(graph))
    has_node_content = any(
        values is not None for values in (graph.features, graph.node_tags, graph.members)
    )
    is_generic = graph.sizes < (1 if has_node_content else _MIN_DISTINCTIVE_SIZE)
    is_distinctive = has_text | (
        has_node_content & (graph.sizes >= _MIN_DISTINCTIVE_SIZE) & (graph.degree_sums > 0)
    )
    is_coincidence = ~is_distinctive & (is_generic | _is_common(keys, is_labelled))
    if is_coincidence.any():
        context_hashes = _hash_rows(graph.links)
        if graph.instance_features is not None:
            context_hashes += _hash_rows(graph.instance_features) * np.uint64(3)
        keys = np.where(is_coincidence, keys + context_hashes, keys)
        # A key that is still common is a frequent categorical value, not a duplicate record.
        is_frequent_value = _is_common(keys, is_labelled) & (is_generic | (graph.degree_sums == 0))
        is_frequent_value |= is_generic & (graph.instance_features is None)
        keys = np.where(is_coincidence & is_frequent_value, _get_unique_keys(graph), keys)
    if len(np.unique(keys[is_labelled])) < MIN_GROUP_COUNT:
        keys = np.where(is_distinctive, keys, _get_unique_keys(graph))
    order = np.argsort(~is_labelled, kind="stable")
    _, first_indices, inverse = np.unique(keys[order], return_index=True, return_inverse=True)
    groups = np.empty(len(graph), np.int64)
    groups[order] = order[first_indices[inverse]]
    return groups


def count_leaked_copies(split: Split, groups: np.ndarray) -> int:
    """Count the test instances of `split` with a copy in its training or validation set."""
    return int(np.isin(groups[split.test], groups[np.append(split.train, split.valid)]).sum())


def _encode_texts(graph: HierarchicalGraph) -> np.ndarray:
    """Return a positive code for each distinct text, and 0 for a blank or a placeholder."""
    if graph.texts is None:
        return np.zeros(len(graph), np.uint64)
    texts = np.array(["", *map(normalise_text, graph.texts)], object)
    codes = pd.factorize(texts)[0][1:].astype(np.uint64)
    is_short = np.array([len(text) <= _MAX_PLACEHOLDER_LENGTH for text in texts[1:]], bool)
    codes[is_short & _is_common(codes, graph.y >= 0)] = 0
    return codes


def _hash_content(graph: HierarchicalGraph) -> np.ndarray:
    from hgbench.ops.wl import compute_wl_hashes, mix_hashes

    colours = np.zeros(graph.num_nodes, np.uint64)
    for codes in (graph.degrees, graph.node_tags, graph.members):
        if codes is not None:
            colours = mix_hashes(colours + codes.astype(np.uint64))
    if graph.features is not None:
        colours += _hash_rows(graph.features)
    return compute_wl_hashes(graph, EQUALITY_WL_ROUNDS, colours)


def _hash_rows(matrix: np.ndarray | sparse.csr_array) -> np.ndarray:
    """Hash each row as the set of its (column, float32 value) entries."""
    from hgbench.ops.wl import mix_hashes, sum_hashes

    def hash_entries(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        # Adding zero turns -0.0 into 0.0.
        bits = (values.astype(np.float32) + np.float32(0)).view(np.uint32)
        return mix_hashes((columns.astype(np.uint64) << np.uint64(32) | bits).ravel())

    if not isinstance(matrix, np.ndarray):
        return sum_hashes(hash_entries(matrix.indices, matrix.data), matrix.indptr)
    hashes = np.empty(len(matrix), np.uint64)
    for chunk in iterate_row_chunks(matrix):
        entries = hash_entries(np.arange(matrix.shape[1]), matrix[chunk])
        hashes[chunk] = entries.reshape(matrix[chunk].shape).sum(1)
    return hashes


def _is_common(keys: np.ndarray, is_labelled: np.ndarray) -> np.ndarray:
    """Return whether more labelled instances share each key than one of ten folds can hold."""
    codes = pd.factorize(keys)[0]
    counts = np.bincount(codes, is_labelled)[codes]
    return (counts > _MAX_GROUP_FRACTION * is_labelled.sum()) & (counts >= _MIN_COMMON_COUNT)


def _get_unique_keys(graph: HierarchicalGraph) -> np.ndarray:
    """Return a key for each instance that no text code equals."""
    return ~np.arange(len(graph), dtype=np.uint64)
