"""The parts of selection that deal in masks: comparisons, blends, and accesses to some lanes of memory."""

from typing import Final

from lowtide.codegen.machine import Address, Instr
from lowtide.codegen.select import Immediate, Operand
from lowtide.ir import ops, vectors
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, I32, I64, vector
from lowtide.targets.x86_64.encoding import EVEX, MASKED, X86Form
from lowtide.targets.x86_64.forms import masked
from lowtide.targets.x86_64.operands import LETTERS, OperandSelector, lane_size, register_size

# The immediate for each comparison, and the one for when its operands change places.
_PREDICATES: Final = {
    ops.EQ: (0, 0),
    ops.NE: (4, 4),
    **dict.fromkeys([ops.SLT, ops.ULT], (1, 6)),
    **dict.fromkeys([ops.SLE, ops.ULE], (2, 5)),
    ops.FOEQ: (0, 0),
    ops.FOLT: (1, 14),
    ops.FOLE: (2, 13),
    ops.FUNO: (3, 3),
    ops.FUNE: (4, 4),
    ops.FORD: (7, 7),
    ops.FUEQ: (8, 8),
    ops.FULT: (9, 6),
    ops.FULE: (10, 5),
    ops.FONE: (12, 12),
}
_MASKABLE: Final = (ops.SHUFFLE, ops.SPLAT, ops.INTRINSIC)  # besides what works lane by lane
_EACH_BYTE: Final = 0x0101010101010101
_LANE_NUMBERS: Final = 0x0706050403020100


class MaskSelector(OperandSelector):
    """The part of `VectorSelector` that makes and uses masks."""

    # Comparisons.

    def compare_integers(self, node: Node) -> int:
        return self._compare("PCMP" + ("U" if node.op in (ops.ULT, ops.ULE) else "") + self._letter(node), node)

    def compare_floats_in_lanes(self, node: Node) -> int:
        name = "CMPPS" if lane_size(node.inputs[0]) == 4 else "CMPPD"
        return self._compare(name + "_mask" if node.type.lane is I1 else name, node)

    def _letter(self, node: Node) -> str:
        return LETTERS[lane_size(node.inputs[0])]

    def _compare(self, name: str, node: Node) -> int:
        """Compare by an immediate predicate. The operands change places if that lets the first be in memory."""
        (x, y), form, size = node.inputs, self.form(name), register_size(node.inputs[0].type)
        swaps = self.memory_source(form, size, x) is not None and self.memory_source(form, size, y) is None
        return self.emit(form, size, *((y, x) if swaps else (x, y)), Immediate(_PREDICATES[node.op][swaps]))

    def test_mask(self, mask: Node) -> None:
        is_union = mask.op == ops.OR and self.can_fold(mask)
        self.make(f"KORTEST{mask.type.lanes}", 8, *(mask.inputs if is_union else [mask, mask]))

    # Operations under a mask.

    def within(self, mask: Node, comparison: Node) -> int:
        """The lanes of a mask in which a comparison holds."""
        register = self.register(mask)
        result = self.select(comparison)
        if self._can_mask(self.code[-1], result):
            return self._mask_last(register, None)
        return self.make("KAND", 8, register, result)

    def blend_by_mask(self, mask: Node, x: Node, y: Node) -> int:
        """Select between two vectors, by masking the instruction that makes the first if that can be done."""
        size, chosen = register_size(x.type), self.register(mask)
        value: Node | int = x
        if self.can_fold(x) and (vectors.works_lane_by_lane(x.op) or x.op in _MASKABLE):
            kept, start = None if y.is_const(0) else self.register(y), len(self.code)
            value = self.select(x)
            if len(self.code) > start and self._can_merge(self.code[-1], value, x, kept):
                return self._mask_last(chosen, kept)
        return self.make("PBLENDM" + LETTERS[lane_size(x)], size, chosen, y, value)

    def update(self, name: str, mask: Node, x: Node, y: Node) -> int:
        """Apply an instruction to `x` and `y` in the lanes of a mask, and keep `x` in the others."""
        return self.make_masked(name, register_size(x.type), mask, x, x, y)

    def _can_mask(self, instr: Instr, result: int) -> bool:
        form = instr.form
        assert isinstance(form, X86Form)
        takes_mask = form.traits & EVEX and not form.traits & MASKED and form.recipe(instr.size).lane
        return bool(takes_mask) and instr.defs == [result]

    def _can_merge(self, instr: Instr, result: int, node: Node, kept: int | None) -> bool:
        """Whether masking the last instruction for a node works on just that node's lanes, and keeps the others."""
        form = instr.form
        if not isinstance(form, X86Form) or not self._can_mask(instr, result):
            return False
        length = form.operands.defs[0].register_class.holding(instr.size).size
        has_its_lanes = form.recipe(instr.size).lane == lane_size(node) and length >= node.type.bits // 8
        return has_its_lanes and (kept is None or not form.ties or instr.uses[0] == kept)

    def _mask_last(self, mask: int, kept: int | None) -> int:
        instr = self.code[-1]
        assert isinstance(instr.form, X86Form)
        instr.uses[:0] = [mask] if kept is None or instr.form.ties else [mask, kept]
        instr.form = masked(instr.form, kept is None)
        if kept is not None:
            self.machine.constrain(kept, instr.form.operands.uses[1].register_class.holding(instr.size))
        return instr.defs[0]

    # Memory. An instruction has at least 16 bytes of lanes, so the mask for a shorter vector must be cleared above.

    def own_bits(self, mask: Node) -> int:
        """A mask register with zeros above the mask's lanes."""
        return self.make("KAND", 8, mask, self.mask_constant((1 << mask.type.lanes) - 1))

    def own_lanes(self, mask: Node) -> Operand:
        """A vector register with the signs of a mask of integers, and zeros above its lanes."""
        if mask.type.bits >= 128:  # of which the instructions read only the signs
            return mask.inputs[0] if mask.op == ops.SLT and mask.inputs[1].is_const(0) else mask
        return self.make("PAND", 16, mask, self.bytes_constant((1 << mask.type.bits) - 1, 16))

    def _exact(self, mask: Node, bits: int) -> Node | int:
        """The mask for an instruction whose longest operand has so many bits."""
        return mask if bits >= 128 else self.own_bits(mask)

    def load_by_mask(self, node: Node) -> int:
        pointer, mask = node.inputs
        name, size = f"MOVDQU{node.type.lane.bits}", register_size(node.type)
        return self.make_masked(name, size, self._exact(mask, node.type.bits), None, self.address(pointer))

    def store_by_mask(self, node: Node) -> None:
        pointer, value, mask = node.inputs
        self._store(f"MOVDQU{value.type.lane.bits}_m", self._exact(mask, value.type.bits), value, value, pointer)

    def _store(self, name: str, mask: Node | int, value: Node | int, like: Node, pointer: Node) -> None:
        self.emit(masked(self.form(name), False), register_size(like.type), mask, value, self.address(pointer))

    def compress_store(self, node: Node) -> None:
        """Compress in a register and store as many lanes, since some processors are slow to compress into memory."""
        pointer, value, mask = node.inputs
        name, size = "PCOMPRESS" + LETTERS[lane_size(value)], register_size(value.type)
        if not self.features >= {"popcnt", "bmi2"}:
            self._store(name + "_m", self._exact(mask, value.type.bits), value, value, pointer)
            return
        packed = self.make_masked(name, size, mask, value, value)  # to zero would wait for the old result on Zen
        bits = self.make("BZHI", 8, self.graph.const(I32, mask.type.lanes), self.make("FROM_MASK", 8, mask))
        leading = self.make("BZHI", 8, self.make("POPCNT", 8, bits), self.make("MOV_signed", 8, Immediate(-1)))
        self._store(f"MOVDQU{value.type.lane.bits}_m", self.make("TO_MASK", 8, leading), packed, value, pointer)

    def compress_by_permuting(self, pointer: Node, value: Node, mask: Node) -> None:
        """Compress and store with AVX2, in lanes of four bytes. `pext` packs the numbers of the chosen lanes."""
        graph, signs = self.graph, self.make("MOVMSKPS", register_size(mask.type), mask)
        bits = self.make("AND_i", 4, signs, Immediate((1 << mask.type.bits // 32) - 1))
        marks = self.make("IMUL_i", 8, self.make("PDEP", 8, bits, graph.const(I64, _EACH_BYTE)), Immediate(0xFF))
        numbers = self.make("TO_SSE64", 8, self.make("PEXT", 8, graph.const(I64, _LANE_NUMBERS), marks))
        packed = self.make("PERMD", 32, self.make("PMOVZXBD", 32, numbers), value)
        count = self.make("PBROADCASTD", 32, self.make("TO_SSE32", 4, self.make("POPCNT", 4, bits)))
        leading = self.make("PCMPGTD", 32, count, vectors.constant(graph, vector(I32, 8), range(8)))
        self.make("MASKMOVPS_m", 32, packed, leading, self.address(pointer))

    def gather(self, node: Node) -> int:
        _, index, mask = node.inputs
        name, bits = (
            f"PGATHER{LETTERS[lane_size(index)]}{LETTERS[lane_size(node)]}",
            max(index.type.bits, node.type.bits),
        )
        if self.has_avx512:
            chosen: Operand = self._exact(mask, bits)
        else:
            name, chosen = name + "_vex", self.own_lanes(mask)
        return self.make(name, max(bits // 8, 16), chosen, self.make("FZERO", 8), self._indexed(node))

    def scatter(self, node: Node) -> None:
        _, index, value, mask = node.inputs
        name, bits = (
            f"PSCATTER{LETTERS[lane_size(index)]}{LETTERS[lane_size(value)]}",
            max(index.type.bits, value.type.bits),
        )
        self.make(name, max(bits // 8, 16), self._exact(mask, bits), value, self._indexed(node))

    def _indexed(self, access: Node) -> Address:
        base, index = access.inputs[:2]
        address = Address() if base.is_const(0) else Address().with_base(self.register(base))
        return address.with_index(self.register(index), access.index)
