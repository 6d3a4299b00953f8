"""Give a unit's types the descriptors that they have in a heap which several modules share. Linear in the unit.

Each module numbers its types as it meets them. A number is also in each immediate, and in each case of a `switch`.
"""

from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Constant, Instruction, Operand, word
from lowtide.builder.records import opcodes as heap
from lowtide.builder.records.immediates import immediate_number, immediate_word
from lowtide.builder.records.unit import CollectedUnit, Descriptor, Static
from lowtide.builder.unit import Body
from lowtide.ir import types as ir


def renumber(unit: CollectedUnit, instead: dict[Descriptor, Descriptor]) -> None:
    """Replace a unit's bodies and static objects by some that have other descriptors."""
    if any((old.name, old.number) != (new.name, new.number) for old, new in instead.items()):
        renumbering = _Renumbering(instead)
        unit.statics = list(map(renumbering.static, unit.statics))
        unit.bodies = {name: renumbering.body(body) for name, body in unit.bodies.items()}


class _Renumbering:
    def __init__(self, instead: dict[Descriptor, Descriptor]) -> None:
        self._descriptors = instead
        self._numbers = {old.number: new.number for old, new in instead.items()}
        self._made: dict[Operand, Operand] = {}

    def static(self, old: Static) -> Static:
        fields = {offset: self._operand(field) for offset, field in old.fields.items()}
        new = self._made[old] = Static(old.name, self._descriptors[old.descriptor], old.size, fields, old.text)
        return new

    def body(self, old: Body) -> Body:
        body = Body(old.name, old.signature, old.exported, old.has_checks)
        body.parameters = old.parameters
        blocks = {block: body.entry if block is old.entry else body.new_block() for block in old.blocks}
        for block, new in blocks.items():
            body.block, new.successors = new, [blocks[successor] for successor in block.successors or ()]
            for instruction in block.instructions:
                operands = self._operands(instruction, body)
                self._made[instruction] = body.append(instruction.with_operands(tuple(operands)))
        body.order_blocks()
        return body

    def _operands(self, instruction: Instruction, body: Body) -> list[Operand]:
        operands = list(map(self._operand, instruction.operands))
        first = instruction.operands[0] if operands else None
        if instruction.opcode is heap.TO_IMMEDIATE and isinstance(first, Descriptor):
            operands[1] = body.add(op.ADD, ir.I64, operands[1], word(self._difference(first.number)))
        elif instruction.opcode is op.SWITCH and isinstance(first, Instruction) and first.opcode is heap.TYPE_NUMBER:
            cases = map(instruction.immediate, range(1, len(operands)))
            operands[1:] = [word(self._numbers.get(number, number)) for number in cases]
        return operands

    def _operand(self, operand: Operand) -> Operand:
        if isinstance(operand, Descriptor):
            return self._descriptors[operand]
        if isinstance(operand, Constant) and operand.type is heap.OBJECT and operand.bits:
            return Constant(heap.OBJECT, operand.bits + self._difference(immediate_number(operand.bits)))
        if isinstance(operand, Static) and operand not in self._made:  # an earlier increment defines its fields
            self._made[operand] = Static(operand.name, self._descriptors[operand.descriptor], operand.size, {}, b"")
        return self._made.get(operand, operand)

    def _difference(self, number: int) -> int:
        """What must be added to the word of an immediate of some type."""
        return immediate_word(self._numbers[number], 0) - immediate_word(number, 0)
