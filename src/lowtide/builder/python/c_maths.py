"""Call the C library's maths, for the functions that the builder has no method for. Complex ones are among them."""

from typing import Final

from lowtide.builder.builder import Builder
from lowtide.builder.complex_numbers import complex64
from lowtide.builder.instructions import Address
from lowtide.builder.types import Signature, f32, i64
from lowtide.builder.values import Value

COMPLEX_FUNCTIONS: Final = "sqrt exp log sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh".split()
LARGEST_MULTIPLIED_POWER: Final = 100  # up to which Python and NumPy raise a complex number by multiplying


def call(b: Builder, name: str, *arguments: Value) -> Value:
    """Call a function in the precision of its first argument, whose type the result has too."""
    first = arguments[0].type
    signature = Signature(first, [each.type for each in arguments])
    value: Value = Value(b._unit, signature, Address(f"{name}f" if first in (f32, complex64) else name))(*arguments)
    return value


def is_infinite(b: Builder, z: Value) -> Value:
    return b.isinf(z.real) | b.isinf(z.imag)


def is_nan(b: Builder, z: Value) -> Value:
    return b.isnan(z.real) | b.isnan(z.imag)


def power_by_squaring(b: Builder, x: Value, exponent: Value) -> Value:
    """Raise any number to the power of an integer that is not negative."""
    result, square, count = b.var(1, x.type), b.var(x), b.var(exponent)
    with b.while_(lambda: count != 0):
        with b.if_(count & 1 != 0):
            result.set(result * square)
        square.set(square * square)
        count.set(count >> 1)
    return result.get()


def complex_power(b: Builder, x: Value, y: Value) -> Value:
    result = b.var(x.type)
    with b.if_((y.imag == 0) & (b.floor(y.real) == y.real) & (abs(y.real) <= LARGEST_MULTIPLIED_POWER)):
        result.set(power_by_squaring(b, x, abs(y.real).to(i64)))
        with b.if_(y.real < 0):
            result.set(1 / result)
    with b.else_():
        result.set(call(b, "cpow", x, y))
    return result.get()
