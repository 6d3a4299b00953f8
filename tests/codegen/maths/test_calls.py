"""Which calls of maths functions are done in line, and that the exact ones give what the C library does."""

import re

import pytest

from lowtide.ir import ops
from tests.frontends.llvm.oracle import llc
from tests.toolchain import HOST, Toolchain

EXACT_DRIVER = """
#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
static const double values[] = {0, 0.25, 0.5 - 0x1p-54, 0.5 - 0x1p-25, 0.5, 1, 1.5, 2.5, 2.75, 0x1p22 + 0.5,
    0x1p23 - 0.5, 0x1p23 + 1, 0x1p51 + 0.5, 0x1p52 - 0.5, 0x1p52 + 1, 1e30, 0x1p-149, 0x1p-1074,
    INFINITY, 1 + 0x1p-23, 1 + 0x1p-52};
#define CHECK(T, name, wanted) for (int i = 0; i < sizeof values / sizeof *values; i++) { \\
  void name##_##T(T *); T v = values[i], given[4] = {v, -v, 3, -v}, got[4]; \\
  memcpy(got, given, sizeof got); name##_##T(got); \\
  for (int lane = 0; lane < 4; lane++) { \\
    T x = given[lane], y = wanted; \\
    if (memcmp(&y, got + lane, sizeof y)) printf(#name "(%%a) of " #T " is %%a\\n", x, got[lane]); \\
  } }
int main(void) {
  int modes[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD};
  for (int mode = 0; mode < 3; mode++) { fesetround(modes[mode]); %s }
}
"""


def exact_function(name: str, type_: str) -> str:
    """A function that changes the first three of four elements as a vector, and the last as a scalar."""
    bits, lines = 32 if type_ == "float" else 64, [f"%last = getelementptr {type_}, ptr %p, i64 3"]
    declarations = []
    for whole, suffix, at in ((f"<3 x {type_}>", f"v3f{bits}", "p"), (type_, f"f{bits}", "last")):
        minus_one = f"splat ({type_} -1.0)" if at == "p" else "-1.0"
        operands = [f"%{at}.x", f"%{at}.x", minus_one] if name == "fma" else [f"%{at}.x"]
        declarations.append(f"declare {whole} @llvm.{name}.{suffix}({', '.join([whole] * len(operands))})")
        lines += [
            f"%{at}.x = load {whole}, ptr %{at}, align 4",
            f"%{at}.y = call {whole} @llvm.{name}.{suffix}({', '.join(f'{whole} {x}' for x in operands)})",
            f"store {whole} %{at}.y, ptr %{at}, align 4",
        ]
    return "\n".join([*declarations, f"define void @{name}_{type_}(ptr %p) {{", *lines, "ret void", "}"])


def check_exact_functions(toolchain: Toolchain) -> None:
    cases = [(name, type_) for name in ops.EXACT_MATHS for type_ in ("float", "double")]
    checks = [
        f"CHECK({type_}, {name}, {name}{'f' if type_ == 'float' else ''}({'x, x, -1' if name == 'fma' else 'x'}))"
        for name, type_ in cases
    ]
    driver = toolchain.gcc(toolchain.file(".c", EXACT_DRIVER % " ".join(checks)), "-O0", "-fno-builtin")
    built = toolchain.compile("\n".join(exact_function(*case) for case in cases))
    assert toolchain.run(toolchain.link(driver, built)) == ""


def test_exact_functions_in_each_rounding_mode(toolchain: Toolchain) -> None:
    check_exact_functions(toolchain)


@pytest.mark.skipif(HOST != "x86_64", reason="these are processors of x86-64")
@pytest.mark.parametrize("cpu", ["x86-64-v2", "x86-64-v4"])
def test_exact_functions_as_instructions(host: Toolchain, cpu: str) -> None:
    host.use_cpu(cpu)
    check_exact_functions(host)


def caller(call: str, attributes: str = "") -> str:
    name = re.search(r"@[\w.]+", call)[0]
    return f"declare double {name}(double)\ndefine double @f(double %x) {attributes} {{\n%y = {call}\nret double %y\n}}"


@pytest.mark.parametrize(
    ("call", "attributes", "is_in_line"),
    [
        ("call afn double @llvm.exp.f64(double %x)", "", True),
        ("call fast double @erf(double %x) memory(none)", "", True),
        ("call double @floor(double %x)", "", True),
        ("call double @llvm.exp.f64(double %x)", "", False),
        ("call double @erf(double %x) memory(none)", "", False),
        ("call afn double @erf(double %x)", "", False),  # which may set errno
        ("call afn double @erf(double %x) nobuiltin memory(none)", "", False),
        ("call afn double @llvm.exp.f64(double %x) strictfp", "strictfp", False),
    ],
)
def test_only_what_is_permitted_is_in_line(call: str, attributes: str, is_in_line: bool, host: Toolchain) -> None:
    text = Toolchain("aarch64", host.folder).translate(caller(call, attributes), emit="asm").decode()
    assert (re.search(r"\b(exp|erf|floor)\b", text) is None) == is_in_line


@pytest.mark.parametrize(("name", "wanted"), [("llvm.sin.v2f64", 479), ("llvm.tanh.v2f64", 462)])
def test_llvm_takes_what_is_printed(name: str, wanted: int, host: Toolchain) -> None:
    text = f"""
        declare <2 x double> @{name}(<2 x double>)
        @x = global <2 x double> <double 0.0, double 0.5>
        define i32 @main() {{
          %x = load <2 x double>, ptr @x
          %y = call afn <2 x double> @{name}(<2 x double> %x)
          %lane = extractelement <2 x double> %y, i32 1
          %scaled = fmul double %lane, 1000.0
          %whole = fptosi double %scaled to i32
          %status = sub i32 %whole, {wanted}
          ret i32 %status
        }}"""
    printed = host.translate(text, emit="llvm").decode()
    assert "call afn" in printed
    assert host.run(host.link(llc(host, printed))) == host.execute(printed) == ""
