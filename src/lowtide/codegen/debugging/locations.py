"""Write the DWARF expression for a piece of a variable, once the frame is laid out."""

from lowtide.codegen.debugging.values import Source
from lowtide.codegen.frame import Frame
from lowtide.codegen.machine import FIRST_VIRTUAL, FrameObject
from lowtide.debugging.steps import DEREFERENCE, extend, push, step
from lowtide.ir.layout import store_size
from lowtide.ir.types import PTR, Type
from lowtide.objects.debug_entries import Relocated, address_of
from lowtide.objects.dwarf import sleb

_FIRST_REGISTER, _FIRST_BASE_REGISTER, _SHORT_REGISTERS = 0x50, 0x70, 32


class Locator:
    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._layout = frame.machine.function.body.layout
        self._known: dict[tuple[Source, int, int], Relocated | None] = {}

    def expression(self, source: Source, held: frozenset[int], size: int) -> Relocated | None:
        """The expression for so many bytes, if any. A spill slot is preferred, as the value stays there longest."""
        if source.register is not None and not held:
            return None
        if source.symbol:
            return address_of(source.symbol, source.steps + (b"" if source.in_memory else step("stack_value")))
        key = source, max(held) if held else -1, size
        if key not in self._known:
            steps = self._expression(*key)
            self._known[key] = Relocated(steps) if steps else None
        return self._known[key]

    def _expression(self, source: Source, location: int, size: int) -> bytes:
        type_, steps = source.type, source.steps
        if location >= FIRST_VIRTUAL and location not in self._frame.machine.spill_slots:
            return b""
        if source.frame is None and not steps and not source.in_memory and type_.lane.bits % 8 == 0:
            if 0 < size <= store_size(type_):
                return self._as_it_is(source, location, size)
        if type_.bits > 64 or type_.is_vector or not (type_.is_integer or type_ is PTR):
            return b""
        value = self._pushed(source, location)
        if source.in_memory or not value:
            return value and value + steps
        return value + (steps or extend(type_.bits, False)) + step("stack_value") if size <= 8 else b""

    def _as_it_is(self, source: Source, location: int, size: int) -> bytes:
        """Where a value's low bytes are."""
        if location < 0:
            low_bytes = self._layout.to_bytes(source.constant & (1 << 8 * size) - 1, size)
            return b"" if source.type.is_vector else step("implicit_value", size) + low_bytes
        if location >= FIRST_VIRTUAL:
            slot = self._frame.machine.spill_slots[location]
            return self._address(slot, slot.size - size if self._layout.big_endian else 0)
        number = self._frame.dwarf_register(location, source.type)
        if number is None:
            return b""
        return bytes([_FIRST_REGISTER + number]) if number < _SHORT_REGISTERS else step("regx", number)

    def _pushed(self, source: Source, location: int) -> bytes:
        """The steps that put an integer or an address on the stack."""
        if source.frame is not None:
            return self._address(source.frame, 0)
        if location >= FIRST_VIRTUAL:
            return self._address(self._frame.machine.spill_slots[location], 0) + DEREFERENCE
        return push(source.constant) if location < 0 else self._based(location, source.type, 0)

    def _address(self, item: FrameObject, offset: int) -> bytes:
        start = self._frame.from_top(item)
        if start is not None:  # which holds in a prologue and an epilogue too
            return step("fbreg") + sleb(start + offset)
        base, start = self._frame.locate(item)
        return self._based(base, PTR, start + offset)

    def _based(self, register: int, type_: Type, offset: int) -> bytes:
        number = self._frame.dwarf_register(register, type_)
        return (
            b""
            if number is None or number >= _SHORT_REGISTERS
            else bytes([_FIRST_BASE_REGISTER + number]) + sleb(offset)
        )
