"""Summary statistics of a dataset."""

from typing import Any

import numpy as np

from hgbench.core.dataset import Dataset
from hgbench.core.sparse import get_row_indices
from hgbench.data.capabilities import get_capabilities


def compute_statistics(dataset: Dataset) -> dict[str, Any]:
    """Compute the statistics that `hgbench info` and the dataset cards show."""
    graph = dataset.graph
    source_labels = graph.y[get_row_indices(graph.links)]
    target_labels = graph.y[graph.links.indices]
    is_labelled_link = (source_labels >= 0) & (target_labels >= 0)
    is_same_class = (source_labels == target_labels)[is_labelled_link]
    class_sizes = np.bincount(graph.y[graph.y >= 0], minlength=graph.num_classes)
    optional_statistics = {}
    if graph.instance_features is not None:
        optional_statistics["instance_features"] = int(graph.instance_features.shape[1])
    if graph.node_tags is not None:
        optional_statistics["node_tags"] = len(graph.node_tag_names)
    return optional_statistics | {
        "instances": len(graph),
        "nodes": graph.num_nodes,
        "edges": graph.num_edges,
        "links": graph.num_links,
        "features": 0 if graph.features is None else int(graph.features.shape[1]),
        "isolated": int((np.diff(graph.links.indptr) == 0).sum()),
        "homophily": round(float(is_same_class.mean()), 3) if is_labelled_link.any() else None,
        "classes": dict(zip(graph.class_names, class_sizes.tolist(), strict=True)),
        "splits": [[len(subset) for subset in split] for split in dataset.splits],
        "traits": sorted(get_capabilities(graph)),
    }
