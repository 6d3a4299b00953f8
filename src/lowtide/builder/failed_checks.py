"""How compiled code reports that one of the builder's checks has failed.

It calls `void lowtide_check_failed(i32 kind, ptr message, i64 a, i64 b)`, which is cold, and neither returns nor
unwinds. The JIT supplies that function, and raises an exception of the given kind in the Python caller.

The message is a format for C's `printf`, in UTF-8. It may use `%lld` or `%llu` for `a`, and then for `b`.
"""

from typing import Final

CHECK_FAILED: Final = "lowtide_check_failed"

# The kinds, which Python sees as IndexError, ZeroDivisionError and OverflowError.
BAD_INDEX: Final = 1
ZERO_DIVISOR: Final = 2
OVERFLOW: Final = 3
OTHER: Final = 0  # only in code that has a collector; Python sees a plain Failure


def escape(text: str) -> str:
    """Make a function's or a file's name fit to be part of a message."""
    return text.replace("%", "%%")
