"""Public names that are imported on first use, so that the command line starts quickly."""

import importlib
from collections.abc import Callable
from typing import Any


def make_lazy_getattr(package: str, names_by_module: dict[str, list[str]]) -> Callable[[str], Any]:
    """Make a module `__getattr__` for `package` that imports the listed names and modules."""

    def get_attribute(name: str) -> Any:
        for module, names in names_by_module.items():
            if name in names:
                return getattr(importlib.import_module(f"{package}.{module}"), name)
            if name == module:
                return importlib.import_module(f"{package}.{module}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return get_attribute
