"""Give one name to registers that are copied to each other and are never live at once, hottest copy first.

The copies are those of phis, and then those that tied operands imply. The code is left as it is until it is rewritten.
"""

from operator import itemgetter
from typing import Final

from lowtide.codegen.allocation.live_ranges import DEF, Numbering
from lowtide.codegen.allocation.pieces import Value
from lowtide.codegen.machine import FIRST_VIRTUAL
from lowtide.ir.fuel import Fuel

_FREQUENCY: Final = itemgetter(0)


def coalesce(numbering: Numbering, values: dict[int, Value], fuel: Fuel) -> list[int]:
    """Merge values, and leave only those that remain. Gives each register's new name, by its old one."""
    machine = numbering.machine
    names = list(range(len(machine.classes)))
    renamed = []
    copies = sorted(numbering.moves, key=_FREQUENCY, reverse=True) + sorted(
        numbering.ties, key=_FREQUENCY, reverse=True
    )
    for _, _, to, source in copies:
        if to < FIRST_VIRTUAL or source < FIRST_VIRTUAL:
            continue
        kept, lost = values.get(to) or values[_name(names, to)], values.get(source) or values[_name(names, source)]
        if len(kept.starts) < len(lost.starts):
            kept, lost = lost, kept
        if kept is not lost and not kept.overlaps(lost) and fuel.spend():
            kept.absorb(values.pop(lost.name))
            if len(kept.points) < len(lost.points):
                kept.points, lost.points = lost.points, kept.points
            kept.points += lost.points  # they are sorted again if they are ever needed
            if machine.classes[lost.name] is not machine.classes[kept.name]:
                machine.constrain(kept.name, machine.classes[lost.name])
            names[lost.name] = kept.name
            renamed.append(lost.name)
    for name in reversed(renamed):
        names[name] = names[names[name]]
    return names


def _name(names: list[int], register: int) -> int:
    while names[register] != register:
        names[register] = names[names[register]]
        register = names[register]
    return register


def note_partners(numbering: Numbering, values: dict[int, Value], names: list[int]) -> dict[int, list[int]]:
    """Tell each value what it is still copied to or from. Gives, by value, the positions of its copies to itself."""
    idle: dict[int, list[int]] = {}
    for copies in (numbering.moves, numbering.ties, numbering.staying_moves):
        for _, position, to, source in copies:
            to, source = names[to], names[source]
            if to == source:
                if copies is numbering.moves:
                    idle.setdefault(to, []).append(position)
                continue
            if to >= FIRST_VIRTUAL:
                values[to].partners.setdefault(position + DEF, source)
            if source >= FIRST_VIRTUAL and copies is not numbering.staying_moves:
                values[source].partners.setdefault(position, to)
    return idle
