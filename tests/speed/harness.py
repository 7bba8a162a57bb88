"""Timing helpers. Both sides of a comparison run in one process, on one thread."""

import cProfile
import os
import pstats
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

import hgbench
from hgbench.bench.caching.array_cache import ArrayCache


def format_seconds(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


@dataclass
class Measurement:
    job: str
    hgbench_seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    target: str = ""
    note: str = ""

    def format_cells(self):
        ratio = (
            "" if self.peer_seconds is None else f"{self.peer_seconds / self.hgbench_seconds:,.1f}x"
        )
        peer_cell = "" if self.peer_seconds is None else format_seconds(self.peer_seconds)
        return [
            self.job,
            format_seconds(self.hgbench_seconds),
            self.peer,
            peer_cell,
            ratio,
            self.target,
            self.note,
        ]


HEADER = ["job", "hgbench, s", "peer", "peer, s", "ratio", "target", "note"]


def time_call(function, repeats=1):
    """Return the minimum time of `repeats` calls of `function`, and the last result."""
    min_seconds = float("inf")
    for _ in range(repeats):
        start_time = time.perf_counter()
        result = function()
        min_seconds = min(min_seconds, time.perf_counter() - start_time)
    return min_seconds, result


def time_matrix_products(function):
    """Return the seconds that `function` spends in matrix products, a lower bound on its time."""
    with cProfile.Profile() as profile:
        function()
    return sum(
        self_seconds
        for (path, _, name), (_, _, self_seconds, *_) in pstats.Stats(profile).stats.items()
        if name in ("_multiply_into", "sum_messages", "compute_message_gradients")
        or (path.endswith(("dense.py", "gine.py")) and name in ("forward", "backward"))
    )


def make_task(data, split=0, seed=0, cache=False):
    """Build a task. Without `cache`, the method's time includes all label-free preprocessing."""
    cached = ArrayCache(data, Path(tempfile.mkdtemp())) if cache else None
    return hgbench.Task.of(data.graph, data.splits[split], data.metric, seed, cached=cached)


def time_command(*arguments, repeats=1, home=None, threads=False, module="hgbench"):
    """Run a program in an empty directory; return its minimum time and total peak memory in GB."""
    environment = {
        name: value for name, value in os.environ.items() if not (threads and "NUM_THREADS" in name)
    }
    if home:
        environment["HGBENCH_HOME"] = str(home)
        environment.pop("NUMBA_CACHE_DIR", None)
    program = [sys.executable, *(["-m", module] if module else []), *map(str, arguments)]
    peak_bytes = 0

    def run_program():
        nonlocal peak_bytes
        with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile() as log:
            child = subprocess.Popen(
                program, cwd=directory, env=environment, stdout=log, stderr=log
            )
            start_time = time.perf_counter()
            while child.poll() is None:
                # Short commands are only timed: sampling would slow them.
                if time.perf_counter() - start_time < 1:
                    time.sleep(0.001)
                else:
                    peak_bytes = max(peak_bytes, _measure_resident_bytes(child.pid))
                    time.sleep(0.05)
            log.seek(0)
            assert child.returncode == 0, log.read().decode()[-2000:]

    return time_call(run_program, repeats)[0], peak_bytes / 1e9


def _measure_resident_bytes(pid):
    try:
        process = psutil.Process(pid)
        return sum(p.memory_info().rss for p in [process, *process.children(recursive=True)])
    except psutil.Error:
        return 0
