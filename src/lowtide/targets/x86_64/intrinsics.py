"""The SSE and SSE2 intrinsics."""

from typing import Final

from lowtide.ir import ops
from lowtide.ir.intrinsic import Intrinsic
from lowtide.ir.types import VOID


def _instruction(shape: str, form: str) -> Intrinsic:
    return Intrinsic(
        shape, lambda b, arguments, _: [b.pinned(ops.MACHINE, VOID, [x for [x] in arguments], aux=form)][:0]
    )


INTRINSICS: Final = {"x86.sse2.pause": _instruction("-> void", "PAUSE")}
