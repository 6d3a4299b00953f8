"""Read the operands of a function's instructions: local values, pointers, alignments and labels."""

from typing import Final

from lowtide.frontends.llvm.locals import Locals
from lowtide.frontends.llvm.scope import Scope
from lowtide.frontends.llvm.tokens import Statement
from lowtide.frontends.llvm.value_parser import ValueParser
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.types import PTR, Type

# The C library's functions that change the rounding mode, or read or clear the exception flags.
_FENV: Final = frozenset(
    "@fesetround @fesetenv @fesetmode @feupdateenv @feholdexcept @fetestexcept @fegetexceptflag @feclearexcept".split()
)


def may_pin_floats(scope: Scope) -> bool:
    """Whether some function of a module may have to be made strict. See Note [Strict floats]."""
    return scope.module.processor.is_never_given_strict_ir and any(name[1:] in scope.symbols for name in _FENV)


class OperandParser(ValueParser):
    """The state for reading one function, which the readers of its instructions share."""

    __deletable__ = ["locals"]  # for mypyc

    def __init__(self, scope: Scope, statement: Statement, function: Function) -> None:
        super().__init__(scope, statement, Builder(scope.module, Graph(function.signature, scope.module.layout)))
        self.function = function
        self.no_builtins = scope.no_builtins(function.attributes)
        self.pins_floats = scope.module.processor.is_never_given_strict_ir and not _FENV.isdisjoint(self.tokens)
        if self.pins_floats:  # see Note [Strict floats]
            function.attributes |= {"strictfp"}
        self.graph = self.builder.graph
        self.locals = Locals(self, self.graph)
        self.twins: list[tuple[Node, Node]] = []  # a result of a `callbr` in its first successor, and in another
        self.expectations: dict[Node, Node] = {}  # what `llvm.expect` said

    def value(self, type_: Type) -> list[Node]:
        if self.tokens[self.at][:1] != "%" or self._in_parentheses:
            return self.constant(type_)
        return self.locals.use_next(type_, self.builder.block).leaves

    def define(self, token: str | None, type_: Type, leaves: list[Node], at: int) -> None:
        """Give an instruction's result its name."""
        self.locals.define(self.locals.name(token), type_, leaves, self.builder.block, at)

    def note_expectation(self, subject: Node, expected: Node) -> None:
        if subject.op != ops.CONST:
            self.expectations[subject] = expected

    def changeable(self, leaves: list[Node]) -> list[Node]:
        return self.locals.changeable(leaves)

    def pointer(self) -> Node:
        return self.value_of_type(PTR)[0]

    def stated_alignment(self) -> int:
        """Read an optional `, align N`, and give N, or zero if there is none."""
        if self.tokens[self.at] == "," and self.tokens[self.at + 1] == "align":
            self.at += 2
            return self.alignment()
        return 0

    def block_operand(self) -> Block:
        return self.locals.block()

    def label_operand(self) -> Block:
        self.expect("label")
        return self.block_operand()

    def label_after(self, token: str) -> Block:
        if self.tokens[self.at] == token and self.tokens[self.at + 1] == "label":
            self.at += 2
            return self.block_operand()
        self.expect(token)
        return self.label_operand()
