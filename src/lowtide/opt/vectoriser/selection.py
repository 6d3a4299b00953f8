"""Recognise and carry the values that are those of one chosen trip: a minimum or a maximum, its place, or a last match.

Each lane keeps its own choice, and when it made it. Ties between lanes are settled by that time, so the result is the
source's exactly, even with NaNs and with zeros of both signs.
"""

import math
from typing import Final

from lowtide.analysis.forms import Form
from lowtide.ir import idioms, ops, vectors
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor
from lowtide.ir.types import I1, I32, I64, Type
from lowtide.opt.vectoriser.recurrences import EXTREMES, Recurrence, Reduction, State, Step, neutral
from lowtide.opt.vectoriser.tree import Carried, For, Nest, both, choice
from lowtide.opt.vectoriser.values import Values
from lowtide.opt.vectoriser.versioning import Version

_ORDERINGS: Final = {ops.SLT: ops.SLT, ops.SLE: ops.SLT, ops.ULT: ops.ULT, ops.ULE: ops.ULT}
_OR_EQUAL: Final = {ops.SLT: ops.SLE, ops.ULT: ops.ULE, ops.FOLT: ops.FOLE}


def taking(nest: Nest, carried: Carried) -> tuple[Node, list[Node]] | None:
    """If the next value is a choice between the phi and others: when it is one of the others, and what they are."""
    b, others = nest.builder, []
    known = {carried.phi: b.const(I1, 0)}

    def condition(node: Node) -> Node:
        if node not in known:
            if node.op == ops.SELECT and any(carried.phi in nest.sources(x) for x in node.inputs[1:]):
                known[node] = choice(b, node.inputs[0], condition(node.inputs[1]), condition(node.inputs[2]))
            else:
                others.append(node)
                known[node] = b.const(I1, 1)
        return known[node]

    taken = condition(carried.next)
    return None if any(carried.phi in nest.sources(x) for x in others) else (taken, others)


def selection_of(
    nest: Nest, version: Version, loop: For, group: list[Carried], processor: Processor
) -> Recurrence | None:
    """The recurrence for a carried value and the others that use it, if they all come from one chosen trip."""
    b, best = nest.builder, group[0].phi
    found = [taken for carried in group if (taken := taking(nest, carried)) is not None]
    if len(found) < len(group) or any(best in nest.sources(x) for _, others in found for x in others):
        return None
    if any(x.phi in nest.sources(taken) for x, (taken, _) in zip(group[1:], found[1:], strict=True)):
        return None
    if best not in nest.sources(found[0][0]):
        return Selection(nest, version, loop, group, found, None) if len(group) == 1 else None
    if len(found[0][1]) != 1:
        return None
    [x], tests = found[0][1], _comparisons(nest, [taken for taken, _ in found], best)
    less = {ops.FOLT} if best.type.is_float else {_ORDERINGS[test.op] for test in tests if test.op in _ORDERINGS}
    if len(less) != 1 or not all({x, best}.issuperset(test.inputs) for test in tests):
        return None

    def when(taken: Node, candidate: float, so_far: float) -> Node:
        """When a trip is chosen, given those two values."""
        samples = {x: _sample(nest, x.type, candidate), best: _sample(nest, x.type, so_far)}
        verdicts = {test: b.graph.pure_like(test, [samples[y] for y in test.inputs]) for test in tests}
        return nest.substituted(taken, verdicts)

    cases = [(0, 1), (1, 1), (2, 1), (math.nan, 1)][: 3 + best.type.is_float]
    tables = [[when(taken, *case) for case in cases] for taken, _ in found]
    if not best.type.is_float:  # of two equal integers, it does not matter which is kept
        tables[0][1] = tables[-1][1]
    below, equal, above, *unordered = tables[0]
    guard, never = (above, below) if below.is_const(0) else (below, above)
    if any(table != tables[0] for table in tables) or not all(y.is_const(0) for y in [never, *unordered]):
        return None
    if best in nest.sources(guard) or not (equal is guard or equal.is_const(0)):
        return None
    order = less.pop(), guard is below
    if len(group) == 1 and best.type.is_integer:
        op = next(op for op, kind in EXTREMES.items() if kind == order)
        return Reduction(nest, group[0], Step(op, choice(b, guard, x, neutral(b, op, x.type))), processor)
    if best.type.is_float and not all(
        when(taken, y, math.nan).is_const(0) for taken, _ in found for y in (1, math.nan)
    ):
        if not nest.is_outside(group[0].first):
            return None
        version.require_test(b.binary(ops.FORD, group[0].first, group[0].first))
    operands = (x, best) if guard is below else (best, x)
    test = b.binary(order[0], *operands) if equal.is_const(0) else b.binary(_OR_EQUAL[order[0]], *operands)
    found = [(both(b, None if guard.is_const(1) else guard, test), others) for _, others in found]
    return Selection(nest, version, loop, group, found, (*order, equal is guard))


def _sample(nest: Nest, type_: Type, value: float) -> Node:
    return idioms.float_const(nest.builder, type_, value) if type_.is_float else nest.builder.const(type_, int(value))


def _comparisons(nest: Nest, conditions: list[Node], best: Node) -> list[Node]:
    """What some conditions are made of, as far as they need the best value or test for a NaN."""
    pending, found = list(dict.fromkeys(conditions)), []
    for node in pending:
        if node.op in (ops.SELECT, ops.AND, ops.OR, ops.XOR) and node.type is I1:
            pending += [x for x in node.inputs if x not in pending]
        elif ops.TRAITS[node.op] & ops.COMPARES and (best in nest.sources(node) or node.op in (ops.FUNO, ops.FORD)):
            found.append(node)
    return found


class Selection(Recurrence):
    """The state is a vector for each value, and then one of times: the index of each lane's chosen trip, plus one.

    A value that follows from the index alone is worked out from the time at the end, and has only its first value.
    """

    def __init__(
        self,
        nest: Nest,
        version: Version,
        loop: For,
        group: list[Carried],
        found: list[tuple[Node, list[Node]]],
        order: tuple[int, bool, bool] | None,
    ) -> None:
        """`order` is the comparison, whether the least is best, and whether the last of equals is.

        With none, the last trip that is chosen wins.
        """
        super().__init__(nest, group)
        self.size = len(group) + 1
        self.condition = found[0][0]
        self._order = order
        self._index = loop.index
        self._others = [others[0] if len(others) == 1 else None for _, others in found]
        self._forms = [self._form_of(x) for x in self._others]
        if order is not None:
            self._forms[0] = None
        is_wide = order is not None and group[0].phi.type.bits > 32
        is_short = not is_wide and loop.stop is not None and version.require_below(loop.stop, 1 << 31)
        self._time = nest.expression(Form.of(loop.index) + 1, I32 if is_short else I64)

    def _form_of(self, value: Node | None) -> Form | None:
        return self.nest.forms.get(value) if value is not None and self.nest.sources(value) == {self._index} else None

    def vector_values(self) -> list[Node]:
        pairs = zip(self.carried, self._forms, strict=True)
        return [self.condition, self._time, *[carried.next for carried, form in pairs if form is None]]

    def spread(self, scalars: list[Node], lanes: int) -> State:
        state = [x if form else self.splat(x, lanes) for x, form in zip(scalars, self._forms, strict=True)]
        return [*state, self.splat(self.b.const(self._time.type, 0), lanes)]

    def resized(self, state: State, lanes: int) -> State:
        b = self.b
        while state[-1].type.lanes > lanes:
            half = state[-1].type.lanes // 2
            low, high = [
                [vectors.extract(self.graph, x, start, half) if x.type.is_vector else x for x in state]
                for start in (0, half)
            ]
            wins = self._wins(high, low)
            state = [x if x is y else b.select(wins, x, y) for x, y in zip(high, low, strict=True)]
        picks = [n % state[-1].type.lanes for n in range(lanes)]
        return [vectors.rearrange(self.graph, x, picks) if x.type.is_vector else x for x in state]

    def _wins(self, one: State, other: State) -> Node:
        b = self.b
        if self._order is None:
            return b.binary(ops.SLT, other[-1], one[-1])
        less, is_least, is_last = self._order
        x, y = (one[0], other[0]) if is_least else (other[0], one[0])
        in_time = b.binary(ops.SLT, other[-1], one[-1]) if is_last else b.binary(ops.SLT, one[-1], other[-1])
        is_tie = b.binary(ops.FOEQ if less == ops.FOLT else ops.EQ, x, y)
        return b.or_(b.binary(less, x, y), b.and_(is_tie, in_time))

    def gathered(self, state: State) -> list[Node]:
        b, (*scalars, time), values = self.b, self.resized(state, 1), Values(self.nest)
        values.set_index(self._index, b.resize(time, I64), -1)
        is_first = b.binary(ops.EQ, time, 0)
        pairs = zip(scalars, self._forms, strict=True)
        return [x if form is None else b.select(is_first, x, values.form(form, x.type)) for x, form in pairs]

    def advanced(self, values: Values, state: State) -> State:
        b, taken = self.b, both(self.b, values.mask, values.vector(self.condition))
        news = [other or carried.next for other, carried in zip(self._others, self.carried, strict=True)]
        pairs = zip([*news, self._time], state, strict=True)
        return [b.select(taken, values.vector(new), old) if old.type.is_vector else old for new, old in pairs]
