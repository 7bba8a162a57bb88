"""Building and importing datasets."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import hgbench
from hgbench.data import catalogue
from hgbench.data.builders.ciao import read_reviews
from hgbench.data.builders.text_gcn import build_text_graph
from tests import oracles
from tests.speed.harness import Measurement, time_call, time_command


def measure():
    documents = [text.split() for text in hgbench.load("r8").graph.texts if text]
    hgbench_seconds, graph = time_call(lambda: build_text_graph(documents), 3)
    peer_seconds, weights = time_call(lambda: oracles.compute_reference_text_weights(documents))
    oracles.assert_same_text_weights(graph, weights, len(documents))
    yield Measurement(
        "Text GCN graph of r8",
        hgbench_seconds,
        "loops over windows and pairs",
        peer_seconds,
        "25x",
        "same weights",
    )

    entry = catalogue.get_entry("ciao")
    trust, memberships, _ = read_reviews(
        entry, entry.recipe["categories"], entry.recipe["min_members"]
    )
    hgbench_seconds, graph = time_call(lambda: hgbench.build_groups(trust, memberships), 3)
    peer_seconds, subgraphs = time_call(lambda: oracles.build_reference_groups(trust, memberships))
    oracles.assert_same_groups(graph, subgraphs)
    yield Measurement(
        "groups of ciao",
        hgbench_seconds,
        "networkx subgraph",
        peer_seconds,
        "20x",
        "same graphs; ours also makes the links",
    )

    with tempfile.TemporaryDirectory() as directory:
        edges_path = Path(directory) / "edges.csv"
        rng = np.random.default_rng(0)
        sizes = {"graph": 20_000, "source": 100, "target": 100}
        csv.write_csv(
            pa.table({name: rng.integers(size, size=10**7) for name, size in sizes.items()}),
            edges_path,
        )
        pandas_seconds, _ = time_call(lambda: pd.read_csv(edges_path))
        hgbench_seconds, peak_gb = time_command(
            "import", "tables", "--edges", edges_path, "--out", "mine", repeats=2
        )
        note = f"pandas reads them in {pandas_seconds:.2f} s; {peak_gb:.1f} GB"
        yield Measurement(
            "import tables, 10 million edge rows",
            hgbench_seconds,
            target=f"{2 * pandas_seconds + 5:.1f} s",
            note=note,
        )
        hgbench_seconds, peak_gb = time_command(
            "run",
            "20ng",
            "--method",
            "gcn",
            "--set",
            "epochs=3",
            "--jobs",
            1,
            home=Path(directory) / "home",
        )
        yield Measurement(
            "20ng: build, and 3 seeds of 3 epochs of gcn",
            hgbench_seconds,
            target="4 GB",
            note=f"{peak_gb:.1f} GB, parent and worker together",
        )
