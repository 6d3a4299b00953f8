"""Use what is known of the objects that a function makes: their types, their lengths and their fields.

A test or a check of such an object is decided, and a load of a field that nothing in the module stores to is replaced
by its first value. An object that is then only read and written, and so does not escape, becomes a slot for each
field. Linear in the graph.
"""

from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Call, Constant, Opcode, Operand
from lowtide.builder.records import opcodes as heap
from lowtide.builder.records.immediates import immediate_number
from lowtide.builder.records.optimiser.encoding import Encoding, is_attempt, is_opaque
from lowtide.builder.records.unit import CMM_TYPES, LENGTH_OFFSET, NONE_NUMBER, CollectedUnit, Descriptor, Static
from lowtide.ir import cfg, ops
from lowtide.ir.graph import Node, latest
from lowtide.ir.module import Function
from lowtide.ir.queries import results_of
from lowtide.ir.types import I1, Type
from lowtide.opt.context import Context

Stored = set[tuple[int, Type]] | None  # the offsets and the types of some fields and elements, or None for all

_QUERIES: Final = (heap.HAS_TYPE, heap.TYPE_NUMBER, heap.TO_WORD, heap.LOAD_MEMBER, op.LENGTH)


def stored_members(unit: CollectedUnit) -> Stored:
    """The members that a module may store to in a new object. While its code runs, only C can write others.

    Python can write any, if the module calls it.
    """
    instructions = [each for body in unit.bodies.values() for block in body.blocks for each in block.instructions]
    calls_to_c = [each for each in instructions if isinstance(each, Call) and each.signature.convention == "c"]
    if unit.is_open or any(map(unit.may_collect, calls_to_c)):
        return None
    return {
        (instruction.immediate(1), instruction.operands[-1].type)
        for instruction in instructions
        if instruction.opcode is heap.STORE_MEMBER and not isinstance(instruction.operands[0], Static)
    }


def fold_objects(encoding: Encoding, stored: Stored, function: Function, context: Context) -> bool:
    return _Folder(encoding, stored, function, context).run()


class _Folder:
    def __init__(self, encoding: Encoding, stored: Stored, function: Function, context: Context) -> None:
        self._encoding = encoding
        self._stored = stored
        self._graph = function.body
        self._b = context.builder(function)
        self._fuel = context.fuel
        self._fields: dict[Node, dict[int, Node | Operand]] = {}
        self._changed = False

    def run(self) -> bool:
        graph = self._graph
        pinned = [node for block in cfg.reverse_post_order(graph) for node in block.body if node.op == ops.MACHINE]
        for node in [*pinned, *(x for x in graph.nodes() if x.op in (ops.INTRINSIC, ops.EQ, ops.NE))]:
            if node.op != ops.DEAD:
                self._fold(node)
        made = [node for node in pinned if self._opcode(node) in (heap.NEW, heap.TO_IMMEDIATE)]
        if made:
            graph.sweep()
        for node in reversed(made):  # so that what only a dead object holds is dead too
            self._dissolve(node)
        return self._changed

    def _opcode(self, node: Node | Operand) -> Opcode | None:
        return self._encoding.template(node).opcode if isinstance(node, Node) and is_opaque(node) else None

    def _node(self, value: Node | Operand) -> Node:
        return latest(value) if isinstance(value, Node) else self._encoding.node(self._graph, value)

    def _bits(self, value: Node | Operand) -> int | None:
        constant = self._encoding.constant(value) if isinstance(value, Node) else value
        return constant.bits if isinstance(constant, Constant) else None

    def _may_change(self) -> bool:
        allowed = self._fuel.spend()
        self._changed |= allowed
        return allowed

    # What is known.

    def _type_number(self, value: Node | Operand) -> int | None:
        if isinstance(value, Node) and self._opcode(value) in (heap.NEW, heap.TO_IMMEDIATE):
            return _number(self._encoding.template(value).operands[0])
        constant = self._encoding.constant(value) if isinstance(value, Node) else value
        if isinstance(constant, Constant):
            return immediate_number(constant.bits) if constant.bits else NONE_NUMBER
        return constant.descriptor.number if isinstance(constant, Static) else None

    def _first_values(self, made: Node) -> dict[int, Node | Operand]:
        if made not in self._fields:
            template, operands = self._encoding.template(made), self._encoding.operands(made)
            self._fields[made] = {template.immediate(n): operands[n + 1] for n in range(2, len(operands), 2)}
        return self._fields[made]

    def _place(self, access: Node, made: Node) -> int | None:
        """The offset that a load or a store reaches in a new object, if it is known to be that of a field."""
        template, operands = self._encoding.template(access), self._encoding.operands(access)
        type_ = template.type if template.opcode is heap.LOAD_MEMBER else template.operands[-1].type
        index = self._bits(operands[2])
        if index is None or any(x is made for x in operands[1:]):
            return None
        offset = template.immediate(1) + index * CMM_TYPES[type_].size
        first = self._first_values(made).get(offset)
        return offset if first is not None and first.type is type_ else None

    # Folding.

    def _fold(self, node: Node) -> None:
        opcode = self._opcode(node)
        if opcode in heap.CHECKS or opcode is heap.ASSUME_TYPE:
            if self._is_sure_to_pass(node) and self._may_change():
                for result in results_of(node) if is_attempt(node) else ():
                    self._graph.replace(result, self._graph.const(result.type, 0))
                self._graph.remove(node)
        elif (value := self._comparison(node) if opcode is None else self._value(node)) and self._may_change():
            self._graph.replace(node, value)

    def _is_sure_to_pass(self, check: Node) -> bool:
        opcode, (subject, *rest) = self._opcode(check), self._encoding.operands(check)
        if opcode is op.CHECK:
            return self._bits(subject) == 1
        number = self._type_number(subject)
        return number not in (None, NONE_NUMBER) if opcode is heap.CHECK_NOT_NONE else number == _number(rest[0])

    def _comparison(self, node: Node) -> Node | None:
        """Objects of two types are two objects."""
        if node.op == ops.INTRINSIC or node.inputs[0].type is not heap.OBJECT:
            return None
        first, second = map(self._type_number, node.inputs)
        return None if None in (first, second) or first == second else self._graph.const(I1, node.op == ops.NE)

    def _value(self, node: Node) -> Node | None:
        """What an opaque node gives, if that is known."""
        opcode, const = self._opcode(node), self._graph.const
        if opcode not in _QUERIES:
            return None
        subject, *rest = self._encoding.operands(node)
        number, maker = self._type_number(subject), self._opcode(subject)
        if number is None:
            return None
        if opcode is heap.HAS_TYPE:
            return const(I1, number == _number(rest[0]))
        if opcode is heap.TYPE_NUMBER:
            return const(node.type, number)
        if opcode is heap.TO_WORD and (bits := self._bits(subject)) is not None:
            return const(node.type, bits)
        if not isinstance(subject, Node):
            return None
        if opcode is heap.TO_WORD:
            return self._node(self._encoding.operands(subject)[1]) if maker is heap.TO_IMMEDIATE else None
        return self._member(node, subject) if maker is heap.NEW else None

    def _member(self, load: Node, made: Node) -> Node | None:
        template, descriptor = self._encoding.template(load), self._encoding.template(made).operands[0]
        assert isinstance(descriptor, Descriptor)
        if template.opcode is op.LENGTH:
            count = self._bits(self._first_values(made)[LENGTH_OFFSET]) if descriptor.has_tail else None
            return None if count is None else self._graph.const(load.type, count >> template.immediate(1))
        offset = self._place(load, made)
        if offset is None or self._stored is None or (template.immediate(1), load.type) in self._stored:
            return None
        is_open_to_c = descriptor.shape.form == "tail of bytes"
        return None if is_open_to_c else self._node(self._first_values(made)[offset])

    # Objects that do not escape.

    def _dissolve(self, made: Node) -> None:
        graph, places = self._graph, {}
        for user in made.uses:
            is_access = self._opcode(user) in (heap.LOAD_MEMBER, heap.STORE_MEMBER) and self._opcode(made) is heap.NEW
            offset = self._place(user, made) if is_access else None
            if offset is None:
                return
            places[user] = offset
        if not self._may_change():
            return
        slots = {}
        for offset in dict.fromkeys(places.values()):
            first = self._node(self._first_values(made)[offset])
            size = CMM_TYPES[first.type].size
            slots[offset] = graph.slot(size, size)
            self._b.before(made).store(slots[offset], first, size)
        for access, offset in places.items():
            b, slot = self._b.before(access), slots[offset]
            if self._opcode(access) is heap.LOAD_MEMBER:
                graph.replace(access, b.load(access.type, slot, slot.value))
            else:
                b.store(slot, self._node(self._encoding.operands(access)[-1]), slot.value)
                graph.remove(access)
        graph.remove(made)


def _number(descriptor: Node | Operand) -> int:
    assert isinstance(descriptor, Descriptor)
    return descriptor.number
