"""`bfloat`'s conversions and arithmetic, against exact fractions."""

import struct
from fractions import Fraction

from tests.toolchain import Toolchain

INFINITY = 0x7F80
TIE = Fraction(257, 256)  # between one and the next bfloat
TINY = Fraction(1, 2**40)


def value_of(bits: int) -> Fraction:
    return Fraction(2**128 if bits == INFINITY else struct.unpack("<f", struct.pack("<I", bits << 16))[0])


def nearest(exact: Fraction) -> int:
    low, high = 0, INFINITY
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if value_of(middle) <= abs(exact) else (low, middle)
    return min((low, high), key=lambda bits: (abs(value_of(bits) - abs(exact)), bits % 2)) | (exact < 0) << 15


def double(x: Fraction) -> str:
    return f"0x{struct.unpack('<Q', struct.pack('<d', x))[0]:016X}"


DOUBLES = [TIE, TIE + TINY, -TIE - TINY, TIE + Fraction(1, 128) - TINY, Fraction(3, 2**134), Fraction(2**200)]
INTEGERS = [("i32", 2**30 + 2**22 + 1), ("i64", -(2**62 + 2**54 + 1)), ("i64", 259), ("i128", 2**120 + 2**112 + 1)]
# Each is a type, an operand, the instructions that make %r of it, and the bits of the result.
CASES = [
    *(("double", double(x), "%r = fptrunc double %x to bfloat", nearest(x)) for x in DOUBLES),
    *(("float", double(x), "%r = fptrunc float %x to bfloat", nearest(x)) for x in (TIE, TIE + Fraction(1, 128))),
    *((type_, n, f"%r = sitofp {type_} %x to bfloat", nearest(Fraction(n))) for type_, n in INTEGERS),
    ("i64", -1, "%r = uitofp i64 %x to bfloat", nearest(Fraction(2**64 - 1))),
    ("float", "0x7FF8000020000000", "%r = fptrunc float %x to bfloat", 0x7FC0),
    ("bfloat", "0xR4040", "%r = fdiv bfloat 1.0, %x", nearest(Fraction(1, 3))),
    ("bfloat", "0xR4040", "%r = fneg bfloat %x", 0xC040),
    ("bfloat", "0xR4040", "%r = call bfloat @llvm.fma.bf16(bfloat %x, bfloat %x, bfloat 1.0)", nearest(Fraction(10))),
    *(  # 323 and 357 are ties
        (
            "bfloat",
            f"0xR{nearest(tiny):04X}",
            f"%r = call bfloat @llvm.fma.bf16(bfloat 17.0, bfloat {y}.0, bfloat %x)",
            nearest(17 * y + tiny),
        )
        for y in (19, 21)
        for tiny in (TINY**2, -(TINY**2))
    ),
    ("bfloat", "0xR4110", "%r = call bfloat @llvm.sqrt.bf16(bfloat %x)", 0x4040),
    ("bfloat", "0xRC049", "%r = call bfloat @llvm.floor.bf16(bfloat %x)", nearest(Fraction(-4))),
    ("bfloat", "0xR4040", "%c = fcmp olt bfloat %x, 4.0\n %r = select i1 %c, bfloat 2.0, bfloat %x", 0x4000),
    ("bfloat", "0xR4049", "%n = fptosi bfloat %x to i16\n %r = bitcast i16 %n to bfloat", 3),
    ("bfloat", "0xR4049", "%d = fpext bfloat %x to double\n %r = fptrunc double %d to bfloat", 0x4049),
    ("half", "0xH1234", "%r = bitcast half %x to bfloat", 0x1234),
]


def test_at_run_time_and_folded(toolchain: Toolchain) -> None:
    functions, calls = [], []
    for n, (type_, operand, body, _) in enumerate(CASES):
        functions.append(f"define bfloat @f{n}({type_} %x) {{\n {body}\n ret bfloat %r\n}}")
        calls += [f"%r{n} = call bfloat @f{n}({type_} {operand})", f"call void @show(bfloat %r{n})"]
    lines = [
        'declare i32 @printf(ptr, ...)\n@format = constant [4 x i8] c"%d\\0A\\00"\n@cell = global bfloat 0xR0001',
        "define void @show(bfloat %x) noinline {\n store volatile bfloat %x, ptr @cell\n %bits = load i16, ptr @cell",
        " %wide = zext i16 %bits to i32\n call i32 (ptr, ...) @printf(ptr @format, i32 %wide)\n ret void\n}",
        *functions,
        "define i32 @main() {",
        *calls,
        "ret i32 0\n}",
    ]
    for level in (0, 2):
        assert toolchain.execute("\n".join(lines), level=level).split() == [str(case[3]) for case in CASES]
