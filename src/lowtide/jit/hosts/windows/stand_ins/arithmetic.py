"""libgcc's routines for 128-bit integers, halves and integer powers, and the few maths functions that are missing."""

from typing import Any, Final

from lowtide.builder.builder import Builder
from lowtide.builder.module import Module
from lowtide.builder.types import Float, Pointer, f32, f64, i32, i64, i128, ptr, u16, u32, u64, u128
from lowtide.builder.values import Value

_WORD: Final = 2.0**64
_INFINITE_HALF: Final = 0x7C00


def build() -> Module:
    module = Module("arithmetic", checks=False)
    _define_divisions(module)
    for mode, type_ in ("sf", f32), ("df", f64):
        _define_conversions(module, mode, type_)
        _define_powers(module, mode, type_)
    _define_halves(module)
    with module.define(module.declare("frexpf", f32, [f32, ptr])) as b:
        b.ret(module.declare("frexp", f64, [f64, ptr])(b.parameters[0].to(f64), b.parameters[1]).to(f32))
    return module


def _define_divisions(module: Module) -> None:
    with module.define(divide := module.declare("divide", u128, [u128, u128, Pointer(u128)])) as b:
        x, y, remainder = b.parameters
        with b.if_(((x | y) >> 64 == 0) | (y == 0)):  # so the processor traps on a zero
            remainder[0] = (x.to(u64) % y.to(u64)).to(u128)
            b.ret((x.to(u64) // y.to(u64)).to(u128))
        rest, quotient = b.var(x), b.var(0, u128)
        with b.for_range(b.leading_zeros(y).to(i64) - b.leading_zeros(x).to(i64), -1, -1) as place:
            part = y << place.to(u128)
            fits = rest >= part
            rest.set(b.select(fits, rest - part, rest))
            quotient.set(quotient << 1 | fits.to(u128))
        remainder[0] = rest
        b.ret(quotient)
    for name, type_ in ("__udivti3", u128), ("__umodti3", u128), ("__divti3", i128), ("__modti3", i128):
        with module.define(module.declare(name, type_, [type_, type_])) as b:
            (x, y), rest = b.parameters, b.var(u128)
            whole = divide(*(_negated_if(b, each < 0, each).to(u128) for each in (x, y)), rest.address)
            result, is_negative = (whole, (x < 0) != (y < 0)) if "div" in name else (rest.get(), x < 0)
            b.ret(_negated_if(b, is_negative, result.to(type_)))


def _negated_if(b: Builder, condition: Any, x: Value) -> Value:
    return b.select(condition, -x if isinstance(x.type, Float) else ~x + 1, x)


def _define_conversions(module: Module, mode: str, type_: Float) -> None:
    """The top 64 bits round as the whole does, once their last says whether any below it is set."""
    with module.define(from_unsigned := module.declare(f"__floatunti{mode}", type_, [u128])) as b:
        [x] = b.parameters
        shift = 64 - b.leading_zeros((x >> 64).to(u64)).to(u128)
        top, scale = x >> shift, b.bitcast(shift.to(u64) + 1023 << 52, f64)
        b.ret((top.to(u64) | (top << shift != x).to(u64)).to(type_) * scale.to(type_))
    with module.define(module.declare(f"__floatti{mode}", type_, [i128])) as b:
        [x] = b.parameters
        b.ret(_negated_if(b, x < 0, from_unsigned(_negated_if(b, x < 0, x).to(u128))))
    with module.define(to_unsigned := module.declare(f"__fixuns{mode}ti", u128, [type_])) as b:
        x = b.parameters[0].to(f64)
        high = (x / _WORD).to(u64)
        b.ret(high.to(u128) << 64 | (x - high.to(f64) * _WORD).to(u64).to(u128))
    with module.define(module.declare(f"__fix{mode}ti", i128, [type_])) as b:
        [x] = b.parameters
        b.ret(_negated_if(b, x < 0, to_unsigned(abs(x)).to(i128)))


def _define_powers(module: Module, mode: str, type_: Float) -> None:
    with module.define(module.declare(f"__powi{mode}2", type_, [type_, i32])) as b:
        x, exponent = b.parameters
        result, square, count = b.var(1, type_), b.var(x), b.var(abs(exponent.to(i64)))
        with b.while_(lambda: count != 0):
            result.set(b.select(count & 1 != 0, result * square, result))
            square.set(square * square)
            count.set(count >> 1)
        b.ret(b.select(exponent < 0, 1 / result, result))
    with module.define(module.declare("exp10f" if type_ is f32 else "exp10", type_, [type_])) as b:
        b.ret(b.pow(b.const(10, type_), b.parameters[0]))


def _define_halves(module: Module) -> None:
    """As in MinGW's libgcc, a half travels as an integer."""
    with module.define(module.declare("__extendhfsf2", f32, [u16])) as b:
        bits = b.parameters[0].to(u32)
        moved = (bits & 0x7FFF) << 13
        finite = b.bitcast(b.bitcast(moved, f32) * 2.0**112, u32)
        magnitude = b.select(bits & 0x7FFF >= _INFINITE_HALF, moved | 0x7F800000, finite)
        b.ret(b.bitcast(magnitude | bits >> 15 << 31, f32))
    with module.define(narrow := module.declare("__truncdfhf2", u16, [f64])) as b:
        [x] = b.parameters
        exponent = b.max(b.bitcast(abs(x), u64) >> 52, 1023 - 14)  # a subnormal half has the least one
        # Adding a power of two whose last place is the half's rounds there, and leaves the significand at the bottom.
        shifter = exponent + 42 << 52
        finite = (exponent - (1023 - 14) << 10) + b.bitcast(abs(x) + b.bitcast(shifter, f64), u64) - shifter
        magnitude = b.select(b.isnan(x), _INFINITE_HALF | 0x200, b.select(abs(x) < 65536, finite, _INFINITE_HALF))
        b.ret((magnitude | b.bitcast(x, u64) >> 63 << 15).to(u16))
    with module.define(module.declare("__truncsfhf2", u16, [f32])) as b:
        b.ret(narrow(b.parameters[0].to(f64)))
