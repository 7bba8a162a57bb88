"""The locations of the packaged resources and the cache."""

import os
from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
RESOURCE_DIRECTORY = (
    PACKAGE_DIRECTORY if (PACKAGE_DIRECTORY / "datasets").is_dir() else PACKAGE_DIRECTORY.parent
)
"""The directory that contains `baselines/`, `datasets/` and `leaderboards/`."""

DEFAULT_OUTPUT_DIRECTORY = Path("hgbench-results")


def get_cache_directory() -> Path:
    """Return the cache directory for downloads, datasets, derived arrays and compiled kernels."""
    return Path(os.environ.get("HGBENCH_HOME") or "~/.cache/hgbench").expanduser().absolute()
