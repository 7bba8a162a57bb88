"""Migrate the result files of earlier releases to the current format."""

from typing import Any

from hgbench.bench.methods.renamed_settings import RENAMED_SETTINGS, rename_keys
from hgbench.bench.methods.row_names import RowName
from hgbench.core.values import parse_options
from hgbench.data import catalogue

FORMAT = 3

_FINGERPRINTS_OF_FORMAT_1 = {
    "3b4bc5837d87d37c": "d90b4ba436e5945e",  # drugs
    "4e49ef0ee62cc0a2": "6836d3413f73d71e",  # qq-sim
    "2634fd5bc2f3b255": "0713e35af58d4668",  # synthetic
    "75a036e9f8575d13": "60ab368002f2c65c",  # synthetic-hard
}
"""Format 1 fingerprinted only a dataset's graph. These datasets are unchanged since."""


def migrate_result(content: dict[str, Any], version: int) -> dict[str, Any]:
    if version <= 1:
        content = _migrate_format_1(content)
    if version <= 2:
        content = _migrate_format_2(content)
    return content | {"format": FORMAT}


def _migrate_format_1(content: dict[str, Any]) -> dict[str, Any]:
    """Parse the dataset's recipe and the row's changed settings, which format 1 stored in names."""
    base, _, options = content["dataset"].partition(":")
    fingerprint = content["fingerprint"]
    dataset: dict[str, Any] = {"base": content["dataset"], "fingerprint": fingerprint}
    if base in catalogue.list_names():
        dataset |= {"base": base, "in_catalogue": True, "recipe": parse_options(options)}
        if not options:
            dataset["fingerprint"] = _FINGERPRINTS_OF_FORMAT_1.get(fingerprint, fingerprint)
    name, _, settings_text = content["method"].partition("(")
    changes = {
        key: value
        for key, value in content["settings"].items()
        if f", {key}={value}" in f", {settings_text}"
    }
    row = {"method": name, "changes": changes} if changes else {"method": content["method"]}
    return content | {"dataset_id": dataset, "row": row}


def _migrate_format_2(content: dict[str, Any]) -> dict[str, Any]:
    """Rename a built-in method's settings. An external row can have any name, so it is exempt."""
    old_row = content["row"]
    renames = RENAMED_SETTINGS.get(old_row["method"])
    if not renames or content.get("external"):
        return content
    row = old_row | {"changes": rename_keys(old_row.get("changes", {}), renames)}
    migrated = content | {"row": row, "settings": rename_keys(content["settings"], renames)}
    # Keep a `method` that was edited, so that `is_unchanged` still detects the edit.
    if content["method"] == str(RowName(**old_row)):
        migrated["method"] = str(RowName(**row))
    return migrated
