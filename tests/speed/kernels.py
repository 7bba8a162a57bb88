"""WL, graphlets, graph2vec and DeepWalk against GraKeL and gensim."""

import hashlib
import random

import numpy as np
from gensim.models.doc2vec import Doc2Vec, TaggedDocument
from gensim.models.word2vec import Word2Vec
from grakel import GraphletSampling, WeisfeilerLehman

import hgbench
from hgbench.core.features import standardise
from hgbench.ops.graphlets import count_graphlets
from hgbench.ops.linear import fit_logistic_path
from hgbench.ops.skipgram import fit_deepwalk, fit_graph2vec
from hgbench.ops.wl import count_wl_colours, wl_gram
from tests.oracles import to_grakel_graphs
from tests.speed.harness import Measurement, make_task, time_call

GRAPHLET_SAMPLE_SIZE = 400


def measure():
    data = hgbench.load("synthetic-cora")
    graph = data.graph
    graphs = to_grakel_graphs(data.graph)

    hgbench_seconds, gram = time_call(lambda: wl_gram(count_wl_colours(graph, 3)), 3)
    peer_seconds, expected = time_call(lambda: WeisfeilerLehman(n_iter=3).fit_transform(graphs))
    np.testing.assert_array_equal(gram, expected)
    yield Measurement(
        "WL kernel, depth 3", hgbench_seconds, "GraKeL", peer_seconds, "40x", "same Gram matrix"
    )

    hgbench_seconds, _ = time_call(lambda: count_graphlets(graph), 3)
    sampler = GraphletSampling(k=4, sampling={"n_samples": 500}, random_state=0)
    peer_seconds, _ = time_call(lambda: sampler.fit(graphs[:GRAPHLET_SAMPLE_SIZE]))
    note = f"peer: {GRAPHLET_SAMPLE_SIZE} instances, scaled to {len(graph):,}"
    yield Measurement(
        "exact graphlet counts",
        hgbench_seconds,
        "GraKeL, 500 samples",
        peer_seconds * len(graph) / GRAPHLET_SAMPLE_SIZE,
        "100x",
        note,
    )

    sparse_graph = hgbench.HierarchicalGraph.from_edges(
        [50_000], np.random.default_rng(0).integers(50_000, size=(250_000, 2))
    )
    yield Measurement(
        "graphlets of one instance of 50,000 nodes",
        time_call(lambda: count_graphlets(sparse_graph), 3)[0],
    )

    runs = (
        time_call(lambda: fit_graph2vec(graph), 3),
        time_call(lambda: fit_gensim_graph2vec(graphs)),
    )
    yield compare_embeddings("graph2vec embedding", "WL strings and gensim", data, *runs)

    cora = hgbench.load("cora")
    runs = (
        time_call(lambda: fit_deepwalk(cora.graph), 3),
        time_call(lambda: fit_gensim_deepwalk(cora.graph)),
    )
    yield compare_embeddings("deepwalk embedding of cora", "walks and gensim", cora, *runs)


def compare_embeddings(job, peer, data, *runs):
    task = make_task(data)
    predictions = (
        task.best(fit_logistic_path(task, standardise(vectors), (0.1, 1))) for _, vectors in runs
    )
    note = "linear probe on validation {:.1f} and {:.1f}".format(
        *(task.validate(probabilities[task.valid]).score for probabilities in predictions)
    )
    return Measurement(job, runs[0][0], peer, runs[1][0], "2x", note)


def fit_gensim_deepwalk(graph):
    neighbours = graph.links.tolil().rows
    choose = random.Random(0).choice
    walks = [[index] for _ in range(10) for index in range(len(graph))]
    for walk in walks:
        for _ in range(39):
            walk.append(choose(neighbours[walk[-1]]))
    model = Word2Vec(walks, vector_size=64, sg=1, min_count=0, sample=0, workers=1, epochs=1)
    return np.array([model.wv.get_vector(index) for index in range(len(graph))])


def fit_gensim_graph2vec(graphs):
    documents = []
    for graph_index, (neighbours, degrees) in enumerate(graphs):
        colours = {node: str(degree) for node, degree in degrees.items()}
        words = list(colours.values())
        for _ in range(2):
            subtrees = {
                v: "_".join([colours[v], *sorted(colours[u] for u in adjacent)])
                for v, adjacent in neighbours.items()
            }
            colours = {
                node: hashlib.md5(subtree.encode()).hexdigest()
                for node, subtree in subtrees.items()
            }
            words += colours.values()
        documents.append(TaggedDocument(words, [graph_index]))
    return Doc2Vec(
        documents, vector_size=128, window=0, min_count=5, dm=0, sample=1e-4, workers=1, epochs=10
    ).dv.vectors
