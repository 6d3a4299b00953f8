"""The lattice of propagation: what may be known of one value.

A number has a signed range and known bits; a float is the number that its bits spell. A pointer has the
set of what it may be: null, symbols, or ELSEWHERE, which stands for every address but null. None is the
top, a value that nothing has reached. A fact holds wherever its value is not poison.
"""

from functools import cache
from typing import Final

from lowtide.ir.arithmetic import signed
from lowtide.ir.module import Function
from lowtide.ir.symbols import Symbol, Variable
from lowtide.ir.types import PTR, Type

Number = tuple[int, int, int, int]  # a named tuple would take several times as long to make
Pointer = frozenset[Symbol]
Fact = Number | Pointer

# The fields of a number.
LOW: Final = 0  # the least that it may be, signed
HIGH: Final = 1  # the greatest
MAY: Final = 2  # the bits that may be one
MUST: Final = 3  # those that must

MOST_SYMBOLS: Final = 8

NULL: Final = Symbol("null")
ELSEWHERE: Final = Symbol("elsewhere")
ONLY_NULL: Final[Pointer] = frozenset([NULL])
NOT_NULL: Final[Pointer] = frozenset([ELSEWHERE])
ANY_POINTER: Final[Pointer] = frozenset([NULL, ELSEWHERE])


@cache
def everything(type_: Type) -> Fact:
    """The bottom of the lattice: the fact that says nothing about a value of this type."""
    return ANY_POINTER if type_ is PTR else any_number(type_)


def any_number(type_: Type) -> Number:
    greatest = type_.mask >> 1
    return ~greatest, greatest, type_.mask, 0


def constant(type_: Type, pattern: int) -> Fact:
    if type_ is PTR:
        return NOT_NULL if pattern else ONLY_NULL
    return exactly(type_, pattern)


def exactly(type_: Type, pattern: int) -> Number:
    value = signed(pattern, type_.bits)
    return value, value, pattern, pattern


def is_single(x: Number) -> bool:
    return x[LOW] == x[HIGH]


def unknown_bits(x: Number) -> int:
    return x[MAY] ^ x[MUST]


def may_be(type_: Type, x: Number, pattern: int) -> bool:
    return x[LOW] <= signed(pattern, type_.bits) <= x[HIGH] and not (pattern & ~x[MAY] or x[MUST] & ~pattern)


def unsigned_range(type_: Type, x: Number) -> tuple[int, int]:
    low, high, may, must = x
    return (must, may) if low < 0 <= high else (max(low & type_.mask, must), min(high & type_.mask, may))


def address(symbol: Symbol) -> Pointer:
    """The fact of a symbol's address.

    A symbol is in a set only if any function, on any thread, may name it and so get the same address.
    """
    if symbol.linkage == "extern_weak":
        return ANY_POINTER
    is_portable = not symbol.thread_local and not (symbol.is_local and symbol.comdat is not None)
    return frozenset([symbol]) if is_portable and isinstance(symbol, (Function, Variable)) else NOT_NULL


def number(type_: Type, low: int, high: int, may: int, must: int) -> Number | None:
    """Make a number in which a range and known bits have sharpened each other, or None if they conflict.

    A range that does not fit the type has wrapped, and says nothing.
    """
    mask = type_.mask
    greatest = mask >> 1
    if low < ~greatest or high > greatest:
        low, high = ~greatest, greatest
    low = max(low, must & greatest | (~greatest if may > greatest else 0))
    high = min(high, may & greatest | (~greatest if must > greatest else 0))
    varying = (1 << ((low ^ high) & mask).bit_length()) - 1
    may &= low | varying
    must |= low & mask & ~varying
    return None if low > high or must & ~may else (low, high, may, must)


def meet(a: Fact | None, b: Fact) -> Fact:
    """The most that is true of a value that may be either."""
    if a is None:
        return b
    if isinstance(a, tuple):
        assert isinstance(b, tuple)
        return meet_numbers(a, b)
    assert not isinstance(b, tuple)
    union = a | b
    if ELSEWHERE in union or len(union) - (NULL in union) > MOST_SYMBOLS:
        return ANY_POINTER if NULL in union else NOT_NULL
    return union


def meet_numbers(a: Number, b: Number) -> Number:
    return min(a[LOW], b[LOW]), max(a[HIGH], b[HIGH]), a[MAY] | b[MAY], a[MUST] & b[MUST]


def widen(type_: Type, old: Number, new: Number) -> Number:
    """Widen a number that keeps changing to where it is heading. Only its sign and its lowest bits may survive."""
    low, high, may, must = new
    greatest = type_.mask >> 1
    if low < old[LOW]:
        low = 0 if low >= 0 else ~greatest
    if high > old[HIGH]:
        high = greatest
    unknown = may & ~must
    lost = -(unknown & -unknown) & (greatest if low >= 0 else type_.mask)
    return low, high, may | lost, must & ~lost


def symbols_in(pointer: Pointer) -> list[Symbol]:
    """The symbols that a pointer may be, in an order that is the same on every run."""
    return sorted(pointer - ANY_POINTER, key=_name)


def _name(symbol: Symbol) -> str:
    return symbol.name
