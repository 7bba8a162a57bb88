"""Save and open dataset directories."""

import time
from contextlib import suppress
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from hgbench.core.dataset import Dataset, DatasetId, Split
from hgbench.core.errors import CorruptFileError, HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import mark_symmetric
from hgbench.core.strings import Strings
from hgbench.data import catalogue
from hgbench.data.arrays import (
    MANIFEST_FILENAME,
    read_array_directory,
    read_manifest,
    write_array_directory,
)
from hgbench.data.digests import compute_dataset_digest, compute_digest
from hgbench.data.statistics import compute_statistics
from hgbench.system.outputs import archive_output, verify_checksum
from hgbench.system.paths import get_cache_directory

_METADATA_FIELDS = ("name", "metric", "seeds", "version", "fingerprint", "build")
_MTIME_RESOLUTION_SECONDS = 2
_IGNORED_FILES = {".DS_Store", "Thumbs.db"}
_CACHE_SUBDIRECTORIES = ("datasets", "in-memory")


def save_dataset(dataset: Dataset, directory: Path) -> None:
    """Write `dataset`. Outside the cache, a modified existing directory is archived first."""
    values = {field.name: getattr(dataset.graph, field.name) for field in fields(dataset.graph)}
    names = {key: values.pop(key) for key in list(values) if key.endswith("_names")}
    values["ids"] = Strings.from_values(dataset.graph.ids)
    values["splits"] = tuple(map(tuple, dataset.splits))
    values["source_ids"] = dataset.source_ids and Strings.from_values(dataset.source_ids)
    metadata = {key: getattr(dataset, key) for key in _METADATA_FIELDS}
    metadata |= {
        "names": names,
        "statistics": compute_statistics(dataset),
        "id": asdict(dataset.id),
    }
    values = {key: value for key, value in values.items() if value is not None}
    write_array_directory(directory, metadata, values, lambda _: _archive_if_changed(directory))


def list_entries(directory: Path) -> set[str]:
    """List the names in `directory`, except those that file managers create."""
    return {path.name for path in directory.iterdir()} - _IGNORED_FILES


def _archive_if_changed(directory: Path) -> None:
    is_cache = directory.parent in [get_cache_directory() / name for name in _CACHE_SUBDIRECTORIES]
    if not is_cache and directory.exists() and not _is_replaceable(directory):
        archive_output(directory)


def _is_replaceable(directory: Path) -> bool:
    """Return whether `directory` is empty, or contains exactly what `save_dataset` wrote."""
    try:
        if not (names := list_entries(directory)):
            return True
        manifest = read_manifest(directory)
        if verify_checksum(manifest) is False or names != {MANIFEST_FILENAME, *manifest["files"]}:
            return False
        open_dataset(directory)
    except (HGBenchError, OSError):
        return False
    return True


def open_dataset(directory: Path) -> Dataset:
    metadata, values = read_array_directory(directory)
    try:
        dataset = _assemble_dataset(metadata, values, directory)
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise CorruptFileError(f"{directory} is corrupt: its files are inconsistent.") from error
    _check_content(dataset, directory)
    return dataset


def is_stored_file(name: str) -> bool:
    """Return whether `save_dataset` writes a file called `name`."""
    stems = {"splits", "source_ids", *(field.name for field in fields(HierarchicalGraph))}
    stem, *indices, suffix = name.split(".") if "." in name else (name, "")
    return name == MANIFEST_FILENAME or (
        stem in stems and suffix == "npy" and all(map(str.isdigit, indices))
    )


def with_identity(dataset: Dataset, dataset_id: DatasetId, **store_fields: Any) -> Dataset:
    """Copy `dataset`, setting the fields reserved for the store: `id` and `store_fields`."""
    copy = replace(dataset, name=dataset_id.name)
    vars(copy).update(store_fields, id=dataset_id)
    return copy


def as_user_dataset(dataset: Dataset) -> Dataset:
    """Return a storable copy of `dataset` whose fingerprint is the digest of its content."""
    # A catalogue name would mix results on the user's data with the shipped results.
    has_catalogue_name = dataset.name.partition(":")[0] in catalogue.list_names()
    digest = compute_dataset_digest(dataset)
    name = f"own-{dataset.name}" if has_catalogue_name else dataset.name
    return with_identity(dataset, DatasetId(name, digest), build=digest)


def _assemble_dataset(metadata: dict[str, Any], values: dict[str, Any], directory: Path) -> Dataset:
    splits = tuple(Split(*map(np.array, subsets)) for subsets in values.pop("splits"))
    source_ids = values.pop("source_ids", None)
    values["ids"] = np.array(list(values["ids"]), dtype=object)
    values.update((key, tuple(names)) for key, names in metadata["names"].items())
    for name in ("adjacency", "links"):
        mark_symmetric(values[name])
    graph = HierarchicalGraph(**values)
    dataset = Dataset("", graph, splits, metadata["metric"], metadata["seeds"], metadata["version"])
    dataset_id = (
        DatasetId(**metadata["id"])
        if "id" in metadata
        else DatasetId(metadata["name"], metadata["fingerprint"])
    )
    return with_identity(
        dataset, dataset_id, build=metadata["build"], folder=directory, source_ids=source_ids
    )


def _check_content(dataset: Dataset, directory: Path) -> None:
    """Verify the arrays against their digest, unless these file sizes and times passed before."""
    file_stats = [path.stat() for path in sorted(directory.iterdir()) if is_stored_file(path.name)]
    signatures = [
        (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in file_stats
    ]
    marker_path = (
        get_cache_directory() / "checked" / compute_digest([dataset.build, str(signatures)])
    )
    if marker_path.exists():
        return
    # A file modified within the mtime resolution could change again and keep its mtime.
    has_reliable_mtime = (
        time.time() - max(stat.st_mtime for stat in file_stats) > _MTIME_RESOLUTION_SECONDS
    )
    if compute_dataset_digest(dataset) != dataset.build:
        raise CorruptFileError(f"{directory} was changed after it was written.")
    if has_reliable_mtime:
        with suppress(OSError):  # With a read-only cache, the check runs on every load.
            marker_path.parent.mkdir(parents=True, exist_ok=True)
            marker_path.touch()
