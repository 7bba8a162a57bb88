"""Validate the keywords of `import_dataset` against the signature of an importer."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.values import ensure_list
from hgbench.data.files.importers.job import ImportJob

_SHARED_OPTIONS = (
    *("out", "attributes", "skip_column", "keep_column", "splits", "metric", "min_class_size"),
    *("drop_unknown", "columns", "no_header", "encoding", "unlabelled", "as_typed"),
)
_NON_TABLE_PATHS = ("out", "path", "member_lists", "allennlp")
_CELL_VALUE_OPTIONS = ("unlabelled", "skip_column", "keep_column")
"""Options that name labels or columns, which may be numbers in a DataFrame."""


def parse_import_options(
    kind: str, importer: Callable[..., Dataset], options: Mapping[str, Any]
) -> tuple[ImportJob, dict[str, Any]]:
    """Return the job and the other arguments of `importer`. An option that is None is omitted."""
    job_parameters = inspect.signature(ImportJob).parameters
    _, *importer_parameters = inspect.signature(importer).parameters.values()
    parameters = {parameter.name: parameter for parameter in importer_parameters}
    parameters |= {name: job_parameters[name] for name in _SHARED_OPTIONS}
    if unknown_names := options.keys() - parameters.keys():
        raise make_unknown_name_error(f"{kind!r} import option", min(unknown_names), parameters)
    options = {name: value for name, value in options.items() if value is not None}
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in options:
            raise HGBenchError(f"import_dataset({kind!r}) requires the argument {name}.")
    frames, frame_paths = _register_frames(
        {name: value for name, value in options.items() if _is_table(parameters[name])}
    )
    arguments = {
        name: _convert_option(parameters[name], frame_paths.get(name, value))
        for name, value in options.items()
    }
    job_arguments = {name: arguments.pop(name) for name in _SHARED_OPTIONS if name in arguments}
    return ImportJob(**job_arguments, frames=frames), arguments


def to_path(name: str, value: object, expected: str = "a path") -> Path:
    """Convert the argument `name` to a Path. `expected` describes its valid types."""
    if not isinstance(value, str | os.PathLike) or value == "":
        raise _make_type_error(name, value, expected)
    return Path(value)


def _has_type(parameter: inspect.Parameter, value_type: type) -> bool:
    return value_type in (parameter.annotation, *get_args(parameter.annotation))


def _is_table(parameter: inspect.Parameter) -> bool:
    return _has_type(parameter, Path) and parameter.name not in _NON_TABLE_PATHS


def _register_frames(tables: Mapping[str, Any]) -> tuple[dict[Path, pd.DataFrame], dict[str, Path]]:
    """Assign each DataFrame a placeholder path. Return the frames by path, and the paths by option.

    A frame that is passed to several options has one path, like a file.
    """
    frames = {}
    frame_paths = {}
    for name, table in tables.items():
        if isinstance(table, pd.DataFrame | pd.Series):
            names = [other_name for other_name, other in tables.items() if other is table]
            frame_paths[name] = Path(f"<DataFrame {' and '.join(names)}>")
            frames[frame_paths[name]] = table.to_frame() if isinstance(table, pd.Series) else table
    return frames, frame_paths


def _convert_option(parameter: inspect.Parameter, value: Any) -> Any:
    name = parameter.name
    if _has_type(parameter, Path):
        return to_path(name, value, "a path or a DataFrame" if _is_table(parameter) else "a path")
    if name == "columns" and isinstance(value, Mapping):
        return _convert_column_mappings(value)
    if name == "columns" or parameter.annotation == Sequence[str]:
        return _convert_repeatable_option(name, value)
    if _has_type(parameter, bool):
        if not isinstance(value, bool | np.bool_):
            raise _make_type_error(name, value, "True or False")
        return bool(value)
    if _has_type(parameter, int):
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
            raise _make_type_error(name, value, "an integer of at least 1")
        return int(value)
    if not isinstance(value, str | Path):
        raise _make_type_error(name, value, "a string")
    return str(value)


def _convert_repeatable_option(name: str, value: Any) -> list[str]:
    texts = []
    for item in sorted(value, key=str) if isinstance(value, set) else ensure_list(value):
        is_number = isinstance(item, Real) and not isinstance(item, bool)
        if name == "unlabelled" and is_number and float(item).is_integer():
            # Integer labels are floats in a column that has missing values.
            texts += [str(int(item)), str(float(item))]
        elif isinstance(item, str) or (isinstance(item, Real) and name in _CELL_VALUE_OPTIONS):
            texts.append(str(item))
        else:
            raise _make_type_error(name, item, "a string or a list of strings")
    return texts


def _convert_column_mappings(mappings: Mapping[Any, Any]) -> dict[str, dict[str, str]]:
    for table, mapping in mappings.items():
        if not isinstance(mapping, Mapping) or not all(
            isinstance(name, str | Integral) for name in mapping.values()
        ):
            raise _make_type_error(
                f"columns[{table!r}]", mapping, "a mapping such as {'source': 'citing'}"
            )
    return {
        str(table): {str(role): str(name) for role, name in mapping.items()}
        for table, mapping in mappings.items()
    }


def _make_type_error(name: str, value: object, expected: str) -> HGBenchError:
    description = repr(value)[:80] if isinstance(value, str | Real) else type(value).__name__
    return HGBenchError(f"{name} must be {expected}; got {description}.")
