"""Records that are never allocated, since they fit in a pointer's place. See Note [Immediates]."""

from collections.abc import Mapping
from typing import Final

from lowtide.builder import checks, values
from lowtide.builder import opcodes as op
from lowtide.builder.failed_checks import OVERFLOW
from lowtide.builder.instructions import Constant, Operand, word
from lowtide.builder.mistakes import mistake
from lowtide.builder.records import opcodes as heap
from lowtide.builder.records.places import ReadOnly
from lowtide.builder.records.types import Record, failure_message
from lowtide.builder.records.unit import (
    SMALL_INTEGER_BIAS,
    SMALL_INTEGER_NUMBER,
    SMALL_INTEGERS_END,
    CollectedUnit,
    Shape,
)
from lowtide.builder.types import Type, check_type, f32, i64, u32, u64
from lowtide.builder.unit import Unit
from lowtide.builder.values import Variable
from lowtide.ir import types as ir
from lowtide.ir.arithmetic import signed

SMALL_INTEGERS: Final = range(-1 << 61, 1 << 61)


def immediate_word(number: int, bits: int) -> int:
    """The word of an immediate, from its type's number and its field's bits."""
    return (bits + SMALL_INTEGER_BIAS if number == SMALL_INTEGER_NUMBER else ~number << 32 | bits) & ir.I64.mask


def immediate_number(bits: int) -> int:
    """The number of an immediate's type, from its word."""
    negative = signed(bits, 64)
    return SMALL_INTEGER_NUMBER if negative < SMALL_INTEGERS_END else ~(negative >> 32)


class Immediate(Record):
    """A record of at most one field that takes no memory, such as `Immediate("Character", code=u32)`.

    The field is a scalar of up to 32 bits. In one type of each module it may be an i64, which then holds 62 bits.
    """

    def define(self, /, **fields: Type) -> None:
        types = [check_type(type_, f"the field '{name}'") for name, type_ in fields.items()]
        if len(types) > 1 or any(type_ != i64 and type_.size > u32.size for type_ in types):
            raise mistake("an immediate has at most one field, which is an i64 or a scalar of up to 32 bits")
        super().define(**fields)

    @property
    def _is_small_integer(self) -> bool:
        return any(field.type == i64 for field in self._fields.values())

    def _shape(self) -> Shape:
        self._is_fixed = True
        return Shape("immediate")

    def _new_number(self, unit: CollectedUnit) -> int:
        if not self._is_small_integer:
            return super()._new_number(unit)
        for other, descriptor in unit.descriptors.items():
            if descriptor.number == SMALL_INTEGER_NUMBER:
                raise mistake(f"a module may have only one immediate with an i64, and this one has {other}")
        return SMALL_INTEGER_NUMBER

    def _new(self, unit: CollectedUnit, given: Mapping[str, object], is_static: bool = False) -> Operand:
        descriptor = self._descriptor(unit)
        [field] = self._operands(unit, given, is_static).values() or [Constant(ir.I32, 0)]
        if isinstance(field, Constant):
            if self._is_small_integer and signed(field.bits, 64) not in SMALL_INTEGERS:
                raise mistake(f"{self} holds 62 bits, and so cannot hold {signed(field.bits, 64)}")
            return Constant(heap.OBJECT, immediate_word(descriptor.number, field.bits))
        body = unit.body
        if field.type is ir.F32:
            field = body.add(op.BITCAST, ir.I32, field)
        wide = field if self._is_small_integer else body.add(op.ZEXT, ir.I64, field)
        bits = body.add(op.ADD, ir.I64, wide, word(immediate_word(descriptor.number, 0)))
        if self._is_small_integer and body.has_checks:
            fits = body.add(op.SLT, ir.I1, bits, word(SMALL_INTEGERS_END))
            checks.require(unit, fits, OVERFLOW, failure_message(unit, f"this does not fit the 62 bits of {self}"))
        return body.add(heap.TO_IMMEDIATE, heap.OBJECT, descriptor, bits)

    def _part(self, unit: Unit, pointer: Operand, offset: int, type_: Type) -> Variable:
        bits = values.compute(unit, heap.TO_WORD, u64, pointer)
        if self._is_small_integer:
            field = bits.to(i64) - SMALL_INTEGER_BIAS
        elif type_ is f32:
            field = values.compute(unit, op.BITCAST, f32, bits.to(u32)._read())
        else:
            field = bits.to(u32).to(type_)
        return ReadOnly(unit, type_, field._read(), "an immediate's field")
