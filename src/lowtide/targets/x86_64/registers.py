"""The registers: the general ones by their encodings, then the SSE ones."""

from typing import Final

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = range(16)
XMM: Final = tuple(range(16, 32))
ST0, ST1 = 32, 33  # only ever the place of a result

# No general register is set aside. Cycles of copies go through one SSE register, and copies
# from memory to memory through another.
CYCLE_SCRATCH: Final = XMM[15]
MEMORY_SCRATCH: Final = XMM[14]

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
