"""Dot products on vectors, by the integer instructions that numba never emits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from earling.encoders.kernels.vectors import (
    HAS,
    INT32,
    address,
    call,
    pick,
    read_vector,
    repeat,
)

REGISTER_LANES = 16 if HAS.avx512 else 4 if HAS.sdot else 8
BYTE_ZERO = 0 if HAS.sdot else 128  # of rows: x86's instructions take that side unsigned
SHORT_SUMS = np.dtype(np.int8)  # marks bytes whose products `dot` adds up in 16 bits


@intrinsic
def dot(_: Any, totals: Any, rows: Any, row_word: Any, weights: Any, weight_word: Any) -> Any:
    """Add to each lane the dot product of one 32-bit word of `rows` and its own word of `weights`.

    A word is one float, two int16, or four bytes (around `BYTE_ZERO` in `rows`, signed in
    `weights`). If `rows` has the type `SHORT_SUMS`, each half of a lane sums two of the bytes,
    and wraps around.
    """

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        total = values[0]
        row_words = address(context, builder, rows, values[1], total.type.element)
        weight_words = address(context, builder, weights, values[3], total.type.element)
        word = builder.load(builder.gep(row_words, [values[2]]))
        left = repeat(builder, _in_a_lane(builder, word) if HAS.sdot else word, totals.lanes)
        right = read_vector(builder, weight_words, values[4], total.type)
        if rows.dtype == types.float32:
            return call(builder, f"llvm.fmuladd.v{totals.lanes}f32", total.type, left, right, total)
        if rows.dtype == numba.from_dtype(SHORT_SUMS):
            return _by_register(builder, _short_dot, 8, total, left, right)
        integer_dot = partial(_integer_dot, rows.dtype.bitwidth)
        return _by_register(builder, integer_dot, REGISTER_LANES, total, left, right)

    return totals(totals, rows, types.intp, weights, types.intp), emit


@intrinsic
def plus_halves(_: Any, totals: Any, short_sums: Any) -> Any:
    """Add to each lane the two int16 that `dot` left in its lane of `short_sums`."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        ones = repeat(builder, INT32(0x0001_0001), totals.lanes)
        return _by_register(builder, partial(_integer_dot, 16), REGISTER_LANES, *values, ones)

    return totals(totals, short_sums), emit


def _in_a_lane(builder: Any, word: Any) -> Any:
    """sdot can read a lane. Unless its source is hidden, LLVM repeats the word as it loads it."""
    vector = ir.VectorType(word.type, 4)
    one = builder.insert_element(vector(ir.Undefined), word, INT32(0))
    hidden = builder.asm(ir.FunctionType(vector, [vector]), "", "=w,0", [one], side_effect=False)
    return builder.extract_element(hidden, INT32(0))


def _by_register(builder: Any, operation: Callable[..., Any], lanes: int, *vectors: Any) -> Any:
    """LLVM splits its own operations on wide vectors, but not a processor's instructions."""
    registers = [
        operation(builder, *(pick(builder, v, v, range(at, at + lanes)) for v in vectors))
        for at in range(0, vectors[0].type.count, lanes)
    ]
    while len(registers) > 1:
        pairs = zip(registers[::2], registers[1::2], strict=True)
        registers = [pick(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
    return registers[0]


def _short_dot(builder: Any, total: Any, left: Any, right: Any) -> Any:
    octets, shorts = ir.VectorType(ir.IntType(8), 32), ir.VectorType(ir.IntType(16), 16)
    left, right = builder.bitcast(left, octets), builder.bitcast(right, octets)
    if HAS.avx2:
        pairs = call(builder, "llvm.x86.avx2.pmadd.ub.sw", shorts, left, right)
        sums = builder.add(builder.bitcast(total, shorts), pairs)
    else:
        sums = _plain_dot(builder, builder.bitcast(total, shorts), left, right)
    return builder.bitcast(sums, total.type)


def _integer_dot(bits: int, builder: Any, total: Any, left: Any, right: Any) -> Any:
    if bits == 8 and HAS.vnni:
        name = f"llvm.x86.avx512.vpdpbusd.{32 * REGISTER_LANES}"
        return call(builder, name, total.type, total, left, right)
    group = 32 // bits
    narrow = ir.VectorType(ir.IntType(bits), group * REGISTER_LANES)
    left, right = builder.bitcast(left, narrow), builder.bitcast(right, narrow)
    if bits == 8 and HAS.sdot:
        # Only the last operand can be one lane of a register, repeated.
        return call(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", total.type, total, right, left)
    if bits == 16 and HAS.avx2:
        name = "llvm.x86.avx512.pmaddw.d.512" if HAS.avx512 else "llvm.x86.avx2.pmadd.wd"
        return builder.add(total, call(builder, name, total.type, left, right))
    return _plain_dot(builder, total, left, right)


def _plain_dot(builder: Any, total: Any, left: Any, right: Any) -> Any:
    """The same arithmetic without the instruction, so that any machine can run any precision."""
    wide = ir.VectorType(total.type.element, left.type.count)
    widen = builder.zext if left.type.element.width == 8 and BYTE_ZERO else builder.sext
    products = builder.mul(widen(left, wide), builder.sext(right, wide))
    group = wide.count // total.type.count
    for member in range(group):
        lanes = range(member, wide.count, group)
        total = builder.add(total, pick(builder, products, products, lanes))
    return total
