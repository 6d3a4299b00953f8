"""Spell symbols and offsets as the operands of assembly text."""

import re
from typing import Final

from lowtide.support.errors import InputError

# The lines on either side of assembly from the input.
TEXT_STARTS: Final = "/* inline assembly */"
TEXT_ENDS: Final = "/* end of inline assembly */"

UNQUOTABLE: Final = r'["\\\x00-\x1f]'
_PLAIN_NAME: Final = r"(?a)[A-Za-z_][\w.]*|\.[A-Za-z_.][\w.]*"


def quote(name: str) -> str:
    """Spell a symbol's name as an operand. The assembler has no escapes inside a quoted name."""
    if re.fullmatch(_PLAIN_NAME, name):
        return name
    if re.search(UNQUOTABLE, name):
        raise InputError(f"the name {name!r} cannot be written in assembly text: emit an object file")
    return f'"{name}"'


def plus(offset: int) -> str:
    return f"{offset:+}" if offset else ""
