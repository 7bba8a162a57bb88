"""Theorems of the Mizar library by their article's series, linked where a proof uses one."""

import re
from collections import Counter

import numpy as np

from hgbench.core.dataset import Split
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.build_result import BuildResult
from hgbench.data.catalogue import Entry, Protocol
from hgbench.data.downloads import fetch_source, iterate_directory_members
from hgbench.data.instances.formulas import FormulaReader
from hgbench.data.instances.tagged_graphs import build_hierarchical_graph
from hgbench.data.splits import mask_copy_labels, rank_in_class, shuffle_stratified

_STATEMENT = re.compile(r"(?m)^([C+]) fof\((\w+),\s*axiom,(.*)\)\.\s*$")
# The fraction of each class, in library order, at which each subset ends.
_TRAINING_END = 0.3
_VALIDATION_END = 0.5


def build(entry: Entry, classes: int) -> BuildResult:
    archive, order_source = entry.sources
    files = {
        path.name: content
        for path, content in iterate_directory_members(fetch_source(archive), archive.folder)
    }
    series_sizes = Counter(map(get_series, files))
    ranked_series = sorted(series_sizes, key=lambda series: (-series_sizes[series], series))
    largest_series = ranked_series[:classes]
    library_order = dict.fromkeys(fetch_source(order_source).read_text(encoding="ascii").split())
    names = [name for name in library_order if name in files and get_series(name) in largest_series]
    index_by_name = {name: index for index, name in enumerate(names)}
    reader = FormulaReader()
    instances = []
    links = []
    for index, name in enumerate(names):
        for role, statement_name, formula in _STATEMENT.findall(files[name].decode("ascii")):
            if role == "C":
                instances.append(reader.read(formula))
            elif statement_name in index_by_name:
                links.append((index, index_by_name[statement_name]))
    y = [largest_series.index(get_series(name)) for name in names]
    graph = build_hierarchical_graph(
        instances, reader.tags, links=links, y=y, class_names=largest_series, ids=names
    )
    return BuildResult(graph, _draw_temporal_splits(graph, entry.protocol))


def get_series(theorem: str) -> str:
    """Return the article series of `theorem`: `waybel` for `t12_waybel_3` and `t4_waybel27`."""
    return re.split(r"\d", theorem.partition("_")[2])[0].removesuffix("_")


def _draw_temporal_splits(graph: HierarchicalGraph, protocol: Protocol) -> tuple[Split, ...]:
    """Draw splits in which, within each class, training precedes validation and then test."""
    y = graph.y
    rng = np.random.RandomState(0)
    quantiles = (rank_in_class(y) + 0.5) / np.bincount(y)[y]
    periods = np.digitize(quantiles, [_TRAINING_END, _VALIDATION_END])
    is_unique = mask_copy_labels(graph) >= 0

    def draw_subset(period: int, size: int) -> np.ndarray:
        return shuffle_stratified(np.flatnonzero(is_unique & (periods == period)), y, rng)[:size]

    test = draw_subset(2, protocol.test)
    return tuple(
        Split(draw_subset(0, protocol.train), draw_subset(1, protocol.valid), test)
        for _ in range(protocol.splits)
    )
