"""Inline assembly for SPARC V9: its constraints and modifiers. See Note [Float registers]."""

from collections.abc import Callable
from typing import Final

from lowtide.codegen.assembly.syntax import AssemblySyntax, Binding, in_floats, in_integers
from lowtide.ir.arithmetic import fits_signed
from lowtide.ir.types import Type
from lowtide.targets.sparcv9.registers import FIRST_FLOAT, FP, OFFSET_TABLE, RETURN_ADDRESS, SP, register_name

_INTEGERS: Final = {
    **{f"{'goli'[register >> 3]}{register & 7}": register for register in range(FIRST_FLOAT)},
    **{f"r{register}": register for register in range(FIRST_FLOAT)},
    **{"sp": SP, "fp": FP},
}
_FLOATS: Final = {f"f{number}": number for number in range(64)}
_IMMEDIATES: Final[dict[str, Callable[[int], bool]]] = {
    "I": lambda value: fits_signed(value, 13),
    "J": lambda value: value == 0,
    "K": lambda value: 0 <= value < 1 << 32 and not value & 0x3FF,
    "L": lambda value: fits_signed(value, 11),
    "M": lambda value: fits_signed(value, 10),
    "O": lambda value: value == 4096,
}


class SparcSyntax(AssemblySyntax):
    def __init__(self) -> None:
        self.comment, self.assembler_flags = "!", ("-64", "-Av9m8", "-KPIC")
        self.immediates, self.guarded = _IMMEDIATES, (OFFSET_TABLE, RETURN_ADDRESS)

    def register_named(self, name: str) -> int | None:
        """A high double is the shadow of a low one, which a quad may be in."""
        return FIRST_FLOAT + (_FLOATS[name] & 30) if name in _FLOATS else _INTEGERS.get(name)

    def bind(self, code: str, type_: Type) -> Binding | None:
        if code == "r":
            return in_integers(type_)
        if code in ("e", "f"):
            return in_floats(type_, 64)
        name = code[1:-1].lower() if code[0] == "{" else ""
        if name in _INTEGERS:
            return in_integers(type_, None, (_INTEGERS[name],))
        number = _FLOATS.get(name, 64)
        binding = in_floats(type_, 64, None, (FIRST_FLOAT + (number & 30),)) if number < 32 else None
        return binding if binding is not None and number % 2 == (binding.size < 8) else None

    def needs_call_frame(self, touched: set[int]) -> bool:
        """Without a window of its own, a function's registers would have other names."""
        return True

    def spell_register(self, binding: Binding, registers: list[int], modifier: str, is_intel: bool) -> str | None:
        if modifier not in ("", "r", "f", "H", "L"):
            return None
        register = registers[-1 if modifier == "L" else 0]
        return register_name(register + (register >= FIRST_FLOAT and binding.size < 8))

    def spell_memory(self, base: int | str, offset: int, modifier: str, is_intel: bool) -> str | None:
        assert isinstance(base, int) and not offset
        return None if modifier else f"[{register_name(base)}]"

    def spell_constant(self, text: str, modifier: str, is_intel: bool) -> str | None:
        if modifier not in ("", "r"):
            return None
        return "%g0" if modifier and text == "0" else text
