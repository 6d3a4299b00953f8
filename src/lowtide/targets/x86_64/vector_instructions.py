"""The instructions on packed values, which importing this adds to the others.

A spill slot is aligned, as their memory operands must be.
"""

from typing import Final

from lowtide.codegen.machine import COMMUTES
from lowtide.targets.x86_64.instructions import declare

_BINARY: Final = "vec:0 = vec vec:slot"
_UNARY: Final = "vec = vec:slot"


def _packed(listing: str, traits: int = 0, prefix: str = "66 0F", operands: str = _BINARY) -> None:
    """Declare instructions from a listing, which has each mnemonic and its opcode."""
    words = listing.split()
    for name, opcode in zip(words[::2], words[1::2], strict=True):
        declare(name.upper(), name + " {m}, {d}", f"{prefix} {opcode} /d", operands, traits)


_packed("paddb FC paddw FD paddd FE paddq D4 pmullw D5 pmuludq F4 pand DB por EB pxor EF", COMMUTES)
_packed("pcmpeqb 74 pcmpeqw 75 pcmpeqd 76 pminsw EA pmaxsw EE pminub DA pmaxub DE addpd 58 mulpd 59", COMMUTES)
_packed("paddsb EC paddsw ED paddusb DC paddusw DD pavgb E0 pavgw E3", COMMUTES)
_packed("pmulhw E5 pmulhuw E4 pmaddwd F5 psadbw F6", COMMUTES)
_packed("psubb F8 psubw F9 psubd FA psubq FB psubsb E8 psubsw E9 psubusb D8 psubusw D9 pandn DF")
_packed("pcmpgtb 64 pcmpgtw 65 pcmpgtd 66 packsswb 63 packssdw 6B packuswb 67 subpd 5C minpd 5D divpd 5E maxpd 5F")
_packed("punpcklbw 60 punpcklwd 61 punpckldq 62 punpckhbw 68 punpckhwd 69 punpckhdq 6A punpckhqdq 6D")
_packed("psllw F1 pslld F2 psllq F3 psrlw D1 psrld D2 psrlq D3 psraw E1 psrad E2")
_packed("sqrtpd 51 cvtpd2ps 5A cvttpd2dq E6 cvtps2dq 5B", operands=_UNARY)
_packed("cvtpd2dq E6", prefix="F2 0F", operands=_UNARY)
_packed("addps 58 mulps 59", COMMUTES, "0F")
_packed("subps 5C minps 5D divps 5E maxps 5F", prefix="0F")
_packed("sqrtps 51 cvtps2pd 5A cvtdq2ps 5B", prefix="0F", operands=_UNARY)
_packed("cvtdq2pd E6 cvttps2dq 5B", prefix="F3 0F", operands=_UNARY)
_packed("movss 10", prefix="F3 0F", operands="vec:0 = vec vec")  # from a register, it keeps the other lanes
_packed("pmulld 40 pcmpeqq 29", COMMUTES, "66 0F 38")
_packed("pminsb 38 pminsd 39 pminuw 3A pminud 3B pmaxsb 3C pmaxsd 3D pmaxuw 3E pmaxud 3F", COMMUTES, "66 0F 38")
_packed("pshufb 00 pcmpgtq 37", prefix="66 0F 38")
for _name, _digit, _widths in (("psrl", 2, "wdq"), ("psra", 4, "wd"), ("psll", 6, "wdq")):
    for _opcode, _width in enumerate(_widths, 0x71):
        _template = _name + _width + " {i}, {m}"
        declare(f"{_name}{_width}".upper() + "_i", _template, f"66 0F {_opcode:02X} /{_digit} ib", "vec:0 = vec")
declare("PSRLDQ_i", "psrldq {i}, {m}", "66 0F 73 /3 ib", "vec:0 = vec")
declare("PSLLDQ_i", "pslldq {i}, {m}", "66 0F 73 /7 ib", "vec:0 = vec")
declare("PSHUFLW", "pshuflw {i}, {m}, {d}", "F2 0F 70 /d ib", _UNARY)
declare("PSHUFHW", "pshufhw {i}, {m}, {d}", "F3 0F 70 /d ib", _UNARY)
declare("SHUFPS", "shufps {i}, {m}, {d}", "0F C6 /d ib", _BINARY)
declare("CMPPS", "cmpps {i}, {m}, {d}", "0F C2 /d ib", _BINARY)
declare("CMPPD", "cmppd {i}, {m}, {d}", "66 0F C2 /d ib", _BINARY)
declare("PEXTRW", "pextrw {i}, {m}, {d:4}", "66 0F C5 /d ib", "int = vec")
declare("PMOVMSKB", "pmovmskb {m}, {d:4}", "66 0F D7 /d", "int = vec")
declare("MOVMSKPS", "movmskps {m}, {d:4}", "0F 50 /d", "int = vec")
declare("MOVMSKPD", "movmskpd {m}, {d:4}", "66 0F 50 /d", "int = vec")
