"""Decide when a run may be skipped: only if all its inputs equal those of a stored run."""

import hashlib
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distributions

from hgbench.bench.caching.array_cache import NUMERICAL_LIBRARIES
from hgbench.bench.caching.introspection import get_source_file
from hgbench.bench.methods.settings import get_settings
from hgbench.bench.results.records import Result, get_timestamp
from hgbench.bench.results.storage import Storage
from hgbench.bench.running.jobs import SerialisedMethod
from hgbench.core.dataset import Dataset
from hgbench.core.method import Method
from hgbench.data.digests import compute_digest
from hgbench.system.files import write_text


def is_cacheable(method: Method, serialised_method: SerialisedMethod) -> bool:
    """Return whether the run digest covers every input. A user's method can read anything."""
    return serialised_method.is_built_in and _has_only_settings(method)


def can_resume(method: Method) -> bool:
    """Return whether source files determine `method`. A script's globals may depend on `argv`."""
    return get_source_file(type(method)) is not None and type(method).__module__ != "__main__"


def compute_run_digest(
    method: Method, serialised_method: SerialisedMethod, data: Dataset, library_digest: str
) -> str:
    """Hash the code, library versions and stored arrays that a run depends on."""
    method_class = type(method)
    snapshot = serialised_method.snapshot
    versions = _get_library_versions(method.requires[0] if method.requires else None)
    components = [method_class.__qualname__, library_digest, data.build, versions, snapshot.digest]
    if (path := get_source_file(method_class)) is None or not _has_only_settings(method):
        # A class without a file is pickled by value, so this hash changes with its code.
        components.append(hashlib.sha256(serialised_method.pickled).hexdigest())
    elif not (serialised_method.is_built_in or snapshot.modules):  # From an installed package.
        components.append(hashlib.sha256(path.read_bytes()).hexdigest())
    return compute_digest(components)


@contextmanager
def mark_command_in_progress(
    storage: Storage, results: Sequence[Result], splits: Sequence[int], resume: bool
) -> Iterator[str]:
    """Yield the time at which this command first started, kept in a marker file until it ends.

    An interrupted command leaves the marker, from which a repeat identifies the runs to resume.
    """
    key = compute_digest([[list(result.attempt_key) for result in results], list(splits)])
    marker_path = storage.output_directory / "results" / ".unfinished" / key
    if not (resume and marker_path.exists()):
        write_text(marker_path, get_timestamp())
    yield marker_path.read_text(encoding="utf-8")
    marker_path.unlink(missing_ok=True)


def _has_only_settings(method: Method) -> bool:
    return vars(method).keys() <= get_settings(method).keys()


@cache
def _get_library_versions(optional_library: str | None) -> str:
    names = [*NUMERICAL_LIBRARIES, "torch-geometric", "lightgbm"]
    if optional_library:
        names.append(optional_library)
    installed = (next(iter(distributions(name=name)), None) for name in names)
    versions = [distribution.version for distribution in installed if distribution]
    return " ".join([platform.python_version(), *versions])
