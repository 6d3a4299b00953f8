"""What a processor adds to Mach-O. A target fills it in."""

from collections.abc import Mapping
from typing import NamedTuple


class MachOProcessor(NamedTuple):
    cpu_type: int
    oldest_system: int  # the first release of macOS that runs on it
    # The type of each kind of relocation in an instruction, and whether that is relative to the instruction.
    relocations: Mapping[str, tuple[int, bool]]
    # The types of some others.
    subtractor: int  # before a plain address, to take another from it
    addend: int  # before one for an instruction, which has no room for an addend
    pointer_to_got: int
    # Compact unwind encodings.
    frameless: int  # for a function that leaves the stack alone
    see_dwarf: int
