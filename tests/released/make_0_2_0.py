"""Created the directory `0.2.0`, with the code of that release. It is not run again.

The data is simulated, and the results are real runs. Beyond what 0.1.0 stored, it has instance
features, an earlier attempt, a variation, probabilities and curves.
"""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np

import hgbench
from tests.released import make_0_1_0
from tests.released.make_0_1_0 import run_command

METHOD = make_0_1_0.METHOD.replace(
    "        return", "        task.log(0, loss=2.0)\n        task.log(1, loss=0.5)\n        return"
)


def simulate_dataset():
    dataset = make_0_1_0.simulate_dataset()
    instance_features = np.random.RandomState(1).normal(size=(30, 2)).round(2).astype(np.float32)
    graph = replace(
        dataset.graph, instance_features=instance_features, instance_feature_names=["age", "size"]
    )
    return hgbench.Dataset("source", graph, dataset.splits)


if __name__ == "__main__":
    run_command("export", hgbench.load(simulate_dataset()).folder, "--out", "tables")
    table_names = "edges", "nodes", "links", "labels", "splits", "attributes"
    run_command(
        "import",
        "tables",
        *(f"--{name}=tables/{name}.csv" for name in table_names),
        "--out",
        "groups",
    )
    shutil.rmtree("tables")
    Path("mine.py").write_text(METHOD)
    run_command("run", "groups", "--method", "mine.py")
    run_command("tune", "groups", "--method", "mine.py")
    run_command("run", "groups", "--method", "mine.py", "--method", "majority")
    run_command("run", "groups", "--method", "label-propagation", "--set", "steps=2")
    run_command("run", "groups:labels_per_class=2", "--method", "label-propagation")
    dataset = hgbench.load("groups")
    for split in range(2):
        hgbench.record(
            dataset, np.where(np.arange(30) < 20, dataset.graph.y, 0), split, "by (hand)"
        )
    for lock in Path("hgbench-results").rglob("*.lock"):
        lock.unlink()
