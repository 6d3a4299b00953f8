"""The registers. The zero register and the stack pointer share an encoding, but not a number here."""

from typing import Final

X: Final = tuple(range(31))
FP, LR, ZR, SP = 29, 30, 31, 32
V: Final = tuple(range(64, 96))  # these are their DWARF numbers too

RESULT_ADDRESS: Final = X[8]
ADDRESS_SCRATCH: Final = X[16]  # dead by the end of each macro
CYCLE_SCRATCH: Final = X[17]
MEMORY_SCRATCH: Final = V[30]

HALF_PRESERVED: Final = V[8:16]  # a callee keeps only their low 64 bits

DWARF_SP: Final = 31


def register_name(register: int, size: int, view: str = "") -> str:
    """Spell a register at a size, or in a view: a letter, such as `w` or `d`, or an arrangement, such as `.8b`.

    The view `.T` is all the lanes of that size, `.H` half of them, `.W` all those of twice the size, and `.L`
    what comes before the number of one.
    """
    if register >= V[0]:
        number, letter = register - V[0], "bhsdq"[size.bit_length() - 1]
        if view.isupper():
            wider = f".{8 // size}{'hsdqq'[size.bit_length() - 1]}"
            views = {".T": f".{16 // size}{letter}", ".H": f".{8 // size}{letter}", ".W": wider, ".L": f".{letter}"}
            view = views[view]
        return f"v{number}{view}" if view.startswith(".") else f"{view or letter}{number}"
    letter = view or ("x" if size == 8 else "w")
    if register == SP:
        return "sp" if letter == "x" else "wsp"
    return f"{letter}{'zr' if register == ZR else register}"
