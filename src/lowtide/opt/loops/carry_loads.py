"""Carry in a register what one trip of a loop stores and the next loads, as in `a[i] = a[i - 1] + x`.

The wait for the store would otherwise lie on the loop's longest chain. It takes one load from each small loop of
one block, so the pass is linear.
"""

from lowtide.analysis.aliasing import UNBOUNDED, Aliasing, Location, root_of
from lowtide.analysis.evolution import ScalarEvolution
from lowtide.analysis.forms import Form
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Node
from lowtide.ir.layout import store_size
from lowtide.ir.types import PTR
from lowtide.opt.loops.expander import Expander
from lowtide.opt.loops.small_loop import SmallLoop


def carry_load(b: Builder, loop: SmallLoop, evolution: ScalarEvolution, aliasing: Aliasing, fuel: Fuel) -> bool:
    """Replace one load by a phi, in a loop of one block that has only loads and stores."""
    body, index = loop.header.body, evolution.index(evolution.root)
    stores = [node for node in body if node.op == ops.STORE]
    for load in body[: body.index(stores[0])]:
        address = _moving_address(load, evolution)
        if address is not None:
            source = _last_store_to(load, address + address.coefficient(index), stores, evolution, aliasing)
            if source is not None and fuel.spend():
                _carry(b, loop, load, address.without(index), source.inputs[1])
                return True
    return False


def _moving_address(access: Node, evolution: ScalarEvolution) -> Form | None:
    """The form of an address that moves by a fixed stride, with no assumptions."""
    found = evolution.of(access.inputs[0], access.block)
    moves = found.form.indices() and evolution.is_affine(found.form, evolution.root)
    return found.form if moves and not found.assumptions else None


def _last_store_to(
    load: Node, wanted: Form, stores: list[Node], evolution: ScalarEvolution, aliasing: Aliasing
) -> Node | None:
    """The store whose value a load will find on the next trip, when its address will be `wanted`."""
    for store in reversed(stores):
        address, stored = _moving_address(store, evolution), store.inputs[1].type
        if address is None:
            return None
        distance = wanted - address
        if not distance.is_constant:
            if aliasing.may_overlap(_region(store, address), _region(load, wanted)):
                return None
        elif distance.is_zero and stored is load.type:
            return store
        elif -store_size(load.type) < distance.constant < store_size(stored):
            return None
    return None


def _region(access: Node, address: Form) -> Location:
    """All that an access may touch, on any trip."""
    pointers = [symbol for symbol in address.symbols() if symbol.type is PTR]
    return Location(root_of(pointers[0] if pointers else access.inputs[0]), UNBOUNDED, access.tag)


def _carry(b: Builder, loop: SmallLoop, load: Node, first_address: Form, stored: Node) -> None:
    """Make the first trip's load ahead of the loop, and take the later ones from the value that was stored."""
    graph = b.graph
    entry = cfg.split_edge(graph, loop.header, loop.way_in)
    first = graph.copy_node(load, [Expander(b).value(first_address, PTR)], entry)
    entry.body.append(first)
    graph.replace(load, graph.phi(loop.header, load.type, loop.phi_inputs(first, stored)))
    graph.tidy()
