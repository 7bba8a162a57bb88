"""Digests of hgbench's source files, used as cache keys for values that depend on the code."""

import hashlib

from hgbench.system.paths import PACKAGE_DIRECTORY, RESOURCE_DIRECTORY


def compute_source_digest(*directories: str) -> str:
    """Hash the current contents of every Python file in these `directories` of the package."""
    digest = hashlib.sha256()
    for directory in directories:
        root = RESOURCE_DIRECTORY if directory == "baselines" else PACKAGE_DIRECTORY
        for path in sorted((root / directory).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
