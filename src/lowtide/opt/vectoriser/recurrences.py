"""The kinds of value that a loop with lanes may carry. `carried.py` lists them, and sorts a loop's phis into them."""

from collections.abc import Callable
from functools import partial
from typing import Final, NamedTuple

from lowtide.ir import idioms, ops, vectors
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.processor import Processor
from lowtide.ir.types import I1, I32, LANE_TYPES, Type, vector
from lowtide.ir.walks import post_order
from lowtide.opt.vectoriser.masks import count_lanes
from lowtide.opt.vectoriser.ranges import Ranges
from lowtide.opt.vectoriser.refusal import Refusal
from lowtide.opt.vectoriser.tree import Carried, Nest, both, choice, tallied
from lowtide.opt.vectoriser.values import Values

State = list[Node]  # what an emitted loop carries from one round to the next

# The operations that may be taken in any order, and those that subtract with the same effect.
_COMBINING: Final = {op: op for op in (ops.ADD, ops.MUL, ops.AND, ops.OR, ops.XOR, ops.FADD, ops.FMUL)}
_COMBINING.update({ops.SUB: ops.ADD, ops.FSUB: ops.FADD})
# The comparison that each of these is built from, and whether it keeps the lesser.
EXTREMES: Final = {
    ops.SMIN: (ops.SLT, True),
    ops.SMAX: (ops.SLT, False),
    ops.UMIN: (ops.ULT, True),
    ops.UMAX: (ops.ULT, False),
}


class Recurrence:
    """Some carried values, and how they are kept in a state of `size` nodes while the loop has lanes."""

    size = 1
    may_be_masked = True

    def __init__(self, nest: Nest, carried: list[Carried]) -> None:
        self.nest = nest
        self.b = nest.builder
        self.graph = nest.builder.graph
        self.carried = carried

    def spread(self, scalars: list[Node], lanes: int) -> State:
        """The state in which the values are these."""
        return scalars

    def resized(self, state: State, lanes: int) -> State:
        """The same state for another number of lanes."""
        return self.spread(self.gathered(state), lanes)

    def gathered(self, state: State) -> list[Node]:
        """The values in a state."""
        return state

    def begin_trip(self, values: Values, state: Callable[[], State]) -> None:
        """Define the phis, for the statements that use them."""
        for place, carried in enumerate(self.carried):
            values.defer(carried.phi, partial(self._phi, state, place))

    def _phi(self, state: Callable[[], State], place: int, values: Values) -> Node:
        return self.current(values, state(), place)

    def current(self, values: Values, state: State, place: int) -> Node:
        """What one of the phis is in each lane."""
        return state[place]

    def advanced(self, values: Values, state: State) -> State:
        """The state after the lanes' trips."""
        raise NotImplementedError

    def vector_values(self) -> list[Node]:
        """The expressions that it needs in every lane."""
        return [carried.next for carried in self.carried]

    def splat(self, scalar: Node, lanes: int) -> Node:
        if scalar.type not in LANE_TYPES:
            raise Refusal(f"vectors cannot hold {scalar.type}")
        return vectors.splat(self.graph, scalar, lanes)


class Delayed(Recurrence):
    """The state is the last round's next values."""

    may_be_masked = False

    def __init__(self, nest: Nest, carried: Carried) -> None:
        super().__init__(nest, [carried])

    def spread(self, scalars: list[Node], lanes: int) -> State:
        return [self.splat(scalars[0], lanes)]

    def gathered(self, state: State) -> list[Node]:
        return [vectors.lane(self.graph, state[0], state[0].type.lanes - 1)]

    def current(self, values: Values, state: State, place: int) -> Node:
        [latest], lanes = self.advanced(values, state), values.lanes
        return vectors.shuffle(self.graph, state[0], latest, range(lanes - 1, 2 * lanes - 1))

    def advanced(self, values: Values, state: State) -> State:
        if values.mask is not None:
            raise Refusal("a value from the trip before cannot be kept under a mask")
        return [values.vector(self.carried[0].next)]


# Reductions.


class Step(NamedTuple):
    """A trip makes a phi into `op(phi, term)`, where the term does not need the phi."""

    op: int
    term: Node
    flags: int = 0

    def combined(self, b: Builder, x: Node, y: Node) -> Node:
        if self.op in EXTREMES:
            less, is_least = EXTREMES[self.op]
            return (idioms.minimum if is_least else idioms.maximum)(b, less, x, y)
        return b.binary(self.op, x, y, self.flags)

    def terms(self, b: Builder, values: Values) -> Node:
        """The term in each lane that is running, and in the others what changes nothing."""
        terms = values.vector(self.term)
        if self.op == ops.ADD:
            return zeroed(b, values.mask, terms)
        return terms if values.mask is None else b.select(values.mask, terms, neutral(b, self.op, terms.type))


def step_of(nest: Nest, carried: Carried) -> Step | None:
    """Follow the next value back to the phi. Every operation on the way must be of one kind, or a choice."""
    b, phi = nest.builder, carried.phi
    chain = [carried.next]
    for node in chain:
        if node is not phi:
            onward = [x for x in node.inputs if phi in nest.sources(x)]
            if node.op == ops.SELECT:
                is_step = onward == node.inputs[1:]
            else:
                is_step = node.op in _COMBINING and len(onward) == 1
                is_step = is_step and (_COMBINING[node.op] == node.op or onward[0] is node.inputs[0])
            if not is_step or (node.op != ops.SELECT and node.type.is_float and not node.flags & ops.REASSOC):
                return None
            chain += [x for x in onward if x not in chain]
    steps = [node for node in chain if node.op in _COMBINING]
    kinds, flags = {_COMBINING[node.op] for node in steps}, ops.REASSOC | ops.CONTRACT
    if len(kinds) != 1:
        return None
    for node in steps:
        flags &= node.flags
    op = kinds.pop()
    terms = {phi: neutral(b, op, phi.type)}
    return Step(op, _term(b, carried.next, Step(op, terms[phi], flags), chain, terms), flags)


def _term(b: Builder, node: Node, nothing: Step, chain: list[Node], terms: dict[Node, Node]) -> Node:
    """What a node of the chain would be if the phi were neutral."""
    if node in chain and node not in terms:
        inputs = [_term(b, x, nothing, chain, terms) for x in node.inputs]
        if node.op == ops.SELECT:
            terms[node] = choice(b, inputs[0], inputs[1], inputs[2])
        elif node.op == nothing.op and nothing.term in inputs:
            terms[node] = inputs[inputs[0] is nothing.term]
        elif node.op == ops.FSUB and inputs[0] is nothing.term:
            terms[node] = b.unary(ops.FNEG, inputs[1])
        else:
            terms[node] = b.binary(node.op, inputs[0], inputs[1], nothing.flags)
    return terms.get(node, node)


def neutral(b: Builder, op: int, type_: Type) -> Node:
    """The operand that changes nothing."""
    if op == ops.FADD or op == ops.FMUL:
        return idioms.float_const(b, type_, -0.0 if op == ops.FADD else 1.0)
    greatest = type_.mask >> 1
    values = {ops.MUL: 1, ops.AND: -1, ops.UMIN: -1, ops.SMIN: greatest, ops.SMAX: ~greatest}
    return b.const(type_, values.get(op, 0))


class Reduction(Recurrence):
    """The state is the first value, and a vector of shares. Integers have only one register of those."""

    size = 2

    def __init__(self, nest: Nest, carried: Carried, step: Step, processor: Processor) -> None:
        super().__init__(nest, [carried])
        self.step = step
        type_ = carried.phi.type
        self._most_lanes = max(2, processor.vector_bits // type_.bits) if type_.is_integer else 1 << 16

    def vector_values(self) -> list[Node]:
        """A sum's terms may be added in groups as they are widened, so they count at their own width."""
        term = self.step.term
        tests: list[Node] = []
        while term.op == ops.SELECT and term.inputs[2].is_const(0):
            term, tests = term.inputs[1], [*tests, term.inputs[0]]
        if _is_extension(term) and _is_widened(term.inputs[0]):
            term = term.inputs[0]
        parts = term.inputs if term.op == ops.MUL and _is_widened(term) else [term]
        return tests + [x.inputs[0] if self.step.op == ops.ADD and _is_extension(x) else x for x in parts]

    def spread(self, scalars: list[Node], lanes: int) -> State:
        return [scalars[0], self.splat(neutral(self.b, self.step.op, scalars[0].type), min(lanes, self._most_lanes))]

    def resized(self, state: State, lanes: int) -> State:
        return [state[0], self._folded(state[1], min(lanes, self._most_lanes))]

    def _folded(self, shares: Node, lanes: int) -> Node:
        graph = self.graph
        while shares.type.lanes > lanes:
            half = shares.type.lanes // 2
            shares = self.step.combined(self.b, *[vectors.extract(graph, shares, start, half) for start in (0, half)])
        picks = [min(n, shares.type.lanes) for n in range(lanes)]
        return vectors.shuffle(graph, shares, neutral(self.b, self.step.op, shares.type), picks)

    def gathered(self, state: State) -> list[Node]:
        return [self.step.combined(self.b, state[0], idioms.reduce_lanes(self.b, state[1], self.step.combined))]

    def advanced(self, values: Values, state: State) -> State:
        b, (first, shares), terms = self.b, state, self.step.terms(self.b, values)
        if self._is_added_before_widening(terms, 2 * shares.type.lanes):
            narrow = terms.inputs[0]
            groups = self.graph.pure(ops.PARTIAL_SUMS, vector(I32, 2 * shares.type.lanes), [narrow])
            terms = b.convert(terms.op, groups, terms.type)
        if self.step.op == ops.ADD and terms.type is not shares.type:
            terms = self.graph.pure(ops.PARTIAL_SUMS, shares.type, [terms])
        return [first, self.step.combined(b, shares, self._folded(terms, shares.type.lanes))]

    def _is_added_before_widening(self, terms: Node, lanes: int) -> bool:
        """Whether a round's terms are so small that they can be added at 32 bits, to leave so many lanes."""
        if self.step.op != ops.ADD or not _is_extension(terms) or terms.inputs[0].type.lane is not I32:
            return False
        least, greatest = Ranges(self.nest).interval(self.step.term)
        return terms.type.lanes > lanes and max(-least, greatest) * terms.type.lanes < 1 << 31


def zeroed(b: Builder, mask: Node | None, term: Node) -> Node:
    """An integer vector with zero in the lanes that are masked off. That is done before it is widened."""
    if term.op == ops.SELECT and term.inputs[2].is_const(0):
        return zeroed(b, both(b, mask, term.inputs[0]), term.inputs[1])
    if mask is None:
        return term
    if _is_extension(term):
        return b.convert(term.op, zeroed(b, mask, term.inputs[0]), term.type)
    if term.op == ops.MUL and _is_widened(term):
        return b.mul(zeroed(b, mask, term.inputs[0]), term.inputs[1])
    return b.select(mask, term, b.const(term.type, 0))


def _is_widened(term: Node) -> bool:
    return _is_extension(term.inputs[0] if term.op == ops.MUL else term)


def _is_extension(node: Node) -> bool:
    return node.op == ops.ZEXT or node.op == ops.SEXT


def multiplier_of(nest: Nest, carried: Carried) -> int | None:
    """The constant `c` if a trip makes an integer phi into `c * phi`, plus what does not need the phi."""
    phi = carried.phi
    known = {phi: 1}
    for node in post_order(
        [carried.next], lambda user: [x for x in user.inputs if x is not phi and phi in nest.sources(x)]
    ):
        if node.op == ops.ADD or node.op == ops.SUB:
            x, y = [known.get(operand, 0) for operand in node.inputs]
            known[node] = x + y if node.op == ops.ADD else x - y
        elif node.op in (ops.MUL, ops.SHL) and node.inputs[1].op == ops.CONST:
            amount = node.inputs[1].value
            known[node] = known[node.inputs[0]] * (amount if node.op == ops.MUL else 1 << amount % 64)
        else:
            return None
    return known[carried.next]


class Polynomial(Recurrence):
    """The state is a vector of shares. Each has yet to be multiplied once for every lane after its own."""

    may_be_masked = False

    def __init__(self, nest: Nest, carried: Carried, multiplier: int) -> None:
        super().__init__(nest, [carried])
        self._multiplier = multiplier
        self._term = nest.substituted(carried.next, {carried.phi: self.b.const(carried.phi.type, 0)})

    def vector_values(self) -> list[Node]:
        return [self._term, self.carried[0].phi]

    def _power(self, exponent: int) -> int:
        return pow(self._multiplier, exponent, 1 << 64)

    def spread(self, scalars: list[Node], lanes: int) -> State:
        zeros = self.splat(self.b.const(scalars[0].type, 0), lanes)
        return [vectors.shuffle(self.graph, zeros, self.splat(scalars[0], lanes), range(1, lanes + 1))]

    def gathered(self, state: State) -> list[Node]:
        [shares] = state
        weights = vectors.constant(self.graph, shares.type, list(map(self._power, range(shares.type.lanes)))[::-1])
        return [idioms.reduce_lanes(self.b, self.b.mul(shares, weights), Builder.add)]

    def advanced(self, values: Values, state: State) -> State:
        if values.mask is not None:
            raise Refusal("a hash cannot be kept under a mask")
        return [self.b.add(self.b.mul(state[0], self._power(values.lanes)), values.vector(self._term))]


class Flag(Recurrence):
    """The state is the first value, and a mask of the lanes that have set it."""

    size = 2

    def __init__(self, nest: Nest, carried: Carried, condition: Node, value: Node) -> None:
        super().__init__(nest, [carried])
        self.condition = condition
        self._value = value

    def vector_values(self) -> list[Node]:
        return [self.condition]

    def spread(self, scalars: list[Node], lanes: int) -> State:
        return [scalars[0], self.b.const(vector(I1, lanes), 0)]

    def gathered(self, state: State) -> list[Node]:
        was_set = self.graph.pure(ops.ANY, I1, [state[1]])
        return [self.b.select(was_set, Values(self.nest).of(self._value), state[0])]

    def advanced(self, values: Values, state: State) -> State:
        return [state[0], self.b.or_(state[1], both(self.b, values.mask, values.vector(self.condition)))]


# Values that each lane needs from those before it.


class Scan(Recurrence):
    """The state is the total so far: a scalar if it counts the trips on which a `condition` holds, or else a splat."""

    def __init__(self, nest: Nest, carried: Carried, step: Step) -> None:
        super().__init__(nest, [carried])
        self._step = step
        self.condition = tallied(self.b, step.term) if step.op == ops.ADD else None

    def vector_values(self) -> list[Node]:
        return [self.condition or self.carried[0].next]

    def spread(self, scalars: list[Node], lanes: int) -> State:
        return scalars if self.condition else [self.splat(scalars[0], lanes)]

    def gathered(self, state: State) -> list[Node]:
        return state if self.condition else [vectors.lane(self.graph, state[0], 0)]

    def begin_trip(self, values: Values, state: Callable[[], State]) -> None:
        super().begin_trip(values, state)
        [carried] = self.carried
        values.defer(carried.next, lambda inner: self._totals(inner, state()))
        if self.condition is not None:
            values.tallies[carried.phi] = self.condition, lambda: state()[0]

    def _shifted(self, before: Node, x: Node, distance: int) -> Node:
        lanes = x.type.lanes
        return vectors.shuffle(self.graph, before, x, range(lanes - distance, 2 * lanes - distance))

    def _prefixes(self, values: Values) -> Node:
        """Each lane's term combined with those before it, by shifts of one lane, two, four and so on."""
        prefixes, distance = self._step.terms(self.b, values), 1
        nothing = neutral(self.b, self._step.op, prefixes.type)
        while distance < values.lanes:
            prefixes = self._step.combined(self.b, prefixes, self._shifted(nothing, prefixes, distance))
            distance *= 2
        return prefixes

    def _totals(self, values: Values, state: State) -> Node:
        return self._step.combined(self.b, values.spread(state[0]), self._prefixes(values))

    def current(self, values: Values, state: State, place: int) -> Node:
        if self._step.op == ops.ADD:
            return self.b.sub(self._totals(values, state), self._step.terms(self.b, values))
        return self._shifted(state[0], self._totals(values, state), 1)

    def advanced(self, values: Values, state: State) -> State:
        b, lanes = self.b, values.lanes
        if self.condition is None:
            whole = vectors.rearrange(self.graph, self._prefixes(values), [lanes - 1] * lanes)
            return [self._step.combined(b, state[0], whole)]
        count = count_lanes(b, both(b, values.mask, values.vector(self.condition)))
        return [b.add(state[0], b.resize(count, state[0].type))]


class Serial(Recurrence):
    """The state is the values themselves. Whatever does not need them is still computed in vectors."""

    def __init__(self, nest: Nest, carried: list[Carried]) -> None:
        super().__init__(nest, carried)
        self.size = len(carried)
        self.phis = [each.phi for each in carried]

    def _states(self, values: Values, state: State) -> list[State]:
        """The values before each lane's trip, and after the last."""
        states = [state]
        for lane in range(values.lanes):
            known = dict(zip(self.phis, states[-1], strict=True))
            nexts = [self._in_lane(values, carried.next, lane, known) for carried in self.carried]
            if values.mask is not None and lane:
                runs = vectors.lane(self.graph, values.mask, lane)
                nexts = [self.b.select(runs, x, y) for x, y in zip(nexts, states[-1], strict=True)]
            states.append(nexts)
        return states

    def _in_lane(self, values: Values, node: Node, lane: int, known: dict[Node, Node]) -> Node:
        if node not in known:
            if node.inputs and not self.nest.sources(node).isdisjoint(self.phis):
                inputs = [self._in_lane(values, x, lane, known) for x in node.inputs]
                known[node] = self.graph.pure_like(node, inputs, node.flags)
            else:
                value = values.of(node)
                known[node] = vectors.lane(self.graph, value, lane) if value.type.is_vector else value
        return known[node]

    def current(self, values: Values, state: State, place: int) -> Node:
        values.vector_type(state[place].type)
        return vectors.build(self.graph, [each[place] for each in self._states(values, state)[:-1]])

    def advanced(self, values: Values, state: State) -> State:
        return self._states(values, state)[-1]
