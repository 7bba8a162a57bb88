"""A document's semantic graph (the SEAL paper, section V-B1)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hgbench.text.roles import RoleTuple
from hgbench.text.sentences import Sentence, as_sentence, split_sentences


class Document(NamedTuple):
    title: str
    abstract: str

    @property
    def text(self) -> str:
        return f"{' '.join(self.title.split())}\n\n{self.abstract}"

    @classmethod
    def from_text(cls, text: str) -> "Document":
        """Parse the value of the `text` property."""
        title, _, abstract = text.partition("\n\n")
        return cls(title, abstract)

    def split_sentences(self) -> list[Sentence]:
        """Return the title, followed by the sentences of the abstract."""
        return [as_sentence(self.title), *split_sentences(self.abstract)]


class SemanticGraph(NamedTuple):
    """Node 0 is the title and node 1 the abstract; the tuples' elements follow in order."""

    roles: list[str]
    texts: list[str]
    edges: np.ndarray
    features: np.ndarray


def build_semantic_graph(
    sentences: Sequence[Sentence],
    tuples: Sequence[Sequence[RoleTuple]],
    vectors: Sequence[np.ndarray],
) -> SemanticGraph:
    """Build a document's graph from its `sentences` (title first), `tuples` and word `vectors`."""
    words = [word for sentence in sentences for word in sentence.words]
    start = len(sentences[0].spans)
    roles = ["title", "abstract"]
    spans = [(0, start), (start, len(words))]
    groups = [0, 1]
    texts = [sentences[0].text, " ".join(sentence.text for sentence in sentences[1:])]
    for sentence, sentence_tuples in zip(sentences[1:], tuples[1:], strict=True):
        for elements in sentence_tuples:
            groups += [groups[-1] + 1] * len(elements)
            roles += [element.role for element in elements]
            spans += [(start + element.start, start + element.stop) for element in elements]
            texts += [sentence.get_phrase(element.start, element.stop) for element in elements]
        start += len(sentence.spans)
    starts, stops = np.array(spans).T
    stacked = np.concatenate([np.zeros((1, vectors[0].shape[1]), np.float32), *vectors])
    prefix_sums = stacked.cumsum(0, dtype=np.float64)
    features = (prefix_sums[stops] - prefix_sums[starts]) / (stops - starts).clip(1)[:, None]
    adjacency = np.equal.outer(groups, groups) | _find_overlapping_spans(words, spans)
    return SemanticGraph(
        roles, texts, np.argwhere(np.triu(adjacency, 1)), features.astype(np.float32)
    )


def _find_overlapping_spans(words: list[str], spans: list[tuple[int, int]]) -> np.ndarray:
    """Mark the pairs of `spans` that share more than half of the smaller one's distinct words.

    Case and punctuation are ignored.
    """
    vocabulary, word_ids = np.unique([word.casefold() for word in words], return_inverse=True)
    incidence = np.zeros((len(spans), len(vocabulary)), np.float32)
    for node, (start, stop) in enumerate(spans):
        incidence[node, word_ids[start:stop]] = 1
    incidence *= np.array([any(map(str.isalnum, word)) for word in vocabulary], np.float32)
    sizes = incidence.sum(1)
    return 2 * (incidence @ incidence.T) > np.minimum.outer(sizes, sizes)
