"""Time and memory against the number of instances, on a simulated graph, from an empty cache."""

import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from hgbench.bench.methods.discovery import get_registry
from hgbench.data import store
from hgbench.system.paths import get_cache_directory
from tests.speed import growth_graph
from tests.speed.harness import time_command

HEADER = ["instances", "job", "seconds", "peak, GB", "runner's guess, GB", "accuracy", "target"]
TARGETS = {
    "collective": "120 s, 6 GB",
    "seal": "180 s, 4 GB",
    "predict": "300 s",
}
SIZES = 10_000, 100_000, 1_000_000


def measure():
    for size in SIZES:
        with tempfile.TemporaryDirectory() as temporary_directory:
            for job, *cells in measure_jobs(
                growth_graph.simulate_dataset(size), Path(temporary_directory)
            ):
                yield [f"{size:,}", job, *cells, TARGETS.get(job, "") if size == SIZES[-1] else ""]


def measure_jobs(data, directory):
    for name in ("collective", "seal"):
        yield name, *measure_run(data, name, directory)
    partly_labelled = replace(data, graph=data.graph.with_labels(data.splits[0].train), splits=())
    store.save_dataset(store.as_user_dataset(partly_labelled), directory / "few")
    seconds, peak_gb = time_command(
        "predict",
        directory / "few",
        "--out",
        directory / "p.csv",
        home=create_cache_directory(directory),
    )
    table = pd.read_csv(directory / "p.csv", usecols=["id", "label"])
    accuracy = 100 * (table["label"] == data.graph.y[table["id"]]).mean()
    yield "predict", f"{seconds:.0f}", f"{peak_gb:.1f}", "", f"{accuracy:.1f}"


def measure_run(data, name, directory):
    """Measure the whole `run` command, including its parent process and its one worker."""
    store.save_dataset(store.as_user_dataset(data), directory / "data")
    arguments = "run", directory / "data", "--method", name, "--out", directory / name
    seconds, peak_gb = time_command(*arguments, home=create_cache_directory(directory))
    (score,) = pd.read_csv(next((directory / name).glob("*.csv")))["mean"]
    estimated_gb = get_registry()[name]().memory(data.graph.with_labels(data.splits[0].train)) / 1e9
    return f"{seconds:.0f}", f"{peak_gb:.1f}", f"{estimated_gb:.1f}", f"{score:.1f}"


def create_cache_directory(directory):
    """Create an empty cache directory that shares only the compiled kernels."""
    cache_directory = Path(tempfile.mkdtemp(dir=directory))
    (get_cache_directory() / "kernels").mkdir(parents=True, exist_ok=True)
    (cache_directory / "kernels").symlink_to(get_cache_directory() / "kernels")
    return cache_directory
