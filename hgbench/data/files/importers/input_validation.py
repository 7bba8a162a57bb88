"""Detect input that was probably misinterpreted. Each error message states the fix."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from hgbench.core.errors import HGBenchError
from hgbench.data.files.tables.columns import (
    SPREADSHEET_ERROR,
    Column,
    find_indices,
    sort_unique_naturally,
    to_string_array,
)
from hgbench.data.files.tables.layout import COLUMN_ALIASES, normalise_name
from hgbench.data.files.tables.table import Table

_ID_ROLES = ({"source", "target", "node"}, {"graph"}, {"group"}, {"member"}, {"id"})
"""The roles in each set share an id namespace."""
_INSTANCE_ROLES = {"id", "graph", "group", "member", "source"}
_SUMMARY_ROW_ID = re.compile(r"((grand |sub)?totals?|sum|average|mean)\s*:?", re.IGNORECASE)
_MISSING_LABEL_MARKERS = {"na", "n/a", "#n/a", "nan", "null", "<na>", "?", "\\n"}
_NULL_ID = rf"^(\\N|NULL|<NA>)$|(?i:{SPREADSHEET_ERROR})"
_AMBIGUOUS_NULL_IDS = ("NA", "N/A", "NaN", "nan", "null", "None")
_MIN_NAME_COUNT = 8
_MIN_DISTINCT_NAME_FRACTION = 0.8
_MAX_TYPICAL_CLASS_COUNT = 20
_SAMPLE_SIZE = 2000
_MIN_LABELLED_COUNT = 8
"""With fewer labelled instances, a column can match the classes by chance."""
AS_TYPED_HINT = "If this is intended, add --as-typed."


def check_float_formatted_ids(table: Table) -> None:
    """Reject ids such as `2` and `2.0`, as pandas writes for a column that had missing values."""
    for roles in _ID_ROLES:
        columns = [table[role].values for role in roles if role in table]
        if not any(pc.any(pc.ends_with(values, ".0")).as_py() for values in columns):
            continue
        ids = sort_unique_naturally(*columns)
        float_ids = ids.filter(pc.match_substring_regex(ids, r"^-?\d+\.0$"))
        duplicates = float_ids.filter(
            find_indices(pc.utf8_slice_codeunits(float_ids, 0, -2), ids) >= 0
        )
        if len(duplicates):
            float_id = duplicates[0].as_py()
            raise HGBenchError(
                f"{table.file.path} has both {float_id[:-2]!r} and {float_id!r} as ids. Write "
                f"integers without .0. {AS_TYPED_HINT}"
            )


def check_null_ids(table: Table) -> None:
    """Reject a database's null marker or a spreadsheet's error value in an id column."""
    for role in _get_id_roles(table):
        values = table[role].values
        if len(markers := values.filter(pc.match_substring_regex(values, _NULL_ID))):
            marker = markers[0].as_py()
            rows = np.flatnonzero(table[role].equals(marker))
            raise HGBenchError(
                f"{table.format_location(rows[0])}: the {role} is {marker}, "
                f"which marks a missing value ({len(rows):,} such rows). "
                f"Fill in or delete those rows. {AS_TYPED_HINT}"
            )


def find_ambiguous_null_id(table: Table) -> str | None:
    """Return an id such as `NA`, which may be a name or mark a missing value."""
    markers = to_string_array(_AMBIGUOUS_NULL_IDS)
    for role in _get_id_roles(table):
        values = table[role].values
        if len(matching_ids := values.filter(pc.is_in(values, markers))):
            return str(matching_ids[0].as_py())
    return None


def _get_id_roles(table: Table) -> list[str]:
    return [role for role in table.roles if any(role in roles for roles in _ID_ROLES)]


def check_no_summary_row(table: Table, known_ids: pa.Array | None) -> None:
    """Reject a final row of totals, unless its id is among the `known_ids` of other files."""
    for role in table.roles.keys() & _INSTANCE_ROLES if len(table) > 2 else ():
        name = table[role].get_text(len(table) - 1)
        is_known = known_ids is not None and pc.any(pc.equal(known_ids, name)).as_py()
        if _SUMMARY_ROW_ID.fullmatch(name) and not is_known and table[role].equals(name).sum() == 1:
            raise HGBenchError(
                f"{table.file.path} ends with the {role} {name!r}, which looks like a summary of "
                f"the rows above it. Delete that row. {AS_TYPED_HINT}"
            )


def check_numeric_labels(classes: Sequence[str], labelled_count: int, table: Table | None) -> None:
    """Reject labels that are measurements. `table` is the source of the labels."""
    values = [name for name in classes if not _is_missing_marker(name)]
    if _are_measurements(values, labelled_count):
        raise HGBenchError(
            f"The {labelled_count:,} labels are {len(values):,} different numbers, such as "
            f"{values[-1]}. hgbench predicts classes, not numeric targets, so bin the numbers. "
            f"{_suggest_label_column(table)}{AS_TYPED_HINT}"
        )


def _is_missing_marker(label: str) -> bool:
    return label.casefold() in _MISSING_LABEL_MARKERS or bool(
        re.match(SPREADSHEET_ERROR, label.casefold())
    )


def check_class_names(classes: Sequence[str]) -> None:
    """Reject labels that are missing-value markers or lists of classes."""
    if markers := list(filter(_is_missing_marker, classes)):
        options = " ".join(f"--unlabelled '{marker}'" for marker in markers)
        raise HGBenchError(
            f"The label '{markers[0]}' usually marks a missing one. If it does, add {options}. "
            f"{AS_TYPED_HINT}"
        )
    if compound_label := _find_compound_label(classes):
        raise HGBenchError(
            f"The label {compound_label!r} seems to list several classes, but an instance "
            f"takes one. Keep one for each instance. {AS_TYPED_HINT}"
        )


def check_labels_repeat(
    classes: Sequence[str], labelled_count: int, instance_count: int, table: Table | None
) -> None:
    """Reject labels that almost all differ, such as the node names in Gephi's Label column."""
    # A few classes with one label each, among many unlabelled instances, are a one-shot task.
    is_one_shot = len(classes) <= _MAX_TYPICAL_CLASS_COUNT and labelled_count <= instance_count / 2
    min_class_count = max(_MIN_NAME_COUNT, _MIN_DISTINCT_NAME_FRACTION * labelled_count)
    if len(classes) >= min_class_count and not is_one_shot:
        raise HGBenchError(
            f"The {labelled_count:,} labels have {len(classes):,} different values, such as "
            f"{classes[0]!r}, so they look like names, not classes. "
            f"{_suggest_label_column(table)}{AS_TYPED_HINT}"
        )


def _suggest_label_column(table: Table | None) -> str:
    """Return a sentence that names the likeliest other label column, or an empty string."""
    if table is None or not table.unassigned_columns:
        return ""
    value_counts = {
        name: len(pc.unique(column.cells))
        for name, column in table.unassigned_columns.items()
        if not pa.types.is_nested(column.cells.type)
    }
    name = min(
        (name for name, count in value_counts.items() if 1 < count <= len(table) / 2),
        key=lambda name: (normalise_name(name) not in COLUMN_ALIASES["label"], value_counts[name]),
        default="NAME",
    )
    argument = shlex.quote(f"{table.file.option}:label={name}")
    return f"If another column has the classes, name it, as in --columns {argument}. "


def find_spelling_variants(names: Sequence[str]) -> tuple[str, str] | None:
    """Return two names that differ only in case, Unicode form or a final `.` or `.0`, or None."""
    first_spellings: dict[str, str] = {}
    for name in names:
        normalised = re.sub(r"\.0?$", "", unicodedata.normalize("NFKC", name).casefold())
        if first_spellings.setdefault(normalised, name) != name:
            return first_spellings[normalised], name
    return None


class NodeLabels:
    """The class of each node of the labelled instances, for comparison with table columns.

    Args:
        rows: Each node's row in the table, or -1.
        labels: Each instance's class, or an empty string.
        instance_indices: Each node's instance.
    """

    def __init__(self, rows: np.ndarray, labels: np.ndarray, instance_indices: np.ndarray) -> None:
        self.classes, y = np.unique(labels, return_inverse=True)
        is_labelled = (labels != "")[instance_indices] & (rows >= 0)
        self.rows = rows[is_labelled]
        self.instance_indices = instance_indices[is_labelled]
        self.y = y[instance_indices[is_labelled]]

    def is_restated_by(self, column: Column) -> bool:
        """Return whether the non-empty values of `column` map one-to-one to the classes."""
        # A sample rules out most columns, without converting all their numbers to strings.
        sample = Column(column.cells.take(self.rows[:_SAMPLE_SIZE]))
        if len(pc.unique(sample.values)) > len(self.classes) + 1:
            return False
        values = sort_unique_naturally(column.values)
        codes = column.find_indices(values)[self.rows]
        is_filled = codes >= 0
        class_codes = np.full(len(self.classes), -1)
        class_codes[self.y[is_filled]] = codes[is_filled]
        has_code = class_codes >= 0
        if (class_codes[self.y] != codes)[is_filled].any():
            return False
        if not 1 < has_code.sum() == len(set(class_codes[has_code])):
            return False
        if values.take(class_codes[has_code]).to_pylist() == self.classes[has_code].tolist():
            return True
        labelled_count = len(np.unique(self.instance_indices[is_filled]))
        return labelled_count >= max(_MIN_LABELLED_COUNT, 2 * has_code.sum())


def _are_measurements(classes: Sequence[str], labelled_count: int) -> bool:
    try:
        numbers = [float(name.replace(",", ".")) for name in classes]
    except ValueError:
        return False
    has_fractions = not all(number.is_integer() for number in numbers)
    is_mostly_distinct = len(classes) > labelled_count / 2
    if has_fractions:
        return len(classes) > _MAX_TYPICAL_CLASS_COUNT or (is_mostly_distinct and len(classes) > 2)
    return is_mostly_distinct and len(classes) > _MAX_TYPICAL_CLASS_COUNT


def _find_compound_label(classes: Sequence[str]) -> str | None:
    """Return a delimited class name whose parts all occur in other class names, or None."""
    parts_by_class = {
        name: {part.strip(" []'\"") for part in re.split("[;,|]", name)} for name in classes
    }
    part_counts = Counter(part for parts in parts_by_class.values() for part in parts)
    for name, parts in parts_by_class.items():
        if len(parts) > 1 and all(part_counts[part] > 1 for part in parts):
            return name
    return None
