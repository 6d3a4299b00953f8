"""Give one name to registers that are copied to each other and are never live at once, hottest copy first.

The copies are those of phis, and then those that tied operands imply.
"""

from operator import itemgetter

from lowtide.codegen import machine as m
from lowtide.codegen.allocation.live_ranges import Numbering, Segments
from lowtide.codegen.machine import FIRST_VIRTUAL, Instr
from lowtide.ir.fuel import Fuel


def coalesce(numbering: Numbering, points: dict[int, list[int]], live: dict[int, Segments], fuel: Fuel) -> None:
    """Renames the code, and leaves in `live` only the names that remain."""
    machine = numbering.machine
    names = list(range(len(machine.classes)))
    renamed = []
    for _, _, first, second in _copies(numbering):
        kept, lost = _name(names, first), _name(names, second)
        if len(live[kept].starts) < len(live[lost].starts):
            kept, lost = lost, kept
        if kept != lost and not live[kept].overlaps(live[lost]) and fuel.spend():
            live[kept].absorb(live.pop(lost))
            machine.constrain(kept, machine.classes[lost])
            names[lost] = kept
            renamed.append(lost)
    for lost in renamed:
        names[lost] = _name(names, lost)
    for index in {point >> 2 for lost in renamed for point in points[lost]}:
        numbering.code[index].rename(names)
    for instr in numbering.code:
        if instr.form is m.PARALLEL:
            _drop_idle_copies(instr)


def _copies(numbering: Numbering) -> list[tuple[bool, float, int, int]]:
    """The copies between virtual registers, in the order that they are tried."""
    copies = []
    for instr, block in zip(numbering.code, numbering.block_at, strict=True):
        if instr.form is m.PARALLEL and not instr.stays:
            for to, source in zip(instr.defs, instr.uses, strict=True):
                if to >= FIRST_VIRTUAL and source >= FIRST_VIRTUAL:
                    copies.append((False, -block.frequency, to, source))
        for result, operand in instr.form.ties:
            to = instr.defs[result]
            for source in instr.uses[:2] if instr.tied_operand_may_swap() else [instr.uses[operand]]:
                if to >= FIRST_VIRTUAL and source >= FIRST_VIRTUAL:
                    copies.append((True, -block.frequency, to, source))
    return sorted(copies, key=itemgetter(0, 1))


def _name(names: list[int], register: int) -> int:
    while names[register] != register:
        names[register] = names[names[register]]
        register = names[register]
    return register


def _drop_idle_copies(move: Instr) -> None:
    pairs = zip(move.defs, move.uses, strict=True)
    move.defs, move.uses = [], []
    for to, source in pairs:
        if to != source or to < FIRST_VIRTUAL:
            move.defs.append(to)
            move.uses.append(source)
