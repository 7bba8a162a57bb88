"""The built-in methods. In a clone, their files are in the top-level `baselines/` directory."""

from hgbench.system.paths import RESOURCE_DIRECTORY

__path__ = [str(RESOURCE_DIRECTORY / "baselines")]
