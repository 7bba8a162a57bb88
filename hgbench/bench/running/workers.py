"""Dispatch jobs to local worker processes, a Dask cluster, or this process."""

import faulthandler
import multiprocessing
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from pathlib import Path
from typing import Any

from hgbench.bench.caching.introspection import compute_library_digest
from hgbench.bench.running.cluster import run_on_cluster
from hgbench.bench.running.execution import (
    ExecutionConfig,
    enable_breakpoints,
    execute_in_worker,
    execute_job,
)
from hgbench.bench.running.jobs import Job, RunOutput
from hgbench.bench.running.resources import Resources, get_available_memory
from hgbench.core.errors import HGBenchError
from hgbench.system.files import make_workspace_name, remove_abandoned_workspaces
from hgbench.system.progress import create_progress_bars, log_message

# Without these, glibc unmaps each large tensor when it is freed, and the next one page-faults.
ALLOCATOR_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**29)}
_THREAD_LIMIT_VARIABLES = (
    *(f"{name}_NUM_THREADS" for name in ("OMP", "MKL", "OPENBLAS", "NUMBA")),
    "VECLIB_MAXIMUM_THREADS",  # Accelerate, on macOS
)

CompletedJobs = Iterator[tuple[Job, list[RunOutput]]]


class WorkerPool:
    """Runs one command's jobs. Exiting the `with` block terminates every worker.

    Args:
        resources: The device, parallelism and scheduler.
        ignore_cache: Ignore the cached arrays of earlier commands.
    """

    def __init__(self, resources: Resources, ignore_cache: bool = False) -> None:
        self.resources = resources
        self.config = ExecutionConfig(
            resources.device,
            resources.threads,
            compute_library_digest(),
            make_workspace_name(Path("command")),
            ignore_cache,
            remote=resources.scheduler is not None,
        )
        self._idle_executors: list[Any] = []
        self._running: dict[Future[list[RunOutput]], tuple[Any, Job]] = {}

    def __enter__(self) -> "WorkerPool":
        remove_abandoned_workspaces(self.config.scratch_directory.parent)
        return self

    def __exit__(self, *_: object) -> None:
        busy_executors = [executor for executor, _ in self._running.values()]
        for executor in [*self._idle_executors, *busy_executors]:
            executor.shutdown(kill_workers=True)
        self.config.remove_scratch_directory()

    @property
    def worker_count(self) -> int:
        import loky

        if self.resources.debug:
            return 1
        return self.resources.jobs or max(1, loky.cpu_count() // self.resources.threads)

    def run(self, jobs: Sequence[Job]) -> CompletedJobs:
        """Yield each job with its outputs, in order of completion."""
        if self.resources.debug or not jobs:
            return self._run_in_process(jobs)
        if self.resources.scheduler:
            return run_on_cluster(self.resources.scheduler, jobs, self.config)
        return self._run_in_local_workers(jobs)

    def gather(self, jobs: Sequence[Job], description: str) -> list[RunOutput]:
        """Return the output of each single-seed job, in order. Raise HGBenchError on a failure."""
        outputs = {}
        with create_progress_bars(disable=self.resources.debug) as progress:
            completed_jobs = progress.track(self.run(jobs), len(jobs), description=description)
            for job, (output,) in completed_jobs:
                if output.error:
                    if output.traceback:
                        log_message(output.traceback)
                    raise HGBenchError(f"A run failed: {output.error}")
                outputs[job] = output
        return [outputs[job] for job in jobs]

    def _run_in_process(self, jobs: Sequence[Job]) -> CompletedJobs:
        for job in jobs:
            with enable_breakpoints():
                outputs = execute_job(job, self.config, [])
            # Discard the timings, which may include time spent in a debugger.
            yield job, [replace(output, seconds=None) for output in outputs]

    def _run_in_local_workers(self, jobs: Sequence[Job]) -> CompletedJobs:
        from loky import BrokenProcessPool

        pending = list(jobs)
        memory_budget = get_available_memory()
        worker_count = self.worker_count
        while pending or self._running:
            while len(self._running) < worker_count and (
                job := self._select_next_job(pending, memory_budget)
            ):
                pending.remove(job)
                executor = self._acquire_executor()
                self._running[executor.submit(execute_in_worker, job, self.config)] = executor, job
            for future in wait(self._running, return_when=FIRST_COMPLETED).done:
                executor, job = self._running.pop(future)
                try:
                    outputs = future.result()
                    self._idle_executors.append(executor)
                except BrokenProcessPool as error:
                    outputs = [RunOutput(seed, _describe_worker_exit(error)) for seed in job.seeds]
                    executor.shutdown(kill_workers=True)
                yield job, outputs

    def _select_next_job(self, pending: list[Job], memory_budget: int) -> Job | None:
        """Return the first job that fits in the free memory. If none is running, any job fits."""
        free_bytes = memory_budget - sum(job.memory_bytes for _, job in self._running.values())
        eligible = (job for job in pending if job.memory_bytes <= free_bytes or not self._running)
        return next(eligible, None)

    def _acquire_executor(self) -> Any:
        """Return an idle or new executor. Each has one worker, so a crash fails only one job."""
        import loky

        if self._idle_executors:
            return self._idle_executors.pop()
        thread_limits = dict.fromkeys(_THREAD_LIMIT_VARIABLES, str(self.resources.threads))
        return loky.ProcessPoolExecutor(
            1,
            initializer=_initialise_worker,
            initargs=(os.getpid(),),
            env=ALLOCATOR_ENVIRONMENT | thread_limits,
        )


def _describe_worker_exit(error: Exception) -> str:
    # loky reports the exit code only in its message, as in {SIGSEGV(-11)} or {EXIT(3)}.
    match = re.search(r"\{(\w+)\((-?\d+)\)\}", str(error))
    if match is None:
        return "Its worker process died."
    name, exit_code = match.groups()
    if name == "SIGKILL":
        return "Its worker process was killed, most likely for lack of memory. Try fewer --jobs."
    if name.startswith("SIG"):
        return f"Its worker process ended with {name} ({signal.strsignal(-int(exit_code))})."
    return f"Its worker process exited with status {exit_code}."


def _initialise_worker(command_pid: int) -> None:
    """Leave SIGINT to the process `command_pid`, and exit when that does, even if it is killed."""
    import loky.process_executor
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # Print the Python traceback after a crash in compiled code.
    faulthandler.enable()
    # Keep the output of a method's subprocesses and native libraries out of the result tables.
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    # A DataLoader's workers must use the platform's default start method, not loky's.
    multiprocessing.set_start_method(multiprocessing.get_all_start_methods()[0], force=True)
    # loky treats memory growth as a leak, and would restart the worker after a large job. Its
    # public LOKY_MAX_MEMORY_LEAK_SIZE requires loky 3.7.
    loky.process_executor._USE_PSUTIL = False

    initial_parent_pid = os.getppid()

    def exit_with_parent() -> None:
        while psutil.pid_exists(command_pid) and os.getppid() == initial_parent_pid:
            time.sleep(0.25)
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()
