"""The SEAL authors' archive of arXiv semantic graphs."""

import io

import numpy as np
import pandas as pd
from scipy.io import loadmat

from hgbench.core.convert.instances import concatenate_edges
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.build_result import BuildResult
from hgbench.data.builders.arxiv import CATEGORIES
from hgbench.data.builders.checks import check_counts, find_manual_file
from hgbench.data.catalogue import Entry
from hgbench.data.files.json_instances import read_json_instance
from hgbench.data.splits import draw_splits
from hgbench.system.archives import iterate_members


def build(entry: Entry, class_sizes: list[int], width: int) -> BuildResult:
    archive_path = find_manual_file(entry, "*.zip", "*.tar*", "*.tgz", "hyper_graph")
    instances = {}
    auxiliary_files = {}
    for path, content in iterate_members(
        archive_path.parent if archive_path.is_dir() else archive_path, lambda _: True
    ):
        if path.suffix == ".json" and path.parent.name == "graphs" and path.stem.isdigit():
            instances[int(path.stem)] = read_json_instance(str(path), content)
        elif path.name in ("indices.mat", "macro_graph_edges.csv"):
            auxiliary_files[path.name] = io.BytesIO(content)
    sorted_instances = [instances[index] for index in range(sum(class_sizes)) if index in instances]
    _, y, label_counts = np.unique(
        [str(instance.label) for instance in sorted_instances],
        return_inverse=True,
        return_counts=True,
    )
    feature_counts = {
        np.shape(instance.features)[-1] for instance in sorted_instances if instance.nodes
    }
    check_counts(
        entry,
        {
            "graphs": (len(instances), sum(class_sizes)),
            "class sizes": (sorted(label_counts.tolist()), sorted(class_sizes)),
            "feature widths": (feature_counts, {width}),
            "files of hyper_graph/": (
                sorted(auxiliary_files),
                ["indices.mat", "macro_graph_edges.csv"],
            ),
        },
    )
    sizes = np.array([len(instance.nodes) for instance in sorted_instances])
    # The archive's numbering of the classes is undocumented, but the class sizes are distinct.
    class_by_label = np.array([class_sizes.index(count) for count in label_counts])
    graph = HierarchicalGraph.from_edges(
        sizes,
        concatenate_edges([instance.edges for instance in sorted_instances], sizes),
        pd.read_csv(auxiliary_files["macro_graph_edges.csv"], sep="\t").iloc[:, 1:3].to_numpy(),
        class_by_label[y],
        class_names=CATEGORIES,
        features=np.concatenate(
            [instance.features for instance in sorted_instances if instance.nodes], dtype=np.float32
        ),
    )
    protocol = entry.protocol
    train_indices = (
        loadmat(auxiliary_files["indices.mat"])["labeled_indices"].ravel().astype(np.int64)
    )
    check_counts(entry, {"training instances": (len(np.unique(train_indices)), protocol.train)})
    subset_sizes = protocol.train, protocol.valid, protocol.test
    return BuildResult(graph, draw_splits(graph.y, *subset_sizes, protocol.splits, train_indices))
