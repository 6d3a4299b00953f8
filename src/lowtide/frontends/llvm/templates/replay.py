"""The state in which templates are filled in, and the operands that they take from it."""

from typing import NoReturn

from lowtide.frontends.llvm.body_parser import BodyParser
from lowtide.frontends.llvm.locals import FEW_LEAVES
from lowtide.frontends.llvm.scope import Scope
from lowtide.frontends.llvm.templates.variables import Field
from lowtide.frontends.llvm.tokens import Statement
from lowtide.ir.graph import Node
from lowtide.ir.module import Function
from lowtide.ir.types import Type
from lowtide.opt.ssa import Renamer
from lowtide.support.errors import InputError


class Replayer(BodyParser):
    """A parser that has the tokens of at most one line, and the names of all."""

    def __init__(self, scope: Scope, function: Function, names: list[str]) -> None:
        super().__init__(scope, Statement("define", 0, 0), function)
        self.names = names
        self.fields: dict[str, Field] = {}  # by the name of a pointer to each
        self.renamer: Renamer | None = None  # a body with one block needs none

    def fail(self, cause: str, index: int | None = None) -> NoReturn:
        raise InputError(cause)

    def define(self, token: str | None, type_: Type, leaves: list[Node], at: int) -> None:
        if token is None:
            self.fail("the number of an unnamed value depends on the order of the blocks")
        super().define(token, type_, leaves, at)

    def changeable(self, leaves: list[Node]) -> list[Node]:
        if len(leaves) > FEW_LEAVES:
            self.fail("only the whole body can show that a large aggregate need not be copied")
        return leaves.copy()


class Operand:
    """An input of a template. `at` is where the names of the line in hand start."""

    def fetch(self, body: Replayer, at: int) -> Node:
        raise NotImplementedError


class Constant(Operand):
    def __init__(self, model: Node) -> None:
        self._model = model

    def fetch(self, body: Replayer, at: int) -> Node:
        model = self._model
        return body.graph.constant(model.op, model.type, model.value, model.aux)


class Global(Operand):
    """The address of the symbol that a hole names."""

    def __init__(self, hole: int) -> None:
        self._hole = hole

    def fetch(self, body: Replayer, at: int) -> Node:
        symbol = body.scope.symbols.get(body.names[at + self._hole])
        if symbol is None:
            body.fail("a symbol is not defined")
        return body.graph.address(symbol)


class Named(Operand):
    """One leaf of the local value that a hole names."""

    def __init__(self, hole: int, type_: Type, leaf: int) -> None:
        self.hole = hole
        self._type = type_
        self._leaf = leaf

    def fetch(self, body: Replayer, at: int) -> Node:
        return body.locals.use(body.names[at + self.hole], self._type, body.builder.block, 0).leaves[self._leaf]


def fetch_all(operands: list[Operand], body: Replayer, at: int) -> list[Node]:
    nodes = []
    for operand in operands:
        nodes.append(operand.fetch(body, at))
    return nodes
