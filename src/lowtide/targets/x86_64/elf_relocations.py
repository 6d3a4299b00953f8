"""ELF's numbers for the kinds of relocation, which the writer and the loader share.

The comments give the psABI's names, less `R_X86_64_`.
"""

from typing import Final

BY_ADDRESS: Final = {
    "absolute64": 1,  # 64
    "absolute32": 10,  # 32
    "absolute32_signed": 11,  # 32S
    "relative64": 24,  # PC64
    "relative32": 2,  # PC32
    "relative8": 15,  # PC8
    "call32": 4,  # PLT32
}
BY_SYMBOL: Final = {
    "got32": 42,  # REX_GOTPCRELX
    "got32_plain": 9,  # GOTPCREL, which only an assembler writes, as it does the next
    "got32_without_rex": 41,  # GOTPCRELX
    "thread_descriptor32": 19,  # TLSGD
    "thread_offset_got32": 22,  # GOTTPOFF
}
IN_IMAGE: Final = {"image32": 256}  # Lowtide's own, for the unwind tables of what the JIT loads on Windows
FOR_THREAD_SLOTS: Final = (16, 17)  # DTPMOD64, DTPOFF64
