import llvmlite.binding as llvm
import pytest
from llvmlite import ir

from earling.encoders import processor
from earling.encoders.kernels import dots

X86, LINUX, MAC = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "arm64-apple-darwin24"
AVX2 = "+avx2,+fma"
AVX512 = f"{AVX2},+avx512f,+avx512bw"


def need_target(triple):
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        llvm.Target.from_triple(triple)
    except RuntimeError:
        pytest.skip(f"this llvmlite cannot compile for {triple}")


@pytest.mark.parametrize(
    ("triple", "name", "features", "precision"),
    [
        (X86, "znver4", f"{AVX512},+avx512vnni", "int8"),
        (X86, "alderlake", f"{AVX2},-avx512f,+avxvnni", "int8"),
        (X86, "skylake-avx512", f"{AVX512},-avx512vnni", "int16"),
        (X86, "haswell", f"{AVX2},-avxvnni", "int7"),
        (X86, "nehalem", "-avx2,-fma", None),
        (MAC, "apple-m1", "", "int8"),
        (LINUX, "neoverse-n1", "+neon", "int8"),
        (LINUX, "cortex-a72", "+neon", None),
        (LINUX, "generic", "+neon", None),
        (LINUX, "generic", "+neon,+dotprod", "int8"),
    ],
)
def test_the_processor_chooses_the_precision(monkeypatch, triple, name, features, precision):
    need_target(triple)
    found = processor.instructions_of(triple, name, features)
    monkeypatch.setattr(processor, "instructions", lambda: found)
    assert processor.integer_precision() == precision


@pytest.mark.parametrize(("triple", "name"), [(MAC, "apple-m1"), (LINUX, "neoverse-n1")])
def test_the_product_of_bytes_compiles_for_arm(monkeypatch, triple, name):
    need_target(triple)
    monkeypatch.setattr(dots, "HAS", processor.instructions_of(triple, name, ""))
    monkeypatch.setattr(dots, "REGISTER_LANES", 4)
    module, words = ir.Module(), ir.VectorType(ir.IntType(32), 4)
    function = ir.Function(module, ir.FunctionType(words, [words] * 3), "product")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(dots._integer_dot(8, builder, *function.args))
    assert processor.assembly(str(module), triple, name, "").count("sdot") == 1
