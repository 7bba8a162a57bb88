"""The simulated QQ dataset, at a tenth of the paper's size and at its full size."""

import tempfile

from hgbench.bench.results.storage import SHIPPED_RESULTS, Storage
from hgbench.data import catalogue
from tests.speed.harness import Measurement, time_command


def measure():
    for label, name in (("a tenth", "qq-sim:scale=0.1"), ("full size", "qq-sim")):
        is_full_size = name == "qq-sim"
        with tempfile.TemporaryDirectory() as home:
            load_arguments = "-c", f"import hgbench; hgbench.load({name!r})"
            seconds, peak_gb = time_command(*load_arguments, module=None, home=home)
            yield Measurement(
                f"qq-sim, {label}: build",
                seconds,
                target="180 s, 8 GB" * is_full_size,
                note=f"{peak_gb:.1f} GB",
            )
            seconds, _ = time_command(*load_arguments, module=None, home=home, repeats=3)
            yield Measurement(
                f"qq-sim, {label}: start Python and load", seconds, target="1 s" * is_full_size
            )
            seconds, peak_gb = time_command(
                "run", name, "--method", "seal-ci", "--split", 0, home=home
            )
            yield Measurement(
                f"qq-sim, {label}: run seal-ci",
                seconds,
                target="600 s, 4 GB" * is_full_size,
                note=f"{peak_gb:.1f} GB, parent and worker together",
            )
    runs = {
        result.method: result.runs[0]
        for result in Storage(SHIPPED_RESULTS).read_attempts(catalogue.get_entry("qq-sim").id)
    }
    name = max(runs, key=lambda name: runs[name].peak_mb)
    note = f"{runs[name].peak_mb * 2**20 / 1e9:.1f} GB; read from the shipped results"
    yield Measurement(
        f"qq-sim: the method with the most memory, {name}",
        runs[name].seconds,
        target="8 GB",
        note=note,
    )
