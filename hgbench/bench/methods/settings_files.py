"""Settings files: `METHOD.toml`, with a table for each dataset."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from hgbench.bench.methods.renamed_settings import rename_keys
from hgbench.core.dataset import DatasetId
from hgbench.core.errors import HGBenchError
from hgbench.system.files import to_safe_file_name
from hgbench.system.outputs import write_text_output
from hgbench.system.paths import RESOURCE_DIRECTORY

PAPER_SETTINGS_DIRECTORY = RESOURCE_DIRECTORY / "baselines" / "settings"
TUNED_SETTINGS_DIRECTORY = PAPER_SETTINGS_DIRECTORY / "tuned"
NONE_LITERAL = "None"
"""Encodes None in a settings file, since TOML has no null value."""


class SettingsTable(NamedTuple):
    settings: dict[str, Any]
    trials: int | None = None
    """The number of tuning trials behind the settings."""
    fingerprint: str = ""
    """Distinguishes user datasets with the same name. If empty, the table applies to all."""


def get_settings_path(directory: Path, method_name: str) -> Path:
    is_safe = re.fullmatch(r"\w[\w .+-]*", method_name)
    return directory / f"{method_name if is_safe else to_safe_file_name(method_name)}.toml"


def read_settings_tables(
    directory: Path, method_name: str, renames: Mapping[str, str] | None = None
) -> dict[str, SettingsTable]:
    """Read each dataset's table. `renames` maps old setting names to new ones."""
    renames = renames or {}
    path = get_settings_path(directory, method_name)
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise HGBenchError(f"{path} is not valid TOML: {error}") from error
    tables = {}
    for name, table in document.items():
        if not isinstance(table, dict):
            raise HGBenchError(
                f"{path}: {name} must be in a table with a dataset's name, such as [synthetic]."
            )
        for old_name, new_name in renames.items():
            if old_name in table and new_name in table:
                raise HGBenchError(
                    f"{path}: [{name}] sets both {new_name} and its old name {old_name}. "
                    f"Delete {old_name}."
                )
        trials = table.pop("trials", None)
        fingerprint = table.pop("fingerprint", "")
        settings = {key: None if value == NONE_LITERAL else value for key, value in table.items()}
        tables[name] = SettingsTable(rename_keys(settings, renames), trials, fingerprint)
    return tables


def find_settings_table(
    tables: Mapping[str, SettingsTable], dataset: DatasetId
) -> SettingsTable | None:
    """Return the table for `dataset`. A variation falls back to its parent's."""
    names = (_get_table_name(tables, candidate) for candidate in (dataset, dataset.parent))
    return next((tables[name] for name in names if name in tables), None)


def write_settings_table(
    directory: Path,
    method_name: str,
    dataset: DatasetId,
    trials: int,
    settings: Mapping[str, Any],
    renames: Mapping[str, str] | None = None,
) -> None:
    """Update the table for `dataset`, preserving the file's other settings and its comments."""
    import tomlkit

    path = get_settings_path(directory, method_name)
    table_name = _get_table_name(read_settings_tables(directory, method_name), dataset)
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig") if path.is_file() else "")
    table = document.setdefault(table_name, tomlkit.table())
    if not dataset.in_catalogue:
        table["fingerprint"] = dataset.fingerprint
    table["trials"] = trials
    for old_name, new_name in (renames or {}).items():
        if old_name in table:
            table[new_name] = table.pop(old_name)
    table.update({key: NONE_LITERAL if value is None else value for key, value in settings.items()})
    write_text_output(path, tomlkit.dumps(document))


def _get_table_name(tables: Mapping[str, SettingsTable], dataset: DatasetId) -> str:
    """Return the dataset's name, with a fingerprint suffix if another dataset uses that table."""
    qualified_name = f"{dataset.name}-{dataset.fingerprint[:8]}"
    stored_fingerprint = tables[dataset.name].fingerprint if dataset.name in tables else ""
    if qualified_name in tables or stored_fingerprint not in ("", dataset.fingerprint):
        return qualified_name
    return dataset.name
