"""Match rules against the graph.

A table is indexed by a node's opcode, the shapes of its first operands, its type and that of its last operand.
"""

from itertools import product
from typing import Final

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import BF16, F16, F32, F64, F80, F128, I1, I8, I16, I32, I64, PTR, Type
from lowtide.rules.guards import evaluate, is_computation
from lowtide.rules.syntax import Term, bare_name, expand_groups, parse, roots_of

FLAGS: Final = {"": 0, "nsw": ops.NSW, "nuw": ops.NUW, "nonzero": ops.NONZERO, "contract": ops.CONTRACT}
TYPE_CLASSES: Final[dict[str, tuple[Type, ...]]] = {
    **{f"i{scalar.bits}": (scalar,) for scalar in (I1, I8, I16, I32, I64)},
    **{f"f{scalar.bits}": (scalar,) for scalar in (F16, F32, F64, F80, F128)},
    "bf16": (BF16,),
    "ptr": (PTR,),
    "narrow": (I1, I8, I16),
    "word": (I32, I64, PTR),
    "long": (I64, PTR),
    "int": (I1, I8, I16, I32, I64, PTR),
    "float": (F32, F64),
    "wide": (F80, F128),
    "anyfloat": (F16, BF16, F32, F64, F80, F128),
}

_ANY: Final = -1

# An operand's shape is its opcode, but for the commonest literals, which have their own.
_ZERO: Final = 253
_ONE: Final = 254
_ALL_ONES: Final = 255
_SHAPES: Final = 256
_SHAPED: Final = 3  # operands


def _shape_of(value: int, type_: Type) -> int:
    """The shape of a constant."""
    return _ZERO if not value else _ONE if value == 1 else _ALL_ONES if value == type_.mask else ops.CONST


class Pattern:
    """A rule's left side, or a part of it, in the form that is matched against nodes."""

    __slots__ = ("binds", "flags", "is_plain_name", "literal", "op", "operands", "slot", "types")

    def __init__(self, term: Term, slots: dict[str, int], bound: set[int]) -> None:
        is_const = term.head == "const" and term.is_call
        self.literal = term.number
        self.op = ops.BY_NAME[term.head] if term.is_call else _ANY if term.number is None else ops.CONST
        self.flags = FLAGS[term.flag]
        self.types = TYPE_CLASSES[term.suffix] if term.suffix else None
        name = term.arguments[0].head if is_const else term.name if term.is_call else term.head
        anonymous = name in ("", "_") or term.number is not None
        self.slot = slots.setdefault(f"?{len(slots)}" if anonymous else name, len(slots))
        self.binds = self.slot not in bound
        bound.add(self.slot)
        self.is_plain_name = self.binds and self.op == _ANY and self.types is None and not self.flags
        self.operands = [] if is_const else [Pattern(argument, slots, bound) for argument in term.arguments]

    def match(self, node: Node, bindings: list[Node]) -> bool:
        if self.op != _ANY and node.op != self.op:
            return False
        if self.types is not None and node.type.lane not in self.types:
            return False
        if not self.binds:
            return bindings[self.slot] is node
        if self.literal is not None:
            return node.value == self.literal & node.type.mask
        if self.flags & ~node.flags:
            return False
        bindings[self.slot] = node
        index = 0
        for operand in self.operands:
            if operand.is_plain_name:
                bindings[operand.slot] = node.inputs[index]
            elif not operand.match(node.inputs[index], bindings):
                return False
            index += 1
        return True

    def has_operands(self, opcodes: list[int]) -> bool:
        """Whether the pattern might match a node whose first operands have these opcodes."""
        for operand, op in zip(self.operands, opcodes, strict=False):
            if operand.op != op and operand.op != _ANY:
                return False
        return True

    def admits(self, node: Node) -> bool:
        """Whether the pattern might match the nodes at this one's place in the index, if it `has_operands` like it."""
        if self.types is not None and node.type.lane not in self.types:
            return False
        inputs = node.inputs
        for index, (operand, given) in enumerate(zip(self.operands[:_SHAPED], inputs, strict=False)):
            if operand.types is None and operand.literal is None:
                continue
            is_type_indexed = index == len(inputs) - 1 < 2 or bool(ops.TRAITS[node.op] & ops.COMPARES)
            if is_type_indexed and operand.types is not None and given.type.lane not in operand.types:
                return False
            if operand.literal is not None and (is_type_indexed or operand.literal in (0, 1)):
                if _shape_of(operand.literal & given.type.mask, given.type) != _shape_of(given.value, given.type):
                    return False
        return True

    def interior(self) -> list[int]:
        """The slots of the operations below this one."""
        inner = [operand for operand in self.operands if operand.operands]
        return [slot for operand in inner for slot in (operand.slot, *operand.interior())]

    def size(self) -> int:
        """How much a match covers, for ordering rules.

        A constant saves more than an operation does, since it would take a register.
        """
        if self.op == _ANY:
            return 0
        if self.op == ops.CONST:
            return 3 if self.literal is None else 4
        return 2 + sum(operand.size() for operand in self.operands)


class Rule:
    """One rule, in one of its commuted forms.

    Most rules never match, so what follows the pattern is parsed only when it is asked for.
    """

    __slots__ = ("_guard", "_result", "_slots", "_written", "interior", "pattern", "slot_count", "text")

    def __init__(self, text: str, pattern: Term) -> None:
        self.text = text
        self._slots: dict[str, int] = {}
        self._written = pattern
        pattern.name = "self"
        self.pattern = Pattern(pattern, self._slots, set())
        self.interior = self.pattern.interior()
        self.slot_count = len(self._slots)
        self._result: Term | None = None
        self._guard: Term | None = None

    @property
    def result(self) -> Term:
        return self._result or self._parse_the_rest()

    @property
    def guard(self) -> Term | None:
        if self._result is None:
            self._parse_the_rest()
        return self._guard

    def match(self, node: Node) -> list[Node] | None:
        """The bindings, if the pattern matches and the guard holds."""
        bindings = [node] * self.slot_count
        if not self.pattern.match(node, bindings):
            return None
        guard = self.guard if self._result is None else self._guard
        return bindings if guard is None or evaluate(guard, bindings) else None

    def _parse_the_rest(self) -> Term:
        terms = [parse(part) for part in self.text.partition("=>")[2].split(" if ")]
        constants = {term.arguments[0].head for term in self._written.walk() if term.is_call and term.head == "const"}
        for term in [term for root in terms for term in root.walk()]:
            term.slot = -1 if term.is_call else self._slots.get(term.head, -1)
            term.is_constant = not term.is_call and term.head in constants
            term.is_computed = is_computation(term)
            term.suffix_slot = self._slots.get(term.suffix, -1)
        self._guard = terms[1] if len(terms) > 1 else None
        self._result = terms[0]  # last, since another thread may be reading
        return terms[0]


class RuleTable:
    """A table of rules, which are tried in the order written or, with `largest_first`, by the size of their patterns.

    A rule is parsed when a node first comes that it might match.
    """

    def __init__(self, text: str, largest_first: bool = False) -> None:
        self.lines: dict[int, list[str]] = {}  # as written, by each opcode that they have a rule for
        for line in text.splitlines():
            for name in roots_of(line):
                self.lines.setdefault(ops.BY_NAME[name], []).append(line)
        self._largest_first = largest_first
        self._expanded: dict[int, list[tuple[str, str]]] = {}
        self._parsed: dict[str, list[Rule]] = {}
        self._coarse_index: dict[tuple[int, ...], list[Rule]] = {}
        self._index: dict[tuple[int, Type, Type], list[Rule]] = {}

    def candidates(self, node: Node) -> list[Rule]:
        inputs, shape = node.inputs, node.op
        for operand in inputs if len(inputs) <= _SHAPED else inputs[:_SHAPED]:
            shape *= _SHAPES
            shape += _shape_of(operand.value, operand.type) if operand.op == ops.CONST else operand.op
        key = shape, node.type, inputs[-1].type if inputs else node.type
        rules = self._index.get(key)
        if rules is None:
            rules = self._index[key] = [rule for rule in self._by_opcodes(node) if rule.pattern.admits(node)]
        return rules

    def _by_opcodes(self, node: Node) -> list[Rule]:
        """The rules that suit the opcodes of a node and of its operands, which many places in the index share."""
        opcodes = [operand.op for operand in node.inputs[:_SHAPED]]
        key = (node.op, *opcodes)
        if key not in self._coarse_index:
            wanted = ["", *[ops.NAMES[op] for op in opcodes]]
            lines = [line for line, head in self._lines_for(node.op) if head in wanted or len(opcodes) == _SHAPED]
            self._coarse_index[key] = [rule for rule in self._rules_in(lines) if rule.pattern.has_operands(opcodes)]
        return self._coarse_index[key]

    def _lines_for(self, op: int) -> list[tuple[str, str]]:
        """An opcode's rules, with groups expanded, each with the name of its first operand that is an operation."""
        if op not in self._expanded:
            lines = [line for written in self.lines.get(op, []) for line in expand_groups(written)]
            self._expanded[op] = [(line, _head(line, 1)) for line in lines if _head(line, 0) == ops.NAMES[op]]
        return self._expanded[op]

    def _rules_in(self, lines: list[str]) -> list[Rule]:
        rules = []
        for line in lines:
            if line not in self._parsed:
                self._parsed[line] = [Rule(line, form) for form in _commuted_forms(parse(line.partition("=>")[0]))]
            rules += self._parsed[line]
        if self._largest_first:
            rules.sort(key=lambda rule: -rule.pattern.size())
        return rules


def _head(line: str, place: int) -> str:
    """The name of a pattern's root, at place 0; or at 1, that of its first operand to have one."""
    calls = line.partition("=>")[0].split("(", place + 2)[place + 1 :]
    return bare_name(calls[0].partition(" ")[0]) if calls else ""


def _commuted_forms(term: Term) -> list[Term]:
    """A pattern, with the operands of its commutative operations in each order.

    The graph keeps a constant operand last, so a pattern that has one needs no second form.
    """
    if not term.is_call or term.head == "const":
        return [term]
    word = f"{term.head}.{term.flag}:{term.suffix}"
    choices = [list(choice) for choice in product(*map(_commuted_forms, term.arguments))]
    if ops.TRAITS[ops.BY_NAME[term.head]] & ops.COMMUTES:
        last = term.arguments[-1]
        if last.number is None and last.head != "const":
            choices += [choice[::-1] for choice in choices]
    return [Term(word, choice, True, term.name) for choice in choices]
