"""The name of a leaderboard row."""

import re
from dataclasses import dataclass, field
from typing import Any

from hgbench.core.values import parse_value, split_options


@dataclass(frozen=True)
class RowName:
    """A method and its overrides, formatted as `seal`, `seal(alpha=0.0)` or `seal(tuned)`."""

    method: str
    changes: dict[str, Any] = field(default_factory=dict)
    """The settings that the user overrode."""
    tuned: bool = False
    """Whether the user's settings files replace those of the shipped row."""

    def __str__(self) -> str:
        arguments = ["tuned"] if self.tuned else []
        arguments += [f"{key}={value}" for key, value in sorted(self.changes.items())]
        return f"{self.method}({', '.join(arguments)})" if arguments else self.method

    def matches(self, query: str) -> bool:
        """Return whether `query` names this row, ignoring its settings' order and formatting."""
        if query == str(self):
            return True
        if (match := re.fullmatch(r"([^(]+?)\s*\((.*)\)", query.strip())) is None:
            return False
        arguments, tuned_count = re.subn(r"^\s*tuned\s*(,|$)|,\s*tuned\s*$", "", match[2])
        assignments = [text.partition("=") for text in split_options(arguments) if text.strip()]
        if not all(separator for _, separator, _ in assignments):
            return False
        changes = {key.strip(): parse_value(text) for key, _, text in assignments}
        return self == RowName(match[1], changes, bool(tuned_count))
