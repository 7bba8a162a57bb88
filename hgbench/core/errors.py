"""Expected failures. The command line prints their message and no traceback."""

import difflib
import importlib.util
from collections.abc import Iterable


class HGBenchError(ValueError):
    """Invalid input, or a state that the user can fix. The message names the cause and the fix.

    Example:
        >>> try:
        ...     hgbench.load("synthetik")
        ... except hgbench.HGBenchError as error:
        ...     print(error)
        There is no dataset 'synthetik'. Did you mean 'synthetic'?
    """


class UnavailableError(HGBenchError):
    """A resource is unavailable: the network, a manual download or an optional dependency."""


class CorruptFileError(HGBenchError):
    """A stored file is missing or corrupt."""


def make_unknown_name_error(category: str, name: str, valid_names: Iterable[str]) -> HGBenchError:
    """Create the error for an unknown `name`, suggesting the closest of `valid_names`."""
    names = sorted(valid_names)
    if matches := difflib.get_close_matches(name, names, n=1):
        return HGBenchError(f"There is no {category} {name!r}. Did you mean {matches[0]!r}?")
    return HGBenchError(
        f"There is no {category} {name!r}. Choose from: {', '.join(names) or 'none'}."
    )


def require_extra(module: str, extra: str) -> None:
    """Raise `UnavailableError` unless `module`, which `extra` provides, is installed."""
    if importlib.util.find_spec(module) is None:
        raise UnavailableError(
            f'{module} is not installed. In the hgbench directory, run: pip install ".[{extra}]"'
        )
