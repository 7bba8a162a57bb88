"""Parse user-supplied values from `--set`, recipes and function arguments."""

import ast
import re
from collections.abc import Iterable
from typing import Any

from hgbench.core.errors import HGBenchError


def parse_value(text: str) -> Any:
    """Parse a Python literal, `true`, `false` or `none`. Return any other text as a string."""
    text = text.strip()
    try:
        is_constant = text.lower() in ("true", "false", "none")
        return ast.literal_eval(text.capitalize() if is_constant else text)
    except (ValueError, SyntaxError):
        return text


def parse_settings(pairs: Iterable[str] | None) -> dict[str, Any]:
    """Parse strings of the form `key=value`."""
    settings = {}
    for pair in pairs or ():
        key, separator, text = pair.partition("=")
        if not (key.strip() and separator):
            raise HGBenchError(f"{pair!r} is not of the form key=value.")
        settings[key.strip()] = parse_value(text)
    return settings


def parse_options(text: str) -> dict[str, Any]:
    """Parse one string of the form `key=value,key=value`. A value may contain commas."""
    return parse_settings(split_options(text) if text else ())


def split_options(text: str) -> list[str]:
    """Split `text` at each comma that is followed by `key=`."""
    return re.split(r",(?=\s*\w+\s*=)", text)


def ensure_list(value: Any) -> list[Any]:
    """Convert None, a scalar or a sequence to a list."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | range) else [value]
