"""Move vectors to and from memory, and work across their lanes."""

from collections.abc import Sequence
from typing import Final

from lowtide.builder import checks, types, values
from lowtide.builder import opcodes as op
from lowtide.builder.instructions import word
from lowtide.builder.mistakes import mistake
from lowtide.builder.operations.base import Operations
from lowtide.builder.types import Array, Integer, Pointer, Type, Vector, i64
from lowtide.builder.values import Reference, Value

REDUCTIONS: Final = ("+", "*", "&", "|", "^", "min", "max")


def check_reduction(operator: str) -> None:
    if not isinstance(operator, str) or operator not in REDUCTIONS:
        raise mistake(f"a reduction's operator is one of {', '.join(map(repr, REDUCTIONS))}, not {operator!r:.40}")


def _vector_type(method: str, type_: object) -> Vector:
    if not isinstance(type_, Vector):
        raise mistake(f"`{method}` takes a Vector, not {type_!r:.40}")
    return type_


class VectorOperations(Operations):
    def load(self, type_: Type, array: Value, index: object, /) -> Value:
        """Read a vector from the elements of an array or a pointer, from `index` on."""
        return self._elements("load", _vector_type("load", type_), array, index).get()

    def store(self, array: Value, index: object, vector: Value, /) -> None:
        """Write a vector to the elements of an array or a pointer, from `index` on."""
        self._elements("store", _vector_type("store", values.type_of(vector)), array, index).set(vector)

    def _elements(self, method: str, type_: Vector, array: Value, index: object) -> Reference:
        unit = self._open()
        if not (isinstance(array, Value) and isinstance(array.type, (Array, Pointer))):
            raise mistake(f"`{method}` takes an array or a pointer, not {array!r:.40}")
        if array.type.element != type_.element or type_.element is types.boolean:
            raise mistake(f"`{method}` cannot take {type_} with {array.type}")
        first = values.member(array, index).address
        if isinstance(array.type, Array):
            last = values.computed(unit, i64, values.index_operand(unit, index)) + (type_.length - 1)
            checks.check_index(unit, last._read(), True, array.length._read(), may_be_end=False)
        assert isinstance(first.type, Pointer)
        return Reference(first.to(types.pointer_to(type_, first.type.writable)))

    def shuffle(self, x: Value, y: Value, picks: Sequence[int], /) -> Value:
        """Make a vector of chosen lanes. The picks are Python ints, which count through `x` and then `y`."""
        type_ = _vector_type("shuffle", values.type_of(x, y))
        if not isinstance(picks, Sequence) or not all(isinstance(n, int) and 0 <= n < 2 * type_.length for n in picks):
            raise mistake(f"the picks of `shuffle` must be a list of Python ints from 0 to {2 * type_.length - 1}")
        operands = *self._operands("shuffle", type_, x, y), *map(word, picks)
        return values.compute(self._unit, op.SHUFFLE, Vector(type_.element, len(picks)), *operands)

    def reduce(self, operator: str, x: Value, /) -> Value:
        """Combine the lanes of a vector, the lower half with the upper at each step."""
        check_reduction(operator)
        count = _vector_type("reduce", values.type_of(x)).length
        while count > 2:
            count //= 2
            halves = self.shuffle(x, x, range(count)), self.shuffle(x, x, range(count, 2 * count))
            x = values.operate(self._unit, operator, *halves)
        return values.operate(self._open(), operator, x[0], x[1])

    def mask_bits(self, mask: Value, /) -> Value:
        """Give a u64 with a bit for each lane of a mask, the first lane's lowest."""
        type_ = _vector_type("mask_bits", values.type_of(mask))
        weights = [1 << lane for lane in range(type_.length)]
        wide = Vector(Integer(max(8, type_.length), False), type_.length)
        chosen = values.computed(self._unit, wide, self._operand(weights, wide, "the weights"))
        return self.reduce("|", values.select(self._unit, mask, chosen, 0)).to(types.u64)
