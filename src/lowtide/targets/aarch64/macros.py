"""Sequences that the allocator sees as one instruction. Each may use the address scratch register."""

from typing import Final

from lowtide.codegen.frame import PAGE
from lowtide.codegen.machine import NEEDS_FRAME, REMATERIALISES, Address, Instr, based
from lowtide.targets.aarch64.immediates import logical_bits
from lowtide.targets.aarch64.instructions import INSTRUCTIONS
from lowtide.targets.aarch64.registers import ADDRESS_SCRATCH, CYCLE_SCRATCH, LR, SP, ZR, X
from lowtide.targets.risc.forms import address_of

make: Final = INSTRUCTIONS.make

_XPACLRI: Final = 7
UPDATES: Final = {"xchg": "", "add": "ADD", "sub": "SUB", "and": "AND", "or": "ORR", "xor": "EOR"}


def move(to: int, source: int) -> list[Instr]:
    return [make("MOV_stack" if SP in (to, source) else "MOV_register", [to], [source])]


def move_constant(result: int, value: int) -> list[Instr]:
    """Load an unsigned pattern in the fewest instructions: start from zeros or ones, and insert what differs."""
    size = 8 if value >> 32 else 4
    quarters = [value >> shift & 0xFFFF for shift in range(0, 8 * size, 16)]
    fill = 0xFFFF if quarters.count(0xFFFF) > quarters.count(0) else 0
    first, *rest = [index << 16 | quarter for index, quarter in enumerate(quarters) if quarter != fill] or [fill]
    if rest:
        for width in (8,) if size == 8 else (4, 8):
            if logical_bits(value, 8 * width) is not None:
                return [make("ORR_i", [result], [ZR], width, value)]
    start = make("MOVN" if fill else "MOVZ", [result], [], size, first ^ fill)
    return [start, *(make("MOVK", [result], [result], size, quarter) for quarter in rest)]


def add_offset(result: int, base: int, offset: int) -> list[Instr]:
    """Add a constant of any size to a register."""
    name, distance = "SUB" if offset < 0 else "ADD", abs(offset)
    if distance >> 24:
        add = make(name + "_x", [result], [base, ADDRESS_SCRATCH], condition="uxtx")
        return [*move_constant(ADDRESS_SCRATCH, distance), add]
    code = []
    for part in (distance & ~0xFFF, distance & 0xFFF):
        if part:
            code.append(make(name + "_i", [result], [base], 8, part))
            base = result
    return code if base == result else move(result, base)


def probe() -> list[Instr]:
    """Touch each page from the stack pointer down, for as many bytes as the address scratch register says."""
    return [
        *move(CYCLE_SCRATCH, SP),
        make("LDR", [ZR], [CYCLE_SCRATCH], address=based(0)),
        make("SUB_i", [CYCLE_SCRATCH], [CYCLE_SCRATCH], 8, PAGE),
        make("SUBS_i", [ADDRESS_SCRATCH], [ADDRESS_SCRATCH], 8, PAGE),
        make("B_if", [], [], address=Address(-12), condition="hs"),
    ]


def _float_constant(instr: Instr) -> list[Instr]:
    """Make a float constant in an integer register, and move it across."""
    last = make("FMOV_from_integer", instr.defs, [ADDRESS_SCRATCH], max(instr.size, 4))
    return [*move_constant(ADDRESS_SCRATCH, instr.immediate), last]


def _pooled(instr: Instr) -> list[Instr]:
    """Load a constant from the pool."""
    address = address_of(instr)
    load = make("FLDR", instr.defs, [ADDRESS_SCRATCH], instr.size, address=based(0, "lo12", address.symbol))
    return [make("ADRP", [ADDRESS_SCRATCH], [], address=address), load]


def _symbol_address(instr: Instr) -> list[Instr]:
    """Load a symbol's address. If the address has a mode, load it from the global offset table."""
    address, [result] = address_of(instr), instr.defs
    rest = based(address.offset, f"{address.mode}_lo12" if address.mode else "lo12", address.symbol)
    last = make("LDR" if address.mode else "ADD_in_page", [result], [result], address=rest)
    return [make("ADRP", [result], [], address=address), last]


def _thread_offset(instr: Instr) -> list[Instr]:
    """Find a thread-local variable's offset by its descriptor. The linker shortens this sequence in an executable."""
    symbol = address_of(instr).symbol
    descriptor, within = Address(symbol=symbol, mode="tlsdesc"), based(0, "tlsdesc_lo12", symbol)
    return [
        make("ADRP", [X[0]], [], address=descriptor),
        make("LDR", [X[1]], [X[0]], address=within),
        make("ADD_in_page", [X[0]], [X[0]], address=within),
        make("CALL_descriptor", [], [X[1]], address=descriptor),
    ]


def _thread_address(instr: Instr) -> list[Instr]:
    """Find a thread-local variable in Mach-O's way. The function in its descriptor keeps all the other registers."""
    return [
        make("SYMBOL", [X[0]], [], address=instr.address),
        make("LDR", [ADDRESS_SCRATCH], [X[0]], address=based(0)),
        make("CALL_thread_variable", [], [ADDRESS_SCRATCH]),
    ]


def _strip_signature(instr: Instr) -> list[Instr]:
    """Strip any signature from a return address. Only the form for the link register is on every processor."""
    return [*move(LR, instr.uses[0]), make("HINT", [], [], immediate=_XPACLRI), *move(instr.defs[0], LR)]


def _store_or_retry(value: int, pointer: int, size: int, loop: list[Instr]) -> list[Instr]:
    """End a loop that began with an exclusive load. No spill may come between, so the loop is one macro."""
    retry = make("CB", [], [CYCLE_SCRATCH], 4, address=Address(-4 * len(loop) - 4), condition="ne")
    return [*loop, make("STLXR", [CYCLE_SCRATCH], [value, pointer], size), retry]


def _atomic_update(instr: Instr) -> list[Instr]:
    [old], (pointer, operand), name = instr.defs, instr.uses, UPDATES[instr.condition]
    loop = [make("LDAXR", [old], [pointer], instr.size)]
    if name:
        loop.append(make(name, [ADDRESS_SCRATCH], [old, operand]))
    return _store_or_retry(ADDRESS_SCRATCH if name else operand, pointer, instr.size, loop)


def _compare_exchange(instr: Instr) -> list[Instr]:
    [old], (pointer, expected, new), size = instr.defs, instr.uses, instr.size
    extension = {1: "uxtb", 2: "uxth"}.get(size, "")
    loop = [
        make("LDAXR", [old], [pointer], size),
        make("CMP_x" if extension else "CMP", [], [old, expected], max(size, 4), condition=extension),
        make("B_if", [], [], address=Address(12), condition="ne"),
    ]
    return _store_or_retry(new, pointer, size, loop)


_macro: Final = INSTRUCTIONS.macro
_macro("MOV", lambda i: move(i.defs[0], i.uses[0]), "int = int")
_macro("CONSTANT", lambda i: move_constant(i.defs[0], i.immediate), "int =", REMATERIALISES)
_macro("FLOAT_CONSTANT", _float_constant, "float =", REMATERIALISES)
_macro("POOLED", _pooled, "float =", REMATERIALISES)
_macro("SYMBOL", _symbol_address, "int =", REMATERIALISES)
_macro("FRAME_ADDRESS", lambda i: add_offset(i.defs[0], i.uses[0], address_of(i).offset), "int =", REMATERIALISES)
_macro("ADD_offset", lambda i: add_offset(i.defs[0], i.uses[0], i.immediate), "int = int")
_macro("LOWER_STACK", lambda i: [make("SUB_x", i.defs, i.uses, condition="uxtx")], "int = int int")
_macro("STRIP_SIGNATURE", _strip_signature, "int = int", NEEDS_FRAME)
_macro("PROBE", lambda i: [*move(ADDRESS_SCRATCH, i.uses[0]), *probe()], "int")
_macro("ATOMIC_UPDATE", _atomic_update, "int:early = int int")
_macro("COMPARE_EXCHANGE", _compare_exchange, "int:early = int int int")
_macro("THREAD_OFFSET", _thread_offset, "x0 =", NEEDS_FRAME).clobbers = X[:2]
_macro("THREAD_ADDRESS", _thread_address, "x0 =", NEEDS_FRAME).clobbers = X[:1]
