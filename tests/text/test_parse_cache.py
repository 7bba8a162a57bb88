"""The parse cache expires each document separately."""

import os

import numpy as np
import pytest

from hgbench.text.pipeline import Parser, semantic_graphs
from hgbench.text.semantic import build_semantic_graph
from tests.helpers import assert_same_graph

DOCUMENTS = [("First", "Cats sleep."), ("Second", "Private note."), ("Third", "Dogs bark loudly.")]


@pytest.fixture
def fake_parser(monkeypatch):
    """Return a parser without models, which records the titles that it parses."""
    parser = Parser()
    parser.titles = []
    rng = np.random.default_rng(0)

    def parse_document(document):
        parser.titles.append(document.title)
        sentences = document.split_sentences()
        features = [rng.random((len(sentence.words), 4), np.float32) for sentence in sentences]
        return build_semantic_graph(sentences, [[] for _ in sentences], features)

    monkeypatch.setattr(parser, "parse", lambda chunk: list(map(parse_document, chunk)))
    return parser


def backdate_cache(home, days):
    for path in home.rglob("*.npz"):
        modified = path.stat().st_mtime - days * 24 * 3600
        os.utime(path, (modified, modified))


@pytest.mark.parametrize("intervals", [[200], [50, 50]])
def test_unused_text_expires_while_its_chunk_is_in_use(fake_parser, home, intervals):
    semantic_graphs(DOCUMENTS, fake_parser)
    for days in intervals:
        backdate_cache(home, days)
        semantic_graphs(DOCUMENTS[::2], fake_parser)
    content = b"".join(path.read_bytes() for path in home.rglob("*.npz"))
    assert b"Cats sleep" in content
    assert b"Private note" not in content


def test_split_chunk_preserves_unexpired_documents(fake_parser, home):
    expected = semantic_graphs(DOCUMENTS, fake_parser)
    backdate_cache(home, 80)
    semantic_graphs(DOCUMENTS[::2], fake_parser)
    assert_same_graph(semantic_graphs(DOCUMENTS, fake_parser), expected)
    assert fake_parser.titles == ["First", "Second", "Third"]
