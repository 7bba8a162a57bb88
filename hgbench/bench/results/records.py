"""The stored records of a run, and of an attempt's runs. Field names are JSON keys."""

import base64
import zlib
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from hgbench.bench.methods.row_names import RowName
from hgbench.core.dataset import Dataset, DatasetId, list_protocol_runs
from hgbench.core.metrics import (
    compute_confusion_matrix,
    compute_confusion_scores,
    compute_probability_scores,
)


def pack(values: np.ndarray) -> str:
    """Encode integers as little-endian int32, grouped by byte plane, then zlib and base64."""
    planes = np.asarray(values, "<i4").reshape(-1, 1).view(np.uint8).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 9)).decode()


def unpack(text: str) -> np.ndarray:
    """Decode a run's `predictions`, `correct` or `confusion` into an int32 array."""
    planes = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8).reshape(4, -1)
    return planes.T.copy().view("<i4").ravel()


def get_timestamp() -> str:
    """Return the current UTC time in a format that sorts lexicographically."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass
class Run:
    split: int
    seed: int
    error: str = ""
    scores: dict[str, float] = field(default_factory=dict)
    valid: float | None = None
    seconds: float | None = None
    peak_mb: int | None = None
    extras: dict[str, Any] = field(default_factory=dict)
    """The values that the method recorded, such as `parameters`."""
    machine: dict[str, Any] = field(default_factory=dict)
    finished: str = field(default_factory=get_timestamp)
    folder: str = ""
    """The directory of its probabilities, curves and other files, relative to the results."""
    confusion: str = ""
    """Encoded by `pack`, as are the next two fields, which are in test instance order."""
    predictions: str = ""
    correct: str = ""

    @classmethod
    def from_predictions(
        cls, data: Dataset, split: int, seed: int, predictions: np.ndarray, **fields: Any
    ) -> "Run":
        """Score `predictions`: a class index or a row of probabilities for each test instance."""
        y_true = data.graph.y[data.split(split).test]
        y_pred = predictions if predictions.ndim == 1 else predictions.argmax(1)
        confusion = compute_confusion_matrix(y_true, y_pred, data.graph.num_classes)
        scores = compute_confusion_scores(confusion)
        if predictions.ndim == 2:
            scores |= compute_probability_scores(y_true, predictions)
        arrays = {"confusion": confusion, "predictions": y_pred, "correct": y_pred == y_true}
        fields |= {name: pack(values) for name, values in arrays.items()}
        return cls(split, seed, scores=scores, **fields)

    @property
    def key(self) -> tuple[int, int]:
        return self.split, self.seed

    @property
    def confusion_matrix(self) -> np.ndarray:
        cells = unpack(self.confusion)
        return cells.reshape(round(len(cells) ** 0.5), -1)


@dataclass
class Result:
    """One attempt at a row: runs with the same data, code and settings."""

    dataset_id: DatasetId
    version: int
    metric: str
    classes: list[str]
    protocol: tuple[int, int]
    """The dataset's split count and seed count."""
    row: RowName
    revision: int = 1
    uses: str = ""
    settings: dict[str, Any] = field(default_factory=dict)
    digest: str | None = None
    """A hash of the code and, for a built-in method, the library versions and stored arrays."""
    device: str = ""
    threads: int = 0
    max_seeds: int | None = None
    trials: int = 0
    external: bool = False
    runs: list[Run] = field(default_factory=list)

    @classmethod
    def from_dataset(cls, data: Dataset, row: RowName, **fields: Any) -> "Result":
        classes = list(data.graph.class_names)
        protocol = (len(data.splits), data.seeds)
        return cls(data.id, data.version, data.metric, classes, protocol, row, **fields)

    @property
    def dataset(self) -> str:
        return self.dataset_id.name

    @property
    def fingerprint(self) -> str:
        return self.dataset_id.fingerprint

    @property
    def method(self) -> str:
        return str(self.row)

    @property
    def attempt_key(self) -> tuple[Any, ...]:
        """The values that all runs of one attempt share."""
        configuration = (
            self.revision,
            self.settings,
            self.digest,
            self.device,
            self.threads,
            self.external,
        )
        return self.fingerprint, self.method, *configuration

    @property
    def successful_runs(self) -> list[Run]:
        return [run for run in self.runs if not run.error]

    @property
    def finished(self) -> str:
        return max((run.finished for run in self.runs), default="")

    def add_runs(self, runs: list[Run]) -> None:
        """Merge `runs`. The latest per split and seed wins, but no failure replaces a success."""
        successful: dict[tuple[int, int], Run] = {}
        failed: dict[tuple[int, int], Run] = {}
        for run in sorted([*self.runs, *runs], key=lambda run: run.finished):
            if run.error:
                failed[run.key] = run
            else:
                successful[run.key] = run
                failed.pop(run.key, None)
        self.runs = sorted([*successful.values(), *failed.values()], key=lambda run: run.key)


def list_expected_runs(
    splits: list[int], seed_count: int, max_seeds: int | None
) -> list[tuple[int, int]]:
    """List the (split, seed) pairs of a complete row on `splits`."""
    return [
        (split, seed)
        for split, seed in list_protocol_runs(max(splits, default=-1) + 1, seed_count)
        if split in splits and seed - split * seed_count < (max_seeds or seed_count)
    ]
