"""Run jobs on a Dask cluster."""

import pickle
import socket
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

import cloudpickle

from hgbench.bench.running.execution import ExecutionConfig, execute_in_worker
from hgbench.bench.running.jobs import Job, RunOutput
from hgbench.core.errors import HGBenchError, require_extra
from hgbench.system.progress import log_message

_TIMEOUT_SECONDS = 15
_POLL_SECONDS = 2
_EXECUTION_LOCK = threading.Lock()


def run_on_cluster(
    address: str, jobs: Sequence[Job], config: ExecutionConfig
) -> Iterator[tuple[Job, list[RunOutput]]]:
    """Yield each job with its outputs, in order of completion."""
    require_extra("distributed", "cluster")
    import distributed

    try:
        client = distributed.Client(address, timeout=_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise HGBenchError(f"Cannot connect to a Dask scheduler at {address}: {error}") from error
    with client:
        try:
            jobs_by_future = {_submit_job(client, job, config): job for job in jobs}
            for future in _iter_completed(client, set(jobs_by_future)):
                job = jobs_by_future[future]
                try:
                    outputs = future.result()
                except distributed.KilledWorker:
                    message = "Every Dask worker that ran the job died. See their logs."
                    outputs = [RunOutput(seed, message) for seed in job.seeds]
                except ImportError as error:
                    raise HGBenchError(
                        f"{error}. Install this version of hgbench for every worker. The finished "
                        "runs are saved."
                    ) from error
                yield job, outputs
            client.run(config.remove_scratch_directory, on_error="ignore")
        except (OSError, CancelledError) as error:
            raise HGBenchError(
                f"The connection to the Dask scheduler at {address} was lost. The finished runs "
                "are saved; repeat the command to resume."
            ) from error


def _submit_job(client: Any, job: Job, config: ExecutionConfig) -> Any:
    """Submit `job` as bytes: a worker or scheduler that cannot unpickle a task itself dies."""

    # A local function is pickled by value, so it runs without hgbench if it uses none of it.
    def run_job(payload: bytes) -> Any:
        try:
            function = pickle.loads(payload)
        except Exception as error:
            raise ImportError(
                f"The Dask worker on {socket.gethostname()} ({sys.executable}) cannot load the "
                f"job: {type(error).__name__}: {error}"
            ) from error
        return function()

    payload = cloudpickle.dumps(partial(_execute_with_lock, job, config))
    return client.submit(run_job, payload, pure=False)


def _iter_completed(client: Any, pending: set[Any]) -> Iterator[Any]:
    """Yield futures as they complete. Log when no worker is left, as under a batch scheduler."""
    had_workers = True
    next_poll_time = 0.0
    while pending:
        completed = {future for future in pending if future.done()}
        yield from completed
        pending -= completed
        if pending and time.monotonic() > next_poll_time:
            if client.status != "running":
                raise ConnectionError
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                log_message("The Dask scheduler has no workers. Waiting for some; Ctrl-C stops.")
            had_workers = has_workers
            next_poll_time = time.monotonic() + _POLL_SECONDS
        if not completed:
            time.sleep(0.05)


def _execute_with_lock(job: Job, config: ExecutionConfig) -> list[RunOutput]:
    """Execute one job at a time per Dask worker, since its threads share the global RNG state."""
    with _EXECUTION_LOCK:
        return execute_in_worker(job, config)
