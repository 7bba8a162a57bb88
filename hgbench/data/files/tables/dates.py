"""Parse date columns in common formats."""

import pandas as pd
import pyarrow as pa
from pyarrow import compute as pc

from hgbench.core.errors import HGBenchError
from hgbench.data.files.tables.columns import MISSING, Column, match_regex

_TIME = r"([ T,]+\d\d?:\d\d.*)?$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"^\d{4}[-/.]\d\d?[-/.]\d\d?" + _TIME
_MONTH_NAMED = rf"^(\d\d?[ -]{_MONTH}[ -]|{_MONTH} \d\d?,? )(\d\d)?\d\d" + _TIME
_YEAR_LAST = r"^(\d\d?[-.]\d\d?[-.]\d{4}|\d\d?/\d\d?/(\d\d)?\d\d)" + _TIME
_MONTH_COUNT = 12


def parse_dates(column: Column, name: str) -> pd.Series | None:
    """Return a date for each of `column.values`, or None unless it is a date column."""
    if pa.types.is_floating(column.cells.type) or pa.types.is_integer(column.cells.type):
        return None
    values = column.values
    is_date = match_regex(values, f"{_YEAR_FIRST}|{_MONTH_NAMED}|{_YEAR_LAST}")
    if not (is_date.any() and (is_date | match_regex(values, MISSING)).all()):
        return None
    texts = pc.if_else(is_date, values, None).to_pandas()
    is_year_last = match_regex(values, _YEAR_LAST)
    if is_year_last.any() and _is_day_first(texts[is_year_last], name):
        texts = texts.str.replace(r"^(\d\d?)[-./](\d\d?)[-./]", r"\2/\1/", regex=True)
    date_format = "ISO8601" if match_regex(values, r"^\d{4}-\d\d-\d\d")[is_date].all() else "mixed"
    dates = pd.to_datetime(texts, format=date_format, utc=True, errors="coerce")
    if (is_invalid := dates.isna().to_numpy() & is_date).any():
        raise HGBenchError(
            f"{name} has {values[int(is_invalid.argmax())].as_py()!r}, which is not a valid date."
        )
    return dates


def _is_day_first(texts: pd.Series, name: str) -> bool:
    """Infer the order from a component above 12, or else from dots, which imply day first."""
    components = texts.str.extract(r"^(\d+)(\D)(\d+)")
    first_is_day, second_is_day = (
        components[index].astype(int).max() > _MONTH_COUNT for index in (0, 2)
    )
    if first_is_day != second_is_day:
        return bool(first_is_day)
    if not first_is_day and (components[1] == ".").all():
        return True
    raise HGBenchError(
        f"{name}: in dates such as {texts.iloc[0]!r}, the day or the month may come first. Write "
        "them as 2021-03-31, or leave the column out with --skip-column."
    )
