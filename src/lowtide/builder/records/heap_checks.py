"""Place a function's heap checks, so that one covers all the allocations up to the next call or loop.

A check goes at the function's entry or where a call returns, if it can. There, a failure is just a jump to a stub that
collects and comes back. Anywhere else it needs a return point and a frame of its own, which are far more code than
the allocation. Linear in the instructions.
"""

from typing import Final

from lowtide.builder import opcodes as op
from lowtide.builder.instructions import Call, Instruction
from lowtide.builder.records.opcodes import CALL_RUNTIME, GUARD, NEW
from lowtide.builder.records.unit import CollectedUnit
from lowtide.builder.unit import BasicBlock, Body

_MOST_RESERVED: Final = 256  # bytes; well under the smallest nursery


def place_heap_checks(unit: CollectedUnit, body: Body) -> tuple[int, dict[Instruction, int]]:
    """How many bytes to reserve at the entry, after each call, and before each allocation that those do not cover."""
    at_entry, wanted = _wanted(unit, body)
    checks = {}
    reserved = {body.entry: at_entry}  # at the start of each block, on every path to it
    for block in body.blocks:
        left = 0 if _is_loop_header(block) else reserved[block]
        for instruction in block.instructions:
            if instruction.opcode is NEW:
                if left < instruction.immediate(1):
                    left = checks[instruction] = wanted[instruction]
                left -= instruction.immediate(1)
            elif _may_collect(unit, instruction):
                left = 0 if instruction.opcode is op.INVOKE else wanted[instruction]  # which may give no result to keep
                if left:
                    checks[instruction] = left
        for successor in block.successors or ():
            reserved[successor] = min(left, reserved.get(successor, left))
            if block.instructions[-1].opcode is GUARD:
                left = 0  # on the way to the pad, a failure is made
    return at_entry, checks


def _wanted(unit: CollectedUnit, body: Body) -> tuple[int, dict[Instruction, int]]:
    """The most that any path allocates before its next call or loop: from the entry, each allocation and each call."""
    from_start: dict[BasicBlock, int] = {}
    from_instruction = {}
    for block in reversed(body.blocks):
        total = max([from_start.get(successor, 0) for successor in block.successors or ()], default=0)
        for instruction in reversed(block.instructions):
            if instruction.opcode is NEW:
                size = instruction.immediate(1)
                total = from_instruction[instruction] = max(size, min(size + total, _MOST_RESERVED))
            elif _may_collect(unit, instruction):
                from_instruction[instruction], total = total, 0
        from_start[block] = 0 if _is_loop_header(block) else total
    return from_start[body.entry], from_instruction


def _is_loop_header(block: BasicBlock) -> bool:
    return any(predecessor.number >= block.number for predecessor in block.predecessors)


def _may_collect(unit: CollectedUnit, instruction: Instruction) -> bool:
    if isinstance(instruction, Call):
        return unit.may_collect(instruction)
    return instruction.opcode is CALL_RUNTIME
