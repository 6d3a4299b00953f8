"""Cmm's types and expressions, and the constructors that fold them as they are made.

Note [Collected pointers]
A `gcptr` is a word that the collector may follow and change. The type matters in one place: a local
that is live across a call is marked in its frame's bitmap if it has that type. Arithmetic gives plain
words, and a plain word that points into the heap must not outlive a call.
"""

from enum import Enum
from typing import Final

from lowtide.ir.arithmetic import signed

WORD_SIZE: Final = 8
TAG_MASK: Final = WORD_SIZE - 1


class Type:
    __slots__ = ("bits", "is_float", "name")

    def __init__(self, name: str, bits: int, is_float: bool = False) -> None:
        self.name = name
        self.bits = bits
        self.is_float = is_float

    @property
    def size(self) -> int:
        return self.bits // 8

    def __repr__(self) -> str:
        return self.name


BITS: Final = {bits: Type(f"bits{bits}", bits) for bits in (8, 16, 32, 64, 128)}
BYTE: Final = BITS[8]
HALF_WORD: Final = BITS[32]
WORD: Final = BITS[64]
POINTER: Final = Type("gcptr", 64)
FLOAT: Final = Type("float32", 32, is_float=True)
DOUBLE: Final = Type("float64", 64, is_float=True)
TYPES: Final = {type_.name: type_ for type_ in (*BITS.values(), POINTER, FLOAT, DOUBLE)}


class Region(Enum):
    """A promise about an access. Two in different regions never overlap, unless one is in ANY."""

    ANY = "any"
    STACK = "stack"
    FIELDS = "fields"  # the parts of an object that are written once, as it is made
    ELEMENTS = "elements"  # those that may be written again


class Literal:
    __slots__ = ("type", "value")

    def __init__(self, type: Type, value: int) -> None:
        self.type = type
        self.value = value  # the bit pattern

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and self.type is other.type and self.value == other.value

    def __repr__(self) -> str:
        return f"{self.value}::{self.type}"


class Address:
    __slots__ = ("label", "offset", "type")

    def __init__(self, label: str, offset: int = 0, type: Type = WORD) -> None:
        self.label = label
        self.offset = offset
        self.type = type

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Address) and (self.label, self.offset, self.type) == (
            other.label,
            other.offset,
            other.type,
        )

    def __repr__(self) -> str:
        return f"{self.label!r}+{self.offset}"


class Local:
    """A procedure's variable. `Procedure.new_local` numbers them, and a set of them is a bit mask of numbers."""

    __slots__ = ("name", "number", "type")

    def __init__(self, type: Type, name: str, number: int) -> None:
        self.type = type
        self.name = name
        self.number = number


class Global:
    """One of the STG machine's registers; `registers.py` has them all."""

    __slots__ = ("name", "type")

    def __init__(self, type: Type, name: str) -> None:
        self.type = type
        self.name = name


class Load:
    __slots__ = ("address", "aligned", "region", "type")

    def __init__(self, type: Type, address: "Expression", region: Region = Region.ANY, aligned: bool = True) -> None:
        self.type = type
        self.address = address
        self.region = region
        self.aligned = aligned

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Load):
            return False
        is_alike = self.type is other.type and self.region is other.region and self.aligned == other.aligned
        return is_alike and self.address == other.address


class Operation:
    """A pure operator applied to its operands. `operations.py` says what each name means."""

    __slots__ = ("name", "operands", "type")

    def __init__(self, type: Type, name: str, operands: "tuple[Expression, ...]") -> None:
        self.type = type
        self.name = name
        self.operands = operands

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Operation):
            return False
        return self.type is other.type and self.name == other.name and self.operands == other.operands


Register = Local | Global
Expression = Literal | Address | Local | Global | Load | Operation


def literal(value: int, type_: Type = WORD) -> Literal:
    return Literal(type_, value & (1 << type_.bits) - 1)


def plain(type_: Type) -> Type:
    """The type as the machine sees it: a `gcptr` is a word."""
    return WORD if type_ is POINTER else type_


def operate(name: str, left: Expression, *rest: Expression | int) -> Operation:
    """An operation that gives its first operand's type. A Python integer is a literal of that type."""
    type_ = plain(left.type)
    return Operation(type_, name, (left, *(literal(x, type_) if isinstance(x, int) else x for x in rest)))


def compare(name: str, left: Expression, right: Expression | int) -> Operation:
    """A comparison, which gives a word that is one or zero."""
    return Operation(WORD, name, operate(name, left, right).operands)


def convert(name: str, value: Expression, type_: Type) -> Expression:
    return value if plain(value.type) is plain(type_) else Operation(type_, name, (value,))


def resize(value: Expression, type_: Type, is_signed: bool = False) -> Expression:
    """Truncate or extend an integer."""
    return convert("lobits" if type_.bits < value.type.bits else "sx" if is_signed else "zx", value, type_)


def reinterpret(value: Expression, type_: Type) -> Expression:
    """The value of another type that has the same low bits."""
    if value.type is type_:
        return value
    return convert("cast", resize(convert("cast", value, BITS[value.type.bits]), BITS[type_.bits]), type_)


# Addresses.


def split_offset(address: Expression) -> tuple[Expression, int]:
    """Split an address into a base and a constant."""
    if isinstance(address, Operation) and address.name == "add" and isinstance(address.operands[1], Literal):
        return address.operands[0], signed(address.operands[1].value, address.type.bits)
    return address, 0


def offset(base: Expression, distance: Expression | int) -> Expression:
    """The address so many bytes past a base, with constants folded."""
    if isinstance(distance, Literal):
        distance = signed(distance.value, distance.type.bits)
    if not isinstance(distance, int):
        (base, first), (distance, second) = split_offset(base), split_offset(distance)
        return offset(operate("add", base, distance), first + second)
    if isinstance(base, Literal):
        return literal(base.value + distance, base.type)
    if isinstance(base, Address):
        return Address(base.label, base.offset + distance)
    base, before = split_offset(base)
    return operate("add", base, before + distance) if before + distance else base


def index(base: Expression, position: Expression | int, size: int = WORD_SIZE) -> Expression:
    """The address of an element of an array, by default of words. The element's size is a power of two."""
    if isinstance(position, int):
        return offset(base, position * size)
    if isinstance(position, Literal):
        return offset(base, literal(position.value * size))
    return offset(base, position if size == 1 else operate("shl", position, size.bit_length() - 1))


# Tags. The low bits of a pointer to an evaluated object say which constructor it is, or the function's arity.


def tagged(pointer: Expression, tag: int) -> Expression:
    """Add a tag to a pointer that has none yet."""
    return offset(pointer, tag)


def untagged(pointer: Expression) -> Expression:
    if isinstance(pointer, Address):
        return Address(pointer.label, pointer.offset & ~TAG_MASK)
    return operate("and", pointer, ~TAG_MASK)


def tag_of(pointer: Expression) -> Expression:
    return literal(pointer.offset & TAG_MASK) if isinstance(pointer, Address) else operate("and", pointer, TAG_MASK)


def is_tagged(pointer: Expression) -> Expression:
    return compare("ne", tag_of(pointer), 0)


def parts(roots: list[Expression]) -> list[Expression]:
    """List some expressions and all their subexpressions."""
    found = list(roots)
    for expression in found:
        if isinstance(expression, Operation):
            found += expression.operands
        elif isinstance(expression, Load):
            found.append(expression.address)
    return found
