"""Supply the functions that compiled code expects of the JIT. Each is loaded only if some code names it."""

import ctypes
from collections.abc import Callable
from functools import cache, partial
from typing import Final

from lowtide.builder.failed_checks import CHECK_FAILED
from lowtide.builder.hooks import PARALLEL, PRINT
from lowtide.jit.loader.process import c_function
from lowtide.jit.native import Native


def _of_guard(name: str) -> int:
    from lowtide.jit.traps.process import guard_symbols

    return guard_symbols()[name]


def _run_chunks() -> int:
    from lowtide.jit.threads.pool import run_chunks

    return run_chunks()


@cache
def _printer() -> Native:
    """A callback that writes to `sys.stdout`, so that a notebook shows the text, and in order with Python's own."""
    from lowtide.builder.types import Signature, ptr
    from lowtide.jit.calls import Callback

    free = c_function("free", None, ctypes.c_void_p)

    def write(address: int) -> None:
        text = ctypes.string_at(address)
        free(address)
        print(text.decode(errors="replace"), end="")

    return Callback(write, Signature(None, [ptr]), "`print`")


# Each gives its function's address. The first five raise an exception where C's would end the process.
HOOKS: Final[dict[str, Callable[[], int]]] = {
    CHECK_FAILED: partial(_of_guard, "lowtide.stop"),
    "abort": partial(_of_guard, "lowtide.abort"),
    "__assert_fail": partial(_of_guard, "lowtide.assert_fail"),
    "_assert": partial(_of_guard, "lowtide.assert_fail"),  # as Windows names it
    "__assert_rtn": partial(_of_guard, "lowtide.assert_rtn"),  # and macOS
    PRINT: lambda: _printer().address,
    PARALLEL: _run_chunks,
}
