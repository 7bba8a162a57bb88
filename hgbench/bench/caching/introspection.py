"""Identify the code behind a class or function, for use in cache keys."""

import sys
from pathlib import Path
from typing import Any

from hgbench.system.sources import compute_source_digest


def compute_library_digest() -> str:
    """Hash all of hgbench's source that a run executes."""
    return compute_source_digest("core", "ops", "nn", "baselines", "bench/running")


def is_built_in(definition: Any) -> bool:
    """Return whether hgbench defines this class or function, which then has no hidden inputs."""
    return str(definition.__module__).startswith("hgbench.") and "<" not in definition.__qualname__


def get_source_file(definition: Any) -> Path | None:
    """Return the file of a top-level class or function; None for a local one or without source."""
    filename = getattr(sys.modules.get(definition.__module__), "__file__", None)
    if filename is None or "<" in definition.__qualname__ or not filename.endswith(".py"):
        return None
    return Path(filename).resolve()
