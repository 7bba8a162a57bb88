"""Real arXiv papers: a public citation graph, joined by title with public abstracts."""

import pandas as pd

from hgbench.data.build_result import BuildResult
from hgbench.data.catalogue import Entry
from hgbench.data.downloads import fetch_source
from hgbench.data.instances.documents import build_unencoded_graph, defer_encoding
from hgbench.text.semantic import Document

CATEGORIES = ("cs.AI", "cs.CL", "cs.IT", "cs.LG", "cs.CV")


def build(entry: Entry, encoder: str, allennlp: str) -> BuildResult:
    files = {source.path.removeprefix("arxiv/"): fetch_source(source) for source in entry.sources}
    titles, labels = (
        pd.read_csv(files[f"{name}.csv.gz"], dtype=str, na_filter=False)[name]
        for name in ("titles", "labels")
    )
    abstracts = pd.concat(
        pd.read_csv(
            path, sep="\t", usecols=["title", "abstract", "primary_cat"], dtype=str, na_filter=False
        )
        for name, path in sorted(files.items())
        if name.endswith(".tsv.xz")
    )
    abstracts = abstracts[abstracts["primary_cat"].isin(CATEGORIES)]
    abstracts = (
        abstracts.assign(key=_normalise_titles(abstracts["title"]))
        .drop_duplicates("key")
        .set_index("key")
    )
    keys = _normalise_titles(titles)[labels.isin(CATEGORIES)]
    keys = keys[keys.isin(abstracts.index)]
    # Merge rows with the same title into one paper, since duplicates would leak across splits.
    unique_keys = keys.drop_duplicates()
    paper_index_by_row = pd.Series(
        pd.Index(unique_keys).get_indexer(pd.Index(keys)), index=keys.index
    )
    citations = pd.read_csv(files["edges.csv.gz"]).apply(
        lambda column: column.map(paper_index_by_row)
    )
    papers = abstracts.loc[unique_keys]
    graph = build_unencoded_graph(
        [Document(*paper) for paper in zip(papers["title"], papers["abstract"], strict=True)],
        citations.dropna().to_numpy(int),
        papers["primary_cat"].map(CATEGORIES.index),
        class_names=CATEGORIES,
        ids=unique_keys.index,
    )
    return defer_encoding(graph, encoder, allennlp)


def _normalise_titles(titles: pd.Series) -> pd.Series:
    return titles.str.lower().str.replace("[^a-z0-9]", "", regex=True)
