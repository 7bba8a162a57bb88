"""DeepWalk."""

from dataclasses import dataclass

import numpy as np

from hgbench import Method, Range, Task


@dataclass
class DeepWalk(Method):
    """Skip-gram embeddings of random walks on the links, then logistic regression.

    It uses negative sampling instead of the paper's hierarchical softmax, and fewer walks.
    """

    name = "deepwalk"
    uses = "links"
    citation = (
        "Perozzi, Al-Rfou and Skiena. DeepWalk: Online Learning of Social Representations. 2014"
    )
    max_seeds = 2
    space = {"window": Range(2, 10), "width": Range(16, 128, log=True)}
    width: int = 64
    """The dimension of the embeddings."""
    walks: int = 10
    """The number of random walks that start at each instance."""
    length: int = 40
    """The number of instances in a random walk."""
    window: int = 5
    """The maximum distance in a walk between an instance and its skip-gram context."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.ops.bags import l2_normalise_rows
        from hgbench.ops.linear import fit_logistic_path
        from hgbench.ops.skipgram import fit_deepwalk

        walk_options = {"walk_count": self.walks, "walk_length": self.length, "window": self.window}
        embeddings = task.cached(
            fit_deepwalk, embedding_size=self.width, seed=task.seed, **walk_options
        )
        return task.best(fit_logistic_path(task, l2_normalise_rows(embeddings), (0.1, 1, 10, 100)))
