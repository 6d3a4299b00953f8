"""Each rewrite rule is a refinement: proved for integers, and tried at every special value for floats.

LOWTIDE_WIDTHS=23:25 proves the rules at a range of widths in place of the usual ones.
"""

import os
import random
from itertools import product

import pytest
import z3

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import I1, I64, Type, integer
from lowtide.opt.rewrites import REWRITES
from lowtide.opt.simplify import instantiate
from lowtide.rules.guards import OF_NUMBERS
from lowtide.rules.matching import FLAGS, Rule
from lowtide.rules.syntax import expand_groups, parse
from tests import semantics
from tests.opt import proofs
from tests.opt.proofs import Instance, Refuted, parts, prove, show, typings

USUAL_WIDTHS = (1, 2, 5, 8, 16, 32, 64, 128)
WIDTHS = range(*map(int, os.environ["LOWTIDE_WIDTHS"].split(":"))) if "LOWTIDE_WIDTHS" in os.environ else USUAL_WIDTHS
INTEGERS = tuple(map(integer, sorted({1, 8, 32, 64, *WIDTHS})))  # some rules apply, or are proved, only at these

# How each rule starts that Z3 cannot prove at every width, and the widest at which it can. docs/rules.md lists them.
WIDEST = {
    "(sdiv x (const c)) => (udiv": 8,
    "(srem x (const c)) => (urem": 8,
    "(add.nsw (add.nsw": 64,
    "(shl (shl x (const c)) (const d)) => (shl": 64,
    "(lshr (lshr x (const c)) (const d)) => (lshr": 64,
    "(ashr (ashr": 64,
    "(eq a@(add": 64,
    "(ne a@(add": 64,
    "(select:i1 (slt": 32,
    "(select:i1 (ult": 32,
}


def only_rule(line: str) -> Rule:
    return Rule(line, parse(line.partition("=>")[0]))


RULES = {text: only_rule(text) for lines in REWRITES.lines.values() for line in lines for text in expand_groups(line)}


def check(rule: Rule, integers: tuple[Type, ...] = INTEGERS) -> None:
    for term in rule.result.walk() + ([] if rule.guard is None else rule.guard.walk()):
        assert term.is_call or term.number is not None or term.slot >= 0, f"the pattern does not name {term.head}"
    if all(ops.NAMES[part.op] in proofs.OPERATIONS for part in parts(rule.pattern) if part.operands):
        prove(rule, integers, next((bits for start, bits in WIDEST.items() if rule.text.startswith(start)), None))
    else:
        try_special_values(rule)


def try_special_values(rule: Rule) -> None:
    """Zeros, infinities, NaN, the least and the greatest numbers and more, in every format and combination."""
    matches = 0
    for typing in typings(rule.pattern, (I1, I64)):
        slots = {part.slot for part in parts(rule.pattern) if part.op == ops.CONST and part.literal is None}
        for constants in product(*(semantics.edge_values(typing[slot].name) for slot in slots)):
            instance = Instance(rule, typing, dict(zip(slots, constants, strict=True)))
            if rule.match(instance.root) is not None:
                compare(instance, instantiate(instance.builder, rule.result, instance.bindings, instance.root.type))
                matches += 1
    assert matches, f"nothing satisfies {rule.text}"


def compare(instance: Instance, result: Node) -> None:
    before = instance.root
    assert result.type is before.type, f"{show(before)} => {show(result)}"
    for operands in product(*([None, *semantics.edge_values(node.type.name)] for node in instance.operands)):
        values = dict(zip(instance.operands, operands, strict=True))
        wanted = value_of(before, values)
        if wanted is not None and not semantics.agree(before.type.name, wanted, value_of(result, values)):
            raise Refuted(f"{show(before)} => {show(result)} is wrong at {operands}")


def value_of(node: Node, values: dict[Node, int | None]) -> int | None:
    if not node.inputs:
        return node.value if node.op == ops.CONST else values[node]
    operands = [value_of(operand, values) for operand in node.inputs]
    flags = [name for name, flag in FLAGS.items() if node.flags & flag and name != "contract"]  # which makes no poison
    return semantics.evaluate(ops.NAMES[node.op], node.type.name, node.inputs[0].type.name, operands, flags)


@pytest.mark.parametrize("text", RULES, ids=lambda text: text[:90])
def test_rule_is_a_refinement(text: str) -> None:
    check(RULES[text])


def test_only_real_rules_are_excused() -> None:
    assert all(sum(text.startswith(start) for text in RULES) == 1 for start in WIDEST)


@pytest.mark.parametrize(
    "right",
    [
        "(xor (or x y) (and x y)) => (xor x y)",  # the example in docs/rules.md
        "(ptrtoint (ptradd p x)) => (add (ptrtoint p) x)",
        "(fpext (fpext x)) => (fpext x)",
        "(and:i8 (shl x (const c)) (const d)) => 0 if (not (& d (<< -1 c)))",
    ],
)
def test_a_new_rule_needs_only_its_line(right: str) -> None:
    check(only_rule(right))


def test_a_misspelt_name_is_pointed_out() -> None:
    with pytest.raises(AssertionError, match="does not name z"):
        check(only_rule("(sub (add x y) x) => z"))


@pytest.mark.parametrize(
    "wrong",
    [
        "(sdiv x (const c)) => (ashr x (log2 c)) if (power_of_two c)",  # for a negative x
        "(slt x (add x 1)) => 1",  # when the sum wraps
        "(ule x (const c)) => (ult x (+ c 1))",  # at one constant
        "(add (add x (const c)) (const d)) => (add.nsw x (+ c d))",  # it makes poison
        "(select:i1 x y 0) => (and x y)",  # it spreads poison
        "(freeze x) => x",
        "(and x (const c)) => x if (<= (possible x) c)",  # it misreads an analysis
        "(mul x 0) => (sub (udiv x x) 1)",  # it may trap
        "(lshr x 32) => 0",  # at wide types alone
        "(and (shl x (const c)) (const d)) => 0 if (not (& d (<< -2 c)))",  # at the lowest bit that is left
        "(fadd x 0) => x",  # at minus zero
        "(fsub x x) => 0",  # at infinity and NaN
    ],
)
def test_a_wrong_rule_is_caught(wrong: str) -> None:
    with pytest.raises(Refuted):
        check(only_rule(wrong))


@pytest.mark.parametrize("name", sorted(set(proofs.OPERATIONS) - {"select", "join", "low_half", "high_half"}))
def test_z3_is_told_what_the_other_tests_take_an_operation_to_mean(name: str) -> None:
    rng, integers = random.Random(name), (I1, integer(5), integer(16), I64)
    shapes = [
        (x, types) for x in (*integers, proofs.PTR) for types in proofs.signatures(ops.BY_NAME[name], x, integers)
    ]
    flags = ["", "nsw", "nuw"] if name in ("add", "sub", "mul", "shl") else ["", "nonzero"][: 1 + (name[:2] == "ct")]
    for (result, types), flag, _ in product(shapes, flags, range(8)):
        values = [semantics.some_value(type_.name, rng) for type_ in types]
        try:
            wanted = semantics.evaluate(name, result.name, types[0].name, values, flag.split())
        except semantics.UndefinedBehaviour:
            continue
        xs = [z3.BitVecVal(value, type_.bits) for value, type_ in zip(values, types, strict=True)]
        poison = z3.is_true(z3.simplify(z3.Or(proofs.makes_poison(name, FLAGS[flag], xs[0], xs[-1]))))
        assert wanted == (None if poison else z3.simplify(proofs.OPERATIONS[name](result.bits, *xs)).as_long()), values


@pytest.mark.parametrize("name", sorted(set(proofs.COMPUTATIONS) - {"all"}))
def test_z3_is_told_what_a_guard_computes(name: str) -> None:
    is_unary = name in ("~", "not", "power_of_two", "log2", "trailing_zeros")
    firsts = range(8) if name == "log2" else range(-8, 8)
    for x, y in product(firsts, [0] if is_unary else [1, 3, 7] if name in (">>", "fits") else [-8, -1, 0, 7]):
        given = [z3.BitVecVal(x, 4), y if name == "fits" else z3.BitVecVal(y, 4)][: 2 - is_unary]
        found = z3.simplify(proofs.COMPUTATIONS[name](*given)).as_signed_long()
        assert found == OF_NUMBERS[name](*[x, y][: 2 - is_unary]), (x, y)
