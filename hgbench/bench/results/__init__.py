"""Result files, and the leaderboards and verification that are computed from them."""

from hgbench.bench.results.files import read
from hgbench.bench.results.records import unpack

__all__ = ["read", "unpack"]
