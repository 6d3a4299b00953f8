"""What the JIT needs of this target: relocations, stubs and the layout of a signal's context."""

from typing import Final

from lowtide.objects.loading import Aim, Loading, Relocation, SignalContext, absolute, relative

_DTPMOD64, _DTPOFF64 = 16, 17


def _stub(place: int, slot: int) -> bytes:
    """jmp *slot(%rip); ud2"""
    return b"\xff\x25" + (slot - place - 6).to_bytes(4, "little", signed=True) + b"\x0f\x0b"


LOADING: Final = Loading(
    relocations={
        1: Relocation(Aim.SYMBOL, 8, absolute),  # 64
        2: Relocation(Aim.SYMBOL, 4, relative),  # PC32
        4: Relocation(Aim.CALLEE, 4, relative),  # PLT32
        9: Relocation(Aim.SLOT, 4, relative),  # GOTPCREL
        10: Relocation(Aim.SYMBOL, 4, absolute),  # 32
        19: Relocation(Aim.THREAD_SLOTS, 4, relative),  # TLSGD
        24: Relocation(Aim.SYMBOL, 8, relative),  # PC64
        41: Relocation(Aim.SLOT, 4, relative),  # GOTPCRELX
        42: Relocation(Aim.SLOT, 4, relative),  # REX_GOTPCRELX
    },
    stub_size=8,
    stub=_stub,
    thread_relocations=(_DTPMOD64, _DTPOFF64),
    signal_context=SignalContext(program_counter=168, stack_pointer=160, first_argument=104, link_register=None),
    traps_on_division=True,
)
