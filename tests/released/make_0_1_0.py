"""Created the directory `0.1.0` with that release (commit 89f6b03). It is not run again.

The data is simulated. The results are real runs, the imported dataset's and one of `synthetic`.
"""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import sparse

import hgbench
from hgbench.data.splits import draw_splits

METHOD = """from dataclasses import dataclass

import numpy as np

import hgbench


@dataclass
class Mine(hgbench.Method):
    name = "mine"
    space = {"shift": hgbench.Choice(0, 1, 2)}
    shift: int = 1

    def fit_predict(self, task):
        topics = np.array([int(text[5]) for text in task.graph.texts])
        return np.eye(3)[(topics + self.shift) % 3]
"""


def run_command(*arguments):
    subprocess.run([sys.executable, "-m", "hgbench", *map(str, arguments)], check=True)


def simulate_dataset():
    rng = np.random.RandomState(0)
    skeleton = hgbench.generate([10, 10, 10], nodes=(7, 8), links=40)
    edges = np.column_stack(sparse.triu(skeleton.adjacency, 1).nonzero())
    node_count = skeleton.num_nodes
    graph = hgbench.HierarchicalGraph.from_edges(
        skeleton.sizes,
        edges,
        skeleton.links,
        skeleton.y,
        class_names=["red", "green", "blue"],
        ids=[f"g{index}" for index in range(30)],
        features=rng.normal(size=(node_count, 2)).round(2),
        feature_names=["height", "weight"],
        node_tags=rng.randint(3, size=node_count),
        node_tag_names=["C", "N", "O"],
        edge_tags=rng.randint(2, size=len(edges)),
        edge_tag_names=["single", "double"],
        members=np.concatenate([rng.permutation(40)[:size] for size in skeleton.sizes]),
        texts=[f"topic{label} wörd{index}" for index, label in enumerate(skeleton.y)],
    )
    return hgbench.Dataset("source", graph, draw_splits(graph.y, 12, 6, 12, count=2))


if __name__ == "__main__":
    from hgbench.data.loading import stored

    run_command("export", stored(simulate_dataset()).folder, "--out", "tables")
    table_options = [
        f"--{name}=tables/{name}.csv" for name in ("edges", "nodes", "links", "labels", "splits")
    ]
    run_command("import", "tables", *table_options, "--out", "groups")
    shutil.rmtree("tables")
    Path("mine.py").write_text(METHOD)
    run_command("tune", "groups", "--method", "mine.py", "--method", "label-propagation")
    run_command("run", "groups", "--method", "mine.py", "--settings", "hgbench-results/settings")
    run_command("run", "groups", "--method", "majority", "--method", "wl-svm")
    run_command("run", "groups", "--method", "label-propagation", "--set", "steps=2")
    run_command("run", "synthetic", "--method", "label-propagation", "--set", "steps=2")
    run_command("run", "mr", "--method", "majority")
    dataset = hgbench.load("groups")
    for split in range(2):
        hgbench.record(
            dataset, np.where(np.arange(30) < 20, dataset.graph.y, 0), split, "by (hand)"
        )
    Path("hgbench-results/results/.lock").unlink(missing_ok=True)
