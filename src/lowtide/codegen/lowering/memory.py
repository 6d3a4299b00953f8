"""Memory operations that the target has no single instruction for: bulk, unaligned and atomic ones."""

from collections.abc import Callable
from typing import Final

from lowtide.codegen.target import Abilities
from lowtide.ir import cfg, idioms, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import alignment_at, store_size
from lowtide.ir.types import I1, I32, I64, PTR, VOID, Type, integer

MOST_MOVES: Final = 8
# Copies of these sizes go a word at a time. A wider load would have to wait for recent stores to the struct's fields.
_FEW_WORDS: Final = (16, 24, 32)
_SEQUENTIALLY_CONSISTENT: Final = 5

_UPDATES: Final[dict[str, Callable[[Builder, Node, Node], Node]]] = {
    "xchg": lambda b, _, y: y,
    "add": Builder.add,
    "sub": Builder.sub,
    "and": Builder.and_,
    "or": Builder.or_,
    "xor": Builder.xor,
    "nand": lambda b, x, y: b.xor(b.and_(x, y), -1),
    "min": lambda b, x, y: idioms.minimum(b, ops.SLT, x, y),
    "max": lambda b, x, y: idioms.maximum(b, ops.SLT, x, y),
    "umin": lambda b, x, y: idioms.minimum(b, ops.ULT, x, y),
    "umax": lambda b, x, y: idioms.maximum(b, ops.ULT, x, y),
    "uinc_wrap": lambda b, x, y: b.select(b.binary(ops.ULT, x, y), b.add(x, 1), b.const(x.type, 0)),
    "udec_wrap": lambda b, x, y: b.select(b.binary(ops.ULT, b.add(x, -1), y), b.add(x, -1), y),
    "usub_cond": lambda b, x, y: b.select(b.binary(ops.ULT, x, y), x, b.sub(x, y)),
    "usub_sat": lambda b, x, y: idioms.saturating(b, ops.SUB, False, x, y),
    "fadd": lambda b, x, y: b.binary(ops.FADD, x, y),
    "fsub": lambda b, x, y: b.binary(ops.FSUB, x, y),
    "fmin": lambda b, x, y: idioms.float_extreme(b, True, x, y),
    "fmax": lambda b, x, y: idioms.float_extreme(b, False, x, y),
    "fminimum": lambda b, x, y: idioms.extreme_or_nan(b, True, x, y),
    "fmaximum": lambda b, x, y: idioms.extreme_or_nan(b, False, x, y),
    "fminimumnum": lambda b, x, y: idioms.extreme_number(b, True, x, y),
    "fmaximumnum": lambda b, x, y: idioms.extreme_number(b, False, x, y),
}


def _widest_move(alignment: int, abilities: Abilities) -> int:
    widest = store_size(abilities.widest_move)
    return widest if abilities.unaligned_access else min(widest, alignment)


def _moves(size: int, alignment: int, abilities: Abilities) -> list[tuple[int, Type]] | None:
    """The accesses that cover so many bytes, if they are few. Where it may, the last overlaps the one before."""
    widest = _widest_move(alignment, abilities)
    moves: list[tuple[int, Type]] = []
    offset = 0
    while offset < size and len(moves) < MOST_MOVES:
        step = min(widest, 1 << (size - offset).bit_length() - 1)
        if abilities.unaligned_access and offset and step < min(widest, size - offset):
            step *= 2
            offset = size - step
        moves.append((offset, abilities.widest_move if step > 8 else integer(8 * step)))
        offset += step
    return moves if offset >= size else None


def bulk(b: Builder, op: int, inputs: list[Node], alignment: int, abilities: Abilities) -> None:
    """Build a copy or a fill: in line if it is short, and otherwise as a call to the C library."""
    destination, source, length = inputs
    moves = _moves(length.value, alignment, abilities) if length.op == ops.CONST else None
    if op != ops.MEMSET and moves is not None and length.value in _FEW_WORDS and alignment >= 8:
        moves = [(offset, I64) for offset in range(0, length.value, 8)]
    if moves is None:
        second = b.resize(source, I32) if op == ops.MEMSET else source
        b.call_library(ops.NAMES[op], VOID, [destination, second, length])
    else:
        _move(b, op, destination, source, moves, alignment)


def bulk_in_line(b: Builder, node: Node, abilities: Abilities) -> None:
    """Build a copy or a fill that calls nothing. A long one is a loop of the widest moves, and then the rest."""
    destination, source, length = node.inputs
    if length.op == ops.CONST and (moves := _moves(length.value, node.value, abilities)) is not None:
        _move(b, node.op, destination, source, moves, node.value)
        return
    step = _widest_move(node.value, abilities)
    whole = b.and_(length, -step)
    _move_in_a_loop(b, node, b.const(I64, 0), whole, step, abilities)
    if whole is not length:
        _move_in_a_loop(b, node, whole, length, 1, abilities)


def _move_in_a_loop(b: Builder, node: Node, start: Node, end: Node, step: int, abilities: Abilities) -> None:
    """Build a loop before a copy or a fill, which does its work from one offset to another."""
    graph, (destination, source, _) = b.graph, node.inputs
    before, test, body = node.block, graph.new_block(), graph.new_block()
    rest = cfg.split_before(graph, node)
    b.at_end(before).jump(test)
    at = graph.phi(test, I64, [start])
    b.at_end(test).branch(b.binary(ops.NE, at, end), body, rest, 0.9)
    given = source if node.op == ops.MEMSET else b.offset(source, at)
    moves = [(0, abilities.widest_move if step > 8 else integer(8 * step))]
    _move(b.at_end(body), node.op, b.offset(destination, at), given, moves, min(node.value, step))
    b.jump(test)
    graph.add_input(at, b.add(at, step))


def _move(b: Builder, op: int, destination: Node, source: Node, moves: list[tuple[int, Type]], alignment: int) -> None:
    """Build the moves of a copy, or of a fill from its byte. The loads all come first, in case of overlap."""
    stores = []
    for offset, type_ in moves:
        if op == ops.MEMSET:
            word = integer(min(type_.bits, 64))
            [value] = b.reinterpret([b.filled(source, word)] * (type_.bits // word.bits), [type_])
        else:
            value = b.load(type_, b.offset(source, offset), alignment_at(alignment, offset))
        stores.append((b.offset(destination, offset), value, alignment_at(alignment, offset)))
    for store in stores:
        b.store(*store)


def accessed_type(access: Node) -> Type:
    return access.inputs[1].type if access.type is VOID else access.type


def _like(b: Builder, access: Node, type_: Type, inputs: list[Node], alignment: int) -> Node:
    return b.pinned(access.op, VOID if access.type is VOID else type_, inputs, alignment, access.aux)


def as_integer(b: Builder, access: Node) -> Node:
    """Build the same access to the integer that has the same bits."""
    type_ = accessed_type(access)
    inputs = [access.inputs[0], *map(b.to_bits, access.inputs[1:])]
    node = _like(b, access, integer(type_.bits), inputs, access.value)
    return node if access.type is VOID else b.from_bits(node, type_)


def in_pieces(b: Builder, access: Node, widest: int) -> Node:
    """Split a load or a store into several, each of a power of two bytes and at most `widest`."""
    type_, address = accessed_type(access), access.inputs[0]
    whole = integer(8 * store_size(type_))
    sizes: list[int] = []
    while (left := whole.bits // 8 - sum(sizes)) > 0:
        sizes.append(min(widest, 1 << left.bit_length() - 1))
    types = [integer(8 * size) for size in sizes]
    stored = b.reinterpret([b.resize(b.to_bits(access.inputs[1]), whole)], types) if access.type is VOID else []
    pieces, offset = [], 0
    for index, piece in enumerate(types):
        inputs = [b.offset(address, offset), *stored[index : index + 1]]
        pieces.append(_like(b, access, piece, inputs, alignment_at(access.value, offset)))
        offset += sizes[index]
    return pieces[0] if stored else b.from_bits(b.reinterpret(pieces, [whole])[0], type_)


def update_by_loop(b: Builder, node: Node) -> Node:
    graph, (address, operand), bits = b.graph, node.inputs, integer(node.type.bits)
    start, loop = node.block, graph.new_block()
    rest = cfg.split_before(graph, node)
    guess = b.at_end(start).pinned(ops.ORDERED_LOAD, bits, [address], node.value, "monotonic")
    b.jump(loop)
    old = graph.phi(loop, bits, [guess])
    new = b.to_bits(_UPDATES[node.name](b.at_end(loop), b.from_bits(old, node.type), operand))
    found = b.pinned(ops.COMPARE_EXCHANGE, bits, [address, old, new], node.value)
    b.branch(b.binary(ops.EQ, found, old), rest, loop, 0.9)
    graph.add_input(old, found)
    return b.from_bits(found, node.type)


def exchange_in_word(b: Builder, node: Node, word: Type) -> Node:
    """Build a narrow compare-and-exchange on the word round it, retrying if only its neighbours differed."""
    graph, (address, expected, new), size = b.graph, node.inputs, store_size(word)
    start, loop = node.block, graph.new_block()
    rest = cfg.split_before(graph, node)
    within = b.and_(b.to_bits(address), size - 1)
    whole = b.offset(address, b.negate(within))
    shift = b.shl(b.resize(b.xor(within, size - store_size(node.type)) if graph.layout.big_endian else within, word), 3)
    outside = b.xor(b.shl(b.const(word, node.type.mask), shift), -1)
    guess = b.at_end(start).pinned(ops.ORDERED_LOAD, word, [whole], size, "monotonic")
    b.jump(loop)
    neighbours = graph.phi(loop, word, [b.and_(guess, outside)])
    operands = [b.or_(neighbours, b.shl(b.resize(x, word), shift)) for x in (expected, new)]
    found = b.at_end(loop).pinned(ops.COMPARE_EXCHANGE, word, [whole, *operands], size)
    b.branch(b.binary(ops.EQ, b.and_(found, outside), neighbours), rest, loop, 0.9)
    graph.add_input(neighbours, b.and_(found, outside))
    return b.resize(b.lshr(found, shift), node.type)


def atomic_by_library(b: Builder, node: Node) -> Node | None:
    """Call the library for an atomic load, store or compare-and-exchange that has 16 bytes or is misaligned."""
    order = b.const(I32, _SEQUENTIALLY_CONSISTENT)
    if node.value < store_size(accessed_type(node)):
        return _misaligned_atomic(b, node, order)
    if node.op == ops.ORDERED_LOAD:
        return b.call_library("__atomic_load_16", node.type, [*node.inputs, order])[0]
    if node.op == ops.ORDERED_STORE:
        b.call_library("__atomic_store_16", VOID, [*node.inputs, order])
        return None
    address, expected, new = node.inputs
    cell = b.graph.slot(16, 16)
    b.store(cell, expected, 16)
    b.call_library("__atomic_compare_exchange_16", I1, [address, cell, new, order, order])
    return b.load(node.type, cell, 16)


def _misaligned_atomic(b: Builder, node: Node, order: Node) -> Node | None:
    """Call a routine for any size, which takes its values in memory. Those for one size assume its alignment."""
    (address, *values), size = node.inputs, store_size(accessed_type(node))
    cells = [b.graph.slot(size, size) for _ in range(max(len(values), 1))]
    for cell, value in zip(cells, values, strict=False):
        b.store(cell, value, size)
    arguments = [b.const(I64, size), address, *cells, order]
    if node.op == ops.COMPARE_EXCHANGE:
        b.call_library("__atomic_compare_exchange", I1, [*arguments, order])
    else:
        b.call_library("__atomic_store" if node.op == ops.ORDERED_STORE else "__atomic_load", VOID, arguments)
    return None if node.type is VOID else b.load(node.type, cells[0], size)


def aligned(b: Builder, pointer: Node, alignment: int) -> Node:
    return b.convert(ops.INTTOPTR, b.and_(b.add(b.to_bits(pointer), alignment - 1), -alignment), PTR)
