"""The SSE and SSE2 intrinsics."""

from typing import Final

from lowtide.ir.intrinsic import instruction

INTRINSICS: Final = instruction("x86.sse2.pause", "-> void", "PAUSE")
