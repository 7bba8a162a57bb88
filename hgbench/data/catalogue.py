"""The datasets that ship with hgbench, as validated metadata. Reading it builds nothing."""

import hashlib
import json
import tomllib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from hgbench.core.dataset import DatasetId
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.system.files import compute_file_digest
from hgbench.system.paths import RESOURCE_DIRECTORY, get_cache_directory
from hgbench.text import TAGGER_WEIGHTS_PATH

DATASETS_DIRECTORY = RESOURCE_DIRECTORY / "datasets"
_FILE_PARAMETERS = ("encoder", "allennlp")
"""The recipe keys whose value may be the path of a file or directory."""
DATASET_KINDS = ("real hierarchical", "simulated", "flat")


@dataclass(frozen=True)
class Source:
    path: str
    """The relative path in a mirror and in the cache."""
    url: str
    sha256: str
    folder: str = ""
    """The directory that `sha256` covers in a repository archive, whose own bytes may change."""


@dataclass(frozen=True)
class Protocol:
    metric: str = "accuracy"
    splits: int = 5
    seeds: int = 1
    instances: int = 0
    """The instance count that `train`, `valid` and `test` assume; other recipes scale them."""
    train: int = 0
    valid: int = 0
    test: int = 0


@dataclass(frozen=True)
class Entry:
    """One `dataset.toml`. CONTRIBUTING.md explains the keys."""

    name: str
    summary: str
    predicts: str
    """The meaning of an instance's class label."""
    description: str
    biases: str
    licence: str
    credit: str
    bibtex: str
    builder: str
    protocol: Protocol
    url: str
    """The URL of the source data or, for a simulated dataset, of the paper that it follows."""
    creators: Sequence[str]
    """The authors of the source data and of this derived dataset."""
    licence_urls: Sequence[str] = ()
    """Set only if the data has a standard licence."""
    version: int = 1
    content: str = ""
    """The pinned digest of the integer arrays and texts, which every build must reproduce."""
    keeps_order: bool = False
    """Whether to skip the shuffle, because the builder's order and ids leak no labels."""
    recipe: dict[str, Any] = field(default_factory=dict)
    sources: tuple[Source, ...] = ()
    manual: str = ""
    """Instructions for the files that the user must download manually."""
    tested: str = ""
    """The test coverage of a builder that has never run on its real source files."""
    simulated: bool = False
    only_when_named: bool = False
    tuned_on: str = ""
    """The fallback dataset for a method that has no tuned settings for this one."""
    published: dict[str, float] = field(default_factory=dict)
    quoted: dict[str, float] = field(default_factory=dict)
    """Published scores of methods that hgbench does not implement."""
    sibling: str = ""
    """The dataset whose published scores are shown in brackets."""
    differs: str = ""

    @property
    def directory(self) -> Path:
        return DATASETS_DIRECTORY / self.name

    @property
    def manual_directory(self) -> Path:
        return get_cache_directory() / "manual" / self.name

    @property
    def kind(self) -> str:
        """One of `DATASET_KINDS`."""
        if self.simulated:
            return "simulated"
        statistics = self.statistics
        return "flat" if statistics and "edges" not in statistics["traits"] else "real hierarchical"

    @property
    def id(self) -> DatasetId:
        return self.derive_id({})

    def derive_id(self, overrides: dict[str, Any]) -> DatasetId:
        """Return the dataset id for the recipe with `overrides` applied, without building.

        The fingerprint covers every machine-independent input that a score depends on.
        """
        paths = [self.directory / "splits.json", *_list_recipe_files(overrides)]
        if "encoder" in self.recipe:
            paths.append(TAGGER_WEIGHTS_PATH)
        inputs = [
            *(self.version, self.content, self.keeps_order, self.recipe | overrides),
            asdict(self.protocol),
            [source.sha256 for source in self.sources],
            [_compute_portable_digest(path) for path in paths if path.is_file()],
        ]
        serialised = json.dumps(inputs, sort_keys=True, default=lambda value: value.tolist())
        return DatasetId(
            self.name, hashlib.sha256(serialised.encode()).hexdigest()[:16], True, overrides
        )

    @property
    def statistics(self) -> dict[str, Any] | None:
        """The statistics of a real build, or None if the dataset has never been built."""
        return self._read_json("statistics.json")

    @property
    def shortcuts(self) -> dict[str, Any] | None:
        """The leakage check scores of a real build; only real hierarchical datasets have them."""
        return self._read_json("shortcuts.json")

    def _read_json(self, filename: str) -> dict[str, Any] | None:
        path = self.directory / filename
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None


def _list_recipe_files(overrides: dict[str, Any]) -> list[Path]:
    """List the files that `overrides` names, expanding each directory by one level."""
    paths = [Path(value) for key, value in overrides.items() if key in _FILE_PARAMETERS and value]
    return [
        file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])
    ]


def _compute_portable_digest(path: Path) -> str:
    if path.suffix == ".json":  # A Windows checkout may convert its line endings.
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    return compute_file_digest(path)


@cache
def list_names() -> tuple[str, ...]:
    return tuple(sorted(path.parent.name for path in DATASETS_DIRECTORY.glob("*/dataset.toml")))


@cache
def get_entry(name: str) -> Entry:
    if name not in list_names():
        raise make_unknown_name_error("dataset", name, list_names())
    path = DATASETS_DIRECTORY / name / "dataset.toml"
    try:
        fields = tomllib.loads(path.read_text(encoding="utf-8"))
        fields["protocol"] = Protocol(**fields.get("protocol", {}))
        fields["sources"] = tuple(Source(**source) for source in fields.get("sources", ()))
        return Entry(name=name, **fields)
    except (TypeError, tomllib.TOMLDecodeError) as error:
        raise HGBenchError(f"{path} is not a valid catalogue entry: {error}") from error


def find_entry(dataset_id: DatasetId) -> Entry | None:
    """Return the entry of `dataset_id`, or None if it is not in the current catalogue.

    A user's dataset has no entry, even if it has the name of a catalogue dataset.
    """
    return (
        get_entry(dataset_id.base)
        if dataset_id.in_catalogue and dataset_id.base in list_names()
        else None
    )
