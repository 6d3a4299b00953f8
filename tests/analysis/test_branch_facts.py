"""Whatever branch facts settle is so for every value of four bits that agrees with them."""

import random

from lowtide.analysis.branch_facts import BranchFact
from lowtide.analysis.implication import decide, decide_switch
from lowtide.ir import ops
from lowtide.ir.attributes import Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Graph, Node
from lowtide.ir.types import VOID, integer
from tests import semantics
from tests.reading import read_module

I4 = integer(4)
COMPARISONS = [ops.EQ, ops.NE, ops.ULT, ops.ULE, ops.SLT, ops.SLE]


def value_of(node: Node, x: int) -> int:
    if not node.inputs:
        return node.value if node.op == ops.CONST else x
    operands = [value_of(operand, x) for operand in node.inputs]
    return semantics.evaluate(ops.NAMES[node.op], node.type.name, node.inputs[0].type.name, operands)


def holds(fact: BranchFact, x: int) -> bool:
    value = value_of(fact.condition, x)
    return (value if fact.among is None else value in fact.among) == fact.value


def some_comparison(builder: Builder, rng: random.Random) -> Node:
    [x] = builder.graph.params
    step = rng.choice([None, None, None, ops.AND, ops.AND, ops.ADD, ops.LSHR])
    subject = x if step is None else builder.binary(step, x, rng.randrange(4 if step == ops.LSHR else 16))
    operands = [subject, builder.const(I4, rng.choice([0, rng.randrange(16)]))]
    return builder.binary(rng.choice(COMPARISONS), *rng.sample(operands, 2))


def test_what_is_settled_is_true() -> None:
    module, rng, settled = read_module(), random.Random(0), 0
    builder = Builder(module, Graph(Signature.of(VOID, I4), module.layout))
    [x] = builder.graph.params
    for _ in range(6000):
        facts = [BranchFact(some_comparison(builder, rng), rng.randrange(2)) for _ in range(rng.randrange(4))]
        facts += [BranchFact(x, rng.randrange(2), rng.sample(range(16), 3)) for _ in range(rng.randrange(2))]
        possible = [value for value in range(16) if all(holds(fact, value) for fact in facts)]
        question, cases = some_comparison(builder, rng), {rng.randrange(16): rng.randint(1, 2) for _ in range(2)}
        answer, choice = decide(question, *question.inputs, facts), decide_switch(cases, x, facts)
        assert answer is None or all(value_of(question, value) == answer for value in possible)
        assert choice is None or all(cases.get(value) == cases.get(choice) for value in possible)
        settled += answer is not None and bool(possible)
    assert settled > 1000
