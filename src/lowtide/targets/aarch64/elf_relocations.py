"""ELF's numbers for the kinds of relocation, which the writer and the loader share.

The comments give the psABI's names, less `R_AARCH64_`.
"""

from typing import Final

BY_ADDRESS: Final = {
    "absolute64": 257,  # ABS64
    "absolute32": 258,  # ABS32
    "relative64": 260,  # PREL64
    "relative32": 261,  # PREL32
    "literal19": 273,  # LD_PREL_LO19, which only an assembler writes, as it does the next
    "nearby21": 274,  # ADR_PREL_LO21
    "page": 275,  # ADR_PREL_PG_HI21
    "lo12": 277,  # ADD_ABS_LO12_NC
    "access8_lo12": 278,  # LDST8_ABS_LO12_NC
    "access16_lo12": 284,  # LDST16_ABS_LO12_NC
    "access32_lo12": 285,  # LDST32_ABS_LO12_NC
    "access64_lo12": 286,  # LDST64_ABS_LO12_NC
    "access128_lo12": 299,  # LDST128_ABS_LO12_NC
    "jump14": 279,  # TSTBR14
    "jump19": 280,  # CONDBR19
    "jump26": 282,  # JUMP26
    "call26": 283,  # CALL26
}
BY_SYMBOL: Final = {
    "got_page": 311,  # ADR_GOT_PAGE
    "got_lo12": 312,  # LD64_GOT_LO12_NC
    "gottprel_page": 541,  # TLSIE_ADR_GOTTPREL_PAGE21
    "gottprel_lo12": 542,  # TLSIE_LD64_GOTTPREL_LO12_NC
    "tlsdesc_page": 562,  # TLSDESC_ADR_PAGE21
    "tlsdesc_load_lo12": 563,  # TLSDESC_LD64_LO12
    "tlsdesc_lo12": 564,  # TLSDESC_ADD_LO12
    "tlsdesc_call": 569,  # TLSDESC_CALL
}
FOR_THREAD_SLOTS: Final = (1031,)  # TLSDESC
