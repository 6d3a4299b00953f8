"""The fields of the instruction templates.

Registers go by the manual's names. `rd` is the result, and `rs1` and `rs2` are the first two operands,
or with an option the operand of that index; `data` is a first operand in the result's bits. The float
fields, where `fs` is a lone operand, are as wide as the instruction unless their option says `single`,
`double` or `left`: see Note [Float registers].

A condition is its name and what it tests, as in "le xcc", "ug fcc0" or "nz register".
"""

from collections.abc import Callable
from typing import Final

from lowtide.codegen.machine import Instr
from lowtide.objects.model import Code
from lowtide.objects.text import plus
from lowtide.targets.risc.forms import Displacement, Field, Fields, address_of, symbol_text
from lowtide.targets.sparcv9.registers import FIRST_FLOAT, register_name

# In the order of their codes. The second half of each list is the opposite of the first.
_INTEGER_TESTS: Final = "n e le l leu cs neg vs a ne g ge gu cc pos vc".split()
_TESTS: Final = {
    "icc": _INTEGER_TESTS,
    "xcc": _INTEGER_TESTS,
    "fcc0": "n ne lg ul l ug g u a e ue ge uge le ule o".split(),
    "register": "- z lez lz - nz gz gez".split(),
}
CONDITIONS: Final = {
    f"{name} {tested}": code for tested, names in _TESTS.items() for code, name in enumerate(names) if name != "-"
}
OPPOSITES: Final = {
    f"{name} {tested}": f"{names[code ^ len(names) // 2]} {tested}"
    for tested, names in _TESTS.items()
    for code, name in enumerate(names)
}
_FLAG_SETS: Final = {"fcc0": 0, "icc": 4, "xcc": 6}

# A branch's immediate.
ANNULS: Final = 1  # its delay slot, unless it is taken
UNLIKELY: Final = 2

# By the option of a `label` field.
DISPLACEMENTS: Final = {
    "30": Displacement("call30", 30, lambda words: words, "big"),
    "22": Displacement("jump22", 22, lambda words: words, "big"),
    "19": Displacement("jump19", 19, lambda words: words, "big"),
    "16": Displacement("jump16", 16, lambda words: words >> 14 << 20 | words & 0x3FFF, "big"),
}

# The mnemonic and the op3 of each access, by its size.
ACCESSES: Final = {
    "load": {1: ("ldub", 0x01), 2: ("lduh", 0x02), 4: ("lduw", 0x00), 8: ("ldx", 0x0B)},
    "signed": {1: ("ldsb", 0x09), 2: ("ldsh", 0x0A), 4: ("ldsw", 0x08)},
    "store": {1: ("stb", 0x05), 2: ("sth", 0x06), 4: ("stw", 0x04), 8: ("stx", 0x0E)},
    "float_load": {4: ("ld", 0x20), 8: ("ldd", 0x23)},
    "float_store": {4: ("st", 0x24), 8: ("std", 0x27)},
}
_IMMEDIATE: Final = 1 << 13


def _plain(text: Callable[[Instr], str], bits: Callable[[Instr], int]) -> Field:
    """A field that names no symbol."""
    return Field(text, lambda instr, _: bits(instr))


def _operand(usual: int, shift: int) -> Callable[[str], Field]:
    """A field for an operand's register. Its option may give another index than the usual one."""

    def field(option: str) -> Field:
        index = int(option or usual)
        return Field(lambda i: register_name(i.uses[index]), lambda i, _: i.uses[index] << shift)

    return field


def _float(register: Callable[[Instr], int], shift: int) -> Callable[[str], Field]:
    """A field for a float register, whose option may say which half of a double is meant."""

    def field(view: str) -> Field:
        def number(instr: Instr) -> int:
            return register(instr) - FIRST_FLOAT + (view == "single" or (not view and instr.size < 8))

        return _plain(lambda i: f"%f{number(i)}", lambda i: (number(i) & 31 | number(i) >> 5) << shift)

    return field


def _signed(option: str) -> Field:
    """A field for a signed immediate, of as many bits as the option says."""
    mask = (1 << int(option)) - 1
    return _plain(lambda i: str(i.immediate), lambda i: _IMMEDIATE | i.immediate & mask)


def _suffix(option: str) -> Field:
    """A field of text alone. The option is the text for four bytes, a slash, and that for eight."""
    return _plain(lambda i: option.split("/")[i.size == 8], lambda _: 0)


def _tested(instr: Instr) -> str:
    """What an instruction's condition tests: a set of flags, or a register."""
    return instr.condition.partition(" ")[2]


def _flags(bits: Callable[[int], int]) -> Callable[[str], Field]:
    return lambda _: _plain(lambda i: "%" + _tested(i), lambda i: bits(_FLAG_SETS[_tested(i)]))


def _condition(shift: str) -> Field:
    return _plain(lambda i: i.condition.partition(" ")[0], lambda i: CONDITIONS[i.condition] << int(shift))


def _hints(_: str) -> Field:
    """A field for whether a branch annuls its slot, and whether it is predicted to be taken."""
    return _plain(
        lambda i: (",a" if i.immediate & ANNULS else "") + (",pn" if i.immediate & UNLIKELY else ",pt"),
        lambda i: (i.immediate & ANNULS) << 29 | (not i.immediate & UNLIKELY) << 19,
    )


def _symbol(fixed_bits: int) -> Callable[[str], Field]:
    """A field for part of a symbol's address. The mode is the assembler's operator and the kind of relocation."""

    def bits(instr: Instr, code: Code) -> int:
        address = address_of(instr)
        code.refer(address.mode, address.symbol, address.offset)
        return fixed_bits

    return lambda _: Field(lambda i: f"%{address_of(i).mode}({symbol_text(address_of(i))})", bits)


def _address_text(instr: Instr) -> str:
    address, last = address_of(instr), register_name(instr.uses[-1])
    return f"[{register_name(instr.uses[-2])}+{last}]" if address.scale else f"[{last}{plus(address.offset)}]"


def _address_bits(instr: Instr) -> int:
    address, last = address_of(instr), instr.uses[-1]
    if address.scale:
        return instr.uses[-2] << 14 | last
    return last << 14 | (_IMMEDIATE | address.offset & 0x1FFF if address.offset else 0)


def _access(kind: str) -> Field:
    return _plain(lambda i: ACCESSES[kind][i.size][0], lambda i: ACCESSES[kind][i.size][1] << 19)


def _destination(_: str) -> Field:
    return _plain(lambda i: register_name(i.defs[0]), lambda i: i.defs[0] << 25)


def _upper_bits(_: str) -> Field:
    return _plain(lambda i: f"%hi({i.immediate:#x})", lambda i: i.immediate >> 10)


def _on_float_flags(_: str) -> Field:
    """A field that turns a branch into its form for the float flags."""
    return _plain(lambda i: "f" if _tested(i) == "fcc0" else "", lambda i: (_tested(i) == "fcc0") << 24)


FIELDS: Final[Fields] = {
    "rd": _destination,
    "rs1": _operand(0, 14),
    "rs2": _operand(1, 0),
    "data": _operand(0, 25),
    "fd": _float(lambda i: i.defs[0], 25),
    "fdata": _float(lambda i: i.uses[0], 25),
    "fs1": _float(lambda i: i.uses[0], 14),
    "fs2": _float(lambda i: i.uses[1], 0),
    "fs": _float(lambda i: i.uses[0], 0),
    "simm": _signed,
    "upper": _upper_bits,
    "suffix": _suffix,
    "if": _condition,
    "float": _on_float_flags,
    "branch_flags": _flags(lambda flags: (flags & 3) << 20),
    "move_flags": _flags(lambda flags: flags >> 2 << 18 | (flags & 3) << 11),
    "float_move_flags": _flags(lambda flags: flags << 11),
    "hints": _hints,
    "access": _access,
    "address": lambda _: _plain(_address_text, _address_bits),
    "high": _symbol(0),
    "low": _symbol(_IMMEDIATE),
    "relax": _symbol(0),  # only a hint to the linker
    "label": lambda option: DISPLACEMENTS[option].field(),
}
