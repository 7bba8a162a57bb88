"""The built-in methods' settings that were renamed after 0.2.0, for migrating stored files."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from hgbench.bench.caching.introspection import is_built_in
from hgbench.bench.methods.row_names import RowName
from hgbench.core.errors import HGBenchError
from hgbench.core.method import Method

RENAMED_SETTINGS = {
    "counts-lp": {"cost": "C", "onward": "alpha"},
    "descriptors": {"leaf": "min_samples_leaf", "share": "max_features"},
    "gbdt-nfa": {
        "share": "feature_fraction",
        "least_rows": "min_data_in_leaf",
        "random_cuts": "extra_trees",
    },
}
"""For each built-in method's name, a mapping from old to new setting names."""


def get_renames(method: Method | type[Method]) -> dict[str, str]:
    """Map old to new names for `method`'s settings, including those inherited from a built-in."""
    method_class = method if isinstance(method, type) else type(method)
    return {
        old_name: new_name
        for base in filter(is_built_in, method_class.__mro__)
        for old_name, new_name in RENAMED_SETTINGS.get(vars(base).get("name", ""), {}).items()
    }


def rename_keys(settings: Mapping[str, Any], renames: Mapping[str, str]) -> dict[str, Any]:
    """Return `settings` with the keys in `renames` replaced, in the same order."""
    return {renames.get(key, key): value for key, value in settings.items()}


def get_legacy_row_name(row: RowName) -> RowName:
    """Return the name that `row` had up to 0.2.0."""
    old_names = {new: old for old, new in RENAMED_SETTINGS.get(row.method, {}).items()}
    return replace(row, changes=rename_keys(row.changes, old_names))


def check_not_renamed(methods: Iterable[Method | type[Method]], key: str) -> None:
    """Raise HGBenchError with the new names if `key` is an old setting name of any of `methods`."""
    replacements = {
        f"{renames[key]!r} in {method.name}"
        for method in methods
        if key in (renames := get_renames(method))
    }
    if replacements:
        raise HGBenchError(
            f"The setting {key!r} was renamed to {' and '.join(sorted(replacements))}."
        )


def check_subclass_settings(method: Method) -> None:
    """Reject a subclass that overrides an old name, which the built-in method would ignore."""
    for old_name, new_name in get_renames(method).items():
        if hasattr(method, old_name) or old_name in method.space:
            raise HGBenchError(
                f"{type(method).__name__} declares {old_name!r}, but its base class renamed that "
                f"setting to {new_name!r}. Rename it in {type(method).__name__} too."
            )
