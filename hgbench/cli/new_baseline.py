"""`hgbench new-baseline`."""

from typing import Annotated

from typer import Argument, Option


def create_baseline(
    name: Annotated[str, Argument(help="Letters, digits and hyphens.")],
    kind: Annotated[
        str, Option(help="plain, or two-level for a PyG model on both levels.")
    ] = "plain",
) -> None:
    """Write a working method to NAME.py, as a starting point."""
    from hgbench.api import scaffold

    path = scaffold.new_baseline(name, kind)
    print(f"Wrote {path}. Next:\n  hgbench check {path}\n  hgbench run --method {path}")
