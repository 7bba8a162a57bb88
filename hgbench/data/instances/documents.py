"""Linked documents as semantic graphs, in two stages: before and after the encoder."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hgbench.core.graph import HierarchicalGraph
from hgbench.data.build_result import BuildResult
from hgbench.text.semantic import Document

_INSTANCE_LEVEL_FIELDS = (
    "links",
    "y",
    "class_names",
    "ids",
    "instance_features",
    "instance_feature_names",
)


def build_unencoded_graph(
    documents: Sequence[Document], links: Any, y: Any, **fields: Any
) -> HierarchicalGraph:
    """Build a graph of the texts, links and labels, whose instances have no nodes yet."""
    texts = [document.text for document in documents]
    return HierarchicalGraph.from_edges(
        np.zeros(len(texts), int), (), links, y, texts=texts, **fields
    )


def encode_documents(
    graph: HierarchicalGraph,
    encoder: str,
    allennlp: str | Path | None,
    device: str | None = None,
    keep: bool = True,
) -> HierarchicalGraph:
    """Replace the empty instances of `graph` with the semantic graphs of its texts."""
    from hgbench.text.pipeline import Parser, semantic_graphs

    documents = [Document.from_text(text) for text in graph.texts or ()]
    encoded = semantic_graphs(documents, Parser(encoder, allennlp or None, device), keep)
    return replace(encoded, **{name: getattr(graph, name) for name in _INSTANCE_LEVEL_FIELDS})


def defer_encoding(graph: HierarchicalGraph, encoder: str, allennlp: str) -> BuildResult:
    """Return `graph` with `encode_documents` as its postprocessing step."""
    return BuildResult(
        graph, postprocess=partial(encode_documents, encoder=encoder, allennlp=allennlp, keep=False)
    )
