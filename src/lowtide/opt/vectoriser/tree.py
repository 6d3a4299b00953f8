"""The loop tree: a nest as loops that hold lists of statements, which is easy to rearrange and to give lanes.

Note [The loop tree]
There are no branches. Each statement has a guard, which is the condition under which it runs, and a phi where
paths meet has become a select. Pure values stay floating nodes of the graph, and are called expressions here. Their
leaves are values from outside the nest, and these, which the tree defines:

    the value of a load or of an operation    after that statement, in the same loop or in one inside it
    the `phi` of a carried value              inside its loop
    its `result`, and a loop's `reached`      after that loop
    a placeholder in `Nest.forms`             wherever the indices and symbols of its form are; counters are these

A leaf whose statement did not run may be anything. The symbols of the tree's forms are expressions too. An index
keeps its meaning wherever its loop is moved or copied to, so interchange and distribution rewrite no expression, and
tiling only changes a loop's `start` and `stop`. Whoever changes the tree, or gives a loop stages, answers for the
dependences through memory. The emitter sees to the values.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

from lowtide.analysis.aliasing import UNBOUNDED, Location
from lowtide.analysis.dependence import Reference
from lowtide.analysis.evolution import ScalarEvolution
from lowtide.analysis.forms import ZERO, Form, Index, Variable
from lowtide.ir import ops
from lowtide.ir.attributes import AccessTag, SourceLine
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import I1, I64, PTR, Type

Source = Node | Index  # a leaf that the tree defines, or the index of one of its loops
Change = Callable[[Node], Node]

_NO_SOURCES: Final[frozenset[Source]] = frozenset()


class Statement:
    """Something that runs in its turn, if its guard holds or it has none."""

    def __init__(self, guard: Node | None, line: SourceLine | None) -> None:
        self.guard = guard
        self.line = line

    def reads(self) -> list[Node | Form]:
        """The expressions and forms that it needs, apart from those of the statements inside it."""
        return [] if self.guard is None else [self.guard]

    def defines(self) -> list[Node]:
        """The leaves that the statements after it may use."""
        return []

    def rewrite(self, change: Change) -> None:
        """Replace each of its own expressions. Its forms stay as they are."""
        self.guard = None if self.guard is None else change(self.guard)


class Access(Statement):
    """A load, which defines the leaf `value`, or a store of the expression `value`."""

    def __init__(self, is_store: bool, address: Form, value: Node, alignment: int, guard: Node | None = None) -> None:
        super().__init__(guard, None)
        self.is_store = is_store
        self.address = address
        self.value = value
        self.alignment = alignment
        self.tag: AccessTag | None = None
        self.reference: Reference | None = None  # for dependence analysis: as it was in the source, if it is affine

    @property
    def size(self) -> int:
        return store_size(self.value.type)

    @property
    def region(self) -> Location | None:
        """All that it may touch on any trip, if it is known which pointer its address is derived from."""
        pointers = [x for x in self.address.symbols() if x.type is PTR and x.op != ops.FORWARD]
        return Location(pointers[0], UNBOUNDED, self.tag) if len(pointers) == 1 else None

    def reads(self) -> list[Node | Form]:
        return [*super().reads(), self.address, *([self.value] if self.is_store else [])]

    def defines(self) -> list[Node]:
        return [] if self.is_store else [self.value]

    def rewrite(self, change: Change) -> None:
        super().rewrite(change)
        if self.is_store:
            self.value = change(self.value)


class Operation(Statement):
    """What the pinned node `model` does, to other operands: a division, or a fill or copy of memory."""

    def __init__(self, model: Node, operands: list[Node], value: Node | None, guard: Node | None = None) -> None:
        super().__init__(guard, model.line)
        self.model = model
        self.operands = operands
        self.value = value

    def reads(self) -> list[Node | Form]:
        return [*super().reads(), *self.operands]

    def defines(self) -> list[Node]:
        return [] if self.value is None else [self.value]

    def rewrite(self, change: Change) -> None:
        super().rewrite(change)
        self.operands = [change(operand) for operand in self.operands]


class Exit(Statement):
    """An early exit from the outermost loop, which the plain version is left to take.

    If the guard holds on any trip of a round, the loop ends as it was before that round. So no store may come first.
    """

    def __init__(self, guard: Node | None, line: SourceLine | None, is_check: bool = False) -> None:
        super().__init__(guard, line)
        self.is_check = is_check  # whether it is a failure, which is not expected


class Carried:
    """A value that is `first` on a loop's first trip, and then what `next` was on the trip before.

    `result` is what `next` was on the last trip, or `first` if there was none.
    """

    def __init__(self, phi: Node, first: Node, next_: Node, result: Node) -> None:
        self.phi = phi
        self.first = first
        self.next = next_
        self.result = result


class Stage(NamedTuple):
    """One emitted loop. A round of it makes `lanes * jam` trips, in `jam` copies of the body with so many lanes each.

    The copies are jammed: each statement is made for all of them before the next, and they share inner loops. A stage
    leaves the trips that do not fill a round to the next stage, unless it is masked, which needs a `jam` of one.
    """

    lanes: int = 1
    jam: int = 1
    is_masked: bool = False

    @property
    def step(self) -> int:
        return self.lanes * self.jam

    @property
    def finishes(self) -> bool:
        return self.is_masked or self.step == 1


class Peel(NamedTuple):
    """The first `trips` of a loop, which a stage of their own makes if a condition holds. There is at least one."""

    condition: Node
    trips: Node
    stage: Stage  # if it is masked, they fill no more than a round


class For(Statement):
    """A loop whose index runs from `start` up to `stop`, which is unsigned, not below `start`, and not included.

    A loop with no `stop` runs until it takes an `Exit`, or until `goes_on` is false at the end of a trip.
    Of the loops around a statement, only one may have lanes. The last stage must finish the trips, except in the
    loop `Nest.root`, if the plain version can resume from it.
    """

    def __init__(self, index: Index, stop: Form | None, reached: Node, guard: Node | None = None) -> None:
        super().__init__(guard, None)
        self.index = index
        self.start = ZERO
        self.stop = stop
        self.goes_on: Node | None = None
        self.reached = reached  # the index of the first trip that it did not make
        self.body: list[Statement] = []
        self.carried: list[Carried] = []
        self.stages = [Stage()]
        # With this, it goes through its stages again and again. It is the most trips for one time through, which is
        # at least one, in terms of the index of the first of them.
        self.strip: Node | None = None
        self.peel: Peel | None = None

    def reads(self) -> list[Node | Form]:
        ends = [x for x in (self.start, self.stop, self.goes_on, self.strip, *(self.peel or ())[:2]) if x is not None]
        return [*super().reads(), *ends, *[x for carried in self.carried for x in (carried.first, carried.next)]]

    def defines(self) -> list[Node]:
        return [self.reached, *[carried.result for carried in self.carried]]

    def rewrite(self, change: Change) -> None:
        super().rewrite(change)
        self.goes_on = None if self.goes_on is None else change(self.goes_on)
        for carried in self.carried:
            carried.first, carried.next = change(carried.first), change(carried.next)


def walk(body: list[Statement]) -> list[Statement]:
    """Some statements and all those inside them, in the order in which they are written."""
    found: list[Statement] = []
    for statement in body:
        found.append(statement)
        if isinstance(statement, For):
            found += walk(statement.body)
    return found


def accesses_in(body: list[Statement]) -> list[Access]:
    return [statement for statement in walk(body) if isinstance(statement, Access)]


class Nest:
    """The fast version of a nest, as a tree. See Note [The loop tree]."""

    def __init__(self, builder: Builder, evolution: ScalarEvolution, varying: dict[Node, None]) -> None:
        """`varying` is the plain version's pinned nodes, and all that floats on them."""
        self.builder = builder
        self.evolution = evolution
        self._varying = varying
        self._first_new_id = builder.graph.node_count
        self.root = For(evolution.index(evolution.root), None, self.placeholder(I64))
        self.body: list[Statement] = [self.root]
        self.held: list[Access] = []  # loads that are made once, ahead of the nest, so no store may overlap them
        self.ahead: dict[Variable, Node] = {}  # what stands for those loads, and for what floats on them
        self.forms: dict[Node, Form] = {}
        # What the code after the nest uses, with an expression for each. If this is None, `root` stops short of the
        # last trip, and the plain version makes the rest.
        self.results: dict[Node, Node] | None = None
        self.resumed: list[Node] = []  # what the phis of the plain version's header are once `root` has ended
        self._placeholders: dict[tuple[Form, Type], Node] = {}
        self._sources: dict[Node, frozenset[Source]] = {}
        self._outside: set[Node] = set()

    def placeholder(self, type_: Type) -> Node:
        """A new leaf, for a statement to define."""
        return self.builder.graph.new_node(ops.FORWARD, type_, [])

    def expression(self, form: Form, type_: Type = I64) -> Node:
        """The expression whose value is a form's."""
        if form.is_constant:
            return self.builder.const(type_, form.constant)
        if (form, type_) not in self._placeholders:
            self._placeholders[form, type_] = leaf = self.placeholder(type_)
            self.forms[leaf] = form
        return self._placeholders[form, type_]

    def note_invariant(self, node: Node) -> None:
        """Say that a value is computed outside the nest, so that nothing need look inside it."""
        self._sources[node] = _NO_SOURCES
        self._outside.add(node)

    def _is_known_invariant(self, node: Node) -> bool:
        """Whether it has been noted, or is part of the code before the nest, whose expressions may be of any size."""
        return node in self._outside or (node.id < self._first_new_id and node not in self._varying)

    def is_outside(self, node: Node) -> bool:
        """Whether an expression is an ordinary value of the graph, which can be used ahead of the nest."""
        if self._is_known_invariant(node):
            return True
        if node in self.forms or self.sources(node) or not (node.pinned or all(map(self.is_outside, node.inputs))):
            return False
        self.note_invariant(node)
        return True

    def sources(self, item: Node | Form) -> frozenset[Source]:
        """The leaves and indices of the tree that an expression or a form is computed from."""
        if isinstance(item, Form):
            return _NO_SOURCES.union(item.indices(), *map(self.sources, item.symbols()))
        known = self._sources.get(item)
        if known is None:
            if item in self.forms:
                known = self.sources(self.forms[item])
            elif self._is_known_invariant(item):
                known = _NO_SOURCES
            elif item.pinned or not item.inputs:
                is_inside = item.op == ops.FORWARD or self.evolution.loops.contains(self.evolution.root, item.block)
                known = frozenset([item]) if is_inside else _NO_SOURCES
            else:
                known = _NO_SOURCES.union(*map(self.sources, item.inputs))
            self._sources[item] = known
        return known

    def dependents(self, body: list[Statement], seeds: list[Source]) -> set[Source]:
        """The seeds, and the leaves that some statements compute from them. A guard does not count."""
        flows: list[tuple[list[Node | Form | None], list[Node]]] = []
        for statement in walk(body):
            if isinstance(statement, For):
                ends = [statement.guard, statement.start, statement.stop, statement.goes_on]
                flows += [([*ends, x.first, x.next], [x.phi, x.result]) for x in statement.carried]
            else:
                flows.append(([x for x in statement.reads() if x is not statement.guard], statement.defines()))
        found, size = set(seeds), 0
        while size < len(found):
            size = len(found)
            for read, defined in flows:
                if any(x is not None and not found.isdisjoint(self.sources(x)) for x in read):
                    found.update(defined)
        return found

    def substituted(self, node: Node, known: dict[Node, Node]) -> Node:
        """An expression with some of its nodes replaced, in its forms too. `known` says which, and is added to."""
        if node not in known:
            if node in self.forms:
                known[node] = self.expression(self.substituted_form(self.forms[node], known), node.type)
            elif node.pinned or not node.inputs or self._is_known_invariant(node):
                return node
            else:
                known[node] = rebuilt(self.builder, node, [self.substituted(x, known) for x in node.inputs])
        return known[node]

    def substituted_form(self, form: Form, known: dict[Node, Node]) -> Form:
        values: dict[Variable, Form] = {}
        for symbol in form.symbols():
            new = self.substituted(symbol, known)
            if new is not symbol:
                values[symbol] = self.forms.get(new, Form.of(new)) if new.type is PTR else Form.of(new)
        return form.replaced(values) if values else form


def substitute(nest: Nest, body: list[Statement], known: dict[Node, Node]) -> None:
    """Replace some leaves, in all the expressions and forms of some statements."""
    for statement in walk(body):
        statement.rewrite(lambda node: nest.substituted(node, known))
        if isinstance(statement, Access):
            statement.address = nest.substituted_form(statement.address, known)
        elif isinstance(statement, For):
            statement.start = nest.substituted_form(statement.start, known)
            statement.stop = None if statement.stop is None else nest.substituted_form(statement.stop, known)


# Conditions. A select joins two of them, since the second may be poison where the first does not hold.


def rebuilt(b: Builder, model: Node, inputs: list[Node]) -> Node:
    """A floating node's operation on other inputs, less any condition that has become constant."""
    if model.op == ops.SELECT:
        return choice(b, inputs[0], inputs[1], inputs[2])
    if model.type is I1 and model.op in (ops.AND, ops.OR):
        for constant, other in (inputs, inputs[::-1]):
            if constant.op == ops.CONST:
                return other if constant.value == (model.op == ops.AND) else constant
    return b.graph.pure_like(model, inputs, model.flags)


def choice(b: Builder, condition: Node, if_true: Node, if_false: Node) -> Node:
    if if_true is if_false:
        return if_true
    if condition.op == ops.XOR and condition.inputs[1].is_const(1):
        return choice(b, condition.inputs[0], if_false, if_true)
    if if_true.type is condition.type and if_true.op == if_false.op == ops.CONST:
        return condition if if_true.value else negation(b, condition)
    return b.select(condition, if_true, if_false)


def negation(b: Builder, condition: Node) -> Node:
    is_negated = condition.op == ops.XOR and condition.inputs[1].is_const(1)
    return condition.inputs[0] if is_negated else b.xor(condition, 1)


def both(b: Builder, first: Node | None, second: Node) -> Node:
    if first is None or first is second:
        return second
    return choice(b, first, second, b.const(second.type, 0))


def tallied(b: Builder, value: Node) -> Node | None:
    """The condition on which an integer is one, if it is otherwise zero."""
    while value.op == ops.ZEXT:
        value = value.inputs[0]
    if value.op == ops.SELECT and value.type.is_integer and value.type is not I1:
        condition, if_true, if_false = value.inputs
        if if_true.is_const(0) and if_false.is_const(1):
            return negation(b, condition)
        return condition if if_true.is_const(1) and if_false.is_const(0) else None
    return value if value.type is I1 else None
