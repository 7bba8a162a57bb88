"""Each importer on a small and a large simulated input, and on two worst-case inputs."""

import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from tests.speed.harness import Measurement, time_command


def measure():
    for size in (1000, 100_000):
        with tempfile.TemporaryDirectory() as temporary_directory:
            for job, arguments in write_inputs(Path(temporary_directory), size):
                seconds, peak_gb = time_command("import", *arguments, "--out", "mine")
                yield Measurement(
                    f"import {job}", seconds, note=f"{peak_gb:.1f} GB" if peak_gb else ""
                )


def write_inputs(directory, size):
    rng = np.random.default_rng(0)

    def write_table(name, **columns):
        frame = pd.DataFrame(columns)
        path = directory / name
        (frame.to_excel if path.suffix == ".xlsx" else frame.to_csv)(path, index=False)
        return path

    smiles = ["".join(rng.choice(["C", "N", "O", "C(C)", "c1ccccc1"], 10)) for _ in range(size)]
    path = write_table("molecules.csv", id=range(size), smiles=smiles, weight=rng.random(size))
    yield (
        f"molecules, {size:,} with attributes",
        ["molecules", "--molecules", path, "--attributes", path],
    )
    node_count = 10 * size
    source, target = rng.integers(node_count, size=(2, 5 * node_count))
    links = write_table("links.csv", source=source, target=target)
    path = write_table(
        "people.csv",
        id=range(node_count),
        age=rng.random(node_count),
        town=rng.choice(list("abcde"), node_count),
    )
    yield (
        f"network, {node_count:,} instances with attributes",
        ["network", "--links", links, "--attributes", path],
    )
    path = write_table("links.xlsx", source=source[:size], target=target[:size])
    yield f"network, a workbook of {size:,} rows", ["network", "--links", path]
    member_lists = rng.integers(1, node_count, size=(size, 10))
    for name, note in (("plain.txt", ""), ("hub.txt", ", one member in all")):
        np.savetxt(directory / name, member_lists, "%d")
        yield (
            f"groups, {size:,} member lists{note}",
            ["groups", "--member-lists", directory / name, "--unnamed", "--friendships", links],
        )
        member_lists[:, 0] = 0
    (directory / "graphs").mkdir()
    for index in range(size // 20):
        nx.write_graphml(
            nx.gnm_random_graph(30, 60, index), directory / "graphs" / f"{index}.graphml"
        )
    yield f"graphs, {size // 20:,} GraphML files", ["graphs", directory / "graphs"]
    categories_a, categories_b = np.char.add(
        "c", rng.integers(1000, size=(2, node_count)).astype(str)
    )
    nodes = write_table(
        "nodes.csv",
        graph=np.arange(node_count) // 10,
        node=np.arange(node_count) % 10,
        a=categories_a,
        b=categories_b,
    )
    edges = write_table("edges.csv", graph=range(size), source=0, target=1)
    yield (
        f"tables, {node_count:,} nodes with two columns of 1,000 categories",
        ["tables", "--edges", edges, "--nodes", nodes],
    )
