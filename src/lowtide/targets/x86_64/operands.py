"""Size the instructions on vectors, make their constants, and fold memory operands into them.

An instruction's last operand may be in memory. A load that has no other use is folded there, as is a constant
outside loops; under AVX-512 so is a splat of either, as a broadcast.
"""

from typing import Final

from lowtide.codegen.abi import Registers
from lowtide.codegen.machine import Address, Form
from lowtide.codegen.select import Immediate, Operand, Selection
from lowtide.ir import ops, vectors
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import I1, I8, I32, I64, Type, vector
from lowtide.rules.matching import RuleTable
from lowtide.targets.x86_64 import vector_instructions  # noqa: F401
from lowtide.targets.x86_64.cpus import AVX512
from lowtide.targets.x86_64.encoding import BROADCAST, BROADCASTS, EVEX, PACKED, VEX, X86Form
from lowtide.targets.x86_64.forms import masked
from lowtide.targets.x86_64.registers import MASK
from lowtide.targets.x86_64.selector import X86Selector

LETTERS: Final = {1: "B", 2: "W", 4: "D", 8: "Q"}  # that end the name of an instruction on lanes of so many bytes


def register_size(type_: Type) -> int:
    """The length in bytes of the shortest vector register that holds a value."""
    return max(type_.bits // 8, 16)


def lane_size(node: Node) -> int:
    return node.type.lane.bits // 8


class OperandSelector(X86Selector):
    """The part of `VectorSelector` that the others, and the shufflers, emit instructions through."""

    def __init__(self, selection: Selection, rules: RuleTable, features: frozenset[str], registers: Registers) -> None:
        super().__init__(selection, rules, features, registers)
        self.graph = selection.schedule.graph
        self.has_avx512 = AVX512 in features
        self.in_hand = self.root  # the node whose rule is being applied: the root, or one that is selected within it

    def select(self, node: Node) -> int:
        outer, self.in_hand = self.in_hand, node
        result = super().select(node)
        self.in_hand = outer
        return result

    def new_register(self, type_: Type) -> int:
        if type_.is_vector and type_.lane is I1:
            return self.machine.new_register(MASK)
        return super().new_register(type_)

    def size_for(self, node: Node, is_root: bool) -> int:
        if not (vectors.involves_vectors(node) if is_root else node.type.is_vector):
            return super().size_for(node, is_root)
        return max([register_size(value.type) for value in ([node, *node.inputs] if is_root else [node])])

    def make_masked(self, name: str, size: int, mask: Node | int, kept: Node | int | None, *operands: Operand) -> int:
        """Add an instruction whose result has the lanes of `kept` outside the mask, or with none zeros."""
        form = masked(self.form(name), kept is None)
        return self.emit(form, size, mask, None if self.form(name).ties else kept, *operands)

    # Constants.

    def bytes_constant(self, pattern: int, size: int) -> Node:
        return vectors.from_pattern(self.graph, vector(I8, size), pattern)

    def mask_constant(self, pattern: int) -> Node:
        return vectors.from_pattern(self.graph, vector(I1, 64), pattern)

    def load_constant(self, result: int, node: Node, offset: int) -> int:
        if not node.type.is_vector or node.op == ops.UNDEF:
            return super().load_constant(result, node, offset)
        pattern, size = vectors.pattern_of(self.graph, node), register_size(node.type)
        is_full = pattern == (1 << node.type.bits) - 1
        if node.type.lane is I1 and (is_full or not pattern):
            return self.make("KONES" if pattern else "KZERO", 8, result=result)
        if node.type.lane is I1:
            return self.make("KMOV_pool", 8, self._in_pool(pattern, I64), result=result)
        if size == 16 or not pattern:
            return super().load_constant(result, node, offset)
        if is_full and "avx2" in self.features:
            return self.make("ONES" if size == 32 else "PTERNLOGD_ones", size, Immediate(0xFF), result=result)
        for lane in (I32, I64) if "avx2" in self.features else ():
            if _repeats(pattern, node.type, lane.bits):
                name = f"PBROADCAST{LETTERS[lane.bits // 8]}_pool"
                return self.make(name, size, self._in_pool(pattern & lane.mask, lane), result=result)
        return self.make("VLOAD_pool", size, self._in_pool(pattern, node.type), result=result)

    def _in_pool(self, pattern: int, type_: Type, mode: str = "") -> Address:
        return Address(symbol=self.pool.constant(pattern, type_), mode=mode)

    # Folding.

    def can_fold(self, node: Node) -> bool:
        """Whether the node in hand may take over another. Only scalar comparisons are made again for each user."""
        if node.type.is_vector and node.op != ops.LOAD:
            return self.dies_here(node) and not node.pinned and not self.registers[node.id]
        return (node.op == ops.SIGNS and node.inputs[0].type.lane is I1) or super().can_fold(node)

    def build(self, form: Form, size: int, operands: list[Operand], result: int, which: int) -> int:
        if form.traits & PACKED and form.operands.uses and form.operands.uses[-1].may_be_slot:
            assert isinstance(form, X86Form)
            self._fold_memory(form, size, operands)
        return super().build(form, size, operands, result, which)

    def _fold_memory(self, form: X86Form, size: int, operands: list[Operand]) -> None:
        """Make the last operand an address if it can be one, or else the first if they commute."""
        values = [index for index, operand in enumerate(operands) if isinstance(operand, Node | int | Address)]
        last = values[-1]
        for index in (last, values[0]) if form.commutes and not isinstance(operands[last], Address) else (last,):
            operand = operands[index]
            if not isinstance(operand, Node) or not operand.type.is_vector:
                continue
            source = self.memory_source(form, size, operand)
            if source is not None and operands.count(operand) == 1:
                operands[index] = operands[last]
                operands[last] = self.address_of(source, form, size)
                break

    def memory_source(self, form: X86Form, size: int, node: Node) -> Node | None:
        """The load, splat of a load or constant that an operand is, if the form can read it from memory."""
        if not node.type.is_vector:
            return super().memory_source(form, size, node)
        recipe = form.recipe(size)
        while node.op == ops.BITCAST and node.inputs[0].type.is_vector and self.can_fold(node):
            node = node.inputs[0]
        if node.op == ops.SPLAT:
            load = node.inputs[0]
            is_load = load.op == ops.LOAD and self.can_fold(node) and self.can_fold(load)
            return node if is_load and lane_size(node) == self._broadcast_size(form, size) else None
        if store_size(node.type) < recipe.memory_size:
            return None
        if node.op == ops.LOAD:
            is_aligned = form.traits & (VEX | EVEX) or recipe.memory_size < 16 or node.value >= 16
            return node if is_aligned and self.can_fold(node) else None
        is_pooled = vectors.is_constant(node) and not (node.is_const(0) or node.is_const(-1))
        return node if is_pooled and self.constant_home is None else None

    def _broadcast_size(self, form: X86Form, size: int) -> int:
        """The size of the lane that a form can broadcast from memory, or zero."""
        lane = form.recipe(size).source_lane
        return lane if self.has_avx512 and form.traits & EVEX and form.traits & BROADCASTS and lane >= 4 else 0

    def address_of(self, source: Node, form: X86Form, size: int) -> Address:
        if source.op == ops.LOAD or not source.type.is_vector:
            return super().address_of(source, form, size)
        if source.op == ops.SPLAT:
            address = self.address(source.inputs[0].inputs[0])
            address.mode = BROADCAST
            return address
        pattern, lane = vectors.pattern_of(self.graph, source), self._broadcast_size(form, size)
        if lane and _repeats(pattern, source.type, 8 * lane):
            return self._in_pool(pattern & (1 << 8 * lane) - 1, I32 if lane == 4 else I64, BROADCAST)
        return self._in_pool(pattern, source.type)


def _repeats(pattern: int, type_: Type, bits: int) -> bool:
    """Whether a vector's bit pattern is its lowest `bits`, over and over."""
    return pattern >> bits == pattern & (1 << type_.bits - bits) - 1
