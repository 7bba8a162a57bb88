"""A corpus as one graph of documents and words (Yao, Mao and Luo, 2019)."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
from scipy import sparse

from hgbench.core.dataset import Split
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import mark_symmetric
from hgbench.data.build_result import BuildResult
from hgbench.data.catalogue import Entry
from hgbench.data.downloads import fetch_source
from hgbench.data.splits import draw_splits, shuffle_stratified
from hgbench.ops.cooccurrence import build_text_links

_MIN_WORD_COUNT = 5
# The words of NLTK's English stop list that can remain once clitics are split off.
_STOP_WORDS = frozenset(
    """a about above after again against ain all am an and any are aren as at be because been
    before being below between both but by can couldn d did didn do does doesn doing don down during
    each few for from further had hadn has hasn have haven having he her here hers herself him
    himself his how i if in into is isn it its itself just ll m ma me mightn more most mustn my
    myself needn no nor not now o of off on once only or other our ours ourselves out over own re s
    same shan she should shouldn so some such t than that the their theirs them themselves then
    there these they this those through to too under until up ve very was wasn we were weren what
    when where which while who whom why will with won wouldn y you your yours yourself
    yourselves""".split()  # noqa: SIM905
)


def build(entry: Entry, window: int, raw: bool) -> BuildResult:
    # Latin-1 has characters that `splitlines` would treat as line breaks.
    index, corpus = (
        fetch_source(source).read_bytes().decode("latin-1").removesuffix("\n").split("\n")
        for source in entry.sources
    )
    ids, subset_names, labels = zip(*(line.strip().split("\t") for line in index), strict=True)
    documents = tokenise_corpus(corpus) if raw else [line.split() for line in corpus]
    class_names, y = np.unique(labels, return_inverse=True)
    graph = build_text_graph(documents, window, y, class_names.tolist(), ids)
    test = np.flatnonzero([subset_name.endswith("test") for subset_name in subset_names])
    valid_size = (len(y) - len(test)) // 10
    # `draw_splits` stratifies the subset that it draws first, so use that one for validation.
    valid, remainder, _ = draw_splits(y, valid_size, len(y), test, count=1)[0]
    train = shuffle_stratified(remainder, y, np.random.RandomState(0))
    return BuildResult(graph, (Split(train, np.sort(valid), test),))


def tokenise_corpus(texts: Sequence[str]) -> list[list[str]]:
    """Split `texts` into lower-case words, clitics and punctuation, without rare or stop words."""
    clitic_or_punctuation = re.compile(r"('s|'ve|n't|'re|'d|'ll)|([(),!?])")
    documents = [
        clitic_or_punctuation.sub(
            lambda match: f" {match[1]}" if match[1] else f" {match[2]} ",
            re.sub(r"[^A-Za-z0-9(),!?'`]", " ", text),
        )
        .lower()
        .split()
        for text in texts
    ]
    word_counts = Counter(chain.from_iterable(documents))
    frequent_words = {word for word, count in word_counts.items() if count >= _MIN_WORD_COUNT}
    vocabulary = frequent_words - _STOP_WORDS
    return [[word for word in document if word in vocabulary] for document in documents]


def build_text_graph(
    documents: Sequence[Sequence[str]],
    window: int = 20,
    y: np.ndarray | None = None,
    class_names: Sequence[str] | None = None,
    ids: Sequence[str] | None = None,
) -> HierarchicalGraph:
    """Build a graph of the documents, then the sorted unlabelled words, with identity features."""
    vocabulary = sorted(set(chain.from_iterable(documents)))
    index_by_word = {word: index for index, word in enumerate(vocabulary)}
    tokens = np.fromiter(map(index_by_word.__getitem__, chain.from_iterable(documents)), np.int32)
    lengths = np.array([len(document) for document in documents])
    instance_count = len(documents) + len(vocabulary)
    return HierarchicalGraph.from_edges(
        np.ones(instance_count, int),
        links=mark_symmetric(build_text_links(tokens, lengths, len(vocabulary), window)),
        y=None if y is None else np.append(y, np.full(len(vocabulary), -1)),
        class_names=class_names,
        ids=[*(ids or range(len(documents))), *(f"word:{word}" for word in vocabulary)],
        features=sparse.eye_array(instance_count, dtype=np.float32, format="csr"),
        texts=[" ".join(document) for document in documents] + [""] * len(vocabulary),
    )
