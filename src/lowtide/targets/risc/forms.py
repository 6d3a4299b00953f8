"""Declare instructions of one 32-bit word, and macros that stand for several.

A declaration is a template of assembly text and the bits that never change. Each `{field}` or
`{field:option}` in the template adds both its text and its bits, so the two cannot drift apart.
"""

import re
from collections.abc import Callable, Mapping
from typing import Final, Literal, NamedTuple

from lowtide.codegen.constraints import Notation, Operands
from lowtide.codegen.machine import Address, Form, Instr
from lowtide.ir.arithmetic import fits_signed
from lowtide.objects.model import Code
from lowtide.objects.text import plus, quote
from lowtide.support.errors import InputError

ByteOrder = Literal["little", "big"]
Expansion = Callable[[Instr], list[Instr]]

_PLACEHOLDER: Final = re.compile(r"\{(\w+)(?::([^}]*))?\}")


class Field(NamedTuple):
    """A part of an instruction, as text and as bits. One that names a symbol also notes its relocation in the code."""

    text: Callable[[Instr], str]
    bits: Callable[[Instr, Code], int]


Fields = Mapping[str, Callable[[str], Field]]  # by name, given the option


class WordForm(Form):
    """The form of a one-word instruction. Its `wide` bits are flipped when the size is eight bytes."""

    def __init__(
        self, name: str, template: str, opcode: int, wide: int, fields: Fields, operands: Operands, traits: int
    ) -> None:
        super().__init__(name, operands, traits)
        self.template = template
        self.opcode = opcode
        self.wide = wide
        self.least_size = 4 if wide else 1
        self.fields = {match[0]: fields[match[1]](match[2] or "") for match in _PLACEHOLDER.finditer(template)}
        self._encoders = [field.bits for field in self.fields.values()]

    def word(self, instr: Instr, code: Code) -> int:
        word = self.opcode ^ self.wide if instr.size == 8 else self.opcode
        for encoder in self._encoders:
            word |= encoder(instr, code)
        return word

    def text(self, instr: Instr) -> list[str]:
        lines = self.template.split("; ")
        return [_PLACEHOLDER.sub(lambda match: self.fields[match[0]].text(instr), line) for line in lines]


class Macro(Form):
    """A form that the allocator takes for one instruction, and may rematerialise, and that then expands to several."""

    def __init__(self, name: str, expand: Expansion, operands: Operands, traits: int) -> None:
        super().__init__(name, operands, traits)
        self.expand = expand


class InstructionSet:
    """A target's forms by name, with the means to declare, make, encode and print them."""

    def __init__(self, fields: Fields, byte_order: ByteOrder, notation: Notation) -> None:
        self._notation = notation
        self.forms: dict[str, Form] = {}
        self.byte_order: ByteOrder = byte_order
        self._fields = fields

    def declare(
        self, name: str, template: str, opcode: int, wide: int = 0, operands: str = "", traits: int = 0
    ) -> Form:
        form = self.forms[name] = WordForm(
            name, template, opcode, wide, self._fields, self._notation.read(operands), traits
        )
        return form

    def macro(self, name: str, expand: Expansion, operands: str = "", traits: int = 0) -> Form:
        form = self.forms[name] = Macro(name, expand, self._notation.read(operands), traits)
        return form

    def make(
        self,
        name: str,
        defs: list[int],
        uses: list[int],
        size: int = 8,
        immediate: int = 0,
        address: Address | None = None,
        condition: str = "",
    ) -> Instr:
        instr = Instr(self.forms[name], defs, uses, size, immediate, address)
        instr.condition = condition
        return instr

    def encode(self, instr: Instr, code: Code) -> None:
        form = instr.form
        assert isinstance(form, WordForm), instr
        code.data += form.word(instr, code).to_bytes(4, self.byte_order)
        if instr.delayed is not None:
            self.encode(instr.delayed, code)

    def text(self, instr: Instr) -> list[str]:
        form = instr.form
        assert isinstance(form, WordForm), instr
        return form.text(instr) + ([] if instr.delayed is None else self.text(instr.delayed))


def address_of(instr: Instr) -> Address:
    assert instr.address is not None, instr
    return instr.address


def symbol_text(address: Address) -> str:
    """Spell a symbol and an offset. With no symbol, the offset counts from the instruction itself."""
    return (quote(address.symbol) if address.symbol else ".") + plus(address.offset)


class Displacement:
    """The field that says where a jump goes: a signed count of words, which `place` moves to its bits."""

    def __init__(self, relocation: str, width: int, place: Callable[[int], int], byte_order: ByteOrder) -> None:
        self.relocation = relocation
        self._width = width
        self._place = place
        self._byte_order: ByteOrder = byte_order

    def field(self) -> Field:
        return Field(lambda instr: symbol_text(address_of(instr)), self._bits)

    def patch(self, data: bytearray, offset: int, distance: int) -> None:
        """Fill in the distance of a jump that has been encoded already."""
        word = int.from_bytes(data[offset : offset + 4], self._byte_order) | self._distance_bits(distance)
        data[offset : offset + 4] = word.to_bytes(4, self._byte_order)

    def _bits(self, instr: Instr, code: Code) -> int:
        address = address_of(instr)
        if not address.symbol:
            return self._distance_bits(address.offset)
        code.refer(self.relocation, address.symbol, address.offset)
        return 0

    def _distance_bits(self, distance: int) -> int:
        if not fits_signed(distance >> 2, self._width):
            raise InputError(f"the code is too large: a jump cannot reach {distance} bytes")
        return self._place(distance >> 2 & (1 << self._width) - 1)


def reach(width: int) -> tuple[int, int]:
    """How far back and forward a jump goes with a field of so many bits."""
    return -(2 << width), (2 << width) - 4
