"""A graph with its fixed splits and its protocol."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.metrics import METRICS

if TYPE_CHECKING:
    from hgbench.core.graph import HierarchicalGraph


class Split(NamedTuple):
    """Three disjoint arrays of instance indices.

    Args:
        train: The instances whose labels are visible to a method.
        valid: The instances for selecting epochs and settings.
        test: The instances on which the method is scored.

    Example:
        >>> [len(indices) for indices in hgbench.load("synthetic").splits[0]]
        [300, 300, 1000]
    """

    train: np.ndarray
    valid: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class DatasetId:
    """Identifies the dataset of a result or a settings table."""

    base: str
    """The name of its catalogue entry, or the user's name for it."""
    fingerprint: str = ""
    """A digest of everything in the dataset that affects a score."""
    in_catalogue: bool = False
    recipe: dict[str, Any] = field(default_factory=dict)
    """The options that differ from the catalogue entry's recipe."""
    variation: dict[str, Any] = field(default_factory=dict)
    parent_fingerprint: str = ""
    """For a variation, the fingerprint of the original dataset."""

    @property
    def name(self) -> str:
        options = ",".join(
            f"{key}={value}" for key, value in (self.recipe | self.variation).items()
        )
        return f"{self.base}:{options}" if options else self.base

    @property
    def is_standard(self) -> bool:
        """Whether this is a catalogue dataset with the default recipe and no variation."""
        return self.in_catalogue and not (self.recipe or self.variation)

    @property
    def parent(self) -> DatasetId:
        """The id of the original dataset for a variation, and otherwise an equal id."""
        fingerprint = self.parent_fingerprint or self.fingerprint
        return DatasetId(self.base, fingerprint, self.in_catalogue, self.recipe)


def list_protocol_runs(split_count: int, seed_count: int) -> list[tuple[int, int]]:
    """List the (split, seed) pairs of a leaderboard. Every run has a unique seed."""
    return [
        (split, split * seed_count + seed)
        for split in range(split_count)
        for seed in range(seed_count)
    ]


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A graph with its fixed splits and its protocol.

    Args:
        name: The name in result tables.
        graph: The instances, links and labels.
        splits: A `Split`, or several.
        metric: `"accuracy"` or `"macro_f1"`.
        seeds: The number of runs on each split.
        version: The version number, which is shown with results.

    Example:
        >>> graph = hgbench.generate([20, 20], nodes=(8, 9), links=40)
        >>> split = hgbench.Split(*np.split(np.arange(40), [10, 20]))
        >>> data = hgbench.Dataset("mine", graph, [split])
        >>> data.runs
        [(0, 0)]
    """

    name: str
    graph: HierarchicalGraph
    splits: tuple[Split, ...]
    metric: str = "accuracy"
    seeds: int = 1
    version: int = 1
    # The store sets the remaining fields. `dataclasses.replace` resets them.
    id: DatasetId = field(init=False)
    folder: Path | None = field(default=None, init=False)
    """The storage directory, or None for an in-memory dataset."""
    build: str = field(default="", init=False)
    """A digest of the stored arrays, floats included, which is the cache key of derived arrays."""
    source_ids: Sequence[str] | None = field(default=None, init=False)
    """For a shuffled catalogue dataset, the instances' original ids. Hidden from methods."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", DatasetId(self.name))
        if self.metric not in METRICS:
            raise make_unknown_name_error("metric", self.metric, METRICS)
        raw_splits = (self.splits,) if isinstance(self.splits, Split) else tuple(self.splits)
        if any(len(split) != len(Split._fields) for split in raw_splits):
            raise HGBenchError("splits must be a tuple of Split(train, valid, test).")
        splits = tuple(Split(*(np.asarray(subset) for subset in split)) for split in raw_splits)
        object.__setattr__(self, "splits", splits)
        for index, split in enumerate(splits):
            self._check_split(index, split)

    def _check_split(self, index: int, split: Split) -> None:
        if not all(len(subset) for subset in split):
            raise HGBenchError(f"Split {index} needs training, validation and test instances.")
        indices = np.concatenate(split)
        if any(subset.dtype.kind not in "iu" for subset in split):
            raise HGBenchError(f"Split {index} must contain integer indices, not masks or ids.")
        if not 0 <= indices.min() <= indices.max() < len(self.graph):
            raise HGBenchError(f"Split {index} refers to an instance that does not exist.")
        if np.bincount(indices).max(initial=0) > 1:
            raise HGBenchError(f"Split {index} contains an instance twice.")
        if (self.graph.y[indices] < 0).any():
            raise HGBenchError(f"Split {index} contains an instance without a label.")

    @property
    def fingerprint(self) -> str:
        return self.id.fingerprint

    @property
    def runs(self) -> list[tuple[int, int]]:
        return list_protocol_runs(len(self.splits), self.seeds)

    def split(self, number: int) -> Split:
        if not self.splits:
            raise HGBenchError(f"{self.name} has no splits, since it has too few labels.")
        if not 0 <= number < len(self.splits):
            raise HGBenchError(f"{self.name} has splits 0 to {len(self.splits) - 1}, not {number}.")
        return self.splits[number]

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, {self.graph!r}, {len(self.splits)} splits, {self.metric})"
