"""Propagate facts optimistically through a whole module, and find the call graph on the way.

Note [Open and closed]
A local function starts out closed: it runs only when a call that may go to it is reached, and its
parameters are what those calls pass. It is opened, to be called with anything, once its address may have
gone where the facts cannot follow: into memory, arithmetic or unknown code, or into a set that has grown
too large to name it. A pointer that is ELSEWHERE can thus only be an open function. Comparing an address
opens nothing.

A local variable that is only loaded and stored, field by field, has a cell for each field, which holds
what any reached store may put there. Each value falls a bounded number of times, so the work is linear.
"""

from typing import Final

from lowtide.analysis.call_graph import closed_part, is_exact, is_plain
from lowtide.analysis.lattice import ELSEWHERE, Fact, address, constant, everything, meet, symbols_in
from lowtide.analysis.propagation import Propagation, lowered_on_cycle
from lowtide.analysis.variables import Accesses, accesses_to, initial_value
from lowtide.ir import ops
from lowtide.ir.graph import Node
from lowtide.ir.layout import DataLayout
from lowtide.ir.module import Function, Module
from lowtide.ir.queries import call_is
from lowtide.ir.symbols import Symbol, Variable
from lowtide.ir.types import PTR, Type

# The users that the facts follow a function's address through, or that do it no harm.
_FOLLOWED: Final = frozenset([ops.PHI, ops.SELECT, ops.EQ, ops.NE, ops.CALL, ops.INVOKE, ops.RETURN, ops.STORE])
_REVISITED: Final = frozenset([ops.BRANCH, ops.SWITCH, ops.CALL, ops.INVOKE, ops.RETURN, ops.STORE])


class Cell:
    """A value that outlives a function: a variable's field, or a leaf of a result."""

    __slots__ = ("fact", "falls", "readers", "type")

    def __init__(self, type_: Type) -> None:
        self.type = type_
        self.fact: Fact | None = None
        self.falls = 0
        self.readers: dict[Node, Member] = {}


class WholeProgram:
    """The facts of each function that can learn or teach anything, once `solve` has run."""

    def __init__(self, module: Module, mentions: dict[Symbol, list[Symbol]]) -> None:
        functions, private = closed_part(module, mentions)
        self.members: dict[Symbol, Member] = {function: Member(self, function) for function in functions}
        self.cells: dict[Node, Cell] = {}  # for each load and store that has one
        self.variables: dict[Variable, Accesses] = {}  # those whose every access is known
        self._waiting: dict[Member, None] = {}
        data = {symbol: named for symbol, named in mentions.items() if not isinstance(symbol, Function)}
        for named in data.values():  # a function's address is followed through data, but not a variable's
            private.difference_update([symbol for symbol in named if not isinstance(symbol, Function)])
        followed = self._find_uses(module.layout, private)
        for function in functions:
            if function not in private:
                self.open(function)
        for holder, named in data.items():
            if holder not in followed:
                for symbol in named:
                    self.open(symbol)

    def solve(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting, {}
            for member in batch:
                member.solve()

    def unlink(self) -> None:
        """Break the cycles, so that the facts are freed without the cyclic collector."""
        for member in self.members.values():
            member.results = []
        self.members, self.cells = {}, {}

    def wake(self, member: "Member") -> None:
        self._waiting[member] = None

    def open(self, symbol: Symbol) -> None:
        member = self.members.get(symbol)
        if member is not None and not member.is_open:
            member.is_open = True
            member.must_open = True
            self.wake(member)

    def expose(self, fact: Fact | None) -> None:
        """Open every function that a pointer may be."""
        if fact is not None and not isinstance(fact, tuple) and ELSEWHERE not in fact:
            for symbol in symbols_in(fact):
                self.open(symbol)

    def note_merge(self, pointer: Fact, into: Fact) -> None:
        if not isinstance(into, tuple) and ELSEWHERE in into:
            self.expose(pointer)

    def write(self, cell: Cell, fact: Fact) -> None:
        old, new = cell.fact, meet(cell.fact, fact)
        self.note_merge(fact, new)
        if new != old:
            if old is not None:
                self.note_merge(old, new)
                cell.falls += 1
            cell.fact = new = lowered_on_cycle(
                cell.type, old, new, cell.falls // 2
            )  # every store or return may add one
            for node, member in cell.readers.items():
                member.offer(node, new)
                self.wake(member)

    def _find_uses(self, layout: DataLayout, private: set[Symbol]) -> set[Variable]:
        """Open what is used in ways that are not followed, and give the variables that get cells."""
        users: dict[Variable, list[tuple[Node, Node]]] = {}
        for member in self.members.values():
            for node in member.nodes:
                for operand in node.inputs:
                    if operand.op == ops.ADDRESS and operand.aux in private:
                        if isinstance(operand.aux, Variable):
                            users.setdefault(operand.aux, []).append((node, operand))
                        elif node.op not in _FOLLOWED:
                            self.open(operand.aux)
        followed = set()
        for variable, uses in users.items():
            accesses = accesses_to(uses)
            if accesses is not None:
                self.variables[variable] = accesses
                if self._make_cells(layout, variable, accesses):
                    followed.add(variable)
        return followed

    def _make_cells(self, layout: DataLayout, variable: Variable, accesses: Accesses) -> bool:
        fields = accesses.fields()
        facts = [_initial_fact(layout, variable, offset, type_) for offset, type_ in (fields or {}).items()]
        if fields is None or None in facts:
            return False
        cells = {offset: Cell(type_) for offset, type_ in fields.items()}
        for cell, fact in zip(cells.values(), facts, strict=True):
            cell.fact = fact
        for node, offset in accesses.offsets.items():
            self.cells[node] = cells[offset]
        return True


def _initial_fact(layout: DataLayout, variable: Variable, offset: int, type_: Type) -> Fact | None:
    value = initial_value(layout, variable, offset, type_)
    if isinstance(value, int):
        return constant(type_, value)
    return address(value.symbol) if value is not None and type_ is PTR and not value.addend else None


class Member(Propagation):
    """The solver for one function, as part of the whole program's."""

    def __init__(self, program: WholeProgram, function: Function) -> None:
        super().__init__(function.body)
        self.function = function
        self.is_started = False
        self.is_open = False
        self.must_open = False  # left for `solve`, since opening one function may open any number of others
        self._program = program
        self.results = [Cell(type_) for type_ in function.signature.result.type.leaves()]

    def solve(self) -> None:
        if not self.is_started:
            self.is_started = True
            self.start()
        if self.must_open:
            self.must_open = False
            for param in self.graph.params:
                self.lower(param, everything(param.type))
            for cell in self.results:
                self._program.expose(cell.fact)
        super().solve()

    def follows(self, load: Node) -> bool:
        return load in self._program.cells

    def revisits(self, pinned: Node) -> bool:
        return pinned.op in _REVISITED or bool(ops.TRAITS[pinned.op] & ops.PURE)

    def note_merge(self, pointer: Fact, into: Fact) -> None:
        self._program.note_merge(pointer, into)

    def changed(self, node: Node, fact: Fact) -> None:
        if not isinstance(fact, tuple) and ELSEWHERE not in fact:
            if not all(user.op in _FOLLOWED for user in node.uses):
                self._program.expose(fact)
        super().changed(node, fact)

    def visit_other(self, node: Node) -> None:
        op, program = node.op, self._program
        if op == ops.CALL or op == ops.INVOKE:
            self._visit_call(node)
        elif op == ops.RETURN:
            for cell, operand in zip(self.results, node.inputs, strict=True):
                if (fact := self.fact(operand)) is not None:
                    program.write(cell, fact)
                    if self.is_open:
                        program.expose(fact)
        elif op == ops.STORE:
            fact, field = self.fact(node.inputs[1]), program.cells.get(node)
            if field is None:
                program.expose(fact)
                program.expose(self.fact(node.inputs[0]))
            elif fact is not None:
                program.write(field, fact)
        elif op == ops.LOAD and node in program.cells:
            self._read(node, program.cells[node])
        elif op != ops.RESULT or node.inputs[0].op not in (ops.CALL, ops.INVOKE):
            super().visit_other(node)

    def _read(self, node: Node, cell: Cell) -> None:
        cell.readers[node] = self
        if cell.fact is not None:
            self.lower(node, cell.fact)

    def _visit_call(self, call: Node) -> None:
        program, pointer = self._program, self.fact(call.inputs[0])
        if pointer is None or isinstance(pointer, tuple):
            return
        is_unknown = ELSEWHERE in pointer
        for symbol in [call.inputs[0].symbol] if call.inputs[0].op == ops.ADDRESS else symbols_in(pointer):
            callee = program.members.get(symbol)
            if callee is not None and _runs_known_body(call, callee.function):
                self._enter(call, callee)
            else:
                program.open(symbol)
                is_unknown = True
        if is_unknown:
            for argument in call.inputs[1:]:
                if argument.type is PTR:
                    program.expose(self.fact(argument))
            for result in call.uses:
                self.lower(result, everything(result.type))

    def _enter(self, call: Node, callee: "Member") -> None:
        for index, param in enumerate(callee.graph.params):
            fact = self.fact(call.inputs[1 + index])
            if fact is not None:
                if param.parameter.by_value:
                    self._program.expose(fact)
                    fact = everything(PTR)
                callee.offer(param, fact)
        self._program.wake(callee)
        for result in call.uses:
            self._read(result, callee.results[result.value])


def _runs_known_body(call: Node, callee: Function) -> bool:
    """Whether a call runs the callee's body in this module, once, with its arguments as the parameters."""
    signature = callee.signature
    if not is_exact(callee) or not is_plain(callee) or signature.variadic or call_is(call, "returns_twice"):
        return False
    return bool(call.site.signature.agrees_with(signature))
