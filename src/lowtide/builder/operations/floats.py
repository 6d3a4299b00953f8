"""Maths functions of floats, and of vectors of floats lane by lane."""

import math
from collections.abc import Callable

from lowtide.builder import opcodes as op
from lowtide.builder import types, values
from lowtide.builder.operations.base import Operations
from lowtide.builder.types import Float, Type
from lowtide.builder.values import Value


def _float_type(*operands: object) -> Type:
    type_ = values.type_of(*operands)
    return type_ if isinstance(type_._lane, Float) else types.f64


def _unary(name: str, in_c: str = "") -> Callable[[Operations, object], Value]:
    def method(self: Operations, x: object, /) -> Value:
        return self._apply(name, op.MATHS[in_c or name], _float_type(x), x)

    method.__name__, method.__doc__ = name, f"Compute C's `{in_c or name}`."
    return method


def _binary(name: str) -> Callable[[Operations, object, object], Value]:
    def method(self: Operations, x: object, y: object, /) -> Value:
        return self._apply(name, op.MATHS[name], _float_type(x, y), x, y)

    method.__name__, method.__doc__ = name, f"Compute C's `{name}`."
    return method


class FloatOperations(Operations):
    floor, ceil, trunc, round = _unary("floor"), _unary("ceil"), _unary("trunc"), _unary("round", "roundeven")
    exp, exp2, expm1 = _unary("exp"), _unary("exp2"), _unary("expm1")
    log, log2, log10, log1p = _unary("log"), _unary("log2"), _unary("log10"), _unary("log1p")
    sin, cos, tan = _unary("sin"), _unary("cos"), _unary("tan")
    asin, acos, atan = _unary("asin"), _unary("acos"), _unary("atan")
    sinh, cosh, tanh = _unary("sinh"), _unary("cosh"), _unary("tanh")
    asinh, acosh, atanh = _unary("asinh"), _unary("acosh"), _unary("atanh")
    erf, erfc, cbrt = _unary("erf"), _unary("erfc"), _unary("cbrt")
    gamma, lgamma = _unary("gamma", "tgamma"), _unary("lgamma")
    pow, atan2, hypot, copysign = _binary("pow"), _binary("atan2"), _binary("hypot"), _binary("copysign")

    def sqrt(self, x: object, /) -> Value:
        return self._apply("sqrt", op.FSQRT, _float_type(x), x)

    def fma(self, x: object, y: object, z: object, /) -> Value:
        """Compute `x * y + z`, and round only once."""
        return self._apply("fma", op.MATHS["fma"], _float_type(x, y, z), x, y, z)

    def isnan(self, x: object, /) -> Value:
        magnitude = self._magnitude("isnan", x)
        return magnitude != magnitude

    def isinf(self, x: object, /) -> Value:
        return self._magnitude("isinf", x) == math.inf

    def isfinite(self, x: object, /) -> Value:
        return self._magnitude("isfinite", x) < math.inf

    def _magnitude(self, method: str, x: object) -> Value:
        return self._apply(method, op.FABS, _float_type(x), x)
