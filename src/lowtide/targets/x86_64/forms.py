"""The tables of instruction forms, and the ways to declare one.

There are two tables with the same names: one for functions that have AVX, and one for those that do not. An SSE
instruction is declared once, with AVX's three operands. Its legacy form, whose result overwrites an operand,
and its masked and rounded forms follow from that.
"""

from functools import cache
from typing import Final

from lowtide.codegen.constraints import FLOAT_BANK, Notation, RegisterClass, ScaledClass, register_class
from lowtide.codegen.machine import COMMUTES, REMATERIALISES
from lowtide.targets.x86_64.encoding import BROADCASTS, EVEX, LEGACY, MASKED, PACKED, VEX, ZEROING, X86Form
from lowtide.targets.x86_64.registers import MASK, R10, RAX, RCX, RDI, RDX, XMM

FORMS: Final[dict[str, X86Form]] = {}
AVX_FORMS: Final[dict[str, X86Form]] = {}

EVERY_ENCODING: Final = LEGACY | VEX | EVEX
ROUNDINGS: Final = ("rn-sae", "rd-sae", "ru-sae", "rz-sae", "sae")  # the last is for what does not round


def _notation(members: frozenset[int] | None) -> Notation:
    """The notation for operands. A `vec` is as long as its instruction, a `vec/2` half as long, an `xmm` 16 bytes."""
    classes: dict[str, RegisterClass] = {
        "float": ScaledClass(8, 0, members),
        "vec": register_class(FLOAT_BANK, 16, members),
        **{f"vec/{divisor}": ScaledClass(8, divisor, members) for divisor in (1, 2, 4, 8)},
        "xmm": ScaledClass(16, 0, members),
        "xmm0": ScaledClass(16, 0, None),
        "mask": MASK,
    }
    return Notation(classes, {"rax": RAX, "rcx": RCX, "rdx": RDX, "rdi": RDI, "r10": R10, "xmm0": XMM[0]})


_ANY_REGISTERS: Final = _notation(None)
_VEX_REGISTERS: Final = _notation(frozenset(XMM[:16]))
_OPERANDS: Final[dict[str, str]] = {}  # as each AVX form declares them


def declare(
    name: str, template: str, encoding: str, operands: str = "", traits: int = 0, clobbers: tuple[int, ...] = ()
) -> None:
    """Declare an instruction that is the same with AVX and without."""
    FORMS[name] = AVX_FORMS[name] = X86Form(name, template, encoding, _ANY_REGISTERS.read(operands), traits)
    FORMS[name].clobbers = clobbers


def declare_sse(name: str, template: str, encoding: str, operands: str, traits: int = EVERY_ENCODING) -> None:
    """Declare an instruction on vector registers, in those encodings that its traits name. AVX's `v` is left out."""
    if traits & LEGACY:
        FORMS[name] = _legacy_form(name, template, encoding, operands, traits & ~(VEX | EVEX))
    if traits & (VEX | EVEX):
        notation = _ANY_REGISTERS if traits & EVEX else _VEX_REGISTERS
        template = template if template.startswith("{vex}") else "v" + template.replace("|", "|v")
        AVX_FORMS[name] = X86Form(name, template, encoding, notation.read(operands), traits)
        _OPERANDS[name] = operands


def declare_legacy(name: str, template: str, encoding: str, operands: str, traits: int) -> None:
    """Declare an instruction on vector registers that AVX has no encoding for, and so uses as it is."""
    FORMS[name] = AVX_FORMS[name] = X86Form(name, template, encoding, _VEX_REGISTERS.read(operands), traits | LEGACY)


def _legacy_form(name: str, template: str, encoding: str, operands: str, traits: int) -> X86Form:
    """The form from before AVX, whose result overwrites the operand that AVX names in `vvvv`."""
    if "NDS" in encoding:
        template = template.replace(" {u},", "")
    elif "NDD" in encoding:
        template = template.removesuffix(", {d}").replace("{m}", "{d}")
    if "NDS" in encoding or "NDD" in encoding:
        operands = operands.replace(" = ", ":0 = ")
    return X86Form(name, template, encoding, _ANY_REGISTERS.read(operands), traits)


@cache
def masked(form: X86Form, zeroing: bool) -> X86Form:
    """The form that works only on the lanes in a mask, which is its first operand.

    A vector result has zeros in the other lanes, or else keeps them from its second operand. That is an
    operand more, unless the result is tied already. A mask result always has zeros there.
    """
    result, _, operands = _OPERANDS[form.name].rpartition("=")
    result = result.strip().removesuffix(":0")
    has_vector_result = result not in ("", "mask")
    kept = result if has_vector_result and not zeroing and not form.ties else ""
    tie = ":1" if kept or form.ties else ""
    traits = form.traits & ~(VEX | COMMUTES | REMATERIALISES) | MASKED
    traits |= ZEROING if zeroing and has_vector_result else 0
    constraints = _ANY_REGISTERS.read(f"{result}{tie} = mask {kept} {operands}")
    variant = X86Form(form.name + ("_z" if zeroing else "_k"), form.template, form.encoding, constraints, traits)
    variant.first_operand += bool(kept)
    return variant


@cache
def rounded(form: X86Form, mode: str) -> X86Form:
    """The form that raises no exceptions and has its own rounding mode, one of `ROUNDINGS`. It cannot read memory."""
    name, operands = f"{form.name}_{mode}", _OPERANDS[form.name].replace(":slot", "")
    first, comma, rest = form.template.replace("{x}", "").partition(", ")
    if "{i}" in first or operands.endswith(" int"):  # an immediate or an integer is written before the mode
        template = f"{first}, {{{mode}}}, {rest}"
    else:
        template = first.replace(" ", f" {{{mode}}}, ", 1) + comma + rest
    lengths = " 512" if form.traits & PACKED and "128" not in form.encoding.split() else ""
    encoding = f"{form.encoding}{lengths} round={ROUNDINGS.index(mode) % 4}"
    _OPERANDS[name] = operands
    return X86Form(name, template, encoding, _ANY_REGISTERS.read(operands), form.traits & ~(VEX | BROADCASTS))
