"""The scalar instructions, each declared once: its name, its text, its bytes, its operands and its traits.

`encoding` explains the text and the bytes, and `lowtide.codegen.constraints` the operands. A name that ends
in `_i` has an immediate, and one in `_m` changes memory.
"""

from typing import Final

from lowtide.codegen.machine import BRANCHES, CALLS, COMMUTES, LEAVES, REMATERIALISES
from lowtide.targets.x86_64.encoding import BROADCASTS, EVEX, LEGACY, PACKED, SETS_FLAGS, VEX, WORD
from lowtide.targets.x86_64.forms import AVX_FORMS, EVERY_ENCODING, FORMS, declare, declare_sse
from lowtide.targets.x86_64.registers import R10, R11, RSP, XMM, K

__all__ = ["AVX_FORMS", "FORMS"]  # which are complete once this module has run

_FUSED: Final = {
    "fmadd231": "B9",
    "fmsub231": "BB",
    "fnmadd231": "BD",
    "fmadd213": "A9",
    "fmsub213": "AB",
    "fnmadd213": "AD",
}


def _arithmetic(name: str, digit: int, commutes: int) -> None:
    text, traits = name.lower() + "{s} ", SETS_FLAGS | WORD
    declare(name, text + "{m}, {d}", f"S {8 * digit + 2:02X}+w /d", "int:0 = int int:slot", traits | commutes)
    declare(name + "_i", text + "{i}, {m}", f"S 80+x /{digit} iz", "int:0 = int", traits)
    declare(name + "_m", text + "{u}, {m}", f"S {8 * digit:02X}+w /u", "int", SETS_FLAGS)
    declare(name + "_mi", text + "{i}, {m}", f"S 80+x /{digit} iz", traits=SETS_FLAGS)


def _with_carry(name: str, digit: int, commutes: int) -> None:
    text, traits = name.lower() + "{s} ", SETS_FLAGS | WORD
    declare(name, text + "{m}, {d}", f"S {8 * digit + 3:02X} /d", "int:0 = int int:slot", traits | commutes)
    declare(name + "_i", text + "{i}, {m}", f"S 80+x /{digit} iz", "int:0 = int", traits)


def _shift(name: str, digit: int) -> None:
    text = name.lower() + "{s} "
    declare(name, text + "%cl, {d}", f"S D3 /{digit}", "int:0 = int rcx", SETS_FLAGS | WORD)
    declare(name + "_i", text + "{i}, {m}", f"S C1 /{digit} ib", "int:0 = int", SETS_FLAGS | WORD)


def _sse(name: str, template: str, encoding: str, operands: str, traits: int = 0) -> None:
    declare_sse(name, template, encoding, operands, traits | EVERY_ENCODING)


def _scalar(name: str, opcode: str, traits: int = 0) -> None:
    template = name.lower() + "s{f} {m}, {u}, {d}"
    _sse("F" + name, template, f"F 0F {opcode} NDS /d", "float = float float:slot", traits)


# Moves.
declare("MOV", "mov{s} {m}, {d}", "S 8B /d", "int = int:slot", WORD)
declare("MOV_m", "mov{s} {u}, {m}", "S 88+w /u", "int")
declare("MOV_mi", "mov{s} {i}, {m}", "S C6+w /0 iz")
declare("MOV_unsigned", "movl {i}, {d:4}", "B8+d id", "int =", REMATERIALISES)
declare("MOV_signed", "movq {i}, {d:8}", "W C7 /0 id", "int =", REMATERIALISES)
declare("MOV_long", "movabsq {i}, {d:8}", "W B8+d iq", "int =", REMATERIALISES)
declare("MOV_symbol", "movl {a}, {d:4}", "B8+d ia", "int =", REMATERIALISES)
declare("MOV_m_symbol", "movq {a}, {m:8}", "W C7 /0 ia")
declare("MOV_got", "movq {m}, {d:8}", "W 8B /d", "int =", REMATERIALISES)
declare("MOVZX8", "movzbl {m:1}, {d:4}", "0F B6 /d", "int = int:slot")
declare("MOVZX16", "movzwl {m:2}, {d:4}", "0F B7 /d", "int = int:slot")
declare("MOVSX8", "movsb{s} {m:1}, {d}", "S 0F BE /d", "int = int:slot", WORD)
declare("MOVSX16", "movsw{s} {m:2}, {d}", "S 0F BF /d", "int = int:slot", WORD)
declare("MOVSX32", "movslq {m:4}, {d:8}", "W 63 /d", "int = int:slot")
declare("LEA", "lea{s} {m}, {d}", "S 8D /d", "int =", REMATERIALISES | WORD)
declare("CMOV", "cmov{c} {m}, {d}", "S 0F 40+c /d", "int:0 = int int:slot", WORD)
declare("PUSH", "pushq {u:8}", "50+u", "int")
declare("POP", "popq {d:8}", "58+d", "int =")

# Integers.
_arithmetic("ADD", 0, COMMUTES)
_arithmetic("OR", 1, COMMUTES)
_arithmetic("AND", 4, COMMUTES)
_arithmetic("SUB", 5, 0)
_arithmetic("XOR", 6, COMMUTES)
# These two are for sums whose flags are read: they never become `lea`.
declare("ADD_flags", "add{s} {m}, {d}", "S 03 /d", "int:0 = int int:slot", SETS_FLAGS | WORD | COMMUTES)
declare("ADD_flags_i", "add{s} {i}, {m}", "S 80+x /0 iz", "int:0 = int", SETS_FLAGS | WORD)
_with_carry("ADC", 2, COMMUTES)
_with_carry("SBB", 3, 0)
_shift("ROL", 0)
_shift("ROR", 1)
_shift("SHL", 4)
_shift("SHR", 5)
_shift("SAR", 7)
declare("ROL_narrow", "rol{s} {i}, {m}", "S C0+w /0 ib", "int:0 = int", SETS_FLAGS)
declare("INC", "inc{s} {m}", "S FE+w /0", "int:0 = int", SETS_FLAGS | WORD)
declare("DEC", "dec{s} {m}", "S FE+w /1", "int:0 = int", SETS_FLAGS | WORD)
declare("NOT", "not{s} {m}", "S F7 /2", "int:0 = int", WORD)
declare("NEG", "neg{s} {m}", "S F7 /3", "int:0 = int", SETS_FLAGS | WORD)
declare("IMUL", "imul{s} {m}, {d}", "S 0F AF /d", "int:0 = int int:slot", SETS_FLAGS | WORD | COMMUTES)
declare("IMUL_i", "imul{s} {i}, {m}, {d}", "S 68+x /d iz", "int = int:slot", SETS_FLAGS | WORD)
declare("MUL_wide", "mul{s} {m}", "S F7 /4", "rax rdx = rax int:slot", SETS_FLAGS)
declare("IMUL_wide", "imul{s} {m}", "S F7 /5", "rax rdx = rax int:slot", SETS_FLAGS)
declare("DIV", "div{s} {m}", "S F7 /6", "rax rdx = rax rdx int:slot", SETS_FLAGS)
declare("IDIV", "idiv{s} {m}", "S F7 /7", "rax rdx = rax rdx int:slot", SETS_FLAGS)
declare("BSF", "rep bsf{s} {m}, {d}", "F3 S 0F BC /d", "int = int:slot", SETS_FLAGS)  # tzcnt, where there is one
declare("BSR", "bsr{s} {m}, {d}", "S 0F BD /d", "int = int:slot", SETS_FLAGS)
# Given zero, every x86-64 processor leaves these two's destination as it was.
declare("BSF_or", "rep bsf{s} {m}, {d}", "F3 S 0F BC /d", "int:0 = int int:slot", SETS_FLAGS)
declare("BSR_or", "bsr{s} {m}, {d}", "S 0F BD /d", "int:0 = int int:slot", SETS_FLAGS)
declare("BSWAP", "bswap {d}", "S 0F C8+d", "int:0 = int")

# What later processors add.
declare("POPCNT", "popcnt{s} {m}, {d}", "F3 S 0F B8 /d", "int = int:slot", SETS_FLAGS)
declare("LZCNT", "lzcnt{s} {m}, {d}", "F3 S 0F BD /d", "int = int:slot", SETS_FLAGS)
declare("ANDN", "andn{s} {m}, {u}, {d}", "S 0F 38 F2 NDS /d", "int = int int:slot", VEX | SETS_FLAGS)
declare("BLSR", "blsr{s} {m}, {d}", "S 0F 38 F3 NDD /1", "int = int:slot", VEX | SETS_FLAGS)
declare("BLSI", "blsi{s} {m}, {d}", "S 0F 38 F3 NDD /3", "int = int:slot", VEX | SETS_FLAGS)
declare("BZHI", "bzhi{s} {u}, {m}, {d}", "S 0F 38 F5 NDS /d", "int = int int:slot", VEX | SETS_FLAGS)
declare("RORX", "rorx{s} {i}, {m}, {d}", "F2 S 0F 3A F0 /d ib", "int = int:slot", VEX)
declare("PDEP", "pdep{s} {m}, {u}, {d}", "F2 S 0F 38 F5 NDS /d", "int = int int:slot", VEX)
declare("PEXT", "pext{s} {m}, {u}, {d}", "F3 S 0F 38 F5 NDS /d", "int = int int:slot", VEX)
for _name, _prefix in (("shlx", "66"), ("shrx", "F2"), ("sarx", "F3")):
    _encoding = _prefix + " S 0F 38 F7 NDS /d"
    declare(_name.upper(), _name + "{s} {u}, {m}, {d}", _encoding, "int = int int:slot", VEX | WORD)
for _name, _opcode in _FUSED.items():
    for _kind, _prefix, _size in (("ss", "66", 4), ("sd", "66 W", 8)):
        _template = f"{_name}{_kind} {{m:{_size}}}, {{v}}, {{d}}"
        _encoding = f"{_prefix} 0F 38 {_opcode} DDS /d"
        declare_sse((_name + _kind).upper(), _template, _encoding, "float:0 = float float float:slot", VEX | EVEX)
_sse("ROUNDSS", "roundss|rndscaless {i}, {m:4}, {u}, {d}", "66 0F 3A 0A NDS /d ib", "float = float float")
_sse("ROUNDSD", "roundsd|rndscalesd {i}, {m:8}, {u}, {d}", "66 EW 0F 3A 0B NDS /d ib", "float = float float")
declare_sse("FROM_HALF", "cvtph2ps {m}, {d}", "66 0F 38 13 /d", "float = float", VEX | EVEX)
declare_sse("TO_HALF", "cvtps2ph {i}, {u}, {d}", "66 0F 3A 1D /u ib", "float = float", VEX | EVEX)
declare("VZEROUPPER", "vzeroupper", "C5 F8 77")

# Comparisons.
declare("CMP", "cmp{s} {m}, {u}", "S 3A+w /u", "int int:slot", SETS_FLAGS)
declare("CMP_i", "cmp{s} {i}, {m}", "S 80+x /7 iz", "int:slot", SETS_FLAGS)
declare("TEST", "test{s} {u}, {m}", "S 84+w /u", "int int:slot", SETS_FLAGS)
declare("TEST_i", "test{s} {i}, {m}", "S F6+w /0 iz", "int:slot", SETS_FLAGS)
declare("BT", "bt{s} {u}, {m}", "S 0F A3 /u", "int int", SETS_FLAGS | WORD)
declare("BT_i", "bt{s} {i}, {m}", "S 0F BA /4 ib", "int", SETS_FLAGS | WORD)
declare("SET", "set{c} {d:1}", "0F 90+c /0", "int =")

# Scalar floats, and moves of whole vector registers.
_sse("FMOV", "movaps {m}, {d}", "0F 28 /d", "vec = vec", PACKED)
_sse("FLOAD", "movs{f} {m}, {d}", "F 0F 10 /d", "float =")
_sse("FLOAD_pool", "movs{f} {m}, {d}", "F 0F 10 /d", "float =", REMATERIALISES)
_sse("FSTORE", "movs{f} {u}, {m}", "F 0F 11 /u", "float")
_sse("VLOAD", "movups {m}, {d}", "0F 10 /d", "vec =", PACKED)
_sse("VLOAD_pool", "movaps {m}, {d}", "0F 28 /d", "vec =", PACKED | REMATERIALISES)
_sse("VSTORE", "movups {u}, {m}", "0F 11 /u", "vec/1", PACKED)
_sse("FZERO", "xorps {d}, {d}, {d}", "0F 57 NDD /d", "float =", REMATERIALISES)
_sse("TO_SSE32", "movd {m:4}, {d}", "66 0F 6E /d", "float = int")
_sse("TO_SSE64", "movq {m:8}, {d}", "66 W 0F 6E /d", "float = int")
_sse("FROM_SSE32", "movd {u}, {d:4}", "66 0F 7E /u", "int = float")
_sse("FROM_SSE64", "movq {u}, {d:8}", "66 W 0F 7E /u", "int = float")
_sse("PUNPCKLQDQ", "punpcklqdq {m}, {u}, {d}", "66 0F 6C NDS /d lane=8", "vec = vec vec:slot", PACKED | BROADCASTS)
_sse("SHUFFLE", "pshufd {i}, {m}, {d}", "66 0F 70 /d ib lane=4", "vec = vec:slot", PACKED | BROADCASTS)
declare_sse("ONES", "pcmpeqd {d}, {d}, {d}", "66 0F 76 NDD /d", "vec =", LEGACY | VEX | PACKED | REMATERIALISES)
_scalar("ADD", "58", COMMUTES)
_scalar("MUL", "59", COMMUTES)
_scalar("SUB", "5C")
_scalar("MIN", "5D")
_scalar("DIV", "5E")
_scalar("MAX", "5F")
_sse("FSQRT", "sqrts{f} {m}, {u}, {d}", "F 0F 51 NDS /d", "float = float")
_sse("FAND", "andps {m:16}, {u}, {d}", "0F 54 NDS /d", "float = float float", COMMUTES)
_sse("FANDN", "andnps {m:16}, {u}, {d}", "0F 55 NDS /d", "float = float float")
_sse("FOR", "orps {m:16}, {u}, {d}", "0F 56 NDS /d", "float = float float", COMMUTES)
_sse("FXOR", "xorps {m:16}, {u}, {d}", "0F 57 NDS /d", "float = float float", COMMUTES)
declare_sse("FTEST", "cmps{f} {i}, {m}, {u}, {d}", "F 0F C2 NDS /d ib", "float = float float:slot", LEGACY | VEX)
_sse("FCMP", "ucomis{f} {m}, {u}", "P 0F 2E /u", "float float:slot", SETS_FLAGS)
_sse("TO_DOUBLE", "cvtss2sd {m:4}, {u}, {d}", "F3 0F 5A NDS /d", "float = float")
_sse("TO_SINGLE", "cvtsd2ss {m:8}, {u}, {d}", "F2 EW 0F 5A NDS /d", "float = float")
# These keep the rest of their first operand, which is zeroed so that they wait for nothing.
_sse("INT_TO_SINGLE", "cvtsi2ss{s} {m}, {u}, {d}", "F3 S 0F 2A NDS /d", "float = float int:slot")
_sse("INT_TO_DOUBLE", "cvtsi2sd{s} {m}, {u}, {d}", "F2 S 0F 2A NDS /d", "float = float int:slot")
_sse("SINGLE_TO_INT", "cvttss2si {m:4}, {d}", "F3 S 0F 2C /d", "int = float:slot")
_sse("DOUBLE_TO_INT", "cvttsd2si {m:8}, {d}", "F2 S 0F 2C /d", "int = float:slot")

# The x87, whose stack is empty again by the end of each rule.
for _name, _template, _encoding in [
    ("FLD32", "flds {m}", "D9 /0"),
    ("FLD64", "fldl {m}", "DD /0"),
    ("FLD80", "fldt {m}", "DB /5"),
    ("FILD", "fildll {m}", "DF /5"),
    ("FSTP32", "fstps {m}", "D9 /3"),
    ("FSTP64", "fstpl {m}", "DD /3"),
    ("FSTP80", "fstpt {m}", "DB /7"),
    ("FISTP", "fistpll {m}", "DF /7"),
    ("FNSTCW", "fnstcw {m}", "D9 /7"),
    ("FLDCW", "fldcw {m}", "D9 /5"),
    ("FADDP", "faddp", "DE C1"),
    ("FMULP", "fmulp", "DE C9"),
    ("FSUBP", "fsubrp", "DE E9"),  # AT&T syntax has these two the wrong way round
    ("FDIVP", "fdivrp", "DE F9"),
    ("FSQRT80", "fsqrt", "D9 FA"),
    ("FCHS", "fchs", "D9 E0"),
    ("FABS", "fabs", "D9 E1"),
]:
    declare(_name, _template, _encoding)
declare("FCOMPARE80", "fucomip; fstp %st(0)", "DF E9 DD D8", traits=SETS_FLAGS)

# Atomics.
declare("XCHG", "xchg{s} {d}, {m}", "S 86+w /d", "int:0 = int")
declare("XADD", "lock xadd{s} {d}, {m}", "S F0 0F C0+w /d", "int:0 = int", SETS_FLAGS)
declare("CMPXCHG", "lock cmpxchg{s} {u}, {m}", "S F0 0F B0+w /u", "rax = int rax", SETS_FLAGS)
declare("MFENCE", "mfence", "0F AE F0")
declare_sse("STMXCSR", "stmxcsr {m}", "0F AE /3", "", LEGACY | VEX)

# Control.
declare("JCC", "j{c} {t}", "0F 80+c cd", traits=BRANCHES)
declare("JCC_short", "j{c} {t}", "70+c cb")
declare("JMP", "jmp {t}", "E9 cd", traits=LEAVES)
declare("JMP_memory", "jmp *{m:8}", "FF /4", traits=LEAVES)
declare("JMP_short", "jmp {t}", "EB cb")
declare("JMP_indirect", "jmp *{m:8}", "FF /4", "int")
declare("JMP_away", "jmp *%r11", "41 FF E3", traits=LEAVES)
declare("JMP_away_marked", "rex.W jmp *%r11", "49 FF E3", traits=LEAVES)  # by which Windows knows an epilogue
declare("CALL", "call {t}", "E8 cd", traits=CALLS | SETS_FLAGS)
declare("CALL_memory", "call *{m:8}", "FF /2", traits=CALLS | SETS_FLAGS)
declare("CALL_indirect", "call *{m:8}", "FF /2", "int:slot", CALLS | SETS_FLAGS)
declare("RET", "ret", "C3", traits=LEAVES)
declare("RET_i", "ret {i}", "C2 iw", traits=LEAVES)
declare("ENDBR64", "endbr64", "F3 0F 1E FA")
declare("NOP", "nop", "90")
declare("UD2", "ud2", "0F 0B")
declare("INT3", "int3", "CC")

# Fixed sequences.
declare("THREAD_POINTER", "movq %fs:0, %rax", "64 48 8B 04 25 00 00 00 00", "rax =")
declare("THREAD_BLOCKS", "movq %gs:88, %rax", "65 48 8B 04 25 58 00 00 00", "rax =")  # on Windows
declare("STACK_GUARD", "movq %fs:40, %rax", "64 48 8B 04 25 28 00 00 00", "rax =")
# The linker recognises the general dynamic access to a thread's variable by its padding.
declare("TLS_ARGUMENT", "data16 leaq {m}, {d:8}", "66 W 8D /d", "int =")
declare("TLS_CALL", ".value 0x6666; rex64 call {t}@PLT", "66 66 W E8 cd", "rax =", CALLS | SETS_FLAGS)
declare(
    "SET_JUMP",
    "leaq 6(%rip), %rax; movq %rax, 8(%rdi); xorl %eax, %eax",
    "48 8D 05 06 00 00 00 48 89 47 08 31 C0",
    "rax = rdi",
    CALLS | SETS_FLAGS,
    (*[register for register in range(16) if register != RSP], *XMM[:14], *XMM[16:], *K[1:]),
)
declare(
    "LONG_JUMP",
    "movl $1, %eax; movq (%rdi), %rbp; movq 16(%rdi), %rsp; jmp *8(%rdi)",
    "B8 01 00 00 00 48 8B 2F 48 8B 67 10 FF 67 08",
    "rdi",
)
# Touch each page of the r10 bytes below the stack pointer, from the top.
declare(
    "PROBE",
    "movq %rsp, %r11; testb $0, (%r11); subq $4096, %r11; subq $4096, %r10; jae .-18",
    "49 89 E3 41 F6 03 00 49 81 EB 00 10 00 00 49 81 EA 00 10 00 00 73 EC",
    "r10",
    SETS_FLAGS,
    clobbers=(R10, R11),
)
