"""The exceptions that using a library can raise. Each is a `lowtide.Error`, and also of Python's own kind."""

from collections.abc import Sized
from typing import Any

from lowtide.support.errors import Error


class ArgumentError(Error, TypeError, ValueError):
    """A value of the wrong kind, or the wrong number of them."""


class RangeError(Error, OverflowError):
    """A number that its type cannot hold."""


class OutOfRange(Error, IndexError):
    """An index that names no element."""


class UnknownName(Error, AttributeError, KeyError):
    """A name that a library or a record does not have."""

    def __str__(self) -> str:
        return str(self.args[0])


class Failure(Error):
    """Compiled code could not go on."""


class OutOfHeap(Failure, MemoryError):
    """The live data would not fit in the collected heap."""


class OutOfStack(Failure, RecursionError):
    """The machine's stack or the runtime's ran out."""


class WrongType(Failure, TypeError):
    """STG code used an object as a value of a type that it does not have."""


class BadIndex(Failure, IndexError):
    """An index in compiled code failed its check."""


class DivisionByZero(Failure, ZeroDivisionError):
    """A divisor in compiled code was zero."""


class Overflow(Failure, OverflowError):
    """Compiled code divided the least integer by -1."""


class BadValue(Failure, ValueError):
    """Compiled code was given a number or a shape that its operation has no meaning for."""


class BadDivision(DivisionByZero, Overflow):
    """The processor refused a division, which was either by zero or of the least integer by -1."""


class Thrown(Error):
    """Compiled code threw `value`, and nothing caught it."""

    def __init__(self, value: Any) -> None:
        super().__init__(value)
        self.value = value

    def __str__(self) -> str:
        return f"compiled code threw {self.value!r}, and nothing caught it"


class ThrownByCxx(Thrown):
    def __str__(self) -> str:
        return "compiled code threw a C++ exception, and nothing caught it"


def check_arguments(function: str, wanted: int, arguments: Sized, keywords: Sized) -> None:
    if keywords:
        raise ArgumentError(f"{function} takes its arguments by position, not by keyword")
    if len(arguments) != wanted:
        raise ArgumentError(f"{function} takes {wanted} argument{'s' * (wanted != 1)}, not {len(arguments)}")
