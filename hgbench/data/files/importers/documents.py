"""`hgbench import documents`: convert texts to semantic graphs."""

import re
from pathlib import Path

import numpy as np

from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.data.files.importers.finalisation import finalise_import
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.links import read_links
from hgbench.data.files.importers.output_directory import check_output_directory
from hgbench.data.files.tables.columns import sort_unique_naturally
from hgbench.data.instances.documents import build_unencoded_graph, encode_documents
from hgbench.text import DEFAULT_ENCODER, MAX_DOCUMENT_LENGTH
from hgbench.text.semantic import Document


def read_documents(
    job: ImportJob, documents: Path, links: Path | None = None
) -> tuple[HierarchicalGraph, np.ndarray]:
    """Return the graph of the unparsed documents, and their labels."""
    job.register_files(documents=documents, links=links)
    is_positional = job.is_headerless("documents") and not job.get_column_mapping("documents")
    required = ("id", "text", "label") if is_positional else ("id",)
    optional = [role for role in ("title", "abstract", "text", "label") if role not in required]
    table = job.read_table("documents", documents, required, optional)
    body_roles = [role for role in ("abstract", "text") if role in table]
    if not body_roles and "title" not in table:
        raise HGBenchError(
            f"{documents} needs a column text, or the columns title and abstract; it has "
            f"{', '.join(table.names)}. Name it with --columns documents:text=NAME."
        )
    if len(body_roles) == 2:
        job.drop_log.append(f"the column text of {documents}, since it has an abstract")
    ids = sort_unique_naturally(table["id"].values)
    titles, abstracts, labels = (
        job.get_instance_values(table, "id", role, ids)
        if role in table
        else np.full(len(ids), "", object)
        for role in ("title", (body_roles or ["text"])[0], "label")
    )
    job.report_dropped(len(table) - len(ids), f"repeated rows of {documents}")
    texts = [
        Document(title, re.sub(r"\r\n?", "\n", abstract))
        for title, abstract in zip(titles, abstracts, strict=True)
    ]
    if len(empty_ids := ids.filter((titles == "") & (abstracts == ""))):
        job.read_log.append(
            f"{len(empty_ids):,} documents without text, such as {empty_ids[0].as_py()!r}"
        )
    for document_id, text in zip(ids.to_pylist(), texts, strict=True):
        if (length := len(text.title) + len(text.abstract)) > MAX_DOCUMENT_LENGTH:
            raise HGBenchError(
                f"{documents}: {document_id!r} has {length:,} characters; the limit is "
                f"{MAX_DOCUMENT_LENGTH:,}."
            )
    return build_unencoded_graph(
        texts, read_links(job, links, ids), None, ids=ids.to_pylist()
    ), labels


def import_documents(
    job: ImportJob,
    documents: Path,
    links: Path | None = None,
    encoder: str = DEFAULT_ENCODER,
    allennlp: Path | None = None,
    device: str | None = None,
) -> Dataset:
    check_output_directory(job.out)
    graph, labels = read_documents(job, documents, links)
    return finalise_import(
        job, graph, labels, lambda labelled: encode_documents(labelled, encoder, allennlp, device)
    )
