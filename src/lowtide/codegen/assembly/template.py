"""Fill in the template of inline assembly, once its registers and its function's frame are known."""

import re
from typing import Final

from lowtide.codegen.assembly.slots import Memory, Slot, Slots
from lowtide.codegen.assembly.syntax import CONSTANT, DESTINATION, MEMORY, AssemblySyntax, Binding
from lowtide.codegen.constraints import ANY_REGISTER
from lowtide.codegen.machine import FrameObject, Instr, Locator, TextForm
from lowtide.codegen.pool import name_of
from lowtide.ir.assembly import NO_OPERAND, Placeholder, Template
from lowtide.ir.graph import Node
from lowtide.objects.model import Text
from lowtide.objects.text import plus
from lowtide.support.errors import InputError

# For the branches that cross some text, it is taken to have so many bytes for each statement. That is generous where
# instructions are words, and where they are not the assembler chooses the branches itself.
STATEMENT_SIZE: Final = 8
UNKNOWN_SIZE: Final = 1 << 22  # beyond any short branch

_HAS_UNKNOWN_SIZE: Final = (
    r"(?im)(?:^|[;:])[ \t]*+\.(?!byte|inst|word|long|hword|cfi_|arch|(?:push|pop)section)\w+(?![\w.]*:)"
)


class AssemblyForm(TextForm):
    """The form of one statement's instruction."""

    def __init__(self, slots: Slots, frames: dict[Node, FrameObject], traits: int) -> None:
        super().__init__("ASSEMBLY", traits=traits)
        self.slots = slots
        self.frames = frames

    def register_of(self, slot: Slot, instr: Instr) -> int:
        return (instr.uses if slot.is_read else instr.defs)[slot.index]

    def fill(self, instr: Instr, locate: Locator, labels: list[str], number: str, attributes: frozenset[str]) -> Text:
        assembly, syntax = self.slots.assembly, self.slots.syntax
        filler = _Filler(self, instr, locate, labels, number)
        text = "".join([piece if isinstance(piece, str) else filler.spell(piece) for piece in assembly.template.pieces])
        if syntax.is_blank(assembly.template):
            lines, size = syntax.lines(text, False) if text.strip() else [], 0
        else:
            is_intel = "inteldialect" in assembly.attributes
            text = syntax.surround(text, assembly.bindings, filler.registers, is_intel)
            lines, size = syntax.preamble(is_intel, attributes) + syntax.lines(text, is_intel), _size_of(text)
        return Text(lines, size, [assembly.template.place] * len(lines))


def module_text(templates: list[Template], syntax: AssemblySyntax) -> Text:
    """The item for the assembly outside a module's functions. It is one, since a comment may span several lines."""
    text = "\n".join([template.text for template in templates])
    places = [template.place for template in templates for _ in template.text.split("\n")]
    return Text(syntax.lines(text, False), 0 if all(map(syntax.is_blank, templates)) else UNKNOWN_SIZE, places)


def _size_of(text: str) -> int:
    statements = 1 + text.count("\n") + text.count(";") + text.count(",") // 4
    return UNKNOWN_SIZE if re.search(_HAS_UNKNOWN_SIZE, text) else STATEMENT_SIZE * statements


class _Filler:
    def __init__(self, form: AssemblyForm, instr: Instr, locate: Locator, labels: list[str], number: str) -> None:
        self._form = form
        self._instr = instr
        self._locate = locate
        self._labels = labels
        self._assembly = form.slots.assembly
        self._syntax = form.slots.syntax
        self._is_intel = "inteldialect" in self._assembly.attributes
        self._specials = {"uid": number, "comment": self._syntax.comment, "private": self._syntax.temporary}
        self.registers = [
            [form.register_of(slot, instr) if slot.staged == ANY_REGISTER else slot.staged for slot in slots]
            for slots in form.slots.of_operand
        ]

    def spell(self, placeholder: Placeholder) -> str:
        number, modifier = placeholder
        text = self._specials[modifier] if number == NO_OPERAND else self._operand(number, modifier)
        if text is None:
            what = f"the modifier '{modifier}' does not apply to" if modifier else "a template cannot name"
            constraint = self._assembly.operands[number].constraint()
            raise InputError(f"{what} operand {number}, which is '{constraint}'", self._assembly.template.place)
        return text

    def _operand(self, number: int, modifier: str) -> str | None:
        binding, registers = self._assembly.bindings[number], self.registers[number]
        if binding.kind == DESTINATION:
            return self._syntax.spell_symbol(self._labels[binding.value])
        if binding.kind == CONSTANT:
            return self._constant(binding, modifier)
        if binding.kind == MEMORY:
            return self._memory(self._form.slots.memory[number], modifier)
        if modifier == "a" and registers:
            return self._syntax.spell_memory(registers[0], 0, "", self._is_intel)
        return self._syntax.spell_register(binding, registers, modifier, self._is_intel)

    def _constant(self, binding: Binding, modifier: str) -> str | None:
        symbol, value = binding.symbol, binding.value
        if modifier == "n":
            return str(-value) if symbol is None else None
        if modifier == "a" and symbol is not None and self._syntax.has_displacements:
            return self._syntax.spell_memory(self._syntax.spell_symbol(name_of(symbol)), value, "", self._is_intel)
        text = str(value) if symbol is None else self._syntax.spell_symbol(name_of(symbol)) + plus(value)
        return text if modifier in ("a", "c", "l") else self._syntax.spell_constant(text, modifier, self._is_intel)

    def _memory(self, memory: Memory, modifier: str) -> str | None:
        base: int | str
        offset = 0
        if memory.slot is not None:
            base = self._form.register_of(memory.slot, self._instr)
        elif memory.base in self._form.frames:
            base, offset = self._locate(self._form.frames[memory.base])
        else:
            base = self._syntax.spell_symbol(name_of(memory.base.symbol))
        return self._syntax.spell_memory(
            base, offset + memory.offset, "" if modifier == "a" else modifier, self._is_intel
        )
