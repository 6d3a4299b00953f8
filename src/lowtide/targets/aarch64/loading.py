"""What the JIT needs of this target: relocations and stubs."""

import struct
from collections.abc import Callable
from typing import Final

from lowtide.ir.arithmetic import fits_signed
from lowtide.objects.loading import Aim, Loading, Relocation, absolute, relative
from lowtide.targets.aarch64.elf_relocations import BY_ADDRESS, BY_SYMBOL, FOR_THREAD_SLOTS

Fill = Callable[[memoryview, int, int], None]


def _insert(field: memoryview, bits: int) -> None:
    """Set some bits of an instruction."""
    field[:] = (int.from_bytes(field, "little") | bits).to_bytes(4, "little")


def _displacement(distance: int, width: int) -> int:
    """A signed distance as a field of so many bits. One that does not fit is an OverflowError."""
    if not fits_signed(distance, width):
        raise OverflowError
    return distance & (1 << width) - 1


def _nearby(field: memoryview, destination: int, place: int) -> None:
    """Fill in an `adr`."""
    distance = _displacement(destination - place, 21)
    _insert(field, (distance & 3) << 29 | distance >> 2 << 5)


def _page(field: memoryview, destination: int, place: int) -> None:
    """Fill in an `adrp`, which counts pages from its own."""
    _nearby(field, destination >> 12, place >> 12)


def _within_page(size: int) -> Fill:
    """The way to fill in an offset within a page, which an access scales by its size."""
    return lambda field, destination, _: _insert(field, (destination & 0xFFF) // size << 10)


def _branch(width: int, shift: int) -> Fill:
    return lambda field, destination, place: _insert(field, _displacement(destination - place >> 2, width) << shift)


def _stub(place: int, slot: int) -> bytes:
    """The code that jumps through a slot: `adrp x16, slot; ldr x16, [x16, :lo12:slot]; br x16`."""
    code = memoryview(bytearray(struct.pack("<III", 0x90000010, 0xF9400210, 0xD61F0200)))
    _page(code[:4], slot, place)
    _within_page(8)(code[4:8], slot, place)
    return bytes(code)


_NUMBERS: Final = BY_ADDRESS | BY_SYMBOL
_RELOCATIONS: Final = {
    "absolute64": Relocation(Aim.SYMBOL, 8, absolute),
    "absolute32": Relocation(Aim.SYMBOL, 4, absolute),
    "relative64": Relocation(Aim.SYMBOL, 8, relative),
    "relative32": Relocation(Aim.SYMBOL, 4, relative),
    "literal19": Relocation(Aim.SYMBOL, 4, _branch(19, 5)),
    "nearby21": Relocation(Aim.SYMBOL, 4, _nearby),
    "page": Relocation(Aim.SYMBOL, 4, _page),
    "lo12": Relocation(Aim.SYMBOL, 4, _within_page(1)),
    "access8_lo12": Relocation(Aim.SYMBOL, 4, _within_page(1)),
    "jump14": Relocation(Aim.CALLEE, 4, _branch(14, 5)),
    "jump19": Relocation(Aim.CALLEE, 4, _branch(19, 5)),
    "jump26": Relocation(Aim.CALLEE, 4, _branch(26, 0)),
    "call26": Relocation(Aim.CALLEE, 4, _branch(26, 0)),
    "access16_lo12": Relocation(Aim.SYMBOL, 4, _within_page(2)),
    "access32_lo12": Relocation(Aim.SYMBOL, 4, _within_page(4)),
    "access64_lo12": Relocation(Aim.SYMBOL, 4, _within_page(8)),
    "access128_lo12": Relocation(Aim.SYMBOL, 4, _within_page(16)),
    "got_page": Relocation(Aim.SLOT, 4, _page),
    "got_lo12": Relocation(Aim.SLOT, 4, _within_page(8)),
    "tlsdesc_page": Relocation(Aim.THREAD_SLOTS, 4, _page),
    "tlsdesc_load_lo12": Relocation(Aim.THREAD_SLOTS, 4, _within_page(8)),
    "tlsdesc_lo12": Relocation(Aim.THREAD_SLOTS, 4, _within_page(1)),
    "tlsdesc_call": Relocation(Aim.THREAD_SLOTS, 0, lambda field, destination, place: None),
}


def _lazy_entry(place: int, resolver: int) -> bytes:
    """adr x17, .; b resolver"""
    return struct.pack("<II", 0x10000011, 0x14000000 | (resolver - (place + 4)) >> 2)


def _resolver(function: int) -> bytes:
    words = [(0, 1), (2, 3), (4, 5), (6, 7), (8, 30)]
    pairs = [(0xA9BF03E0, 0xA8C103E0, first | second << 10) for first, second in words]  # stp and ldp, through sp
    pairs += [(0xADBF03E0, 0xACC103E0, first | first + 1 << 10) for first in range(0, 8, 2)]  # of q0 to q7
    code = [
        *[push | registers for push, _, registers in pairs],
        0xAA1103E0,  # mov x0, x17
        *[0xF2800010 | part << 21 | (function >> 16 * part & 0xFFFF) << 5 for part in range(4)],  # movk x16
        0xD63F0200,  # blr x16
        0xAA0003F0,  # mov x16, x0
        *[pop | registers for _, pop, registers in reversed(pairs)],
        0xD61F0200,  # br x16
    ]
    return struct.pack(f"<{len(code)}I", *code)


LOADING: Final = Loading(
    relocations={_NUMBERS[kind]: relocation for kind, relocation in _RELOCATIONS.items()},
    stub_size=12,
    stub=_stub,
    empty_function=struct.pack("<I", 0xD65F03C0),
    lazy_entry=_lazy_entry,
    resolver=_resolver,
    thread_relocations=FOR_THREAD_SLOTS,
    traps_on_division=False,
)
