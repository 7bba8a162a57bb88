"""Semantic role tuples and their BIO encoding."""

from collections.abc import Sequence
from typing import NamedTuple


class Element(NamedTuple):
    """The predicate (role `V`) or one argument: words `start` to `stop - 1` of a sentence."""

    role: str
    start: int
    stop: int


RoleTuple = list[Element]


def decode_bio_tags(tags: Sequence[str]) -> RoleTuple:
    """Decode BIO `tags`. An unmatched `I-` tag starts a span, as in the CoNLL scorer."""
    elements: RoleTuple = []
    for index, tag in enumerate(tags):
        if tag == "O":
            continue
        role = tag[2:]
        if tag[0] == "I" and elements and elements[-1][::2] == (role, index):
            elements[-1] = elements[-1]._replace(stop=index + 1)
        else:
            elements.append(Element(role, index, index + 1))
    return elements
