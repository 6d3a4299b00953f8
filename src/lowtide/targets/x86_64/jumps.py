"""Jumps within a function, each in its short and its long form."""

from functools import cache
from typing import Final

from lowtide.codegen.machine import Address, Instr
from lowtide.objects.model import Branch, Code
from lowtide.targets.x86_64 import encoding
from lowtide.targets.x86_64.instructions import FORMS

_OPPOSITES: Final = {name: list(encoding.CONDITIONS)[code ^ 1] for name, code in encoding.CONDITIONS.items()}
_OPPOSITES.update(equal="unequal", unequal="equal")


def branch(test: Instr | None, inverted: bool, label: str, with_text: bool) -> Branch:
    condition = "" if test is None else _OPPOSITES[test.condition] if inverted else test.condition
    short, long = _forms(condition, label, True) if with_text else _shared_forms(condition)
    return Branch(label, short, long, (len(short.data) - 128, 129))


def _forms(condition: str, label: str, with_text: bool) -> tuple[Code, Code]:
    return _encode_jump(condition, "_short", label, with_text), _encode_jump(condition, "", label, with_text)


@cache
def _shared_forms(condition: str) -> tuple[Code, Code]:
    return _forms(condition, "", False)


def _encode_jump(condition: str, suffix: str, label: str, with_text: bool) -> Code:
    """Encode a jump. `equal` and `unequal` take two, since a NaN sets the parity flag as well as the zero flag."""
    code = Code()
    if condition == "equal":
        code.data += bytes([0x70 + encoding.CONDITIONS["p"], 2 if suffix else 6])
        code.lines.append("jp 1f")
    for part in {"equal": ["e"], "unequal": ["ne", "p"]}.get(condition, [condition]):
        instr = Instr(FORMS[("JCC" if part else "JMP") + suffix], [], [], address=Address(symbol=label))
        instr.condition = part
        encoding.encode(instr, code)
        if with_text:
            code.lines += encoding.text(instr)
    if condition == "equal":
        code.lines.append("1:")
    return code
