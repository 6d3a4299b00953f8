"""Translate a `DIExpression` to the steps of DWARF's stack machine."""

import re
from typing import Final, NamedTuple

from lowtide.debugging.steps import extend, push, step
from lowtide.objects.dwarf_names import OPERATIONS

_WORD: Final = r"DW_\w+|-?\d{1,20}"
_WITH_AN_OPERAND: Final = frozenset(["constu", "plus_uconst", "deref_size"])
_BY_THEMSELVES: Final = frozenset(
    "deref dup drop over swap and minus mul neg not or plus shl xor push_object_address".split()
)
_READ_HIGH_BITS: Final = frozenset("div mod shr shra eq ge gt le lt ne".split())


class Expression(NamedTuple):
    steps: bytes | None  # None if one of them is not understood
    is_value: bool  # it ends in `stack_value`
    ends_in_load: bool
    fragment: tuple[int, int] | None  # its offset and size in the variable, in bits


def read_expression(text: str, bits: int = 64) -> Expression:
    """Read an expression that starts from a value of so many bits."""
    operations: list[tuple[str, list[str]]] = []
    for word in re.findall(_WORD, text):
        if word.startswith("DW_OP_"):
            operations.append((word.removeprefix("DW_OP_"), []))
        elif operations:
            operations[-1][1].append(word)
    fragment = None
    if operations and operations[-1][0] == "LLVM_fragment":
        numbers = [int(word) for word in operations.pop()[1] if word.isdigit()]
        fragment = (numbers[0], numbers[1]) if len(numbers) == 2 else None
    is_value = bool(operations) and operations[-1][0] == "stack_value"
    steps = [_step(name, operands, bits) for name, operands in (operations[:-1] if is_value else operations)]
    whole = None if None in steps else b"".join([each or b"" for each in steps])
    return Expression(whole, is_value, bool(operations) and operations[-1][0] == "deref", fragment)


def _step(name: str, operands: list[str], bits: int) -> bytes | None:
    if name == "LLVM_convert" and len(operands) == 2 and operands[0].isdigit():
        return extend(int(operands[0]), operands[1] == "DW_ATE_signed") if 0 < int(operands[0]) <= 64 else None
    if name == "consts" and len(operands) == 1 and not operands[0].startswith("DW_"):
        return push(int(operands[0]))
    if name.startswith("lit") and name[3:].isdigit():
        return push(int(name[3:]))
    if name in _WITH_AN_OPERAND and len(operands) == 1 and operands[0].isdigit():
        return step(name, int(operands[0]))
    if name in _BY_THEMSELVES or (name in _READ_HIGH_BITS and bits == 64):
        return bytes([OPERATIONS[name]])
    return None
