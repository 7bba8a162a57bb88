"""Read the attribute docstrings of a method's settings, which Python discards at run time."""

import ast
import inspect
import textwrap
from itertools import pairwise

from hgbench.core.method import Method


def read_setting_docstrings(method_class: type[Method]) -> dict[str, str]:
    """Return each attribute's docstring as one line, from the nearest class that has one."""
    return {
        name: docstring
        for base in reversed(method_class.__mro__)
        for name, docstring in _parse_attribute_docstrings(base).items()
    }


def _parse_attribute_docstrings(definition: type) -> dict[str, str]:
    try:
        module = ast.parse(textwrap.dedent(inspect.getsource(definition)))
    except (OSError, TypeError, SyntaxError):  # Its source is unavailable or cannot be dedented.
        return {}
    docstrings = {}
    for statements in pairwise(ast.iter_child_nodes(module.body[0])):
        match statements:
            case (
                ast.AnnAssign(target=ast.Name(id=name)),
                ast.Expr(value=ast.Constant(value=str(docstring))),
            ):
                docstrings[name] = " ".join(docstring.split())
    return docstrings
