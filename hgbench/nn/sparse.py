"""Constant sparse matrices for differentiable sparse-dense products."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hgbench.core.sparse import make_csr
from hgbench.nn import backend
from hgbench.ops.jit import as_readonly, as_unsigned
from hgbench.ops.products import multiply_csr_arrays


@dataclass(eq=False)
class SparseMatrix:
    """A CSR matrix. `matrix @ tensor` runs on the tensor's device. Empty `data` means all ones."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    column_count: int
    symmetric: bool = False

    def __post_init__(self) -> None:
        self.indptr = as_readonly(self.indptr)
        self.indices = as_readonly(self.indices)
        self.data = as_readonly(self.data)
        self._tensors_by_device: dict[torch.device, Tensor] = {}

    @classmethod
    def from_scipy(cls, matrix: sparse.csr_array, symmetric: bool = False) -> SparseMatrix:
        """Wrap a SciPy CSR `matrix`. A `symmetric` one needs no transpose in the backward pass."""
        indptr = as_unsigned(matrix.indptr)
        indices = as_unsigned(matrix.indices)
        data = as_readonly(matrix.data, np.float32)
        return cls(indptr, indices, data, matrix.shape[1], symmetric)

    def __matmul__(self, dense: Tensor) -> Tensor:
        if dense.shape[0] != self.column_count:
            raise ValueError(
                f"Cannot multiply a matrix of {self.column_count} columns by a tensor of "
                f"{len(dense)} rows."
            )
        if dense.requires_grad and torch.is_grad_enabled():
            return _SparseMatmulFunction.apply(dense, self)
        if backend.can_use_kernels(dense):
            values = backend.to_numpy(dense)
            product = multiply_csr_arrays(self.indptr, self.indices, self.data, values)
            return torch.from_numpy(product)
        return self.to_torch(dense.device).to(dense.dtype) @ dense

    def transpose(self) -> SparseMatrix:
        """Return the transpose, which is computed once."""
        return self if self.symmetric else self._cached_transpose

    def apply_dropout(self, rate: float, training: bool) -> SparseMatrix:
        """Apply dropout to the stored entries, which equals dense dropout but skips the zeros."""
        if not (training and rate):
            return self
        masked = replace(self, data=self.data * backend.sample_dropout_mask(len(self.data), rate))
        pattern, permutation = self._transposed_pattern
        masked._cached_transpose = replace(pattern, data=masked.data.take(permutation))
        return masked

    def to_torch(self, device: torch.device) -> Tensor:
        """Convert to a torch CSR tensor, which is cached for each `device`."""
        if device not in self._tensors_by_device:
            data = self.data if len(self.data) else np.ones(len(self.indices), np.float32)
            indptr, indices, values = (
                backend.to_tensor(array, device) for array in (self.indptr, self.indices, data)
            )
            shape = (len(self.indptr) - 1, self.column_count)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
                warnings.filterwarnings("ignore", "Sparse invariant checks are implicitly")
                self._tensors_by_device[device] = torch.sparse_csr_tensor(
                    indptr, indices, values, shape, check_invariants=False
                )
        return self._tensors_by_device[device]

    @cached_property
    def _transposed_pattern(self) -> tuple[SparseMatrix, np.ndarray]:
        """The pattern of the transpose, and the permutation that maps `data` to its order."""
        entry_indices = np.arange(len(self.indices), dtype=np.int32)
        indptr = self.indptr.view(np.int32)
        indices = self.indices.view(np.int32)
        transposed = make_csr(indptr, indices, entry_indices, self.column_count).T.tocsr()
        arrays = as_unsigned(transposed.indptr), as_unsigned(transposed.indices), self.data[:0]
        return SparseMatrix(*arrays, len(self.indptr) - 1), transposed.data

    @cached_property
    def _cached_transpose(self) -> SparseMatrix:
        pattern, permutation = self._transposed_pattern
        return replace(pattern, data=self.data[permutation]) if len(self.data) else pattern


def as_operand(matrix: np.ndarray | sparse.csr_array, device: str) -> Tensor | SparseMatrix:
    """Convert a constant dense or sparse `matrix` to a left operand of `@`."""
    if isinstance(matrix, np.ndarray):
        return backend.to_tensor(matrix, device)
    return SparseMatrix.from_scipy(matrix)


def drop_entries(x: Tensor | SparseMatrix, rate: float, training: bool) -> Tensor | SparseMatrix:
    """Apply dropout to a dense or sparse operand."""
    if isinstance(x, SparseMatrix):
        return x.apply_dropout(rate, training)
    return backend.apply_dropout(x, rate, training)


class _SparseMatmulFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        return matrix @ dense

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, None]:
        return ctx.matrix.transpose() @ grad_output, None
