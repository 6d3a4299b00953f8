"""Which system Lowtide itself runs on. Only this module asks, and what differs is found under the system's name."""

import os
import sys
from typing import Final

from lowtide.support.errors import InputError

SYSTEM: Final[str] = "windows" if sys.platform == "win32" else sys.platform  # or "linux", "darwin" and so on
CAN_FORK: Final = SYSTEM == "linux"  # and still use every library in the child


class UnsupportedHost(InputError):
    """Something was asked for that this system cannot do."""

    def __init__(self, what: str) -> None:
        super().__init__(
            f"{what} is not supported on {SYSTEM}: here, `lowtide.compile` and `lowtide compile` "
            "make objects, assembly and IR for a target that you name"
        )


def machine() -> str:
    """This machine's architecture, as a triple may name it, or "" if that is not known."""
    if sys.platform == "win32":
        return "x86_64" if "AMD64" in sys.version else ""  # of this build of Python, which may be emulated
    return os.uname().machine if SYSTEM in ("linux", "darwin") else ""


def require_linux(what: str) -> None:
    if SYSTEM != "linux":
        raise UnsupportedHost(what)
