"""A description of all that a program which follows the user docs can rely on.

`python -m tests.released.public_interface > tests/released/VERSION/interface.json` freezes it.
"""

import dataclasses
import importlib
import inspect
import json
import pkgutil

import typer

import hgbench
from hgbench import cli

BUILDING_BLOCKS = {
    "ops": "wl graphlets descriptors spectrum summary skipgram bags linear products propagation",
    "nn": "layers attention pooling information batches stored propagation training",
    "core": "features sparse seeding",
}
OTHER_NAMES = (
    "hgbench.bench.results:read",
    "hgbench.bench.results:unpack",
    "hgbench.ops.descriptors:descriptors",
    "hgbench.ops.wl:wl_gram",
    "hgbench.text.pipeline:Parser",
    "hgbench.text.pipeline:semantic_graphs",
)
MODULE_ARGUMENTS = {
    "GINEEncoder": (5, 8, 2, 3),
    "HierarchicalClassifier": (8, 3),
    "HighOrderConv": (5, 8),
    "MutualInformationLoss": (8, 8, 3),
    "SageConv": (5, 8),
    "SealEncoder": (5,),
}


def list_parameters(function):
    """List the public parameter names in order, with `*` before the keyword-only ones."""
    return [
        "*" * (parameter.kind is parameter.KEYWORD_ONLY) + name
        for name, parameter in inspect.signature(function).parameters.items()
        if not name.startswith("_")
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def describe_class(name, class_):
    description = {}
    for base in class_.__mro__:
        if base.__module__.startswith("hgbench"):
            for member in {*vars(base), *vars(base).get("__annotations__", ())}:
                if not member.startswith("_"):
                    value = getattr(class_, member, None)
                    is_method = inspect.isfunction(value) or inspect.ismethod(value)
                    description[f"{name}.{member}"] = list_parameters(value) if is_method else []
    return description


def describe_names():
    """Map each documented name, and each member of a documented class, to its parameters."""
    names = [f"hgbench:{name}" for name in hgbench.__all__ if name not in ("nn", "__version__")]
    names += [f"hgbench.nn:{name}" for name in hgbench.nn.__all__]
    description = {}
    for name in [*names, *OTHER_NAMES]:
        value = pkgutil.resolve_name(name)
        description[name] = [] if value is hgbench.HGBenchError else list_parameters(value)
        if inspect.isclass(value) and name not in OTHER_NAMES:
            description |= describe_class(name, value)
    for package, modules in BUILDING_BLOCKS.items():
        for module in modules.split():
            description[importlib.import_module(f"hgbench.{package}.{module}").__name__] = []
    return description


def describe_state_dicts():
    return {
        name: sorted(getattr(hgbench.nn, name)(*arguments).state_dict())
        for name, arguments in MODULE_ARGUMENTS.items()
    }


def describe_commands(command=None, name="hgbench"):
    command = command or typer.main.get_command(cli.app)
    options = [option for parameter in command.params for option in parameter.opts]
    description = {name: sorted(option for option in options if option.startswith("-"))}
    for word, subcommand in getattr(command, "commands", {}).items():
        description |= describe_commands(subcommand, f"{name} {word}")
    return description


def describe_stored_keys():
    """Map each dataclass that is read from or written to a file to its keys."""
    classes = (
        "hgbench.bench.experiments.tuning:TuningLog",
        "hgbench.bench.experiments.tuning:Trial",
        "hgbench.bench.methods.row_names:RowName",
        "hgbench.bench.results.records:Result",
        "hgbench.bench.results.records:Run",
        "hgbench.core.dataset:DatasetId",
        "hgbench.core.graph_arrays:GraphArrays",
        "hgbench.data.catalogue:Entry",
        "hgbench.data.catalogue:Protocol",
        "hgbench.data.catalogue:Source",
    )
    return [
        sorted(field.name for field in dataclasses.fields(pkgutil.resolve_name(name)))
        for name in classes
    ]


def describe_recipes():
    """Map each catalogue dataset to the recipe keys that its builder takes."""
    from hgbench.data import catalogue

    builders = {name: catalogue.get_entry(name).builder for name in catalogue.list_names()}
    return {
        name: sorted(
            key.lstrip("*")
            for key in list_parameters(
                pkgutil.resolve_name(f"hgbench.data.builders.{builder}:build")
            )[1:]
        )
        for name, builder in builders.items()
    }


def describe_settings():
    from hgbench.bench.methods.discovery import get_built_in_methods

    return {
        name: sorted(field.name for field in dataclasses.fields(method_class))
        for name, method_class in get_built_in_methods().items()
        if dataclasses.is_dataclass(method_class)
    }


def describe_interface():
    return {
        "names": describe_names(),
        "state_dicts": describe_state_dicts(),
        "commands": describe_commands(),
        "stored_keys": describe_stored_keys(),
        "recipes": describe_recipes(),
        "settings": describe_settings(),
    }


if __name__ == "__main__":
    print(json.dumps(describe_interface(), indent=1, sort_keys=True))
