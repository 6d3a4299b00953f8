"""How compiled code reports that one of the builder's checks has failed.

It calls `void lowtide_check_failed(i32 kind, ptr message, i64 a, i64 b)`, which is cold, and neither returns nor
unwinds. The JIT supplies that function, and raises an exception of the given kind in the Python caller.

The message is a format for C's `printf`, in UTF-8. It may use `%lld` or `%llu` for `a`, and then for `b`.
"""

from typing import Final

from lowtide.ir.attributes import CallSite, Signature
from lowtide.ir.types import I32, I64, PTR, VOID

CHECK_FAILED: Final = "lowtide_check_failed"
REPORT: Final = CallSite(Signature.of(VOID, I32, PTR, I64, I64), frozenset(["cold", "noreturn", "nounwind"]))
CHECK_PASSES: Final = 1 - 2**-20  # the probability that the optimiser is given

# The kinds, which Python sees as IndexError, ZeroDivisionError, OverflowError and ValueError.
BAD_INDEX: Final = 1
ZERO_DIVISOR: Final = 2
OVERFLOW: Final = 3
BAD_VALUE: Final = 4
STACK_OVERFLOW: Final = 5  # only the collector's runtime gives this
FIRST_RAISE: Final = 16  # each kind from here on stands for one `raise` in a native function
OTHER: Final = 0  # Python sees a plain Failure


def escape(text: str) -> str:
    """Make a function's or a file's name fit to be part of a message."""
    return text.replace("%", "%%")
