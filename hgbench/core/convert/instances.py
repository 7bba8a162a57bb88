"""Helpers that the converters share for merging a list of instances into one graph."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hgbench.core.errors import HGBenchError
from hgbench.core.sparse import compute_offsets


def check_item_types(item_type: type, values: Any, name: str) -> list[Any]:
    """Return `values` as a list, and raise unless every item is an `item_type`."""
    items = list(values)
    for item in items:
        if not isinstance(item, item_type):
            raise HGBenchError(
                f"{name} must be a list of {item_type.__name__} objects, "
                f"not of {type(item).__name__}."
            )
    return items


def concatenate_edges(edge_lists: Sequence[np.ndarray], sizes: np.ndarray) -> np.ndarray:
    """Concatenate the instances' [m, 2] edges, converting local node indices to global ones."""
    for index, (edges, size) in enumerate(zip(edge_lists, sizes, strict=True)):
        if edges.size and (edges.shape[1:] != (2,) or not 0 <= edges.min() <= edges.max() < size):
            raise HGBenchError(
                f"The edges of instance {index} must be pairs of node indices below {size}."
            )
    shifted = [
        edges + start
        for edges, start in zip(edge_lists, compute_offsets(sizes), strict=False)
        if edges.size
    ]
    return np.concatenate([np.zeros((0, 2), np.int64), *shifted])


def collect_attribute_values(values: list[Any], name: str, item_noun: str) -> list[Any]:
    """Return the values that are not None, and raise if only some of `values` are None."""
    present_values = [value for value in values if value is not None]
    if 0 < len(present_values) < len(values):
        raise HGBenchError(
            f"Only {len(present_values)} of {len(values)} {item_noun} have the attribute {name!r}."
        )
    return present_values


def check_no_signed_labels(labels: Iterable[Any], hint: str) -> None:
    if set(labels) == {-1, 1}:
        raise HGBenchError(f"The labels are -1 and 1, but -1 means unknown. {hint}")


def warn_ignored_attributes(
    level: str, present_names: Iterable[Any], supported_names: Sequence[str]
) -> None:
    if ignored_names := sorted(map(str, set(present_names) - set(supported_names))):
        warnings.warn(
            f"The {level} attributes {', '.join(ignored_names)} are ignored. "
            f"Only these names are read: {', '.join(supported_names)}.",
            stacklevel=4,
        )
