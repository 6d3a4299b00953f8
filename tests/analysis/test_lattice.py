"""The laws that make propagation sound and bring it to an end, over every fact about three bits."""

import random
from functools import cache, reduce
from itertools import combinations, product

import pytest

from lowtide.analysis import lattice
from lowtide.analysis.lattice import (
    ANY_POINTER,
    ELSEWHERE,
    NOT_NULL,
    NULL,
    Fact,
    Number,
    constant,
    everything,
    may_be,
    meet,
)
from lowtide.analysis.propagation import lowered_on_cycle
from lowtide.analysis.transfer import transfer
from lowtide.ir import ops
from lowtide.ir.graph import NOWHERE, Node
from lowtide.ir.symbols import Data, Variable
from lowtide.ir.types import I1, I64, PTR, Type, integer
from tests import semantics

I2, I3, I5 = integer(2), integer(3), integer(5)
OPERATIONS = {
    **dict.fromkeys("add sub mul and or xor shl lshr ashr udiv sdiv urem srem rotl".split(), (I3, [I3, I3])),
    **dict.fromkeys("add.nsw sub.nsw mul.nsw shl.nsw add.nuw".split(), (I3, [I3, I3])),
    **dict.fromkeys("eq ne ult ule slt sle".split(), (I1, [I3, I3])),
    **dict.fromkeys("ctpop ctlz cttz freeze".split(), (I3, [I3])),
    **dict.fromkeys(["zext", "sext"], (I5, [I3])),
    "trunc": (I2, [I3]),
}


def variable(name: str, size: int = 1, mergeable: bool = False) -> Variable:
    made = Variable(name)
    made.size, made.unnamed_address, made.data = size, mergeable, Data()
    return made


# Where each may lie. An empty or a mergeable variable may share its address.
PLACES = {NULL: {0}, ELSEWHERE: {1, 2, 3}, variable("a"): {1}, variable("b"): {2}}
PLACES |= {variable("empty", size=0): {1, 3}, variable("mergeable", mergeable=True): {2, 3}}


def closure(atoms: list[Fact]) -> list[Fact]:
    subsets = [subset for count in range(len(atoms)) for subset in combinations(atoms, count + 1)]
    return list(dict.fromkeys(reduce(meet, subset) for subset in subsets))


@cache
def facts(type_: Type) -> list[Fact]:
    if type_ is PTR:
        return closure([frozenset([symbol]) for symbol in PLACES])
    return closure([constant(type_, value) for value in range(type_.mask + 1)])


@cache
def values(type_: Type, fact: Number | None) -> frozenset[int]:
    return frozenset(value for value in range(type_.mask + 1) if fact and may_be(type_, fact, value))


def is_below(lower: Fact | None, upper: Fact | None) -> bool:
    return upper is None or (lower is not None and meet(upper, lower) == lower)


def node_for(name: str, result: Type, types: list[Type]) -> Node:
    operation, _, flag = name.partition(".")
    node = Node(0, ops.BY_NAME[operation], result, [Node(0, ops.PARAM, type_, [], NOWHERE) for type_ in types], NOWHERE)
    node.flags = {"": 0, "nsw": ops.NSW, "nuw": ops.NUW}[flag]
    return node


@pytest.mark.parametrize("type_", [I1, I3, PTR], ids=str)
def test_meet_is_a_semilattice_with_a_top_and_a_bottom(type_: Type) -> None:
    rng = random.Random(0)
    for a, b in product(facts(type_), repeat=2):
        c = rng.choice(facts(type_))
        assert meet(None, a) == meet(a, a) == a and meet(a, everything(type_)) == everything(type_)
        assert meet(a, b) == meet(b, a)
        assert meet(meet(a, b), c) == meet(a, meet(b, c))
        assert type_ is PTR or values(type_, a) | values(type_, b) <= values(type_, meet(a, b))


def test_too_many_symbols_become_any_address_but_null() -> None:
    sets = [frozenset([variable(f"v{index}")]) for index in range(lattice.MOST_SYMBOLS + 1)]
    assert len(reduce(meet, sets[1:])) == lattice.MOST_SYMBOLS
    assert reduce(meet, sets) == NOT_NULL
    assert reduce(meet, sets, frozenset([NULL])) == ANY_POINTER


def test_sharpening_loses_no_value() -> None:
    for low, high, may, must in product(range(-4, 4), range(-4, 4), range(8), range(8)):
        assert values(I3, lattice.number(I3, low, high, may, must)) == values(I3, (low, high, may, must))


def test_widening_only_falls() -> None:
    for old, other, falls in product(facts(I3), facts(I3), [2, 5]):
        assert is_below(lowered_on_cycle(I3, old, meet(old, other), falls), meet(old, other))


def test_a_counter_is_widened_at_once_and_keeps_its_sign_and_its_stride() -> None:
    add, known = node_for("add.nsw", I64, [I64, I64]), constant(I64, 0)
    for falls in (1, 2):
        known = lowered_on_cycle(I64, known, meet(known, transfer(add, known, constant(I64, 4))), falls)
    assert is_below(known, transfer(add, known, constant(I64, 4)))
    assert known[0] == 0 and known[2] & 3 == 0


@pytest.mark.parametrize("name", OPERATIONS)
def test_transfer_covers_every_result(name: str) -> None:
    (result, types), (operation, *flags), results = OPERATIONS[name], name.split("."), {}
    for operands in product(range(8), repeat=len(types)):
        try:
            results[operands] = semantics.evaluate(operation, result.name, "i3", operands, flags)
        except semantics.UndefinedBehaviour:
            results[operands] = None
    node = node_for(name, result, types)
    for given in product(facts(I3), repeat=len(types)):
        possible = {results[operands] for operands in product(*(values(I3, fact) for fact in given))} - {None}
        assert possible <= values(result, transfer(node, given[0], given[-1])), given


@pytest.mark.parametrize("name", OPERATIONS)
def test_transfer_is_monotonic(name: str) -> None:
    node, rng = node_for(name, *OPERATIONS[name]), random.Random(0)
    for given in product(facts(I3), repeat=len(node.inputs)):
        lower = list(given)
        index = rng.randrange(len(lower))
        lower[index] = meet(lower[index], constant(I3, rng.randrange(8)))
        assert is_below(transfer(node, lower[0], lower[-1]), transfer(node, given[0], given[-1])), (given, lower)


def test_comparing_pointers_is_sound_and_monotonic() -> None:
    node, rng = node_for("eq", I1, [PTR, PTR]), random.Random(0)
    for a, b in product(facts(PTR), repeat=2):
        found = transfer(node, a, b)
        for x, y in product(a, b):
            same = x is y and x is not ELSEWHERE
            assert ({1} if same else {int(p == q) for p in PLACES[x] for q in PLACES[y]}) <= values(I1, found), (a, b)
        assert is_below(transfer(node, meet(a, rng.choice(facts(PTR))), b), found)
