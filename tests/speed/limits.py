"""Import of a million simulated instances, and runs with the maximum number of classes."""

import tempfile
from pathlib import Path

import hgbench
from hgbench.data.files.export import METADATA_FILENAME, export_dataset
from tests.speed import growth, growth_graph
from tests.speed.harness import time_command

HEADER = growth.HEADER


def measure():
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        data = growth_graph.simulate_dataset(1_000_000)
        partly_labelled = hgbench.Dataset("few", data.graph.with_labels(data.splits[0].train), ())
        tables = [
            f"--{path.stem}={path}"
            for path in export_dataset(partly_labelled, directory / "tables")
        ]
        (directory / "tables" / METADATA_FILENAME).unlink()
        seconds, peak_gb = time_command(
            "import", "tables", *tables, "--out", directory / "imported"
        )
        yield [
            "1,000,000",
            "import tables",
            f"{seconds:.0f}",
            f"{peak_gb:.1f}",
            "",
            "",
            "60 s, 6 GB",
        ]
        data = growth_graph.simulate_dataset(20_000, class_count=1000, train_size=10_000)
        for name in ("collective", "gk-svm"):
            yield [
                "20,000",
                f"{name}, 1,000 classes",
                *growth.measure_run(data, name, directory),
                "",
            ]
