"""`hgbench import`."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

from hgbench.cli.info import print_dataset_summary
from hgbench.cli.options import create_group, with_options_of
from hgbench.core.errors import HGBenchError
from hgbench.text import DEFAULT_ENCODER

app = create_group("Import your files as a dataset, which other commands accept by its directory.")


def _make_table_option(columns: str) -> Any:
    return Option(metavar="FILE", help=f"Columns: {columns}.")


Links = Annotated[Path | None, _make_table_option("source, target, and optionally weight")]
SkippedColumns = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="A column to exclude from the inputs. Repeatable."),
]
KeptColumns = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="Use a column although it restates the labels or unlabelled rows lack it.",
    ),
]
Labels = Annotated[Path | None, _make_table_option("id, label")]
Archive = Annotated[Path, Argument(help="A directory or a zip file.")]


def _declare_shared_options(
    out: Annotated[
        Path,
        Option(metavar="DIR", help="The dataset's directory: new, empty or an earlier import."),
    ],
    attributes: Annotated[
        Path | None, _make_table_option("id, then features of whole instances")
    ] = None,
    skip_column: SkippedColumns = None,
    keep_column: KeptColumns = None,
    splits: Annotated[Path | None, _make_table_option("id, split (train, valid or test)")] = None,
    metric: Annotated[
        str | None, Option(help="accuracy or macro_f1. By default, macro_f1 for skewed classes.")
    ] = None,
    min_class_size: Annotated[
        int, Option(min=1, help="Instances of smaller classes become unlabelled.")
    ] = 1,
    drop_unknown: Annotated[
        bool, Option("--drop-unknown", help="Drop rows that reference an unknown id.")
    ] = False,
    columns: Annotated[
        list[str] | None,
        Option(
            metavar="TABLE:ROLE=NAME,…",
            help="Other column names, as in links:source=citing,target=cited.",
        ),
    ] = None,
    no_header: Annotated[
        list[str] | None,
        Option(metavar="TABLE", help="A table without a header, such as links; or all."),
    ] = None,
    encoding: Annotated[str, Option(help="The encoding of the text files.")] = "utf-8",
    unlabelled: Annotated[
        list[str] | None,
        Option(metavar="LABEL", help="A label that marks a missing value, such as NA. Repeatable."),
    ] = None,
    as_typed: Annotated[
        bool, Option("--as-typed", help="Accept ids and labels that look like a mistake.")
    ] = False,
) -> None:
    """Declare the options of every import command. Only the signature is used."""


def _run_import(kind: str, **options: Any) -> None:
    """Import a dataset, and print the import summary and the dataset's statistics."""
    from hgbench.api.importing import import_dataset

    import_dataset(kind, on_summary=print, **options)
    print()
    print_dataset_summary(options["out"])


class _ImportCommand(TyperCommand):
    """Rejects a repeated file option, of which the parser would keep only the last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, parameters = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(parameters).items():
            if count > 1 and parameter.metavar == "FILE":
                raise HGBenchError(
                    f"{parameter.opts[0]} takes one file; got {count}. Join them into one table."
                )
        return super().parse_args(ctx, args)


def _register_command(name: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return a decorator that registers the subcommand `name`, with the shared options."""
    add_options = with_options_of(_declare_shared_options)
    return lambda function: app.command(name, cls=_ImportCommand)(add_options(function))


@_register_command("tables")
def run_tables_import(
    shared_options: dict[str, Any],
    edges: Annotated[Path, _make_table_option("graph, source, target, and optionally tag")],
    links: Links = None,
    labels: Annotated[Path | None, _make_table_option("graph, label")] = None,
    nodes: Annotated[
        Path | None, _make_table_option("graph, node, then numeric or categorical features")
    ] = None,
) -> None:
    """Import edge lists, with optional nodes, links and labels."""
    _run_import("tables", edges=edges, links=links, labels=labels, nodes=nodes, **shared_options)


@_register_command("groups")
def run_groups_import(
    shared_options: dict[str, Any],
    friendships: Annotated[Path | None, _make_table_option("source, target")] = None,
    members: Annotated[Path | None, _make_table_option("group, member")] = None,
    member_lists: Annotated[
        Path | None, Option(metavar="FILE", help="One group a line, instead of --members.")
    ] = None,
    named: Annotated[
        bool | None, Option("--named/--unnamed", help="Whether each such line starts with a name.")
    ] = None,
    labels: Annotated[Path | None, _make_table_option("group, label")] = None,
    features: Annotated[
        Path | None, _make_table_option("member, then numeric or categorical features")
    ] = None,
    min_shared: Annotated[
        int, Option(min=1, help="The minimum number of members that linked groups share.")
    ] = 2,
    min_members: Annotated[int, Option(min=1, help="Smaller groups are dropped.")] = 1,
) -> None:
    """Import memberships, and optionally friendships; each group is an instance."""
    _run_import(
        "groups",
        friendships=friendships,
        members=members,
        labels=labels,
        features=features,
        min_shared=min_shared,
        min_members=min_members,
        member_lists=member_lists,
        named=named,
        **shared_options,
    )


@_register_command("molecules")
def run_molecules_import(
    shared_options: dict[str, Any],
    molecules: Annotated[
        Path, _make_table_option("smiles, and optionally id and label; or an SDF")
    ],
    links: Links = None,
    labels: Labels = None,
    drop_invalid: Annotated[
        bool, Option("--drop-invalid", help="Drop rows that cannot be parsed.")
    ] = False,
) -> None:
    """Import SMILES, reaction SMILES or an SDF; elements and bond types become tags."""
    _run_import(
        "molecules",
        molecules=molecules,
        links=links,
        labels=labels,
        drop_invalid=drop_invalid,
        **shared_options,
    )


@_register_command("network")
def run_network_import(
    shared_options: dict[str, Any],
    links: Annotated[Path, _make_table_option("source, target, and optionally weight")],
    labels: Labels = None,
) -> None:
    """Import a flat graph, whose nodes are the instances."""
    _run_import("network", links=links, labels=labels, **shared_options)


@_register_command("graphs")
def run_graphs_import(
    shared_options: dict[str, Any],
    path: Archive,
    links: Links = None,
    labels: Labels = None,
) -> None:
    """Import GraphML, GML, GEXF or edge lists, one instance per file."""
    _run_import("graphs", path=path, links=links, labels=labels, **shared_options)


@_register_command("documents")
def run_documents_import(
    shared_options: dict[str, Any],
    documents: Annotated[
        Path, _make_table_option("id, then title and abstract or just text, label")
    ],
    links: Links = None,
    encoder: Annotated[
        str, Option(help="For the node features: a model's name, or a directory.")
    ] = DEFAULT_ENCODER,
    allennlp: Annotated[
        Path | None, Option(metavar="FILE", help="AllenNLP's output, instead of our tagger.")
    ] = None,
    device: Annotated[
        str | None, Option(help="cpu or cuda. By default, a GPU if there is one.")
    ] = None,
) -> None:
    """Import English texts; each becomes a semantic graph."""
    _run_import(
        "documents",
        documents=documents,
        links=links,
        encoder=encoder,
        allennlp=allennlp,
        device=device,
        **shared_options,
    )


@_register_command("tu")
def run_tu_import(shared_options: dict[str, Any], path: Archive, links: Links = None) -> None:
    """Import a dataset in the TU format. Its graph ids start at 1."""
    _run_import("tu", path=path, links=links, **shared_options)


@_register_command("json")
def run_json_import(
    shared_options: dict[str, Any],
    path: Archive,
    links: Links = None,
    tokens: Annotated[
        bool, Option("--tokens", help="Read integers as tokens, not as values.")
    ] = False,
) -> None:
    """Import files named ID.json, each with edges, features and a label."""
    _run_import("json", path=path, links=links, tokens=tokens, **shared_options)
