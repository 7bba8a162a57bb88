"""Differentiable operations on segments, the contiguous node ranges of a batch's instances."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hgbench.core.errors import HGBenchError
from hgbench.core.sparse import compute_offsets
from hgbench.nn import backend
from hgbench.nn.backend import to_numpy
from hgbench.nn.kernels import segments as kernels
from hgbench.nn.sparse import SparseMatrix


class Segments:
    """The partition of a batch's nodes into its instances.

    Args:
        sizes: The number of nodes of each instance, which may be 0.
        device: The device of the tensors that are pooled.

    Example:
        >>> from hgbench.nn.segments import Segments
        >>> Segments(np.array([2, 0, 3]), "cpu").sum(torch.ones(5, 1)).tolist()
        [[2.0], [0.0], [3.0]]
    """

    def __init__(self, sizes: np.ndarray, device: str | torch.device) -> None:
        self.sizes = sizes
        self.offsets = compute_offsets(sizes)
        self.device = device

    @classmethod
    def from_batch_vector(
        cls, batch: Tensor | None, nodes: Tensor, batch_size: int | None = None
    ) -> "Segments":
        """Create segments from PyG's `batch` vector. If it is None, `nodes` form one instance."""
        instance_index = np.zeros(len(nodes), int) if batch is None else to_numpy(batch)
        if len(instance_index) != len(nodes) or (np.diff(instance_index) < 0).any():
            raise HGBenchError(
                f"batch must hold an instance index for each of the {len(nodes)} nodes, in "
                "ascending order."
            )
        sizes = np.bincount(instance_index, minlength=batch_size or int(batch is None))
        return cls(sizes, nodes.device)

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def instance_index(self) -> Tensor:
        """The index of each node's instance."""
        return backend.to_tensor(np.repeat(np.arange(len(self)), self.sizes), self.device)

    @cached_property
    def inverse_sizes(self) -> Tensor:
        """For each node, 1 / the size of its instance."""
        return backend.to_tensor(np.repeat(1 / self.sizes.clip(1), self.sizes), self.device)

    @cached_property
    def pooling_matrix(self) -> SparseMatrix:
        """The [instances, nodes] indicator matrix."""
        node_indices = np.arange(self.offsets[-1], dtype=np.uint32)
        implicit_ones = np.empty(0, np.float32)
        indptr = self.offsets.astype(np.uint32)
        return SparseMatrix(indptr, node_indices, implicit_ones, len(node_indices))

    def sum(self, values: Tensor) -> Tensor:
        """Sum the rows of each instance."""
        if backend.can_use_kernels(values):
            return _SumFunction.apply(values, self)
        return self.pooling_matrix @ values

    def mean(self, values: Tensor) -> Tensor:
        """Average the rows of each instance. An empty instance gives 0."""
        return self.sum(values) / backend.to_tensor(self.sizes.clip(1)[:, None], self.device)

    def max(self, values: Tensor) -> Tensor:
        """Compute the column maxima of each instance. An empty instance gives 0."""
        if not (backend.can_use_kernels(values) and len(values)):
            index = self.instance_index[:, None].expand_as(values)
            zeros = values.new_zeros(len(self), values.shape[1])
            return zeros.scatter_reduce(0, index, values, "amax", include_self=False)
        argmax = kernels.compute_segment_argmax(self.offsets, to_numpy(values))
        maxima = values.gather(0, backend.to_tensor(argmax, "cpu"))
        return maxima * torch.from_numpy(self.sizes[:, None] > 0)

    def softmax(self, scores: Tensor) -> Tensor:
        """Apply a softmax over each instance's nodes to each column of `scores`."""
        if backend.can_use_kernels(scores):
            return _SoftmaxFunction.apply(scores, self.offsets)
        return scatter_softmax(scores, self.instance_index, len(self))

    def sum_outer_products(self, left: Tensor, right: Tensor) -> Tensor:
        """Compute `left.T @ right` for each instance, as [instances, a, b]."""
        if backend.can_use_kernels(left):
            return _OuterProductFunction.apply(left, right, self.offsets)
        products = (left[:, :, None] * right[:, None, :]).flatten(1)
        return self.sum(products).unflatten(1, (left.shape[1], right.shape[1]))

    def multiply(self, rows: Tensor, matrices: Tensor) -> Tensor:
        """Multiply each node's row by its instance's [a, b] matrix, giving [nodes, b]."""
        if backend.can_use_kernels(rows):
            return _MatmulFunction.apply(rows, matrices, self.offsets)
        return (rows[:, :, None] * matrices[self.instance_index]).sum(1)


def scatter_softmax(scores: Tensor, group_index: Tensor, group_count: int) -> Tensor:
    """Apply a softmax over the rows of `scores` with equal `group_index`, on any device."""
    zeros = scores.new_zeros(group_count, scores.shape[1])
    index = group_index[:, None].expand_as(scores)
    maxima = zeros.scatter_reduce(0, index, scores.detach(), "amax", include_self=False)
    weights = (scores - maxima[group_index]).exp()
    return weights / zeros.index_add(0, group_index, weights)[group_index]


def _sum_outer_products(offsets: np.ndarray, left: Tensor, right: Tensor) -> Tensor:
    return torch.from_numpy(kernels.sum_outer_products(offsets, to_numpy(left), to_numpy(right)))


def _multiply_segments(offsets: np.ndarray, rows: Tensor, matrices: Tensor) -> Tensor:
    return torch.from_numpy(kernels.multiply_segments(offsets, to_numpy(rows), to_numpy(matrices)))


class _SumFunction(torch.autograd.Function):
    """The backward pass repeats rows, which is faster than a product with the transpose."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, segments: Segments) -> Tensor:
        ctx.sizes = segments.sizes
        return segments.pooling_matrix @ values

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None]:
        return torch.from_numpy(np.repeat(to_numpy(grad_output), ctx.sizes, axis=0)), None


class _OuterProductFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, offsets: np.ndarray) -> Tensor:
        ctx.save_for_backward(left, right)
        ctx.offsets = offsets
        ctx.is_gram = left is right
        return _sum_outer_products(offsets, left, right)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, Tensor | None, None]:
        left, right = ctx.saved_tensors
        if ctx.is_gram:
            return _multiply_segments(ctx.offsets, left, grad_output + grad_output.mT), None, None
        grad_left = _multiply_segments(ctx.offsets, right, grad_output.mT)
        grad_right = _multiply_segments(ctx.offsets, left, grad_output)
        return grad_left, grad_right, None


class _MatmulFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, matrices: Tensor, offsets: np.ndarray) -> Tensor:
        ctx.save_for_backward(rows, matrices)
        ctx.offsets = offsets
        return _multiply_segments(offsets, rows, matrices)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, Tensor, None]:
        rows, matrices = ctx.saved_tensors
        grad_rows = _multiply_segments(ctx.offsets, grad_output, matrices.mT)
        grad_matrices = _sum_outer_products(ctx.offsets, rows, grad_output)
        return grad_rows, grad_matrices, None


class _SoftmaxFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, scores: Tensor, offsets: np.ndarray) -> Tensor:
        ctx.offsets = offsets
        ctx.lanes = (0,) * scores.shape[1]
        ctx.output = kernels.subtract_segment_max(offsets, to_numpy(scores), ctx.lanes)
        kernels.normalise_segments(offsets, np.exp(ctx.output, out=ctx.output), ctx.lanes)
        return torch.from_numpy(ctx.output)

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None]:
        grad_scores = kernels.compute_softmax_gradient(
            ctx.offsets, ctx.output, to_numpy(grad_output), ctx.lanes
        )
        return torch.from_numpy(grad_scores), None
