"""The laws that make constant propagation sound and bring it to an end, over every range of three bits."""

import random
from itertools import product

import pytest

from lowtide.ir import ops
from lowtide.ir.graph import NOWHERE, Node
from lowtide.ir.types import I1, Type, integer
from lowtide.opt.lattice import Range, everything, meet, transfer
from tests import semantics

I2, I3, I5 = integer(2), integer(3), integer(5)
OPERATIONS = {
    **dict.fromkeys("add sub mul and or xor shl lshr ashr udiv sdiv urem srem".split(), (I3, [I3, I3])),
    **dict.fromkeys("eq ne ult ule slt sle".split(), (I1, [I3, I3])),
    **dict.fromkeys(["zext", "sext"], (I5, [I3])),
    "trunc": (I2, [I3]),
    "select": (I3, [I1, I3, I3]),
}


def ranges(type_: Type) -> list[Range]:
    return [(low, high) for high in range(type_.mask + 1) for low in range(high + 1)]


def contains(outer: Range, inner: Range) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def node_for(name: str) -> Node:
    result, types = OPERATIONS[name]
    return Node(0, ops.BY_NAME[name], result, [Node(0, ops.PARAM, type_, [], NOWHERE) for type_ in types], NOWHERE)


def test_meet_has_a_top_and_a_bottom_and_is_idempotent() -> None:
    for a in ranges(I3):
        assert meet(None, a) == meet(a, a) == a
        assert meet(a, everything(I3)) == everything(I3)


def test_meet_is_commutative_associative_and_loses_as_little_as_it_can() -> None:
    for a, b, c in product(ranges(I3), repeat=3):
        assert meet(a, b) == meet(b, a)
        assert meet(meet(a, b), c) == meet(a, meet(b, c))
        assert contains(c, meet(a, b)) == (contains(c, a) and contains(c, b))


@pytest.mark.parametrize("name", OPERATIONS)
def test_transfer_covers_every_result(name: str) -> None:
    node = node_for(name)
    results = {}
    for values in product(*(range(x.type.mask + 1) for x in node.inputs)):
        try:
            results[values] = semantics.evaluate(name, node.type.name, node.inputs[0].type.name, values)
        except semantics.UndefinedBehaviour:
            results[values] = None
    for operands in product(*(ranges(x.type) for x in node.inputs)):
        low, high = transfer(node, list(operands))
        possible = {results[values] for values in product(*(range(a, b + 1) for a, b in operands))} - {None}
        assert 0 <= low <= high <= node.type.mask and possible <= set(range(low, high + 1)), operands


@pytest.mark.parametrize("name", OPERATIONS)
def test_transfer_is_monotonic(name: str) -> None:
    node, rng = node_for(name), random.Random(0)
    choices = [ranges(x.type) for x in node.inputs]
    for operands in product(*choices):
        wider = [meet(operand, rng.choice(others)) for operand, others in zip(operands, choices, strict=True)]
        assert contains(transfer(node, wider), transfer(node, list(operands))), (operands, wider)
