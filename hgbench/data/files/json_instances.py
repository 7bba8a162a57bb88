"""Read an instance in the JSON format of the SEAL-CI implementations."""

import json
from collections import Counter
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from hgbench.core.errors import HGBenchError
from hgbench.data.files.tables.columns import get_natural_sort_key


class JsonInstance(NamedTuple):
    nodes: list[str]
    """Integers in numeric order, then other names in lexicographic order."""
    edges: np.ndarray
    """Pairs of indices into `nodes`."""
    features: Any
    """For each node, a row of a float array or a list of tokens; None without features."""
    label: str | None
    unknown_nodes: list[str]
    """For each dropped edge, an endpoint that is absent from `features`."""
    ignored_keys: list[str]
    """The file's other keys."""


def format_json_scalar(value: object) -> str:
    """Convert `value` to a string. JSON has one number type, so 3.0 and 3 both give `3`."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_json_instance(name: str, data: bytes, drop_unknown: bool = False) -> JsonInstance:
    """Parse `data` as one instance. `name` identifies the file in error messages."""
    try:
        content = json.loads(data, object_pairs_hook=_build_object)
        if not all(isinstance(edge, list) for edge in content["edges"]):
            raise ValueError("an edge is not a list of two nodes")
        if {dict, list, type(None)} & set(map(type, chain.from_iterable(content["edges"]))):
            raise ValueError("an edge's node is not a number or a string")
        pairs = [
            (format_json_scalar(source), format_json_scalar(target))
            for source, target in content["edges"]
        ]
        features = content.get("features") or {}
        features = dict(enumerate(features)) if isinstance(features, list) else features
        features = {
            str(node): value if isinstance(value, list) else [value]
            for node, value in features.items()
        }
        if {dict, list} & set(map(type, chain.from_iterable(features.values()))):
            raise ValueError("a node's features are not a list of numbers or tokens")
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise HGBenchError(
            f'{name} is not a JSON object with "edges" as pairs and "features" by node '
            f"({type(error).__name__}: {error})."
        ) from error
    nodes = sorted(features or set(chain.from_iterable(pairs)), key=get_natural_sort_key)
    node_indices = {node: index for index, node in enumerate(nodes)}
    edges = []
    unknown_nodes = []
    for source, target in pairs:
        if source in node_indices and target in node_indices:
            edges.append((node_indices[source], node_indices[target]))
        else:
            unknown_nodes.append(target if source in node_indices else source)
    if unknown_nodes and not drop_unknown:
        raise HGBenchError(
            f'{name}: an edge names the node {unknown_nodes[0]!r}, which "features" lacks '
            f"({len(unknown_nodes)} such edges). --drop-unknown leaves them out."
        )
    rows = [features[node] for node in nodes] if features else None
    label_key = "labels" if "label" not in content else "label"
    ignored_keys = sorted(content.keys() - {"edges", "features", label_key})
    label = _parse_label(name, content.get(label_key))
    endpoints = np.array(edges, int).reshape(-1, 2)
    return JsonInstance(
        nodes, endpoints, _to_array_if_numeric(rows), label, unknown_nodes, ignored_keys
    )


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Reject a repeated key, of which `json.loads` would keep only the last value."""
    content = dict(pairs)
    if len(content) < len(pairs):
        repeated_key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"the key {repeated_key!r} is repeated")
    return content


def _parse_label(name: str, value: Any) -> str | None:
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    if isinstance(value, list | dict):
        raise HGBenchError(f"{name} has several labels, {str(value)[:60]}. An instance takes one.")
    return None if value is None or value != value else format_json_scalar(value).strip() or None


def _to_array_if_numeric(rows: list[list[Any]] | None) -> Any:
    """Convert numeric `rows` of equal length to an array, and return token lists unchanged."""
    if not rows or len(set(map(len, rows))) > 1:
        return rows
    if not set(map(type, chain.from_iterable(rows))) <= {int, float, bool, type(None)}:
        return rows
    return np.array(rows, dtype=np.float64)
