"""The numbers of the registers: the general ones by their encodings, then the vector ones, then the masks."""

from typing import Final

from lowtide.codegen.abi import Registers
from lowtide.codegen.constraints import FLOAT_BANK, register_class

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = range(16)
XMM: Final = tuple(range(16, 48))  # with their ymm and zmm; only AVX-512 has the upper sixteen
K: Final = tuple(range(48, 56))
ST0, ST1 = 56, 57  # only ever the place of a result
ENCODINGS: Final = (*range(16), *range(32), *range(8))  # by register

MASK: Final = register_class(FLOAT_BANK + 1, 8, None)

# No general register is set aside. Cycles of copies go through one SSE register, and copies
# from memory to memory through another. Elsewhere both are lent: see Note [Spare registers].
CYCLE_SCRATCH: Final = XMM[15]
MEMORY_SCRATCH: Final = XMM[14]

BASE_POINTER: Final = R15  # addresses the locals of a function that both realigns its stack and moves it

DWARF_NUMBERS: Final = (0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15, *range(17, 33), *range(67, 83))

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
    if register < XMM[0]:
        return "%" + _NAMES[size][register]
    kind = "k" if register >= K[0] else "zmm" if size == 64 else "ymm" if size == 32 else "xmm"
    return f"%{kind}{ENCODINGS[register]}"


def with_avx(registers: Registers, has_avx512: bool) -> Registers:
    """Adapt an ABI's registers to a processor that has AVX.

    The frame pointer is the last to be allocated, so that it is usually free when wide spill slots need the stack
    to be aligned. No instruction can be masked by k0, which is therefore the masks' scratch register.
    """
    integers, vectors = registers.order
    integers = tuple(sorted(integers, key=lambda register: register == registers.frame_pointer))
    if not has_avx512:
        return registers._replace(order=(integers, vectors))
    return registers._replace(order=(integers, vectors + XMM[16:], K[1:]), scratch=(*registers.scratch, K[0]))
