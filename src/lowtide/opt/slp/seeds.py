"""Turn like operations on neighbouring scalars into operations on vectors, where the cost model says that it pays.

Each seed's vector code is built beside the scalars, and then whichever costs more is removed. A scalar that something
else still needs is kept, and counts as no saving. Linear: a seed's tree and a stretch of accesses are both bounded.
"""

from collections import Counter
from collections.abc import Callable
from typing import Final

from lowtide.ir import idioms, ops
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.ir.monitor import Remark
from lowtide.ir.queries import is_floating, split_offset
from lowtide.opt.context import Context
from lowtide.opt.slp.accesses import ELEMENTS, Accesses, Stretch, adjacent_stores, stretches_of

NAME: Final = "slp"
# The estimates know nothing of latency, so a narrow win is not trusted.
LEAST_GAIN: Final = 3
WORTH_WHILE: Final = 0.8  # the vector code's cost, over that of the scalars
FEWEST_TERMS: Final = 4
FEWEST_FILLED: Final = 8  # stores of constants, or of one value
MOST_LANES: Final = 64
LONGEST_SEARCH: Final = 24  # nodes, for the load nearest to a term

_UNWANTED: Final = frozenset(["minsize", "cold", "strictfp"])
_ASSOCIATIVE: Final = frozenset([ops.ADD, ops.MUL, ops.AND, ops.OR, ops.XOR])
_ROOTS: Final = _ASSOCIATIVE | {ops.FADD, ops.FMUL, ops.BUILD}

Pack = Callable[[list[Node]], Node]  # gives the vector of a bundle of scalars


def vectorise_straight_code(function: Function, context: Context) -> bool:
    if not context.costs.processor.vector_bits or not _UNWANTED.isdisjoint(function.attributes):
        return False
    graph = function.body
    graph.tidy()
    blocks = [block for block in graph.blocks if len(block.body) > 1 and not block.unlikely]
    stretches = [stretch for block in blocks for stretch in stretches_of(block)]
    runs = [run for stretch in stretches for run in adjacent_stores(stretch)]
    pure = graph.floating_nodes()
    roots = [node for node in pure if node.op in _ROOTS and (node.op == ops.BUILD or _ends_reduction(node))]
    if not runs and not roots:
        return False
    vectoriser = _Vectoriser(function, context, stretches)
    for run in runs:
        vectoriser.try_run(run)
    for root in roots:
        if root.op != ops.DEAD and root.uses:
            vectoriser.try_root(root)
    graph.tidy()
    return vectoriser.changed


class _Vectoriser:
    def __init__(self, function: Function, context: Context, stretches: list[Stretch]) -> None:
        self._function = function
        self._context = context
        self._graph = function.body
        self._b = context.builder(function)
        self._accesses = Accesses(self._b, stretches)
        self.changed = False

    def try_run(self, stores: list[Node]) -> None:
        """Try the longest vectors first, and then shorter ones for the stores that are left."""
        count = min(MOST_LANES, 1 << len(stores).bit_length() - 1)
        while count > 1:
            start = 0
            while start + count <= len(stores):
                part = stores[start : start + count]
                is_done = all(store.op == ops.STORE for store in part) and self._try_stores(part)
                start += count if is_done or count > 4 else 1
            count //= 2

    def _try_stores(self, stores: list[Node]) -> bool:
        values, subject = [store.inputs[1] for store in stores], f"{len(stores)} adjacent stores"
        if not _looks_promising(values):
            return False
        if not self._accesses.can_merge_stores(stores):
            return self._remark(subject, stores[0], False, "an access between them may touch the same memory")
        return self._try(subject, stores, lambda pack: self._accesses.merge_stores(stores, pack(values)))

    def try_root(self, root: Node) -> None:
        if root.op == ops.BUILD:
            self._try(f"a vector of {root.type.lanes} scalars", [root], lambda pack: pack(root.inputs))
            return
        terms = _terms(root)
        [(commonest, count)] = Counter([term.op for term in terms]).most_common(1)
        if count >= FEWEST_TERMS:
            alike = sorted([term for term in terms if term.op == commonest], key=_first_address)
            lanes = min(1 << count.bit_length() - 1, MOST_LANES)
            bundle, rest = alike[:lanes], alike[lanes:] + [term for term in terms if term.op != commonest]
            self._try(f"a reduction of {lanes} terms", [root], lambda pack: self._reduced(root, pack(bundle), rest))

    def _reduced(self, root: Node, packed: Node, rest: list[Node]) -> Node:
        op, flags = root.op, root.flags & ops.REASSOC
        if op == ops.ADD:
            total = idioms.sum_lanes(self._b, packed)
        else:
            total = idioms.reduce_lanes(self._b, packed, lambda b, x, y: b.binary(op, x, y, flags))
        for term in rest:
            total = self._b.binary(op, total, term, flags)
        return total

    def _try(self, subject: str, old: list[Node], build: Callable[[Pack], Node]) -> bool:
        """Build what would replace some stores, or one value, and keep it if it costs less."""
        graph, costs = self._graph, self._context.costs
        if sum(map(costs.throughput, _dying_with(old))) < LEAST_GAIN + 2:
            return False
        from lowtide.opt.slp.packing import Packer  # few small compiles get this far

        first_id, seen = graph.node_count, len(graph.touched)
        result = build(Packer(self._b, costs.processor, self._accesses).pack)
        made = [node for node in dict.fromkeys(graph.touched[seen:]) if node.id >= first_id]
        self._remove_unused([node for node in made if node is not result])
        made = [node for node in made if node.op != ops.DEAD]
        if result not in made:
            return False
        dying = _dying_with(old)
        constants = {x for node in made for x in node.inputs if x.op == ops.LANES}
        cost, saving = sum(map(costs.throughput, made)) + len(constants), sum(map(costs.throughput, dying))
        pays = cost <= min(saving - LEAST_GAIN, WORTH_WHILE * saving) and self._context.fuel.spend()
        self._remark(subject, old[0], pays, f"the vector code costs {cost}, against {saving}")
        if not pays:
            self._remove_unused(made)
            return False
        if not old[0].pinned:
            graph.replace(old[0], result)
        self._remove_unused(dying[::-1])
        self.changed = True
        return True

    def _remove_unused(self, nodes: list[Node]) -> None:
        """Remove those that nothing else uses. Each comes after its operands."""
        for node in reversed(nodes):
            if node.op != ops.DEAD and not node.uses:
                self._accesses.unlist(node)
                self._graph.remove(node)

    def _remark(self, subject: str, node: Node, done: bool, reason: str) -> bool:
        if self._context.remark is not None:
            place = node.block if node.pinned else None
            self._context.remark(Remark(NAME, self._function, subject, done, reason, node.line, place))
        return done


def _looks_promising(values: list[Node]) -> bool:
    """Whether stored values are worth building vectors for. Most are turned away here."""
    opcodes = {value.op for value in values}
    if opcodes == {ops.CONST} or len(set(values)) == 1:
        return len(values) >= FEWEST_FILLED
    if opcodes == {ops.LOAD}:
        return len(values) > LEAST_GAIN
    computed = [value for value in values if is_floating(value) and len(value.uses) == 1]
    return len(opcodes) <= 2 and len(computed) > len(values) // 2


def _dying_with(roots: list[Node]) -> list[Node]:
    """The roots, and the operations and loads that only they need, each before its operands."""
    dying, lost_uses = list(roots), Counter[Node]()
    for node in dying:
        for operand in node.inputs:
            lost_uses[operand] += 1
            if lost_uses[operand] == len(operand.uses) and (is_floating(operand) or operand.op == ops.LOAD):
                dying.append(operand)
    return dying


# Reductions.


def _is_associative(node: Node) -> bool:
    return node.op in _ASSOCIATIVE or (node.op in (ops.FADD, ops.FMUL) and node.flags & ops.REASSOC != 0)


def _is_partial(node: Node, op: int) -> bool:
    """Whether a node is only a step of a larger reduction by an opcode."""
    return node.op == op and len(node.uses) == 1 and _is_associative(node)


def _ends_reduction(node: Node) -> bool:
    op = node.op
    if not _is_associative(node) or not (_is_partial(node.inputs[0], op) or _is_partial(node.inputs[1], op)):
        return False
    is_last = len(node.uses) != 1 or node.uses[0].op != op or not _is_associative(node.uses[0])
    return is_last and node.type in ELEMENTS


def _terms(root: Node) -> list[Node]:
    pending, terms = list(root.inputs), []
    while pending:
        node = pending.pop()
        if _is_partial(node, root.op):
            pending += node.inputs
        else:
            terms.append(node)
    return terms


def _first_address(term: Node) -> tuple[int, int]:
    """Where the load nearest to a term reads, by which terms are put in the order of their lanes."""
    pending = [term]
    for node in pending:
        if node.op == ops.LOAD:
            base, offset = split_offset(node.inputs[0])
            return base.id, offset
        if is_floating(node) and len(pending) < LONGEST_SEARCH:
            pending += node.inputs
    return -1, term.id
