"""Separate the input attributes of nodes in graph files from names and layout attributes."""

from collections.abc import Collection, Iterable, Sequence

from hgbench.data.files.graph_formats.parsed_graph import DISPLAY_LABEL, Attributes, ParsedGraph
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.tables.layout import normalise_name

_NAME_ATTRIBUTES = (DISPLAY_LABEL, "label", "name", "shared name", "id", "_graphml_vertex_id")
_EDITOR_ATTRIBUTES: tuple[tuple[str, set[str], set[str]], ...] = (
    ("Gephi's drawing", {"r", "g", "b", "size", "x", "y"}, {"z"}),
    ("Cytoscape's internal state", {"SUID"}, {"selected"}),
    ("Cytoscape's internal state", {"root_index"}, set()),
    ("yEd's grouping", {"isGroup"}, {"gid"}),
)
"""A description, the attributes by which a program's file is recognised, and its other ones."""


def remove_editor_attributes(job: ImportJob, graph: ParsedGraph) -> None:
    """Remove the node attributes that a graph editor adds, unless `--keep-column` names them."""
    attribute_names = _collect_names(graph.nodes.values())
    for description, signature, optional in _EDITOR_ATTRIBUTES:
        if signature <= attribute_names and (
            names := _exclude_kept(job, sorted(signature | (optional & attribute_names)))
        ):
            _remove_attributes(graph.nodes.values(), names)
            job.input_names += [name for name in names if name not in job.input_names]
            graph.dropped.add(f"{description}, {', '.join(names)} (--keep-column NAME keeps one)")


def extract_node_names(job: ImportJob, graphs: Sequence[ParsedGraph]) -> list[list[str]]:
    """Remove the attributes that only name the nodes, and return each graph's node names.

    `graphs` share a format. One small graph may have distinct tags by chance, so an attribute is
    a name only if it is distinct text in every graph that has it.
    """
    node_names = [list(graph.nodes) for graph in graphs]
    attribute_names = _collect_names(node for graph in graphs for node in graph.nodes.values())
    # Beside a caption, `label` is an attribute that the user declared.
    names = [
        name for name in _NAME_ATTRIBUTES if name != "label" or DISPLAY_LABEL not in attribute_names
    ]
    candidates = [
        name for lowered in names for name in sorted(attribute_names) if name.lower() == lowered
    ]
    renamed_indices: set[int] = set()
    for name in _exclude_kept(job, candidates):
        columns = {
            index: [node.get(name) for node in graph.nodes.values()]
            for index, graph in enumerate(graphs)
            if any(name in node for node in graph.nodes.values())
        }
        if not all(_are_names(values, graphs[index]) for index, values in columns.items()):
            continue
        job.input_names.append(name)
        is_read = False
        for index, values in columns.items():
            _remove_attributes(graphs[index].nodes.values(), [name])
            if (texts := list(map(str, values))) == node_names[index]:
                continue
            if index in renamed_indices:
                graphs[index].dropped.add(f"the node attribute {name}, a second name")
            else:
                node_names[index] = texts
                renamed_indices.add(index)
                is_read = True
        line = f"the node attribute {name} as node ids; --keep-column '{name}' makes it an input"
        if is_read and line not in job.read_log:
            job.read_log.append(line)
    return node_names


def remove_compound_attributes(
    job: ImportJob, element_type: str, records: Sequence[Attributes]
) -> None:
    """Remove each attribute that is a list or a dict in any of `records`, the nodes or edges."""
    names = {
        name
        for record in records
        for name, value in record.items()
        if isinstance(value, list | tuple | dict)
    }
    if names:
        _remove_attributes(records, names)
        job.input_names += names
        job.drop_log.append(
            f"the {element_type} attributes {', '.join(sorted(names))}: they have several values"
        )


def _are_names(values: Sequence[object], graph: ParsedGraph) -> bool:
    if all(isinstance(value, str) and value for value in values):
        return len(set(values)) == len(values)
    return list(map(str, values)) == list(graph.nodes)


def _exclude_kept(job: ImportJob, names: Iterable[str]) -> list[str]:
    return [
        name for name in names if normalise_name(name) not in map(normalise_name, job.keep_column)
    ]


def _collect_names(records: Iterable[Attributes]) -> set[str]:
    return set().union(*records)


def _remove_attributes(records: Iterable[Attributes], names: Collection[str]) -> None:
    for record in records:
        for name in names:
            record.pop(name, None)
