"""Dominators against their definition, on random graphs with irreducible loops and unreachable blocks."""

import random
from itertools import product

import pytest

from lowtide.analysis.dominators import Dominators
from lowtide.ir import ops
from lowtide.ir.attributes import Signature
from lowtide.ir.graph import Block, Graph
from lowtide.ir.types import VOID
from tests.reading import read_module


def random_graph(rng: random.Random, size: int) -> Graph:
    graph = Graph(Signature.of(VOID), read_module().layout)
    others = [graph.new_block() for _ in range(size - 1)]
    for block in graph.blocks:
        graph.terminate(block, ops.INDIRECT, [], rng.sample(others, min(rng.choice([1, 2, 2, 3]), len(others))))
    return graph


def reachable(graph: Graph, avoiding: Block | None = None) -> set[Block]:
    found = [graph.entry] if avoiding is not graph.entry else []
    for block in found:
        found += [succ for succ in block.succs if succ is not avoiding and succ not in found]
    return set(found)


@pytest.mark.parametrize("size", [1, 2, 4, 8, 16, 32])
def test_against_the_definition(size: int) -> None:
    for seed in range(40):
        graph = random_graph(random.Random(seed), size)
        dominators, blocks = Dominators(graph), reachable(graph)
        below = {block: blocks - reachable(graph, avoiding=block) for block in blocks}
        above = {block: {other for other in blocks if block in below[other]} for block in blocks}
        frontiers = dominators.frontiers()

        assert set(dominators.order) == blocks
        for a, b in product(blocks, repeat=2):
            assert dominators.dominates(a, b) == (b in below[a])
            assert above[dominators.common_dominator(a, b)] == above[a] & above[b]
            assert b not in below[a] or dominators.rank[a.id] <= dominators.rank[b.id]
        for block in blocks:
            assert dominators.depth[block.id] == len(above[block]) - 1
            assert block is graph.entry or above[dominators.parent[block.id]] == above[block] - {block}
            next_door = {succ for inside in below[block] for succ in inside.succs}
            assert set(frontiers[block.id]) == next_door - (below[block] - {block})
