"""Carry in a register what one trip of a loop stores and the next loads, as in `a[i] = a[i - 1] + x`.

The wait for the store would otherwise lie on the loop's longest chain. It takes one load from each small loop of
one block, so the pass is linear.
"""

from lowtide.analysis.aliasing import Aliasing
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Graph, Node
from lowtide.opt.loops.accesses import Access
from lowtide.opt.loops.recurrences import Recurrences
from lowtide.opt.loops.small_loop import SmallLoop


def carry_load(b: Builder, loop: SmallLoop, aliasing: Aliasing, fuel: Fuel) -> bool:
    """The loop's one block has only loads and stores."""
    body, recurrences = loop.header.body, Recurrences(b, loop)
    written = [_access(node, recurrences) for node in body if node.op == ops.STORE]
    for node in body:
        if node.op == ops.STORE:
            break
        read = _access(node, recurrences)
        source = None if read is None else _last_store_to(read, written, aliasing)
        if read is not None and source is not None and fuel.spend():
            _carry(b.graph, loop, read, source.inputs[1])
            return True
    return False


def _access(node: Node, recurrences: Recurrences) -> Access | None:
    address = recurrences.of(node.inputs[0])
    if address is None or not address.stride or address.extended:
        return None
    return Access(node, address.start, address.stride)


def _last_store_to(read: Access, written: list[Access | None], aliasing: Aliasing) -> Node | None:
    """The store whose value the load finds on the next trip."""
    for store in reversed(written):
        if store is None:
            return None
        if store.keeps_pace_with(read):
            distance = read.offset + read.stride - store.offset
            if not distance and store.type is read.type:
                return store.node
            if -read.size < distance < store.size:
                return None
        elif aliasing.may_feed(store.region, read.region):
            return None
    return None


def _carry(graph: Graph, loop: SmallLoop, read: Access, stored: Node) -> None:
    entry = cfg.split_edge(graph, loop.header, loop.way_in)
    first = graph.copy_node(read.node, [read.start], entry)
    entry.body.append(first)
    graph.replace(read.node, graph.phi(loop.header, read.type, loop.phi_inputs(first, stored)))
    graph.tidy()
