"""The arrays of a hierarchical graph, and the properties derived from them."""

from __future__ import annotations

from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hgbench.core.errors import HGBenchError
from hgbench.core.sparse import (
    as_csr,
    as_readonly,
    compute_offsets,
    concatenate_ranges,
    is_known_symmetric,
    make_csr,
    mark_symmetric,
)
from hgbench.core.strings import Strings


def _make_field_metadata(level: str, kind: str = "", names_field: str = "") -> dict[str, str]:
    """Declare a field with one row per `level` item. `names_field` stores its values' names."""
    return {"level": level, "kind": kind, "names_field": names_field}


@dataclass(frozen=True, eq=False, repr=False)
class GraphArrays:
    """The base class of `HierarchicalGraph`, which adds constructors and conversions."""

    offsets: np.ndarray
    adjacency: sparse.csr_array
    """The edges of all instances: symmetric, block-diagonal, all ones, without self-loops."""
    links: sparse.csr_array
    """Symmetric, without self-loops. Its values are the link weights."""
    y: np.ndarray = field(metadata=_make_field_metadata("instance"))
    """Indices into `class_names`; -1 is unknown."""
    class_names: tuple[str, ...]
    ids: np.ndarray = field(metadata=_make_field_metadata("instance"))
    features: np.ndarray | sparse.csr_array | None = field(
        default=None, metadata=_make_field_metadata("node", "features", "feature_names")
    )
    feature_names: tuple[str, ...] = ()
    node_tags: np.ndarray | None = field(
        default=None, metadata=_make_field_metadata("node", "tags", "node_tag_names")
    )
    node_tag_names: tuple[str, ...] = ()
    edge_tags: np.ndarray | None = field(
        default=None, metadata=_make_field_metadata("entry", "tags", "edge_tag_names")
    )
    """One for each entry of `adjacency.indices`."""
    edge_tag_names: tuple[str, ...] = ()
    members: np.ndarray | None = field(
        default=None, metadata=_make_field_metadata("node", "members")
    )
    """For each node, an integer id that identifies the same member across instances."""
    node_ids: Strings | None = field(default=None, metadata=_make_field_metadata("node", "strings"))
    texts: Strings | None = field(
        default=None, metadata=_make_field_metadata("instance", "strings")
    )
    node_texts: Strings | None = field(
        default=None, metadata=_make_field_metadata("node", "strings")
    )
    instance_features: np.ndarray | sparse.csr_array | None = field(
        default=None,
        metadata=_make_field_metadata("instance", "features", "instance_feature_names"),
    )
    """Instance-level features, such as a molecule's weight."""
    instance_feature_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, size in (("adjacency", self.num_nodes), ("links", len(self))):
            _check_symmetric(name, getattr(self, name), size)
        expected_counts = {
            "instance": len(self),
            "node": self.num_nodes,
            "entry": self.adjacency.nnz,
        }
        for name, level, value in self._list_row_fields():
            row_count = len(value) if isinstance(value, Strings) else value.shape[0]
            if row_count != expected_counts[level]:
                raise HGBenchError(
                    f"{name} has {row_count} rows; expected {expected_counts[level]}."
                )
        if len(self) and not -1 <= self.y.min() <= self.y.max() < len(self.class_names):
            raise HGBenchError(f"y must be between -1 and {len(self.class_names) - 1}.")
        self._freeze_fields()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Restore the read-only flags, which pickling and `deepcopy` lose."""
        vars(self).update(state)
        self._freeze_fields()

    def _freeze_fields(self) -> None:
        for field_info in fields(self):
            value = getattr(self, field_info.name)
            if isinstance(value, np.ndarray) or sparse.issparse(value):
                object.__setattr__(self, field_info.name, as_readonly(value))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({len(self):,} instances, {self.num_nodes:,} nodes, "
            f"{self.num_edges:,} edges, {self.num_links:,} links, {self.num_classes} classes)"
        )

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def degrees(self) -> np.ndarray:
        return np.diff(self.adjacency.indptr)

    @property
    def degree_sums(self) -> np.ndarray:
        """The number of `adjacency` entries of each instance, which is twice its edge count."""
        return np.diff(self.adjacency.indptr[self.offsets])

    @property
    def instance_of_node(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes)

    @property
    def num_nodes(self) -> int:
        return int(self.offsets[-1])

    @property
    def num_edges(self) -> int:
        return int(self.adjacency.nnz) // 2

    @property
    def num_links(self) -> int:
        return int(self.links.nnz) // 2

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def is_flat(self) -> bool:
        """Whether every instance is a single node, as in Cora."""
        return self.num_nodes == len(self) and bool((self.sizes == 1).all())

    def with_labels(self, rows: ArrayLike = ()) -> Self:
        """Return a copy in which all labels outside `rows` are -1."""
        indices = self._to_indices(rows)
        y = np.full(len(self), -1)
        y[indices] = self.y[indices]
        return replace(self, y=y)

    def nodes_of(self, rows: np.ndarray) -> np.ndarray:
        """Return the concatenated node indices of the instances `rows`."""
        return concatenate_ranges(self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows])

    def select(self, rows: ArrayLike | slice) -> Self:
        """Return the instances `rows`, in that order, with the links among them."""
        indices = self._to_indices(rows)
        sizes = self.sizes[indices]
        nodes = self.nodes_of(indices)
        offsets = compute_offsets(sizes)
        entry_starts = self.adjacency.indptr[nodes]
        degrees = self.adjacency.indptr[nodes + 1] - entry_starts
        entries = concatenate_ranges(entry_starts, degrees)
        shift = np.repeat(np.repeat(offsets[:-1] - self.offsets[indices], sizes), degrees)
        indices_by_level = {"instance": indices, "node": nodes, "entry": entries}
        selected_fields: dict[str, Any] = {
            name: Strings(value.arrow.take(indices_by_level[level]))
            if isinstance(value, Strings)
            else value[indices_by_level[level]]
            for name, level, value in self._list_row_fields()
        }
        adjacency = make_csr(
            compute_offsets(degrees), self.adjacency.indices[entries] + shift, None
        )
        links = as_csr(self.links[indices][:, indices].sorted_indices())
        return replace(
            self,
            offsets=offsets,
            adjacency=mark_symmetric(adjacency),
            links=mark_symmetric(links),
            **selected_fields,
        )

    def _to_indices(self, rows: ArrayLike | slice) -> np.ndarray:
        """Convert a slice, a mask or possibly negative indices to non-negative indices."""
        if isinstance(rows, slice):
            return np.arange(len(self))[rows]
        index = np.asarray(rows).reshape(-1)
        if len(index) and index.dtype.kind not in "biu":
            raise HGBenchError(
                f"Instances are selected by index or by a mask, not by {index.item(0)!r}."
            )
        return np.arange(len(self))[index if len(index) else slice(0)]

    def _list_row_fields(self) -> list[tuple[str, str, Any]]:
        """List (name, level, value) for each non-None field that has `level` metadata."""
        return [
            (field_info.name, field_info.metadata["level"], getattr(self, field_info.name))
            for field_info in fields(self)
            if field_info.metadata and getattr(self, field_info.name) is not None
        ]


def _check_symmetric(name: str, matrix: sparse.csr_array, size: int) -> None:
    if matrix.shape != (size, size):
        raise HGBenchError(f"{name} has the shape {matrix.shape}, not {(size, size)}.")
    if is_known_symmetric(matrix):
        return
    if not sparse.issparse(matrix):
        raise HGBenchError(f"{name} must be a sparse matrix, not a {type(matrix).__name__}.")
    rows, columns = (matrix != matrix.T).nonzero()
    if len(rows):
        raise HGBenchError(
            f"{name} must be symmetric, but its entries ({rows[0]}, {columns[0]}) and "
            f"({columns[0]}, {rows[0]}) differ. HierarchicalGraph.from_edges takes pairs in "
            "either direction."
        )
