"""Turn an optimised graph back into recorded instructions. See Note [Opaque objects]. Linear in the graph.

A phi becomes a variable of its own, which each predecessor sets as it ends and which is read once, where the phi was.
"""

from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Call, Constant, Opcode, Operand, Slot, word
from lowtide.builder.mistakes import user_site
from lowtide.builder.records import opcodes as heap
from lowtide.builder.records.optimiser.encoding import FIRST_RESULT, WAS_TAIL_CALL, Encoding, is_attempt, is_opaque
from lowtide.builder.records.unit import CMM_TYPES
from lowtide.builder.unit import Body
from lowtide.codegen.schedule import Schedule
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Block, Graph, Node
from lowtide.ir.types import I1, VOID, StructType

_SAME_NAMES: Final = """ADD SUB MUL SDIV UDIV SREM UREM AND OR XOR SHL ASHR LSHR CTPOP CTLZ CTTZ BSWAP SELECT
    FADD FSUB FMUL FDIV FNEG FABS FSQRT EQ NE SLT SLE ULT ULE
    TRUNC ZEXT SEXT PTRTOINT INTTOPTR BITCAST FPEXT FPTRUNC SITOFP UITOFP FPTOSI"""
_OPCODES: Final[dict[int, Opcode]] = {
    **{getattr(ops, name): getattr(op, name) for name in _SAME_NAMES.split()},
    **{ops.PTRADD: op.OFFSET, ops.FOEQ: op.FEQ, ops.FUNE: op.FNE, ops.FOLT: op.FLT, ops.FOLE: op.FLE},
}
# Cmm keeps a boolean in a byte, on which only these mean the same.
_ON_BOOLEANS: Final = (ops.AND, ops.OR, ops.XOR, ops.EQ, ops.NE, ops.ULT, ops.ULE, ops.ZEXT, ops.UITOFP, ops.SELECT)
_ON_OBJECTS: Final = (ops.EQ, ops.NE, ops.SELECT)
_NEARLY_CERTAIN: Final = 0.99


class Inexpressible(Exception):
    """The optimiser has made something that no recorded instruction of a module with a collector stands for."""


def from_graph(encoding: Encoding, graph: Graph, original: Body) -> Body:
    return _Walk(encoding, graph, original).run()


def _is_tail_call(call: Node) -> bool:
    """Whether a call was a tail call, and its function still does nothing after it but return what it gives."""
    block = call.block
    if WAS_TAIL_CALL not in call.site.attributes:
        return False
    if next(node for node in reversed(block.body) if node.op != ops.RESULT) is not call:
        return False
    path = {block: None}
    while block.terminator.op == ops.JUMP and not block.succs[0].body and block.succs[0] not in path:
        block = block.succs[0]
        path[block] = None
    if block.terminator.op != ops.RETURN:
        return False
    returned = block.terminator.inputs
    for earlier in list(path)[-2::-1]:
        returned = cfg.along_edge(returned, earlier, earlier.succs[0])
    given = [(x.inputs[0], x.value) if x.op == ops.RESULT else None for x in returned]
    return given == [(call, n) for n in range(call.site.signature.result.type.leaf_count)]


class _Walk:
    def __init__(self, encoding: Encoding, graph: Graph, original: Body) -> None:
        self._encoding = encoding
        self._schedule = Schedule(graph)
        self._body = body = Body(original.name, original.signature, original.exported, original.has_checks)
        self._blocks = {block: body.new_block() for block in self._schedule.dominators.order}
        self._values: dict[Node, Operand] = dict(zip(graph.params, body.parameters, strict=True))
        self._results: dict[Node, list[Operand]] = {}
        self._variables: dict[Node, Slot] = {}  # for the phis, and the slots that were not promoted
        self._has_left = False  # the block in hand, by a tail call or a throw
        body.jump(self._blocks[graph.entry])

    def run(self) -> Body:
        body = self._body
        for block, new in self._blocks.items():
            body.block, self._has_left = new, False
            for phi in block.phis:
                self._values[phi] = body.add(op.LOAD, phi.type, self._variable(phi, phi))
            for node in self._schedule.order[block.id]:
                if node is not block.terminator and not self._has_left:
                    self._node(node)
            if not self._has_left:
                self._end(block)
        body.order_blocks(user_site())
        return body

    def _value(self, node: Node) -> Operand:
        value = self._values.get(node) or self._encoding.constant(node)
        if value is None or value.type not in CMM_TYPES:
            raise Inexpressible
        return value

    def _variable(self, home: Node, content: Node) -> Slot:
        slot = self._variables.setdefault(home, Slot(content.type))
        if slot.contents is not content.type or content.type not in CMM_TYPES or home.op not in (ops.PHI, ops.SLOT):
            raise Inexpressible
        return slot

    def _node(self, node: Node) -> None:
        body, inputs = self._body, node.inputs
        if is_opaque(node):
            self._opaque(node)
        elif node.op == ops.CALL:
            self._call(node)
        elif node.op == ops.RESULT:
            self._values[node] = self._results[inputs[0]][node.value]
        elif node.op == ops.LOAD:
            self._values[node] = body.add(op.LOAD, node.type, self._variable(inputs[0], node))
        elif node.op == ops.STORE:
            body.do(op.STORE, self._variable(inputs[0], inputs[1]), self._value(inputs[1]))
        elif node.op != ops.INTRINSIC:
            self._values[node] = self._operation(node, list(map(self._value, inputs)))

    def _operation(self, node: Node, operands: list[Operand]) -> Operand:
        add, code, type_ = self._body.add, node.op, node.type
        if code == ops.FREEZE:
            return operands[0]
        if type_ not in CMM_TYPES:
            raise Inexpressible
        if code in (ops.FULT, ops.FULE):
            return add(op.XOR, I1, add(_OPCODES[ops.NEGATED[code]], I1, *operands[::-1]), Constant(I1, 1))
        if code == ops.TRUNC and type_ is I1:
            one = Constant(operands[0].type, 1)
            return add(op.EQ, I1, add(op.AND, one.type, operands[0], one), one)
        if code == ops.SEXT and operands[0].type is I1:
            return add(op.SUB, type_, Constant(type_, 0), add(op.ZEXT, type_, operands[0]))
        types = [type_, *(operand.type for operand in operands)]
        if code not in _OPCODES or (types[1] is I1 and code not in _ON_BOOLEANS):
            raise Inexpressible
        if heap.OBJECT in types and code not in _ON_OBJECTS:
            raise Inexpressible
        return add(_OPCODES[code], type_, *operands)

    def _leaves(self, result: Operand) -> list[Operand]:
        if isinstance(result.type, StructType):
            return [self._body.add(op.EXTRACT, type_, result, word(n)) for n, type_ in enumerate(result.type.fields)]
        return [] if result.type is VOID else [result]

    def _leave(self) -> None:
        self._body.block.successors, self._has_left = [], True

    def _call(self, node: Node) -> None:
        opcode = op.TAIL_CALL if _is_tail_call(node) else op.CALL
        signature = self._encoding.recorded_signature(node.site.signature)
        call = self._body.append(Call(opcode, signature, None, tuple(map(self._value, node.inputs)), node.line))
        if opcode is op.TAIL_CALL:
            self._leave()
        else:
            self._results[node] = self._leaves(call)

    def _opaque(self, node: Node) -> None:
        body = self._body
        operands = [self._value(x) if isinstance(x, Node) else x for x in self._encoding.operands(node)]
        instruction = self._encoding.template(node).with_operands(tuple(operands))
        if not is_attempt(node):
            self._values[node] = body.append(instruction)
            if instruction.opcode is heap.THROW:
                self._leave()
            return
        slots = [Slot(type_) for type_ in (I1, heap.OBJECT, *instruction.type.leaves())]
        passed, pad, join = body.new_block(), body.new_block(), body.new_block()
        if instruction.opcode is op.INVOKE:
            body.append(instruction)
            body.end([passed, pad], passed)
        else:
            body.do(heap.GUARD)
            body.end([passed, pad], passed)
            body.append(instruction)
        self._set(slots, [Constant(I1, 0), Constant(heap.OBJECT, 0), *self._leaves(instruction)])
        body.jump(join, pad)
        zeros = [Constant(slot.contents, 0) for slot in slots[FIRST_RESULT:]]
        self._set(slots, [Constant(I1, 1), body.add(heap.CAUGHT, heap.OBJECT), *zeros])
        body.jump(join, join)
        self._results[node] = [body.add(op.LOAD, slot.contents, slot) for slot in slots]

    def _set(self, slots: list[Slot], values: list[Operand]) -> None:
        for slot, value in zip(slots, values, strict=True):
            self._body.do(op.STORE, slot, value)

    def _end(self, block: Block) -> None:
        body, end, targets = self._body, block.terminator, [self._blocks[successor] for successor in block.succs]
        for successor in block.succs:
            incoming = list(map(self._value, cfg.incoming(successor, block)))
            self._set([self._variable(phi, phi) for phi in successor.phis], incoming)
        operands = list(map(self._value, end.inputs))
        if end.op == ops.BRANCH and end.probability is not None:
            if max(end.probability, 1 - end.probability) > _NEARLY_CERTAIN:
                operands = [body.add(op.LIKELY if end.probability > 0.5 else op.UNLIKELY, I1, *operands)]
        elif end.op == ops.SWITCH:
            operands += [Constant(operands[0].type, value) for value in end.cases]
            targets = [targets[0], *(targets[position] for position in end.cases.values())]
        body.do(_TERMINATORS[end.op], *operands)
        body.block.successors = targets


_TERMINATORS: Final = {
    ops.JUMP: op.JUMP,
    ops.BRANCH: op.BRANCH,
    ops.SWITCH: op.SWITCH,
    ops.RETURN: op.RETURN,
    ops.UNREACHABLE: op.UNREACHABLE,
}
