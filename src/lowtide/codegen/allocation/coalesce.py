"""Give one name to registers that are copied to each other and are never live at once, hottest copy first.

The copies are those of phis, and then those that tied operands imply.
"""

from operator import itemgetter

from lowtide.codegen import machine as m
from lowtide.codegen.allocation.live_ranges import Numbering, Segments
from lowtide.codegen.machine import FIRST_VIRTUAL
from lowtide.ir.fuel import Fuel


def coalesce(numbering: Numbering, live: dict[int, Segments], fuel: Fuel) -> None:
    """Renames the code, and leaves in `live` only the names that remain."""
    copies: list[tuple[bool, float, int, int]] = []
    for instr, block in zip(numbering.code, numbering.block_at, strict=True):
        if instr.form is m.PARALLEL and instr.aux is None:
            copies += [(False, -block.frequency, *pair) for pair in zip(instr.defs, instr.uses, strict=True)]
        elif instr.form.tied:
            swappable = instr.form.commutes and instr.address is None
            copies += [(True, -block.frequency, instr.defs[0], use) for use in instr.uses[: 1 + swappable]]
    copies.sort(key=itemgetter(0, 1))
    names = list(range(len(numbering.machine.banks)))
    for _, _, first, second in copies:
        if first < FIRST_VIRTUAL or second < FIRST_VIRTUAL:
            continue
        kept, lost = _name(names, first), _name(names, second)
        if len(live[kept].starts) < len(live[lost].starts):
            kept, lost = lost, kept
        if kept != lost and not live[kept].overlaps(live[lost]) and fuel.spend():
            live[kept].absorb(live.pop(lost))
            names[lost] = kept
    for register in range(FIRST_VIRTUAL, len(names)):
        if names[register] != register:
            names[register] = _name(names, register)
    _rename(numbering, names)


def _name(names: list[int], register: int) -> int:
    while names[register] != register:
        names[register] = names[names[register]]
        register = names[register]
    return register


def _rename(numbering: Numbering, names: list[int]) -> None:
    for block in numbering.machine.blocks:
        for instr in block.instrs:
            instr.rename(names)
            if instr.form is m.PARALLEL:
                pairs = [(d, u) for d, u in zip(instr.defs, instr.uses, strict=True) if d != u or d < FIRST_VIRTUAL]
                instr.defs, instr.uses = [d for d, _ in pairs], [u for _, u in pairs]
