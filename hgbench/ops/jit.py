"""Compilation and caching of array kernels.

Numba has no public way to recover from a corrupt cache file, so this module, and no other, uses
its private `FunctionCache` and `Dispatcher._cache`.
"""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache

from hgbench.core import sparse
from hgbench.system.clock import CLOCK
from hgbench.system.paths import get_cache_directory
from hgbench.system.sources import compute_source_digest

# Numba invalidates its cache when a kernel's file changes, but not when a callee's file does.
_SOURCE_DIGEST = compute_source_digest("ops", "nn/kernels")


class _CompilerListener(event.Listener):
    """Pauses the run timer while Numba compiles or loads a kernel."""

    def on_start(self, _: event.Event) -> None:
        CLOCK.pause()

    def on_end(self, _: event.Event) -> None:
        CLOCK.resume()


event.register("numba:compiler_lock", _CompilerListener())


class _KernelCache(FunctionCache):
    """Treats a corrupt cache file as a cache miss, where Numba's own cache raises an error."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (EOFError, pickle.UnpicklingError, ValueError):
            self.flush()
            return None


def compile_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first call, and cache the machine code outside the package."""
    # Reassociation lets sums vectorise. The other fast-math flags assume finite values.
    flags = {"reassoc", "contract", "arcp", "nsz"}
    dispatcher = numba.njit(nogil=True, fastmath=flags, error_model="numpy")(function)
    configured_directory = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(
        Path(configured_directory or get_cache_directory() / "kernels") / _SOURCE_DIGEST
    )
    try:
        dispatcher._cache = _KernelCache(function)
    finally:
        numba.config.CACHE_DIR = configured_directory
    return dispatcher


def as_readonly(array: np.ndarray, dtype: Any = None) -> np.ndarray:
    """Return a contiguous read-only view.

    Numba specialises on writability, so memory-mapped and in-memory arrays then share one kernel.
    """
    return sparse.as_readonly(np.ascontiguousarray(array, dtype=dtype))


def as_unsigned(indices: np.ndarray) -> np.ndarray:
    """Return `indices` as read-only uint32, so that kernels skip the negative-index check."""
    return as_readonly(indices, np.int32).view(np.uint32)


@compile_kernel
def splitmix64(value: np.uint64) -> np.uint64:
    """Hash `value` with SplitMix64. Successive integers give a pseudorandom stream."""
    value = value * np.uint64(0x9E3779B97F4A7C15) + np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))
