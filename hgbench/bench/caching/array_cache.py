"""`Task.cached`: label-independent arrays, stored once per dataset and shared between processes."""

import inspect
import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hgbench.bench.caching.introspection import compute_library_digest, get_source_file, is_built_in
from hgbench.core.dataset import Dataset
from hgbench.data.arrays import read_array_directory, read_or_build, write_array_directory
from hgbench.data.digests import compute_digest
from hgbench.system.clock import CLOCK
from hgbench.system.paths import get_cache_directory

NUMERICAL_LIBRARIES = ("torch", "numpy", "scipy", "numba", "scikit-learn")
_MAX_UNUSED_SECONDS = 30 * 24 * 3600


class ArrayCache:
    """One job's view of the cache.

    A built-in function's result persists while hgbench's source, the library versions and the
    dataset are unchanged. A user's function can have hidden inputs, so its result expires with
    the command.

    Args:
        dataset: A stored dataset.
        scratch_directory: The command's temporary directory.
        ignore_cache: Store every entry in `scratch_directory`, reusing none of earlier commands.
        threads: Part of the key, since the thread count can change the rounding.
    """

    def __init__(
        self,
        dataset: Dataset,
        scratch_directory: Path,
        ignore_cache: bool = False,
        threads: int = 1,
    ) -> None:
        self._graph = dataset.graph.with_labels()
        self._build_id = dataset.build
        self._threads = threads
        self._scratch_directory = scratch_directory / dataset.build
        self._ignore_cache = ignore_cache
        self._values: dict[str, Any] = {}
        self.seconds_saved = 0.0
        """The entries' original computation time, minus the time spent reading or waiting."""

    def __call__(self, function: Callable[..., Any], **settings: Any) -> Any:
        is_top_level = inspect.isfunction(function) and get_source_file(function) is not None
        if not is_top_level or function.__module__ == "__main__":
            # No key covers the state of a closure, bound method or script, which may hold labels.
            return function(self._graph, **settings)
        function_id = [function.__module__, function.__code__.co_filename, function.__qualname__]
        is_persistent = is_built_in(function) and not self._ignore_cache
        key = f"{function.__name__}-{compute_digest([function_id, sorted(settings.items())])}"
        if key not in self._values:
            root = self._persistent_directory if is_persistent else self._scratch_directory
            self._values[key] = self._load(root / key, lambda: function(self._graph, **settings))
        return self._values[key]

    @cached_property
    def _persistent_directory(self) -> Path:
        versions = [version(name) for name in NUMERICAL_LIBRARIES]
        environment = [compute_library_digest(), versions, self._threads]
        return get_cache_directory() / "derived" / self._build_id / compute_digest(environment)

    def _load(self, directory: Path, compute: Callable[[], Any]) -> Any:
        load_start = CLOCK.get_time()
        previously_saved = self.seconds_saved
        computed_values = []

        def build_entry() -> None:
            build_start = CLOCK.get_time()
            computed_values.append(compute())
            seconds = CLOCK.get_time() - build_start + self.seconds_saved - previously_saved
            write_array_directory(directory, {"seconds": seconds}, {"value": computed_values[0]})
            _evict_unused_environments(directory.parents[1])

        try:
            metadata, arrays = read_or_build(directory, read_array_directory, build_entry)
        except OSError:  # A full or read-only cache must not fail the run.
            return computed_values[0] if computed_values else compute()
        with suppress(OSError):
            os.utime(directory.parent)
        load_seconds = CLOCK.get_time() - load_start
        self.seconds_saved = previously_saved + metadata["seconds"] - load_seconds
        return arrays["value"]


def _evict_unused_environments(dataset_directory: Path) -> None:
    """Delete the entries of each environment that was last used `_MAX_UNUSED_SECONDS` ago."""
    for environment_directory in dataset_directory.iterdir():
        if time.time() - environment_directory.stat().st_mtime > _MAX_UNUSED_SECONDS:
            shutil.rmtree(environment_directory, ignore_errors=True)
