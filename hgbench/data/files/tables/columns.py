"""Vectorised conversion of a table column to strings or numbers."""

import re
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from hgbench.core.errors import HGBenchError
from hgbench.data.files.tables.writing import ESCAPED_FORMULA, ESCAPED_INNER_FORMULA

INTEGER = r"^-?[0-9]{1,18}$"
SPREADSHEET_ERROR = r"^#(n/a|name\?|(div/0|value|ref|num|null|spill|calc|error)!)$"
MISSING = rf"^(|na|n/a|<na>|nan|nat|null|none|\\n|-|\?)$|{SPREADSHEET_ERROR}"
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


def to_string_array(values: Any) -> pa.Array:
    return pa.array(values, pa.large_string())


def find_indices(values: pa.Array, value_set: pa.Array) -> np.ndarray:
    """Return the index of each of `values` in `value_set`, or -1 if it is absent."""
    return pc.index_in(values, value_set=value_set).fill_null(-1).to_numpy()


def sort_unique_naturally(*arrays: pa.Array) -> pa.Array:
    """Return the distinct non-empty values: integers in numeric order, then the rest as text."""
    values = pc.unique(pa.chunked_array(arrays, pa.large_string()))
    values = values.filter(pc.not_equal(values, ""))
    is_integer = pc.match_substring_regex(values, INTEGER)
    keys = {"number": pc.if_else(is_integer, values, None).cast(pa.int64()), "text": values}
    return values.take(pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]))


def get_natural_sort_key(name: str) -> tuple[bool, int, str]:
    """Return a key for the order of `sort_unique_naturally`. `sorted` is faster on few names."""
    integer_match = re.match(INTEGER, name)
    return not integer_match, int(name) if integer_match else 0, name


def match_regex(values: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(values, pattern, ignore_case=True).to_numpy(
        zero_copy_only=False
    )


def _remove_thousands_separators(values: pa.Array) -> pa.Array | None:
    """Remove thousands separators. Return None unless a value such as `1,200.5` identifies one."""
    for separator, decimal in ((",", r"\."), (r"\.", ","), (r"[' \x{a0}\x{202f}]", "[.,]")):
        integer_part = rf"[1-9]\d{{0,2}}({separator}\d{{3}})+"
        is_grouped = match_regex(values, rf"^[+-]?{integer_part}({decimal}\d+)?$")
        # One comma or point before three digits may also be a decimal separator.
        if not (is_grouped & ~match_regex(values, r"^[+-]?\d+[.,]\d+$")).any():
            continue
        if (is_grouped | match_regex(values, rf"^[+-]?\d+({decimal}\d+)?$|{MISSING}")).all():
            return pc.replace_substring(pc.replace_substring_regex(values, separator, ""), ",", ".")
    return None


def _match_formatted_numbers(values: pa.Array) -> np.ndarray:
    """Return a mask of the numbers, allowing decimal commas, currency symbols and percent signs."""
    is_formatted = match_regex(values, r"^[$€£(+-]*\d[\d.,' \x{a0}\x{202f}]*[ %$€£)]*$")
    return is_formatted | match_regex(pc.replace_substring(values, ",", "."), _NUMBER)


def _convert_decimal_commas(values: pa.Array, name: str) -> pa.Array:
    """Replace decimal commas with points. Reject non-numeric values and ambiguous commas."""
    converted = pc.replace_substring(values, ",", ".")
    if len(non_numeric := values.filter(~match_regex(converted, f"{_NUMBER}|{MISSING}"))):
        raise HGBenchError(
            f"{name} contains numbers, but also {non_numeric[0].as_py()!r}. "
            "Write plain numbers, or leave cells empty."
        )
    comma_values = values.filter(match_regex(values, ","))
    if (
        match_regex(comma_values, r"^[+-]?[1-9]\d{0,2},\d{3}$").all()
        or match_regex(values, r"\.").any()
    ):
        raise HGBenchError(
            f"{name}: the comma in {comma_values[0].as_py()!r} may mark decimals or thousands. "
            "Write numbers with a decimal point and no grouping."
        )
    return converted


def _check_points_unambiguous(values: pa.Array, name: str) -> None:
    """Reject values such as `1.200`, which is 1200 in locales that delimit with semicolons."""
    point_values = values.filter(match_regex(values, r"\."))
    if len(point_values) and match_regex(point_values, r"^[+-]?[1-9]\d{0,2}\.\d{3}$").all():
        raise HGBenchError(
            f"{name} has {point_values[0].as_py()!r}, whose point may mark decimals or "
            "thousands. Write it without grouping, or save the file with commas."
        )


class Column:
    """A table column. Cells are trimmed, and apostrophes that escape formulas are removed."""

    def __init__(self, cells: pa.ChunkedArray, delimiter: str = "") -> None:
        self.cells = cells
        self.delimiter = delimiter

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        cells = self.cells
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if pa.types.is_nested(cells.type) or "binary" in str(cells.type):
            raise HGBenchError(f"A column of type {cells.type} must become text or numbers.")
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_nan(cells), None, cells)
        if not len(cells):  # before 24, pyarrow cannot combine no chunks of a dictionary
            return pc.dictionary_encode(cells.combine_chunks())
        return pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()

    @cached_property
    def values(self) -> pa.Array:
        """The distinct cells, trimmed. Cells that differ only in padding give duplicates."""
        texts = self._encoded.dictionary.cast(pa.large_string()).fill_null("")
        if self.delimiter and pc.any(pc.starts_with(texts, " ")).as_py():
            texts = pc.replace_substring_regex(texts, r'^ +"(.*)" *$', r"\1")
        texts = pc.utf8_trim_whitespace(texts)
        if pc.any(pc.match_substring(texts, "'")).as_py():
            texts = pc.replace_substring_regex(texts, ESCAPED_INNER_FORMULA, r"\1\2")
            return pc.replace_substring_regex(texts, ESCAPED_FORMULA, r"\1")
        return texts

    @cached_property
    def codes(self) -> np.ndarray:
        return self._encoded.indices.to_numpy()

    @property
    def empty_mask(self) -> np.ndarray:
        return self.equals("")

    @property
    def is_blank(self) -> bool:
        """Whether no cell has a value. Unlike `empty_mask`, it accepts any column type."""
        if pa.types.is_large_string(self.cells.type) or pa.types.is_string(self.cells.type):
            return bool(self.empty_mask.all())
        return bool(self.cells.null_count == len(self))

    @property
    def has_line_breaks(self) -> bool:
        return bool(pc.any(pc.match_substring_regex(self._encoded.dictionary, "[\r\n]")).as_py())

    def equals(self, text: str) -> np.ndarray:
        is_equal = pc.equal(self.values, text).to_numpy(zero_copy_only=False)
        return is_equal[self.codes] if is_equal.any() else np.zeros(len(self), bool)

    def get_text(self, row: int) -> str:
        return str(self.values[int(self.codes[row])].as_py())

    def to_strings(self) -> pa.Array:
        return self.values.take(self.codes)

    def find_indices(self, value_set: pa.Array) -> np.ndarray:
        """Return each row's index in `value_set`, or -1."""
        return find_indices(self.values, value_set)[self.codes]

    def to_numbers(self, name: str) -> np.ndarray | None:
        """Return floats, NaN where missing, or None if categorical. `name` is used in errors."""
        if pa.types.is_floating(self.cells.type) or pa.types.is_integer(self.cells.type):
            return self.cells.cast(pa.float64(), safe=False).to_numpy()
        texts = pc.replace_substring(self.values, "\u2212", "-")
        ungrouped = _remove_thousands_separators(texts)
        values = texts if ungrouped is None else ungrouped
        is_missing = match_regex(values, MISSING)
        if not (is_missing | match_regex(values, _NUMBER)).all():
            numeric_count = _match_formatted_numbers(values)[self.codes].sum()
            if numeric_count <= (~is_missing)[self.codes].sum() / 2:
                return None
            values = _convert_decimal_commas(values, name)
        elif self.delimiter == ";" and ungrouped is None:
            _check_points_unambiguous(values, name)
        return pc.if_else(is_missing, "nan", values).cast(pa.float64()).to_numpy()[self.codes]
