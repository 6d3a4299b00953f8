"""The routines that compiled code calls unasked. On Windows they are Lowtide's own, and elsewhere the system's."""

import math
import random
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest

import lowtide
from lowtide.support.host import SYSTEM

TEXT = "".join(
    f"define {result} @{name}({', '.join(f'{type_} %{x}' for type_, x in zip(types, 'xy', strict=False))}) {{\n"
    f"{body}\nret {result} %r\n}}\n"
    for name, result, types, body in [
        *((op, "i128", ["i128"] * 2, f"%r = {op} i128 %x, %y") for op in ("udiv", "urem", "sdiv", "srem")),
        *(
            (f"{op}_{t}", t, ["i128"], f"%r = {op} i128 %x to {t}")
            for op in ("sitofp", "uitofp")
            for t in ("float", "double")
        ),
        *((op, "i128", ["double"], f"%r = {op} double %x to i128") for op in ("fptosi", "fptoui")),
        ("narrow", "i16", ["double"], "%h = fptrunc double %x to half\n%r = bitcast half %h to i16"),
        ("widen", "float", ["i16"], "%h = bitcast i16 %x to half\n%r = fpext half %h to float"),
        ("power", "double", ["double", "i32"], "%r = call double @llvm.powi.f64.i32(double %x, i32 %y)"),
    ]
)


@pytest.fixture(scope="module")
def library() -> lowtide.Library:
    return lowtide.jit(TEXT, cpu="baseline")


def numbers(count: int) -> list[int]:
    chance = random.Random(1)
    ties = [(1 << 100) + (1 << shift) + sticky for shift in (76, 47) for sticky in (0, 1)]
    return [*ties, *(chance.getrandbits(chance.randrange(1, 128)) or 1 for _ in range(count))]


def to_single(x: int) -> float:
    unit = 1 << max(abs(x).bit_length() - 24, 0)
    return float(round(Fraction(x, unit)) * unit)


def test_wide_divisions(library: lowtide.Library) -> None:
    for x, y in zip(numbers(400), reversed(numbers(400)), strict=True):
        assert (library.udiv(2 * x + 1, y) % 2**128, library.urem(2 * x + 1, y)) == divmod(2 * x + 1, y)
        assert (library.sdiv(-x, y), library.srem(-x, y), library.sdiv(-x, -y)) == (-(x // y), -(x % y), x // y)


def test_wide_conversions(library: lowtide.Library) -> None:
    for x in numbers(400):
        assert (library.sitofp_double(-x), library.uitofp_double(2 * x)) == (float(-x), float(2 * x))
        assert (library.sitofp_float(-x), library.uitofp_float(x)) == (to_single(-x), to_single(x))
        assert (library.fptosi(-x / 3), library.fptoui(x * 1.5) % 2**128) == (int(-x / 3), int(x * 1.5))


def test_halves(library: lowtide.Library) -> None:
    for bits in range(0, 0x7BFF, 7):
        low, high = struct.unpack("2e", struct.pack("2H", bits, bits + 1))
        middle = (low + high) / 2
        assert (library.widen(bits), library.widen(bits | 0x8000)) == (low, -low)
        assert [library.narrow(x) for x in (low, middle, math.nextafter(middle, 1e9))] == [
            bits,
            bits + bits % 2,
            bits + 1,
        ]
    assert [library.narrow(x) % 65536 for x in (65520, -1e300)] == [0x7C00, 0xFC00]
    assert math.isnan(library.widen(library.narrow(math.nan))) and library.widen(0x7C00) == math.inf


def test_integer_powers(library: lowtide.Library) -> None:
    assert [library.power(2, n) for n in (0, 11, -3)] == [1, 2048, 0.125]


def test_formatting_and_exit_handlers() -> None:
    text = r"""
    @format = constant [10 x i8] c"%d %.1f%s\00"
    @d = constant [3 x i8] c"%d\00"
    declare i32 @snprintf(ptr, i64, ptr, ...)
    declare i32 @sscanf(ptr, ptr, ...)
    declare i32 @atexit(ptr)
    declare void @note()
    define i32 @round_trip(ptr %text, i64 %size) {
      %cell = alloca i32
      call i32 @atexit(ptr @note)
      %length = call i32 (ptr, i64, ptr, ...) @snprintf(ptr %text, i64 %size, ptr @format, i32 40, double 2.5, ptr @d)
      call i32 (ptr, ptr, ...) @sscanf(ptr %text, ptr @d, ptr %cell)
      %read = load i32, ptr %cell
      %sum = add i32 %read, %length
      ret i32 %sum
    }"""
    notes, buffer = [], bytearray(8)
    assert lowtide.jit(text, symbols={"note": lambda: notes.append(1)}).round_trip(buffer, 8) == 48
    assert (buffer, notes) == (b"40 2.5%\0", [1])


@pytest.mark.skipif(SYSTEM == "darwin", reason="the JIT has no thread-local data there")
def test_each_thread_has_its_own_variable() -> None:
    module = lowtide.Module()
    count = module.variable("count", lowtide.i64, initial=5, thread_local=True)
    with module.define(module.declare("step", lowtide.i64)) as b:
        count.set(count + 1)
        b.ret(count)
    step = lowtide.jit(module).step
    with ThreadPoolExecutor(1) as pool:
        assert [step(), pool.submit(step).result(), step(), pool.submit(step).result()] == [6, 6, 7, 7]


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows lacks these")
@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("declare x86_fp80 @cbrtl(x86_fp80)\n@p = global ptr @cbrtl", {}, "nothing defines 'cbrtl'"),
        ('define void @f() {\n call void asm sideeffect "nop", ""()\n ret void\n}', {}, "inline assembly cannot run"),
        ("@x = global i8 0", {"perf_map": True}, "not supported on windows"),
    ],
)
def test_refusals_on_windows(text: str, options: dict, message: str) -> None:
    with pytest.raises(lowtide.Error, match=message):
        lowtide.jit(text, **options)
