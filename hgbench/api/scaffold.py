"""Create a method file from a template."""

import re
from pathlib import Path
from string import Template

from hgbench.bench.methods.discovery import get_registry
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.system.outputs import check_new_output, write_text_output

_TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
TEMPLATE_KINDS = ("plain", "two-level")


def new_baseline(name: str, kind: str = "plain") -> Path:
    """Write a working method into the current directory, as a starting point.

    Args:
        name: The method's name, of letters, digits and hyphens. It also names the file.
        kind: `"plain"` is a regression in `fit_predict`; `"two-level"` is a pair of PyG modules.

    Returns:
        The path of the new file.

    Example:
        >>> hgbench.new_baseline("my-model", kind="two-level").name
        'my_model.py'
    """
    name = name.removesuffix(".py")
    if kind not in TEMPLATE_KINDS:
        raise make_unknown_name_error("kind", kind, TEMPLATE_KINDS)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name):
        raise HGBenchError(
            f"name must be a letter followed by letters, digits and hyphens; got {name!r}."
        )
    path = Path(f"{name.replace('-', '_')}.py")
    check_new_output(path, "name")
    if name in get_registry():
        raise HGBenchError(f"The method {name} exists. Choose another name.")
    template = Template((_TEMPLATE_DIRECTORY / f"{kind}.py.txt").read_text(encoding="utf-8"))
    class_name = re.sub("[-_]", "", name.title()) + "Method"
    write_text_output(
        path, template.substitute(name=name, file=path, class_name=class_name), replaceable=False
    )
    return path
