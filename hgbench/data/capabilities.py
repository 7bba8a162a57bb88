"""The capabilities of a graph, which `Method.needs` refers to."""

import numpy as np

from hgbench.core.features import has_only_links
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import is_identity

# Above these limits, methods that are quadratic in an instance's node count are too slow.
_SMALL_MAX_MEAN_NODE_COUNT = 80
_SMALL_MAX_NODE_COUNT = 1000
_SMALL_MAX_INSTANCE_COUNT = 20_000


def get_capabilities(graph: HierarchicalGraph) -> frozenset[str]:
    is_present = {
        "edges": graph.num_edges > 0,
        "content": not is_identity(graph.features)
        if graph.features is not None and graph.instance_features is None
        else not has_only_links(graph),
        "features": graph.features is not None,
        "texts": graph.texts is not None,
        "members": graph.members is not None,
        "semantic-graphs": {"title", "abstract"} <= set(graph.node_tag_names)
        and isinstance(graph.features, np.ndarray),
        "small-instances": graph.num_nodes <= _SMALL_MAX_MEAN_NODE_COUNT * len(graph)
        and graph.sizes.max(initial=0) <= _SMALL_MAX_NODE_COUNT
        and len(graph) <= _SMALL_MAX_INSTANCE_COUNT,
    }
    return frozenset(name for name, present in is_present.items() if present)
