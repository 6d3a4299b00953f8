"""The translation unit of a module with a collector, and what it says of each type of object.

Note [Immediates]
An object's word is null, or an address, or else negative. No address is negative, so the collector's tests of ranges
pass an immediate by, and one signed comparison says whether a word has a header. A small integer is its value plus a
bias, which makes the top two bits 10. Any other immediate has the complement of its type's number in its high half.
"""

from typing import Final, Literal, NamedTuple

from lowtide.builder.instructions import Address, Call, Operand, word
from lowtide.builder.mistakes import mistake
from lowtide.builder.records.opcodes import OBJECT
from lowtide.builder.types import NEEDS_COLLECTOR, Signature, Tuple, Type
from lowtide.builder.unit import Unit
from lowtide.frontends.cmm import expressions as e
from lowtide.ir import types as ir

CMM_TYPES: Final = {
    **{ir.integer(bits): e.BITS[bits] for bits in (8, 16, 32, 64)},
    **{ir.I1: e.BYTE, ir.PTR: e.WORD, ir.F32: e.FLOAT, ir.F64: e.DOUBLE, OBJECT: e.POINTER},
}

LENGTH_OFFSET: Final = 8  # in an array, or a record with a tail
ELEMENTS_START: Final = 16  # in an array

SMALL_INTEGER_BIAS: Final = -3 << 61
SMALL_INTEGERS_END: Final = -1 << 62  # the first word above them

# The numbers of types. An info table has its type's, as a constructor's index, and the runtime has some of the tables.
STRING_NUMBER: Final = 0
THROWN_NUMBER: Final = 1
FAILURE_NUMBER: Final = 2
NONE_NUMBER: Final = 3
SMALL_INTEGER_NUMBER: Final = 4
CONTINUATION_NUMBER: Final = 5
FIRST_FREE_NUMBER: Final = 6


def check_scalar(type_: ir.Type) -> None:
    if type_ not in CMM_TYPES:
        raise mistake("in a module with a collector, a value is a scalar of up to 64 bits, a record or an array")


def results_of(signature: Signature) -> tuple[Type, ...]:
    result = signature.result
    return result.items if isinstance(result, Tuple) else () if result is None else (result,)


class Shape(NamedTuple):
    """What the collector is told of a type. An array is a tail with no fields before it."""

    form: Literal["fields", "tail of pointers", "tail of bytes", "immediate"]
    pointers: int = 0
    others: int = 0  # words
    formats: tuple[bytes, ...] = ()  # of its fields


class Descriptor(Address):
    """One type of object in one module. As an address it is the info table, which an immediate lacks."""

    __slots__ = ("number", "shape", "shown_name")

    def __init__(self, label: str, shown_name: str, number: int, shape: Shape) -> None:
        super().__init__(label)
        self.shown_name: Final = shown_name
        self.number: Final = number
        self.shape: Final = shape

    @property
    def is_immediate(self) -> bool:
        return self.shape.form == "immediate"

    @property
    def has_tail(self) -> bool:
        return self.shape.form.startswith("tail")

    @property
    def needs_table(self) -> bool:
        """Whether the module must define the info table."""
        return self.number >= FIRST_FREE_NUMBER and not self.is_immediate


Fields = dict[int, Operand]  # by their offsets


class Static(Address):
    """An object in the module's data."""

    __slots__ = ("descriptor", "fields", "size", "text")

    def __init__(self, label: str, descriptor: Descriptor, size: int, fields: Fields, text: bytes) -> None:
        super().__init__(label, OBJECT)
        self.descriptor: Final = descriptor
        self.size: Final = size
        self.fields: Final = fields
        self.text: Final = text  # the bytes that follow the fields

    @property
    def has_pointers(self) -> bool:
        return any(field.type is OBJECT for field in self.fields.values())


class CollectedUnit(Unit):
    is_open = False  # whether code that is compiled later may use all of it

    def __init__(self) -> None:
        super().__init__()
        self.descriptors: dict[Type, Descriptor] = {}
        self.statics: list[Static] = []
        self.callbacks: frozenset[str] = frozenset()  # the foreign functions for which Python's will stand

    def may_collect(self, call: Call) -> bool:
        """Whether the heap may be used during a call. One to C allows that if it may well reach Python.

        It cannot if it passes an array, whose elements would move.
        """
        if call.signature.convention != "c":
            return True
        callee, arguments = call.operands[0], call.signature.parameters
        if any(type_._lowered is OBJECT for type_ in arguments):
            return False
        is_python = not isinstance(callee, Address) or callee.name in self.callbacks
        return is_python or any(isinstance(type_, Signature) for type_ in arguments)

    def bytes_and_length(self, content: str | bytes) -> tuple[Address, Operand]:
        data = encoded(content)
        return self.string(data), word(len(data))

    def add_static(self, descriptor: Descriptor, size: int, fields: Fields, text: bytes = b"") -> Static:
        self.statics.append(Static(f"$static{len(self.statics)}", descriptor, size, fields, text))
        return self.statics[-1]


class Increment(CollectedUnit):
    """What a module has gained, for a session. The symbols that it uses but lacks are those of earlier increments."""

    is_open = True

    @staticmethod
    def between(earlier: CollectedUnit, now: CollectedUnit) -> "Increment":
        new = Increment()
        new.signatures, new.statics = now.signatures, now.statics[len(earlier.statics) :]
        for table in "bodies", "variables", "strings":
            old = vars(earlier)[table]
            vars(new)[table] = {key: value for key, value in vars(now)[table].items() if key not in old}
        return new


def encoded(content: str | bytes) -> bytes:
    return content.encode(errors="surrogateescape") if isinstance(content, str) else content


def collected(unit: Unit) -> CollectedUnit:
    """Check that a unit is that of a module with a collector."""
    if not isinstance(unit, CollectedUnit):
        raise mistake(NEEDS_COLLECTOR)
    return unit
