"""Select the instruction for an intrinsic, by its row of `table`."""

import re
from typing import Final

from lowtide.codegen.constraints import INTEGER, RegisterClass
from lowtide.codegen.select import Immediate, Operand, SelectedIntrinsic, Selector
from lowtide.ir import ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import I64, Type
from lowtide.targets.x86_64.encoding import CONDITIONS, PACKED, X86Form
from lowtide.targets.x86_64.forms import masked, rounded
from lowtide.targets.x86_64.intrinsics.rows import OPERANDS, Row, is_operand
from lowtide.targets.x86_64.registers import MASK
from lowtide.targets.x86_64.selector import X86Selector

_SHIFT: Final = re.compile(r"ps(ll|rl|ra)(i|v|)\.(w|d|q)")
_SHIFTS: Final = {"ll": ops.SHL, "rl": ops.LSHR, "ra": ops.ASHR}
_SHIFTED_BITS: Final = {"w": 16, "d": 32, "q": 64}
_WITHOUT_CARRY: Final = {"ADC": "ADD_flags", "SBB": "SUB"}


class X86Intrinsic(SelectedIntrinsic):
    def __init__(self, name: str, parameters: tuple[Type, ...], result: Type, row: Row) -> None:
        super().__init__(name, parameters, result, row.is_pure, row.writes_memory)
        self.row = row
        self.size = row.size(parameters, result)
        self._shift = _SHIFT.fullmatch(row.name)

    def simplified(self, b: Builder, node: Node) -> Node | None:
        """A shift by constants, as the ordinary operation. Beyond the lane's width it shifts everything out."""
        shift, count = self._shift, node.inputs[-1]
        if shift is None or not vectors.is_constant(count) or node.inputs[0].type is not node.type:
            return None
        op, bits = _SHIFTS[shift[1]], _SHIFTED_BITS[shift[3]]
        if (
            node.type.lane.bits != bits
            or not node.type.lane.is_integer
            or (shift[2] == "v" and count.type is not node.type)
        ):
            return None
        counts = vectors.values_of(count) if shift[2] == "v" else [vectors.pattern_of(b.graph, count) & I64.mask]
        if op != ops.ASHR and max(counts) >= bits:
            return b.const(node.type, 0) if min(counts) >= bits else None
        return b.binary(op, node.inputs[0], vectors.constant(b.graph, node.type, [min(n, bits - 1) for n in counts]))

    def select(self, selector: Selector, operands: list[Node]) -> list[int]:
        assert isinstance(selector, X86Selector)
        results, leaves = self._emit(selector, operands), self.result.leaves()
        # The flags are read first, before any other instruction changes them.
        flags = {word: selector.make("SET", 1, word) for word in self.row.results if word in CONDITIONS}
        values = []
        for word, leaf in zip(self.row.results, leaves, strict=True):
            if word in flags:
                values.append(flags[word] if leaf.bits == 8 else selector.make("MOVZX8", 4, flags[word]))
            elif word == "pair":
                values.append(selector.make("OR", 8, selector.make("SHL_i", 8, results[1], Immediate(32)), results[0]))
            elif leaf.is_integer and self.row.form.operands.defs[int(word)].register_class is MASK:
                values.append(selector.make("FROM_MASK", 8, results[int(word)]))
            else:
                values.append(results[int(word)])
        return values

    def set_flags(self, selector: Selector, operands: list[Node]) -> str | None:
        assert isinstance(selector, X86Selector)
        [condition, *others] = self.row.results
        if others or condition not in CONDITIONS:
            return None
        self._emit(selector, operands)
        return condition

    def _emit(self, selector: X86Selector, arguments: list[Node]) -> list[int]:
        """Add the instruction itself, and give the registers of its form's results."""
        row, size = self.row, self.size
        form, given = selector.form(row.form_name), dict(zip(row.roles, arguments, strict=False))
        operands = self._operands(selector, form, given)
        if "carry" in given:
            return _with_carry(selector, form, size, given["carry"], operands)
        if mode := row.rounding(size, arguments):
            form = rounded(form, mode)
        mask = given.get("k") or given.get("z")
        if mask is not None and not (mask.is_const(-1) and _may_go_unmasked(row)):
            kept = given.get("kept")
            zeroes = "z" in given or (kept is not None and (kept.is_const(0) or kept.op == ops.UNDEF))
            form, operands = masked(form, zeroes), [_in_mask(selector, mask), None if zeroes else kept, *operands]
        if len(form.operands.defs) > 1:
            return selector.emit_all(form, size, *operands)
        return [selector.emit(form, size, *operands)]

    def _operands(self, selector: X86Selector, form: X86Form, given: dict[str, Node]) -> list[Operand]:
        by_index = {OPERANDS.index(letter): x for role, x in given.items() if is_operand(role) for letter in role}
        values, uses = [by_index[index] for index in range(len(by_index))], form.operands.uses
        operands = [_in_class(selector, x, use.register_class) for x, use in zip(values, uses, strict=True)]
        if values and not form.traits & PACKED and uses[-1].may_be_slot and uses[-1].register_class is INTEGER:
            last = values[-1]
            if last.op == ops.LOAD and store_size(last.type) == form.recipe(self.size).memory_size:
                operands[-1] = selector.address(last.inputs[0]) if selector.can_fold(last) else last
        for role, x in given.items():
            if role == "p":
                operands.append(selector.address(x))
            elif role[0] == "i":
                operands.append(Immediate(x.value & 0xFF))
        return operands


def _may_go_unmasked(row: Row) -> bool:
    """Whether a full mask may be left out. A compression's may not, since a later blend might supply another."""
    return not row.form_name.startswith(("PCOMPRESS", "PEXPAND"))


def _in_class(selector: X86Selector, x: Node, wanted: RegisterClass) -> Operand:
    """An operand in its register class. An integer may stand for a mask, or for the count of a shift."""
    if wanted is MASK:
        return _in_mask(selector, x)
    return selector.make("TO_SSE32", 4, x) if x.type.is_integer and wanted is not INTEGER else x


def _in_mask(selector: X86Selector, x: Node) -> Operand:
    """A mask, which may be an integer. One that was only made an integer for this is taken as it was."""
    if x.type.is_vector:
        return x
    source = x
    while source.op == ops.TRUNC or (source.op == ops.AND and source.inputs[1].is_const(x.type.mask)):
        source = source.inputs[0]
    if source.op == ops.SIGNS and source.inputs[0].type.bits == x.type.bits:
        return source.inputs[0]
    return selector.make("TO_MASK", 8, x)


def _with_carry(selector: X86Selector, form: X86Form, size: int, carry: Node, operands: list[Operand]) -> list[int]:
    """Add or subtract with a carry. In a chain of them the test of each carry is dropped after allocation."""
    operands = [selector.register(x) if isinstance(x, Node) else x for x in operands]  # see Note [Flags]
    if carry.is_const(0):
        return [selector.make(_WITHOUT_CARRY[form.name], size, *operands)]
    bit = selector.register(carry)
    if not (isinstance(carry.aux, X86Intrinsic) and "carry" in carry.aux.row.roles and carry.type.bits == 8):
        selector.make("TEST", store_size(carry.type), bit, bit)
        bit = selector.make("SET", 1, "ne")
    selector.make("BT_i", 4, bit, Immediate(0))
    return [selector.emit(form, size, *operands)]
