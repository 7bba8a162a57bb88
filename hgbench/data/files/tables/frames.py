"""Convert a pandas DataFrame to table columns that match those of its CSV."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hgbench.core.errors import HGBenchError

_TEXT_ROLES = ("label", "tag", "title", "abstract", "text", "smiles")
_NUMERIC_ROLES = ("weight", "position")


def flatten_frame(frame: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Return `frame` with string column names, and with its index levels as leading columns.

    A level is omitted if it is unnamed and holds integers, or if it duplicates a column.
    """
    if frame.columns.nlevels > 1:
        raise HGBenchError(f"{path} has {frame.columns.nlevels} levels of column names; use one.")
    flat_frame = frame.rename(columns=lambda name: str(name).strip())
    for level, name in reversed(list(enumerate(frame.index.names))):
        values = frame.index.get_level_values(level)
        if name is None and pd.api.types.is_integer_dtype(values):
            continue
        if name in frame.columns and frame[name].equals(values.to_series(index=frame.index)):
            continue
        flat_frame.insert(0, "" if name is None else str(name).strip(), values, True)
    if not len(flat_frame.columns):
        raise HGBenchError(f"{path} has no columns.")
    return flat_frame


def convert_column(column: pd.Series, role: str | None = None) -> pa.ChunkedArray:
    """Return the cells of `column`: numbers if it is numeric, or else the text of its CSV.

    pandas converts integers to floats when a value is missing. So if `role` denotes an id,
    an integral float becomes an integer, and matches the same id in other tables.
    """
    is_missing = column.isna().to_numpy()
    if column.dtype.kind in "iu" or (column.dtype.kind == "f" and role in (None, *_NUMERIC_ROLES)):
        dtype: Any = getattr(column.dtype, "subtype", column.dtype)
        dtype = getattr(column.dtype, "numpy_dtype", dtype)
        values = column.to_numpy(float if dtype.kind == "f" else dtype, na_value=0)
        return pa.chunked_array([pa.array(values, mask=is_missing)])
    if _is_id_role(role) and pd.api.types.infer_dtype(column) != "string":
        column = column.astype(object).where(~is_missing, "").map(_format_id)
    if isinstance(column.dtype, pd.CategoricalDtype):
        # `astype(str)` would format integer categories as floats if a value is missing.
        texts = np.append(column.cat.categories.astype(str).to_numpy(object), "")[column.cat.codes]
    else:
        texts = column.astype(str).to_numpy(object)
    return pa.chunked_array([pa.array(texts, pa.large_string(), mask=is_missing)])


def check_id_precision(column: pd.Series, role: str, path: Path) -> None:
    """Reject float ids that are so large that distinct integers may have been rounded together."""
    if column.dtype.kind == "f" and _is_id_role(role):
        values = column.dropna().to_numpy()
        if (np.spacing(np.abs(values)) > 1).any():
            raise HGBenchError(
                f"{path}, column {column.name}, has ids too large for {column.dtype} to represent "
                'exactly. Load the column with dtype "Int64" or str.'
            )


def _is_id_role(role: str | None) -> bool:
    return role not in (None, *_TEXT_ROLES, *_NUMERIC_ROLES)


def _format_id(value: object) -> str:
    return str(
        int(value) if isinstance(value, float | np.floating) and value.is_integer() else value
    )
