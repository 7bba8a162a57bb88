"""Datasets, baselines and leaderboards for hierarchical graph classification."""

from typing import TYPE_CHECKING

from hgbench.system.lazy import make_lazy_getattr
from hgbench.version import __version__

if TYPE_CHECKING:
    from hgbench import nn
    from hgbench.api.comparing import compare
    from hgbench.api.importing import export_dataset, import_dataset
    from hgbench.api.labelling import predict, review
    from hgbench.api.plotting import plot
    from hgbench.api.results import forget, leaderboard, predictions, verify
    from hgbench.api.running import run
    from hgbench.api.scaffold import new_baseline
    from hgbench.api.studies import study
    from hgbench.api.tuning import tune
    from hgbench.bench.methods.contract import check
    from hgbench.bench.results.external import evaluate, record
    from hgbench.core.dataset import Dataset, Split
    from hgbench.core.errors import HGBenchError
    from hgbench.core.graph import HierarchicalGraph
    from hgbench.core.method import Choice, Method, Range
    from hgbench.core.task import Task
    from hgbench.data.builders.synthetic import generate
    from hgbench.data.instances.groups import build_groups
    from hgbench.data.loading import load
    from hgbench.nn.method import TwoLevelMethod


__all__ = [
    "Choice",
    "Dataset",
    "HGBenchError",
    "HierarchicalGraph",
    "Method",
    "Range",
    "Split",
    "Task",
    "TwoLevelMethod",
    "__version__",
    "build_groups",
    "check",
    "compare",
    "evaluate",
    "export_dataset",
    "forget",
    "generate",
    "import_dataset",
    "leaderboard",
    "load",
    "new_baseline",
    "nn",
    "plot",
    "predict",
    "predictions",
    "record",
    "review",
    "run",
    "study",
    "tune",
    "verify",
]

__getattr__ = make_lazy_getattr(
    __name__,
    {
        "api.comparing": ["compare"],
        "api.importing": ["export_dataset", "import_dataset"],
        "api.labelling": ["predict", "review"],
        "api.plotting": ["plot"],
        "api.results": ["forget", "leaderboard", "predictions", "verify"],
        "api.running": ["run"],
        "api.studies": ["study"],
        "api.tuning": ["tune"],
        "api.scaffold": ["new_baseline"],
        "bench.methods.contract": ["check"],
        "bench.results.external": ["evaluate", "record"],
        "core.dataset": ["Dataset", "Split"],
        "core.errors": ["HGBenchError"],
        "core.graph": ["HierarchicalGraph"],
        "core.method": ["Choice", "Method", "Range"],
        "core.task": ["Task"],
        "data.builders.synthetic": ["generate"],
        "data.instances.groups": ["build_groups"],
        "data.loading": ["load"],
        "nn": [],
        "nn.method": ["TwoLevelMethod"],
    },
)


def __dir__() -> list[str]:
    return __all__
