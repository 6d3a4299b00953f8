"""Lower a module's recorded instructions to the graph, for one target. Linear in the instructions."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.convention import Convention
from lowtide.builder.failed_checks import CHECK_FAILED, CHECK_PASSES, REPORT
from lowtide.builder.hooks import PRINT
from lowtide.builder.instructions import Address, Aggregate, Call, Constant, Instruction, Opcode, Operand, Slot
from lowtide.builder.unit import BasicBlock, Body, GlobalVariable, Unit, resume_name
from lowtide.codegen.c_abi import Passing
from lowtide.codegen.target import Target
from lowtide.ir import ops
from lowtide.ir.attributes import CallSite, Parameter, Signature
from lowtide.ir.builder import Builder
from lowtide.ir.coroutines import RESUMED
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.layout import DataLayout, align_up, store_size
from lowtide.ir.module import Deferred, Function, Module
from lowtide.ir.symbols import Data, Reference, Symbol, Variable
from lowtide.ir.types import I32, I64, PTR, VOID, StructType, Type

_PERSONALITY: Final = "__gxx_personality_v0"
_MUST_JUMP: Final = frozenset(["musttail"])
_STANDARD_ERROR: Final = 2

Frames = dict[Symbol, tuple[int, int]]  # the size and the alignment of each generator's


def lower(unit: Unit, name: str, target: Target, deferred: Deferred | None = None) -> Module:
    """Make a module of the graph. If `deferred` is given, the bodies are left to it."""
    layout = DataLayout(target.layout if "i128:" in target.layout else f"{target.layout}-i128:128")  # as C aligns it
    module, convention = Module(name, target.triple, layout), Convention(target.abi.c, layout)
    module.processor = target.processor
    names = target.abi.c.names
    variables = {
        _declare_variable(module, names.get(name, name), each): each.initial for name, each in unit.variables.items()
    }
    for content, address in unit.strings.items():
        _define_string(module, address.name, content)
    functions = {}
    for name in dict.fromkeys([*unit.bodies, *unit.signatures]):
        signature = unit.signatures[name]
        prototype = convention.prototype(signature, len(signature.parameters) if signature.variadic else None)
        module.symbols[name] = functions[name] = Function(name, prototype.signature)
    for variable, initial in variables.items():
        if initial is not None:
            variable.data = Data()
            _initialise(module, variable.data, 0, initial)
    frames: Frames = {}
    if any(body.is_generator for body in unit.bodies.values()):
        deferred = None  # a generator's frame is known only once it is lowered
    for name, body in unit.bodies.items():
        functions[name].linkage = "external" if body.exported else "linkonce" if name == PRINT else "internal"
        lower_body = partial(_lower_body, module, convention, functions[name], body, frames)
        if deferred is None:
            lower_body()
        else:
            deferred[functions[name]] = lower_body
    return module


def _lower_body(module: Module, convention: Convention, function: Function, body: Body, frames: Frames) -> None:
    _FunctionLowering(module, convention, function, body, frames).run()
    if body.is_generator:
        from lowtide.opt.coroutines.split import Coroutine

        coroutine = Coroutine(module, function)
        coroutine.continuation(RESUMED, resume_name(function.name)).attributes |= {"inlinehint"}
        coroutine.become_ramp({})
        frames[function] = coroutine.frame.size, coroutine.frame.alignment


def _declare_variable(module: Module, name: str, source: GlobalVariable) -> Variable:
    variable = module.symbols[name] = Variable(name)
    variable.linkage = "external" if source.exported else "internal"
    variable.constant, variable.thread_local, variable.declared_type = source.constant, source.thread_local, source.type
    variable.size, variable.alignment = module.layout.size(source.type), module.layout.alignment(source.type)
    return variable


def _define_string(module: Module, name: str, content: bytes) -> Variable:
    variable = module.symbols[name] = Variable(name)
    variable.linkage, variable.unnamed_address, variable.constant = "private", True, True
    variable.size, variable.data = len(content) + 1, Data()
    variable.data.write(0, content + b"\0")
    return variable


def _initialise(module: Module, data: Data, offset: int, value: Operand) -> None:
    layout, type_ = module.layout, value.type
    if isinstance(value, Aggregate):
        for index, member in enumerate(value.members):
            if isinstance(type_, StructType):
                start = layout.field_offsets(type_)[index]
            else:
                start = index * layout.size(member.type)
            _initialise(module, data, offset + start, member)
    elif isinstance(value, Address):
        data.references[offset] = Reference(store_size(type_), module.symbols[value.name])
    elif isinstance(value, Constant) and value.bits:
        data.write(offset, layout.to_bytes(value.bits, store_size(type_)))


def _failure_handler(module: Module, stream_function: str) -> Symbol:
    """What a failed check calls. It prints the message and aborts, unless the JIT or the linker has another."""
    if CHECK_FAILED in module.symbols:
        return module.symbols[CHECK_FAILED]
    function = module.symbols[CHECK_FAILED] = Function(CHECK_FAILED, REPORT.signature)
    function.linkage, function.attributes = "linkonce", REPORT.attributes | {"noinline"}
    graph = function.graph = Graph(function.signature, module.layout)
    b = Builder(module, graph)
    stream, write = b.const(I32, _STANDARD_ERROR), module.library_function("fprintf" if stream_function else "dprintf")
    if stream_function:
        [stream] = b.call_library(stream_function, PTR, [stream])
    for text in graph.params[1:], [graph.address(_define_string(module, ".newline", b"\n"))]:
        arguments = [stream, *text]
        signature = Signature(Parameter(I32), tuple(Parameter(x.type) for x in arguments), fixed_count=2)
        b.call(CallSite(signature, frozenset(["nounwind"])), graph.address(write), arguments)
    if stream_function:
        b.call_library("fflush", I32, [stream])
    b.call_library("abort", VOID, [])
    b.terminate(ops.UNREACHABLE, [], [])
    return function


class _FunctionLowering:
    def __init__(self, module: Module, convention: Convention, function: Function, body: Body, frames: Frames) -> None:
        self._module = module
        self._frames = frames
        self._convention = convention
        self._function = function
        self._body = body
        self._prototype = convention.prototype(body.signature)
        self._graph = graph = function.graph = Graph(function.signature, module.layout)
        self._b = Builder(module, graph)
        self._blocks = {block: graph.entry if block is body.entry else graph.new_block() for block in body.blocks}
        self._leaves: dict[Operand, list[Node]] = {}
        self._successors: list[BasicBlock] = []  # of the block in hand

    def run(self) -> None:
        b, body = self._b, self._body
        self._function.source_line = body.first_position
        self._receive_parameters()
        for block, new in self._blocks.items():
            b.at_end(new)
            self._successors = block.successors or []
            for instruction in block.instructions:
                b.line = instruction.position or body.first_position
                operands, expand = list(map(self._operand, instruction.operands)), instruction.opcode.expand
                if expand is not None:
                    self._leaves[instruction] = expand(b, instruction, operands)
                else:
                    _METHODS[instruction.opcode](self, instruction, operands)
        if body.names is not None and body.first_position is not None:
            from lowtide.builder.debug_info import describe_variables

            describe_variables(body, self._graph, self._leaves)

    def _symbol(self, name: str) -> Symbol:
        symbols, own_name = self._module.symbols, self._convention.abi.names.get(name, name)
        return symbols.get(name) or symbols.get(own_name) or self._module.library_function(own_name)

    def _operand(self, operand: Operand) -> list[Node]:
        """The leaves of an operand. An instruction or a parameter has already been given them."""
        leaves, graph = self._leaves.get(operand), self._graph
        if leaves is not None:
            return leaves
        if isinstance(operand, Constant):
            return [graph.const(leaf, operand.bits) for leaf in operand.type.leaves()]
        if isinstance(operand, Address):
            return [graph.address(self._symbol(operand.name))]
        if isinstance(operand, Aggregate):
            return [leaf for member in operand.members for leaf in self._operand(member)]
        assert isinstance(operand, Slot)
        slot = graph.slot(graph.layout.size(operand.contents), graph.layout.alignment(operand.contents))
        return self._leaves.setdefault(operand, [slot])

    # The calling convention.

    def _temporary(self, type_: Type) -> Node:
        """A slot for a value that is passed, with room for whatever it is recast as."""
        layout = self._graph.layout
        return self._graph.slot(align_up(layout.size(type_), 8), max(layout.alignment(type_), 8))

    def _to_passed(self, type_: Type, passing: Passing, leaves: list[Node]) -> list[Node]:
        """Put a value into the form that it travels in."""
        b, recast = self._b, passing.recast
        if recast is None and not passing.in_memory:
            return leaves
        slot = self._temporary(type_)
        if recast is not None:
            b.store_leaves(recast, [b.const(leaf, 0) for leaf in recast.leaves()], slot, 8)
        b.store_leaves(type_, leaves, slot, self._graph.layout.alignment(type_))
        return [slot] if recast is None else b.load_leaves(recast, slot, 8)

    def _from_passed(self, type_: Type, passing: Passing, leaves: list[Node]) -> list[Node]:
        """Take a value out of the form that it travelled in."""
        if passing.recast is not None:
            address = self._temporary(type_)
            self._b.store_leaves(passing.recast, leaves, address, 8)
        elif passing.in_memory:
            [address] = leaves
        else:
            return leaves
        return self._b.load_leaves(type_, address, self._graph.layout.alignment(type_))

    def _receive_parameters(self) -> None:
        arriving = iter(self._graph.params[1:] if self._prototype.result.in_memory else self._graph.params)
        for parameter, passing in zip(self._body.parameters, self._prototype.arguments, strict=True):
            if passing.padded:
                next(arriving)
            count = 1 if passing.in_memory else (passing.recast or parameter.type).leaf_count
            self._leaves[parameter] = self._from_passed(parameter.type, passing, list(islice(arriving, count)))

    def _call(self, call: Instruction, operands: list[list[Node]]) -> None:
        assert isinstance(call, Call)
        b, prototype = self._b, self._convention.prototype(call.signature, call.fixed_count)
        returned = [self._temporary(call.type)] if prototype.result.in_memory else []
        inputs = [*operands[0], *returned]
        for argument, passing, leaves in zip(call.operands[1:], prototype.arguments, operands[1:], strict=True):
            if passing.padded:
                inputs.append(b.const(I64, 0))
            inputs += self._to_passed(argument.type, passing, leaves)
        site = CallSite(prototype.signature, _MUST_JUMP if call.opcode is op.TAIL_CALL else frozenset())
        if call.opcode is op.INVOKE:
            self._function.personality = self._symbol(_PERSONALITY)
            node = b.terminate(ops.INVOKE, inputs, self._targets(), site)
            b.at_end(node.block.succs[0])
        else:
            node = b.pinned(ops.CALL, VOID, inputs, aux=site)
        returned += b.results(node, prototype.signature.result.type.leaves())
        if call.opcode is op.TAIL_CALL:
            b.terminate(ops.RETURN, returned, [])
        else:
            self._leaves[call] = self._from_passed(call.type, prototype.result, returned)

    def _return(self, instruction: Instruction, operands: list[list[Node]]) -> None:
        passing, leaves = self._prototype.result, []
        if operands:
            type_ = instruction.operands[0].type
            if passing.in_memory:
                self._b.store_leaves(type_, operands[0], self._graph.params[0], self._graph.layout.alignment(type_))
            else:
                leaves = self._to_passed(type_, passing, operands[0])
        self._b.terminate(ops.RETURN, list(leaves), [])

    def _frame(self, instruction: Instruction, operands: list[list[Node]]) -> None:
        self._leaves[instruction] = [self._graph.slot(*self._frames[operands[0][0].symbol])]

    # Checks, and the other terminators.

    def _check(self, instruction: Instruction, operands: list[list[Node]]) -> None:
        b, [condition, *report] = self._b, [leaves[0] for leaves in operands]
        if condition.is_const(1):
            return
        passed, failed = self._graph.new_block(), self._graph.new_block()
        b.branch(condition, passed, failed, CHECK_PASSES)
        failed.unlikely = True
        report += [b.const(I64, 0)] * (len(REPORT.signature.parameters) - len(report))
        b.at_end(failed).call(
            REPORT, self._graph.address(_failure_handler(self._module, self._convention.abi.stream_function)), report
        )
        b.terminate(ops.UNREACHABLE, [], [])
        b.at_end(passed)

    def _targets(self) -> list[Block]:
        return [self._blocks[block] for block in self._successors]

    def _jump(self, instruction: Instruction, operands: list[list[Node]]) -> None:
        self._b.jump(self._targets()[0])
        if instruction.opcode is op.ROLLED_JUMP:
            self._b.block.terminator.flags = ops.KEEP_ROLLED

    def _branch(self, instruction: Instruction, operands: list[list[Node]]) -> None:
        if_true, if_false = self._targets()
        self._b.branch(operands[0][0], if_true, if_false, op.probability(instruction.operands[0]))

    def _switch(self, instruction: Instruction, operands: list[list[Node]]) -> None:
        default, *targets = self._targets()
        positions = {default: 0}
        cases = {
            value.value: positions.setdefault(target, len(positions))
            for [value], target in zip(operands[1:], targets, strict=True)
        }
        self._b.terminate(ops.SWITCH, list(operands[0]), list(positions), cases)

    def _resume(self, instruction: Instruction, operands: list[list[Node]]) -> None:
        self._b.terminate(ops.RESUME, list(operands[0]), [])

    def _unreachable(self, instruction: Instruction, operands: list[list[Node]]) -> None:
        self._b.terminate(ops.UNREACHABLE, [], [])


_METHODS: Final[dict[Opcode, Callable[[_FunctionLowering, Instruction, list[list[Node]]], None]]] = {
    **dict.fromkeys([op.CALL, op.INVOKE, op.TAIL_CALL], _FunctionLowering._call),
    op.FRAME: _FunctionLowering._frame,
    op.CHECK: _FunctionLowering._check,
    op.RETURN: _FunctionLowering._return,
    **dict.fromkeys([op.JUMP, op.ROLLED_JUMP], _FunctionLowering._jump),
    op.BRANCH: _FunctionLowering._branch,
    op.SWITCH: _FunctionLowering._switch,
    op.RESUME: _FunctionLowering._resume,
    op.UNREACHABLE: _FunctionLowering._unreachable,
}
