"""Atomic accesses to memory, with the orderings of C."""

from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder import types, values
from lowtide.builder.instructions import Operand
from lowtide.builder.mistakes import mistake
from lowtide.builder.operations.base import Operations
from lowtide.builder.types import Float, Integer, Pointer, Type
from lowtide.builder.values import Value

# Each operator's name in the graph for signed integers, for unsigned ones, and for floats.
_UPDATES: Final = {
    "+": ("add", "add", "fadd"),
    "-": ("sub", "sub", "fsub"),
    "&": ("and", "and", ""),
    "|": ("or", "or", ""),
    "^": ("xor", "xor", ""),
    "min": ("min", "umin", "fmin"),
    "max": ("max", "umax", "fmax"),
}


def _check_order(method: str, order: str, *allowed: str) -> str:
    if not isinstance(order, str) or order not in allowed:
        raise mistake(f"the order of `{method}` is one of {', '.join(map(repr, allowed))}, not {order!r:.40}")
    return order


class AtomicOperations(Operations):
    def _cell(self, method: str, pointer: Value, writes: bool = True) -> tuple[Type, Operand]:
        """Check the pointer of an atomic access, and give the type that it points at with its operand."""
        type_ = values.type_of(pointer)
        element = type_.element if isinstance(type_, Pointer) else None
        if element is None or not (isinstance(element, (Integer, Float)) or types.is_address(element)):
            raise mistake(f"`{method}` takes a pointer to a number or to a pointer, such as `x.address`, not {type_}")
        if element.size > 8:
            raise mistake(f"`{method}` cannot take {element}, which has more than 64 bits")
        return element, self._operand(pointer, types.pointer_to(element, writes), f"the pointer of `{method}`")

    def atomic_load(self, pointer: Value, /, *, order: str = "seq_cst") -> Value:
        type_, address = self._cell("atomic_load", pointer, writes=False)
        opcode = op.ATOMIC_LOADS[_check_order("atomic_load", order, "relaxed", "acquire", "seq_cst")]
        return values.compute(self._unit, opcode, type_, address)

    def atomic_store(self, pointer: Value, value: object, /, *, order: str = "seq_cst") -> None:
        type_, address = self._cell("atomic_store", pointer)
        opcode = op.ATOMIC_STORES[_check_order("atomic_store", order, "relaxed", "release", "seq_cst")]
        self._body.do(opcode, address, self._operand(value, type_, "what is stored"))

    def atomic_update(self, pointer: Value, operator: str, value: object, /) -> Value:
        """Combine a value with what is in memory, and give what was there before."""
        type_, address = self._cell("atomic_update", pointer)
        if not isinstance(operator, str) or operator not in _UPDATES:
            raise mistake(f"`atomic_update` takes one of {', '.join(map(repr, _UPDATES))}, not {operator!r:.40}")
        signed, unsigned, floating = _UPDATES[operator]
        kind = floating if isinstance(type_, Float) else signed if types.is_signed(type_) else unsigned
        if not kind or types.is_address(type_):
            raise mistake(f"an atomic `{operator}` cannot take {type_}")
        operands = address, *self._operands("atomic_update", type_, value)
        return values.compute(self._unit, op.ATOMIC_UPDATES[kind], type_, *operands)

    def atomic_exchange(self, pointer: Value, value: object, /) -> Value:
        """Store a value, and give what was there before."""
        type_, address = self._cell("atomic_exchange", pointer)
        operands = address, self._operand(value, type_, "what is stored")
        return values.compute(self._unit, op.ATOMIC_UPDATES["xchg"], type_, *operands)

    def compare_exchange(self, pointer: Value, expected: object, new: object, /) -> tuple[Value, Value]:
        """Store `new` if memory holds `expected`. Give what was there before, and whether it was stored."""
        type_, address = self._cell("compare_exchange", pointer)
        if isinstance(type_, Float):
            raise mistake(f"`compare_exchange` compares bits, so it cannot take {type_}: use an integer and `bitcast`")
        wanted, replacement = self._operands("compare_exchange", type_, expected, new)
        old = values.compute(self._unit, op.COMPARE_EXCHANGE, type_, address, wanted, replacement)
        return old, old == values.computed(self._unit, type_, wanted)

    def fence(self, /, *, order: str = "seq_cst") -> None:
        self._open().body.do(op.FENCES[_check_order("fence", order, "acquire", "release", "acq_rel", "seq_cst")])
