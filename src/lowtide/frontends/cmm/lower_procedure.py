"""Build the graph of one procedure, in SSA form. See Note [Return points].

The global registers are values like any other: a procedure takes them as parameters, passes them on at each
jump, and has them back as results at a return point. A word is a pointer or an integer in the graph,
whichever its last use made it, so that additions to an address become addressing modes.
"""

from collections.abc import Mapping
from typing import Final

from lowtide.analysis.dominators import Dominators
from lowtide.frontends.cmm import expressions as e
from lowtide.frontends.cmm import program as p
from lowtide.frontends.cmm.expressions import Expression, Global, Local, Region, Register
from lowtide.frontends.cmm.graph import assigned, successors
from lowtide.frontends.cmm.operations import OPERATORS, PRIMITIVES
from lowtide.frontends.cmm.registers import ALWAYS_PASSED, BASE, HP, SP, TABLE_OFFSETS
from lowtide.frontends.cmm.signatures import (
    DOUBLE_OF,
    ProcedureSummary,
    fits,
    fixed_count_of,
    graph_type,
    passing,
    registers_up_to,
    scalar,
    unprototyped,
)
from lowtide.ir import ops
from lowtide.ir.attributes import AccessTag, AccessType, CallSite, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function, Module
from lowtide.ir.monitor import Naming
from lowtide.ir.queries import split_offset
from lowtide.ir.symbols import Symbol, Variable
from lowtide.ir.types import F32, F64, I1, PTR, VOID, Type
from lowtide.opt import ssa

_ALL_MEMORY: Final = AccessType([])
_TAGS: Final[dict[Region, AccessTag]] = {
    region: AccessTag(kind := AccessType([(0, _ALL_MEMORY)]), kind, 0) for region in Region if region is not Region.ANY
}
_MUST_JUMP: Final = frozenset(["musttail"])


class Symbols:
    """Finds the symbol for a label, and imports any that the module does not define."""

    def __init__(self, module: Module, nearby: set[str], prototypes: Mapping[str, Signature]) -> None:
        self.module = module
        self.prototypes = prototypes  # of the functions that the other inputs export or import
        self.known: dict[str, Symbol] = {}
        self._nearby = nearby

    def find(self, label: str, is_called: bool = False) -> Symbol:
        symbol = self.known.get(label) or self.module.symbols.get(label)
        if symbol is None:
            symbol = self.module.symbols[label] = Function(label) if is_called else Variable(label)
            symbol.visibility = "protected" if label in self._nearby and not is_called else "default"
        return symbol


def _alignment(type_: e.Type, is_aligned: bool) -> int:
    """The alignment of an access. Nothing on the stack or the heap is aligned to more than a word."""
    return min(type_.size, e.WORD_SIZE) if is_aligned else 1


class ProcedureLowering:
    def __init__(self, summary: ProcedureSummary, function: Function, symbols: Symbols, naming: Naming | None) -> None:
        self._procedure = summary.procedure
        self._function = function
        self._symbols = symbols
        self._naming = naming
        self._registers = summary.registers
        self._graph = graph = function.graph = Graph(function.signature, symbols.module.layout)
        self._b = Builder(symbols.module, graph)
        self._blocks = {block: graph.new_block() for block in summary.blocks}
        self._variables: dict[Register, ssa.Variable] = {}
        # The edges come first, and the terminators later, as the renamer needs the dominators.
        self._b.jump(self._blocks[summary.procedure.entry])
        for block, new in self._blocks.items():
            new.succs = [self._blocks[successor] for successor in successors(block)]
            for successor in new.succs:
                successor.preds.append(new)
        self._renamer = ssa.Renamer(graph, Dominators(graph))

    def run(self) -> None:
        graph, procedure = self._graph, self._procedure
        for block, new in self._blocks.items():
            written = [register for statement in block.body for register in assigned(statement)]
            for register in written + (list(self._registers) if block.label is not None else []):
                self._variable(register).homes.append(new)
        arriving: list[Register] = list(procedure.parameters if procedure.is_foreign else self._registers)
        for register, param in zip(arriving, graph.params, strict=True):
            self._write(register, param)
        for block, new in self._blocks.items():
            self._b.at_end(new)
            if block.label is not None:
                new.label = self._function.labels[block.label]
                results = self._b.results(new.preds[0].terminator, list(map(graph_type, self._registers)))
                for register, result in zip(self._registers, results, strict=True):
                    self._write(register, result)
            for statement in block.body:
                self._statement(statement)
                self._report(statement, new.body[-1:])
            self._ending(block.end, new)
            is_tail_call = isinstance(block.end, p.Transfer) and block.end.returns_to is None
            self._report(block.end, new.body[-1:] if is_tail_call else [new.terminator])
        self._renamer.finish()

    def _report(self, statement: p.Statement, nodes: list[Node]) -> None:
        """Tell the explorer which node does what a statement of the source asked for."""
        if self._naming is not None and statement in self._procedure.origins:
            for node in nodes:
                self._naming(self._function, statement, node)

    # Registers.

    def _variable(self, register: Register) -> ssa.Variable:
        if isinstance(register, Global) and register in DOUBLE_OF and register not in self._registers:
            register = DOUBLE_OF[register]
        if register not in self._variables:
            self._variables[register] = ssa.Variable(graph_type(register), [self._graph.entry])
        return self._variables[register]

    def _read(self, register: Register) -> Node:
        if isinstance(register, Global) and register in TABLE_OFFSETS:
            return self._value(e.Load(register.type, e.offset(BASE, TABLE_OFFSETS[register])))
        return self._as(self._renamer.read(self._variable(register), self._b.block), graph_type(register))

    def _write(self, register: Register, value: Node) -> None:
        if isinstance(register, Global) and register in TABLE_OFFSETS:
            self._b.store(self._pointer(e.offset(BASE, TABLE_OFFSETS[register])), value, e.WORD_SIZE)
        else:
            variable = self._variable(register)
            variable.at_end[self._b.block] = self._as(value, variable.type)
            if self._naming is not None:
                self._naming(self._function, register, variable.at_end[self._b.block])

    # Expressions.

    def _as(self, value: Node, type_: Type) -> Node:
        return value if value.type is type_ else self._b.from_bits(self._b.to_bits(value), type_)

    def _number(self, expression: Expression) -> Node:
        return self._as(self._value(expression), scalar(expression.type))

    def _pointer(self, expression: Expression) -> Node:
        if isinstance(expression, e.Operation) and expression.name == "add":
            return self._b.offset(self._pointer(expression.operands[0]), self._number(expression.operands[1]))
        return self._as(self._value(expression), PTR)

    def _value(self, expression: Expression) -> Node:
        b = self._b
        if isinstance(expression, (Local, Global)):
            return self._read(expression)
        if isinstance(expression, e.Literal):
            return b.const(scalar(expression.type), expression.value)
        if isinstance(expression, e.Address):
            return b.offset(self._graph.address(self._symbols.find(expression.label)), expression.offset)
        if isinstance(expression, e.Load):
            type_ = PTR if expression.type is e.POINTER else scalar(expression.type)
            load = b.load(type_, self._pointer(expression.address), _alignment(expression.type, expression.aligned))
            load.aux = _TAGS.get(expression.region)
            return load
        result = self._operation(expression)
        return b.resize(result, scalar(expression.type)) if result.type is I1 else result

    def _operation(self, operation: e.Operation) -> Node:
        b, first = self._b, self._value(operation.operands[0])
        rest = [self._number(operand) for operand in operation.operands[1:]]
        if first.type is PTR and operation.name == "add":
            return b.offset(first, rest[0])
        if first.type is PTR and operation.name == "sub" and rest[0].op == ops.CONST:
            return b.offset(first, b.negate(rest[0]))
        values = [self._as(first, scalar(operation.operands[0].type)), *rest]
        return OPERATORS[operation.name].build(b, scalar(operation.type), values)

    def _condition(self, expression: Expression) -> Node:
        value = self._operation(expression) if isinstance(expression, e.Operation) else self._value(expression)
        return value if value.type is I1 else self._b.binary(ops.NE, self._b.to_bits(value), 0)

    # Statements.

    def _statement(self, statement: p.Simple) -> None:
        b = self._b
        if isinstance(statement, p.Assign):
            value = self._value(statement.value)
            # If offsets from the new `Hp` were folded into offsets from the old, both would need a register.
            self._write(
                statement.register, b.unary(ops.FREEZE, value, ops.DEFINED) if statement.register is HP else value
            )
        elif isinstance(statement, p.Store):
            alignment = _alignment(statement.value.type, statement.aligned)
            store = b.store(self._pointer(statement.address), self._value(statement.value), alignment)
            store.aux = _TAGS.get(statement.region)
        else:
            type_ = VOID if statement.result is None else scalar(statement.result.type)
            if isinstance(statement, p.ForeignCall):
                result = self._foreign_call(statement, type_)
            else:
                definition = PRIMITIVES[statement.name]
                kinds = zip(definition.operands, statement.arguments, strict=True)
                result = definition.build(
                    b, type_, [self._pointer(x) if k == "p" else self._number(x) for k, x in kinds]
                )
            if statement.result is not None and result is not None:
                self._write(statement.result, result)

    def _foreign_call(self, call: p.ForeignCall, result: Type) -> Node | None:
        arguments = list(map(self._number, call.arguments))
        target = call.target
        callee = self._symbols.find(target.label, is_called=True) if isinstance(target, e.Address) else None
        if (
            isinstance(callee, Function)
            and callee.name in self._symbols.known
            and fits(callee.signature, arguments, result)
        ):
            signature = callee.signature
        else:
            fixed = call.fixed_count
            if fixed is not None:  # C's default promotion
                arguments[fixed:] = [
                    self._b.convert(ops.FPEXT, x, F64) if x.type is F32 else x for x in arguments[fixed:]
                ]
            elif callee is not None:
                fixed = fixed_count_of(callee.name, self._symbols.prototypes)
            signature = unprototyped([argument.type for argument in arguments], call.hints, result, fixed)
        results = self._b.call(CallSite(signature, frozenset(["nounwind"])), self._pointer(target), arguments)
        return results[0] if results else None

    def _ending(self, end: p.Ending, block: Block) -> None:
        if isinstance(end, p.Transfer):
            self._transfer(end, block)
        elif len(block.succs) == 1:
            self._terminate(ops.JUMP, [])
        elif isinstance(end, p.Branch):
            self._terminate(ops.BRANCH, [self._condition(end.condition)], end.probability)
        elif isinstance(end, p.Switch):
            positions = {successor: position for position, successor in enumerate(block.succs)}
            cases = {value: positions[self._blocks[to]] for value, to in end.cases.items() if to is not end.default}
            self._terminate(ops.SWITCH, [self._number(end.value)], cases)
        elif isinstance(end, p.Return):
            results = self._function.signature.result.type.leaves()
            values = [self._as(self._value(value), results[0]) for value in end.values]
            self._terminate(ops.RETURN, values or list(map(self._graph.undef, results)))
        else:
            self._terminate(ops.UNREACHABLE, [])

    def _transfer(self, transfer: p.Transfer, block: Block) -> None:
        passed = frozenset([*ALWAYS_PASSED, *transfer.registers])
        listed = registers_up_to(passed)
        if transfer.target == e.Address(self._procedure.label) and passed.issubset(self._registers):
            listed = self._registers  # with its own signature, a jump to itself can become a loop
        inputs = [self._pointer(transfer.target)]
        inputs += [self._read(x) if x in passed else self._graph.undef(graph_type(x)) for x in listed]
        # A node of its own is computed last, after the stores to the frame, and so can take the old one's register.
        base, distance = split_offset(inputs[position := 1 + listed.index(SP)])
        inputs[position] = self._b.offset(self._b.pinned(ops.OPAQUE, PTR, [base]), distance) if distance else base
        if transfer.returns_to is not None:
            self._terminate(ops.INVOKE, inputs, CallSite(passing(listed, self._registers)))
        else:
            self._b.pinned(ops.CALL, VOID, inputs, aux=CallSite(passing(listed), _MUST_JUMP))
            self._terminate(ops.RETURN, [])

    def _terminate(self, op: int, inputs: list[Node], aux: object = None) -> None:
        block = self._b.block
        block.terminator = self._graph.new_node(op, VOID, inputs, block)
        block.terminator.aux = aux
