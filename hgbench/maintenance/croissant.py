"""Build a dataset's Croissant 1.0 metadata, for its source files and committed splits."""

import hashlib
import mimetypes
from typing import Any

from hgbench.data.catalogue import Entry, Source
from hgbench.report.cards import collapse_whitespace

_TERMS = (
    "citeAs column data dataType equivalentProperty examples extract field fileObject "
    "fileProperty fileSet format includes isLiveDataset jsonPath key md5 parentField "
    "path recordSet references regex repeated replace samplingRate separator source "
    "subField transform"
)
_CONTEXT = {term: f"cr:{term}" for term in _TERMS.split()} | {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    **{term: {"@id": f"cr:{term}", "@type": "@json"} for term in ("data", "examples")},
}


def build_metadata(entry: Entry) -> dict[str, Any]:
    files = [_describe_source(source) for source in entry.sources]
    if (splits_path := entry.directory / "splits.json").exists():
        digest = hashlib.sha256(splits_path.read_bytes()).hexdigest()
        files.append(_describe_file(splits_path.name, splits_path.name, digest))
    licence_terms = {
        "@type": "sc:CreativeWork",
        "name": "The terms of its sources",
        "text": collapse_whitespace(entry.licence),
        "url": entry.url,
    }
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": entry.name,
        "description": collapse_whitespace(
            f"{entry.summary}. {entry.description} {entry.manual} {entry.tested}"
        ),
        "url": entry.url,
        "creator": [{"@type": "sc:Organization", "name": name} for name in entry.creators],
        "license": list(entry.licence_urls) or [licence_terms],
        "citeAs": entry.bibtex,
        "version": f"{entry.version}.0.0",
        "datePublished": "2027-01-01",
        "rai:dataBiases": collapse_whitespace(entry.biases),
        "distribution": files,
    }


def _describe_source(source: Source) -> dict[str, str]:
    if not source.folder:
        return _describe_file(source.path, source.url, source.sha256)
    # An archive's bytes may change, so Croissant gets the repository, pinned to its commit.
    repository, _, archive = source.url.partition("/archive/")
    return _describe_file(source.path, repository, archive.partition(".")[0]) | {
        "encodingFormat": "git+https",
        "description": f"The folder {source.folder}, whose content has the digest {source.sha256}.",
    }


def _describe_file(path: str, url: str, sha256: str) -> dict[str, str]:
    # Use a new MimeTypes instance, since the module-level table depends on the machine.
    mime_type, _ = mimetypes.MimeTypes().guess_type(path)
    return {
        "@type": "cr:FileObject",
        "@id": path,
        "name": path,
        "contentUrl": url,
        "sha256": sha256,
        "encodingFormat": mime_type or "application/octet-stream",
    }
