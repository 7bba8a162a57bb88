"""The public functions that import and export datasets."""

import pkgutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hgbench.api.import_options import parse_import_options, to_path
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.data.files import export
from hgbench.data.loading import DatasetSpec, load
from hgbench.report.cells import escape_unprintable
from hgbench.system.progress import log_message

_IMPORTERS = {
    "tables": "tables:import_tables",
    "groups": "groups:import_groups",
    "molecules": "molecules:import_molecules",
    "network": "network:import_network",
    "graphs": "graphs:import_graphs",
    "documents": "documents:import_documents",
    "tu": "tu:import_tu",
    "json": "json_files:import_json",
}
"""Resolved on use, since some importers load large libraries."""


def import_dataset(
    kind: str, *, on_summary: Callable[[str], object] = log_message, **options: Any
) -> Dataset:
    """Import files or DataFrames as a dataset and store it, as `hgbench import KIND` does.

    A table is a path or a pandas DataFrame. A DataFrame gives the same dataset as its CSV, except
    that an id such as 7.0 is read as 7. A named index counts as a column. Error messages count a
    DataFrame's rows from 0, and spell options as the command does: `--drop-unknown` is
    `drop_unknown=True`.

    Args:
        kind: The input format. Each has its own options, of which the first is required:

            - `"tables"`: `edges`, `nodes`, `links`, `labels`.
            - `"groups"`: `members` or `member_lists`, `named`, `friendships`, `labels`, `features`,
              `min_shared`, `min_members`.
            - `"molecules"`: `molecules`, `links`, `labels`, `drop_invalid`.
            - `"network"`: `links`, `labels`.
            - `"graphs"`: `path`, `links`, `labels`.
            - `"documents"`: `documents`, `links`, `encoder`, `allennlp`, `device`.
            - `"tu"`: `path`, `links`.
            - `"json"`: `path`, `links`, `tokens`.
        on_summary: Called with the text that lists what was read and dropped. By default, the text
            is written to stderr.
        **options: The options of `kind`, and those of every kind. `out` is required: the dataset's
            directory, which must be new, empty or an earlier import. The others are the tables
            `attributes` and `splits`; `metric`, `min_class_size`, `drop_unknown`, `encoding` and
            `as_typed`; and `skip_column`, `keep_column`, `no_header`, `unlabelled` and `columns`,
            which take a string or a list. `columns` also takes a mapping, such as
            `{"links": {"source": "citing"}}`. `hgbench import KIND --help` describes each option.

    Returns:
        The stored dataset, which `hgbench.load(out)` also opens.

    Example:
        >>> import pandas as pd
        >>> edges = pd.DataFrame({"graph": ["a", "a", "b"], "source": [0, 1, 0], "end": [1, 2, 1]})
        >>> labels = pd.DataFrame({"graph": ["a", "b"], "label": ["path", None]})
        >>> data = hgbench.import_dataset(
        ...     "tables", edges=edges, labels=labels, columns={"edges": {"target": "end"}}, out="my"
        ... )
        >>> data.graph.sizes.tolist(), data.graph.y.tolist()
        ([3, 2], [0, -1])
    """
    if not isinstance(kind, str):
        raise HGBenchError(
            f"kind must be one of {', '.join(_IMPORTERS)}; got {type(kind).__name__}."
        )
    if kind not in _IMPORTERS:
        raise make_unknown_name_error("import kind", kind, _IMPORTERS)
    if not callable(on_summary):
        raise HGBenchError(f"on_summary must be a function; got {type(on_summary).__name__}.")
    importer = pkgutil.resolve_name(f"hgbench.data.files.importers.{_IMPORTERS[kind]}")
    job, arguments = parse_import_options(kind, importer, options)
    dataset: Dataset = importer(job, **arguments)
    sections = (["Read", *job.read_log], ["Dropped", *(job.drop_log or ["nothing"])])
    on_summary("\n".join("\n  ".join(map(escape_unprintable, lines)) for lines in sections))
    return dataset


def export_dataset(data: DatasetSpec, out: str | Path, format: str = "csv") -> list[Path]:
    """Write a dataset and its splits as tables, as `hgbench export` does.

    Args:
        data: A dataset, its name or its directory.
        out: The output directory, which must be new or empty.
        format: `"csv"` or `"parquet"`.

    Returns:
        The paths of the tables. `import_dataset("tables", ...)` rebuilds the dataset from them,
        and each file is named after its keyword. A file `features` has no keyword: it is read
        with `nodes`.

    Example:
        >>> graph = hgbench.generate([5, 5], nodes=(8, 9), links=8)
        >>> paths = hgbench.export_dataset(hgbench.Dataset("small", graph, ()), "tables")
        >>> [path.name for path in paths]
        ['edges.csv', 'nodes.csv', 'links.csv', 'labels.csv']
    """
    output_directory = to_path("out", out)
    export.check_export_options(output_directory, format)
    dataset = data if isinstance(data, Dataset) else load(data)
    return export.export_dataset(dataset, output_directory, format)
