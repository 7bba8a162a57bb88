"""The weights of a Text GCN graph (Yao, Mao and Luo, 2019)."""

import numpy as np
from scipy import sparse

from hgbench.core.sparse import as_csr, compute_offsets, get_row_indices, make_csr
from hgbench.ops.jit import as_readonly, compile_kernel


def build_text_links(
    tokens: np.ndarray, document_lengths: np.ndarray, word_count: int, window: int
) -> sparse.csr_array:
    """Build the weighted adjacency matrix of the documents, followed by the words.

    `tokens` holds the concatenated word indices of all documents.
    """
    weights = compute_document_word_weights(tokens, document_lengths, word_count)
    document_block = sparse.csr_array(
        (len(document_lengths), len(document_lengths)), dtype=np.float32
    )
    blocks = [
        [document_block, weights],
        [weights.T.tocsr(), compute_positive_pmi(tokens, document_lengths, word_count, window)],
    ]
    return as_csr(sparse.block_array(blocks, format="csr"))


def compute_document_word_weights(
    tokens: np.ndarray, document_lengths: np.ndarray, word_count: int
) -> sparse.csr_array:
    """Compute the [documents, words] matrix of count * ln(documents / document frequency)."""
    counts = make_csr(
        compute_offsets(document_lengths),
        tokens.copy(),
        np.ones(len(tokens), np.float32),
        word_count,
    )
    counts.sum_duplicates()
    document_frequency = np.bincount(counts.indices, minlength=word_count)
    counts.data *= np.log(len(document_lengths) / document_frequency[counts.indices])
    counts.eliminate_zeros()
    return counts


def compute_positive_pmi(
    tokens: np.ndarray, document_lengths: np.ndarray, word_count: int, window: int
) -> sparse.csr_array:
    """Compute the [words, words] matrix of max(0, ln(c_ij W / (c_i c_j))) over W sliding windows.

    The windows are not materialised: the number that contain two tokens follows from the positions.
    """
    offsets = compute_offsets(document_lengths)
    document_starts = np.repeat(offsets[:-1], document_lengths)
    document_ends = np.repeat(offsets[1:], document_lengths)
    positions = np.arange(len(tokens))
    # A window's index is its start position. Find the first and last that contain each token.
    first_window = np.maximum(positions - window + 1, document_starts)
    last_window = np.minimum(positions, np.maximum(document_ends - window, document_starts))
    occurrences = make_csr(
        np.arange(len(tokens) + 1), tokens, np.ones(len(tokens), bool), word_count
    ).tocsc()
    indptr, indices, pair_counts, word_window_counts = _count_pairs(
        as_readonly(tokens, np.int32),
        occurrences.indptr,
        occurrences.indices,
        first_window,
        last_window,
        window,
    )
    # Each pair is counted from its earlier position, so add the two directions.
    transposed = make_csr(indptr, indices, pair_counts, word_count).T.tocsr()
    cooccurrences = transposed + transposed.T.tocsr()
    window_count = int(np.maximum(document_lengths - window + 1, 1).sum())
    marginal_products = (
        word_window_counts[get_row_indices(cooccurrences)]
        * word_window_counts[cooccurrences.indices]
    )
    cooccurrences.data = np.log(
        cooccurrences.data * np.float64(window_count) / marginal_products
    ).clip(0)
    cooccurrences.eliminate_zeros()
    return as_csr(cooccurrences)


@compile_kernel
def _count_pairs(
    tokens: np.ndarray,
    word_indptr: np.ndarray,
    occurrences: np.ndarray,
    first_window: np.ndarray,
    last_window: np.ndarray,
    window: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Count the windows that contain each ordered pair of words (as CSR), and each word."""
    word_count = len(word_indptr) - 1
    indptr = np.zeros(word_count + 1, np.int64)
    word_window_counts = np.zeros(word_count, np.int64)
    # Allocate for the worst case; pages that are never written use no physical memory.
    capacity = min(len(tokens) * window, word_count * word_count)
    indices = np.empty(capacity, np.int32)
    pair_counts = np.empty(capacity, np.int32)
    entry_by_word = np.full(word_count, -1, np.int64)
    entry_count = 0
    for word in range(word_count):
        last_counted_window = -1
        for occurrence in range(word_indptr[word], word_indptr[word + 1]):
            position = occurrences[occurrence]
            word_window_counts[word] += last_window[position] - max(
                first_window[position] - 1, last_counted_window
            )
            last_counted_window = last_window[position]
            for later_position in range(position + 1, min(position + window, len(tokens))):
                shared_window_count = last_window[position] - first_window[later_position] + 1
                if shared_window_count <= 0:
                    break
                other_word = tokens[later_position]
                if other_word != word:
                    if entry_by_word[other_word] < indptr[word]:
                        entry_by_word[other_word] = entry_count
                        indices[entry_count] = other_word
                        pair_counts[entry_count] = 0
                        entry_count += 1
                    pair_counts[entry_by_word[other_word]] += shared_window_count
        indptr[word + 1] = entry_count
    return indptr, indices[:entry_count], pair_counts[:entry_count], word_window_counts
