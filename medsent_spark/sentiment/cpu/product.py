"""The matrix product, a register tile at a time, in int8 or float32.

An LSTM's states lie in -1..1, so one byte holds each with a fixed scale. A row's result depends on
that row alone, which is why a score does not depend on its neighbours in a batch.
"""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from medsent_spark.sentiment.cpu.vectors import CPU_FEATURES, FLOATS, INTEGERS, LANES, address, broadcast, call

HAS_VNNI = ("+avx512vnni" if LANES == 16 else "+avxvnni") in CPU_FEATURES
# VNNI multiplies bytes. AVX2 gets the same sums from the same numbers held in 16 bits, still faster than floats.
INTEGER_STATE = np.dtype(np.uint8 if HAS_VNNI else np.int16)

TILE_ROWS, TILE_VECTORS = 6, 4
# Sums stay in registers. With AVX-512 there are 32 of those, and otherwise 16, so a tile takes two passes.
_VECTORS_A_PASS = 4 if LANES == 16 else 2
PANEL = TILE_VECTORS * LANES  # the columns of a tile

BYTE_SCALE, BYTE_ZERO = 127, 128  # a state x is stored as the unsigned byte 127x + 128
_WORD = ir.IntType(32)  # one float, or the two or four integers that one lane multiplies and adds at once


class Packed(NamedTuple):
    """x @ W + b as `tile` reads it: the raw sums of a column, times its scale, plus its bias."""

    weights: np.ndarray  # flat, in the order (panel, word of the input, column[, integer])
    scale: np.ndarray
    bias: np.ndarray


def pack(weights: np.ndarray, bias: np.ndarray, state: np.dtype) -> Packed:
    """Lay out `weights` (inputs, columns) for inputs of type `state`. Columns must fill whole panels."""
    inputs, columns = weights.shape
    scale = np.ones(columns)
    if state != np.float32:
        step = np.maximum(np.abs(weights).max(axis=0), 1e-12) / 127
        weights = np.rint(weights / step).astype(f"i{state.itemsize}")
        scale = step / BYTE_SCALE
        bias = bias - BYTE_ZERO * scale * weights.sum(axis=0, dtype=np.int64)
    per_word = 4 // weights.itemsize
    panels = weights.reshape(inputs // per_word, per_word, columns // PANEL, PANEL).transpose(2, 0, 3, 1)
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
    in_integers, per_word = inputs.dtype != types.float32, 32 // inputs.dtype.bitwidth
    vector, word = (INTEGERS, _WORD) if in_integers else (FLOATS, ir.FloatType())

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> None:
        source, first, stride, width, matrix, at, target = arguments
        index = first.type
        rows = [
            address(context, builder, inputs, source, builder.add(first, builder.mul(stride, index(row))), word)
            for row in range(TILE_ROWS)
        ]
        panel = address(context, builder, weights, matrix, at, vector)
        for start in range(0, TILE_VECTORS, _VECTORS_A_PASS):
            columns = range(start, start + _VECTORS_A_PASS)
            zero = ir.Constant(vector, None)
            registers = {cell: cgutils.alloca_once_value(builder, zero) for cell in product(range(TILE_ROWS), columns)}
            with cgutils.for_range(builder, builder.udiv(width, index(per_word))) as loop:
                line = builder.gep(panel, [builder.mul(loop.index, index(TILE_VECTORS))])
                factors = {column: builder.load(builder.gep(line, [index(column)]), align=1) for column in columns}
                values = [broadcast(builder, builder.load(builder.gep(row, [loop.index]), align=1)) for row in rows]
                for (row, column), register in registers.items():
                    added = _multiply_add(builder, builder.load(register), values[row], factors[column])
                    builder.store(added, register)
            for (row, column), register in registers.items():
                slot = address(context, builder, sums, target, index(row * PANEL + column * LANES), FLOATS)
                result = builder.sitofp(builder.load(register), FLOATS) if in_integers else builder.load(register)
                builder.store(result, slot, align=1)

    return types.void(inputs, types.intp, types.intp, types.intp, weights, types.intp, sums), emit


def _multiply_add(builder: ir.IRBuilder, sums: Any, values: Any, weights: Any) -> Any:
    if sums.type == FLOATS:
        return call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, values, weights, sums)
    if HAS_VNNI:
        return call(builder, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", INTEGERS, sums, values, weights)
    # Spelt as LLVM recognises a multiply-add of pairs, which on x86 is the one instruction pmaddwd.
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(each, halves), wide) for each in (values, weights)))
    even, odd = (builder.shuffle_vector(products, products, INTEGERS([*range(n, 2 * LANES, 2)])) for n in (0, 1))
    return builder.add(sums, builder.add(even, odd))
