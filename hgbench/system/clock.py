"""The clock for timing runs. It is paused during one-off work such as compilation."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Clock:
    def __init__(self) -> None:
        self._pause_depth = 0
        self._pause_start = 0.0
        self._paused_seconds = 0.0

    def get_time(self) -> float:
        return (
            self._pause_start if self._pause_depth else time.perf_counter()
        ) - self._paused_seconds

    def pause(self) -> None:
        """Stop the clock until the matching `resume`. Calls may be nested."""
        if not self._pause_depth:
            self._pause_start = time.perf_counter()
        self._pause_depth += 1

    def resume(self) -> None:
        self._pause_depth -= 1
        if not self._pause_depth:
            self._paused_seconds += time.perf_counter() - self._pause_start

    @contextmanager
    def suspend(self) -> Iterator[None]:
        self.pause()
        try:
            yield
        finally:
            self.resume()


CLOCK = Clock()
