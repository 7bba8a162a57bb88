"""The overwrite policy for every path that a user chooses.

A file is replaced or deleted only if hgbench wrote it and it is unchanged since. `check_output`
rejects an unrelated file before a command's work. Whatever else is at the path when the output is
written is moved into `earlier/`, with a message.

The checksum of `NAME` is stored beside it in `.NAME.hgbench`, so it follows a directory that is
moved or cloned, and does not depend on the cache.
"""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from hgbench.core.errors import HGBenchError
from hgbench.system.files import (
    archive_file,
    compute_file_digest,
    resolve_symlink,
    write_atomically,
)
from hgbench.system.progress import log_message

_CHECKSUM_SUFFIX = ".hgbench"
_CHECKSUM_KEY = "sha256"


def check_output(
    path: Path, content_type: str, has_format: Callable[[Path], bool], option: str = "--out"
) -> None:
    """Raise unless `path` is missing, empty, or a writable file in the format of this output.

    Args:
        path: The output file.
        content_type: For the error message, as in "holds no predictions".
        has_format: Whether a file looks like this output, of any release, possibly edited. It
            never permits an overwrite: only the checksum does.
        option: The option that the error message tells the user to change.
    """
    if not path.exists():
        parent = next(parent for parent in path.absolute().parents if parent.exists())
        if not parent.is_dir():
            raise HGBenchError(f"{parent} is not a directory. Choose another {option}.")
    elif not path.is_file() or (path.stat().st_size and not has_format(path)):
        raise HGBenchError(
            f"{path} exists and holds no {content_type}. Move it, or choose another {option}."
        )
    elif _is_readonly(path):
        raise HGBenchError(f"{path} is read-only. Make it writable, or choose another {option}.")


def check_new_output(path: Path, option: str = "--out") -> None:
    """Raise if anything is at `path`, even a dangling symbolic link."""
    if os.path.lexists(path):
        raise HGBenchError(f"{path} exists. Choose another {option}.")


def is_same_output(first: Path, second: Path) -> bool:
    """Return whether two paths name one file, here or on a case-insensitive file system."""
    return os.path.realpath(first).casefold() == os.path.realpath(second).casefold()


@contextmanager
def write_output(
    path: Path, *, replaceable: bool = True, keep_previous: bool = False
) -> Iterator[Path]:
    """Yield a private temporary path, which atomically becomes `path` on leaving.

    The existing file is examined only then, so an edit during the command's work is preserved.
    Its mode is kept, and a symbolic link is followed.

    Args:
        path: The output file.
        replaceable: Store a checksum, so that a later command may replace the file.
        keep_previous: Archive the existing file even if it is an unchanged output.
    """
    target = resolve_symlink(path)

    def preserve_existing(temporary_path: Path) -> None:
        if not target.exists() or _is_redundant(target, temporary_path):
            return
        if not is_unchanged_output(target):
            archive_output(target)
        elif keep_previous:
            log_message(f"The earlier {target.name} is now {archive_file(target)}")

    with write_atomically(path, preserve_existing) as temporary_path:
        yield temporary_path
        digest = compute_file_digest(temporary_path) if replaceable else None
    if digest:
        _write_checksum(target, digest)


def write_text_output(path: Path, text: str, **options: bool) -> None:
    """Write `text` as UTF-8 through `write_output`, which takes the `options`."""
    with write_output(path, **options) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


def register_directory(directory: Path) -> None:
    """Store the checksums of the files below `directory`, which a run has just created."""
    if digests := {name: compute_file_digest(directory / name) for name in _list_files(directory)}:
        _write_checksum(directory, json.dumps(digests))


def has_checksum(path: Path) -> bool:
    """Return whether a checksum is stored for `path`. Releases up to 0.2.0 stored none."""
    return _get_checksum_path(resolve_symlink(path)).is_file()


def is_unchanged_output(path: Path) -> bool:
    """Return whether `path` matches its stored checksum and has not been made read-only."""
    try:
        expected_digest = _get_checksum_path(path).read_bytes().strip()
        is_writable_file = path.is_file() and not _is_readonly(path)
        return is_writable_file and compute_file_digest(path).encode() == expected_digest
    except OSError:
        return False


def archive_output(path: Path, archive_directory: Path | None = None) -> None:
    """Move a file or directory that may hold a user's work into `earlier/`, and report it."""
    archived_path = archive_file(path, archive_directory)
    _get_checksum_path(path).unlink(missing_ok=True)
    log_message(
        f"{path} may hold changes that hgbench did not write. It was moved to {archived_path}."
    )


def delete_output(path: Path) -> None:
    """Delete the file `path` if it is an unchanged output, and otherwise archive it."""
    if not path.is_symlink() and is_unchanged_output(path):
        path.unlink()
        _get_checksum_path(path).unlink()
    elif os.path.lexists(path):
        archive_output(path)


def delete_directories(parent: Path, archive_directory: Path) -> None:
    """Delete the unchanged files of the registered directories in `parent`. Archive the rest."""
    if parent.is_dir() and not parent.is_symlink():
        for directory in list(parent.iterdir()):
            _delete_registered_files(directory)
        for root, _, _ in os.walk(parent, topdown=False):
            with suppress(OSError):  # it is not empty
                Path(root).rmdir()
    if os.path.lexists(parent):
        archive_output(parent, archive_directory)


def add_checksum(content: Mapping[str, Any]) -> dict[str, Any]:
    """Return a JSON object with its own checksum, for a format that needs no checksum file."""
    return {**content, _CHECKSUM_KEY: hashlib.sha256(json.dumps(content).encode()).hexdigest()}


def verify_checksum(content: Mapping[str, Any]) -> bool | None:
    """Return whether a result of `add_checksum` is unchanged, or None if it has no checksum."""
    if _CHECKSUM_KEY not in content:
        return None
    payload = {key: value for key, value in content.items() if key != _CHECKSUM_KEY}
    return bool(add_checksum(payload)[_CHECKSUM_KEY] == content[_CHECKSUM_KEY])


def _delete_registered_files(directory: Path) -> None:
    checksum_path = _get_checksum_path(directory)
    try:
        digests = dict(json.loads(checksum_path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return
    for name in _list_files(directory):
        if name in digests and compute_file_digest(directory / name) == digests[name]:
            (directory / name).unlink()
    checksum_path.unlink()


def _list_files(directory: Path) -> list[str]:
    """List the regular files below `directory` as relative paths. No link is followed."""
    tree = () if directory.is_symlink() else os.walk(directory)
    paths = (Path(root, name) for root, _, names in tree for name in names)
    return [p.relative_to(directory).as_posix() for p in paths if stat.S_ISREG(p.lstat().st_mode)]


def _is_redundant(path: Path, replacement: Path) -> bool:
    """Return whether `path` is an empty file, or has the same bytes as `replacement`."""
    if not path.is_file():
        return False
    size = path.stat().st_size
    return not size or (
        size == replacement.stat().st_size
        and compute_file_digest(path) == compute_file_digest(replacement)
    )


def _is_readonly(path: Path) -> bool:
    return not path.stat().st_mode & stat.S_IWUSR


def _get_checksum_path(path: Path) -> Path:
    return path.with_name(f".{path.name[:200]}{_CHECKSUM_SUFFIX}")


def _write_checksum(path: Path, digest: str) -> None:
    # Without a checksum the output is only archived instead of replaced, so errors are harmless.
    with suppress(OSError):
        checksum_path = _get_checksum_path(path)
        checksum_path.unlink(missing_ok=True)  # never write through a link
        checksum_path.touch(stat.S_IMODE(path.stat().st_mode) & 0o666 | 0o600, exist_ok=False)
        checksum_path.write_text(f"{digest}\n", encoding="ascii")
