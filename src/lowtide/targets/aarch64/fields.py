"""The fields of the instruction templates.

Registers go by the manual's names: `d` is the result, and `n`, `m` and `a` are the operands in order.
`t` is a first operand in the result's bits. A register's option is a view, as for `register_name`.
"""

from collections.abc import Callable
from typing import Final

from lowtide.codegen.machine import Instr
from lowtide.ir.arithmetic import decode_float
from lowtide.ir.types import F32, F64
from lowtide.objects.model import Code
from lowtide.objects.text import plus, quote
from lowtide.targets.aarch64.immediates import float_bits, is_scaled_offset, logical_bits
from lowtide.targets.aarch64.registers import SP, register_name
from lowtide.targets.risc.forms import Displacement, Field, Fields, address_of, symbol_text

CONDITIONS: Final = {name: code for code, name in enumerate("eq ne hs lo mi pl vs vc hi ls ge lt gt le".split())}
OPPOSITES: Final = {name: list(CONDITIONS)[code ^ 1] for name, code in CONDITIONS.items()}
SHIFTS: Final = {"": 0, "lsl": 0, "lsr": 1, "asr": 2, "ror": 3}
EXTENSIONS: Final = {name: code for code, name in enumerate("uxtb uxth uxtw uxtx sxtb sxth sxtw".split())}

# The kind of relocation for each mode of an address, which is the assembler's word for it.
PAGES: Final = {"": "page", **{mode: f"{mode}_page" for mode in ("got", "gottprel", "tlsdesc", "tlv")}}
ADDED_OFFSETS: Final = {"lo12": "lo12", "tlsdesc_lo12": "tlsdesc_lo12"}
TABLE_OFFSETS: Final = {
    "got_lo12": "got_lo12",
    "gottprel_lo12": "gottprel_lo12",
    "tlsdesc_lo12": "tlsdesc_load_lo12",
    "tlv_lo12": "tlv_lo12",
}
# Apple's assembler has other words, which follow the symbol.
APPLE_MODES: Final = {
    "": "@PAGE",
    "lo12": "@PAGEOFF",
    "got": "@GOTPAGE",
    "got_lo12": "@GOTPAGEOFF",
    "tlv": "@TLVPPAGE",
    "tlv_lo12": "@TLVPPAGEOFF",
}

# By the option of a `label` field.
DISPLACEMENTS: Final = {
    "call": Displacement("call26", 26, lambda words: words, "little"),
    "26": Displacement("jump26", 26, lambda words: words, "little"),
    "19": Displacement("jump19", 19, lambda words: words << 5, "little"),
    "14": Displacement("jump14", 14, lambda words: words << 5, "little"),
}


def _number(register: int) -> int:
    return 31 if register == SP else register & 31


def _result(index: int, shift: int) -> Callable[[str], Field]:
    """A field for a result's register, at a place in the word."""
    return lambda view: Field(
        lambda i: register_name(i.defs[index], i.size, view), lambda i, _: _number(i.defs[index]) << shift
    )


def _operand(index: int, *shifts: int) -> Callable[[str], Field]:
    """A field for an operand's register, at one or more places in the word."""
    spread = sum(1 << shift for shift in shifts)
    return lambda view: Field(
        lambda i: register_name(i.uses[index], i.size, view), lambda i, _: _number(i.uses[index]) * spread
    )


def _any_operand(option: str) -> Field:
    """A field for an operand's register, whose option has the operand's index, its place in the word, and a view."""
    index, shift, view = option.split()
    return _operand(int(index), int(shift))(view)


def _plain(text: Callable[[Instr], str], bits: Callable[[Instr], int]) -> Callable[[str], Field]:
    """A field that takes no option and names no symbol."""
    return lambda _: Field(text, lambda instr, _: bits(instr))


def _immediate(bits: Callable[[int, int], int]) -> Callable[[str], Field]:
    """A field for an immediate that is shown as it is, and encoded from its value and the width."""
    return _plain(lambda i: f"#{i.immediate}", lambda i: bits(i.immediate, 8 * i.size))


def _code(shift: str) -> Field:
    """A field for an immediate that is only shifted into place."""
    return _immediate(lambda value, _: value << int(shift))("")


def _bit_field(bits: Callable[[int, int, int], int]) -> Callable[[str], Field]:
    """A field for a run of bits. The immediate is the lowest bit, plus 256 times the count."""
    return _plain(
        lambda i: f"#{i.immediate & 0xFF}, #{i.immediate >> 8}",
        lambda i: bits(i.immediate & 0xFF, i.immediate >> 8, 8 * i.size),
    )


def _encodable(bits: int | None) -> int:
    assert bits is not None
    return bits


def _extended_text(instr: Instr) -> str:
    name = register_name(instr.uses[1], 8 if instr.condition == "uxtx" else 4)
    return f"{name}, {instr.condition} #{instr.immediate}"


def _quarter_text(instr: Instr) -> str:
    quarter, bits = divmod(instr.immediate, 1 << 16)
    return f"#{bits}, lsl #{16 * quarter}" if quarter else f"#{bits}"


def _symbol_text(instr: Instr) -> str:
    address = address_of(instr)
    if address.mode.startswith("@"):
        return quote(address.symbol) + address.mode + plus(address.offset)
    return (f":{address.mode}:" if address.mode else "") + symbol_text(address)


def _refer(instr: Instr, code: Code, relocation: str) -> int:
    """Note the relocation for an instruction's symbol. Its bits are zero until that is applied."""
    address = address_of(instr)
    code.refer(relocation, address.symbol, address.offset)
    return 0


def _symbol(relocations: dict[str, str]) -> Callable[[str], Field]:
    return lambda _: Field(_symbol_text, lambda i, code: _refer(i, code, relocations[address_of(i).mode]))


def _address_text(instr: Instr) -> str:
    address = address_of(instr)
    if address.scale:
        base, index = register_name(instr.uses[-2], 8), register_name(instr.uses[-1], 4 if address.mode else 8)
        shift = f" #{address.scale.bit_length() - 1}" if address.scale > 1 else ""
        return f"[{base}, {index}, {address.mode or 'lsl'}{shift}]" if shift or address.mode else f"[{base}, {index}]"
    base = register_name(instr.uses[-1], 8)
    if address.symbol:
        return f"[{base}, {_symbol_text(instr)}]"
    if address.mode:
        return f"[{base}, #{address.offset}]!" if address.mode == "pre" else f"[{base}], #{address.offset}"
    return f"[{base}, #{address.offset}]" if address.offset else f"[{base}]"


def _address_bits(instr: Instr, code: Code) -> int:
    address, size, last = address_of(instr), instr.size, _number(instr.uses[-1])
    if address.scale:
        option = EXTENSIONS[address.mode or "uxtx"]
        return 0x200800 | last << 16 | option << 13 | (address.scale > 1) << 12 | _number(instr.uses[-2]) << 5
    if address.symbol:
        return 1 << 24 | last << 5 | _refer(instr, code, TABLE_OFFSETS.get(address.mode, f"access{8 * size}_lo12"))
    if not address.mode and is_scaled_offset(address.offset, size):
        return 1 << 24 | address.offset // size << 10 | last << 5
    return (address.offset & 0x1FF) << 12 | {"": 0, "post": 1, "pre": 3}[address.mode] << 10 | last << 5


def _pair_address_bits(instr: Instr) -> int:
    address = address_of(instr)
    indexing = {"post": 1, "": 2, "pre": 3}[address.mode]
    return indexing << 23 | (address.offset // instr.size & 0x7F) << 15 | _number(instr.uses[-1]) << 5


def _width(suffixes: str) -> Field:
    """A field for the size of an access. The option has the mnemonic's suffixes for one, two and four bytes."""
    return Field(
        lambda i: suffixes[i.size.bit_length() - 1 : i.size.bit_length()],
        lambda i, _: 1 << 23 if i.size == 16 else i.size.bit_length() - 1 << 30,
    )


def _condition(shift: str) -> Field:
    return Field(lambda i: i.condition, lambda i, _: CONDITIONS[i.condition] << int(shift or 12))


def _descriptor(_: str) -> Field:
    """A field that marks the call of a TLS descriptor for the linker."""
    return Field(lambda i: symbol_text(address_of(i)), lambda i, code: _refer(i, code, "tlsdesc_call"))


FIELDS: Final[Fields] = {
    "d": _result(0, 0),
    "d2": _result(1, 10),
    "status": _result(0, 16),
    "n": _operand(0, 5),
    "m": _operand(1, 16),
    "a": _operand(2, 10),
    "t": _operand(0, 0),
    "t2": _operand(1, 10),
    "nm": _operand(0, 5, 16),
    "last": _operand(-1, 5),
    "second": _operand(1, 5),  # these two follow a tied operand
    "third": _operand(2, 16),
    "only": _operand(0, 16),
    "operand": _any_operand,
    "shift": _plain(
        lambda i: f", {i.condition} #{i.immediate}" if i.condition else "",
        lambda i: SHIFTS[i.condition] << 22 | i.immediate << 10,
    ),
    "extended": _plain(
        _extended_text, lambda i: _number(i.uses[1]) << 16 | EXTENSIONS[i.condition] << 13 | i.immediate << 10
    ),
    # Immediates.
    "imm12": _immediate(lambda value, _: value << 10 if value < 1 << 12 else 1 << 22 | value >> 2),
    "mask": _plain(
        lambda i: f"#{i.immediate & (1 << 8 * i.size) - 1:#x}",
        lambda i: _encodable(logical_bits(i.immediate, 8 * i.size)) << 10,
    ),
    # Sixteen bits, and above them which quarter of the register they go in.
    "quarter": _plain(_quarter_text, lambda i: i.immediate << 5),
    "code": _code,
    "left": _immediate(lambda count, width: -count % width << 16 | width - 1 - count << 10),
    "right": _immediate(lambda count, width: count << 16 | width - 1 << 10),
    "extracted": _bit_field(lambda low, count, _: low << 16 | low + count - 1 << 10),
    "inserted": _bit_field(lambda low, count, width: -low % width << 16 | count - 1 << 10),
    "bit": _immediate(lambda bit, _: bit >> 5 << 31 | (bit & 31) << 19),
    "float": _plain(
        lambda i: f"#{decode_float(F32 if i.size == 4 else F64, i.immediate)}",
        lambda i: _encodable(float_bits(i.immediate, i.size)) << 13,
    ),
    # A conditional compare's immediate is the flags that it sets otherwise, and above them its operand.
    "flags": _plain(lambda i: f"#{i.immediate & 15}", lambda i: i.immediate & 15),
    "imm5": _plain(lambda i: f"#{i.immediate >> 4}", lambda i: i.immediate >> 4 << 16),
    # Conditions.
    "if": _condition,
    "unless": _plain(lambda i: i.condition, lambda i: (CONDITIONS[i.condition] ^ 1) << 12),
    "zero": _plain(lambda i: "z" if i.condition == "eq" else "nz", lambda i: (i.condition == "ne") << 24),
    # Vectors. The size is a lane's, and the option lists those that the instruction has.
    "size": _plain(lambda _: "", lambda i: i.size.bit_length() - 1 << 22),
    "precision": _plain(lambda _: "", lambda i: (i.size == 8) << 22),
    "lane": _plain(lambda i: f"[{i.immediate}]", lambda i: (2 * i.immediate + 1) * i.size << 16),
    # A move between lanes has the number of one in its immediate's low four bits, and of the other above them.
    "to_lane": _plain(lambda i: f"[{i.immediate & 15}]", lambda i: (2 * (i.immediate & 15) + 1) * i.size << 16),
    "from_lane": _plain(lambda i: f"[{i.immediate >> 4}]", lambda i: (i.immediate >> 4) * i.size << 11),
    "every": _plain(lambda _: "", lambda i: i.size << 16),
    "widened": _plain(lambda _: "", lambda i: i.size << 19),
    "lanes_left": _immediate(lambda count, width: width + count << 16),
    "lanes_right": _immediate(lambda count, width: 2 * width - count << 16),
    "table": _plain(lambda i: "{" + register_name(i.uses[0], 1, ".T") + "}", lambda i: _number(i.uses[0]) << 5),
    # Addresses.
    "width": _width,
    "address": lambda _: Field(_address_text, _address_bits),
    "pair": _plain(_address_text, _pair_address_bits),
    "page": _symbol(PAGES),
    "in_page": _symbol(ADDED_OFFSETS),
    "descriptor": _descriptor,
    "label": lambda option: DISPLACEMENTS[option].field(),
}
