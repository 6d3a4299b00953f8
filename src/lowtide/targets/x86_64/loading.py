"""What the JIT needs of this target: relocations, stubs and the layout of a signal's context."""

from typing import Final

from lowtide.objects.loading import Aim, Loading, Relocation, SignalContext, absolute, relative
from lowtide.targets.x86_64.elf_relocations import BY_ADDRESS, BY_SYMBOL, FOR_THREAD_SLOTS


def _stub(place: int, slot: int) -> bytes:
    """jmp *slot(%rip); ud2"""
    return b"\xff\x25" + (slot - place - 6).to_bytes(4, "little", signed=True) + b"\x0f\x0b"


_NUMBERS: Final = BY_ADDRESS | BY_SYMBOL
_RELOCATIONS: Final = {
    "absolute64": Relocation(Aim.SYMBOL, 8, absolute),
    "relative32": Relocation(Aim.SYMBOL, 4, relative),
    "call32": Relocation(Aim.CALLEE, 4, relative),
    "got32_plain": Relocation(Aim.SLOT, 4, relative),
    "absolute32": Relocation(Aim.SYMBOL, 4, absolute),
    "thread_descriptor32": Relocation(Aim.THREAD_SLOTS, 4, relative),
    "relative64": Relocation(Aim.SYMBOL, 8, relative),
    "got32_without_rex": Relocation(Aim.SLOT, 4, relative),
    "got32": Relocation(Aim.SLOT, 4, relative),
}

LOADING: Final = Loading(
    relocations={_NUMBERS[kind]: relocation for kind, relocation in _RELOCATIONS.items()},
    stub_size=8,
    stub=_stub,
    thread_relocations=FOR_THREAD_SLOTS,
    signal_context=SignalContext(program_counter=168, stack_pointer=160, first_argument=104, link_register=None),
    traps_on_division=True,
)
