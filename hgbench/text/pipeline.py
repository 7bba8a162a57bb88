"""Convert documents to semantic graphs in chunks, which bounds memory and allows resuming."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
from filelock import FileLock

from hgbench.core.errors import HGBenchError
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import compute_offsets
from hgbench.system.files import compute_file_digest
from hgbench.system.paths import get_cache_directory
from hgbench.system.progress import log_message, track_progress
from hgbench.system.sources import compute_source_digest
from hgbench.text import DEFAULT_ENCODER, MAX_DOCUMENT_LENGTH, TAGGER_WEIGHTS_PATH
from hgbench.text.allennlp import AllenNLPOutput
from hgbench.text.encoder import Encoder
from hgbench.text.parse_cache import ParseCache, evict_expired_chunks
from hgbench.text.semantic import Document, SemanticGraph, build_semantic_graph
from hgbench.text.tagger import LAYERS, Tagger, check_bert_weights

_CHARACTERS_PER_CHUNK = 120_000


class Parser:
    """Parses documents into semantic graphs. The models are loaded on first use.

    `encoder` computes the node features. The tagger always uses the BERT that it was trained on,
    and is skipped if `allennlp` is the path of a file of AllenNLP's predictions.
    """

    def __init__(
        self,
        encoder: str = DEFAULT_ENCODER,
        allennlp: str | Path | None = None,
        device: str | None = None,
    ) -> None:
        self.encoder_name = encoder
        self.device = device
        self.allennlp = None if allennlp is None else Path(allennlp)

    @cached_property
    def bert(self) -> Encoder:
        return Encoder(os.environ.get("HGBENCH_BERT") or DEFAULT_ENCODER, self.device)

    @cached_property
    def encoder(self) -> Encoder:
        is_bert = self.encoder_name == DEFAULT_ENCODER
        return self.bert if is_bert else Encoder(self.encoder_name, self.device)

    @cached_property
    def tagger(self) -> Tagger:
        check_bert_weights(self.bert.model)
        return Tagger.load().to(self.bert.device)

    @cached_property
    def predictions(self) -> AllenNLPOutput | None:
        return None if self.allennlp is None else AllenNLPOutput(self.allennlp)

    def parse(self, documents: Sequence[Document]) -> list[SemanticGraph]:
        document_sentences = [document.split_sentences() for document in documents]
        sentences = [sentence for group in document_sentences for sentence in group]
        in_abstract = [index > 0 for group in document_sentences for index in range(len(group))]
        words = [sentence.words for sentence in sentences]
        if self.predictions is None:
            tagger = self.tagger  # Validates BERT before `LAYERS` indexes its hidden states.
            vectors = self.bert.encode(words, LAYERS)
            tagger_inputs = [
                vector.inner if is_tagged else vector.inner[:0]
                for vector, is_tagged in zip(vectors, in_abstract, strict=True)
            ]
            tuples = [list(frames.values()) for frames in tagger.predict_tuples(tagger_inputs)]
        else:
            tuples = [
                self.predictions.get_tuples(sentence) if is_tagged else []
                for sentence, is_tagged in zip(sentences, in_abstract, strict=True)
            ]
        if self.predictions is not None or self.encoder is not self.bert:
            vectors = self.encoder.encode(words)
        features = [vector.features.numpy() for vector in vectors]
        offsets = compute_offsets([len(group) for group in document_sentences])
        return [
            build_semantic_graph(sentences[start:stop], tuples[start:stop], features[start:stop])
            for start, stop in pairwise(offsets)
        ]

    def compute_cache_key(self) -> str:
        """Hash everything except the documents that affects the graphs."""
        digest = hashlib.sha256()
        for model in (self.encoder_name, os.environ.get("HGBENCH_BERT") or DEFAULT_ENCODER):
            file_stats = [path.stat() for path in sorted(Path(model).glob("*"))]
            digest.update(
                f"{model}{[(stat.st_size, stat.st_mtime_ns) for stat in file_stats]}".encode()
            )
        tagger_digest = compute_file_digest(self.allennlp or TAGGER_WEIGHTS_PATH)
        digest.update(f"{tagger_digest}{compute_source_digest('text')}".encode())
        return digest.hexdigest()[:20]


def semantic_graphs(
    documents: Sequence[tuple[str, str]], parser: Parser | None = None, keep: bool = True
) -> HierarchicalGraph:
    """Build an instance for each (title, abstract) pair, without links or labels.

    Parsed documents are cached, so a later call parses only new documents.

    Args:
        documents: Pairs of a title and an abstract; either may be empty.
        parser: By default, BERT and hgbench's tagger.
        keep: If False, the documents are cached only until the call has succeeded.
    """
    parser = parser or Parser()
    all_documents = [Document(*document) for document in documents]
    lengths = np.array(
        [len(document.title) + len(document.abstract) for document in all_documents], dtype=np.int64
    )
    if not all_documents:
        raise HGBenchError("documents must not be empty.")
    if lengths.max() > MAX_DOCUMENT_LENGTH:
        raise HGBenchError(
            f"Document {lengths.argmax() + 1} has {lengths.max():,} characters; the limit is "
            f"{MAX_DOCUMENT_LENGTH:,}. Split it, or keep its abstract."
        )
    suffix = "" if keep else "-unfinished"
    directory = get_cache_directory() / "text" / (parser.compute_cache_key() + suffix)
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.with_suffix(".lock")):
        cache = ParseCache(directory)
        unique = list(dict.fromkeys(all_documents))
        uncached = [document for document in unique if document not in cache]
        if hit_count := len(unique) - len(uncached):
            log_message(f"{hit_count:,} documents were parsed before; {len(uncached):,} are new.")
        for chunk in track_progress(_split_into_chunks(uncached), "Parsing documents"):
            cache.add(chunk, parser.parse(chunk))
        cache.record_use(unique)
        graph = cache.load_graph(all_documents)
        if not keep:
            shutil.rmtree(directory, ignore_errors=True)
        evict_expired_chunks(directory.parent)
    return graph


def _split_into_chunks(documents: list[Document]) -> list[list[Document]]:
    lengths = np.array([len(document.text) + 100 for document in documents], np.int64)
    sizes = np.bincount(np.cumsum(lengths) // _CHARACTERS_PER_CHUNK)
    remaining = iter(documents)
    return [list(islice(remaining, size)) for size in sizes if size]
