"""Every instruction, declared once. `encoding` explains the text and the bytes.

The traits are those of `Form`, and two more: `sets` changes the flags, and `word` works at 32 bits on
narrower values. A name that ends in `_i` has an immediate, and one in `_m` changes memory.
"""

from typing import Final

from lowtide.codegen.machine import FLOAT, INTEGER, NO_RESULT
from lowtide.targets.x86_64.encoding import X86Form
from lowtide.targets.x86_64.registers import R10, R11, RAX, RCX, RDI, RDX, REGISTERS, VOLATILE

FORMS: Final[dict[str, X86Form]] = {}


def declare(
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
    declare(name, text + "{m}, {d}", f"S {8 * digit + 2:02X}+w /d", INTEGER, f"tied folds sets word {commutes}")
    declare(name + "_i", text + "{i}, {m}", f"S 80+x /{digit} iz", INTEGER, "tied sets word")
    declare(name + "_m", text + "{u}, {m}", f"S {8 * digit:02X}+w /u", traits="sets")
    declare(name + "_mi", text + "{i}, {m}", f"S 80+x /{digit} iz", traits="sets")


def _shift(name: str, digit: int) -> None:
    text = name.lower() + "{s} "
    declare(name, text + "%cl, {d}", f"S D3 /{digit}", INTEGER, "tied sets word", pins=(-1, RCX))
    declare(name + "_i", text + "{i}, {m}", f"S C1 /{digit} ib", INTEGER, "tied sets word")


def _wide(name: str, mnemonic: str, digit: int, pins: tuple[int, ...], result: int) -> None:
    declare(name, mnemonic + "{s} {m}", f"S F7 /{digit}", INTEGER, "folds sets", pins, result, (RAX, RDX))


def _scalar(name: str, opcode: str, commutes: str = "") -> None:
    declare("F" + name, name.lower() + "s{f} {m}, {d}", f"F 0F {opcode} /d", FLOAT, f"tied folds {commutes}")


# Moves.
declare("MOV", "mov{s} {m}, {d}", "S 8B /d", INTEGER, "folds word")
declare("MOV_m", "mov{s} {u}, {m}", "S 88+w /u")
declare("MOV_mi", "mov{s} {i}, {m}", "S C6+w /0 iz")
declare("MOV_unsigned", "movl {i}, {d:4}", "B8+d id", INTEGER, "constant")
declare("MOV_signed", "movq {i}, {d:8}", "W C7 /0 id", INTEGER, "constant")
declare("MOV_long", "movabsq {i}, {d:8}", "W B8+d iq", INTEGER, "constant")
declare("MOV_got", "movq {m}, {d:8}", "W 8B /d", INTEGER, "constant")
declare("MOVZX8", "movzbl {m:1}, {d:4}", "0F B6 /d", INTEGER, "folds")
declare("MOVZX16", "movzwl {m:2}, {d:4}", "0F B7 /d", INTEGER, "folds")
declare("MOVSX8", "movsb{s} {m:1}, {d}", "S 0F BE /d", INTEGER, "folds word")
declare("MOVSX16", "movsw{s} {m:2}, {d}", "S 0F BF /d", INTEGER, "folds word")
declare("MOVSX32", "movslq {m:4}, {d:8}", "W 63 /d", INTEGER, "folds")
declare("LEA", "lea{s} {m}, {d}", "S 8D /d", INTEGER, "constant word")
declare("CMOV", "cmov{c} {m}, {d}", "S 0F 40+c /d", INTEGER, "tied folds word")
declare("PUSH", "pushq {u:8}", "50+u")
declare("POP", "popq {d:8}", "58+d", INTEGER)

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
declare("NOT", "not{s} {m}", "S F7 /2", INTEGER, "tied word")
declare("NEG", "neg{s} {m}", "S F7 /3", INTEGER, "tied sets word")
declare("IMUL", "imul{s} {m}, {d}", "S 0F AF /d", INTEGER, "tied folds sets word commutes")
declare("IMUL_i", "imul{s} {i}, {m}, {d}", "S 68+x /d iz", INTEGER, "folds sets word")
_wide("MUL_high", "mul", 4, (RAX,), RDX)
_wide("IMUL_high", "imul", 5, (RAX,), RDX)
_wide("DIV", "div", 6, (RAX, RDX), RAX)
_wide("DIV_rest", "div", 6, (RAX, RDX), RDX)
_wide("IDIV", "idiv", 7, (RAX, RDX), RAX)
_wide("IDIV_rest", "idiv", 7, (RAX, RDX), RDX)
declare("BSF", "rep bsf{s} {m}, {d}", "F3 S 0F BC /d", INTEGER, "folds sets")  # tzcnt, where there is one
declare("BSR", "bsr{s} {m}, {d}", "S 0F BD /d", INTEGER, "folds sets")
declare("BSWAP", "bswap {d}", "S 0F C8+d", INTEGER, "tied")

# What later processors add.
declare("POPCNT", "popcnt{s} {m}, {d}", "F3 S 0F B8 /d", INTEGER, "folds sets")
declare("LZCNT", "lzcnt{s} {m}, {d}", "F3 S 0F BD /d", INTEGER, "folds sets")
declare("ANDN", "andn{s} {m}, {u}, {d}", "VEX.u S 0F 38 F2 /d", INTEGER, "folds sets")
declare("BLSR", "blsr{s} {m}, {d}", "VEX.d S 0F 38 F3 /1", INTEGER, "folds sets")
declare("BLSI", "blsi{s} {m}, {d}", "VEX.d S 0F 38 F3 /3", INTEGER, "folds sets")
declare("BZHI", "bzhi{s} {u}, {m}, {d}", "VEX.u S 0F 38 F5 /d", INTEGER, "folds sets")
for _name, _prefix in (("shlx", "66"), ("shrx", "F2"), ("sarx", "F3")):
    declare(_name.upper(), _name + "{s} {u}, {m}, {d}", f"VEX.u {_prefix} S 0F 38 F7 /d", INTEGER, "folds word")
for _name, _opcode in (("fmadd", 0xB8), ("fmsub", 0xBA), ("fnmadd", 0xBC)):
    for _kind in ("ps", "pd", "ss", "sd"):
        _encoding = f"VEX.v 66 {'W' * (_kind[1] == 'd')} 0F 38 {_opcode + (_kind[0] == 's'):02X} /d"
        declare((_name + _kind).upper(), f"v{_name}231{_kind} {{m}}, {{v}}, {{d}}", _encoding, FLOAT, "tied folds")
declare("ROUNDSS", "roundss {i}, {m}, {d}", "66 0F 3A 0A /d ib", FLOAT, "tied")
declare("ROUNDSD", "roundsd {i}, {m}, {d}", "66 0F 3A 0B /d ib", FLOAT, "tied")

# Comparisons.
declare("CMP", "cmp{s} {m}, {u}", "S 3A+w /u", traits="folds sets")
declare("CMP_i", "cmp{s} {i}, {m}", "S 80+x /7 iz", traits="folds sets")
declare("TEST", "test{s} {u}, {m}", "S 84+w /u", traits="folds sets")
declare("TEST_i", "test{s} {i}, {m}", "S F6+w /0 iz", traits="folds sets")
declare("BT", "bt{s} {u}, {m}", "S 0F A3 /u", traits="sets word")
declare("SET", "set{c} {d:1}", "0F 90+c /0", INTEGER)

# SSE.
declare("FMOV", "movaps {m}, {d}", "0F 28 /d", FLOAT)
declare("FLOAD", "movs{f} {m}, {d}", "F 0F 10 /d", FLOAT)
declare("FLOAD_pool", "movs{f} {m}, {d}", "F 0F 10 /d", FLOAT, "constant")
declare("FSTORE", "movs{f} {u}, {m}", "F 0F 11 /u")
declare("VLOAD", "movups {m}, {d}", "0F 10 /d", FLOAT)
declare("VLOAD_pool", "movaps {m}, {d}", "0F 28 /d", FLOAT, "constant")
declare("VSTORE", "movups {u}, {m}", "0F 11 /u")
declare("FZERO", "xorps {d}, {d}", "0F 57 /d", FLOAT, "constant")
declare("TO_SSE32", "movd {m:4}, {d}", "66 0F 6E /d", FLOAT)
declare("TO_SSE64", "movq {m:8}, {d}", "66 W 0F 6E /d", FLOAT)
declare("FROM_SSE32", "movd {u}, {d:4}", "66 0F 7E /u", INTEGER)
declare("FROM_SSE64", "movq {u}, {d:8}", "66 W 0F 7E /u", INTEGER)
declare("PUNPCKLQDQ", "punpcklqdq {m}, {d}", "66 0F 6C /d", FLOAT, "tied folds")
declare("ONES", "pcmpeqd {d}, {d}", "66 0F 76 /d", FLOAT, "constant")
declare("SHUFFLE", "pshufd {i}, {m}, {d}", "66 0F 70 /d ib", FLOAT)
_scalar("ADD", "58", "commutes")
_scalar("MUL", "59", "commutes")
_scalar("SUB", "5C")
_scalar("MIN", "5D")
_scalar("DIV", "5E")
_scalar("MAX", "5F")
declare("FSQRT", "sqrts{f} {m}, {d}", "F 0F 51 /d", FLOAT, "tied")
declare("FAND", "andps {m}, {d}", "0F 54 /d", FLOAT, "tied commutes")
declare("FANDN", "andnps {m}, {d}", "0F 55 /d", FLOAT, "tied")
declare("FOR", "orps {m}, {d}", "0F 56 /d", FLOAT, "tied commutes")
declare("FTEST", "cmps{f} {i}, {m}, {d}", "F 0F C2 /d ib", FLOAT, "tied folds")
declare("FXOR", "xorps {m}, {d}", "0F 57 /d", FLOAT, "tied commutes")
declare("FCMP", "ucomis{f} {m}, {u}", "P 0F 2E /u", traits="folds sets")
declare("TO_DOUBLE", "cvtss2sd {m}, {d}", "F3 0F 5A /d", FLOAT, "tied")
declare("TO_SINGLE", "cvtsd2ss {m}, {d}", "F2 0F 5A /d", FLOAT, "tied")
# These keep the rest of their first operand, which is zeroed so that they wait for nothing.
declare("INT_TO_SINGLE", "cvtsi2ss{s} {m}, {d}", "F3 S 0F 2A /d", FLOAT, "tied folds")
declare("INT_TO_DOUBLE", "cvtsi2sd{s} {m}, {d}", "F2 S 0F 2A /d", FLOAT, "tied folds")
declare("SINGLE_TO_INT", "cvttss2si {m}, {d}", "F3 S 0F 2C /d", INTEGER, "folds")
declare("DOUBLE_TO_INT", "cvttsd2si {m}, {d}", "F2 S 0F 2C /d", INTEGER, "folds")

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
declare("FCOMPARE80", "fucomip; fstp %st(0)", "DF E9 DD D8", traits="sets")

# Atomics.
declare("XCHG", "xchg{s} {d}, {m}", "S 86+w /d", INTEGER, "tied")
declare("XADD", "lock xadd{s} {d}, {m}", "S F0 0F C0+w /d", INTEGER, "tied sets")
declare("CMPXCHG", "lock cmpxchg{s} {u}, {m}", "S F0 0F B0+w /u", INTEGER, "sets", (-1, RAX), RAX)
declare("MFENCE", "mfence", "0F AE F0")
declare("LFENCE", "lfence", "0F AE E8")
declare("SFENCE", "sfence", "0F AE F8")
declare("CLFLUSH", "clflush {m}", "0F AE /7")
declare("LDMXCSR", "ldmxcsr {m}", "0F AE /2")
declare("STMXCSR", "stmxcsr {m}", "0F AE /3")
declare("PAUSE", "pause", "F3 90")

# Control.
declare("JCC", "j{c} {t}", "0F 80+c cd", traits="branch")
declare("JCC_short", "j{c} {t}", "70+c cb")
declare("JMP", "jmp {t}", "E9 cd", traits="leaves")
declare("JMP_short", "jmp {t}", "EB cb")
declare("JMP_indirect", "jmp *{m:8}", "FF /4")
declare("JMP_away", "jmp *%r11", "41 FF E3", traits="leaves")
declare("CALL", "call {t}", "E8 cd", traits="call sets", clobbers=VOLATILE)
declare("CALL_indirect", "call *{m:8}", "FF /2", traits="call sets folds", clobbers=VOLATILE)
declare("RET", "ret", "C3", traits="leaves")
declare("RET_i", "ret {i}", "C2 iw", traits="leaves")
declare("UD2", "ud2", "0F 0B")
declare("INT3", "int3", "CC")

# Fixed sequences.
declare("THREAD_POINTER", "movq %fs:0, %rax", "64 48 8B 04 25 00 00 00 00", INTEGER, result_pin=RAX)
# The linker recognises the general dynamic access to a thread's variable by its padding.
declare("TLS_ARGUMENT", "data16 leaq {m}, {d:8}", "66 W 8D /d", INTEGER)
declare("TLS_CALL", ".value 0x6666; rex64 call {t}@PLT", "66 66 W E8 cd", INTEGER, "call sets", (), RAX, VOLATILE)
declare(
    "SET_JUMP",
    "leaq 6(%rip), %rax; movq %rax, 8(%rdi); xorl %eax, %eax",
    "48 8D 05 06 00 00 00 48 89 47 08 31 C0",
    INTEGER,
    "call sets",
    (RDI,),
    RAX,
    (*REGISTERS.order[INTEGER], *REGISTERS.order[FLOAT]),
)
declare(
    "LONG_JUMP",
    "movl $1, %eax; movq (%rdi), %rbp; movq 16(%rdi), %rsp; jmp *8(%rdi)",
    "B8 01 00 00 00 48 8B 2F 48 8B 67 10 FF 67 08",
    pins=(RDI,),
)
# Touch each page of the r10 bytes below the stack pointer, from the top.
declare(
    "PROBE",
    "movq %rsp, %r11; testb $0, (%r11); subq $4096, %r11; subq $4096, %r10; jae .-18",
    "49 89 E3 41 F6 03 00 49 81 EB 00 10 00 00 49 81 EA 00 10 00 00 73 EC",
    traits="sets",
    pins=(R10,),
    clobbers=(R10, R11),
)
