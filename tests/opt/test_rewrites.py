"""Each rewrite rule is a refinement. See Note [Poison, undef and freeze].

A rule's pattern is built at random widths and with random constants until its guard holds. Both sides
are then evaluated, by `semantics`, on edge values and random ones.
"""

import random
from functools import cache

import pytest

from lowtide.ir import ops
from lowtide.ir.attributes import Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Graph, Node
from lowtide.ir.types import F16, F32, F64, F80, F128, I1, I64, PTR, VOID, Type, integer
from lowtide.opt.rewrites import REWRITES
from lowtide.opt.simplify import instantiate
from lowtide.rules.matching import FLAGS, Pattern, Rule, RuleTable
from tests import semantics
from tests.reading import read_module
from tests.semantics import UndefinedBehaviour, some_value

INTEGERS = [integer(bits) for bits in (1, 2, 3, 4, 8, 16, 32, 64, 65, 128)]
FLOATS = [F16, F32, F64, F80, F128]
ATTEMPTS, INSTANCES, TRIALS = 20_000, 30, 12

_MODULE = read_module()


@cache
def signatures(op: int, result: Type) -> list[list[Type]]:
    """The types of operands from which an operation can make a result of this type."""
    name = ops.NAMES[op]
    kin = FLOATS if result.is_float else INTEGERS if result.is_integer else []
    if ops.TRAITS[op] & ops.COMPARES:
        compared = FLOATS if name[0] == "f" else [*INTEGERS, PTR]
        return [[type_, type_] for type_ in compared if result is I1]
    special = {
        "select": [[I1, result, result]],
        "freeze": [[result]],
        "ptradd": [[PTR, I64]] * (result is PTR),
        "inttoptr": [[I64]] * (result is PTR),
        "ptrtoint": [[PTR]] * (result is I64),
        "join": [[I64, I64]] * (result is F128),
        "bswap": [[result]] * (result.is_integer and result.bits % 16 == 0),
        "bitcast": [[x] for x in INTEGERS + FLOATS if kin and x.bits == result.bits and x not in kin],
        **dict.fromkeys(["low_half", "high_half"], [[F128]] * (result is I64)),
        **dict.fromkeys(["sitofp", "uitofp"], [[x] for x in INTEGERS if result.is_float]),
        **dict.fromkeys(["fptosi", "fptoui"], [[x] for x in FLOATS if result.is_integer]),
    }
    if name in special:
        return special[name]
    if not kin or (name[0] == "f") != result.is_float:
        return []
    if name.endswith(("ext", "trunc")):
        return [[x] for x in kin if x is not result and (x.bits < result.bits) == name.endswith("ext")]
    return [[result] * (1 if name in ("ctpop", "ctlz", "cttz", "fneg", "fabs", "fsqrt") else 2)]


@cache
def types_for(pattern: Pattern) -> list[Type]:
    allowed = pattern.types or [*INTEGERS, *FLOATS, PTR]
    return [type_ for type_ in allowed if not pattern.operands or signatures(pattern.op, type_)]


class Mismatch(Exception):
    """The random choices do not fit together."""


class Instance:
    """A random graph in the shape of a pattern."""

    def __init__(self, pattern: Pattern, rng: random.Random) -> None:
        self.rng = rng
        self.graph = Graph(Signature.of(VOID), _MODULE.layout)
        self.unknowns: list[Node] = []
        self._bound: dict[int, Node] = {}
        self._constants: list[int] = []
        self.root = self._build(pattern, rng.choice(types_for(pattern)))

    def _build(self, pattern: Pattern, type_: Type) -> Node:
        if pattern.slot not in self._bound:
            self._bound[pattern.slot] = self._new(pattern, type_)
        if self._bound[pattern.slot].type is not type_:
            raise Mismatch
        return self._bound[pattern.slot]

    def _new(self, pattern: Pattern, type_: Type) -> Node:
        if pattern.op == ops.CONST:
            return self._constant(type_) if pattern.literal is None else self.graph.const(type_, pattern.literal)
        if not pattern.operands:
            return self._leaf(type_)
        choices = [
            types
            for types in signatures(pattern.op, type_)
            if all(x in types_for(operand) for operand, x in zip(pattern.operands, types, strict=True))
        ]
        if not choices:
            raise Mismatch
        inputs = list(map(self._build, pattern.operands, self.rng.choice(choices)))
        if all(x.op == ops.CONST for x in inputs) or (pattern.op == ops.SELECT and inputs[0].op == ops.CONST):
            raise Mismatch  # it would be folded before any rule saw it
        node = self.graph.new_node(pattern.op, type_, inputs)
        may_wrap = pattern.op in (ops.ADD, ops.SUB, ops.MUL, ops.SHL)
        node.flags = pattern.flags | may_wrap * self.rng.choice([0, 0, 0, ops.NSW, ops.NUW])
        return node

    def _constant(self, type_: Type) -> Node:
        value = some_value(type_.name, self.rng)
        if self._constants and type_.is_integer and self.rng.random() < 0.3:
            other = self.rng.choice(self._constants)
            value = self.rng.choice([other, -other, ~other, other + 1, other - 1, type_.bits - other])
        self._constants.append(value)
        return self.graph.const(type_, value)

    def _leaf(self, type_: Type) -> Node:
        """An unknown, perhaps with something known of it that a guard may want."""
        chance = self.rng.random()
        if chance < 0.1:
            return self._constant(type_)
        if type_ is PTR and chance < 0.3:
            self.unknowns.append(self.graph.slot(8, 8))
            return self.unknowns[-1]
        self.unknowns.append(self.graph.new_node(ops.PARAM, type_, []))
        if type_.is_integer and chance < 0.5:
            count = self.graph.const(type_, self.rng.randrange(type_.bits))
            op, operand = self.rng.choice([(ops.AND, self._constant(type_)), (ops.LSHR, count), (ops.SHL, count)])
            return self.graph.new_node(op, type_, [self.unknowns[-1], operand])
        return self.unknowns[-1]

    def some_values(self) -> dict[Node, int | None]:
        values: dict[Node, int | None] = {}
        seen = list(self._constants)
        for node in self.unknowns:
            value = some_value(node.type.name, self.rng)
            if seen and not node.type.is_float and self.rng.random() < 0.3:
                value = self.rng.choice(seen) + self.rng.randint(-1, 1) & node.type.mask
            seen.append(value)
            values[node] = value | 8 if node.op == ops.SLOT else None if self.rng.random() < 0.05 else value
        return values


def value_of(node: Node, values: dict[Node, int | None]) -> int | None:
    if not node.inputs:
        return node.value if node.op == ops.CONST else values[node]
    operands = [value_of(operand, values) for operand in node.inputs]
    assert is_well_typed(node), show(node)
    flags = [name for name, flag in FLAGS.items() if node.flags & flag]
    return semantics.evaluate(ops.NAMES[node.op], node.type.name, node.inputs[0].type.name, operands, flags)


def is_well_typed(node: Node) -> bool:
    types = [operand.type for operand in node.inputs]
    is_usual = all(type_ in (*INTEGERS, *FLOATS, PTR) for type_ in types)
    return not is_usual or types in signatures(node.op, node.type)


def show(node: Node) -> str:
    if not node.inputs:
        return f"{node.value:#x}:{node.type}" if node.op == ops.CONST else f"v{node.id}:{node.type}"
    return f"({ops.NAMES[node.op]}:{node.type} {' '.join(map(show, node.inputs))})"


def check(rule: Rule) -> None:
    rng, matches = random.Random(rule.text), 0
    for _ in range(ATTEMPTS):
        try:
            instance = Instance(rule.pattern, rng)
        except Mismatch:
            continue
        bindings = rule.match(instance.root)
        if bindings is not None and is_first_to_apply(rule, instance.root):
            result = instantiate(Builder(_MODULE, instance.graph), rule.result, bindings, instance.root.type)
            compare(instance, result)
            matches += 1
            if matches == INSTANCES:
                return
    assert matches, f"no random instance satisfies {rule.text}"


def is_first_to_apply(rule: Rule, node: Node) -> bool:
    """A rule may rely on those above it to have taken the cases that it would get wrong."""
    first = next((other for other in REWRITES.candidates(node) if other.match(node) is not None), rule)
    return first.text == rule.text or rule not in REWRITES.rules_for(node.op)


def compare(instance: Instance, result: Node) -> None:
    before = instance.root
    assert result.type is before.type, f"{show(before)} became {show(result)}"
    for _ in range(TRIALS):
        values = instance.some_values()
        try:
            wanted = value_of(before, values)
        except UndefinedBehaviour:
            continue
        found = value_of(result, values)
        assert wanted is None or semantics.agree(before.type.name, wanted, found), (
            f"{show(before)} became {show(result)}, which differs at {list(values.values())}"
        )


RULES = {rule.text: rule for op in REWRITES.lines for rule in reversed(REWRITES.rules_for(op))}


@pytest.mark.parametrize("text", RULES, ids=lambda text: text[:90])
def test_rule_is_a_refinement(text: str) -> None:
    check(RULES[text])


@pytest.mark.parametrize(
    "wrong",
    [
        "(sdiv x (const c)) => (ashr x (log2 c)) if (power_of_two c)",
        "(slt x (add x 1)) => 1",
        "(add (add x (const c)) (const d)) => (add.nsw x (+ c d))",
        "(select:i1 x y 0) => (and x y)",
        "(fadd x 0) => x",
    ],
)
def test_a_wrong_rule_is_caught(wrong: str) -> None:
    table = RuleTable(wrong)
    [op] = table.lines
    with pytest.raises(AssertionError, match="differs"):
        check(table.rules_for(op)[0])
