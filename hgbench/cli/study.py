"""`hgbench study`."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from hgbench.cli.options import (
    DatasetName,
    Debug,
    Device,
    Jobs,
    Methods,
    Overrides,
    ResultsDirectory,
    SettingsDirectory,
    create_group,
    debug_failures,
    with_options_of,
)
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY

app = create_group("Measure scores against one variable. Each study writes a CSV and a plot.")

OptionalDatasetName = Annotated[
    str | None,
    Argument(metavar="[DATASET]", help="A name or a directory; each study has a default."),
]
Values = Annotated[str | None, Option(help="The variable's values, separated by commas.")]


def _declare_shared_options(
    methods: Methods = None,
    runs: Annotated[int, Option(min=1, help="The number of runs for each value.")] = 5,
    overrides: Overrides = None,
    settings: SettingsDirectory = None,
    format: Annotated[str, Option(help="The plot's file format: png, pdf or svg.")] = "png",
    out: ResultsDirectory = DEFAULT_OUTPUT_DIRECTORY,
    debug: Debug = False,
    jobs: Jobs = None,
    device: Device = "cpu",
) -> None:
    """Declare the options of every study command. Only the signature is used."""


def _register_command(name: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return a decorator that registers the subcommand `name`, with the shared options."""
    add_options = with_options_of(_declare_shared_options)
    return lambda function: app.command(name)(add_options(function))


@_register_command("labels")
def run_labels_study(
    shared_options: dict[str, Any], dataset: OptionalDatasetName = None, values: Values = None
) -> None:
    """Plot the score against the number of training labels (the SEAL paper's Fig. 5)."""
    _run_study("labels", dataset, values, shared_options)


@_register_command("active")
def run_active_study(
    shared_options: dict[str, Any], dataset: OptionalDatasetName = None, values: Values = None
) -> None:
    """Plot the score against the number of labels, chosen as by predict --next and at random."""
    _run_study("active", dataset, values, shared_options)


@_register_command("pseudo-labels")
def run_pseudo_labels_study(
    shared_options: dict[str, Any], dataset: OptionalDatasetName = None
) -> None:
    """Plot the pseudo-label error rate against their number (Fig. 6), and the risk by round."""
    _run_study("pseudo-labels", dataset, None, shared_options)


@_register_command("threshold")
def run_threshold_study(
    shared_options: dict[str, Any], dataset: OptionalDatasetName = None, values: Values = None
) -> None:
    """Plot link density and score against the number of members that linked groups must share."""
    _run_study("threshold", dataset, values, shared_options)


@_register_command("links")
def run_links_study(
    shared_options: dict[str, Any], dataset: OptionalDatasetName = None, values: Values = None
) -> None:
    """Plot the score against the fraction of the links that is rewired."""
    _run_study("links", dataset, values, shared_options)


@_register_command("edges")
def run_edges_study(
    shared_options: dict[str, Any], dataset: OptionalDatasetName = None, values: Values = None
) -> None:
    """Plot the score against the fraction of each instance's edges that is rewired."""
    _run_study("edges", dataset, values, shared_options)


@_register_command("setting")
def run_setting_study(
    shared_options: dict[str, Any],
    dataset: DatasetName,
    name: Annotated[str, Argument(metavar="SETTING")],
    values: Values = None,
) -> None:
    """Plot the score against one setting of a method."""
    _run_study("setting", dataset, values, shared_options | {"setting": name})


def _run_study(kind: str, dataset: str | None, values: str | None, options: dict[str, Any]) -> None:
    from hgbench.api.studies import study
    from hgbench.core.values import parse_settings, parse_value

    parsed_values = [parse_value(token) for token in values.split(",")] if values else []
    options["overrides"] = parse_settings(options["overrides"])
    with debug_failures(options["debug"]):
        table = study(kind, dataset, values=parsed_values, **options)
    print(table.to_string(index=False, na_rep="", float_format="{:.4g}".format))
