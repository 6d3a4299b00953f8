"""Make a loop's stores to one place once, as the loop ends.

That is the second half of keeping a variable in a register through a loop: `forward-loads` has already
turned its loads into a phi. A store moves only if nothing else in the loop can touch its bytes or see
that it is late, and only to exits that it always came before, so no path gains a store. Large loops are
left alone, which keeps the pass linear in the size of the nest.

A store of another type may yet write the same bytes: see Note [Tags and changes of type]. If one follows on the last
trip, the exits repeat it afterwards, so that the last to write is still the same.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing, Location, is_plain_write
from lowtide.analysis.invariance import Invariance
from lowtide.analysis.loops import Loop, Loops, loops_of
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.walks import reachable
from lowtide.opt.context import Context

LARGEST_LOOP: Final = 32
MOST_ACCESSES: Final = 64
MOST_EXITS: Final = 3
MOST_REPEATED: Final = 4


def sink_stores(function: Function, context: Context) -> bool:
    graph = function.body
    if len(graph.blocks) < 3 or not any(node.op == ops.STORE for block in graph.blocks for node in block.body):
        return False
    loops, aliasing, changed = loops_of(graph), Aliasing(graph), False
    settled: set[Loop | None] = set()  # those that hold a loop which has changed, or which cannot
    for loop in loops.inner_first:
        accesses = None if loop in settled else _accesses(loop)
        exits = [] if accesses is None else _exits(loop, loops)
        sunk = _sinkable(graph, Invariance(loop, loops), accesses or [], exits, aliasing) if exits else {}
        stores = [store for store in sunk if context.fuel.spend()]
        if stores:
            repeated = {other for store in stores for other in sunk[store]}.union(stores)
            _move(graph, stores, _in_order(repeated, loops), exits)
            changed = True
        if stores or accesses is None:
            settled.add(loop.parent)
    graph.tidy()
    return changed


def _accesses(loop: Loop) -> list[Node] | None:
    """The loads and plain writes of a loop, if it has no other effect."""
    blocks, found = loop.blocks(), []
    if len(blocks) > LARGEST_LOOP:
        return None
    for block in blocks:
        for node in block.body:
            if node.op == ops.LOAD or is_plain_write(node):
                found.append(node)
            elif ops.TRAITS[node.op] & ops.EFFECT:
                return None
        if not cfg.can_redirect(block):
            return None
    return found if len(found) <= MOST_ACCESSES else None


def _exits(loop: Loop, loops: Loops) -> list[tuple[Block, Block]]:
    """The edges that leave a loop, or none if there are too many."""
    edges = [(block, succ) for block in loop.blocks() for succ in block.succs if not loops.contains(loop, succ)]
    return edges if len(edges) <= MOST_EXITS else []


def _sinkable(
    graph: Graph, invariance: Invariance, accesses: list[Node], exits: list[tuple[Block, Block]], aliasing: Aliasing
) -> dict[Node, list[Node]]:
    """The stores to an invariant address that may be made at the loop's exits instead."""

    def suits_the_exits(access: Node) -> bool:
        # A slot's life may end within the loop, and another's begin in its memory: see Note [Scopes].
        may_be_shared = len(graph.slots) > 1 and aliasing.location(access).root.op not in (ops.PARAM, ops.ADDRESS)
        always_runs = all(invariance.loops.dominators.dominates(access.block, block) for block, _ in exits)
        return access.op == ops.STORE and always_runs and not may_be_shared

    found: dict[Node, list[Node]] = {}
    for store in accesses:
        if store.op == ops.STORE and invariance.holds(store.inputs[0]) and suits_the_exits(store):
            place = aliasing.location(store)
            if not any(other is not store and _may_touch(other, place, aliasing) for other in accesses):
                later = _writes_after(store, invariance.loop, invariance.loops)
                if not any(aliasing.may_overlap(aliasing.location(other), place) for other in later):
                    found[store] = []
                elif len(later) <= MOST_REPEATED and all(map(suits_the_exits, later)):
                    found[store] = later
    return found


def _may_touch(access: Node, place: Location, aliasing: Aliasing) -> bool:
    """Whether an access may read the place, or write it with a like type."""
    own = aliasing.location(access)
    if access.op in (ops.MEMCPY, ops.MEMMOVE) and aliasing.may_overlap(Location(access.inputs[1], own.size), place):
        return True
    return aliasing.may_feed(place, own)


def _writes_after(store: Node, loop: Loop, loops: Loops) -> list[Node]:
    """The other writes that may follow a store on one trip."""

    def onward(block: Block) -> list[Block]:
        return [succ for succ in block.succs if succ is not loop.header and loops.contains(loop, succ)]

    nodes = store.block.body[store.block.body.index(store) :]
    nodes += [node for block in reachable(onward(store.block), onward) for node in block.body]
    return [node for node in dict.fromkeys(nodes) if node is not store and is_plain_write(node)]


def _in_order(stores: set[Node], loops: Loops) -> list[Node]:
    """Sort stores that all dominate one exit."""
    return sorted(stores, key=lambda store: (loops.dominators.rank[store.block.id], store.block.body.index(store)))


def _move(graph: Graph, stores: list[Node], at_exits: list[Node], exits: list[tuple[Block, Block]]) -> None:
    """Take stores out of a loop, and put copies of `at_exits` on each edge that leaves it."""
    for block, succ in exits:
        middle = cfg.split_edge(graph, succ, succ.preds.index(block))
        middle.body = [graph.copy_node(store, list(store.inputs), middle) for store in at_exits]
    for store in stores:
        graph.remove(store)
