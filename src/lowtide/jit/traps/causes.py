"""The exception for each cause of a stopped call."""

import ctypes
import re
from collections.abc import Callable
from signal import SIGFPE, SIGSEGV
from typing import Any, Final, NoReturn

from lowtide.builder import failed_checks
from lowtide.jit import failures
from lowtide.jit.loader.process import PAGE_SIZE
from lowtide.jit.traps.state import ABORTED, FAULT, FREED, OUT_OF_STACK, THROWN

_FAILED_CHECKS: Final = {
    failed_checks.BAD_INDEX: failures.BadIndex,
    failed_checks.ZERO_DIVISOR: failures.DivisionByZero,
    failed_checks.OVERFLOW: failures.Overflow,
    failed_checks.BAD_VALUE: failures.BadValue,
}

# What makes the exception for each `raise` in a native function, from the check's two numbers.
RAISES: Final[dict[int, Callable[[int, int], BaseException]]] = {}


def raise_for(cause: int, message: bytes | None, a: int, b: int) -> NoReturn:
    if cause in RAISES:
        raise RAISES[cause](a, b)
    if cause == FAULT:
        raise _fault(a, b % (1 << 64))
    if cause == OUT_OF_STACK:
        raise failures.OutOfStack("compiled code ran out of stack")
    if cause == FREED:
        raise failures.Failure("a function was called by its `address` after its library was freed: keep the library")
    if cause == THROWN:
        raise failures.Thrown(b) if a else failures.ThrownByCxx(None)
    text = (message or b"").decode(errors="replace")
    if cause == ABORTED and a:
        raise failures.Failure(f"{ctypes.string_at(a).decode(errors='replace')}:{b}: the assertion `{text}` failed")
    if cause == ABORTED:
        raise failures.Failure("compiled code called `abort`")
    raise failure_of_check(cause)(_format(text, [a, b]))


def class_for(cause: int, message: bytes | None, a: int, b: int) -> type[BaseException]:
    """A class whose instance is the exception for a cause, since Python can be asked to raise only a class later."""
    try:
        raise_for(cause, message, a, b)
    except (failures.Failure, failures.Thrown) as error:
        base, arguments = type(error), error.args

    def start(self: Any) -> None:
        base.__init__(self, *arguments)

    members = {"__init__": start, "__reduce__": lambda _: (base, arguments), "__module__": base.__module__}
    return type(base.__name__, (base,), members)


def failure_of_check(kind: int) -> type[failures.Failure]:
    return _FAILED_CHECKS.get(kind, failures.Failure)


def _fault(signal: int, address: int) -> failures.Failure:
    if signal == SIGFPE:  # the processor does not say which
        return failures.BadDivision("compiled code divided by zero, or divided the least integer by -1")
    if signal != SIGSEGV:
        return failures.Failure("compiled code reached a trap, or an instruction that this processor lacks")
    if address < PAGE_SIZE:  # x86-64 also reports 0 for an address that could never be mapped
        return failures.Failure("compiled code used a null or invalid pointer")
    return failures.Failure(f"compiled code used an invalid pointer, {address:#x}")


def _format(message: str, numbers: list[int]) -> str:
    """Fill in a failed check's message, as `printf` would."""

    def fill(directive: re.Match[str]) -> str:
        if directive[0] == "%%" or not numbers:
            return "%"
        number = numbers.pop(0)
        return str(number % (1 << 64) if directive[0] == "%llu" else number)

    return re.sub("%%|%lld|%llu", fill, message)
