"""Detect inputs that the labelled instances have and the unlabelled ones lack.

Such an input, typically the measurement behind the label, inflates cross-validation scores
and is unavailable at prediction time.
"""

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from hgbench.data.files.tables.columns import MISSING, Column, match_regex

_PLACEHOLDER = (
    r"^(\.|-+|\x{2013}|\x{2014}|n\.?[adt]\.?|tb[ad]|unknown|missing|pending|untested"
    r"|not[ _](tested|measured|determined|available))$"
)
_MAX_UNLABELLED_COVERAGE = 0.5
_MAX_COVERAGE_RATIO = 2 / 3
_MAX_P_VALUE = 0.01
_MAX_P_VALUE_WITHOUT_COVERAGE = 0.05
"""Less strict, since an input that no unlabelled instance has cannot help to predict any."""


def compute_presence_mask(column: Column, rows: np.ndarray) -> np.ndarray:
    """Return whether `column` has a value at each of `rows`, where -1 is a missing row."""
    if pa.types.is_floating(column.cells.type) or pa.types.is_integer(column.cells.type):
        is_missing = pc.is_null(column.cells, nan_is_null=True).to_numpy()
    else:
        is_missing = match_regex(column.values, f"{MISSING}|{_PLACEHOLDER}")[column.codes]
    return ~np.append(is_missing, True)[rows]


class InputCoverage:
    """Compares how often an input is present in labelled and in unlabelled instances.

    Args:
        labels: Each instance's class, or an empty string.
        instance_indices: The instance of each element: a node, an edge or the instance itself.
    """

    def __init__(self, labels: np.ndarray, instance_indices: np.ndarray) -> None:
        self._instance_indices = instance_indices
        self._sizes = np.bincount(instance_indices, minlength=len(labels))
        self._is_labelled = (labels != "")[self._sizes > 0]
        self.has_both_groups = bool(self._is_labelled.any() and not self._is_labelled.all())

    def get_drop_reason(self, is_present: np.ndarray) -> str | None:
        """Return why the input is unusable, or None. `is_present` has an entry per element."""
        if not self.has_both_groups or is_present.all():
            return None
        counts = np.bincount(self._instance_indices[is_present], minlength=len(self._sizes))
        fractions = counts[self._sizes > 0] / self._sizes[self._sizes > 0]
        # The first measure finds an input on few nodes of each instance. The second finds one
        # that unlabelled instances have only on the members they share with labelled ones.
        for coverage in (fractions > 0, fractions):
            labelled = coverage[self._is_labelled]
            unlabelled = coverage[~self._is_labelled]
            if _is_coverage_lower(labelled, unlabelled):
                return (
                    f"it is filled for {labelled.mean():.0%} of the labelled instances, but "
                    f"{unlabelled.mean():.0%} of the {len(unlabelled):,} unlabelled"
                )
        return None


def _is_coverage_lower(labelled: np.ndarray, unlabelled: np.ndarray) -> bool:
    """Test whether the unlabelled instances mostly lack the input, and not by chance."""
    if unlabelled.mean() >= min(_MAX_UNLABELLED_COVERAGE, _MAX_COVERAGE_RATIO * labelled.mean()):
        return False
    if labelled.all() and not unlabelled.any():
        return True
    # scipy.stats takes most of a second to import, and most imports never get here.
    from scipy.stats import fisher_exact

    table = [[round(group.sum()), round((1 - group).sum())] for group in (labelled, unlabelled)]
    max_p_value = _MAX_P_VALUE if unlabelled.any() else _MAX_P_VALUE_WITHOUT_COVERAGE
    return bool(fisher_exact(table, alternative="greater").pvalue <= max_p_value)
