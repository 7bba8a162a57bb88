"""Validate the output directory of an import."""

from pathlib import Path

from hgbench.core.errors import CorruptFileError, HGBenchError
from hgbench.data import store
from hgbench.data.arrays import MANIFEST_FILENAME, read_manifest
from hgbench.system.files import remove_abandoned_workspaces


def check_output_directory(directory: Path) -> None:
    """Raise unless `directory` is new, empty, or an earlier import with no added files.

    `store.save` archives an earlier import whose files were changed.
    """
    remove_abandoned_workspaces(directory.parent)
    if not directory.exists():
        return
    if directory.is_dir() and directory.resolve() != Path.cwd():
        entries = store.list_entries(directory)
        try:
            import_files = {MANIFEST_FILENAME, *read_manifest(directory)["files"]}
        except CorruptFileError:
            has_arrays = {"offsets.npy", "adjacency.0.npy"} <= entries
            is_corrupt_import = has_arrays or MANIFEST_FILENAME in entries
            import_files = (
                set(filter(store.is_stored_file, entries)) if is_corrupt_import else set()
            )
        if not (foreign_files := sorted(entries - import_files)):
            return
        raise HGBenchError(
            f"{directory} contains files that no import created, such as {foreign_files[0]}. "
            "Choose another --out."
        )
    raise HGBenchError(
        f"{directory} is a file or the current directory. Choose a new directory as --out."
    )
