"""CPU kernels for batching and pooling.

A segment is the contiguous range of one instance's nodes, `offsets[segment]` to
`offsets[segment + 1] - 1`. A `lanes` argument is a tuple with one element per column: a tuple's
length is part of its Numba type, so the loop over the columns is unrolled.
"""

import numpy as np

from hgbench.ops.jit import compile_kernel


@compile_kernel
def gather_blocks(
    indptr: np.ndarray, indices: np.ndarray, starts: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Build the CSR pattern of A + I for the instances whose first nodes are `starts`."""
    batch_indptr = np.zeros(offsets[-1] + 1, np.uint32)
    for segment in range(len(starts)):
        for node in range(offsets[segment], offsets[segment + 1]):
            source = starts[segment] + node - offsets[segment]
            batch_indptr[node + 1] = batch_indptr[node] + indptr[source + 1] - indptr[source] + 1
    batch_indices = np.empty(np.int64(batch_indptr[-1]), np.uint32)
    for segment in range(len(starts)):
        shift = offsets[segment] - starts[segment]
        for node in range(offsets[segment], offsets[segment + 1]):
            write_start = np.uint64(batch_indptr[node])
            read_start = np.uint64(indptr[node - shift])
            degree = np.uint64(indptr[node - shift + 1]) - read_start
            for entry in range(degree):
                batch_indices[write_start + entry] = indices[read_start + entry] + shift
            batch_indices[write_start + degree] = node
    return batch_indptr, batch_indices


@compile_kernel
def sum_outer_products(offsets: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Compute `left.T @ right` for each segment, as [segments, a, b]."""
    output = np.zeros((len(offsets) - 1, left.shape[1], right.shape[1]), left.dtype)
    for segment in range(len(offsets) - 1):
        start = offsets[segment]
        stop = offsets[segment + 1]
        if stop > start:
            np.dot(left[start:stop].T, right[start:stop], output[segment])
    return output


@compile_kernel
def multiply_segments(offsets: np.ndarray, rows: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Multiply each segment's `rows` by its [a, b] matrix, giving [nodes, b]."""
    output = np.empty((len(rows), matrices.shape[2]), rows.dtype)
    for segment in range(len(offsets) - 1):
        start = offsets[segment]
        stop = offsets[segment + 1]
        if stop > start:
            np.dot(rows[start:stop], matrices[segment], output[start:stop])
    return output


@compile_kernel
def subtract_segment_max(offsets: np.ndarray, values: np.ndarray, lanes: tuple) -> np.ndarray:
    """Subtract each segment's column maxima from its rows."""
    output = np.empty_like(values)
    for segment in range(len(offsets) - 1):
        start = np.uint64(offsets[segment])
        stop = np.uint64(offsets[segment + 1])
        for lane in range(len(lanes)):
            maximum = np.float32(-np.inf)
            for node in range(start, stop):
                maximum = values[node, lane] if values[node, lane] > maximum else maximum
            for node in range(start, stop):
                output[node, lane] = values[node, lane] - maximum
    return output


@compile_kernel
def normalise_segments(offsets: np.ndarray, values: np.ndarray, lanes: tuple) -> None:
    """Divide each segment's rows by its column sums, in place."""
    for segment in range(len(offsets) - 1):
        start = np.uint64(offsets[segment])
        stop = np.uint64(offsets[segment + 1])
        for lane in range(len(lanes)):
            total = np.float32(0)
            for node in range(start, stop):
                total += values[node, lane]
            for node in range(start, stop):
                values[node, lane] /= total


@compile_kernel
def compute_softmax_gradient(
    offsets: np.ndarray, output: np.ndarray, grad_output: np.ndarray, lanes: tuple
) -> np.ndarray:
    """Compute the gradient of a per-segment softmax with respect to its scores."""
    grad_scores = np.empty_like(output)
    for segment in range(len(offsets) - 1):
        start = np.uint64(offsets[segment])
        stop = np.uint64(offsets[segment + 1])
        for lane in range(len(lanes)):
            mean = np.float32(0)
            for node in range(start, stop):
                mean += output[node, lane] * grad_output[node, lane]
            for node in range(start, stop):
                grad_scores[node, lane] = output[node, lane] * (grad_output[node, lane] - mean)
    return grad_scores


@compile_kernel
def compute_segment_argmax(offsets: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Compute the row index of each segment's column maxima, or 0 for an empty segment."""
    argmax = np.zeros((len(offsets) - 1, values.shape[1]), np.int32)
    maxima = np.empty(values.shape[1], np.float32)
    for segment in range(len(offsets) - 1):
        maxima[:] = -np.inf
        segment_argmax = argmax[segment]
        for node in range(offsets[segment], offsets[segment + 1]):
            row = values[node]
            for column in range(len(maxima)):
                is_larger = row[column] > maxima[column]
                segment_argmax[column] = np.int32(node) if is_larger else segment_argmax[column]
                maxima[column] = row[column] if is_larger else maxima[column]
    return argmax


@compile_kernel
def select_top_k(offsets: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Select the indices of each segment's `counts[segment]` highest scores, in ascending order.

    Ties are broken in favour of the lower index.
    """
    selected = np.empty(counts.sum(), np.int64)
    selected_count = 0
    for segment in range(len(counts)):
        segment_scores = scores[offsets[segment] : offsets[segment + 1]]
        if not counts[segment]:
            continue
        threshold_rank = len(segment_scores) - counts[segment]
        threshold = np.partition(segment_scores, threshold_rank)[threshold_rank]
        remaining_ties = counts[segment] - np.count_nonzero(segment_scores > threshold)
        for node in range(len(segment_scores)):
            score = segment_scores[node]
            if score > threshold or (score == threshold and remaining_ties):
                remaining_ties -= int(score == threshold)
                selected[selected_count] = offsets[segment] + node
                selected_count += 1
    return selected


@compile_kernel
def extract_induced_pattern(
    indptr: np.ndarray, indices: np.ndarray, nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Extract the CSR pattern of `matrix[nodes][:, nodes]`."""
    local_index = np.full(len(indptr) - 1, -1, np.int32)
    local_index[nodes] = np.arange(len(nodes))
    induced_indptr = np.zeros(len(nodes) + 1, np.uint32)
    induced_indices = np.empty(len(indices) + 1, np.uint32)
    entry_count = 0
    for row in range(len(nodes)):
        for entry in range(indptr[nodes[row]], indptr[nodes[row] + 1]):
            # Write unconditionally, then advance: a branch here would be unpredictable.
            induced_indices[entry_count] = local_index[indices[entry]]
            entry_count += int(local_index[indices[entry]] >= 0)
        induced_indptr[row + 1] = entry_count
    return induced_indptr, induced_indices[:entry_count]
