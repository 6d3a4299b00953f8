"""Reshape a finished graph for selection, in ways that the rewrite rules would undo. Linear."""

from typing import Final

from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Graph, Node

# A stride, as a product that takes one addition and a scale that an address can hold.
_STRIDES: Final = {factor << shift: (factor, shift) for factor in (3, 5, 9) for shift in (1, 2, 3)}
_QUOTIENTS: Final = {ops.UREM: ops.UDIV, ops.SREM: ops.SDIV}


def prepare_for_selection(b: Builder, fuel: Fuel) -> None:
    graph = b.graph
    for block in graph.blocks:  # which grows, so that what is split off is split again
        end = block.terminator
        if end.op == ops.BRANCH and _is_short_circuit(end.inputs[0]) and fuel.spend():
            _split_branch(graph, block)
        has_remainder = False
        for node in block.body:
            if node.op == ops.LOAD or node.op == ops.STORE:
                _expose_scale(b, node.inputs[0], fuel)
            elif node.op == ops.UREM or node.op == ops.SREM:
                has_remainder = True
        if has_remainder:
            _share_divisions(b, block, fuel)


def _is_short_circuit(condition: Node) -> bool:
    """Whether a condition is `a && b` or `a || b`, and is wanted only for one branch."""
    if condition.op != ops.SELECT or len(condition.uses) > 1:
        return False
    return (condition.inputs[1].op == ops.CONST) != (condition.inputs[2].op == ops.CONST)


def _split_branch(graph: Graph, block: Block) -> None:
    """Branch on each of two conditions in turn, which spares making values of them."""
    end, rest = block.terminator, graph.new_block()
    joined = end.inputs[0]
    first, if_true, if_false = joined.inputs
    settled, second = (if_true, if_false) if if_true.op == ops.CONST else (if_false, if_true)
    destination = block.succs[1 - settled.value]
    passed = cfg.incoming(destination, block)
    cfg.move_ending(block, rest)
    succs = [destination, rest] if settled is if_true else [rest, destination]
    branch = graph.terminate(block, ops.BRANCH, [first], succs)
    cfg.feed_phis(graph, destination, passed)
    graph.set_input(end, 0, second)
    graph.remove(joined)
    branch.line = end.line
    if end.probability is not None:  # each takes half of the chance of that destination
        half = (end.probability if settled.value else 1 - end.probability) / 2
        branch.aux = half if settled is if_true else 1 - half
        end.aux = half / (1 - half) if settled.value else 1 - half / (1 - half)


def _share_divisions(b: Builder, block: Block, fuel: Fuel) -> None:
    """Take each remainder from its quotient, if the block computes that too. The division goes where the first was."""
    quotients = {(x.op, *x.inputs): x for x in block.body if x.op == ops.UDIV or x.op == ops.SDIV}
    places = {node: place for place, node in enumerate(block.body)} if quotients else {}
    for remainder in [node for node in block.body if node.op in _QUOTIENTS]:
        (x, y), op = remainder.inputs, _QUOTIENTS[remainder.op]
        quotient = quotients.pop((op, x, y), None)
        if quotient is not None and fuel.spend():
            shared = b.before(quotient if places[quotient] < places[remainder] else remainder).binary(op, x, y)
            b.graph.replace(quotient, shared)
            b.graph.replace(remainder, b.sub(x, b.mul(shared, y)))
    b.graph.tidy()


def _expose_scale(b: Builder, address: Node, fuel: Fuel) -> None:
    """Write an index times 24, say, as three times the index, scaled by 8."""
    if address.op == ops.PTRADD and address.inputs[1].op == ops.CONST:
        address = address.inputs[0]
    if address.op == ops.PTRADD and address.inputs[1].op == ops.MUL:
        product = address.inputs[1]
        index, stride = product.inputs
        if stride.op == ops.CONST and stride.value in _STRIDES and fuel.spend():
            factor, shift = _STRIDES[stride.value]
            b.graph.replace(product, b.shl(b.mul(index, factor), shift))
