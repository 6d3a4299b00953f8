"""Cancel the pairs of calls that take a reference to an object and then drop it, as Numba's code makes at each access.

Whoever retains an object already has it alive, and it stays so until something is released. So a retain is put off for
as long as nothing can be: if its own release comes first, both go. One that is still owed is made just before the first
operation that may release, or on the edge to a block where other paths owe none. No path gains a call.

A forward dataflow analysis finds what is owed. It costs nothing in a module that does not name the runtime.
"""

from typing import Final

from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import all_calls, call_is, callee_of, derived_uses, writes_nothing
from lowtide.opt.context import Context

RETAIN: Final = "NRT_incref"
RELEASE: Final = "NRT_decref"
# The starts of the names of the runtime's functions that release nothing.
HARMLESS: Final = (
    RETAIN,
    "NRT_MemInfo_alloc",
    "NRT_MemInfo_new_varsize",
    "NRT_MemInfo_varsize_",
    "numba_dict_length",
    "numba_dict_lookup",
    "numba_list_append",
    "numba_list_getitem",
)
MOST_OWED: Final = 12  # each may be copied to every way out

_PLAIN_EFFECTS: Final = frozenset([ops.STORE, ops.MEMCPY, ops.MEMMOVE, ops.MEMSET])

Owed = list[Node]  # the retains that have been put off


def cancel_reference_counts(function: Function, context: Context) -> bool:
    if RETAIN not in context.module.symbols or RELEASE not in context.module.symbols:
        return False
    graph, changed = function.body, False
    released: set[Node] = set()
    for call in all_calls(graph):
        if _is_call_to(RETAIN, call) or _is_call_to(RELEASE, call):
            if call.inputs[1].is_const(0) and context.fuel.spend():
                graph.remove(call)
                changed = True
            elif _is_call_to(RELEASE, call):
                released.add(call.inputs[1])
    graph.tidy()
    if released and not graph.calls_setjmp:
        debts = _Debts(graph, released, context.releasing_nothing)
        if debts.narrow_to_cancelled() and context.fuel.spend():
            debts.rewrite()
            changed = True
    effects = [node for block in graph.blocks for node in block.nodes()]
    if not function.is_interposable and not any(_may_release(node, context.releasing_nothing) for node in effects):
        context.releasing_nothing.add(function)
    return changed


def _is_call_to(name: str, node: Node) -> bool:
    callee = callee_of(node) if node.op == ops.CALL and len(node.inputs) == 2 and not node.uses else None
    return callee is not None and callee.name == name and not callee.is_local and not call_is(node, "nobuiltin")


def _may_release(node: Node, releasing_nothing: set[Function]) -> bool:
    """Whether a pinned node may drop a reference, or let another thread do so."""
    if node.op != ops.CALL:
        return bool(ops.TRAITS[node.op] & ops.EFFECT) and node.op not in _PLAIN_EFFECTS
    callee = callee_of(node)
    if callee is not None and (callee in releasing_nothing or callee.name.startswith(HARMLESS)):
        return False
    return not (writes_nothing(node) and call_is(node, "nounwind"))


def _is_borrowed(pointer: Node) -> bool:
    """Whether this is an argument, which the caller keeps alive, and no reference to it can be handed on."""
    return pointer.op == ops.PARAM and all(
        user.op == ops.LOAD or _is_call_to(RETAIN, user) or _is_call_to(RELEASE, user)
        for user, _ in derived_uses(pointer)
    )


def _shared(owed: Owed, other: Owed) -> Owed:
    """Those of some retains for which the others have one of the same object."""
    objects, found = [retain.inputs[1] for retain in other], []
    for retain in owed:
        if retain.inputs[1] in objects:
            objects.remove(retain.inputs[1])
            found.append(retain)
    return found


class _Debts:
    """The retains of some objects that are owed at the start of each block."""

    def __init__(self, graph: Graph, objects: set[Node], releasing_nothing: set[Function]) -> None:
        self._graph = graph
        self._objects = objects
        self._borrowed = set(filter(_is_borrowed, objects))
        self._releasing_nothing = releasing_nothing
        self._order = cfg.reverse_post_order(graph)
        self._at_start: dict[Block, Owed] = {}

    def narrow_to_cancelled(self) -> bool:
        """Leave alone the objects that would lose no release, and say whether any others are left."""
        self._solve()
        cancelled: set[Node] = set()
        for block in self._order:
            kept = set(self._through(block)[0])
            cancelled.update([x.inputs[1] for x in block.body if x not in kept and _is_call_to(RELEASE, x)])
        if cancelled and cancelled != self._objects:
            self._objects = cancelled
            self._solve()
        return bool(cancelled)

    def _solve(self) -> None:
        """A loop is first taken to owe all that its way in does, and its header then only ever loses debts."""
        at_start = self._at_start = {self._graph.entry: []}
        stale = {self._graph.entry}
        while stale:
            for block in self._order:
                if block in stale:
                    stale.remove(block)
                    owed = self._through(block)[1]
                    for succ in block.succs:
                        known = at_start.get(succ)
                        common = owed if known is None else _shared(known, owed)
                        if known is None or len(common) < len(known):
                            at_start[succ] = common
                            stale.add(succ)

    def _through(self, block: Block) -> tuple[list[Node], Owed]:
        """A block's new body, in which a retain stands for a copy of itself, and what is owed at its end."""
        body: list[Node] = []
        owed = list(self._at_start[block])
        for node in block.body:
            if _is_call_to(RETAIN, node) and node.inputs[1] in self._objects and len(owed) < MOST_OWED:
                owed.append(node)
            elif _is_call_to(RELEASE, node) and (match := _shared(owed, [node])):
                owed.remove(match[0])
            else:
                if owed and _may_release(node, self._releasing_nothing):
                    body += [retain for retain in owed if retain.inputs[1] not in self._borrowed]
                    owed = [retain for retain in owed if retain.inputs[1] in self._borrowed]
                body.append(node)
        if block.terminator.op not in (ops.JUMP, ops.BRANCH, ops.SWITCH):
            return body + owed, []
        return body, owed

    def rewrite(self) -> None:
        graph = self._graph
        plans = [(block, *self._through(block)) for block in self._order]
        old = [x for block in self._order for x in block.body if _is_call_to(RETAIN, x) or _is_call_to(RELEASE, x)]
        for block, body, owed in plans:
            block.body = [self._copy(node, block) if _is_call_to(RETAIN, node) else node for node in body]
            for succ in list(block.succs):
                due = list(owed)
                for retain in _shared(owed, self._at_start[succ]):
                    due.remove(retain)
                if due:
                    edge = block if len(block.succs) == 1 else cfg.split_edge(graph, succ, succ.place_of(block))
                    edge.body += [self._copy(retain, edge) for retain in due]
        kept = {node for block in self._order for node in block.body}
        for call in old:
            if call not in kept:
                graph.remove(call)

    def _copy(self, retain: Node, block: Block) -> Node:
        return self._graph.copy_node(retain, list(retain.inputs), block)
