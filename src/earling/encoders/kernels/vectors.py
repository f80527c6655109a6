"""SIMD vectors for numba, which has none.

A vector may be wider than a register: LLVM splits it. numba's cache watches only the file of each
kernel, so after editing this one or `dots`, delete the `__pycache__` beside it.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from earling.encoders.processor import instructions

HAS = instructions()

kernel = numba.njit(nogil=True, cache=True, error_model="numpy")
inlined = numba.njit(forceinline=True, error_model="numpy", _nrt=False)

INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: types.Type, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(name=f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def address(context: Any, builder: Any, array_type: Any, array: Any, target: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(data, target.as_pointer())


def read_vector(builder: Any, pointer: Any, index: Any, vector: Any) -> Any:
    return builder.load(
        builder.bitcast(builder.gep(pointer, [index]), vector.as_pointer()), align=1
    )


def pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    indices = list(lanes)
    mask = ir.Constant(ir.VectorType(INT32, len(indices)), indices)
    return builder.shuffle_vector(first, second, mask)


def repeat(builder: Any, value: Any, lanes: int) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, INT32(0))
    return pick(builder, one, one, [0] * lanes)


def call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **options)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """`array[index : index + lanes]` of a contiguous array, counted flat. No bounds are checked."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    result = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = context.get_value_type(result)
        pointer = address(context, builder, array, values[0], vector.element)
        return read_vector(builder, pointer, values[1], vector)

    return result(array, types.intp, lanes), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write floats at `index`, rounded if the array holds bytes or int16. They must fit."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        element, value = context.get_value_type(array.dtype), values[2]
        if isinstance(array.dtype, types.Integer):
            # Floats of this size are whole, so the sum has the rounded number in its low bits.
            value = builder.fadd(value, repeat(builder, ir.FloatType()(1.5 * 2**23), vector.lanes))
            value = builder.bitcast(value, ir.VectorType(INT32, vector.lanes))
            value = builder.trunc(value, ir.VectorType(element, vector.lanes))
        pointer = builder.gep(address(context, builder, array, values[0], element), [values[1]])
        builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic
def prefetch(_: Any, array: Any, byte: Any) -> Any:
    """Ask for that byte's line in the L2 cache. An address past the array is harmless."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = builder.gep(
            address(context, builder, array, values[0], ir.IntType(8)), values[1:]
        )
        for_reading, level_two, of_data = INT32(0), INT32(2), INT32(1)
        call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, level_two, of_data)

    return types.void(array, types.intp), emit


@intrinsic(prefer_literal=True)
def filled(_: Any, value: Any, lanes: Any) -> Any:
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return repeat(builder, values[0], lanes.literal_value)

    return Vector(types.float32, lanes.literal_value)(types.float32, lanes), emit


def _lanewise(operation: Callable[..., Any]) -> Any:
    """A float operation on two vectors, or on a vector and a number in either order."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        lanes = (left if isinstance(left, Vector) else right).lanes
        result = Vector(types.float32, lanes)

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            def floats(value: Any, kind: Any) -> Any:
                if not isinstance(kind, Vector):
                    return repeat(builder, context.cast(builder, value, kind, types.float32), lanes)
                wanted = context.get_value_type(result)
                return value if kind == result else builder.sitofp(value, wanted)

            return operation(builder, floats(values[0], left), floats(values[1], right))

        return result(left, right), emit

    return apply


def _define(symbol: Any, instruction: str) -> None:
    # `contract` lets a product and a sum fuse, and changes nothing else.
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    @overload(symbol, jit_options={"forceinline": True})
    def _(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
larger = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
smaller = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


def _of_each(name: str) -> Any:
    @intrinsic
    def apply(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return call(builder, f"llvm.{name}.v{vector.lanes}f32", values[0].type, values[0])

        return vector(vector), emit

    return apply


square_root = _of_each("sqrt")
magnitude = _of_each("fabs")


@intrinsic
def interleaved(_: Any, first: Any, second: Any) -> Any:
    """Their lanes in turn: `first[0], second[0], first[1]` and so on."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        order = (lane + own for lane in range(first.lanes) for own in (0, first.lanes))
        return pick(builder, values[0], values[1], order)

    return Vector(first.dtype, 2 * first.lanes)(first, second), emit


def _across(name: str, *start: Any) -> Any:
    @intrinsic
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            function = f"llvm.vector.reduce.{name}.v{vector.lanes}f32"
            flags = ["reassoc", "nnan"]
            return call(builder, function, ir.FloatType(), *start, values[0], fastmath=flags)

        return types.float32(vector), emit

    return reduce


largest_lane = _across("fmax")
lane_sum = _across("fadd", ir.FloatType()(0.0))
