"""What the JIT needs of this target: relocations and stubs."""

from typing import Final

from lowtide.objects.loading import Aim, Loading, Relocation, absolute, relative
from lowtide.targets.x86_64.elf_relocations import BY_ADDRESS, BY_SYMBOL, FOR_THREAD_SLOTS, IN_IMAGE


def _stub(place: int, slot: int) -> bytes:
    """jmp *slot(%rip); ud2"""
    return b"\xff\x25" + (slot - place - 6).to_bytes(4, "little", signed=True) + b"\x0f\x0b"


_NUMBERS: Final = BY_ADDRESS | BY_SYMBOL | IN_IMAGE
_RELOCATIONS: Final = {
    "absolute64": Relocation(Aim.SYMBOL, 8, absolute),
    "relative32": Relocation(Aim.SYMBOL, 4, relative),
    "call32": Relocation(Aim.CALLEE, 4, relative),
    "got32_plain": Relocation(Aim.SLOT, 4, relative),
    "absolute32": Relocation(Aim.SYMBOL, 4, absolute),
    "thread_descriptor32": Relocation(Aim.THREAD_SLOTS, 4, relative),
    "relative64": Relocation(Aim.SYMBOL, 8, relative),
    "got32_without_rex": Relocation(Aim.SLOT, 4, relative),
    "image32": Relocation(Aim.IN_IMAGE, 4, absolute),
    "got32": Relocation(Aim.SLOT, 4, relative),
}


def _lazy_entry(place: int, resolver: int) -> bytes:
    """call resolver; int3; int3; int3"""
    return b"\xe8" + (resolver - place - 5).to_bytes(4, "little", signed=True) + b"\xcc" * 3


def _resolver(function: int) -> bytes:
    """With the two return addresses and these 8 words, the stack is aligned for the call, which suits either system."""
    pushes = [b"\x50", b"\x51", b"\x52", b"\x56", b"\x57", b"\x41\x50", b"\x41\x51", b"\x41\x52"]  # rax, rcx ... r10
    pops = [push[:-1] + bytes([push[-1] + 8]) for push in reversed(pushes)]
    places = [bytes([0x44 | number << 3, 0x24, 16 * number]) for number in range(8)]  # %xmmN, and 16N(%rsp)
    return b"".join(
        [
            *pushes,
            b"\x48\x8b\x7c\x24\x40",  # mov 64(%rsp), %rdi
            b"\x48\x89\xf9",  # mov %rdi, %rcx
            b"\x48\x83\xc4\x80",  # add $-128, %rsp
            *[b"\x0f\x11" + place for place in places],  # movups
            b"\x48\x83\xec\x20",  # sub $32, %rsp
            b"\x48\xb8" + function.to_bytes(8, "little") + b"\xff\xd0",  # movabs $function, %rax; call *%rax
            b"\x48\x83\xc4\x20",  # add $32, %rsp
            b"\x49\x89\xc3",  # mov %rax, %r11
            *[b"\x0f\x10" + place for place in places],
            b"\x48\x83\xec\x80",  # sub $-128, %rsp
            *pops,
            b"\x48\x83\xc4\x08\x41\xff\xe3",  # add $8, %rsp; jmp *%r11
        ]
    )


LOADING: Final = Loading(
    relocations={_NUMBERS[kind]: relocation for kind, relocation in _RELOCATIONS.items()},
    stub_size=8,
    stub=_stub,
    empty_function=b"\xc3",
    lazy_entry=_lazy_entry,
    resolver=_resolver,
    thread_relocations=FOR_THREAD_SLOTS,
    traps_on_division=True,
)
