"""The central data type: a graph whose nodes are graphs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hgbench.core import arguments
from hgbench.core.convert import networkx, pyg
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.features import (
    compute_instance_inputs,
    compute_node_inputs,
    get_dense_column_count,
)
from hgbench.core.graph_arrays import GraphArrays
from hgbench.core.sparse import (
    compute_offsets,
    is_known_symmetric,
    make_csr,
    mark_symmetric,
    to_undirected,
)

if TYPE_CHECKING:
    import networkx as nx
    from torch import Tensor
    from torch_geometric.data import Batch, Data


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalGraph(GraphArrays):
    """Instances, each with nodes and edges, and links between the instances. Immutable.

    Node indices are global: instance `i` has the nodes `offsets[i]` to
    `offsets[i + 1] - 1`. Build one with `from_edges`, `from_networkx` or `from_pyg`.

    Example:
        >>> graph = hgbench.HierarchicalGraph.from_edges([3, 2], [(0, 1), (3, 4)], links=[(0, 1)])
        >>> graph.sizes.tolist(), graph.num_links, graph[1].edge_index.tolist()
        ([3, 2], 1, [[0, 1], [1, 0]])
    """

    @classmethod
    def from_edges(
        cls,
        sizes: ArrayLike,
        edges: ArrayLike | sparse.sparray = (),
        links: ArrayLike | sparse.sparray = (),
        y: ArrayLike | None = None,
        *,
        class_names: Sequence[object] | None = None,
        ids: Sequence[object] | np.ndarray | None = None,
        link_weights: ArrayLike | None = None,
        edge_tags: ArrayLike | None = None,
        **optional: Any,
    ) -> HierarchicalGraph:
        """Build a graph from index pairs. Direction, duplicates and self-loops are ignored.

        Args:
            sizes: Each instance's number of nodes.
            edges: [m, 2] pairs of global node indices, or a sparse matrix.
            links: [m, 2] pairs of instances, or a sparse matrix of weights.
            y: Each instance's class index; -1 or None is unknown.
            class_names: The class name of each index in `y`.
            ids: A distinct name for each instance.
            link_weights: A positive number for each pair of `links`.
            edge_tags: An index into `edge_tag_names` for each pair of `edges`.
            **optional: The graph's other fields, such as `features` or `node_tags`.
        """
        field_names = {field.name for field in fields(cls)}
        if unknown_names := optional.keys() - field_names:
            raise make_unknown_name_error("attribute", min(unknown_names), field_names)
        sizes = arguments.to_integer_vector(sizes, "sizes")
        if sizes.min(initial=0) < 0:
            raise HGBenchError(f"sizes must be non-negative; got {sizes.min()} nodes.")
        offsets = compute_offsets(sizes)
        instance_count = len(sizes)
        optional_fields = arguments.convert_optional_fields(optional | {"edge_tags": edge_tags})
        adjacency: sparse.csr_array = edges
        if not is_known_symmetric(edges) or edge_tags is not None:
            adjacency = to_undirected(edges, int(offsets[-1]), optional_fields.get("edge_tags"))
        _check_edges_within_instances(adjacency, offsets)
        if edge_tags is not None:
            optional_fields["edge_tags"] = adjacency.data.astype(np.int32)
        link_matrix: sparse.csr_array = links
        if not is_known_symmetric(links) or link_weights is not None:
            link_matrix = to_undirected(links, instance_count, link_weights)
        if not (np.isfinite(link_matrix.data) & (link_matrix.data > 0)).all():
            raise HGBenchError("Link weights must be positive and finite.")
        labels = np.full(instance_count, -1) if y is None else arguments.to_class_indices(y)
        instance_ids = (
            list(map(str, range(instance_count)))
            if ids is None
            else arguments.to_unique_names(ids, "ids")
        )
        weights = link_matrix.data.astype(np.float32)
        return cls(
            offsets,
            mark_symmetric(make_csr(adjacency.indptr, adjacency.indices, None)),
            mark_symmetric(make_csr(link_matrix.indptr, link_matrix.indices, weights)),
            labels,
            arguments.resolve_names(labels, "y", class_names, "class_names", min_index=-1),
            np.array(instance_ids, dtype=object),
            **optional_fields,
        )

    @classmethod
    def from_networkx(
        cls, graphs: Sequence[nx.Graph], links: Any = (), labels: Sequence[Any] | None = None
    ) -> HierarchicalGraph:
        """Build a graph from networkx graphs, with their attributes `x` and `tag`.

        A graph's own attribute `x` gives its instance features.

        Args:
            graphs: The instances.
            links: A graph whose nodes are indices into `graphs`, or pairs of them.
            labels: Each instance's class name; None or -1 is unknown.
        """
        return cls.from_edges(**networkx.read_graphs(graphs, links, labels))

    @classmethod
    def from_pyg(
        cls, instances: Sequence[Data] | Batch, link_index: Tensor | None = None
    ) -> HierarchicalGraph:
        """Build a graph from PyG's `edge_index`, `x`, `node_tag`, `edge_tag` and `y`.

        An attribute `instance_features`, of shape [1, width] in each instance, is read too.

        Args:
            instances: A list of `Data`, or a `Batch`.
            link_index: [2, links] indices into `instances`.
        """
        return cls.from_edges(**pyg.read_instances(instances, link_index))

    def to_pyg(self) -> tuple[Batch, Tensor]:
        """Return all instances as one batch, and the links as a [2, 2 * links] index."""
        return self.pyg_batch(slice(None)), pyg.to_link_index(self)

    def pyg_batch(self, rows: ArrayLike | slice) -> Batch:
        """Collate the instances `rows` into one batch, faster than a `DataLoader` does."""
        return pyg.to_batch(self, self._input_features, self._to_indices(rows))

    @property
    def num_features(self) -> int:
        """The number of columns of `x` in the PyG views."""
        return int(self._input_features.nodes.shape[1])

    @property
    def num_tag_features(self) -> int:
        """The number of trailing columns of `x` that encode the node tags."""
        return get_dense_column_count(len(self.node_tag_names)) if self.node_tags is not None else 0

    @property
    def num_instance_features(self) -> int:
        """The number of columns of `instance_features` in the PyG views."""
        return int(self._input_features.instances.shape[1])

    def to_networkx(self, index: int) -> nx.Graph:
        """Convert instance `index` to networkx, with its features, tags and texts as attributes."""
        return networkx.to_graph(self, range(len(self))[index])

    def select(self, rows: ArrayLike | slice) -> Self:
        """Return the instances `rows`, in that order, with the links among them."""
        selected = super().select(rows)
        # Reuse the parent's standardisation, so that a trained model applies to any selection.
        vars(selected)["_selected_from"] = self, self._to_indices(rows)
        return selected

    def with_labels(self, rows: ArrayLike = ()) -> Self:
        """Return a copy in which all labels outside `rows` are -1."""
        masked = super().with_labels(rows)
        if "_selected_from" in vars(self):
            parent, indices = vars(self)["_selected_from"]
            vars(masked)["_selected_from"] = parent.with_labels(), indices
        return masked

    def __getitem__(self, index: Any) -> Data | list[Data]:
        """Return one PyG `Data` for an integer, or a list for a slice, index array or mask."""
        if isinstance(index, slice) or np.ndim(index):
            return [pyg.to_data(self, self._input_features, i) for i in self._to_indices(index)]
        return pyg.to_data(self, self._input_features, range(len(self))[index])

    def __iter__(self) -> Iterator[Data]:
        return (self[index] for index in range(len(self)))

    @cached_property
    def _input_features(self) -> pyg.InputFeatures:
        """The PyG inputs. A flat graph's features are not standardised, as in PyG's datasets."""
        if "_selected_from" in vars(self):
            parent, indices = vars(self)["_selected_from"]
            node_inputs, instance_inputs = parent._input_features
            return pyg.InputFeatures(
                node_inputs[parent.nodes_of(indices)], instance_inputs[indices]
            )
        instance_inputs = compute_instance_inputs(self)
        if self.is_flat and self.node_tags is None:
            if self.features is not None:
                return pyg.InputFeatures(self.features, instance_inputs)
            if self.instance_features is not None:
                return pyg.InputFeatures(instance_inputs, instance_inputs)
        return pyg.InputFeatures(compute_node_inputs(self), instance_inputs)


def _check_edges_within_instances(adjacency: sparse.csr_array, offsets: np.ndarray) -> None:
    # The matrix is symmetric and sorted, so it suffices to check each row's last entry.
    nodes = np.flatnonzero(np.diff(adjacency.indptr))
    max_neighbours = adjacency.indices[adjacency.indptr[nodes + 1] - 1]
    crossing = np.flatnonzero(max_neighbours >= np.repeat(offsets[1:], np.diff(offsets))[nodes])
    if len(crossing):
        source = nodes[crossing[0]]
        target = max_neighbours[crossing[0]]
        raise HGBenchError(f"The edge ({source}, {target}) connects nodes of different instances.")
