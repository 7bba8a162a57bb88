"""The input and output of AllenNLP's `semantic_role_labeling` predictor."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from hgbench.core.errors import HGBenchError
from hgbench.system.outputs import write_text_output
from hgbench.text.roles import Element, RoleTuple, decode_bio_tags
from hgbench.text.semantic import Document
from hgbench.text.sentences import Sentence


def write_sentences(documents: Iterable[Document], path: Path) -> int:
    """Write a `{"sentence": …}` line for each sentence of each abstract. Return the line count."""
    lines = [
        json.dumps({"sentence": sentence.text}) + "\n"
        for document in documents
        for sentence in document.split_sentences()[1:]
    ]
    write_text_output(path, "".join(lines), replaceable=False)
    return len(lines)


class AllenNLPOutput:
    """Predictions keyed by their sentence's characters, because AllenNLP tokenises differently."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._predictions: dict[str, tuple[np.ndarray, list[RoleTuple]]] = {}
        with path.open(encoding="utf-8-sig", errors="replace") as lines:
            for line_number, line in enumerate(lines, 1):
                if line.strip():
                    self._parse_line(line_number, line)

    def _parse_line(self, line_number: int, line: str) -> None:
        try:
            prediction = json.loads(line)
            words = ["".join(word.split()) for word in prediction["words"]]
            tags = [verb["tags"] for verb in prediction["verbs"]]
            if any(len(verb_tags) != len(words) for verb_tags in tags):
                raise ValueError("a verb must have one tag per word")
            tuples = [decode_bio_tags(verb_tags) for verb_tags in tags]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise HGBenchError(
                f'{self._path}, line {line_number}, is not a prediction with "words" and "verbs" '
                f"({type(error).__name__}: {error}). Use the file named by allennlp's "
                "--output-file."
            ) from error
        self._predictions["".join(words)] = np.cumsum([0, *map(len, words)]), tuples

    def get_tuples(self, sentence: Sentence) -> list[RoleTuple]:
        """Return the tuples of `sentence`, with each span expanded to hgbench's word boundaries."""
        words = ["".join(word.split()) for word in sentence.words]
        if (key := "".join(words)) not in self._predictions:
            raise HGBenchError(
                f"{self._path} has no prediction for the sentence {sentence.text!r}. "
                "Run AllenNLP on the whole file that `hgbench srl sentences` writes."
            )
        allennlp_offsets, tuples = self._predictions[key]
        word_offsets = np.cumsum([0, *map(len, words)])
        return [
            [
                Element(
                    role,
                    int(np.searchsorted(word_offsets, allennlp_offsets[start], "right")) - 1,
                    int(np.searchsorted(word_offsets, allennlp_offsets[stop])),
                )
                for role, start, stop in elements
                if allennlp_offsets[stop] > allennlp_offsets[start]
            ]
            for elements in tuples
        ]
