"""Convert the caller's arguments to the types that a graph stores, rejecting ambiguous input."""

from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse

from hgbench.core.errors import HGBenchError
from hgbench.core.graph_arrays import GraphArrays
from hgbench.core.sparse import as_csr
from hgbench.core.strings import Strings

_MAX_MEMBER_ID = 10**8
"""Member ids index arrays, so they are renumbered if any reaches this limit."""
_MAX_DEFAULT_NAMES = 10**6
"""Every index up to the maximum gets a default name, so codes such as 20240101 are rejected."""


def to_list(values: Any, name: str) -> list[Any]:
    """Convert `values` to a list. Reject strings and mappings, which yield letters or keys."""
    if isinstance(values, str | Mapping | Set) or not isinstance(values, Iterable):
        raise HGBenchError(f"{name} must be a list or an array, not a {type(values).__name__}.")
    return values.tolist() if hasattr(values, "tolist") else list(values)


def to_python_values(values: Any, name: str) -> list[Any]:
    """Convert `values` to built-in strings and numbers, with None for every missing value."""
    from pandas import isna

    python_values = (
        item.tolist() if hasattr(item, "tolist") else item for item in to_list(values, name)
    )
    return [None if isna(value) is True else value for value in python_values]


def to_integer_vector(values: Any, name: str) -> np.ndarray:
    """Convert `values`, which may be integral floats or a single column, to an integer vector."""
    array = _to_array(values, name)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1:
        raise HGBenchError(f"{name} must be a vector, not of shape {array.shape}.")
    if array.dtype.kind in "iu":
        return array
    if array.dtype.kind not in "bf":
        invalid_value = next(
            (value for value in array.tolist() if not isinstance(value, int | float)), array.dtype
        )
        raise HGBenchError(f"{name} must contain integers, not {invalid_value!r}.")
    if len(non_integers := array[~(np.abs(array) < 2.0**63) | (array != np.floor(array))]):
        raise HGBenchError(f"{name} must contain integers, not {non_integers[0]:g}.")
    return array.astype(np.int64)


def to_class_indices(y: Any) -> np.ndarray:
    """Convert `y` to int64 class indices, with -1 for missing values."""
    if not (isinstance(y, np.ndarray) and y.dtype.kind in "iu"):
        y = [-1 if label is None else label for label in to_python_values(y, "y")]
    return to_integer_vector(y, "y").astype(np.int64)


def to_unique_names(values: Any, name: str) -> list[str]:
    """Convert `values` to strings, rejecting missing values and duplicates."""
    python_values = to_python_values(values, name)
    if None in python_values:
        raise HGBenchError(f"{name} has a missing value at index {python_values.index(None)}.")
    names = list(map(str, python_values))
    if len(set(names)) < len(names):
        duplicate = Counter(names).most_common(1)[0][0]
        raise HGBenchError(f"{name} contains {duplicate!r} more than once.")
    return names


def resolve_names(
    indices: np.ndarray, name: str, provided_names: Any, names_parameter: str, min_index: int = 0
) -> tuple[str, ...]:
    """Validate `indices` against `provided_names` and return those, by default "0", "1", etc."""
    names = None if provided_names is None else to_unique_names(provided_names, names_parameter)
    limit = _MAX_DEFAULT_NAMES if names is None else len(names)
    if len(out_of_range := indices[(indices < min_index) | (indices >= limit)]):
        raise HGBenchError(
            f"{name} must be between {min_index} and {limit - 1}, as indices into "
            f"{names_parameter}; got {out_of_range[0]}."
        )
    name_count = int(indices.max()) + 1 if len(indices) else 0
    return tuple(map(str, range(name_count)) if names is None else names)


def convert_optional_fields(field_values: Mapping[str, Any]) -> dict[str, Any]:
    """Convert a graph's optional fields to their stored types, according to the field metadata."""
    converted = {name: value for name, value in field_values.items() if value is not None}
    for field in fields(GraphArrays):
        name = field.name
        kind = field.metadata.get("kind")
        names_field = field.metadata.get("names_field", "")
        if kind == "tags":
            tags = to_integer_vector(converted.get(name, np.zeros(0, int)), name)
            converted[names_field] = resolve_names(
                tags, name, converted.get(names_field), names_field
            )
            if name in converted:
                converted[name] = tags.astype(np.int32)
        elif kind == "features":
            if name in converted:
                converted[name] = to_feature_matrix(converted[name], name)
            names = tuple(map(str, to_list(converted.get(names_field, ()), names_field)))
            feature_count = converted[name].shape[1] if name in converted else 0
            if len(names) not in (0, feature_count):
                raise HGBenchError(
                    f"There are {len(names)} {names_field} for {feature_count} features."
                )
            converted[names_field] = names
        elif kind == "members" and name in converted:
            converted[name] = _to_member_ids(converted[name])
        elif kind == "strings" and name in converted and not isinstance(converted[name], Strings):
            values = to_python_values(converted[name], name)
            converted[name] = Strings.from_values(
                "" if value is None else value for value in values
            )
    return converted


def _to_array(values: Any, name: str) -> np.ndarray:
    """Convert `values` to an ndarray, inferring a common dtype for object arrays."""
    if isinstance(values, np.ndarray) and values.dtype != object:
        return values
    return np.array(to_python_values(values, name))


def _to_member_ids(values: Any) -> np.ndarray:
    member_ids = _to_array(values, "members")
    if member_ids.dtype.kind != "U":
        member_ids = to_integer_vector(member_ids, "members")
        if member_ids.min(initial=0) >= 0 and member_ids.max(initial=0) < _MAX_MEMBER_ID:
            return member_ids.astype(np.int32)
    return np.unique(member_ids, return_inverse=True)[1].astype(np.int32)


def to_feature_matrix(value: Any, name: str = "features") -> np.ndarray | sparse.csr_array:
    """Convert `value` to a finite float32 matrix. It is copied unless it is a read-only array."""
    if sparse.issparse(value):
        features = as_csr(value).copy()
        features.sum_duplicates()
    else:
        value = value.detach().cpu().float().numpy() if hasattr(value, "detach") else value
        is_readonly = isinstance(value, np.ndarray) and not value.flags.writeable
        try:
            features = (np.asarray if is_readonly else np.array)(value, np.float32, order="C")
        except (TypeError, ValueError) as error:
            raise HGBenchError(f"{name} must be rows of numbers: {error}") from error
    if features.ndim != 2:
        raise HGBenchError(f"{name} must have shape [rows, columns], not {features.shape}.")
    values = features if isinstance(features, np.ndarray) else features.data
    if non_finite_count := values.size - np.count_nonzero(np.isfinite(values)):
        raise HGBenchError(
            f"{non_finite_count:,} feature values are missing, infinite or overflow float32."
        )
    return features
