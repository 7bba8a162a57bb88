from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import hgbench
from hgbench.maintenance.tagger_training import encode_sentences, score_tagger, train_tagger
from hgbench.text import pipeline
from hgbench.text.encoder import Encoder
from hgbench.text.propbank import read_propbank
from hgbench.text.semantic import Document
from hgbench.text.tagger import TAGGER_WEIGHTS_PATH, Tagger
from tests.helpers import assert_same_graph

pytestmark = pytest.mark.xdist_group("bert")
SIMPLE_DOCUMENT = Document("A title", "The cat chased a mouse yesterday.")


def test_tagger_labels_simple_sentence(parser):
    (graph,) = parser.parse([SIMPLE_DOCUMENT])
    assert list(zip(graph.roles, graph.texts, strict=True))[2:] == [
        ("ARG0", "The cat"),
        ("V", "chased"),
        ("ARG1", "a mouse"),
        ("ARGM-TMP", "yesterday"),
    ]


def test_tagger_weights_fit_size_limit():
    assert TAGGER_WEIGHTS_PATH.stat().st_size <= 5e6


def test_word_vector_is_mean_of_token_vectors(parser):
    bert = parser.bert
    words = ["unhappiest", "graphlets", "win"]
    inputs = bert.tokenizer(words, is_split_into_words=True, return_tensors="pt")
    with torch.no_grad():
        states = bert.model(**inputs).last_hidden_state[0].float()
    expected = [
        states[[word_id == word for word_id in inputs.word_ids()]].mean(0) for word in range(3)
    ]
    torch.testing.assert_close(bert.encode([words])[0].features, torch.stack(expected))


def test_edge_case_texts_give_valid_untruncated_graphs(parser):
    long_abstract = "We count " + "graphlets " * 300 + "and zebras"
    abstracts = [
        "No verb here.",
        "It is.",
        r"We bound $\sum_i x_i^2$ by \emph{one}.",
        "图神经网络。Привет \u200b",
        "",
        long_abstract,
    ]
    graph = pipeline.semantic_graphs([("", abstract) for abstract in abstracts], parser)
    assert graph.sizes[[0, 4]].tolist() == [2, 2]
    assert np.isfinite(graph.features).all()
    assert graph.node_texts[int(graph.offsets[5]) + 1] == long_abstract
    assert len(parser.bert.tokenizer(long_abstract).input_ids) > 512
    assert parser.bert.encode([long_abstract.split()])[0].features.norm(dim=1).min() > 1


def test_interrupted_build_resumes(parser, home, monkeypatch):
    monkeypatch.setattr(pipeline, "_CHARACTERS_PER_CHUNK", 100)
    documents = [(f"Title {n}", SIMPLE_DOCUMENT.abstract) for n in range(3)]
    parse = parser.parse
    parsed_titles = []
    expected = pipeline.semantic_graphs(documents, parser, keep=False)
    assert not list(home.rglob("*.npz"))

    def parse_with_interrupt(chunk):
        parsed_titles.append(chunk[0].title)
        if len(parsed_titles) == 3:
            raise KeyboardInterrupt
        return parse(chunk)

    monkeypatch.setattr(parser, "parse", parse_with_interrupt)
    with pytest.raises(KeyboardInterrupt):
        pipeline.semantic_graphs(documents, parser)
    assert_same_graph(pipeline.semantic_graphs(documents, parser), expected)
    assert parsed_titles == ["Title 0", "Title 1", "Title 2", "Title 2"]


def test_second_call_parses_only_uncached_documents(parser, home, monkeypatch):
    cached_documents = [SIMPLE_DOCUMENT, Document("Other", "We fine-tune on held-out data.")]
    new_document = Document("New", "Dogs bark.")
    parse = parser.parse
    parsed = []
    first = pipeline.semantic_graphs(cached_documents, parser)
    assert not {"fine", "tune", "held", "out"} & set(first.node_texts)
    monkeypatch.setattr(parser, "parse", lambda chunk: parsed.extend(chunk) or parse(chunk))
    second = pipeline.semantic_graphs(
        [cached_documents[1], new_document, cached_documents[0], new_document], parser
    )
    # Windows could not delete a mapped file that has a name.
    assert {path.suffix for path in home.rglob("*") if path.is_file()} <= {".npz", ".lock"}
    assert parsed == [new_document]
    assert_same_graph(replace(second.select([2, 0]), ids=first.ids), first)
    assert_same_graph(*(replace(second.select([index]), ids=first.ids[:1]) for index in (1, 3)))
    for path in home.rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:100])
    assert_same_graph(pipeline.semantic_graphs(cached_documents, parser), first)


def test_custom_encoder_changes_features_but_not_tuples(parser):
    from transformers import BertConfig, BertModel

    BertModel(
        BertConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    ).save_pretrained("tiny")
    parser.bert.tokenizer.save_pretrained("tiny")
    custom_parser = pipeline.Parser("tiny", device="cpu")
    custom_parser.bert = parser.bert
    (default_graph,) = parser.parse([SIMPLE_DOCUMENT])
    (custom_graph,) = custom_parser.parse([SIMPLE_DOCUMENT])
    assert (custom_graph.texts, custom_graph.features.shape) == (default_graph.texts, (6, 8))


def test_empty_encoder_directory_is_rejected():
    Path("empty").mkdir()
    with pytest.raises(hgbench.HGBenchError, match="could not be loaded"):
        Encoder("empty")


def test_packaged_weights_reach_documented_scores(parser, samples):
    sentences = read_propbank(samples / "propbank")["test"]
    assert sum(len(sentence.frames) for sentence in sentences) == 3652
    scores = score_tagger(
        parser.tagger, encode_sentences(parser.bert, sentences[::4]), sentences[::4]
    )
    # Only a quarter of the test set is scored, for speed, so the bounds are slightly wider.
    assert scores["span_f1"] > 79
    assert scores["predicate_f1"] > 96


def test_training_fits_small_subset(parser, samples, monkeypatch):
    dev = read_propbank(samples / "propbank")["dev"]
    subset = [sentence for sentence in dev if len(sentence.words) == 8 and sentence.frames][:20]
    monkeypatch.setattr(
        "hgbench.maintenance.tagger_training.read_propbank",
        lambda _: dict.fromkeys(("train", "dev", "test"), subset),
    )
    assert train_tagger(Path(), Path("tagger.safetensors"), epochs=25)["span_f1"] > 50
    assert "B-V" in Tagger.load(Path("tagger.safetensors")).tags
