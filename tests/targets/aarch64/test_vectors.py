"""NEON's idioms are selected, and compute what the host's code does."""

import re

import pytest

from tests.toolchain import Toolchain

# The C for one element of a loop over `a`, `b` and `c`, by the instruction that it should use and their type.
LOOPS = {
    ("abs", "int16_t"): "c[i] = a[i] < 0 ? -a[i] : a[i]",
    ("uqadd", "uint8_t"): "c[i] = __builtin_elementwise_add_sat((one){a[i]}, (one){b[i]})[0]",
    ("urhadd", "uint8_t"): "c[i] = (a[i] + b[i] + 1) >> 1",
    ("cnt", "uint32_t"): "c[i] = __builtin_popcount(a[i])",
    ("clz", "uint32_t"): "c[i] = __builtin_clz(a[i] | 1)",
    ("mls", "uint32_t"): "c[i] -= a[i] * b[i]",
    ("uabd", "uint8_t"): "total += __builtin_abs(a[i] - b[i])",
    ("uaddlp", "uint8_t"): "total += a[i]",
    ("smull2", "int8_t"): "total += a[i] * b[i]",
    ("smlal2?", "int16_t"): "total += a[i] * b[i]",
    ("addv", "uint32_t"): "total += a[i]",
    ("umaxv", "uint32_t"): "total = a[i] > total ? a[i] : total",
    ("fabs", "float"): "c[i] = __builtin_fabsf(a[i] - 9)",
    ("fneg", "double"): "c[i] = -a[i]",
    ("fminnm", "float"): "float x = a[i] * 3; c[i] = x < 100 ? x : 100",
    ("fmax", "float"): "float x = a[i] * 3; c[i] = x < 100 ? 100 : x",
    ("frintm", "double"): "c[i] = __builtin_floor(a[i] / 3)",
    ("ucvtf", "uint32_t"): "c[i] = (float)(a[i] >> 1 ^ 1u << 31) * 0.5f",
}
# The same for a function of two vectors of 16 bytes.
VECTORS = {
    "ins": "%r = shufflevector <16 x i8> %x, <16 x i8> %y, <16 x i32> <"
    + ", ".join(f"i32 {21 if n == 3 else n}" for n in range(16))
    + ">",
    "addv": """%m = icmp slt <16 x i8> %x, %y
        %bits = bitcast <16 x i1> %m to i16
        %words = insertelement <8 x i16> zeroinitializer, i16 %bits, i32 0
        %r = bitcast <8 x i16> %words to <16 x i8>""",
    **{
        name: f"""%words = bitcast <16 x i8> %x to <8 x i16>
        %raised = call <8 x i16> @llvm.{kind}max.v8i16(<8 x i16> %words, <8 x i16> splat (i16 {low}))
        %clamped = call <8 x i16> @llvm.{kind}min.v8i16(<8 x i16> %raised, <8 x i16> splat (i16 {high}))
        %bytes = trunc <8 x i16> %clamped to <8 x i8>
        %r = shufflevector <8 x i8> %bytes, <8 x i8> zeroinitializer, <16 x i32> <"""
        + ", ".join(f"i32 {n}" for n in range(16))
        + ">"
        for name, kind, low, high in [("sqxtn", "s", -128, 127), ("sqxtun", "s", 0, 255), ("uqxtn", "u", 0, 255)]
    },
}
SHOW = 'for (int i = 0; i < sizeof c; i++) total = total * 31 + ((unsigned char *)c)[i]; printf("%u\\n", total);'


def loops() -> tuple[str, str]:
    """C for the functions, and for a `main` that prints a hash of what each does."""
    functions, calls = ["#include <stdint.h>", "typedef uint8_t one __attribute__((vector_size(1)));"], []
    for index, ((_, type_), statement) in enumerate(LOOPS.items()):
        header = f"unsigned f{index}(long n, {type_} *a, {type_} *b, {type_} *restrict c)"
        loop = f"for (long i = 0; i < n; i++) {{ {statement}; }}"
        functions.append(f"{header} {{ unsigned total = 0; {loop} return total; }}")
        calls.append(f"""{{
            {header}; {type_} a[203], b[203], c[203] = {{0}};
            for (int i = 0; i < 203; i++) a[i] = i * 37 % 256 - 100, b[i] = i * i % 251;
            unsigned total = f{index}(203, a, b, c); {SHOW}
        }}""")
    return "\n".join(functions), "\n".join(["#include <stdint.h>", "#include <stdio.h>", "int main() {", *calls, "}"])


def selects(assembly: str, function: str, mnemonic: str) -> bool:
    body = assembly.partition(f"\n{function}:")[2].partition(".size")[0]
    return re.search(rf"\t{mnemonic} .*\bv\d", body) is not None


def test_loops(host: Toolchain) -> None:
    toolchain, (functions, main) = Toolchain("aarch64", host.folder), loops()
    source, driver = host.file(".c", functions), host.file(".c", main)
    text = toolchain.clang(source, "-O2", "-Xclang", "-disable-llvm-passes")
    assembly = toolchain.translate(text, emit="asm").decode()
    assert [key for index, key in enumerate(LOOPS) if not selects(assembly, f"f{index}", key[0])] == []
    got = toolchain.run(toolchain.link(toolchain.gcc(driver), toolchain.gcc(toolchain.file(".s", assembly))))
    assert got == host.run(host.link(host.gcc(driver), host.compile_source(source, 0)))


@pytest.mark.parametrize("mnemonic", VECTORS)
def test_vectors(mnemonic: str, host: Toolchain) -> None:
    text = f"""define void @f(ptr %a, ptr %b, ptr %c) {{
        %x = load <16 x i8>, ptr %a, align 1
        %y = load <16 x i8>, ptr %b, align 1
        {VECTORS[mnemonic]}
        store <16 x i8> %r, ptr %c, align 1
        ret void
    }}"""
    main = f"""#include <stdio.h>
        void f();
        short a[8] = {{-300, -128, -1, 0, 127, 200, 256, 9000}}, b[8] = {{5, -7, 1, -900, 3, 77, -2, 1}}, c[8];
        int main() {{ unsigned total = 0; f(a, b, c); {SHOW} }}"""
    toolchain, driver = Toolchain("aarch64", host.folder), host.file(".c", main)
    assert selects(toolchain.translate(text, emit="asm").decode(), "f", mnemonic)
    got = toolchain.run(toolchain.link(toolchain.gcc(driver), toolchain.compile(text)))
    assert got == host.run(host.link(host.gcc(driver), host.compile(text, level=0)))
