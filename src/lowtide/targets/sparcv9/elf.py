"""ELF for SPARC V9. The comments give the psABI's names for the relocations, less `R_SPARC_`."""

from typing import Final

from lowtide.objects.elf.format import Elf
from lowtide.objects.elf.processor import ElfProcessor

_ADDRESS_RELOCATIONS: Final = {
    "absolute64": 54,  # UA64
    "absolute32": 23,  # UA32
    "relative64": 46,  # DISP64
    "relative32": 6,  # DISP32
    "jump16": 40,  # WDISP16
    "jump19": 41,  # WDISP19
    "jump22": 8,  # WDISP22
    "call30": 18,  # WPLT30
}
_SYMBOL_RELOCATIONS: Final = {
    "pc22": 17,  # PC22
    "pc10": 16,  # PC10
    "gdop_hix22": 82,  # GOTDATA_OP_HIX22
    "gdop_lox10": 83,  # GOTDATA_OP_LOX10
    "gdop": 84,  # GOTDATA_OP
    "tie_hi22": 67,  # TLS_IE_HI22
    "tie_lo10": 68,  # TLS_IE_LO10
    "tie_ldx": 70,  # TLS_IE_LDX
    "tie_add": 71,  # TLS_IE_ADD
    "tgd_hi22": 56,  # TLS_GD_HI22
    "tgd_lo10": 57,  # TLS_GD_LO10
    "tgd_add": 58,  # TLS_GD_ADD
    "tgd_call": 59,  # TLS_GD_CALL
}

ELF: Final = Elf(
    ElfProcessor(
        number=43,
        address_relocations=_ADDRESS_RELOCATIONS,
        symbol_relocations=_SYMBOL_RELOCATIONS,
        implied_symbols={"tgd_call": "__tls_get_addr"},
        preamble=(".register %g2, #scratch", ".register %g3, #scratch", ".register %g7, #ignore"),
        distance_operator="%r_disp",
    )
)
