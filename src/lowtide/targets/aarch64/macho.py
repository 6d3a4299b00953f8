"""Mach-O for AArch64. The comments give Apple's names for the relocations, less `ARM64_RELOC_`."""

from typing import Final

from lowtide.objects.macho.format import MachO
from lowtide.objects.macho.processor import MachOProcessor

MACHO: Final = MachO(
    MachOProcessor(
        cpu_type=0x0100000C,
        oldest_system=11,
        relocations={
            **dict.fromkeys(["call26", "jump26"], (2, True)),  # BRANCH26
            "page": (3, True),  # PAGE21
            **dict.fromkeys(
                ["lo12", *[f"access{bits}_lo12" for bits in (8, 16, 32, 64, 128)]], (4, False)
            ),  # PAGEOFF12
            "got_page": (5, True),  # GOT_LOAD_PAGE21
            "got_lo12": (6, False),  # GOT_LOAD_PAGEOFF12
            "tlv_page": (8, True),  # TLVP_LOAD_PAGE21
            "tlv_lo12": (9, False),  # TLVP_LOAD_PAGEOFF12
        },
        subtractor=1,
        addend=10,
        pointer_to_got=7,
        frameless=0x02000000,
        see_dwarf=0x03000000,
    )
)
