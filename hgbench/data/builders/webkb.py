"""CMU's pages of four universities from 1997, as DOM trees linked by hyperlinks."""

import re
from collections import Counter
from contextlib import suppress
from urllib.parse import urljoin

from hgbench.data.build_result import BuildResult, attach_distinct_splits
from hgbench.data.catalogue import Entry
from hgbench.data.downloads import fetch_source, iterate_directory_members
from hgbench.data.instances.pages import parse_page
from hgbench.data.instances.tagged_graphs import TaggedGraph, Vocabulary, build_hierarchical_graph

CLASSES = ("student", "course", "faculty", "project", "staff")
UNIVERSITIES = ("cornell", "texas", "washington", "wisconsin")
_SERVER_HEADER = re.compile(r"\A(?:[\w -]+:.*\n)+")
_MIN_PAGES_PER_TAG = 5
"""A rarer tag is usually a typo or an address in angle brackets, and is mapped to `other`."""


def build(entry: Entry) -> BuildResult:
    (archive,) = entry.sources
    files = {
        path.parts: content
        for path, content in iterate_directory_members(fetch_source(archive), archive.folder)
    }
    # Of duplicate pages, keep the labelled one.
    paths = sorted(
        (path for path in files if path[1] in UNIVERSITIES),
        key=lambda path: (path[0] not in CLASSES, path),
    )
    path_by_url: dict[str, tuple[str, ...]] = {}
    for path in paths:
        path_by_url.setdefault(normalise_url(_decode_url(path[2])), path)
    index_by_url = {url: index for index, url in enumerate(path_by_url)}
    pages = [
        parse_page(_SERVER_HEADER.sub("", files[path].decode("latin-1")))
        for path in path_by_url.values()
    ]
    links = []
    for index, (path, page) in enumerate(zip(path_by_url.values(), pages, strict=True)):
        for href in page.hrefs:
            with suppress(ValueError, KeyError):  # An invalid or external URL.
                target_url = normalise_url(urljoin(_decode_url(path[2]), href))
                links.append((index, index_by_url[target_url]))
    page_counts = Counter(tag for page in pages for tag in set(page.tags))
    tags = Vocabulary()
    instances = [
        TaggedGraph.from_sequences(
            [tags[tag if page_counts[tag] >= _MIN_PAGES_PER_TAG else "other"] for tag in page.tags],
            page.edges,
        )
        for page in pages
    ]
    graph = build_hierarchical_graph(
        instances,
        tags,
        links=links,
        y=[CLASSES.index(path[0]) if path[0] in CLASSES else -1 for path in path_by_url.values()],
        class_names=CLASSES,
        ids=[f"{path[1]}: {_decode_url(path[2])}" for path in path_by_url.values()],
        texts=[page.text for page in pages],
    )
    return attach_distinct_splits(graph, entry.protocol)


def get_origin(source_id: str) -> str:
    """Return the university that hosts the page."""
    return source_id.partition(":")[0]


def normalise_url(url: str) -> str:
    """Return a canonical form of `url`, with `_` for `:` as in the source's file names."""
    address = url.lower().partition("#")[0].replace(":", "_")
    return address.removesuffix("index.html").rstrip("/")


def _decode_url(file_name: str) -> str:
    return file_name.replace("^", "/").replace("_//", "://", 1)
