"""Look up the result of a switch whose cases only choose constants, in place of jumping to each.

The results are a linear function of the index, fields of one word, or else an array in the pool. Cases that do
something else stay in the switch, which is then reached only by values that the table lacks.
"""

from typing import Final

from lowtide.codegen.pool import Pool
from lowtide.ir import cfg, ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import F32, F64, I8, I16, I32, I64, Type
from lowtide.opt.control import is_forwarding_block, set_cases

FEWEST_RESULTS: Final = 3  # that differ: fewer are better chosen by ranges and bit tests
SPARSEST: Final = 4  # entries for each case
LONGEST: Final = 512
MOST_COLUMNS: Final = 3

Row = list[Node]  # what the phis of the block where the cases meet take from one of them


def look_up_results(b: Builder, block: Block, pool: Pool | None, fuel: Fuel) -> Block:
    """Put a lookup ahead of a block's switch if it suits one, and give the block that the switch then ends."""
    switch = block.terminator
    subject, (merge, rows) = switch.inputs[0], _commonest_results(switch)
    if len({tuple(row) for row in rows.values()}) < FEWEST_RESULTS or subject.type.bits > 64:
        return block
    low, count = min(rows), max(rows) - min(rows) + 1
    if count > min(SPARSEST * len(rows), LONGEST):
        return block
    entries = _entries(switch, merge, rows, low, count)
    filler = rows[low]
    columns = [[(row or filler)[index] for row in entries] for index in range(len(filler))]
    varying = [column for column in columns if column.count(column[0]) < count]
    if len(varying) > MOST_COLUMNS or not all(_can_look_up(column, pool) for column in varying):
        return block
    if (None in entries and count > 64) or not fuel.spend():
        return block

    rest = b.graph.new_block()
    cfg.move_ending(block, rest)
    b.at_end(block).line = switch.line
    index = _guard(b, b.add(subject, -low), entries, rest)
    values = [_look_up(b, column, index, pool) if column in varying else column[0] for column in columns]
    b.jump(merge)
    cfg.feed_phis(b.graph, merge, values)
    bits = subject.type.bits
    others = {value: rest.succs[to] for value, to in switch.cases.items() if signed(value, bits) not in rows}
    set_cases(b.graph, switch, rest.succs[0], others)
    return rest


def _outcome(block: Block, succ: Block) -> tuple[Block, Row]:
    """Where an edge leads, past a block that only jumps, and what the phis there take."""
    last, merge = (succ, succ.succs[0]) if is_forwarding_block(succ) else (block, succ)
    return merge, cfg.incoming(merge, last)


def _commonest_results(switch: Node) -> tuple[Block, dict[int, Row]]:
    """The block with phis that the most cases lead to, and the row of each of those, by its signed value."""
    block, bits = switch.block, switch.inputs[0].type.bits
    outcomes = [_outcome(block, succ) for succ in block.succs]
    by_merge: dict[Block, dict[int, Row]] = {block: {}}
    for value, index in switch.cases.items():
        merge, row = outcomes[index]
        if any(x.op == ops.CONST for x in row):
            by_merge.setdefault(merge, {})[signed(value, bits)] = row
    return max(by_merge.items(), key=lambda pair: len(pair[1]))


def _entries(switch: Node, merge: Block, rows: dict[int, Row], low: int, count: int) -> list[Row | None]:
    """The row for each index, or None where the switch is still needed."""
    destination, row = _outcome(switch.block, switch.block.succs[0])
    is_impossible = not destination.body and destination.terminator.op == ops.UNREACHABLE
    default = row if destination is merge else rows[low] if is_impossible else None
    mask = switch.inputs[0].type.mask
    return [rows.get(x, None if x & mask in switch.cases else default) for x in range(low, low + count)]


def _guard(b: Builder, distance: Node, entries: list[Row | None], rest: Block) -> Node:
    """Leave for `rest` unless the table has an entry at this distance from its first. Gives that as an i64."""
    index, onward = b.resize(distance, I64), b.graph.new_block()
    b.branch(b.binary(ops.ULE, distance, len(entries) - 1), onward, rest, 0.75)
    b.at_end(onward)
    if None in entries:
        present = b.const(I64, sum([1 << place for place, row in enumerate(entries) if row is not None]))
        onward = b.graph.new_block()
        b.branch(b.binary(ops.NE, b.and_(b.lshr(present, index), 1), 0), onward, rest, 0.75)
        b.at_end(onward)
    return index


def _can_look_up(column: list[Node], pool: Pool | None) -> bool:
    type_ = column[0].type
    if not all(x.op == ops.CONST or x.op == ops.UNDEF for x in column):
        return False
    if type_.is_integer and type_.bits <= 64:
        return pool is not None or _step(column) is not None or _field_bits(column) * len(column) <= 64
    return pool is not None and (type_ is F32 or type_ is F64)


def _step(column: list[Node]) -> int | None:
    """The difference between each entry and the next, if it is always the same."""
    steps = {(y.value - x.value) & x.type.mask for x, y in zip(column, column[1:], strict=False)}
    return steps.pop() if len(steps) == 1 else None


def _field_bits(column: list[Node]) -> int:
    """The least power of two of bits that holds each entry."""
    return 1 << (max([x.value.bit_length() for x in column] + [1]) - 1).bit_length()


def _look_up(b: Builder, column: list[Node], index: Node, pool: Pool | None) -> Node:
    type_, step, bits = column[0].type, _step(column), _field_bits(column)
    if type_.is_integer and step is not None:
        return b.add(b.mul(b.resize(index, type_), step), column[0].value)
    if type_.is_integer and bits * len(column) <= 64:
        word = b.const(I64, sum([x.value << bits * place for place, x in enumerate(column)]))
        return b.resize(b.and_(b.lshr(word, b.mul(index, bits)), (1 << bits) - 1), type_)
    assert pool is not None
    held: Type = next(x for x in (I8, I16, I32, I64) if bits <= x.bits) if type_.is_integer else type_
    size = store_size(held)
    array = b.graph.address(pool.array([x.value for x in column], size))
    value = b.load(held, b.offset(array, b.mul(index, size)), size)
    return b.resize(value, type_) if type_.is_integer else value
