"""Choose where each operand of some inline assembly goes.

Of an operand's codes, a constant is best. Next comes whichever of a register and memory the value is in already, unless
registers are short. Of several alternatives, the one that moves the fewest values between those two is taken.
"""

from typing import Final

from lowtide.codegen.abi import Registers
from lowtide.codegen.assembly.syntax import (
    CONSTANT,
    DESTINATION,
    FLAG,
    MEMORY,
    REGISTER,
    SPECIAL,
    AssemblySyntax,
    Binding,
)
from lowtide.codegen.constraints import INTEGER_BANK, UNTIED
from lowtide.ir import ops
from lowtide.ir.arithmetic import fits_signed, signed
from lowtide.ir.assembly import INPUT, LABEL, OUTPUT, AssemblyOperand, InlineAssembly
from lowtide.ir.graph import Node
from lowtide.ir.layout import DataLayout
from lowtide.ir.symbols import Symbol
from lowtide.ir.types import I1, VOID, Type, integer
from lowtide.support.errors import InputError

LARGEST_IN_REGISTERS: Final = 64  # bytes
ADDRESS_CODE: Final = "p"  # the value itself is the address of the memory

_ANY_CONSTANT: Final = ("i", "n", "X", "E", "F")
_ANY_SYMBOL: Final = ("i", "s", "X")
_ANY_MEMORY: Final = ("m", "o", "V", "X")


class Binder:
    """Binds the operands of one statement. `values` has the leaves of each one's argument."""

    def __init__(
        self, assembly: InlineAssembly, values: list[list[Node]], syntax: AssemblySyntax, layout: DataLayout
    ) -> None:
        self._assembly = assembly
        self._values = values
        self._syntax = syntax
        self._layout = layout
        self._fault = ""

    def bind(self, registers: Registers) -> list[Binding]:
        bindings = self._best(prefers_memory=False)
        if self._is_crowded(bindings, registers):
            bindings = self._best(prefers_memory=True)
        if not self._syntax.arrange(bindings, self._assembly.clobbers):
            raise InputError("the constraints of this inline assembly cannot all be met", self._assembly.template.place)
        return bindings

    def _is_crowded(self, bindings: list[Binding], registers: Registers) -> bool:
        """Whether the integer registers may run out. One of them may yet become the frame pointer."""
        order = registers.order[INTEGER_BANK]
        taken = [name for name in self._assembly.clobbers if self._syntax.register_named(name.lower()) in order]
        held = [x for x in bindings if x.kind == REGISTER and x.register_class.bank == INTEGER_BANK and x.tie == UNTIED]
        addresses = [x for x in bindings if x.kind == MEMORY]
        return len(taken) + len(addresses) + sum([len(x.types) for x in held]) >= len(order)

    def _best(self, prefers_memory: bool) -> list[Binding]:
        count = max([len(operand.alternatives) for operand in self._assembly.operands], default=1)
        found = [x for index in range(count) if (x := self._alternative(index, prefers_memory)) is not None]
        if not found:
            raise InputError(self._fault, self._assembly.template.place)
        return min(found, key=lambda bindings: self._cost(bindings, prefers_memory))

    def _cost(self, bindings: list[Binding], prefers_memory: bool) -> int:
        cost = 0
        for operand, binding in zip(self._assembly.operands, bindings, strict=True):
            if binding.kind != CONSTANT:
                cost += 1 if (binding.kind == MEMORY) == (operand.is_indirect or prefers_memory) else 2
        return cost

    def _alternative(self, index: int, prefers_memory: bool) -> list[Binding] | None:
        operands = self._assembly.operands
        codes = [_expanded(operand.alternatives[min(index, len(operand.alternatives) - 1)]) for operand in operands]
        tied = {int(code) for own in codes for code in own if code.isdigit()}
        bindings: list[Binding] = []
        for number, operand in enumerate(operands):
            binding: Binding | None
            if operand.role == LABEL:
                binding = Binding(DESTINATION, value=1 + sum([x.kind == DESTINATION for x in bindings]))
            else:
                likes_memory = prefers_memory or (operand.is_indirect and number not in tied)
                binding = self._tied(operand, codes[number], bindings) or self._place(
                    number, codes[number], likes_memory
                )
            if binding is None:
                self._fault = self._fault or self._complaint(number, codes[number])
                return None
            bindings.append(binding)
        return bindings

    def _complaint(self, number: int, codes: list[str]) -> str:
        operand, takes_constants = (
            self._assembly.operands[number],
            {*_ANY_CONSTANT, *_ANY_SYMBOL, *self._syntax.immediates},
        )
        subject = f"the constraint '{operand.constraint()}' of operand {number}"
        if operand.role == INPUT and takes_constants.issuperset(codes):
            return f"{subject} needs a constant that is in its range"
        return f"{subject} is not supported with {operand.type}"

    def _tied(self, operand: AssemblyOperand, codes: list[str], bindings: list[Binding]) -> Binding | None:
        for tie in [int(code) for code in codes if code.isdigit()]:
            output, is_free = bindings[tie], all(other.tie != tie for other in bindings)
            if is_free and operand.type.leaf_count and not output.name.startswith(FLAG):
                keeps_its_type = output.kind == SPECIAL and operand.type.is_float
                binding = Binding(output.kind, (operand.type,) if keeps_its_type else output.types, output.name)
                binding.register_class, binding.tie = output.register_class, tie
                return binding
        return None

    def _place(self, number: int, codes: list[str], likes_memory: bool) -> Binding | None:
        operand, syntax = self._assembly.operands[number], self._syntax
        type_ = accessed_type(operand, self._layout)
        candidates = [syntax.bind("r" if code == "X" else code, type_) for code in codes]
        register = next((binding for binding in candidates if binding is not None), None)
        if operand.role == INPUT and not operand.is_indirect and len(self._values[number]) == 1:
            constant = self._constant(self._values[number][0], codes)
            if constant is not None and (register is None or "X" in codes or _is_short(constant)):
                return constant
            if ADDRESS_CODE in codes and type_.bits == 64:
                return Binding(MEMORY, name=ADDRESS_CODE)
        may_be_in_memory = any(code in _ANY_MEMORY or code in syntax.memory_codes for code in codes)
        if may_be_in_memory and (register is None or likes_memory):
            return Binding(MEMORY)
        return None if register is None or (register.name.startswith(FLAG) and operand.role != OUTPUT) else register

    def _constant(self, node: Node, codes: list[str]) -> Binding | None:
        found = _symbol_and_offset(node)
        if found is None:
            return None
        symbol, pattern = found
        values = [pattern] if node.type is I1 else [signed(pattern & node.type.mask, node.type.bits), pattern]
        for code in codes:
            if symbol is not None and (code in _ANY_SYMBOL or code in self._syntax.symbol_codes):
                binding = Binding(CONSTANT, value=values[0])
                binding.symbol = symbol
                return binding
            fits = self._syntax.immediates.get(code)
            for value in values if symbol is None else []:
                if code in _ANY_CONSTANT or (fits is not None and fits(value)):
                    return Binding(CONSTANT, name="" if fits is None else code, value=value)
        return None


def accessed_type(operand: AssemblyOperand, layout: DataLayout) -> Type:
    """The type as which an operand goes into registers. A small struct or array in memory goes as one integer."""
    type_ = operand.type
    if not operand.is_indirect or type_.bits:
        return type_
    size = layout.size(type_) if type_.leaf_count else 0
    return integer(8 * size) if 0 < size <= LARGEST_IN_REGISTERS else VOID


def _expanded(codes: tuple[str, ...]) -> list[str]:
    return [part for code in codes for part in (("i", "m", "r") if code == "g" else (code,))]


def _is_short(constant: Binding) -> bool:
    """Whether a constant is sure to suit an instruction, if a register would. A symbol would need a fixed address."""
    return constant.symbol is None and (bool(constant.name) or fits_signed(constant.value, 32))


def _symbol_and_offset(node: Node) -> tuple[Symbol | None, int] | None:
    """A value that the assembler can work out: a bit pattern, perhaps added to the address of a symbol."""
    offset = 0
    while node.op in (ops.PTRTOINT, ops.INTTOPTR) or (
        node.op in (ops.PTRADD, ops.ADD) and node.inputs[1].op == ops.CONST
    ):
        offset += node.inputs[1].value if len(node.inputs) > 1 else 0
        node = node.inputs[0]
    if node.type.is_vector or node.op not in (ops.CONST, ops.ADDRESS):
        return None
    return node.symbol if node.op == ops.ADDRESS else None, node.value + offset
