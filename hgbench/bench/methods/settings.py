"""Resolve a method's settings on one dataset: defaults, then settings files, then overrides."""

import copy
import dataclasses
import json
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from hgbench.bench.methods.renamed_settings import check_subclass_settings
from hgbench.bench.methods.row_names import RowName
from hgbench.bench.methods.settings_files import (
    PAPER_SETTINGS_DIRECTORY,
    TUNED_SETTINGS_DIRECTORY,
    SettingsTable,
    read_settings_tables,
)
from hgbench.core.dataset import DatasetId
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.method import Method
from hgbench.data import catalogue

_JSON_TYPES = bool | int | float | str | list | None


@dataclass(frozen=True)
class ConfiguredMethod:
    method: Method
    name: RowName
    trials: int = 0
    """The number of tuning trials behind the settings."""

    @property
    def settings(self) -> dict[str, Any]:
        return serialise_settings(get_settings(self.method))


def get_settings(method: Method | type[Method]) -> dict[str, Any]:
    """Return an instance's settings, or a class's defaults."""
    instance = _instantiate_method(method)
    if dataclasses.is_dataclass(instance):
        fields = dataclasses.fields(instance)
        return {field.name: getattr(instance, field.name, None) for field in fields}
    return dict(vars(instance))


def serialise_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Convert to JSON values. An array or object becomes its type name and a hash of its state."""
    return dict(json.loads(json.dumps(dict(settings), sort_keys=True, default=_encode_object)))


def _encode_object(value: Any) -> Any:
    import joblib

    if getattr(value, "shape", None) == ():
        return value.item()
    if not (hasattr(value, "shape") or hasattr(value, "__dict__")):
        return repr(value)
    import cloudpickle

    state = cloudpickle.dumps(value) if callable(value) else value
    return f"{getattr(value, '__name__', type(value).__name__)}#{joblib.hash(state)[:8]}"


def configure_method(
    method: Method | type[Method],
    dataset: DatasetId | None = None,
    overrides: Mapping[str, Any] | None = None,
    table: SettingsTable | None = None,
    tuned: bool = True,
) -> ConfiguredMethod:
    """Return a copy of `method` with its settings for `dataset`, and its row name.

    Args:
        method: An instance's settings take precedence over all settings files.
        dataset: Selects the shipped settings.
        overrides: Keys that are not settings of `method` are ignored.
        table: From the user's settings file.
        tuned: Whether to apply the shipped tuned settings, or only the papers'.
    """
    instance = _instantiate_method(method)
    check_subclass_settings(instance)
    current = get_settings(instance)
    defaults = _get_defaults(type(instance))
    tables = _read_shipped_tables(instance.name, dataset, tuned)
    if table:
        if unknown_keys := table.settings.keys() - current.keys():
            raise make_unknown_name_error(f"{instance.name} setting", min(unknown_keys), current)
        tables.append(table)
    file_settings = {key: value for layer in tables for key, value in layer.settings.items()}
    instance_settings = {} if isinstance(method, type) else current
    valid_overrides = {key: value for key, value in (overrides or {}).items() if key in current}
    explicit_settings = instance_settings | valid_overrides
    base_settings = {
        key: _convert_setting(instance, key, value, defaults)
        for key, value in (defaults | file_settings).items()
    }

    configured = copy.copy(instance)
    for key, value in (base_settings | explicit_settings).items():
        object.__setattr__(configured, key, _convert_setting(instance, key, value, defaults))
    newly_set_keys = (file_settings | explicit_settings).keys() - instance_settings.keys()
    if newly_set_keys and hasattr(configured, "__post_init__"):
        configured.__post_init__()

    before = serialise_settings(base_settings)
    after = serialise_settings({key: getattr(configured, key) for key in explicit_settings})
    changes = {key: value for key, value in after.items() if (key, value) not in before.items()}
    trials = next((layer.trials for layer in reversed(tables) if layer.trials is not None), 0)
    return ConfiguredMethod(configured, RowName(instance.name, changes), trials)


def _read_shipped_tables(
    method_name: str, dataset: DatasetId | None, tuned: bool
) -> list[SettingsTable]:
    entry = None if dataset is None else catalogue.find_entry(dataset)
    if entry is None:
        return []
    tables = [read_settings_tables(PAPER_SETTINGS_DIRECTORY, method_name).get(entry.name)]
    if tuned:
        tuned_tables = read_settings_tables(TUNED_SETTINGS_DIRECTORY, method_name)
        tables.append(tuned_tables.get(entry.name) or tuned_tables.get(entry.tuned_on))
    return [table for table in tables if table]


def _instantiate_method(method: Method | type[Method]) -> Method:
    try:
        return method() if isinstance(method, type) else method
    except TypeError as error:
        raise HGBenchError(f"Every setting of {method.name} needs a default: {error}") from error


def _get_defaults(method_class: type[Method]) -> dict[str, Any]:
    try:
        return get_settings(method_class)
    except HGBenchError:
        return {}


def _convert_setting(method: Method, key: str, value: Any, defaults: Mapping[str, Any]) -> Any:
    """Convert `value` to the setting's annotated type, or else to the type of its default."""
    value = value.item() if getattr(value, "shape", None) == () else value
    default = defaults.get(key)
    if not isinstance(value, _JSON_TYPES) or type(value) is type(default):
        return value
    try:
        expected_type = typing.get_type_hints(type(method))[key]
    except (NameError, KeyError):
        expected_type = Any if default is None else type(default)
    try:
        return msgspec.convert(value, expected_type)
    except msgspec.ValidationError as error:
        type_name = getattr(expected_type, "__name__", expected_type)
        raise HGBenchError(
            f"{method.name}'s setting {key} must be {type_name}, not {value!r}."
        ) from error
    except TypeError:  # msgspec does not support the annotation.
        return value
