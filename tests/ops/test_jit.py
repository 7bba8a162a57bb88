"""The behaviour for which `hgbench.ops.jit` depends on Numba's private cache class."""

import os

import numba
import pytest

from hgbench.ops.jit import compile_kernel


def increment(value):
    return value + 1


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    """Return a kernel cache directory that holds the compiled `increment`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compile_kernel(increment)(1)
    return tmp_path


def test_compiled_kernel_is_loaded_from_cache(cache_directory):
    kernel = compile_kernel(increment)
    assert kernel(1) == 2
    assert kernel.stats.cache_path.startswith(str(cache_directory))
    assert kernel.stats.cache_hits.total() == 1


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_truncated_cache_file_is_a_cache_miss(cache_directory, suffix):
    (path,) = cache_directory.rglob(f"*.{suffix}")
    os.truncate(path, 40)
    kernel = compile_kernel(increment)
    assert kernel(1) == 2
    assert kernel.stats.cache_misses.total() == 1
