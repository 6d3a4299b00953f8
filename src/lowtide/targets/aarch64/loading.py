"""What the JIT needs of this target: relocations, stubs and the layout of a signal's context."""

import struct
from collections.abc import Callable
from typing import Final

from lowtide.ir.arithmetic import fits_signed
from lowtide.objects.loading import Aim, Loading, Relocation, SignalContext, absolute, relative

_TLSDESC: Final = 1031

Fill = Callable[[memoryview, int, int], None]


def _insert(field: memoryview, bits: int) -> None:
    field[:] = (int.from_bytes(field, "little") | bits).to_bytes(4, "little")


def _fitted(distance: int, width: int) -> int:
    if not fits_signed(distance, width):
        raise OverflowError
    return distance & (1 << width) - 1


def _page(field: memoryview, destination: int, place: int) -> None:
    pages = _fitted((destination >> 12) - (place >> 12), 21)
    _insert(field, (pages & 3) << 29 | pages >> 2 << 5)


def _within_page(size: int) -> Fill:
    return lambda field, destination, _: _insert(field, (destination & 0xFFF) // size << 10)


def _branch(width: int, shift: int) -> Fill:
    return lambda field, destination, place: _insert(field, _fitted(destination - place >> 2, width) << shift)


def _stub(place: int, slot: int) -> bytes:
    """adrp x16, slot; ldr x16, [x16, :lo12:slot]; br x16"""
    code = memoryview(bytearray(struct.pack("<III", 0x90000010, 0xF9400210, 0xD61F0200)))
    _page(code[:4], slot, place)
    _within_page(8)(code[4:8], slot, place)
    return bytes(code)


LOADING: Final = Loading(
    relocations={
        257: Relocation(Aim.SYMBOL, 8, absolute),  # ABS64
        258: Relocation(Aim.SYMBOL, 4, absolute),  # ABS32
        260: Relocation(Aim.SYMBOL, 8, relative),  # PREL64
        261: Relocation(Aim.SYMBOL, 4, relative),  # PREL32
        275: Relocation(Aim.SYMBOL, 4, _page),  # ADR_PREL_PG_HI21
        277: Relocation(Aim.SYMBOL, 4, _within_page(1)),  # ADD_ABS_LO12_NC
        278: Relocation(Aim.SYMBOL, 4, _within_page(1)),  # LDST8_ABS_LO12_NC
        279: Relocation(Aim.CALLEE, 4, _branch(14, 5)),  # TSTBR14
        280: Relocation(Aim.CALLEE, 4, _branch(19, 5)),  # CONDBR19
        282: Relocation(Aim.CALLEE, 4, _branch(26, 0)),  # JUMP26
        283: Relocation(Aim.CALLEE, 4, _branch(26, 0)),  # CALL26
        284: Relocation(Aim.SYMBOL, 4, _within_page(2)),  # LDST16_ABS_LO12_NC
        285: Relocation(Aim.SYMBOL, 4, _within_page(4)),  # LDST32_ABS_LO12_NC
        286: Relocation(Aim.SYMBOL, 4, _within_page(8)),  # LDST64_ABS_LO12_NC
        299: Relocation(Aim.SYMBOL, 4, _within_page(16)),  # LDST128_ABS_LO12_NC
        311: Relocation(Aim.SLOT, 4, _page),  # ADR_GOT_PAGE
        312: Relocation(Aim.SLOT, 4, _within_page(8)),  # LD64_GOT_LO12_NC
        562: Relocation(Aim.THREAD_SLOTS, 4, _page),  # TLSDESC_ADR_PAGE21
        563: Relocation(Aim.THREAD_SLOTS, 4, _within_page(8)),  # TLSDESC_LD64_LO12
        564: Relocation(Aim.THREAD_SLOTS, 4, _within_page(1)),  # TLSDESC_ADD_LO12
        569: Relocation(Aim.THREAD_SLOTS, 0, lambda field, destination, place: None),  # TLSDESC_CALL, a mere mark
    },
    stub_size=12,
    stub=_stub,
    thread_relocations=(_TLSDESC,),
    signal_context=SignalContext(program_counter=440, stack_pointer=432, first_argument=184, link_register=424),
    traps_on_division=False,
)
