"""PropBank's annotations of the English Web Treebank, joined with the treebank's words."""

from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hgbench.core.errors import HGBenchError
from hgbench.system.archives import iterate_members

_POS_COLUMN = 4
_ROLESET_COLUMN = 7
_FIRST_PREDICATE_COLUMN = 8
_SUFFIXES = (".gold_skel", ".conllu", ".txt")


class AnnotatedSentence(NamedTuple):
    words: list[str]
    frames: dict[int, list[str]]
    """BIO tags of the whole sentence for each verbal predicate, by the predicate's index."""


def read_propbank(directory: Path) -> dict[str, list[AnnotatedSentence]]:
    """Read the `train`, `dev` and `test` sentences from the two tar archives in `directory`."""
    files = {
        name.name: content.decode()
        for archive in sorted(directory.glob("*.tar*"))
        for name, content in iterate_members(archive, lambda name: name.suffix in _SUFFIXES)
    }
    splits: dict[str, list[AnnotatedSentence]] = {}
    for split in ("train", "dev", "test"):
        if f"ewt.{split}.txt" not in files:
            raise HGBenchError(
                f"No tar archive in {directory} contains docs/evaluation/ewt.{split}.txt."
            )
        splits[split] = []
        for line in files[f"ewt.{split}.txt"].split():
            document = PurePosixPath(line).name.removesuffix(".conllu")
            skeletons = _split_blocks(files.get(f"{document}.gold_skel", ""))
            sources = _split_blocks(files.get(f"{document}.conllu", ""))
            for skeleton, source in zip(skeletons, sources, strict=False):
                words = [row.split("\t")[1] for row in source if row.split("\t")[0].isdigit()]
                if len(words) == len(skeleton):
                    frames = _parse_frames([row.split() for row in skeleton])
                    splits[split].append(AnnotatedSentence(words, frames))
    return splits


def _split_blocks(text: str) -> list[list[str]]:
    return [block.strip("\n").split("\n") for block in text.split("\n\n") if block.strip()]


def _parse_frames(rows: list[list[str]]) -> dict[int, list[str]]:
    predicates = [index for index, row in enumerate(rows) if row[_ROLESET_COLUMN] != "-"]
    return {
        index: _to_bio_tags([row[column] for row in rows])
        for column, index in enumerate(predicates, _FIRST_PREDICATE_COLUMN)
        if rows[index][_POS_COLUMN].startswith("V")
    }


def _to_bio_tags(brackets: list[str]) -> list[str]:
    tags = []
    role = ""
    for cell in brackets:
        if cell.startswith("("):
            role = cell[1:].split("*")[0].split("(")[0]
            tags.append(f"B-{role}")
        else:
            tags.append(f"I-{role}" if role else "O")
        if cell.endswith(")"):
            role = ""
    return tags
