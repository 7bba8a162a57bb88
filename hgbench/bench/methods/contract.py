"""The checks that every method must pass, on small simulated graphs."""

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from hgbench.bench.caching.array_cache import ArrayCache
from hgbench.bench.methods import discovery
from hgbench.bench.methods.discovery import MethodSpec
from hgbench.bench.methods.failures import describe_error
from hgbench.bench.methods.selection import check_overrides
from hgbench.bench.methods.settings import configure_method, get_settings
from hgbench.bench.methods.synthetic_fixtures import (
    TOY_SPLIT,
    build_class_sorted_graph,
    build_graph_with_copies,
    build_toy_graph,
    encode_labels_in_ids,
)
from hgbench.core.dataset import Dataset, Split
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.method import CAPABILITIES, LEVELS, Choice, Method, Range
from hgbench.core.metrics import validate_probabilities
from hgbench.core.task import Task

_MAX_CHANCE_ACCURACY = 0.65
"""Random guessing among 3 classes exceeds this on 48 instances with a probability of about 1e-5."""


class Finding(NamedTuple):
    method: str
    check: str
    problem: str
    """The failure and how to fix it; empty if the check passed."""


def check(method: MethodSpec, settings: Mapping[str, Any] | None = None) -> list[Finding]:
    """Run the contract checks on small simulated graphs.

    Args:
        method: A name, a class, an instance, or a file, all of whose methods are checked.
        settings: Overrides, for example to shorten training.

    Returns:
        A `(method, check, problem)` for each check; `problem` is empty where it passed.

    Example:
        >>> [finding for finding in hgbench.check("majority") if finding.problem]
        []
    """
    methods = discovery.resolve_methods(method)
    check_overrides(methods, settings or {})
    findings: list[Finding] = []
    for resolved_method in methods:
        findings += _run_checks(configure_method(resolved_method, None, settings).method)
    return findings


def _run_checks(method: Method) -> Iterator[Finding]:
    declaration_error = _find_declaration_error(method)
    yield Finding(method.name, "declares itself", declaration_error or "")
    if declaration_error:
        return
    if skip_reason := discovery.get_skip_reason(method, frozenset(CAPABILITIES)):
        raise HGBenchError(f"{method.name} cannot be checked: {skip_reason}.")
    snapshot = discovery.get_source_snapshot(type(method))
    for index, (check_name, run_check) in enumerate(_build_checks(method).items()):
        try:
            with snapshot.activate():
                run_check()
            yield Finding(method.name, check_name, "")
        except (Exception, SystemExit) as error:
            yield Finding(method.name, check_name, describe_error(error, snapshot.paths))
            if index == 0:  # Every other check would fail with the same error.
                return


def _build_checks(method: Method) -> dict[str, Callable[[], object]]:
    graph = build_toy_graph()
    predict = partial(_predict_test_set, method)
    extreme_features = np.asarray(graph.features) * [0, 1e12, 1, 1] + [5, 0, 0, 0]
    missing_class_split = TOY_SPLIT._replace(train=TOY_SPLIT.train[graph.y[TOY_SPLIT.train] != 1])
    checks: dict[str, Callable[[], object]] = {
        "returns probabilities": lambda: predict(graph),
        "repeats itself for a seed": lambda: _check_probabilities_equal(
            predict(graph), predict(graph), "Seed each random generator with task.seed."
        ),
        "ignores the test labels": lambda: _check_test_label_independence(method, graph),
        "ignores the order of the rows": lambda: _check_order_independence(method),
        "takes a graph whose last instance is empty": lambda: predict(build_toy_graph(last_size=0)),
        "takes a graph whose last instance has no edges": lambda: predict(
            build_toy_graph(last_edges=False)
        ),
        "takes a graph without links": lambda: predict(build_toy_graph(links=False)),
        "takes a class that training lacks": lambda: predict(graph, missing_class_split),
        "takes constant and huge features": lambda: predict(
            replace(graph, features=extreme_features.astype(np.float32)), metric="macro_f1"
        ),
        "reads only what it `needs`": lambda: predict(
            _strip_unneeded_inputs(graph, set(method.needs))
        ),
    }
    # A method that uses links may learn one embedding per instance, which differs between copies.
    if method.uses == "instances":
        checks["predicts the same for isomorphic instances"] = partial(_check_invariance, method)
    return checks


def _predict_test_set(
    method: Method, graph: HierarchicalGraph, split: Split = TOY_SPLIT, metric: str = "accuracy"
) -> np.ndarray:
    """Fit a copy of `method`, and return its probabilities for `split.test`."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        cache = ArrayCache(Dataset("toy", graph, ()), Path(directory, "cache"), ignore_cache=True)
        task = Task.of(graph, split, metric, cached=cache, folder=Path(directory, "run"))
        (probabilities,) = copy.deepcopy(method).fit_predict_many([task])
    return validate_probabilities(probabilities, (len(graph), graph.num_classes))[split.test]


def _check_probabilities_equal(first: np.ndarray, second: np.ndarray, hint: str) -> None:
    # Multithreaded reductions may round differently from run to run.
    if not np.allclose(first, second, atol=1e-4):
        raise HGBenchError(f"The probabilities changed. {hint}")


def _check_test_label_independence(method: Method, graph: HierarchicalGraph) -> None:
    """Compare two graphs that differ only in their test labels, in the ids and in memory."""
    shifted_y = graph.y.copy()
    shifted_y[TOY_SPLIT.test] = (shifted_y[TOY_SPLIT.test] + 1) % graph.num_classes
    _check_probabilities_equal(
        _predict_test_set(method, encode_labels_in_ids(graph, graph.y)),
        _predict_test_set(method, encode_labels_in_ids(graph, shifted_y)),
        "Read labels only from task.graph.y, and nothing from the ids.",
    )


def _check_order_independence(method: Method) -> None:
    graph, split = build_class_sorted_graph()
    accuracy = np.mean(_predict_test_set(method, graph, split).argmax(1) == graph.y[split.test])
    if accuracy > _MAX_CHANCE_ACCURACY:
        raise HGBenchError(
            f"The accuracy is {accuracy:.0%} on instances whose class only their position or id "
            "determines. Use neither as an input."
        )


def _check_invariance(method: Method) -> None:
    originals, copies = np.split(_predict_test_set(method, *build_graph_with_copies()), 2)
    _check_probabilities_equal(
        originals,
        copies,
        "Copies of an instance must get equal probabilities, whatever their index and node order.",
    )


def _strip_unneeded_inputs(graph: HierarchicalGraph, needs: set[str]) -> HierarchicalGraph:
    cleared_fields: dict[str, Any] = dict.fromkeys({"features", "texts", "members"} - needs)
    if "semantic-graphs" in needs:
        cleared_fields.pop("features", None)
        return replace(graph, **cleared_fields)
    return replace(graph, node_tags=None, node_tag_names=(), **cleared_fields)


def _find_declaration_error(method: Method) -> str | None:
    if method.uses not in LEVELS:
        return f"`uses` must be one of {', '.join(LEVELS)}, not {method.uses!r}."
    if isinstance(method.needs, str) or set(method.needs) - set(CAPABILITIES):
        return f"`needs` must be a tuple of {', '.join(CAPABILITIES)}, not {method.needs!r}."
    annotated_names = set(vars(type(method)).get("__annotations__", ())) - set(vars(Method))
    if not dataclasses.is_dataclass(method) and annotated_names - set(vars(method)):
        return "Put @dataclass above the class, so that its fields become its settings."
    for key, domain in method.space.items():
        if key not in get_settings(method) or not isinstance(domain, Range | Choice):
            return (
                f"`space[{key!r}]` must name a setting, and hold a hgbench.Range or hgbench.Choice."
            )
    return None
