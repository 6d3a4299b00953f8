"""Write a loop tree back into the graph, with its lanes and its jammed copies. See Note [The loop tree].

A guard that is the same in every lane becomes a branch, and any other a mask. An inner loop is shared by all the
lanes and copies for as long as they agree. After that each copy goes on alone, under a mask, until no lane is left.
The blocks are not joined to the graph, so a tree may be emitted just to see what it costs.
"""

from collections.abc import Callable
from functools import partial, reduce
from itertools import groupby
from typing import Final

from lowtide.analysis.costs import CostModel
from lowtide.analysis.forms import Form
from lowtide.analysis.invariance import needed_by, varying_in
from lowtide.ir import idioms, ops
from lowtide.ir.arithmetic import is_power_of_two
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import OPEN, Block, Node
from lowtide.ir.processor import Processor
from lowtide.ir.types import F32, F64, I1, I32, I64
from lowtide.opt.vectoriser.carried import Carrier
from lowtide.opt.vectoriser.masks import any_lane, first_lane, leading_lanes
from lowtide.opt.vectoriser.memory import Memory
from lowtide.opt.vectoriser.recurrences import State
from lowtide.opt.vectoriser.refusal import Refusal
from lowtide.opt.vectoriser.transposes import access_block, rows_of
from lowtide.opt.vectoriser.tree import Access, Exit, For, Nest, Operation, Peel, Stage, Statement, both
from lowtide.opt.vectoriser.values import Counters, Values
from lowtide.opt.vectoriser.versioning import Version, expressions_after

# The chances that the new branches are given.
ENTERS: Final = 0.8
GOES_ON: Final = 15 / 16
TAIL_GOES_ON: Final = 0.5
PEELS: Final = 0.1
LEAVES_EARLY: Final = 1 / 32


class Round:
    """The code of one emitted loop, with the loops inside it."""

    def __init__(self, loop: For, stage: Stage, blocks: list[Block], carried: list[Node]) -> None:
        self.loop = loop
        self.stage = stage
        self.blocks = blocks
        self._carried = carried

    def nodes(self) -> list[Node]:
        """What it computes on each time round, apart from invariants."""
        varying = varying_in(self.blocks, 1 << 30)
        assert varying is not None
        roots = [x for block in self.blocks for x in block.nodes() if ops.TRAITS[x.op] & (ops.EFFECT | ops.ENDS_BLOCK)]
        return needed_by(roots + [x for x in dict.fromkeys(self._carried) if x in varying], varying)

    def cost(self, costs: CostModel) -> int:
        return sum(map(costs.throughput, self.nodes()))


class FastVersion:
    """An emitted tree, which nothing reaches until `join` is called."""

    def __init__(self, nest: Nest, version: Version, processor: Processor) -> None:
        """Raises Refusal if some value or access cannot be given the lanes that the tree asks for."""
        b, values = nest.builder, Values(nest)
        emitter, self._version = _Emitter(nest, version, processor), version
        self._entry = b.graph.new_block()
        b.at_end(self._entry)
        try:
            emitter.statements(nest.body, [values])
            self._values = {node: values.of(node) for node in expressions_after(nest)}
        finally:
            self._end = b.block
            for block in b.graph.blocks[b.graph.blocks.index(self._entry) :]:
                if block.terminator is OPEN:
                    b.graph.terminate(block, ops.UNREACHABLE, [], [])
        self.rounds = emitter.rounds  # inner loops first

    def join(self, fuel: Fuel, rewrites: int = 1) -> None:
        """Put it in the graph, or raise Refusal if there is not the fuel for so many rewrites."""
        if not all(fuel.spend() for _ in range(rewrites)):
            raise Refusal("the fuel has run out")
        self._version.join(self._entry, self._end, self._values)


class _Progress:
    """How far a loop has come: its next index, and for each copy the state of its carried values, for so many lanes."""

    def __init__(self, index: Node, states: list[State], lanes: int) -> None:
        self.index = index
        self.states = states
        self.lanes = lanes

    def nodes(self) -> list[Node]:
        return [self.index, *[node for state in self.states for node in state]]

    def like(self, nodes: list[Node]) -> "_Progress":
        rest = iter(nodes[1:])
        return _Progress(nodes[0], [[next(rest) for _ in state] for state in self.states], self.lanes)


class _Emitter:
    def __init__(self, nest: Nest, version: Version, processor: Processor) -> None:
        self._nest = nest
        self._version = version
        self._b = nest.builder
        self._graph = nest.builder.graph
        self._processor = processor
        self._memory = Memory(nest.builder, processor)
        self._carriers: dict[For, Carrier] = {}
        self._before_round: _Progress | None = None
        self._early_exits: list[tuple[Block, _Progress]] = []
        self.rounds: list[Round] = []

    # Blocks.

    def _move_to(self, block: Block) -> Block:
        self._memory.forget()
        self._b.at_end(block)
        return block

    def _when(
        self, condition: Node, emit: Callable[[], list[Node]], otherwise: list[Node] | None, chance: float | None
    ) -> list[Node]:
        """Run some code under a branch. Gives its values, which are `otherwise`, or anything, if it is skipped."""
        b, graph = self._b, self._graph
        if condition.is_const(1):
            return emit()
        if condition.is_const(0) and otherwise is not None:
            return otherwise
        before, first = b.block, self._move_to(graph.new_block())
        values, last, after = emit(), b.block, graph.new_block()
        b.at_end(before).branch(condition, first, after, chance)
        b.at_end(last).jump(after)
        self._move_to(after)
        others = [graph.undef(value.type) for value in values] if otherwise is None else otherwise
        return [x if x is y else graph.phi(after, x.type, [x, y]) for x, y in zip(others, values, strict=True)]

    def _open_loop(self, firsts: list[Node]) -> tuple[Block, list[Node]]:
        header = self._graph.new_block()
        self._b.jump(header)
        self._move_to(header)
        return header, [self._graph.phi(header, first.type, [first]) for first in firsts]

    def _close_loop(self, header: Block, phis: list[Node], nexts: list[Node], goes_on: Node, chance: float) -> None:
        after = self._graph.new_block()
        self._b.branch(goes_on, header, after, chance)
        self._b.block.terminator.flags |= ops.KEEP_ROLLED
        for phi, value in zip(phis, nexts, strict=True):
            self._graph.add_input(phi, value)
        self._move_to(after)

    def _blocks_from(self, first: Block) -> list[Block]:
        blocks = self._graph.blocks
        return [block for block in blocks[first.id - self._graph.block_count :] if block.terminator is not OPEN]

    # Statements.

    def statements(self, body: list[Statement], copies: list[Values]) -> None:
        for guard, group in groupby(body, lambda statement: None if isinstance(statement, Exit) else statement.guard):
            run = list(group)
            conditions = [] if guard is None else [values.of(guard) for values in copies]
            if guard is None or any(condition.type.is_vector for condition in conditions):
                self._run(run, copies, guard, body)
            elif len(set(conditions)) == 1:
                self._branch_round(run, copies, conditions[0], body)
            else:
                for statement in run:
                    if isinstance(statement, For) and statement.stop is not None:
                        self._loop(statement, copies, guard)
                    else:
                        for values in copies:
                            self._branch_round([statement], [values], values.of(guard), [statement])

    def _branch_round(self, run: list[Statement], copies: list[Values], condition: Node, body: list[Statement]) -> None:
        leaves = [(values, leaf) for values in copies for statement in run for leaf in statement.defines()]

        def emit() -> list[Node]:
            self._run(run, copies, None, body)
            return [values.of(leaf) for values, leaf in leaves]

        for (values, leaf), value in zip(leaves, self._when(condition, emit, None, None), strict=True):
            values.define(leaf, value)

    def _run(self, run: list[Statement], copies: list[Values], guard: Node | None, body: list[Statement]) -> None:
        """Emit statements that have one guard. It is None if a branch has seen to it."""
        for _, group in groupby(run, lambda statement: isinstance(statement, Access) and statement.is_store):
            neighbours = list(group)
            for statement in neighbours:
                self._b.line = statement.line or self._b.line
                if isinstance(statement, For):
                    self._loop(statement, copies, guard)
                    continue
                if isinstance(statement, Access) and guard is None and (rows := rows_of(statement, copies)):
                    self._memory.forget()
                    access_block(self._b, statement, copies, rows)
                    continue
                for values in copies:
                    if isinstance(statement, Operation):
                        self._operation(statement, values, guard)
                    elif not isinstance(statement, Access):
                        self._exit(statement, values)
                    elif statement.is_store:
                        self._memory.store(values, statement, guard, neighbours)
                    else:
                        values.define(statement.value, self._memory.load(values, statement, guard, body))

    def _operation(self, statement: Operation, values: Values, guard: Node | None) -> None:
        b, model, mask = self._b, statement.model, values.mask_under(guard)
        operands = [values.of(operand) for operand in statement.operands]
        is_uniform = not any(operand.type.is_vector for operand in operands)
        if ops.TRAITS[model.op] & ops.TRAPS:
            x, divisor = operands if is_uniform else [values.spread(operand) for operand in operands]
            if mask is not None:
                divisor = b.select(any_lane(b, mask) if is_uniform else mask, divisor, b.const(divisor.type, 1))
            value = _divided(b, model.op, x, divisor)
        else:
            self._memory.forget()
            value = b.pinned(model.op, model.type, operands, model.value, model.aux)
        if statement.value is not None:
            values.define(statement.value, value)

    def _exit(self, statement: Statement, values: Values) -> None:
        b, before = self._b, self._before_round
        assert statement.guard is not None and before is not None
        condition = values.of(statement.guard)
        if condition.type.is_vector:
            condition, root = both(b, values.mask, condition), self._nest.root
            if statement is root.body[-1] and not root.carried and values.lanes <= 64:  # the trips before do nothing
                before = before.like([b.add(before.index, first_lane(b, self._processor, condition))])
        leaving, staying = self._graph.new_block(), self._graph.new_block()
        b.branch(any_lane(b, condition), leaving, staying, LEAVES_EARLY)
        self._early_exits.append((leaving, before))
        b.at_end(staying)

    # Loops.

    def _loop(self, loop: For, copies: list[Values], guard: Node | None) -> None:
        starts = [values.form(loop.start, I64) for values in copies]
        if starts[0].type.is_vector:
            raise Refusal("an inner loop starts at a different place in each lane")
        if len(copies) > 1 and (len(set(starts)) > 1 or loop.stop is None):
            for values in copies:
                self._loop(loop, [values], guard)
            return
        if loop not in self._carriers:
            self._carriers[loop] = Carrier(self._nest, self._version, loop, self._processor)
        progress = _Progress(starts[0], [self._carriers[loop].firsts(values) for values in copies], 1)
        if loop.goes_on is not None:
            ends = [self._until_none_is_left(loop, copies[0], guard, progress, None)]
        else:
            ends = self._counted(loop, copies, guard, progress)
        for values, end in zip(copies, ends, strict=True):
            for leaf, value in zip(loop.defines(), end, strict=True):
                values.define(leaf, value)

    def _counted(self, loop: For, copies: list[Values], guard: Node | None, progress: _Progress) -> list[list[Node]]:
        """Gives, for each copy, the values of what the loop defines."""
        b = self._b
        stops = [b.const(I64, -1) if loop.stop is None else values.form(loop.stop, I64) for values in copies]
        if guard is not None:
            stops = [
                _stop_under(b, values.of(guard), x, progress.index) for values, x in zip(copies, stops, strict=True)
            ]
        if len(set(stops)) == 1 and not stops[0].type.is_vector:
            progress = self._stages(loop, loop.stages, copies, progress, stops[0])
            return [[progress.index, *state] for state in progress.states]
        least = reduce(partial(_lesser, b), map(partial(_least_lane, b), copies, stops))
        progress, ends = self._stages(loop, loop.stages[:1], copies, progress, least), []
        for values, state, stop in zip(copies, progress.states, stops, strict=True):
            own = _Progress(progress.index, [state], 1)
            if stop.type.is_vector:
                ends.append(self._until_none_is_left(loop, values, None, own, stop))
            else:
                ends.append(self._stages(loop, loop.stages[1:] or loop.stages, [values], own, stop).nodes())
        return ends

    def _stages(self, loop: For, stages: list[Stage], copies: list[Values], at: _Progress, stop: Node) -> _Progress:
        b, outer_exits, self._early_exits = self._b, self._early_exits, []
        if loop.peel is not None:
            at = self._peeled(loop, loop.peel, copies, at)
        if loop.strip is None:
            at = self._each_stage(loop, stages, copies, at, stop)
        else:
            assert stages[-1].finishes
            at = self._with_lanes(loop, at, stages[-1].lanes)
            strips = partial(self._strips, loop, stages, copies, at, stop)
            at = at.like(self._when(b.binary(ops.NE, at.index, stop), strips, at.nodes(), ENTERS))
        exits, self._early_exits = [(b.block, at), *self._early_exits], outer_exits
        if len(exits) > 1:
            after, columns = self._graph.new_block(), []
            for block, progress in exits:
                b.at_end(block).jump(after)
                columns.append(self._with_lanes(loop, progress, at.lanes).nodes())
            self._move_to(after)
            at = at.like([self._graph.phi(after, xs[0].type, list(xs)) for xs in zip(*columns, strict=True)])
        return self._with_lanes(loop, at, 1)

    def _strips(self, loop: For, stages: list[Stage], copies: list[Values], at: _Progress, stop: Node) -> list[Node]:
        assert loop.strip is not None
        b, (header, phis) = self._b, self._open_loop(at.nodes())
        values = _at_index(copies[0], loop, phis[0])
        end = b.add(phis[0], _lesser(b, values.of(loop.strip), b.sub(stop, phis[0])))
        nexts = [end, *self._each_stage(loop, stages, copies, at.like(phis), end).nodes()[1:]]
        self._close_loop(header, phis, nexts, b.binary(ops.NE, end, stop), TAIL_GOES_ON)
        return nexts

    def _each_stage(self, loop: For, stages: list[Stage], copies: list[Values], at: _Progress, stop: Node) -> _Progress:
        b, left = self._b, None  # `left` is the most trips that can remain
        narrowest = min([stage.lanes for stage in stages if stage.lanes > 1], default=1)
        remaining = stop if at.index.is_const(0) else b.sub(stop, at.index)
        for stage in stages:
            at, step = self._with_lanes(loop, at, narrowest if stage.lanes > 1 else 1), stage.step
            left = remaining.value if remaining.op == ops.CONST else left
            is_once = left is not None and left < (step + 1 if stage.finishes else 2 * step)
            if stage.finishes:
                enters, end = b.binary(ops.NE, remaining, 0), stop
            else:
                enters = b.binary(ops.ULE, b.const(I64, step), remaining)
                rest = b.binary(ops.UREM, remaining, step)
                end = b.add(at.index, b.and_(remaining, -step)) if is_power_of_two(step) else b.sub(stop, rest)
                remaining, left = rest, step - 1
            rounds = partial(self._rounds, loop, stage, copies, at, end, is_once, stage is stages[0])
            at = at.like([end, *self._when(enters, rounds, at.nodes()[1:], ENTERS)])
        return at

    def _peeled(self, loop: For, peel: Peel, copies: list[Values], at: _Progress) -> _Progress:
        values, at = _at_index(copies[0], loop, at.index), self._with_lanes(loop, at, peel.stage.lanes)
        end = self._b.add(at.index, values.of(peel.trips))

        def emit() -> list[Node]:
            return [end, *self._rounds(loop, peel.stage, copies, at, end, peel.stage.is_masked, False)]

        return at.like(
            self._when(values.of(peel.condition), emit, at.nodes(), PEELS if peel.stage.is_masked else ENTERS)
        )

    def _with_lanes(self, loop: For, at: _Progress, lanes: int) -> _Progress:
        return _Progress(at.index, [self._carriers[loop].resized(x, at.lanes, lanes) for x in at.states], lanes)

    def _rounds(
        self, loop: For, stage: Stage, copies: list[Values], at: _Progress, end: Node, is_once: bool, is_main: bool
    ) -> list[Node]:
        """Emit one stage, which has a round to make. Gives the states after it."""
        b, entered = self._b, self._with_lanes(loop, at, stage.lanes)
        counters, unit = None, None if is_once else _least_stride(self._nest, loop)
        if is_once:
            header, phis = self._graph.new_block(), entered.nodes()
            b.jump(header)
            self._move_to(header)
        else:
            header, phis = self._open_loop(entered.nodes())
            if not any(isinstance(statement, For) for statement in loop.body):
                counters = Counters(self._nest, loop.index, header, at.index, stage.step, unit or 1)
        leading = b.sub(end, phis[0]) if stage.is_masked else None
        if leading is not None and not is_once:
            leading = _lesser(b, leading, b.const(I64, stage.lanes))
        after = self._round(loop, stage, copies, entered.like(phis), leading, counters)
        if is_once:
            following = self._graph.new_block()
            b.jump(following)
            self._move_to(following)
        else:
            if stage.is_masked:
                goes_on = b.binary(ops.ULT, b.const(I64, stage.step), b.sub(end, phis[0]))
            elif counters is not None and unit is not None:
                moved = b.add(counters.times(Form(unit)), unit * stage.step)
                goes_on = b.binary(ops.NE, moved, b.mul(end, unit))
            else:
                goes_on = b.binary(ops.NE, after.index, end)
            b.line = loop.line or b.line
            self._close_loop(header, phis, after.nodes(), goes_on, GOES_ON if is_main else TAIL_GOES_ON)
        self.rounds.append(Round(loop, stage, self._blocks_from(header), after.nodes()[1:]))
        return self._with_lanes(loop, after, at.lanes).nodes()[1:]

    def _round(
        self,
        loop: For,
        stage: Stage,
        copies: list[Values],
        at: _Progress,
        leading: Node | None,
        counters: Counters | None,
    ) -> _Progress:
        """Emit the body. If it is masked, `leading` is how many lanes run."""
        b, jammed, finals = self._b, [], []
        varying = self._nest.dependents(loop.body, [loop.index, *[x.phi for x in loop.carried]])
        for outer, state in zip(copies, at.states, strict=True):
            final: Callable[[], State] = state.copy
            for number in range(stage.jam):
                values = _at_index(outer, loop, at.index, number * stage.lanes)
                values.counters = counters
                if stage.lanes > 1:
                    assert outer.lanes == 1, "only one loop may have lanes"
                    values.lanes, values.lane_index, values.varying = stage.lanes, loop.index, varying
                if leading is not None:
                    values.leading, values.mask = leading, leading_lanes(b, self._processor, leading, stage.lanes)
                final = self._carriers[loop].begin_trip(values, final, stage.lanes > 1)
                jammed.append(values)
            finals.append(final)
        self._before_round = at
        self.statements(loop.body, jammed)
        return _Progress(b.add(at.index, stage.step), [final() for final in finals], stage.lanes)

    def _until_none_is_left(
        self, loop: For, outer: Values, guard: Node | None, at: _Progress, stop: Node | None
    ) -> list[Node]:
        """Emit a loop that each lane may leave on a trip of its own. A lane's results are those of its last trip."""
        b, [state] = self._b, at.states
        diverges = loop.goes_on is None or guard is not None
        diverges = diverges or not outer.varying.isdisjoint(self._nest.sources(loop.goes_on or loop.start))
        running = b.const(I1, 1)
        if diverges:
            running = outer.mask_under(guard) or b.const(outer.vector_type(I1), 1)
            if stop is not None:
                running = both(b, running, b.binary(ops.ULT, outer.spread(at.index), stop))

        def emit() -> list[Node]:
            header, phis = self._open_loop([running, at.index, *state, *state])
            mask, index, current, kept = phis[0], phis[1], phis[2 : 2 + len(state)], phis[2 + len(state) :]
            values, following = _at_index(outer, loop, index), b.add(index, 1)
            if diverges:
                values.mask, values.leading = mask, None
            final = self._carriers[loop].begin_trip(values, current.copy, False)
            self.statements(loop.body, [values])
            nexts = final()
            kept = [b.select(mask, x, y) if x.type.is_vector else x for x, y in zip(nexts, kept, strict=True)]
            if stop is not None:
                goes_on = b.binary(ops.ULT, values.spread(following), stop)
            else:
                assert loop.goes_on is not None
                goes_on = values.of(loop.goes_on)
            goes_on = both(b, mask, values.spread(goes_on)) if diverges else goes_on
            still = goes_on if diverges else running
            self._close_loop(header, phis, [still, following, *nexts, *kept], any_lane(b, goes_on), GOES_ON)
            self.rounds.append(Round(loop, Stage(), self._blocks_from(header), nexts + kept))
            return [following, *(kept if diverges else nexts)]

        return self._when(any_lane(b, running), emit, at.nodes(), ENTERS)


def _at_index(outer: Values, loop: For, index: Node, offset: int = 0) -> Values:
    """The values inside a loop, on one of its trips."""
    values = outer.inner()
    values.set_index(loop.index, index, offset)
    values.counters = None
    return values


def _divided(b: Builder, op: int, x: Node, divisor: Node) -> Node:
    """Vectors of integers are divided as floats, where those hold them exactly."""
    bits, is_signed = x.type.lane.bits, op in (ops.SDIV, ops.SREM)
    if not x.type.is_vector or not 8 <= bits <= 32:
        return b.binary(op, x, divisor)
    is_small = is_signed or bits < 32
    whole = [b.resize(operand, I32, is_signed) for operand in (x, divisor)]
    reals = [b.convert(ops.SITOFP if is_small else ops.UITOFP, y, F64 if bits == 32 else F32) for y in whole]
    exact = b.convert(ops.FPTOSI if is_small else ops.FPTOUI, b.binary(ops.FDIV, reals[0], reals[1]), I32)
    quotient = b.resize(exact, x.type)
    return quotient if op in (ops.SDIV, ops.UDIV) else b.sub(x, b.mul(quotient, divisor))


def _lesser(b: Builder, x: Node, y: Node) -> Node:
    return idioms.minimum(b, ops.ULT, x, y)


def _stop_under(b: Builder, condition: Node, stop: Node, start: Node) -> Node:
    """Where a loop stops, if it makes no trip unless a condition holds."""
    shape = condition.type if condition.type.is_vector else stop.type
    return b.select(condition, b.broadcast(stop, shape), b.broadcast(start, shape))


def _least_lane(b: Builder, values: Values, stop: Node) -> Node:
    if stop.type.is_vector and values.mask is not None:
        stop = b.select(values.mask, stop, b.const(stop.type, -1))
    return idioms.reduce_lanes(b, stop, _lesser)


def _least_stride(nest: Nest, loop: For) -> int | None:
    """The shortest stride of the accesses that every trip makes. The index times that cannot wrap."""
    if any(isinstance(statement, Exit) for statement in loop.body):
        return None
    sure = [x.address for x in loop.body if isinstance(x, Access) and x.guard is None]
    strides = [address.coefficient(loop.index) for address in sure if not any(map(nest.sources, address.symbols()))]
    return min([x.constant for x in strides if x.is_constant and x.constant], key=abs, default=None)
