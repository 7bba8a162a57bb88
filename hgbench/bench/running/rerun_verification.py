"""`verify --rerun`: compare stored runs with new ones that use no cached work."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hgbench.bench.methods import discovery
from hgbench.bench.methods.discovery import MethodSpec
from hgbench.bench.methods.settings import configure_method
from hgbench.bench.results.records import Result, Run, unpack
from hgbench.bench.results.verification import VerificationReport, is_current
from hgbench.bench.running.evaluation import get_seed_blocks
from hgbench.bench.running.jobs import Job, RunOutput
from hgbench.bench.running.resources import Resources
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.data.loading import load_by_id

_Plan = dict[Job, tuple[Result, int]]
"""Maps each job to the stored result and the split index that it repeats."""


@dataclass
class RerunVerifier:
    """Repeats stored runs. An empty `methods` or `splits` selects all."""

    methods: Sequence[MethodSpec] = ()
    splits: Sequence[int] = ()
    tolerance: float = 0.0
    """The maximum score difference, in points. If 0, every prediction must be identical."""
    jobs: int | None = None
    device: str | None = None
    """Overrides the device stored in each result."""

    def __post_init__(self) -> None:
        self._requested = {
            method.name: method
            for spec in self.methods
            for method in discovery.resolve_methods(spec)
        }

    def check_results_exist(self, results: Sequence[Result]) -> None:
        """Raise HGBenchError if `results` lacks a requested method or split."""
        if missing_methods := self._requested.keys() - {result.row.method for result in results}:
            raise HGBenchError(f"There is no result of {min(missing_methods)} to run again.")
        stored_splits = {run.split for result in results for run in result.runs}
        if missing_splits := set(self.splits) - stored_splits:
            raise HGBenchError(f"There is no result on split {min(missing_splits)} to run again.")

    def matches_any(self, results: Sequence[Result]) -> bool:
        """Return whether `results` contains a run to repeat."""
        return any(
            not self.splits or run.split in self.splits
            for result in results
            if not self._requested or result.row.method in self._requested
            for run in result.runs
        )

    def verify_results(self, report: VerificationReport) -> None:
        """Repeat the runs in `report.results`, and append each mismatch to `report.problems`."""
        dataset_id = report.results[0].dataset_id
        if report.data is None and not dataset_id.in_catalogue:
            raise HGBenchError(f"To rerun {dataset_id.name}, give its directory with --dataset.")
        if report.data is None and not is_current(dataset_id):
            return
        data = report.data or load_by_id(dataset_id)
        report.run_count = 0
        report.basis = "running again"
        for (device, threads), plan in self._plan_jobs(data, report).items():
            resources = Resources(self.jobs, threads, self.device or device)
            with WorkerPool(resources, ignore_cache=True) as pool:
                for job, outputs in pool.run(list(plan)):
                    result, split = plan[job]
                    stored = {run.seed: run for run in result.successful_runs if run.split == split}
                    for output in outputs:
                        if output.seed not in stored:
                            continue
                        report.run_count += 1
                        if mismatch := self._find_mismatch(data, stored[output.seed], output):
                            location = f"{result.method}, split {split}, seed {output.seed}"
                            report.problems.append(f"{location}: {mismatch}")

    def _plan_jobs(self, data: Dataset, report: VerificationReport) -> dict[tuple[str, int], _Plan]:
        """Return the jobs, grouped by the device and thread count of their stored results."""
        available_methods = self._requested or discovery.get_registry()
        plans: dict[tuple[str, int], _Plan] = {}
        for result in report.results:
            if result.external:
                continue
            if (unconfigured := available_methods.get(result.row.method)) is None:
                if not self._requested:
                    report.problems.append(
                        f"{result.method} was not rerun: give its file with --method"
                    )
                continue
            # Override only what differs: a non-JSON setting is stored as a hash, not as its value.
            defaults = configure_method(unconfigured).settings
            overrides = dict(
                setting for setting in result.settings.items() if setting not in defaults.items()
            )
            method = configure_method(unconfigured, None, overrides).method
            requested_splits = set(self.splits or range(len(data.splits)))
            for split in sorted({run.split for run in result.runs} & requested_splits):
                for seeds in get_seed_blocks(split, data.seeds, method):
                    job = Job.from_dataset(data, method, data.split(split), seeds)
                    plans.setdefault((result.device, result.threads), {})[job] = result, split
        return plans

    def _find_mismatch(self, data: Dataset, stored_run: Run, output: RunOutput) -> str | None:
        if output.error:
            return output.error
        predictions = output.test_probabilities.argmax(1)
        new_score = Run.from_predictions(data, *stored_run.key, predictions).scores[data.metric]
        stored_score = stored_run.scores[data.metric]
        changed_count = np.count_nonzero(predictions != unpack(stored_run.predictions))
        if abs(new_score - stored_score) > self.tolerance or (changed_count and not self.tolerance):
            return (
                f"{changed_count} predictions differ, and the score is {new_score:.2f}, "
                f"not {stored_score:.2f}"
            )
        return None
