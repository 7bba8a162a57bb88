"""The links of a task, in the format that a network declares."""

import inspect

import numpy as np
from torch import Tensor, nn

from hgbench.core.convert.pyg import to_link_index
from hgbench.core.errors import HGBenchError
from hgbench.core.task import Task
from hgbench.nn import backend
from hgbench.nn.neighbourhoods import LinkSubgraph
from hgbench.nn.propagation import ReceptiveField, normalise_links


def build_link_graph(task: Task, link_format: str, network: nn.Module) -> LinkSubgraph:
    """Build all links of `task` and their weights, as the arguments of `network`."""
    instances = np.arange(len(task.graph))
    if link_format == "pyg":
        link_index = to_link_index(task.graph).to(task.device)
        return LinkSubgraph(instances, link_index, _get_link_weights(network, task))
    if link_format == "gcn":
        # Â includes the weights.
        return LinkSubgraph(instances, ReceptiveField(task.cached(normalise_links)), None)
    raise HGBenchError(f"link_format must be 'pyg' or 'gcn'; got {link_format!r}.")


def _get_link_weights(network: nn.Module, task: Task) -> Tensor | None:
    """Return the link weights if `network` accepts `edge_weight` and they are not all 1."""
    weights = task.graph.links.data
    has_parameter = "edge_weight" in inspect.signature(network.forward).parameters
    if has_parameter and getattr(network, "supports_edge_weight", True) and (weights != 1).any():
        return backend.to_tensor(weights, task.device)
    return None
