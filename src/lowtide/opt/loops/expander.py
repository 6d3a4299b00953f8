"""Turn the forms of scalar evolution into nodes: their values, and tests of conditions on them.

All that it builds floats, so it needs no place in a block, and what is not used is swept away.
"""

from typing import Final

from lowtide.analysis.forms import Form, Index, Quotient, Variable
from lowtide.analysis.inequalities import Interval, interval_of, natural_interval, strongest
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, I64, PTR, Type

SAFE_BITS: Final = 61  # terms that together have no more bits than this can be compared with no overflow
LARGEST_FACTOR: Final = 1 << 48


class Expander:
    """`values` gives the node for each index that the forms have, and for any symbol that is to be replaced."""

    def __init__(self, builder: Builder, values: dict[Variable, Node] | None = None) -> None:
        self._b = builder
        self.values: dict[Variable, Node] = {} if values is None else values

    def value(self, form: Form, type_: Type = I64) -> Node:
        """The form, modulo the size of the type. Outer indices are added first, so that partial sums can be hoisted."""
        b = self._b
        if type_ is not PTR:
            return self._sum(None, form, type_)
        for symbol in form.symbols():
            if symbol.type is PTR and form.terms.get((symbol,)) == 1:
                return self._sum(self.values.get(symbol, symbol), form - Form.of(symbol), I64)
        return b.from_bits(self._sum(None, form, I64), PTR)

    def _sum(self, total: Node | None, form: Form, type_: Type) -> Node:
        """A form's value, added to `total` if there is one."""
        b, moving = self._b, []
        for index in reversed(form.indices()):
            moving.append((index, form.coefficient(index)))
            form = form.without(index)
        for monomial, factor in sorted(form.terms.items(), key=lambda term: term[1] < 0):
            product = self._variable(monomial[0], type_)
            for variable in monomial[1:]:
                product = b.mul(product, self._variable(variable, type_))
            total = self._add(total, product, factor)
        for index, stride in reversed(moving):
            if stride.is_constant:
                total = self._add(total, self._variable(index, type_), stride.constant)
            else:
                total = self._add(total, b.mul(self._variable(index, type_), self._sum(None, stride, type_)), 1)
        if total is None:
            return b.const(type_, form.constant)
        return self._add(total, b.const(type_, form.constant), 1) if form.constant else total

    def _add(self, total: Node | None, term: Node, factor: int) -> Node:
        """A multiple of a term, added to `total` if there is one."""
        b = self._b
        if total is not None and total.type is not PTR and factor < 0:
            return b.sub(total, self._add(None, term, -factor))
        scaled = term if factor == 1 else b.mul(term, factor)
        if total is None or scaled.is_const(0):
            return total or scaled
        return b.offset(total, scaled) if total.type is PTR else b.add(total, scaled)

    def _variable(self, variable: Variable, type_: Type) -> Node:
        b = self._b
        if isinstance(variable, Index):
            node = self.values[variable]
        elif isinstance(variable, Quotient):
            node = b.binary(ops.UDIV, self.value(variable.numerator), variable.divisor)
        else:
            node = self.values.get(variable, variable)
        return b.resize(b.to_bits(node), type_, signed=True)

    def test(self, conditions: list[Form]) -> Node:
        """An i1 that is true only if every form is at least zero."""
        tests = self.tests(conditions)
        result = tests[0] if tests else self._b.const(I1, 1)
        for test in tests[1:]:
            result = self._b.and_(result, test)
        return result

    def tests(self, conditions: list[Form]) -> list[Node]:
        """Comparisons that all hold only if every form is at least zero.

        They are made in 64 bits. So where a form could overflow those, they also ask that its variables are
        small, which in a product of two means below about 2**28.
        """
        b, conditions = self._b, strongest(conditions)
        if any(abs(factor) > LARGEST_FACTOR for condition in conditions for factor in condition.terms.values()):
            return [b.const(I1, 0)]
        intervals: dict[Variable, Interval] = {}
        limited = self._limit_variables(conditions, intervals)
        tests = []
        for (bits, may_be_negative), variables in limited.items():
            union: Node | None = None
            for variable in variables:
                node = self._variable(variable, I64)
                node = b.add(node, 1 << bits) if may_be_negative else node
                union = node if union is None else b.or_(union, node)
            assert union is not None
            tests.append(b.binary(ops.ULT, union, 1 << bits + may_be_negative))
        for condition in conditions:
            least, greatest = interval_of(condition, intervals)
            if greatest < 0:
                return [b.const(I1, 0)]
            if least < 0:
                tests.append(self._compare(condition))
        return tests

    def _compare(self, condition: Form) -> Node:
        """The terms that are subtracted go on one side, and the rest on the other."""
        added = {monomial: factor for monomial, factor in condition.terms.items() if factor > 0}
        subtracted = {monomial: -factor for monomial, factor in condition.terms.items() if factor < 0}
        if added:
            return self._b.binary(
                ops.SLE, self.value(Form(-condition.constant, subtracted)), self.value(Form(0, added))
            )
        return self._b.binary(ops.SLE, self.value(Form(0, subtracted)), condition.constant)

    def _limit_variables(
        self, conditions: list[Form], intervals: dict[Variable, Interval]
    ) -> dict[tuple[int, bool], list[Variable]]:
        """Choose how many bits each variable may have, and note what that leaves in `intervals`.

        Gives those that must be tested, by their bits and whether they may be negative.
        """
        allowed: dict[Variable, int] = {}
        non_negative: set[Variable] = set()
        for condition in conditions:
            variables = condition.variables()
            if len(condition.terms) == condition.degree == 1 and not isinstance(variables[0], Index):
                if condition.constant <= 0 < condition.terms[(variables[0],)]:
                    non_negative.add(variables[0])
                continue
            spare = SAFE_BITS - (len(condition.terms) - 1).bit_length()
            for monomial, factor in condition.terms.items():
                least, greatest = interval_of(Form(0, {monomial: factor}), intervals)
                if max(-least, greatest) > 1 << spare:
                    bits = (spare - (abs(factor) - 1).bit_length()) // len(monomial)
                    for variable in monomial:
                        allowed[variable] = min(bits, allowed.get(variable, bits))
        limited: dict[tuple[int, bool], list[Variable]] = {}
        for variable, bits in allowed.items():
            least, greatest = natural_interval(variable)
            if max(-least, greatest) > 1 << bits:
                is_address = isinstance(variable, Node) and variable.type is PTR
                may_be_negative = least < 0 and variable not in non_negative and not is_address
                intervals[variable] = -(1 << bits) if may_be_negative else 0, (1 << bits) - 1
                limited.setdefault((bits, may_be_negative), []).append(variable)
        return limited

    def apart(self, first: Form, first_size: Form, second: Form, second_size: Form) -> Node:
        """An i1 that says that two ranges of bytes do not overlap. Their sizes must be known to be below 2**63."""
        b = self._b
        total = first_size + second_size - 1
        return b.binary(ops.ULE, self.value(total), self.value(second - first + second_size - 1))
