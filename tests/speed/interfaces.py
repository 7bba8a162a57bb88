"""Each command and each public function, on a small and a large input."""

import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil
from torch_geometric.data import Batch

import hgbench
from hgbench import HierarchicalGraph
from hgbench.data.loading import load
from tests.speed.harness import Measurement, time_call, time_command


def measure():
    torch_import_seconds, _ = time_command("-c", "import torch", module=None, repeats=5)
    for arguments in (
        ["--help"],
        ["list"],
        ["info", "synthetic"],
        ["leaderboard", "synthetic"],
        ["leaderboard"],
    ):
        yield Measurement(
            f"hgbench {' '.join(arguments)}",
            time_command(*arguments, repeats=5)[0],
            "import torch",
            torch_import_seconds,
            "3x",
        )
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        yield from measure_first_run(directory)
        yield measure_interrupt(directory)
        yield from measure_commands(directory)
        yield from measure_functions(directory)


def measure_first_run(directory):
    first_arguments = ["run", "--out", directory / "first"]
    note = "empty cache: builds the data and compiles the kernels"
    yield Measurement(
        "hgbench run, nothing cached",
        time_command(*first_arguments, home=directory / "home")[0],
        target="30 s",
        note=note,
    )
    yield Measurement(
        "hgbench run, again",
        time_command(*first_arguments, home=directory / "home", repeats=3)[0],
        target="2 s",
    )
    parallel_arguments = [
        "run",
        "synthetic",
        "--method",
        "seal",
        "--method",
        "gin",
        "--method",
        "sage",
        "--jobs",
    ]
    two_worker_seconds, one_worker_seconds = (
        time_command(*parallel_arguments, jobs, home=directory / "home")[0] for jobs in (2, 1)
    )
    yield Measurement(
        "two workers",
        two_worker_seconds,
        "one worker",
        one_worker_seconds,
        "1.7x",
        "seal, gin and sage on 5 splits",
    )


def measure_interrupt(directory):
    arguments = [sys.executable, "-m", "hgbench", "run", "synthetic", "--method", "seal-ci"]
    child = subprocess.Popen(
        arguments,
        cwd=directory,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    time.sleep(5)
    descendants = psutil.Process(child.pid).children(recursive=True)
    workers = [process for process in descendants if "LokyProcess" in " ".join(process.cmdline())]
    child.send_signal(signal.SIGINT)
    seconds, _ = time_call(lambda: (child.wait(), psutil.wait_procs(workers)))
    return Measurement(f"Ctrl-C, until {len(workers)} busy workers are gone", seconds, target="2 s")


def measure_commands(directory):
    for name in ("drugs", "synthetic"):
        data = hgbench.load(name)
        tables = directory / name
        partly_labelled = load(
            hgbench.Dataset("few", data.graph.with_labels(data.splits[0].train), ())
        )
        files = [
            f"--{table}={tables / table}.csv"
            for table in ("edges", "nodes", "links", "labels", "splits")
        ]
        for label, arguments in {
            "export": ["export", name, "--out", tables],
            "import tables": ["import", "tables", *files, "--out", "mine"],
            "predict": ["predict", partly_labelled.folder, "--out", "labels.csv"],
            "predict --next 20 --review": [
                *("predict", partly_labelled.folder, "--out", "labels.csv"),
                *("--next", 20, "--review", "review.csv"),
            ],
            "compare": ["compare", "collective", "seal", name],
            "plot --curves": ["plot", name, "--curves", "--method", "gcn"],
            "plot --instance": ["plot", name, "--instance", data.graph.ids[1]],
            "verify": ["verify", "--dataset", name],
        }.items():
            yield Measurement(f"hgbench {label}, {name}", time_command(*arguments)[0])
    for label, arguments in {
        "new-baseline": ["new-baseline", "mine"],
        "check gcn": ["check", "gcn"],
        "leaderboard --format html": ["leaderboard", "--format", "html"],
        "leaderboard --overall": ["leaderboard", "--overall"],
        "compare, all datasets": ["compare", "collective", "seal"],
        "study edges drugs": ["study", "edges", "drugs", "--method", "wl-svm"],
        "tune drugs --method gcn": ["tune", "drugs", "--method", "gcn"],
        "study links drugs --method gcn": ["study", "links", "drugs", "--method", "gcn"],
    }.items():
        yield Measurement(f"hgbench {label}", time_command(*arguments)[0])


def measure_functions(directory):
    for name in ("drugs", "synthetic"):
        seconds, data = time_call(lambda name=name: hgbench.load(name), 3)
        yield Measurement(f"load, {name}", seconds, target="0.1 s")
        yield from measure_conversions(data, directory)
    for name in ("drugs", "ecreact"):
        for label, call in {
            "leaderboard": partial(hgbench.leaderboard, name),
            "compare by class": partial(hgbench.compare, "collective", "seal", name, by="class"),
            "predictions": partial(hgbench.predictions, name, "collective"),
        }.items():
            yield Measurement(f"{label}, {name}", time_call(call, 2)[0])
    yield Measurement(
        "generate", time_call(hgbench.generate)[0], note="nearly all of it inside networkx"
    )


def measure_conversions(data, directory):
    graph = data.graph
    name = data.name
    seconds, instances = time_call(lambda: list(graph), 2)
    yield Measurement(f"every instance as Data, {name}", seconds)
    yield Measurement(
        f"to_pyg, {name}",
        time_call(graph.to_pyg, 3)[0],
        "Batch.from_data_list",
        time_call(lambda: Batch.from_data_list(instances), 3)[0],
    )
    yield Measurement(
        f"from_pyg, {name}", time_call(lambda: HierarchicalGraph.from_pyg(instances))[0]
    )
    seconds, graphs = time_call(lambda: [graph.to_networkx(index) for index in range(500)])
    yield Measurement(f"to_networkx, 500 of {name}", seconds)
    yield Measurement(
        f"from_networkx, 500 of {name}",
        time_call(lambda: HierarchicalGraph.from_networkx(graphs))[0],
    )
    predictions = np.zeros(len(graph), int)
    yield Measurement(
        f"evaluate, {name}", time_call(lambda: hgbench.evaluate(data, predictions), 3)[0]
    )
    yield Measurement(
        f"record, {name}",
        time_call(lambda: hgbench.record(data, predictions, out=directory / "recorded"), 3)[0],
    )
