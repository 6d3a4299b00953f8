"""The STG machine's registers, and where arguments travel.

Some are in the target's registers whenever control passes between procedures. The rest are fields of
the table that `BaseReg` points at, where GHC's runtime has them.
"""

from collections.abc import Sequence
from typing import Final

from lowtide.frontends.cmm.expressions import DOUBLE, FLOAT, POINTER, WORD, Expression, Global, Load, Type, offset

BASE: Final = Global(WORD, "BaseReg")
SP: Final = Global(WORD, "Sp")
HP: Final = Global(WORD, "Hp")
SP_LIMIT: Final = Global(WORD, "SpLim")
ALWAYS_PASSED: Final = (BASE, SP, HP, SP_LIMIT)

WORDS: Final = tuple(Global(POINTER, f"R{number}") for number in range(1, 7))
# A float and the double of the same number are two views of one register.
FLOATS: Final = tuple(Global(FLOAT, f"F{number}") for number in range(1, 7))
DOUBLES: Final = tuple(Global(DOUBLE, f"D{number}") for number in range(1, 7))

HP_LIMIT: Final = Global(WORD, "HpLim")
HP_ALLOCATED: Final = Global(WORD, "HpAlloc")  # what the heap check that failed had asked for
CURRENT_THREAD: Final = Global(POINTER, "CurrentTSO")
CURRENT_NURSERY: Final = Global(WORD, "CurrentNursery")

TABLE_OFFSETS: Final = {
    **{Global(POINTER, f"R{number}"): 8 * (number - 1) for number in range(7, 11)},
    Global(WORD, "L1"): 824,
    HP_LIMIT: 856,
    Global(WORD, "CCCS"): 864,
    CURRENT_THREAD: 872,
    CURRENT_NURSERY: 888,
    HP_ALLOCATED: 904,
}
GLOBALS: Final = {register.name: register for register in (*ALWAYS_PASSED, *WORDS, *FLOATS, *DOUBLES, *TABLE_OFFSETS)}

# Where a thunk, and a function, go when a check at their entry fails.
COLLECT_FOR_THUNK: Final[Expression] = Load(WORD, offset(BASE, -16))
COLLECT_FOR_FUNCTION: Final[Expression] = Load(WORD, offset(BASE, -8))

# Lowtide's own runtime has a word that C sets, by `lowtide_interrupt`, to end the run as soon as it returns.
INTERRUPTION_OFFSET: Final = 896
YOUNG_START_OFFSET: Final = 992  # these two give the addresses of its young objects
YOUNG_SIZE_OFFSET: Final = 1000

RESERVED_STACK_WORDS: Final = 21  # below `SpLim`, for the way to the collector


def argument_registers(types: Sequence[Type]) -> list[Global]:
    """The registers of the first arguments or results. From the first that finds none, all go on the stack."""
    registers: list[Global] = []
    used = [0, 0]
    for type_ in types:
        bank = FLOATS if type_ is FLOAT else DOUBLES if type_ is DOUBLE else WORDS
        if used[type_.is_float] == len(bank):
            break
        registers.append(bank[used[type_.is_float]])
        used[type_.is_float] += 1
    return registers
