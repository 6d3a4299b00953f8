"""The graph walks and the dominator tree, against their definitions on random graphs."""

import random

import pytest

from lowtide.analysis.dominators import DominatorTree
from lowtide.ir.graph import Block
from lowtide.ir.walks import post_order, predecessors, reachable, strong_components


@pytest.fixture(params=range(30))
def edges(request: pytest.FixtureRequest) -> list[list[int]]:
    chooser = random.Random(request.param)
    return [chooser.sample(range(12), chooser.randint(1, 3)) for _ in range(12)]


def test_a_post_order_goes_back_only_round_a_cycle(edges: list[list[int]]) -> None:
    order = post_order([0], edges.__getitem__)
    assert sorted(order) == sorted(reachable([0], edges.__getitem__))
    for index, vertex in enumerate(order):
        for successor in edges[vertex]:
            assert successor in order[:index] or vertex in reachable([successor], edges.__getitem__)


def test_the_first_successor_comes_soonest_in_reverse() -> None:
    assert post_order([0], [[1, 2], [3], [3], []].__getitem__)[::-1] == [0, 1, 2, 3]


def test_a_long_chain_needs_no_recursion() -> None:
    assert post_order([50_000], lambda n: [n - 1] if n else []) == list(range(50_001))


def test_a_component_is_all_that_reach_each_other(edges: list[list[int]]) -> None:
    reach = [reachable([vertex], edges.__getitem__) for vertex in range(len(edges))]
    placed: set[int] = set()
    for component in strong_components([0], edges.__getitem__):
        assert set(component) == {other for other in reach[component[0]] if component[0] in reach[other]}
        placed.update(component)
        assert placed.issuperset(reach[component[0]])
    assert placed == set(reach[0])


def test_a_dominator_lies_on_every_path(edges: list[list[int]]) -> None:
    order = post_order([0], edges.__getitem__)[::-1]
    blocks = {vertex: Block(vertex) for vertex in order}
    for vertex, preds in predecessors(order, edges.__getitem__).items():
        blocks[vertex].preds = [blocks[pred] for pred in preds]
    tree = DominatorTree(list(blocks.values()), len(edges))
    for cut in order:
        without = reachable([0], lambda vertex, cut=cut: [] if vertex == cut else edges[vertex])
        for vertex in order:
            assert tree.dominates(blocks[cut], blocks[vertex]) == (vertex == cut or vertex not in without)
