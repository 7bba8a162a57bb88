"""Pin a catalogue dataset: write its content digest, splits and statistics to its directory."""

import json
import re
from dataclasses import replace

from hgbench.data import catalogue, store
from hgbench.data.building import build_dataset, get_dataset_directory
from hgbench.data.splits import serialise_splits
from hgbench.data.statistics import compute_statistics
from hgbench.system.files import write_text


def pin_dataset(name: str) -> str:
    """Build the dataset `name` from its recipe, write its pin files, and return its fingerprint."""
    entry = catalogue.get_entry(name)
    dataset, content_digest = build_dataset(replace(entry, content=""), {})
    toml_path = entry.directory / "dataset.toml"
    text = re.sub(r"(?m)^content = .*\n", "", toml_path.read_text(encoding="utf-8"), count=1)
    write_text(toml_path, f'content = "{content_digest}"\n{text}')
    write_text(entry.directory / "splits.json", serialise_splits(dataset.splits))
    write_text(entry.directory / "statistics.json", json.dumps(compute_statistics(dataset)) + "\n")
    catalogue.get_entry.cache_clear()
    entry = catalogue.get_entry(name)
    pinned = store.with_identity(
        dataset, entry.id, build=dataset.build, source_ids=dataset.source_ids
    )
    store.save_dataset(pinned, get_dataset_directory(entry, {}))
    return pinned.fingerprint
