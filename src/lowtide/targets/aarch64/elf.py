"""ELF for AArch64."""

from typing import Final

from lowtide.ir.requests import BRANCH_TARGETS, SHADOW_STACK, SIGNED_RETURNS
from lowtide.objects.elf.format import Elf
from lowtide.objects.elf.processor import ElfProcessor
from lowtide.targets.aarch64.elf_relocations import BY_ADDRESS, BY_SYMBOL

ELF: Final = Elf(
    ElfProcessor(
        number=183,
        address_relocations=BY_ADDRESS,
        symbol_relocations=BY_SYMBOL,
        code_marker="$x",
        protection_property=0xC0000000,  # GNU_PROPERTY_AARCH64_FEATURE_1_AND
        protection_bits={BRANCH_TARGETS: 1, SIGNED_RETURNS: 2, SHADOW_STACK: 4},
        type_prefix="%",
    )
)
