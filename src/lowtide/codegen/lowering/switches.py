"""Lower each switch to a tree of comparisons, whose leaves are jump tables, bit tests and single ranges.

Where the input says how often each case comes, a dominant one is tested first, and the tree is balanced by weight.
"""

from itertools import accumulate
from typing import Final

from lowtide.codegen.lowering.lookup_tables import look_up_results
from lowtide.codegen.pool import Pool
from lowtide.ir import cfg, ops
from lowtide.ir.arithmetic import signed
from lowtide.ir.attributes import Cases
from lowtide.ir.builder import Builder
from lowtide.ir.fuel import Fuel
from lowtide.ir.graph import Block, Node
from lowtide.ir.types import I64

FEWEST_FOR_TABLE: Final = 4
SPARSEST_TABLE: Final = 10  # entries for each range of cases
LONGEST_CHAIN: Final = 3
DOMINANT: Final = 2 / 3  # of all the weight


class Run:
    """Consecutive values, both ends included, that go to one block."""

    def __init__(self, low: int, high: int, target: Block, weight: float) -> None:
        self.weight = weight
        self.low = low
        self.high = high
        self.target = target


Cluster = list[Run]


def lower_switches(builder: Builder, pool: Pool, allows_tables: bool, fuel: Fuel) -> None:
    for block in list(builder.graph.blocks):
        if block.terminator.op == ops.SWITCH:
            rest = block if fuel.is_spent else look_up_results(builder, block, pool if allows_tables else None, fuel)
            _Lowering(builder, rest).run(allows_tables)


class _Lowering:
    """Lowers the switch that ends one block."""

    def __init__(self, builder: Builder, block: Block) -> None:
        self.builder = builder
        self.block = block
        self.subject = block.terminator.inputs[0]
        self.default = block.succs[0]
        cases = block.terminator.aux
        self.weights = cases.weights if isinstance(cases, Cases) else {}
        self.default_weight = self.weights.get(None, 1.0)
        self.phi_values = {succ: cfg.incoming(succ, block) for succ in block.succs}
        self.is_exhaustive = not self.default.body and self.default.terminator.op == ops.UNREACHABLE

    def run(self, allows_tables: bool) -> None:
        block, bits = self.block, self.subject.type.bits
        runs: list[Run] = []
        for value, index in sorted(
            (signed(value, bits), index) for value, index in block.terminator.cases.items() if index
        ):
            weight = self.weights.get(value & self.subject.type.mask, 1.0)
            if runs and runs[-1].high == value - 1 and runs[-1].target is block.succs[index]:
                runs[-1].high = value
                runs[-1].weight += weight if self.weights else 0.0
            else:
                runs.append(Run(value, value, block.succs[index], weight))
        self.builder.line = block.terminator.line
        cfg.reopen(self.builder.graph, block)
        self.builder.at_end(block)
        total = _weight(runs) + self.default_weight
        for run in [run for run in runs if run.weight > DOMINANT * total]:
            self._leave_if(self._is_within([run])[1], run.target, run.weight / total)
            runs.remove(run)
        pending = [(self.builder.block, _clusters(runs, allows_tables))]
        while pending:
            block, clusters = pending.pop()
            self.builder.at_end(block)
            if len(clusters) <= LONGEST_CHAIN:
                self._chain(clusters)
                continue
            (half, share), sides = _middle(clusters), [self.builder.graph.new_block() for _ in range(2)]
            is_below = self.builder.binary(ops.SLT, self.subject, clusters[half][0].low)
            self.builder.branch(is_below, sides[0], sides[1], share)
            pending += [(sides[0], clusters[:half]), (sides[1], clusters[half:])]

    def _end(self, op: int, inputs: list[Node], succs: list[Block], aux: object = None) -> None:
        self.builder.terminate(op, inputs, succs, aux)
        for succ in succs:
            cfg.feed_phis(self.builder.graph, succ, self.phi_values.get(succ, []))

    def _leave_if(self, condition: Node, target: Block, chance: float | None) -> None:
        rest = self.builder.graph.new_block()
        self._end(ops.BRANCH, [condition], [target, rest], chance)
        self.builder.at_end(rest)

    def _is_within(self, cluster: Cluster) -> tuple[Node, Node]:
        """The subject's distance from the lowest value, and whether it lies between that and the highest."""
        builder, low, span = self.builder, cluster[0].low, cluster[-1].high - cluster[0].low
        index = builder.add(self.subject, -low) if low else self.subject
        return index, builder.binary(ops.ULE, index, span) if span else builder.binary(ops.EQ, self.subject, low)

    def _chain(self, clusters: list[Cluster]) -> None:
        builder = self.builder
        clusters = sorted(clusters, key=_weight, reverse=True)
        for number, cluster in enumerate(clusters):
            index, inside = self._is_within(cluster)
            if self.is_exhaustive and cluster is clusters[-1]:
                inside = builder.const(inside.type, 1)
            chance = _weight(cluster) / (sum(map(_weight, clusters[number:])) + self.default_weight)
            if len(cluster) == 1:
                self._leave_if(inside, cluster[0].target, chance if self.weights or len(clusters) > 1 else None)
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
        table = dict(enumerate(entries))
        weights: dict[int | None, float] = {run.low - cluster[0].low: run.weight for run in cluster}
        self._end(ops.TABLE, [index], list(succs), Cases(table, weights) if self.weights else table)

    def _bit_tests(self, cluster: Cluster, index: Node) -> None:
        builder, masks = self.builder, dict.fromkeys([run.target for run in cluster], 0)
        for run in cluster:
            masks[run.target] |= (2 << run.high - run.low) - 1 << run.low - cluster[0].low
        for target, mask in masks.items():
            bit = builder.and_(builder.lshr(builder.const(I64, mask), index), 1)
            self._leave_if(builder.binary(ops.NE, bit, 0), target, None)
        self._end(ops.JUMP, [], [self.default])


def _weight(runs: Cluster) -> float:
    return sum(run.weight for run in runs)


def _middle(clusters: list[Cluster]) -> tuple[int, float]:
    """Where to cut the clusters in two, and the first part's share of the weight.

    Neither has under an eighth of them.
    """
    sums = list(accumulate(map(_weight, clusters)))
    least = max(len(clusters) // 8, 1)
    half = min(range(least, len(clusters) - least + 1), key=lambda count: abs(2 * sums[count - 1] - sums[-1]))
    return half, sums[half - 1] / sums[-1]


def _suits_bit_tests(runs: Cluster) -> bool:
    if runs[-1].high - runs[0].low >= 64:
        return False
    targets = len({run.target for run in runs})
    return targets <= 3 and len(runs) >= targets + 2


def _clusters(runs: list[Run], allows_tables: bool) -> list[Cluster]:
    """Group runs into clusters, each time taking the longest stretch that is dense enough for a table or bit tests."""
    clusters = []
    start = 0
    while start < len(runs):
        best = start + 1
        for end in range(start + 2, len(runs) + 1):
            count, span = end - start, runs[end - 1].high - runs[start].low
            if allows_tables and count >= FEWEST_FOR_TABLE and span < SPARSEST_TABLE * count:
                best = end
            elif span < 64 and _suits_bit_tests(runs[start:end]):
                best = end
            elif end > best + 64:
                break
        clusters.append(runs[start:best])
        start = best
    return clusters
