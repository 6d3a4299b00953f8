"""Every instruction, declared once. `fields` explains the templates, and `lowtide.codegen.constraints` the operands.

A name that ends in `_i` has an immediate.
"""

from typing import Final

from lowtide.codegen.constraints import Notation
from lowtide.codegen.machine import BRANCHES, CALLS, LEAVES, TARGET_TRAIT
from lowtide.targets.risc.forms import InstructionSet
from lowtide.targets.sparcv9.fields import FIELDS
from lowtide.targets.sparcv9.registers import OUTS

# The traits that `delay_slots` reads.
DELAYS: Final = TARGET_TRAIT  # it has a delay slot
SETS_FLAGS: Final = TARGET_TRAIT << 1
TESTS_FLAGS: Final = TARGET_TRAIT << 2
TOUCHES_MEMORY: Final = TARGET_TRAIT << 3
IMMOVABLE: Final = TARGET_TRAIT << 4  # it may be neither moved nor passed

INSTRUCTIONS: Final = InstructionSet(FIELDS, "big", Notation(registers={"o0": OUTS[0]}))
_form: Final = INSTRUCTIONS.declare

_MEMORY: Final = 3 << 30
_DOUBLE: Final = 3 << 5  # turns the opf of a single operation into that of the double one


def _op3(number: int) -> int:
    return 2 << 30 | number << 19


def _with_immediate(
    name: str,
    template: str,
    opcode: int,
    wide: int = 0,
    operands: str = "int = int int",
    traits: int = 0,
    bits: int = 13,
) -> None:
    """Declare two forms: the template's `rs2`, which is the last operand, is an immediate in the second."""
    before, _, rest = template.partition("{rs2")
    immediate = f"{before}{{simm:{bits}}}{rest.partition('}')[2]}"
    _form(name, template, opcode, wide, operands, traits)
    _form(name + "_i", immediate, opcode, wide, operands.removesuffix(" int"), traits)


# Integers. An instruction that names %g0 as its result discards it.
for _name, _number in {"ADD": 0, "AND": 1, "OR": 2, "XOR": 3, "SUB": 4, "ANDN": 5, "ORN": 6, "XNOR": 7}.items():
    _with_immediate(_name, _name.lower() + " {rs1}, {rs2}, {rd}", _op3(_number))
for _name, _number in {"MULX": 0x09, "UDIVX": 0x0D, "SDIVX": 0x2D}.items():
    _with_immediate(_name, _name.lower() + " {rs1}, {rs2}, {rd}", _op3(_number))
for _name, _number in {"SLL": 0x25, "SRL": 0x26, "SRA": 0x27}.items():
    _with_immediate(_name, _name.lower() + "{suffix:/x} {rs1}, {rs2}, {rd}", _op3(_number), 1 << 12, bits=6)
_with_immediate("MOV", "mov {rs2:0}, {rd}", _op3(2), operands="int = int")
_form("SETHI", "sethi {upper}, {rd}", 0x01000000, operands="int =")
_form("POPC", "popc {rs2:0}, {rd}", _op3(0x2E), operands="int = int")

# Conditions.
_with_immediate("CMP", "subcc {rs1}, {rs2}, %g0", _op3(0x14), 0, "int int", SETS_FLAGS)
_with_immediate("TST", "andcc {rs1}, {rs2}, %g0", _op3(0x11), 0, "int int", SETS_FLAGS)
_with_immediate("MOVCC", "mov{if:14} {move_flags}, {rs2}, {rd}", _op3(0x2C), 0, "int:0 = int int", TESTS_FLAGS, bits=11)
_with_immediate("MOVR", "movr{if:10} {rs1:1}, {rs2:2}, {rd}", _op3(0x2F), 0, "int:0 = int int int", bits=10)
_form("FCMP", "fcmp{suffix:s/d} %fcc0, {fs1}, {fs2}", _op3(0x35) | 0x51 << 5, _DOUBLE, "float float", SETS_FLAGS)
_form(
    "FMOVCC",
    "fmov{suffix:s/d}{if:14} {float_move_flags}, {fs2}, {fd}",
    _op3(0x35) | 1 << 5,
    _DOUBLE,
    "float:0 = float float",
    TESTS_FLAGS,
)

# Floats.
for _name, _number in {"FADD": 0x41, "FSUB": 0x45, "FMUL": 0x49, "FDIV": 0x4D}.items():
    _template = _name.lower() + "{suffix:s/d} {fs1}, {fs2}, {fd}"
    _form(_name, _template, _op3(0x34) | _number << 5, _DOUBLE, "float = float float")
for _name, _number in {"FMOV": 0x01, "FNEG": 0x05, "FABS": 0x09, "FSQRT": 0x29}.items():
    _form(_name, _name.lower() + "{suffix:s/d} {fs}, {fd}", _op3(0x34) | _number << 5, _DOUBLE, "float = float")
_VIEWS: Final = {"s": "single", "i": "single", "d": "double", "x": "double"}
for _name, _number in {
    **{"FSTOX": 0x81, "FDTOX": 0x82, "FXTOS": 0x84, "FXTOD": 0x88, "FITOS": 0xC4},
    **{"FDTOS": 0xC6, "FITOD": 0xC8, "FSTOD": 0xC9, "FSTOI": 0xD1, "FDTOI": 0xD2},
}.items():
    _text = _name.lower()
    _template = f"{_text} {{fs:{_VIEWS[_text[1]]}}}, {{fd:{_VIEWS[_text[4]]}}}"
    _form(_name, _template, _op3(0x34) | _number << 5, operands="float = float")
_form("TO_LEFT", "fmovs {fs:single}, {fd:left}", _op3(0x34) | 1 << 5, operands="float = float")
_form("BESIDE", "fmovs {fs2:single}, {fd:left}", _op3(0x34) | 1 << 5, operands="float:0 = float float")
_form("FROM_LEFT", "fmovs {fs:left}, {fd:single}", _op3(0x34) | 1 << 5, operands="float = float")

# Memory. The size is that of the access.
_form("LDR", "{access:load} {address}, {rd}", _MEMORY, operands="int =", traits=TOUCHES_MEMORY)
_form("LDRS", "{access:signed} {address}, {rd}", _MEMORY, operands="int =", traits=TOUCHES_MEMORY)
_form("STR", "{access:store} {data}, {address}", _MEMORY, operands="int", traits=TOUCHES_MEMORY)
_form("FLDR", "{access:float_load} {address}, {fd}", _MEMORY, operands="float =", traits=TOUCHES_MEMORY)
_form("FSTR", "{access:float_store} {fdata}, {address}", _MEMORY, operands="float", traits=TOUCHES_MEMORY)
_form("CAS", "cas{suffix:/x} [{rs1:1}], {rs2:2}, {rd}", 0xC1E01000, 1 << 20, "int:0 = int int int", TOUCHES_MEMORY)
_form("STORE_FSR", "st %fsr, {address}", _MEMORY | 0x25 << 19, traits=IMMOVABLE | TOUCHES_MEMORY)
_form("MEMBAR", "membar #StoreLoad", 0x8143E002, traits=IMMOVABLE)

# Symbols.
_form("SETHI_symbol", "sethi {high}, {rd}", 0x01000000, operands="int =")
_form("ADD_symbol", "add {rs1}, {low}, {rd}", _op3(0), operands="int = int")
_form("ADD_from_pc", "add {rs1}, {low}, {rd}", _op3(0), operands="int = int", traits=IMMOVABLE)
_form("XOR_symbol", "xor {rs1}, {low}, {rd}", _op3(3), operands="int = int")
_form("LDX_relaxed", "ldx [{rs1}+{rs2}], {rd}, {relax}", _MEMORY | 0x0B << 19, operands="int = int int")
_form("ADD_relaxed", "add {rs1}, {rs2}, {rd}, {relax}", _op3(0), operands="int = int int", traits=IMMOVABLE)
_form("CALL_relaxed", "call __tls_get_addr, {relax}", 0x40000000, traits=IMMOVABLE)
_form("READ_PC", "rd %pc, {rd}", 0x81414000, operands="int =", traits=IMMOVABLE)

# Windows.
_with_immediate("SAVE", "save {rs1}, {rs2}, {rd}", _op3(0x3C), traits=IMMOVABLE)
_with_immediate("RESTORE", "restore {rs1}, {rs2}, {rd}", _op3(0x3D), traits=IMMOVABLE)
_form("FLUSHW", "flushw", _op3(0x2B), traits=IMMOVABLE)

# Control.
_form("B_if", "{float}b{if:25}{hints} {branch_flags}, {label:19}", 0x00400000, traits=BRANCHES | DELAYS | TESTS_FLAGS)
_form("B_register", "br{if:25}{hints} {rs1}, {label:16}", 0x00C00000, operands="int", traits=BRANCHES | DELAYS)
_form("B_near", "ba,a,pt %xcc, {label:19}", 0x30680000, traits=IMMOVABLE)
_form("B_far", "ba,a {label:22}", 0x30800000, traits=IMMOVABLE)
_form("B_delayed", "ba {label:22}", 0x10800000, traits=DELAYS)
_form("JUMP", "jmp {rs1}", _op3(0x38), operands="int", traits=DELAYS)
_form("JUMP_sum", "jmp {rs1}+{rs2}", _op3(0x38), operands="int int", traits=DELAYS)
_form("CALL", "call {label:30}", 0x40000000, traits=CALLS | DELAYS)
_form("CALL_indirect", "call {rs1}", 0x9FC00000, operands="int", traits=CALLS | DELAYS)
_form("TAIL_CALL", "call {label:30}", 0x40000000, traits=LEAVES | DELAYS)
_form("TAIL_CALL_indirect", "jmp {rs1}", _op3(0x38), operands="int", traits=LEAVES | DELAYS)
_form("RETURN", "retl", 0x81C3E008, traits=LEAVES | DELAYS)
_form("RETURN_from_window", "ret", 0x81C7E008, traits=DELAYS)
_form("RETURN_and_restore", "return %i7+8", 0x81CFE008, traits=DELAYS)
_form("TRAP", "ta {simm:7}", 0x91D00000, traits=IMMOVABLE)
_form("NOP", "nop", 0x01000000)
