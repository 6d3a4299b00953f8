"""Recognise integers that are put together or taken apart a byte at a time, as portable readers and writers do.

Bytes that are loaded side by side become one load, those that are stored side by side one store, and either may need a
byte swap. So does a value whose own bytes are reversed. Each byte's origin is found once, so the pass is linear.
"""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.ir.queries import split_offset
from lowtide.ir.types import I8, I16, I32, I64, integer
from lowtide.opt.context import Context

DEEPEST_EXPRESSION: Final = 14
LONGEST_WALK: Final = 32  # blocks and nodes, from the last of the loads to the first

_WORDS: Final = (I8, I16, I32, I64)
_JOINS: Final = frozenset([ops.OR, ops.XOR, ops.ADD])
_SIZES: Final = (8, 4, 2)

Byte = tuple[Node, int]  # a value, and the number of one of its bytes from the least significant
Origins = list[Byte | None]  # for each byte of a value; None is a zero


def merge_bytes(function: Function, context: Context) -> bool:
    graph = function.body
    if not function.processor.swaps_unaligned_words or graph.layout.big_endian:
        return False
    merger, changed = _Merger(context.builder(function)), False
    for join in reversed([node for node in graph.floating_nodes() if node.op in _JOINS and _joins_bytes(node)]):
        if join.op in _JOINS and join.uses:
            changed |= merger.merge_join(join, context)
    for block in graph.blocks:
        run: list[Node] = []
        for node in [*block.body, block.terminator] if len(block.body) > 1 else []:
            if node.op == ops.STORE and node.inputs[1].type is I8:
                run.append(node)
            elif run:
                changed |= len(run) > 1 and merger.merge_stores(run, context)
                run = []
    graph.tidy()
    return changed


def _joins_bytes(node: Node) -> bool:
    """Whether a node may be the root of such an expression: one of its nearest operands is a shift by bytes."""
    if node.type not in _WORDS or not node.uses or node.inputs[1].op == ops.CONST:
        return False
    return any(_shifts_bytes(x) or (x.op in _JOINS and any(map(_shifts_bytes, x.inputs))) for x in node.inputs)


def _shifts_bytes(node: Node) -> bool:
    node = node.inputs[0] if node.op == ops.AND or node.op == ops.ZEXT else node
    if node.op != ops.SHL and node.op != ops.LSHR:
        return False
    return node.inputs[1].op == ops.CONST and not node.inputs[1].value % 8


def _direction(places: list[int]) -> int:
    """1 if the numbers rise by ones, -1 if they fall by ones, and otherwise 0."""
    step = places[1] - places[0]
    return step if abs(step) == 1 and places == list(range(places[0], places[0] + step * len(places), step)) else 0


def _follows_all(last: Node, loads: list[Node]) -> bool:
    """Whether the only way to a load passes the others, with no effect since the first of them."""
    block, missing, steps = last.block, set(loads) - {last}, 0
    before = block.body[: block.body.index(last)][-LONGEST_WALK:]
    while steps < LONGEST_WALK:
        for node in reversed(before):
            missing.discard(node)
            if not missing or ops.TRAITS[node.op] & ops.EFFECT:
                return not missing
        steps += len(before) + 1
        if len(block.preds) != 1 or block.preds[0].terminator.op != ops.BRANCH:
            return False
        block = block.preds[0]
        before = block.body[-LONGEST_WALK:]
    return False


class _Merger:
    def __init__(self, builder: Builder) -> None:
        self._b = builder
        self._origins: dict[Node, Origins] = {}

    def merge_join(self, join: Node, context: Context) -> bool:
        """Replace a value whose low bytes are those of one place in memory, or of another value reversed."""
        origins = self._origins_of(join, DEEPEST_EXPRESSION)
        known = [byte for byte in origins if byte is not None]
        if len(known) not in _SIZES or known != origins[: len(known)] or known[0][0] is join:
            return False
        sources = list(dict.fromkeys([source for source, _ in known]))
        if len(sources) == 1:
            direction = _direction([index for _, index in known])
            word = self._part(known, direction) if direction and context.fuel.spend() else None
        else:
            word = self._one_load(known, sources, context)
        if word is not None:
            self._b.graph.replace(join, self._b.resize(word, join.type))
            self._b.graph.tidy()
            self._origins.clear()
        return word is not None

    def merge_stores(self, run: list[Node], context: Context) -> bool:
        """Merge the stores of a value's bytes, among some stores of bytes that have nothing between them."""
        start, changed = 0, False
        while start < len(run) - 1:
            groups = [run[start : start + size] for size in _SIZES if start + size <= len(run)]
            merged = next((group for group in groups if self._one_store(group, context)), None)
            start, changed = start + (len(merged) if merged else 1), changed or merged is not None
        return changed

    def _part(self, known: list[Byte], direction: int) -> Node:
        """The integer that has these neighbouring bytes of one value."""
        source, lowest = known[0][0], min([index for _, index in known])
        part = self._b.resize(self._b.lshr(source, 8 * lowest), integer(8 * len(known)))
        return part if direction > 0 else self._b.unary(ops.BSWAP, part)

    def _one_load(self, known: list[Byte], loads: list[Node], context: Context) -> Node | None:
        if any(load.op != ops.LOAD or len(load.uses) > 1 for load in loads):
            return None
        places = {load: split_offset(load.inputs[0]) for load in loads}
        base, offsets = places[loads[0]][0], [places[load][1] + index for load, index in known]
        direction = _direction(offsets)
        if not direction or any(other is not base for other, _ in places.values()):
            return None
        last = next((load for load in loads if _follows_all(load, loads)), None)
        if last is None or not context.fuel.spend():
            return None
        b = self._b.before(last)
        word = b.load(integer(8 * len(known)), b.offset(base, min(offsets)), 1)
        return word if direction > 0 else b.unary(ops.BSWAP, word)

    def _one_store(self, stores: list[Node], context: Context) -> bool:
        places = [split_offset(store.inputs[0]) for store in stores]
        order = _direction([offset for _, offset in places])
        if not order or any(base is not places[0][0] for base, _ in places):
            return False
        origins = [self._origins_of(store.inputs[1], DEEPEST_EXPRESSION)[0] for store in stores[::order]]
        known = [byte for byte in origins if byte is not None]
        if len(known) < len(stores) or any(source is not known[0][0] for source, _ in known):
            return False
        direction = _direction([index for _, index in known])
        if not direction or not context.fuel.spend():
            return False
        self._b.before(stores[-1]).store(stores[::order][0].inputs[0], self._part(known, direction), 1)
        for store in stores:
            self._b.graph.remove(store)
        return True

    def _origins_of(self, node: Node, depth: int) -> Origins:
        if node not in self._origins:
            found = self._derive(node, depth - 1) if depth and not node.pinned and node.inputs else None
            self._origins[node] = found or [(node, index) for index in range(node.type.bits // 8)]
        return self._origins[node]

    def _derive(self, node: Node, depth: int) -> Origins | None:
        """A value's origins from those of its operands, if it only moves their bytes."""
        op, size, first, last = node.op, node.type.bits // 8, node.inputs[0], node.inputs[-1]
        zeros: Origins = [None] * size
        if first.type not in _WORDS:
            return None
        if op == ops.ZEXT or op == ops.TRUNC:
            return (self._origins_of(first, depth) + zeros)[:size]
        if op == ops.BSWAP:
            return self._origins_of(first, depth)[::-1]
        if op in _JOINS:
            pairs = list(zip(self._origins_of(first, depth), self._origins_of(last, depth), strict=True))
            return None if any(x and y for x, y in pairs) else [x or y for x, y in pairs]
        if last.op != ops.CONST:
            return None
        if op == ops.AND:
            masks = last.value.to_bytes(size, "little")
            if not all(mask in (0, 0xFF) for mask in masks):
                return None
            return [byte if mask else None for byte, mask in zip(self._origins_of(first, depth), masks, strict=True)]
        if op not in (ops.SHL, ops.LSHR, ops.ROTL) or last.value % 8 or not 0 < last.value < 8 * size:
            return None
        origins, count = self._origins_of(first, depth), last.value // 8
        if op == ops.LSHR:
            return origins[count:] + zeros[:count]
        return (origins[-count:] if op == ops.ROTL else zeros[:count]) + origins[:-count]
