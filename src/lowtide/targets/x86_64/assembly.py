"""Inline assembly for x86-64: its constraints and modifiers, both dialects, the flags and the x87's stack.

No MMX register is allocated. An operand for one waits in a general register, and the template gains the moves.
"""

import re
from collections.abc import Callable
from typing import Final

from lowtide.codegen.assembly.syntax import (
    FLAG,
    SPECIAL,
    AssemblySyntax,
    Binding,
    bits_of,
    in_floats,
    in_integers,
    in_registers,
)
from lowtide.codegen.constraints import INTEGER, UNTIED
from lowtide.codegen.select import Selector
from lowtide.ir.arithmetic import fits_signed
from lowtide.ir.graph import Node
from lowtide.ir.layout import next_power_of_two
from lowtide.ir.types import F32, F64, F80, I1, I8, I64, Type, vector
from lowtide.objects.text import plus
from lowtide.targets.x86_64.cpus import AVX512
from lowtide.targets.x86_64.encoding import CONDITIONS
from lowtide.targets.x86_64.registers import BASE_POINTER, MASK, RAX, RBX, RCX, RDI, RDX, RSI, XMM, K, register_name
from lowtide.targets.x86_64.selector import X86Selector

STACK_DEPTH: Final = 8  # of the x87, and the number of MMX registers

_HIGH_BYTES: Final = {RAX: "ah", RCX: "ch", RDX: "dh", RBX: "bh"}
_REGISTERS: Final = {
    **{register_name(register, size)[1:]: register for register in range(16) for size in (1, 2, 4, 8)},
    **{register_name(register, size)[1:]: register for register in (*XMM, *K) for size in (16, 32, 64)},
    **{name: register for register, name in _HIGH_BYTES.items()},
}
_BY_LETTER: Final = {"a": (RAX,), "b": (RBX,), "c": (RCX,), "d": (RDX,), "S": (RSI,), "D": (RDI,), "A": (RAX, RDX)}
_GENERAL: Final = {"r": None, "q": None, "l": None, "Q": frozenset(_HIGH_BYTES), "R": frozenset(range(8))}
_VECTOR_CODES: Final = ("x", "v", "^Yi", "^Yt", "^Y2")
_STACK_NAMES: Final = {"st": 0} | {f"st({depth})": depth for depth in range(STACK_DEPTH)}
_STACK_CODES: Final = {"t": 0, "u": 1, "f": -1} | {f"{{{name}}}": depth for name, depth in _STACK_NAMES.items()}
_MMX_CODES: Final = {"y": -1, "^Ym": -1} | {f"{{mm{number}}}": number for number in range(STACK_DEPTH)}
_FLAGS: Final = {name: name for name in CONDITIONS} | dict(
    zip(
        "c nc z nz na nae nb nbe ng nge nl nle pe po".split(), "b ae e ne be b ae a le l ge g p np".split(), strict=True
    )
)
_IMMEDIATES: Final[dict[str, Callable[[int], bool]]] = {
    "I": lambda value: 0 <= value < 32,
    "J": lambda value: 0 <= value < 64,
    "K": lambda value: fits_signed(value, 8),
    "L": lambda value: value in (0xFF, 0xFFFF, 0xFFFFFFFF),
    "M": lambda value: 0 <= value < 4,
    "N": lambda value: 0 <= value < 256,
    "O": lambda value: 0 <= value < 128,
    "e": lambda value: fits_signed(value, 32),
    "Z": lambda value: 0 <= value < 1 << 32,
}
_GENERAL_SIZES: Final = {"b": 1, "w": 2, "k": 4, "q": 8}  # by modifier
_VECTOR_SIZES: Final = {"x": 16, "t": 32, "g": 64}
_MEMORY_MODIFIERS: Final = frozenset(["", "A", "H", "P", "h", *_GENERAL_SIZES])
_REGISTER_MODIFIERS: Final = frozenset(["", "h", "V", *_GENERAL_SIZES, *_VECTOR_SIZES])
_SUFFIXES: Final = {1: "b", 2: "w", 4: "l", 8: "q"}

# The names of SPECIAL and MMX bindings. Their values are the depth or the number, or negative while any will do.
_ON_STACK: Final = "st"
_POPPED: Final = "popped st"  # an input that the statement itself takes off the stack
_MMX: Final = "mm"


class X86Syntax(AssemblySyntax):
    def __init__(self, features: frozenset[str]) -> None:
        self.comment, self.assembler_flags = "#", ("--64",)
        self.immediates, self.symbol_codes, self.has_displacements = _IMMEDIATES, ("^Ws", "e", "Z"), True
        self.guarded = (BASE_POINTER,)
        self._has_avx512 = AVX512 in features
        self._widest = 512 if self._has_avx512 else 256 if "avx" in features else 128

    # Constraints.

    def register_named(self, name: str) -> int | None:
        return _REGISTERS.get(name)

    def bind(self, code: str, type_: Type) -> Binding | None:
        if code in _GENERAL or code in _BY_LETTER:
            return in_integers(type_, _GENERAL.get(code), _BY_LETTER.get(code, ()))
        if code in _VECTOR_CODES:
            return in_floats(type_, self._widest, frozenset(XMM[:16]) if self._has_avx512 and code != "v" else None)
        if code in ("k", "^Yk"):
            return self._in_mask(type_, ())
        if code in _STACK_CODES:
            return Binding(SPECIAL, (type_,), _ON_STACK, _STACK_CODES[code]) if type_ in (F32, F64, F80) else None
        if code in _MMX_CODES and 0 < bits_of(type_) <= 64:
            binding = in_registers((I64,), INTEGER)
            binding.name, binding.value = _MMX, _MMX_CODES[code]
            return binding
        if code.startswith("{@cc") and code[4:-1] in _FLAGS and type_.is_integer:
            return Binding(SPECIAL, (I8,), FLAG + _FLAGS[code[4:-1]])
        return self._in_named("xmm0" if code == "^Yz" else code[1:-1].lower() if code[0] == "{" else "", type_)

    def _in_named(self, name: str, type_: Type) -> Binding | None:
        register = _REGISTERS.get(name)
        if register is None or name in _HIGH_BYTES.values() or (register >= XMM[16] and not self._has_avx512):
            return None
        if register >= K[0]:
            return self._in_mask(type_, (register,))
        return (
            in_integers(type_, None, (register,))
            if register < XMM[0]
            else in_floats(type_, self._widest, None, (register,))
        )

    def _in_mask(self, type_: Type, named: tuple[int, ...]) -> Binding | None:
        bits = bits_of(type_)
        if not self._has_avx512 or not 0 < bits <= 64:
            return None
        return in_registers((vector(I1, max(next_power_of_two(bits), 8)),), MASK, named)

    def arrange(self, bindings: list[Binding], clobbers: list[str]) -> bool:
        """Number the MMX operands, and give each x87 operand its depth."""
        lost = {f"{{{name.lower()}}}" for name in clobbers}
        stacked = [binding for binding in bindings if binding.name == _ON_STACK]
        popped = {_STACK_CODES[name] for name in lost if name in _STACK_CODES}
        is_numbered = _number(bindings, _ON_STACK, set()) and _number(
            bindings, _MMX, {_MMX_CODES[name] for name in lost if name in _MMX_CODES}
        )
        for binding in stacked:
            if binding.tie != UNTIED or binding.value in popped:
                binding.name = _POPPED
        return is_numbered

    # The x87 and the flags.

    def send(self, selector: Selector, bindings: list[Binding], inputs: list[Node]) -> None:
        assert isinstance(selector, X86Selector)
        pushed = {x.value: inputs[x.inputs[0]] for x in bindings if x.name in (_ON_STACK, _POPPED) and x.inputs}
        for depth in reversed(range(max(pushed, default=-1) + 1)):
            selector.push(pushed.get(depth) or selector.schedule.graph.undef(F64))

    def fetch(self, selector: Selector, bindings: list[Binding], wanted: dict[int, int]) -> None:
        """Take the flags, and then the x87's outputs, which lie above whatever inputs the statement has left there."""
        assert isinstance(selector, X86Selector)
        for binding in bindings:
            if binding.name.startswith(FLAG) and binding.results and binding.results[0] in wanted:
                selector.make("SET", 1, binding.name[1:], result=wanted[binding.results[0]])
        stacked = [binding for binding in bindings if binding.name in (_ON_STACK, _POPPED)]
        for output in sorted([x for x in stacked if x.results], key=lambda binding: binding.value):
            selector.pop(output.types[0], wanted.get(output.results[0], -1))
        inputs = [binding for binding in stacked if binding.inputs]
        depth = max([binding.value for binding in inputs], default=-1) + 1
        for _ in range(depth - sum([binding.name == _POPPED for binding in inputs])):
            selector.pop(F80)

    # Spelling.

    def spell_register(self, binding: Binding, registers: list[int], modifier: str, is_intel: bool) -> str | None:
        name = _register_text(binding, registers, "" if modifier in ("A", "P", "V") else modifier)
        if name is None or modifier == "z":
            return _SUFFIXES.get(binding.size) if modifier == "z" else None
        if is_intel or modifier == "V":
            return name
        return ("*%" if modifier == "A" else "%") + name

    def spell_memory(self, base: int | str, offset: int, modifier: str, is_intel: bool) -> str | None:
        if modifier not in _MEMORY_MODIFIERS:
            return None
        offset += 8 if modifier == "H" else 0
        if isinstance(base, str) and modifier == "P":
            return base + plus(offset)
        if is_intel:
            return f"[{f'rip + {base}' if isinstance(base, str) else register_name(base)[1:]}{plus(offset)}]"
        text = f"{base}{plus(offset)}(%rip)" if isinstance(base, str) else f"{offset or ''}({register_name(base)})"
        return "*" + text if modifier == "A" else text

    def spell_constant(self, text: str, modifier: str, is_intel: bool) -> str | None:
        if modifier in ("P", "p"):
            return text
        if modifier not in _REGISTER_MODIFIERS:
            return None
        if is_intel:
            return text if text.lstrip("-").isdigit() else f"offset {text}"
        return "$" + text

    def preamble(self, is_intel: bool, attributes: frozenset[str]) -> list[str]:
        return [".intel_syntax noprefix"] if is_intel else []

    def lines(self, text: str, is_intel: bool) -> list[str]:
        """To LLVM, Intel's syntax has no prefix on registers, and lasts only to the end of one statement."""
        lines = super().lines(re.sub(r"\.intel_syntax(?![ \t]+\w)", ".intel_syntax noprefix", text), is_intel)
        return [*lines, ".att_syntax prefix"] if is_intel or ".intel_syntax" in text else lines

    def surround(self, text: str, bindings: list[Binding], registers: list[list[int]], is_intel: bool) -> str:
        before, after = [], []
        for binding, own in zip(bindings, registers, strict=True):
            if binding.name == _MMX:
                general, mmx = register_name(own[0]), f"%mm{binding.value}"
                source, destination = (general, mmx) if binding.inputs else (mmx, general)
                move = f"movq {destination[1:]}, {source[1:]}" if is_intel else f"movq {source}, {destination}"
                before += [move] if binding.inputs else []
                after += [] if binding.inputs else [move]
        return "\n".join([*before, text, *after])


def _number(bindings: list[Binding], name: str, clobbered: set[int]) -> bool:
    """Give a free number to each binding of a name that has none. Says whether there are enough."""
    own = [binding for binding in bindings if binding.name == name]
    taken = clobbered | {binding.value for binding in own if binding.tie == UNTIED}
    free = [number for number in reversed(range(STACK_DEPTH)) if number not in taken]
    for binding in own:
        if binding.tie != UNTIED:
            binding.value = bindings[binding.tie].value
        elif binding.value < 0 and not free:
            return False
        elif binding.value < 0:
            binding.value = free.pop()
    return True


def _register_text(binding: Binding, registers: list[int], modifier: str) -> str | None:
    """The name of an operand's register, at the size that a modifier asks for, with no prefix."""
    if binding.name in (_ON_STACK, _POPPED, _MMX):
        return f"mm{binding.value}" if binding.name == _MMX else f"st({binding.value})" if binding.value else "st"
    if not registers:
        return None
    if modifier == "h":
        return _HIGH_BYTES.get(registers[0])
    size = (_GENERAL_SIZES if registers[0] < XMM[0] else _VECTOR_SIZES).get(modifier) if modifier else binding.size
    if modifier == "z" or (registers[0] >= XMM[0] and modifier in _GENERAL_SIZES):
        size = binding.size
    return None if size is None else register_name(registers[0], size)[1:]
