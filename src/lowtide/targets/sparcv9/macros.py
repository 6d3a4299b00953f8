"""Sequences that the allocator sees as one instruction. Each may use the address scratch register."""

from typing import Final

from lowtide.codegen.frame import PAGE
from lowtide.codegen.machine import REMATERIALISES, Address, Instr, based
from lowtide.ir.arithmetic import fits_signed, signed, trailing_zeros
from lowtide.targets.risc.forms import address_of
from lowtide.targets.sparcv9.instructions import INSTRUCTIONS
from lowtide.targets.sparcv9.registers import (
    ADDRESS_SCRATCH,
    BIAS,
    CYCLE_SCRATCH,
    FIRST_FLOAT,
    OFFSET_TABLE,
    OUTS,
    SHADOWS,
    SP,
    THREAD,
    VOLATILE,
    ZERO,
)

make: Final = INSTRUCTIONS.make

Steps = list[tuple[str, int]]  # forms and their immediates; each but the first works on what the last gave


def _low_word_steps(value: int) -> Steps:
    """The steps that load a value whose upper half is all zeros or all ones, and for any other none."""
    if fits_signed(value, 13):
        return [("MOV_i", value)]
    if not fits_signed(value, 33):
        return []
    if value < 0:
        return [("SETHI", ~value & ~0x3FF), ("XOR_i", value | ~0x3FF)]
    return [("SETHI", value & ~0x3FF), *([("OR_i", value & 0x3FF)] if value & 0x3FF else [])]


def _shifted_steps(value: int) -> list[Steps]:
    """The ways to load a value by loading a simpler one and shifting it."""
    low_zeros, high_zeros = trailing_zeros(value, 0), 64 - (value % (1 << 64)).bit_length()
    ways = [
        (value >> low_zeros, "SLL_i", low_zeros),
        ((value % (1 << 64)) >> low_zeros, "SLL_i", low_zeros),
        ((value % (1 << 64)) >> min(low_zeros, 32), "SLL_i", min(low_zeros, 32)),
        (signed((value + 1 << high_zeros) - 1 & (1 << 64) - 1, 64), "SRL_i", high_zeros),
    ]
    return [[*start, (name, count)] for part, name, count in ways if (start := _low_word_steps(part))]


def constant_steps(value: int) -> Steps:
    """The fewest steps that load a signed 64-bit value in one register, or none if it takes more than four."""
    plain = _low_word_steps(value)
    if plain:
        return plain
    low = signed(value & 0x1FFF, 13)
    rest = value ^ low
    return min(
        _shifted_steps(value) + [[*steps, ("XOR_i", low)] for steps in _shifted_steps(rest)], key=len, default=[]
    )


def move_constant(result: int, value: int) -> list[Instr]:
    steps = enumerate(constant_steps(value))
    return [make(name, [result], [result] if index else [], 8, immediate) for index, (name, immediate) in steps]


def add_offset(result: int, base: int, offset: int, name: str = "ADD") -> list[Instr]:
    """Add a constant of any size to a register, with an `add` or with a `save`."""
    if fits_signed(offset, 13):
        return [make(name + "_i", [result], [base], 8, offset)]
    return [*move_constant(ADDRESS_SCRATCH, offset), make(name, [result], [base, ADDRESS_SCRATCH])]


def find_offset_table() -> list[Instr]:
    """Compute the address of the global offset table. Both parts of its distance count from the `rd` between them."""
    table = "_GLOBAL_OFFSET_TABLE_"
    return [
        make("SETHI_symbol", [OFFSET_TABLE], [], address=Address(-4, symbol=table, mode="pc22")),
        make("READ_PC", [ADDRESS_SCRATCH], []),
        make("ADD_from_pc", [OFFSET_TABLE], [OFFSET_TABLE], address=Address(4, symbol=table, mode="pc10")),
        make("ADD", [OFFSET_TABLE], [OFFSET_TABLE, ADDRESS_SCRATCH]),
    ]


def probe() -> list[Instr]:
    """Touch each page from the stack pointer down, for as many bytes as the address scratch register says."""
    again = make("B_register", [], [ADDRESS_SCRATCH], address=Address(-8), condition="gez register")
    again.delayed = make("SUB_i", [CYCLE_SCRATCH], [CYCLE_SCRATCH], 8, PAGE // 2)
    return [
        make("MOV", [CYCLE_SCRATCH], [SP]),
        make("LDR", [ZERO], [CYCLE_SCRATCH], address=based(BIAS)),
        make("SUB_i", [ADDRESS_SCRATCH], [ADDRESS_SCRATCH], 8, PAGE // 2),
        again,
    ]


def _through_table(result: int, symbol: str, *steps: tuple[str, str]) -> list[Instr]:
    """Reach a symbol through the offset table, by steps that are each a form and a relocation.

    The first two make an offset, the third adds it to the table, and a fourth adds the thread pointer.
    """
    operands = [[], [result], [OFFSET_TABLE, result], [THREAD, result]]
    return [
        make(name, [result], uses, address=Address(symbol=symbol, mode=mode))
        for (name, mode), uses in zip(steps, operands, strict=False)
    ]


def _symbol_address(result: int, instr: Instr) -> list[Instr]:
    """Load a symbol's address. For one that is near, the linker turns the load into an addition."""
    steps = ("SETHI_symbol", "gdop_hix22"), ("XOR_symbol", "gdop_lox10"), ("LDX_relaxed", "gdop")
    return _through_table(result, address_of(instr).symbol, *steps)


def _pooled(instr: Instr) -> list[Instr]:
    load = make(
        "FLDR" if instr.defs[0] >= FIRST_FLOAT else "LDR", instr.defs, [ADDRESS_SCRATCH], instr.size, 0, based(0)
    )
    return [*_symbol_address(ADDRESS_SCRATCH, instr), load]


def _static_thread_address(instr: Instr) -> list[Instr]:
    offset = ("SETHI_symbol", "tie_hi22"), ("ADD_symbol", "tie_lo10"), ("LDX_relaxed", "tie_ldx")
    return _through_table(instr.defs[0], address_of(instr).symbol, *offset, ("ADD_relaxed", "tie_add"))


def _dynamic_thread_address(instr: Instr) -> list[Instr]:
    symbol = address_of(instr).symbol
    call = make("CALL_relaxed", [OUTS[0]], [OUTS[0]], address=Address(symbol=symbol, mode="tgd_call"))
    call.delayed = make("NOP", [], [])
    steps = ("SETHI_symbol", "tgd_hi22"), ("ADD_symbol", "tgd_lo10"), ("ADD_relaxed", "tgd_add")
    return [*_through_table(OUTS[0], symbol, *steps), call]


def _join(instr: Instr) -> list[Instr]:
    """Put two doubles together as a quad: see Note [Float registers]."""
    [quad], (low, high) = instr.defs, instr.uses
    return [make("FMOV", [SHADOWS[quad]], [low]), *([make("FMOV", [quad], [high])] if quad != high else [])]


_macro: Final = INSTRUCTIONS.macro
_macro("CONSTANT", lambda i: move_constant(i.defs[0], i.immediate), "int =", REMATERIALISES)
_macro("FRAME_ADDRESS", lambda i: add_offset(i.defs[0], i.uses[0], address_of(i).offset), "int =", REMATERIALISES)
_macro("ADD_offset", lambda i: add_offset(i.defs[0], i.uses[0], i.immediate), "int = int")
_macro("LOWER_STACK", lambda i: [make("SUB", i.defs, i.uses)], "int = int int")
_macro("PROBE", lambda i: [make("MOV", [ADDRESS_SCRATCH], i.uses), *probe()], "int")
_macro("STACK_GUARD", lambda i: [make("LDR", i.defs, [THREAD], address=based(40))], "int =")
_macro("JOIN", _join, "vec = float float")
_macro("LOW_HALF", lambda i: [make("FMOV", i.defs, [SHADOWS[i.uses[0]]])], "float = vec")
_DYNAMIC: Final = _macro("DYNAMIC_THREAD_ADDRESS", _dynamic_thread_address, "o0 =")
_DYNAMIC.clobbers = VOLATILE
NEED_THE_OFFSET_TABLE: Final = frozenset(
    [
        _macro("SYMBOL", lambda i: _symbol_address(i.defs[0], i), "int =", REMATERIALISES),
        _macro("POOLED", _pooled, "int =", REMATERIALISES),
        _macro("POOLED_float", _pooled, "float =", REMATERIALISES),
        _macro("STATIC_THREAD_ADDRESS", _static_thread_address, "int =", REMATERIALISES),
        _DYNAMIC,
    ]
)
