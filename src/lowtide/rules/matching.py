"""Match rules against the graph. A table is indexed by opcode and by the opcodes of the first two operands."""

import re
from itertools import product
from typing import Final

from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.types import F16, F32, F64, F80, F128, I1, I8, I16, I32, I64, PTR, Type
from lowtide.rules.guards import evaluate
from lowtide.rules.syntax import Term, expand_groups, parse

FLAGS: Final = {"": 0, "nsw": ops.NSW, "nuw": ops.NUW, "nonzero": ops.NONZERO}
TYPE_CLASSES: Final[dict[str, tuple[Type, ...]]] = {
    **{f"i{scalar.bits}": (scalar,) for scalar in (I1, I8, I16, I32, I64)},
    **{f"f{scalar.bits}": (scalar,) for scalar in (F16, F32, F64, F80, F128)},
    "ptr": (PTR,),
    "narrow": (I1, I8, I16),
    "word": (I32, I64, PTR),
    "long": (I64, PTR),
    "int": (I1, I8, I16, I32, I64, PTR),
    "float": (F32, F64),
    "wide": (F80, F128),
    "anyfloat": (F16, F32, F64, F80, F128),
}

_ANY: Final = -1
_ROOT: Final = re.compile(r"\((\w+)")


class Pattern:
    __slots__ = ("binds", "flags", "literal", "op", "operands", "slot", "types")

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
        self.operands = [] if is_const else [Pattern(argument, slots, bound) for argument in term.arguments]

    def match(self, node: Node, bindings: list[Node]) -> bool:
        if self.op != _ANY and node.op != self.op:
            return False
        if self.types is not None and node.type not in self.types:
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
            if not operand.match(node.inputs[index], bindings):
                return False
            index += 1
        return True

    def interior(self) -> list[int]:
        """The slots of the operations below this one."""
        inner = [operand for operand in self.operands if operand.operands]
        return [slot for operand in inner for slot in (operand.slot, *operand.interior())]

    def size(self) -> int:
        """A constant saves more than an operation does, since it would take a register."""
        own = 0 if self.op == _ANY else 4 if self.literal is not None else 3 if self.op == ops.CONST else 2
        return own + sum(operand.size() for operand in self.operands)


class Rule:
    __slots__ = ("guard", "interior", "pattern", "result", "slot_count", "text")

    def __init__(self, text: str, pattern: Term) -> None:
        self.text = text
        result, _, guard = text.partition("=>")[2].partition(" if ")
        slots: dict[str, int] = {}
        pattern.name = "self"
        self.pattern = Pattern(pattern, slots, set())
        self.interior = self.pattern.interior()
        self.slot_count = len(slots)
        self.result = parse(result)
        self.guard = parse(guard) if guard else None
        constants = {term.arguments[0].head for term in pattern.walk() if term.is_call and term.head == "const"}
        for term in self.result.walk() + (self.guard.walk() if self.guard else []):
            term.slot = -1 if term.is_call else slots.get(term.head, -1)
            term.is_constant = not term.is_call and term.head in constants
            term.suffix_slot = slots.get(term.suffix, -1)

    def match(self, node: Node) -> list[Node] | None:
        """The bindings, if the pattern matches and the guard holds."""
        bindings = [node] * self.slot_count
        if self.pattern.match(node, bindings) and (self.guard is None or evaluate(self.guard, bindings)):
            return bindings
        return None


class RuleTable:
    """Rules are tried in the order written or, with `largest_first`, by the size of their patterns.

    An opcode's rules are parsed when they are first needed.
    """

    def __init__(self, text: str, largest_first: bool = False) -> None:
        self.lines: dict[int, list[str]] = {}
        for line in expand_groups(text):
            root = _ROOT.match(line)
            assert root is not None, line
            self.lines.setdefault(ops.BY_NAME[root[1]], []).append(line)
        self._largest_first = largest_first
        self._parsed: dict[int, list[Rule]] = {}
        self._index: dict[int, list[Rule]] = {}

    def candidates(self, node: Node) -> list[Rule]:
        inputs = node.inputs
        first = inputs[0].op if inputs else 0
        second = inputs[1].op if len(inputs) > 1 else 0
        key = node.op << 16 | first << 8 | second
        rules = self._index.get(key)
        if rules is None:
            rules = self._index[key] = [
                rule
                for rule in self.rules_for(node.op)
                if all(p.op in (_ANY, op) for p, op in zip(rule.pattern.operands, (first, second), strict=False))
            ]
        return rules

    def rules_for(self, op: int) -> list[Rule]:
        if op not in self._parsed:
            rules = [
                Rule(line, pattern)
                for line in self.lines.get(op, [])
                for pattern in _commuted_forms(parse(line.partition("=>")[0]))
            ]
            if self._largest_first:
                rules.sort(key=lambda rule: -rule.pattern.size())
            self._parsed[op] = rules
        return self._parsed[op]


def _commuted_forms(term: Term) -> list[Term]:
    """The graph keeps a constant operand last, so a pattern that has one needs no second form."""
    if not term.is_call or term.head == "const":
        return [term]
    word = f"{term.head}.{term.flag}:{term.suffix}"
    choices = [list(choice) for choice in product(*map(_commuted_forms, term.arguments))]
    if ops.TRAITS[ops.BY_NAME[term.head]] & ops.COMMUTES:
        last = term.arguments[-1]
        if last.number is None and last.head != "const":
            choices += [choice[::-1] for choice in choices]
    return [Term(word, choice, True, term.name) for choice in choices]
