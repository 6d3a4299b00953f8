"""The corners of float arithmetic: exceptions, rounding modes, signed zeros, signalling NaNs and single roundings."""

from pathlib import Path

import pytest

from tests.toolchain import ROOT, Toolchain

NEGATIVE_ZERO, ONE, NAN, SIGNALLING_NAN = 1 << 63, 0x3FF << 52, 0x7FF8 << 48, 0x7FF << 52 | 1


def results(
    toolchain: Toolchain, level: int, type_: str, calls: list[tuple[str, ...]], attribute: str = ""
) -> list[int]:
    """The bits that each intrinsic gives, for operands that are only known at run time."""
    bits = {"half": "i16", "double": "i64"}[type_]
    lines = ["%cell = alloca i64"]
    for n, (name, *operands) in enumerate(calls):
        for index, operand in enumerate(operands):
            lines += [f"store {bits} {operand}, ptr %cell", f"%x{n}.{index} = load volatile {type_}, ptr %cell"]
        arguments = ", ".join(f"{type_} %x{n}.{index}" for index in range(len(operands)))
        lines += [
            f"%r{n} = call {type_} @llvm.{name}.f{bits[1:]}({arguments})",
            f"%b{n} = bitcast {type_} %r{n} to {bits}",
            f"%w{n} = zext {bits} %b{n} to i128",
            f"%p{n} = trunc i128 %w{n} to i64",
            f"call i32 (ptr, ...) @printf(ptr @format, i64 %p{n})",
        ]
    head = ['@format = constant [5 x i8] c"%lu \\00"', "declare i32 @printf(ptr, ...)"]
    text = "\n".join(
        [*head, f"define i32 @main() {attribute} {{", *(f"  {line}" for line in lines), "  ret i32 0", "}"]
    )
    return list(map(int, toolchain.execute(text, level=level).split()))


def test_strict_operations(toolchain: Toolchain, level: int) -> None:
    source = Path(__file__).with_name("strict_floats.c")
    flags = f"-I{ROOT / 'tests/programs'}", "-Xclang", "-fexperimental-strict-floating-point"
    assert toolchain.run(toolchain.link(toolchain.compile_source(source, level, *flags))) == "ok\n"


def test_arithmetic_precedes_a_change_of_mode_even_where_clang_drops_the_pragma(toolchain: Toolchain) -> None:
    program = """
    #include <fenv.h>
    static double third(double x) { return x / 3; }
    volatile double one = 1, first, second;
    int main(void) {
        #pragma STDC FENV_ACCESS ON
        double called = third(one), written = one / 3;
        fesetround(FE_UPWARD);
        first = called, second = written;
        return first != 0x1.5555555555555p-2 || second != first;
    }"""
    assert toolchain.run(toolchain.link(toolchain.compile_source(toolchain.file(".c", program), 2, "-w"))) == ""


@pytest.mark.parametrize("attribute", ["", "strictfp"])
def test_zeros_and_nans(toolchain: Toolchain, attribute: str) -> None:
    cases = {("canonicalize", SIGNALLING_NAN): NAN | 1, ("canonicalize", NEGATIVE_ZERO): NEGATIVE_ZERO}
    for zeros in (0, NEGATIVE_ZERO), (NEGATIVE_ZERO, 0):
        cases |= {("minimumnum", *zeros): NEGATIVE_ZERO, ("minimum", *zeros): NEGATIVE_ZERO}
        cases |= {("maximumnum", *zeros): 0, ("maximum", *zeros): 0}
    for pair in (ONE, NAN), (NAN, ONE):
        cases |= {("minimumnum", *pair): ONE, ("maximumnum", *pair): ONE, ("minimum", *pair): NAN}
    cases |= {("maximumnum", SIGNALLING_NAN, ONE): ONE, ("maximum", ONE, SIGNALLING_NAN): NAN | 1}
    assert dict(zip(cases, results(toolchain, 2, "double", list(cases), attribute), strict=True)) == cases


def test_a_fused_sum_of_halves_rounds_once(toolchain: Toolchain, level: int) -> None:
    """3 * 683 is a tie between 2048 and 2050, which the least half breaks either way."""
    if toolchain.target == "sparc64":
        pytest.skip("it has no arithmetic on halves")
    calls = [("fma", 0x4200, 0x6156, addend) for addend in (0x0001, 0x0000, 0x8001)]
    assert results(toolchain, level, "half", calls) == [0x6801, 0x6800, 0x6800]
