"""Python's operators on numbers, with NumPy's rules for promotion. See Note [Python's numbers and NumPy's]."""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Final

from lowtide.builder import arithmetic, types, values
from lowtide.builder import opcodes as op
from lowtide.builder.builder import Builder
from lowtide.builder.complex_numbers import Complex
from lowtide.builder.failed_checks import BAD_VALUE, OVERFLOW, ZERO_DIVISOR
from lowtide.builder.instructions import Constant, Instruction
from lowtide.builder.python import c_maths
from lowtide.builder.python.conversions import (
    Truth,
    as_numpy,
    as_python,
    as_wide,
    cast,
    is_python,
    numeric,
    operand,
    require,
    require_if,
    widest,
)
from lowtide.builder.python.flow import choose
from lowtide.builder.python.intervals import is_within
from lowtide.builder.python.items import (
    Item,
    Number,
    Numeric,
    at_least,
    is_constant_number,
    lower_bound,
    python_type,
    scalar_of,
    upper_bound,
)
from lowtide.builder.python.kinds import (
    BOOLEAN,
    COMPLEX,
    INTEGER,
    PYTHON_TYPES,
    REAL,
    Known,
    Origin,
    Scalar,
    category_of,
    fits,
    promote,
)
from lowtide.builder.types import Integer, Type, boolean, f64, i64
from lowtide.builder.values import Value
from lowtide.support.errors import InputError

PYTHON_OPERATORS: Final[dict[str, Callable[[Any, Any], Any]]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "**": operator.pow},
    **{"//": operator.floordiv, "%": operator.mod, "<<": operator.lshift, ">>": operator.rshift},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor, "==": operator.eq, "!=": operator.ne},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
}
_BITWISE: Final = ("&", "|", "^")
_SHIFTS: Final = ("<<", ">>")
_BEYOND: Final = 1 << 65  # every integer that the code can compute
_MOST_FOLDED_BITS: Final = 1024


def binary(b: Builder, symbol: str, left: Item, right: Item) -> Item:
    """Apply an arithmetic operator, or a comparison, to two numbers."""
    x, y = numeric(left, f"`{symbol}`"), numeric(right, f"`{symbol}`")
    if isinstance(x, Known) and isinstance(y, Known):
        if symbol in ("**", "<<") and isinstance(x.value, int) and isinstance(y.value, int):
            if y.value * (x.value.bit_length() - 1 if symbol == "**" else 1) > _MOST_FOLDED_BITS:
                raise InputError("this constant is too large")
        with suppress(ArithmeticError, TypeError, ValueError):  # the code raises it, or is refused
            return Known(PYTHON_OPERATORS[symbol](x.value, y.value))
    if _depends_on_origin(symbol, x, y):
        if isinstance(x, Number) and x.is_python is not None:
            return both_ways(b, x, lambda each: binary(b, symbol, each, y))
        assert isinstance(y, Number)
        return both_ways(b, y, partial(binary, b, symbol, x))
    kinds, raises = (scalar_of(x, symbol), scalar_of(y, symbol)), _both(is_python(x), is_python(y))
    type_ = _operation_type(symbol, *kinds)
    if symbol in arithmetic.COMPARISONS:
        return result_of(_compare(b, symbol, x, y, type_), raises)
    _check_operator(symbol, type_, kinds)
    if symbol == "**":
        value = _power(b, x, y, type_, raises)
    else:
        value = _compute(b, symbol, operand(b, x, type_), operand(b, y, type_), (x, y), raises)
    result = result_of(value, raises, _is_natural(symbol, x, y, value.type))
    return _bounded(result, symbol, x, y) if type_ == i64 and symbol in ("+", "-") else result


def _bounded(result: Number, symbol: str, x: Numeric, y: Numeric) -> Number:
    """Note the bounds of a sum or a difference, by which an index may be known to count from one end."""
    least, most = (lower_bound(y), upper_bound(y)) if symbol == "+" else (-upper_bound(y), -lower_bound(y))
    return at_least(result, lower_bound(x) + least)._replace(most=upper_bound(x) + most)


def both_ways(b: Builder, x: Number, compute: Callable[[Number], Item]) -> Item:
    """Compute something of a number as Python's or as NumPy's, whichever it proves to be."""
    assert x.is_python is not None
    if x.is_wide is not None:
        return choose(b, x.is_wide, lambda: compute(as_wide(x)), lambda: compute(as_numpy(x)))
    return choose(b, x.is_python, lambda: compute(as_python(x)), lambda: compute(as_numpy(x)))


def result_of(value: Value, from_python: Truth, is_natural: bool = False) -> Number:
    """Make the number that an operation gives, which is Python's if all its operands were."""
    if isinstance(from_python, Value):
        return Number(Scalar(value.type, Origin.EITHER, is_natural), value, from_python)
    origin = Origin.PYTHON if from_python else Origin.NUMPY
    return Number(Scalar(value.type, origin, is_natural), value)


def _both(x: Truth, y: Truth) -> Truth:
    if isinstance(x, bool):
        return x and y
    return (y and x) if isinstance(y, bool) else x & y


def _alternatives(kind: Scalar) -> list[Scalar]:
    if kind.origin in (Origin.PYTHON, Origin.NUMPY):
        return [kind]
    wide = python_type(kind.type)
    numpy_types = [kind.type, wide] if kind.origin is Origin.MIXED else [kind.type]
    return [Scalar(wide, Origin.PYTHON), *(Scalar(type_, Origin.NUMPY) for type_ in numpy_types)]


def _depends_on_origin(symbol: str, x: Numeric, y: Numeric) -> bool:
    """Whether an operation's type depends on whose numbers its operands are."""
    left, right = scalar_of(x, symbol), scalar_of(y, symbol)
    if not any(isinstance(each, Number) and each.is_python is not None for each in (x, y)):
        return False
    if symbol in arithmetic.COMPARISONS and max(left.category, right.category) <= INTEGER:
        return False
    return len({_operation_type(symbol, p, q) for p in _alternatives(left) for q in _alternatives(right)}) > 1


def _operation_type(symbol: str, x: Scalar, y: Scalar) -> Type:
    type_ = promote(x, y)
    if symbol == "/" and category_of(type_) < REAL:
        return f64
    if type_ is not boolean or symbol in _BITWISE:
        return type_
    return i64 if x.origin is y.origin is Origin.PYTHON else boolean if symbol in ("+", "-", "*") else types.i8


def _check_operator(symbol: str, type_: Type, kinds: tuple[Scalar, Scalar]) -> None:
    category = category_of(type_)
    if (
        (category > INTEGER and symbol in _BITWISE + _SHIFTS)
        or (category == COMPLEX and symbol in ("//", "%"))
        or (category == BOOLEAN and symbol == "-")
    ):
        raise InputError(f"`{symbol}` cannot take {kinds[0]} and {kinds[1]}")


def _is_natural(symbol: str, x: Numeric, y: Numeric, type_: Type) -> bool:
    left, right = scalar_of(x, symbol), scalar_of(y, symbol)
    if type_ == i64:
        if symbol in ("&", "%", ">>"):
            return (left.is_natural and symbol != "%") or (right.is_natural and symbol != ">>")
        return symbol in ("+", "*", "//", "|", "^", "<<") and left.is_natural and right.is_natural
    if category_of(type_) != REAL:
        return False
    if (symbol == "*" and x is y) or (symbol == "**" and isinstance(y, Known) and y.value == 2):
        return True
    # An integer that is said to be natural may have wrapped.
    is_sure = all(isinstance(each, Known) or each.kind.category == REAL for each in (x, y))
    return symbol in ("+", "*") and is_sure and left.is_natural and right.is_natural


def _compare(b: Builder, symbol: str, x: Numeric, y: Numeric, type_: Type) -> Value:
    kinds = scalar_of(x, symbol), scalar_of(y, symbol)
    category = max(kind.category for kind in kinds)
    if category == COMPLEX and symbol not in ("==", "!="):
        raise InputError(f"`{symbol}` cannot take complex numbers")
    if category > INTEGER:
        return values.operate(b._unit, symbol, cast(b, x, type_), cast(b, y, type_))
    sides = [each.value if isinstance(each, Known) else widest(b, each) for each in (x, y)]
    sides = [max(-_BEYOND, min(side, _BEYOND)) if isinstance(side, int) else side for side in sides]
    ranges = [_range_of(side) for side in sides]
    least, most = min(low for low, _ in ranges), max(high for _, high in ranges)
    candidates = [side.type for side in sides if isinstance(side, Value) and side.type is not boolean]
    common = next((each for each in [*candidates, i64] if fits(least, each) and fits(most, each)), types.i128)
    return values.operate(b._unit, symbol, *(side.to(common) if isinstance(side, Value) else side for side in sides))


def _range_of(side: Value | int) -> tuple[int, int]:
    if isinstance(side, int):
        return side, side
    return (side.type._least, side.type._most) if isinstance(side.type, Integer) else (0, 1)


def _compute(b: Builder, symbol: str, x: Value, y: Value, items: tuple[Numeric, Numeric], raises: Truth) -> Value:
    type_, right = x.type, items[1]
    if symbol in ("/", "//", "%") and not (isinstance(right, Known) and right.value):
        # NumPy's integers would warn and give zero. Its floats have infinities, which say what happened.
        require_if(b, isinstance(type_, Integer) or raises, y != 0, ZERO_DIVISOR, "division by zero")
    if symbol in ("//", "%"):
        is_whole = isinstance(type_, Integer)
        return _divide_integers(b, symbol, x, y, *items) if is_whole else _divmod(b, x, y)[symbol == "%"]
    if symbol in _SHIFTS:
        return _shift(b, symbol, x, y, right, raises)
    return values.operate(b._unit, {"+": "|", "*": "&"}.get(symbol, symbol) if type_ is boolean else symbol, x, y)


def _divide_integers(b: Builder, symbol: str, x: Value, y: Value, left: Numeric, right: Numeric) -> Value:
    def divide(divisor: Value, type_: Type = x.type) -> Value:
        result = arithmetic.divide(b._body, symbol, type_, x._read(), y._read(), divisor._read())
        return values.computed(b._unit, x.type, result)

    if symbol == "%" and (step := _step_round(b, x, y)) is not None:
        return b.select(x == y, 0, x) if step > 0 else b.select(x < 0, x + y, x)
    if x.type == i64 and _is_never_negative(b, left, x) and _is_never_negative(b, right, y):
        return divide(y, types.u64)
    if not types.is_signed(x.type) or lower_bound(right) >= 0 or (isinstance(right, Known) and right.value != -1):
        return divide(y)
    result = divide(b.select(y == -1, 1, y))  # the processor would trap where NumPy wraps
    return result if symbol == "%" else b.select(y == -1, -x, result)


def _is_never_negative(b: Builder, item: Numeric, value: Value) -> bool:
    return (isinstance(item, Number) and item.was_tested) or is_within(b, value, 0, math.inf)


def _step_round(b: Builder, x: Value, y: Value) -> int | None:
    """If x is `i + 1` or `i - 1` in `for i in range(y)`, as on a periodic grid, give the 1 or the -1."""
    near = x._read()
    if not (isinstance(near, Instruction) and near.opcode in (op.ADD, op.SUB)):
        return None
    loop, step = b._counted_loops.get(near.operands[0]), near.operands[1]
    if loop is None or not (loop.ascends and loop.last is y._read() and isinstance(loop.first, Constant)):
        return None
    is_near = isinstance(step, Constant) and step.bits == 1 and fits(loop.first.bits, i64)
    return (1 if near.opcode is op.ADD else -1) if is_near else None


def float_remainder(b: Builder, x: Value, y: Value) -> Value:
    """Compute C's `fmod`, which is slow. While the quotient is small, one fused operation gives it exactly."""
    dividend, divisor = abs(x), abs(y)
    quotient = b.trunc(dividend / divisor)  # which rounding can make too large by one, and never too small
    rest = b.fma(-quotient, divisor, dividend)
    result = b.var(b.copysign(b.select(rest < 0, rest + divisor, rest), x))
    with b.if_(b.unlikely(~(quotient < 2.0 ** (52 if x.type is f64 else 23)) | b.isinf(y))):
        result.set(b.remainder(x, y))
    return result.get()


def _divmod(b: Builder, x: Value, y: Value) -> tuple[Value, Value]:
    """Divide floats so that the quotient is whole, and the remainder has the divisor's sign."""
    remainder = float_remainder(b, x, y)
    is_over = (remainder != 0) & ((remainder < 0) != (y < 0))
    nearly = (x - remainder) / y - is_over.to(x.type)
    floor = b.floor(nearly)
    quotient = b.select(nearly == 0, b.copysign(nearly, x / y), floor + (nearly - floor > 0.5).to(x.type))
    remainder = b.select(remainder == 0, b.copysign(remainder, y), b.select(is_over, remainder + y, remainder))
    return b.select(y == 0, x / y, quotient), remainder


def _shift(b: Builder, symbol: str, x: Value, count: Value, right: Numeric, raises: Truth) -> Value:
    """A count of the width or more shifts every bit out."""
    bits = 8 * x.type.size
    if isinstance(right, Known) and 0 <= right.value < bits:
        return values.operate(b._unit, symbol, x, count)
    require_if(b, raises, count >= 0, BAD_VALUE, "negative shift count")
    is_short = count.to(Integer(bits, False)) < bits
    if symbol == ">>" and types.is_signed(x.type):
        return x >> b.select(is_short, count, bits - 1)
    return b.select(is_short, values.operate(b._unit, symbol, x, count), 0)


# Powers.


def _power(b: Builder, base: Numeric, exponent: Numeric, type_: Type, raises: Truth) -> Value:
    given = exponent.value if isinstance(exponent, Known) else None
    if category_of(type_) == INTEGER and raises is True and given is not None and given < 0:
        type_ = f64
    x, y = operand(b, base, type_), operand(b, exponent, type_)
    is_small = isinstance(given, int) and 0 <= given <= c_maths.LARGEST_MULTIPLIED_POWER
    if category_of(type_) == INTEGER:
        return _repeated_product(b, x, given) if isinstance(given, int) and is_small else _integer_power(b, x, y)
    if isinstance(type_, Complex):
        if isinstance(given, int) and is_small:
            result = _repeated_product(b, x, given)
        else:
            is_defined = (x != 0) | ((y.imag == 0) & ~(y.real < 0))
            require_if(b, raises, is_defined, ZERO_DIVISOR, "zero cannot have a negative or a complex power")
            result = c_maths.complex_power(b, x, y)
        require_if(b, raises, ~c_maths.is_infinite(b, result), OVERFLOW, "this power is too large")
        return result
    if given is None or given < 0:
        require_if(b, raises, (x != 0) | ~(y < 0) | b.isinf(y), ZERO_DIVISOR, "zero cannot have a negative power")
    if scalar_of(exponent, "`**`").category == REAL and not (given is not None and given % 1 == 0):
        is_real = ~(x < 0) | b.isinf(x) | ~(b.floor(y) < y)
        require_if(b, raises, is_real, BAD_VALUE, "this power of a negative number would be complex")
    if given in (2, 3, 4):
        result = _repeated_product(b, x, int(given))
    else:
        result = b.select(x == -math.inf, math.inf, abs(b.sqrt(x))) if given == 0.5 else b.pow(x, y)
    if given is None or not 0 <= given <= 1:
        require_if(b, raises, ~b.isinf(result) | b.isinf(x) | b.isinf(y), OVERFLOW, "this power is too large")
    return result


def _repeated_product(b: Builder, x: Value, count: int) -> Value:
    result = None
    while count:
        if count & 1:
            result = x if result is None else result * x
        x, count = x * x, count >> 1
    return b.const(1, x.type) if result is None else result


def _integer_power(b: Builder, x: Value, y: Value) -> Value:
    require(b, y >= 0, BAD_VALUE, "an integer cannot have a negative power: make one of them a float")
    return c_maths.power_by_squaring(b, x, y)


# Operators of one operand.

_UNARY: Final[dict[str, Callable[[Any], Any]]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "abs": abs,
}


def unary(b: Builder, symbol: str, item: Item) -> Item:
    """Apply `-`, `+`, `~` or `abs`."""
    x, kind = numeric(item, f"`{symbol}`"), scalar_of(item, f"`{symbol}`")
    is_truth = kind.type is boolean
    if (symbol == "~" and kind.category > INTEGER) or (is_truth and kind.origin is Origin.NUMPY and symbol in "+-"):
        raise InputError(f"`{symbol}` cannot take {kind}")
    if isinstance(x, Known):
        assert is_constant_number(x)
        return Known(_UNARY[symbol](int(x.value) if is_truth else x.value))
    if x.is_python is not None and (is_truth or kind.type not in PYTHON_TYPES):
        return both_ways(b, x, partial(unary, b, symbol))
    value = x.value.to(i64) if is_truth and kind.origin is Origin.PYTHON else x.value
    if symbol != "+" and not (symbol == "abs" and value.type is boolean):
        value = _UNARY[symbol](value)
    result = result_of(value, is_python(x), symbol == "abs" and value.type in (i64, f64, types.f32))
    if value.type == i64 and symbol in ("-", "~"):
        return _bounded(result, "-", Known(0 if symbol == "-" else -1), x)
    return result
