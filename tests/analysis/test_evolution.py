"""Scalar evolution agrees with an interpreter on nests of 8-bit counters, which wrap at every opportunity."""

import math
import operator
import random
from collections import Counter

import pytest

from lowtide.analysis.evolution import ScalarEvolution
from lowtide.analysis.forms import Form, Index, Quotient, Variable
from lowtide.analysis.loops import loops_of
from lowtide.ir import ops
from lowtide.ir.arithmetic import fits_signed, signed
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Graph, Node
from lowtide.opt.loops.expander import Expander
from tests.reading import read_graph, read_module

NEST = """
define void @f(i8 %n, i8 %m) {{
entry:
  %go = icmp {outer_test} i8 {outer_first}, {outer_limit}
  br i1 {outer_guard}, label %outer, label %done
outer:
  %i = phi i8 [ {outer_first}, %entry ], [ %next_i, %latch ]
  %p = phi i8 [ 0, %entry ], [ %next_p, %latch ]
  %next_i = add {flag} i8 %i, {outer_step}
  %enter = icmp {inner_test} i8 {inner_first}, {inner_limit}
  br i1 {inner_guard}, label %inner, label %latch
inner:
  %j = phi i8 [ {inner_first}, %outer ], [ %next_j, %inner ]
  %q = phi i8 [ %p, %outer ], [ %next_q, %inner ]
  %row = mul {flag} i8 %i, {width}
  %place = {combine} {flag} i8 %row, %j
  %wide = {extend} i8 %place to i64
  %walked = {extend} i8 %q to i64
  %fits = icmp {check} i8 %j, %m
  call void @use(i64 %wide, i64 %walked, i1 %fits)
  %next_q = add i8 %q, 2
  %next_j = add {flag} i8 %j, {inner_step}
  %more = icmp {inner_test} i8 %next_j, {inner_limit}
  br i1 %more, label %inner, label %latch
latch:
  %next_p = phi i8 [ %p, %outer ], [ %next_q, %inner ]
  %again = icmp {outer_test} i8 %next_i, {outer_limit}
  br i1 %again, label %outer, label %done
done:
  ret void
}}
declare void @use(i64, i64, i1)
"""
RISING, FALLING = ["slt", "sle", "ult", "ule", "ne"], ["sgt", "sge", "ugt", "uge", "ne"]
ARITHMETIC = {ops.ADD: operator.add, ops.SUB: operator.sub, ops.MUL: operator.mul}
LONGEST_RUN = 300


class Poison(Exception):
    """A flag's promise has been broken, after which the analysis owes nothing."""


def random_nest(rng: random.Random) -> str:
    choices = {
        "flag": rng.choice(["", "nsw"]),
        "width": rng.choice(["%n", "%m", "3"]),
        "combine": rng.choice(["add", "sub"]),
        "extend": rng.choice(["sext", "zext"]),
        "check": rng.choice([*RISING, "eq"]),
        "outer_guard": rng.choice(["%go", "%go", "true"]),
        "inner_guard": rng.choice(["%enter", "%enter", "true"]),
    }
    for loop, starts, limits in (("outer", [], []), ("inner", ["%i", "%next_i"], ["%i", "%next_i"])):
        ends = [rng.choice(["0", "0", "1", "-3", "%m", *starts]), rng.choice(["%n", "%n", "5", "-120", *limits])]
        rises = rng.random() < 0.7
        choices[f"{loop}_first"], choices[f"{loop}_limit"] = ends if rises else ends[::-1]
        choices[f"{loop}_step"] = str(rng.choice([1, 1, 1, 2, 3]) * (1 if rises else -1))
        choices[f"{loop}_test"] = rng.choice(RISING if rises else FALLING)
    return NEST.format(**choices)


class Run:
    """The state of an interpreted function."""

    def __init__(self, graph: Graph, arguments: list[int]) -> None:
        self.values = {param: value & param.type.mask for param, value in zip(graph.params, arguments, strict=True)}
        self.trips: dict[Index, int] = {}

    def value(self, node: Node) -> int:
        if not node.inputs or node.pinned:
            return node.value if node.op == ops.CONST else self.values[node]
        operands, bits = [self.value(x) for x in node.inputs], node.inputs[0].type.bits
        if node.flags & ops.NSW and not fits_signed(ARITHMETIC[node.op](*[signed(x, bits) for x in operands]), bits):
            raise Poison
        return ops.FOLDS[node.op](node.type, node.inputs[0].type, operands[0], operands[-1])

    def variable(self, variable: Variable) -> int:
        if isinstance(variable, Quotient):
            return self.form(variable.numerator) // variable.divisor
        return self.trips[variable] if isinstance(variable, Index) else signed(self.value(variable), variable.type.bits)

    def form(self, form: Form) -> int:
        return form.constant + sum(factor * math.prod(map(self.variable, x)) for x, factor in form.terms.items())


def check_run(graph: Graph, evolution: ScalarEvolution, arguments: list[int], checked: Counter, tests: dict) -> None:
    run, loops = Run(graph, arguments), evolution.loops

    def hold(assumptions: list[Form], block=None) -> bool:
        key = tuple(assumptions), block
        if key not in tests:
            conditions = evolution.ahead(assumptions, block)
            tests[key] = None if conditions is None else Expander(Builder(tests["module"], graph)).test(conditions)
        return tests[key] is not None and bool(run.value(tests[key]))

    block, pred = graph.entry, graph.entry
    for _ in range(LONGEST_RUN):
        run.values |= {phi: run.value(phi.inputs[block.preds.index(pred)]) for phi in block.phis}
        end, loop = block.terminator, loops.innermost[block.id]
        if end.op == ops.RETURN:
            return
        succ = block.succs[end.op == ops.BRANCH and not run.value(end.inputs[0])]
        if loop is not None:
            index, trips, facts = evolution.index(loop), evolution.trips(loop), evolution.facts(block)
            if block is loop.header:
                run.trips[index] = run.trips[index] + 1 if pred in loop.latches else 0
            if hold(facts.assumptions):
                assert all(run.form(fact) >= 0 for fact in facts.conditions)
            if trips is not None and trips.exit is block and hold(trips.assumptions):
                assert (run.trips[index] == run.form(trips.last)) != loops.contains(loop, succ)
                checked["trips"] += 1
            for call in block.body:
                for node in call.inputs[1:3]:
                    found = evolution.of(node, block)
                    if evolution.is_affine(found.form, evolution.root) and hold(found.assumptions, block):
                        assert run.form(found.form) == signed(run.value(node), 64)
                        checked["values"] += 1
                for verdict in (False, True):
                    conditions = evolution.conditions_for(call.inputs[3], verdict, block)
                    if conditions is not None and hold(conditions, block):
                        assert run.value(call.inputs[3]) == verdict
                        checked["checks"] += 1
        block, pred = succ, block


def test_random_nests(seeds: range = range(40)) -> None:
    checked, module = Counter(), read_module()
    for seed in seeds:
        rng = random.Random(seed)
        graph = read_graph(random_nest(rng))
        loops, tests = loops_of(graph), {"module": module}
        evolution = ScalarEvolution(loops.inner_first[-1], loops)
        for _ in range(6):
            arguments = [rng.choice([rng.randrange(-2, 9), rng.randrange(9), rng.randrange(256)]) for _ in "nm"]
            try:
                check_run(graph, evolution, arguments, checked, tests)
            except Poison:
                checked["poison"] += 1
    assert min(checked["trips"], checked["values"], checked["checks"]) > 100


@pytest.mark.parametrize(
    ("first", "limit", "last"), [("0", "%n", "n - 1"), ("%next_i", "%n", "n - i - 2"), ("0", "%i", "i - 1")]
)
def test_guarded_loops_need_no_assumptions(first: str, limit: str, last: str) -> None:
    usual = {
        "flag": "nsw",
        "width": "%n",
        "combine": "add",
        "extend": "sext",
        "check": "ult",
        "outer_first": "0",
        "outer_limit": "%n",
    }
    usual |= {
        "outer_guard": "%go",
        "inner_guard": "%enter",
        "outer_step": 1,
        "inner_step": 1,
        "outer_test": "slt",
        "inner_test": "slt",
    }
    graph = read_graph(NEST.format(**usual, inner_first=first, inner_limit=limit))
    inner, outer = loops_of(graph).inner_first
    evolution = ScalarEvolution(outer, loops_of(graph))
    names = {"n": Form.of(graph.params[0]), "i": Form.of(evolution.index(outer)), "j": Form.of(evolution.index(inner))}
    trips, place = evolution.trips(inner), evolution.of(inner.header.body[0].inputs[1], inner.header)
    assert trips.last == eval(last, dict(names)) and not trips.assumptions
    assert place.form == eval("i * n + j" if first == "0" else "i * n + j + i + 1", names) and not place.assumptions


def test_tests_do_not_overflow() -> None:
    graph, rng = read_graph("define void @f(i64 %a, i64 %b, i32 %c) {\n ret void\n}"), random.Random(0)
    builder, (a, b, c) = Builder(read_module(), graph), map(Form.of, graph.params)
    for condition in (a - b, a * b * 8 - c, b - a * c * c, -a + (1 << 63), a * 4 + b - (1 << 64), c - a - 1, a - 3):
        test = Expander(builder).test([condition])
        for _ in range(300):
            bits = rng.choice([4, 12, 31, 62, 64])
            run = Run(graph, [rng.randrange(1 << bits) * rng.choice([1, -1]) for _ in range(3)])
            verdict = run.value(test)
            assert verdict == (run.form(condition) >= 0) or (not verdict and bits > 12)
