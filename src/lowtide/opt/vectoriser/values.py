"""The values of a tree's expressions in one emitted copy of its statements.

A value that is the same in every lane is a scalar, and any other is a vector. A form is taken apart further, into
what is uniform, what moves by a stride from lane to lane, and the rest.
"""

from collections.abc import Callable
from functools import reduce
from typing import Final

from lowtide.analysis.forms import ZERO, Form, Index, Variable
from lowtide.ir import ops, vectors
from lowtide.ir.graph import Block, Node
from lowtide.ir.types import I1, I64, LANE_TYPES, PTR, Type, vector
from lowtide.opt.loops.expander import Expander
from lowtide.opt.vectoriser.refusal import NEEDS_THE_TRIP_BEFORE, Refusal
from lowtide.opt.vectoriser.tree import Nest, Source, both, choice

_SCALES: Final = (1, 2, 4, 8)  # by which an address multiplies for little or nothing
_PROMISES: Final = ops.NSW | ops.NUW | ops.NONZERO  # which a lane that is masked off may break


class Counters:
    """The multiples of an innermost loop's index that its addresses need, each as a phi of its own."""

    def __init__(self, nest: Nest, index: Index, header: Block, first: Node, step: int, unit: int) -> None:
        """The index is `first` in the first round. `unit` is the stride that most suits the loop's own test."""
        self._b = nest.builder
        self._ahead = nest.ahead
        self.index = index
        self._header = header
        self._first = first
        self._step = step
        self.unit = unit
        self._phis: dict[Form, Node] = {}

    def times(self, stride: Form) -> Node:
        """The index times a stride that is invariant in the nest."""
        b, scale = self._b, stride.constant // self.unit
        if stride.is_constant and scale > 1 and scale in _SCALES and not stride.constant % self.unit:
            return b.shl(self.times(Form(self.unit)), scale.bit_length() - 1)
        if stride not in self._phis:
            expander = Expander(b, dict(self._ahead))
            self._phis[stride] = phi = b.graph.phi(self._header, I64, [b.mul(self._first, expander.value(stride))])
            b.graph.add_input(phi, b.add(phi, expander.value(stride * self._step)))
        return self._phis[stride]


class Values:
    """The value map of one copy."""

    def __init__(self, nest: Nest) -> None:
        self.nest = nest
        self._b = nest.builder
        self.lanes = 1
        self.lane_index: Index | None = None  # that of the loop whose trips the lanes are
        self.varying: set[Source] = set()  # what differs from lane to lane
        self.mask: Node | None = None  # the lanes that are running, of which there is at least one
        self.leading: Node | None = None  # how many those are, if they are the first ones
        self.counters: Counters | None = None
        # For a phi that counts the trips on which a condition holds: that condition, and the phi in the first lane.
        self.tallies: dict[Node, tuple[Node, Callable[[], Node]]] = {}
        self._indices: dict[Index, tuple[Node, int]] = {}  # each in the first lane, as a value and a constant to add
        self._leaves: dict[Node, Node] = {}
        self._deferred: dict[Node, Callable[[Values], Node]] = {}
        self._memo: dict[Node, Node] = {}

    def inner(self) -> "Values":
        """A map for some statements inside, whose definitions this one does not see."""
        values = Values(self.nest)
        values.lanes, values.lane_index, values.varying = self.lanes, self.lane_index, self.varying
        values.mask, values.leading, values.counters = self.mask, self.leading, self.counters
        values._indices, values._leaves = dict(self._indices), dict(self._leaves)
        values._deferred, values._memo, values.tallies = dict(self._deferred), dict(self._memo), dict(self.tallies)
        return values

    def set_index(self, index: Index, value: Node, offset: int = 0) -> None:
        self._indices[index] = value, offset

    def define(self, leaf: Node, value: Node) -> None:
        if leaf in self._leaves:
            self._memo.clear()
        self._leaves[leaf] = value

    def defer(self, leaf: Node, compute: Callable[["Values"], Node]) -> None:
        """Define a leaf by a function that builds only floating nodes, and may need leaves that are yet to come."""
        self._leaves.pop(leaf, None)
        self._deferred[leaf] = compute

    # Expressions.

    def of(self, node: Node) -> Node:
        known = self._leaves.get(node) or self._memo.get(node)
        if known is None:
            known = self._memo[node] = self._computed(node)
        return known

    def vector(self, node: Node) -> Node:
        return self.spread(self.of(node))

    def spread(self, value: Node) -> Node:
        if value.type.is_vector:
            return value
        return vectors.splat(self._b.graph, value, self.vector_type(value.type).lanes)

    def vector_type(self, lane: Type) -> Type:
        if lane not in LANE_TYPES:
            raise Refusal(f"vectors cannot hold {lane}")
        return vector(lane, self.lanes)

    def mask_under(self, guard: Node | None) -> Node | None:
        """The lanes that are running and in which a guard holds. There may be none."""
        return self.mask if guard is None else both(self._b, self.mask, self.vector(guard))

    def _computed(self, node: Node) -> Node:
        b, forms = self._b, self.nest.forms
        if node in forms:
            return self.form(forms[node], node.type)
        if node in self._deferred:
            compute = self._deferred.pop(node)  # so that a value which needs itself is refused
            value = compute(self)
            self._deferred[node] = compute
            return value
        if self.nest.is_outside(node):
            return node
        if node.pinned or not node.inputs:
            raise Refusal(NEEDS_THE_TRIP_BEFORE)
        if node.op == ops.TRUNC and node.inputs[0] in forms and node.type is not I1:
            return self.form(forms[node.inputs[0]], node.type)
        inputs = [self.of(x) for x in node.inputs]
        if not any(x.type.is_vector for x in inputs):
            return b.graph.pure_like(node, inputs, node.flags)
        inputs = [self.spread(x) for x in inputs]
        if node.op == ops.SELECT:
            return choice(b, inputs[0], inputs[1], inputs[2])
        return b.graph.pure(node.op, self.vector_type(node.type), inputs, node.flags & ~_PROMISES, node.aux)

    # Forms.

    def split(self, form: Form) -> tuple[Form, Form, Form]:
        """The part of a form that is affine in the lane, that part's stride, and the rest."""
        if self.lane_index is None:
            return form, ZERO, ZERO
        irregular = {}
        for monomial, factor in form.terms.items():
            varies = any(isinstance(x, Node) and self.of(x).type.is_vector for x in monomial)
            if varies or monomial.count(self.lane_index) > 1:
                irregular[monomial] = factor
        rest = Form(0, irregular)
        return form - rest, (form - rest).coefficient(self.lane_index), rest

    def form(self, form: Form, type_: Type) -> Node:
        affine, stride, rest = self.split(form)
        first = self.in_first_lane(affine, type_)
        if stride.is_zero and rest.is_zero:
            return first
        offsets = self.offsets(stride, rest, I64 if type_ is PTR else type_)
        return self._b.offset(self.spread(first), offsets) if type_ is PTR else self._b.add(self.spread(first), offsets)

    def offsets(self, stride: Form, rest: Form, type_: Type) -> Node:
        """How far each lane's value is from the first lane's affine part."""
        b, terms = self._b, []
        if stride.is_constant and stride.constant:
            terms.append(self.lane_numbers(type_, stride.constant))
        elif stride.terms:
            terms.append(b.mul(self.lane_numbers(type_), self.spread(self.in_first_lane(stride, type_))))
        for monomial, factor in rest.terms.items():
            product = reduce(b.mul, [self._variable(variable, type_) for variable in monomial])
            terms.append(product if factor == 1 else b.mul(product, factor))
        return reduce(b.add, terms)

    def lane_numbers(self, type_: Type, factor: int = 1) -> Node:
        return vectors.constant(self._b.graph, self.vector_type(type_), [factor * n for n in range(self.lanes)])

    def _variable(self, variable: Variable, type_: Type) -> Node:
        if isinstance(variable, Node):
            return self._b.resize(self._b.to_bits(self.vector(variable)), type_, signed=True)
        return self.spread(self.form(Form.of(variable), type_))

    def in_first_lane(self, form: Form, type_: Type) -> Node:
        """The value of a form whose symbols are uniform."""
        known: dict[Variable, Node] = dict(self.nest.ahead)
        known.update([(symbol, self.of(symbol)) for symbol in form.symbols()])
        for index in form.indices():
            known[index], offset = self._indices[index]
            form = form.substituted(index, Form.of(index) + offset) if offset else form
        b, expander, counters = self._b, Expander(self._b, known), self.counters
        if type_ is not PTR or counters is None:
            return expander.value(form, type_)
        stride = form.coefficient(counters.index)
        if stride.is_zero or not all(map(self.nest.is_outside, stride.symbols())) or stride.indices():
            return expander.value(form, type_)
        start = expander.value(form.without(counters.index) - form.constant, PTR)
        return b.offset(b.offset(start, counters.times(stride)), form.constant)
