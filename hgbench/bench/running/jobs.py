"""The input and output of a worker."""

import copy
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hgbench.bench.caching.introspection import is_built_in
from hgbench.bench.methods.discovery import get_source_snapshot
from hgbench.core.dataset import Dataset, DatasetId, Split
from hgbench.core.errors import HGBenchError
from hgbench.core.method import Method
from hgbench.core.task import ValidationResult


class SerialisedMethod:
    """A pickled method with its source snapshot, for a local or remote worker."""

    def __init__(self, method: Method) -> None:
        import cloudpickle

        self.snapshot = get_source_snapshot(type(method))
        self.is_built_in = is_built_in(type(method))
        self._original: Method | None = method
        try:
            self.pickled = cloudpickle.dumps(method)
        except (pickle.PicklingError, TypeError) as error:
            raise HGBenchError(f"{method.name} cannot be sent to a worker: {error}") from error

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_original": None}

    def deserialise(self) -> Method:
        """Return a copy of the method. Call this inside `snapshot.activate()`."""
        # Unpickling a notebook's class in the original process would detach it from its globals.
        return copy.deepcopy(self._original) if self._original else pickle.loads(self.pickled)


@dataclass(eq=False)
class Job:
    """One method on one split, for a block of seeds."""

    dataset: DatasetId
    dataset_directory: Path
    method: SerialisedMethod
    split: Split
    seeds: tuple[int, ...]
    memory_bytes: int = 0
    detailed: bool = False
    """Whether to also return the arrays that the method records."""
    extra_indices: np.ndarray | None = None
    """Instances to predict in addition to `split.test`."""
    run_directories: tuple[Path, ...] = ()
    """One per seed. If empty, each run gets a directory that expires with the command."""

    @classmethod
    def from_dataset(
        cls,
        data: Dataset,
        method: Method,
        split: Split,
        seeds: tuple[int, ...],
        serialised_method: SerialisedMethod | None = None,
        **options: Any,
    ) -> "Job":
        if data.folder is None:
            raise HGBenchError(f"{data.name} is not stored, so no worker can open it.")
        memory_bytes = method.memory(data.graph.with_labels(split.train))
        serialised_method = serialised_method or SerialisedMethod(method)
        return cls(data.id, data.folder, serialised_method, split, seeds, memory_bytes, **options)


@dataclass
class RunOutput:
    """The output of one run. A failed run sets only `seed`, `error`, `traceback` and `curves`."""

    seed: int
    error: str = ""
    traceback: str = ""
    test_probabilities: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    extra_probabilities: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    """For the job's `extra_indices`."""
    validation: ValidationResult = ValidationResult(0.0, 0.0)  # noqa: RUF009
    seconds: float | None = None
    """Includes the original computation time of each cache hit, as if the cache were empty."""
    peak_bytes: int = 0
    records: dict[str, Any] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    machine: dict[str, Any] = field(default_factory=dict)
