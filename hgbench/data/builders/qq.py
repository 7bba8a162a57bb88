"""The SEAL authors' release of Tencent QQ groups."""

import numpy as np
from scipy import sparse

from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import compute_offsets
from hgbench.data.build_result import BuildResult
from hgbench.data.builders.checks import check_counts, find_manual_file
from hgbench.data.builders.planetoid import flatten_adjacency_lists
from hgbench.data.builders.unpickle import read_pickle
from hgbench.data.catalogue import Entry
from hgbench.data.files.imputation import impute_features
from hgbench.data.splits import draw_splits

CLASSES = ("other", "game")


def build(entry: Entry, games: int, width: int) -> BuildResult:
    protocol = entry.protocol
    paths = [
        find_manual_file(entry, f"group_{stem}_without_zero*", f"group_{stem}_withoutzero*")
        for stem in ("feature", "tuopu")
    ]
    graph_path = find_manual_file(entry, "ind.group.graph")
    labels = _read_labels(entry, "ind.group.ally")
    if len(labels) == protocol.instances - protocol.test:
        labels = np.append(labels, _read_labels(entry, "ind.group.ty"))
    check_counts(
        entry, {"labels": (len(labels), protocol.instances), "games": (labels.sum(), games)}
    )
    features = [_to_dense(group_features) for group_features in read_pickle(paths[0])]
    sizes = [len(group_features) for group_features in features]
    adjacencies = read_pickle(paths[1])
    mismatch_count = sum(
        adjacency.shape != (size, size) for adjacency, size in zip(adjacencies, sizes, strict=False)
    )
    check_counts(
        entry,
        {
            "feature arrays": (len(features), protocol.instances),
            "adjacency matrices": (len(adjacencies), protocol.instances),
            "feature widths": (
                {group_features.shape[-1] for group_features in features if len(group_features)},
                {width},
            ),
            "groups whose two arrays differ in size": (mismatch_count, 0),
        },
    )
    edges = np.concatenate(
        [
            (np.column_stack(adjacency.nonzero()) + offset).astype(np.int32)
            for adjacency, offset in zip(adjacencies, compute_offsets(sizes), strict=False)
        ]
    )
    del adjacencies
    graph = HierarchicalGraph.from_edges(
        sizes,
        edges,
        flatten_adjacency_lists(read_pickle(graph_path)),
        labels,
        class_names=CLASSES,
        features=impute_features(
            np.concatenate([group_features.reshape(-1, width) for group_features in features]),
            entry.name,
        ),
    )
    test = np.arange(len(graph) - protocol.test, len(graph))
    return BuildResult(
        graph, draw_splits(graph.y, protocol.train, protocol.valid, test, protocol.splits)
    )


def _read_labels(entry: Entry, name: str) -> np.ndarray:
    return _to_dense(read_pickle(find_manual_file(entry, name))).argmax(1)


def _to_dense(matrix: np.ndarray | sparse.sparray) -> np.ndarray:
    return np.asarray(
        sparse.csr_array(matrix).toarray() if sparse.issparse(matrix) else matrix, np.float32
    )
