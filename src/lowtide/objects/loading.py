"""How a target describes, to the loader, the linker's work that it takes over."""

from collections.abc import Callable, Mapping
from enum import Enum
from typing import NamedTuple


class Aim(Enum):
    """What a relocated field points at."""

    SYMBOL = "the symbol itself"
    CALLEE = "the symbol, or a stub that jumps to it"
    IN_IMAGE = "the same, as a distance from the start of the image"
    SLOT = "a word that holds the symbol's address"
    THREAD_SLOTS = "two words that lead to this thread's copy of the symbol"


class Relocation(NamedTuple):
    """How the loader applies one kind of relocation.

    `fill(field, destination, place)` raises OverflowError if the field, which is at `place`, cannot reach.
    """

    aim: Aim
    size: int
    fill: Callable[[memoryview, int, int], None]


class Loading(NamedTuple):
    """A target that can host the JIT has one of these, as `LOADING` in its `loading` module."""

    relocations: Mapping[int, Relocation]  # by ELF number
    stub_size: int
    stub: Callable[[int, int], bytes]  # code for the first address, which jumps through the word at the second
    thread_relocations: tuple[int, ...]  # the dynamic ones that fill thread slots, starting at successive words
    traps_on_division: bool  # by zero, and of the least integer by -1
    empty_function: bytes
    # For functions that are compiled at their first call. The code at the first address is 8 bytes, and goes to the
    # second, which has the code that `resolver` gives. That saves every argument, calls the function at its own
    # argument with some address within those 8 bytes, and goes on to the address that it gets back.
    lazy_entry: Callable[[int, int], bytes]
    resolver: Callable[[int], bytes]


def absolute(field: memoryview, destination: int, place: int) -> None:
    field[:] = (destination % (1 << 64)).to_bytes(len(field), "little")


def relative(field: memoryview, destination: int, place: int) -> None:
    field[:] = (destination - place).to_bytes(len(field), "little", signed=True)
