"""The IR for each operator and conversion, given operands whose types have already been made to agree."""

import struct
from typing import Final

from lowtide.builder.draft import Body
from lowtide.builder.mistakes import mistake
from lowtide.builder.types import Float, Integer, Managed, Type, boolean, f32, is_address, u64

# For each operator: signed, unsigned, float.
_ARITHMETIC: Final = {
    "+": ("add", "add", "fadd"),
    "-": ("sub", "sub", "fsub"),
    "*": ("mul", "mul", "fmul"),
    "/": ("", "", "fdiv"),
    "//": ("sdiv", "udiv", ""),
    "%": ("srem", "urem", ""),
    "quotient": ("sdiv", "udiv", ""),
    "remainder": ("srem", "urem", "frem"),
    "&": ("and", "and", ""),
    "|": ("or", "or", ""),
    "^": ("xor", "xor", ""),
    "<<": ("shl", "shl", ""),
    ">>": ("ashr", "lshr", ""),
}
COMPARISONS: Final = {
    "==": ("icmp eq", "icmp eq", "fcmp oeq"),
    "!=": ("icmp ne", "icmp ne", "fcmp une"),
    "<": ("icmp slt", "icmp ult", "fcmp olt"),
    "<=": ("icmp sle", "icmp ule", "fcmp ole"),
    ">": ("icmp sgt", "icmp ugt", "fcmp ogt"),
    ">=": ("icmp sge", "icmp uge", "fcmp oge"),
}
_HINTS: Final = {"/": ": `//` rounds down, and `quotient` towards zero", "%": ": use `remainder`"}


def is_signed(type_: Type) -> bool:
    return isinstance(type_, Integer) and type_.signed is not False


def float_text(type_: Float, value: float) -> str:
    """Raises OverflowError if it is too large."""
    if type_ is f32:
        [value] = struct.unpack("<f", struct.pack("<f", value))
    return "0x" + struct.pack(">d", value).hex().upper()


def binary(body: Body, operator: str, type_: Type, x: str, y: str) -> str:
    allowed = isinstance(type_, (Integer, Float)) or (
        operator in ("&", "|", "^", "==", "!=") if type_ is boolean else is_address(type_) and operator in COMPARISONS
    )
    forms = COMPARISONS.get(operator) or _ARITHMETIC[operator]
    instruction = forms[2 if isinstance(type_, Float) else 0 if is_signed(type_) else 1]
    if not allowed or not instruction:
        raise mistake(f"`{operator}` cannot take {type_}{_HINTS.get(operator, '') if allowed else ''}")
    lowered = type_._lowered
    if operator in ("<<", ">>") and not (y.isdecimal() and int(y) < lowered.bits):
        y = body.compute(f"and {lowered} {y}, {lowered.bits - 1}")
    if operator in ("//", "%") and is_signed(type_):
        return _floored(body, operator == "%", str(lowered), x, y)
    return body.compute(f"{instruction} {lowered} {x}, {y}")


def _floored(body: Body, remainder: bool, type_: str, x: str, y: str) -> str:
    """Python's division, from the machine's."""
    if y.isdecimal() and int(y).bit_count() == 1:
        mask = int(y) - 1
        return body.compute(f"and {type_} {x}, {mask}" if remainder else f"ashr {type_} {x}, {mask.bit_length()}")
    left = body.compute(f"srem {type_} {x}, {y}")
    signs = body.compute(f"xor {type_} {left}, {y}")
    opposed, inexact = body.compute(f"icmp slt {type_} {signs}, 0"), body.compute(f"icmp ne {type_} {left}, 0")
    adjust = body.compute(f"and i1 {opposed}, {inexact}")
    step = body.compute(f"select i1 {adjust}, {type_} {y if remainder else -1}, {type_} 0")
    truncated = left if remainder else body.compute(f"sdiv {type_} {x}, {y}")
    return body.compute(f"add {type_} {truncated}, {step}")


def convert(body: Body, x: str, source: Type, wanted: Type) -> str:
    """As a cast in C does."""
    if source == wanted:
        return x
    old, new = source._lowered, wanted._lowered
    mixes_kinds = (is_address(source) and new.is_float) or (old.is_float and is_address(wanted))
    if old.depth or new.depth or mixes_kinds or isinstance(wanted, Managed):
        raise mistake(f"{source} cannot be converted to {wanted}")
    if wanted is boolean:
        return binary(body, "!=", source, x, "null" if is_address(source) else "0.0" if old.is_float else "0")
    if old is new:
        return x
    if is_address(source):
        instruction = "ptrtoint"
    elif is_address(wanted):
        return body.compute(f"inttoptr i64 {convert(body, x, source, u64)} to ptr")
    elif old.is_float and new.is_float:
        instruction = "fpext" if old.bits < new.bits else "fptrunc"
    elif old.is_float:  # frozen, so that a float out of range gives some integer, and no worse
        whole = body.compute(f"{'fptosi' if is_signed(wanted) else 'fptoui'} {old} {x} to {new}")
        return body.compute(f"freeze {new} {whole}")
    elif new.is_float:
        instruction = "sitofp" if is_signed(source) else "uitofp"
    else:
        instruction = "trunc" if new.bits < old.bits else "sext" if is_signed(source) else "zext"
    return body.compute(f"{instruction} {old} {x} to {new}")
