"""A snapshot of a user's source code, taken when a command starts and executed by its workers."""

import ast
import hashlib
import importlib.util
import site
import sys
import sysconfig
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from hgbench.bench.caching.introspection import is_built_in
from hgbench.core.errors import HGBenchError

FILE_MODULE_PREFIX = "_hgbench_file_"


@dataclass(frozen=True)
class ModuleSnapshot(SourceLoader):
    """A module's source, and a loader that executes it even if the file has since changed."""

    path: Path
    source: bytes
    submodule_directories: tuple[str, ...] | None = None
    """None unless the module is a package."""

    def get_filename(self, fullname: str) -> str:
        return str(self.path)

    def get_data(self, path: str) -> bytes:
        return self.source if path == str(self.path) else Path(path).read_bytes()


@dataclass
class SourceSnapshot:
    """The user's modules that a method imports, excluding installed libraries."""

    modules: dict[str, ModuleSnapshot] = field(default_factory=dict)
    directories: list[str] = field(default_factory=list)
    """The method files' directories, from which sibling modules can be imported."""
    created_at: float = field(default_factory=time.time)

    @classmethod
    def from_file(cls, path: Path, module_name: str) -> "SourceSnapshot":
        snapshot = cls(directories=[str(path.parent)])
        snapshot._add_module(module_name, ModuleSnapshot(path, path.read_bytes()))
        return snapshot

    @classmethod
    def from_classes(cls, classes: Iterable[type]) -> "SourceSnapshot":
        snapshot = cls()
        for class_ in classes:
            module_name = class_.__module__
            filename = getattr(sys.modules.get(module_name), "__file__", None)
            if is_built_in(class_) or filename is None or _is_installed(Path(filename)):
                continue
            if "." in module_name:
                snapshot._add_import(module_name)
            elif filename.endswith(".py") and Path(filename).is_file():
                path = Path(filename).resolve()
                snapshot.directories.append(str(path.parent))
                snapshot._add_module(module_name, ModuleSnapshot(path, path.read_bytes()))
        return snapshot

    @property
    def digest(self) -> str:
        sources = sorted(module.source for module in self.modules.values())
        return hashlib.sha256(b"\0".join(sources)).hexdigest()[:16]

    @property
    def paths(self) -> set[Path]:
        return {module.path for module in self.modules.values()}

    def unload_modules(self) -> None:
        """Remove the modules from `sys.modules`, except those that the user's session imported."""
        for name in self.modules:
            if isinstance(getattr(sys.modules.get(name), "__loader__", None), ModuleSnapshot):
                del sys.modules[name]

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Resolve imports from this snapshot within the block, overriding `sys.modules`."""
        names = self.modules.keys() - {"__main__"}
        loaded = {name: sys.modules[name] for name in names & sys.modules.keys()}
        loaders = {name: getattr(module, "__loader__", None) for name, module in loaded.items()}
        if any(loader != self.modules[name] for name, loader in loaders.items()):
            for name in loaded:
                del sys.modules[name]
        sys.path += [directory for directory in self.directories if directory not in sys.path]
        sys.meta_path.insert(0, self)
        try:
            yield
        finally:
            sys.meta_path.remove(self)
            # Restore the modules that the user's session imported.
            for name, module in loaded.items():
                if not isinstance(loaders[name], ModuleSnapshot):
                    sys.modules[name] = module

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Implement the `sys.meta_path` finder protocol."""
        if (module := self.modules.get(name)) is None:
            self._check_unmodified(name, path)
            return None
        directories = module.submodule_directories
        return importlib.util.spec_from_file_location(
            name,
            module.path,
            loader=module,
            submodule_search_locations=None if directories is None else list(directories),
        )

    def _check_unmodified(self, name: str, search_path: Sequence[str] | None) -> None:
        """Reject an edited module that the snapshot lacks because it is imported dynamically."""
        spec = PathFinder.find_spec(name, search_path or self.directories)
        if spec and spec.origin and any(map(Path(spec.origin).is_relative_to, self.directories)):
            path = Path(spec.origin)
            is_modified = self.created_at < path.stat().st_mtime <= time.time()
            if is_modified and not _is_installed(path):
                raise HGBenchError(f"{path} was edited after the command began. Run it again.")

    def _add_module(self, name: str, module: ModuleSnapshot) -> None:
        self.modules[name] = module
        package = name if module.submodule_directories is not None else name.rpartition(".")[0]
        for imported_name in _iter_imports(module.source, package):
            self._add_import(imported_name)

    def _add_import(self, name: str) -> None:
        """Add the module `name` and its parent packages, unless they are installed libraries."""
        parent = name.rpartition(".")[0]
        if name in self.modules or name == "hgbench" or name in sys.stdlib_module_names:
            return
        if parent:
            self._add_import(parent)
            if name in self.modules or parent not in self.modules:
                return
            directories = self.modules[parent].submodule_directories
            module = _find_module(name, directories) if directories else None
        else:
            module = self._find_top_level_module(name)
        if module and not _is_installed(module.path):
            self._add_module(name, module)

    def _find_top_level_module(self, name: str) -> ModuleSnapshot | None:
        """Search as for a script: a sibling module comes first, and a namespace package last."""
        sibling = _find_module(name, self.directories)
        if sibling and sibling.path in self.paths:
            sibling = None  # The file is named after the library that it wraps.
        if sibling and sibling.path.is_file():
            return sibling
        loaded = sys.modules.get(name)
        if loaded is not None and isinstance(getattr(loaded, "__loader__", None), ModuleSnapshot):
            return _find_module(name, sys.path) or sibling
        spec = getattr(loaded, "__spec__", None) if loaded else importlib.util.find_spec(name)
        if spec is None:
            return sibling
        # This also finds an editable install.
        origin = Path(spec.origin or next(iter(spec.submodule_search_locations or [""])))
        directory = origin.parents[1] if origin.name == "__init__.py" else origin.parent
        return None if _is_installed(origin) else _find_module(name, [str(directory)])


def _find_module(name: str, directories: Sequence[str]) -> ModuleSnapshot | None:
    """Find a pure-Python module, package or namespace package in `directories`."""
    candidates = [Path(directory, name.rpartition(".")[2]).absolute() for directory in directories]
    for candidate in candidates:
        if (path := candidate / "__init__.py").is_file():
            return ModuleSnapshot(path, path.read_bytes(), (str(candidate),))
        if (path := candidate.with_suffix(".py")).is_file():
            return ModuleSnapshot(path, path.read_bytes())
    namespace_directories = tuple(str(candidate) for candidate in candidates if candidate.is_dir())
    if not namespace_directories:
        return None
    return ModuleSnapshot(Path(namespace_directories[0], "__init__.py"), b"", namespace_directories)


def _iter_imports(source: bytes, package: str) -> Iterator[str]:
    """Yield every absolute name that `source` imports in any scope. Not all of them are modules."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # The import itself reports the error.
        return
    max_level = len(package.split(".")) if package else 0
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= max_level:
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _is_installed(path: Path) -> bool:
    return any(map(path.resolve().is_relative_to, _get_library_directories()))


@cache
def _get_library_directories() -> list[Path]:
    directories = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    return [Path(directory).resolve() for directory in [*directories, site.getusersitepackages()]]
