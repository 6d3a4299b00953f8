"""Python's binary operators, for the classes whose instances stand for what generated code computes."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

_T = TypeVar("_T")


def _operator(symbol: str, reflected: bool = False) -> Callable[["Operators[_T]", object], _T]:
    def apply(self: "Operators[_T]", other: object) -> _T:
        return self._operate(symbol, other, self) if reflected else self._operate(symbol, self, other)

    return apply


class Operators(Generic[_T]):
    """Sends each binary operator to `_operate`. Even `==` builds code, so instances are hashed by identity."""

    __slots__ = ()
    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to the instance

    @abstractmethod
    def _operate(self, symbol: str, x: object, y: object) -> _T: ...

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", True)
    __mod__, __rmod__ = _operator("%"), _operator("%", True)
    __and__, __rand__ = _operator("&"), _operator("&", True)
    __or__, __ror__ = _operator("|"), _operator("|", True)
    __xor__, __rxor__ = _operator("^"), _operator("^", True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")

    def __eq__(self, other: object) -> _T:  # type: ignore[override]
        return self._operate("==", self, other)

    def __ne__(self, other: object) -> _T:  # type: ignore[override]
        return self._operate("!=", self, other)

    def __hash__(self) -> int:
        return id(self)
