"""Edge lists: tables of sources and targets, and the output of networkx's `write_edgelist`."""

import ast
import re
from pathlib import Path

from hgbench.core.errors import HGBenchError
from hgbench.data.files.graph_formats.parsed_graph import Attributes, ParsedGraph
from hgbench.data.files.tables.cells import TableFile
from hgbench.data.files.tables.columns import INTEGER, match_regex, to_string_array
from hgbench.data.files.tables.table import Table, read_table

_ROLES = ("source", "target")
_DICT_AFTER_DELIMITER = re.compile(r"([,;|] ?|\t| +)(\{(?:\}|.*:.*\}))\s*(?:#.*)?$")
_COMMENTS = "comments and title lines"


def read_edge_list(path: Path, content: bytes, encoding: str) -> ParsedGraph:
    """Read one edge from each row of `content`. `path` is for error messages."""
    text = content.decode(encoding).lstrip("\ufeff")
    if not text.strip():
        return ParsedGraph()
    if "}" in text:
        lines = text.splitlines()
        rows = (line for line in lines if not line.startswith("#"))
        if match := next(filter(None, map(_DICT_AFTER_DELIMITER.search, rows)), None):
            return _read_networkx_lines(lines, delimiter=match[1].strip(" ") or None)
    return _read_table_rows(path, content, encoding)


def _read_table_rows(path: Path, content: bytes, encoding: str) -> ParsedGraph:
    """Read a table whose first row is a header if it names the endpoints or is above integers."""

    def read_content(headerless: bool) -> Table:
        file = TableFile(path, "graphs", {}, headerless, encoding, content)
        return read_table(file, _ROLES, ("tag",))

    try:
        table = read_content(headerless=False)
    except HGBenchError:
        table = read_content(headerless=True)
    if table.is_header_guessed and not _has_text_header_above_integers(table):
        table = read_content(headerless=True)
    table.check_not_empty(*_ROLES)
    parsed = ParsedGraph()
    if table.comment_count or (
        table.layout and table.layout.skipped_line_count > (not table.file.headerless)
    ):
        parsed.dropped.add(_COMMENTS)
    for index, (name, column) in enumerate(zip(table.names, table.columns, strict=True)):
        if not name and index not in table.roles.values() and not column.empty_mask.all():
            parsed.dropped.add(f"the unnamed column {index + 1}")
    attribute_columns = table.unassigned_columns | ({"tag": table["tag"]} if "tag" in table else {})
    columns = [*(table[role] for role in _ROLES), *attribute_columns.values()]
    for source, target, *cells in zip(
        *(column.to_strings().to_pylist() for column in columns), strict=True
    ):
        parsed.add_edge(source, target, dict(zip(attribute_columns, cells, strict=True)))
    return parsed


def _has_text_header_above_integers(table: Table) -> bool:
    is_integer_column = (
        match_regex(table[role].to_strings(), INTEGER).all() for role in table.roles
    )
    return (
        len(table) > 0
        and all(is_integer_column)
        and not match_regex(to_string_array(table.names), INTEGER).any()
    )


def _read_networkx_lines(lines: list[str], delimiter: str | None) -> ParsedGraph:
    """Read lines that end in a dict. `nx.parse_edgelist` skips those that it cannot split."""
    parsed = ParsedGraph()
    for line_number, line in enumerate(map(str.strip, lines), 1):
        match = _DICT_AFTER_DELIMITER.search(line)
        endpoints = (line[: match.start()] if match else line).split(delimiter)
        if line.startswith("#") and not (match and len(endpoints) == 2):
            parsed.dropped.add(_COMMENTS)
        elif line:
            if len(endpoints) != 2 or not all(map(str.strip, endpoints)):
                raise ValueError(
                    f"line {line_number} must have 2 node ids before its attributes; "
                    f"got {line[:80]!r}. Write it with a delimiter that no id contains."
                )
            source, target = map(str.strip, endpoints)
            parsed.add_edge(source, target, _parse_dict(match[2], line_number) if match else {})
    return parsed


def _parse_dict(text: str, line_number: int) -> Attributes:
    """Parse the `repr` of a dict without evaluating it."""
    if text == "{}":
        return {}
    try:
        tree: ast.expr | None = ast.parse(text, mode="eval").body
    except SyntaxError:
        tree = None
    if not isinstance(tree, ast.Dict) or None in tree.keys:
        raise ValueError(f"line {line_number} must end in a Python dict; got {text[:80]!r}.")
    names = map(_format_value, filter(None, tree.keys))
    return dict(zip(names, map(_format_value, tree.values), strict=True))


def _format_value(node: ast.expr) -> str:
    """Return a value's text. NumPy 2 writes a scalar as a call, such as `np.float64(0.5)`."""
    if isinstance(node, ast.Call) and len(node.args) == 1:
        node = node.args[0]
    return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
