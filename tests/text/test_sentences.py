import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hgbench import HGBenchError
from hgbench.text.allennlp import AllenNLPOutput, write_sentences
from hgbench.text.roles import Element, decode_bio_tags
from hgbench.text.semantic import Document, build_semantic_graph
from hgbench.text.sentences import as_sentence, split_sentences
from hgbench.text.tagger import decode_viterbi


@pytest.mark.parametrize(
    "sentences",
    [
        ["We use tools, e.g. BERT and GPT.", "They work."],
        ["Smith et al. (2019) and Li et. al. Show it.", "So do we."],
        ["It gains 3.5% on v2.0.", "Is it so?", "Yes!"],
        ["Let $x = 1. Y$ hold.", "$n$ grows."],
        ["It costs $5.", "Others cost $7."],
        ["As P. J. Huber says, it has size V.", "We agree."],
        ["See Kim [Ann. Statist. 28 (2000) 14].", "It is i.i.d. Gaussian."],
        ['He said "stop."', "Then he left (for good).", "See https://a.org/b.html."],
        ["They are cats, dogs, etc.", "The rest are not."],
        ["We grew Bacillus sp. B12 at ca. 30 degrees.", "See Thm. 3 and Prop. 2.1 for it."],
        ["The film was cooled to 4 K.", "Measurements took 5 ms.", "20 of them failed."],
        ["The effect was seen before.12", "Later work disputed it.3,4", "We do not."],
        ["We tested it.", "30 runs agree.", "They use ASP.NET and v2.10 Beta."],
        ["Two tasks: 1. Find it; 2. Use it."],
    ],
)
def test_sentence_boundaries_are_detected(sentences):
    assert [sentence.text for sentence in split_sentences(" ".join(sentences))] == sentences


def test_sentences_split_without_separating_space():
    sentences = split_sentences("AIMS: Little is known.METHODS: We ran a trial.Half came.")
    assert [s.text for s in sentences] == [
        "AIMS: Little is known.",
        "METHODS: We ran a trial.",
        "Half came.",
    ]


def test_hyphenated_words_are_single_tokens():
    words = as_sentence("We fine-tune on held-out, state-of-the-art data -- twice - here").words
    assert "|".join(words) == "We|fine-tune|on|held-out|,|state-of-the-art|data|--|twice|-|here"


def test_blank_line_ends_sentence_but_line_break_does_not():
    assert [s.text for s in split_sentences("Hard line\nBreaks flow\r\non\n\nNew part")] == [
        "Hard line Breaks flow on",
        "New part",
    ]


def test_contractions_numbers_and_latex_are_tokenised():
    words = as_sentence(r"We don't lose Bob's 3.5% in \emph{$O(n^2)$}, e.g. here.").words
    assert "|".join(words) == r"We|do|n't|lose|Bob|'s|3.5|%|in|\emph|{|$O(n^2)$|}|,|e.g.|here|."


@given(st.text(st.sampled_from("aB1.$ \n?(é)'中。\\"), max_size=60))
def test_tokenisation_preserves_all_characters(text):
    words = [word for sentence in split_sentences(text) for word in sentence.words]
    assert "".join("".join(words).split()) == "".join(text.split())


def test_bio_tags_decode_to_spans():
    assert decode_bio_tags(["B-A", "I-A", "B-A", "O", "I-A", "I-B"]) == [
        ("A", 0, 2),
        ("A", 2, 3),
        ("A", 4, 5),
        ("B", 5, 6),
    ]


def test_viterbi_returns_valid_path():
    tags = ["O", "B-A", "I-A", "B-V", "I-V"]
    scores = np.array([[[2, 1, 9, 9, 0], [0, 0, 5, 0, 0], [9, 0, 0, 0, 0], [1, 0, 9, 9, 0]]], float)
    assert [tags[tag] for tag in decode_viterbi(scores, [2], tags)[0]] == ["B-A", "I-A", "B-V", "O"]


def test_edges_connect_same_tuple_and_overlapping_spans():
    sentences = Document(
        "Small Graph Models", "We train graph models. Large graph networks beat us."
    ).split_sentences()
    tuples = [
        [],
        [[Element("ARG0", 0, 1), Element("V", 1, 2), Element("ARG1", 2, 4)]],
        [[Element("ARG0", 0, 3), Element("V", 3, 4)]],
    ]
    vectors = [np.arange(len(sentence.spans), dtype="f")[:, None] for sentence in sentences]
    graph = build_semantic_graph(sentences, tuples, vectors)
    assert graph.texts[2:] == ["We", "train", "graph models", "Large graph networks", "beat"]
    assert graph.roles == ["title", "abstract", "ARG0", "V", "ARG1", "ARG0", "V"]
    same_tuple = {(2, 3), (2, 4), (3, 4), (5, 6)}
    # The title shares 2 of 3 words with the abstract. Nodes 4 and 5 share exactly half: no edge.
    overlap = {(0, 1), (0, 4), (1, 2), (1, 3), (1, 4), (1, 5), (1, 6)}
    assert set(map(tuple, graph.edges.tolist())) == same_tuple | overlap
    np.testing.assert_allclose(graph.features[:, 0], [1, 25 / 11, 0, 1, 2.5, 1, 3])


def test_allennlp_formats_align_by_characters():
    path = Path("srl.jsonl")
    document = Document("Title", "We cannot beat $n + 1$. Wow!")
    assert write_sentences([document], path) == 2
    assert json.loads(path.read_text().splitlines()[0]) == {"sentence": "We cannot beat $n + 1$."}
    words = ["We", "can", "not", "beat", "$", "n", "+", "1$.", " "]
    tags = ["B-ARG0", "B-ARGM-MOD", "B-ARGM-NEG", "B-V", "B-ARG1", "I-ARG1", "O", "O", "O"]
    lines = [
        {"verbs": [], "words": ["Wow", "!"]},
        {"words": words, "verbs": [{"verb": "beat", "description": "", "tags": tags}]},
    ]
    path.write_text("\ufeff" + "\r\n\r\n".join(map(json.dumps, lines)), encoding="utf-8")
    output = AllenNLPOutput(path)
    (_, first, second) = document.split_sentences()
    assert [first.get_phrase(*element[1:]) for element in output.get_tuples(first)[0]] == [
        "We",
        "cannot",
        "cannot",
        "beat",
        "$n + 1$",
    ]
    assert output.get_tuples(second) == []
    with pytest.raises(HGBenchError, match="no prediction for the sentence 'Other'"):
        output.get_tuples(as_sentence("Other"))


def test_allennlp_input_is_rejected_as_output():
    path = Path("srl.jsonl")
    path.write_text('{"sentence": "input, not output"}')
    with pytest.raises(HGBenchError, match="line 1"):
        AllenNLPOutput(path)
