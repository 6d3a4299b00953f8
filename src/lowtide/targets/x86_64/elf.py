"""ELF for x86-64. The comments give the psABI's names for the relocations, less `R_X86_64_`."""

from typing import Final

from lowtide.ir.requests import BRANCH_TARGETS, SHADOW_STACK
from lowtide.objects.elf.format import Elf
from lowtide.objects.elf.processor import ElfProcessor

_ADDRESS_RELOCATIONS: Final = {
    "absolute64": 1,  # 64
    "absolute32": 10,  # 32
    "relative64": 24,  # PC64
    "relative32": 2,  # PC32
    "relative8": 15,  # PC8
    "call32": 4,  # PLT32
}
_SYMBOL_RELOCATIONS: Final = {
    "got32": 42,  # REX_GOTPCRELX
    "thread_descriptor32": 19,  # TLSGD
    "thread_offset_got32": 22,  # GOTTPOFF
}

ELF: Final = Elf(
    ElfProcessor(
        number=62,
        address_relocations=_ADDRESS_RELOCATIONS,
        symbol_relocations=_SYMBOL_RELOCATIONS,
        has_large_sections=True,
        protection_property=0xC0000002,  # GNU_PROPERTY_X86_FEATURE_1_AND
        protection_bits={BRANCH_TARGETS: 1, SHADOW_STACK: 2},
    )
)
