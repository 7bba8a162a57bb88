"""Logistic regression on the bag of words or the bag of members of each instance."""

from dataclasses import dataclass

import numpy as np

from hgbench import Choice, Method, Range, Task

C_VALUES = (1, 10, 100, 1000)


@dataclass
class TfidfLR(Method):
    """Logistic regression on the TF-IDF of each instance's text, with C chosen on validation."""

    name = "tfidf-lr"
    uses = "instances"
    needs = ("texts",)
    max_seeds = 1
    space = {"sublinear": Choice(False, True)}
    sublinear: bool = False
    """Whether to replace each term frequency with 1 + ln(frequency)."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.ops.bags import compute_word_tfidf
        from hgbench.ops.linear import fit_logistic_path

        return task.best(
            fit_logistic_path(
                task, task.cached(compute_word_tfidf, sublinear=self.sublinear), C_VALUES
            )
        )


@dataclass
class MembersLR(Method):
    """Logistic regression on an SVD of the TF-IDF of member ids, which also define the links."""

    name = "members-lr"
    needs = ("members",)
    max_seeds = 1
    space = {"width": Range(16, 512, log=True)}
    width: int = 128
    """The number of SVD components."""

    def fit_predict(self, task: Task) -> np.ndarray:
        from hgbench.ops.bags import compute_member_svd
        from hgbench.ops.linear import fit_logistic_path

        return task.best(
            fit_logistic_path(
                task, task.cached(compute_member_svd, component_count=self.width), C_VALUES
            )
        )
