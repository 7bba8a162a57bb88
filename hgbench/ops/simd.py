"""LLVM intrinsics for use inside kernels: vector arithmetic on matrix rows.

Numba's own loop over a short row spends most of its time on loop set-up. `compute_row_dot` and
`add_scaled_row` require matrices from `pad_rows`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), _LANES)
_FMA_FLAGS = ["contract"]


def allocate_aligned(shape: tuple[int, int]) -> np.ndarray:
    """Allocate an uninitialised float32 matrix that is aligned to a 64-byte cache line.

    Loads that cross a cache line boundary are much slower.
    """
    buffer = np.empty(shape[0] * shape[1] + _LANES, np.float32)
    offset = -buffer.ctypes.data % 64 // 4
    return buffer[offset : offset + len(buffer) - _LANES].reshape(shape)


def pad_rows(values: np.ndarray) -> np.ndarray:
    """Return an aligned copy of `values`, zero-padded to a multiple of `_LANES` columns."""
    row_count, column_count = values.shape
    padded = allocate_aligned((row_count, column_count + -column_count % _LANES))
    padded[:, :column_count] = values
    if column_count % _LANES:
        padded[:, column_count:] = 0
    return padded


def _emit_broadcast(builder: Any, value: Any, lanes: int) -> Any:
    """Emit a vector that holds `value` in every lane."""
    index_type = ir.IntType(32)
    vector = builder.insert_element(ir.VectorType(value.type, lanes)(None), value, index_type(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(index_type, lanes)(None))


def _emit_row_pointer(
    context: Any, builder: Any, array_type: Any, matrix: Any, row: Any
) -> tuple[Any, Any]:
    """Emit the address of a row's first vector, and the number of its vectors."""
    array = context.make_array(array_type)(context, builder, matrix)
    column_count = builder.extract_value(array.shape, 1)
    start = builder.gep(array.data, [builder.mul(row, column_count)])
    pointer = builder.bitcast(start, _VECTOR.as_pointer())
    return pointer, builder.udiv(column_count, column_count.type(_LANES))


@intrinsic
def compute_row_dot(_: Any, left: Any, i: Any, right: Any, j: Any) -> Any:
    """Compute `left[i] @ right[j]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left_row, vector_count = _emit_row_pointer(context, builder, left, *arguments[:2])
        right_row, _ = _emit_row_pointer(context, builder, right, *arguments[2:])
        sums = cgutils.alloca_once_value(builder, _VECTOR(None))
        with cgutils.for_range(builder, vector_count) as loop:
            operands = (
                builder.load(builder.gep(row, [loop.index]), align=4)
                for row in (left_row, right_row)
            )
            term = builder.fmul(*operands, flags=_FMA_FLAGS)
            builder.store(builder.fadd(builder.load(sums), term, flags=_FMA_FLAGS), sums)
        scalar_type = _VECTOR.element
        reduce_add = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(scalar_type, [scalar_type, _VECTOR]),
            f"llvm.vector.reduce.fadd.v{_LANES}f32",
        )
        return builder.call(
            reduce_add, [scalar_type(0), builder.load(sums)], fastmath=["reassoc", "nsz"]
        )

    return types.float32(left, types.intp, right, types.intp), generate


@intrinsic
def add_scaled_row(_: Any, target: Any, i: Any, factor: Any, source: Any, j: Any) -> Any:
    """Compute `target[i] += factor * source[j]` in place."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target_row, vector_count = _emit_row_pointer(context, builder, target, *arguments[:2])
        source_row, _ = _emit_row_pointer(context, builder, source, *arguments[3:])
        factors = _emit_broadcast(builder, arguments[2], _LANES)
        with cgutils.for_range(builder, vector_count) as loop:
            target_pointer, source_pointer = (
                builder.gep(row, [loop.index]) for row in (target_row, source_row)
            )
            term = builder.fmul(builder.load(source_pointer, align=4), factors, flags=_FMA_FLAGS)
            updated = builder.fadd(builder.load(target_pointer, align=4), term, flags=_FMA_FLAGS)
            builder.store(updated, target_pointer, align=4)

    return types.void(target, types.intp, types.float32, source, types.intp), generate


def make_row_sum(lanes: int) -> Any:
    """Make an intrinsic that computes `lanes` to `2 * lanes` columns of one row of a CSR product.

    It accumulates in two vector registers, which cover the first and the last `lanes` columns and
    may overlap. A plain Numba loop accumulates in memory, and takes up to five times as long.
    """
    vector = ir.VectorType(ir.FloatType(), lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        indices, data, dense, output = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(4)
        )
        start, stop, source_offset, target_offset, width = arguments[4:]
        shifts = width.type(0), builder.sub(width, width.type(lanes))

        def emit_vector_pointer(array: Any, offset: Any, shift: Any) -> Any:
            address = builder.gep(array.data, [builder.add(offset, shift)])
            return builder.bitcast(address, vector.as_pointer())

        column_count = builder.extract_value(dense.shape, 1)
        totals = [cgutils.alloca_once_value(builder, vector(None)) for _ in shifts]
        weights = cgutils.alloca_once_value(builder, vector([1.0] * lanes))
        with cgutils.for_range(builder, stop, start=start) as loop:
            with builder.if_then(builder.icmp_signed(">", data.nitems, width.type(0))):
                weight = builder.load(builder.gep(data.data, [loop.index]))
                builder.store(_emit_broadcast(builder, weight, lanes), weights)
            row = builder.zext(
                builder.load(builder.gep(indices.data, [loop.index])), column_count.type
            )
            offset = builder.add(builder.mul(row, column_count), source_offset)
            for total, shift in zip(totals, shifts, strict=True):
                values = builder.load(emit_vector_pointer(dense, offset, shift), align=4)
                term = builder.fmul(values, builder.load(weights), flags=_FMA_FLAGS)
                builder.store(builder.fadd(builder.load(total), term, flags=_FMA_FLAGS), total)
        for total, shift in zip(totals, shifts, strict=True):
            builder.store(
                builder.load(total), emit_vector_pointer(output, target_offset, shift), align=4
            )

    @intrinsic
    def sum_row(
        _: Any,
        indices: Any,
        data: Any,
        dense: Any,
        output: Any,
        start: Any,
        stop: Any,
        source_offset: Any,
        target_offset: Any,
        width: Any,
    ) -> Any:
        return types.void(indices, data, dense, output, *[types.intp] * 5), generate

    return sum_row
