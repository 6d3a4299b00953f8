"""Dataflow over a procedure, with analysis and rewriting interleaved.

Note [Speculative rewrites]
A step both rewrites a statement and gives the fact that follows from the rewritten one, so each feeds the
other. Until the facts settle, the rewrites are thrown away. Those of the last round then ask for fuel;
if any is refused, the facts that assumed it are wrong, and are found again with only those that were granted.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Generic, TypeVar, cast

from lowtide.analysis.dataflow import solve
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.graph import post_order, predecessors, split_edges, successors
from lowtide.frontends.cmm.program import Block, Procedure, Simple, Statement
from lowtide.ir.fuel import Fuel

Fact = TypeVar("Fact")


class Dataflow(ABC, Generic[Fact]):
    """An analysis that may also rewrite. A step makes a new fact, and never changes the one that it is given."""

    def __init__(self, procedure: Procedure) -> None:
        self.procedure = procedure
        self._asked: dict[Block, list[Statement]] = {}
        self._asking: list[Statement] = []
        self._granted: set[Statement] | None = None
        self._rewritten: dict[Block, list[Statement]] = {}

    @abstractmethod
    def join(self, first: Fact, second: Fact) -> Fact: ...

    @abstractmethod
    def step(self, statement: Statement, fact: Fact) -> tuple[list[Statement], Fact]:
        """Give a statement's replacement, and the fact on its far side. An ending keeps its successors."""

    def may_rewrite(self, statement: Statement) -> bool:
        """Whether a step may make an optional rewrite of a statement. See Note [Speculative rewrites]."""
        self._asking.append(statement)
        return self._granted is None or statement in self._granted

    def analyse(self) -> dict[Block, Fact]:
        """Find the fact at the start of each block, with no optional rewrites. Nothing is changed."""
        self._granted = set()
        return self._solve()

    def rewrite(self, fuel: Fuel) -> dict[Block, Fact]:
        """Rewrite the procedure, and give the fact at the start of each block as it then is."""
        self._granted = set() if fuel.is_spent else None
        facts = self._solve()
        if self._granted is None:
            asked = [statement for statements in self._asked.values() for statement in statements]
            self._granted = {statement for statement in asked if fuel.spend()}
            if len(self._granted) < len(asked):
                facts = self._solve()
        for block, statements in self._rewritten.items():
            block.body, block.end = cast(list[Simple], statements[:-1]), cast(p.Ending, statements[-1])
        return facts

    @abstractmethod
    def _solve(self) -> dict[Block, Fact]: ...

    def _walk(self, block: Block, fact: Fact, backwards: bool) -> Fact:
        statements: list[Statement] = [*block.body, block.end]
        pieces = []
        self._asking = self._asked[block] = []
        for statement in reversed(statements) if backwards else statements:
            piece, fact = self.step(statement, fact)
            pieces.append(piece)
        self._rewritten[block] = [new for piece in (reversed(pieces) if backwards else pieces) for new in piece]
        return fact


class Forward(Dataflow[Fact]):
    def __init__(self, procedure: Procedure, at_entry: Fact) -> None:
        super().__init__(procedure)
        self._at_entry = at_entry
        self._at_end: dict[Block, Fact] = {}

    def bridge(self, leaving: Fact, arriving: Fact, successor: Block) -> list[Simple]:
        """The statements that an edge needs, where the join has changed the fact that its source gives."""
        return []

    def rewrite(self, fuel: Fuel) -> dict[Block, Fact]:
        facts = super().rewrite(fuel)
        for block, leaving in self._at_end.items():
            bridges = {
                successor: statements
                for successor in successors(block)
                if facts[successor] is not leaving and (statements := self.bridge(leaving, facts[successor], successor))
            }
            if bridges and isinstance(block.end, p.Goto):
                block.body += bridges[block.end.target]
            elif bridges:
                split_edges(block, bridges)
        return facts

    def _solve(self) -> dict[Block, Fact]:
        return solve(post_order(self.procedure)[::-1], {self.procedure.entry: self._at_entry}, self._flow, self.join)

    def _flow(self, block: Block, fact: Fact) -> Iterator[tuple[Block, Fact]]:
        fact = self._at_end[block] = self._walk(block, fact, backwards=False)
        return ((successor, fact) for successor in successors(block))


class Backward(Dataflow[Fact]):
    def __init__(self, procedure: Procedure, nothing: Fact) -> None:
        super().__init__(procedure)
        self._nothing = nothing
        self._at_start: dict[Block, Fact] = {}
        self._predecessors: dict[Block, list[Block]] = {}

    def _solve(self) -> dict[Block, Fact]:
        order = post_order(self.procedure)
        self._predecessors = predecessors(order)
        solve(order, dict.fromkeys(order, self._nothing), self._flow, self.join)
        return self._at_start

    def _flow(self, block: Block, fact: Fact) -> Iterator[tuple[Block, Fact]]:
        fact = self._at_start[block] = self._walk(block, fact, backwards=True)
        return ((predecessor, fact) for predecessor in self._predecessors[block])
