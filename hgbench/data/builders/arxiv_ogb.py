"""A linked sample of ogbn-arxiv with the class counts of the SEAL paper."""

import io
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from hgbench.core.sparse import as_csr, to_undirected
from hgbench.data.build_result import BuildResult
from hgbench.data.builders.arxiv import CATEGORIES
from hgbench.data.builders.checks import check_counts
from hgbench.data.catalogue import Entry
from hgbench.data.downloads import fetch_source
from hgbench.data.instances.documents import build_unencoded_graph, defer_encoding
from hgbench.system.archives import iterate_members
from hgbench.text.semantic import Document

OGB_LABELS = (10, 30, 28, 24, 16)
"""The OGB label of each of `CATEGORIES`."""


def build(
    entry: Entry, encoder: str, allennlp: str, class_sizes: list[int], papers: int, citations: int
) -> BuildResult:
    archive, abstracts = map(fetch_source, entry.sources)
    filenames = "edge.csv.gz", "node-label.csv.gz", "nodeidx2paperid.csv.gz"
    files = {
        path.name: content
        for path, content in iterate_members(archive, lambda path: path.name in filenames)
    }
    check_counts(entry, {"tables": (sorted(files), sorted(filenames))})
    edges, labels, ids = (
        pd.read_csv(io.BytesIO(files[name]), compression="gzip", header=header).to_numpy()
        for name, header in zip(filenames, (None, None, 0), strict=True)
    )
    check_counts(entry, {"papers": (len(labels), papers), "citations": (len(edges), citations)})
    y = pd.Index(OGB_LABELS).get_indexer(pd.Index(labels[:, 0]))
    links = to_undirected(edges, len(labels))
    sample_indices = sample_breadth_first(links, y, class_sizes)
    paper_ids = [str(paper) for paper in ids[sample_indices, 1]]
    documents = _read_documents(abstracts, set(paper_ids))
    sampled_class_sizes = np.bincount(y[sample_indices], minlength=len(CATEGORIES)).tolist()
    check_counts(
        entry,
        {
            "classes": (sampled_class_sizes, class_sizes),
            "abstracts": (len(documents), len(sample_indices)),
        },
    )
    graph = build_unencoded_graph(
        [documents[paper] for paper in paper_ids],
        as_csr(links[sample_indices][:, sample_indices]),
        y[sample_indices],
        class_names=CATEGORIES,
        ids=paper_ids,
    )
    return defer_encoding(graph, encoder, allennlp)


def sample_breadth_first(
    links: sparse.csr_array, y: np.ndarray, class_sizes: Sequence[int]
) -> np.ndarray:
    """Sample `class_sizes[c]` papers of each class c by breadth-first search along citations.

    The search restarts from a random paper whenever the queue is empty.
    """
    rng = np.random.RandomState(0)
    remaining_counts = list(class_sizes)
    is_sampled = np.zeros(len(y), bool)
    for start in rng.permutation(np.flatnonzero(y >= 0)):
        queue = deque([start])
        while queue:
            paper = queue.popleft()
            if y[paper] >= 0 and remaining_counts[y[paper]] and not is_sampled[paper]:
                is_sampled[paper] = True
                remaining_counts[y[paper]] -= 1
                neighbours = links.indices[links.indptr[paper] : links.indptr[paper + 1]]
                queue.extend(rng.permutation(neighbours))
    return np.flatnonzero(is_sampled)


def _read_documents(path: Path, paper_ids: set[str]) -> dict[str, Document]:
    documents = {}
    for _, content in iterate_members(path, lambda name: name.name == "titleabs.tsv"):
        for line in io.BytesIO(content):
            paper_id, _, remainder = line.decode(errors="replace").rstrip("\r\n").partition("\t")
            if paper_id in paper_ids:
                title, _, abstract = remainder.partition("\t")
                documents[paper_id] = Document(title, abstract)
    return documents
