"""Prove with Z3 that a rewrite rule is a refinement. See Note [Poison, undef and freeze].

For one choice of types, the pattern is built as a graph over unknowns, and the simplifier's own
`instantiate` builds the result. Z3 then looks for operands, constants and poison at which the guard
holds and the original is defined, but the result is not the same.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

import z3

from lowtide.ir import ops
from lowtide.ir.attributes import Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Graph, Node
from lowtide.ir.types import F16, F32, F64, F80, F128, I1, I64, PTR, VOID, Type
from lowtide.opt.simplify import instantiate
from lowtide.rules.guards import OF_NODES, OF_NUMBERS
from lowtide.rules.matching import Pattern, Rule
from lowtide.rules.syntax import Term
from tests.reading import read_module

FLOATS = (F16, F32, F64, F80, F128)
EFFORT = 3_000_000  # in Z3's own count of steps, so that no result depends on the speed of the machine

Typing = dict[int, Type]  # by a pattern's slot

_MODULE = read_module()
_FALSE = z3.BoolVal(False)


class Refuted(AssertionError):
    pass


class TooSlow(AssertionError):
    pass


# Types.


@cache
def signatures(op: int, result: Type, integers: tuple[Type, ...]) -> list[list[Type]]:
    """The types of operands from which an operation can make a result of this type."""
    name = ops.NAMES[op]
    kin = FLOATS if result.is_float else integers if result.is_integer else ()
    if ops.TRAITS[op] & ops.COMPARES:
        return [[type_, type_] for type_ in (FLOATS if name[0] == "f" else [*integers, PTR]) if result is I1]
    special = {
        "select": [[I1, result, result]],
        "freeze": [[result]],
        "ptradd": [[PTR, I64]] * (result is PTR),
        "inttoptr": [[I64]] * (result is PTR),
        "ptrtoint": [[PTR]] * (result is I64),
        "join": [[I64, I64]] * (result in (F80, F128)),
        "bswap": [[result]] * (result.is_integer and result.bits % 16 == 0),
        "bitcast": [[x] for x in integers + FLOATS if kin and x.bits == result.bits and x not in kin],
        **dict.fromkeys(["low_half", "high_half"], [[F80], [F128]] * (result is I64)),
        **dict.fromkeys(["sitofp", "uitofp"], [[x] for x in integers if result.is_float]),
        **dict.fromkeys(["fptosi", "fptoui"], [[x] for x in FLOATS if result.is_integer]),
    }
    if name in special:
        return special[name]
    if not kin or (name[0] == "f") != result.is_float:
        return []
    if name.endswith(("ext", "trunc")):
        return [[x] for x in kin if x is not result and (x.bits < result.bits) == name.endswith("ext")]
    return [[result] * (1 if name in ("ctpop", "ctlz", "cttz", "abs", "fneg", "fabs", "fsqrt") else 2)]


def typings(pattern: Pattern, integers: tuple[Type, ...]) -> Iterator[Typing]:
    """Every way to give the pattern's nodes types, with integers of the given widths."""

    def extend(waiting: list[tuple[Pattern, Type]], typing: Typing) -> Iterator[Typing]:
        if not waiting:
            yield typing
            return
        (first, type_), *rest = waiting
        if typing.get(first.slot, type_) is type_ and (first.types is None or type_ in first.types):
            for types in signatures(first.op, type_, integers) if first.operands else [[]]:
                yield from extend([*zip(first.operands, types, strict=True), *rest], typing | {first.slot: type_})

    for type_ in (*integers, *FLOATS, PTR):
        yield from extend([(pattern, type_)], {})


def parts(pattern: Pattern) -> list[Pattern]:
    """Each after its operands."""
    return [*(part for operand in pattern.operands for part in parts(operand)), pattern]


class Instance:
    """A graph in the shape of a pattern. Its constants are unknowns, unless `fixed` gives them by slot."""

    def __init__(self, rule: Rule, typing: Typing, fixed: dict[int, int]) -> None:
        graph = Graph(Signature.of(VOID), _MODULE.layout)
        self.builder = Builder(_MODULE, graph)
        self.operands: list[Node] = []
        self.constants: list[Node] = []
        bound: dict[int, Node] = {}
        for part in parts(rule.pattern):
            type_, value = typing[part.slot], fixed.get(part.slot, part.literal)
            if part.slot in bound:
                continue
            if part.operands:
                bound[part.slot] = graph.pure(part.op, type_, [bound[x.slot] for x in part.operands], part.flags)
            elif value is not None:
                bound[part.slot] = graph.const(type_, value)
            else:
                bound[part.slot] = graph.new_node(ops.PARAM, type_, [])
                (self.constants if part.op == ops.CONST else self.operands).append(bound[part.slot])
        self.bindings = [bound[slot] for slot in range(rule.slot_count)]
        self.root = self.bindings[0]


def show(node: Node) -> str:
    if not node.inputs:
        return f"{node.value:#x}:{node.type}" if node.op == ops.CONST else f"v{node.id}:{node.type}"
    return f"({ops.NAMES[node.op]}:{node.type} {' '.join(map(show, node.inputs))})"


# Operations, on bit vectors.


def resize(x: z3.BitVecRef, bits: int, signed: bool = False) -> z3.BitVecRef:
    extra = bits - x.size()
    return x if not extra else z3.Extract(bits - 1, 0, x) if extra < 0 else (z3.ZeroExt, z3.SignExt)[signed](extra, x)


def _bit(condition: z3.BoolRef) -> z3.BitVecRef:
    return z3.If(condition, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))


def _first_set(x: z3.BitVecRef, order: range, answer: Callable[[int], int], otherwise: int) -> z3.BitVecRef:
    found = z3.BitVecVal(otherwise, x.size())
    for index in reversed(order):
        found = z3.If(z3.Extract(index, index, x) == 1, z3.BitVecVal(answer(index), x.size()), found)
    return found


def _high_product(signed: bool) -> Callable[..., z3.BitVecRef]:
    return lambda n, x, y: z3.Extract(2 * n - 1, n, resize(x, 2 * n, signed) * resize(y, 2 * n, signed))


def _saturating(operation: Callable[..., z3.BitVecRef], signed: bool) -> Callable[..., z3.BitVecRef]:
    def clamped(n: int, x: z3.BitVecRef, y: z3.BitVecRef) -> z3.BitVecRef:
        exact, least = operation(resize(x, n + 2, signed), resize(y, n + 2, signed)), -(1 << n - 1) if signed else 0
        greatest = least + (1 << n) - 1
        return resize(z3.If(exact < least, least, z3.If(exact > greatest, greatest, exact)), n)

    return clamped


_WRAPPING = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_BINARY = {
    **_WRAPPING,
    **{"ptradd": operator.add, "and": operator.and_, "or": operator.or_, "xor": operator.xor},
    **{"udiv": z3.UDiv, "urem": z3.URem, "sdiv": operator.truediv, "srem": z3.SRem},
    **{"shl": operator.lshift, "lshr": z3.LShR, "ashr": operator.rshift},
}
_RELATIONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "ult": z3.ULT,
    "ule": z3.ULE,
    "slt": operator.lt,
    "sle": operator.le,
}

# Each takes the width of the result, and then the operands.
OPERATIONS: dict[str, Callable[..., z3.BitVecRef]] = {
    **{name: lambda n, x, y, f=f: f(x, y) for name, f in _BINARY.items()},
    **{name: lambda n, x, y, f=f: _bit(f(x, y)) for name, f in _RELATIONS.items()},
    **dict.fromkeys("zext trunc bitcast ptrtoint inttoptr low_half freeze".split(), lambda n, x: resize(x, n)),
    "sext": lambda n, x: resize(x, n, signed=True),
    "umulh": _high_product(signed=False),
    "smulh": _high_product(signed=True),
    "rotl": lambda n, x, y: x << z3.URem(y, n) | z3.LShR(x, n - z3.URem(y, n)),
    "ctpop": lambda n, x: sum(resize(z3.Extract(index, index, x), n) for index in range(n)),
    "ctlz": lambda n, x: _first_set(x, range(n)[::-1], lambda index: n - 1 - index, n),
    "cttz": lambda n, x: _first_set(x, range(n), lambda index: index, n),
    "bswap": lambda n, x: z3.Concat(*(z3.Extract(low + 7, low, x) for low in range(0, n, 8))),
    "smin": lambda n, x, y: z3.If(x < y, x, y),
    "smax": lambda n, x, y: z3.If(x < y, y, x),
    "umin": lambda n, x, y: z3.If(z3.ULT(x, y), x, y),
    "umax": lambda n, x, y: z3.If(z3.ULT(x, y), y, x),
    "abs": lambda n, x: z3.If(x < 0, -x, x),
    "uavg": lambda n, x, y: resize(z3.LShR(resize(x, n + 1) + resize(y, n + 1) + 1, 1), n),
    **{f"{sign}{name}_sat": _saturating(_WRAPPING[name], sign == "s") for sign in "su" for name in ("add", "sub")},
    "select": lambda n, b, x, y: z3.If(b == 1, x, y),
    "high_half": lambda n, x: resize(z3.LShR(x, 64), n),
    "join": lambda n, x, y: resize(z3.Concat(y, x), n),
}


def makes_poison(name: str, flags: int, x: z3.BitVecRef, y: z3.BitVecRef) -> list[z3.BoolRef]:
    """The ways in which an operation gives poison although its operands are not."""
    n = x.size()
    ways = [z3.UGE(y, n)] if name in ("shl", "lshr", "ashr") else []
    if flags & ops.NONZERO:
        ways.append(x == 0)
    for flag, signed in ((ops.NSW, True), (ops.NUW, False)):
        if flags & flag and name == "shl":
            ways.append(_BINARY["ashr" if signed else "lshr"](x << y, y) != x)
        elif flags & flag:
            wide, f = 2 * n if name == "mul" else n + 1, _WRAPPING[name]
            ways.append(f(resize(x, wide, signed), resize(y, wide, signed)) != resize(f(x, y), wide, signed))
    return ways


# Guards and computed constants, on integers with no bounds. Each is a Python integer if it is known, and
# otherwise a signed bit vector that is wide enough to hold it.

Number = int | z3.BitVecRef


def _size(x: Number) -> int:
    return x.bit_length() + 1 if isinstance(x, int) else x.size()


def _at(x: Number, bits: int) -> z3.BitVecRef:
    return z3.BitVecVal(x, bits) if isinstance(x, int) else resize(x, bits, signed=True)


def _exactly(f: Callable[..., z3.ExprRef], spare: int = 0) -> Callable[..., z3.ExprRef]:
    return lambda *xs: f(*(_at(x, max(map(_size, xs)) + spare) for x in xs))


def _truth(f: Callable[..., z3.BoolRef]) -> Callable[..., z3.BitVecRef]:
    return _exactly(lambda *xs: z3.ZeroExt(1, _bit(f(*xs))))


def _fits(x: Number, bits: int) -> z3.BitVecRef:
    return _truth(operator.eq)(x, _at(x, bits))


_RING = {"+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_, "|": operator.or_}
_RING |= {"^": operator.xor, "~": operator.invert}
COMPUTATIONS: dict[str, Callable[..., z3.BitVecRef]] = {
    **{name: _exactly(f, spare=name in "+-") for name, f in _RING.items()},
    "*": lambda x, y: _at(x, _size(x) + _size(y)) * _at(y, _size(x) + _size(y)),
    ">>": _exactly(operator.rshift),
    **{name: _truth(f) for name, f in {"<": operator.lt, "<=": operator.le, "==": operator.eq}.items()},
    "!=": _truth(operator.ne),
    "not": _truth(lambda x: x == 0),
    "all": _truth(lambda *xs: z3.And([x != 0 for x in xs])),
    "min": _exactly(lambda x, y: z3.If(x < y, x, y)),
    "fits": _fits,
    "power_of_two": _truth(lambda x: z3.And(x > 0, x & x - 1 == 0)),
    "log2": lambda x: _first_set(x, range(x.size())[::-1], lambda index: index, -1),
    "trailing_zeros": lambda x: _first_set(x, range(x.size()), lambda index: index, 0),
}


@dataclass
class Value:
    bits: z3.BitVecRef
    poison: z3.BoolRef


class Claim:
    """One rule at one choice of types, as formulas."""

    def __init__(self, rule: Rule, typing: Typing, fixed: dict[int, int], integers: tuple[Type, ...]) -> None:
        self._instance = instance = Instance(rule, typing, fixed)
        self._integers = integers
        self._values = {node: self._unknown(node, z3.Bool(f"v{node.id} is poison")) for node in instance.operands}
        self._values |= {node: self._unknown(node, _FALSE) for node in instance.constants}
        self._faults: list[z3.BoolRef] = []
        self.premises: list[z3.BoolRef] = []
        before = self._value(instance.root, may_have_more_flags=True)
        self.premises += [z3.Not(fault) for fault in self._faults]
        self._faults = []
        holds = 1 if rule.guard is None else self._number(rule.guard)
        self.applies = not isinstance(holds, int) or bool(holds)
        if self.applies:
            self.premises.append(_at(holds, _size(holds)) != 0)
            result = instantiate(instance.builder, rule.result, instance.bindings, instance.root.type, self._constant)
            self.text = f"{show(instance.root)} => {show(result)}"
            assert result.type is instance.root.type, self.text
            after = self._value(result)
            self.is_defined = z3.Not(before.poison)
            self.is_wrong = z3.Or(
                z3.And(self.is_defined, z3.Or(after.poison, after.bits != before.bits)), *self._faults
            )

    @staticmethod
    def _unknown(node: Node, poison: z3.BoolRef) -> Value:
        return Value(z3.BitVec(f"v{node.id}", node.type.bits), poison)

    def _value(self, node: Node, may_have_more_flags: bool = False) -> Value:
        if node.op == ops.CONST:
            return Value(z3.BitVecVal(node.value, node.type.bits), _FALSE)
        if node not in self._values:
            types = [operand.type for operand in node.inputs]
            assert types in signatures(node.op, node.type, self._integers), f"{show(node)} is ill-typed"
            value = self._apply(node, [self._value(operand, may_have_more_flags) for operand in node.inputs])
            if may_have_more_flags and ops.NAMES[node.op] in (*_WRAPPING, "shl", "ctlz", "cttz"):
                value.poison = z3.Or(value.poison, z3.Bool(f"v{node.id} breaks another flag"))
            self._values[node] = value
        return self._values[node]

    def _apply(self, node: Node, operands: list[Value]) -> Value:
        name, first, last = ops.NAMES[node.op], operands[0], operands[-1]
        bits = OPERATIONS[name](node.type.bits, *(operand.bits for operand in operands))
        if name == "shl" and z3.is_bv_value(count := z3.simplify(last.bits)) and count.as_long() < node.type.bits:
            bits = first.bits * (1 << count.as_long())  # so that Z3 can treat it as algebra
        if name == "select":
            return Value(bits, z3.Or(first.poison, z3.If(first.bits == 1, operands[1].poison, last.poison)))
        if name == "freeze":
            return Value(z3.If(first.poison, self._unknown(node, _FALSE).bits, bits), _FALSE)
        if ops.TRAITS[node.op] & ops.TRAPS:
            self._faults += [last.poison, last.bits == 0]
            if name[0] == "s":
                self._faults.append(z3.And(last.bits == -1, z3.Or(first.poison, first.bits == 1 << node.type.bits - 1)))
        return Value(bits, z3.Or(first.poison, last.poison, *makes_poison(name, node.flags, first.bits, last.bits)))

    def _constant(self, builder: Builder, term: Term, _: list[Node], type_: Type) -> Node:
        node = builder.graph.new_node(ops.PARAM, type_, [])
        self._values[node] = Value(self._low_bits(term, type_.bits), _FALSE)
        return node

    def _low_bits(self, term: Term, bits: int) -> z3.BitVecRef:
        """Working at the final width, where that gives the same, spares Z3 the wide products."""
        if term.is_call and term.head in _RING:
            return _RING[term.head](*(self._low_bits(argument, bits) for argument in term.arguments))
        if term.is_call and term.head == "<<":
            count = COMPUTATIONS["min"](self._number(term.arguments[1]), bits)
            return self._low_bits(term.arguments[0], bits) * z3.simplify(1 << _at(count, bits))
        return _at(self._number(term), bits)

    def _number(self, term: Term) -> Number:
        if term.number is not None:
            return term.number
        if not term.is_call:
            return self._about("value", self._instance.bindings[term.slot])
        if term.head in OF_NODES:
            return self._about(term.head, self._instance.bindings[term.arguments[0].slot])
        numbers = [self._number(argument) for argument in term.arguments]
        if term.head == "all" and any(isinstance(number, int) and not number for number in numbers):
            return 0
        if term.head in OF_NUMBERS and all(isinstance(number, int) for number in numbers):
            return int(OF_NUMBERS[term.head](*numbers))
        if term.head == "<<" and isinstance(count := numbers[1], int):
            return _at(numbers[0], _size(numbers[0]) + count) << count
        assert term.head in COMPUTATIONS, f"Z3 cannot be told this use of {term.head}: see docs/rules.md"
        return COMPUTATIONS[term.head](*numbers)

    def _about(self, question: str, node: Node) -> Number:
        """An analysis may give any answer that is true of the node wherever that is not poison."""
        if question in ("width", "ones", "sign_bit", "is_integer") or node.op == ops.CONST:
            return int(OF_NODES[question](node))
        value = self._value(node)
        if question in ("value", "signed"):
            assert node in self._instance.constants, "only a constant has a value"
            return value.bits if question == "signed" else z3.ZeroExt(1, value.bits)
        answer = z3.BitVec(f"{question} v{node.id}", node.type.bits if question == "possible" else 1)
        if question == "possible":
            self.premises.append(z3.Or(value.poison, value.bits & ~answer == 0))
        elif question not in ("used_once", "is_const"):
            promise = {"non_negative": value.bits >= 0, "never_null": value.bits != 0}[question]
            self.premises.append(z3.Or(value.poison, answer == 0, promise))
        return z3.ZeroExt(1, answer)


# The search.

_STRATEGY = z3.Then(z3.With("simplify", som=True), "smt")


def _find(*formulas: z3.BoolRef) -> z3.ModelRef | None:
    solver = _STRATEGY.solver()
    solver.set(rlimit=EFFORT)
    solver.add(*formulas)
    verdict = solver.check()
    if verdict == z3.unknown:
        raise TooSlow
    return solver.model() if verdict == z3.sat else None


def _cases(rule: Rule, typing: Typing) -> list[dict[int, int]]:
    """Z3 is slow at products, quotients and pairs of wide shifts, unless a constant in them is known.

    So a constant that the guard makes a power of two is tried at each of those. So is one that counts a
    shift, at each value that does not make the whole pattern poison.
    """
    pattern = parts(rule.pattern)
    names = [ops.NAMES[part.op] for part in pattern if part.operands]
    multiplies = any(name in ("mul", "umulh", "smulh", "udiv", "sdiv", "urem", "srem") for name in names)
    demands = [] if rule.guard is None else rule.guard.arguments if rule.guard.head == "all" else [rule.guard]
    for demand in demands:
        if multiplies and demand.head == "power_of_two" and demand.arguments[0].is_constant:
            slot = demand.arguments[0].slot
            return [{slot: 1 << n} for n in range(typing[slot].bits)]
    shifts_in_guard = any(term.head == "<<" for demand in demands for term in demand.walk())
    for shift in reversed(pattern) if len(names) > 1 and not {"select", "freeze"} & set(names) else []:
        if shift.op in (ops.SHL, ops.LSHR, ops.ASHR) and (
            multiplies or shifts_in_guard or typing[shift.slot].bits > 16
        ):
            count = shift.operands[1]
            if count.op == ops.CONST and count.literal is None:
                return [{count.slot: n} for n in range(typing[count.slot].bits)]
    return [{}]


def prove(rule: Rule, integers: tuple[Type, ...], widest: int | None = None) -> None:
    """At each choice of types up to `widest` bits. The rule must also apply somewhere, or that proves nothing."""
    applies = False
    for typing in typings(rule.pattern, integers):
        bits = max(type_.bits for type_ in typing.values())
        for fixed in _cases(rule, typing) if widest is None or bits <= widest else []:
            claim = Claim(rule, typing, fixed, integers)
            if not claim.applies:
                continue
            try:
                model = _find(*claim.premises, claim.is_wrong)
            except TooSlow:
                raise TooSlow(f"Z3 gives up at {bits} bits, on {claim.text}") from None
            if model is not None:
                raise Refuted(f"{claim.text} is wrong at {model}")
            applies = applies or _find(*claim.premises) is not None
    assert applies, f"nothing satisfies {rule.text}"
