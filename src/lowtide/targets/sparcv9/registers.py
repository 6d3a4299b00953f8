"""The registers: the current window by its encodings, which are its DWARF numbers too, and then the floats.

Note [Float registers]
The hardware's singles, doubles and quads overlap, and the allocator's registers may not. So it is
given the low doubles alone. A single lives in the right half of one, where an argument arrives. A quad,
which only the support library computes with, keeps its high half in one and its low half in that one's
shadow, among the high doubles that cannot hold singles.
"""

from typing import Final

from lowtide.codegen.abi import Registers
from lowtide.codegen.convention import Place

GLOBALS, OUTS, LOCALS, INS = (tuple(range(first, first + 8)) for first in range(0, 32, 8))
ZERO, THREAD = GLOBALS[0], GLOBALS[7]
SP, LINK = OUTS[6:]
FP, RETURN_ADDRESS = INS[6:]
WINDOW_SHIFT: Final = INS[0] - OUTS[0]  # a `save` turns each out into an in

FIRST_FLOAT: Final = 32
DOUBLES: Final = tuple(range(FIRST_FLOAT, FIRST_FLOAT + 32, 2))  # those that pass arguments

OFFSET_TABLE: Final = LOCALS[7]  # set by the prologue of a function that names any symbol
ADDRESS_SCRATCH: Final = GLOBALS[1]  # dead by the end of each macro
CYCLE_SCRATCH: Final = GLOBALS[5]
MEMORY_SCRATCH: Final = LINK  # a function that spills has a window, so its return address is elsewhere
FLOAT_SCRATCH: Final = FIRST_FLOAT + 60  # it and its shadow are the shadows of two doubles that are not allocated

SHADOWS: Final = {double: double + 32 for double in DOUBLES[:14]} | {FLOAT_SCRATCH: FLOAT_SCRATCH + 2}
VOLATILE: Final = (*GLOBALS[2:5], *OUTS[:6], *DOUBLES[:14])

REGISTERS: Final = Registers(
    order=((*GLOBALS[2:5], *OUTS[5::-1], *INS[:6], *LOCALS[:7]), DOUBLES[:14]),
    preserved=frozenset(),  # the window keeps the ins and the locals, so they cost nothing to use
    frame_pointer=FP,
    scratch=(CYCLE_SCRATCH, FLOAT_SCRATCH),
    exception=(INS[0], INS[1]),
)

# The stack pointer is this far short of the stack, which starts with room for a window and for six arguments.
BIAS: Final = 2047
WINDOW_SIZE: Final = 128
ARGUMENT_HOMES: Final = 48


class LeftHalf(Place):
    """A single in the half of a double where singles do not live. See Note [Float registers]."""


def register_name(register: int) -> str:
    if register >= FIRST_FLOAT:
        return f"%f{register - FIRST_FLOAT}"
    return "%sp" if register == SP else "%fp" if register == FP else f"%{'goli'[register >> 3]}{register & 7}"
