"""Atomic writes, so that a killed process or a full disk never leaves partial output."""

import hashlib
import os
import platform
import re
import shutil
import stat
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_HOST_ID = hashlib.sha256(platform.node().encode()).hexdigest()[:6]
_WORKSPACE_PATTERN = re.compile(
    r"\.(?P<target>.+)\.(?:(?P<host>\w{6})-(?P<process>\d+)-)?\w{8}\.partial"
)
_REMOTE_WORKSPACE_TIMEOUT_SECONDS = 7 * 24 * 3600
"""A process on another host cannot be probed, so its workspace expires after this timeout."""
_BACKUP_NAME = "replaced"


def compute_file_digest(path: Path) -> str:
    """Compute the SHA-256 hex digest of the file `path`."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def to_safe_file_name(name: str) -> str:
    """Convert `name` to a portable file name. Different names give different results."""
    safe_name = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-")[:60]
    return (
        safe_name
        if safe_name == name
        else f"{safe_name}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    )


def make_workspace_name(target: Path) -> str:
    """Make a hidden directory name that encodes `target`, the host and the process id."""
    return f".{target.name[:200]}.{_HOST_ID}-{os.getpid()}-{uuid.uuid4().hex[:8]}.partial"


@contextmanager
def create_workspace(target: Path) -> Iterator[Path]:
    """Yield a private hidden directory beside `target`, which is removed on leaving."""
    remove_abandoned_workspaces(target.parent)
    directory = target.with_name(make_workspace_name(target))
    directory.mkdir(mode=0o700, parents=True)
    try:
        yield directory
    finally:
        _remove_workspace(directory, target)


@contextmanager
def write_atomically(
    target: Path, before_replace: Callable[[Path], None] | None = None
) -> Iterator[Path]:
    """Yield a temporary path for a file or directory, which atomically replaces `target`.

    Permissions are kept, and a symbolic link is followed. `before_replace` is called with the
    complete temporary path. For a path that a user chose, use `outputs.write_output`.
    """
    suffix = target.suffix
    target = resolve_symlink(target)
    with create_workspace(target) as workspace:
        temporary_path = workspace / f"new{suffix}"
        if target.is_file():
            temporary_path.touch(0o600)
        yield temporary_path
        _copy_permissions(target, temporary_path)
        if before_replace:
            before_replace(temporary_path)
        if temporary_path.is_dir() and target.is_dir():
            target.rename(workspace / _BACKUP_NAME)
        temporary_path.replace(target)


def resolve_symlink(path: Path) -> Path:
    """Return the target of `path` if it is a symbolic link, and otherwise `path`."""
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy the mode and group, in a directory also those of the files of the same name."""
    if source.is_dir() != destination.is_dir():
        return
    if destination.is_dir():
        for path in destination.iterdir():
            _copy_permissions(source / path.name, path)
    # `source` may be missing, and some file systems have no permissions.
    with suppress(OSError):
        status = source.stat()
        destination.chmod(stat.S_IMODE(status.st_mode))
        if status.st_gid != destination.stat().st_gid:
            shutil.chown(destination, group=status.st_gid)


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


def archive_file(path: Path, directory: Path | None = None) -> Path:
    """Move `path` to a unique name in `directory`, by default `earlier/` beside it."""
    directory = directory or path.parent / "earlier"
    try:
        directory.mkdir(exist_ok=True)
    except FileExistsError:  # a file has that name
        directory = directory.parent
    directory = path.parent if directory == path else directory
    archived_path = directory / f"{path.stem[:200]}.{uuid.uuid4().hex[:8]}{path.suffix}"
    return Path(shutil.move(path, archived_path))


def remove_abandoned_workspaces(directory: Path) -> None:
    """Remove the workspaces in `directory` whose processes were killed."""
    for path in directory.glob(".*.partial"):
        with suppress(OSError):  # another process may be removing it concurrently
            if (match := _WORKSPACE_PATTERN.fullmatch(path.name)) and _is_abandoned(path, match):
                _remove_workspace(path, directory / match["target"])


def _is_abandoned(path: Path, match: re.Match[str]) -> bool:
    import psutil

    if match["host"] == _HOST_ID:
        return not psutil.pid_exists(int(match["process"]))
    return (
        match["host"] is None
        or time.time() - path.stat().st_mtime > _REMOTE_WORKSPACE_TIMEOUT_SECONDS
    )


def _remove_workspace(workspace: Path, target: Path) -> None:
    # After an interruption between the two renames, the backup is the only copy of `target`.
    if (workspace / _BACKUP_NAME).exists() and not target.exists():
        (workspace / _BACKUP_NAME).rename(target)
    shutil.rmtree(workspace, ignore_errors=True)
