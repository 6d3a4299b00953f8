"""Vector code gets the instruction that each processor has for it. The random vectors check what it computes."""

import re

import pytest

import lowtide
from tests.toolchain import Toolchain, run_tool

OPENING = """
typedef unsigned char u8;
#define VECTOR(T, N) T __attribute__((vector_size(N * sizeof(T))))
typedef VECTOR(float, 16) floats;
typedef VECTOR(int, 16) ints;
typedef VECTOR(long, 8) longs;
typedef VECTOR(u8, 64) bytes;
#define WIDE(x) __builtin_convertvector(x, VECTOR(int, 64))
#define SUM __builtin_reduce_add
void f(floats *x, floats *y, ints *i, ints *j, ints *k, longs *l, bytes *a, bytes *b, VECTOR(short, 64) *s, int *n) {
"""
CASES = [
    ("x86-64-v3", "*x = *x + *y", r"vaddps 32\(%r.i\), %ymm"),
    ("x86-64-v4", "*x = *x + *y", r"vaddps 32\(%r.i\), %ymm"),
    ("znver4", "*x = *x + *y", r"vaddps \(%r.i\), %zmm"),
    ("znver4", "*i = (*i + *j) * *n", r"vpmulld .*\{1to16\}"),
    ("znver4", "*x = (*x + *y) * *y + 3", r"vfmadd213ps .*\{1to16\}"),
    ("znver4", "ints m = *j < *k; *i = (m & (*j + *k)) | (~m & *i)", r"vpaddd .*\{%k\d\}"),
    ("znver4", "*i = (*i & *j) | (~*i & *k)", r"vmovups.*\s+vpternlogd.*\s+vmovups"),
    ("znver4", "*l = *l * *l", r"vpmullq"),
    ("znver4", "*a = *b + (u8)*n", r"vpbroadcastb"),
    ("znver4", "*n = SUM(WIDE(*a))", r"vpsadbw"),
    ("znver4", "*n = SUM(WIDE(*a) * WIDE(*(VECTOR(signed char, 64) *)b))", r"vpdpbusd"),
    ("alderlake", "*n = SUM(WIDE(*a) * WIDE(*(VECTOR(signed char, 64) *)b))", r"\{vex\} vpdpbusd"),
    ("baseline", "*n = SUM(__builtin_elementwise_abs(WIDE(*a) - WIDE(*b)))", r"psadbw .*%xmm"),
    ("baseline", "*n = SUM(WIDE(s[0]) * WIDE(s[1]))", r"pmaddwd"),
    ("znver4", "if (__builtin_reduce_or(*i < *j)) *n = 1", r"kortestw"),
    ("x86-64-v3", "*i = *i << *j", r"vpsllvd"),
    ("znver4", "*i = __builtin_shufflevector(*i, *j, 0,2,4,6,8,10,12,14,16,18,20,22,24,26,28,30)", r"vpermt2d"),
]


@pytest.mark.parametrize(("cpu", "statement", "expected"), CASES, ids=[case[2] for case in CASES])
def test_an_instruction_is_chosen(cpu: str, statement: str, expected: str, tmp_path) -> None:
    toolchain = Toolchain("x86_64", tmp_path)
    text = toolchain.clang(toolchain.file(".c", f"{OPENING} {statement}; }}"), "-O1", "-w")
    assert re.search(expected, lowtide.compile(text, emit="asm", cpu=cpu).decode())


def crowded_loop(count: int) -> str:
    """So many vectors and masks that some are spilled, each taking its neighbour's place on every trip."""
    lanes, mask = "<16 x i32>", "<16 x i1>"
    entry, phis, body, sums = [], [], [], []
    for n in range(count):
        before = (n - 1) % count
        entry += [
            f"%p{n} = getelementptr i32, ptr @numbers, i64 {n}",
            f"%a{n} = load volatile {lanes}, ptr %p{n}, align 4",
            f"%c{n} = trunc {lanes} %a{n} to {mask}",
        ]
        phis += [
            f"%v{n} = phi {lanes} [%a{n}, %entry], [%{'v' if n % 3 else 'w'}{before}, %loop]",
            f"%m{n} = phi {mask} [%c{n}, %entry], [%m{before}, %loop]",
        ]
        body.append(f"%w{n} = select {mask} %m{n}, {lanes} %v{n}, {lanes} %v{before}")
        sums += [f"%t{n} = mul {lanes} %s{n}, splat (i32 3)", f"%s{n + 1} = add {lanes} %t{n}, %w{n}"]
    numbers = ", ".join(f"i32 {n * n * 77 % 1009}" for n in range(count + 16))
    return "\n".join(
        [
            f'@numbers = global [{count + 16} x i32] [{numbers}]\n@format = constant [3 x i8] c"%d\\00"',
            "declare i32 @printf(ptr, ...)\ndefine i32 @main(i32 %argc) {\nentry:",
            *entry,
            "br label %loop\nloop:\n%trip = phi i32 [%argc, %entry], [%next, %loop]",
            *phis,
            *body,
            "%next = add i32 %trip, 1\n%more = icmp ult i32 %next, 50\nbr i1 %more, label %loop, label %done\ndone:",
            f"call i32 (ptr, ...) @printf(ptr @format, i32 %next)\n%s0 = add {lanes} %w0, %w1",
            *sums,
            f"%total = call i32 @llvm.vector.reduce.add.v16i32({lanes} %s{count})",
            "call i32 (ptr, ...) @printf(ptr @format, i32 %total)\nret i32 0\n}",
        ]
    )


@pytest.mark.parametrize("cpu", ["x86-64-v3", "znver4"])
@pytest.mark.parametrize("count", [5, 37])
def test_spills_and_cycles_of_copies(cpu: str, count: int, host: Toolchain) -> None:
    ours, theirs, text = Toolchain("x86_64", host.folder), host.folder / "theirs", crowded_loop(count)
    ours.use_cpu(cpu)
    run_tool("clang-19", "-w", host.file(".ll", text), "-o", theirs)
    assert ours.execute(text) == host.run(theirs)
