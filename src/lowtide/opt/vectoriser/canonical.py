"""Rewrite a single loop's carried values as kinds that lanes can carry, and put its statements in an order that suits.

Whether the new order is right is for `overlaps` to find.
"""

from typing import Final

from lowtide.analysis.forms import Form
from lowtide.ir import ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, I8, I16, I64, PTR
from lowtide.opt.vectoriser.memory import MOST_FIELDS, field_count, fields_of, fills_record
from lowtide.opt.vectoriser.promotion import Promotion
from lowtide.opt.vectoriser.ranges import Ranges
from lowtide.opt.vectoriser.recurrences import step_of
from lowtide.opt.vectoriser.selection import taking
from lowtide.opt.vectoriser.tree import (
    Access,
    Carried,
    Exit,
    Nest,
    Source,
    Statement,
    accesses_in,
    choice,
    negation,
    substitute,
    tallied,
)
from lowtide.opt.vectoriser.versioning import Version

# Each ordering of floats, and the one that differs from it only where an operand is a NaN.
_OTHERWISE_ON_NANS: Final = {ops.FOLT: ops.FULT, ops.FULT: ops.FOLT, ops.FOLE: ops.FULE, ops.FULE: ops.FOLE}


def stride_of(nest: Nest, access: Access) -> Form | None:
    """How far an address moves on each trip, if that is always the same."""
    stride = access.address.coefficient(nest.root.index)
    return stride if all(map(nest.is_outside, access.address.symbols())) and not stride.indices() else None


def _replace(nest: Nest, known: dict[Node, Node]) -> None:
    """Replace some leaves wherever the loop, or the code after it, uses them."""
    substitute(nest, [nest.root], known)
    nest.resumed = [nest.substituted(node, known) for node in nest.resumed]
    if nest.results is not None:
        nest.results = {node: nest.substituted(result, known) for node, result in nest.results.items()}


def _conditional_change(nest: Nest, carried: Carried) -> tuple[Node, Node] | None:
    """If the next value is a choice between the phi and another: when it is the other, and what that is."""
    if carried.next.op != ops.SELECT or carried.phi not in carried.next.inputs[1:]:
        return None
    condition, if_true, if_false = carried.next.inputs
    return (condition, if_true) if if_false is carried.phi else (negation(nest.builder, condition), if_false)


def assume_unit_strides(nest: Nest, version: Version) -> None:
    """A stride that only run time knows is likely to be one element or one record, unless it may be a row's length."""
    accesses, is_in_nest = accesses_in(nest.root.body), nest.evolution.root.parent is not None
    for access in accesses:
        stride = stride_of(nest, access)
        if stride is None or len(stride.terms) != 1 or stride.degree != 1 or stride.constant or not stride.symbols():
            continue
        [factor], [symbol] = stride.terms.values(), stride.symbols()
        may_be_row = factor == access.size and (is_in_nest or (nest.root.stop or stride).has(symbol))
        fields = _count_fields(access, symbol, accesses)
        if factor in (1, access.size) and (fields > 1 or not may_be_row) and nest.is_outside(symbol):
            guess = fields * access.size // factor
            version.guess(nest.builder.binary(ops.EQ, symbol, guess))
            for each in accesses:
                each.address = each.address.substituted(symbol, Form(guess))


def _count_fields(access: Access, stride: Node, accesses: list[Access]) -> int:
    """How many elements a record seems to have, as a pixel has three if `image[i, j, 0]` to `[i, j, 2]` are read."""
    if len(access.address.without(stride).terms) != 1:  # if more than a pointer is left, these are columns of a matrix
        return 1
    offsets = sorted({x.address.constant for x in accesses if x.address.terms == access.address.terms})
    is_whole = offsets == list(range(0, len(offsets) * access.size, access.size))
    return len(offsets) if is_whole and len(offsets) <= MOST_FIELDS else 1


# Carried values.


class _Promotion(Promotion):
    """Takes it that an element which stays in one place overlaps nothing else, and notes it for a test."""

    def __init__(self, nest: Nest) -> None:
        super().__init__(nest, nest.root)
        self.kept: list[Access] = []

    def only_meets(self, access: Access, group: list[Access]) -> bool:
        self.kept += [access] if access.is_store else []
        return access.is_store

    def is_next_to_write(self, store: Access, load: Access) -> bool:
        is_only_store = not self.kept and [x for x in accesses_in(self._loop.body) if x.is_store] == [store]
        stride = stride_of(self._nest, store)
        return is_only_store and stride is not None and stride.is_constant and abs(stride.constant) >= store.size


def keep_in_registers(nest: Nest) -> list[Access]:
    """Carry a total that is kept in memory, or what the trip before stored. Gives the stores that are put off."""
    if nest.results is None:  # the first trip may not get as far as the load
        return []
    promotion = _Promotion(nest)
    promotion.run()
    nest.body = [*promotion.before, *nest.body, *promotion.after]
    return promotion.kept


def leave_at_nans(nest: Nest, version: Version) -> None:
    """`most = most > x ? most : x` starts afresh after a NaN, which lanes cannot. Leave that to the plain version."""
    b, loop = nest.builder, nest.root
    for carried in [x for x in loop.carried if x.phi.type.is_float and x.next.op == ops.SELECT]:
        test, *arms = carried.next.inputs
        if test.op not in _OTHERWISE_ON_NANS or carried.phi not in arms or set(test.inputs) != set(arms):
            continue
        x, on_nans = arms[arms[0] is carried.phi], arms[test.op in (ops.FOLT, ops.FOLE)]
        if on_nans is x and nest.is_outside(carried.first) and _may_leave_for(nest, carried, x):
            version.require_test(b.binary(ops.FORD, carried.first, carried.first))
            _replace(nest, {test: b.binary(_OTHERWISE_ON_NANS[test.op], test.inputs[0], test.inputs[1])})
            loop.body.append(Exit(b.binary(ops.FUNO, x, x), loop.line))
            if nest.results is not None and loop.stop is not None:
                nest.results, loop.stop = None, loop.stop - 1


def _may_leave_for(nest: Nest, carried: Carried, x: Node) -> bool:
    """Whether an exit could test a carried value's candidate ahead of time, and nothing else needs that value."""
    for statement in nest.root.body:
        if any(carried.phi in nest.sources(item) for item in statement.reads()):
            return False
        if not nest.sources(x).isdisjoint(statement.defines()):
            if not isinstance(statement, Access) or statement.guard is not None:
                return False
            if stride_of(nest, statement) not in (Form(statement.size), Form(-statement.size)):
                return False
    return carried.phi not in nest.sources(x)


def narrow_choices(nest: Nest) -> None:
    """Carry a value in fewer bits if it is only ever chosen from among small ones, as a maximum of bytes is."""
    b, loop, ranges = nest.builder, nest.root, Ranges(nest)
    for carried in [x for x in loop.carried if x.phi.type.is_integer and x.next.op == ops.SELECT]:
        _, others = taking(nest, carried) or (None, [carried.phi])
        for type_, is_signed in ((I8, False), (I8, True), (I16, False), (I16, True)):
            is_narrower = type_.bits < carried.phi.type.bits and any(map(nest.sources, others))
            if is_narrower and all(ranges.fits(x, type_, is_signed) for x in (carried.first, *others)):
                phi, result, wide = nest.placeholder(type_), nest.placeholder(type_), carried.phi.type
                narrow = Carried(phi, b.resize(carried.first, type_), b.resize(carried.next, type_), result)
                loop.carried[loop.carried.index(carried)] = narrow
                before, after = [b.resize(x, wide, is_signed) for x in (phi, result)]
                _replace(nest, {carried.phi: before, carried.result: after})
                break


def count_pointers(nest: Nest) -> None:
    """Turn a pointer that steps only on some trips, as a filter's does, into a count of those trips."""
    b, loop = nest.builder, nest.root
    for carried in [x for x in loop.carried if x.phi.type is PTR]:
        condition, moved = _conditional_change(nest, carried) or (None, carried.next)
        if moved.op != ops.PTRADD or moved.inputs[0] is not carried.phi:
            continue
        step = moved.inputs[1]
        if condition is None:
            is_scaled = step.op == ops.SHL and step.inputs[1].op == ops.CONST
            condition = tallied(b, step.inputs[0] if is_scaled else step)
            step = b.shl(b.const(I64, 1), step.inputs[1]) if is_scaled else b.const(I64, 1)
        if condition is not None and step.op == ops.CONST:
            phi, result, size = nest.placeholder(I64), nest.placeholder(I64), signed(step.value, 64)
            count = Carried(phi, b.const(I64, 0), b.add(phi, b.resize(condition, I64)), result)
            loop.carried[loop.carried.index(carried)] = count
            before, after = [nest.expression(Form.of(carried.first) + Form.of(x) * size, PTR) for x in (phi, result)]
            _replace(nest, {carried.phi: before, carried.result: after})


def drop_checks_of_counts(nest: Nest, version: Version) -> None:
    """A filter's count passes its index check if there is room for every trip to keep an element."""
    b, loop = nest.builder, nest.root
    for carried in [x for x in loop.carried if x.phi.type.is_integer]:
        step, first = step_of(nest, carried), Form.of(carried.first)
        if loop.stop is None or step is None or step.op != ops.ADD or tallied(b, step.term) is None:
            continue
        for exit_ in [x for x in loop.body if isinstance(x, Exit)]:
            for test in [x for x in carried.phi.uses if x.op in (ops.ULT, ops.ULE, ops.SLT, ops.SLE)]:
                is_below = test.inputs[0] is carried.phi
                limit = test.inputs[is_below]
                if exit_.guard is None or not nest.is_outside(limit):
                    continue
                if nest.substituted(exit_.guard, {test: b.const(I1, is_below)}).is_const(0):
                    greatest = first + loop.stop - 1  # of the counts on the trips that the loop makes
                    if version.require_below(greatest - Form.of(limit), 0) and version.require_below(-first, 1):
                        loop.body.remove(exit_)
                        break


def carry_best_elements(nest: Nest, version: Version) -> None:
    """In `if (a[i] < a[best]) best = i`, carry `a[best]` along with `best`, and load it only before the loop."""
    loop, accesses = nest.root, accesses_in(nest.root.body)
    if nest.results is None or len(accesses) < len(loop.body) or any(access.is_store for access in accesses):
        return
    for carried in list(loop.carried):
        condition, place = _conditional_change(nest, carried) or (None, carried.next)
        if condition is None or nest.sources(place) != {loop.index} or place not in nest.forms:
            continue
        sure = {(x.address, x.value.type): x for x in accesses_in(loop.body) if x.guard is None}
        for load in [x for x in sure.values() if nest.sources(x.address) == {carried.phi}]:
            twin = sure.get((load.address.substituted(carried.phi, nest.forms[place]), load.value.type))
            if twin is not None and load.address.has(carried.phi) and _is_exact(nest, version, place):
                first, phi, result = [nest.placeholder(load.value.type) for _ in range(3)]
                start = load.address.substituted(carried.phi, Form.of(carried.first))
                nest.body.insert(0, Access(False, start, first, load.alignment))
                loop.body.remove(load)
                loop.carried.append(Carried(phi, first, choice(nest.builder, condition, twin.value, phi), result))
                _replace(nest, {load.value: phi})
                break


def _is_exact(nest: Nest, version: Version, counter: Node) -> bool:
    """Whether the version can see that a counter does not wrap."""
    form, loop = nest.forms[counter], nest.root
    if counter.type.bits == 64 or loop.stop is None or form.degree > 1:
        return counter.type.bits == 64
    ends = [form.without(loop.index), form.substituted(loop.index, loop.stop - 1)]
    return all(version.require_below(x, 1 << counter.type.bits - 1) for end in ends for x in (end, -end - 1))


# The order of the statements.


def hoist_carried_loads(nest: Nest) -> None:
    """A phi's lanes follow from its next value. So make the loads that this needs before any statement uses it."""
    body = nest.root.body
    for carried in nest.root.carried:
        users = [x for x in body if any(carried.phi in nest.sources(item) for item in x.reads())]
        for statement in body[body.index(users[0]) :] if users else []:
            if isinstance(statement, Exit):
                break
            if isinstance(statement, Access) and statement.value in nest.sources(carried.next):
                if not statement.is_store and statement.guard is None and stride_of(nest, statement) is not None:
                    body.remove(statement)
                    body.insert(body.index(users[0]), statement)


def put_exits_first(nest: Nest) -> list[Statement]:
    """Move after the last exit all that no exit needs. Gives the rest, which runs for trips the source may not make."""
    b, loop = nest.builder, nest.root
    early: list[Statement] = []
    needed: set[Source] = set()
    for statement in reversed(loop.body):
        if isinstance(statement, Exit) or not needed.isdisjoint(statement.defines()):
            early.insert(0, statement)
            pending = [x for item in statement.reads() for x in nest.sources(item)]
            for source in pending:
                if source not in needed:
                    needed.add(source)
                    pending += [y for x in loop.carried if x.phi is source for y in nest.sources(x.next)]
    joined: list[Statement] = []
    for statement in early:
        last = joined[-1] if joined else None
        if isinstance(statement, Exit) and isinstance(last, Exit) and last.guard and statement.guard:
            last.guard = choice(b, last.guard, b.const(I1, 1), statement.guard)
        else:
            joined.append(statement)
    loop.body = joined + [statement for statement in loop.body if statement not in early]
    return [statement for statement in early if not isinstance(statement, Exit)]


def group_stores(nest: Nest) -> None:
    """Put off the stores to the fields of a record until the last of them."""
    body = nest.root.body
    for access in accesses_in(body):
        stride = stride_of(nest, access)
        if access.is_store and stride is not None and field_count(access, stride):
            fields = fields_of(access, stride, body)
            if fills_record(fields, stride) and access is max(fields, key=body.index):
                body[:] = [y for x in body for y in (fields if x is access else [] if x in fields else [x])]
