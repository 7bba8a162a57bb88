"""Load a dataset by name or path, building it on first use."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hgbench.core.dataset import Dataset, DatasetId
from hgbench.core.errors import CorruptFileError, HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.values import ensure_list
from hgbench.data import catalogue, store
from hgbench.data.arrays import MANIFEST_FILENAME, read_or_build
from hgbench.data.building import build_dataset, get_dataset_directory, run_builder
from hgbench.data.digests import compute_digest
from hgbench.data.specs import VARIATION_KEYS, check_no_recipe, parse_spec
from hgbench.data.variations import apply_variation, derive_variation_id
from hgbench.system.paths import get_cache_directory

DatasetSpec = str | Path | Dataset


def load(name: DatasetSpec, **options: Any) -> Dataset:
    """Load a dataset, building and caching it on first use.

    Args:
        name: A catalogue name, an imported dataset's directory, or a `Dataset`. Options may follow
            a colon, as in `"ciao:labels_per_class=10"`.
        **options: Overrides of a catalogue dataset's recipe, and the variations that any dataset
            accepts: `labels_per_class`, the number of training labels per class, and `drop_links`,
            the fraction of links to remove. Either gives a separate dataset and leaderboard.

    Example:
        >>> data = hgbench.load("synthetic", labels_per_class=5)
        >>> data.name, len(data.splits[0].train)
        ('synthetic:labels_per_class=5', 35)
    """
    if isinstance(name, Dataset):
        check_no_recipe(
            name.name, {key: value for key, value in options.items() if key not in VARIATION_KEYS}
        )
        return apply_variation(name if name.folder else _store_in_cache(name), options)
    if not isinstance(name, str | Path):
        raise HGBenchError(
            f"A dataset must be a name, a directory or a Dataset, not a {type(name).__name__}. "
            'Wrap a graph with hgbench.Dataset("mine", graph, splits).'
        )
    spec = parse_spec(name, options)
    if isinstance(spec.source, Path):
        return apply_variation(_open_imported(spec.source), spec.variation)
    return apply_variation(_load_entry(spec.source, spec.recipe), spec.variation)


def load_datasets(names: DatasetSpec | Sequence[DatasetSpec] | None) -> list[Dataset]:
    """Load the datasets in `names`, deduplicated by name and fingerprint."""
    return list(
        {
            (dataset.name, dataset.fingerprint): dataset
            for dataset in map(load, ensure_list(names))
        }.values()
    )


def resolve_dataset_id(name: DatasetSpec) -> DatasetId:
    """Return the id of the dataset `name`, without building a catalogue dataset."""
    if isinstance(name, str) and isinstance((spec := parse_spec(name)).source, catalogue.Entry):
        return derive_variation_id(spec.source.derive_id(spec.recipe), spec.variation)
    return load(name).id


def load_by_id(dataset_id: DatasetId, directory: Path | None = None) -> Dataset:
    """Load a dataset from `directory`, or from the catalogue if `directory` is None."""
    if directory is None:
        return apply_variation(
            _load_entry(catalogue.get_entry(dataset_id.base), dataset_id.recipe),
            dataset_id.variation,
        )
    return apply_variation(store.open_dataset(directory), dataset_id.variation)


def is_built(dataset_id: DatasetId) -> bool:
    return (
        get_dataset_directory(catalogue.get_entry(dataset_id.base), dataset_id.recipe)
        / MANIFEST_FILENAME
    ).exists()


def load_unencoded_graph(name: str) -> HierarchicalGraph:
    """Load a dataset's texts, labels and links without running the text encoder."""
    spec = parse_spec(name)
    if isinstance(spec.source, Path):
        return load(name).graph
    return run_builder(spec.source, spec.recipe).graph


def _load_entry(entry: catalogue.Entry, overrides: dict[str, Any]) -> Dataset:
    directory = get_dataset_directory(entry, overrides)
    return read_or_build(
        directory,
        store.open_dataset,
        lambda: store.save_dataset(build_dataset(entry, overrides)[0], directory),
    )


def _store_in_cache(dataset: Dataset) -> Dataset:
    """Save an in-memory dataset to the cache, since workers open datasets by directory."""
    user_dataset = store.as_user_dataset(dataset)
    directory = (
        get_cache_directory()
        / "in-memory"
        / compute_digest([user_dataset.name, user_dataset.fingerprint])
    )
    return read_or_build(
        directory, store.open_dataset, lambda: store.save_dataset(user_dataset, directory)
    )


def _open_imported(directory: Path) -> Dataset:
    if not any((directory / name).exists() for name in (MANIFEST_FILENAME, "offsets.npy")):
        raise HGBenchError(f"{directory} is not a dataset directory. `hgbench import` creates one.")
    try:
        return store.open_dataset(directory.resolve())
    except CorruptFileError as error:
        raise CorruptFileError(f"{error} Restore it, or import the dataset again.") from error
