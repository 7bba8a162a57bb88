"""`hgbench check`."""

from typing import Annotated

from typer import Argument, Exit

from hgbench.cli.options import Overrides


def check(
    method: Annotated[str, Argument(metavar="FILE", help="A .py file, or a method's name.")],
    overrides: Overrides = None,
) -> None:
    """Run the contract checks on a method."""
    from hgbench.bench.methods import contract
    from hgbench.core.values import parse_settings
    from hgbench.report.cells import format_plain_table

    findings = contract.check(method, parse_settings(overrides))
    print(
        format_plain_table(
            [
                (
                    "FAILED" if finding.problem else "ok",
                    f"{finding.method} {finding.check}",
                    finding.problem,
                )
                for finding in findings
            ]
        )
    )
    if any(finding.problem for finding in findings):
        raise Exit(1)
