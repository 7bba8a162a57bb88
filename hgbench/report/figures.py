"""Utilities shared by all plots: style, saving, and legends with literal text."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from hgbench.core.errors import HGBenchError
from hgbench.report.cells import escape_unprintable
from hgbench.system.outputs import check_output, write_output
from hgbench.system.progress import log_message

_STYLE: Any = {
    "text.parse_math": False,  # render a $ in a label literally
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.hashsalt": "hgbench",
    "svg.fonttype": "none",
    "savefig.dpi": 120,
}
# Matplotlib's default font lacks CJK glyphs. These fonts ship with common operating systems.
_CJK_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")
GREY = "#d5d5d5"

PlotOutput = Path | io.StringIO


def check_plot_output(output: PlotOutput) -> None:
    """Raise unless `output` is a stream, a new image file or an earlier plot."""
    if isinstance(output, Path):
        if output.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise HGBenchError(f"{output} must end in .png, .svg or .pdf.")
        check_output(output, "plot", _is_plot, "file name")


def _is_plot(path: Path) -> bool:
    """Return whether the metadata names Matplotlib as the creator."""
    with path.open("rb") as stream:
        return any(b"matplotlib.org" in line for line in stream)


@contextmanager
def create_panels(
    output: PlotOutput, width: float, height: float, panel_count: int = 1
) -> Iterator[Any]:
    """Yield a row of axes, and save the figure on exit. A stream is written as SVG.

    Commands call `check_plot_output` before they start computing.
    """
    installed_fonts = font_manager.get_font_names()
    font_style: Any = {
        "font.family": ["sans-serif", *(font for font in _CJK_FONTS if font in installed_fonts)]
    }
    with matplotlib.rc_context(_STYLE | font_style):
        figure = Figure((width, height), layout="constrained")
        yield figure.subplots(1, panel_count, squeeze=False)[0]
        _save_figure(figure, output)


def _save_figure(figure: Figure, output: PlotOutput) -> None:
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.filterwarnings("always", "Glyph")
        if isinstance(output, Path):
            with write_output(output) as temporary_path:
                figure.savefig(temporary_path)
        else:
            figure.savefig(output, format="svg")
    # An SVG stores text as characters, and the viewer supplies the font.
    needs_glyphs = isinstance(output, Path) and output.suffix.lower() != ".svg"
    messages = {str(warning.message) for warning in caught_warnings}
    glyph_messages = {message for message in messages if message.startswith("Glyph")}
    if glyph_messages and needs_glyphs:
        log_message(
            f"{output} shows some characters as boxes, since no known font has their "
            "glyphs. Use .svg instead."
        )
    for message in sorted(messages - glyph_messages):
        log_message(message)


def add_colour_legend(parent: Axes | Figure, colours: dict[str, Any], **options: Any) -> None:
    handles = [
        Line2D([], [], marker="o", linestyle="", color=colour) for colour in colours.values()
    ]
    parent.legend(handles, [escape_unprintable(name)[:30] for name in colours], **options)
