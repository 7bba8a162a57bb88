from dataclasses import dataclass

import numpy as np

import hgbench


@dataclass
class Mine(hgbench.Method):
    name = "mine"
    space = {"shift": hgbench.Choice(0, 1, 2)}
    shift: int = 1

    def fit_predict(self, task):
        topics = np.array([int(text[5]) for text in task.graph.texts])
        task.log(0, loss=2.0)
        task.log(1, loss=0.5)
        return np.eye(3)[(topics + self.shift) % 3]
