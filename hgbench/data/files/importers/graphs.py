"""`hgbench import graphs`: a file for each instance, as GraphML, GML, GEXF or an edge list."""

from collections import defaultdict
from itertools import pairwise
from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import ParseError

import networkx as nx
import numpy as np
import pyarrow as pa

from hgbench.core.convert.instances import concatenate_edges
from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.files.graph_formats.edge_lists import read_edge_list
from hgbench.data.files.graph_formats.gexf import read_gexf
from hgbench.data.files.graph_formats.gml import read_gml
from hgbench.data.files.graph_formats.graphml import read_graphml
from hgbench.data.files.graph_formats.parsed_graph import Attributes, ParsedGraph
from hgbench.data.files.importers.attributes import (
    encode_tags,
    read_node_attributes,
    select_input_columns,
)
from hgbench.data.files.importers.finalisation import finalise_import
from hgbench.data.files.importers.graph_attributes import (
    extract_node_names,
    remove_compound_attributes,
    remove_editor_attributes,
)
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.links import read_links
from hgbench.data.files.importers.output_directory import check_output_directory
from hgbench.data.files.tables.cells import TableFile
from hgbench.data.files.tables.columns import Column, get_natural_sort_key, to_string_array
from hgbench.data.files.tables.layout import find_columns
from hgbench.data.files.tables.table import Table
from hgbench.system.archives import iterate_members
from hgbench.system.progress import format_count

_EDGE_LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".edges", ".edgelist")
_SUFFIXES = (".graphml", ".gml", ".gexf", *_EDGE_LIST_SUFFIXES)


def import_graphs(
    job: ImportJob, path: Path, links: Path | None = None, labels: Path | None = None
) -> Dataset:
    check_output_directory(job.out)
    job.register_files(links=links, labels=labels)
    graphs_by_file = _read_graphs(job, path)
    graphs = list(graphs_by_file.values())
    names = [file.stem for file in graphs_by_file]
    ids = to_string_array(names)
    instance_labels = job.read_labels(labels, ids)
    sizes = np.array([len(graph.nodes) for graph in graphs])
    node_ids = _extract_node_ids(job, graphs_by_file)
    _report_dropped(job, graphs_by_file)
    nodes = _build_table(
        job, path, "node", [node for graph in graphs for node in graph.nodes.values()]
    )
    rows = np.arange(sizes.sum())
    instance_indices = np.repeat(np.arange(len(graphs)), sizes)
    fields = read_node_attributes(
        job, select_input_columns(job, nodes, rows, instance_labels, instance_indices), rows
    )
    edges = _build_table(job, path, "edge", [edge[2] for graph in graphs for edge in graph.edges])
    if "tag" in edges:
        tags = encode_tags(job, "", edges["tag"], np.arange(len(edges)))
        fields["edge_tags"], fields["edge_tag_names"] = tags
    if edges.unassigned_columns:
        job.drop_log.append(
            f"the edges' attributes {', '.join(edges.unassigned_columns)}; only tag is read"
        )
    pairs = concatenate_edges([_get_endpoint_indices(graph) for graph in graphs], sizes)
    graph = HierarchicalGraph.from_edges(
        sizes, pairs, read_links(job, links, ids), ids=names, node_ids=node_ids, **fields
    )
    job.report_merged_pairs(pairs, graph.num_edges, "edges")
    is_edge_list = [file.suffix.lower() in _EDGE_LIST_SUFFIXES for file in graphs_by_file]
    listed_pairs = pairs[np.repeat(is_edge_list, [len(parsed.edges) for parsed in graphs])]
    # The other formats declare their direction.
    edge_count = int(graph.degree_sums[is_edge_list].sum()) // 2
    job.report_direction(listed_pairs, edge_count, "edges in edge lists")
    return finalise_import(job, graph, instance_labels)


def _read_graphs(job: ImportJob, path: Path) -> dict[PurePosixPath, ParsedGraph]:
    """Return the graph of each file, in the natural order of the instance ids."""

    def is_instance(name: PurePosixPath) -> bool:
        """Exclude the label and link tables, which may be in the same directory."""
        if (path / name).resolve() in job.table_paths:
            return False
        if name.suffix.lower() in _SUFFIXES and name.stem.lower() != "readme":
            return True
        other_files.append(name)
        return False

    graphs: dict[PurePosixPath, ParsedGraph] = {}
    instance_ids: set[str] = set()
    other_files: list[PurePosixPath] = []
    for name, content in iterate_members(path, is_instance):
        if name.stem in instance_ids:
            raise HGBenchError(f"{path} has two files for the instance {name.stem!r}.")
        if name.stem.encode(errors="replace").decode() != name.stem:
            raise HGBenchError(f"The file name {name.name!a} in {path} is not UTF-8. Rename it.")
        instance_ids.add(name.stem)
        graphs[name] = _read_graph(job, path / name, content)
        remove_editor_attributes(job, graphs[name])
    if not graphs:
        raise HGBenchError(f"{path} contains no file that ends in {', '.join(_SUFFIXES)}.")
    job.read_log.append(f"{path}: {len(graphs):,} files")
    if other_files:
        job.report_dropped(len(other_files), f"other files, such as {other_files[0]}")
    return {
        name: graphs[name]
        for name in sorted(graphs, key=lambda name: get_natural_sort_key(name.stem))
    }


def _read_graph(job: ImportJob, path: Path, content: bytes) -> ParsedGraph:
    suffix = path.suffix.lower()
    try:
        if suffix in _EDGE_LIST_SUFFIXES:
            return read_edge_list(path, content, job.encoding)
        if suffix == ".gml":
            return read_gml(content.decode(job.encoding).lstrip("\ufeff"))
        return read_gexf(content) if suffix == ".gexf" else read_graphml(content)
    except UnicodeError as error:
        raise HGBenchError(
            f"{path} cannot be read as {job.encoding} text ({error}). Name its encoding, as in "
            "--encoding cp1252 or --encoding utf-16."
        ) from error
    except HGBenchError:
        raise
    except (
        nx.NetworkXError,
        ParseError,
        ValueError,
        LookupError,
        TypeError,
        RecursionError,
    ) as error:
        format_name = "an edge list" if suffix in _EDGE_LIST_SUFFIXES else suffix[1:].upper()
        raise HGBenchError(f"{path} is not readable as {format_name}: {error}") from error


def _extract_node_ids(job: ImportJob, graphs: dict[PurePosixPath, ParsedGraph]) -> list[str]:
    """Return the ids of all nodes. Whether `label` holds names is decided for each format."""
    node_names: dict[PurePosixPath, list[str]] = {}
    for suffix in _SUFFIXES:
        files = [file for file in graphs if file.suffix.lower() == suffix]
        names = extract_node_names(job, [graphs[file] for file in files])
        node_names.update(zip(files, names, strict=True))
    return [name for file in graphs for name in node_names[file]]


def _report_dropped(job: ImportJob, graphs: dict[PurePosixPath, ParsedGraph]) -> None:
    files_by_description = defaultdict(list)
    for file, graph in graphs.items():
        for description in graph.dropped:
            files_by_description[description].append(file)
    for description, files in sorted(files_by_description.items()):
        location = (
            f"{format_count(len(files), 'file')}, such as {files[0]}" if files[1:] else files[0]
        )
        job.drop_log.append(f"{description} in {location}")


def _get_endpoint_indices(graph: ParsedGraph) -> np.ndarray:
    """Return the node indices of `graph.edges`, loops and repeats included."""
    indices = {node: index for index, node in enumerate(graph.nodes)}
    return np.array([(indices[source], indices[target]) for source, target, _ in graph.edges])


def _build_table(job: ImportJob, path: Path, element_type: str, records: list[Attributes]) -> Table:
    """Build a column for each attribute, so that they are read by the rules for tables."""
    remove_compound_attributes(job, element_type, records)
    names = sorted({name for record in records for name in record})
    for first_name, second_name in pairwise(sorted(names, key=str.lower)):
        if first_name.lower() == second_name.lower():
            raise HGBenchError(
                f"{path} has the attributes {first_name!r} and {second_name!r}. Rename one."
            )
    columns = [
        Column(
            pa.chunked_array([to_string_array([str(record.get(name, "")) for record in records])])
        )
        for name in names
    ]
    roles = find_columns(names, ("tag",), {})
    return Table(TableFile(path), None, names, columns, roles)
