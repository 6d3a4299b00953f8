"""Tile a parallel loop with lanes, and perhaps the jammed loop around it, so that its inner loops run in the caches.

Call those loops the columns and the rows. An inner loop is cut into blocks, and the loop over the blocks moves outside
the tile. Between blocks, the values that it carries wait in a buffer on the stack, so each sum keeps its order:

    for each tile of rows and columns:
        for row, column:  what comes before the inner loop; buffer[row, column] = first values
        for each block:
            for k in block, column:  panel[k, column] = what every row loads alike
            for row, column:  resume from the buffer; for k in block: ...; save in the buffer
        for row, column:  what comes after it

With rows, a tile is one round of columns wide, and the panel is contiguous whatever the source's strides. Without, a
tile is wide and a block is short, which turns a walk down columns into a walk along a few rows at a time.
A triangle of rows and columns is covered by whole tiles, and only what comes before and after is masked.
"""

from functools import partial, reduce
from typing import Final

from lowtide.analysis.forms import ZERO, Form
from lowtide.ir import idioms, ops
from lowtide.ir.graph import NOWHERE, Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import I1, I64, LANE_TYPES, PTR, VOID
from lowtide.opt.nests.dependences import Dependences, Path, Placed, inner_loops, is_affine, sources_of
from lowtide.opt.nests.estimate import LINE, is_long, slides, trips_of
from lowtide.opt.nests.rearrange import (
    at_least,
    copied,
    entry_test,
    free_loads,
    lesser,
    loop_like,
    only_inner_loop,
    replace,
    restrict,
    strips,
)
from lowtide.opt.vectoriser.tree import Access, For, Nest, Operation, Stage, Statement

BUFFER_BYTES: Final = 32 << 10
PANEL_BYTES: Final = 32 << 10
WIDEST_TILE: Final = 1024  # columns, where there are no rows
SHORT_BLOCK: Final = 8  # rows, which is about as many as a prefetcher follows at once
FEWEST_TRIPS: Final = 16  # of a loop that is worth cutting into blocks, or of the rows that share a panel


class Tiling:
    """A way to tile `columns`, and `rows` if there are any."""

    def __init__(self, rows: For | None, columns: For, free: list[Statement]) -> None:
        self.rows = rows
        self.columns = columns
        self.free = free  # the loads of either loop that may be repeated wherever they are needed
        self.blocked: list[For] = []
        self.packed: list[Access] = []


def find_tiling(nest: Nest, rows: For | None, columns: For, path: Path, dependences: Dependences) -> Tiling | None:
    """The tiling for parallel loops, if it is possible and would help. `path` has the loops around the columns."""
    if columns.stop is None or not is_affine(nest, columns.stop) or columns.carried:
        return None
    if rows is not None and not _is_band(nest, rows, columns, path[:-1], dependences):
        return None
    tiling = Tiling(rows, columns, (rows.body[:-1] if rows else []) + free_loads(nest, columns, path, dependences))
    outer = {loop.index for loop in path if loop is not rows}
    for loop in inner_loops(columns):
        if loop.stop is None or inner_loops(loop) or trips_of(loop, [*path, columns]) < FEWEST_TRIPS:
            continue
        if not all(x is None or nest.sources(x) <= outer for x in (loop.start, loop.stop, loop.guard)):
            continue
        walked = [x for x in loop.body if isinstance(x, Access) and _walks(nest, x, loop, [*path, columns])]
        if rows is None:
            helps = any(_walks_down_columns(access, loop, columns) for access in walked)
        else:
            shared = [x for x in walked if not x.is_store and x.guard is None and not x.address.has(rows.index)]
            shared = [x for x in shared if dependences.is_read_only(Placed(x, [*path, columns, loop]), columns, path)]
            helps = bool(shared) and (not _is_triangle(rows, columns) or _is_harmless(nest, loop, tiling))
            tiling.packed += shared if helps else []
        if helps:
            tiling.blocked.append(loop)
    leaves = [leaf for statement in columns.body for leaf in statement.defines()]
    return tiling if tiling.blocked and all(x.type in LANE_TYPES and x.type is not I1 for x in leaves) else None


def _is_band(nest: Nest, rows: For, columns: For, path: Path, dependences: Dependences) -> bool:
    """Whether two loops are perfectly nested, and cover a rectangle or a triangle."""
    if only_inner_loop(nest, rows, path, dependences) is None or trips_of(rows, path) < FEWEST_TRIPS:
        return False
    assert columns.stop is not None
    slopes = columns.start.coefficient(rows.index), columns.stop.coefficient(rows.index)
    if slopes == (ZERO, ZERO):
        return columns.guard is None or nest.sources(columns.guard) <= {loop.index for loop in path}
    return slopes in ((ZERO, Form(1)), (Form(1), ZERO)) and columns.guard in (None, entry_test(nest, columns))


def _is_triangle(rows: For | None, columns: For) -> bool:
    """Whether the range of the columns depends on the row."""
    return rows is not None and any(x is not None and x.has(rows.index) for x in (columns.start, columns.stop))


def _walks(nest: Nest, access: Access, loop: For, path: Path) -> bool:
    """Whether an access moves with an inner loop and with the columns, to elements that are not in the caches."""
    address = access.address
    moves = address.has(loop.index) and address.has(path[-1].index)
    return moves and is_affine(nest, address) and not slides(access, loop, path)


def _walks_down_columns(access: Access, loop: For, columns: For) -> bool:
    """Whether an inner loop takes an access from row to row, while the columns are side by side."""
    return is_long(access.address.coefficient(loop.index)) and not is_long(access.address.coefficient(columns.index))


def _is_harmless(nest: Nest, loop: For, tiling: Tiling) -> bool:
    """Whether an inner loop may run outside the triangle: it only loads what some row, or some column, does anyway."""
    assert tiling.rows is not None
    used = sources_of(nest, [loop])
    for statement in loop.body + [x for x in tiling.free if not used.isdisjoint(x.defines())]:
        if not isinstance(statement, Access) or statement.is_store or statement.guard is not None:
            return False
        address = statement.address
        if not is_affine(nest, address) or (address.has(tiling.rows.index) and address.has(tiling.columns.index)):
            return False
    return True


def tile(nest: Nest, tilings: list[Tiling]) -> None:
    """Apply some tilings, whose loops have their stages. They share one area of the stack while the nest runs."""
    area, saved, sizes = nest.placeholder(PTR), nest.placeholder(PTR), list[Node]()
    for tiling in tilings:
        tiler = _Tiler(nest, tiling, Form.of(area))
        replace(nest.body, tiling.rows or tiling.columns, tiler.tiles())
        sizes += tiler.ends
    if sizes:
        size = reduce(partial(idioms.maximum, nest.builder, ops.ULT), sizes)
        allocation = Node(-1, ops.ALLOCA, PTR, [], NOWHERE)
        allocation.value = LINE
        nest.body = [
            Operation(Node(-1, ops.STACK_SAVE, PTR, [], NOWHERE), [], saved),
            Operation(allocation, [size], area),
            *nest.body,
            Operation(Node(-1, ops.STACK_RESTORE, VOID, [], NOWHERE), [saved], None),
        ]


class _Tiler:
    """Builds the loops for one tiling. The body of the columns is cut into phases, each of which sweeps the tile."""

    def __init__(self, nest: Nest, tiling: Tiling, area: Form) -> None:
        self._nest = nest
        self._tiling = tiling
        self._rows, self._columns = rows, columns = tiling.rows, tiling.columns
        self._area = area
        self._used = nest.builder.const(I64, 0)  # bytes of the area
        self.ends: list[Node] = []  # of each use of the area, which must be as large as the greatest
        self._phases = self._cut_into_phases()
        self._kept = self._values_between_phases()
        element = max(sum(store_size(leaf.type) for leaf in self._kept), 1)
        step = columns.stages[0].step
        self._width = step if rows else max(min(BUFFER_BYTES // element, WIDEST_TILE) // step, 1) * step
        jam = rows.stages[0].step if rows else 1
        self._height = max(min(BUFFER_BYTES // element // step, WIDEST_TILE) // jam, 1) * jam if rows else 1
        self._row_span = self._column_span = ZERO, ZERO
        self._buffers: dict[Node, Form] = {}

    def _cut_into_phases(self) -> list[list[Statement]]:
        """Each blocked loop alone, and the runs of statements round them, which may be empty."""
        phases: list[list[Statement]] = [[]]
        for statement in self._columns.body:
            if statement in self._tiling.blocked:
                phases += [[statement], []]
            elif statement not in self._tiling.free:
                phases[-1].append(statement)
        return phases

    def _values_between_phases(self) -> list[Node]:
        """The leaves that wait in the buffer."""
        kept = [carried.result for loop in self._tiling.blocked for carried in loop.carried]
        for place, phase in enumerate(self._phases):
            used = sources_of(self._nest, [statement for later in self._phases[place + 1 :] for statement in later])
            kept += [leaf for statement in phase for leaf in statement.defines() if leaf in used]
        firsts = {carried.first for loop in self._tiling.blocked for carried in loop.carried}
        return [leaf for leaf in dict.fromkeys(kept) if leaf not in firsts or self._is_used_later(leaf)]

    def _is_used_later(self, leaf: Node) -> bool:
        """Whether a first value is needed by more than the phase that defines it and the loop that it starts."""
        [place] = [n for n, phase in enumerate(self._phases) if any(leaf in x.defines() for x in phase)]
        later = copied([statement for phase in self._phases[place + 1 :] for statement in phase])
        if place % 2 == 0 and isinstance(later[0], For):
            for carried in later[0].carried:
                carried.first = carried.phi
        return place % 2 == 1 or leaf in sources_of(self._nest, later)

    def _reserve(self, elements: Node, size: int) -> Form:
        """The address of room in the area for so many more elements, in whole lines."""
        b, start = self._nest.builder, self._used
        end = b.and_(b.add(b.mul(elements, size), LINE - 1), -LINE)
        self._used = end if start.is_const(0) else b.add(start, end)
        return self._area + (start.value if start.op == ops.CONST else Form.of(start))

    def _at_most(self, loop: For, most: int) -> Node:
        """The most trips that a loop makes in one strip, as far as can be told ahead of the nest."""
        b, count = self._nest.builder, None if loop.stop is None else loop.stop - loop.start
        if count is None or count.indices() or not is_affine(self._nest, count):
            return b.const(I64, most)
        return idioms.minimum(b, ops.ULT, self._nest.expression(count), b.const(I64, most))

    # The loops over the tiles.

    def tiles(self) -> For:
        """The loop that takes the place of the rows, or of the columns."""
        nest, rows, columns = self._nest, self._rows, self._columns
        assert columns.stop is not None
        place, hull, guard = ZERO, (columns.start, columns.stop), columns.guard
        outer = None
        if rows is not None:
            assert rows.stop is not None
            outer, self._row_span = strips(nest, rows, (rows.start, rows.stop), self._height, rows.guard)
            place = (Form.of(rows.index) - self._row_span[0]) * self._width
            if _is_triangle(rows, columns):
                top, bottom = self._row_span
                hull = columns.start.substituted(rows.index, top), columns.stop.substituted(rows.index, bottom - 1)
                guard = at_least(nest, hull[1], hull[0] + 1)
        inner, self._column_span = strips(nest, columns, hull, self._width, guard)
        place += Form.of(columns.index) - self._column_span[0]
        if rows is None:
            elements = self._at_most(columns, self._width)
        else:
            elements = nest.builder.mul(self._at_most(rows, self._height), self._width)
        for leaf in self._kept:
            size = store_size(leaf.type)
            self._buffers[leaf] = self._reserve(elements, size) + place * size
        self._skip_empty_rows()
        inner.body = self._phase_loops()
        if outer is None:
            return inner
        outer.body = [inner]
        return outer

    def _skip_empty_rows(self) -> None:
        """Of a triangle, take only the rows that have a column in the tile."""
        rows, columns, (top, bottom), (left, right) = self._rows, self._columns, self._row_span, self._column_span
        if rows is not None and columns.stop is not None:
            if columns.stop.has(rows.index):
                self._row_span = -lesser(self._nest, -top, columns.stop.without(rows.index) - left - 1), bottom
            elif columns.start.has(rows.index):
                self._row_span = top, lesser(self._nest, bottom, right - columns.start.without(rows.index))

    # The phases of one tile.

    def _phase_loops(self) -> list[Statement]:
        """The loops for the phases, in order. A plain one also saves the first values of the loop after it."""
        loops: list[Statement] = []
        for place, phase in enumerate(self._phases):
            if place % 2:
                assert isinstance(phase[0], For)
                loops.append(self._blocks(phase[0]))
                continue
            saved = [
                self._store(leaf, leaf) for statement in phase for leaf in statement.defines() if leaf in self._kept
            ]
            for following in self._phases[place + 1 : place + 2]:
                assert isinstance(following[0], For)
                saved += [self._store(carried.result, carried.first) for carried in following[0].carried]
            if phase or saved:
                free, reloads = self._needed_by(phase + saved)
                self._mask_triangle(free + phase)
                loops.append(self._over_tile(free + reloads + phase + saved, False))
        return loops

    def _store(self, leaf: Node, value: Node) -> Statement:
        """A store of a value in the buffer that is a leaf's."""
        return Access(True, self._buffers[leaf], value, store_size(leaf.type))

    def _needed_by(self, body: list[Statement]) -> tuple[list[Statement], list[Statement]]:
        """The loads of the source's, and those from the buffers, that some statements must have ahead of them."""
        used = sources_of(self._nest, body).difference([leaf for statement in body for leaf in statement.defines()])
        free = copied([x for x in self._tiling.free if not used.isdisjoint(x.defines())])
        return free, [Access(False, self._buffers[x], x, store_size(x.type)) for x in self._kept if x in used]

    def _mask_triangle(self, body: list[Statement]) -> None:
        """Keep some statements from running in the part of a tile that lies outside the triangle."""
        nest, rows, columns = self._nest, self._rows, self._columns
        if rows is not None and columns.stop is not None and _is_triangle(rows, columns):
            column, is_upper = Form.of(columns.index), columns.start.has(rows.index)
            restrict(
                nest,
                body,
                at_least(nest, column, columns.start) if is_upper else at_least(nest, columns.stop - 1, column),
            )

    def _over_columns(self, body: list[Statement], is_hot: bool) -> For:
        """A loop over the tile's columns. Unless it `is_hot`, it takes one vector at a time."""
        loop = loop_like(self._nest, self._columns, body)
        (loop.start, loop.stop), loop.guard = self._column_span, None
        if not is_hot and loop.stages[0].jam > 1:
            loop.stages = [Stage(loop.stages[0].lanes), loop.stages[-1]]
        return loop

    def _over_tile(self, body: list[Statement], is_hot: bool) -> For:
        """The loops over the tile's rows and columns, which are jammed only if they are hot."""
        inner = self._over_columns(body, is_hot)
        if self._rows is None:
            return inner
        loop = loop_like(self._nest, self._rows, [inner])
        (loop.start, loop.stop), loop.guard = self._row_span, None
        loop.stages = loop.stages if is_hot else [Stage()]
        return loop

    def _blocks(self, loop: For) -> For:
        """The loop over an inner loop's blocks, each of which packs its panels and then runs over the tile."""
        nest, packed = self._nest, [access for access in self._tiling.packed if access in loop.body]
        assert loop.stop is not None
        addresses = {(access.address, access.value.type): access for access in packed}
        row_bytes = sum(access.size for access in addresses.values()) * self._width
        length = max(PANEL_BYTES // row_bytes, 1) if packed else SHORT_BLOCK
        elements = nest.builder.mul(self._at_most(loop, length), self._width)
        blocks, span = strips(nest, loop, (loop.start, loop.stop), length, loop.guard)
        (loop.start, loop.stop), loop.guard = span, None
        place = (Form.of(loop.index) - span[0]) * self._width + Form.of(self._columns.index) - self._column_span[0]
        copying: list[Statement] = []
        used = self._used
        for (address, type_), model in addresses.items():
            panel = self._reserve(elements, model.size) + place * model.size
            copying += [*copied([model]), Access(True, panel, model.value, model.size)]
            for access in packed:
                if access.address == address and access.value.type is type_:
                    access.address, access.tag, access.alignment = panel, None, access.size
        self.ends += [] if self._used.is_const(0) else [self._used]
        self._used = used  # the next loop's panels take the same place
        if copying:
            blocks.body.append(loop_like(nest, loop, [self._over_columns(copying, False)]))
        resumed, saved = [], []
        for carried in loop.carried:
            carried.first = nest.placeholder(carried.phi.type)
            resumed.append(Access(False, self._buffers[carried.result], carried.first, store_size(carried.phi.type)))
            saved.append(self._store(carried.result, carried.result))
        free, reloads = self._needed_by([*resumed, loop])
        blocks.body.append(self._over_tile([*free, *reloads, *resumed, loop, *saved], True))
        return blocks
