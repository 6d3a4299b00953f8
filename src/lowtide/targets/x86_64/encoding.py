"""Turn an instruction's one declaration into its bytes and its text.

The text is AT&T syntax. `{d}` is the result, `{u}` and `{v}` the first two operands, and `{m}` the
register-or-memory operand: the address if there is one, and otherwise the last operand. `{m:1}` gives an operand a size
in bytes, and `{m/2}` a fraction of the instruction's. `{i}` is the immediate, `{c}` the condition, `{t}` the symbol
that is called, `{s}` the suffix for the size and `{x}` that for a vector's length, and `{f}` is `s` or `d` for a
float. `{k}` is the mask, which comes before all other operands. `pand|pandd` gives EVEX a mnemonic of its own.
`{a}` is the address's symbol as an immediate, plus `{i}`; the rest of the address is then `{m}`.

The encoding is in the manner of Intel's manual:

    66 F0 F2 F3   a prefix                     F, P     the prefix for a scalar or a packed float of this size
    W             REX.W, VEX.W or EVEX.W       S        66 or W, as the size needs
    EW            W under EVEX alone           128 256 512   the vector lengths, if it does not have them all
    NDS DDS NDD   the `vvvv` field names the first operand, the second operand or the result
    0F            an opcode byte               02+w     plus one unless the size is a byte
    80+x          the same, or 83 for a small immediate      40+c, C8+d   plus the condition, or the result
    50+u          plus the first operand
    /d /u /4      ModRM, with the result, the first operand or a digit in its register field
                  and in its other field `{m}`, or the result if the text has no `{m}`
    ib iw id iq   an immediate of that size    iz       of the operand's size, but at most four bytes
    is4           a byte that names `{k}`      cb cd    the distance to a symbol
    ia            four bytes that hold `{a}`
    lane=4        the bytes of the result that one bit of a mask governs
    source=4      the bytes of an operand's lane, if they differ. It sets EVEX.W when it is 8, and is what is broadcast
    index=2       the address has a vector index, whose length is the instruction's divided by this
    round=0       EVEX gives this rounding mode in place of the length, and suppresses exceptions

A form's traits say whether it has a VEX or an EVEX prefix. One that may have either takes the shorter that will do.
"""

import re
from typing import Final

from lowtide.codegen.constraints import Operands
from lowtide.codegen.machine import TARGET_TRAIT, Address, Form, Instr
from lowtide.objects.model import Code, Patch
from lowtide.objects.text import plus, quote
from lowtide.targets.x86_64.registers import ENCODINGS, RBP, RSP, register_name

SETS_FLAGS: Final = TARGET_TRAIT
WORD: Final = TARGET_TRAIT << 1  # it works at 32 bits on narrower values
LEGACY: Final = TARGET_TRAIT << 2  # of an SSE instruction: it has an encoding from before AVX
VEX: Final = TARGET_TRAIT << 3
EVEX: Final = TARGET_TRAIT << 4
PACKED: Final = TARGET_TRAIT << 5  # its size is its vector length
BROADCASTS: Final = TARGET_TRAIT << 6  # under EVEX, one lane in memory may stand for its last operand
MASKED: Final = TARGET_TRAIT << 7  # its first operand is a mask register
ZEROING: Final = TARGET_TRAIT << 8  # the lanes that the mask leaves out become zero
BY_LANE: Final = TARGET_TRAIT << 9  # a short displacement counts lanes, not whole operands

_VEX_OR_EVEX: Final = VEX | EVEX

BROADCAST: Final = "broadcast"  # the mode of an address whose one lane is repeated
IMMEDIATE: Final = "immediate"  # and of one whose symbol is for `{a}`
FRAME_BASE: Final = "frame base"  # the mode of the address by which the unwinder of Windows knows a frame

CONDITIONS: Final = {name: code for code, name in enumerate("o no b ae e ne be a s ns p np l ge le g".split())}


def _patch_32(data: bytearray, offset: int, distance: int) -> None:
    data[offset : offset + 4] = distance.to_bytes(4, "little", signed=True)


def _patch_8(data: bytearray, offset: int, distance: int) -> None:
    data[offset] = distance & 0xFF


PATCHES: Final[dict[str, Patch]] = {"relative32": _patch_32, "call32": _patch_32, "relative8": _patch_8}
# The kind of relocation for each mode of an address, which is the assembler's word for it.
_BY_MODE: Final = {
    "": "relative32",
    BROADCAST: "relative32",
    "GOTPCREL": "got32",
    "gotpcrel": "got32_without_rex",  # the same word to an assembler, which sees for itself that a call has no REX
    "TLSGD": "thread_descriptor32",
    "GOTTPOFF": "thread_offset_got32",
}
_IMPLIED_PREFIXES: Final = {b"": 0, b"\x66": 1, b"\xf3": 2, b"\xf2": 3}
_OPCODE_MAPS: Final = {b"\x0f": 1, b"\x0f\x38": 2, b"\x0f\x3a": 3}
_VVVV_ROLES: Final = {"NDS": "u", "DDS": "v", "NDD": "d"}
_IMMEDIATE_SIZES: Final = {"": 0, "ib": 1, "iw": 2, "id": 4, "ia": 4, "iq": 8, "is4": 1, "cb": 1, "cd": 4}
_PLACEHOLDER: Final = re.compile(r"\{(\w)([:/]\d+)?\}")
_TWO_MNEMONICS: Final = re.compile(r"(\S+)\|(\S+)")


class X86Form(Form):
    def __init__(self, name: str, template: str, encoding: str, operands: Operands, traits: int) -> None:
        super().__init__(name, operands, traits)
        self.template = template
        self.encoding = encoding
        self.least_size = 16 if traits & PACKED else 4 if traits & WORD else 1
        self.writes_flags = bool(traits & SETS_FLAGS)
        self.first_operand = 1 if traits & MASKED or "{k}" in template else 0  # the index of `{u}`
        self.recipes: dict[int, Recipe] = {}  # by size, as each is first needed

    def recipe(self, size: int) -> "Recipe":
        return self.recipes.get(size) or self.recipes.setdefault(size, Recipe(self, max(size, self.least_size)))


class Recipe:
    """A form's encoding, parsed for one size of operand."""

    def __init__(self, form: X86Form, size: int) -> None:
        self.size = size if form.traits & PACKED else min(size, 16)
        self.prefixes = self.opcode = b""
        self.rex = 0
        self.addend = self.modrm = self.immediate = self.vvvv = ""
        self.evex_w = False
        self.lengths: list[int] = []  # in bytes
        numbers = {"lane": 0, "index": 0, "round": -1}
        for word in form.encoding.split():
            if "=" in word:
                numbers[word[:-2]] = int(word[-1])
            else:
                self._add_word(word, size)
        self.lane = numbers["lane"]
        self.rounding = numbers["round"]
        self.source_lane = numbers.get("source", self.lane)
        self.evex_w |= self.source_lane == 8 or bool(self.rex)
        self.lengths = self.lengths or ([16, 32, 64] if form.traits & PACKED else [16])
        self.length = size if form.traits & PACKED else self.lengths[0]
        self.index_size = self.length // numbers["index"] if numbers["index"] else 8
        self.escapes = self.opcode[:-1]
        self.digit = int(self.modrm) if self.modrm.isdigit() else 0
        self.last = self.opcode[-1] | (self.addend in ("w", "x") and size > 1)
        self.width = min(size, 4) if self.immediate == "iz" else _IMMEDIATE_SIZES[self.immediate]
        sizes = {role: self.size_of(modifier) for role, modifier in _PLACEHOLDER.findall(form.template)}
        self.other_field = "m" if "m" in sizes else "d"  # of ModRM
        self.memory_size = sizes.get("m", 0)
        # The low bytes of rsp, rbp, rsi and rdi can only be named with a REX prefix.
        self.byte_roles = {role for role in sizes if sizes[role] == 1}

    def size_of(self, modifier: str) -> int:
        """The size of an operand whose placeholder ends in this modifier."""
        if not modifier:
            return self.size
        return int(modifier[1:]) if modifier[0] == ":" else self.size // int(modifier[1:])

    def _add_word(self, word: str, size: int) -> None:
        if not self.opcode and word in ("66", "F0", "F2", "F3", "F", "P", "S"):
            self._add_prefix(word, size)
        elif word == "W":
            self.rex = 0x48
        elif word == "EW":
            self.evex_w = True
        elif word in _VVVV_ROLES:
            self.vvvv = _VVVV_ROLES[word]
        elif word in ("128", "256", "512"):
            self.lengths.append(int(word) // 8)
        elif word[0] == "/":
            self.modrm = word[1]
        elif word[0] in "ic":
            self.immediate = word
        else:
            self.opcode += bytes.fromhex(word[:2])
            self.addend = word[3:]

    def _add_prefix(self, word: str, size: int) -> None:
        self.evex_w |= word in ("F", "P") and size == 8
        if word == "S" and size == 8:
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
    recipe = form.recipes.get(instr.size) or form.recipe(instr.size)
    if form.traits & _VEX_OR_EVEX:
        _encode_with_vex(instr, form, recipe, code)
        return
    rex, last, width, role = recipe.rex, recipe.last, recipe.width, recipe.modrm
    register = operand = 0
    base = index = -1
    if role:
        register = instr.defs[0] if role == "d" else instr.uses[form.first_operand] if role == "u" else recipe.digit
        if register > 3:
            rex |= 0x44 if register & 8 else 0x40 if register < 8 and role in recipe.byte_roles else 0
        if address is None:
            operand = instr.uses[-1] if recipe.other_field == "m" else instr.defs[0]
            if operand > 3:
                rex |= 0x41 if operand & 8 else 0x40 if operand < 8 and recipe.other_field in recipe.byte_roles else 0
        elif address.scale:
            base, index = _base_and_index(instr, address)
            rex |= (0x41 if base >= 8 else 0) | (0x42 if index >= 8 else 0)
        elif address.has_base:
            base = instr.uses[-1]
            rex |= 0x41 if base >= 8 else 0
    if recipe.addend:
        if recipe.addend == "x" and instr.size > 1 and -128 <= instr.immediate < 128:
            last, width = last | 3, 1
        elif recipe.addend == "d" or recipe.addend == "u":
            added = _register_in(instr, form, recipe.addend)
            last, rex = last + (added & 7), rex | (0x41 if added & 8 else 0)
        elif recipe.addend == "c":
            last += CONDITIONS[instr.condition]
    if recipe.prefixes:
        data += recipe.prefixes
    if rex:
        data.append(rex)
    if recipe.escapes:
        data += recipe.escapes
    data.append(last)
    if role and address is not None:
        _encode_address(address, base, index, register, width, 1, code)
    elif role:
        data.append(0xC0 | (register & 7) << 3 | operand & 7)
    if not width:
        return
    if address is not None and recipe.immediate == "ia":
        code.refer("absolute32_signed" if recipe.rex else "absolute32", address.symbol, instr.immediate)
        data += bytes(width)
    elif width == 1 and address is None:
        data.append(instr.immediate & 0xFF)
    else:
        if address is not None and recipe.immediate[0] == "c":
            code.refer("relative8" if width == 1 else "call32", address.symbol, -width)
        data += (instr.immediate & (1 << 8 * width) - 1).to_bytes(width, "little")


def _needs_evex(instr: Instr, form: X86Form, recipe: Recipe) -> bool:
    if not form.traits & VEX or not form.traits & EVEX:
        return bool(form.traits & EVEX)
    if recipe.length == 64 or (instr.address is not None and instr.address.mode == BROADCAST):
        return True
    return any(ENCODINGS[register] > 15 for register in instr.defs + instr.uses)


def _encode_with_vex(instr: Instr, form: X86Form, recipe: Recipe, code: Code) -> None:
    """Encode with a VEX or an EVEX prefix, both of which hold the upper bits of register numbers inverted."""
    assert recipe.length in recipe.lengths, instr
    address, data, role = instr.address, code.data, recipe.modrm
    register = ENCODINGS[_register_in(instr, form, role)] if role in ("d", "u") else recipe.digit
    vvvv = ENCODINGS[_register_in(instr, form, recipe.vvvv)] if recipe.vvvv else 0
    base = index = -1
    if address is None:
        base = ENCODINGS[_register_in(instr, form, recipe.other_field)] if role else 0
        x_and_b = base >> 3
    else:
        base, index = _base_and_index(instr, address)
        index = ENCODINGS[index] if index >= 0 else index
        x_and_b = (max(index, 0) >> 3 & 1) << 1 | (base >= 8)
    extensions = (~((register >> 3 & 1) << 2 | x_and_b) & 7) << 5
    opcode_map = _OPCODE_MAPS[recipe.escapes]
    vvvv_and_prefix = (~vvvv & 15) << 3 | _IMPLIED_PREFIXES[recipe.prefixes]
    unit = 1
    if _needs_evex(instr, form, recipe):
        broadcasts = address is not None and address.mode == BROADCAST
        unit = recipe.source_lane if broadcasts or form.traits & BY_LANE else recipe.memory_size
        mask = ENCODINGS[instr.uses[0]] if form.traits & MASKED else 0
        length = recipe.length // 32 << 1 | broadcasts if recipe.rounding < 0 else recipe.rounding << 1 | 1
        last = bool(form.traits & ZEROING) << 7 | length << 4 | mask
        first = extensions | (register < 16) << 4 | opcode_map
        data += bytes([0x62, first, recipe.evex_w << 7 | vvvv_and_prefix | 4, last | (max(vvvv, index) < 16) << 3])
    else:
        last = vvvv_and_prefix | (recipe.length == 32) << 2
        if opcode_map == 1 and not recipe.rex and not x_and_b:
            data += bytes([0xC5, extensions & 0x80 | last])
        else:
            data += bytes([0xC4, extensions | opcode_map, bool(recipe.rex) << 7 | last])
    data.append(recipe.last)
    if address is not None:
        _encode_address(address, base, index, register, recipe.width, unit, code)
    elif role:
        data.append(0xC0 | (register & 7) << 3 | base & 7)
    if recipe.width:
        data.append(ENCODINGS[instr.uses[0]] << 4 if recipe.immediate == "is4" else instr.immediate & 0xFF)


def _register_in(instr: Instr, form: X86Form, role: str) -> int:
    if role == "d":
        return instr.defs[0]
    return instr.uses[-1 if role == "m" else 0 if role == "k" else form.first_operand + (role == "v")]


def _base_and_index(instr: Instr, address: Address) -> tuple[int, int]:
    index = instr.uses[-1] if address.scale else -1
    return instr.uses[-2 if address.scale else -1] if address.has_base else -1, index


def _encode_address(
    address: Address, base: int, index: int, register: int, immediate_size: int, unit: int, code: Code
) -> None:
    """Write ModRM and what follows it. A displacement of one byte counts so many bytes as `unit` says."""
    data, offset, register_field = code.data, address.offset, (register & 7) << 3
    if address.symbol and address.mode != IMMEDIATE:
        data.append(register_field | 5)
        code.refer(_BY_MODE[address.mode], address.symbol, offset - 4 - immediate_size)
        data += bytes(4)
        return
    if base < 0:
        mode, width = 0, 4
    elif not offset and base & 7 != RBP:
        mode, width = 0, 0
    elif not offset % unit and -128 <= offset // unit < 128:
        mode, width = 0x40, 1
    else:
        mode, width = 0x80, 4
    if index >= 0 or base < 0 or base & 7 == RSP:
        scaled = (address.scale.bit_length() - 1) << 6 | (index & 7) << 3 if index >= 0 else RSP << 3
        data.append(mode | register_field | RSP)
        data.append(scaled | (RBP if base < 0 else base & 7))
    else:
        data.append(mode | register_field | base & 7)
    if width == 1:
        data.append(offset // unit & 0xFF)
    elif width:
        data += offset.to_bytes(4, "little", signed=True)


def _address_text(instr: Instr, address: Address, recipe: Recipe) -> str:
    broadcast = f"{{1to{recipe.memory_size // recipe.source_lane}}}" if address.mode == BROADCAST else ""
    if address.symbol and address.mode != IMMEDIATE:
        relocation = "@" + address.mode if address.mode and not broadcast else ""
        return f"{quote(address.symbol)}{relocation}{plus(address.offset)}(%rip){broadcast}"
    base, index = _base_and_index(instr, address)
    inside = register_name(base) if base >= 0 else ""
    if index >= 0:
        inside += f",{register_name(index, recipe.index_size)},{address.scale}"
    return f"{address.offset or ''}({inside}){broadcast}"


def text(instr: Instr) -> list[str]:
    form, address = instr.form, instr.address
    assert isinstance(form, X86Form)
    recipe = form.recipe(instr.size)

    def fill(match: re.Match[str]) -> str:
        role, size = match[1], recipe.size_of(match[2] or "")
        if role in "mt" and address is not None:
            return _address_text(instr, address, recipe) if role == "m" else quote(address.symbol)
        if role == "a" and address is not None:
            return f"$({quote(address.symbol)}{plus(instr.immediate)})"
        if role in "duvmk":
            return register_name(_register_in(instr, form, role), size)
        if role in "sf":
            return {1: "b", 2: "w", 4: "l", 8: "q"}[size] if role == "s" else "s" if size == 4 else "d"
        if role == "x":
            return {16: "x", 32: "y"}.get(size, "") if form.traits & (VEX | EVEX) else ""
        return instr.condition if role == "c" else f"${instr.immediate}"

    template = _TWO_MNEMONICS.sub(r"\2" if _needs_evex(instr, form, recipe) else r"\1", form.template)
    lines = [_PLACEHOLDER.sub(fill, line) for line in template.split("; ")]
    if form.traits & MASKED:
        lines[0] += f"{{{register_name(instr.uses[0])}}}{'{z}' if form.traits & ZEROING else ''}"
    return lines
