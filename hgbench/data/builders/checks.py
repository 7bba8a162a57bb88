"""Input checks for builders that have never run on their real source files."""

from collections.abc import Mapping
from pathlib import Path

from hgbench.core.errors import HGBenchError, UnavailableError
from hgbench.data.catalogue import Entry


def find_manual_file(entry: Entry, *patterns: str) -> Path:
    """Return the first match of `patterns` in the dataset's manual download directory."""
    for pattern in patterns:
        for path in sorted(entry.manual_directory.rglob(pattern)):
            return path
    raise UnavailableError(
        f"{entry.name} needs {patterns[0]} in {entry.manual_directory}. "
        f"{' '.join(entry.manual.split())}"
    )


def check_counts(entry: Entry, counts: Mapping[str, tuple[object, object]]) -> None:
    """Raise HGBenchError if any (actual, published) pair in `counts` differs."""
    mismatches = [
        f"{quantity}: {actual}, published {published}"
        for quantity, (actual, published) in counts.items()
        if actual != published
    ]
    if mismatches:
        raise HGBenchError(
            f"The files of {entry.name} do not match the published counts "
            f"({'; '.join(mismatches)}). Download them again. "
            "If they are complete, please report these counts."
        )
