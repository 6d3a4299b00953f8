"""Put a loop that makes several trips at once ahead of the original, which makes the rest.

    checks ─▶ new loop ─▶ middle ─▶ exit
       └───────────────────┴─▶ original loop ─▶ exit

The original has one way in, and ends with its only test. The new blocks are joined to the graph last, so giving
up at any point before that leaves only unreachable code.
"""

from collections.abc import Container

from lowtide.analysis.loops import Loop
from lowtide.ir import cfg, ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.opt.recurrences import Recurrences


class LoopAhead:
    def __init__(self, builder: Builder, loop: Loop, varying: dict[Node, None]) -> None:
        self._b = builder
        self._graph = builder.graph
        self._loop = loop
        self._varying = varying
        self._latch = loop.latches[0]
        self.recurrences = Recurrences(builder, loop, varying)
        self.end = self._latch.terminator
        self.goes_on_if = self._latch.succs[0] is loop.header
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

    def results(self, known: Container[Node]) -> list[Node] | None:
        """Those of `known` from which all that is used after the loop follows, if it does."""
        found = dict.fromkeys([x for user in self._users_outside() for x in user.inputs if x in self._varying])
        pending = list(found)
        for node in pending:
            if node not in known:
                if node.pinned:
                    return None
                pending += [x for x in node.inputs if x in self._varying and x not in pending]
        return [node for node in pending if node in known]

    def _users_outside(self) -> list[Node]:
        blocks = self._loop.own_blocks
        users = [user for node in self._varying for user in node.uses if user.pinned and user.block not in blocks]
        return list(dict.fromkeys(users))

    def on_last_trip(self, node: Node, trips: Node) -> Node:
        """The value of a recurrence."""
        steady = self.recurrences.of(node)
        assert steady is not None
        return steady.at(self._b, self._b.add(trips, -1))

    def join(
        self, checks: list[Node], more: Node, trips: Node, resumed: list[Node], finals: dict[Node, Node] | None
    ) -> None:
        """`resumed` is what the header's phis are after `trips` trips, and `finals` what `results` are on the last.

        With no finals, the original must have at least one trip left to make.
        """
        b, graph, header = self._b, self._graph, self._loop.header
        firsts, users = [self.recurrences.first(phi) for phi in header.phis], self._users_outside()
        way_in = header.preds.index(self._loop.entries()[0])
        start, rest, middle = self.start, cfg.split_edge(graph, header, way_in), graph.new_block()
        for block in (start, self.block):
            cfg.reopen(graph, block)
        cfg.redirect(graph, rest.preds[0], rest, start, [])
        b.at_end(start).line = self.end.line
        for chance, check in [(0.8, b.binary(ops.NE, trips, 0)), *[(0.99, check) for check in checks]]:
            passed = graph.new_block()
            b.branch(check, passed, rest, chance)
            b.at_end(passed)
        b.jump(self.block)
        b.at_end(self.block).branch(more, self.block, middle, 15 / 16)
        self.end.aux = 0.75 if self.goes_on_if else 0.25
        self.end.flags = self.block.terminator.flags = ops.KEEP_ROLLED
        b.at_end(middle)
        if finals is None:
            b.jump(rest)
        else:
            self._leave_or_resume(trips, rest, finals, users)
        for phi, first, value in zip(header.phis, firsts, resumed, strict=True):
            graph.set_input(phi, way_in, graph.phi(rest, phi.type, [first] * (len(checks) + 1) + [value]))

    def _leave_or_resume(self, trips: Node, rest: Block, finals: dict[Node, Node], users: list[Node]) -> None:
        """By the original's own test, so that the count of trips need only be a lower bound."""
        b, graph, test, beyond = self._b, self._graph, self.end.inputs[0], self._latch.succs[self.goes_on_if]
        done = cfg.split_edge(graph, beyond, beyond.preds.index(self._latch))
        verdict = b.binary(test.op, self.on_last_trip(test.inputs[0], trips), self.on_last_trip(test.inputs[1], trips))
        b.branch(verdict, rest if self.goes_on_if else done, done if self.goes_on_if else rest, 0.5)
        merged = {node: graph.phi(done, node.type, [node, final]) for node, final in finals.items()}
        for user in users:
            graph.set_inputs(user, [self.rebuilt(x, merged) for x in user.inputs])

    def rebuilt(self, node: Node, done: dict[Node, Node]) -> Node:
        """An expression of the loop's, with other values for its pinned nodes."""
        if node not in done and node in self._varying:
            done[node] = self._graph.pure(node.op, node.type, [self.rebuilt(x, done) for x in node.inputs], node.flags)
        return done.get(node, node)
