"""Jam the rows of a nest in which each trip needs both the one before and the row above, by skewing them.

Each row of a band runs a few columns behind the one above, so that their chains of dependences overlap in time:

    . . . . . . . x x x x x x x x x x .        . the triangles at either end, which go a row at a time
    . . . . . x x x x x x x x x x . . .        x the trips that the jammed rows make in step
    . . . x x x x x x x x x x . . . . .
    . x x x x x x x x x x . . . . . . .
"""

from typing import Final

from lowtide.analysis.dependence import LATER
from lowtide.analysis.forms import Form
from lowtide.ir import ops
from lowtide.opt.nests.dependences import Dependences, Path, inner_loops, placed_in
from lowtide.opt.nests.promotion import promote
from lowtide.opt.nests.rearrange import at_least, copied, loop_like, only_inner_loop, reindex, strips
from lowtide.opt.vectoriser.tree import For, Nest, Stage

SKEW: Final = 2  # the columns by which each row lags


class Wavefront:
    """A loop over rows that may be jammed once it is skewed. It keeps a copy of the loop as it is now."""

    def __init__(self, rows: For, path: Path) -> None:
        self._path = path
        self._rows = rows
        self._body = copied(rows.body)

    def skewed(self, nest: Nest, jam: int, dependences: Dependences) -> For:
        """The loop over bands of so many rows. A band that is short or narrow is all one triangle."""
        b, rows, columns = nest.builder, self._rows, self._body[-1]
        assert isinstance(columns, For) and rows.stop is not None and columns.stop is not None
        bands, (top, bottom) = strips(nest, rows, (rows.start, rows.stop), jam, rows.guard)
        is_wide = at_least(nest, columns.stop - columns.start, Form(SKEW * (jam - 1) + 3))
        is_whole = b.binary(ops.AND, at_least(nest, bottom - top, Form(jam)), is_wide)
        lag = (Form.of(rows.index) - top) * SKEW
        first, steady, last = (self._piece(nest, top, bottom) for _ in range(3))
        ahead = columns.start + SKEW * (jam - 1) + 1  # where the top row is when they all get into step
        inner_loops(first)[0].stop = Form.of(
            b.select(is_whole, nest.expression(ahead - lag), nest.expression(columns.stop))
        )
        [in_step] = inner_loops(steady)
        reindex(nest, in_step, in_step.index, Form.of(in_step.index) - lag)
        in_step.start, in_step.stop = ahead, columns.stop - 1
        inner_loops(last)[0].start = columns.stop - 1 - lag
        steady.stop, steady.stages = top + jam, [Stage(jam=jam)]
        steady.guard = last.guard = is_whole
        for piece in (first, steady):  # each row keeps its own elements in registers
            piece.body = promote(nest, piece.body, [*self._path, bands, piece], dependences)
        bands.body = [first, steady, last]
        return bands

    def _piece(self, nest: Nest, top: Form, bottom: Form) -> For:
        """A copy of the rows as they were, for one band."""
        piece = loop_like(nest, self._rows, copied(self._body))
        piece.start, piece.stop, piece.guard, piece.stages = top, bottom, None, [Stage()]
        return piece


def find_wavefront(nest: Nest, rows: For, path: Path, dependences: Dependences) -> Wavefront | None:
    """The wavefront, if a loop and the one inside it both carry dependences and none reaches far ahead in a row."""
    columns = only_inner_loop(nest, rows, path, dependences)
    if columns is None or columns.stop is None or inner_loops(columns):
        return None
    outer = {loop.index for loop in path}
    if not all(x is None or nest.sources(x) <= outer for x in (columns.start, columns.stop, columns.guard)):
        return None
    # A dependence that only may be there is no sign of a chain, or of rows that are long enough to skew.
    has_chain = any((x.address - y.address).is_constant for x, y in dependences.carried_by(columns, [*path, rows]))
    if not has_chain or dependences.is_parallel(rows, path):
        return None
    accesses = placed_in([columns], [*path, rows])
    if any(dependences.may_meet(x, y, len(path), [LATER, (None, -SKEW)]) for x in accesses for y in accesses):
        return None
    return Wavefront(rows, path)
