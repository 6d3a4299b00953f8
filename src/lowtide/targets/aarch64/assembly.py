"""Inline assembly for AArch64: its constraints and modifiers, and the flags."""

from collections.abc import Callable
from typing import Final

from lowtide.codegen.assembly.syntax import FLAG, SPECIAL, AssemblySyntax, Binding, in_floats, in_integers
from lowtide.codegen.select import Selector
from lowtide.ir.types import I32, Type
from lowtide.objects.model import ObjectFormat
from lowtide.targets.aarch64.fields import CONDITIONS
from lowtide.targets.aarch64.immediates import is_arithmetic, logical_bits
from lowtide.targets.aarch64.macros import move_constant
from lowtide.targets.aarch64.registers import FP, LR, SP, V, X, register_name

_REGISTERS: Final = {
    **{f"{letter}{register}": register for letter in "rwx" for register in X},
    **{f"{letter}{register - V[0]}": register for letter in "bhsdqvz" for register in V},
    **{"fp": FP, "lr": LR, "sp": SP, "wsp": SP},
}
_GENERAL: Final = {"r": None, "@3Uci": frozenset(X[8:12]), "@3Ucj": frozenset(X[12:16])}
_VECTORS: Final = {"w": None, "x": frozenset(V[:16]), "y": frozenset(V[:8])}
_FLAGS: Final = {name: name for name in CONDITIONS} | {"cs": "hs", "cc": "lo"}
_IMMEDIATES: Final[dict[str, Callable[[int], bool]]] = {
    "I": lambda value: value >= 0 and is_arithmetic(value),
    "J": lambda value: value <= 0 and is_arithmetic(-value),
    "K": lambda value: 0 <= value < 1 << 32 and logical_bits(value, 32) is not None,
    "L": lambda value: logical_bits(value, 64) is not None,
    "M": lambda value: 0 <= value < 1 << 32 and len(move_constant(X[0], value)) == 1,
    "N": lambda value: len(move_constant(X[0], value % (1 << 64))) == 1,
    **dict.fromkeys("YZz", lambda value: value == 0),
}
# The GNU assembler's name for each of LLVM's features that it must be told of.
_EXTENSIONS: Final = {"rdm": "rdma", "fullfp16": "fp16", "mte": "memtag", "rand": "rng"} | {
    name: name for name in "crc aes sha2 sha3 sm4 lse dotprod fp16fml rcpc sve sve2 i8mm bf16 pauth".split()
}


class AArch64Syntax(AssemblySyntax):
    def __init__(self) -> None:
        self.comment, self.assembler_flags = "//", ("-march=all",)
        self.immediates, self.symbol_codes, self.memory_codes = _IMMEDIATES, ("S",), ("Q", "@3Ump")

    def register_named(self, name: str) -> int | None:
        return _REGISTERS.get(name)

    def bind(self, code: str, type_: Type) -> Binding | None:
        if code in _GENERAL:
            return in_integers(type_, _GENERAL[code])
        if code in _VECTORS:
            return in_floats(type_, 128, _VECTORS[code])
        if code.startswith("{@cc") and code[4:-1] in _FLAGS and type_.is_integer:
            return Binding(SPECIAL, (I32,), FLAG + _FLAGS[code[4:-1]])
        register = _REGISTERS.get(code[1:-1].lower()) if code[0] == "{" else None
        if register is None:
            return None
        return in_integers(type_, None, (register,)) if register < V[0] else in_floats(type_, 128, None, (register,))

    def needs_call_frame(self, touched: set[int]) -> bool:
        return LR in touched

    def fetch(self, selector: Selector, bindings: list[Binding], wanted: dict[int, int]) -> None:
        for binding in bindings:
            if binding.kind == SPECIAL and binding.results and binding.results[0] in wanted:
                selector.make("CSET", 4, binding.name[1:], result=wanted[binding.results[0]])

    def spell_register(self, binding: Binding, registers: list[int], modifier: str, is_intel: bool) -> str | None:
        if not registers:
            return None
        if registers[0] >= V[0]:
            return f"{modifier or 'v'}{registers[0] - V[0]}" if modifier in "bhsdqz" else None
        if modifier == "H" and len(registers) > 1:
            return register_name(registers[1], 8)
        return register_name(registers[0], 4 if modifier == "w" else 8) if modifier in "wx" else None

    def spell_memory(self, base: int | str, offset: int, modifier: str, is_intel: bool) -> str | None:
        assert isinstance(base, int) and not offset
        return None if modifier else f"[{register_name(base, 8)}]"

    def spell_constant(self, text: str, modifier: str, is_intel: bool) -> str | None:
        if modifier not in "wx":
            return None
        return f"{modifier}zr" if modifier and text == "0" else text

    def preamble(self, is_intel: bool, attributes: frozenset[str]) -> list[str]:
        return [f".arch_extension {name}" for feature, name in _EXTENSIONS.items() if f"+{feature}" in attributes]


class AppleSyntax(AArch64Syntax):
    """The dialect of Apple's assembler, in which a semicolon starts a comment."""

    def __init__(self, object_format: ObjectFormat) -> None:
        super().__init__()
        self._format = object_format
        self.comment, self.temporary, self.is_for_clang = ";", "L", True
        self.assembler_flags = ("-c", "-x", "assembler", "-")

    def spell_symbol(self, name: str) -> str:
        return super().spell_symbol(self._format.mangle(name))

    def lines(self, text: str, is_intel: bool) -> list[str]:
        return text.split("\n")
