"""Bit counts, rotations, and arithmetic that does not wrap: of integers, and of vectors of them lane by lane."""

from collections.abc import Callable

from lowtide.builder import checks, types, values
from lowtide.builder import opcodes as op
from lowtide.builder.failed_checks import OVERFLOW
from lowtide.builder.instructions import Opcode
from lowtide.builder.mistakes import mistake
from lowtide.builder.operations.base import Operations
from lowtide.builder.types import Integer, Type, Vector, boolean
from lowtide.builder.values import Value

_WRAPPING = {"add": op.ADD, "sub": op.SUB, "mul": op.MUL}


def _integer_type(method: str, *operands: object) -> Type:
    type_ = values.type_of(*operands)
    if not isinstance(type_._lane, Integer):
        raise mistake(f"`{method}` takes integers, not {type_}")
    return type_


def _unary(name: str, opcode: Opcode) -> Callable[[Operations, object], Value]:
    def method(self: Operations, x: object, /) -> Value:
        return self._apply(name, opcode, _integer_type(name, x), x)

    method.__name__ = name
    return method


def _rotation(name: str, opcode: Opcode) -> Callable[[Operations, object, object], Value]:
    def method(self: Operations, x: object, count: object, /) -> Value:
        """Rotate by a count, which is taken modulo the width."""
        type_ = _integer_type(name, x)
        if isinstance(count, Value):
            count = count.to(_integer_type(name, count)._with_lane(type_._lane))
        elif isinstance(count, int):
            count %= type_._lane._lowered.bits
        return self._apply(name, opcode, type_, x, count)

    method.__name__ = name
    return method


def _overflow(b: Operations, method: str, kind: str, x: object, y: object) -> tuple[Value, Value]:
    type_ = _integer_type(method, x, y)
    operands, test = b._operands(method, type_, x, y), op.OVERFLOWS[kind, types.is_signed(type_)]
    result = values.compute(b._unit, _WRAPPING[kind], type_, *operands)
    return result, values.compute(b._unit, test, type_._with_lane(boolean), *operands)


def _overflowing(kind: str) -> Callable[[Operations, object, object], tuple[Value, Value]]:
    def method(self: Operations, x: object, y: object, /) -> tuple[Value, Value]:
        """Give the wrapped result, and whether it wrapped."""
        return _overflow(self, method.__name__, kind, x, y)

    method.__name__ = f"overflowing_{kind}"
    return method


def _checked(kind: str, noun: str) -> Callable[[Operations, object, object], Value]:
    def method(self: Operations, x: object, y: object, /) -> Value:
        """Give the exact result, or fail with OverflowError. `checks=False` does not turn this off."""
        unit, (result, wrapped) = self._unit, _overflow(self, method.__name__, kind, x, y)
        if isinstance(wrapped.type, Vector):
            wrapped = self._some_lane(wrapped)
        checks.require(unit, (~wrapped)._read(), OVERFLOW, checks.message(unit, f"a {noun} overflows {result.type}"))
        return result

    method.__name__ = f"checked_{kind}"
    return method


def _saturating(kind: str) -> Callable[[Operations, object, object], Value]:
    def method(self: Operations, x: object, y: object, /) -> Value:
        """Give the nearest number to the exact result that the type can hold."""
        type_ = _integer_type(method.__name__, x, y)
        return self._apply(method.__name__, op.SATURATING[kind, types.is_signed(type_)], type_, x, y)

    method.__name__ = f"saturating_{kind}"
    return method


class IntegerOperations(Operations):
    popcount = _unary("popcount", op.CTPOP)
    leading_zeros, trailing_zeros = _unary("leading_zeros", op.CTLZ), _unary("trailing_zeros", op.CTTZ)
    swap_bytes = _unary("swap_bytes", op.BSWAP)
    rotate_left, rotate_right = _rotation("rotate_left", op.ROTL), _rotation("rotate_right", op.ROTR)
    overflowing_add, overflowing_sub, overflowing_mul = _overflowing("add"), _overflowing("sub"), _overflowing("mul")
    checked_add, checked_sub = _checked("add", "sum"), _checked("sub", "difference")
    checked_mul = _checked("mul", "product")
    saturating_add, saturating_sub, saturating_mul = _saturating("add"), _saturating("sub"), _saturating("mul")
