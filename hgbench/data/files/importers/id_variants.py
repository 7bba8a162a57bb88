"""Find ids that differ only in letter case, Unicode form or leading zeros."""

from collections import defaultdict

import pyarrow as pa
from pyarrow import compute as pc

from hgbench.data.files.tables.columns import to_string_array
from hgbench.data.files.tables.table import Table

_NODE_TABLES = ("edges", "nodes", "members", "friendships", "features")
_NODE_ROLES = ("source", "target", "node", "member")
_INSTANCE_ROLES = ("id", "graph", "group")
_UNNORMALISED_ID = r"[^ -@\[-~]|^0\d"
"""Matches every id that `_normalise_ids` could change."""


class IdIndex:
    """The ids in all tables of an import. Instances and nodes have separate namespaces."""

    def __init__(self) -> None:
        self._arrays: dict[str, list[pa.Array]] = defaultdict(list)

    def add_table(self, table: Table, known_ids: pa.Array | None) -> None:
        """Add the table's id columns, and the `known_ids` that it is matched against."""
        if known_ids is not None:
            is_node_table = table.file.option in _NODE_TABLES
            self._arrays["node" if is_node_table else "instance"].append(known_ids)
        for role in (*_INSTANCE_ROLES, *_NODE_ROLES):
            if role in table:
                self._arrays[_get_namespace(table, role)].append(table[role].values)

    def find_variant(self, table: Table, role: str, name: str) -> str | None:
        """Return another spelling of the id `name`, which is from the column `role`."""
        ids = self._get_ids(_get_namespace(table, role))
        is_match = pc.equal(_normalise_ids(ids), _normalise_ids(to_string_array([name]))[0])
        return next((other for other in ids.filter(is_match).to_pylist() if other != name), None)

    def describe_variants(self) -> list[str]:
        """Return a summary line for each namespace that has an id in several spellings."""
        lines = []
        for namespace, arrays in self._arrays.items():
            if not any(
                pc.any(pc.match_substring_regex(array, _UNNORMALISED_ID)).as_py()
                for array in arrays
            ):
                continue
            ids = self._get_ids(namespace)
            normalised = _normalise_ids(ids)
            counts = pc.value_counts(normalised)
            duplicates = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
            if len(duplicates):
                first, second = ids.filter(pc.equal(normalised, duplicates[0]))[:2].to_pylist()
                lines.append(
                    f"both {first!a} and {second!a} as {namespace} ids; kept distinct (ids "
                    f"that differ only in case, Unicode form or leading zeros: {len(duplicates):,})"
                )
        return lines

    def _get_ids(self, namespace: str) -> pa.Array:
        arrays = [array.cast(pa.large_string()) for array in self._arrays[namespace]]
        return pc.unique(pa.chunked_array(arrays, pa.large_string()))


def _get_namespace(table: Table, role: str) -> str:
    return "node" if table.file.option in _NODE_TABLES and role in _NODE_ROLES else "instance"


def _normalise_ids(ids: pa.Array) -> pa.Array:
    lowered = pc.utf8_lower(pc.utf8_normalize(ids, "NFKD"))
    return pc.replace_substring_regex(lowered, r"^0+(\d+)$", r"\1")
