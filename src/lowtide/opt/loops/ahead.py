"""Put a loop that makes several trips at once ahead of the original, which makes the rest.

    start ─▶ checks ─▶ new loop ─▶ middle ─▶ exit
               └────────────────────┴─▶ original loop ─▶ exit

The original ends with its only test. The new blocks are joined to the graph last, so giving up at any point
before that leaves only unreachable code.
"""

from collections.abc import Container
from typing import Final

from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.opt.loops.recurrences import Recurrences

# The chances that the new branches are given.
ENOUGH_TRIPS: Final = 0.8
CHECK_PASSES: Final = 0.99
NEW_LOOP_GOES_ON: Final = 15 / 16
ORIGINAL_GOES_ON: Final = 0.75


class LoopAhead:
    def __init__(self, builder: Builder, recurrences: Recurrences) -> None:
        self._b = builder
        self._graph = builder.graph
        self._loop = recurrences.loop
        self._recurrences = recurrences
        self._blocks: dict[str, Block] = {}

    @property
    def start(self) -> Block:
        """Whatever is put in it runs ahead of the checks."""
        return self._unjoined("start")

    @property
    def block(self) -> Block:
        """The new loop. Its phis take their first values, and then their next."""
        return self._unjoined("loop")

    def _unjoined(self, name: str) -> Block:
        if name not in self._blocks:
            self._blocks[name] = self._graph.new_block()
            self._graph.terminate(self._blocks[name], ops.UNREACHABLE, [], [])
        return self._blocks[name]

    # The original's values.

    def results(self, known: Container[Node]) -> list[Node] | None:
        """Those of `known` from which all that is used after the loop follows, if it does."""
        varying = self._loop.varying
        pending = list(dict.fromkeys([x for user in self._users_outside() for x in user.inputs if x in varying]))
        for node in pending:
            if node not in known:
                if node.pinned:
                    return None
                pending += [x for x in node.inputs if x in varying and x not in pending]
        return [node for node in pending if node in known]

    def _users_outside(self) -> list[Node]:
        users = [user for node in self._loop.varying for user in node.uses if user.pinned]
        return list(dict.fromkeys([user for user in users if user.block not in self._loop.blocks]))

    def on_last_trip(self, node: Node, trips: Node) -> Node:
        """The value of a recurrence."""
        steady = self._recurrences.of(node)
        assert steady is not None
        return steady.at(self._b, self._b.add(trips, -1))

    def rebuilt(self, node: Node, done: dict[Node, Node]) -> Node:
        """An expression of the loop's, with other values for its pinned nodes."""
        if node not in done and node in self._loop.varying:
            done[node] = self._graph.pure_like(node, [self.rebuilt(x, done) for x in node.inputs], node.flags)
        return done.get(node, node)

    # Joining.

    def join(
        self, checks: list[Node], more: Node, trips: Node, resumed: list[Node], finals: dict[Node, Node] | None
    ) -> None:
        """The new loop runs if the checks hold, and goes round while `more` does, which makes `trips` trips.

        `resumed` is what the header's phis are after those, and `finals` what the `results` are on the last.
        With no finals, the original must have at least one trip left to make.
        """
        b, graph, loop = self._b, self._graph, self._loop
        users, end = self._users_outside(), loop.latch.terminator
        rest, middle = cfg.split_edge(graph, loop.header, loop.way_in), graph.new_block()
        b.line = end.line
        self._enter(rest, [b.binary(ops.NE, trips, 0), *checks])
        cfg.reopen(graph, self.block)
        b.at_end(self.block).branch(more, self.block, middle, NEW_LOOP_GOES_ON)
        end.aux = ORIGINAL_GOES_ON if loop.goes_on_if else 1 - ORIGINAL_GOES_ON
        end.flags = self.block.terminator.flags = ops.KEEP_ROLLED
        if finals is None:
            b.at_end(middle).jump(rest)
        else:
            self._merge_results(self._leave_or_resume(middle, rest, trips), finals, users)
        for phi, value in zip(loop.header.phis, resumed, strict=True):
            inputs = [value if pred is middle else loop.first(phi) for pred in rest.preds]
            graph.set_input(phi, loop.way_in, graph.phi(rest, phi.type, inputs))

    def _enter(self, rest: Block, checks: list[Node]) -> None:
        """Lead the way in through the checks to the new loop. A check that fails goes on to `rest`."""
        b, graph = self._b, self._graph
        cfg.reopen(graph, self.start)
        cfg.redirect(graph, rest.preds[0], rest, self.start, [])
        b.at_end(self.start)
        for index, check in enumerate(checks):
            passed = graph.new_block()
            b.branch(check, passed, rest, CHECK_PASSES if index else ENOUGH_TRIPS)
            b.at_end(passed)
        b.jump(self.block)

    def _leave_or_resume(self, middle: Block, rest: Block, trips: Node) -> Block:
        """By the original's own test. Gives the block where the two ways out meet."""
        b, latch, goes_on_if = self._b, self._loop.latch, self._loop.goes_on_if
        test, beyond = latch.terminator.inputs[0], latch.succs[goes_on_if]
        done = cfg.split_edge(self._graph, beyond, beyond.preds.index(latch))
        verdict = b.binary(test.op, self.on_last_trip(test.inputs[0], trips), self.on_last_trip(test.inputs[1], trips))
        b.at_end(middle).branch(verdict, rest if goes_on_if else done, done if goes_on_if else rest, 0.5)
        return done

    def _merge_results(self, done: Block, finals: dict[Node, Node], users: list[Node]) -> None:
        merged = {node: self._graph.phi(done, node.type, [node, final]) for node, final in finals.items()}
        for user in users:
            for index, operand in enumerate(user.inputs):
                if operand in self._loop.varying:
                    self._graph.set_input(user, index, self.rebuilt(operand, merged))
