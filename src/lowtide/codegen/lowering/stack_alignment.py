"""Align the stack for a call that passes an argument more aligned than the stack usually is.

The stack pointer is rounded down and left there: the function then has a frame pointer, and rounding
again changes nothing.
"""

from lowtide.codegen.target import Abilities
from lowtide.ir import ops
from lowtide.ir.builder import Builder
from lowtide.ir.queries import calls_in
from lowtide.ir.types import PTR, VOID


def align_stack_for_calls(b: Builder, abilities: Abilities) -> None:
    usual, bias = abilities.stack_alignment, abilities.stack_bias
    for call in [call for block in b.graph.blocks for call in calls_in(block)]:
        copied = [parameter for parameter in call.aux.signature.parameters if parameter.by_value]
        alignment = max((p.alignment or b.graph.layout.alignment(p.pointee) for p in copied), default=usual)
        if alignment > usual:
            top = b.to_bits(b.before(call).pinned(ops.STACK_SAVE, PTR, []))
            b.pinned(ops.STACK_RESTORE, VOID, [b.from_bits(b.sub(b.and_(b.add(top, bias), -alignment), bias), PTR)])
    b.graph.tidy()
