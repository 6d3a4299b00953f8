"""Propagate facts through one function, as Wegman and Zadeck's sparse conditional constant propagation does.

Every value starts as unreached and every block as dead, and each falls down the lattice only when it
must. That finds facts which go round loops, and which no sequence of local rewrites would. A value that
keeps falling is widened, so the work is linear. `whole_program.py` joins many of these into one.
"""

from typing import Final, TypeVar

from lowtide.analysis.lattice import (
    ANY_POINTER,
    HIGH,
    LOW,
    MUST,
    NOT_NULL,
    Fact,
    Number,
    address,
    constant,
    everything,
    may_be,
    meet,
    unknown_bits,
    widen,
)
from lowtide.analysis.transfer import transfer
from lowtide.ir import ops
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.queries import is_never_null
from lowtide.ir.types import Type

Choice = TypeVar("Choice")

FALLS_BEFORE_WIDENING: Final = 2
FALLS_BEFORE_GIVING_UP: Final = 5
FURTHEST_FIELD: Final = 1 << 31


def lowered_on_cycle(type_: Type, old: Fact | None, new: Fact, falls: int) -> Fact:
    """The next fact of a value on a cycle: `new`, or that widened once the value has been lowered often enough."""
    if falls < FALLS_BEFORE_WIDENING or not isinstance(old, tuple) or not isinstance(new, tuple):
        return new
    return widen(type_, old, new) if falls < FALLS_BEFORE_GIVING_UP else everything(type_)


class Propagation:
    """The solver for one function. Alone, it knows nothing of parameters, memory or calls."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.nodes = graph.sweep()
        self.facts: list[Fact | None] = [None] * graph.node_count  # by node id
        self.exits: list[set[Block] | None] = [None] * graph.block_count  # of each reached block, those taken
        self._falls = [0] * graph.node_count
        self._queued = [False] * graph.node_count
        self._pending: list[Node] = []
        self._blocks: list[Block] = []
        self._flowing: set[tuple[Node, Node]] = set()  # each phi with its inputs along the edges that are taken
        self._offers: dict[Node, Fact] = {}
        self._offered_pointers: list[tuple[Node, Fact]] = []

    def fact(self, node: Node) -> Fact | None:
        known = self.facts[node.id]
        if known is None and ops.TRAITS[node.op] & ops.CONSTANT:
            if node.op == ops.CONST:
                known = constant(node.type, node.value)
            else:
                known = address(node.symbol) if node.op == ops.ADDRESS else everything(node.type)
            self.facts[node.id] = known
        return known

    def solve_alone(self) -> None:
        self.start()
        for param in self.graph.params:
            self.lower(param, everything(param.type))
        self.solve()

    def start(self) -> None:
        facts = self.facts
        for node in reversed(self.nodes):
            if node.op == ops.PTRADD:
                facts[node.id] = NOT_NULL if _is_field(node) else ANY_POINTER
            elif node.op == ops.SLOT:
                facts[node.id] = NOT_NULL
            elif node.op == ops.LOAD and not self.follows(node):
                facts[node.id] = everything(node.type)
            elif not node.pinned and node.inputs:
                self._enqueue(node)
        self._reach(self.graph.entry)

    def solve(self) -> None:
        """Empty the worklists.

        Blocks go first, so that a value is seldom worked out before all its ways in are known.
        """
        while self._blocks or self._pending or self._offers or self._offered_pointers:
            while self._blocks:
                block = self._blocks.pop()
                for node in block.body:
                    if node.op != ops.LOAD or self.facts[node.id] is None:
                        self._visit_pinned(node)
                self._visit_pinned(block.terminator)
            offers, self._offers = self._offers, {}
            for node, fact in offers.items():
                self.lower(node, fact, on_cycle=True)
            while self._offered_pointers:
                self.lower(*self._offered_pointers.pop())
            batch, self._pending = self._pending, []
            for node in batch:
                self._queued[node.id] = False
                if not node.pinned:
                    self._visit_pure(node)
                elif self.exits[node.block.id] is not None:
                    self._visit_pinned(node)

    def lower(self, node: Node, fact: Fact, on_cycle: bool = False) -> None:
        """Meet a node's fact with another, and revisit its users if that changes it."""
        old = self.facts[node.id]
        if old is not None:
            if old == fact:
                return
            new = meet(old, fact)
            if not isinstance(new, tuple):
                self.note_merge(old, new)
                self.note_merge(fact, new)
            if new == old:
                return
            fact = new
            if on_cycle:
                self._falls[node.id] += 1
                fact = lowered_on_cycle(node.type, old, new, self._falls[node.id])
        self.facts[node.id] = fact
        self.changed(node, fact)

    def offer(self, node: Node, fact: Fact) -> None:
        """Queue a fact for a node that has several sources, such as a phi.

        The numbers that it is offered before its next visit count as one lowering.
        """
        if isinstance(fact, tuple):
            self._offers[node] = meet(self._offers.get(node), fact)
        else:
            self._offered_pointers.append((node, fact))

    def changed(self, node: Node, fact: Fact) -> None:
        last = None
        for user in node.uses:
            if user.op == ops.PHI:
                if user is not last and (user, node) in self._flowing:
                    self.offer(user, fact)
                last = user
            elif user.op != ops.PTRADD and not self._queued[user.id] and (not user.pinned or self.revisits(user)):
                self._enqueue(user)

    # What a wider analysis may know better.

    def follows(self, load: Node) -> bool:
        """Whether anything may be learnt of what a load gives."""
        return False

    def revisits(self, pinned: Node) -> bool:
        """Whether a pinned node is to be visited again when an input changes."""
        return pinned.op == ops.BRANCH or pinned.op == ops.SWITCH or bool(ops.TRAITS[pinned.op] & ops.PURE)

    def visit_other(self, node: Node) -> None:
        """Visit a pinned node that is not a phi or a division, and chooses no successor."""
        if node.type.bits and self.facts[node.id] is None:
            self.lower(node, everything(node.type))

    def note_merge(self, pointer: Fact, into: Fact) -> None:
        """Note that one fact has been merged into another, which may no longer name its symbols."""

    # The visits.

    def _enqueue(self, node: Node) -> None:
        self._queued[node.id] = True
        self._pending.append(node)

    def _reach(self, block: Block) -> None:
        self.exits[block.id] = set()
        self._blocks.append(block)

    def _visit_pure(self, node: Node) -> None:
        inputs = node.inputs
        first = self.facts[inputs[0].id] or self.fact(inputs[0])
        if first is None:
            return
        if node.op == ops.SELECT:
            assert isinstance(first, tuple)
            for arm in _possible(first, inputs[1], inputs[2]):
                if (fact := self.fact(arm)) is not None:
                    self.lower(node, fact)
        elif (last := self.facts[inputs[-1].id] or self.fact(inputs[-1])) is not None:
            # Poison could be left at the top, but a program that overflows would then lose whole blocks.
            known = transfer(node, first, last) if len(inputs) < 3 else None
            self.lower(node, known or everything(node.type))

    def _visit_pinned(self, node: Node) -> None:
        op = node.op
        if op == ops.BRANCH or op == ops.SWITCH:
            known = self.fact(node.inputs[0])
            if known is not None:
                assert isinstance(known, tuple)
                self._leave(node.block, _successors(node, known))
        elif ops.TRAITS[op] & ops.PURE:
            self._visit_pure(node)
        else:
            if op != ops.JUMP:
                self.visit_other(node)
            if ops.TRAITS[op] & ops.ENDS_BLOCK:
                self._leave(node.block, node.block.succs)

    def _leave(self, block: Block, succs: list[Block]) -> None:
        taken = self.exits[block.id]
        assert taken is not None
        for succ in succs:
            if succ not in taken:
                taken.add(succ)
                index = succ.place_of(block) if succ.phis else 0
                for phi in succ.phis:
                    self._flowing.add((phi, phi.inputs[index]))
                    if (fact := self.fact(phi.inputs[index])) is not None:
                        self.offer(phi, fact)
                if self.exits[succ.id] is None:
                    self._reach(succ)


def _possible(condition: Number, if_true: Choice, if_false: Choice) -> list[Choice]:
    if unknown_bits(condition):
        return [if_true, if_false]
    return [if_true if condition[MUST] else if_false]


def _successors(end: Node, known: Number) -> list[Block]:
    succs = end.block.succs
    if end.op == ops.BRANCH:
        return _possible(known, succs[0], succs[1])
    type_ = end.inputs[0].type
    cases = [succs[index] for value, index in end.cases.items() if may_be(type_, known, value)]
    covered = len(cases) == min(known[HIGH] - known[LOW] + 1, 1 << unknown_bits(known).bit_count())
    return cases if covered else [succs[0], *cases]


def _is_field(pointer: Node) -> bool:
    base, offset = pointer.inputs
    return offset.op == ops.CONST and offset.value < FURTHEST_FIELD and is_never_null(base)
