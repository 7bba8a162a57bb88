"""Web pages as instances: the DOM tree of their HTML."""

from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

_NON_TEXT_TAGS = ("script", "style")


class ParsedPage(NamedTuple):
    tags: list[str]
    """The name of each element, and `#text` for each non-blank text node."""
    edges: list[tuple[int, int]]
    text: str
    hrefs: list[str]


def parse_page(html: str) -> ParsedPage:
    """Parse `html`. The HTML standard defines error recovery, so the tree is parser-independent."""
    tags: list[str] = []
    edges = []
    words = []
    hrefs = []
    root = LexborHTMLParser(html).root
    stack = [(root, -1)] if root else []
    while stack:
        node, parent_index = stack.pop()
        if node.tag == "-text":
            if not (node_words := (node.text_content or "").split()):
                continue
            words += [] if tags[parent_index] in _NON_TEXT_TAGS else node_words
        elif not node.tag or node.tag.startswith("-"):  # a comment
            continue
        elif href := node.attributes.get("href"):
            hrefs.append(href.strip())
        edges += [(parent_index, len(tags))] if parent_index >= 0 else []
        stack += [(child, len(tags)) for child in reversed(list(node.iter(include_text=True)))]
        tags.append("#text" if node.tag == "-text" else node.tag or "")
    return ParsedPage(tags, edges, " ".join(words), hrefs)
