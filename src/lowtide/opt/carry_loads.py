"""Carry in a register what one trip of a loop stores and the next loads, as in `a[i] = a[i - 1] + x`.

The wait for the store would otherwise lie on the loop's longest chain. It takes small innermost loops of one
block, so the pass is linear.
"""

from typing import Final

from lowtide.analysis.aliasing import Aliasing
from lowtide.analysis.invariance import varying_in
from lowtide.analysis.loops import Loop
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node
from lowtide.opt.recurrences import Access, Recurrences

LARGEST: Final = 160


def carry_loads(b: Builder, loop: Loop, aliasing: Aliasing, fuel: Fuel) -> None:
    header = loop.header
    stores = [node for node in header.body if node.op == ops.STORE]
    if len(loop.own_blocks) > 1 or not stores or any(node.op not in (ops.LOAD, ops.STORE) for node in header.body):
        return
    loads = header.body[: header.body.index(stores[0])]
    varying = varying_in([header], LARGEST) if loads else None
    if varying is None:
        return
    recurrences = Recurrences(b, loop, varying)
    written = [_access(store, recurrences) for store in stores]
    entry: Block | None = None
    for load in loads:
        read = _access(load, recurrences)
        source = None if read is None else _last_store_to(read, written, aliasing)
        if read is not None and source is not None and fuel.spend():
            way_in = 1 - header.preds.index(header)
            entry = entry or cfg.split_edge(b.graph, header, way_in)
            entry.body.append(b.graph.copy_node(load, [read.start], entry))
            inputs = [entry.body[-1], source.inputs[1]]
            b.graph.replace(load, b.graph.phi(header, load.type, inputs[::-1] if way_in else inputs))
            return  # the recurrences may name what has just been replaced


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
        if (store.base, store.stride) == (read.base, read.stride):
            distance = read.offset + read.stride - store.offset
            if not distance and store.type is read.type:
                return store.node
            if -read.size < distance < store.size:
                return None
        elif aliasing.may_overlap(store.region, read.region):
            return None
    return None
