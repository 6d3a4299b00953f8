"""Lower each switch to a tree of comparisons, whose leaves are jump tables, bit tests and single ranges."""

from typing import Final

from lowtide.ir import cfg, ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Node
from lowtide.ir.types import I64

FEWEST_FOR_TABLE: Final = 4
SPARSEST_TABLE: Final = 10  # entries for each range of cases
LONGEST_CHAIN: Final = 3


class Run:
    """Consecutive values, both ends included, that go to one block."""

    def __init__(self, low: int, high: int, target: Block) -> None:
        self.low = low
        self.high = high
        self.target = target


Cluster = list[Run]


def lower_switches(builder: Builder) -> None:
    for block in list(builder.graph.blocks):
        if block.terminator.op == ops.SWITCH:
            _Lowering(builder, block).run()
    cfg.remove_unreachable(builder.graph)


class _Lowering:
    def __init__(self, builder: Builder, block: Block) -> None:
        self.builder = builder
        self.block = block
        self.subject = block.terminator.inputs[0]
        self.default = block.succs[0]
        self.phi_values = {succ: cfg.incoming(succ, block) for succ in block.succs}
        self.is_exhaustive = not self.default.body and self.default.terminator.op == ops.UNREACHABLE

    def run(self) -> None:
        block, bits = self.block, self.subject.type.bits
        runs: list[Run] = []
        for value, index in sorted(
            (signed(value, bits), index) for value, index in block.terminator.aux.items() if index
        ):
            if runs and runs[-1].high == value - 1 and runs[-1].target is block.succs[index]:
                runs[-1].high = value
            else:
                runs.append(Run(value, value, block.succs[index]))
        self.builder.line = block.terminator.line
        cfg.reopen(self.builder.graph, block)
        pending = [(block, _clusters(runs))]
        while pending:
            block, clusters = pending.pop()
            self.builder.at_end(block)
            if len(clusters) <= LONGEST_CHAIN:
                self._chain(clusters)
                continue
            half, sides = len(clusters) // 2, [self.builder.graph.new_block() for _ in range(2)]
            self.builder.branch(
                self.builder.binary(ops.SLT, self.subject, clusters[half][0].low), sides[0], sides[1], 0.5
            )
            pending += [(sides[0], clusters[:half]), (sides[1], clusters[half:])]

    def _end(self, op: int, inputs: list[Node], succs: list[Block], aux: object = None) -> None:
        self.builder.terminate(op, inputs, succs, aux)
        for succ in succs:
            cfg.feed_phis(self.builder.graph, succ, self.phi_values.get(succ, []))

    def _leave_if(self, condition: Node, target: Block, chance: float | None) -> None:
        rest = self.builder.graph.new_block()
        self._end(ops.BRANCH, [condition], [target, rest], chance)
        self.builder.at_end(rest)

    def _chain(self, clusters: list[Cluster]) -> None:
        builder = self.builder
        left = sum(map(len, clusters)) + 1
        for cluster in sorted(clusters, key=len, reverse=True):
            low, span = cluster[0].low, cluster[-1].high - cluster[0].low
            index = builder.add(self.subject, -low) if low else self.subject
            inside = builder.binary(ops.ULE, index, span) if span else builder.binary(ops.EQ, self.subject, low)
            if self.is_exhaustive and left == len(cluster) + 1:
                inside = builder.const(inside.type, 1)
            chance, left = len(cluster) / left, left - len(cluster)
            if len(cluster) == 1:
                self._leave_if(inside, cluster[0].target, None if len(clusters) == 1 else chance)
                continue
            within = builder.graph.new_block()
            self._leave_if(inside, within, chance)
            rest = builder.block
            builder.at_end(within)
            (self._bit_tests if _suits_bit_tests(cluster) else self._table)(cluster, builder.resize(index, I64))
            builder.at_end(rest)
        self._end(ops.JUMP, [], [self.default])

    def _table(self, cluster: Cluster, index: Node) -> None:
        succs: dict[Block, int] = {}
        entries: list[int] = []
        for run in cluster:
            if gap := run.low - cluster[0].low - len(entries):
                entries += [succs.setdefault(self.default, len(succs))] * gap
            entries += [succs.setdefault(run.target, len(succs))] * (run.high - run.low + 1)
        self._end(ops.TABLE, [index], list(succs), entries)

    def _bit_tests(self, cluster: Cluster, index: Node) -> None:
        builder, masks = self.builder, dict.fromkeys([run.target for run in cluster], 0)
        for run in cluster:
            masks[run.target] |= (2 << run.high - run.low) - 1 << run.low - cluster[0].low
        for target, mask in masks.items():
            bit = builder.and_(builder.lshr(builder.const(I64, mask), index), 1)
            self._leave_if(builder.binary(ops.NE, bit, 0), target, None)
        self._end(ops.JUMP, [], [self.default])


def _suits_bit_tests(runs: Cluster) -> bool:
    if runs[-1].high - runs[0].low >= 64:
        return False
    targets = len({run.target for run in runs})
    return targets <= 3 and len(runs) >= targets + 2


def _clusters(runs: list[Run]) -> list[Cluster]:
    """Greedily take the longest stretch from each point that is dense enough."""
    clusters = []
    start = 0
    while start < len(runs):
        best = start + 1
        for end in range(start + 2, len(runs) + 1):
            count, span = end - start, runs[end - 1].high - runs[start].low
            if count >= FEWEST_FOR_TABLE and span < SPARSEST_TABLE * count:
                best = end
            elif span < 64 and _suits_bit_tests(runs[start:end]):
                best = end
            elif end > best + 64:
                break
        clusters.append(runs[start:best])
        start = best
    return clusters
