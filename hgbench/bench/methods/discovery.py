"""Find methods: built in, in installed packages, or in a user's file."""

import hashlib
import importlib
import importlib.util
import pkgutil
import sys
from functools import cache
from pathlib import Path
from types import ModuleType

from hgbench import baselines
from hgbench.bench.caching.source_snapshot import FILE_MODULE_PREFIX, SourceSnapshot
from hgbench.bench.methods.failures import describe_error, format_method_traceback
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.method import Method
from hgbench.system.progress import log_message

ENTRY_POINT_GROUP = "hgbench.methods"

MethodSpec = str | Path | Method | type[Method]


@cache
def get_built_in_methods() -> dict[str, type[Method]]:
    """Return the methods that ship with hgbench, by name."""
    methods = []
    for module_info in pkgutil.iter_modules(baselines.__path__, f"{baselines.__name__}."):
        methods += find_method_classes(importlib.import_module(module_info.name))
    return {method.name: method for method in sorted(methods, key=lambda method: method.name)}


@cache
def get_registry() -> dict[str, type[Method]]:
    """Return the built-in methods and those of installed packages, by name."""
    from importlib.metadata import entry_points

    registry = dict(get_built_in_methods())
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            target = entry_point.load()
            methods = find_method_classes(target) if isinstance(target, ModuleType) else [target]
            for method in methods:
                if registry.setdefault(method.name, method) is not method:
                    log_message(
                        f"{entry_point.value} was skipped: the name {method.name!r} is taken."
                    )
        except (Exception, SystemExit) as error:
            log_message(
                f"The method plug-in {entry_point.value} was skipped: {describe_error(error)}"
            )
    return dict(sorted(registry.items()))


def find_method_classes(module: ModuleType) -> list[type[Method]]:
    """Return the Method subclasses that are defined in `module` and declare a `name`."""
    return [
        value
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, Method)
        and value.__module__ == module.__name__
        and vars(value).get("name")
    ]


def is_method_file(spec: object) -> bool:
    return isinstance(spec, Path) or (isinstance(spec, str) and spec.endswith(".py"))


def resolve_methods(spec: MethodSpec) -> list[Method | type[Method]]:
    """Resolve a name, a file with one or more methods, a class or an instance."""
    methods: list[Method | type[Method]]
    if not isinstance(spec, str | Path):
        methods = [spec]
    elif not is_method_file(spec):
        if spec not in get_registry():
            raise make_unknown_name_error("method", str(spec), get_registry())
        return [get_registry()[str(spec)]]
    elif not (methods := list(find_method_classes(load_method_file(Path(spec))))):
        raise HGBenchError(
            f'{spec} defines no subclass of hgbench.Method that sets `name = "…"`. '
            "`hgbench new-baseline NAME` writes an example."
        )
    for method in methods:
        _check_method_name(get_method_class(method))
    return methods


def get_method_class(method: Method | type[Method]) -> type[Method]:
    return method if isinstance(method, type) else type(method)


def get_source_snapshot(method_class: type[Method]) -> SourceSnapshot:
    """Return the snapshot taken when the class's method file was loaded, or else a new one."""
    module = sys.modules.get(method_class.__module__)
    snapshot: SourceSnapshot | None = getattr(module, "__hgbench_code__", None)
    return snapshot or SourceSnapshot.from_classes(method_class.__mro__)


def load_method_file(path: Path) -> ModuleType:
    """Import a method file as a module, and make its sibling modules importable."""
    path = path.resolve()
    if not path.is_file():
        raise HGBenchError(f"The method file {path} does not exist.")
    module_path = path.parent if path.name == "__init__.py" else path.with_suffix("")
    if str(module_path.parent) in baselines.__path__:
        return importlib.import_module(f"{baselines.__name__}.{module_path.name}")
    module_name = FILE_MODULE_PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:12]
    snapshot = SourceSnapshot.from_file(path, module_name)
    # Execute even unchanged source again: it may read a file that has changed.
    snapshot.unload_modules()
    try:
        with snapshot.activate():
            module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        message = f"{path} could not be imported: {describe_error(error, snapshot.paths)}"
        raise HGBenchError(f"{message}\n{format_method_traceback(error)}".rstrip()) from error
    vars(module)["__hgbench_code__"] = snapshot
    return module


def get_skip_reason(method: Method | type[Method], capabilities: frozenset[str]) -> str | None:
    """Return why `method` cannot run on a graph with `capabilities`, or None if it can."""
    if missing := [need for need in method.needs if need not in capabilities]:
        return f"it needs {' and '.join(missing)}"
    if method.requires and importlib.util.find_spec(method.requires[0]) is None:
        module_name, extra = method.requires
        return f'it needs {module_name}: in the hgbench directory, pip install ".[{extra}]"'
    return None


def _check_method_name(method_class: type) -> None:
    class_name = method_class.__name__
    if (
        not issubclass(method_class, Method)
        or not isinstance(method_class.name, str)
        or not method_class.name
    ):
        raise HGBenchError(f"{class_name} must be a subclass of hgbench.Method with a `name`.")
    if get_registry().get(method_class.name, method_class) is not method_class:
        raise HGBenchError(
            f"The method name {method_class.name!r} is taken. Give {class_name} a unique `name`."
        )
