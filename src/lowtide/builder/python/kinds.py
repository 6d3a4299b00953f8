"""The static types of Python's values, and the one that serves where several paths meet."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from typing import Any, Final

from lowtide.builder import types
from lowtide.builder.array_types import ANY_ORDER
from lowtide.builder.arrays import NDArray
from lowtide.builder.complex_numbers import Complex, complex64, complex128
from lowtide.builder.types import Const, Float, Integer, Pointer, Type, boolean, f64, i64
from lowtide.support.errors import InputError

# The categories of numbers, in the order of promotion, and the type that Python has for each.
BOOLEAN, INTEGER, REAL, COMPLEX = range(4)
PYTHON_TYPES: Final = (boolean, i64, f64, complex128)
PYTHON_CLASSES: Final[tuple[Any, ...]] = (bool, int, float, complex)
NARROW_TYPES: Final = frozenset(
    [*(Integer(bits, signed) for bits in (8, 16, 32) for signed in (True, False)), types.u64, types.f32, complex64]
)
NO_TYPES: Final = frozenset[Type]()
_MOST_ITEMS: Final = 1000  # in a tuple, with those of the tuples in it


class Origin(Enum):
    """Whose number a value is. See Note [Python's numbers and NumPy's]."""

    PYTHON = auto()
    NUMPY = auto()
    EITHER = auto()
    MIXED = auto()  # either's, and if it is NumPy's, of its own narrow type or of Python's wide one


@dataclass(frozen=True)
class Scalar:
    type: Type
    origin: Origin
    is_natural: bool = False  # known not to be negative, unless an integer has wrapped
    held_by: frozenset[Type] = NO_TYPES  # those of the narrow types that hold it exactly, when it is Python's

    @property
    def category(self) -> int:
        return category_of(self.type)

    @property
    def has_wide_part(self) -> bool:
        return self.origin in (Origin.EITHER, Origin.MIXED) and self.type not in PYTHON_TYPES

    @property
    def needs_wide_part(self) -> bool:
        """Whether its value may be one that its narrow part does not hold."""
        return self.has_wide_part and self.type not in self.held_by

    def __str__(self) -> str:
        if self.origin is Origin.PYTHON:
            return str(PYTHON_CLASSES[self.category].__name__)
        return f"numpy.{numpy_name(self.type)}"


@dataclass(frozen=True)
class TupleKind:
    items: tuple["Kind", ...]
    python_class: Any = tuple  # or a named tuple's

    def __str__(self) -> str:
        return f"{self.python_class.__name__}[{', '.join(map(str, self.items))}]"


@dataclass(frozen=True)
class ArrayKind:
    type: NDArray
    origin: Origin  # of its elements: those of a `bytes` or an `array.array` are Python's

    def __str__(self) -> str:
        return f"a {self.type.ndim}-dimensional array of {numpy_name(self.type.element)}"


@dataclass(frozen=True)
class RecordKind:
    pointer: Pointer

    def __str__(self) -> str:
        return "a record"


@dataclass(frozen=True)
class PerhapsUnbound:
    """The kind of a variable that only some paths assign."""

    kind: "Kind"


class Known:
    """An object that is known while compiling. It is an item, and unless it is a number it is its own kind."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Known) and (
            self.value is other.value or (type(self.value) is type(other.value) is str and self.value == other.value)
        )

    def __hash__(self) -> int:
        return hash(type(self.value))

    def __str__(self) -> str:
        if isinstance(self.value, str):
            return f"the str {self.value!r:.30}"
        name = getattr(self.value, "__name__", None)
        return "None" if self.value is None else f"`{name}`" if isinstance(name, str) else an_instance(self.value)


Kind = Scalar | TupleKind | ArrayKind | RecordKind | PerhapsUnbound | Known

NONE: Final = Known(None)
UNBOUND: Final = Known(object())


def an_instance(value: object) -> str:
    """Name an object's class for a message, as in "a list"."""
    name = type(value).__name__
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def category_of(type_: Type) -> int:
    if isinstance(type_, (Integer, Float)):
        return INTEGER if isinstance(type_, Integer) else REAL
    return COMPLEX if isinstance(type_, Complex) else BOOLEAN


def numpy_name(type_: Type) -> str:
    if isinstance(type_, Integer):
        return f"{'' if type_.signed else 'u'}int{type_.bits}"
    return f"float{8 * type_.size}" if isinstance(type_, Float) else "bool" if type_ is boolean else str(type_)


def is_number_type(type_: object) -> bool:
    return type_ is boolean or isinstance(type_, (Float, Complex)) or (isinstance(type_, Integer) and type_.bits <= 64)


def fits(value: int, type_: Type) -> bool:
    return not isinstance(type_, Integer) or type_._least <= value <= type_._most


@lru_cache(256, typed=True)
def types_that_hold(value: complex) -> frozenset[Type]:
    """The narrow types that hold a constant exactly."""
    parts = (value.real, value.imag)
    is_single = all(abs(x) == math.inf or (abs(x) < 2**127 and array("f", [x])[0] == x) for x in parts)
    return frozenset(
        type_
        for type_ in NARROW_TYPES
        if (isinstance(value, int) and fits(value, type_) if isinstance(type_, Integer) else is_single)
    )


def inexact_type(type_: Type) -> Type:
    """The narrowest float that NumPy finds wide enough for a type."""
    if category_of(type_) >= REAL:
        return type_
    return types.f32 if type_.size <= 2 else f64


def promote(x: Scalar, y: Scalar) -> Type:
    """The type in which NumPy combines two numbers. One that may be either's counts as NumPy's."""
    low, high = (x, y) if x.category <= y.category else (y, x)
    if low.origin is Origin.PYTHON or low.category == BOOLEAN:
        return high.type
    if high.origin is Origin.PYTHON:
        if high.category == low.category:
            return low.type
        return complex64 if low.type is types.f32 else high.type
    if high.category == INTEGER:
        return _promote_integers(x.type, y.type)
    is_single = all(inexact_type(each.type) in (types.f32, complex64) for each in (x, y))
    return (types.f32 if is_single else f64) if high.category == REAL else complex64 if is_single else complex128


def _promote_integers(x: Type, y: Type) -> Type:
    if types.is_signed(x) == types.is_signed(y):
        return x if x.size >= y.size else y
    signed, unsigned = (x, y) if types.is_signed(x) else (y, x)
    if signed.size > unsigned.size:
        return signed
    return f64 if unsigned.size == 8 else Integer(16 * unsigned.size, True)


def join(kinds: Sequence[Kind], what: str) -> Kind:
    """The kind that holds the values of all of these. `what` names the variable, should there be none."""
    first, *others = dict.fromkeys(kinds)
    for other in others:
        joined = _join_two(first, other, what)
        if joined is None:
            raise InputError(f"{what} is {first} on one path and {other} on another{_advice(first, other)}")
        first = joined
    return first


def _advice(x: Kind, y: Kind) -> str:
    if isinstance(x, Scalar) and isinstance(y, Scalar):
        wider = PYTHON_CLASSES[max(x.category, y.category)].__name__
        return f": convert NumPy's number, as with `{wider}(x)`"
    return ": use a number such as -1 or `math.nan` instead" if NONE in (x, y) and Scalar in (type(x), type(y)) else ""


def _join_two(x: Kind, y: Kind, what: str) -> Kind | None:
    if any(each is UNBOUND or isinstance(each, PerhapsUnbound) for each in (x, y)):
        bound = [each.kind if isinstance(each, PerhapsUnbound) else each for each in (x, y) if each is not UNBOUND]
        return PerhapsUnbound(join(bound, what))
    if isinstance(x, Scalar) and isinstance(y, Scalar):
        return _join_scalars(x, y)
    if isinstance(x, TupleKind) and isinstance(y, TupleKind):
        if len(x.items) != len(y.items) or x.python_class is not y.python_class:
            return None
        items = (join(pair, f"an item of {what}") for pair in zip(x.items, y.items, strict=True))
        return TupleKind(tuple(items), x.python_class)
    if isinstance(x, ArrayKind) and isinstance(y, ArrayKind):
        one, other = x.type, y.type
        if (one.element, one.ndim, x.origin) != (other.element, other.ndim, y.origin):
            return None
        element = one.element if one._pointer.writable and other._pointer.writable else Const(one.element)
        return ArrayKind(NDArray(element, one.ndim, one.order if one.order == other.order else ANY_ORDER), x.origin)
    if isinstance(x, RecordKind) and isinstance(y, RecordKind) and x.pointer.element == y.pointer.element:
        return y if x.pointer.writable else x
    return x if x == y else None


def _join_scalars(x: Scalar, y: Scalar) -> Scalar | None:
    """A number moves only to a type that keeps its value, and in which it goes on behaving as it did."""
    is_natural = x.is_natural and y.is_natural and x.category == y.category
    high = max(x, y, key=lambda each: (each.category, each.origin is not Origin.PYTHON, each.type.size))
    narrow = {each.type for each in (x, y) if each.origin is not Origin.PYTHON and each.type not in PYTHON_TYPES}
    if len(narrow) > 1 or any(category_of(type_) < high.category for type_ in narrow):
        return None
    for type_ in narrow:
        if any(z.origin is Origin.MIXED or (z.origin is not Origin.PYTHON and z.type != type_) for z in (x, y)):
            return Scalar(type_, Origin.MIXED, is_natural)
    origin = x.origin if x.origin is y.origin else Origin.EITHER
    if origin is Origin.NUMPY or (origin is Origin.EITHER and not narrow):
        return Scalar(high.type, origin, is_natural)
    held_by = NARROW_TYPES.intersection(*(each.held_by for each in (x, y) if each.origin is not Origin.NUMPY))
    return Scalar(high.type, origin, is_natural, held_by)


def general(kind: Kind) -> Kind:
    """Forget what is known of a value beyond its type, so that a function has few versions."""
    if isinstance(kind, TupleKind):
        return replace(kind, items=tuple(map(general, kind.items)))
    if isinstance(kind, Scalar):
        return Scalar(kind.type, kind.origin)
    return kind


def check_size(kind: Kind) -> int:
    """Count the items in a kind, and refuse a tuple that is too large to be kept in variables."""
    count = 1 + sum(map(check_size, kind.items)) if isinstance(kind, TupleKind) else 1
    if count > _MOST_ITEMS:
        raise InputError(f"a tuple may have at most {_MOST_ITEMS} items: use an array")
    return count
