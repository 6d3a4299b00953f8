"""Every instruction, declared once. `encoding` explains the text and the bytes.

The traits are those of `Form`, and two more: `sets` changes the flags, and `word` works at 32 bits on
narrower values. A name that ends in `_i` has an immediate, and one in `_m` changes memory.
"""

from typing import Final

from lowtide.codegen.machine import FLOAT, INTEGER, NO_RESULT
from lowtide.targets.x86_64.encoding import X86Form
from lowtide.targets.x86_64.registers import R10, R11, RAX, RCX, RDI, RDX, REGISTERS, VOLATILE

FORMS: Final[dict[str, X86Form]] = {}


def _form(
    name: str,
    template: str,
    encoding: str,
    result: int = NO_RESULT,
    traits: str = "",
    pins: tuple[int, ...] = (),
    result_pin: int = -1,
    clobbers: tuple[int, ...] = (),
) -> None:
    form = FORMS[name] = X86Form(name, template, encoding, result, traits)
    form.pins, form.result_pin, form.clobbers = pins, result_pin, clobbers


def _arithmetic(name: str, digit: int, commutes: str) -> None:
    text = name.lower() + "{s} "
    _form(name, text + "{m}, {d}", f"S {8 * digit + 2:02X}+w /d", INTEGER, f"tied folds sets word {commutes}")
    _form(name + "_i", text + "{i}, {m}", f"S 80+x /{digit} iz", INTEGER, "tied sets word")
    _form(name + "_m", text + "{u}, {m}", f"S {8 * digit:02X}+w /u", traits="sets")
    _form(name + "_mi", text + "{i}, {m}", f"S 80+x /{digit} iz", traits="sets")


def _shift(name: str, digit: int) -> None:
    text = name.lower() + "{s} "
    _form(name, text + "%cl, {d}", f"S D3 /{digit}", INTEGER, "tied sets word", pins=(-1, RCX))
    _form(name + "_i", text + "{i}, {m}", f"S C1 /{digit} ib", INTEGER, "tied sets word")


def _wide(name: str, mnemonic: str, digit: int, pins: tuple[int, ...], result: int) -> None:
    _form(name, mnemonic + "{s} {m}", f"S F7 /{digit}", INTEGER, "folds sets", pins, result, (RAX, RDX))


def _scalar(name: str, opcode: str, commutes: str = "") -> None:
    _form("F" + name, name.lower() + "s{f} {m}, {d}", f"F 0F {opcode} /d", FLOAT, f"tied folds {commutes}")


# Moves.
_form("MOV", "mov{s} {m}, {d}", "S 8B /d", INTEGER, "folds word")
_form("MOV_m", "mov{s} {u}, {m}", "S 88+w /u")
_form("MOV_mi", "mov{s} {i}, {m}", "S C6+w /0 iz")
_form("MOV_unsigned", "movl {i}, {d:4}", "B8+d id", INTEGER, "constant")
_form("MOV_signed", "movq {i}, {d:8}", "W C7 /0 id", INTEGER, "constant")
_form("MOV_long", "movabsq {i}, {d:8}", "W B8+d iq", INTEGER, "constant")
_form("MOV_got", "movq {m}, {d:8}", "W 8B /d", INTEGER, "constant")
_form("MOVZX8", "movzbl {m:1}, {d:4}", "0F B6 /d", INTEGER, "folds")
_form("MOVZX16", "movzwl {m:2}, {d:4}", "0F B7 /d", INTEGER, "folds")
_form("MOVSX8", "movsb{s} {m:1}, {d}", "S 0F BE /d", INTEGER, "folds word")
_form("MOVSX16", "movsw{s} {m:2}, {d}", "S 0F BF /d", INTEGER, "folds word")
_form("MOVSX32", "movslq {m:4}, {d:8}", "W 63 /d", INTEGER, "folds")
_form("LEA", "lea{s} {m}, {d}", "S 8D /d", INTEGER, "constant word")
_form("CMOV", "cmov{c} {m}, {d}", "S 0F 40+c /d", INTEGER, "tied folds word")
_form("PUSH", "pushq {u:8}", "50+u")
_form("POP", "popq {d:8}", "58+d", INTEGER)

# Integers.
_arithmetic("ADD", 0, "commutes")
_arithmetic("OR", 1, "commutes")
_arithmetic("AND", 4, "commutes")
_arithmetic("SUB", 5, "")
_arithmetic("XOR", 6, "commutes")
_shift("ROL", 0)
_shift("SHL", 4)
_shift("SHR", 5)
_shift("SAR", 7)
_form("NOT", "not{s} {m}", "S F7 /2", INTEGER, "tied word")
_form("NEG", "neg{s} {m}", "S F7 /3", INTEGER, "tied sets word")
_form("IMUL", "imul{s} {m}, {d}", "S 0F AF /d", INTEGER, "tied folds sets word commutes")
_form("IMUL_i", "imul{s} {i}, {m}, {d}", "S 68+x /d iz", INTEGER, "folds sets word")
_wide("MUL_high", "mul", 4, (RAX,), RDX)
_wide("IMUL_high", "imul", 5, (RAX,), RDX)
_wide("DIV", "div", 6, (RAX, RDX), RAX)
_wide("DIV_rest", "div", 6, (RAX, RDX), RDX)
_wide("IDIV", "idiv", 7, (RAX, RDX), RAX)
_wide("IDIV_rest", "idiv", 7, (RAX, RDX), RDX)
_form("BSF", "rep bsf{s} {m}, {d}", "F3 S 0F BC /d", INTEGER, "folds sets")  # tzcnt, where there is one
_form("BSR", "bsr{s} {m}, {d}", "S 0F BD /d", INTEGER, "folds sets")
_form("BSWAP", "bswap {d}", "S 0F C8+d", INTEGER, "tied")

# Comparisons.
_form("CMP", "cmp{s} {m}, {u}", "S 3A+w /u", traits="folds sets")
_form("CMP_i", "cmp{s} {i}, {m}", "S 80+x /7 iz", traits="folds sets")
_form("TEST", "test{s} {u}, {m}", "S 84+w /u", traits="folds sets")
_form("TEST_i", "test{s} {i}, {m}", "S F6+w /0 iz", traits="folds sets")
_form("BT", "bt{s} {u}, {m}", "S 0F A3 /u", traits="sets word")
_form("SET", "set{c} {d:1}", "0F 90+c /0", INTEGER)

# SSE.
_form("FMOV", "movaps {m}, {d}", "0F 28 /d", FLOAT)
_form("FLOAD", "movs{f} {m}, {d}", "F 0F 10 /d", FLOAT)
_form("FLOAD_pool", "movs{f} {m}, {d}", "F 0F 10 /d", FLOAT, "constant")
_form("FSTORE", "movs{f} {u}, {m}", "F 0F 11 /u")
_form("VLOAD", "movups {m}, {d}", "0F 10 /d", FLOAT)
_form("VLOAD_pool", "movaps {m}, {d}", "0F 28 /d", FLOAT, "constant")
_form("VSTORE", "movups {u}, {m}", "0F 11 /u")
_form("FZERO", "xorps {d}, {d}", "0F 57 /d", FLOAT, "constant")
_form("TO_SSE32", "movd {m:4}, {d}", "66 0F 6E /d", FLOAT)
_form("TO_SSE64", "movq {m:8}, {d}", "66 W 0F 6E /d", FLOAT)
_form("FROM_SSE32", "movd {u}, {d:4}", "66 0F 7E /u", INTEGER)
_form("FROM_SSE64", "movq {u}, {d:8}", "66 W 0F 7E /u", INTEGER)
_form("JOIN", "punpcklqdq {m}, {d}", "66 0F 6C /d", FLOAT, "tied")
_form("SHUFFLE", "pshufd {i}, {m}, {d}", "66 0F 70 /d ib", FLOAT)
_scalar("ADD", "58", "commutes")
_scalar("MUL", "59", "commutes")
_scalar("SUB", "5C")
_scalar("MIN", "5D")
_scalar("DIV", "5E")
_scalar("MAX", "5F")
_form("FSQRT", "sqrts{f} {m}, {d}", "F 0F 51 /d", FLOAT, "tied")
_form("FAND", "andps {m}, {d}", "0F 54 /d", FLOAT, "tied commutes")
_form("FXOR", "xorps {m}, {d}", "0F 57 /d", FLOAT, "tied commutes")
_form("FCMP", "ucomis{f} {m}, {u}", "P 0F 2E /u", traits="folds sets")
_form("TO_DOUBLE", "cvtss2sd {m}, {d}", "F3 0F 5A /d", FLOAT, "tied")
_form("TO_SINGLE", "cvtsd2ss {m}, {d}", "F2 0F 5A /d", FLOAT, "tied")
# These keep the rest of their first operand, which is zeroed so that they wait for nothing.
_form("INT_TO_SINGLE", "cvtsi2ss{s} {m}, {d}", "F3 S 0F 2A /d", FLOAT, "tied folds")
_form("INT_TO_DOUBLE", "cvtsi2sd{s} {m}, {d}", "F2 S 0F 2A /d", FLOAT, "tied folds")
_form("SINGLE_TO_INT", "cvttss2si {m}, {d}", "F3 S 0F 2C /d", INTEGER, "folds")
_form("DOUBLE_TO_INT", "cvttsd2si {m}, {d}", "F2 S 0F 2C /d", INTEGER, "folds")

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
    _form(_name, _template, _encoding)
_form("FCOMPARE80", "fucomip; fstp %st(0)", "DF E9 DD D8", traits="sets")

# Atomics.
_form("XCHG", "xchg{s} {d}, {m}", "S 86+w /d", INTEGER, "tied")
_form("XADD", "lock xadd{s} {d}, {m}", "S F0 0F C0+w /d", INTEGER, "tied sets")
_form("CMPXCHG", "lock cmpxchg{s} {u}, {m}", "S F0 0F B0+w /u", INTEGER, "sets", (-1, RAX), RAX)
_form("MFENCE", "mfence", "0F AE F0")
_form("LFENCE", "lfence", "0F AE E8")
_form("SFENCE", "sfence", "0F AE F8")
_form("CLFLUSH", "clflush {m}", "0F AE /7")
_form("LDMXCSR", "ldmxcsr {m}", "0F AE /2")
_form("STMXCSR", "stmxcsr {m}", "0F AE /3")
_form("PAUSE", "pause", "F3 90")

# Control.
_form("JCC", "j{c} {t}", "0F 80+c cd", traits="branch")
_form("JCC_short", "j{c} {t}", "70+c cb")
_form("JMP", "jmp {t}", "E9 cd", traits="leaves")
_form("JMP_short", "jmp {t}", "EB cb")
_form("JMP_indirect", "jmp *{m:8}", "FF /4")
_form("JMP_away", "jmp *%r11", "41 FF E3", traits="leaves")
_form("CALL", "call {t}", "E8 cd", traits="call sets", clobbers=VOLATILE)
_form("CALL_indirect", "call *{m:8}", "FF /2", traits="call sets folds", clobbers=VOLATILE)
_form("RET", "ret", "C3", traits="leaves")
_form("RET_i", "ret {i}", "C2 iw", traits="leaves")
_form("UD2", "ud2", "0F 0B")
_form("INT3", "int3", "CC")

# Fixed sequences.
_form("THREAD_POINTER", "movq %fs:0, %rax", "64 48 8B 04 25 00 00 00 00", INTEGER, result_pin=RAX)
# The linker recognises the general dynamic access to a thread's variable by its padding.
_form("TLS_ARGUMENT", "data16 leaq {m}, {d:8}", "66 W 8D /d", INTEGER)
_form("TLS_CALL", ".value 0x6666; rex64 call {t}@PLT", "66 66 W E8 cd", INTEGER, "call sets", (), RAX, VOLATILE)
_form(
    "SET_JUMP",
    "leaq 6(%rip), %rax; movq %rax, 8(%rdi); xorl %eax, %eax",
    "48 8D 05 06 00 00 00 48 89 47 08 31 C0",
    INTEGER,
    "call sets",
    (RDI,),
    RAX,
    (*REGISTERS.order[INTEGER], *REGISTERS.order[FLOAT]),
)
_form(
    "LONG_JUMP",
    "movl $1, %eax; movq (%rdi), %rbp; movq 16(%rdi), %rsp; jmp *8(%rdi)",
    "B8 01 00 00 00 48 8B 2F 48 8B 67 10 FF 67 08",
    pins=(RDI,),
)
# Touch each page of the r10 bytes below the stack pointer, from the top.
_form(
    "PROBE",
    "movq %rsp, %r11; testb $0, (%r11); subq $4096, %r11; subq $4096, %r10; jae .-18",
    "49 89 E3 41 F6 03 00 49 81 EB 00 10 00 00 49 81 EA 00 10 00 00 73 EC",
    traits="sets",
    pins=(R10,),
    clobbers=(R10, R11),
)
