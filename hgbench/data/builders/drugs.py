"""Drug molecules, linked by their interactions and labelled by their ATC group."""

import numpy as np
import pandas as pd

from hgbench.data.build_result import BuildResult
from hgbench.data.catalogue import Entry
from hgbench.data.downloads import fetch_source
from hgbench.data.instances.molecules import MoleculeReader


def build(entry: Entry) -> BuildResult:
    reader = MoleculeReader()
    interactions, structures, drugbank = map(fetch_source, entry.sources)
    pairs = pd.read_csv(interactions, sep="\t", header=None)
    smiles = (
        pd.read_csv(structures).drop_duplicates("drugbank_id").set_index("drugbank_id")["smiles"]
    )
    atc_codes = pd.read_csv(drugbank, sep="\t", index_col="drugbank_id")["atc_codes"].dropna()
    atc_groups = {drug: {code[0] for code in text.split("|")} for drug, text in atc_codes.items()}
    candidates = sorted(set(smiles.index) & set(pairs.to_numpy().ravel()))
    compounds = {
        drug: reader.try_parse_compound(smiles[drug])
        for drug in candidates
        if len(atc_groups.get(drug, ())) == 1
    }
    molecules = {drug: compound.graph for drug, compound in compounds.items() if compound}
    class_names, y = np.unique([min(atc_groups[drug]) for drug in molecules], return_inverse=True)
    links = np.column_stack(
        [pd.Index(list(molecules)).get_indexer(pairs[column]) for column in (0, 1)]
    )
    graph = reader.build_molecule_graph(
        list(molecules.values()),
        links=links[(links >= 0).all(1)],
        y=y,
        class_names=class_names.tolist(),
        ids=list(molecules),
    )
    return BuildResult(graph)
