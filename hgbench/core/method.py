"""The base class of every baseline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from hgbench.core.errors import HGBenchError

if TYPE_CHECKING:
    import numpy as np

    from hgbench.core.graph import HierarchicalGraph
    from hgbench.core.task import Task

LEVELS = ("instances", "links", "both", "neither")
CAPABILITIES = (
    "edges",
    "content",
    "features",
    "texts",
    "members",
    "semantic-graphs",
    "small-instances",
)

_WORKER_BASE_BYTES = 600_000_000
"""The memory usage of a worker after importing torch and scikit-learn."""


@dataclass(frozen=True)
class Range:
    """An interval for `hgbench tune` to search. Integer bounds give integer values.

    Args:
        low: The lower bound.
        high: The upper bound.
        log: Whether to search on a logarithmic scale.

    Example:
        >>> space = {"rate": hgbench.Range(0.001, 0.1, log=True)}
    """

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise HGBenchError(f"{self} must have low <= high.")
        if self.log and self.low <= 0:
            raise HGBenchError(f"{self} is logarithmic, so it must start above 0.")


class Choice:
    """A set of values for `hgbench tune` to search.

    Args:
        *values: Numbers, strings, booleans or None.

    Example:
        >>> space = {"hidden": hgbench.Choice(16, 32, 64)}
    """

    def __init__(self, *values: Any) -> None:
        self.values = values


class Method:
    """Subclass this as a dataclass whose fields are the settings, and implement `fit_predict`.

    Example:
        >>> class Uniform(hgbench.Method):
        ...     name = "uniform"
        ...     def fit_predict(self, task):
        ...         class_count = task.graph.num_classes
        ...         return np.full((len(task.graph), class_count), 1 / class_count)
        >>> [finding for finding in hgbench.check(Uniform) if finding.problem]
        []
    """

    name: ClassVar[str] = ""
    revision: ClassVar[int] = 1
    """Increment this whenever the method's predictions change. Results are keyed by it."""
    uses: ClassVar[str] = "both"
    """One of `LEVELS`."""
    needs: ClassVar[tuple[str, ...]] = ()
    """`CAPABILITIES` without which a dataset is skipped."""
    requires: ClassVar[tuple[str, str] | None] = None
    """An optional module that the method imports, and the extra that installs it."""
    citation: ClassVar[str] = ""
    space: ClassVar[Mapping[str, Range | Choice]] = {}
    """The search space of `hgbench tune`."""
    max_seeds: ClassVar[int | None] = None
    """The maximum number of runs per split, for slow or deterministic methods."""
    explains: ClassVar[bool] = False
    """Whether the method records attributions for `predict` when `task.detailed` is set."""
    block: ClassVar[int] = 1
    """The number of seeds of one split that `fit_predict_many` receives per call."""

    def fit_predict(self, task: Task) -> np.ndarray:
        """Return class probabilities, one row per instance."""
        raise NotImplementedError(f"{type(self).__name__} must define fit_predict(self, task).")

    def fit_predict_many(self, tasks: Sequence[Task]) -> list[np.ndarray]:
        """Predict for `tasks` that differ only in their seed. Override this to share work."""
        from hgbench.core.seeding import seed_global_rngs

        predictions = []
        for task in tasks:
            with seed_global_rngs(task.seed, task.device):
                predictions.append(self.fit_predict(task))
        return predictions

    def memory(self, graph: HierarchicalGraph) -> int:
        """Estimate a run's peak memory in bytes, which the runner uses to limit concurrency."""
        input_columns = 0
        if not graph.is_flat:
            feature_count = 3 if graph.features is None else graph.features.shape[1]
            input_columns = min(512, len(graph.node_tag_names)) + min(1024, feature_count)
        bytes_per_node = 80 + 12 * input_columns
        array_bytes = (
            bytes_per_node * graph.num_nodes + 16 * graph.num_edges + 100 * graph.num_links
        )
        return _WORKER_BASE_BYTES + array_bytes + 40 * len(graph) * graph.num_classes
