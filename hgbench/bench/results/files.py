"""Read and write result files in JSON."""

import json
import zlib
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from hgbench.bench.results.migrations import FORMAT, migrate_result
from hgbench.bench.results.records import Result, Run, unpack
from hgbench.core.errors import CorruptFileError, HGBenchError
from hgbench.core.metrics import METRICS, compute_confusion_scores
from hgbench.system.files import write_atomically
from hgbench.system.outputs import add_checksum, verify_checksum


def read(path: str | Path) -> Result:
    """Read a result file of this or an earlier release.

    Args:
        path: As in `hgbench-results/results/DATASET/METHOD.json`.

    Returns:
        The row's `dataset`, `method`, `settings` and `runs`. `unpack` decodes a run's arrays.
    """
    try:
        content = json.loads(Path(path).read_bytes())
        if (version := content["format"]) <= FORMAT:
            result = msgspec.convert(migrate_result(content, version), Result)
            _validate_result(result)
            return result
    except FileNotFoundError as error:
        raise HGBenchError(f"{path} does not exist.") from error
    except (ValueError, KeyError, TypeError, AttributeError, msgspec.ValidationError) as error:
        raise CorruptFileError(f"{path} is corrupt: {error}.") from error
    raise HGBenchError(f"{path} has format {version}, from a newer hgbench. Upgrade hgbench.")


def write(path: Path, result: Result, before_replace: Callable[[Path], None] | None = None) -> None:
    """Write `result` atomically. `before_replace` is as for `write_atomically`."""
    text = json.dumps(add_checksum(_to_json(result)), indent=1) + "\n"
    with write_atomically(path, before_replace) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="")


def is_unchanged(path: Path) -> bool:
    """Return whether the result file is as hgbench wrote it."""
    try:
        content = json.loads(path.read_bytes())
        if (is_valid := verify_checksum(content)) is not None:
            return is_valid
        # Files of 0.2.0 have no checksum: require that they contain only a result's keys.
        migrated = migrate_result(content, content["format"])
        return json.dumps(migrated) == json.dumps(_to_json(read(path)))
    except (ValueError, KeyError, TypeError, AttributeError, HGBenchError):
        return False


def _to_json(result: Result) -> dict[str, Any]:
    identifiers = {
        "dataset": result.dataset,
        "fingerprint": result.fingerprint,
        "method": result.method,
    }
    return {"format": FORMAT} | identifiers | asdict(result)


def _validate_result(result: Result) -> None:
    if result.metric not in METRICS or min(result.protocol) < 1:
        raise ValueError(
            f"its metric {result.metric!r} or its protocol {result.protocol} is invalid"
        )
    for run in result.successful_runs:
        if problem := _find_inconsistency(run, len(result.classes)):
            raise ValueError(f"{result.method}, split {run.split}, seed {run.seed}: {problem}")


def _find_inconsistency(run: Run, class_count: int) -> str:
    """Describe how the predictions, confusion matrix and scores of `run` disagree, or return ""."""
    try:
        predicted = unpack(run.predictions)
        correct = unpack(run.correct)
        confusion = unpack(run.confusion).reshape(class_count, class_count)
        class_counts = [np.bincount(predicted, weights, class_count) for weights in (None, correct)]
    except (ValueError, zlib.error):
        return "its predictions cannot be decoded"
    if not np.array_equal(class_counts, [confusion.sum(0), confusion.diagonal()]):
        return "its predictions do not give its confusion matrix"
    for metric, score in compute_confusion_scores(confusion).items():
        if not abs(score - run.scores.get(metric, -1)) < 1e-6:
            return f"its {metric} is {score:.2f}, not {run.scores.get(metric)}"
    return ""
