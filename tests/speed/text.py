"""The text pipeline against the paper's recipe."""

from hgbench.data.loading import load_unencoded_graph
from hgbench.text.pipeline import Parser
from hgbench.text.semantic import Document
from hgbench.text.sentences import as_sentence
from hgbench.text.tagger import LAYERS
from tests.speed.harness import Measurement, time_call


def measure():
    documents = [Document.from_text(text) for text in load_unencoded_graph("arxiv").texts[:100]]
    parser = Parser(device="cpu")
    parser.parse(documents[:5])
    hgbench_seconds, graphs = time_call(lambda: parser.parse(documents))
    # The recipe's BERT passes alone, batched by length at the same precision; its tagger is free.
    sentences = [
        sentence.words for document in documents for sentence in document.split_sentences()[1:]
    ]
    sentence_frames = parser.tagger.predict_tuples(
        [vectors.inner for vectors in parser.bert.encode(sentences, LAYERS)]
    )
    bert_inputs = [
        words for words, frames in zip(sentences, sentence_frames, strict=True) for _ in frames
    ]
    bert_inputs += [as_sentence(text).words for graph in graphs for text in graph.texts]
    peer_seconds, _ = time_call(lambda: parser.bert.encode(bert_inputs))
    note = str(parser.bert.model.dtype).removeprefix("torch.")
    yield Measurement(
        "semantic graphs of 100 abstracts",
        hgbench_seconds,
        "BERT per predicate and per node",
        peer_seconds,
        "4x",
        note,
    )
