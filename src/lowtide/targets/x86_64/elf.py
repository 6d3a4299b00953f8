"""ELF for x86-64."""

from typing import Final

from lowtide.ir.requests import BRANCH_TARGETS, SHADOW_STACK
from lowtide.objects.elf.format import Elf
from lowtide.objects.elf.processor import ElfProcessor
from lowtide.targets.x86_64.elf_relocations import BY_ADDRESS, BY_SYMBOL

PROCESSOR: Final = ElfProcessor(
    number=62,
    address_relocations=BY_ADDRESS,
    symbol_relocations=BY_SYMBOL,
    has_large_sections=True,
    protection_property=0xC0000002,  # GNU_PROPERTY_X86_FEATURE_1_AND
    protection_bits={BRANCH_TARGETS: 1, SHADOW_STACK: 2},
)
ELF: Final = Elf(PROCESSOR)
