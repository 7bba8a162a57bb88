"""Simple graph convolution."""

from dataclasses import dataclass

import numpy as np

from hgbench import Choice, Method, Task


@dataclass
class SGC(Method):
    """Logistic regression on ÂᵏX, by L-BFGS, with the weight decay chosen on validation.

    On a text graph, a document's features are its two-hop weights to all words and documents,
    min-max scaled on the training documents. ÂᵏX is materialised only if X is dense.
    """

    name = "sgc"
    revision = 2
    citation = "Wu et al. Simplifying Graph Convolutional Networks. 2019"
    max_seeds = 1
    space = {"hops": Choice(1, 2, 3, 4)}
    hops: int = 2
    """The power k of the normalised adjacency matrix Â."""
    iterations: int = 60
    """The maximum number of L-BFGS iterations for each weight decay."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from .regression import fit_weight_decay_path

        return task.best(fit_weight_decay_path(task, self.hops, self.iterations))
