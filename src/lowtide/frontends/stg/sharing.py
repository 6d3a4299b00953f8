"""Let closures whose code is the same share one procedure and one info table. Linear in the code.

A functional program is full of small thunks that differ only in what they capture, and inlining copies larger ones.
Thunks that differ only in a string, such as those that unpack a literal, are made the same by capturing it.
"""

from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import Address, Expression, Global, Literal, Load, Local, Operation, parts
from lowtide.frontends.cmm.graph import assigned, operands, successors
from lowtide.frontends.stg import syntax as s
from lowtide.frontends.stg.syntax import Atom, Lambda, Rep, Variable


def abstract_string(code: Lambda) -> tuple[Lambda, Variable, Atom] | None:
    """If a thunk only passes a string to a function, give one that passes a new variable, with that and the string."""
    call = code.body
    if code.parameters or not isinstance(call, s.Apply) or not call.arguments or not _is_string(call.arguments[0]):
        return None
    variable = Variable("string", (Rep.WORD,))
    general = s.Apply(call.function, [variable, *call.arguments[1:]], call.place)
    return Lambda([], general, code.updatable), variable, call.arguments[0]


def _is_string(atom: Atom) -> bool:
    if isinstance(atom, Variable):
        return bool(atom.symbol) and atom.shape == (Rep.WORD,)
    return isinstance(atom.value, bytes)


class SharedCode:
    """Knows the procedures of a module by their contents."""

    def __init__(self) -> None:
        self._labels: dict[tuple[object, ...], str] = {}
        self._replaced: dict[str, str] = {}
        self._addresses: list[Address] = []  # in the procedures that have been kept

    def label_for(self, procedure: p.Procedure, form: tuple[int, ...]) -> str:
        """The label of the first procedure that has this code and this form of closure, which may be this one.

        A closure must come after those that it makes, or it will not match its like.
        """
        addresses: list[Address] = []
        key = (form, *self._contents(procedure, addresses))
        label = self._labels.setdefault(key, procedure.label)
        if label == procedure.label:
            self._addresses += addresses
        else:
            self._replaced[procedure.label] = label
        return label

    def keep(self, procedure: p.Procedure) -> None:
        """Note a procedure that must have its own label."""
        self._contents(procedure, self._addresses)

    def redirect(self) -> None:
        """Make the procedures that are kept name no others."""
        for address in self._addresses:
            address.label = self._replaced.get(address.label, address.label)

    def _contents(self, procedure: p.Procedure, addresses: list[Address]) -> list[object]:
        """List all that decides what a procedure does, and add to `addresses` those that it names."""
        contents: list[object] = [len(procedure.parameters), *[local.type for local in procedure.locals]]
        blocks, numbers = [procedure.entry], {procedure.entry: 0}
        for block in blocks:
            statements: list[p.Statement] = [*block.body, block.end]
            for statement in statements:
                roots: list[Expression] = [*operands(statement), *assigned(statement)]
                contents += [type(statement), len(roots), _details(statement, numbers)]
                for part in parts(roots):
                    if isinstance(part, Address):
                        addresses.append(part)
                        label = self._replaced.get(part.label, part.label)
                        contents.append(("" if label == procedure.label else label, part.offset))
                    else:
                        contents.append(_head(part))
            for successor in successors(block):
                if successor not in numbers:
                    numbers[successor] = len(blocks)
                    blocks.append(successor)
                contents.append(numbers[successor])
        return contents


def _head(part: Expression) -> object:
    """What there is to an expression, besides its operands."""
    if isinstance(part, Local):
        return part.number
    if isinstance(part, Literal):
        return part.type, part.value
    if isinstance(part, Load):
        return part.type, part.region, part.aligned
    if isinstance(part, Operation):
        return part.type, part.name
    assert isinstance(part, Global)
    return part


def _details(statement: p.Statement, numbers: dict[p.Block, int]) -> object:
    """What there is to a statement, besides its expressions and successors. An unusual one equals only itself."""
    if isinstance(statement, (p.Assign, p.Goto, p.StackCheck, p.Unreachable)):
        return None
    if isinstance(statement, p.Store):
        return statement.region, statement.aligned
    if isinstance(statement, p.Branch):
        return statement.probability, statement.depth
    if isinstance(statement, p.Return):
        return statement.depth
    if isinstance(statement, p.Jump):
        return statement.depth, len(statement.frame), *[argument is None for argument in statement.arguments]
    if isinstance(statement, p.Call) and not statement.detour:
        return _details(statement.jump, numbers), len(statement.results), statement.is_to_collector
    if isinstance(statement, p.Retry):
        return numbers[statement.call.successor]
    if isinstance(statement, p.ForeignCall):
        return statement.result is None, statement.fixed_count, *statement.hints
    if isinstance(statement, p.Switch):
        positions = {block: n for n, block in enumerate(dict.fromkeys([statement.default, *statement.cases.values()]))}
        return tuple([(value, positions[block]) for value, block in statement.cases.items()])
    return statement
