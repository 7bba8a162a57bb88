"""Handle imported feature values that are missing or exceed the range of float32."""

import numpy as np

from hgbench.system.progress import format_count, log_message

_MAX_MAGNITUDE = 1e30


def impute_features(values: np.ndarray, source: object) -> np.ndarray:
    """Replace non-finite `values` with the column median and rescale huge columns, in place."""
    is_missing = ~np.isfinite(values)
    for column in np.flatnonzero(is_missing.any(0)):
        finite_values = values[~is_missing[:, column], column]
        values[is_missing[:, column], column] = (
            np.median(finite_values) if len(finite_values) else 0
        )
    if missing_count := int(np.count_nonzero(is_missing)):
        log_message(
            f"{source}: the column median replaces "
            f"{format_count(missing_count, 'missing feature value')}."
        )
    max_magnitudes = np.maximum(values.max(0, initial=0), -values.min(0, initial=0))
    for column in np.flatnonzero(max_magnitudes > _MAX_MAGNITUDE):
        values[:, column] /= max_magnitudes[column]
        log_message(
            f"{source}: feature {column + 1} was divided by {max_magnitudes[column]:g} "
            "to fit float32."
        )
    return values
