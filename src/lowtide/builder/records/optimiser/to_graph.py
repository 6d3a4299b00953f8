"""Make the graph of one function with a collector. See Note [Opaque objects]. Linear in the instructions."""

from collections.abc import Callable
from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Call, Instruction, Opcode, Operand, Slot
from lowtide.builder.records import opcodes as heap
from lowtide.builder.records.optimiser.encoding import WAS_TAIL_CALL, Encoding
from lowtide.builder.unit import BasicBlock, Body
from lowtide.frontends.cmm.builder import RARELY
from lowtide.ir import ops
from lowtide.ir.attributes import CallSite
from lowtide.ir.builder import Builder
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.module import Function
from lowtide.ir.types import I1, VOID

_PURE: Final = (heap.HAS_TYPE, heap.TYPE_NUMBER, heap.TO_WORD)  # of the opaque ones; each is safe on any word


def to_graph(encoding: Encoding, function: Function, body: Body) -> None:
    _Walk(encoding, function, body).run()


class _Walk:
    def __init__(self, encoding: Encoding, function: Function, body: Body) -> None:
        self._encoding = encoding
        self._body = body
        self._graph = graph = function.graph = Graph(function.signature, encoding.module.layout)
        self._b = Builder(encoding.module, graph)
        self._blocks = {block: graph.entry if block is body.entry else graph.new_block() for block in body.blocks}
        self._block = body.entry  # the one in hand
        self._leaves: dict[Operand, list[Node]] = {x: [y] for x, y in zip(body.parameters, graph.params, strict=True)}
        self._pads: dict[BasicBlock, Block] = {}  # where the checks of a block in a `try_` fail to
        self._thrown = Slot(heap.OBJECT)

    def run(self) -> None:
        for block, new in self._blocks.items():
            self._block = block
            self._b.at_end(new)
            for instruction in block.instructions:
                opcode = instruction.opcode
                self._leaves[instruction] = _METHODS.get(opcode, _Walk._native if opcode.cmm else _Walk._opaque)(
                    self, instruction
                )

    def _operand(self, operand: Operand) -> list[Node]:
        if isinstance(operand, Slot) and operand not in self._leaves:
            layout = self._graph.layout
            self._leaves[operand] = [
                self._graph.slot(layout.size(operand.contents), layout.alignment(operand.contents))
            ]
        return self._leaves.get(operand) or [self._encoding.node(self._graph, operand)]

    def _inputs(self, instruction: Instruction) -> list[Node]:
        return [self._operand(operand)[0] for operand in instruction.operands]

    def _opaque_inputs(self, instruction: Instruction) -> list[Node]:
        return [self._operand(operand)[0] for operand in instruction.operands if self._encoding.is_input(operand)]

    def _native(self, instruction: Instruction) -> list[Node]:
        assert instruction.opcode.expand is not None
        return instruction.opcode.expand(self._b, instruction, list(map(self._operand, instruction.operands)))

    def _opaque(self, instruction: Instruction) -> list[Node]:
        inputs, name = self._opaque_inputs(instruction), self._encoding.name(instruction)
        if inputs and instruction.opcode in _PURE:
            return [self._graph.pure(ops.INTRINSIC, instruction.type, inputs, aux=name)]
        return [self._b.pinned(ops.MACHINE, instruction.type, inputs, aux=name)]

    def _access(self, instruction: Instruction) -> list[Node]:
        return self._native(instruction) if isinstance(instruction.operands[0], Slot) else self._opaque(instruction)

    # Calls and exceptions.

    def _call(self, call: Instruction) -> list[Node]:
        assert isinstance(call, Call)
        if call.signature.convention == "c":  # which never throws
            results = self._opaque(Call(op.CALL, call.signature, None, call.operands, None))
        elif call.opcode is op.INVOKE:
            results = self._attempt(call, self._targets()[1])
        else:
            marks = frozenset([WAS_TAIL_CALL] if call.opcode is op.TAIL_CALL else [])
            callee, *arguments = self._inputs(call)
            self._b.line = call.position
            results = self._b.call(CallSite(self._encoding.signature(call.signature), marks), callee, arguments)
        if call.opcode is op.TAIL_CALL:
            self._b.terminate(ops.RETURN, list(results), [])
        elif call.opcode is op.INVOKE:
            self._jump(call)
        return results

    def _check(self, instruction: Instruction) -> list[Node]:
        pad = self._pads.get(self._block)
        return self._opaque(instruction) if pad is None else self._attempt(instruction, pad)

    def _attempt(self, instruction: Instruction, pad: Block) -> list[Node]:
        b, name = self._b, self._encoding.name(instruction, is_attempted=True)
        node = b.pinned(ops.MACHINE, VOID, self._opaque_inputs(instruction), aux=name)
        threw, thrown, *results = b.results(node, [I1, heap.OBJECT, *instruction.type.leaves()])
        failed, passed = self._graph.new_block(), self._graph.new_block()
        b.branch(threw, failed, passed, RARELY)
        b.at_end(failed)
        self._land(thrown, pad)
        b.at_end(passed)
        return results

    def _land(self, thrown: Node, pad: Block) -> None:
        self._b.store(self._operand(self._thrown)[0], thrown, 8)
        self._b.jump(pad)

    def _caught(self, instruction: Instruction) -> list[Node]:
        return [self._b.load(heap.OBJECT, self._operand(self._thrown)[0], 8)]

    def _throw(self, instruction: Instruction) -> list[Node]:
        if self._block.successors:
            self._land(self._inputs(instruction)[0], self._targets()[0])
            return []
        self._opaque(instruction)
        return self._unreachable(instruction)

    def _guard(self, instruction: Instruction) -> list[Node]:
        guarded, *pads = self._block.successors or []
        if pads:
            self._pads[guarded] = self._blocks[pads[0]]
        return self._jump(instruction)

    # Terminators.

    def _targets(self) -> list[Block]:
        return [self._blocks[block] for block in self._block.successors or ()]

    def _jump(self, instruction: Instruction) -> list[Node]:
        self._b.jump(self._targets()[0])
        return []

    def _branch(self, instruction: Instruction) -> list[Node]:
        [condition], [if_true, if_false] = self._inputs(instruction), self._targets()
        self._b.branch(condition, if_true, if_false, op.probability(instruction.operands[0]))
        return []

    def _switch(self, instruction: Instruction) -> list[Node]:
        default, *targets = self._targets()
        positions = {default: 0}
        cases = {instruction.immediate(n): positions.setdefault(to, len(positions)) for n, to in enumerate(targets, 1)}
        self._b.terminate(ops.SWITCH, [*self._operand(instruction.operands[0])], list(positions), cases)
        return []

    def _return(self, instruction: Instruction) -> list[Node]:
        self._b.terminate(ops.RETURN, self._inputs(instruction), [])
        return []

    def _unreachable(self, instruction: Instruction) -> list[Node]:
        self._b.terminate(ops.UNREACHABLE, [], [])
        return []


_METHODS: Final[dict[Opcode, Callable[[_Walk, Instruction], list[Node]]]] = {
    **dict.fromkeys([op.SELECT, op.EXTRACT, *op.HINTS], _Walk._native),
    **dict.fromkeys([op.LOAD, op.STORE], _Walk._access),
    **dict.fromkeys([op.CALL, op.INVOKE, op.TAIL_CALL], _Walk._call),
    **dict.fromkeys(heap.CHECKS, _Walk._check),
    heap.CAUGHT: _Walk._caught,
    heap.THROW: _Walk._throw,
    heap.GUARD: _Walk._guard,
    op.JUMP: _Walk._jump,
    op.BRANCH: _Walk._branch,
    op.SWITCH: _Walk._switch,
    op.RETURN: _Walk._return,
    op.UNREACHABLE: _Walk._unreachable,
}
