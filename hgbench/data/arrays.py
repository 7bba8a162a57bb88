"""Directories of memory-mapped `.npy` files with a JSON manifest. Nothing is pickled."""

import json
import mmap
from collections.abc import Callable, Iterator, Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from hgbench.core.errors import CorruptFileError, HGBenchError
from hgbench.core.sparse import make_csr
from hgbench.core.strings import Strings
from hgbench.system.files import write_atomically
from hgbench.system.outputs import add_checksum

FORMAT_VERSION = 1
MANIFEST_FILENAME = "hgbench.json"
_CHUNK_BYTES = 2**26

T = TypeVar("T")


def write_array_directory(
    directory: Path,
    metadata: Mapping[str, Any],
    values: Mapping[str, Any],
    before_replace: Callable[[Path], None] | None = None,
) -> None:
    """Write `metadata` and `values` atomically. `before_replace` is passed to `replacing`."""
    with write_atomically(directory, before_replace) as temporary_directory:
        temporary_directory.mkdir()
        layout = {
            name: _write_value(temporary_directory, name, value) for name, value in values.items()
        }
        file_sizes = {
            path.name: path.stat().st_size for path in sorted(temporary_directory.iterdir())
        }
        manifest = add_checksum(
            {"format": FORMAT_VERSION, "facts": metadata, "layout": layout, "files": file_sizes}
        )
        (temporary_directory / MANIFEST_FILENAME).write_text(
            json.dumps(manifest, indent=1), encoding="utf-8"
        )


def read_manifest(directory: Path) -> dict[str, Any]:
    path = directory / MANIFEST_FILENAME
    try:
        manifest: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        version, _, _ = itemgetter("format", "files", "facts")(manifest)
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise CorruptFileError(f"{path} is missing or corrupt.") from error
    if version != FORMAT_VERSION:
        raise HGBenchError(
            f"{directory} has format {version}, from a newer hgbench. Upgrade hgbench."
        )
    return manifest


def read_array_directory(directory: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the metadata and the memory-mapped values in `directory`."""
    manifest = read_manifest(directory)

    def load_array(name: str) -> np.ndarray:
        path = directory / f"{name}.npy"
        try:
            if path.stat().st_size != manifest["files"][path.name]:
                raise ValueError("the file size differs from the manifest")
            return np.asarray(np.load(path, mmap_mode="r"))
        except (FileNotFoundError, ValueError, KeyError) as error:
            raise CorruptFileError(f"{path} is missing or corrupt.") from error

    try:
        values = {
            name: _read_value(load_array, name, layout)
            for name, layout in manifest["layout"].items()
        }
    except CorruptFileError:
        raise
    except (KeyError, TypeError, ValueError, IndexError) as error:
        raise CorruptFileError(f"{directory} is corrupt: its files are inconsistent.") from error
    return manifest["facts"], values


def read_or_build(directory: Path, read: Callable[[Path], T], build: Callable[[], None]) -> T:
    """Read `directory`, calling `build` first if it is missing or corrupt.

    A file lock ensures that only one of several concurrent processes builds it.
    """
    try:
        return read(directory)
    except CorruptFileError:
        from filelock import FileLock

    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_name(f"{directory.name}.lock")):
        try:
            return read(directory)
        except CorruptFileError:
            build()
    return read(directory)


def iterate_byte_chunks(array: np.ndarray) -> Iterator[memoryview]:
    """Yield the bytes of `array`, releasing memory-mapped pages to keep memory use constant."""
    base: Any = array
    while isinstance(base, np.ndarray):
        base = base.base
    can_release_pages = (
        isinstance(base, mmap.mmap) and memoryview(base).readonly and hasattr(base, "madvise")
    )
    flat_bytes = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    for start in range(0, len(flat_bytes), _CHUNK_BYTES):
        yield flat_bytes[start : start + _CHUNK_BYTES].data
        if can_release_pages:
            base.madvise(mmap.MADV_DONTNEED)


def _write_value(directory: Path, name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, np.ndarray):
        _save_array(directory / f"{name}.npy", value)
        return {"kind": "array"}
    if isinstance(value, tuple):
        layouts = [
            _write_value(directory, f"{name}.{index}", element)
            for index, element in enumerate(value)
        ]
        return {"kind": "tuple", "parts": layouts}
    if isinstance(value, Strings):
        return _write_value(directory, name, value.to_buffers()) | {"kind": "strings"}
    if sparse.issparse(value):
        matrix = value.tocsr()
        arrays = (matrix.indptr, matrix.indices, matrix.data)[
            : 2 if matrix.data.strides == (0,) else 3
        ]
        return _write_value(directory, name, arrays) | {
            "kind": "csr",
            "width": int(matrix.shape[1]),
            "as": value.format,
            # `*` is the matrix product for SciPy's matrix classes, but elementwise for its arrays.
            "matrix": sparse.isspmatrix(value),
        }
    raise HGBenchError(
        "Only arrays, sparse matrices and tuples of them can be stored, not "
        f"{type(value).__name__}."
    )


def _save_array(path: Path, array: np.ndarray) -> None:
    if array.dtype.hasobject:
        raise HGBenchError("An array of Python objects cannot be stored.")
    with path.open("wb") as stream:
        array = np.asarray(array, order="C")
        np.lib.format.write_array_header_1_0(
            stream, np.lib.format.header_data_from_array_1_0(array)
        )
        # Unlike np.save, this raises an OSError with ENOSPC on a full disk.
        stream.writelines(iterate_byte_chunks(array))


def _read_value(load_array: Callable[[str], np.ndarray], name: str, layout: dict[str, Any]) -> Any:
    if layout["kind"] == "array":
        return load_array(name)
    elements = tuple(
        _read_value(load_array, f"{name}.{index}", element_layout)
        for index, element_layout in enumerate(layout["parts"])
    )
    if layout["kind"] == "strings":
        return Strings.from_buffers(*elements)
    if layout["kind"] == "csr":
        matrix = make_csr(
            elements[0], elements[1], elements[2] if len(elements) == 3 else None, layout["width"]
        )
        matrix = sparse.csr_matrix(matrix) if layout.get("matrix") else matrix
        return matrix.asformat(layout.get("as", "csr"))
    return elements
