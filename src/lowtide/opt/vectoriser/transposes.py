"""Access a square block of elements a row at a time, and transpose it in registers.

This serves an access whose lanes are far apart, but whose jammed copies are side by side and as many as the lanes: a
walk along several rows at once. It takes one access for each lane, in place of one for each lane of each copy.
"""

from lowtide.ir import ops, vectors
from lowtide.ir.arithmetic import is_power_of_two
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Graph, Node
from lowtide.ir.queries import split_offset
from lowtide.ir.types import I1, PTR, VOID
from lowtide.opt.vectoriser.tree import Access
from lowtide.opt.vectoriser.values import Values


def rows_of(access: Access, copies: list[Values]) -> list[Node] | None:
    """The address of each lane's elements, if the copies of an access with no mask make a square block."""
    first = copies[0]
    if not 1 < len(copies) == first.lanes or not is_power_of_two(first.lanes) or access.value.type is I1:
        return None
    _, stride, rest = first.split(access.address)
    is_short = stride.is_constant and abs(stride.constant) < first.lanes * access.size
    if is_short or not rest.is_zero or any(values.mask is not None for values in copies):
        return None
    ordered = _by_address(access, copies)
    places = [split_offset(values.in_first_lane(access.address, PTR)) for values in ordered]
    base, offset = places[0]
    if places != [(base, offset + number * access.size) for number in range(len(copies))]:
        return None
    return [ordered[0].in_first_lane(access.address + stride * lane, PTR) for lane in range(first.lanes)]


def _by_address(access: Access, copies: list[Values]) -> list[Values]:
    return sorted(copies, key=lambda values: split_offset(values.in_first_lane(access.address, PTR))[1])


def access_block(b: Builder, access: Access, copies: list[Values], rows: list[Node]) -> None:
    """Make a load or a store for all its copies, given its `rows_of`."""
    type_, alignment = copies[0].vector_type(access.value.type), min(access.alignment, access.size)
    copies = _by_address(access, copies)
    if access.is_store:
        stored = _transposed(b.graph, [values.vector(access.value) for values in copies])
        for address, row in zip(rows, stored, strict=True):
            b.pinned(ops.STORE, VOID, [address, row], alignment, access.tag)
    else:
        loaded = [b.pinned(ops.LOAD, type_, [address], alignment, access.tag) for address in rows]
        for values, column in zip(copies, _transposed(b.graph, loaded), strict=True):
            values.define(access.value, column)


def _transposed(graph: Graph, rows: list[Node]) -> list[Node]:
    """Exchange the two quarters that are off the diagonal, in the whole square and then in ever smaller ones."""
    count, rows = len(rows), list(rows)
    half = count // 2
    while half:
        upper = [count + lane - half if lane & half else lane for lane in range(count)]
        lower = [pick + half for pick in upper]
        for top in [row for row in range(count) if not row & half]:
            pair = rows[top], rows[top + half]
            rows[top], rows[top + half] = vectors.shuffle(graph, *pair, upper), vectors.shuffle(graph, *pair, lower)
        half //= 2
    return rows
