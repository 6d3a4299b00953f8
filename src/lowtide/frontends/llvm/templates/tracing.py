"""Make the template for a shape, by watching the general parser read it. See Note [Templates]."""

import re
from typing import Final, NoReturn

from lowtide.frontends.llvm.body_parser import BodyParser, is_pair_of_floats
from lowtide.frontends.llvm.scope import Scope
from lowtide.frontends.llvm.templates import kinds
from lowtide.frontends.llvm.templates.outline import Template
from lowtide.frontends.llvm.templates.replay import Constant, Global, Named, Operand
from lowtide.frontends.llvm.tokens import Statement
from lowtide.frontends.llvm.value_parser import OPERATIONS
from lowtide.ir import ops, requests
from lowtide.ir.graph import OPEN, Block, Node
from lowtide.ir.module import Function
from lowtide.ir.queries import floating_inputs_first, split_offset
from lowtide.ir.types import PTR, VOID, Type
from lowtide.support.errors import InputError

MOST_LEAVES: Final = 8

# What these instructions and intrinsics make depends only on their text, and on a few attributes of the function.
_TRACED: Final = frozenset(
    [*OPERATIONS, *"alloca load store freeze call tail notail invoke br ret resume unreachable".split()]
) - {"extractelement", "insertelement", "shufflevector"}
_OTHER_INTRINSIC: Final = re.compile(
    r"""@"?llvm\.(?!(?:lifetime|mem(?:cpy|move|set)|assume|expect|experimental\.noalias
    |[su](?:add|sub|mul)\.(?:with|sat)|[su](?:min|max|cmp)|abs|ct[lt]z|ctpop|bswap|fsh[lr]|fmuladd|fabs)\b)""",
    re.VERBOSE,
)
_STARTS_OF_HOLES: Final = ("%_", "@_", '%"_', '@"_')
_DECISIVE_ATTRIBUTES: Final = ("ssp", "stack-protector", "no-builtin", "strictfp", requests.BRANCH_TARGETS)


def decisive(attributes: frozenset[str]) -> frozenset[str]:
    """Those of a function's attributes that may change a template."""
    return frozenset([word for word in attributes if word.startswith(_DECISIVE_ATTRIBUTES)])


def _is_portable(shape: str) -> bool:
    """Whether a line of an instruction that can be traced means the same in every place."""
    if "llvm." in shape and _OTHER_INTRINSIC.search(shape):
        return False
    return "asm" not in shape and "blockaddress" not in shape and "!coro" not in shape


class Tracer(BodyParser):
    """Reads single lines into a graph of its own, for the functions that have some decisive attributes."""

    def __init__(self, scope: Scope, attributes: frozenset[str]) -> None:
        function = Function("")
        function.attributes, function.personality = attributes, function
        super().__init__(scope, Statement("define", 0, 0), function)
        self.fixed: list[int] = []  # the holes whose names the last template depends on, such as those of types
        self._holes: dict[int, int] = {}  # by token, for those that are a whole name
        self._operands: dict[Node, Operand] = {}  # by their placeholders
        self._labels: list[int] = []
        self._type = VOID
        self._leaves: list[Node] = []

    def trace(self, shape: str, names: list[str], function: Function) -> Template | None:
        """The template of a line in a function, or None if it can have none."""
        self.tokens = [*self.source.token.findall(shape), "", "", ""]
        word = self.tokens[2 if self.tokens[1] == "=" else 0]
        if word not in _TRACED or not _is_portable(shape) or not self._fill_holes(names):
            return None
        self._start_afresh(function)
        try:
            self.instruction(self.graph.entry)
            self.expect_end()
            return self._template(word)
        except InputError:
            return None

    def _fill_holes(self, names: list[str]) -> bool:
        """Put the names back among the tokens, and say whether all had a place. One in a string has none."""
        tokens, count = self.tokens, 0
        self._holes, self.fixed = {}, list(range(len(names)))
        for index, token in enumerate(tokens):
            if "_" in token and token.startswith(_STARTS_OF_HOLES):
                if len(token) == 2 or token[2:] == '_"':
                    self._holes[index] = count
                tokens[index] = token.replace("_", names[count], 1)
                count += 1
        return count == len(names)

    def _start_afresh(self, function: Function) -> None:
        graph, entry = self.graph, self.graph.entry
        self.at, self.depth, self._in_parentheses = 0, 0, False
        self._operands, self._labels, self._type, self._leaves, self.expectations = {}, [], VOID, [], {}
        entry.body, entry.terminator, graph.lifetime_markers = [], OPEN, []
        self.builder.block, self.function.signature = entry, function.signature

    # What the parser would do with names.

    def fail(self, cause: str, index: int | None = None) -> NoReturn:
        raise InputError(cause)

    def value(self, type_: Type) -> list[Node]:
        sigil = self.tokens[self.at][:1]
        if sigil == "%" and not self._in_parentheses:
            if not 0 < type_.leaf_count <= MOST_LEAVES:
                self.fail("an operand is empty, or large")
            hole = self._take_hole()
            return [self._placeholder(Named(hole, type_, n), leaf) for n, leaf in enumerate(type_.leaves())]
        if sigil == "@" and type_ is PTR and not self.no_builtins:  # which go by the callee's name
            return [self._placeholder(Global(self._take_hole()), PTR)]
        return self.constant(type_)

    def changeable(self, leaves: list[Node]) -> list[Node]:
        return leaves.copy()

    def block_operand(self) -> Block:
        if self.tokens[self.at][:1] != "%":
            self.expected("a block's name")
        self._labels.append(self._take_hole())
        return Block(0)

    def define(self, token: str | None, type_: Type, leaves: list[Node], at: int) -> None:
        if token is None or self._hole_at(at) != 0 or len(leaves) > MOST_LEAVES:
            self.fail("a result has no plain name, or is large")
        self.fixed.remove(0)
        self._type, self._leaves = type_, leaves

    def _take_hole(self) -> int:
        hole = self._hole_at(self.at)
        self.fixed.remove(hole)
        self.at += 1
        return hole

    def _hole_at(self, index: int) -> int:
        if index not in self._holes:
            self.fail("a name is more than its hole")
        return self._holes[index]

    def _placeholder(self, operand: Operand, type_: Type) -> Node:
        node = self.graph.new_node(ops.FORWARD, type_, [])
        self._operands[node] = operand
        return node

    # From the nodes to a template.

    def _template(self, word: str) -> Template:
        entry, leaves = self.graph.entry, self._leaves
        if entry.terminator is not OPEN:
            return self._terminator(entry.terminator)
        if word == "alloca":
            if leaves[0].op != ops.SLOT:
                self.fail("its size is not constant")
            return kinds.Alloca(leaves[0])
        if self.graph.lifetime_markers:
            _, address, starts = self.graph.lifetime_markers[0]
            if len(self._operands) > 1 or self._type is not VOID or entry.body:
                self.fail("a marker has too much")
            return kinds.LifetimeMarker(self._named(address), starts)
        for subject, expected in self.expectations.items():
            return kinds.Expectation(self._operand(subject), self._operand(expected))
        return self._single(word) or self._expansion()

    def _terminator(self, end: Node) -> Template:
        if self.graph.entry.body:
            self.fail("an operand may trap")
        operands = [self._operand(x) for x in end.inputs]
        if end.op == ops.RETURN:
            return kinds.Return(end, operands, self.function.signature.result.type)
        return kinds.Terminator(end, operands, self._labels)

    def _single(self, word: str) -> Template | None:
        """The template for a line that makes at most one node, straight from all its operands."""
        body, leaves, operands = self.graph.entry.body, self._leaves, self._operands
        if not body and (len(leaves) != 1 or leaves[0].type is not self._type):
            return None
        node = body[0] if body else leaves[0]
        if word == "getelementptr" and node.type is PTR and len(operands) == 1:
            base, distance = split_offset(node)
            if isinstance(pointer := operands.get(base), Named):
                return kinds.Offset(pointer, distance)
        if not node.inputs or any(x.inputs for x in node.inputs) or not operands.keys() <= set(node.inputs):
            return None
        inputs = [self._operand(x) for x in node.inputs]
        if not body:
            return None if ops.TRAITS[node.op] & ops.ACROSS_LANES else kinds.Operation(node, inputs)
        if node.op == ops.CALL and body[1:] == leaves and node.site.signature.result.type is self._type:
            return kinds.Call(node, inputs)
        return self._access(node, inputs) if len(body) == 1 else None

    def _access(self, node: Node, inputs: list[Operand]) -> Template | None:
        address = inputs[0]
        if node.op not in (ops.LOAD, ops.STORE) or not isinstance(address, Named):
            return None
        if is_pair_of_floats(node.type) or is_pair_of_floats(node.inputs[-1].type):
            self.fail("how it is accessed depends on the address")
        if node.op == ops.STORE:
            return kinds.Store(node, address, inputs[1])
        return kinds.Load(node, address) if node.type is self._type and self._leaves == [node] else None

    def _expansion(self) -> Template:
        made: dict[Node, Node] = {}
        for root in [*self.graph.entry.body, *self._leaves]:
            for operand in root.inputs if root.pinned else [root]:
                made |= {node: node for node in floating_inputs_first(operand, made)}
            if root.pinned:
                made[root] = root
        if any(ops.TRAITS[node.op] & ops.ACROSS_LANES or node.op == ops.CALL for node in made):
            self.fail("what is made depends on the operands")
        used = [*self._operands, *[x for node in made for x in node.inputs], *self._leaves]
        given = [node for node in dict.fromkeys(used) if node not in made]
        indices = {node: index for index, node in enumerate([*given, *made])}
        steps = [kinds.Step(node, [indices[x] for x in node.inputs]) for node in made]
        return kinds.Expansion([self._operand(x) for x in given], steps, self._type, [indices[x] for x in self._leaves])

    def _operand(self, node: Node) -> Operand:
        if ops.TRAITS[node.op] & ops.CONSTANT:
            return Constant(node)
        if node not in self._operands:
            self.fail("an operand is an expression")
        return self._operands[node]

    def _named(self, node: Node) -> Named:
        operand = self._operand(node)
        if not isinstance(operand, Named):
            self.fail("an operand is not local")
        return operand
