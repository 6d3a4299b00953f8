"""The selector for a function that has vectors, and those helpers of its rules that need no mask."""

from typing import Final

from lowtide.analysis.bits import possible_bits
from lowtide.codegen.abi import Registers
from lowtide.codegen.select import Immediate, SelectedIntrinsic, Selection
from lowtide.codegen.shuffles import Shuffle, shuffle_of
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import I16, integer, vector
from lowtide.rules.matching import RuleTable
from lowtide.targets.x86_64.encoding import CONDITIONS as CODES
from lowtide.targets.x86_64.masks import MaskSelector
from lowtide.targets.x86_64.operands import LETTERS, lane_size, register_size
from lowtide.targets.x86_64.shuffles import Shuffler
from lowtide.targets.x86_64.vectors import CONDITIONS, rules_with
from lowtide.targets.x86_64.wide_shuffles import select_shuffle

_LOGIC: Final = {ops.AND: int.__and__, ops.OR: int.__or__, ops.XOR: int.__xor__}
_TRUTH_TABLES: Final = (0xF0, 0xCC, 0xAA)  # of the three operands of `vpternlog`
_MOST_LOGIC: Final = 8  # operations that one `vpternlog` takes in
_ONES_IN_NIBBLE: Final = bytes([nibble.bit_count() for nibble in range(16)])
_KEEPING_MASKS: Final = frozenset([*_LOGIC, ops.TRUNC, ops.JOIN, ops.LOW_HALF, ops.HIGH_HALF])
_MASK_SEARCH: Final = 16  # nodes


class VectorSelector(MaskSelector):
    def __init__(self, selection: Selection, rules: RuleTable, features: frozenset[str], registers: Registers) -> None:
        super().__init__(selection, rules, features, registers)
        self.conditions = CONDITIONS
        self.helpers |= {
            "blend_by_mask": self.blend_by_mask,
            "both_halves": self.both_halves,
            "broadcast": self.broadcast,
            "by_form": lambda node: self.make(node.name, self.size_for(node, True), *node.inputs),
            "compare_floats_in_lanes": self.compare_floats_in_lanes,
            "compare_integers": self.compare_integers,
            "compress_by_permuting": self.compress_by_permuting,
            "compress_store": self.compress_store,
            "count_in_bytes": self.count_in_bytes,
            "gather": self.gather,
            "in_lane": self.in_lane,
            "load_by_mask": self.load_by_mask,
            "logic": self.logic,
            "low_words": _without_low_mask,
            "own_bits": self.own_bits,
            "own_lanes": self.own_lanes,
            "pack": self.pack,
            "pack_halves": self.pack_halves,
            "repeated": self.repeated,
            "scatter": self.scatter,
            "shift_lanes": self.shift_lanes,
            "shuffle": lambda node: select_shuffle(self, shuffle_of(node)),
            "store_by_mask": self.store_by_mask,
            "test_intrinsic": self.test_intrinsic,
            "test_mask": self.test_mask,
            "truncate_both": self.truncate_both,
            "update": self.update,
            "with_zeros": self.with_zeros,
            "within": self.within,
        }

    def vector_rules(self) -> RuleTable:
        return rules_with(self.features)

    def repeated(self, value: Immediate, size: Immediate) -> Node:
        """A constant with a value in every lane of so many bytes, as long as the rule's instructions."""
        length = max([register_size(node.type) for node in (self.in_hand, *self.in_hand.inputs)])
        return self.graph.const(vector(integer(8 * size.value), length // size.value), value.value)

    # Arithmetic.

    def logic(self, node: Node) -> int:
        """Select a bitwise operation, as one `vpternlog` with those below it if they take three values at most."""
        size, is_quad, inside = register_size(node.type), lane_size(node) == 8, [node]
        for operation in inside:
            for operand in operation.inputs:
                is_part = operand.op in _LOGIC or (operand.op == ops.BITCAST and operand.inputs[0].op in _LOGIC)
                if is_part and operand.type.is_vector and len(inside) < _MOST_LOGIC and self.can_fold(operand):
                    inside.append(operand)
        while len(leaves := _leaves(inside)) > 3:
            inside.pop()
        if not leaves or (len(leaves) == 2 and all(part.op == ops.BITCAST for part in inside[1:])):
            return self.make(f"P{ops.NAMES[node.op].upper()}{'Q' if is_quad else ''}", size, *node.inputs)
        form = self.form("PTERNLOGQ" if is_quad else "PTERNLOGD")
        leaves.sort(key=lambda leaf: (self.memory_source(form, size, leaf) is not None, not self.dies_here(leaf)))
        leaves[:0] = leaves[:1] * (3 - len(leaves))
        tables = dict(zip(leaves, _TRUTH_TABLES, strict=True))
        return self.emit(form, size, *leaves, Immediate(_truth_table(node, tables)))

    def shift_lanes(self, stem: str, x: Node, count: Node) -> int:
        size, letter = register_size(x.type), LETTERS[lane_size(x)]
        shifts_each = self.has_avx512 or ("avx2" in self.features and letter != "W")
        if count.op == ops.CONST or (count.op == ops.SPLAT and not (shifts_each and count.block is not self.block)):
            return self._shift_all(stem + letter, x, count.inputs[0] if count.op == ops.SPLAT else count)
        return self.make(f"{stem}V{letter}", size, x, count)

    def _shift_all(self, name: str, x: Node, amount: Node) -> int:
        """Shift every lane by one amount, which is a constant or a scalar."""
        size = register_size(x.type)
        if amount.op == ops.CONST:
            return self.make(name + "_i", size, x, Immediate(min(amount.value, 64)))
        extended = self.zero_extend(amount) if amount.type is I16 else amount
        return self.make(name, size, x, self.make("TO_SSE32", 4, extended))

    def count_in_bytes(self, x: Node) -> int:
        """Count the ones in each byte, by looking up both of its nibbles."""
        size, low_nibbles = register_size(x.type), self.repeated(Immediate(0xF), Immediate(1))
        table = self.bytes_constant(int.from_bytes(_ONES_IN_NIBBLE * (size // 16), "little"), size)
        register = self.register(x)
        nibbles = [register, self.make("PSRLW_i", size, register, Immediate(4))]
        counts = [self.make("PSHUFB", size, table, self.make("PAND", size, part, low_nibbles)) for part in nibbles]
        return self.make("PADDB", size, *counts)

    def both_halves(self, mask: int) -> int:
        return self.make("PAND", 16, self.make("SHUFFLE", 16, mask, Immediate(0xB1)), mask)

    def test_intrinsic(self, node: Node, condition: str) -> str:
        """Set the flags to compare an intrinsic with zero, by `e` or `ne`. Its value may be one of the flags itself."""
        when_set = node.aux.set_flags(self, node.inputs) if isinstance(node.aux, SelectedIntrinsic) else None
        if when_set is None:
            self.make("TEST", store_size(node.type), node, node)
            return condition
        return when_set if condition == "ne" else list(CODES)[CODES[when_set] ^ 1]

    # Truncation.

    def pack(self, x: Node, y: Node) -> int:
        """Truncate two vectors to half their width, side by side. An instruction packs each 16 bytes apart."""
        size = register_size(x.type)
        name, operands = self._packable(list(dict.fromkeys([x, y])))
        packed = self._pack(name, size, operands[0], operands[-1])
        return packed if size == 16 else self.make("PERMQ_i", size, packed, Immediate(0xD8))

    def pack_halves(self, x: Node) -> int:
        name, [whole] = self._packable([x])
        return self._pack(name, 16, whole, self.make("EXTRACTF128", 32, whole, Immediate(1)))

    def _pack(self, name: str, size: int, x: Node | int, y: Node | int) -> int:
        return self.make(name, size, x, y, Immediate(0x88) if name == "SHUFPS" else None)

    def _packable(self, values: list[Node]) -> tuple[str, list[Node | int]]:
        """An instruction that packs, and operands for it. It saturates, so each lane must hold just its low half."""
        size, half = register_size(values[0].type), lane_size(values[0]) // 2
        if half == 4:
            return "SHUFPS", [*values]
        if all(map(_is_integer_mask, values)):
            return "PACKSSWB" if half == 1 else "PACKSSDW", [*values]
        if half == 2 and "sse4.1" not in self.features:
            return "PACKSSDW", [Shuffler(self, size).isolated(value, half, 0) for value in values]
        low = self.graph.const(values[0].type, (1 << 8 * half) - 1)
        fitting = [x if possible_bits(x) <= low.value else self.make("PAND", size, x, low) for x in values]
        return "PACKUSWB" if half == 1 else "PACKUSDW", fitting

    def truncate_both(self, join: Node) -> Node | int:
        """The JOIN of two truncations, as one shuffle of what they truncate."""
        sources, kept = [part.inputs[0] for part in join.inputs], lane_size(join)
        bytes_ = [(x, n * lane_size(x) + byte) for x in sources for n in range(x.type.lanes) for byte in range(kept)]
        size = max([register_size(x.type) for x in sources])
        return select_shuffle(self, Shuffle([*bytes_, *[None] * (size - len(bytes_))]))

    # From scalars.

    def in_lane(self, scalar: Node) -> Node | int:
        """A vector register whose first lane is a scalar."""
        size = store_size(scalar.type)
        if scalar.type.is_float or _is_bits_of_float(scalar):
            return scalar if scalar.type.is_float else scalar.inputs[0]
        if scalar.op == ops.LOAD and size >= 4 and self.can_fold(scalar):
            return self.make("FLOAD", size, self.address(scalar.inputs[0]))
        return self.make("TO_SSE64" if size == 8 else "TO_SSE32", max(size, 4), scalar)

    def with_zeros(self, scalar: Node) -> Node | int:
        """A vector register that has an integer of 32 or 64 bits, and zeros above it."""
        size = store_size(scalar.type)
        return self.make(f"TO_SSE{8 * size}", size, scalar) if _is_bits_of_float(scalar) else self.in_lane(scalar)

    def broadcast(self, splat: Node) -> int:
        [scalar], size, name = splat.inputs, register_size(splat.type), "PBROADCAST" + LETTERS[lane_size(splat)]
        if scalar.op == ops.LOAD and self.can_fold(scalar):
            return self.make(name, size, self.address(scalar.inputs[0]))
        if self.has_avx512 and not scalar.type.is_float and not _is_bits_of_float(scalar):
            return self.make(name + "_int", size, scalar)
        return self.make(name, size, self.in_lane(scalar))


def _is_bits_of_float(scalar: Node) -> bool:
    return scalar.op == ops.BITCAST and scalar.inputs[0].type.is_float


def _without_low_mask(factor: Node) -> Node:
    """A factor for `pmuludq`, which ignores the upper half of each lane."""
    return factor.inputs[0] if factor.op == ops.AND and factor.inputs[1].is_const(0xFFFFFFFF) else factor


def _leaves(tree: list[Node]) -> list[Node]:
    """The operands of a tree of operations, apart from the constants whose bits are all alike."""
    operands = dict.fromkeys([operand for node in tree for operand in node.inputs])
    return [x for x in operands if x not in tree and not x.is_const(0) and not x.is_const(-1)]


def _truth_table(node: Node, leaves: dict[Node, int]) -> int:
    if node in leaves:
        return leaves[node]
    if node.op == ops.CONST:
        return 0xFF if node.value else 0
    tables = [_truth_table(operand, leaves) for operand in node.inputs]
    return tables[0] if node.op == ops.BITCAST else _LOGIC[node.op](tables[0], tables[1])


def _is_integer_mask(node: Node) -> bool:
    """Whether each lane evidently has all its bits alike."""
    pending = [node]
    for value in pending:
        if value.op in _KEEPING_MASKS and len(pending) < _MASK_SEARCH:
            pending += value.inputs
        elif not (ops.TRAITS[value.op] & ops.COMPARES or value.is_const(-1) or value.op == ops.UNDEF):
            return False
    return True
