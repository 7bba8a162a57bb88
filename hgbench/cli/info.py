"""`hgbench info`."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def show_info(
    name: Annotated[str, Argument(help="A dataset, an imported dataset's directory, or a method.")],
) -> None:
    """Show a dataset's statistics, source and licence, or a method's settings."""
    import textwrap

    from hgbench.bench.methods.discovery import get_registry
    from hgbench.core.errors import make_unknown_name_error
    from hgbench.data import catalogue
    from hgbench.report import cards
    from hgbench.report.cells import format_plain_table

    if name in catalogue.list_names():
        entry = catalogue.get_entry(name)
        print(f"{name}: {entry.summary}\n\n{format_plain_table(cards.format_entry_fields(entry))}")
        sections = cards.format_entry_sections(entry, str(entry.manual_directory))
        if entry.recipe:
            sections.append(
                ("Recipe", ", ".join(f"{key}={value!r}" for key, value in entry.recipe.items()))
            )
        for heading, text in sections:
            print(
                "\n"
                + textwrap.fill(
                    f"{heading}: {text}", 100, break_long_words=False, break_on_hyphens=False
                )
            )
        print("".join(f"\n{source.url}" for source in entry.sources) + f"\n\n{entry.bibtex}")
    elif name in get_registry():
        _print_method(name)
    elif Path(name).exists() or Path(name).name != name or ":" in name:
        print_dataset_summary(name)
    else:
        raise make_unknown_name_error(
            "dataset or method", name, [*catalogue.list_names(), *get_registry()]
        )


def print_dataset_summary(name: str | Path) -> None:
    from hgbench.data.loading import load
    from hgbench.data.statistics import compute_statistics
    from hgbench.report.cards import format_statistics
    from hgbench.report.cells import format_plain_table

    data = load(name)
    fields = format_statistics(compute_statistics(data), data.metric, data.seeds)
    print(format_plain_table([("dataset", data.name), *fields, ("fingerprint", data.fingerprint)]))


def _print_method(name: str) -> None:
    import inspect
    import textwrap

    from hgbench.bench.methods.discovery import get_registry
    from hgbench.bench.methods.setting_docstrings import read_setting_docstrings
    from hgbench.bench.methods.settings import configure_method
    from hgbench.report.cells import format_plain_table

    method_class = get_registry()[name]
    settings = configure_method(method_class).settings
    fields = {
        "revision": str(method_class.revision),
        "uses": method_class.uses,
        "needs": ", ".join(method_class.needs),
        "tuned": ", ".join(method_class.space),
        "citation": method_class.citation,
    }
    table = format_plain_table([field for field in fields.items() if field[1]])
    print(f"{name}: {inspect.getdoc(method_class)}\n\n{table}")
    if settings:
        print("\nSettings:")
    docstrings = read_setting_docstrings(method_class)
    for key, value in settings.items():
        print(f"  {key}={value}")
        if key in docstrings:
            print(textwrap.indent(textwrap.fill(docstrings[key], 94), " " * 6))
