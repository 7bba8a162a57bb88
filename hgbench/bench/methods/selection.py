"""Turn the user's choice of methods and settings into configured methods, for every command."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hgbench.bench.caching.introspection import is_built_in
from hgbench.bench.methods import discovery
from hgbench.bench.methods.discovery import MethodSpec, get_method_class
from hgbench.bench.methods.renamed_settings import check_not_renamed, get_renames
from hgbench.bench.methods.settings import ConfiguredMethod, configure_method, get_settings
from hgbench.bench.methods.settings_files import (
    SettingsTable,
    find_settings_table,
    read_settings_tables,
)
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.method import Method
from hgbench.core.values import ensure_list
from hgbench.data.capabilities import get_capabilities
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY
from hgbench.system.progress import log_message

Settings = Mapping[str, Any] | str | Path | None


class MethodSelection:
    """The requested methods and settings. Method files are loaded once, on construction.

    Args:
        methods: Names, files, classes or instances. If empty, all applicable methods.
        overrides: Settings for every selected method that has them.
        settings_directory: The user's settings files. If None, those that `tune` wrote into
            `output_directory` apply, except where they would change a shipped row.
        output_directory: The results directory.
        excluded_names: Methods to omit if `methods` is empty.
    """

    def __init__(
        self,
        methods: Sequence[MethodSpec] = (),
        overrides: Mapping[str, Any] | None = None,
        settings_directory: Path | None = None,
        output_directory: Path = DEFAULT_OUTPUT_DIRECTORY,
        excluded_names: Sequence[str] = (),
    ) -> None:
        if settings_directory is not None and not settings_directory.is_dir():
            raise HGBenchError(f"The settings directory {settings_directory} does not exist.")
        # Load each file once, or the names of its classes would collide.
        unique_specs = {
            Path(str(spec)).resolve() if discovery.is_method_file(spec) else id(spec): spec
            for spec in methods
        }
        self._requested = [
            method for spec in unique_specs.values() for method in discovery.resolve_methods(spec)
        ]
        self.overrides = dict(overrides or {})
        self._has_explicit_directory = settings_directory is not None
        self._settings_directory = settings_directory or output_directory / "settings"
        self._excluded_names = excluded_names
        _check_unique_names([get_method_class(method) for method in self._requested])

    @classmethod
    def from_arguments(
        cls,
        methods: MethodSpec | Sequence[MethodSpec] | None,
        settings: Settings = None,
        overrides: Mapping[str, Any] | None = None,
        out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
    ) -> "MethodSelection":
        """Build from a public function's arguments: `settings` is a mapping or a directory."""
        if isinstance(settings, str | Path):
            return cls(ensure_list(methods), overrides, Path(settings), Path(out))
        return cls(ensure_list(methods), {**(settings or {}), **(overrides or {})}, None, Path(out))

    def select_methods(self, datasets: Sequence[Dataset]) -> list[list[Method | type[Method]]]:
        """Return each dataset's applicable methods. A requested one must apply to at least one."""
        selected: list[list[Method | type[Method]]] = [[] for _ in datasets]
        dataset_capabilities = [get_capabilities(data.graph) for data in datasets]
        for method in self._requested or self._list_default_methods():
            skip_reasons = [
                discovery.get_skip_reason(method, capabilities)
                for capabilities in dataset_capabilities
            ]
            for data, capabilities, reason, dataset_methods in zip(
                datasets, dataset_capabilities, skip_reasons, selected, strict=True
            ):
                if reason is None:
                    dataset_methods.append(method)
                elif self._requested and all(skip_reasons):
                    raise HGBenchError(f"{method.name} cannot run on {data.name}: {reason}.")
                elif self._requested or capabilities >= set(method.needs):
                    log_message(f"{method.name} is skipped on {data.name}: {reason}.")
        if datasets:
            check_overrides([method for methods in selected for method in methods], self.overrides)
        return selected

    def _list_default_methods(self) -> list[type[Method]]:
        registry = discovery.get_registry()
        return [registry[name] for name in registry if name not in self._excluded_names]

    def configure_all(self, datasets: Sequence[Dataset]) -> list[list[ConfiguredMethod]]:
        """Return each dataset's configured methods, deduplicated by row name."""
        rows_by_dataset = []
        for data, methods in zip(datasets, self.select_methods(datasets), strict=True):
            rows = [self.configure_and_log(method, data) for method in methods]
            if self._has_explicit_directory and not any(
                self._find_table(method, data) for method in methods
            ):
                log_message(
                    f"No file of these methods in {self._settings_directory} "
                    f"has a table [{data.id.parent.name}]."
                )
            rows_by_dataset.append(list({str(row.name): row for row in rows}.values()))
        return rows_by_dataset

    def configure_single(self, data: Dataset) -> ConfiguredMethod:
        """Return the only configured method; raise HGBenchError if there are several."""
        row, *other_rows = self.configure_all([data])[0]
        if other_rows:
            raise HGBenchError(
                f"This takes one method, not both {row.name} and {other_rows[0].name}."
            )
        return row

    def configure(
        self,
        method: Method | type[Method],
        data: Dataset,
        extra_overrides: Mapping[str, Any] | None = None,
    ) -> ConfiguredMethod:
        """Configure `method` for `data`. `extra_overrides`, such as a study's, take precedence."""
        table = self._find_table(method, data)
        row = configure_method(method, data.id, self.overrides | dict(extra_overrides or {}), table)
        if table and _has_shipped_row(method, data):
            return replace(row, name=replace(row.name, tuned=True))
        return row

    def configure_and_log(self, method: Method | type[Method], data: Dataset) -> ConfiguredMethod:
        """Call `configure`, and log if a settings file is implicitly applied or ignored."""
        directory = self._settings_directory
        dataset_name = data.id.parent.name
        if self._find_table(method, data):
            if not self._has_explicit_directory:
                log_message(f"{method.name} takes its settings for {data.name} from {directory}.")
        elif (
            isinstance(method, type)
            and not data.id.in_catalogue
            and dataset_name in read_settings_tables(directory, method.name)
        ):
            log_message(
                f"{method.name}'s settings in {directory} were tuned on another dataset called "
                f"{dataset_name}, and are not used. Tune again, or delete their fingerprint line."
            )
        return self.configure(method, data)

    def _find_table(self, method: Method | type[Method], data: Dataset) -> SettingsTable | None:
        if not isinstance(method, type):
            return None
        if not self._has_explicit_directory and _has_shipped_row(method, data):
            return None
        tables = read_settings_tables(self._settings_directory, method.name, get_renames(method))
        return find_settings_table(tables, data.id)


def check_overrides(methods: Sequence[Method | type[Method]], overrides: Mapping[str, Any]) -> None:
    """Raise HGBenchError if a key of `overrides` is not a setting of any of `methods`."""
    valid_keys = {key for method in methods for key in get_settings(method)}
    if unknown_keys := overrides.keys() - valid_keys:
        check_not_renamed(methods, min(unknown_keys))
        raise make_unknown_name_error("setting", min(unknown_keys), valid_keys)


def _has_shipped_row(method: Method | type[Method], data: Dataset) -> bool:
    return data.id.in_catalogue and is_built_in(get_method_class(method))


def _check_unique_names(method_classes: list[type[Method]]) -> None:
    classes_by_name: dict[str, type[Method]] = {}
    for method_class in method_classes:
        first_class = classes_by_name.setdefault(method_class.name, method_class)
        if first_class is not method_class:
            raise HGBenchError(
                f"Two methods, {first_class.__name__} and {method_class.__name__}, are called "
                f"{method_class.name!r}. Give each a unique `name`."
            )
