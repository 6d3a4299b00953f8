"""The verifier accepts a sound graph, and names each fault that is planted in it."""

import pytest

from lowtide.analysis.verifier import VerificationError, verify
from lowtide.ir import ops
from lowtide.ir.graph import Graph, Node, latest
from lowtide.ir.types import I64, vector
from tests.reading import read_graph

DIAMOND = """
define i32 @f(ptr %p, i1 %which) {
  br i1 %which, label %left, label %right
left:
  %loaded = load i32, ptr %p
  %sum = add i32 %loaded, 1
  store i32 %sum, ptr %p
  br label %join
right:
  br label %join
join:
  %merged = phi i32 [ %sum, %left ], [ 0, %right ]
  ret i32 %merged
}
"""


@pytest.fixture
def graph() -> Graph:
    sound = read_graph(DIAMOND)
    verify(sound)
    return sound


def the(graph: Graph, op: int) -> Node:
    [node] = [node for block in graph.blocks for node in block.nodes() if node.op == op]
    return node


def assert_refused(graph: Graph, complaint: str) -> None:
    with pytest.raises(VerificationError, match=complaint):
        verify(graph)


def test_a_use_outside_its_definition(graph: Graph) -> None:
    graph.set_input(the(graph, ops.RETURN), 0, the(graph, ops.LOAD))
    assert_refused(graph, "does not dominate")


def test_a_floating_use_outside_its_definition(graph: Graph) -> None:
    graph.set_input(the(graph, ops.RETURN), 0, the(graph, ops.STORE).inputs[1])
    assert_refused(graph, "does not dominate")


def test_a_use_ahead_of_its_definition(graph: Graph) -> None:
    the(graph, ops.LOAD).block.body.reverse()
    assert_refused(graph, "does not dominate")


def test_a_phi_with_its_inputs_swapped(graph: Graph) -> None:
    the(graph, ops.PHI).inputs.reverse()
    assert_refused(graph, "does not dominate")


def test_a_phi_that_lacks_an_input(graph: Graph) -> None:
    graph.pop_input(the(graph, ops.PHI), 1)
    assert_refused(graph, "does not match its predecessors")


def test_an_input_of_the_wrong_type(graph: Graph) -> None:
    graph.set_input(the(graph, ops.BRANCH), 0, graph.const(I64, 1))
    assert_refused(graph, "ill-typed")


@pytest.mark.parametrize(("op", "aux"), [(ops.LOAD, "volatile"), (ops.BRANCH, {}), (ops.RETURN, 0)])
def test_a_node_that_carries_the_wrong_thing(graph: Graph, op: int, aux: object) -> None:
    the(graph, op).aux = aux
    assert_refused(graph, "is carried by")


def test_a_store_that_lacks_its_value(graph: Graph) -> None:
    graph.pop_input(the(graph, ops.STORE), 1)
    assert_refused(graph, "ill-typed")


def test_value_numbering_sees_what_a_node_carries(graph: Graph) -> None:
    def numbered(name: str, operand: Node) -> Node:
        return graph.pure(ops.INTRINSIC, vector(I64, 2), [operand], aux=name)

    pointer, which = graph.params
    first, second = numbered("first", pointer), numbered("second", which)
    assert first is numbered("first", pointer) and first is not numbered("second", pointer)
    graph.replace(which, pointer)
    assert latest(second) is numbered("second", pointer)


def test_a_use_that_is_not_recorded(graph: Graph) -> None:
    the(graph, ops.LOAD).uses.clear()
    assert_refused(graph, "not recorded")


def test_a_second_copy_of_a_pure_node(graph: Graph) -> None:
    store = the(graph, ops.STORE)
    graph.set_input(store, 1, graph.copy_node(store.inputs[1], list(store.inputs[1].inputs)))
    assert_refused(graph, "not interned")


def test_an_edge_that_only_one_end_knows(graph: Graph) -> None:
    graph.entry.succs[0].preds.clear()
    assert_refused(graph, "not mirrored")


def test_an_unreachable_block(graph: Graph) -> None:
    graph.terminate(graph.new_block(), ops.UNREACHABLE, [], [])
    assert_refused(graph, "not the reachable ones")


def test_a_node_that_names_the_wrong_block(graph: Graph) -> None:
    the(graph, ops.LOAD).block = graph.entry
    assert_refused(graph, "out of place")
