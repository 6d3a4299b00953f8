"""Each intrinsic gives what LLVM's code gives, on awkward operands.

A case is a call with types for the operands that vary. `P` is a pointer to scratch memory, which is compared too.
"""

import re

from tests.frontends.llvm.oracle import clang_output, llc
from tests.toolchain import Toolchain

INTEGERS = ["i8", "i16", "i24", "i32", "i64", "i128", "<2 x i16>"]
FLOATS = ["float", "double", "<2 x float>"]
MASK = "<4 x i1>"


def suffix(type_: str) -> str:
    return re.sub(r"<(\d+) x (.*)>", r"v\1\2", type_).replace("float", "f32").replace("double", "f64")


def over(types: list[str], names: str, shape: str) -> list[str]:
    return [shape.replace("T", t).replace("@", f"@{name}.{suffix(t)}") for name in names.split() for t in types]


CASES = [
    *over(INTEGERS, "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat", "T @(T, T)"),
    *over(INTEGERS, "ctpop bitreverse", "T @(T)"),
    *over(INTEGERS, "ctlz cttz abs", "T @(T, i1 false)"),
    *over(INTEGERS, "fshl fshr", "T @(T, T, T)"),
    *over(["i16", "i48", "i128"], "bswap", "T @(T)"),
    *over(
        INTEGERS[:-1],
        " ".join(f"{s}{op}.with.overflow" for s in "su" for op in ("add", "sub", "mul")),
        "{ T, i1 } @(T, T)",
    ),
    *over(["i32", "i64"], "scmp.i8 ucmp.i8", "i8 @(T, T)"),
    *over(FLOATS, "floor ceil trunc round rint sqrt fabs", "T @(T)"),
    *over(FLOATS, "minnum maxnum minimum maximum copysign", "T @(T, T)"),
    *over(FLOATS, "fma", "T @(T, T, T)"),
    *over(FLOATS[:2], "fptosi.sat.i8 fptoui.sat.i8", "i8 @(T)"),
    *over(FLOATS[:2], "fptosi.sat.i32 fptoui.sat.i32", "i32 @(T)"),
    *over(FLOATS[:2], "fptosi.sat.i64 fptoui.sat.i64", "i64 @(T)"),
    *(f"i8 @scmp.i8.i8(i8, i8 {n})" for n in (0, -1)),
    *(f"i1 @is.fpclass.f64(double, i32 {classes})" for classes in (3, 4, 96, 144, 264, 519)),
    "double @ldexp.f64.i32(double, i32 -3)",
    "double @powi.f64.i32(double, i32 3)",
    "i16 @convert.to.fp16.f32(float)",
    "i32 @get.rounding()",
    *over(["<4 x i16>"], " ".join(f"vector.reduce.{op}" for op in "add mul and or xor smin umax".split()), "i16 @(T)"),
    "float @vector.reduce.fadd.v2f32(float, <2 x float>)",
    "float @vector.reduce.fmax.v2f32(<2 x float>)",
    "<4 x i16> @vector.reverse.v4i16(<4 x i16>)",
    "<4 x i16> @vector.splice.v4i16(<4 x i16>, <4 x i16>, i32 -1)",
    "<2 x i16> @vector.extract.v2i16.v4i16(<4 x i16>, i64 2)",
    "<8 x i32> @vector.insert.v8i32.v4i32(<8 x i32>, <4 x i32>, i64 4)",
    "<4 x i32> @vector.interleave2.v4i32(<2 x i32>, <2 x i32>)",
    "<4 x i32> @experimental.stepvector.v4i32()",
    f"<4 x i32> @masked.load.v4i32.p0(P, i32 1, {MASK}, <4 x i32>)",
    f"<4 x i32> @masked.expandload.v4i32(P, {MASK}, <4 x i32>)",
    f"void @masked.store.v4i32.p0(<4 x i32>, P, i32 1, {MASK})",
    f"void @masked.compressstore.v4i32(<4 x i32>, P, {MASK})",
]

DRIVER = r"""
#include <math.h>
#include <stdio.h>
#include <string.h>

extern void (*cases[])(void *integers, double *floats, void *scratch, void *result);

int main(void) {
    const double awkward[] = {0, 1, -1, 0.5, -2.5, 127.5, 255.9, -129, 1e19, -1e19, 3e-310, 1e-40, INFINITY, NAN};
    static const unsigned char edges[] = {0, 0, 0xFF, 0xFF, 0x80, 0x7F, 1};
    for (int n = 0; cases[n]; n++) {
        unsigned long state = 1, hash = 0;
        for (int round = 0; round < 400; round++) {
            _Alignas(16) unsigned char integers[64], memory[64] = "memory to load from";
            double floats[8];
            for (int i = 0; i < 64; i++) {
                state = state * 6364136223846793005 + 1442695040888963407;
                integers[i] = i % 16 && state >> 62 ? integers[i - 1] : edges[(state >> 33) % 7];
                if (round % 2) integers[i] = state >> 56;
                floats[i % 8] = awkward[(state >> 40) % 14];
            }
            cases[n](integers, floats, memory, memory + 32);
            for (int i = 0; i < 64; i++) hash = hash * 31 + memory[i];
        }
        printf("%lx\n", hash);
    }
}
"""


def operand(type_: str, n: int) -> tuple[list[str], str]:
    """The instructions that make the nth argument, and its text."""
    if type_ == "P":
        return [], "ptr %scratch"
    if " " in type_ and not type_.endswith(">"):
        return [], type_
    is_float = "float" in type_ or "double" in type_
    loaded = (
        type_.replace("float", "double") if is_float else "<4 x i8>" if type_ == MASK else type_.replace("i24", "i32")
    )
    lines = [
        f"%p{n} = getelementptr i8, ptr {'%floats' if is_float else '%integers'}, i64 {16 * n}",
        f"%l{n} = load {loaded}, ptr %p{n}, align 8",
        f"%a{n} = {'bitcast' if loaded == type_ else 'fptrunc' if is_float else 'trunc'} {loaded} %l{n} to {type_}",
    ]
    return lines, f"{type_} %a{n}"


def function(number: int, case: str) -> str:
    result, name, listed = re.fullmatch(r"(.*) @(.*)\((.*)\)", case).groups()
    operands = [operand(type_, n) for n, type_ in enumerate(filter(None, listed.split(", ")))]
    lines = [line for made, _ in operands for line in made]
    call = f"call {result} @llvm.{name}({', '.join(text for _, text in operands)})"
    if result == "void":
        lines.append(call)
    elif "float" in result or "double" in result:  # which NaN it is does not matter
        flags = re.sub("float|double", "i1", result)
        lines += [f"%r = {call}", f"%nan = fcmp uno {result} %r, %r"]
        lines += [f"%s = select {flags} %nan, {result} zeroinitializer, {result} %r", f"store {result} %s, ptr %result"]
        lines += [
            f"%n = zext {flags} %nan to {flags.replace('i1', 'i8')}",
            f"store {flags.replace('i1', 'i8')} %n, ptr %scratch",
        ]
    else:
        lines += [f"%r = {call}", f"store {result} %r, ptr %result"]
    header = f"define void @case{number}(ptr %integers, ptr %floats, ptr %scratch, ptr %result) {{"
    return "\n".join([header, *lines, "ret void", "}"])


def test_against_llvm(host: Toolchain, level: int) -> None:
    table = "".join(f"ptr @case{number}, " for number in range(len(CASES)))
    text = "\n".join(
        [f"@cases = constant [{len(CASES) + 1} x ptr] [{table}ptr null]", *map(function, range(len(CASES)), CASES)]
    )
    driver = host.gcc(host.file(".c", DRIVER))
    ours, theirs = (
        host.run(host.link(code, driver)).split() for code in (host.compile(text, level=level), llc(host, text))
    )
    assert [case for case, a, b in zip(CASES, ours, theirs, strict=True) if a != b] == []


def test_constrained_operations_see_the_rounding_mode(host: Toolchain, level: int) -> None:
    program = r"""
    #include <fenv.h>
    #include <float.h>
    #include <math.h>
    #include <stdio.h>

    int main(void) {
        #pragma STDC FENV_ACCESS ON
        static const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
        double one = 1, ten = 10, zero = 0;
        for (int i = 0; i < 4; i++) {
            fesetround(modes[i]);
            double tenth = one / ten, whole = rint(-2.5 * one);
            float narrow = -tenth;
            int mode = FLT_ROUNDS;
            fesetround(FE_TONEAREST);
            printf("%d %a %a %g %d\n", mode, tenth, narrow, whole, tenth < 0.1);
        }
        feclearexcept(FE_ALL_EXCEPT);
        one /= zero;
        printf("%d\n", !!fetestexcept(FE_DIVBYZERO));
    }"""
    source = host.file(".c", program)
    assert host.run(host.link(host.compile_source(source, level))) == clang_output(host, source)


def test_masked_lanes_touch_no_memory(host: Toolchain, level: int) -> None:
    text = """
    @cell = global i32 7
    define i32 @main() {
      %got = call <2 x i32> @llvm.masked.gather.v2i32.v2p0(
        <2 x ptr> <ptr null, ptr @cell>, <2 x i1> <i1 0, i1 1>, <2 x i32> zeroinitializer)
      %less = sub <2 x i32> %got, splat (i32 7)
      call void @llvm.masked.scatter.v2i32.v2p0(
        <2 x i32> %less, <2 x ptr> <ptr null, ptr @cell>, i32 4, <2 x i1> <i1 0, i1 1>)
      %status = load i32, ptr @cell
      ret i32 %status
    }"""
    assert host.execute(text, level=level) == ""
