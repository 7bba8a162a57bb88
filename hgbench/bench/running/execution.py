"""Execute one job in the current process."""

import contextlib
import json
import os
import shutil
import sys
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hgbench.bench.caching.array_cache import ArrayCache
from hgbench.bench.caching.introspection import compute_library_digest
from hgbench.bench.methods.failures import describe_error, format_method_traceback
from hgbench.bench.running.jobs import Job, RunOutput
from hgbench.bench.running.provenance import get_machine_info
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.metrics import validate_probabilities
from hgbench.core.task import Task
from hgbench.data.loading import load_by_id
from hgbench.system.clock import CLOCK
from hgbench.system.paths import get_cache_directory
from hgbench.system.progress import log_message


@dataclass(frozen=True)
class ExecutionConfig:
    """The options that all jobs of one command share."""

    device: str
    threads: int
    library_digest: str
    """The digest of hgbench's source when the command started."""
    scratch_name: str
    """The name of the command's temporary directory in the cache."""
    ignore_cache: bool
    remote: bool

    @property
    def scratch_directory(self) -> Path:
        return get_cache_directory() / "derived" / self.scratch_name

    def remove_scratch_directory(self) -> None:
        shutil.rmtree(self.scratch_directory, ignore_errors=True)


def execute_in_worker(job: Job, config: ExecutionConfig) -> list[RunOutput]:
    """Execute `job` without raising: an exception becomes the `error` of each seed's output."""
    tasks: list[Task] = []
    sys.breakpointhook = _skip_breakpoint
    try:
        # stdout is reserved for result tables.
        with contextlib.redirect_stdout(sys.stderr):
            return execute_job(job, config, tasks)
    except (Exception, SystemExit) as error:
        message = describe_error(error, job.method.snapshot.paths)
        traceback = format_method_traceback(error)
        curves = {task.seed: task.curves for task in tasks}
        return [
            RunOutput(seed, message, traceback, curves=curves.get(seed, {})) for seed in job.seeds
        ]


def execute_job(job: Job, config: ExecutionConfig, tasks: list[Task]) -> list[RunOutput]:
    """Execute `job`, appending its tasks to `tasks` so that their curves outlive an exception."""
    with job.method.snapshot.activate(), _enforce_determinism(config.threads, config.device):
        method = job.method.deserialise()
        data = _load_dataset(job, config.remote)
        scratch_directory = config.scratch_directory
        cache = ArrayCache(data, scratch_directory, config.ignore_cache, config.threads)
        directories = job.run_directories or [
            scratch_directory / uuid.uuid4().hex for _ in job.seeds
        ]
        for seed, directory in zip(job.seeds, directories, strict=True):
            options = config.device, cache, job.detailed, job.extra_indices, directory
            tasks.append(Task.of(data.graph, job.split, data.metric, seed, *options))
        start_time = CLOCK.get_time()
        with _track_peak_memory() as peak_bytes:
            predictions = list(method.fit_predict_many(tasks))
        seconds = (CLOCK.get_time() - start_time + cache.seconds_saved) / len(tasks)
    if len(predictions) != len(tasks):
        raise HGBenchError(
            f"fit_predict_many returned {len(predictions)} predictions for {len(tasks)} tasks."
        )
    if compute_library_digest() != config.library_digest:
        raise HGBenchError(
            "hgbench's source has changed since the command began, or differs on this worker."
        )
    measurements = {
        "seconds": seconds,
        "peak_bytes": peak_bytes[0],
        "machine": get_machine_info(config.device),
    }
    return [
        _build_run_output(job, task, prediction, **measurements)
        for task, prediction in zip(tasks, predictions, strict=True)
    ]


def _load_dataset(job: Job, remote: bool) -> Dataset:
    should_build = remote and job.dataset.in_catalogue
    data = load_by_id(job.dataset, None if should_build else job.dataset_directory)
    if data.fingerprint != job.dataset.fingerprint:
        raise HGBenchError(
            f"{data.name} has changed since the run began, or differs on this worker."
        )
    return data


def _build_run_output(job: Job, task: Task, prediction: object, **measurements: Any) -> RunOutput:
    probabilities = validate_probabilities(prediction, (len(task.graph), task.graph.num_classes))
    output = RunOutput(
        task.seed,
        test_probabilities=probabilities[job.split.test],
        validation=task.validate(probabilities[task.valid]),
        curves=task.curves,
        **measurements,
    )
    if job.extra_indices is not None:
        output.extra_probabilities = probabilities[job.extra_indices].astype(np.float32)
    for name, value in task.records.items():
        if getattr(value, "ndim", 0):  # Only plots and studies read arrays.
            if job.detailed:
                output.records[name] = value.detach().cpu() if hasattr(value, "detach") else value
            continue
        try:
            encoded = json.dumps(value, default=lambda array: array.tolist())
            output.records[name] = json.loads(encoded)
        except (AttributeError, TypeError, ValueError):
            log_message(
                f"The record {name!r} is skipped: {type(value).__name__} is not JSON-serialisable."
            )
    return output


@contextlib.contextmanager
def enable_breakpoints() -> Iterator[None]:
    """Route `breakpoint()` to pdb in a Jupyter kernel, whose debugpy ignores it with no client."""
    import pdb

    previous_hook = sys.breakpointhook
    debugpy = sys.modules.get("debugpy")
    if debugpy and not debugpy.is_client_connected():
        sys.breakpointhook = pdb.set_trace
    try:
        yield
    finally:
        sys.breakpointhook = previous_hook


def _skip_breakpoint(*_: object, **__: object) -> None:
    log_message(
        "A worker has no terminal, so breakpoint() is skipped. To stop there, run with --debug."
    )
    sys.breakpointhook = lambda *_, **__: None


@contextlib.contextmanager
def _enforce_determinism(threads: int, device: str) -> Iterator[None]:
    # Import these first, so that threadpoolctl finds their pools and no run's time includes them.
    import sklearn.linear_model  # noqa: F401
    import threadpoolctl
    import torch

    import hgbench.ops.linear  # noqa: F401

    previous_threads = torch.get_num_threads()
    was_deterministic = torch.are_deterministic_algorithms_enabled()
    torch.set_num_threads(threads)
    if device != "cpu" and not was_deterministic:
        # Otherwise the order of a GPU reduction depends on thread scheduling.
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
    try:
        with threadpoolctl.threadpool_limits(threads):
            yield
    finally:
        torch.set_num_threads(previous_threads)
        if device != "cpu" and not was_deterministic:
            torch.use_deterministic_algorithms(False)


@contextlib.contextmanager
def _track_peak_memory() -> Iterator[list[int]]:
    """Sample the peak RSS into a one-element list; the OS's high-water mark never resets."""
    import psutil

    process = psutil.Process()
    stop_event = threading.Event()
    peak_bytes = [process.memory_info().rss]

    def sample_memory() -> None:
        while not stop_event.wait(0.05):
            peak_bytes[0] = max(peak_bytes[0], process.memory_info().rss)

    threading.Thread(target=sample_memory, daemon=True).start()
    try:
        yield peak_bytes
    finally:
        stop_event.set()
