"""Find whether this process is being debugged, in which case the JIT describes its code."""

import os


def is_debugged() -> bool:
    """Whether a debugger is attached, or LOWTIDE_DEBUG says that one may be later."""
    if "LOWTIDE_DEBUG" in os.environ:
        return os.environ["LOWTIDE_DEBUG"] not in ("", "0")
    try:
        with open("/proc/self/status", "rb") as status:
            return b"\nTracerPid:\t0\n" not in status.read()
    except OSError:
        return False
