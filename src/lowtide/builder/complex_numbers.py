"""Complex numbers, and their arithmetic in terms of their parts."""

from typing import Any, Final

from lowtide.builder import values
from lowtide.builder.array_types import ComplexPair
from lowtide.builder.instructions import Aggregate, Operand
from lowtide.builder.mistakes import mistake
from lowtide.builder.opcodes import MATHS
from lowtide.builder.types import Type, f32, f64
from lowtide.builder.unit import Unit
from lowtide.builder.values import Custom, Value, computed


class Complex(ComplexPair, Custom):
    """The type of a complex number. A value has `real`, `imag` and `conjugate()`."""

    def _of(self, real: Value, imag: Value) -> Value:
        return computed(real._unit, self, Aggregate(self._lowered, [real._read(), imag._read()]))

    def _accepts(self, given: Type) -> bool:
        return given is self

    def _literal(self, unit: Unit, value: Any, what: str, is_static: bool) -> Operand:
        if isinstance(value, (int, float)) or hasattr(value, "__complex__"):
            value = complex(value).real, complex(value).imag
        return super()._literal(unit, value, what, is_static)

    def _item(self, whole: Value, key: object) -> object:
        if key == "conjugate":
            return lambda: self._of(whole.real, -whole.imag)
        return super()._item(whole, key)

    def _convert(self, value: Value, wanted: Type) -> Value:
        if not isinstance(wanted, Complex):
            raise mistake(f"{self} cannot be converted to {wanted}: take its `real`, its `imag` or its `abs`")
        return wanted._of(value.real.to(wanted.part), value.imag.to(wanted.part))

    def _convert_from(self, value: Value) -> Value:
        return self._of(value.to(self.part), values.constant(value._unit, self.part, 0))

    def _unary(self, symbol: str, x: Value) -> Value:
        if symbol == "-":
            return self._of(-x.real, -x.imag)
        return values.compute(x._unit, MATHS["hypot"], self.part, x.real._read(), x.imag._read())

    def _operate(self, unit: Unit, symbol: str, x: Operand, y: Operand) -> Value:
        left, right = computed(unit, self, x), computed(unit, self, y)
        a, b, c, d = left.real, left.imag, right.real, right.imag
        match symbol:
            case "+":
                return self._of(a + c, b + d)
            case "-":
                return self._of(a - c, b - d)
            case "*":
                return self._of(a * c - b * d, a * d + b * c)
            case "/":
                return self._divide(left, right)
            case "==":
                return (a == c) & (b == d)
            case "!=":
                return (a != c) | (b != d)
        raise mistake(f"`{symbol}` cannot take {self}")

    def _divide(self, x: Value, y: Value) -> Value:
        """Divide by Smith's method, which scales by the larger part of the divisor so that nothing overflows early."""
        is_wide, is_zero = abs(y.real) >= abs(y.imag), (y.real == 0) & (y.imag == 0)

        def choose(condition: Value, first: object, second: object) -> Value:
            return values.select(x._unit, condition, first, second)

        large, small = choose(is_wide, y.real, y.imag), choose(is_wide, y.imag, y.real)
        ratio = small / large
        real = choose(is_wide, x.real + x.imag * ratio, x.real * ratio + x.imag)
        imag = choose(is_wide, x.imag - x.real * ratio, x.imag * ratio - x.real)
        scale = choose(is_zero, 0.0, large + small * ratio)
        return self._of(choose(is_zero, x.real, real) / scale, choose(is_zero, x.imag, imag) / scale)


complex64: Final = Complex(f32)
complex128: Final = Complex(f64)
