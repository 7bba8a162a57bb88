"""Format a method's exceptions in terms of its author's code."""

import traceback
from collections.abc import Collection
from pathlib import Path

from hgbench.core.errors import HGBenchError
from hgbench.system.paths import PACKAGE_DIRECTORY

_CALLER_PACKAGES = [
    PACKAGE_DIRECTORY / name for name in ("api", "bench", "cli", "core", "labelling")
]


def describe_error(error: BaseException, user_paths: Collection[Path] = ()) -> str:
    """Format `error` as one line, with the location of its innermost frame in `user_paths`."""
    frames = traceback.extract_tb(error.__traceback__)
    user_frames = [frame for frame in frames if Path(frame.filename) in user_paths]
    location = ""
    if user_frames:
        location = f" ({Path(user_frames[-1].filename).name}, line {user_frames[-1].lineno})"
    if isinstance(error, SystemExit):
        return f"it called sys.exit({error.code!r}){location}"
    prefix = "" if isinstance(error, HGBenchError) else f"{type(error).__name__}: "
    return f"{prefix}{' '.join(str(error).split())}{location}"


def format_method_traceback(error: BaseException) -> str:
    """Format the traceback from the method's first frame; "" for a purely internal HGBenchError."""
    exception = traceback.TracebackException.from_exception(error)
    stack = exception.stack
    if isinstance(error, HGBenchError) and all(
        _is_internal_file(frame.filename, PACKAGE_DIRECTORY) for frame in stack
    ):
        return ""
    while len(stack) > 1 and _is_internal_file(stack[0].filename, *_CALLER_PACKAGES):
        del stack[0]
    return "".join(exception.format()).rstrip()


def _is_internal_file(filename: str, *directories: Path) -> bool:
    if "importlib" in filename or "contextlib" in filename:
        return True
    return any(map(Path(filename).is_relative_to, directories))
