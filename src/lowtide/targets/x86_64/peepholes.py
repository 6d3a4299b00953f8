"""Choices between instructions that can only be made once registers are known."""

from typing import Final

from lowtide.codegen.machine import COPY, FIRST_VIRTUAL, Instr, based
from lowtide.ir.fuel import Fuel
from lowtide.targets.x86_64.encoding import X86Form
from lowtide.targets.x86_64.instructions import AVX_FORMS, FORMS
from lowtide.targets.x86_64.registers import CYCLE_SCRATCH, R11, RSP, XMM

# How much of the flags is read.
_NO_FLAGS: Final = 0
_ZERO_OR_SIGN: Final = 1
_ANY_FLAGS: Final = 3

_ADD_I: Final = FORMS["ADD_i"]
_MOV_UNSIGNED: Final = FORMS["MOV_unsigned"]
_SET: Final = FORMS["SET"]
_TEST: Final = FORMS["TEST"]
_SET_ZERO_AND_SIGN: Final = frozenset(
    FORMS[name + kind] for name in ("ADD", "SUB", "AND", "OR", "XOR") for kind in ("", "_i")
)
_ZERO_AND_SIGN: Final = frozenset(["e", "ne", "s", "ns"])
_READ_THE_CARRY: Final = frozenset(FORMS[name] for name in ("ADC", "ADC_i", "SBB", "SBB_i"))
_MOVES: Final = frozenset(FORMS[name] for name in ("MOV", "MOV_m", "MOV_mi", "LEA"))
_SETTING_A_REGISTER: Final = frozenset(
    FORMS[name] for name in ("MOV", "MOV_unsigned", "MOV_signed", "MOV_symbol", "MOV_got", "LEA", "ADD_i")
)
_COMPARES: Final = frozenset(
    [AVX_FORMS["FCMP"], *(FORMS[name] for name in ("CMP", "CMP_i", "TEST", "TEST_i", "BT_i", "FCMP"))]
)


def untie(instr: Instr, fuel: Fuel) -> Instr:
    """Spare a tied instruction its copy where that can be done: swap its operands, or add with `lea`."""
    result, uses = instr.defs[0], instr.uses
    if instr.tied_operand_may_swap() and uses[1] == result:
        uses.reverse()
    is_sum = instr.form in (FORMS["ADD"], FORMS["ADD_i"]) and instr.address is None and uses[-1] < FIRST_VIRTUAL
    if is_sum and uses[0] != result and fuel.spend():
        address = based(instr.immediate)
        address.scale = len(uses) - 1
        return Instr(FORMS["LEA"], [result], uses, instr.size, 0, address)
    return instr


def simplify_flags(code: list[Instr], fuel: Fuel) -> list[Instr]:
    """Zero a register with `xor`, count with `inc` or `dec`, and drop a `test` of a new result, as the flags allow."""
    wanted = _NO_FLAGS  # by later instructions, of the flags as they are here
    comparisons = 0
    for index in range(len(code) - 1, -1, -1):
        instr = code[index]
        form = instr.form
        if not isinstance(form, X86Form) or form.writes_flags:
            if form is _TEST and wanted != _ANY_FLAGS and _is_redundant_test(code, index) and fuel.spend():
                del code[index]
                continue
            if form is _ADD_I and abs(instr.immediate) == 1 and wanted != _ANY_FLAGS and fuel.spend():
                instr.form = FORMS["INC" if instr.immediate == 1 else "DEC"]  # which is shorter, but sets no carry
            wanted = _ANY_FLAGS if form in _READ_THE_CARRY else _NO_FLAGS
            comparisons += form in _COMPARES
        elif instr.condition:
            wanted |= _ZERO_OR_SIGN if instr.condition in _ZERO_AND_SIGN else _ANY_FLAGS
            comparisons += form is _SET
        elif form is _MOV_UNSIGNED and not instr.immediate and not wanted and fuel.spend():
            instr.form, instr.size, instr.uses = FORMS["XOR"], 4, instr.defs * 2
    return code if comparisons < 2 else _without_repeated_compares(code, fuel)


def exchange_registers(code: list[Instr], fuel: Fuel) -> None:
    """Swap two integer registers by `xchg`, where a parallel move would copy one through a vector register."""
    for index in range(len(code) - 3, -1, -1):
        saved = code[index]
        if saved.form is COPY and saved.defs == [CYCLE_SCRATCH] and index + 2 < len(code):
            moved, restored = code[index + 1], code[index + 2]
            is_copy = moved.form is COPY and moved.defs == saved.uses and max(moved.defs + moved.uses) < XMM[0]
            ends_cycle = restored.form is COPY and restored.uses == [CYCLE_SCRATCH] and restored.defs == moved.uses
            if is_copy and ends_cycle and fuel.spend():
                code[index : index + 3] = [Instr(FORMS["XCHG"], moved.defs + moved.uses, moved.defs + moved.uses)]
                code[index].line = moved.line


def jump_through_memory(code: list[Instr], fuel: Fuel) -> None:
    """Let a jump out of the function load its own target, if only registers are set between the load and it."""
    jump, moved = code[-1], 0
    if jump.form is not FORMS["JMP_away"]:
        return
    for index in range(len(code) - 2, -1, -1):
        load = code[index]
        if load.form not in _SETTING_A_REGISTER or R11 in load.uses:
            return
        if load.defs == [R11]:
            break
    else:
        return
    address = load.address
    if (
        load.form is not FORMS["MOV"]
        or address is None
        or address.symbol
        or len(load.uses) != 1
        or not address.has_base
    ):
        return
    for instr in code[index + 1 : -1]:
        if instr.defs == load.uses:
            if instr.form is not FORMS["ADD_i"] or instr.size != 8 or load.uses == [RSP]:
                return
            moved += instr.immediate
    if address.offset - moved in range(-128, 128) and fuel.spend():
        jump.form, jump.address = FORMS["JMP_memory"], based(address.offset - moved)
        jump.uses = [register for register in jump.uses if register != R11] + load.uses
        del code[index]


def _without_repeated_compares(code: list[Instr], fuel: Fuel) -> list[Instr]:
    """Drop a comparison whose result is still in the flags. Selection makes one for each user of a condition.

    A carry that has been set in a register is still in the flags too, as if its test had been made.
    """
    kept = []
    last_compare: Instr | None = None
    for instr in code:
        if instr.form in _COMPARES and instr.address is None:
            if last_compare is not None and last_compare.key() == instr.key() and fuel.spend():
                continue
            last_compare = instr
        elif instr.form is _SET and instr.condition == "b" and last_compare is None:
            last_compare = Instr(FORMS["BT_i"], [], list(instr.defs), 4)
        elif last_compare is not None:
            changes_flags = not isinstance(instr.form, X86Form) or instr.form.writes_flags
            if changes_flags or any(register in last_compare.uses for register in instr.defs):
                last_compare = None
        kept.append(instr)
    return kept


def _is_redundant_test(code: list[Instr], index: int) -> bool:
    """Whether a test is of a register that the flags were set from. A store or a copy may lie between."""
    test = code[index]
    if test.address is not None or test.uses[0] != test.uses[1]:
        return False
    for before in reversed(code[max(index - 3, 0) : index]):
        if before.form not in _MOVES or test.uses[0] in before.defs:
            return before.form in _SET_ZERO_AND_SIGN and before.size == test.size and before.defs[0] == test.uses[0]
    return False
