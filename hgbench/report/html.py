"""Render leaderboards as one self-contained HTML page."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jinja2

from hgbench.bench.methods.discovery import get_built_in_methods
from hgbench.bench.results.leaderboard import Leaderboard
from hgbench.bench.results.overall import OverallLeaderboard
from hgbench.core.method import LEVELS
from hgbench.data import catalogue
from hgbench.report import cards, plots
from hgbench.report.text import METRIC_NAMES, TextTable
from hgbench.version import __version__

BIBTEX = f"""@software{{hgbench,
  title = {{hgbench: A Benchmark for Hierarchical Graph Classification}},
  author = {{{{The hgbench developers}}}},
  version = {{{__version__}}},
  year = {{2027}}
}}"""


def render_page(
    tables_by_metric: Mapping[str | None, Sequence[Leaderboard | OverallLeaderboard]],
) -> str:
    """Render the same tables under each metric. The key None is each dataset's default metric.

    The first metric is displayed initially, and is the one that is plotted.
    """
    sections: dict[str, dict[str, Any]] = {}
    for metric, tables in tables_by_metric.items():
        for table in tables:
            name = table.dataset if isinstance(table, Leaderboard) else "overall"
            if (key := f"{type(table).__name__} {name}") not in sections:
                sections[key] = {"name": name, "views": {}} | _build_section_metadata(table)
            text_table = (
                TextTable.from_leaderboard(table)
                if isinstance(table, Leaderboard)
                else TextTable.from_overall(table)
            )
            methods = [row.name.method for row in table.rows]
            sections[key]["views"][metric or ""] = (
                text_table,
                methods,
                [row.uses for row in table.rows],
            )
    displayed_methods = {
        name
        for section in sections.values()
        for view in section["views"].values()
        for name in view[1]
    }
    environment = jinja2.Environment(loader=jinja2.PackageLoader("hgbench.report"), autoescape=True)
    text = environment.get_template("leaderboards.html").render(
        sections=list(sections.values()),
        metrics={
            metric or "": METRIC_NAMES[metric] if metric else "each dataset's own"
            for metric in tables_by_metric
        },
        levels=LEVELS,
        methods={
            name: cards.describe_method(method_class)
            for name, method_class in get_built_in_methods().items()
            if name in displayed_methods
        },
        bibtex=BIBTEX,
        version=__version__,
    )
    # ASCII output is valid in whichever encoding a shell redirects it.
    return text.encode("ascii", "xmlcharrefreplace").decode()


def _build_section_metadata(table: Leaderboard | OverallLeaderboard) -> dict[str, Any]:
    if isinstance(table, OverallLeaderboard):
        if not plots.has_ranks_to_compare(table):
            return {}
        return _embed_plot(
            partial(plots.plot_critical_difference, table), "The methods by mean rank"
        )
    metadata = _embed_plot(
        partial(plots.plot_leaderboard, table),
        "Scores with their intervals, and score against time",
    )
    metadata["origin"] = f"Dataset version {table.version}, fingerprint {table.fingerprint}."
    if entry := catalogue.find_entry(table.id):
        card_sections = cards.format_entry_sections(entry, f"$HGBENCH_HOME/manual/{entry.name}")
        metadata |= {
            "about": cards.describe_task(entry),
            "card": [*cards.format_entry_fields(entry), *card_sections],
        }
    return metadata


def _embed_plot(draw: Callable[[io.StringIO], None], alt_text: str) -> dict[str, Any]:
    draw(stream := io.StringIO())
    return {"plot": base64.b64encode(stream.getvalue().encode()).decode(), "alt": alt_text}
