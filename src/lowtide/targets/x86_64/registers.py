"""The registers: the general ones by their encodings, then the SSE ones."""

from typing import Final

from lowtide.codegen.target import Registers

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = range(16)
XMM: Final = tuple(range(16, 32))
ST0, ST1 = 32, 33  # only ever the place of a result

# No general register is set aside. Cycles of copies go through one SSE register, and copies
# from memory to memory through another.
CYCLE_SCRATCH: Final = XMM[15]
MEMORY_SCRATCH: Final = XMM[14]

INTEGER_ARGUMENTS: Final = (RDI, RSI, RDX, RCX, R8, R9)
FLOAT_ARGUMENTS: Final = XMM[:8]
STG_ARGUMENTS: Final = (R13, RBP, R12, R15, RBX, R14, RSI, RDI, R8, R9)  # BaseReg, Sp, Hp, SpLim, and R1 to R6
GHC_ARGUMENTS: Final = (*STG_ARGUMENTS[:3], *STG_ARGUMENTS[4:], R15)
VOLATILE: Final = (RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11, *XMM[:14])

REGISTERS: Final = Registers(
    order=((RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11, RBX, RBP, R14, R15, R12, R13), XMM[:14]),
    preserved=frozenset([RBX, RBP, R12, R13, R14, R15]),
    frame_pointer=RBP,
    scratch=(CYCLE_SCRATCH, CYCLE_SCRATCH),
    exception=(RAX, RDX),
)

DWARF_NUMBERS: Final = (0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15)

_NAMES: Final = {
    size: (*first.split(), *(f"r{number}{suffix}" for number in range(8, 16)))
    for size, first, suffix in [
        (1, "al cl dl bl spl bpl sil dil", "b"),
        (2, "ax cx dx bx sp bp si di", "w"),
        (4, "eax ecx edx ebx esp ebp esi edi", "d"),
        (8, "rax rcx rdx rbx rsp rbp rsi rdi", ""),
    ]
}


def register_name(register: int, size: int = 8) -> str:
    return f"%xmm{register - XMM[0]}" if register >= XMM[0] else "%" + _NAMES[size][register]
