"""Checksum-verified downloads. `HGBENCH_MIRROR` is a directory or base URL to try first."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from hgbench.core.errors import HGBenchError, UnavailableError
from hgbench.data.catalogue import Source
from hgbench.system.archives import iterate_members
from hgbench.system.files import compute_file_digest, write_atomically
from hgbench.system.paths import get_cache_directory
from hgbench.system.progress import log_message

_TIMEOUT_SECONDS = 30
_BYTES_PER_CHUNK = 2**16


class _ChecksumMismatchError(Exception):
    pass


def fetch_source(source: Source) -> Path:
    """Return the cached path of `source`, downloading it if necessary.

    A file whose checksum differs from `source.sha256` is never cached.
    """
    import requests

    from hgbench.data.download_retries import RetryAfterTooLongError

    cached_path = get_cache_directory() / "downloads" / source.path
    mirror = os.environ.get("HGBENCH_MIRROR")
    if cached_path.is_file() and _has_expected_checksum(cached_path, source):
        return cached_path
    failures = []
    urls = [f"{mirror.rstrip('/')}/{source.path}", source.url] if mirror else [source.url]
    for url in urls:
        try:
            with write_atomically(cached_path) as temporary_path:
                _download_file(url, temporary_path)
                if not _has_expected_checksum(temporary_path, source):
                    raise _ChecksumMismatchError
        except requests.HTTPError as error:
            failures.append(f"{url}: {str(error).partition(' for url')[0]}")
        except requests.exceptions.ChunkedEncodingError:
            failures.append(f"{url}: the download was truncated")
        except requests.RequestException as error:
            failures.append(f"{url}: no connection ({type(error).__name__})")
        except RetryAfterTooLongError as error:
            failures.append(f"{url}: {error}")
        except FileNotFoundError:
            failures.append(f"{url}: no such file")
        except _ChecksumMismatchError:
            failures.append(f"{url}: unexpected content, such as a web page (SHA-256 differs)")
        else:
            return cached_path
    raise UnavailableError(
        f"Could not download {source.path}. {'; '.join(failures)}. "
        f"Try again, or set HGBENCH_MIRROR to a directory or base URL that contains {source.path}."
    )


def iterate_directory_members(
    archive: Path, directory: str
) -> Iterator[tuple[PurePosixPath, bytes]]:
    """Yield (relative path, content) for each file under `directory` in a repository archive."""
    # The archive's root directory is named after the repository and the commit.
    for path, content in iterate_members(archive, lambda path: path.parts[1:2] == (directory,)):
        yield PurePosixPath(*path.parts[2:]), content


def compute_directory_digest(archive: Path, directory: str) -> str:
    """Return the SHA-256 of the `sha256sum` listing of the files under `directory`.

    Each line has a file's SHA-256, two spaces and its path. Lines are sorted by path.
    """
    digest_by_path = {
        str(path): hashlib.sha256(content).hexdigest()
        for path, content in iterate_directory_members(archive, directory)
    }
    listing = "".join(f"{digest}  {path}\n" for path, digest in sorted(digest_by_path.items()))
    return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()


def _has_expected_checksum(path: Path, source: Source) -> bool:
    if source.folder:
        try:
            return compute_directory_digest(path, source.folder) == source.sha256
        except HGBenchError:  # The file is not an archive.
            return False
    return compute_file_digest(path) == source.sha256


def _download_file(url: str, output_path: Path) -> None:
    from hgbench.data.download_retries import create_session

    if not url.startswith(("http://", "https://")):
        shutil.copyfile(Path(url).expanduser(), output_path)
        return
    log_message(f"Downloading {url}")
    with (
        create_session() as session,
        session.get(url, timeout=_TIMEOUT_SECONDS, stream=True) as response,
    ):
        response.raise_for_status()
        with output_path.open("wb") as stream:
            stream.writelines(response.iter_content(_BYTES_PER_CHUNK))
