"""An on-disk cache of parsed documents, keyed by their text, with one chunk per file."""

import hashlib
import json
import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from hgbench.core.convert.instances import concatenate_edges
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import compute_offsets
from hgbench.core.strings import Strings
from hgbench.system.files import write_atomically
from hgbench.text.semantic import Document, SemanticGraph

_CHUNK_TTL_SECONDS = 90 * 24 * 3600
_USE_RESOLUTION_SECONDS = 24 * 3600
"""A chunk that was used more recently is not split, which limits fragmentation."""


class ParseCache:
    """The chunks of one parser, in one directory.

    A chunk's modification time is the time of the last use of every document in it.
    """

    def __init__(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self._directory = directory
        self._locations: dict[str, tuple[Path, int]] = {}
        self._document_counts: dict[Path, int] = {}
        for path in sorted(directory.glob("[!.]*.npz")):
            # The documents of a corrupt chunk are treated as cache misses.
            with suppress(BadZipFile, OSError, ValueError, EOFError), np.load(path) as chunk:
                self._index_chunk(path, chunk["keys"].tolist())

    def __contains__(self, document: Document) -> bool:
        return _compute_key(document) in self._locations

    def add(self, documents: Sequence[Document], graphs: Sequence[SemanticGraph]) -> None:
        keys = [_compute_key(document) for document in documents]
        structures = [[graph.roles, graph.texts, graph.edges.tolist()] for graph in graphs]
        self._write_chunk(keys, structures, [graph.features for graph in graphs])

    def record_use(self, documents: Sequence[Document]) -> None:
        """Reset the expiry of `documents`, but not of the other documents in their chunks."""
        used_indices: dict[Path, set[int]] = defaultdict(set)
        for document in documents:
            path, index = self._locations[_compute_key(document)]
            used_indices[path].add(index)
        for path, indices in used_indices.items():
            if len(indices) == self._document_counts[path]:
                os.utime(path)
            elif time.time() - path.stat().st_mtime > _USE_RESOLUTION_SECONDS:
                self._split_chunk(path, indices)

    def load_graph(self, documents: Sequence[Document]) -> HierarchicalGraph:
        """Load `documents` as one graph. To bound memory, features map an anonymous file."""
        requests: dict[Path, list[tuple[int, int]]] = defaultdict(list)
        for instance_index, document in enumerate(documents):
            path, document_index = self._locations[_compute_key(document)]
            requests[path].append((instance_index, document_index))
        structures: list[Any] = [None] * len(documents)
        node_offsets = {}
        for path, index_pairs in requests.items():
            with np.load(path) as chunk:
                chunk_structures = json.loads(chunk["outlines"].tobytes())
            node_offsets[path] = compute_offsets([len(roles) for roles, _, _ in chunk_structures])
            for instance_index, document_index in index_pairs:
                roles, texts, edges = chunk_structures[document_index]
                structures[instance_index] = roles, texts, np.array(edges, np.int32).reshape(-1, 2)
        graph = _join_structures(
            structures, Strings.from_values(document.text for document in documents)
        )
        with tempfile.TemporaryFile(dir=self._directory.parent) as stream:
            for path, index_pairs in requests.items():
                with np.load(path) as chunk:
                    features = chunk["features"]
                for instance_index, document_index in index_pairs:
                    stream.seek(int(graph.offsets[instance_index]) * features[0].nbytes)
                    start, stop = node_offsets[path][document_index : document_index + 2]
                    stream.write(features[start:stop].data)
            stream.flush()
            mapped_features = np.memmap(stream, np.float32, "r").reshape(graph.num_nodes, -1)
        # `from_edges` would read every page of the file in order to check it.
        return replace(graph, features=mapped_features)

    def _split_chunk(self, path: Path, used_indices: set[int]) -> None:
        """Replace a chunk with two. That of the unused documents keeps the modification time."""
        last_use = path.stat().st_mtime
        with np.load(path) as chunk:
            keys = chunk["keys"].tolist()
            structures = json.loads(chunk["outlines"].tobytes())
            offsets = compute_offsets([len(roles) for roles, _, _ in structures])
            features = np.split(chunk["features"], offsets[1:-1])
        unused_indices = set(range(len(keys))) - used_indices
        for indices, modified in ((unused_indices, last_use), (used_indices, time.time())):
            order = sorted(indices)
            split_path = self._write_chunk(
                [keys[i] for i in order],
                [structures[i] for i in order],
                [features[i] for i in order],
            )
            os.utime(split_path, (modified, modified))
        path.unlink()

    def _write_chunk(
        self, keys: list[str], structures: list[Any], features: list[np.ndarray]
    ) -> Path:
        path = self._directory / f"{hashlib.sha256(''.join(keys).encode()).hexdigest()[:20]}.npz"
        with write_atomically(path) as temporary_path:
            np.savez(
                temporary_path,
                keys=keys,
                outlines=np.frombuffer(json.dumps(structures).encode(), np.uint8),
                features=np.concatenate(features),
            )
        self._index_chunk(path, keys)
        return path

    def _index_chunk(self, path: Path, keys: list[str]) -> None:
        self._document_counts[path] = len(keys)
        self._locations |= {key: (path, index) for index, key in enumerate(keys)}


def evict_expired_chunks(cache_directory: Path) -> None:
    """Delete the chunks that have not been used for 90 days."""
    for path in cache_directory.glob("*/*.npz"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _CHUNK_TTL_SECONDS:
                path.unlink()


def _compute_key(document: Document) -> str:
    return hashlib.sha256(json.dumps(document).encode()).hexdigest()[:32]


def _join_structures(structures: list[Any], texts: Strings) -> HierarchicalGraph:
    roles, node_texts, edges = zip(*structures, strict=True)
    sizes = [len(values) for values in roles]
    tag_names, tags = np.unique([role for values in roles for role in values], return_inverse=True)
    return HierarchicalGraph.from_edges(
        sizes,
        concatenate_edges(edges, np.array(sizes)),
        node_tags=tags,
        node_tag_names=tag_names,
        texts=texts,
        node_texts=[text for values in node_texts for text in values],
    )
