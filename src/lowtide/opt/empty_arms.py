"""Move the few loads and stores out of a branch's arms, so that `if_conversion.py` finds them empty.

A load goes before the branch if both arms make it, or if it cannot fault. Stores to one address that end both
arms, and every other way to where they meet, become one store there. Nothing moves unless that empties both arms.
Linear in the graph.
"""

from typing import Final

from lowtide.analysis.aliasing import is_always_readable, location_of
from lowtide.ir import ops
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Graph, Node

MOST_ACCESSES: Final = 3
MOST_STORES: Final = 4


def empty_arms(graph: Graph, block: Block, fuel: Fuel) -> bool:
    """Hoist the loads and sink the stores of the arms of a block's branch, and say whether any moved."""
    left, right = block.succs
    if not (left.body and _is_arm(left)) and not (right.body and _is_arm(right)):
        return False
    arms = [succ for succ in block.succs if _is_arm(succ)]
    is_diamond = len(arms) == 2 and left.succs[0] is right.succs[0]
    if not is_diamond:
        arms = [arm for arm in arms if arm.succs[0] in block.succs][:1]
    if not any(arm.body for arm in arms):
        return False
    loads = [node for arm in arms for node in arm.body if node.op == ops.LOAD]
    stores = [arm.body[-1] for arm in arms if arm.body and arm.body[-1].op == ops.STORE]
    twins = _last_stores(left.succs[0]) if len(stores) == 2 else []
    if len(loads) + len(stores) < sum(len(arm.body) for arm in arms) or (stores and not twins):
        return False
    if all(_is_safe_before(load, loads) for load in loads) and fuel.spend():
        _hoist_loads(graph, loads, block)
        if stores:
            _sink_stores(graph, twins, left.succs[0])
        for arm in arms:
            arm.body = []
        return True
    return False


def _is_arm(block: Block) -> bool:
    is_short = len(block.body) <= MOST_ACCESSES and not block.phis and block.label is None
    return is_short and len(block.preds) == 1 and block.terminator.op == ops.JUMP


def _last_stores(merge: Block) -> list[Node]:
    """The last store of each of a block's predecessors, if they all end by storing to one place."""
    if len(merge.preds) > MOST_STORES or not all(pred.body and pred.terminator.op == ops.JUMP for pred in merge.preds):
        return []
    stores = [pred.body[-1] for pred in merge.preds]
    if any(store.op != ops.STORE for store in stores):
        return []
    return stores if len({(store.inputs[0], store.inputs[1].type) for store in stores}) == 1 else []


def _is_safe_before(load: Node, loads: list[Node]) -> bool:
    for other in loads:
        if other.block is not load.block and other.inputs == load.inputs and other.type is load.type:
            return True
    return is_always_readable(location_of(load), load.value)


def _hoist_loads(graph: Graph, loads: list[Node], block: Block) -> None:
    first: dict[tuple[object, ...], Node] = {}
    for load in loads:
        twin = first.setdefault((load.inputs[0], load.type), load)
        if twin is load:
            load.block = block
            block.body.append(load)
        else:
            _keep_common_properties(twin, load)
            graph.replace(load, twin)


def _sink_stores(graph: Graph, stores: list[Node], merge: Block) -> None:
    phi = graph.phi(merge, stores[0].inputs[1].type, [store.inputs[1] for store in stores])
    joined = graph.copy_node(stores[0], [stores[0].inputs[0], phi], merge)
    merge.body.insert(0, joined)
    for store in stores:
        _keep_common_properties(joined, store)
        store.block.body.pop()
        graph.remove(store)


def _keep_common_properties(access: Node, other: Node) -> None:
    """Keep of an access's alignment and alias tag only what is also true of another."""
    access.value = min(access.value, other.value)
    if access.aux is not other.aux:
        access.aux = None
