"""Every instruction, declared once. `fields` explains the templates, and `lowtide.codegen.constraints` the operands.

A name that ends in `_i` has an immediate, and one in `_x` an extended register.
"""

from typing import Final

from lowtide.codegen.constraints import Notation
from lowtide.codegen.machine import BRANCHES, CALLS, LEAVES, REMATERIALISES, TARGET_TRAIT
from lowtide.targets.aarch64.fields import FIELDS
from lowtide.targets.aarch64.registers import X
from lowtide.targets.risc.forms import InstructionSet

READS_SP: Final = TARGET_TRAIT  # in its first operand, register 31 is the stack pointer and not zero

INSTRUCTIONS: Final = InstructionSet(FIELDS, "little", Notation(registers={"x0": X[0]}))
_form: Final = INSTRUCTIONS.declare

# The bits that make an operation 64 bits wide.
_SF: Final = 1 << 31
_DOUBLE: Final = 1 << 22
_BOTH: Final = _SF | _DOUBLE


def family(template: str, wide: int, operands: str, traits: int = 0, **opcodes: int) -> None:
    """Declare instructions that differ only in their opcodes. Each one's mnemonic is the start of its name."""
    for name, opcode in opcodes.items():
        _form(name, f"{name.partition('_')[0].lower()} {template}", opcode, wide, operands, traits)


# Moves.
_form("MOV_register", "mov {d}, {only}", 0x2A0003E0, _SF, "int = int")
_form("MOV_stack", "mov {d}, {n}", 0x11000000, _SF, "int = int", READS_SP)
family("{d}, {quarter}", _SF, "int =", MOVZ=0x52800000, MOVN=0x12800000, MOVK=0x72800000)
_form("ADRP", "adrp {d:x}, {page}", 0x90000000, operands="int =", traits=REMATERIALISES)
_form("ADD_in_page", "add {d:x}, {n:x}, {in_page}", 0x91000000, operands="int = int", traits=READS_SP)
_form("READ_FPCR", "mrs {d:x}, fpcr", 0xD53B4400, operands="int =")
_form("THREAD_POINTER", "mrs {d:x}, tpidr_el0", 0xD53BD040, operands="int =")

# Integers.
family("{d}, {n}, {m}{shift}", _SF, "int = int int", ADD=0x0B000000, SUB=0x4B000000)
family("{d}, {n}, {m}{shift}", _SF, "int = int int", AND=0x0A000000, ORR=0x2A000000, EOR=0x4A000000)
family("{d}, {n}, {m}{shift}", _SF, "int = int int", BIC=0x0A200000, ORN=0x2A200000, EON=0x4A200000)
family("{d}, {n}, {extended}", _SF, "int = int int", READS_SP, ADD_x=0x0B200000, SUB_x=0x4B200000)
family("{d}, {n}, {imm12}", _SF, "int = int", READS_SP, ADD_i=0x11000000, SUB_i=0x51000000, SUBS_i=0x71000000)
family("{d}, {n}, {mask}", _SF, "int = int", AND_i=0x12000000, ORR_i=0x32000000, EOR_i=0x52000000)
family("{d}, {only}", _SF, "int = int", MVN=0x2A2003E0)
family("{d}, {n}, {m}", _SF, "int = int int", MUL=0x1B007C00, UDIV=0x1AC00800, SDIV=0x1AC00C00)
family("{d}, {n}, {m}, {a}", _SF, "int = int int int", MADD=0x1B000000, MSUB=0x1B008000)
family("{d:x}, {n:w}, {m:w}", 0, "int = int int", SMULL=0x9B207C00, UMULL=0x9BA07C00)
family("{d:x}, {n:w}, {m:w}, {a:x}", 0, "int = int int int", SMADDL=0x9B200000, UMADDL=0x9BA00000)
family("{d:x}, {n:x}, {m:x}", 0, "int = int int", SMULH=0x9B407C00, UMULH=0x9BC07C00)

# Shifts and bit fields.
family("{d}, {n}, {m}", _SF, "int = int int", LSL=0x1AC02000, LSR=0x1AC02400, ASR=0x1AC02800, ROR=0x1AC02C00)
family("{d}, {n}, {left}", _BOTH, "int = int", LSL_i=0x53000000)
family("{d}, {n}, {right}", _BOTH, "int = int", LSR_i=0x53000000, ASR_i=0x13000000)
family("{d}, {nm}, {code:10}", _BOTH, "int = int", ROR_i=0x13800000)
family("{d}, {n}, {extracted}", _BOTH, "int = int", UBFX=0x53000000, SBFX=0x13000000)
family("{d}, {n}, {inserted}", _BOTH, "int = int", UBFIZ=0x53000000, SBFIZ=0x13000000)
family("{d}, {n}", _SF, "int = int", CLZ=0x5AC01000, RBIT=0x5AC00000)
family("{d}, {n}", _SF | 0x400, "int = int", REV=0x5AC00800)
family("{d:.8b}, {n:.8b}", 0, "float = float", CNT=0x0E205800)
family("{d:b}, {n:.8b}", 0, "float = float", ADDV=0x0E31B800)

# Conditions.
family("{n}, {m}{shift}", _SF, "int int", CMP=0x6B00001F, CMN=0x2B00001F, TST=0x6A00001F)
family("{n}, {extended}", _SF, "int int", READS_SP, CMP_x=0x6B20001F)
family("{n}, {imm12}", _SF, "int", READS_SP, CMP_i=0x7100001F, CMN_i=0x3100001F)
family("{n}, {mask}", _SF, "int", TST_i=0x7200001F)
family("{n}, {m}, {flags}, {if}", _SF, "int int", CCMP=0x7A400000)
family("{n}, {imm5}, {flags}, {if}", _SF, "int", CCMP_i=0x7A400800, CCMN_i=0x3A400800)
family("{d}, {n}, {m}, {if}", _SF, "int = int int", CSEL=0x1A800000, CSINC=0x1A800400)
family("{d}, {n}, {m}, {if}", _SF, "int = int int", CSINV=0x5A800000, CSNEG=0x5A800400)
family("{d}, {unless}", _SF, "int =", CSET=0x1A9F07E0)

# Floats.
family("{d}, {n}, {m}", _DOUBLE, "float = float float", FADD=0x1E202800, FSUB=0x1E203800)
family("{d}, {n}, {m}", _DOUBLE, "float = float float", FMUL=0x1E200800, FDIV=0x1E201800)
family("{d}, {n}", _DOUBLE, "float = float", FMOV=0x1E204000, FABS=0x1E20C000, FNEG=0x1E214000, FSQRT=0x1E21C000)
family("{d}, {n}", _DOUBLE, "float = float", FRINTN=0x1E244000, FRINTP=0x1E24C000, FRINTM=0x1E254000, FRINTZ=0x1E25C000)
family("{d}, {n}", _DOUBLE, "float = float", FRINTA=0x1E264000, FRINTX=0x1E274000, FRINTI=0x1E27C000)
family("{d}, {n}, {m}, {a}", _DOUBLE, "float = float float float", FMADD=0x1F000000, FMSUB=0x1F008000)
family("{d}, {n}, {m}, {a}", _DOUBLE, "float = float float float", FNMSUB=0x1F208000)
family("{n}, {m}", _DOUBLE, "float float", FCMP=0x1E202000)
family("{n}, #0.0", _DOUBLE, "float", FCMP_zero=0x1E202008)
family("{n}, {m}, {flags}, {if}", _DOUBLE, "float float", FCCMP=0x1E200400)
family("{d}, {n}, {m}, {if}", _DOUBLE, "float = float float", FCSEL=0x1E200C00)
family("{d}, {float}", _DOUBLE, "float =", REMATERIALISES, FMOV_i=0x1E201000)
family("{d:.2d}, #0", 0, "float =", REMATERIALISES, MOVI_zero=0x6F00E400)
family("{d:.16b}, {nm:.16b}", 0, "vec = vec", MOV_vector=0x4EA01C00)
family("{d}, {n}", _BOTH, "float = int", FMOV_from_integer=0x1E270000)
family("{d}, {n}", _BOTH, "int = float", FMOV_to_integer=0x1E260000)
family("{d:.d[1]}, {last:x}", 0, "vec:0 = float int", FMOV_to_top=0x9EAF0000)
family("{d:x}, {n:.d[1]}", 0, "int = vec", FMOV_from_top=0x9EAE0000)
family("{d:s}, {n}", _SF, "float = int", SCVTF_s=0x1E220000, UCVTF_s=0x1E230000)
family("{d:d}, {n}", _SF, "float = int", SCVTF_d=0x1E620000, UCVTF_d=0x1E630000)
family("{d}, {n:s}", _SF, "int = float", FCVTZS_s=0x1E380000, FCVTZU_s=0x1E390000)
family("{d}, {n:d}", _SF, "int = float", FCVTZS_d=0x1E780000, FCVTZU_d=0x1E790000)
_PRECISIONS: Final = {"s": 0, "d": 1, "h": 3}
for _to, _from in ("sd", "sh", "ds", "dh", "hs", "hd"):
    _opcode = 0x1E224000 | _PRECISIONS[_from] << 22 | _PRECISIONS[_to] << 15
    _form(f"FCVT_{_to}{_from}", f"fcvt {{d:{_to}}}, {{n:{_from}}}", _opcode, operands="float = float")

# Memory. The size is that of the access.
_form("LDR", "ldr{width:bh} {d}, {address}", 0x38400000, operands="int =")
_form("LDRS", "ldrs{width:bhw} {d:x}, {address}", 0x38800000, operands="int =")
_form("STR", "str{width:bh} {t}, {address}", 0x38000000, operands="int")
_form("FLDR", "ldr{width} {d}, {address}", 0x3C400000, operands="float =")
_form("FSTR", "str{width} {t}, {address}", 0x3C000000, operands="float")
_form("LDP", "ldp {d}, {d2}, {pair}", 0x28400000, _SF, "int int =")
_form("STP", "stp {t}, {t2}, {pair}", 0x28000000, _SF, "int int")
_form("FLDP", "ldp {d}, {d2}, {pair}", 0x2C400000, 1 << 30, "float float =")
_form("FSTP", "stp {t}, {t2}, {pair}", 0x2C000000, 1 << 30, "float float")

# Atomics.
_form("LDAR", "ldar{width:bh} {d}, [{last:x}]", 0x08DFFC00, operands="int = int")
_form("STLR", "stlr{width:bh} {t}, [{last:x}]", 0x089FFC00, operands="int int")
_form("LDAXR", "ldaxr{width:bh} {d}, [{last:x}]", 0x085FFC00, operands="int = int")
_form("STLXR", "stlxr{width:bh} {status:w}, {t}, [{last:x}]", 0x0800FC00, operands="int = int int")
family("{code:8}", 0, "", DMB=0xD50330BF)

# Control.
_form("B", "b {label:26}", 0x14000000)
_form("B_if", "b.{if:0} {label:19}", 0x54000000, traits=BRANCHES)
_form("CB", "cb{zero} {t}, {label:19}", 0x34000000, _SF, "int", BRANCHES)
_form("TB", "tb{zero} {t:x}, {bit}, {label:14}", 0x36000000, operands="int", traits=BRANCHES)
_form("BR", "br {n:x}", 0xD61F0000, operands="int")
_form("CALL", "bl {label:call}", 0x94000000, traits=CALLS)
_form("CALL_indirect", "blr {n:x}", 0xD63F0000, operands="int", traits=CALLS)
_form("CALL_descriptor", ".tlsdesccall {descriptor}; blr {n:x}", 0xD63F0000, operands="int")
_form("CALL_thread_variable", "blr {n:x}", 0xD63F0000, operands="int")
_form("TAIL_CALL", "b {label:26}", 0x14000000, traits=LEAVES)
_form("TAIL_CALL_indirect", "br {n:x}", 0xD61F0000, operands="int", traits=LEAVES)
_form("RETURN", "ret", 0xD65F03C0, traits=LEAVES)
family("{code:5}", 0, "", BRK=0xD4200000, HINT=0xD503201F)
