"""Turn an instruction's one declaration into its bytes and its text.

The text is AT&T syntax. `{d}` is the result, `{u}` and `{v}` the first two operands, and `{m}` the
register-or-memory operand: the address if there is one, and otherwise the last operand. `{m:1}` shows a register at a
given size. `{i}` is the immediate, `{c}` the condition, `{t}` the symbol that is called, `{s}` the
suffix for the size, and `{f}` is `s` or `d` for a float.

The encoding is in the manner of Intel's manual:

    66 F0 F2 F3   a prefix                     F, P     the prefix for a scalar or a packed float of this size
    W             REX.W                        S        66 or REX.W, as the size needs
    VEX.u         a VEX prefix that names this operand, and takes in the other prefixes and `0F 38`
    0F            an opcode byte               02+w     plus one unless the size is a byte
    80+x          the same, or 83 for a small immediate      40+c, C8+d   plus the condition, or the result
    50+u          plus the first operand
    /d /u /4      ModRM, with the result, the first operand or a digit in its register field
                  and in its other field `{m}`, or the result if the text has no `{m}`
    ib iw id iq   an immediate of that size    iz       of the operand's size, but at most four bytes
    cb cd         the distance to a symbol
"""

import re
from typing import Final

from lowtide.codegen.constraints import Operands
from lowtide.codegen.machine import TARGET_TRAIT, Address, Form, Instr
from lowtide.objects.model import Code, Patch
from lowtide.objects.text import plus, quote
from lowtide.targets.x86_64.registers import RBP, RSP, register_name

SETS_FLAGS: Final = TARGET_TRAIT
WORD: Final = TARGET_TRAIT << 1  # it works at 32 bits on narrower values

CONDITIONS: Final = {name: code for code, name in enumerate("o no b ae e ne be a s ns p np l ge le g".split())}


def _patch_32(data: bytearray, offset: int, distance: int) -> None:
    data[offset : offset + 4] = distance.to_bytes(4, "little", signed=True)


def _patch_8(data: bytearray, offset: int, distance: int) -> None:
    data[offset] = distance & 0xFF


PATCHES: Final[dict[str, Patch]] = {"relative32": _patch_32, "call32": _patch_32, "relative8": _patch_8}
# The kind of relocation for each mode of an address, which is the assembler's word for it.
_BY_MODE: Final = {
    "": "relative32",
    "GOTPCREL": "got32",
    "TLSGD": "thread_descriptor32",
    "GOTTPOFF": "thread_offset_got32",
}
_IMPLIED_PREFIXES: Final = {0x66: 1, 0xF3: 2, 0xF2: 3}
_IMMEDIATE_SIZES: Final = {"": 0, "ib": 1, "iw": 2, "id": 4, "iq": 8, "cb": 1, "cd": 4}
_PLACEHOLDER: Final = re.compile(r"\{(\w)(?::(\d))?\}")


class X86Form(Form):
    def __init__(self, name: str, template: str, encoding: str, operands: Operands, traits: int) -> None:
        super().__init__(name, operands, traits)
        self.template = template
        self.encoding = encoding
        self.least_size = 4 if traits & WORD else 1
        self.writes_flags = bool(traits & SETS_FLAGS)
        self.recipes: dict[int, Recipe] = {}  # by size, as each is first needed


class Recipe:
    """A form's encoding, parsed for one size of operand."""

    def __init__(self, form: X86Form, size: int) -> None:
        self.prefixes = self.opcode = b""
        self.rex = 0
        self.addend = self.modrm = self.immediate = self.vex = ""
        for word in form.encoding.split():
            if not self.opcode and word in ("66", "F0", "F2", "F3", "F", "P", "W", "S"):
                self._add_prefix(word, size)
            elif word[0] == "V":
                self.vex = word[-1]
            elif word[0] == "/":
                self.modrm = word[1]
            elif word[0] in "ic":
                self.immediate = word
            else:
                self.opcode += bytes.fromhex(word[:2])
                self.addend = word[3:]
        self.last = self.opcode[-1] | (self.addend in ("w", "x") and size > 1)
        self.width = min(size, 4) if self.immediate == "iz" else _IMMEDIATE_SIZES[self.immediate]
        sizes = {role: int(own or size) for role, own in _PLACEHOLDER.findall(form.template)}
        self.other_field = "m" if "m" in sizes else "d"  # of ModRM
        # The low bytes of rsp, rbp, rsi and rdi can only be named with a REX prefix.
        self.byte_roles = {role for role in sizes if sizes[role] == 1}

    def _add_prefix(self, word: str, size: int) -> None:
        if word == "W" or (word == "S" and size == 8):
            self.rex = 0x48
        elif word == "F":
            self.prefixes += b"\xf3" if size == 4 else b"\xf2"
        elif len(word) == 2:
            self.prefixes += bytes.fromhex(word)
        elif size == (2 if word == "S" else 8):
            self.prefixes += b"\x66"


def encode(instr: Instr, code: Code) -> None:
    form, address, data = instr.form, instr.address, code.data
    assert isinstance(form, X86Form)
    recipe = form.recipes.get(instr.size) or form.recipes.setdefault(instr.size, Recipe(form, instr.size))
    rex, last, width, role = recipe.rex, recipe.last, recipe.width, recipe.modrm
    register = operand = 0
    base = index = -1
    if role:
        register = instr.defs[0] if role == "d" else instr.uses[0] if role == "u" else int(role)
        rex |= 0x44 if register & 8 else 0x40 if 4 <= register < 8 and role in recipe.byte_roles else 0
        if address is not None:
            base, index = _base_and_index(instr, address)
            rex |= (0x41 if base >= 8 else 0) | (0x42 if index >= 8 else 0)
        else:
            operand = instr.uses[-1] if recipe.other_field == "m" else instr.defs[0]
            rex |= 0x41 if operand & 8 else 0x40 if 4 <= operand < 8 and recipe.other_field in recipe.byte_roles else 0
    if recipe.addend == "x" and instr.size > 1 and -128 <= instr.immediate < 128:
        last, width = last | 3, 1
    elif recipe.addend == "c":
        last += CONDITIONS[instr.condition]
    elif recipe.addend == "d" or recipe.addend == "u":
        added = _register_in(instr, recipe.addend)
        last, rex = last + (added & 7), rex | (0x41 if added & 8 else 0)
    if recipe.vex:
        implied = _IMPLIED_PREFIXES[recipe.prefixes[0]] if recipe.prefixes else 0
        named = _register_in(instr, recipe.vex) & 15
        data += bytes([0xC4, (~rex & 7) << 5 | 2, (rex & 8) << 4 | (15 - named) << 3 | implied, last])
    else:
        data += recipe.prefixes
        if rex:
            data.append(rex)
        data += recipe.opcode
        data[-1] = last
    if role and address is not None:
        _encode_address(address, base, index, (register & 7) << 3, width, code)
    elif role:
        data.append(0xC0 | (register & 7) << 3 | operand & 7)
    if width:
        if recipe.immediate[0] == "c" and address is not None:
            code.refer("relative8" if width == 1 else "call32", address.symbol, -width)
        data += (instr.immediate & (1 << 8 * width) - 1).to_bytes(width, "little")


def _register_in(instr: Instr, role: str) -> int:
    return instr.defs[0] if role == "d" else instr.uses[-1 if role == "m" else role == "v"]


def _base_and_index(instr: Instr, address: Address) -> tuple[int, int]:
    index = instr.uses[-1] if address.scale else -1
    return instr.uses[-2 if address.scale else -1] if address.has_base else -1, index


def _encode_address(
    address: Address, base: int, index: int, register_field: int, immediate_size: int, code: Code
) -> None:
    data, offset = code.data, address.offset
    if address.symbol:
        data.append(register_field | 5)
        code.refer(_BY_MODE[address.mode], address.symbol, offset - 4 - immediate_size)
        data += bytes(4)
        return
    width = 4 if base < 0 else 0 if not offset and base & 7 != RBP else 1 if -128 <= offset < 128 else 4
    mode = 0 if base < 0 else 0x80 if width == 4 else width << 6
    if index >= 0 or base < 0 or base & 7 == RSP:
        scaled = (address.scale.bit_length() - 1) << 6 | (index & 7) << 3 if index >= 0 else RSP << 3
        data += bytes([mode | register_field | RSP, scaled | (RBP if base < 0 else base & 7)])
    else:
        data.append(mode | register_field | base & 7)
    data += offset.to_bytes(width, "little", signed=True)


def _address_text(instr: Instr, address: Address) -> str:
    if address.symbol:
        return f"{quote(address.symbol)}{'@' + address.mode if address.mode else ''}{plus(address.offset)}(%rip)"
    base, index = _base_and_index(instr, address)
    inside = (register_name(base) if base >= 0 else "") + (
        f",{register_name(index)},{address.scale}" if index >= 0 else ""
    )
    return f"{address.offset or ''}({inside})"


def text(instr: Instr) -> list[str]:
    form, address = instr.form, instr.address
    assert isinstance(form, X86Form)

    def fill(match: re.Match[str]) -> str:
        role, size = match[1], int(match[2] or instr.size)
        if role in "mt" and address is not None:
            return _address_text(instr, address) if role == "m" else quote(address.symbol)
        if role in "duvm":
            return register_name(_register_in(instr, role), size)
        if role in "sf":
            return {1: "b", 2: "w", 4: "l", 8: "q"}[size] if role == "s" else "s" if size == 4 else "d"
        return instr.condition if role == "c" else f"${instr.immediate}"

    return [_PLACEHOLDER.sub(fill, line) for line in form.template.split("; ")]
