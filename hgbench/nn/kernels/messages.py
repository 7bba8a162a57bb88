"""CPU kernels for messages that depend on the edge tag. The messages are never materialised."""

import numpy as np

from hgbench.ops.jit import compile_kernel


@compile_kernel
def sum_messages(
    x: np.ndarray, edge_vectors: np.ndarray, edge_index: np.ndarray, edge_tag: np.ndarray
) -> np.ndarray:
    """Compute x_i + Σ_j ReLU(x_j + edge_vectors[tag]) over the edges (j, i)."""
    output = x.copy()
    for edge in range(edge_index.shape[1]):
        source_row = x[edge_index[0, edge]]
        output_row = output[edge_index[1, edge]]
        edge_vector = edge_vectors[edge_tag[edge]]
        for column in range(len(output_row)):
            output_row[column] += max(source_row[column] + edge_vector[column], np.float32(0))
    return output


@compile_kernel
def compute_message_gradients(
    x: np.ndarray,
    edge_vectors: np.ndarray,
    edge_index: np.ndarray,
    edge_tag: np.ndarray,
    grad_output: np.ndarray,
    grad_residual: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the gradients of `sum_messages` with respect to `x` and `edge_vectors`.

    `grad_residual` is added to the gradient of `x`.
    """
    grad_x = grad_output + grad_residual
    grad_edge_vectors = np.zeros_like(edge_vectors)
    for edge in range(edge_index.shape[1]):
        source_row = x[edge_index[0, edge]]
        edge_vector = edge_vectors[edge_tag[edge]]
        grad_output_row = grad_output[edge_index[1, edge]]
        grad_source_row = grad_x[edge_index[0, edge]]
        grad_edge_vector = grad_edge_vectors[edge_tag[edge]]
        for column in range(len(grad_output_row)):
            is_active = source_row[column] + edge_vector[column] > 0
            grad_message = grad_output_row[column] if is_active else np.float32(0)
            grad_source_row[column] += grad_message
            grad_edge_vector[column] += grad_message
    return grad_x, grad_edge_vectors
