"""Embeddings by negative sampling (Mikolov et al., 2013), for graph2vec and DeepWalk."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy import sparse

from hgbench.core.graph import HierarchicalGraph
from hgbench.core.sparse import get_row_indices
from hgbench.ops.jit import compile_kernel, splitmix64
from hgbench.ops.simd import add_scaled_row, compute_row_dot, pad_rows
from hgbench.ops.wl import count_wl_colours

_NEGATIVE_SAMPLE_COUNT = 5
_NOISE_BITS = 20
_PAIRS_PER_DRAW = 256
_FINAL_LEARNING_RATE = 1e-4
_TARGET_UPDATE_COUNT = 2_000_000
_MAX_EPOCHS = 1000
_MIN_SUBSAMPLING_THRESHOLD = 20
_ENTRIES_PER_CHUNK = 2**20
_STEPS_PER_CHUNK = 2**16

Pairs = tuple[np.ndarray, np.ndarray]


def fit_graph2vec(
    graph: HierarchicalGraph,
    embedding_size: int = 128,
    rounds: int = 2,
    epochs: int | None = None,
    learning_rate: float = 0.025,
    min_count: int = 5,
    sample: float = 1e-4,
    seed: int = 0,
) -> np.ndarray:
    """Embed the instances by PV-DBOW: each instance's vector predicts its WL colours.

    Args:
        graph: The graph.
        embedding_size: The number of dimensions.
        rounds: The number of WL rounds.
        epochs: The number of passes. The default is 10, or on small data enough for about two
            million updates, up to 1,000.
        learning_rate: The initial learning rate, which decays linearly.
        min_count: The minimum number of occurrences of a colour.
        sample: The relative frequency above which colours are subsampled, as in word2vec.
        seed: The random seed.

    Example:
        >>> from hgbench.ops.skipgram import fit_graph2vec
        >>> graph = hgbench.HierarchicalGraph.from_edges([2, 3], [(0, 1), (2, 3)])
        >>> fit_graph2vec(graph, embedding_size=8, epochs=2, min_count=1).shape
        (2, 8)
    """
    counts = sparse.hstack(
        [block[:, block.sum(0) >= min_count] for block in count_wl_colours(graph, rounds)],
        format="csr",
    )
    # Sampling depends on the entry order, and from SciPy 1.18 `sum` sorts the entries in place.
    frequency = np.bincount(counts.indices, counts.data, counts.shape[1])
    # `sample` suits a large vocabulary. In a small one, it would subsample every colour.
    threshold = max(sample * frequency.sum(), _MIN_SUBSAMPLING_THRESHOLD)
    keep_probability = np.minimum(1, (np.sqrt(frequency / threshold) + 1) * threshold / frequency)
    epochs = epochs or int(
        np.clip(_TARGET_UPDATE_COUNT / max(1, keep_probability @ frequency), 10, _MAX_EPOCHS)
    )
    rng = np.random.default_rng(seed)
    instance_index = get_row_indices(counts)
    occurrences = counts.data.astype(np.int32)
    chunk_count = max(1, -(-counts.nnz // _ENTRIES_PER_CHUNK))

    def iter_pairs() -> Iterator[Pairs]:
        for step in range(epochs * chunk_count):
            chunk = slice(step % chunk_count, None, chunk_count)
            colours = counts.indices[chunk]
            sampled_entries = np.repeat(
                np.arange(len(colours)), rng.binomial(occurrences[chunk], keep_probability[colours])
            )
            rng.shuffle(sampled_entries)
            yield instance_index[chunk][sampled_entries], colours[sampled_entries]

    return _train_embeddings(
        iter_pairs(),
        epochs * chunk_count,
        len(graph),
        frequency,
        embedding_size,
        learning_rate,
        rng,
    )


def fit_deepwalk(
    graph: HierarchicalGraph,
    embedding_size: int = 64,
    walk_count: int = 10,
    walk_length: int = 40,
    window: int = 5,
    seed: int = 0,
) -> np.ndarray:
    """Embed the instances by skip-gram on weighted random walks along the links.

    Args:
        graph: The graph.
        embedding_size: The number of dimensions.
        walk_count: The number of walks from each linked instance.
        walk_length: The number of instances in each walk.
        window: The maximum distance between an instance and its context in a walk.
        seed: The random seed.

    Example:
        >>> from hgbench.ops.skipgram import fit_deepwalk
        >>> graph = hgbench.HierarchicalGraph.from_edges([1, 1, 1], links=[(0, 1), (1, 2)])
        >>> fit_deepwalk(graph, embedding_size=8).shape
        (3, 8)
    """
    links = graph.links
    rng = np.random.default_rng(seed)
    start_nodes = np.flatnonzero(np.diff(links.indptr))
    cumulative_weights = np.concatenate([[0], np.cumsum(links.data, dtype=np.float64)])
    row_offsets = cumulative_weights[links.indptr[:-1]]
    weighted_degrees = np.diff(cumulative_weights[links.indptr])
    chunk_count = max(1, -(-len(start_nodes) * walk_length // _STEPS_PER_CHUNK))

    def iter_pairs() -> Iterator[Pairs]:
        for step in range(walk_count * chunk_count):
            visits = [rng.permutation(start_nodes[step % chunk_count :: chunk_count])]
            for _ in range(walk_length - 1):
                current = visits[-1]
                thresholds = (
                    row_offsets[current] + rng.random(len(current)) * weighted_degrees[current]
                )
                entry = np.searchsorted(cumulative_weights, thresholds, "right") - 1
                visits.append(links.indices[np.minimum(entry, links.indptr[current + 1] - 1)])
            walks = np.column_stack(visits)
            # A context at distance d counts (window - d + 1) / window times, as in word2vec.
            window_sizes = rng.integers(1, window + 1, walks.shape)
            shifts = np.array([distance for distance in range(-window, window + 1) if distance])
            context_indices = np.arange(walk_length)[:, None] + shifts
            is_valid = (
                (context_indices >= 0)
                & (context_indices < walk_length)
                & (abs(shifts) <= window_sizes[..., None])
            )
            walk, centre_index, shift = np.nonzero(is_valid)
            yield walks[walk, centre_index], walks[walk, context_indices[centre_index, shift]]

    return _train_embeddings(
        iter_pairs(),
        walk_count * chunk_count,
        len(graph),
        weighted_degrees,
        embedding_size,
        0.025,
        rng,
    )


def _train_embeddings(
    chunks: Iterable[Pairs],
    chunk_count: int,
    item_count: int,
    frequency: np.ndarray,
    embedding_size: int,
    learning_rate: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Train on `chunks` of (item, context) pairs; `frequency` weights the negative samples."""
    uniform = rng.random((item_count, embedding_size), np.float32)
    vectors = (uniform * 2 - 1) / np.float32(embedding_size)
    if not frequency.any():
        return vectors
    vectors = pad_rows(vectors)
    contexts = pad_rows(np.zeros((len(frequency), embedding_size), np.float32))
    noise_cdf = np.cumsum(frequency**0.75)
    grid = (np.arange(2**_NOISE_BITS) + 0.5) / 2**_NOISE_BITS
    noise_table = np.searchsorted(noise_cdf, grid * noise_cdf[-1]).astype(np.int32)
    learning_rates = np.linspace(learning_rate, _FINAL_LEARNING_RATE, chunk_count + 1)
    for step, (centres, targets) in enumerate(chunks):
        seed = np.uint64(rng.integers(2**62))
        pairs = centres.astype(np.int32), targets.astype(np.int32)
        _run_sgd(
            vectors,
            contexts,
            *pairs,
            noise_table,
            learning_rates[step],
            learning_rates[step + 1],
            seed,
        )
    return np.ascontiguousarray(vectors[:, :embedding_size])


@compile_kernel
def _run_sgd(
    vectors: np.ndarray,
    contexts: np.ndarray,
    centres: np.ndarray,
    targets: np.ndarray,
    noise_table: np.ndarray,
    initial_learning_rate: float,
    final_learning_rate: float,
    seed: np.uint64,
) -> None:
    """Update `vectors` and `contexts` in place, with one SGD step per (centre, target) pair."""
    samples = np.zeros((_PAIRS_PER_DRAW, _NEGATIVE_SAMPLE_COUNT + 1), np.uint32)
    steps = np.zeros(_NEGATIVE_SAMPLE_COUNT + 1, np.float32)
    one = np.float32(1)
    update = np.zeros((1, vectors.shape[1]), np.float32)
    for pair in range(len(centres)):
        slot = pair % _PAIRS_PER_DRAW
        if slot == 0:
            # Sample in batches, so that the memory reads of `noise_table` overlap.
            for future_slot in range(_PAIRS_PER_DRAW):
                for k in range(1, _NEGATIVE_SAMPLE_COUNT + 1):
                    seed += np.uint64(1)
                    samples[future_slot, k] = noise_table[
                        splitmix64(seed) >> np.uint64(64 - _NOISE_BITS)
                    ]
        centre = centres[pair]
        samples[slot, 0] = targets[pair]
        learning_rate = np.float32(
            initial_learning_rate
            + (final_learning_rate - initial_learning_rate) * pair / len(centres)
        )
        # All products come before any update, so that their memory reads overlap.
        for k in range(_NEGATIVE_SAMPLE_COUNT + 1):
            steps[k] = compute_row_dot(vectors, centre, contexts, samples[slot, k])
        for k in range(_NEGATIVE_SAMPLE_COUNT + 1):
            error = np.float32(k == 0) - one / (one + np.exp(-steps[k]))
            steps[k] = learning_rate * error if k == 0 or samples[slot, k] != targets[pair] else 0
        for k in range(_NEGATIVE_SAMPLE_COUNT + 1):
            add_scaled_row(update, 0, steps[k], contexts, samples[slot, k])
            add_scaled_row(contexts, samples[slot, k], steps[k], vectors, centre)
        add_scaled_row(vectors, centre, one, update, 0)
        update[:] = 0
