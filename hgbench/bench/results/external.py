"""Score and record predictions that were made outside the runner."""

from pathlib import Path
from typing import Any

import numpy as np

from hgbench.bench.methods.discovery import get_registry
from hgbench.bench.methods.row_names import RowName
from hgbench.bench.results import tables
from hgbench.bench.results.queries import load_leaderboard
from hgbench.bench.results.records import Result, Run, get_timestamp
from hgbench.bench.results.storage import Storage
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError, make_unknown_name_error
from hgbench.core.method import LEVELS
from hgbench.core.metrics import METRICS, validate_probabilities
from hgbench.data.loading import DatasetSpec, load
from hgbench.system.paths import DEFAULT_OUTPUT_DIRECTORY
from hgbench.system.progress import log_message
from hgbench.version import __version__


def evaluate(data: DatasetSpec, predictions: Any, split: int = 0) -> dict[str, float]:
    """Score predictions on a split's test set.

    Args:
        data: A dataset, its name or its directory.
        predictions: Class indices, class names or rows of probabilities, for all instances or for
            the split's test rows in order. A pandas object is read by its ids and class names.
        split: The split's index.

    Returns:
        `accuracy` and `macro_f1`, in percent.

    Example:
        >>> data = hgbench.load("synthetic")
        >>> hgbench.evaluate(data, data.graph.y)
        {'accuracy': 100.0, 'macro_f1': 100.0}
    """
    data = data if isinstance(data, Dataset) else load(data)
    scores = Run.from_predictions(
        data, split, 0, _extract_test_predictions(data, predictions, split)
    ).scores
    return {metric: scores[metric] for metric in METRICS}


def record(
    data: DatasetSpec,
    predictions: Any,
    split: int = 0,
    name: str = "mine",
    *,
    seed: int | None = None,
    uses: str = "both",
    out: str | Path = DEFAULT_OUTPUT_DIRECTORY,
) -> dict[str, float]:
    """Score predictions like `evaluate`, and add the run to your leaderboard as external.

    Args:
        data: As for `evaluate`, as are `predictions` and `split`.
        name: The row's name. It is ranked once it has a run on every split. An interval and a
            paired test need at least 2 runs.
        seed: Distinguishes runs on one split. A run with the same split and seed is replaced.
        uses: `"instances"`, `"links"`, `"both"` or `"neither"`.
        out: The results directory.

    Example:
        >>> hgbench.record("synthetic", np.zeros(2708), name="always the first")["accuracy"]
        13.0
    """
    data = load(data)
    storage = Storage(out)
    if uses not in LEVELS:
        raise make_unknown_name_error("value of uses", uses, LEVELS)
    if not name.strip() or name.partition("(")[0] in get_registry():
        raise HGBenchError(
            f"name must not be empty or the name of a registered method; got {name!r}."
        )
    storage.require_writable()
    tables.check_csv(storage.output_directory, data.id)
    run_key = int(split), int(split * data.seeds if seed is None else seed)
    test_predictions = _extract_test_predictions(data, predictions, split)
    run = Run.from_predictions(data, *run_key, test_predictions, machine={"hgbench": __version__})
    result = Result.from_dataset(data, RowName(name), uses=uses, external=True, runs=[run])
    previous_attempts = [
        attempt
        for attempt in storage.read_attempts(data.id)
        if attempt.attempt_key == result.attempt_key
    ]
    if any(run_key == other.key for attempt in previous_attempts for other in attempt.runs):
        log_message(
            f"This replaces {name}'s run for split {split}, seed {run_key[1]}. To add a "
            "run, pass another `seed`."
        )
    if test_predictions.ndim == 2:
        run.folder = storage.name_run_directory(result, get_timestamp(), *run_key)
        storage.save_details(run, test_predictions, {})
    storage.save(result)
    if leaderboard := load_leaderboard(data.id, storage):
        tables.write_csv(leaderboard, storage.output_directory)
    return {metric: run.scores[metric] for metric in METRICS}


def _extract_test_predictions(data: Dataset, predictions: Any, split: int) -> np.ndarray:
    """Return the test instances' probabilities, or their class indices if none are given."""
    graph = data.graph
    test_indices = data.split(split).test
    try:
        values = np.asarray(_align_predictions(data, predictions, test_indices))
    except ValueError as error:
        raise HGBenchError(f"The predictions cannot be read: {error}") from error
    if values.ndim not in (1, 2) or len(values) not in (len(graph), len(test_indices)):
        raise HGBenchError(
            f"predictions must have one row for each of the {len(graph):,} instances or "
            f"of the {len(test_indices):,} test instances; got shape {values.shape}."
        )
    values = values[test_indices] if len(values) == len(graph) else values
    if values.ndim == 2:
        return validate_probabilities(values, (len(test_indices), graph.num_classes))
    class_indices: dict[Any, int] = {name: index for index, name in enumerate(graph.class_names)}
    numbers = {value for value in values.tolist() if isinstance(value, int | float)}
    number_strings = {value: str(value).removesuffix(".0") for value in numbers}
    indices_by_name = {
        value: class_indices[name]
        for value, name in number_strings.items()
        if name in class_indices
    }
    if indices_by_name.keys() == numbers and any(
        value != index for value, index in indices_by_name.items()
    ):
        if numbers <= set(range(graph.num_classes)):
            raise HGBenchError(
                f"The class names are {', '.join(graph.class_names[:10])}, so the numbers "
                "in predictions may be names or indices. Pass the names as strings, or "
                "pass probabilities."
            )
        class_indices |= indices_by_name
    else:
        class_indices |= {index: index for index in range(graph.num_classes)}
    if invalid_values := [value for value in values.tolist() if value not in class_indices]:
        raise HGBenchError(
            f"{len(invalid_values):,} predictions match no class, such as "
            f"{invalid_values[0]!r}. Use the indices 0 to {graph.num_classes - 1}, or the "
            "names in graph.class_names."
        )
    return np.array([class_indices[value] for value in values.tolist()], dtype=np.int64)


def _align_predictions(data: Dataset, predictions: Any, test_indices: np.ndarray) -> Any:
    """Detach a tensor, or reorder a pandas object by its instance ids and class names."""
    if hasattr(predictions, "detach"):
        return predictions.detach().cpu().double()
    if not hasattr(predictions, "set_axis"):
        return predictions
    class_names = list(data.graph.class_names)
    ids = data.graph.ids
    if predictions.ndim == 2 and not _is_positional(
        predictions.columns, class_names, "class names"
    ):
        frame = predictions.rename(columns=str)
        for columns in (class_names, [f"p_{name}" for name in class_names]):
            if set(columns) <= set(frame.columns):
                predictions = frame[columns]
                break
        else:
            raise HGBenchError(
                f"the columns must be the class names: {', '.join(class_names[:10])}."
            )
    row_ids = ids if len(predictions) == len(ids) else ids[test_indices]
    if _is_positional(predictions.index, row_ids.tolist(), "ids"):
        return predictions
    by_id = predictions.rename(index=str)
    test_ids = ids[test_indices].tolist()
    if not by_id.index.is_unique or set(test_ids) - set(by_id.index):
        raise HGBenchError(
            "a pandas index must contain each test instance's id once. Otherwise pass an array."
        )
    return by_id.loc[test_ids]


def _is_positional(axis: Any, names: list[str], label_description: str) -> bool:
    """Return whether `axis` is the default pandas index: unnamed, with labels 0, 1, 2, …."""
    if axis.name is not None or axis.tolist() != list(range(len(axis))):
        return False
    position_strings = list(map(str, axis))
    if position_strings != names and set(position_strings) == set(names):
        raise HGBenchError(
            f"the labels 0 to {len(axis) - 1} may be positions or {label_description}, "
            f"whose order differs. Pass an array, or the {label_description} as strings."
        )
    return True
