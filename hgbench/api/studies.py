"""Measure scores as a function of one variable."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from hgbench.bench.experiments.studies import Study
from hgbench.bench.methods.discovery import MethodSpec, get_built_in_methods, get_skip_reason
from hgbench.bench.methods.selection import MethodSelection, Settings
from hgbench.bench.results.tables import is_results_csv, preserve_other_dataset_csv
from hgbench.bench.running.resources import Resources
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.values import ensure_list
from hgbench.data.capabilities import get_capabilities
from hgbench.data.files.tables.writing import format_frame_as_csv
from hgbench.data.loading import DatasetSpec, load
from hgbench.labelling.active_learning import run_active_study
from hgbench.report import figures, plots
from hgbench.report.text import METRIC_NAMES
from hgbench.system.files import to_safe_file_name
from hgbench.system.outputs import check_output, write_text_output
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY
from hgbench.system.progress import log_message
from hgbench.version import __version__

_Panel = tuple[str, str, str]
"""The x column, y column and y label of a subplot."""


class _StudyDefinition(NamedTuple):
    """How one kind of study is run and plotted, with its defaults."""

    measure: Callable[..., pd.DataFrame]
    """Called with the `Study`, the setting's name if `takes_setting`, and the values."""
    default_dataset: str
    default_methods: tuple[str, ...] = ()
    get_default_values: Callable[[Dataset], Sequence[float]] = lambda _: ()
    value_type: type[int] | type[float] | None = None
    """The required type of the values. `float` includes integers, and None accepts any type."""
    takes_setting: bool = False
    has_score_panel: bool = True
    extra_panels: tuple[_Panel, ...] = ()


def _get_default_label_counts(data: Dataset) -> list[int]:
    """Return label counts from 2/8 to 8/8 of the training set size."""
    train_size = len(data.split(0).train)
    return sorted({max(1, train_size * eighths // 8) for eighths in range(2, 9)})


_REWIRED_FRACTIONS = (0.0, 0.25, 0.5, 0.75, 1.0)
_STUDY_DEFINITIONS = {
    "labels": _StudyDefinition(
        Study.vary_label_count,
        "arxiv",
        ("bert-ic", "bert-hc", "seal", "seal-ci"),
        _get_default_label_counts,
        value_type=int,
    ),
    "pseudo-labels": _StudyDefinition(
        lambda study, _values: study.measure_pseudo_labels(),
        "synthetic-cora",
        ("seal-ci",),
        has_score_panel=False,
        extra_panels=(
            ("pseudo_labels", "wrong", "wrong pseudo-labels, %"),
            ("round", "risk", "training risk"),
        ),
    ),
    "threshold": _StudyDefinition(
        Study.vary_threshold,
        "ciao",
        ("label-propagation", "seal", "collective"),
        lambda _: (1, 2, 3, 5, 8),
        value_type=int,
        extra_panels=(("threshold", "density", "linked pairs, %"),),
    ),
    "links": _StudyDefinition(
        Study.vary_link_rewiring,
        "synthetic-hard",
        ("descriptors", "gcn", "seal", "collective"),
        lambda _: _REWIRED_FRACTIONS,
        value_type=float,
    ),
    "edges": _StudyDefinition(
        Study.vary_edge_rewiring,
        "metabolites",
        ("node-bag", "wl-svm", "gin", "collective"),
        lambda _: _REWIRED_FRACTIONS,
        value_type=float,
    ),
    "active": _StudyDefinition(
        run_active_study,
        "ciao",
        ("collective",),
        lambda _: (60, 90, 120, 160, 200, 250, 300),
        value_type=int,
    ),
    "setting": _StudyDefinition(Study.vary_setting, "synthetic", takes_setting=True),
}


def study(
    kind: str,
    dataset: DatasetSpec | None = None,
    methods: MethodSpec | Sequence[MethodSpec] = (),
    values: Sequence[Any] = (),
    *,
    setting: str = "",
    runs: int = 5,
    settings: Settings = None,
    overrides: Mapping[str, Any] | None = None,
    format: str = "png",
    out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
    debug: bool = False,
    jobs: int | None = None,
    device: str = "cpu",
) -> pd.DataFrame:
    """Measure scores against one variable, and write a CSV and a plot into `studies` in `out`.

    Args:
        kind: `"labels"`, `"active"`, `"links"`, `"edges"`, `"threshold"`, `"pseudo-labels"` or
            `"setting"`.
        dataset: Each kind has a default, as it has for `methods` and `values`.
        methods: Names, files, classes or instances.
        values: Label counts, fractions to rewire, thresholds, or a setting's values.
        setting: For the kind `"setting"`, the name of the setting to vary.
        runs: The number of runs for each value.
        settings: As for `hgbench.run`, as are `overrides`, `out`, `debug`, `jobs` and `device`.
        format: The plot's file format: `"png"`, `"pdf"` or `"svg"`.

    Example:
        >>> table = hgbench.study("labels", "synthetic", "majority", [10, 20], runs=1, jobs=1)
        >>> table["labels"].tolist()
        [10, 20]
    """
    if kind not in _STUDY_DEFINITIONS:
        raise make_unknown_name_error("study", kind, _STUDY_DEFINITIONS)
    if format not in ("png", "pdf", "svg"):
        raise make_unknown_name_error("format", format, ("png", "pdf", "svg"))
    definition = _STUDY_DEFINITIONS[kind]
    method_specs = ensure_list(methods)
    values = ensure_list(values)
    if definition.takes_setting and not (setting and method_specs and values):
        raise HGBenchError("A setting study needs the setting's name, --values and --method.")
    if runs < 1:
        raise HGBenchError(f"runs must be at least 1; got {runs}.")
    data = load(dataset or definition.default_dataset)
    selection = MethodSelection.from_arguments(
        method_specs or _select_applicable_methods(definition.default_methods, data),
        settings,
        overrides,
        out,
    )
    values = values or definition.get_default_values(data)
    path = Path(
        out, "studies", f"{to_safe_file_name(setting or kind)}-{to_safe_file_name(data.name)}.csv"
    )
    check_output(path, "study", is_results_csv)
    figures.check_plot_output(path.with_suffix(f".{format}"))
    experiment = Study(data, selection, runs, Resources(jobs, device=device, debug=debug))
    _check_value_types(values, definition.value_type, kind)
    arguments = (setting, values) if definition.takes_setting else (values,)
    table = definition.measure(experiment, *arguments)
    _write_study(table, data, definition, setting or kind, path, format)
    return table


def _select_applicable_methods(methods: Sequence[str], data: Dataset) -> Sequence[str]:
    """Return the methods that apply to `data`, or all if none does, so that the error says why."""
    capabilities = get_capabilities(data.graph)
    return [
        name for name in methods if not get_skip_reason(get_built_in_methods()[name], capabilities)
    ] or methods


def _check_value_types(values: Sequence[Any], value_type: type | None, kind: str) -> None:
    if value_type and not all(isinstance(value, (int, value_type)) for value in values):
        type_name = "integers" if value_type is int else "numbers"
        raise HGBenchError(
            f"--values must be {type_name} for the study {kind!r}; got {list(values)}."
        )


def _write_study(
    table: pd.DataFrame,
    data: Dataset,
    definition: _StudyDefinition,
    name: str,
    path: Path,
    format: str,
) -> None:
    has_std = "std" in table and table["std"].notna().any()
    y_label = METRIC_NAMES[data.metric] + (", with its standard deviation" if has_std else "")
    score_panels = [(table.columns[1], "mean", y_label)] if definition.has_score_panel else []
    panels = [*score_panels, *definition.extra_panels]
    provenance: dict[str, Any] = {
        "dataset": data.name,
        "dataset_version": data.version,
        "fingerprint": data.fingerprint,
        "hgbench_version": __version__,
    }
    text = format_frame_as_csv(table.assign(**provenance), exact=[axis for axis, _, _ in panels])
    # The CSV is the only record of its runs, so the previous one is always kept.
    write_text_output(path, text, keep_previous=not preserve_other_dataset_csv(path, data.id))
    plots.plot_study(table, f"{data.name}: {name}", path.with_suffix(f".{format}"), panels)
    log_message(f"Wrote {path} and {path.with_suffix(f'.{format}')}")
