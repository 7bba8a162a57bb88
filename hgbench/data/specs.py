"""Parse dataset specs such as `ciao`, `qq-sim:scale=0.1` and `./mine:drop_links=0.5`."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.values import parse_options
from hgbench.data import catalogue
from hgbench.system.progress import log_message

VARIATION_KEYS = ("labels_per_class", "drop_links")


@dataclass(frozen=True)
class ParsedSpec:
    source: catalogue.Entry | Path
    recipe: dict[str, Any] = field(default_factory=dict)
    """The values that differ from the entry's recipe."""
    variation: dict[str, Any] = field(default_factory=dict)


def parse_spec(name: str | Path, options: dict[str, Any] | None = None) -> ParsedSpec:
    """Parse `name`. A catalogue name takes precedence over a directory; `./cora` is a path."""
    base = str(name)
    option_text = ""
    if not Path(name).exists() and (match := re.fullmatch(r"(.+?):(\s*\w+\s*=.*)?", base)):
        base = match[1]
        option_text = match[2] or ""
    options = parse_options(option_text) | (options or {})
    variation = {key: options.pop(key) for key in VARIATION_KEYS if key in options}
    is_path = Path(base).exists() or Path(base).name != base
    if isinstance(name, Path) or (is_path and base not in catalogue.list_names()):
        check_no_recipe(base, options)
        return ParsedSpec(Path(base), variation=variation)
    entry = catalogue.get_entry(base)
    if Path(base, "hgbench.json").is_file():
        log_message(f"{base} is the catalogue's dataset. For the local directory, write ./{base}")
    if unknown_keys := options.keys() - entry.recipe.keys():
        raise make_unknown_name_error(
            f"{base} parameter", min(unknown_keys), [*entry.recipe, *VARIATION_KEYS]
        )
    overrides = {key: _to_builtin(value) for key, value in sorted(options.items())}
    for key, value in overrides.items():
        if (expected_type := _describe_type(entry.recipe[key])) != _describe_type(value):
            raise HGBenchError(f"{base}'s parameter {key} must be {expected_type}, not {value!r}.")
    return ParsedSpec(
        entry,
        {key: value for key, value in overrides.items() if value != entry.recipe[key]},
        variation,
    )


def check_no_recipe(name: str, recipe: dict[str, Any]) -> None:
    if recipe:
        raise HGBenchError(
            f"{name} is not from the catalogue, so it has no recipe with {min(recipe)!r} "
            f"to change. Any dataset accepts {' and '.join(VARIATION_KEYS)}."
        )


def _describe_type(value: Any) -> str:
    """Describe the type of `value`. False (in TOML) and None count as disabled numbers."""
    if isinstance(value, list):
        return "a list of numbers" if set(map(_describe_type, value)) <= {"a number"} else "a list"
    return "a number" if isinstance(value, int | float | None) else "text"


def _to_builtin(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, tuple | list):
        return [_to_builtin(element) for element in value]
    return value.tolist() if hasattr(value, "tolist") else value
