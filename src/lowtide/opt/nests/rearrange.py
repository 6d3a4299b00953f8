"""Rearrange the loops of a tree: shift indices, distribute, interchange, fuse, unswitch and split.

Each function checks that its change keeps every dependence, and says whether it made one. They keep it true that a
loop whose guard holds makes at least one trip, apart from `split`, which comes last.
"""

from typing import Final

from lowtide.analysis.dependence import EARLIER, LATER
from lowtide.analysis.forms import Form, Index
from lowtide.ir import idioms, ops
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import F32, F64, I32, I64
from lowtide.ir.walks import strong_components
from lowtide.opt.nests.dependences import (
    Dependences,
    Path,
    Placed,
    inner_loops,
    is_affine,
    loops_in,
    placed_in,
    sources_of,
)
from lowtide.opt.vectoriser.tree import (
    Access,
    Carried,
    For,
    Nest,
    Operation,
    Statement,
    accesses_in,
    both,
    negation,
    substitute,
    walk,
)
from lowtide.opt.vectoriser.versioning import Version

# The trips by which the second of two fused loops lags. That is enough for most stencils' dependences, and for the
# stores of a short row to finish before it is loaded again.
LAG: Final = 6
EXPANDED_TRIPS: Final = 16  # the strip for which a scalar is expanded: few rows, so that they stay in the caches

Span = tuple[Form, Form]  # a loop's start and stop


def copied(body: list[Statement]) -> list[Statement]:
    """Copies of some statements, which define the same leaves."""
    return [_copy_of(statement) for statement in body]


def _copy_of(model: Statement) -> Statement:
    if isinstance(model, For):
        loop = _empty_copy(model, model.reached)
        loop.body, loop.carried = copied(model.body), [Carried(x.phi, x.first, x.next, x.result) for x in model.carried]
        return loop
    if isinstance(model, Operation):
        return Operation(model.model, list(model.operands), model.value, model.guard)
    assert isinstance(model, Access), "a nest has no early exits"
    access = Access(model.is_store, model.address, model.value, model.alignment, model.guard)
    access.line, access.tag, access.reference = model.line, model.tag, model.reference
    return access


def _empty_copy(model: For, reached: Node) -> For:
    loop = For(model.index, model.stop, reached, model.guard)
    loop.start, loop.goes_on, loop.stages, loop.line = model.start, model.goes_on, model.stages, model.line
    return loop


def loop_like(nest: Nest, model: For, body: list[Statement]) -> For:
    """A loop with the range and the guard of another, which carries nothing."""
    loop = _empty_copy(model, nest.placeholder(I64))
    loop.body = body
    return loop


def replace(body: list[Statement], old: For, new: For) -> None:
    """Put one loop in the place of another, wherever that is among some statements."""
    for place, statement in enumerate(body):
        if statement is old:
            body[place] = new
        elif isinstance(statement, For):
            replace(statement.body, old, new)


def lesser(nest: Nest, x: Form, y: Form) -> Form:
    """The lesser of two forms, as a symbol."""
    return Form.of(idioms.minimum(nest.builder, ops.SLT, nest.expression(x), nest.expression(y)))


def strips(nest: Nest, model: For, span: Span, length: int, guard: Node | None) -> tuple[For, Span]:
    """Strip-mine a span that is not empty. Gives an empty loop over its strips, and the span of one strip."""
    b, (start, stop) = nest.builder, span
    count = b.add(b.binary(ops.UDIV, nest.expression(stop - start - 1), length), 1)
    index = nest.evolution.new_index(model.index.depth - 1)
    loop = For(index, Form(count.value) if count.op == ops.CONST else Form.of(count), nest.placeholder(I64), guard)
    loop.line = model.line
    first = start + Form.of(index) * length
    return loop, (first, first + lesser(nest, Form(length), stop - first))


def reindex(nest: Nest, loop: For, old: Index, value: Form) -> None:
    """Replace an index by a form, in what a loop computes on each trip."""
    known: dict[Node, Node] = {}
    for leaf, form in list(nest.forms.items()):  # in this order, the leaves of a form's symbols come before its own
        if form.has(old):
            known[leaf] = nest.expression(nest.substituted_form(form.substituted(old, value), known), leaf.type)
    for statement in walk(loop.body):
        if isinstance(statement, Access):
            statement.address = statement.address.substituted(old, value)
        elif isinstance(statement, For):
            statement.start = statement.start.substituted(old, value)
            statement.stop = None if statement.stop is None else statement.stop.substituted(old, value)
    substitute(nest, loop.body, known)
    for carried in loop.carried:
        carried.next = nest.substituted(carried.next, known)


def normalise(nest: Nest) -> None:
    """Shift the indices of triangular loops, and give those that are skipped when empty the guard `entry_test`."""
    loops = [x for x in walk(nest.body) if isinstance(x, For) and x.guard is not None]
    skipped = [loop for loop in loops if _is_skipped_just_when_empty(nest, loop)]
    _shift_indices(nest, nest.body, [])
    for loop in skipped:
        loop.guard = entry_test(nest, loop)


def assume_row_major(nest: Nest, version: Version) -> None:
    """Take the last of an array's strides to be one element, if run time gives them all in bytes, as for NumPy's.

    What is only loaded, and again for each trip of some loop, is left general: it will be packed, or be uniform.
    """
    accesses = placed_in(nest.body, [])
    for placed in accesses:
        access, address = placed.access, placed.access.address
        strides = [address.coefficient(index) for index in address.indices()]
        symbols = [x for x in address.symbols() if Form.of(x) in strides and nest.is_outside(x)]
        is_streamed = access.is_store or all(address.has(loop.index) for loop in placed.path[-3:])
        if symbols and is_streamed and access.size > 1 and not any(stride.is_constant for stride in strides):
            last = max(symbols, key=lambda symbol: symbol.id)
            version.require_test(nest.builder.binary(ops.EQ, nest.ahead.get(last, last), access.size))
            for other in accesses:
                other.access.address = other.access.address.substituted(last, Form(access.size))


def entry_test(nest: Nest, loop: For) -> Node:
    """The condition that a counted loop's range is not empty."""
    assert loop.stop is not None
    return at_least(nest, loop.stop, loop.start + 1)


def _is_skipped_just_when_empty(nest: Nest, tree: For) -> bool:
    """Whether a loop's guard is one test, which holds whenever the loop's count would be at least one."""
    evolution, loop = nest.evolution, tree.index.loop
    if loop is None or loop.parent is None or tree.stop is None or not is_affine(nest, tree.stop):
        return False
    dominators, entry = evolution.loops.dominators, loop.header
    while (guard := dominators.parent[entry.id]).terminator.op == ops.JUMP and guard is not loop.parent.header:
        entry = guard
    if guard not in loop.parent.own_blocks or len(guard.succs) != 2 or entry not in guard.succs:
        return False
    # A trip that leaves the outer loop before it reaches the test skips the inner one too.
    contains, outer = evolution.loops.contains, loop.parent
    leaving = [x for x in outer.blocks() for y in x.succs if contains(evolution.root, y) and not contains(outer, y)]
    if not all(dominators.dominates(guard, end) for end in outer.latches + leaving):
        return False
    conditions = evolution.conditions_for(guard.terminator.inputs[0], entry is guard.succs[0], guard)
    return conditions is not None and not evolution.facts(guard).given([tree.stop - 1]).unproved(conditions)


def _shift_indices(nest: Nest, body: list[Statement], path: Path) -> None:
    """Make a loop such as `for j in range(i, n)` start at `i`, so that its addresses need not have `i` as well."""
    for loop in loops_in(body):
        for outer in path if inner_loops(loop) else path[:-1]:
            offset = Form.of(outer.index)
            if loop.stop is not None and loop.stop.coefficient(outer.index) == Form(-1):
                if any(_moves_alike(access, outer, loop) for access in accesses_in(loop.body)):
                    reindex(nest, loop, loop.index, Form.of(loop.index) - offset)
                    loop.start, loop.stop = loop.start + offset, loop.stop + offset
        _shift_indices(nest, loop.body, [*path, loop])


def _moves_alike(access: Access, outer: For, inner: For) -> bool:
    """Whether two loops move an access by the same stride."""
    stride = access.address.coefficient(inner.index)
    return not stride.is_zero and stride == access.address.coefficient(outer.index)


def free_loads(nest: Nest, loop: For, path: Path, dependences: Dependences) -> list[Statement]:
    """A loop's own loads that may be repeated or moved within it: they need no other, and nothing overwrites them."""
    loads = [x for x in loop.body if isinstance(x, Access) and not x.is_store and is_affine(nest, x.address)]
    loads = [x for x in loads if x.guard is None or all(isinstance(y, Index) for y in nest.sources(x.guard))]
    return [x for x in loads if dependences.is_read_only(Placed(x, [*path, loop]), loop, path)]


def only_inner_loop(nest: Nest, loop: For, path: Path, dependences: Dependences) -> For | None:
    """The counted loop that is all of another's body, apart from loads that could be moved into it."""
    inner = loop.body[-1] if loop.body else None
    if not isinstance(inner, For) or inner.stop is None or loop.stop is None or loop.carried or inner.carried:
        return None
    if not is_affine(nest, inner.start) or not is_affine(nest, inner.stop):
        return None
    return inner if len(loop.body) == 1 or loop.body[:-1] == free_loads(nest, loop, path, dependences) else None


# Distribution.


def distribute(nest: Nest, loop: For, path: Path, dependences: Dependences) -> list[For]:
    """The loops that a counted loop falls into, in an order that keeps its dependences."""
    free = free_loads(nest, loop, path, dependences)
    members: list[Statement | Carried] = [*[x for x in loop.body if x not in free], *loop.carried]
    if loop.stop is None or len(members) < 2:
        return [loop]
    needs = _needs(nest, loop, members, path, dependences)
    parts: list[list[Statement | Carried]] = []
    for component in strong_components(members, needs.__getitem__):
        is_plain = inner_loops(loop) and not any(isinstance(x, For) for x in component + (parts[-1] if parts else []))
        if parts and is_plain:
            parts[-1] += component
        else:
            parts.append(component)
    if len(parts) == 1:
        return [loop]
    loops = []
    for part in parts:
        piece = loop_like(nest, loop, [x for x in loop.body if x in part])
        piece.carried = [x for x in loop.carried if x in part]
        used = sources_of(nest, [piece])
        piece.body = copied([x for x in free if not used.isdisjoint(x.defines())]) + piece.body
        loops.append(piece)
    return loops


def expand_scalars(nest: Nest, loop: For) -> For | None:
    """Pass each result of an inner loop to later ones through an array, which lets the loop round them be distributed.

    The loop is strip-mined, to bound the arrays. Gives the loop over the strips, whose body is a copy of `loop`.
    """
    inner = inner_loops(loop)
    results = [
        x.result
        for n, each in enumerate(inner)
        for x in each.carried
        if x.result in sources_of(nest, [*inner[n + 1 :]])
    ]
    if not results or not all(x.type in (F32, F64, I32, I64) for x in results) or loop.stop is None or loop.carried:
        return None
    outer, span = strips(nest, loop, (loop.start, loop.stop), EXPANDED_TRIPS, loop.guard)
    strip = loop_like(nest, loop, [])
    places: dict[Node, Form] = {}
    (strip.start, strip.stop), strip.guard, outer.body = span, None, [strip]
    for statement in copied(loop.body):
        for result in [x for x in places if isinstance(statement, For) and x in sources_of(nest, [statement])]:
            leaf = nest.placeholder(result.type)
            strip.body.append(Access(False, places[result], leaf, store_size(leaf.type)))
            substitute(nest, [statement], {result: leaf})
        strip.body.append(statement)
        for result in [x for x in results if x in statement.defines()]:
            size = store_size(result.type)
            array = nest.builder.graph.slot(size * EXPANDED_TRIPS, size)
            places[result] = Form.of(array) + (Form.of(loop.index) - strip.start) * size
            strip.body.append(Access(True, places[result], result, size))
    return outer


def _needs(
    nest: Nest, loop: For, members: list[Statement | Carried], path: Path, dependences: Dependences
) -> dict[Statement | Carried, list[Statement | Carried]]:
    """For each statement or carried value of a loop, those that must not be in a later loop than it."""
    needs: dict[Statement | Carried, list[Statement | Carried]] = {member: [] for member in members}
    for member in members:
        used = nest.sources(member.next) if isinstance(member, Carried) else sources_of(nest, [member])
        for other in members:
            if not used.isdisjoint([other.phi] if isinstance(other, Carried) else other.defines()):
                needs[member].append(other)
                needs[other].append(member)
    statements = [member for member in members if isinstance(member, Statement)]
    for place, second in enumerate(statements):
        for first in statements[:place]:
            pairs = [(x, y) for x in placed_in([first], [*path, loop]) for y in placed_in([second], [*path, loop])]
            if any(dependences.may_meet(x, y, len(path), [(0, None)]) for x, y in pairs):
                needs[second].append(first)
            if any(dependences.may_meet(x, y, len(path), [EARLIER]) for x, y in pairs):
                needs[first].append(second)
    return needs


# Interchange.


def interchange(nest: Nest, outer: For, path: Path, dependences: Dependences) -> For | None:
    """Swap a loop with the one inside it, if their ranges are independent. Gives the loop that is then outside."""
    inner = only_inner_loop(nest, outer, path, dependences)
    if inner is None or inner.stop is None or inner.start.has(outer.index) or inner.stop.has(outer.index):
        return None
    if inner.guard is not None and not nest.sources(inner.guard) <= {loop.index for loop in path}:
        return None
    accesses = placed_in([inner], [*path, outer])
    for place, second in enumerate(accesses):
        for first in accesses[: place + 1]:
            if any(
                dependences.may_meet(first, second, len(path), ways) for ways in ([LATER, EARLIER], [EARLIER, LATER])
            ):
                return None
    inner.guard = outer.guard if inner.guard is None else both(nest.builder, outer.guard, inner.guard)
    outer.body, outer.guard = outer.body[:-1] + inner.body, None
    inner.body = [outer]
    return inner


# Fusion.


def fuse(nest: Nest, first: For, second: For, path: Path, dependences: Dependences) -> For | None:
    """One loop for two that have the same range, in which the second lags behind the first."""
    if first.stop is None or (first.start, first.stop, first.guard) != (second.start, second.stop, second.guard):
        return None
    if first.carried or second.carried:
        return None
    [later] = copied([second])
    assert isinstance(later, For)
    index = Form.of(first.index)
    if later.index is not first.index:
        reindex(nest, later, later.index, index)
        later.index = first.index
    pairs = [(x, y) for x in placed_in([first], path) for y in placed_in([later], path)]
    if any(dependences.may_meet(x, y, len(path), [(None, -LAG - 1)]) for x, y in pairs):
        return None
    fused = loop_like(nest, first, copied(first.body))
    reindex(nest, later, first.index, index - LAG)
    restrict(nest, fused.body, at_least(nest, first.stop - 1, index))
    restrict(nest, later.body, at_least(nest, index, first.start + LAG))
    fused.body, fused.stop = fused.body + later.body, first.stop + LAG
    return fused


def at_least(nest: Nest, form: Form, bound: Form) -> Node:
    """The condition that a form is no less than a bound."""
    return nest.builder.binary(ops.SLE, nest.expression(bound), nest.expression(form))


def restrict(nest: Nest, body: list[Statement], condition: Node) -> None:
    """Let some statements run only if a condition holds."""
    for statement in body:
        statement.guard = condition if statement.guard is None else both(nest.builder, condition, statement.guard)


# Within an innermost loop.


def loads_first(loop: For, path: Path, dependences: Dependences) -> list[Statement] | None:
    """A loop's statements with all the stores last, if that changes nothing.

    That suits jamming a loop that carries values, since one copy's stores may then need the loads of the copy before.
    """
    accesses = placed_in([loop], path)
    for place, load in enumerate(accesses):
        if not load.access.is_store and any(
            dependences.may_meet(x, load, len(path), [(0, None)]) for x in accesses[:place]
        ):
            return None
    return sorted(loop.body, key=lambda statement: isinstance(statement, Access) and statement.is_store)


def unswitch(nest: Nest, loop: For, path: Path) -> list[For]:
    """Two loops for one, if the guard of some statement in it is the same on all its trips."""
    outer = {x.index for x in path}
    for statement in loop.body if not loop.carried and loop.stop is not None else []:
        test = statement.guard
        if test is not None and nest.sources(test) <= outer:
            b, loops = nest.builder, []
            for verdict, opposite in ((test, negation(b, test)), (negation(b, test), test)):
                piece = loop_like(nest, loop, copied(loop.body))
                substitute(nest, piece.body, {verdict: b.const(test.type, 1), opposite: b.const(test.type, 0)})
                piece.body = [x for x in piece.body if x.guard is None or not x.guard.is_const(0)]
                for kept in piece.body:
                    kept.guard = None if kept.guard is not None and kept.guard.is_const(1) else kept.guard
                piece.guard = both(b, loop.guard, verdict)
                loops += [piece] if piece.body else []
            return loops
    return [loop]


def split_point(nest: Nest, loop: For, pairs: list[tuple[Access, Access]]) -> Form | None:
    """The one trip after which to cut a loop, if all that it carries is a store over a fixed element that it loads."""
    points = []
    for load, store in pairs:
        stride = store.address.coefficient(loop.index)
        if load.is_store or load.address.has(loop.index) or stride != Form(store.size) or load.size != store.size:
            return None
        distance = load.address - store.address.without(loop.index)
        point = distance.divided_by(store.size)
        if point is None or distance.constant % store.size or not is_affine(nest, point):
            return None
        points.append(point)
    return points[0] if points and points.count(points[0]) == len(points) else None


def split(nest: Nest, loop: For, point: Form) -> For:
    """A loop of two trips, in which `loop` makes its trips up to and including `point`, and then the rest."""
    b = nest.builder
    assert loop.stop is not None
    halves = For(nest.evolution.new_index(loop.index.depth), Form(2), nest.placeholder(I64), loop.guard)
    start, stop = nest.expression(loop.start), nest.expression(loop.stop)
    cut = idioms.minimum(b, ops.SLT, idioms.maximum(b, ops.SLT, nest.expression(point + 1), start), stop)
    is_first = b.binary(ops.EQ, nest.expression(Form.of(halves.index)), 0)
    loop.start, loop.stop = Form.of(b.select(is_first, start, cut)), Form.of(b.select(is_first, cut, stop))
    halves.body, halves.line, loop.guard = [loop], loop.line, None
    return halves
