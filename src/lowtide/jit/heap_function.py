"""The functions of a library whose code has a collector."""

from collections.abc import Callable
from typing import Any, NoReturn

from lowtide.jit.failures import ArgumentError
from lowtide.jit.library import Function
from lowtide.jit.program import Program


class HeapFunction(Function):
    """A function that runs on the runtime's stack, and in its library's heap."""

    __slots__ = ("_shown",)

    def __init__(self, name: str, symbol: str, signature: str, call: Callable[..., Any], program: Program) -> None:
        super().__init__(program, name, symbol, call)
        self._shown = f"<lowtide.Function {name}{signature}>"

    def __repr__(self) -> str:
        return self._shown

    @property
    def address(self) -> NoReturn:
        raise ArgumentError(f"'{self.name}' needs its library's heap, so only Python and that library can call it")

    ctypes = address
