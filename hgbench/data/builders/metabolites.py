"""Metabolites by KEGG pathway class (Baranwal et al., 2020), linked by Rhea's reactions."""

from collections import defaultdict
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from hgbench.core.sparse import get_upper_pairs, to_undirected
from hgbench.data.build_result import BuildResult, attach_distinct_splits
from hgbench.data.catalogue import Entry
from hgbench.data.downloads import fetch_source
from hgbench.data.instances.molecules import MoleculeReader


def build(entry: Entry, most_partners: int) -> BuildResult:
    reader = MoleculeReader()
    compounds_path, reactions_path = map(fetch_source, entry.sources)
    table = pd.read_csv(compounds_path, sep=" ", names=["smiles", "pathway"])
    compounds = {
        row: reader.try_parse_compound(smiles) for row, smiles in enumerate(table["smiles"])
    }
    molecules = {row: compound.graph for row, compound in compounds.items() if compound}
    table = table.iloc[list(molecules)]
    get_skeleton_key = cache(reader.compute_skeleton_key)
    rows_by_skeleton = defaultdict(list)
    for row, smiles in enumerate(table["smiles"]):
        rows_by_skeleton[get_skeleton_key(smiles)].append(row)

    def find_rows(side: list[str]) -> list[int]:
        keys = map(get_skeleton_key, side)
        return [row for key in keys for row in rows_by_skeleton.get(key, ())]

    pairs: list[tuple[int, ...]] = []
    for reaction in pd.read_csv(reactions_path)["rxn"].dropna().unique():
        sides = [side.split(".") for side in reaction.split(">>")]
        pairs += product(*map(find_rows, sides))
    links = to_undirected(np.array(pairs), len(table))
    # Drop hubs such as water and ATP: they occur in every pathway, and would link all classes.
    endpoints = get_upper_pairs(links)[0]
    endpoints = endpoints[(np.diff(links.indptr)[endpoints] <= most_partners).all(1)]
    graph = reader.build_molecule_graph(
        list(molecules.values()),
        links=endpoints,
        y=table["pathway"].to_numpy(),
        class_names=[f"pathway-{label}" for label in range(table["pathway"].max() + 1)],
        ids=[f"line {row + 1}" for row in molecules],
    )
    return attach_distinct_splits(graph, entry.protocol)
