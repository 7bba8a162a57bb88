"""Evaluate methods on datasets: execute the missing runs, and reuse the stored ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hgbench.bench.methods.selection import MethodSelection
from hgbench.bench.methods.settings import ConfiguredMethod
from hgbench.bench.results.leaderboard import Leaderboard
from hgbench.bench.results.queries import load_leaderboard
from hgbench.bench.results.records import Result, Run, get_timestamp, list_expected_runs
from hgbench.bench.results.storage import SHIPPED_RESULTS, Storage
from hgbench.bench.results.tables import check_csv
from hgbench.bench.running import reuse
from hgbench.bench.running.jobs import Job, RunOutput, SerialisedMethod
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.dataset import Dataset
from hgbench.core.method import Method
from hgbench.system.progress import create_progress_bars, format_count, log_message


@dataclass
class Attempt:
    """A configured method to evaluate on one dataset."""

    data: Dataset
    method: Method
    serialised_method: SerialisedMethod
    result: Result
    """The metadata only: `result.runs` is empty."""

    @classmethod
    def from_dataset(cls, data: Dataset, row: ConfiguredMethod, pool: WorkerPool) -> "Attempt":
        method = row.method
        serialised_method = SerialisedMethod(method)
        config = pool.config
        result = Result.from_dataset(
            data,
            row.name,
            revision=method.revision,
            uses=method.uses,
            settings=row.settings,
            digest=reuse.compute_run_digest(method, serialised_method, data, config.library_digest),
            device=config.device,
            threads=config.threads,
            max_seeds=method.max_seeds,
            trials=row.trials,
        )
        return cls(data, method, serialised_method, result)


@dataclass
class _PlannedJob:
    attempt: Attempt
    split: int
    job: Job
    run_directories: list[str]
    estimated_seconds: float | None
    """From the shipped result, if there is one."""


def get_seed_blocks(split: int, seed_count: int, method: Method) -> list[tuple[int, ...]]:
    """Partition a split's seeds into blocks that do not depend on which runs have finished."""
    seeds = [seed for _, seed in list_expected_runs([split], seed_count, method.max_seeds)]
    block_starts = range(0, len(seeds), method.block)
    return [tuple(seeds[start : start + method.block]) for start in block_starts]


class Evaluation:
    """One `run` command. Each job's results are saved as soon as it completes.

    Args:
        storage: The destination of the results.
        pool: If it ignores the array cache, no stored result is reused either.
        splits: Split indices. If empty, all splits.
    """

    def __init__(self, storage: Storage, pool: WorkerPool, splits: Sequence[int] = ()) -> None:
        storage.require_writable()
        self.storage = storage
        self.pool = pool
        self.splits = list(dict.fromkeys(splits))
        self.failure_count = 0
        self._reused_count = 0
        self._started_at = get_timestamp()
        self._allow_reuse = not (pool.config.ignore_cache or pool.resources.debug)

    def run(self, datasets: Sequence[Dataset], selection: MethodSelection) -> list[Leaderboard]:
        attempts_by_dataset = [
            [Attempt.from_dataset(data, row, self.pool) for row in rows]
            for data, rows in zip(datasets, selection.configure_all(datasets), strict=True)
        ]
        for data in datasets:
            check_csv(self.storage.output_directory, data.id)
            for split in self._get_splits(data):
                data.split(split)  # Raises for an invalid index.
        results = [attempt.result for attempts in attempts_by_dataset for attempt in attempts]
        with reuse.mark_command_in_progress(
            self.storage, results, self.splits, self._allow_reuse
        ) as first_started_at:
            plan: list[_PlannedJob] = []
            for attempts in filter(None, attempts_by_dataset):
                plan += self._plan_jobs(attempts, first_started_at)
            log_message(self._describe_plan(plan))
            if plan:
                self._execute_plan(plan, first_started_at)
        leaderboards = [
            load_leaderboard(data.id, self.storage, self._get_splits(data)) for data in datasets
        ]
        return [leaderboard for leaderboard in leaderboards if leaderboard]

    def _get_splits(self, data: Dataset) -> list[int]:
        return self.splits or list(range(max(1, len(data.splits))))

    def _plan_jobs(self, attempts: list[Attempt], first_started_at: str) -> list[_PlannedJob]:
        """Plan the jobs for `attempts`, which share one dataset."""
        data = attempts[0].data
        stored_results = self.storage.read_attempts(data.id)
        timings = _read_shipped_timings(data)
        plan = []
        for attempt in attempts:
            reusable_runs = self._find_reusable_runs(attempt, stored_results, first_started_at)
            for split in self._get_splits(data):
                for seeds in get_seed_blocks(split, data.seeds, attempt.method):
                    if all((split, seed) in reusable_runs for seed in seeds):
                        self._reused_count += len(seeds)
                    else:
                        plan.append(self._plan_job(attempt, split, seeds, timings))
        # Longest first balances the load. Jobs of one split rarely contend for a cache entry.
        return sorted(plan, key=lambda planned: (planned.split, -(planned.estimated_seconds or 0)))

    def _find_reusable_runs(
        self, attempt: Attempt, stored_results: list[Result], first_started_at: str
    ) -> set[tuple[int, int]]:
        """Return the (split, seed) of each stored run that `attempt` need not repeat."""
        requested = attempt.result
        row_results = [result for result in stored_results if result.method == requested.method]
        match = next(
            (result for result in row_results if result.attempt_key == requested.attempt_key), None
        )
        if match is None or not self._allow_reuse:
            return set()
        if not reuse.is_cacheable(attempt.method, attempt.serialised_method):
            if not reuse.can_resume(attempt.method):
                return set()
            return {run.key for run in match.successful_runs if run.finished >= first_started_at}
        if match is not row_results[0] or match.trials != requested.trials:
            self.storage.save(requested)  # This makes it the row's latest attempt again.
        return {run.key for run in match.successful_runs}

    def _plan_job(
        self, attempt: Attempt, split: int, seeds: tuple[int, ...], timings: dict[str, float]
    ) -> _PlannedJob:
        relative_directories = [
            self.storage.name_run_directory(attempt.result, self._started_at, split, seed)
            for seed in seeds
        ]
        root = self.storage.output_directory.absolute()
        job = Job.from_dataset(
            attempt.data,
            attempt.method,
            attempt.data.split(split),
            seeds,
            attempt.serialised_method,
            run_directories=tuple(root / directory for directory in relative_directories),
        )
        run_seconds = timings.get(attempt.method.name)
        estimated_seconds = None if run_seconds is None else len(seeds) * run_seconds
        return _PlannedJob(attempt, split, job, relative_directories, estimated_seconds)

    def _execute_plan(self, plan: list[_PlannedJob], first_started_at: str) -> None:
        planned_by_job = {planned.job: planned for planned in plan}
        logged_tracebacks = set()
        with create_progress_bars(disable=self.pool.resources.debug) as progress:
            run_count = sum(len(job.seeds) for job in planned_by_job)
            task_id = progress.add_task("Running", total=run_count)
            completed_jobs = self.pool.run(list(planned_by_job))
            for completed_count, (job, outputs) in enumerate(completed_jobs, 1):
                planned = planned_by_job[job]
                result = planned.attempt.result
                runs = [
                    self._record_run(planned, output, directory)
                    for output, directory in zip(outputs, planned.run_directories, strict=True)
                ]
                self.storage.save(replace(result, runs=runs), first_started_at)
                description = f"{result.dataset}, {result.method}, split {planned.split}"
                first_output = outputs[0]
                if first_output.error:
                    self.failure_count += len(outputs)
                    if first_output.traceback and first_output.traceback not in logged_tracebacks:
                        logged_tracebacks.add(first_output.traceback)
                        log_message(first_output.traceback)
                    log_message(f"{description} failed: {first_output.error}")
                elif progress.disable:
                    seconds = first_output.seconds
                    duration = "" if seconds is None else f": {seconds * len(runs):.1f} s"
                    log_message(f"[{completed_count}/{len(plan)}] {description}{duration}")
                progress.update(task_id, advance=len(outputs), description=description)

    def _record_run(self, planned: _PlannedJob, output: RunOutput, directory: str) -> Run:
        """Convert `output` to a Run, and save its probabilities and curves in `directory`."""
        if output.error:
            run = Run(planned.split, output.seed, output.error, folder=directory)
        else:
            run = Run.from_predictions(
                planned.attempt.data,
                planned.split,
                output.seed,
                output.test_probabilities,
                valid=round(output.validation.score, 4),
                seconds=None if output.seconds is None else round(output.seconds, 3),
                peak_mb=output.peak_bytes // 2**20,
                extras=output.records,
                machine=output.machine,
                folder=directory,
            )
        if self.storage.is_shipped:  # The probabilities are too large for the wheel.
            return replace(run, folder="")
        probabilities = None if output.error else output.test_probabilities
        self.storage.save_details(run, probabilities, output.curves)
        return run

    def _describe_plan(self, plan: list[_PlannedJob]) -> str:
        reuse_summary = f"Reusing {format_count(self._reused_count, 'run')}"
        if not plan:
            return f"{reuse_summary}; there is nothing else to do."
        resources = self.pool.resources
        worker_count = min(self.pool.worker_count, len(plan))
        if resources.scheduler:
            location = f"on {resources.scheduler}"
        elif resources.debug:
            location = "in this process"
        else:
            location = f"on {format_count(worker_count, 'worker')}"
        run_count = sum(len(planned.job.seeds) for planned in plan)
        summary = f"{format_count(run_count, 'run')} to do {location}."
        if self._reused_count:
            summary = f"{reuse_summary}. {summary}"
        estimates = [
            planned.estimated_seconds for planned in plan if planned.estimated_seconds is not None
        ]
        if resources.scheduler or not estimates:
            return summary
        seconds = sum(estimates) / worker_count
        duration = f"{seconds / 60:.0f} minutes" if seconds > 90 else f"{max(1, seconds):.0f} s"
        untimed_count = len(plan) - len(estimates)
        suffix = f", and {untimed_count} jobs have no timing" if untimed_count else ""
        return f"{summary} By the shipped timings that takes about {duration}{suffix}."


def _read_shipped_timings(data: Dataset) -> dict[str, float]:
    """Return each method's mean seconds per run on `data`."""
    return {
        result.method: sum(durations) / len(durations)
        for result in Storage(SHIPPED_RESULTS).read_attempts(data.id)
        if (durations := [run.seconds for run in result.runs if run.seconds is not None])
    }
