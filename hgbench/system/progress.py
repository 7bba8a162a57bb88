"""Progress bars and messages, which go to stderr."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

T = TypeVar("T")


@cache
def _get_console() -> Console:
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def log_message(message: str) -> None:
    _get_console().print(message)


def format_count(count: int, noun: str) -> str:
    """Format `count` with a singular or plural `noun`, as in "1 run" and "1,200 runs"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def create_progress_bars(disable: bool = False) -> Progress:
    from rich import progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=_get_console(),
        transient=True,
        disable=disable or not (_get_console().is_terminal or _get_console().is_jupyter),
    )


def track_progress(items: Sequence[T], description: str) -> Iterator[T]:
    """Yield `items` with a progress bar. If stderr is not a terminal, log every 10% instead."""
    with create_progress_bars() as bars:
        task_id = bars.add_task(description, total=len(items))
        for completed_count, item in enumerate(items, 1):
            yield item
            bars.advance(task_id)
            if bars.disable and len(items) >= 10 and 10 * completed_count % len(items) < 10:
                log_message(f"{description}: {completed_count}/{len(items)}")
