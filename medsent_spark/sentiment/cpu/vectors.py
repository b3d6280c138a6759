"""A numba type for one SIMD register of float32, so that kernels do not depend on auto-vectorization."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, overload, register_model

# What numba compiles for, which NUMBA_CPU_FEATURES can narrow.
CPU_FEATURES = set((config.CPU_FEATURES or codegen.get_host_cpu_features()).split(","))
LANES = 16 if "+avx512f" in CPU_FEATURES else 8

FLOATS = ir.VectorType(ir.FloatType(), LANES)
INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    pass


Vector = _VectorType(f"float32x{LANES}")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def address(context: Any, builder: ir.IRBuilder, kind: types.Array, array: Any, index: Any, of: ir.Type) -> Any:
    """A pointer to `of` at element `index` of a flat array."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), of.as_pointer())


def broadcast(builder: ir.IRBuilder, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(INTEGERS, None))


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """LANES elements of a flat float32 or integer array, as floats."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        values = builder.load(address(context, builder, array, arguments[0], arguments[1], stored), align=1)
        if array.dtype == types.float32:
            return values
        return (builder.sitofp if array.dtype.signed else builder.uitofp)(values, FLOATS)

    return Vector(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write to a flat float32 array, or to an integer one, dropping the fractions."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> None:
        target, position, values = arguments
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        if array.dtype != types.float32:
            values = builder.trunc(builder.fptosi(values, INTEGERS), stored)
        builder.store(values, address(context, builder, array, target, position, stored), align=1)

    return types.void(array, types.intp, Vector), emit


@intrinsic
def item_bytes(typing: Any, array: Any) -> Any:
    """As a constant, which `array.itemsize` is not, so that branches and loops on it compile away."""
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, array.dtype.bitwidth // 8)


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring one cache line in, without waiting for it."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> None:
        line = address(context, builder, array, arguments[0], arguments[1], ir.IntType(8))
        read, keep_in_l2, data = (ir.IntType(32)(flag) for flag in (0, 2, 1))
        call(builder, "llvm.prefetch.p0", ir.VoidType(), line, read, keep_in_l2, data)

    return types.void(array, types.intp), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return call(builder, name, ir.FloatType(), ir.FloatType()(0), *arguments, fastmath=("reassoc",))

    return types.float32(Vector), emit


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, **options)


def _lane_by_lane(instruction: Callable[..., Any]) -> Any:
    """A function of two vectors, either of which may be a number that stands for all lanes."""

    @intrinsic
    def function(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
            operands = [
                value if kind == Vector else broadcast(builder, context.cast(builder, value, kind, types.float32))
                for value, kind in zip(arguments, signature.args, strict=True)
            ]
            return instruction(builder, *operands)

        return Vector(left, right), emit

    return function


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    # "contract" lets a multiply and an add fuse.
    function = _lane_by_lane(lambda builder, *operands: getattr(builder, instruction)(*operands, flags=["contract"]))

    @overload(symbol)
    def implementation(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        return (lambda left, right: function(left, right)) if Vector in (left, right) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
maximum = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
