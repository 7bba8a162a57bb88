"""The HLHG paper's comparison of parameters and cost (its Tables 4 and 8), from the models."""

from typing import Any

from hgbench.bench.methods.discovery import get_registry
from hgbench.bench.methods.settings import configure_method
from hgbench.data import catalogue

_DATASETS = ("cora", "citeseer", "pubmed", "r8", "mr")
_HEADER = (
    "dataset",
    "method",
    "first-layer width",
    "first-layer parameters",
    "all parameters",
    "multiply-adds, millions",
)


def build_parameter_table() -> list[list[str]]:
    """Build the table. As in the paper, multiply-adds count the first layer's products with Â."""
    from hgbench.nn.layers import count_parameters

    rows = [list(_HEADER)]
    for dataset in _DATASETS:
        entry = catalogue.get_entry(dataset)
        statistics = entry.statistics or {}
        for name, method_class in get_registry().items():
            if not hasattr(method_class, "build_link_network") or method_class.needs:
                continue
            method: Any = configure_method(method_class, entry.id).method
            model = method.build_link_network(statistics["features"], len(statistics["classes"]), 0)
            nonzero_count = 2 * statistics["links"] + statistics["instances"]
            multiply_adds = model.first.propagated_columns * nonzero_count
            counts = (
                model.first.out_channels,
                count_parameters(model.first),
                count_parameters(model),
            )
            cells = [f"{count:,}" for count in counts]
            rows.append([dataset, name, *cells, f"{multiply_adds / 1e6:,.2f}"])
    return rows
