"""Which of this package's kernels the processor can run."""

from functools import cache
from typing import Literal, NamedTuple

IntegerPrecision = Literal["int7", "int8", "int16"]

_SUM_OF_BYTES = """
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
define i32 @sum(<16 x i8> %bytes) {
  %wide = sext <16 x i8> %bytes to <16 x i32>
  %squares = mul <16 x i32> %wide, %wide
  %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %squares)
  ret i32 %sum
}
"""


class Instructions(NamedTuple):
    avx2: bool = False
    avx512: bool = False
    vnni: bool = False  # x86's dot product of bytes, on the widest registers
    sdot: bool = False  # ARM's


def integer_precision() -> IntegerPrecision | None:
    """That of the fastest kernels, or None where they do not run and torch takes over."""
    has = instructions()
    if has.vnni or has.sdot:
        return "int8"
    # Without VNNI, full 8-bit products saturate. int7's tile is laid out for AVX2's registers.
    return "int16" if has.avx512 else "int7" if has.avx2 else None


@cache
def instructions() -> Instructions:
    """Those that numba compiles for, which NUMBA_CPU_NAME and NUMBA_CPU_FEATURES can lower."""
    from numba.core.registry import cpu_target

    return instructions_of(*cpu_target.target_context.codegen().magic_tuple())


def instructions_of(triple: str, name: str, features: str) -> Instructions:
    if triple.startswith(("aarch64", "arm64")):
        # LLVM lists no features on macOS, and elsewhere may leave this one to the processor's
        # name. So see whether it uses the instruction: asking for one that it lacks would abort.
        return Instructions(sdot="sdot" in assembly(_SUM_OF_BYTES, triple, name, features))
    listed = set(features.split(","))
    if not {"+avx2", "+fma"} <= listed:
        return Instructions()
    avx512 = {"+avx512f", "+avx512bw"} <= listed
    return Instructions(True, avx512, vnni=("+avx512vnni" if avx512 else "+avxvnni") in listed)


def assembly(module: str, triple: str, name: str, features: str) -> str:
    import llvmlite.binding as llvm

    machine = llvm.Target.from_triple(triple).create_target_machine(name, features)
    return str(machine.emit_assembly(llvm.parse_assembly(module)))
