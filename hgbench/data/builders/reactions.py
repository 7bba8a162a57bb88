"""Enzyme reactions by their EC class, linked by the rarer compounds that they share."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy import sparse

from hgbench.core.sparse import as_csr, make_indicator_matrix, mark_symmetric
from hgbench.data.build_result import BuildResult, attach_distinct_splits
from hgbench.data.catalogue import Entry
from hgbench.data.downloads import fetch_source
from hgbench.data.instances.molecules import InvalidMoleculeError, MoleculeReader, Reaction
from hgbench.data.instances.tagged_graphs import Vocabulary
from hgbench.ops.groups import build_overlap_links

CLASSES = (
    "oxidoreductase",
    "transferase",
    "hydrolase",
    "lyase",
    "isomerase",
    "ligase",
    "translocase",
)


def build(entry: Entry, most_reactions: int) -> BuildResult:
    reader = MoleculeReader()
    table = pd.read_csv(fetch_source(entry.sources[0]), dtype=str).dropna(subset=["rxn", "ec"])
    if "source" in table:
        line_numbers = (table.index + 2).astype(str)
        table["id"] = table["source"].str.partition("_")[0] + ": line " + line_numbers
    first_by_key: dict[frozenset[tuple[str, ...]], tuple[str, Reaction]] = {}
    classes_by_key: dict[frozenset[tuple[str, ...]], set[int]] = {}
    for source_id, smiles, ec_number in zip(table["id"], table["rxn"], table["ec"], strict=True):
        # ECREACT writes the EC number, which is the label, after the reactants.
        if reaction := _parse_row(reader, re.sub(r"\|[^>]*", "", smiles)):
            first_by_key.setdefault(key := reaction.key, (source_id, reaction))
            classes_by_key.setdefault(key, set()).add(int(ec_number[0]) - 1)
    unambiguous_keys = [key for key in first_by_key if len(classes_by_key[key]) == 1]
    reactions = [first_by_key[key][1] for key in unambiguous_keys]
    graph = reader.build_reaction_graph(
        reactions,
        links=_link_by_shared_compounds(reactions, most_reactions),
        y=np.array([min(classes_by_key[key]) for key in unambiguous_keys]),
        class_names=CLASSES,
        ids=[first_by_key[key][0] for key in unambiguous_keys],
    )
    return attach_distinct_splits(graph, entry.protocol)


def get_origin(source_id: str) -> str:
    """Return the database from which ECREACT took the reaction."""
    return source_id.rpartition(":")[0]


def _parse_row(reader: MoleculeReader, smiles: str) -> Reaction | None:
    """Parse a reaction, or return None for a row that the recipe omits."""
    # Four rows of Rhea have a `->` bond. The pinned splits were drawn without them.
    if "->" not in smiles:
        with suppress(InvalidMoleculeError):
            return reader.parse_reaction(smiles)
    return None


def _link_by_shared_compounds(
    reactions: list[Reaction], max_reaction_count: int
) -> sparse.csr_array:
    compound_codes = Vocabulary()
    pairs = [
        (index, compound_codes[compound.key])
        for index, reaction in enumerate(reactions)
        for side in reaction
        for compound in side
    ]
    reaction_indices, compound_indices = np.array(pairs).T
    incidence = make_indicator_matrix(
        reaction_indices, compound_indices, (len(reactions), len(compound_codes))
    )
    rare_incidence = as_csr(incidence[:, np.bincount(incidence.indices) <= max_reaction_count])
    return mark_symmetric(build_overlap_links(rare_incidence, 1))
