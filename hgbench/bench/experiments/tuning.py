"""Equal-budget search of each method's declared space, using only validation sets."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from hgbench.bench.experiments.spaces import check_space, suggest_settings
from hgbench.bench.experiments.trial_selection import compute_soft_accuracy, is_significantly_better
from hgbench.bench.methods.renamed_settings import get_renames, rename_keys
from hgbench.bench.methods.selection import MethodSelection, check_overrides
from hgbench.bench.methods.settings import configure_method, get_settings
from hgbench.bench.methods.settings_files import (
    find_settings_table,
    get_settings_path,
    read_settings_tables,
    write_settings_table,
)
from hgbench.bench.results.storage import get_directory_name
from hgbench.bench.running import reuse
from hgbench.bench.running.jobs import Job, RunOutput, SerialisedMethod
from hgbench.bench.running.workers import WorkerPool
from hgbench.core.dataset import Dataset, Split
from hgbench.core.errors import HGBenchError, require_extra
from hgbench.core.method import Method
from hgbench.system.files import archive_file, to_safe_file_name
from hgbench.system.outputs import check_output, write_text_output
from hgbench.system.progress import log_message

DEFAULT_TRIAL_COUNT = 16
"""Trials on split 0. The final round adds at most 8 runs."""
_MAX_FINALISTS = 3
_FINAL_ROUND_RUNS = (1, 2)
"""The final round's split indices. A dataset with fewer splits reuses them with other seeds."""
_LIBRARY_DIGEST_0_2_0 = "73cec586a81798a2"
"""The value of `compute_library_digest` in 0.2.0."""


@dataclass
class Trial:
    settings: dict[str, Any]
    run: int
    """Both the seed and the split index."""
    score: float = 0.0
    hits: list[float] = field(default_factory=list)
    """Each validation instance's soft accuracy."""
    error: str = ""

    @property
    def objective(self) -> float:
        """The value by which trials are ranked: the mean of score and soft accuracy, in %."""
        return -1.0 if self.error else (self.score + 100 * float(np.mean(self.hits))) / 2


@dataclass
class TuningLog:
    key: list[Any]
    trials: list[Trial]
    finished: bool = False


class TuningResult(NamedTuple):
    """One row of the DataFrame that `hgbench.tune` returns; the fields are its columns."""

    dataset: str
    method: str
    start: float | None
    """The initial settings' mean validation score; None if they failed."""
    best: float | None
    """The selected settings' mean validation score; None if they failed."""
    settings: dict[str, Any]
    error: str
    changed: bool
    """Whether the selected settings differ from the initial ones."""


class HyperparameterSearch:
    """The search for one method on one dataset. Each trial is logged, so that it can resume."""

    def __init__(
        self,
        data: Dataset,
        method: Method | type[Method],
        fixed_settings: dict[str, Any],
        output_directory: Path,
        library_digest: str,
    ) -> None:
        """Load any reusable trials. `fixed_settings` apply to every trial."""
        check_overrides([method], fixed_settings)
        self.data = data
        self.method = method
        self.fixed_settings = fixed_settings
        initial = configure_method(method, data.id, fixed_settings, tuned=False)
        self.initial_method = initial.method
        check_space(initial.method)
        serialised_method = SerialisedMethod(initial.method)
        digest = reuse.compute_run_digest(initial.method, serialised_method, data, library_digest)
        self.log_key: list[Any] = [data.fingerprint, digest, initial.settings]
        log_directory = output_directory / "tuning" / get_directory_name(data.id)
        self.log_path = log_directory / f"{to_safe_file_name(method.name)}.json"
        logged_trials = self._load_trials(serialised_method)
        # Retry failed trials, since their cause may have been fixed.
        self._trials = [trial for trial in logged_trials if not trial.error]
        self.proposals: list[dict[str, Any]] = []

    def propose_settings(self) -> dict[str, Any]:
        """Return the paper's settings on the first call, then Optuna's suggestions."""
        space = self.method.space
        if self.proposals:
            history = [
                (settings, self.get_trial(settings, 0).objective) for settings in self.proposals
            ]
            proposal = suggest_settings(space, history)
        else:
            initial_settings = get_settings(self.initial_method)
            proposal = {name: initial_settings[name] for name in space}
        self.proposals.append(proposal)
        return proposal

    def has_trial(self, settings: dict[str, Any], run: int) -> bool:
        return any((trial.settings, trial.run) == (settings, run) for trial in self._trials)

    def get_trial(self, settings: dict[str, Any], run: int) -> Trial:
        return next(
            trial for trial in self._trials if (trial.settings, trial.run) == (settings, run)
        )

    def create_job(self, settings: dict[str, Any], run: int) -> Job:
        overrides = self.fixed_settings | settings
        method = configure_method(self.method, self.data.id, overrides, tuned=False).method
        split = self._get_split(run)
        # With an empty test set, a trial cannot compute a test score.
        split = split._replace(test=split.test[:0])
        return Job.from_dataset(self.data, method, split, (run,), extra_indices=split.valid)

    def record_trial(self, settings: dict[str, Any], run: int, output: RunOutput) -> None:
        if output.traceback and not any(trial.error == output.error for trial in self._trials):
            log_message(output.traceback)
        trial = Trial(settings, run, output.validation.score, error=output.error)
        if not output.error:
            y_true = self.data.graph.y[self._get_split(run).valid]
            balanced = self.data.metric == "macro_f1"
            soft_accuracy = compute_soft_accuracy(output.extra_probabilities, y_true, balanced)
            trial.hits = soft_accuracy.round(3).tolist()
        self._trials.append(trial)
        self.write_log(finished=False)

    def select_finalists(self) -> list[dict[str, Any]]:
        """Return the initial settings, followed by the best proposals that beat them on split 0."""
        initial = self.get_trial(self.proposals[0], 0)
        candidates = {str(settings): self.get_trial(settings, 0) for settings in self.proposals[1:]}
        improved = [trial for trial in candidates.values() if trial.objective > initial.objective]
        improved.sort(key=lambda trial: -trial.objective)
        return [initial.settings, *(trial.settings for trial in improved[:_MAX_FINALISTS])]

    def select_best(self) -> tuple[list[Trial], list[Trial]]:
        """Return the trials of the initial settings, and those of the settings to use."""
        finalists = self.select_finalists()
        runs = (0, *_FINAL_ROUND_RUNS) if len(finalists) > 1 else (0,)
        initial, *candidates = (
            [self.get_trial(settings, run) for run in runs] for settings in finalists
        )
        best = max(
            (trials for trials in candidates if not _has_failure(trials)),
            key=lambda trials: sum(trial.objective for trial in trials),
            default=initial,
        )
        if best is initial or _has_failure(initial):
            return initial, best
        # Exclude split 0: it selected the finalists, so its gains are biased upwards.
        pairs = list(zip(best[1:], initial[1:], strict=True))
        instance_gains = [np.subtract(new.hits, old.hits) for new, old in pairs]
        if len(self.data.splits) == 1:  # Runs on the same instances are not independent samples.
            instance_gains = [np.mean(instance_gains, axis=0)]
        score_gains = [new.score - old.score for new, old in pairs]
        return initial, (best if is_significantly_better(instance_gains, score_gains) else initial)

    def write_log(self, finished: bool) -> None:
        log = TuningLog(self.log_key, self._trials, finished)
        write_text_output(self.log_path, json.dumps(asdict(log)))

    def _get_split(self, run: int) -> Split:
        return self.data.split(run % max(1, len(self.data.splits)))

    def _load_trials(self, serialised_method: SerialisedMethod) -> list[Trial]:
        """Read the log. A method with hidden inputs reuses only an interrupted search's trials."""
        if not self.log_path.exists():
            return []
        try:
            log = msgspec.convert(json.loads(self.log_path.read_bytes()), TuningLog)
        except (ValueError, msgspec.ValidationError):
            log_message(
                f"{self.log_path} is corrupt or from an earlier release, so that search restarts."
            )
        else:
            is_cacheable = reuse.is_cacheable(self.initial_method, serialised_method)
            if is_cacheable:
                self._migrate_log(log, serialised_method)
            is_resumable = not log.finished and reuse.can_resume(self.initial_method)
            if log.key == self.log_key and (is_cacheable or is_resumable):
                return log.trials
        archive_file(self.log_path)
        return []

    def _migrate_log(self, log: TuningLog, serialised_method: SerialisedMethod) -> None:
        """Update a log of 0.2.0 in place, if only the method's setting names have changed since."""
        method = self.initial_method
        renames = get_renames(method)
        if not renames or method.revision != 1:  # 0.2.0 had revision 1 of each such method.
            return
        fingerprint, _, settings = self.log_key
        digest = reuse.compute_run_digest(
            method, serialised_method, self.data, _LIBRARY_DIGEST_0_2_0
        )
        old_names = {new_name: old_name for old_name, new_name in renames.items()}
        if log.key == [fingerprint, digest, rename_keys(settings, old_names)]:
            log.key = self.log_key
            for trial in log.trials:
                trial.settings = rename_keys(trial.settings, renames)


def tune_methods(
    data: Dataset,
    selection: MethodSelection,
    trial_count: int,
    output_directory: Path,
    settings_directory: Path,
    pool: WorkerPool,
) -> list[TuningResult]:
    """Tune each method that has a `space`, and write its settings into `settings_directory`.

    Settings in that directory that are outside the method's space are held fixed.
    """
    require_extra("optuna", "tune")
    require_extra("tomlkit", "tune")
    if trial_count < 1:
        raise HGBenchError(f"Tuning needs at least 1 trial, not {trial_count}.")
    searches = []
    for method in selection.select_methods([data])[0]:
        if not method.space:
            continue
        # `read_settings_tables` rejects a file that holds no settings.
        settings_path = get_settings_path(settings_directory, method.name)
        check_output(settings_path, "settings", Path.is_file, "--settings")
        tables = read_settings_tables(settings_directory, method.name, get_renames(method))
        table = find_settings_table(tables, data.id)
        stored = table.settings if table else {}
        fixed_settings = {key: value for key, value in stored.items() if key not in method.space}
        searches.append(
            HyperparameterSearch(
                data, method, fixed_settings, output_directory, pool.config.library_digest
            )
        )
    for trial_number in range(1, trial_count + 1):
        requests = [(search, search.propose_settings(), 0) for search in searches]
        _run_trials(requests, pool, f"trial {trial_number}/{trial_count}")
    final_requests = [
        (search, settings, run)
        for search in searches
        if len(finalists := search.select_finalists()) > 1
        for settings in finalists
        for run in _FINAL_ROUND_RUNS
    ]
    _run_trials(final_requests, pool, "final round")
    return [_finalise_search(search, trial_count, settings_directory) for search in searches]


def _run_trials(
    requests: Iterable[tuple[HyperparameterSearch, dict[str, Any], int]],
    pool: WorkerPool,
    stage: str,
) -> None:
    requests_by_job = {
        search.create_job(settings, run): (search, settings, run)
        for search, settings, run in requests
        if not search.has_trial(settings, run)
    }
    for job, (output,) in pool.run(list(requests_by_job)):
        search, settings, run = requests_by_job[job]
        search.record_trial(settings, run, output)
        if output.error:
            status = f"failed: {output.error}"
        else:
            status = f"validation {output.validation.score:.1f}"
        log_message(f"{search.data.name}, {search.method.name}, {stage}: {status}")


def _finalise_search(
    search: HyperparameterSearch, trial_count: int, settings_directory: Path
) -> TuningResult:
    search.write_log(finished=True)
    initial_trials, best_trials = search.select_best()
    error = next((trial.error for trial in best_trials if trial.error), "")
    settings = best_trials[0].settings
    method_name = search.method.name
    if not error:
        write_settings_table(
            settings_directory,
            method_name,
            search.data.id,
            trial_count,
            settings,
            get_renames(search.method),
        )
    return TuningResult(
        search.data.name,
        method_name,
        start=_compute_mean_score(initial_trials),
        best=_compute_mean_score(best_trials),
        settings=settings,
        error=error,
        changed=best_trials is not initial_trials,
    )


def _has_failure(trials: list[Trial]) -> bool:
    return any(trial.error for trial in trials)


def _compute_mean_score(trials: list[Trial]) -> float | None:
    return None if _has_failure(trials) else float(np.mean([trial.score for trial in trials]))
