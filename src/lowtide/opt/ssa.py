"""Put variables that have several definitions into SSA form.

Phis can only be needed on the iterated dominance frontier of the definitions, and there they are made
when a use first asks for one, so the result is both minimal and pruned.
"""

from typing import Final

from lowtide.analysis.dominators import Dominators
from lowtide.ir.graph import NOWHERE, Block, Graph, Node, latest
from lowtide.ir.types import Type
from lowtide.ir.walks import reachable

SHORT_CLIMB: Final = 32


class Variable:
    """A value with several definitions.

    `at_end` is its value at the end of each block that assigns it, or so far in the block in hand.
    """

    __slots__ = ("at_end", "at_entry", "homes", "last_home", "phi_sites", "type")

    def __init__(self, type_: Type, homes: list[Block]) -> None:
        self.type = type_
        self.homes = homes  # the blocks that assign it
        self.at_end: dict[Block, Node] = {}
        self.at_entry: dict[Block, Node] = {}
        self.last_home: Block | None = None
        self.phi_sites: set[Block] | None = None


def last_home(homes: list[Block], dominators: Dominators) -> Block:
    """The one of a variable's homes that all the others dominate, or NOWHERE. Below it the variable needs no phi."""
    last = NOWHERE
    for home in homes:
        if last is NOWHERE or dominators.dominates(last, home):
            last = home
        elif not dominators.dominates(home, last):
            return NOWHERE
    return last


class Renamer:
    """Finds the definition of a variable that reaches each use, and makes the phis that this needs."""

    def __init__(self, graph: Graph, dominators: Dominators) -> None:
        self._graph = graph
        self._dominators = dominators
        self._merges = {block for block in dominators.order if len(block.preds) > 1}
        self._frontiers: list[list[Block]] = []
        self._sites: dict[tuple[Block, ...], set[Block]] = {}
        self._unfilled: list[tuple[Variable, Node]] = []

    def remember_edges(self) -> None:
        """Take all that `read` needs from the edges, so that they may be made again before `finish`."""
        if self._merges:
            self._frontiers = self._dominators.frontiers()

    def read(self, variable: Variable, block: Block) -> Node:
        """A variable's value at the end of a block, or so far in the block in hand.

        Needs `at_end` to be complete for the blocks that strictly dominate this one.
        """
        value = variable.at_end.get(block)
        if value is None:
            home = variable.last_home = variable.last_home or last_home(variable.homes, self._dominators)
            if home is not NOWHERE and self._dominators.dominates(home, block):
                value = variable.at_end.get(home)
        climbed = []
        while value is None:
            value = variable.at_entry.get(block)
            if value is not None:
                break
            climbed.append(block)
            if block in self._merges and block in self._phi_sites(variable):
                value = self._graph.phi(block, variable.type, [])
                self._unfilled.append((variable, value))
            else:
                block = self._dominators.parent[block.id]
                if len(climbed) > SHORT_CLIMB and block is not NOWHERE:
                    block = self._skip_to_last_change(variable, block, len(climbed))
                value = self._graph.undef(variable.type) if block is NOWHERE else variable.at_end.get(block)
        for block in climbed:
            variable.at_entry[block] = value
        return latest(value)

    def peek(self, variable: Variable, block: Block) -> Node | None:
        """What `read` would give, or None if it would have to make a phi. This changes nothing."""
        while block is not NOWHERE:
            value = variable.at_end.get(block) or variable.at_entry.get(block)
            if value is not None:
                return latest(value)
            if block in self._phi_sites(variable):
                break
            block = self._dominators.parent[block.id]
        return None

    def finish(self, origins: dict[Block, Block] | None = None) -> None:
        """Give the new phis their inputs. `origins` has, for a block since put on an edge, where that starts."""
        while self._unfilled:
            variable, phi = self._unfilled.pop()
            for pred in phi.block.preds:
                self._graph.add_input(phi, self.read(variable, origins.get(pred, pred) if origins else pred))

    def _skip_to_last_change(self, variable: Variable, block: Block, steps: int) -> Block:
        """Skip up the dominator tree to where the variable may last have changed.

        This is done once it has fewer such places than the steps taken so far. Otherwise many variables that span many
        blocks would cost their product.
        """
        sites, dominators, best = self._phi_sites(variable), self._dominators, self._graph.entry
        if len(sites) + len(variable.at_end) > steps:
            return block
        for stop in (*sites, *variable.at_end):
            if dominators.dominates(stop, block) and dominators.depth[stop.id] > dominators.depth[best.id]:
                best = stop
        return best

    def _phi_sites(self, variable: Variable) -> set[Block]:
        if variable.phi_sites is None:
            homes = tuple(dict.fromkeys(variable.homes))
            if homes not in self._sites:
                self._sites[homes] = self._iterated_frontier(homes)
            variable.phi_sites = self._sites[homes]
        return variable.phi_sites

    def _iterated_frontier(self, homes: tuple[Block, ...]) -> set[Block]:
        if not self._merges:
            return set()
        frontiers = self._frontiers = self._frontiers or self._dominators.frontiers()
        nearest = [merge for home in homes for merge in frontiers[home.id]]
        return set(reachable(nearest, lambda block: frontiers[block.id]))
