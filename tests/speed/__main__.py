"""`python -m tests.speed [SECTION...]` prints Markdown tables. Run it on a quiet machine."""

import importlib
import os
import sys

from hgbench.bench.running.workers import ALLOCATOR_ENVIRONMENT
from hgbench.report.cells import format_markdown_table

SECTIONS = (
    "seal",
    "two_level",
    "networks",
    "rivals",
    "kernels",
    "intrinsics",
    "builders",
    "text",
    "arxiv",
    "interfaces",
    "importers",
    "scale",
    "growth",
    "limits",
    "labelling",
    "thresholds",
    "shapes",
    "scores",
    "shuffled",
    "tuning",
    "false_positives",
)

if __name__ == "__main__":
    environment = ALLOCATOR_ENVIRONMENT | {
        f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS")
    }
    if any(os.environ.get(name) != value for name, value in environment.items()):
        # These variables are read only at process start, so re-execute with them set.
        os.execve(
            sys.executable,
            [sys.executable, "-m", "tests.speed", *sys.argv[1:]],
            os.environ | environment,
        )

    from tests.speed.harness import HEADER, Measurement

    printed_header = None
    for section in sys.argv[1:] or SECTIONS:
        module = importlib.import_module(f"tests.speed.{section}")
        header = getattr(module, "HEADER", HEADER)
        if header != printed_header:
            print("\n" * bool(printed_header) + format_markdown_table([header]), flush=True)
            printed_header = header
        for row in module.measure():
            cells = row.format_cells() if isinstance(row, Measurement) else row
            print(format_markdown_table([cells]).split("\n")[0], flush=True)
