"""Sentence splitting and word tokenisation for English scientific abstracts."""

import re
from dataclasses import dataclass

# Inline mathematics is one word. As in Pandoc, no space inside the dollars, unlike prices.
_MATH = r"\$\$.{1,300}?\$\$|\$[^\s$](?:[^$]{0,200}?[^\s$])?\$(?!\d)|\\\(.{1,200}?\\\)"
_ABBREVIATION = (
    r"(?:[A-Za-z]\.){2,}(?![A-Za-z])"
    r"|(?i:al|et|approx|cf|eg|ie|eqn?s?|etc|figs?|incl|refs?|resp|secs?|viz|vol|vs|wrt|pp)\."
    r"|(?:Dr|Mr|Mrs|Ms|Prof|St|Jr|Inc|Ltd|Proc|Phys|Rev|Lett|Ann|Trans|Conf)\."
    r"|[Nn]o\.(?= ?\d)"
)
_WORD = re.compile(
    rf"""{_MATH}
    | (?:https?://|www\.)[^\s{{}}]*[^\s{{}}.,;:!?)\]'"]
    | [\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+
    | {_ABBREVIATION.replace(" ", "[ ]")}
    | \\[A-Za-z]+ | \\[%&_\#$]
    | \d+(?:[.,:]\d+)+\w*
    | \w+(?=n['\u2019]t\b) | n['\u2019]t\b | (?<=\w)['\u2019](?:s|re|ve|ll|d|m)\b
    | [a-z]{{2,}}(?=\.\d{{1,3}}(?:[,\u2013-]\d{{1,3}})*[ ][A-Z])
    | \w+-(?:[A-Za-z]\.){{2,}}
    | \w+(?:\.[a-z\d]\w*|[-\u2010\u2011]\w+)*
    | \.{{2,}} | -{{2,}} | `` | ''
    | \S""",
    re.VERBOSE,
)
# Citations such as [Ann. Statist. 28 (2000) 1414] contain full stops that end no sentence.
_BRACKETED = re.compile(r"\[[^\[\]]{1,250}\]|\([^()]{1,150}\)")
_TERMINATORS = frozenset(".!?\u3002\uff01\uff1f")
_CLOSING_PUNCTUATION = frozenset([")", "]", "}", '"', "'", "''", "\u201d", "\u2019"])
# After an abbreviation or an initial, only a word that cannot be a name starts a sentence.
_SENTENCE_STARTERS = frozenset(
    ["The", "This", "These", "We", "Our", "In", "It", "However", "To", "For", "Here", "They"]
)
_FOOTNOTE = re.compile(r"\d{1,3}(?:[,-]\d{1,3})*")
# Patterns of unlisted abbreviations: no vowel, two letters, or as in "Prop".
_ABBREVIATION_SHAPE = re.compile(r"[b-df-hj-np-tv-xz]{2,4}|[^aeiou\W\d][aiu]|[A-Z][a-z]{1,3}")


@dataclass(frozen=True)
class Sentence:
    """A sentence, with the (start, end) character offsets of its words in `text`."""

    text: str
    spans: tuple[tuple[int, int], ...]

    @property
    def words(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]

    def get_phrase(self, start: int, stop: int) -> str:
        """Return the substring of `text` that covers words `start` to `stop - 1`."""
        return self.text[self.spans[start][0] : self.spans[stop - 1][1]]


def as_sentence(text: str) -> Sentence:
    """Tokenise all of `text` as one sentence, such as a title."""
    normalised = " ".join(text.split())
    return Sentence(normalised, tuple(match.span() for match in _WORD.finditer(normalised)))


def split_sentences(text: str) -> list[Sentence]:
    """Split `text`. A blank line ends a sentence; a single line break does not."""
    sentences = []
    for paragraph in map(as_sentence, re.split(r"\n\s*\n", text)):
        words = paragraph.words
        start = 0
        bracketed_offsets = {
            offset
            for match in _BRACKETED.finditer(paragraph.text)
            for offset in range(match.start() + 1, match.end())
        }
        for stop in range(1, len(words) + 1):
            if stop == len(words) or (
                paragraph.spans[stop][0] not in bracketed_offsets
                and _is_sentence_start(paragraph, words, stop)
            ):
                shift = paragraph.spans[start][0]
                spans = tuple(
                    (word_start - shift, word_end - shift)
                    for word_start, word_end in paragraph.spans[start:stop]
                )
                sentences.append(Sentence(paragraph.get_phrase(start, stop), spans))
                start = stop
    return sentences


def _is_sentence_start(paragraph: Sentence, words: list[str], index: int) -> bool:
    word = words[index]
    end_index = index - 1
    if _is_footnote(paragraph, words, index):
        return False
    if _is_footnote(paragraph, words, end_index):
        return word[0].isupper()
    while (
        end_index > 0
        and words[end_index] in _CLOSING_PUNCTUATION
        and _is_adjacent_to_previous(paragraph, end_index)
    ):
        end_index -= 1
    if words[end_index] not in _TERMINATORS:
        return words[end_index].endswith(".") and word in _SENTENCE_STARTERS
    if word in _TERMINATORS:
        return False
    second_previous = words[end_index - 2] if end_index >= 2 else ""
    previous = words[end_index - 1] if end_index >= 1 else ""
    if _is_adjacent_to_previous(paragraph, index):
        # Text copied from a page often lacks the space before a sentence or a heading.
        is_heading = word.isupper() and words[index + 1 : index + 2] == [":"]
        follows_word = previous.islower() and len(previous) > 2
        if word in _SENTENCE_STARTERS or (follows_word and (is_heading or word.istitle())):
            return True
        return not words[end_index].isascii() and word not in _CLOSING_PUNCTUATION
    if words[end_index] == ".":
        is_unit = second_previous[-1:].isdigit()
        if len(previous) == 1 and previous.isupper() and not is_unit:
            return word in _SENTENCE_STARTERS
        if (
            _ABBREVIATION_SHAPE.fullmatch(previous)
            and not is_unit
            and any(map(str.isdigit, word[:2]))
        ):
            return False
    if previous.isdigit() and (end_index == 1 or second_previous in (".", ":", ";")):
        return False  # the number of a list item
    return not word.islower() or not word.replace("-", "").isalpha()


def _is_footnote(paragraph: Sentence, words: list[str], index: int) -> bool:
    """Return whether word `index` is a number directly after the full stop that follows a word."""
    return (
        index > 1
        and words[index - 1] == "."
        and words[index - 2].islower()
        and _FOOTNOTE.fullmatch(words[index]) is not None
        and _is_adjacent_to_previous(paragraph, index)
    )


def _is_adjacent_to_previous(paragraph: Sentence, index: int) -> bool:
    return paragraph.spans[index][0] == paragraph.spans[index - 1][1]
