"""Which system Lowtide itself runs on. It compiles anywhere, but what it makes runs only on Linux."""

import os
import sys
from typing import Final

from lowtide.support.errors import InputError

IS_LINUX: Final = sys.platform == "linux"


class UnsupportedHost(InputError):
    """Something that needs Linux was asked for on another system."""


def machine() -> str:
    """This machine's architecture as Linux names it, or "" on another system."""
    return os.uname().machine if IS_LINUX else ""


def require_linux(what: str) -> None:
    if not IS_LINUX:
        raise UnsupportedHost(
            f"{what} needs Linux, and this is {sys.platform}: here, `lowtide.compile` and `lowtide compile` "
            "make objects, assembly and IR for a target that you name"
        )
