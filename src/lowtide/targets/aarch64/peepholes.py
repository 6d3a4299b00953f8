"""Join neighbouring loads, and neighbouring stores, into pairs, once their registers are known."""

from typing import Final

from lowtide.codegen.machine import Instr, based
from lowtide.ir.fuel import Fuel
from lowtide.targets.aarch64.immediates import is_pair_offset
from lowtide.targets.aarch64.instructions import INSTRUCTIONS

_PAIRS: Final = {
    INSTRUCTIONS.forms[single]: pair
    for single, pair in [("LDR", "LDP"), ("STR", "STP"), ("FLDR", "FLDP"), ("FSTR", "FSTP")]
}


def pair_accesses(code: list[Instr], fuel: Fuel) -> list[Instr]:
    joined: list[Instr] = []
    for instr in code:
        pair = _pair(joined[-1], instr) if joined and instr.form in _PAIRS and joined[-1].form is instr.form else None
        if pair is None or not fuel.spend():
            joined.append(instr)
        else:
            joined[-1] = pair
    return joined


def _offset(access: Instr) -> int | None:
    """The offset of an access from its base, unless it is volatile or has some other kind of address."""
    address = access.address
    return None if address is None or address.mode or address.scale or access.stays else address.offset


def _pair(first: Instr, second: Instr) -> Instr | None:
    """One instruction for two neighbouring accesses, if they can be joined."""
    size, base, here, there = first.size, first.uses[-1], _offset(first), _offset(second)
    if here is None or there is None or size not in (4, 8) or (second.size, second.uses[-1]) != (size, base):
        return None
    if abs(here - there) != size or not is_pair_offset(min(here, there), size):
        return None
    if first.defs and first.defs[0] in (base, second.defs[0]):
        return None
    low, high = (first, second) if here < there else (second, first)
    uses = [*low.uses[:-1], *high.uses]
    pair = INSTRUCTIONS.make(_PAIRS[first.form], low.defs + high.defs, uses, size, address=based(min(here, there)))
    pair.line = first.line
    return pair
