"""What each group of the builder's methods needs: the function in hand, and a check of operands."""

from lowtide.builder import opcodes as op
from lowtide.builder import values
from lowtide.builder.instructions import Opcode, Operand
from lowtide.builder.mistakes import mistake
from lowtide.builder.types import Type, boolean
from lowtide.builder.unit import Body, Unit
from lowtide.builder.values import Value


class Operations:
    _unit: Unit
    _body: Body

    def _open(self) -> Unit:
        if not self._unit.open or self._unit.open[-1] is not self._body:
            raise mistake(f"this is the builder of '{self._body.name}', which is not the function being built")
        return self._unit

    def _operand(self, value: object, wanted: Type, what: str) -> Operand:
        return values.operand_of(self._open(), value, wanted, what)

    def _operands(self, method: str, type_: Type, *given: object) -> list[Operand]:
        """Check operands that must all have one type. A scalar among vectors stands for itself in every lane."""
        unit, what = self._open(), f"{'the' if len(given) == 1 else 'an'} operand of `{method}`"
        return [values.operand_of(unit, values.spread(each, type_), type_, what) for each in given]

    def _some_lane(self, mask: Value) -> Value:
        """Test whether a mask holds in any lane."""
        return values.compute(self._unit, op.ANY, boolean, self._operand(mask, mask.type._with_lane(boolean), "a mask"))

    def _apply(self, method: str, opcode: Opcode, type_: Type, *given: object) -> Value:
        """Record an instruction whose operands and result all have one type."""
        return values.compute(self._unit, opcode, type_, *self._operands(method, type_, *given))
