"""Record the checks that compiled code makes of what it is about to do."""

import os

from lowtide.builder import opcodes as op
from lowtide.builder.draft import Draft
from lowtide.builder.failed_checks import escape
from lowtide.builder.instructions import Constant, Operand
from lowtide.builder.mistakes import user_line
from lowtide.ir import types as ir


def require(draft: Draft, condition: Operand, kind: int, message: str, *numbers: Operand) -> None:
    """Stop with a message unless a condition holds. The message is a format, for up to two 64-bit numbers."""
    draft.body.do(op.CHECK, condition, Constant(ir.I32, kind), draft.string(message), *numbers)


def source_line(draft: Draft) -> str:
    """The position that `Builder.at` gave, or else the line of the user's Python, for a message."""
    position = draft.body.position
    if position is not None:
        return escape(f"{position.file}:{position.line}")
    file, line = user_line()
    return escape(f"{os.path.basename(file)}:{line}")  # the folder would make the code differ from place to place
