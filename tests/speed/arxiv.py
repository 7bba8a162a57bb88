"""The whole arXiv build."""

import tempfile

from tests.speed.harness import Measurement, time_command


def measure():
    with tempfile.TemporaryDirectory() as home:
        seconds, peak_gb = time_command(
            "-c", "import hgbench; hgbench.load('arxiv')", module=None, home=home, threads=True
        )
    yield Measurement("build arxiv", seconds, target="3 GB", note=f"{peak_gb:.1f} GB; all cores")
