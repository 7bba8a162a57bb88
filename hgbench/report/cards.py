"""Describe datasets and methods, for `hgbench info`, dataset cards and the HTML page."""

import inspect
from collections.abc import Callable
from typing import Any

from hgbench.bench.methods.discovery import get_built_in_methods
from hgbench.bench.results.leaderboard import Leaderboard, LeaderboardEntry
from hgbench.core.method import Method
from hgbench.data.catalogue import Entry
from hgbench.report.cells import format_markdown_table, format_number
from hgbench.report.text import METRIC_NAMES
from hgbench.system.progress import format_count

Fields = list[tuple[str, str]]
_MAX_LISTED_CLASSES = 25


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def format_statistics(statistics: dict[str, Any], metric: str, seed_count: int) -> Fields:
    class_sizes = statistics["classes"]
    splits = statistics["splits"]
    links_text = f"{statistics['links']:,}; instances without any: {statistics['isolated']:,}"
    if statistics["homophily"] is not None:
        links_text += f"; {statistics['homophily']:.0%} of links stay within a class"
    class_list = ", ".join(
        f"{name} ({count:,})" for name, count in list(class_sizes.items())[:_MAX_LISTED_CLASSES]
    )
    if len(class_sizes) > _MAX_LISTED_CLASSES:
        class_list += ", …"
    metric_text = (
        f"{METRIC_NAMES[metric]}, over {seed_count} seeds"
        if seed_count > 1
        else METRIC_NAMES[metric]
    )
    split_sizes = " / ".join(f"{size:,}" for size in splits[0]) if splits else ""
    instances_text = (
        f"{statistics['instances']:,}, of which {sum(class_sizes.values()):,} are labelled"
    )
    if "instance_features" in statistics:
        instances_text += f"; each has {format_count(statistics['instance_features'], 'feature')}"
    nodes_text = f"{statistics['nodes']:,}, with {format_count(statistics['features'], 'feature')}"
    if "node_tags" in statistics:
        nodes_text += f" and one of {format_count(statistics['node_tags'], 'tag')}"
    return [
        ("instances", instances_text),
        ("nodes", nodes_text),
        ("edges", f"{statistics['edges']:,}"),
        ("links", links_text),
        ("classes", f"{len(class_sizes)}: {class_list}"),
        (
            "splits",
            f"{len(splits)}; train / valid / test {split_sizes}"
            if splits
            else "none: they need 5 labels in all, and 2 classes",
        ),
        ("metric", metric_text),
    ]


def format_entry_fields(entry: Entry) -> Fields:
    protocol = entry.protocol
    statistics = entry.statistics
    fields = (
        format_statistics(statistics, protocol.metric, protocol.seeds)
        if statistics
        else [
            ("instances", f"{protocol.instances:,}, as published"),
            (
                "splits",
                f"{protocol.splits}; train / valid / test {protocol.train:,} / "
                f"{protocol.valid:,} / {protocol.test:,}",
            ),
            ("metric", METRIC_NAMES[protocol.metric]),
        ]
    )
    return [
        ("predicted", entry.predicts),
        *fields,
        (
            "version",
            f"{entry.version}, fingerprint "
            + (entry.id.fingerprint if entry.content else "not pinned"),
        ),
    ]


def format_entry_sections(entry: Entry, manual_directory: str) -> Fields:
    sections = {
        "Description": entry.description,
        "Getting it": entry.manual and f"Its files go into {manual_directory}. {entry.manual}",
        "How far it is tested": entry.tested,
        "Known biases": entry.biases,
        "Credit": entry.credit,
        "Licence": entry.licence,
    }
    return [(name, collapse_whitespace(text)) for name, text in sections.items() if text]


def describe_method(method_class: type[Method]) -> list[str]:
    """Return the paragraphs of the method's docstring, followed by its citation."""
    paragraphs = [
        " ".join(paragraph.split())
        for paragraph in (inspect.getdoc(method_class) or "").split("\n\n")
    ]
    return paragraphs + ([f"Source: {method_class.citation}."] if method_class.citation else [])


def describe_task(entry: Entry) -> str:
    """Summarise the dataset's content and its prediction target."""
    return f"{entry.summary}. Predicted: {entry.predicts[0].lower()}{entry.predicts[1:]}."


def render_card(entry: Entry, leaderboard: Leaderboard | None) -> str:
    """Render the dataset card as Markdown."""
    blocks = [
        f"# {entry.name}",
        f"{describe_task(entry)} This card is generated from `dataset.toml`.",
    ]
    if (entry.directory / "instance.png").exists():
        blocks.append(
            "![One instance's neighbourhood by class, beside its inner graph](instance.png)"
        )
    blocks.append(format_markdown_table([("fact", "value"), *format_entry_fields(entry)]))
    for name, text in format_entry_sections(entry, f"`$HGBENCH_HOME/manual/{entry.name}`"):
        blocks += [f"## {name}", text]
    if leaderboard and entry.kind != "flat":
        blocks += ["## What each level is worth", *_render_levels_section(leaderboard)]
    if leaderboard:
        blocks.append(f"[Its leaderboard](../../leaderboards/{entry.name}.md) has every method.")
    if entry.shortcuts:
        blocks += [
            "## Shortcuts",
            *_render_leakage_section(entry.shortcuts, METRIC_NAMES[entry.protocol.metric]),
        ]
    if entry.sources:
        blocks += [
            "## Sources",
            "\n".join(f"- [{source.path}]({source.url})" for source in entry.sources),
        ]
    return "\n\n".join([*blocks, "## Citation", f"```bibtex\n{entry.bibtex}\n```"]) + "\n"


def _render_levels_section(leaderboard: Leaderboard) -> list[str]:
    """Render the best method per level, selected by validation score and never by test score."""
    method_classes = get_built_in_methods()
    level_predicates: dict[str, Callable[[LeaderboardEntry], bool]] = {
        "the bag of node content, without edges": lambda row: row.method == "node-bag",
        "instances with their edges": lambda row: (
            row.uses == "instances"
            and "edges" in method_classes[row.method].needs
            and row.method != "node-bag"
        ),
        "links alone": lambda row: row.uses == "links",
        "both levels": lambda row: row.uses == "both",
        "the text alone": lambda row: row.method == "tfidf-lr",
        "nothing": lambda row: row.uses == "neither",
    }
    rows = [("a method that reads", "is", f"test {METRIC_NAMES[leaderboard.metric]}")]
    for level, is_at_level in level_predicates.items():
        if level_rows := [row for row in leaderboard.rows if row.rank and is_at_level(row)]:
            best = max(level_rows, key=lambda row: row.valid_score or 0)
            rows.append((level, best.method, format_number(best.mean)))
    return [
        "The method with the best validation score at each level, "
        f"over {format_count(len(leaderboard.splits), 'split')}.",
        format_markdown_table(rows, [True, True, False]),
    ]


def _render_leakage_section(leakage: dict[str, Any], metric: str) -> list[str]:
    lines = [f"- The numbers of nodes and edges alone give {leakage['size']} {metric}."]
    duplicates_text = (
        f"- {leakage['near_copies']}% of the test instances have a near copy in training"
    )
    same_class_percent = leakage["near_copies_alike"]
    lines.append(
        f"{duplicates_text}."
        if same_class_percent is None
        else f"{duplicates_text}, and {same_class_percent}% of those share its class."
    )
    blocks = [
        "Measured on split 0. A near copy has a cosine of at least 0.95, "
        "by its words, members, or else WL colours.",
        "\n".join(lines),
    ]
    if "origins" in leakage:
        blocks[-1] += (
            "\n- An instance's source alone, which no method is told, "
            f"gives {leakage['origin']} {metric}."
        )
        rows = [
            (name, f"{instance_count:,}", label, f"{percent}%")
            for name, (instance_count, label, percent) in leakage["origins"].items()
        ]
        blocks.append(
            format_markdown_table(
                [("source", "labelled instances", "commonest class", "its share"), *rows],
                [True, False, True, False],
            )
        )
    return blocks
