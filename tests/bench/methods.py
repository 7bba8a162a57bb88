"""Source code of small methods, as a user would write them in a file."""

from pathlib import Path

METHOD_TEMPLATE = """
import os, time
from dataclasses import dataclass
from pathlib import Path
import numpy as np
import hgbench

@dataclass
class Mine(hgbench.Method):
    name = "{name}"
    a: int = 1
    b: float = 0.5
    space = {{"b": hgbench.Range(0.0, 1.0)}}

    def fit_predict(self, task):
        with open({calls!r}, "a") as calls:
            print(os.getpid(), task.seed, file=calls)
        probabilities = np.random.dirichlet([1] * task.graph.num_classes, len(task.graph))
        {body}
        return probabilities
"""


def write_method(body="pass", name="mine"):
    path = Path(f"{name}.py")
    path.write_text(
        METHOD_TEMPLATE.format(name=name, body=body, calls=str(Path("calls").absolute()))
    )
    return str(path)


def read_calls():
    """Return the (pid, seed) of each `fit_predict` call so far."""
    lines = Path("calls").read_text().splitlines() if Path("calls").exists() else []
    return [tuple(map(int, line.split())) for line in lines]
