"""Read the files of a directory, zip or tar archive, without extracting them to disk."""

import gzip
import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from hgbench.core.errors import HGBenchError

MAX_INPUT_BYTES = 2**35
"""The limit on the total uncompressed size."""
_ZIP_ENCRYPTED_FLAG = 0x1
_ZIP_UTF8_FLAG = 0x800
_CORRUPT_ARCHIVE_ERRORS = (
    tarfile.TarError,
    zipfile.BadZipFile,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    UnicodeDecodeError,
)

_Selector = Callable[[str, int], PurePosixPath | None]
"""Maps a member's name and size to its normalised path, or to None if it is skipped."""


def iterate_members(
    path: Path, predicate: Callable[[PurePosixPath], bool]
) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Yield (relative path, content) for each non-hidden file that satisfies `predicate`."""
    if not path.exists():
        raise HGBenchError(f"{path} does not exist.")
    total_size = 0

    def select_member(name: str, size: int) -> PurePosixPath | None:
        nonlocal total_size
        member_path = PurePosixPath(posixpath.normpath(name.replace("\\", "/")))
        if member_path.is_absolute() or ".." in member_path.parts:
            raise HGBenchError(
                f"{path} was rejected: its member {name!r} points outside the archive."
            )
        if any(
            component.startswith((".", "__MACOSX")) for component in member_path.parts
        ) or not predicate(member_path):
            return None
        if (total_size := total_size + size) > MAX_INPUT_BYTES:
            raise HGBenchError(f"{path} exceeds the limit of {MAX_INPUT_BYTES // 2**30} GiB.")
        return member_path

    if path.is_dir():
        yield from _read_directory(path, select_member)
        return
    try:
        yield from (_read_zip if zipfile.is_zipfile(path) else _read_tar)(path, select_member)
    except _CORRUPT_ARCHIVE_ERRORS as error:
        raise HGBenchError(
            f"{path} is not a directory or a complete zip or tar archive."
        ) from error


def _read_directory(path: Path, select: _Selector) -> Iterator[tuple[PurePosixPath, bytes]]:
    selected = []
    for file in sorted(path.rglob("*")):
        relative_path = file.relative_to(path).as_posix()
        if file.is_file():
            selected.append((select(relative_path, file.stat().st_size), file))
        elif not file.exists() and select(relative_path, 0):
            raise HGBenchError(f"{file} is a link to a file that does not exist.")
    yield from ((name, file.read_bytes()) for name, file in selected if name)


def _read_zip(path: Path, select: _Selector) -> Iterator[tuple[PurePosixPath, bytes]]:
    with zipfile.ZipFile(path) as archive:
        infos = [info for info in archive.infolist() if not info.is_dir()]
        names = [select(_decode_zip_name(info), info.file_size) for info in infos]
        for name, info in zip(names, infos, strict=True):
            if name is None:
                continue
            if info.flag_bits & _ZIP_ENCRYPTED_FLAG:
                raise HGBenchError(
                    f"{name} in {path} is encrypted. Extract the archive with its password, and "
                    "pass the directory."
                )
            try:
                content = archive.read(info)
            except NotImplementedError as error:
                raise HGBenchError(
                    f"{name} in {path} has an unsupported compression method "
                    f"({info.compress_type}). Extract the archive, and pass the directory."
                ) from error
            yield name, content


def _decode_zip_name(info: zipfile.ZipInfo) -> str:
    """Return the member's name. macOS and Info-ZIP write UTF-8 without setting its flag."""
    if not info.flag_bits & _ZIP_UTF8_FLAG:
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename


def _read_tar(path: Path, select: _Selector) -> Iterator[tuple[PurePosixPath, bytes]]:
    with tarfile.open(path) as archive:
        for member in archive:
            is_link = member.islnk() or member.issym()
            if not ((member.isfile() or is_link) and (name := select(member.name, member.size))):
                continue
            try:
                stream = archive.extractfile(member)
            except (KeyError, RecursionError) as error:
                raise HGBenchError(
                    f"{name} in {path} is a link to {member.linkname}, which the archive lacks."
                ) from error
            if stream:
                content = stream.read()
                if is_link:  # its header has size 0, which would evade the limit
                    select(member.name, len(content))
                yield name, content
