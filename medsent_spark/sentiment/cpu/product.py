"""The matrix product, a register tile at a time, in int8 or float32.

An LSTM's states lie in -1..1, so one byte holds each with a fixed scale. A row's result depends on
that row alone, which is why a score does not depend on its neighbours in a batch.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from medsent_spark.sentiment.cpu.vectors import CPU_FEATURES, FLOATS, INTEGERS, LANES, address, broadcast, call

HAS_VNNI = ("+avx512vnni" if LANES == 16 else "+avxvnni") in CPU_FEATURES

# A tile's sums stay in registers: 32 of them with AVX-512, otherwise 16.
TILE_ROWS = 6 if LANES == 16 else 3
TILE_VECTORS = 4
PANEL = TILE_VECTORS * LANES  # the columns of a tile

BYTE_SCALE, BYTE_ZERO = 127, 128  # a state x is stored as the unsigned byte 127x + 128
_WORD = ir.IntType(32)  # one float, or the four bytes that VNNI multiplies and adds at once


class Packed(NamedTuple):
    """x @ W + b as `tile` reads it: the raw sums of a column, times its scale, plus its bias."""

    weights: np.ndarray  # flat, in the order (panel, word of the input, column[, byte])
    scale: np.ndarray
    bias: np.ndarray


def pack(weights: np.ndarray, bias: np.ndarray, state: np.dtype) -> Packed:
    """Lay out `weights` (inputs, columns) for inputs of type `state`. Columns must fill whole panels."""
    inputs, columns = weights.shape
    scale = np.ones(columns)
    if state == np.uint8:
        step = np.maximum(np.abs(weights).max(axis=0), 1e-12) / 127
        weights = np.rint(weights / step).astype(np.int8)
        scale = step / BYTE_SCALE
        bias = bias - BYTE_ZERO * scale * weights.sum(axis=0, dtype=np.int64)
    panels = weights.reshape(-1, 4 // weights.itemsize, columns // PANEL, PANEL).transpose(2, 0, 3, 1)
    flat = aligned(inputs * columns, weights.dtype)
    flat[:] = panels.ravel()
    return Packed(flat, scale.astype(np.float32), bias.astype(np.float32))


def aligned(size: int, dtype: np.typing.DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    length = size * np.dtype(dtype).itemsize
    block = np.zeros(length + 64, np.uint8)
    start = -block.ctypes.data % 64
    return block[start : start + length].view(dtype)


@intrinsic
def tile(typing: Any, inputs: Any, first: Any, stride: Any, width: Any, weights: Any, at: Any, sums: Any) -> Any:
    """Set `sums` (TILE_ROWS, PANEL) to the product of TILE_ROWS rows of inputs with one panel.

    The rows start at `first`, lie `stride` apart and are `width` long. The panel starts at `at`.
    """
    in_bytes = inputs.dtype == types.uint8
    vector, word, per_word = (INTEGERS, _WORD, 4) if in_bytes else (FLOATS, ir.FloatType(), 1)

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> None:
        source, first, stride, width, matrix, at, target = arguments
        index = first.type
        rows = [
            address(context, builder, inputs, source, builder.add(first, builder.mul(stride, index(row))), word)
            for row in range(TILE_ROWS)
        ]
        panel = address(context, builder, weights, matrix, at, vector)
        registers = [
            cgutils.alloca_once_value(builder, ir.Constant(vector, None)) for _ in range(TILE_ROWS * TILE_VECTORS)
        ]
        with cgutils.for_range(builder, builder.udiv(width, index(per_word))) as loop:
            line = builder.gep(panel, [builder.mul(loop.index, index(TILE_VECTORS))])
            columns = [builder.load(builder.gep(line, [index(n)]), align=1) for n in range(TILE_VECTORS)]
            values = [broadcast(builder, builder.load(builder.gep(row, [loop.index]), align=1)) for row in rows]
            for number, register in enumerate(registers):
                row, column = divmod(number, TILE_VECTORS)
                added = _multiply_add(builder, builder.load(register), values[row], columns[column])
                builder.store(added, register)
        for number, register in enumerate(registers):
            slot = address(context, builder, sums, target, index(number * LANES), FLOATS)
            result = builder.sitofp(builder.load(register), FLOATS) if in_bytes else builder.load(register)
            builder.store(result, slot, align=1)

    return types.void(inputs, types.intp, types.intp, types.intp, weights, types.intp, sums), emit


def _multiply_add(builder: ir.IRBuilder, sums: Any, values: Any, weights: Any) -> Any:
    if sums.type == FLOATS:
        return call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, values, weights, sums)
    if HAS_VNNI:
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", INTEGERS, sums, values, weights)
    # The same sums from ordinary instructions. Slower than floats, but it lets any machine test int8.
    top_byte = broadcast(builder, _WORD(24))
    for shift in (0, 8, 16, 24):
        value, weight = (builder.shl(word, broadcast(builder, _WORD(shift))) for word in (values, weights))
        sums = builder.add(sums, builder.mul(builder.lshr(value, top_byte), builder.ashr(weight, top_byte)))
    return sums
